// Fills a parcel: takes each of its members through its rows, on all carriers at once.
#pragma once

#include "model/passage.h"
#include "solver/job.h"

struct visit {
    diff1d_job *job;
    struct fleet *fleet;
    struct driver *drivers; // One for each carrier.

    // Set these for each parcel:
    const struct parcel *parcel;
    const struct passage *passages; // To each of its rows.

    atomic_llong next_member;
    atomic_llong recorded; // Rows of single members. The caller clears it for each new set of rows.
    atomic_llong sweeps;   // Over all members, and all visits.
    atomic_bool halted;
};

bool visit_open(struct visit *visit, diff1d_job *job, struct fleet *fleet);

// False, with the job's error set, if it was stopped or a carrier failed.
bool visit_members(struct visit *visit);

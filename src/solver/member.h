// A sweep's members. Between visits a member is only its field and a few numbers, in the roster.
// For each visit its problem is derived afresh, by the code that would set it up as a run of its
// own. So a member equals that run, and a million members need little more than their fields.
#pragma once

#include "backend/fleet_plan.h"
#include "config/document.h"
#include "model/readings.h"
#include "output/parcel.h"

struct standing {
    double uptake[2];
    struct controller controller;
    enum fault_kind status;
};

struct roster {
    struct span own; // This rank's members.
    char *fields;
    struct standing *standings;
    double (*stored)[READING_MEAN + 1]; // On resuming, until vetted: what each field must match.
    struct fleet_plan plan;
    double vetting_seconds;

    // The first member to have failed during this run, and why.
    int64_t failed_member;
    struct error failure;
};

struct span roster_share(const struct problem *first, const struct ranks *ranks, int rank);
double roster_bytes(const struct roster *roster, const struct problem *first);

// Makes room for the fields and standings, if there is none yet.
bool roster_open(struct roster *roster, const struct problem *first);

void *roster_field(const struct roster *roster, const struct problem *first, int64_t member);

// Belongs to one thread, and does not move while it is derived.
struct member {
    struct passenger passenger;
    char *room; // Lent to its arena, and used again by the next member here; may be NULL.
    size_t room_bytes;
    int64_t index;
    struct arena arena;
    struct error error;
    struct history history;
    uint64_t signature;
};

// As far as the columns. Call member_release() afterwards, even if it fails.
bool member_derive(struct member *member, const struct document *document,
                   const struct problem *first, int64_t index, bool vets);
void member_release(struct member *member);

// Readies a derived member to go on from its place in the roster, or from the start.
bool member_embark(struct member *member, const struct roster *roster, const struct problem *first,
                   bool starts);

// Puts its row into the parcel, and its standing into the roster. If it has just failed, its error
// says why. `measurement` and `readings` are room to work in.
void member_record(struct member *member, struct roster *roster, const struct parcel *parcel,
                   int64_t row, struct measurement *measurement, double *readings);

// The row of a member that has failed.
void member_record_failed(const struct roster *roster, const struct parcel *parcel, int64_t row,
                          int64_t index);

// Makes a member's first checkpoint for implicit steps.
#pragma once

#include "discretize/initial.h"
#include "methods/method.h"

// A row of an earlier run, with one member's series in it.
struct stored_row {
    int64_t row;
    const double *series;
};

// Refuses a start at which a term is out of range. There is a source for each field. `from` is NULL
// for the start of the run.
bool start_implicit(const struct stepping *stepping, struct system *system,
                    const struct initial_source *sources, const struct stored_row *from,
                    double *vector, struct member_state *member);

// Prepares a checkpoint for a run that may end later than the one that wrote it.
void continue_implicit(const struct stepping *stepping, const struct system *system,
                       double *vector);

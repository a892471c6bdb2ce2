// The programs of the series, results and events that a config defines.
//
// A formula has those that it uses written out in it. A long chain of series would then take
// quadratic time and memory. So where there are many, each reads the others' values instead.
#pragma once

#include "discretize/system.h"
#include "formula/excerpt.h"

// The series whose values one reads. They follow the model's own inputs.
struct series_reads {
    int count;
    const int *list;
};

enum { DEFINITION_INPUTS = MAX_OTHERS + MAX_CUTS };

// Sets the system's `definitions`, `reads` and `reading_order`.
bool definitions_compile(struct system *system);

// The series to evaluate in the turn of this one. Series come before results in that order too.
static inline int definition_in_turn(const struct system *system, int turn) {
    return system->reading_order ? system->reading_order[turn - system->model->first_defined]
                                 : turn;
}

// Adds to the inputs of model_show_series() those that one series reads.
void definition_show_reads(const struct system *system, int series, const double *values,
                           int64_t pitch, struct variation others[DEFINITION_INPUTS]);

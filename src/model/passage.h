// The way from one snapshot to the next, by any method.
#pragma once

#include "model/problem.h"

struct passage {
    struct leg legs[MOST_LEGS];
    double durations[MOST_LEGS];
    int64_t count; // Of legs to take. The series may take its one leg many times.
};

// Room that the weights of the passage to a row need, in doubles.
size_t passage_weights(const struct problem *problem, int64_t row);

// From the row before. To row 0 it has no legs.
struct passage passage_to(const struct problem *problem, int64_t row, double *weights);

// Which of its legs comes at this turn.
static inline int passage_leg(const struct passage *passage, int64_t turn) {
    return passage->legs->weights ? 0 : (int)turn;
}

// About the most sweeps in a leg, up to MOST_TERMS; for the series, at least that.
int64_t passage_depth(const struct problem *problem);

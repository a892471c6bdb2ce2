// Where many more periods would take a member, from the residual of one.
//
// From period to period a slow change follows the equations with their Jacobian averaged over the
// period: its *envelope*. This takes one backward Euler step of that, as long as can be trusted.
// The Jacobians are those at some checkpoints along the period, its *phases*.
#pragma once

#include "driver/periodic.h"

enum { MOST_PHASES = 16, ENVELOPE_VECTORS = MOST_PHASES + 3 };

struct envelope {
    struct cycle_search *search;
    double *phases[MOST_PHASES]; // In order of time; the last is the end of the period.
    int phase_count;
    double *spare[3];
    double weight; // The length of the step.
    bool has_seen_growth;
};

void envelope_open(struct envelope *envelope, struct cycle_search *search, double *room);

// The part of a change that lasts for ever, such as that of a closed body's total. It is valid
// until the next call.
const double *envelope_lasting(struct envelope *envelope, const double *change);

// Sets `step` to what follows a residual during the envelope's weight. False if something grows
// faster than that weight allows, at every phase. The scales are as for change_size().
bool envelope_step(struct envelope *envelope, const double *residual, const double *scales,
                   double *step);

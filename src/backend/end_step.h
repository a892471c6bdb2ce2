// One end's part in a sweep on the host, for the reference and the CPU back end.
#pragma once

#include "model/problem.h"
#include "numerics/ends.h"

static inline void note_fault(struct fault *first, double t, int64_t point, enum fault_kind kind) {
    struct fault found = {t, point, kind};
    if (fault_precedes(&found, first))
        *first = found;
}

// `drain` is that of the end's point from within. A step too long for the end goes into `fault`.
static inline struct end_law host_end_law(const struct problem *problem, enum side side,
                                          const struct leg *leg, int64_t sweep, real w, real drain,
                                          struct fault *fault) {
    const struct end *end = &problem->chain.ends[side];
    struct end_law law = end_constant_law(end, w);
    if (end->varies) {
        double t = end_law_time(end, leg, sweep);
        law.value = program_value(&problem->laws[LAW_LEFT + side], 0, w, t);
        law.slope = program_value(&problem->laws[LAW_LEFT_SLOPE + side], 0, w, t);
    }
    if (form_is_watched(problem->chain.form) &&
        outgrows_step((real)end->rate * (real)leg->scale, drain + loss(end->gain, law.slope)))
        note_fault(fault, leg_time(leg, sweep), end_point(problem, side), FAULT_UNSTABLE);
    return law;
}

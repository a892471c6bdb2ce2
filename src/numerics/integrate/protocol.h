// The protocol: the stages that a config lists in [stages], which are not those of a Runge-Kutta
// step. One event ends whichever is in hand, and is then awaited again for the next.
//
// The time at which each ended in each cycle is kept after the member's checkpoint.
#pragma once

#include "numerics/integrate/checkpoint.h"

// A stage is *brief* if it ends before its first step, or lasts less than this part of the run so
// far. After so many brief ones in a row the run is taken to be stuck.
#define BRIEF_PART 1e-9
enum { MOST_BRIEF_STAGES = 1000 };

// Stage by stage, each with all its cycles.
PORTABLE int64_t stage_ends_offset(const struct discrete_operator *op, int64_t points) {
    return checkpoint_layout(op, points).size;
}

// Begins the next stage, if the event of the present one has come. `leads` is true for one thread.
// `has_lasted` says that some of the present step was taken. Returns false if the run is stuck.
OUT_OF_LINE bool protocol_advance(struct integration *run, bool leads, bool has_lasted) {
    const struct discrete_operator *op = operator_of(run);
    const struct member *member = run->member;
    struct controller *controller = &run->controller;
    double *slots = run->events + op->protocol;
    double t = slots[PROTOCOL_SWITCH];
    int64_t stage = (int64_t)slots[PROTOCOL_STAGE];
    int64_t cycle = (int64_t)slots[PROTOCOL_CYCLE];
    controller->stage_steps += has_lasted;
    if (!(fabs(t) < INFINITY))
        return true;
    if (leads && cycle < member->recorded_cycles)
        run->vector[stage_ends_offset(op, member->points) + stage * member->recorded_cycles +
                    cycle] = t;
    bool is_brief = controller->stage_steps == 0 ||
                    t - slots[PROTOCOL_BEGAN] < BRIEF_PART * (t - run->control->start);
    controller->brief_stages = is_brief ? controller->brief_stages + 1 : 0;
    controller->stage_steps = 0;
    slots[PROTOCOL_CYCLE] += stage + 1 == op->stage_count;
    // The last row shows the last stage as it ended.
    if (member->cycles > 0 && slots[PROTOCOL_CYCLE] == (double)member->cycles) {
        slots[PROTOCOL_DONE] = t;
        slots[PROTOCOL_SWITCH] = -INFINITY;
        return true;
    }
    slots[PROTOCOL_STAGE] = (double)((stage + 1) % op->stage_count);
    slots[PROTOCOL_BEGAN] = t;
    slots[PROTOCOL_SWITCH] = INFINITY;
    return controller->brief_stages < MOST_BRIEF_STAGES + op->stage_count;
}

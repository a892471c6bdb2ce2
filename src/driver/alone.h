// For the searches that take one member by itself, through a back end that has only that one.
#pragma once

#include "backend/backend.h"

// The entries of a member's vector that hold an unknown.
static inline struct span entries_of(const struct system *system, int unknown) {
    int64_t points = system->mesh.points;
    int state = unknown - system->op->field_count;
    int64_t first =
        state < 0 ? unknown * points : checkpoint_layout(system->op, points).states + state;
    return (struct span){first, first + (state < 0 ? points : 1)};
}

static inline struct controller *controller_in(const struct system *system, void *vector) {
    return (struct controller *)((double *)vector +
                                 checkpoint_layout(system->op, system->mesh.points).controller);
}

static inline struct history *histories_in(const struct system *system, void *vector) {
    return (struct history *)((double *)vector +
                              checkpoint_layout(system->op, system->mesh.points).histories);
}

// Takes the member through a request of one row, and copies it out. STOPPED means that it has met
// the request's limit of steps, and FAILED that the back end has given up.
static inline enum outcome alone_integrate(struct backend *alone, struct row_request request,
                                           struct member_copy *copy) {
    for (int64_t reached = 0; reached == 0; request.begins = false) {
        enum outcome outcome = alone->operations->integrate(alone, request, NO_SLOT, &reached);
        if (outcome == STOPPED || outcome == FAILED ||
            !alone->operations->exchange(alone, copy, false))
            return FAILED;
        if (reached == 0 && copy->state.steps >= request.step_limit)
            return STOPPED;
    }
    return copy->state.fault.kind == FAULT_NONE ? REACHED : FAULTED;
}

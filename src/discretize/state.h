// What changes during a run: each member's field, and the few numbers that go with it.
#pragma once

#include <stddef.h>

#include "numerics/stencil.h"
#include "numerics/steps.h"

// As of the member's last snapshot.
struct member_state {
    double uptakes[2];
    double boundary_w[2]; // At first the initial values, before any Dirichlet value applies.
    double steps;         // Implicit ones.
    // How poorly the grid resolves it: its fields' bends over their ranges, summed over the rows
    // after the first. Only a sweep finds it, to tell its check which members to take.
    double roughness;
    enum fault_kind status;

    // For the warnings about precision:
    bool has_snapshot, started_flat, has_source, lost_flux;
    unsigned nonzero_fields, normal_fields; // Bits. The second have reached FLT_MIN.
    double lowest, highest;                 // Of the first field so far.
    double stable_step;
};

struct state {
    struct span members; // This rank's.
    struct member_state *each;
    char *fields; // Their vectors; out of date if the back end keeps them.
    // The times of each member's events, as far as they have been found. Otherwise infinity.
    double *events;
    int event_count;
    double *results;    // Each for all members in turn; NaN until a member has come to its end.
    size_t field_bytes; // Of one member.
    double time;
    int next_checkpoint; // Of the two in output/checkpoints.h, the one that may be overwritten.
    int64_t next_row;    // The first of the schedule that has not been reached.
};

static inline struct member_state *member_state(const struct state *state, int64_t member) {
    return &state->each[member - state->members.first];
}

static inline bool member_has_failed(const struct member_state *member) {
    return member->status != FAULT_NONE && member->status != MEMBER_ENDED;
}

static inline void *member_field(const struct state *state, int64_t member) {
    return state->fields + (size_t)(member - state->members.first) * state->field_bytes;
}

static inline double *member_events(const struct state *state, int64_t member) {
    return state->events ? state->events + (member - state->members.first) * state->event_count
                         : NULL;
}

static inline double *state_results(const struct state *state, int result, int64_t member) {
    return state->results + result * span_size(state->members) + (member - state->members.first);
}

// What a kernel starts from, when it takes a member up at its last snapshot.
static inline struct kernel_state member_kernel_state(const struct member_state *member) {
    return (struct kernel_state){.steps = member->steps, .fault.kind = member->status};
}

// The members that a back end advances together. A single run is a batch of one.
struct batch {
    struct span members;
    struct system *systems; // Of those members, in order.
};

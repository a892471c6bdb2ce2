// A *scout* takes one member of a planned simulation ahead by itself, and stores nothing. It has
// the plan's method and steps. Its user chooses the times to look at, and may go back to try
// others.
//
// A single run's scout works on the run's device. A sweep's members each go their own way, so their
// scouts work on the host's cores, one on each.
#pragma once

#include "driver/simulation.h"

struct scout {
    struct simulation *simulation;
    int64_t member;
    struct system *system;
    struct arena arena; // It lasts for many members. Its error is the scout's.

    // The checkpoint, from which each look begins. The simulation's state has its field and its
    // struct member_state, so it moves along with the scout.
    double kept_time;

    // What the last look found:
    double time;
    void *field; // In double precision, which the plan must have.
    struct member_state found;
    double *series;
    struct fault fault;

    double most_steps; // A look is given up beyond so many. It is infinite unless it is set.
    double progress;   // Its user sets this, from 0 to 1, for the progress line.
};

// Looks at a time no earlier than the checkpoint. FAULTED leaves `fault`. STOPPED with no error
// means that it took too many steps.
enum outcome scout_look(struct scout *scout, double time);

// Makes the last look the checkpoint.
void scout_keep(struct scout *scout);

// Builds the member's system again, after the time of an event has been set.
bool scout_rebuild(struct scout *scout);

// Notes that the member cannot be followed further, in the simulation's `lost`.
void scout_give_up(const struct scout *scout, const struct error *reason);

// Puts the last look's fault into words.
void scout_explain(const struct scout *scout, struct error *reason);

// Calls `explore` with a scout for each of this rank's members that has not failed or ended. The
// simulation must have its fields, and no back end. `explore` gets `work_bytes` to use as it likes,
// and leaves any failure in the scout's error.
typedef void explorer(struct scout *scout, void *work, void *context);
bool scout_each(struct simulation *simulation, explorer *explore, size_t work_bytes, void *context);

static inline const void *scout_kept_field(const struct scout *scout) {
    return member_field(&scout->simulation->state, scout->member);
}

static inline struct member_state *scout_kept_state(const struct scout *scout) {
    return member_state(&scout->simulation->state, scout->member);
}

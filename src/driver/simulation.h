// A run in progress: its plan, its state, and the back end and the writer that move it on. It knows
// nothing of files. Its life is
//
//     plan_outline(), plan_complete()      on its plan and state
//     simulation_start()                   the initial fields
//     simulation_open()                    the back end, with the first batch loaded
//     simulation_advance()                 any number of times; this is the time loop, in loop.c
//     simulation_destroy()
//
// solve.h has the steps after the plan as one call, for a result in memory.
#pragma once

#include "driver/batches.h"

// A sweep is cut into so many parts, in the order of its members, to find the roughest of each.
enum { SWEEP_PARTS = 16 };

struct rough_member {
    double roughness; // See struct member_state. It is -1 if the part has no member.
    int64_t member;
};

struct statistics {
    double steps; // The mean of the members.
    double solve_seconds, compute_seconds;
    double unforeseen;                         // By the caller's thread; see unforeseen_work().
    struct rough_member roughest[SWEEP_PARTS]; // Once the run is over; the roughest of all first.
};

// The first member that has no steady or periodic state.
struct unsettled {
    int64_t member; // NO_INDEX for none.
    struct error reason;
};

enum { CHECKED_MEMBERS = 16 };

struct simulation {
    struct arena arena, backend_arena; // The second also holds the writer and the batches.
    struct plan plan;
    struct state state;
    struct backend *backend;
    struct monitor monitor;
    struct writer writer;
    struct batches batches;
    struct statistics statistics;
    char *work;        // For the search for events or for a start; a part for each worker.
    size_t work_bytes; // Of one part.
    struct unsettled unsettled;
    double settling_ranges[MAX_FIELDS]; // What member 0 has passed on its way to a steady state.
    // An advance stops beyond so many steps, or beyond this reading of unforeseen_work(). Both
    // are infinite unless they are set.
    double most_steps, most_unforeseen;
    // It pauses, and can be called again, once so many rows are complete, or soon after this
    // reading of clock_seconds(). Both are infinite unless they are set.
    double most_rows, pause_time;
    bool started;
    unsigned warned;                        // A bit for each enum concern.
    double checked_ranges[CHECKED_MEMBERS]; // Of u, when last looked at for CONCERN_MIDPOINT.
};

// `parameters` and `saved` are as in struct plan. NULL if there is no memory.
struct simulation *simulation_create(struct environment *environment, const struct config *config,
                                     const double *parameters, const struct saved *saved);
void simulation_destroy(struct simulation *simulation); // Accepts NULL.

// Frees the back end and the fields early. The plan and the statistics stay.
void simulation_close(struct simulation *simulation);

// Each does nothing if it has been done.
bool simulation_start(struct simulation *simulation);
bool simulation_open(struct simulation *simulation);

// False once there is a request to stop, or it has passed its limits. `most_unforeseen` applies
// only to the thread that began the advance.
bool simulation_may_go_on(const struct simulation *simulation, bool is_caller);

// Takes every member through the schedule's rows, up to a last one at `until`, at the end or at the
// event that ends the run, and
// gives them to the sink. After a stop or a failure it cannot be called again. Members of a sweep
// that fail are no failure here.
bool simulation_advance(struct simulation *simulation, struct sink *sink, double until);

static inline bool simulation_is_over(const struct simulation *simulation) {
    return simulation->state.next_row > 0 && simulation->state.time >= simulation->plan.until;
}

// Collective. It sets the statistics' `roughest`.
bool simulation_find_roughest(struct simulation *simulation);

// Has the back end call `visit` for each member of the batch that is loaded.
enum outcome simulation_visit(struct simulation *simulation, const struct batch *batch,
                              member_visitor *visit, void *context);

// Replaces the start of each of those members by its steady or periodic state. A single run fails
// if it has none. A member of a sweep gets the status FAULT_UNSETTLED, and its visitor gives the
// reason.
enum outcome simulation_search(struct simulation *simulation, const struct batch *batch);
void simulation_note_unsettled(struct simulation *simulation, int64_t member,
                               const struct error *reason);

// Gives the warnings that only the finished run can show. Fails if members of a sweep have; `where`
// says where their status is.
void simulation_warn(struct simulation *simulation);
bool simulation_check_members(const struct simulation *simulation, const char *where);

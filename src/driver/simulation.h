// A run in progress: its plan, its state, and the back end and the writer that move it on. It knows
// nothing of files. Its life is
//
//     events_find()                        unless it is only being checked
//     plan_outline(), plan_complete()      on its plan and state
//     simulation_start()                   the initial fields, or the steady ones
//     simulation_open()                    the back end, with the first batch loaded
//     simulation_advance()                 any number of times; this is the time loop, in loop.c
//     simulation_destroy()
#pragma once

#include "driver/batches.h"

struct statistics {
    double steps; // The mean of the members.
    double solve_seconds, compute_seconds;
    double scouting_steps, scouting_seconds; // On this rank. The figures above include them.
};

// The members that a scout (scout.h) could not follow as far as it should.
struct lost_members {
    int64_t count, first;
    struct error reason; // Of the first.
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
    struct config with_events; // The plan's config once the events' times are known.
    struct lost_members lost;
    double settling_ranges[MAX_FIELDS]; // What member 0 has passed on its way to a steady state.
    // An advance stops beyond so many steps, or at this reading of thread_seconds(). Both are
    // infinite unless they are set.
    double most_steps, deadline;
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

// False once there is a request to stop, or it has passed its limits. Only the thread that
// `keeps_time` may compare its clock with the deadline.
bool simulation_may_go_on(const struct simulation *simulation, bool keeps_time);

// Takes every member through the schedule's rows, up to a last one at `until` or at the end, and
// gives them to the sink. After a stop or a failure it cannot be called again. Members of a sweep
// that fail are no failure here.
bool simulation_advance(struct simulation *simulation, struct sink *sink, double until);

// Gives the warnings that only the finished run can show. Fails if members of a sweep have; `where`
// says where their status is.
void simulation_warn(struct simulation *simulation);
bool simulation_check_members(const struct simulation *simulation, const char *where);

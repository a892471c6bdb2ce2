// What every back end does: hold the field, advance it, and hand snapshots to the writer.
//
// A snapshot waits in one of the back end's `slots` from capture() until deliver() has returned.
// The writer keeps track of which slots are free; a back end never waits for a slot itself.
#pragma once

#include "model/problem.h"

// How the solver keeps in touch with a back end during a long advance().
struct pulse {
    // Called on the solver's thread, several times a second at least, with the part of the leg
    // that is done. When it returns false, advance() gives up at once.
    bool (*beat)(void *context, double done);
    void *context;
};

struct backend;

struct backend_operations {
    // May return before the work is done. `last` says that capture() comes next. Returns false
    // with no error if the pulse stopped it; the field is then of no further use.
    bool (*advance)(struct backend *backend, const struct leg *leg, bool last);

    // Takes a snapshot into a free slot, and clears the ends' tallies.
    bool (*capture)(struct backend *backend, int slot);

    // On the writer's thread: waits for the snapshots in consecutive slots, and gives them to the
    // sink. Every captured slot is delivered exactly once, even if only to be dropped.
    bool (*deliver)(struct backend *backend, int slot, int rows, const struct sink *sink,
                    struct error *error);

    // Copies some points of a field out to the host, or `in` from it, between legs or their parts.
    bool (*copy)(struct backend *backend, enum field field, struct span points, void *values,
                 bool in);

    // Waits for work in flight, and returns the seconds that the device has spent computing.
    double (*settle)(struct backend *backend);

    void (*destroy)(struct backend *backend);
};

struct backend {
    const struct backend_operations *operations;
    struct problem *problem;
    struct error *error; // The solver thread's.
    struct pulse pulse;
    int slots;
    bool streamed;
    struct fault fault; // Found during advance(), which then returns false.
    struct controller controller;
};

// Each takes over problem->field. NULL on failure, with the error in the problem's arena.
struct backend *reference_create_single(struct problem *problem);
struct backend *reference_create_double(struct problem *problem);
struct backend *implicit_create(struct problem *problem);

// Its first thread uses `workspace`, which is from cpu_workspace(), unless that is NULL.
struct backend *cpu_create(struct problem *problem, void *workspace);
void *cpu_workspace(const struct problem *problem, struct arena *arena);

// Whichever of those the problem's method and this device call for.
struct backend *host_backend_create(struct problem *problem, enum device device, void *workspace);

// Host memory that it needs, beside the field and the columns.
double host_backend_bytes(const struct problem *problem);

// A back end holds a batch of members on a device, advances them, and hands snapshots to the
// writer. All that it takes from the device is given back when its arena is freed.
//
// A snapshot waits in one of the back end's slots, from capture() until fields() has returned. The
// writer keeps track of which slots are free; a back end never waits for a slot itself.
#pragma once

#include <stdatomic.h>

#include "backend/workload.h"
#include "discretize/state.h"

enum outcome {
    REACHED, // Or, on a GPU, the work is queued.
    FAULTED, // No member can go on, for a fault or an event. A snapshot will show why.
    STOPPED, // The monitor said so. The fields are of no further use.
    FAILED   // The back end's error says why.
};

// How the time loop keeps in touch with a back end during a long advance.
struct monitor {
    // Called at least several times a second, from any thread, with about the time that has been
    // reached. When it returns false the back end gives up.
    bool (*report)(void *context, double time);
    void *context;
    atomic_llong steps; // Taken so far, summed over the members.
};

// Some stored values of consecutive snapshots. Rows count from the first of them, and members from
// the batch's first. A receiver may change the values, unless the run has only one member.
struct piece {
    enum stored stored;
    struct block block;
    void *values;
};

// Once `take` returns false, it wants no more pieces.
struct receiver {
    bool (*take)(void *context, const struct piece *piece);
    void *context;
};

// All that changes of one member.
struct member_copy {
    void *vector;
    struct kernel_state state;
};

struct backend;

// `alone` has just this member. Visits with the same `worker` do not overlap.
typedef enum outcome member_visitor(void *context, struct backend *alone,
                                    const struct system *system, int64_t member, int worker);

enum { NO_SLOT = -1, MAX_REQUESTED_ROWS = 1024 };

struct backend_operations {
    // Replaces the batch, which is not empty. If `revisits`, the previous one will be loaded again,
    // so its fields must be kept. The systems must stay as they are until the next load.
    bool (*load)(struct backend *backend, const struct batch *batch, const struct state *state,
                 bool revisits);

    // Brings the vectors in the state up to date, for all members that have been loaded.
    bool (*unload)(struct backend *backend, const struct state *state);

    // Implicit steps. It works on the request for a short while, and puts its rows into free slots
    // from `slot` on. `reached` gets the first row that some member has yet to write.
    enum outcome (*integrate)(struct backend *backend, struct row_request request, int slot,
                              int64_t *reached);

    // The other methods take their steps, and then capture(). `last` says that that comes next.
    enum outcome (*advance)(struct backend *backend, const struct steps *steps, bool last);

    // Takes a snapshot into a free slot, and clears the flux integrals.
    bool (*capture)(struct backend *backend, int slot);

    // The writer calls these two in turn, on its own thread, for the snapshots in `rows`
    // consecutive slots. That is one slot unless the batch is full. The first waits for them, and
    // returns each member's reductions, row by row. It returns NULL on failure, or if they have
    // gone to another rank.
    const void *(*reductions)(struct backend *backend, int slot, int rows, struct error *error);
    void (*fields)(struct backend *backend, int slot, int rows, int members,
                   const struct receiver *receiver, struct error *error);

    // Copies some points of the only member out to the host, or `in` from it, between two advances.
    bool (*copy)(struct backend *backend, enum vector vector, struct span points, void *values,
                 bool in);

    // Copies the only member out, or `in`. With that the back end also takes up its events' times.
    bool (*exchange)(struct backend *backend, struct member_copy *copy, bool in);

    // Lets each member go its own way. It is NULL if a batch has only one. It returns STOPPED if
    // any visit does, and otherwise REACHED.
    enum outcome (*visit_members)(struct backend *backend, member_visitor *visit, void *context);

    // Waits for work in flight, and returns the seconds that the device has spent computing.
    double (*synchronise)(struct backend *backend);
};

struct backend {
    const struct backend_operations *operations;
    const struct workload *workload;
    struct error *error; // The solver thread's.
    struct monitor *monitor;
    const struct jump_exchange *exchange; // Set if it has a rank's subdomain; see jump_tree.h.
    int capacity;                         // The most members in a batch.
    int slots;
    int workers;       // The visits that may overlap.
    bool keeps_fields; // Once a member is loaded, its field in the state is never read again.
};

static inline bool backend_report(const struct backend *backend, double time, int64_t steps) {
    backend->monitor->steps += steps;
    return backend->monitor->report(backend->monitor->context, time);
}

// The memory of a back end's slots. Each array has room for a full batch in every slot.
struct slots {
    char *values[STORED_COUNT];
    char *reductions;
    size_t bytes[STORED_COUNT], reductions_bytes; // Of one slot.
};

static inline struct slots slots_carve(struct carver *carver, const struct sampling *sampling,
                                       int slots, int members, bool with_values) {
    struct slots memory = {.reductions_bytes = (size_t)members * reductions_bytes(sampling)};
    memory.reductions = carve(carver, (size_t)slots, memory.reductions_bytes);
    for (int i = 0; with_values && i < STORED_COUNT; i++) {
        memory.bytes[i] = (size_t)(members * sampling->sizes[i] * sampling->value_bytes);
        memory.values[i] = carve(carver, (size_t)slots, memory.bytes[i]);
    }
    return memory;
}

// Points a request at the slots from `slot` on, each of which has room for so many members.
static inline void slots_serve(const struct slots *slots, const struct sampling *sampling, int slot,
                               int members, struct row_request *request) {
    request->members = members;
    request->value_bytes = sampling->value_bytes;
    request->contents = sampling->contents;
    request->report_bytes = (int64_t)reductions_bytes(sampling);
    request->values_bytes = sampling->positions * sampling->value_bytes;
    if (slot == NO_SLOT)
        return;
    request->reports = slots->reductions + (size_t)slot * slots->reductions_bytes;
    for (int f = 0; f < MAX_FIELDS; f++)
        if (slots->values[STORED_U + f])
            request->values[f] =
                slots->values[STORED_U + f] + (size_t)slot * slots->bytes[STORED_U + f];
}

enum { MAX_DELIVERED_ROWS = 4096 };

// The most rows that reductions() and fields() are asked for at once. The solver fills the other
// slots meanwhile.
static inline int backend_max_rows(const struct backend *backend) {
    enum { MAX_CELLS = 1 << 17 };
    int64_t fitting = min64(MAX_DELIVERED_ROWS, MAX_CELLS / backend->capacity);
    return (int)max64(1, min64(fitting, divide_up(backend->slots, 2)));
}

// What the resident and the streamed back end share: the GPU's memory, and kernel launches.
#pragma once

#include "backend/cuda/launcher.h"
#include "backend/gpu.h"

// What one launch works on: some members of a batch that share a kernel, or a chunk of one member.
struct window {
    cudaStream_t stream;
    const struct gpu_arrays *arrays;
    int current; // The set of vectors that is up to date.
    struct span points;
    struct span members;         // Their places in the arrays and among the records.
    const struct system *system; // Of the first of them.
};

struct engine {
    struct backend backend;
    struct gpu gpu;
    struct gpu_plan plan;
    char *allocation;
    struct arena *arena;

    // Set by engine_open():
    struct gpu_memory memory;
    struct launcher launcher;
    cudaStream_t streams[GPU_STREAMS];

    struct chain_node *top_nodes; // Pinned by jump_top_nodes(), when it is first called.
};

bool engine_open(struct engine *engine, const struct engine *given);

// Copies on the first stream, and waits for that.
bool engine_copy(const struct engine *engine, void *to, const void *from, size_t bytes);

// Fills in, at `record` on the host, the record that will be number `place` on the device.
void engine_describe(const struct engine *engine, int place, int index, const struct system *system,
                     const struct member_state *member, void *record);

// Uploads the weights, and points the steps at them. Every stream can read them once this returns.
bool engine_upload_weights(const struct engine *engine, struct steps *steps);

struct layout engine_layout(const struct engine *engine, const struct window *window);

// Where a window's members begin in one of its arrays.
static inline char *window_part(const struct window *window, char *array, int bytes) {
    return array ? array + window->members.first * span_size(window->points) * bytes : NULL;
}

static inline char *window_field(const struct window *window) {
    return window_part(window, window->arrays->vectors[window->current][VECTOR_W],
                       window->system->real_bytes);
}

// NULL if its members have no such array.
const void *window_coefficients(const struct window *window, int which);
struct records window_records(const struct engine *engine, const struct window *window);

// One launch of the stencil kernel. `steps` are at most the layout's depth.
bool engine_step(struct engine *engine, struct window *window, const struct steps *steps,
                 struct span produce, struct span owned);

// One launch of the implicit kernel. The request's times and rows are on the device.
bool engine_integrate(struct engine *engine, const struct window *window,
                      const struct row_request *request);

// The `exchange` operation for all but the vector, of the first member. The GPU must be idle.
bool engine_exchange_state(const struct engine *engine, const struct system *system,
                           struct kernel_state *state, bool in);

// Adds the window's `owned` points to the reductions in a slot on the device, and gathers its
// values there if the slots have room for them.
bool engine_snapshot(const struct engine *engine, const struct window *window, struct span owned,
                     bool begins, int slot);

// `given` is for engine_open(). NULL on failure.
struct backend *resident_create(const struct engine *given);
struct backend *streamed_create(const struct engine *given, const struct messenger *messenger);

// How a run will use a GPU's memory. Members stay on the GPU in batches; one that is too large for
// that is streamed through it in chunks. This is plain C, so it can be tested without a GPU.
#pragma once

#include "backend/backend.h"
#include "backend/cuda/launch.h"

struct gpu {
    int index; // Among this machine's.
    char name[256];
    int major, minor; // Compute capability.
    int multiprocessors;
    int shared_bytes; // That one block may have.
    int multiprocessor_shared_bytes;
    uint64_t identity; // A hash of its UUID, which is alike for all ranks that use it.
    double total_bytes, free_bytes;
    double single_rate, double_rate; // Fused multiply-adds a second.
    double bandwidth;                // Of its memory, in bytes a second.
    int copy_engines;
};

enum {
    GPU_STREAMS = 4,        // Chunks in flight.
    PIECE_BYTES = 16 << 20, // Of a snapshot on its way to the host.
    PIECES = 4,
    MAX_GPU_SLOTS = 256,
};

struct gpu_plan {
    int members; // In a batch.
    bool parks;  // There are several batches, and all their fields stay on the GPU.
    int slots;
    int long_blocks; // That take the implicit steps of a long member; otherwise 0.

    int streams;
    int64_t points; // Or entries, of a member, that each stream's arrays hold.

    bool streamed;
    int64_t kept;  // The points in a chunk, without its halos.
    int64_t depth; // The most steps in a pass, which is the depth of a halo.
};

// The arrays that one stream works on.
struct gpu_arrays {
    char *vectors[2][VECTOR_COUNT]; // A stencil kernel reads one set and writes the other.
    char *coefficients[ARRAY_COUNT];
    struct summary *partials;
    struct chain_node *nodes; // Of a jump's tree.
};

struct gpu_memory {
    struct gpu_arrays arrays[GPU_STREAMS];
    struct records records;
    struct slots slots; // If streamed, they hold each stream's reductions.
    double *tables, *weights;
    struct launch_status *status;
    char *parked, *seam;
    struct uniform_tables *uniform_tables; // For each member's jumps.
    struct instant *times;                 // Of a struct row_request.
    double *memories;                      // For these three, see struct launch.
    struct grid_mailboxes *mailboxes;
    double *nodes;
};

// Divides one allocation into all that a plan needs, and returns its size. `base` may be NULL.
size_t gpu_lay_out(const struct gpu_plan *plan, const struct workload *workload, char *base,
                   struct gpu_memory *memory);
double gpu_plan_bytes(const struct gpu_plan *plan, const struct workload *workload);

// The pinned host memory through which batches of several members are loaded.
size_t gpu_staging_bytes(const struct gpu_plan *plan, const struct workload *workload);

// Refuses a budget in which nothing works. Only a single run is streamed in chunks.
bool gpu_plan(const struct workload *workload, const struct gpu *gpu, double budget,
              struct gpu_plan *plan, struct error *error);

// Whether fields cross the link during the run because they do not all fit.
static inline bool gpu_plan_overflows(const struct gpu_plan *plan,
                                      const struct workload *workload) {
    return plan->streamed || (plan->members < workload->members && !plan->parks);
}

// Whether the kernel for this member's system must be compiled by NVRTC, since none is built in.
static inline bool gpu_needs_compiler(const struct system *system) {
    return system->op || (system->stencil.variant & ANY_FUNCTION);
}

// How a GPU's threads share a member with implicit steps; see numerics/group.
struct group_shape {
    enum shape shape;
    int threads, blocks; // Those of a short group are in one block.
    int per_block;       // The most members that a block can hold.
    int shared_bytes;    // For each of them.

    // These shape the kernel's code, and depend on the number of points only above `most_threads`
    // segments of the usual length. With a constant matrix, `threads` shapes it too.
    int most_threads;
    int blocks_at_once; // Of that many threads, on a multiprocessor.
    int length;         // Of a short group's segments.
    int shared_arrays;
    bool shares_factors; // They are in shared memory.
    bool is_inlined;     // The whole step is, so that arrays can lie in registers.
};
enum shape gpu_implicit_shape(const struct system *system, bool constant_matrix);
struct group_shape gpu_group_shape(const struct gpu *gpu, const struct system *system,
                                   bool constant_matrix);

// The blocks that summarise a member's window; 0 if one thread does.
static inline int summary_blocks(int64_t points) {
    return points <= SEQUENTIAL_POINTS ? 0 : (int)min64(1024, points / 1024);
}

// Estimates, as in cost.h: one update at full occupancy; one step over so many points; and the
// whole run, without and with its start-up; and the compiling of a kernel that is not in the cache.
double gpu_update_seconds(const struct workload *workload, const struct gpu *gpu);
double gpu_step_seconds(const struct workload *workload, const struct gpu *gpu, int64_t points);
double gpu_solve_seconds(const struct workload *workload, const struct gpu *gpu);
double gpu_run_seconds(const struct workload *workload, const struct gpu *gpu);
double gpu_compiling_seconds(const struct system *system);

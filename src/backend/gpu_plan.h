// How a problem will use a GPU's memory: resident if it fits, else streamed. Plain C.
#pragma once

#include "backend/backend.h"

struct gpu {
    int index; // Among this machine's.
    char name[256];
    int major, minor; // Compute capability.
    int multiprocessors;
    int shared_bytes; // That one block may have.
    double total_bytes, free_bytes;
    double single_rate, double_rate; // Fused multiply-adds a second.
    double bandwidth;                // Of its memory, in bytes a second.
    int copy_engines;
};

enum {
    GPU_LANES = 4, // Chunks in flight, on a stream each.
    GPU_ALIGNMENT = 256,
    PIECE_BYTES = 16 << 20, // Of a snapshot on its way to the host.
    PIECES = 4,
};

// Blocks of the kernel that summarises so many points.
static inline int summary_blocks(int64_t points) {
    return (int)least(1024, points / 1024 + 1);
}

struct gpu_plan {
    bool streamed;
    double bytes; // All that diff1d allocates on the device.
    int slots;
    int lanes;
    int64_t capacity; // Points in each lane's buffers.
    int64_t kept;     // Streamed: points in a chunk,
    int64_t depth;    // and the most sweeps in a pass, which is the halo.
};

// Refuses a budget in which not even streaming works.
bool gpu_plan(const struct problem *problem, const struct gpu *gpu, double budget,
              struct gpu_plan *plan, struct error *error);

// The problem's cap, or what is free less a margin for CUDA's own needs.
double gpu_budget(const struct problem *problem, const struct gpu *gpu);

// Sets `bytes` for a plan whose other members are set.
void gpu_plan_count_bytes(const struct problem *problem, struct gpu_plan *plan);

// Estimates, as in model/cost.h: one update at full occupancy; one sweep over so many points; and
// the whole run, without and with its start-up.
double gpu_update_seconds(const struct problem *problem, const struct gpu *gpu);
double gpu_sweep_seconds(const struct problem *problem, const struct gpu *gpu, int64_t points);
double gpu_solve_seconds(const struct problem *problem, const struct gpu *gpu);
double gpu_run_seconds(const struct problem *problem, const struct gpu *gpu);

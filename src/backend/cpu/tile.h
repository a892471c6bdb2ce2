// One tile on one core. Each SIMD lane has its own segment of the tile, so a point's neighbours are
// whole vectors, and the tile stays in the first-level cache for all its steps.
#pragma once

#include "backend/host.h"
#include "numerics/tiling.h"

// The most points in a segment.
enum { MAX_LENGTH = 512 };

struct tile_job {
    const struct system *system;
    struct functions functions;
    struct steps steps;
    struct span load, keep;
    bool wraps; // The tile is a whole periodic domain.
    const void *in[VECTOR_COUNT];
    void *out[VECTOR_COUNT];
    struct flux_integral *inflows; // Each is changed only by the tile that keeps that boundary.
    struct fault *fault;
    void *workspace; // workspace_bytes, aligned to 64.
};

// tile.real.simd.c defines one for each precision and instruction set.
struct tile_engine {
    int lanes;
    size_t workspace_bytes;
    void (*run)(const struct tile_job *job);
};

const struct tile_engine *tile_engine(const struct system *system);

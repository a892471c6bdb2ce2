// One tile on one core. Each SIMD lane has its own stretch of the tile, so a point's neighbours
// are whole vectors, and the tile stays in the first-level cache for all its sweeps.
#pragma once

#include "backend/backend.h"

// Vectors in one array of a tile, at most.
enum { MOST_ROWS = 512 };

struct tile_job {
    const struct problem *problem;
    struct leg leg;
    struct span load, keep;
    bool ring; // The tile is a whole ring.
    const void *in[FIELD_COUNT];
    void *out[FIELD_COUNT];
    struct tally *tallies; // Each end's is changed by the one tile that keeps that end.
    struct fault *fault;   // The calling thread's.
    double *scratch;       // The calling thread's, for the laws.
    void *workspace;       // The calling thread's: workspace_bytes, aligned to 64.
};

struct tile_engine {
    int lanes;
    size_t workspace_bytes;
    void (*run)(const struct tile_job *job);
};

// tile.simd.c is compiled once for each of these.
extern const struct tile_engine TILE_ENGINE_baseline_single, TILE_ENGINE_baseline_double;
extern const struct tile_engine TILE_ENGINE_avx2_single, TILE_ENGINE_avx2_double;
extern const struct tile_engine TILE_ENGINE_avx512_single, TILE_ENGINE_avx512_double;

// The kernels that nvcc compiles, as addresses for cudaLaunchKernel().
#pragma once

#include "backend/cuda/launch.h"

enum { SNAPSHOT_THREADS = 256 };

// The argument of the three snapshot kernels.
struct snapshot_job {
    struct records records;
    int members;
    struct field_view field; // Of the first member.
    int64_t pitch;           // The points from one member to the next.
    struct span owned;

    struct summary *partials; // `blocks` for each member; none if it is summed in sequence.
    int blocks;
    bool begins; // The reductions are cleared first. Otherwise these points are added to them.
    int sample_count;
    char *reductions; // By the members' indices in their batch, as are the values.
    int64_t reductions_bytes;

    char *values[STORED_COUNT];
    int64_t sizes[STORED_COUNT];
    int value_bytes;
};

enum snapshot_kernel { KERNEL_SUMMARISE, KERNEL_REDUCE, KERNEL_GATHER };

#ifdef __cplusplus
extern "C" {
#endif

// These two are for the variants with no function.
const void *stencil_kernel_single(int variant, int shape);
const void *stencil_kernel_double(int variant, int shape);

const void *snapshot_kernel(enum snapshot_kernel which);
const void *vector_add_kernel(void); // (const int *a, const int *b, int *c, int64_t length)

#ifdef __cplusplus
}
#endif

// The kernels that nvcc compiles, as addresses for cudaLaunchKernel().
#pragma once

#include "backend/cuda/launch.h"
#include "model/sampling.h"

enum { SNAPSHOT_THREADS = 256 };

// Each block reduces its share of a zone to one partial summary.
struct summarise_job {
    const void *field;
    const double *capacity, *share; // NULL on a uniform slab.
    int64_t window_first;
    struct zone zone;
    struct summary *partials;
};

// One block adds the partial summaries to a measurement, and takes whatever else lies in `own`.
struct collect_job {
    const void *field;
    int64_t window_first;
    struct span own;
    int64_t points;
    const struct summary *partials;
    int partial_count;
    bool begins; // Clears the measurement first.
    const int64_t *watched;
    int watched_count;
    struct ledger *ledger;
    struct measurement *measurement;
};

struct gather_job {
    const void *field;
    struct segment segment;
    int value_bytes;
    void *row;
};

struct kernels {
    const void *(*tile)(int form, int shape); // For the forms without laws.
    const void *summarise, *collect, *gather;
};

#ifdef __cplusplus
extern "C" {
#endif

struct kernels kernels_single(void);
struct kernels kernels_double(void);
const void *implicit_kernel(int shape); // For all forms without laws, in either precision.
const void *vector_add_kernel(void);    // (const int *a, const int *b, int *c, int64_t length)

#ifdef __cplusplus
}
#endif

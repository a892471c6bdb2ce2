// The GPU back end as the rest of the program sees it, with no CUDA types. cuda/ implements it;
// no_cuda.c stands in where there is no toolkit.
#pragma once

#include "backend/gpu_plan.h"
#include "base/messenger.h"

int gpu_count(void);

// This does not start CUDA.
bool gpu_has_driver(void);

// There is a driver, and it does not say that there is no GPU. It may still be too old to use.
bool gpu_seems_present(void);

// Whether kernels can be compiled at run time. If not, it gives the reason.
bool gpu_can_compile(struct error *reason);

// Whether the cache has a kernel for the formulas of the workload's deciding member. It does not
// start CUDA, so that kernel may be for another card.
bool gpu_has_compiled(const struct workload *workload);

// Puts that member's kernel into the cache, if there is one. Failures are left for gpu_create().
void gpu_compile_ahead(const struct workload *workload, const struct gpu *gpu);

// Starts CUDA, in about 0.3 s. If GPU `index` cannot be used, returns false with the reason.
bool gpu_probe(int index, struct gpu *gpu, struct error *reason);

// If the allocation fails, it plans again for less memory, and updates the plan. NULL on failure.
struct backend *gpu_create(const struct workload *workload, const struct gpu *gpu,
                           struct gpu_plan *plan, struct arena *arena,
                           const struct messenger *messenger);

// Bytes a second. Copies count each direction; the kernel counts two reads and a write.
struct vector_add_rates {
    double kernel;
    double pageable, pinned;         // Copies to the device.
    double one_stream, many_streams; // Upload, add and download, in chunks.
    int streams;
};

// c = a + b with a[i] = i and b[i] = 2i, whole and streamed, with every element checked.
bool gpu_vector_add(int64_t length, struct vector_add_rates *rates, struct error *error);

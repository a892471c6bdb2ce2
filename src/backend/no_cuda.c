// The GPU back end of a build without the CUDA toolkit: there is never a GPU.
#include "backend/gpu.h"

static bool absent(struct error *error) {
    return fail(error, "this diff1d was built without the CUDA toolkit");
}

int gpu_count(void) {
    return 0;
}

bool gpu_probe(int index, struct gpu *gpu, struct error *reason) {
    (void)index;
    (void)gpu;
    return absent(reason);
}

struct backend *gpu_create(struct problem *problem, const struct gpu *gpu, struct gpu_plan *plan) {
    (void)gpu;
    (void)plan;
    absent(problem->arena->error);
    return NULL;
}

bool gpu_vector_add(int64_t length, struct vector_add_rates *rates, struct error *error) {
    (void)length;
    (void)rates;
    return absent(error);
}

struct fleet *gpu_fleet_create(const struct problem *first, const struct gpu *gpu,
                               struct fleet_plan *plan) {
    (void)gpu;
    (void)plan;
    absent(first->arena->error);
    return NULL;
}

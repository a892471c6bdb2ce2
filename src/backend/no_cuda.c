// The GPU back end of a build without the CUDA toolkit: there is never a GPU.
#include "backend/gpu.h"

static bool absent(struct error *error) {
    return fail(error, "this diff1d was built without the CUDA toolkit");
}

int gpu_count(void) {
    return 0;
}

bool gpu_has_driver(void) {
    return false;
}

bool gpu_seems_present(void) {
    return false;
}

bool gpu_can_compile(struct error *reason) {
    return absent(reason);
}

bool gpu_has_compiled(const struct workload *workload) {
    (void)workload;
    return false;
}

void gpu_compile_ahead(const struct workload *workload, const struct gpu *gpu) {
    (void)workload, (void)gpu;
}

bool gpu_probe(int index, struct gpu *gpu, struct error *reason) {
    (void)index;
    (void)gpu;
    return absent(reason);
}

struct backend *gpu_create(const struct workload *workload, const struct gpu *gpu,
                           struct gpu_plan *plan, struct arena *arena,
                           const struct messenger *messenger) {
    (void)workload, (void)gpu, (void)plan, (void)messenger;
    absent(arena->error);
    return NULL;
}

bool gpu_vector_add(int64_t length, struct vector_add_rates *rates, struct error *error) {
    (void)length;
    (void)rates;
    return absent(error);
}

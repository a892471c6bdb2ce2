#include "backend/cuda/throttle.h"

static const double QUEUED_SECONDS = 0.1;

void throttle_create(struct throttle *throttle, const struct engine *engine) {
    throttle->engine = engine;
    throttle->reports = cuda_pinned(GROUPS * sizeof *throttle->reports, engine->arena);
    for (int i = 0; i < GROUPS; i++) {
        throttle->began[i] = cuda_event(cudaEventDefault, engine->arena);
        throttle->ended[i] = cuda_event(cudaEventDefault, engine->arena);
    }
}

static bool retire(struct throttle *throttle) {
    struct error *error = throttle->engine->backend.error;
    int64_t group = throttle->retired++ % GROUPS;
    float milliseconds = 0;
    if (!CUDA(error, cudaEventSynchronize(throttle->ended[group])) ||
        !CUDA(error,
              cudaEventElapsedTime(&milliseconds, throttle->began[group], throttle->ended[group])))
        return false;
    throttle->busy_seconds += 1e-3 * milliseconds;
    throttle->expected[group] = 0;
    throttle->latest = throttle->reports[group];
    return true;
}

static bool is_full(const struct throttle *throttle) {
    double queued = 0;
    for (int i = 0; i < GROUPS; i++)
        queued += throttle->expected[i];
    int64_t groups = throttle->opened - throttle->retired;
    return groups == GROUPS || (groups >= 2 && queued > QUEUED_SECONDS);
}

bool throttle_begin(struct throttle *throttle) {
    while (is_full(throttle))
        if (!retire(throttle))
            return false;
    const struct engine *engine = throttle->engine;
    return CUDA(engine->backend.error,
                cudaEventRecord(throttle->began[throttle->opened % GROUPS], *engine->streams));
}

bool throttle_end(struct throttle *throttle, double expected_seconds) {
    const struct engine *engine = throttle->engine;
    const struct workload *workload = engine->backend.workload;
    struct error *error = engine->backend.error;
    cudaStream_t stream = *engine->streams;
    int64_t group = throttle->opened++ % GROUPS;
    struct group_report *report = &throttle->reports[group];
    throttle->expected[group] = expected_seconds;
    *report = (struct group_report){.fault.kind = FAULT_NONE};

    if (workload->gpu_kernel != GPU_STENCIL)
        CUDA(error, cudaMemcpyAsync(&report->status, engine->memory.status, sizeof report->status,
                                    cudaMemcpyDeviceToHost, stream));
    if (engine->plan.members == 1 && variant_checks_stability(workload->system->stencil.variant))
        CUDA(error,
             cudaMemcpyAsync(&report->fault, &record_at(engine->memory.records, 0)->state.fault,
                             sizeof report->fault, cudaMemcpyDeviceToHost, stream));
    return !failed(error) && CUDA(error, cudaEventRecord(throttle->ended[group], stream));
}

bool throttle_drain(struct throttle *throttle) {
    while (throttle->retired < throttle->opened)
        if (!retire(throttle))
            return false;
    return true;
}

#include "backend/cuda/throttle.h"

static const double QUEUED_SECONDS = 0.1;

bool throttle_create(struct throttle *throttle, struct engine *engine) {
    struct error *error = engine->backend.error;
    throttle->engine = engine;
    for (int i = 0; i < GROUPS; i++)
        if (!cuda_event_create(&throttle->began[i], true, error) ||
            !cuda_event_create(&throttle->ended[i], true, error))
            return false;
    return CUDA(error, cudaMallocHost((void **)&throttle->faults, GROUPS * sizeof(struct fault)));
}

void throttle_destroy(struct throttle *throttle) {
    for (int i = 0; i < GROUPS; i++) {
        cuda_event_destroy(throttle->began[i]);
        cuda_event_destroy(throttle->ended[i]);
    }
    cudaFreeHost(throttle->faults);
}

static bool retire(struct throttle *throttle) {
    struct backend *backend = &throttle->engine->backend;
    int64_t group = throttle->retired++ % GROUPS;
    float milliseconds = 0;
    if (!CUDA(backend->error, cudaEventSynchronize(throttle->ended[group])) ||
        !CUDA(backend->error,
              cudaEventElapsedTime(&milliseconds, throttle->began[group], throttle->ended[group])))
        return false;
    throttle->busy_seconds += 1e-3 * milliseconds;
    throttle->expected[group] = 0;
    if (form_is_watched(backend->problem->chain.form))
        backend->fault = throttle->faults[group];
    return backend->fault.kind == FAULT_NONE;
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
    struct engine *engine = throttle->engine;
    return CUDA(engine->backend.error,
                cudaEventRecord(throttle->began[throttle->opened % GROUPS], engine->lanes->stream));
}

bool throttle_end(struct throttle *throttle, double expected_seconds) {
    struct engine *engine = throttle->engine;
    struct error *error = engine->backend.error;
    cudaStream_t stream = engine->lanes->stream;
    int64_t group = throttle->opened++ % GROUPS;
    throttle->expected[group] = expected_seconds;
    return (!form_is_watched(engine->backend.problem->chain.form) ||
            CUDA(error, cudaMemcpyAsync(&throttle->faults[group], &engine->ledger->fault,
                                        sizeof(struct fault), cudaMemcpyDeviceToHost, stream))) &&
           CUDA(error, cudaEventRecord(throttle->ended[group], stream));
}

bool throttle_drain(struct throttle *throttle) {
    while (throttle->retired < throttle->opened)
        if (!retire(throttle))
            return false;
    return true;
}

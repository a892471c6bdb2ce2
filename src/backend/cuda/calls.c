#include "backend/cuda/calls.h"

#include <string.h>

bool cuda_succeeded(cudaError_t status, const char *call, struct error *error) {
    return status == cudaSuccess ||
           fail(error,
                "the GPU reported: %s (in %.*s). Run 'diff1d selftest', or use run.device = cpu",
                cudaGetErrorString(status), (int)strcspn(call, "("), call);
}

bool cuda_event_create(cudaEvent_t *event, bool timed, struct error *error) {
    return CUDA(error, cudaEventCreateWithFlags(event, cudaEventBlockingSync |
                                                           (timed ? 0 : cudaEventDisableTiming)));
}

bool cuda_stream_create(cudaStream_t *stream, struct error *error) {
    return CUDA(error, cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
}

void cuda_event_destroy(cudaEvent_t event) {
    if (event)
        cudaEventDestroy(event);
}

void cuda_stream_destroy(cudaStream_t stream) {
    if (!stream)
        return;
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
}

// The reference stencil kernel, in either precision.
#include "backend/reference/stencil.h"

static size_t workspace_bytes(const struct workload *workload, int threads) {
    (void)threads;
    return REFERENCE_ARRAYS * (field_bytes(workload->system) + sizeof(double));
}

static bool advance(struct host_task *task) {
    return task->system->real_bytes == sizeof(float) ? reference_advance_single(task)
                                                     : reference_advance_double(task);
}

const struct host_kernel REFERENCE_STENCIL_KERNEL = {workspace_bytes, advance, .cost = 10};

// A coupled problem on the GPU: a block takes one member through a run of steps, choosing its own.
// The method itself is in numerics/coupled.
#pragma once

#include "numerics/coupled/integrate.h"

template <int, int> static __device__ __forceinline__ void advance_members(const launch &job) {
    struct device_member &record = *record_at(job.records, blockIdx.y);
    struct cursor cursor = {};
    if (job.continues)
        cursor = record.cursor;
    struct kernel_state state = record.state;
    if (state.fault.kind != FAULT_NONE || cursor.step == job.steps.count)
        return;

    double *vector = (double *)job.in[VECTOR_W] + blockIdx.y * job.stencil.points;
    struct solver solver = {job.memories + (int64_t)blockIdx.y * LAYOUT.size, nullptr,
                            functions_of(job, blockIdx.y), &job.control};
    solver_load(&solver, record.given, vector);
    solver_integrate(&solver, &job.steps, job.trials, &cursor, &state);
    solver_store(&solver, vector);
    if (threadIdx.x == 0)
        report_steps(job, record, cursor, state);
}

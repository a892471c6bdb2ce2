// Reduce and stride on the GPU, so that only what is stored crosses the link.
#pragma once

#include "backend/cuda/kernels.h"
#include "numerics/real.h"

// A fixed tree, so the sums are the same in every run. Thread 0 gets the result.
static __device__ struct summary merge_over_block(struct summary own) {
    __shared__ struct summary all[SNAPSHOT_THREADS];
    all[threadIdx.x] = own;
    for (unsigned half = SNAPSHOT_THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            all[threadIdx.x] = own = summary_merge(own, all[threadIdx.x + half]);
    }
    return own;
}

static __global__ void summarise(const summarise_job job) {
    struct summary own = summary_empty();
    int64_t stride = (int64_t)gridDim.x * SNAPSHOT_THREADS;
    int64_t first = job.zone.points.first + (int64_t)blockIdx.x * SNAPSHOT_THREADS + threadIdx.x;
#pragma unroll 4
    for (int64_t point = first; point < job.zone.points.end; point += stride) {
        int64_t at = point - job.window_first;
        double w = ((const real *)job.field)[at];
        double u = w * job.zone.scale;
        double summed = point >= job.zone.first_summed ? w : 0;
        struct summary one = {u, u, job.capacity ? summed * job.capacity[at] : summed,
                              job.share ? summed * job.share[at] : summed,
                              isfinite(w) ? NO_POINT : point};
        own = summary_merge(own, one);
    }
    own = merge_over_block(own);
    if (threadIdx.x == 0)
        job.partials[blockIdx.x] = own;
}

static __global__ void collect(const collect_job job) {
    struct measurement *measurement = job.measurement;
    double *watched = (double *)(measurement + 1);
    for (int i = threadIdx.x; i < job.watched_count; i += SNAPSHOT_THREADS) {
        if (span_holds(job.own, job.watched[i]))
            watched[i] = ((const real *)job.field)[job.watched[i] - job.window_first];
        else if (job.begins)
            watched[i] = 0;
    }
    struct summary own = summary_empty();
    for (int i = threadIdx.x; i < job.partial_count; i += SNAPSHOT_THREADS)
        own = summary_merge(own, job.partials[i]);
    own = merge_over_block(own);
    if (threadIdx.x != 0)
        return;
    if (job.begins)
        *measurement = {summary_empty(), {0, 0}, {}, {}};
    measurement->summary = summary_merge(measurement->summary, own);
    measurement->fault = job.ledger->fault;
    for (int side = LEFT; side <= RIGHT; side++) {
        if (span_holds(job.own, side * (job.points - 1))) {
            measurement->inflow[side] += job.ledger->tallies[side].inflow.value;
            job.ledger->tallies[side] = {};
        }
    }
}

static __global__ void gather(const gather_job job) {
    const struct segment &segment = job.segment;
    int64_t stride = (int64_t)gridDim.x * SNAPSHOT_THREADS;
#pragma unroll 4
    for (int64_t i = (int64_t)blockIdx.x * SNAPSHOT_THREADS + threadIdx.x; i < segment.count;
         i += stride) {
        double u = segment.scale * ((const real *)job.field)[segment.first + i * segment.stride];
        if (job.value_bytes == sizeof(float))
            ((float *)job.row)[segment.offset + i] = (float)u;
        else
            ((double *)job.row)[segment.offset + i] = u;
    }
}

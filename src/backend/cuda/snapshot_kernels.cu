// Reduces and strides fields on the GPU, so that only what is stored crosses the link.
#include "backend/cuda/kernels.h"

static __device__ struct field_view view_of(const snapshot_job &job, int member) {
    struct field_view field = job.field;
    field.first -= member * job.pitch;
    return field;
}

// Over the owned points of each zone, every `stride`-th from the zone's `first`.
static __device__ struct summary summarise_zones(const snapshot_job &job, int member, int64_t first,
                                                 int64_t stride) {
    const struct device_member &record = *record_at(job.records, member);
    struct summary own = summary_empty();
    for (const struct zone *zone = record.zones; zone < record.zones + record.zone_count; zone++) {
        struct span points = span_overlap(zone->points, job.owned);
        own = summary_merge(
            own, summarise(view_of(job, member), zone, {points.first + first, points.end}, stride));
    }
    return own;
}

// Each block reduces its share of a long member to one partial summary. The tree is fixed, so the
// sums are the same in every run.
static __global__ void summarise_blocks(const __grid_constant__ snapshot_job job) {
    __shared__ struct summary all[SNAPSHOT_THREADS];
    struct summary own =
        summarise_zones(job, blockIdx.y, (int64_t)blockIdx.x * SNAPSHOT_THREADS + threadIdx.x,
                        (int64_t)gridDim.x * SNAPSHOT_THREADS);
    all[threadIdx.x] = own;
    for (unsigned half = SNAPSHOT_THREADS / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            all[threadIdx.x] = own = summary_merge(own, all[threadIdx.x + half]);
    }
    if (threadIdx.x == 0)
        job.partials[blockIdx.y * job.blocks + blockIdx.x] = own;
}

// A thread for each member.
static __global__ void reduce(const __grid_constant__ snapshot_job job) {
    int member = blockIdx.x * SNAPSHOT_THREADS + threadIdx.x;
    if (member >= job.members)
        return;
    struct device_member &record = *record_at(job.records, member);
    struct reductions *reductions =
        (struct reductions *)(job.reductions + record.index * job.reductions_bytes);
    if (job.begins)
        reductions_clear(reductions, job.sample_count);

    struct summary own = job.blocks == 0 ? summarise_zones(job, member, 0, 1) : summary_empty();
#pragma unroll 8
    for (int block = 0; block < job.blocks; block++)
        own = summary_merge(own, job.partials[member * job.blocks + block]);
    reductions->summary = summary_merge(reductions->summary, own);
    reductions_add(reductions, view_of(job, member), job.owned, &record.stencil, record.samples,
                   job.sample_count, &record.state);
}

static __global__ void gather(const __grid_constant__ snapshot_job job) {
    const struct device_member &record = *record_at(job.records, blockIdx.y);
    int64_t first = (int64_t)blockIdx.x * SNAPSHOT_THREADS + threadIdx.x;
    for (const struct slice *slice = record.slices; slice < record.slices + record.slice_count;
         slice++)
        slice_gather(*slice, view_of(job, blockIdx.y), {first, slice->count},
                     (int64_t)gridDim.x * SNAPSHOT_THREADS,
                     job.values[slice->stored] +
                         record.index * job.sizes[slice->stored] * job.value_bytes,
                     job.value_bytes);
}

const void *snapshot_kernel(enum snapshot_kernel which) {
    const void *const kernels[] = {(const void *)summarise_blocks, (const void *)reduce,
                                   (const void *)gather};
    return kernels[which];
}

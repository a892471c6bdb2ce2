// The laws of a problem, which compile.c prints and NVRTC compiles into the kernels.
#pragma once

#include "backend/cuda/launch.h"
#include "numerics/switches.h"

static __device__ __forceinline__ double law_value(int law, double x, double w, double t,
                                                   const law_data &data);
static __device__ __forceinline__ bool laws_may_switch(double x, struct bounds time,
                                                       const law_data &data);

static __device__ __forceinline__ struct law_data law_data_of(const launch &job, int chain) {
    return {job.data.tables, job.data.constants + (int64_t)chain * job.constant_count};
}

#ifndef __CUDACC_RTC__ // No form that nvcc compiles has a law.
static __device__ __forceinline__ double law_value(int, double, double, double, const law_data &) {
    return 0;
}

static __device__ __forceinline__ bool laws_may_switch(double, struct bounds, const law_data &) {
    return false;
}
#endif

#define KERNEL(form, shape)                                                                        \
    __global__ void __launch_bounds__(shape_threads(shape), shape_blocks(shape, form))

// Lets gcc, nvcc and NVRTC compile one header. Code marked PORTABLE runs on the CPU and the GPU.
#pragma once

#ifdef __CUDACC_RTC__
typedef long long int64_t; // NVRTC has no system headers.
#define INFINITY __longlong_as_double(0x7ff0000000000000LL)
#define NAN __longlong_as_double(0x7ff8000000000000LL)
#define M_PI 3.14159265358979323846
#define M_SQRT2 1.41421356237309504880
#define DBL_EPSILON 0x1p-52
#define DBL_MIN 0x1p-1022
#else
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

// Code marked OUT_OF_LINE is portable too, but is long or seldom runs, so it is compiled only once.
#if defined(__CUDACC_RTC__)
#define PORTABLE static __device__ __forceinline__
#define OUT_OF_LINE static __device__ __noinline__
#elif defined(__CUDACC__)
#define PORTABLE static __host__ __device__ __forceinline__
#define OUT_OF_LINE [[maybe_unused]] static __host__ __device__ __noinline__
#else
#define PORTABLE static inline __attribute__((always_inline, unused))
#define OUT_OF_LINE static __attribute__((unused))
#endif

// A loop over an array in a GPU's registers must be unrolled in full, since registers have no
// addresses. IN_REGISTERS does so on the CPU too. ROLLED keeps a long loop body from being copied.
#ifdef __CUDA_ARCH__
#define UNROLLED _Pragma("unroll")
#define PARTLY_UNROLLED _Pragma("unroll 4")
#define ROLLED _Pragma("unroll 1")
#else
#define UNROLLED
#define PARTLY_UNROLLED
#define ROLLED
#endif
// Unrolling only slows the build where x86 calls a library for each fma(), or under a sanitizer.
#if defined(__CUDACC__) || (defined(__x86_64__) && !defined(__FMA__)) ||                           \
    defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IN_REGISTERS UNROLLED
#else
#define IN_REGISTERS _Pragma("GCC unroll 16")
#endif

// For functions that the GPU's templates call at compile time, and for initialising a whole struct.
#ifdef __cplusplus
#define CONSTANT constexpr
#define ZEROS
#else
#define CONSTANT
#define ZEROS 0
#endif

#define DOUBLES_IN(type) ((int)(sizeof(type) / sizeof(double)))

PORTABLE int64_t min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

PORTABLE int64_t max64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// One instruction each, where fmin() and fmax() are calls. If either is NaN they give `a`.
PORTABLE double lesser(double a, double b) {
    return b < a ? b : a;
}

PORTABLE double greater(double a, double b) {
    return b > a ? b : a;
}

// condition ? if_so : if_not, but with both values read. Of a plain ?: between two entries of an
// array, nvcc makes an indexed load, which moves the array out of the registers.
PORTABLE double either(bool condition, double if_so, double if_not) {
    return condition ? if_so : if_not;
}

PORTABLE int64_t divide_up(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

// Complex arithmetic, with each fused operation spelt out so that all devices give the same bits.
// In a file named *.simd.c a scalar holds one number in each SIMD lane.
#pragma once

#include "numerics/packed.h"

#ifdef __CUDA_ARCH__
#include "numerics/reciprocal.cuh"
#endif

typedef struct __attribute__((aligned(16))) {
    packed re, im;
} scalar;

PORTABLE scalar scalar_of(double value) {
    scalar result = {broadcast(value), broadcast(0.0)};
    return result;
}

PORTABLE scalar plus(scalar a, scalar b) {
    scalar sum = {a.re + b.re, a.im + b.im};
    return sum;
}

PORTABLE scalar scaled(scalar a, double factor) {
    scalar product = {a.re * factor, a.im * factor};
    return product;
}

// a * factor + c
PORTABLE scalar scaled_plus(scalar a, double factor, scalar c) {
    scalar result = {packed_fma(a.re, broadcast(factor), c.re),
                     packed_fma(a.im, broadcast(factor), c.im)};
    return result;
}

PORTABLE scalar times(scalar a, scalar b) {
    scalar product = {packed_fma(a.re, b.re, -(a.im * b.im)), packed_fma(a.re, b.im, a.im * b.re)};
    return product;
}

// a * b + c
PORTABLE scalar times_plus(scalar a, scalar b, scalar c) {
    scalar result = {packed_fma(a.re, b.re, packed_fma(-a.im, b.im, c.re)),
                     packed_fma(a.re, b.im, packed_fma(a.im, b.re, c.im))};
    return result;
}

// The size of `a` must lie between 1e-150 and 1e150.
PORTABLE scalar inverse(scalar a) {
    packed square = packed_fma(a.re, a.re, a.im * a.im);
#ifdef __CUDA_ARCH__
    packed factor = reciprocal(square);
#else
    packed factor = 1 / square;
#endif
    scalar result = {a.re * factor, -a.im * factor};
    return result;
}

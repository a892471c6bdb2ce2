// `packed` is the number type of the stencil update. In a file named *.simd.c, for which the
// Makefile defines SIMD, it is the widest vector of the compiler's target. Elsewhere it is one
// `real`, as it also is where such a file defines ONE_LANE.
#pragma once

#include "numerics/real.h"

#if !defined(SIMD) || defined(ONE_LANE)
typedef real packed, loose;
#define packed_fma real_fma
#define broadcast(value) (value)
#else

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__) && defined(__FMA__)
#define VECTOR_BYTES 32
#define INTRINSIC(name) _mm256_##name
#else
#define VECTOR_BYTES 16
#endif

#ifdef INTRINSIC
#include <immintrin.h>
#endif

enum { LANES = VECTOR_BYTES / sizeof(real) };

typedef real packed __attribute__((vector_size(VECTOR_BYTES)));

// A lane number, or all ones or zeros, for each lane.
typedef __typeof__((packed){0} < (packed){0}) lane_set;

PORTABLE packed packed_fma(packed a, packed b, packed c) {
#if defined(INTRINSIC) && REAL_BITS == 32
    return INTRINSIC(fmadd_ps)(a, b, c);
#elif defined(INTRINSIC)
    return INTRINSIC(fmadd_pd)(a, b, c);
#else
    for (int lane = 0; lane < LANES; lane++)
        c[lane] = real_fma(a[lane], b[lane], c[lane]);
    return c;
#endif
}

PORTABLE packed broadcast(real value) {
    return value - (packed){0};
}

PORTABLE packed blend(lane_set mask, packed where_set, packed elsewhere) {
    return (packed)((mask & (lane_set)where_set) | (~mask & (lane_set)elsewhere));
}

// Lanes of `a` and then `b`, by number.
PORTABLE packed pick(packed a, packed b, lane_set numbers) {
#ifdef __clang__
    packed picked;
    for (int lane = 0; lane < LANES; lane++)
        picked[lane] = numbers[lane] < LANES ? a[numbers[lane]] : b[numbers[lane] - LANES];
    return picked;
#else
    return __builtin_shuffle(a, b, numbers);
#endif
}

// A vector at any address.
typedef real loose __attribute__((vector_size(VECTOR_BYTES), may_alias, aligned(sizeof(real))));

// Transposes a square of LANES vectors. Each round is a perfect shuffle.
PORTABLE void transpose(packed square[LANES]) {
    lane_set low;
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++)
        low[lane] = lane / 2 + (lane % 2 ? LANES : 0);
#pragma GCC unroll 4
    for (int round = 1; round < LANES; round *= 2) {
        packed before[LANES];
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            before[i] = square[i];
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            square[i] =
                pick(before[i / 2], before[i / 2 + LANES / 2], i % 2 ? low + LANES / 2 : low);
    }
}
#endif

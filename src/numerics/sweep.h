// The arithmetic of one sweep, written once. Every back end calls it, with contraction off and
// fused operations spelt out, and so every back end gets the same bits.
//
// It works on `packed` numbers: one `real`, unless the includer has defined PACKED_VECTORS,
// `packed` and packed_fma() for a SIMD vector.
#pragma once

#include "numerics/chain.h"
#include "numerics/real.h"

#ifndef PACKED_VECTORS
typedef real packed;
#define packed_fma real_fma
#endif

#ifdef __CUDA_ARCH__
#define UNROLL_ROWS _Pragma("unroll") // In full: registers have no addresses.
#elif defined(__CUDACC__)
#define UNROLL_ROWS
#else
enum { UNROLLED_ROWS = 16 };
#define UNROLL_ROWS _Pragma("GCC unroll 16")
#endif

// Consecutive points, a row each. Only the arrays that the form needs are touched.
struct strand {
    packed *w, *change, *sum;
    packed *conductance; // Row r lies between entries r and r + 1.
    packed *rate, *source;
    packed inner_rate; // Without FORM_TABLES.
};

// The net flows into a strand's first and last point.
struct edges {
    packed first, last;
};

PORTABLE packed flow(int form, const struct strand *strand, int interval, packed behind,
                     packed ahead) {
    return (form & FORM_TABLES) ? strand->conductance[interval] * (ahead - behind) : ahead - behind;
}

PORTABLE packed net_flow(int form, const struct strand *strand, int row, packed behind,
                         packed ahead) {
    return (form & FORM_SOURCE) ? (ahead - behind) + strand->source[row] : ahead - behind;
}

// Moves a point on from `w`: a forward Euler step, or the next term of the series.
PORTABLE void integrate(int form, const struct strand *strand, int row, packed w, packed rate,
                        packed net, packed weight) {
    if (form & FORM_SERIES) {
        packed change = packed_fma(rate, net, strand->change[row]);
        strand->change[row] = change;
        strand->sum[row] = packed_fma(weight, change, strand->sum[row]);
        strand->w[row] = w + change;
    } else {
        strand->w[row] = packed_fma(rate, net, w);
    }
}

// Integrates all rows but the first and last, and returns the net flows into those two, so that
// the caller can add an end's inflow. `before` and `after` are the neighbouring values; where
// there is no neighbour, the edge's own value makes that flow zero.
PORTABLE struct edges sweep_inside(int form, const struct strand *strand, int rows, packed before,
                                   packed after, packed weight) {
    packed first = strand->w[0];
    packed here = strand->w[1];
    packed leaving_first = flow(form, strand, 1, first, here);
    packed behind = leaving_first;
    UNROLL_ROWS
    for (int row = 1; row < rows - 1; row++) {
        packed next = strand->w[row + 1];
        packed ahead = flow(form, strand, row + 1, here, next);
        packed rate = (form & FORM_TABLES) ? strand->rate[row] : strand->inner_rate;
        integrate(form, strand, row, here, rate, net_flow(form, strand, row, behind, ahead),
                  weight);
        behind = ahead;
        here = next;
    }
    struct edges nets = {
        net_flow(form, strand, 0, flow(form, strand, 0, before, first), leaving_first),
        net_flow(form, strand, rows - 1, behind, flow(form, strand, rows, here, after))};
    return nets;
}

// The implicit method on the GPU: a warp or a block takes one member through a whole leg, with its
// own steps, and keeps it in registers. The method itself is in numerics/implicit.
#pragma once

#include "backend/cuda/laws.cuh"

enum { LANES = 1, ROWS = IMPLICIT_ROWS };

#define STEPPER_ARRAY(name) lanes name[ROWS + 2]

struct team {
    bool is_warp;
    struct law_data data;
};

#include "numerics/implicit/march.h"

enum { MOST_STRANDS = 1 << MOST_LEVELS };
static_assert(MOST_STRANDS * ROWS == MOST_IMPLICIT_POINTS);

TEAMWORK int team_strands(const struct stepper *stepper) {
    return stepper->team.is_warp ? WARP : (int)blockDim.x;
}

TEAMWORK int team_first_strand(const struct stepper *) {
    return (int)threadIdx.x;
}

TEAMWORK void team_trade(const struct stepper *stepper, int distance, const lanes first,
                         const lanes last, lanes before, lanes after) {
    int behind = ((int)threadIdx.x - distance) & (team_strands(stepper) - 1);
    int ahead = ((int)threadIdx.x + distance) & (team_strands(stepper) - 1);
    if (stepper->team.is_warp) {
        before[0] = __shfl_sync(~0U, last[0], behind);
        after[0] = __shfl_sync(~0U, first[0], ahead);
        return;
    }
    __shared__ double firsts[MOST_STRANDS], lasts[MOST_STRANDS];
    __syncthreads();
    firsts[threadIdx.x] = first[0];
    lasts[threadIdx.x] = last[0];
    __syncthreads();
    before[0] = lasts[behind];
    after[0] = firsts[ahead];
}

TEAMWORK double warp_max(double value) {
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2)
        value = fmax(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}

TEAMWORK double team_max(const struct stepper *stepper, double value) {
    value = warp_max(value);
    if (stepper->team.is_warp)
        return value;
    __shared__ double of_warp[MOST_STRANDS / WARP];
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    return warp_max(of_warp[threadIdx.x & (blockDim.x / WARP - 1)]);
}

TEAMWORK bool team_any(const struct stepper *stepper, bool holds) {
    return stepper->team.is_warp ? __any_sync(~0U, holds) : __syncthreads_or(holds);
}

TEAMWORK void team_law(const struct stepper *stepper, int law, row_number first, lanes *x, lanes *w,
                       double t, lanes *results) {
    EACH_ROW(row, first, ROWS)
        results[row][0] = law_value(law, x[row][0], w[row][0], t, stepper->team.data);
}

TEAMWORK double team_end_law(const struct stepper *stepper, int law, double w, double t) {
    return law_value(law, 0, w, t, stepper->team.data);
}

TEAMWORK bool team_may_switch(const void *team, double x, struct bounds time) {
    return laws_may_switch(x, time, ((const struct team *)team)->data);
}

TEAMWORK const double *own_part(const launch &job, const void *array) {
    return array ? (const double *)array + blockIdx.y * job.chain.points : nullptr;
}

TEAMWORK void load_member(struct stepper *stepper, const launch &job) {
    const double *columns[COLUMN_COUNT];
#pragma unroll
    for (int column = 0; column < COLUMN_COUNT; column++)
        columns[column] = own_part(job, job.columns[column]);
    stepper_load(stepper, columns, own_part(job, job.scales));
    EACH_ROW(row, 1, ROWS)
        stepper->w[row][0] =
            own_part(job, job.in[FIELD_W])[least(point_at(stepper, row, 0), job.chain.points - 1)];
}

TEAMWORK void store_member(const struct stepper *stepper, const launch &job, bool rounds) {
    double *w = (double *)own_part(job, job.in[FIELD_W]);
    EACH_ROW(row, 1, ROWS)
        if (point_at(stepper, row, 0) < job.chain.points)
            w[point_at(stepper, row, 0)] = rounds ? (float)stepper->w[row][0] : stepper->w[row][0];
}

template <int FORM, int SHAPE>
static __device__ __forceinline__ void advance_chain(const launch &job) {
    struct ledger &ledger = job.ledger[blockIdx.y];
    const struct course fresh = {ledger.course.controller};
    struct course course = job.continues ? ledger.course : fresh;
    if (ledger.fault.kind != FAULT_NONE || course.sweep == job.leg.sweeps)
        return;
    struct stepper stepper = {{shape_threads(SHAPE) == WARP, law_data_of(job, (int)blockIdx.y)},
                              &ledger.chain,
                              FORM,
                              job.rules};
    stepper.rules.plain = SHAPE == SHAPE_PLAIN_WARP || SHAPE == SHAPE_PLAIN_BLOCK;
    stepper.rules.nonlinear &= (FORM & FORM_LAWS) != 0;
    stepper.rules.switches &= (FORM & FORM_LAWS) != 0;
    load_member(&stepper, job);
    struct tally tallies[2] = {ledger.tallies[LEFT], ledger.tallies[RIGHT]};
    struct fault fault = stepper_march(&stepper, &job.leg, job.attempts, &course, tallies);
    __syncthreads(); // All have read what is overwritten now.
    store_member(&stepper, job, job.rounds && course.sweep == job.leg.sweeps);
#pragma unroll
    for (int side = LEFT; side <= RIGHT; side++)
        if (stepper.ends[side].here)
            ledger.tallies[side] = tallies[side];
    if (threadIdx.x == 0) {
        ledger.course = course;
        ledger.fault = fault;
    }
}

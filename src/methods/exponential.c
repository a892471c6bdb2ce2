// The exact solution in time of a linear problem. It goes from snapshot to snapshot by a rational
// jump (numerics/jump/jump.h), whose cost does not depend on its length. A short interval is
// cheaper as a Chebyshev series (chebyshev.c).
#include "methods/exponential.h"

#include "discretize/linear.h"
#include "methods/chebyshev.h"

// The poles are those of the Caratheodory-Fejer approximation of degree 16 (Trefethen, Weideman and
// Schmelzer, BIT 46, 2006). The weights are a least-squares fit that keeps the value and the slope
// at 0, and so the total. Both were computed with 50 digits. The error is below 1e-14.
const struct poles EXPONENTIAL_POLES = {
    .re = {6.416177699099483, 5.948152268951234, 4.993174737718069, 3.509103608415018,
           1.4193758971858133, -1.413928462488652, -5.264971343442207, -10.843917078695654},
    .im = {1.1941223933701346, 3.58745736201831, 5.996881713603921, 8.436198985884344,
           10.92536348449668, 13.497725698892689, 16.22022147316785, 19.27744616718121},
    .weight_re = {32.025829124676065, -43.11836281813004, 12.456738460429174, -0.10362905407485284,
                  -0.2837998481999913, 0.023704216078753986, -0.00048196700812770264,
                  1.886229017507804e-06},
    .weight_im = {64.04842182587565, -8.273013810241268, -10.478464665964497, 3.527124666363435,
                  -0.3076712373174274, 0.0035954354556669093, 0.00018252391876230967,
                  -1.1138443721429157e-06}};

// A rational jump costs about as much as so many terms: fewer on a GPU, and more on a CPU.
static const double JUMP_TERMS = 64;

static bool is_short(const struct stepping *stepping, double duration) {
    return !stepping->on_time && chebyshev_terms(stepping, duration) <= JUMP_TERMS;
}

// The series needs five more fields, so a run has it only if the schedule has a short interval.
static bool has_series(const struct stepping *stepping) {
    return is_short(stepping, stepping->shortest_gap);
}

static void describe(const struct stepping *stepping, struct workload *workload) {
    double longest = schedule_longest_gap(&stepping->schedule);
    workload->variant = has_series(stepping) ? IS_CHEBYSHEV : 0;
    workload->depth = (int64_t)fmin(JUMP_TERMS, chebyshev_terms(stepping, longest));
    workload->jumps = !is_short(stepping, longest);
    if (workload->jumps && (workload->needs.arrays >> ARRAY_VOLUME & 1)) {
        workload->needs.arrays |= 1U << ARRAY_SOURCE_AT_ZERO | 1U << ARRAY_SINK;
        workload->needs.bytes += linear_source_bytes(workload->system);
    }
}

// Beyond these bounds the square of a pivot could overflow.
static bool is_in_range(const struct stepping *stepping, double duration) {
    double stable = stepping->stability.step;
    double dt = stepping->schedule.dt;
    return duration < 1e100 * stable && (dt == 0 || stable == INFINITY || dt > 1e-100 * stable);
}

// A jump has a term for each pole.
static double count_steps(const struct stepping *stepping, double duration) {
    double span = stepping->schedule.end - stepping->schedule.start;
    if (is_short(stepping, duration))
        return chebyshev_terms(stepping, duration);
    return is_in_range(stepping, duration) ? POLES * (1 + stepping->breakpoints * duration / span)
                                           : INFINITY;
}

static enum outcome advance(const struct stepping *stepping, struct backend *backend, double from,
                            double to) {
    if (has_series(stepping) && is_short(stepping, to - from))
        return chebyshev_advance(stepping, backend, from, to);
    const struct stencil *stencil = &backend->workload->system->stencil;
    struct jump jump = {EXPONENTIAL_POLES, {from, to}, .scale = (to - from) / stepping->unit_step};
    jump_cover(&jump, stencil);
    struct steps steps = {
        .count = 1, .scale = jump.scale, .origin = from, .dt = to - from, .jump = &jump};
    return backend->operations->advance(backend, &steps, true);
}

const struct method EXPONENTIAL = {
    .name = "exponential",
    .summary = "exact in time, for linear problems",
    .steps_name = "terms",
    .cpu = &EXPONENTIAL_KERNEL,
    .reference = &REFERENCE_EXPONENTIAL_KERNEL,
    .gpu = GPU_STENCIL,
    .is_local = true,
    .needs_linear = true,
    .is_exact = true,
    .describe = describe,
    .count_steps = count_steps,
    .advance = advance,
};

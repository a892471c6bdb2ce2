// Solves one stage by a simplified Newton iteration, as implicit/newton.h does for one field.
#pragma once

#include "numerics/coupled/enthalpy.h"
#include "numerics/coupled/states.h"

// An unknown that hardly moves has its errors measured by this part of its size, and of its reach.
#define LEAST_RANGE 1e-6

// Sets what each unknown is allowed: this multiple of the tolerance, times its own range.
PORTABLE void set_allowed(struct solver *solver, double multiple) {
    EACH_OF(n, unknown_count(solver)) {
        struct error_scale *scale = &solver->scales[n];
        double size = greater(fabs(scale->range.low), fabs(scale->range.high));
        scale->allowed =
            allowed_error(solver->control, scale->range, multiple) + 16 * scale->noise +
            multiple * solver->control->tolerance * LEAST_RANGE * (size + scale->history.reach);
        scale->weight = 1 / scale->allowed;
    }
}

// Sets each unknown's range to what it has been so far, with Newton's iterate.
OUT_OF_LINE void find_ranges(struct solver *solver) {
    EACH_FIELD(solver, f) {
        const double *u = array_at(solver, field_of(solver, f)->next);
        struct error_scale *scale = &solver->scales[f];
        packed below = broadcast(-scale->history.low);
        packed above = broadcast(scale->history.high);
        EACH_POINT(solver, i) {
            below = larger(below, -AT(u));
            above = larger(above, AT(u));
        }
        scale->range.low = -team_max(largest_lane(below));
        scale->range.high = team_max(largest_lane(above));
        if (!field_of(solver, f)->enthalpy)
            continue;
        packed enthalpy = broadcast(scale->history.enthalpy);
        EACH_POINT(solver, i)
            enthalpy = larger(
                enthalpy, or_zero(lanes_before(i, layout_of(solver)->points),
                                  magnitude(AT(array_at(solver, field_of(solver, f)->enthalpy)) +
                                            AT(array_at(solver, field_of(solver, f)->reached)))));
        scale->enthalpy = team_max(largest_lane(enthalpy));
    }
    EACH_STATE(solver, k) {
        struct error_scale *scale = &solver->scales[layout_of(solver)->field_count + k];
        scale->range.low = lesser(scale->history.low, state_of(solver, k)->next);
        scale->range.high = greater(scale->history.high, state_of(solver, k)->next);
    }
}

// This thread's largest correction of a field, or infinity if one is NaN.
//
// An error of the enthalpy hardly shows in u while the capacity is large, as in melting, but it
// does later. So it is divided by the present capacity or by the mean one, whichever is less.
PORTABLE double largest_correction(const struct solver *solver, int f) {
    const struct field_layout *field = field_of(solver, f);
    const struct error_scale *scale = &solver->scales[f];
    double inverse_mean =
        field->enthalpy ? finite_or_zero((scale->range.high - scale->range.low) / scale->enthalpy)
                        : 0;
    packed largest = broadcast(0);
    lane_set is_number = largest < broadcast(INFINITY);
    EACH_POINT(solver, i) {
        packed size = magnitude(AT(array_at(solver, field->correction)));
        if (field->enthalpy)
            size *=
                AT(array_at(solver, field->factored_capacity)) *
                larger(reciprocal(AT(array_at(solver, field->capacity))), broadcast(inverse_mean));
        largest = larger(largest, size);
        is_number &= size < broadcast(INFINITY);
    }
    return any_lane(lanes_not(is_number)) ? INFINITY : largest_lane(largest);
}

PORTABLE double relative_size(const struct solver *solver, int unknown, double size) {
    return size < INFINITY ? lesser(UNBOUNDED, size * solver->scales[unknown].weight) : INFINITY;
}

// The largest of the corrections, each over what its unknown is allowed. It is infinite only if one
// of them is not finite.
OUT_OF_LINE double correction_size(const struct solver *solver) {
    double size = 0;
    EACH_FIELD(solver, f)
    size = greater(size, relative_size(solver, f, largest_correction(solver, f)));
    EACH_STATE(solver, k)
    size = greater(size, relative_size(solver, layout_of(solver)->field_count + k,
                                       fabs(state_of(solver, k)->correction)));
    return team_max(size);
}

// Evaluates the terms, factors the Jacobian if it is out of date, and finds the correction.
OUT_OF_LINE void find_correction(struct solver *solver, struct stage stage) {
    // Near 0 the slope of a state's root changes too fast for any Jacobian to be kept.
    bool is_new = !(stage.weight == solver->factored_weight) || layout_of(solver)->root_degree > 1;
    evaluate_terms(solver, stage.t, is_new);
    if (is_new) {
        assemble_jacobian(solver, stage.weight);
        chain_factor(solver);
        solver->factored_weight = stage.weight;
    }
    if (layout_of(solver)->state_count > 0)
        correct_all(solver, stage, is_new);
    else
        correct_fields(solver, stage);
}

// At a held end it is u that is known, so there u takes the correction and the enthalpy follows.
// That, like tempering, upsets the balance with the states, so their last correction is `plain`.
PORTABLE void apply_correction(const struct solver *solver, int stage, bool plain) {
    EACH_FIELD(solver, f) {
        const struct field_layout *field = field_of(solver, f);
        const double *correction = array_at(solver, field->correction);
        double *increment = increment_of(solver, f);
        if (field->enthalpy) {
            EACH_POINT(solver, i)
                AT(increment) += AT(array_at(solver, field->factored_capacity)) * AT(correction);
        } else {
            EACH_POINT(solver, i)
                AT(increment) += AT(correction);
        }
    }
    EACH_END(solver, f, side) {
        const struct field_layout *field = field_of(solver, f);
        int point = end_point(solver, side);
        double linearised = increment_of(solver, f)[point];
        if (plain || !field->enthalpy || end_of(solver, f, side)->is_held == 0)
            continue;
        set_point(solver, f, point,
                  array_at(solver, field->next)[point] +
                      array_at(solver, field->correction)[point]);
        end_of(solver, f, side)->inflow +=
            array_at(solver, field->mass)[point] * (increment_of(solver, f)[point] - linearised);
    }
    if (team_leads())
        EACH_STATE(solver, k)
    state_of(solver, k)->increments[stage] +=
        plain ? state_of(solver, k)->correction : tempered_correction(solver, k, stage);
}

// Whether a correction of this size, after one of the size `before`, leaves little enough error.
// `range` is the size of a correction that spans its unknown's range.
PORTABLE bool has_converged(struct solver *solver, int iteration, double size, double before,
                            double range) {
    const struct coupled_layout *layout = layout_of(solver);
    bool is_rounded_well = bound_product(solver->stiffness, size) <= MAX_ROUNDING * range;
    if (layout->is_linear && solver->stiffness < VERY_STIFF)
        return is_rounded_well || iteration > 1;
    // A stage's first correction is judged by the contraction in the stage before, with a margin.
    double contraction = solver->contraction =
        before < INFINITY ? size / before : 1.3 * solver->contraction + 1e-3;
    // The responses to the states are rounded differences, so the last correction must be small.
    if (layout->state_count > 0)
        return size <= 1 && (iteration > 1 || size == 0);
    double gain = contraction < 0.5
                      ? lesser(MAX_LAST_CORRECTION, (1 - contraction) / (contraction + 1e-9))
                      : 1;
    return (is_rounded_well || iteration > 1) && size <= gain;
}

// Solves for a stage's increments, from the guess that they hold.
OUT_OF_LINE bool solve_stage(struct solver *solver, struct stage stage) {
    enum { MAX_SETBACKS = 2 };
    const struct coupled_layout *layout = layout_of(solver);
    double part = solver->control->fixed ? NEWTON_PART_FIXED : NEWTON_PART;
    double range = 1 / (part * solver->control->tolerance);
    double before = INFINITY;
    bool has_left_range = false;
    if (layout->jacobian_on_time)
        solver->factored_weight = NAN;
    if (!follow_increments(solver, stage.number, false))
        return false;
    ROLLED
    for (int iteration = 1, setbacks = 0; iteration <= MAX_NEWTON_ITERATIONS; iteration++) {
        find_correction(solver, stage);
        if (stage.number == 1 && iteration == 1) // The first Jacobian has given the noise.
            set_allowed(solver, part);
        double size = correction_size(solver);
        if (size == INFINITY)
            return false;
        bool has_states = layout->state_count > 0;
        bool may_end = !has_states || size <= 1;
        apply_correction(solver, stage.number, has_states && may_end);
        if (!follow_increments(solver, stage.number, false))
            return false;
        has_left_range |= size > range || iteration > 3;
        if (has_left_range) {
            find_ranges(solver);
            set_allowed(solver, part);
            size = correction_size(solver);
        }
        if (has_converged(solver, iteration, size, before, range) && may_end)
            return true;
        setbacks += !(size < DIVERGING * before);
        if (setbacks > MAX_SETBACKS)
            return false;
        if (!layout->is_linear && !(size < SLOW_CONTRACTION * before))
            solver->factored_weight = NAN;
        before = size;
    }
    return false;
}

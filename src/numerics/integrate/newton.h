// Solves one stage by a damped, simplified Newton iteration (Hairer and Wanner, Solving Ordinary
// Differential Equations II, section IV.8). The Jacobian is kept while the corrections shrink fast.
// If one grows instead, or is not finite, half of the one before is taken back.
#pragma once

#include "numerics/integrate/validity.h"
#include "numerics/operator/storage.h"
#include "numerics/operator/storage_search.h"

enum { MAX_RETREATS = 5 };
enum { MOST_HALVINGS = 53 }; // After so many, no digit of a correction is left.

// Sets each unknown's range to what it has been so far, with Newton's iterate.
GROUP_CODE void find_ranges(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    struct integration *run = integration_of(solver);
    const packed *volume = array_at(solver, op->volume);
    EACH_FIELD(solver, f) {
        const struct field_terms *field = &op->fields[f];
        const packed *u = array_at(solver, field->next);
        const struct history history = run->histories[f];
        packed below = broadcast(-INFINITY);
        packed above = broadcast(-INFINITY);
        EACH_POINT(solver->group, i) {
            packed value = blend(volume[i] > broadcast(0), u[i], broadcast(NAN));
            below = larger(below, -value);
            above = larger(above, value);
        }
        struct bounds now = {-group_largest(solver->group, below),
                             group_largest(solver->group, above)};
        note_range(run, f, now);
        if (!field->enthalpy && !(field->amounts && field->melts))
            continue;
        packed enthalpy = broadcast(history.enthalpy);
        EACH_POINT(solver->group, i)
            enthalpy =
                larger(enthalpy, or_zero(volume[i] > broadcast(0),
                                         magnitude(field->amounts
                                                       ? array_at(solver, field->stored)[i]
                                                       : array_at(solver, field->enthalpy)[i] +
                                                             array_at(solver, field->reached)[i])));
        run->scales[f].enthalpy = group_largest(solver->group, enthalpy);
    }
    EACH_STATE(solver, k) {
        struct bounds now = {solver->numbers[op->inputs + k], solver->numbers[op->inputs + k]};
        note_range(run, op->field_count + k, now);
    }
}

// This thread's largest correction of a field, or infinity if one is not finite.
//
// An error of the enthalpy hardly shows in u while the capacity is large, as in melting, but it
// does later. So it is divided by the present capacity or by the mean one, whichever is less.
GROUP_CODE double largest_correction(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    const packed *correction = array_at(solver, field->correction);
    packed largest[PACKS];
    packed sum = broadcast(0); // It is not finite if any of its terms is not.
    EACH_PACK(p)
        largest[p] = broadcast(0);
    if (field->enthalpy || (field->amounts && field->melts)) {
        double inverse_mean = inverse_mean_capacity(&solver->work->run.scales[f]);
        EACH_POINT(solver->group, i) {
            packed factored = array_at(solver, field->factored_capacity)[i];
            packed size =
                field->amounts
                    ? magnitude(correction[i]) * larger(factored * inverse_mean, broadcast(1))
                    : magnitude(correction[i]) * factored *
                          larger(reciprocal(array_at(solver, field->capacity)[i]),
                                 broadcast(inverse_mean));
            largest[0] = larger(largest[0], size);
            sum += size;
        }
    } else if (field->link < 0) {
        EACH_POINT(solver->group, i) {
            largest[0] = larger(largest[0], magnitude(correction[i]));
            sum += correction[i];
        }
    } else { // A solve spreads what is not finite to each segment's last point.
        EACH_ENTRY(i, 1, group_length(solver->group))
            EACH_PACK(p)
                largest[p] = larger(largest[p], magnitude(correction[i + p]));
        EACH_PACK(p) {
            sum += correction[group_length(solver->group) * NEXT + p];
            largest[0] = larger(largest[0], largest[p]);
        }
    }
    return any_lane(lanes_not(is_finite(sum))) ? INFINITY : largest_lane(largest[0]);
}

PORTABLE double relative_size(const struct integration *run, int unknown, double size) {
    return size < INFINITY ? lesser(UNBOUNDED, size * run->scales[unknown].weight) : INFINITY;
}

// The largest of the corrections, each over what its unknown is allowed. It is infinite only if one
// of them is not finite.
GROUP_CODE double correction_size(struct solver *solver) {
    const struct integration *run = integration_of(solver);
    double size = 0;
    EACH_FIELD(solver, f)
        size = greater(size, relative_size(run, f, largest_correction(solver, f)));
    EACH_STATE(solver, k)
        size = greater(size, relative_size(run, operator_of(solver)->field_count + k,
                                           fabs(solver->work->states[k].correction)));
    return group_max(solver->group, size);
}

// At a held end it is u that is known. So there u takes the correction, and an enthalpy follows.
// That upsets the balance with the states, so if there are any, the last correction is kept as is.
GROUP_CODE void correct_held_end(struct solver *solver, int f, int side, int stage, bool is_last) {
    const struct field_terms *field = field_of(solver, f);
    const struct end_terms *terms = &field->ends[side];
    struct site site = end_site(solver, side);
    packed *next = array_at(solver, field->next);
    if (!field->enthalpy) {
        if (terms->value_by)
            return;
        // The correction reaches the held value only to rounding. Adding 0 turns -0 into 0.
        double value = solver->numbers[terms->value] + 0.0;
        set_at_site(next, site, 0, value);
        if (is_last && site.here)
            *entry_at(increment_of(solver->work, f, stage), site.entry, site.segment) =
                value - at_site(array_at(solver, field->start), site, 0);
        return;
    }
    if (is_last && operator_of(solver)->state_count > 0)
        return;
    const packed *stored = array_at(solver, field->stored);
    double linearised = at_site(stored, site, 0);
    set_enthalpy_point(solver->work, f, site,
                       at_site(next, site, 0) +
                           at_site(array_at(solver, field->correction), site, 0));
    solver->ends[f][side].inflow +=
        at_site(array_at(solver, field->mass), site, 0) * (at_site(stored, site, 0) - linearised);
}

// Before a correction is applied: the last gives the amounts, and any may have to be scaled.
// Returns whether it is still the last.
GROUP_CODE bool heed_storage(struct solver *solver, double t, bool is_last) {
    bool holds = is_last;
    EACH_FIELD(solver, f)
        if (field_of(solver, f)->amounts && is_last)
            linearise_amount(solver, f, true, array_at(solver, field_of(solver, f)->amount));
    EACH_FIELD(solver, f)
        if (field_of(solver, f)->amounts && field_of(solver, f)->melts)
            holds &= search_storage(solver, f, t, is_last);
    return holds;
}

// The stage's increments keep the change, for a retreat. After the last correction, those of u are
// the iterate less the start.
PORTABLE void apply_correction(struct solver *solver, int stage, bool is_last) {
    struct workspace *work = solver->work;
    bool plain = is_last && operator_of(solver)->state_count > 0;
    EACH_FIELD(solver, f) {
        const struct field_terms *field = field_of(solver, f);
        const packed *correction = array_at(solver, field->correction);
        const packed *capacity = array_at(solver, field->factored_capacity);
        const packed *start = array_at(solver, field->start);
        packed *stored = array_at(solver, iterate_of(field));
        packed *last = increment_of(work, f, stage);
        if (field->enthalpy) {
            EACH_POINT(solver->group, i)
                stored[i] += last[i] = capacity[i] * correction[i];
        } else {
            EACH_POINT(solver->group, i) {
                packed change = correction[i];
                packed corrected = stored[i] + change;
                last[i] = is_last ? corrected - start[i] : change;
                stored[i] = corrected;
            }
        }
    }
    EACH_END(solver, f, side)
        if (is_held(solver, f, side))
            correct_held_end(solver, f, side, stage, is_last);
    EACH_STATE(solver, k) {
        struct state_work *state = &work->states[k];
        state->increment += state->increments[stage] =
            plain ? state->correction : tempered_correction(work, k);
    }
}

GROUP_CODE void retreat(struct solver *solver, int stage) {
    EACH_FIELD(solver, f) {
        packed *stored = array_at(solver, iterate_of(field_of(solver, f)));
        packed *last = increment_of(solver->work, f, stage);
        EACH_POINT(solver->group, i)
            stored[i] -= last[i] *= 0.5;
    }
    EACH_STATE(solver, k)
        solver->work->states[k].increment -= solver->work->states[k].increments[stage] *= 0.5;
}

// The part of the tolerance within which the iteration stops.
PORTABLE double newton_part(const struct step_control *control, const struct trial_step *trial) {
    return control->fixed || trial->kind != REGULAR_STEP ? NEWTON_PART_FIXED
                                                         : NEWTON_PART * trial->tolerance_factor;
}

// Whether a correction of this size, after one of the size `before`, leaves little enough error.
// `range` is the size of a correction that spans its unknown's range.
GROUP_CODE bool has_converged(struct solver *solver, int iteration, double size, double before,
                              double range) {
    bool is_rounded_well = iteration > 1 || size == 0 ||
                           (!solver->is_very_stiff &&
                            bound_product(solver->rounding_gain, size) <= MAX_ROUNDING * range);
    if (operator_of(solver)->is_linear && solver->stiffness <= VERY_STIFF)
        return is_rounded_well;
    // A stage's first correction is judged by the contraction in the stage before, with a margin.
    double contraction = solver->contraction =
        before < INFINITY ? size / before : 1.3 * solver->contraction + 1e-3;
    double gain = contraction < 0.5 && !solver->is_very_stiff
                      ? lesser(MAX_LAST_CORRECTION, (1 - contraction) / (contraction + 1e-9))
                      : 1;
    // No contraction holds where the root of a state is so steep that its correction is tempered.
    EACH_STATE(solver, k)
        if (tempered_correction(solver->work, k) != solver->work->states[k].correction)
            gain = NEWTON_PART_FIXED;
    return is_rounded_well && size <= gain;
}

// Evaluates the terms, brings the Jacobian up to date, and finds the correction. The explicit stage
// has only its terms evaluated. Returns false only for a check that fails.
GROUP_CODE bool find_correction(struct solver *solver, struct stage stage, bool has_interior) {
    const struct discrete_operator *op = operator_of(solver);
    // Near 0 the slope of a state's root changes too fast for any Jacobian to be kept.
    bool is_new = !(stage.weight == solver->factored_weight) || op->root_degree > 1;
    if (!has_interior)
        evaluate_interior(solver, stage.t, is_new && (stage.number > 0 || !op->interior_on_time));
    evaluate_ends(solver, stage.t);
    if (stage.number == 0)
        return true;

    if (is_new) {
        struct point_growth growth = {false, false};
        assemble_jacobian(solver, stage.weight);
        if (stage.is_check) {
            growth = find_point_growth(solver);
            if (growth.outruns)
                return false;
        }
        bool is_negative = factor_linked(solver, stage.weight);
        solver->factored_weight = stage.weight;
        if (stage.is_check && heeds_pivots(solver, growth) && group_any(solver->group, is_negative))
            return false;
        EACH_STATE(solver, k)
            find_response(solver, k, stage);
    }
    if (stage.is_check && op->state_count == 0)
        return true;
    correct_fields(solver, stage);
    return op->state_count == 0 || correct_states(solver, stage) || !stage.is_check;
}

// Solves for a stage, from the guess that the iterate holds. The stage's increments hold that guess
// less the start. With `has_interior`, the interior terms are already those of the guess.
STEP_CODE bool solve_stage(struct solver *solver, const struct trial_step *trial,
                           struct stage stage, bool has_interior) {
    const struct discrete_operator *op = operator_of(solver);
    struct integration *run = integration_of(solver);
    double part = newton_part(solver->control, trial);
    double range = 1 / (part * solver->control->tolerance);
    double before = INFINITY;
    bool melts = false;
    EACH_FIELD(solver, f)
        melts |= op->fields[f].melts != 0;
    // A search leaves the storage's derivatives at the iterate, so the Jacobian must follow them.
    if (op->jacobian_on_time || stage.is_check || op->search)
        solver->factored_weight = NAN;
    int patience = op->is_constrained && trial->kind == IMPULSE ? PATIENCE_IN_IMPULSE : 1;
    set_time(solver, stage.t);
    ROLLED
    for (int iteration = 1, retreats = 0;
         iteration <= patience * MAX_NEWTON_ITERATIONS && retreats <= patience * MAX_RETREATS;
         iteration++) {
        bool passes = find_correction(solver, stage, has_interior && iteration == 1);
        if (stage.number == 0 || stage.is_check)
            return passes;
        if (stage.number == 1 && iteration == 1) // The first Jacobian has given the noise.
            set_allowed(run, part);
        double size = correction_size(solver);
        if (size == INFINITY && (op->is_linear || (patience > 1 && iteration == 1)))
            return false;
        if (size < INFINITY && (size > range || iteration > 3)) {
            find_ranges(solver);
            set_allowed(run, part);
            size = correction_size(solver);
        }

        // A conductivity's mean has a slight jump at a kink, round which the iterates may circle.
        bool circles = op->search && iteration > ITERATIONS_AT_FRONT && size * part <= NEWTON_PART;
        bool is_done =
            circles || (size < INFINITY && has_converged(solver, iteration, size, before, range));
        bool retreats_now = !is_done && !op->is_linear && !(size < DIVERGING * before) &&
                            !(melts && size < INFINITY && iteration <= ITERATIONS_AT_FRONT);
        if (op->is_constrained && !retreats_now)
            is_done = heed_storage(solver, stage.t, is_done) || circles;
        if (retreats_now)
            retreat(solver, stage.number);
        else
            apply_correction(solver, stage.number, is_done);
        bool is_final = is_done && stage.number == last_stage(&solver->control->scheme, trial);
        // A thin layer may have to shrink by far at once, and Newton's method then overshoots.
        for (int halvings = 0; !follow_storage(solver, is_final); halvings++) {
            if (!op->moves || patience == 1 || is_done || halvings == MOST_HALVINGS)
                return false;
            solver->work->invalid.kind = FAULT_NONE;
            retreat(solver, stage.number);
            size = INFINITY;
        }
        if (is_done)
            return true;
        if (!op->is_linear && (melts || !(size < SLOW_CONTRACTION * before))) {
            solver->factored_weight = NAN;
            solver->needs_sizes = true;
        }
        before = retreats_now ? INFINITY : size;
        retreats += retreats_now;
    }
    return false;
}

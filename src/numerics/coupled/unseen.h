// The error that a step may have made without its stages showing it, as in implicit/unseen.h. A
// function is enclosed over the paths that all its variables took during the step: first for the
// whole body, then for ever shorter runs of entries, as long as it is rough there.
#pragma once

#include "numerics/coupled/newton.h"

// A function of one unknown, and the step that it is inspected for.
struct suspect {
    int unknown, which;
    double duration;
    double event_time; // How long a step may be in which an end is taken or released.
};

PORTABLE bool is_on_intervals(int which) {
    return which == FUNCTION_CONDUCTIVITY || which == FUNCTION_VELOCITY;
}

PORTABLE int side_of(int which) {
    return (which - (which < FUNCTION_VALUE ? FUNCTION_LEFT : FUNCTION_VALUE)) % 2;
}

// A variable that hardly moves cannot have passed a feature.
PORTABLE struct variation variation_of(const struct solver *solver, int unknown,
                                       struct bounds range, double change) {
    struct variation variation = {
        range, change > TINY_PART * solver->scales[unknown].allowed ? change : 0};
    return variation;
}

// The range that a value has passed, from its changes up to each stage. Where it turns round during
// the step, its extreme lies between two stages, so the range is widened by what a parabola allows.
PORTABLE struct variation path_through(const struct solver *solver, double start,
                                       const double changes[MAX_STAGES]) {
    const struct scheme *scheme = &solver->control->scheme;
    int last = scheme->tableau.stages - 1;
    struct bounds moves = bounds_between(0, changes[last]);
    double bulge = 0;
    for (int stage = 1; stage < last; stage++) {
        double off_chord = changes[stage] - scheme->times[stage] * changes[last];
        bulge = fabs(off_chord) > fabs(bulge) ? off_chord : bulge;
        moves = bounds_with(moves, bounds_between(changes[stage], changes[stage]));
    }
    if (4 * fabs(bulge) > fabs(changes[last]))
        *(bulge > 0 ? &moves.high : &moves.low) += 0.4 * bulge;
    struct variation path = {{start + moves.low, start + moves.high}, moves.high - moves.low};
    return path;
}

// Of a field with an enthalpy, only the first and the last u are known.
PORTABLE struct bounds point_path(const struct solver *solver, int f, int point) {
    const struct field_layout *field = field_of(solver, f);
    int last = solver->control->scheme.tableau.stages - 1;
    double start = array_at(solver, field->start)[point];
    double changes[MAX_STAGES] = {0};
    for (int stage = 1; stage < last; stage++)
        changes[stage] = earlier_increment(solver, f, stage)[point];
    changes[last] = increment_of(solver, f)[point];
    return field->enthalpy ? bounds_between(start, array_at(solver, field->next)[point])
                           : path_through(solver, start, changes).range;
}

PORTABLE void vary_states(const struct solver *solver, struct variation *others) {
    const struct coupled_layout *layout = layout_of(solver);
    EACH_STATE(solver, k)
    *other_at(others, state_variable(layout->field_count, k)) =
        path_through(solver, *state_start(solver, k), state_of(solver, k)->increments);
    for (int j = 0; j < layout->watched_count; j++) {
        const double *values = watched_of(solver, j)->in_stage;
        double changes[MAX_STAGES];
        for (int stage = 0; stage < MAX_STAGES; stage++)
            changes[stage] = values[stage] - values[0];
        *other_at(others, series_variable(layout->field_count, layout->state_count, j)) =
            path_through(solver, values[0], changes);
    }
}

// Sets how the fields and their gradients vary over some points, or in the middles of some
// intervals.
PORTABLE void vary_fields(const struct solver *solver, struct span run, bool on_intervals,
                          struct variation *others) {
    const struct coupled_layout *layout = layout_of(solver);
    for (int f = 0; f < layout->field_count; f++) {
        const double *start = array_at(solver, layout->fields[f].start);
        const double *next = array_at(solver, layout->fields[f].next);
        struct variation value = {{INFINITY, -INFINITY}, 0};
        struct variation gradient = value;
        for (int i = (int)run.first; i < run.end; i++) {
            struct bounds path = on_intervals ? bounds_between(interval_w(start[i], start[i + 1]),
                                                               interval_w(next[i], next[i + 1]))
                                              : point_path(solver, f, i);
            value.range = bounds_with(value.range, path);
            value.change = greater(value.change, path.high - path.low);
            double scale = on_intervals && layout->inverse_width
                               ? array_at(solver, layout->inverse_width)[i]
                               : 0;
            path =
                bounds_between(scale * (start[i + 1] - start[i]), scale * (next[i + 1] - next[i]));
            gradient.range = bounds_with(gradient.range, path);
            gradient.change = greater(gradient.change, path.high - path.low);
        }
        *other_at(others, field_variable(f)) = variation_of(solver, f, value.range, value.change);
        *other_at(others, gradient_variable(layout->field_count, f)) = gradient;
    }
}

// The flow that an entry gains per unit of the function, and the mass on which that acts.
PORTABLE double exposure(const struct solver *solver, struct suspect suspect, int i, double *mass) {
    const struct coupled_layout *layout = layout_of(solver);
    const struct field_layout *field = field_of(solver, suspect.unknown);
    const double *u = array_at(solver, field->next);
    *mass = INFINITY;
    for (int point = i; point <= i + is_on_intervals(suspect.which); point++)
        *mass = lesser(*mass, array_at(solver, field->mass)[point] *
                                  capacity_factor(solver, suspect.unknown, point));
    if (suspect.which == FUNCTION_SOURCE)
        return array_at(solver, layout->volume)[i];
    if (suspect.which == FUNCTION_CONDUCTIVITY)
        return array_at(solver, layout->geometry)[i] * fabs(u[i + 1] - u[i]);
    if (suspect.which == FUNCTION_VELOCITY)
        return array_at(solver, layout->area)[i] * greater(fabs(u[i]), fabs(u[i + 1]));
    return end_of(solver, suspect.unknown, side_of(suspect.which))->area;
}

// The change of u that the function's roughness may have made at one entry.
PORTABLE double inspect_entry(const struct solver *solver, struct suspect suspect, int i,
                              struct inspection *inspection, struct variation *others) {
    const struct coupled_layout *layout = layout_of(solver);
    const double *u = array_at(solver, field_of(solver, suspect.unknown)->next);
    bool on_intervals = is_on_intervals(suspect.which);
    struct span entry = {i, i + 1};
    vary_fields(solver, entry, on_intervals, others);
    struct bounds path = other_at(others, field_variable(suspect.unknown))->range;
    double x = array_at(solver, on_intervals ? layout->midpoint : layout->peak)[i];
    if (on_intervals)
        path.high = interval_path_end(path.low, path.high, u[i + 1] - u[i]);
    double rough = path_roughness(inspection, x, path.low, path.high);
    if (!(rough > 0))
        return 0;
    if (suspect.which >= FUNCTION_HELD)
        return solver->scales[suspect.unknown].allowed * suspect.duration / suspect.event_time;
    if (suspect.which >= FUNCTION_VALUE)
        return end_of(solver, suspect.unknown, side_of(suspect.which))->is_held != 0
                   ? lesser(UNBOUNDED, bound_product(rough, lesser(1, solver->stiffness)))
                   : 0;
    double mass = 0;
    double weight = exposure(solver, suspect, i, &mass);
    double derivative =
        on_intervals ? 0
                     : function_at(&inspection->functions, suspect.which, x, u[i], inspection->to)
                           .derivative;
    return unseen_change(bound_product(rough, weight), suspect.duration, mass,
                         weight * finite_or_zero(derivative));
}

// Fixed steps heed only poles, and the ends that are taken or released.
PORTABLE double rough_part(const struct solver *solver, const struct inspection *inspection,
                           struct bounds x, struct variation own) {
    struct box box = {{x, own.range, {0, 0}}, {0, own.change, 0}};
    box_move(&box, VARIABLE_T, inspection->from, inspection->to);
    double rough = appraise(&inspection->functions, inspection->which, &box).value.rough;
    return solver->control->fixed && rough < INFINITY && inspection->which < FUNCTION_HELD ? 0
                                                                                           : rough;
}

PORTABLE bool run_is_smooth(const struct solver *solver, struct suspect suspect, struct span run,
                            const struct inspection *inspection, struct variation *others) {
    const struct coupled_layout *layout = layout_of(solver);
    const double *x =
        array_at(solver, is_on_intervals(suspect.which) ? layout->midpoint : layout->peak);
    vary_fields(solver, run, is_on_intervals(suspect.which), others);
    double rough = rough_part(solver, inspection, bounds_between(x[run.first], x[run.end - 1]),
                              *other_at(others, field_variable(suspect.unknown)));
    for (int i = (int)run.first; i < run.end && rough != 0; i++) {
        double mass = 0;
        double weight = exposure(solver, suspect, i, &mass);
        if (!(bound_product(rough, weight) * suspect.duration <= inspection->tiny * mass))
            return false;
    }
    return true;
}

// The largest unseen change that this thread finds.
OUT_OF_LINE double inspect(const struct solver *solver, struct suspect suspect, bool *meets_pole) {
    const struct coupled_layout *layout = layout_of(solver);
    struct variation others[OTHER_ROOM];
    struct inspection inspection = {table_of(solver, suspect.unknown, others),
                                    suspect.which,
                                    solver->step.low,
                                    solver->step.high,
                                    TINY_PART * solver->scales[suspect.unknown].allowed,
                                    false};
    double change = 0;
    vary_states(solver, others);
    if (suspect.unknown >= layout->field_count) {
        int k = suspect.unknown - layout->field_count;
        struct bounds path = other_at(others, state_variable(layout->field_count, k))->range;
        double derivative = function_at(&inspection.functions, FUNCTION_SOURCE, 0,
                                        state_of(solver, k)->next, inspection.to)
                                .derivative;
        change = unseen_change(path_roughness(&inspection, 0, path.low, path.high),
                               suspect.duration, 1, finite_or_zero(derivative));
    } else if (suspect.which != FUNCTION_SOURCE && !is_on_intervals(suspect.which)) {
        change = inspect_entry(solver, suspect, end_point(solver, side_of(suspect.which)),
                               &inspection, others);
    } else {
        struct span rest = team_share(layout->points - is_on_intervals(suspect.which));
        ROLLED
        for (int64_t size = span_size(rest); span_size(rest) > 0;) {
            struct span run = span_piece(rest, size, 0);
            bool is_single = span_size(run) == 1;
            bool passes = is_single || run_is_smooth(solver, suspect, run, &inspection, others);
            double found =
                is_single ? inspect_entry(solver, suspect, (int)run.first, &inspection, others) : 0;
            change = greater(change, found);
            size = passes ? (found > inspection.tiny ? 1 : 2 * size) : span_size(run) / 2;
            rest.first = passes ? run.end : rest.first;
        }
    }
    *meets_pole = inspection.meets_pole;
    return change;
}

// Whether a function may be rough, from the unknowns' ranges alone. A path may lie a little
// outside the range that the results have covered.
OUT_OF_LINE bool may_be_rough(const struct solver *solver, int unknown, int which) {
    const struct coupled_layout *layout = layout_of(solver);
    struct variation others[OTHER_ROOM];
    struct inspection inspection = {
        table_of(solver, unknown, others), which, solver->step.low, solver->step.high, 0, false};
    if (function_variables(&inspection.functions, which) & OF_GRADIENT)
        return true;
    vary_states(solver, others);
    EACH_FIELD(solver, f) {
        const struct error_scale *scale = &solver->scales[f];
        double margin = 100 * scale->allowed + 0.05 * (scale->range.high - scale->range.low);
        struct bounds near = {scale->range.low - margin, scale->range.high + margin};
        *other_at(others, field_variable(f)) = variation_of(solver, f, near, scale->change);
    }
    int own = unknown < layout->field_count
                  ? field_variable(unknown)
                  : state_variable(layout->field_count, unknown - layout->field_count);
    const double *x = array_at(solver, layout->position);
    return rough_part(solver, &inspection, bounds_between(x[0], x[layout->points - 1]),
                      *other_at(others, own)) != 0;
}

PORTABLE bool is_inspected(const struct solver *solver, int unknown, int which) {
    const struct functions functions = table_of(solver, unknown, 0);
    return which != FUNCTION_CAPACITY &&
           (function_variables(&functions, which) & ~(solver->control->fixed ? OF_X | OF_T : OF_X));
}

// Sets the trial's `unseen`. Its `rough_function` counts through the tables of all the unknowns.
OUT_OF_LINE void find_unseen_error(const struct solver *solver, struct trial_step *trial,
                                   double event_time) {
    int functions = unknown_count(solver) * COUPLED_FUNCTIONS;
    double first = INFINITY; // The first that may be rough.
    int task = 0;
    EACH_OF(unknown, unknown_count(solver))
    EACH_OF(which, COUPLED_FUNCTIONS)
    if (is_inspected(solver, unknown, which) && team_takes(task++) && first == INFINITY &&
        may_be_rough(solver, unknown, which))
        first = unknown * COUPLED_FUNCTIONS + which;
    first = -team_max(-first);
    ROLLED
    for (int n = (int)lesser(first, functions); n < functions && trial->unseen <= 1; n++) {
        struct suspect suspect = {n / COUPLED_FUNCTIONS, n % COUPLED_FUNCTIONS, trial->duration,
                                  event_time};
        bool meets_pole = false;
        if (!is_inspected(solver, suspect.unknown, suspect.which) ||
            (n > first && !may_be_rough(solver, suspect.unknown, suspect.which)))
            continue;
        double change = team_max(inspect(solver, suspect, &meets_pole));
        meets_pole = team_any(meets_pole);
        if (solver->control->fixed && !meets_pole && suspect.which < FUNCTION_HELD)
            continue;
        double unseen =
            change < UNBOUNDED
                ? lesser(0.5 * UNBOUNDED, change / solver->scales[suspect.unknown].allowed)
                : UNBOUNDED;
        if (unseen > trial->unseen) {
            trial->unseen = unseen;
            trial->rough_function = n;
            trial->meets_pole = meets_pole;
        }
    }
}

// The error that a step may have made without its stages showing it. Where a function is rough
// along a point's path (features.h), that roughness may have acted for the whole step.
//
// One enclosure over the whole field shows most steps to be smooth. Only if it does not are the
// segments searched.
#pragma once

#include "numerics/implicit/residual.h"

// Searches the paths that the caller has set, and leaves each entry's roughness in `found`.
GROUP_CODE void search_paths(struct stepper *stepper, struct inspection *inspection, lanes *x,
                             double negligible) {
    struct paths *paths = &stepper->memory->paths;
    EACH_INTERVAL(stepper->group, i, lane)
        paths->found[i][lane] = 0;
    for (int lane = 0; lane < LANES; lane++)
        EACH_TILE(stepper->group, first)
            find_roughness(inspection, x, paths, lane, first,
                           first + group_tile(stepper->group) - 1, negligible);
}

// These three leave each point's unseen change in `correction`. The step is `length` unit steps
// long.
GROUP_CODE void inspect_conductivity(struct stepper *stepper, struct inspection *inspection,
                                     double length, double negligible) {
    struct paths *paths = &stepper->memory->paths;
    lanes *w = stepper->history->w;
    lanes *next = stepper->next;
    share_points(stepper, w);
    share_points(stepper, next);
    EACH_INTERVAL(stepper->group, i, lane) {
        double from = interval_w(w[i][lane], w[i + 1][lane]);
        paths->from[i][lane] = either(stepper->geometry[i][lane] > 0, from, NAN);
        paths->to[i][lane] = interval_path_end(from, interval_w(next[i][lane], next[i + 1][lane]),
                                               next[i + 1][lane] - next[i][lane]);
    }
    search_paths(stepper, inspection, stepper->memory->midpoint, negligible);
    share_intervals(stepper, paths->found);
    EACH_INTERVAL(stepper->group, i, lane)
        paths->found[i][lane] =
            bound_product(paths->found[i][lane],
                          stepper->geometry[i][lane] * fabs(next[i + 1][lane] - next[i][lane]));
    EACH_POINT(stepper->group, i, lane)
        stepper->correction[i][lane] = unseen_change(
            paths->found[i - 1][lane] + paths->found[i][lane], length, stepper->mass[i][lane], 0);
}

GROUP_CODE void inspect_source(struct stepper *stepper, struct inspection *inspection,
                               double length, double negligible) {
    struct paths *paths = &stepper->memory->paths;
    // The path covers all stages, since one may have passed a jump that the result has not.
    ROLLED
    for (entry_index i = 1; i <= group_length(stepper->group); i++) {
        EACH_LANE(lane) {
            struct bounds moves = {0, 0};
            for (int stage = 1; stage < stepper->control->scheme.tableau.stages; stage++)
                moves =
                    bounds_with(moves, bounds_between(0, increment_of(stepper, stage)[i][lane]));
            paths->from[i][lane] = stepper->history->w[i][lane] + moves.low;
            paths->to[i][lane] = stepper->history->w[i][lane] + moves.high;
        }
    }
    EACH_POINT(stepper->group, i, lane)
        paths->from[i][lane] = either(stepper->volume[i][lane] != 0, paths->from[i][lane], NAN);
    search_paths(stepper, inspection, stepper->memory->position, negligible);
    EACH_POINT(stepper->group, i, lane)
        stepper->correction[i][lane] = unseen_change(
            paths->found[i][lane] * stepper->volume[i][lane], length, stepper->mass[i][lane],
            finite_or_zero(stepper->source_derivative[i][lane]));
}

// Whether it is rough at all. A Dirichlet value reaches the field as far as the step is stiff.
GROUP_CODE bool inspect_boundary(struct stepper *stepper, struct inspection *inspection, int side,
                                 double length) {
    struct site site = stepper->sites[side];
    double change = 0;
    if (site.here) {
        double rough = path_roughness(inspection, 0, at_site(stepper->history->w, site, 0),
                                      at_site(stepper->next, site, 0));
        change =
            outline_of(stepper).kinds[side] == DIRICHLET
                ? lesser(UNBOUNDED, bound_product(rough, lesser(1, stepper->stiffness)))
                : unseen_change(rough * stepper->stencil->boundaries[side].area, length,
                                at_site(stepper->mass, site, 0), stepper->inflow_derivative[side]);
    }
    if (!group_any(stepper->group, change > 0))
        return false;
    EACH_POINT(stepper->group, i, lane)
        stepper->correction[i][lane] = 0;
    if (site.here)
        set_at_site(stepper->correction, site, 0, change);
    return true;
}

// Whether the step's limits already show the conductivity to be smooth in this box.
GROUP_CODE bool limits_cover(const struct stepper *stepper, const struct box *box) {
    struct bounds w = box->ranges[VARIABLE_U];
    return !(function_variables(&stepper->functions, FUNCTION_CONDUCTIVITY) & OF_T) &&
           box->changes[VARIABLE_U] <= stepper->limits.smooth_gap &&
           !exceeds(&stepper->limits, INFINITY, w.low, w.high);
}

// Sets the trial's `unseen`. If that is above 1, `correction` shows where. Fixed steps heed only a
// pole, beyond which they could settle on a false solution.
GROUP_CODE void find_unseen_error(struct stepper *stepper, struct trial_step *trial,
                                  double allowed) {
    const struct functions functions = stepper->functions;
    double length = trial->duration / stepper->control->unit_step;
    double tiny = TINY_PART * allowed * stepper->w_over_u.low;
    struct box box = {{stepper->body, range_of_w(stepper, trial->range), {0, 0}}, {0, 0, 0}};
    box_move(&box, VARIABLE_T, trial->from, trial->to);
    box.changes[VARIABLE_U] = trial->change * stepper->w_over_u.high;

    UNROLLED
    for (int which = 0; which < FUNCTION_COUNT; which++) {
        if (trial->unseen > 1 || !function_variables(&functions, which))
            continue;
        struct inspection inspection = {functions, which, trial->from, trial->to, tiny, false};
        if (which >= FUNCTION_LEFT) {
            int side = which - FUNCTION_LEFT;
            if (!stepper->stencil->boundaries[side].has_function ||
                !inspect_boundary(stepper, &inspection, side, length))
                continue;
        } else {
            struct bounds w = box.ranges[VARIABLE_U];
            if (which == FUNCTION_CONDUCTIVITY &&
                group_any(stepper->group, limits_cover(stepper, &box)))
                continue;
            // A stage may lie a little outside the range that the results have covered.
            struct bounds near = {trial->range.low - 100 * allowed,
                                  trial->range.high + 100 * allowed};
            box.ranges[VARIABLE_U] = which == FUNCTION_SOURCE ? range_of_w(stepper, near) : w;
            double negligible = tiny / (length * stepper->gains[which] *
                                        (which == FUNCTION_SOURCE ? 1 : w.high - w.low));
            negligible = stepper->control->fixed ? UNBOUNDED : negligible;
            if (!group_any(stepper->group,
                           !(appraise(&functions, which, &box).value.rough <= negligible)))
                continue;
            if (which == FUNCTION_SOURCE)
                inspect_source(stepper, &inspection, length, negligible);
            else
                inspect_conductivity(stepper, &inspection, length, negligible);
        }
        bool meets_pole = group_any(stepper->group, inspection.meets_pole);
        if (stepper->control->fixed && !meets_pole)
            continue;
        double change = largest_u(stepper, stepper->correction, 0);
        trial->unseen = greater(trial->unseen, change * stepper->w_over_u.high < UNBOUNDED
                                                   ? lesser(0.5 * UNBOUNDED, change / allowed)
                                                   : UNBOUNDED);
        trial->rough_function = which;
        trial->meets_pole = meets_pole;
    }
}

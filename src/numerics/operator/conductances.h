// Each interval's conductance, where the conductivity changes during the run; as flows.h says.
#pragma once

#include "numerics/operator/elements.h"
#include "numerics/operator/windows.h"

GROUP_CODE void take_means_from_table(const struct workspace *work, int f, entry_index first,
                                      int segment) {
    packed *u = memory_array(work, field_of(work, f)->sample);
    ROLLED
    for (struct site site = {true, first, segment}; site.entry < first + group_tile(work->group);
         site.entry++) {
        struct tabulated table;
        if (!takes_table(work, f, FUNCTION_CONDUCTIVITY, site, &table))
            continue;
        double *mean = entry_at(path_array(work, PATH_FOUND), site.entry, segment);
        double exact = table_mean(&table, *entry_at(u, site.entry, segment),
                                  *entry_at(u, site.entry + 1, segment))
                           .value;
        *mean = greater(0, toward_exact(finite_or_zero(*mean), exact));
    }
}

// Turns Hermite's means in PATH_FOUND into those of mean_conductivity(), at the points of a
// segment. One that is negative or not finite becomes 0. Returns whether it has met any such.
OUT_OF_LINE bool refine_means(const struct workspace *work, int f, double t) {
    const struct windows *windows = &work->conductivity_windows[f];
    struct variation samples[OTHER_ROOM];
    const struct functions functions = table_of(&work->run, f, samples);
    struct rule_check check;
    open_rule_check(&check, work, f, FUNCTION_CONDUCTIVITY);
    packed *u = memory_array(work, field_of(work, f)->sample);
    packed *means = path_array(work, PATH_FOUND);
    lane_set has_clamped = no_lanes();
    EACH_TILE(work->group, first) {
        entry_index last = first + group_tile(work->group) - 1;
        lane_set is_lost = no_lanes();
        EACH_PLACE(i, first, last)
            is_lost |= lanes_not(is_finite(means[i]));
        bool has_doubts = drop_paths_in_windows(work, windows, first);
        EACH_SEGMENT(segment) {
            if (has_doubts && field_of(work, f)->has_tables)
                take_means_from_table(work, f, first, segment);
            for (entry_index entry = first; any_lane(is_lost) && entry <= last; entry++) {
                if (fabs(*entry_at(means, entry, segment)) < INFINITY)
                    continue;
                sample_others(work, entry, segment, true, samples);
                *entry_at(means, entry, segment) = careful_hermite(
                    &functions, function_x(work, FUNCTION_CONDUCTIVITY, entry, segment),
                    *entry_at(u, entry, segment), *entry_at(u, entry + 1, segment), t);
            }
            for (struct run_of_entries rest = {segment, first, last, last - first + 1};
                 has_doubts && next_doubtful(work, &check, &rest); rest.first++) {
                double behind = *entry_at(u, rest.first, segment);
                double ahead = *entry_at(u, rest.first + 1, segment);
                double *mean = entry_at(means, rest.first, segment);
                bool is_smooth =
                    any_lane(within_windows(windows, false, broadcast(behind), broadcast(ahead)));
                has_clamped |= lanes_not(broadcast(*mean) <= broadcast(INFINITY));
                sample_others(work, rest.first, segment, true, samples);
                *mean = refine_mean(&functions, finite_or_zero(*mean),
                                    function_x(work, FUNCTION_CONDUCTIVITY, rest.first, segment),
                                    bounds_between(behind, ahead), t, is_smooth);
            }
        }
        EACH_PLACE(i, first, last) {
            has_clamped |= lanes_not(means[i] >= broadcast(0));
            means[i] = larger(broadcast(0), where_finite(means[i]));
        }
    }
    return any_lane(has_clamped);
}

// The conductivity and its slope at the two points of each interval, and u there.
struct hermite_samples {
    const packed *u, *values[2], *slopes[2];
};

// As hermite_mean().
PORTABLE packed hermite_at(const struct hermite_samples *samples, entry_index i) {
    return packed_fma((samples->u[i + NEXT] - samples->u[i]) * (1.0 / 12),
                      samples->slopes[BEHIND][i] - samples->slopes[AHEAD][i],
                      0.5 * (samples->values[BEHIND][i] + samples->values[AHEAD][i]));
}

// Mends the conductances of the intervals that are too wide for Hermite's rule, as just after a
// jump at the start. It does nothing and returns false unless all lie in the first window, where
// they need no enclosures. A GPU then keeps its arrays in registers, which halves the time of such
// a run.
GROUP_CODE bool refine_in_window(struct solver *solver, int f, struct window window, double t) {
    enum { FEW_WIDE = 8 };
    const packed *u = array_at(solver, field_of(solver, f)->next);
    const packed *geometry = array_at(solver, operator_of(solver)->geometry);
    packed *conductance = array_at(solver, field_of(solver, f)->conductance);
    const struct functions functions =
        functions_from(solver->functions, FUSED_COUNT + f * TABLE_SIZE);
    int variables = function_variables(&functions, FUNCTION_CONDUCTIVITY);
    packed first[PACKS];
    packed last[PACKS];
    packed count = broadcast(0);
    lane_set is_outside = no_lanes();
    EACH_PACK(p)
        first[p] = last[p] = broadcast(0);
    EACH_ENTRY(entry, 1, group_length(solver->group))
        EACH_PACK(p) {
            entry_index i = entry + p;
            lane_set is_real = geometry[i] > broadcast(0);
            lane_set is_wide =
                is_real & (magnitude(u[i + NEXT] - u[i]) > broadcast(window.hermite_gap));
            is_outside |= lanes_not(is_finite(conductance[i])) |
                          (lanes_not(is_wide) & (conductance[i] < broadcast(0))) |
                          (is_real & lanes_not(within_window(window.range, window.smooth_gap, u[i],
                                                             u[i + NEXT])));
            last[p] = blend(is_wide, broadcast((double)(entry_index)(entry / NEXT)), last[p]);
            count += or_zero(is_wide, broadcast(1));
            first[p] = blend(first[p] > broadcast(0), first[p], last[p]);
        }
    // Where many are wide, one enclosure of a whole run costs less.
    if ((variables & OF_OTHERS) || group_any(solver->group, any_lane(is_outside)) ||
        (group_tile(solver->group) > FEW_WIDE &&
         group_sum(solver->group, sum_of_lanes(count)) > 4 * FEW_WIDE))
        return false;

    EACH_SEGMENT(segment) {
        ROLLED
        for (entry_index entry = (entry_index)greater(1, *entry_at(first, 0, segment));
             entry <= (entry_index)*entry_at(last, 0, segment); entry++) {
            double x = variables & OF_X
                           ? function_x(solver->work, FUNCTION_CONDUCTIVITY, entry, segment)
                           : 0;
            double behind = value_at(u, entry, segment);
            double ahead = value_at(u, entry + 1, segment);
            if (!(fabs(ahead - behind) > window.hermite_gap))
                continue;
            double value = toward_exact(value_at(conductance, entry, segment),
                                        value_at(geometry, entry, segment) *
                                            panel_mean(&functions, x, behind, ahead, t));
            solver->has_clamped |= !(value >= 0);
            set_at(conductance, entry, segment, greater(0, value));
        }
    }
    return true;
}

GROUP_CODE void find_mean_conductances(struct solver *solver, int f, double t) {
    const struct field_terms *field = field_of(solver, f);
    const packed *u = array_at(solver, field->next);
    const struct hermite_samples samples = {
        u,
        {array_at(solver, field->conductivity_at[BEHIND]),
         array_at(solver, field->conductivity_at[AHEAD])},
        {array_at(solver, field->slope_at[BEHIND]), array_at(solver, field->slope_at[AHEAD])}};
    const packed *geometry = array_at(solver, operator_of(solver)->geometry);
    packed *conductance = array_at(solver, field->conductance);
    const struct window window = solver->work->conductivity_windows[f].list[0];
    lane_set is_doubtful = no_lanes();
    EACH_INTERVAL(solver->group, i) {
        packed value = conductance[i] = geometry[i] * hermite_at(&samples, i);
        is_doubtful |=
            lanes_not(value >= broadcast(0)) |
            ((geometry[i] > broadcast(0)) &
             lanes_not(within_window(window.range, window.hermite_gap, u[i], u[i + NEXT])));
    }
    if (!group_any(solver->group, any_lane(is_doubtful)))
        return;

    if (!refine_in_window(solver, f, window, t)) {
        packed *from = path_array(solver->work, PATH_FROM);
        packed *to = path_array(solver->work, PATH_TO);
        packed *means = path_array(solver->work, PATH_FOUND);
        take_sample(solver);
        EACH_POINT(solver->group, i) {
            from[i] = blend(geometry[i] > broadcast(0), u[i], broadcast(NAN));
            to[i] = u[i + NEXT];
            means[i] = or_zero(geometry[i] > broadcast(0), hermite_at(&samples, i));
        }
        solver->has_clamped |= refine_means(solver->work, f, t);
        EACH_POINT(solver->group, i)
            conductance[i] = geometry[i] * means[i];
    }
    // The total is conserved only if two segments agree on the interval between them.
    share(solver, field->conductance);
}

GROUP_CODE void find_sampled_conductances(struct solver *solver, int f) {
    const packed *geometry = array_at(solver, operator_of(solver)->geometry);
    const packed *conductivity = array_at(solver, field_of(solver, f)->conductivity_at[BEHIND]);
    packed *conductance = array_at(solver, field_of(solver, f)->conductance);
    lane_set has_clamped = no_lanes();
    EACH_INTERVAL(solver->group, i) {
        packed value = geometry[i] * conductivity[i];
        has_clamped |= lanes_not(value >= broadcast(0)) & (geometry[i] > broadcast(0));
        conductance[i] = or_zero(value > broadcast(0), value);
    }
    solver->has_clamped |= any_lane(has_clamped);
}

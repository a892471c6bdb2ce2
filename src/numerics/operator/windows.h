// Hermite's rule gives the integral of a conductivity or a capacity over a range of u, from two
// samples and their slopes (physics.h). Enclosures tell where that is accurate, but cost as much as
// a hundred samples. So they first find a few *windows* of u in which the rule holds for every
// point. Entries outside those take their integral from a table (integral_table.h). If there is
// none, they are enclosed in runs, and a run is halved only if the rule may fail on it.
#pragma once

#include "numerics/operator/enthalpy.h"
#include "numerics/operator/solver.h"

// The three arrays of `paths`. At each entry u goes from one value to another, and `found` has the
// mean over that path. An entry whose PATH_FROM is NaN needs no more work.
enum { PATH_FROM, PATH_TO, PATH_FOUND };

// One function of one field, enclosed over all that the other variables have been.
struct rule_check {
    struct functions functions;
    int which;
    double tolerance; // Of the rule, as a part of the function's size.
    struct variation others[OTHER_ROOM];
};

GROUP_CODE packed *path_array(const struct workspace *work, int which) {
    return memory_array(work, nth_place(operator_of(work)->paths, which));
}

GROUP_CODE void open_rule_check(struct rule_check *check, const struct workspace *work, int f,
                                int which) {
    const struct discrete_operator *op = operator_of(work);
    check->functions = table_of(&work->run, f, check->others);
    check->which = which;
    check->tolerance = which == FUNCTION_CAPACITY ? ENTHALPY_TOLERANCE : HERMITE_TOLERANCE;
    if (!(function_variables(&check->functions, which) & OF_OTHERS))
        return;
    // A gradient is bounded only by the range, over the narrowest interval that is usual.
    const struct member *member = work->run.member;
    double width = lesser(width_after(member, 0), width_after(member, member->points - 2));
    EACH_UNKNOWN(work, n) {
        struct variation value = {work->run.scales[n].range, 0};
        if (n >= op->field_count && is_of_mesh(op, n - op->field_count))
            value = fixed_at(state_value(work, n - op->field_count));
        double steepest = (value.range.high - value.range.low) / width;
        struct variation gradient = {{-steepest, steepest}, 0};
        *other_at(check->others, unknown_variable(op, n)) = value;
        if (n < op->field_count)
            *other_at(check->others, gradient_variable(op->field_count, n)) = gradient;
    }
}

// The longest gap, up to the box's change of u, for which the rule holds in the box.
GROUP_CODE double trusted_gap(const struct rule_check *check, const struct box *box,
                              const struct function_bounds *found) {
    double gap = box->changes[VARIABLE_U];
    double error = hermite_error(found);
    if (check->which == FUNCTION_CAPACITY && !(found->value.low > 0))
        return 0;
    // The error goes as the fourth power of the gap.
    return error == 0
               ? gap
               : greater(0,
                         gap * sqrt(sqrt(check->tolerance * smallest_size(&found->value) / error)));
}

// Tries ever shorter gaps in a range. Returns where a breakpoint cuts it, as a part of the range:
// 0.5 if it is rough in another way, and infinity if it is a window.
GROUP_CODE double try_window(const struct rule_check *check, struct box box, struct window *window,
                             double *contrast) {
    enum { TRIES = 4 };
    box.ranges[VARIABLE_U] = with_ends(window->range);
    ROLLED
    for (int i = 0; i < TRIES; i++) {
        window->smooth_gap = box.changes[VARIABLE_U] =
            (window->range.high - window->range.low) / (1 << 2 * i);
        struct function_bounds found = bound_function(&check->functions, check->which, &box);
        if (found.breakpoint <= 1)
            return found.breakpoint;
        if (found.value.rough == 0) {
            window->hermite_gap = trusted_gap(check, &box, &found);
            *contrast = greater(0, found.value.low / found.value.high);
            return INFINITY;
        }
    }
    return 0.5;
}

// A range a little wider than the given one. Its ends are round numbers, so it seldom changes.
PORTABLE struct bounds rounded_outward(struct bounds range) {
    double width = range.high - range.low;
    if (!(width > DBL_MIN && width < UNBOUNDED))
        return range;
    double unit = ldexp(1.0, ilogb(width) - 3);
    struct bounds wider = {unit * floor((range.low - 0.04 * width) / unit),
                           unit * ceil((range.high + 0.04 * width) / unit)};
    return wider;
}

// Finds the windows for the step in hand, from the left. They depend only on the range and the
// step.
OUT_OF_LINE void find_windows(const struct workspace *work, int f, int which,
                              struct windows *windows) {
    enum { MOST_TRIES = 24 };
    const double SLIVER = 1e-9; // Of the range. So much is left out beside a breakpoint.
    struct bounds all = rounded_outward(windows->seen = work->run.scales[f].range);
    if (all.low == windows->covered.low && all.high == windows->covered.high &&
        !(variables_of(&work->run, f, which) & (OF_T | OF_OTHERS)))
        return;
    windows->covered = all;
    struct rule_check check;
    open_rule_check(&check, work, f, which);
    struct box box = {{work->run.member->body, all, work->step}, {0, 0, 0}};
    double sliver = SLIVER * (all.high - all.low) + 4 * rounding_margin(all.low, all.high);
    struct window window = {all, 0, 0};
    windows->count = 0;
    windows->list[0] = window;
    windows->contrast = 0;
    ROLLED
    for (int tries = 0;
         tries < MOST_TRIES && windows->count < MAX_WINDOWS && window.range.low + sliver < all.high;
         tries++) {
        struct bounds range = window.range;
        double contrast = 0;
        double part = try_window(&check, box, &window, &contrast);
        if (part <= 1) {
            window.range.high = range.low + part * (range.high - range.low) - sliver;
            // Halving stops at a 64th of the range, which is then left to the runs.
            if (window.range.high - range.low > (part == 0.5 ? (all.high - all.low) / 64 : sliver))
                continue;
        } else {
            struct window *first = windows->list;
            bool is_widest = range.high - range.low > first->range.high - first->range.low;
            windows->list[windows->count] = is_widest ? *first : window;
            *first = is_widest || windows->count == 0 ? window : *first;
            windows->contrast = tries == 0 ? contrast : 0;
            windows->count++;
        }
        window.range.low = greater(window.range.high, range.low) + 2 * sliver;
        window.range.high = all.high;
    }
}

// Whether those of an earlier step hold, at a glance.
GROUP_CODE bool windows_hold(const struct workspace *work, int f, int which,
                             const struct windows *windows) {
    struct bounds range = work->run.scales[f].range;
    return range.low == windows->seen.low && range.high == windows->seen.high &&
           !(variables_of(&work->run, f, which) & (OF_T | OF_OTHERS));
}

PORTABLE lane_set within_window(struct bounds range, double gap, packed from, packed to) {
    return (from >= broadcast(range.low)) & (to >= broadcast(range.low)) &
           (from <= broadcast(range.high)) & (to <= broadcast(range.high)) &
           (magnitude(to - from) <= broadcast(gap));
}

// Where a window shows that the rule holds, or else that the function is smooth.
GROUP_CODE lane_set within_windows(const struct windows *windows, bool of_rule, packed from,
                                   packed to) {
    lane_set holds = from == to;
    ROLLED
    for (int n = 0; n < windows->count; n++) {
        const struct window *window = &windows->list[n];
        holds |= within_window(window->range, of_rule ? window->hermite_gap : window->smooth_gap,
                               from, to);
    }
    return holds;
}

GROUP_CODE double function_x(const struct workspace *work, int which, entry_index entry,
                             int segment) {
    int place = is_on_intervals(which) ? operator_of(work)->midpoint : operator_of(work)->position;
    if (place)
        return *entry_at(memory_array(work, place), entry, segment);
    struct cell cell = cell_at(work->run.member, point_at(work->group, entry, segment));
    return is_on_intervals(which) ? cell.midpoint : cell.x;
}

// A field's table for a conductivity or a capacity. It may have no panels.
GROUP_CODE struct tabulated table_for(const struct workspace *work, int f, int which, double x) {
    struct tabulated none = {0, 0, 0};
    return field_of(work, f)->has_tables
               ? tabulated_at(
                     work->run.member, f,
                     which == FUNCTION_CAPACITY ? TABLE_OF_CAPACITY : TABLE_OF_CONDUCTIVITY, x)
               : none;
}

// Whether an entry has a path left that its table covers. It then drops that path.
GROUP_CODE bool takes_table(const struct workspace *work, int f, int which, struct site site,
                            struct tabulated *table) {
    double *from = entry_at(path_array(work, PATH_FROM), site.entry, site.segment);
    if (*from != *from)
        return false;
    *table = table_for(work, f, which, function_x(work, which, site.entry, site.segment));
    if (!table_covers(table, *from) ||
        !table_covers(table, *entry_at(path_array(work, PATH_TO), site.entry, site.segment)))
        return false;
    *from = NAN;
    return true;
}

// Some consecutive entries of one segment.
struct run_of_entries {
    int segment;
    entry_index first, last;
    entry_index size; // Of the next run to enclose.
};

// Moves `first` to the next entry on whose path the rule may fail. False if there is none.
OUT_OF_LINE bool next_doubtful(const struct workspace *work, const struct rule_check *check,
                               struct run_of_entries *rest) {
    packed *from = path_array(work, PATH_FROM);
    packed *to = path_array(work, PATH_TO);
    while (rest->first <= rest->last) {
        double at_first = *entry_at(from, rest->first, rest->segment);
        if (at_first != at_first) {
            rest->first++;
            continue;
        }
        entry_index end = (entry_index)min64(rest->first + rest->size - 1, rest->last);
        entry_index last = rest->first;
        struct box box = {{{0, 0}, {at_first, at_first}, work->step}, {0, 0, 0}};
        ROLLED
        for (entry_index entry = rest->first; entry <= end; entry++) {
            double own = *entry_at(from, entry, rest->segment);
            struct bounds path = bounds_between(own, *entry_at(to, entry, rest->segment));
            if (own != own)
                continue;
            box.ranges[VARIABLE_U] = bounds_with(box.ranges[VARIABLE_U], path);
            box.changes[VARIABLE_U] = greater(box.changes[VARIABLE_U], path.high - path.low);
            last = entry;
        }
        box.ranges[VARIABLE_U] = with_ends(box.ranges[VARIABLE_U]);
        box.ranges[VARIABLE_X] =
            bounds_between(function_x(work, check->which, rest->first, rest->segment),
                           function_x(work, check->which, last, rest->segment));
        struct function_bounds found = bound_function(&check->functions, check->which, &box);
        bool passes = trusted_gap(check, &box, &found) >= box.changes[VARIABLE_U];
        if (!passes && last == rest->first) {
            rest->size = 1;
            return true;
        }
        rest->size =
            passes ? (entry_index)min64(2 * rest->size, rest->last) : (last - rest->first + 1) / 2;
        rest->first = passes ? end + 1 : rest->first;
    }
    return false;
}

// Drops the paths of a tile that lie in a window. Returns whether any is left.
GROUP_CODE bool drop_paths_in_windows(const struct workspace *work, const struct windows *windows,
                                      entry_index first) {
    packed *from = path_array(work, PATH_FROM);
    const packed *to = path_array(work, PATH_TO);
    lane_set is_left = no_lanes();
    EACH_PLACE(i, first, first + group_tile(work->group) - 1) {
        from[i] = blend(within_windows(windows, true, from[i], to[i]), broadcast(NAN), from[i]);
        is_left |= from[i] <= broadcast(INFINITY);
    }
    return any_lane(is_left);
}

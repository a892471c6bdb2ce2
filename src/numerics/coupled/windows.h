// Hermite's rule gives the integral of a conductivity or a capacity over a range of u, from two
// samples and their slopes (physics.h). Enclosures tell where that is accurate, but cost as much as
// a hundred samples. So each entry remembers a *window* of u in which the rule was found to hold,
// and only an entry that leaves its window is looked at again.
#pragma once

#include "numerics/coupled/solver.h"

// The rule holds for any range from `low` to `high` that is no longer than `gap`.
struct window {
    double low, high, gap;
};

PORTABLE bool window_holds(struct window window, struct bounds path) {
    return path.low >= window.low && path.high <= window.high && path.high - path.low <= window.gap;
}

// The windows of a field's entries are three arrays, from `place` on.
PORTABLE lane_set within_window(const struct solver *solver, int place, int i, packed from,
                                packed to) {
    packed low = AT(nth_array(solver, place, 0));
    packed high = AT(nth_array(solver, place, 1));
    return (from == to) | ((from >= low) & (to >= low) & (from <= high) & (to <= high) &
                           (magnitude(to - from) <= AT(nth_array(solver, place, 2))));
}

PORTABLE void forget_windows(const struct solver *solver, int place) {
    EACH_POINT(solver, i)
        AT(nth_array(solver, place, 2)) = broadcast(0);
}

struct window_search {
    struct functions functions;
    int which;
    struct box box;       // The x and t for which a window must hold.
    double tolerance;     // Of the rule, as a part of the function's size.
    double radius;        // How far to look for the window's ends.
    struct window recent; // The last one found, if it holds for every entry.
};

// The longest gap, up to `change`, for which the rule holds within a range.
PORTABLE double trusted_gap(struct window_search *search, struct bounds range, double change) {
    search->box.ranges[VARIABLE_U] = with_ends(range);
    search->box.changes[VARIABLE_U] = change;
    struct appraisal found = appraise(&search->functions, search->which, &search->box);
    double error = hermite_error(&found);
    double allowed = search->tolerance * smallest_size(&found.value);
    if (search->which == FUNCTION_CAPACITY && !(found.value.low > 0))
        return 0;
    return error <= allowed ? change : greater(0, change * sqrt(sqrt(allowed / error)));
}

// Widens a path on each side as far as the rule holds. The window is empty if it fails on the path.
OUT_OF_LINE struct window find_window(struct window_search *search, struct bounds path) {
    enum { TRIES = 10 };
    double gap = path.high - path.low;
    struct window window = {path.low, path.high, INFINITY};
    if (trusted_gap(search, path, gap) < gap) {
        window.gap = 0;
        return window;
    }
    ROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        double reach = greater(search->radius, 4 * gap);
        ROLLED
        for (int i = 0; i < TRIES; i++) {
            struct bounds wider = {path.low - (side == LEFT ? reach : 0),
                                   path.high + (side == LEFT ? 0 : reach)};
            double trusted = trusted_gap(search, wider, greater(4 * gap, reach / 4));
            reach /= 4;
            if (trusted < gap)
                continue;
            *(side == LEFT ? &window.low : &window.high) = side == LEFT ? wider.low : wider.high;
            window.gap = lesser(window.gap, trusted);
            break;
        }
    }
    return window;
}

// Whether the rule holds on an entry's path. If its window does not show that, it gets a new one.
PORTABLE bool renew_window(const struct solver *solver, int place, int i,
                           struct window_search *search, double from, double to) {
    struct bounds path = bounds_between(from, to);
    struct window window = {nth_array(solver, place, 0)[i], nth_array(solver, place, 1)[i],
                            nth_array(solver, place, 2)[i]};
    if (from == to || window_holds(window, path))
        return true;
    window = window_holds(search->recent, path) ? search->recent : find_window(search, path);
    search->recent = window.gap > 0 ? window : search->recent;
    nth_array(solver, place, 0)[i] = window.low;
    nth_array(solver, place, 1)[i] = window.high;
    nth_array(solver, place, 2)[i] = window.gap;
    return window_holds(window, path);
}

PORTABLE struct window_search open_search(const struct solver *solver, int f, int which,
                                          const struct variation *others, double tolerance) {
    struct bounds range = solver->scales[f].range;
    struct window_search search = {
        table_of(solver, f, others), which,    box_at(0, 0, 0), tolerance,
        range.high - range.low,      {0, 0, 0}};
    return search;
}

// Makes the search one for a single x. Its last window then holds only if x does not matter.
PORTABLE void search_at(struct window_search *search, double x) {
    search->box.ranges[VARIABLE_X] = bounds_between(x, x);
    if (function_variables(&search->functions, search->which) & OF_X)
        search->recent.gap = 0;
}

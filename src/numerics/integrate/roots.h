// Finds the first time at which an event's condition holds, from samples of the states and series
// that it uses. The caller takes each sample that this asks for.
//
// Five samples across a *window* give a polynomial for each of those inputs, with a margin for its
// error. Enclosures of the condition then rule out all the times at which it cannot hold, however
// briefly. If any is left, the next window lies round that time. The margin goes as the fourth
// power of the window, so a few windows reach the resolution. A condition can be missed only if the
// samples of an input show nothing of its excursion, so a window must not outgrow the steps.
#pragma once

#include "numerics/operator/operator.h"

enum { ROOT_SAMPLES = 5 };

// An event's time is found to this part of the time since the start. In single precision the field
// would not change at all between samples that are closer than the second allows.
#define ROOT_RESOLUTION 1e-12
#define SINGLE_ROOT_RESOLUTION 1e-5

// The margin is this part of the samples' fourth difference. That covers a kink between two of
// them.
#define ROOT_MARGIN 0.25

struct conditions {
    struct functions functions; // Function k is event k's condition.
    int count;
    int first_input, inputs; // The states and the watched series, among the other variables.
    double start;            // Of the run.
    double *times;           // Of the events. Infinite for those that are still to come.
    double resolution;
};

struct root_search {
    double from, to; // The window. No condition holds before it.
    double end;      // Of the search.
    double widest;   // The longest window so far.
    double sampled;  // The latest time before `from` at which a sample has shown no event.
    double patience; // A window this short is passed unless a condition seems to hold in it.
    bool distrusts;  // A polynomial has misled, so only the samples count from now on.
    int count;       // Of samples.
    double samples[ROOT_SAMPLES][INPUT_ROOM];
};

enum root_progress {
    ROOT_NEEDS_SAMPLE,
    ROOT_PASSED_WINDOW, // It needs a sample too. The last one is the first of the new window.
    ROOT_NONE,          // Up to the end.
    ROOT_FOUND          // At `from`; see root_record().
};

PORTABLE bool has_pending_events(const struct conditions *conditions) {
    bool is_pending = false;
    for (int k = 0; k < conditions->count; k++)
        is_pending |= conditions->times[k] == INFINITY;
    return is_pending;
}

// Whether any pending condition may hold at some time in a range, with its inputs in theirs.
OUT_OF_LINE bool may_hold(const struct conditions *conditions, struct bounds time,
                          const struct bounds *ranges) {
    struct variation others[OTHER_ROOM];
    struct functions functions = conditions->functions;
    functions.inputs.others = others;
    for (int i = 0; i < conditions->inputs; i++) {
        struct variation variation = {ranges[i], ranges[i].high - ranges[i].low};
        others[conditions->first_input + i] = variation;
    }
    struct box box = {{{0, 0}, {0, 0}, time}, {0, 0, time.high - time.low}};
    ROLLED
    for (int k = 0; k < conditions->count; k++)
        if (conditions->times[k] == INFINITY &&
            !(bound_function(&functions, k, &box).value.high <= 0))
            return true;
    return false;
}

// The first pending event whose condition holds, from number `first` on; or their count.
OUT_OF_LINE int first_holding(const struct conditions *conditions, int first, double t,
                              const double *values) {
    struct variation others[OTHER_ROOM];
    struct functions functions = conditions->functions;
    functions.inputs.others = others;
    for (int i = 0; i < conditions->inputs; i++)
        others[conditions->first_input + i] = fixed_at(values[i]);
    while (first < conditions->count && !(conditions->times[first] == INFINITY &&
                                          function_value(&functions, first, 0, 0, t) > 0))
        first++;
    return first;
}

PORTABLE bool any_holds(const struct conditions *conditions, double t, const double *values) {
    return first_holding(conditions, 0, t, values) < conditions->count;
}

// The first window is from one time to another, which may be the same.
PORTABLE void root_begin(struct root_search *search, double from, double to, double end) {
    search->sampled = search->from = from;
    search->to = to;
    search->end = end;
    search->widest = to - from;
    search->patience = 0;
    search->distrusts = false;
    search->count = 0;
}

// `place` counts in the spacing of the samples.
PORTABLE double window_time(const struct root_search *search, double place) {
    return place >= ROOT_SAMPLES - 1
               ? search->to
               : search->from + place / (ROOT_SAMPLES - 1) * (search->to - search->from);
}

PORTABLE double root_next_time(const struct root_search *search) {
    return window_time(search, search->count);
}

// An input's forward differences, which give Newton's form of its polynomial.
struct interpolant {
    double differences[ROOT_SAMPLES];
    double margin;
};

PORTABLE struct interpolant interpolant_through(const struct root_search *search, int input) {
    struct interpolant curve;
    for (int i = 0; i < ROOT_SAMPLES; i++)
        curve.differences[i] = search->samples[i][input];
    for (int order = 1; order < ROOT_SAMPLES; order++)
        for (int i = ROOT_SAMPLES - 1; i >= order; i--)
            curve.differences[i] -= curve.differences[i - 1];
    // What rounding alone can cause does not count.
    curve.margin = ROOT_MARGIN * greater(0, fabs(curve.differences[ROOT_SAMPLES - 1]) -
                                                64 * DBL_EPSILON * fabs(curve.differences[0]));
    return curve;
}

PORTABLE double interpolant_at(const struct interpolant *curve, double place) {
    double value = 0;
    UNROLLED
    for (int i = ROOT_SAMPLES - 1; i >= 0; i--)
        value = value * (place - i) * (1.0 / (i + 1)) + curve->differences[i];
    return value;
}

// From its values at both ends and in the middle, and how far those are from a line.
PORTABLE struct bounds interpolant_range(const struct interpolant *curve, double from, double to) {
    double first = interpolant_at(curve, from);
    double middle = interpolant_at(curve, 0.5 * (from + to));
    double last = interpolant_at(curve, to);
    double bulge = middle - 0.5 * (first + last);
    struct bounds range = bounds_with(bounds_between(first, last), bounds_between(middle, middle));
    if (4 * fabs(bulge) > fabs(last - first))
        *(bulge > 0 ? &range.high : &range.low) += 0.5 * bulge;
    range.low -= curve->margin;
    range.high += curve->margin;
    return range;
}

// The first place before `last` at which a condition may hold, or `last`. It halves the pieces that
// the enclosures do not rule out, down to the `finest`.
PORTABLE double first_possible(const struct root_search *search,
                               const struct conditions *conditions,
                               const struct interpolant *curves, double last, double finest) {
    // Enclosures are far too wide where series cancel, as in a balance. After so many it goes on by
    // single times, which have no such excess.
    enum { MOST_ENCLOSURES = 96, SINGLE_TIMES = 8 };
    struct bounds ranges[INPUT_ROOM];
    double width = 1;
    double from = 0;
    ROLLED
    for (int enclosures = 0; from < last; enclosures++) {
        bool is_single = enclosures >= MOST_ENCLOSURES;
        width = is_single ? 1.0 / SINGLE_TIMES : width;
        double low = is_single ? from + width : from;
        for (int i = 0; i < conditions->inputs; i++)
            ranges[i] = interpolant_range(&curves[i], low, from + width);
        if (!may_hold(conditions,
                      bounds_between(window_time(search, low), window_time(search, from + width)),
                      ranges)) {
            from += width;
            width *= width < 1 && fmod(from, 2 * width) == 0 ? 2 : 1; // Both halves are done.
        } else if (is_single || width <= finest) {
            return from;
        } else {
            width /= 2;
        }
    }
    return last;
}

// The first of some ever more distant places after `from` at which the polynomials, with no margin,
// meet a condition; or infinity.
PORTABLE double first_likely(const struct root_search *search, const struct conditions *conditions,
                             const struct interpolant *curves, double from, double finest) {
    double values[INPUT_ROOM];
    ROLLED
    for (int multiple = 1; multiple * finest <= lesser(1, ROOT_SAMPLES - 1 - from); multiple *= 2) {
        double distance = multiple * finest;
        for (int i = 0; i < conditions->inputs; i++)
            values[i] = interpolant_at(&curves[i], from + distance);
        if (any_holds(conditions, window_time(search, from + distance), values))
            return from + distance;
    }
    return INFINITY;
}

PORTABLE void copy_sample(struct root_search *search, const struct conditions *conditions, int to,
                          int from) {
    for (int i = 0; i < conditions->inputs; i++)
        search->samples[to][i] = search->samples[from][i];
}

// Goes on from the window's end, with a wider one.
PORTABLE enum root_progress pass_window(struct root_search *search,
                                        const struct conditions *conditions) {
    double width = search->to - search->from;
    copy_sample(search, conditions, 0, ROOT_SAMPLES - 1);
    search->count = 1;
    search->sampled = search->from = search->to;
    search->to = lesser(search->end, search->from + (width < search->widest / 16 ? 16 : 2) * width);
    search->widest = greater(search->widest, search->to - search->from);
    return search->from >= search->end ? ROOT_NONE : ROOT_PASSED_WINDOW;
}

// Judges a window that has all its samples.
OUT_OF_LINE enum root_progress judge_window(struct root_search *search,
                                            const struct conditions *conditions) {
    // A window in which a condition only may hold is narrowed to about this part of the widest.
    enum { MOST_NARROWING = 64 };
    const double FINEST = 0x1p-14;
    double width = search->to - search->from;
    int held = 1; // The first sample at which a condition holds.
    while (held < ROOT_SAMPLES &&
           !any_holds(conditions, window_time(search, held), search->samples[held]))
        held++;
    double resolution =
        conditions->resolution * greater(search->from - conditions->start, 1e-3 * search->widest) +
        4 * rounding_margin(search->from, search->to);
    if (width <= resolution && held == ROOT_SAMPLES)
        return pass_window(search, conditions);
    if (width <= resolution) {
        copy_sample(search, conditions, 0, held);
        search->sampled = window_time(search, held - 1);
        search->from = window_time(search, held);
        return ROOT_FOUND;
    }

    struct interpolant curves[INPUT_ROOM];
    for (int i = 0; i < conditions->inputs; i++)
        curves[i] = interpolant_through(search, i);
    double last = held < ROOT_SAMPLES ? held : ROOT_SAMPLES - 1;
    double possible =
        search->distrusts ? last : first_possible(search, conditions, curves, last, FINEST);
    double likely =
        possible < last ? first_likely(search, conditions, curves, possible, FINEST) : INFINITY;
    if (held == ROOT_SAMPLES && likely == INFINITY &&
        (possible == last || width <= greater(search->patience, search->widest / MOST_NARROWING))) {
        search->patience = possible < last ? 2 * width : 0;
        search->distrusts = false;
        return pass_window(search, conditions);
    }

    possible = possible < last ? possible : last - 1;
    double from = window_time(search, possible);
    double to = window_time(search, lesser(lesser(last, possible + 1), 2 * likely - possible));
    copy_sample(search, conditions, 0, (int)possible);
    search->count = possible == (int)possible;
    search->sampled = window_time(search, (int)possible);
    search->to = lesser(search->to, greater(to, from + 0.5 * resolution));
    search->from = from;
    return ROOT_NEEDS_SAMPLE;
}

// Takes the sample at root_next_time(), which the caller has put in samples[count].
OUT_OF_LINE enum root_progress root_add(struct root_search *search,
                                        const struct conditions *conditions) {
    if (search->count++ > 0)
        return search->count < ROOT_SAMPLES ? ROOT_NEEDS_SAMPLE : judge_window(search, conditions);
    if (!any_holds(conditions, search->from, search->samples[0])) {
        search->sampled = search->from;
        return search->from < search->end ? ROOT_NEEDS_SAMPLE : ROOT_NONE;
    }
    if (search->sampled == search->from)
        return ROOT_FOUND;
    search->distrusts = true;
    search->to = search->from;
    search->from = search->sampled;
    search->count = 0;
    return ROOT_NEEDS_SAMPLE;
}

// After ROOT_FOUND, sets the time of each event that holds. One may set off another at the same
// moment. If it is t itself that has made a condition hold, the time is exact. Returns a bit for
// each of those events, and moves `from` to the latest of their times.
OUT_OF_LINE unsigned long long root_record(struct root_search *search,
                                           const struct conditions *conditions) {
    const double *values = search->samples[0];
    double latest = search->sampled;
    unsigned long long found = 0;
    ROLLED
    for (int k = 0; (k = first_holding(conditions, 0, search->from, values)) < conditions->count;) {
        double before = latest;
        double after = search->from;
        if (first_holding(conditions, k, before, values) == k)
            before = after;
        ROLLED
        for (double middle = 0;
             middle = before + 0.5 * (after - before), middle > before && middle < after;)
            *(first_holding(conditions, k, middle, values) == k ? &after : &before) = middle;
        conditions->times[k] = latest = after;
        found |= 1ULL << k;
    }
    search->from = latest;
    return found;
}

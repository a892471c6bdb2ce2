// Features of the coefficient functions that a step's stages could miss: breakpoints in t, on which
// steps land, and anything rough along a point's path in u and t, such as a pulse, a narrow window
// or a pole. Enclosures (formula/enclosure.h) find both. Nothing here depends on the layout of a
// field.
#pragma once

#include "numerics/integrate/control.h"
#include "numerics/physics.h"

// A function's first breakpoint in t within a step, or the step's end. It keeps a bracket with no
// breakpoint before it, and narrows that by the place which the enclosure gives, or else by halves.
OUT_OF_LINE double first_breakpoint(const struct functions *functions, int which, double from,
                                    double to) {
    enum { GUIDED_TRIALS = 8, MAX_TRIALS = 1000 };
    double margin = rounding_margin(from, to);
    struct box box = box_at(NAN, NAN, 0); // Only operations on t alone matter.
    double low = from + 4 * margin;
    double high = to - 4 * margin;
    double suspect_end = high;
    for (int trial = 0; low < to - 4 * margin; trial++) {
        box.ranges[VARIABLE_T] = bounds_between(low, high);
        box.changes[VARIABLE_T] = high - low;
        double part = bound_function(functions, which, &box).breakpoint_in_time;
        double resolution = 0.5 * rounding_margin(high, high);
        // Rounding can put a kink exactly between two tiny brackets, where neither shows it.
        if (part > 1 && high == suspect_end && high - low <= 256 * resolution && trial > 0)
            return high;
        if (part > 1) {
            low = high;
            high = suspect_end = high < suspect_end ? suspect_end : to - 4 * margin;
        } else if (high - low <= 1.5 * resolution || trial >= MAX_TRIALS) {
            return high;
        } else {
            suspect_end = high;
            part = trial < GUIDED_TRIALS || trial % 2 ? part : 0.5;
            high = greater(low + resolution, low + part * (high - low) - 0.5 * resolution);
        }
    }
    return to;
}

// The same over all functions.
PORTABLE double next_breakpoint(const struct functions *functions, double from, double to) {
    UNROLLED
    for (int which = 0; which < FUNCTION_COUNT; which++)
        if (function_variables(functions, which) & OF_T)
            to = first_breakpoint(functions, which, from, to);
    return to;
}

// A search for what is rough in one function during one step.
struct inspection {
    struct functions functions;
    int which;
    double from, to;
    double tiny;     // A change of w that is far below the tolerance.
    bool meets_pole; // Set by the search.
};

// A change of w is tiny, and a roughness negligible, at this part of the allowed error.
#define TINY_PART 1e-3

// The bounds of a function over the path in u on each side of a breakpoint, taken together. They
// are finite if an if() there guards a division, as in if(u > 0, 1 / u, 0).
PORTABLE double width_around(const struct inspection *inspection, struct box box, double part) {
    struct bounds path = box.ranges[VARIABLE_U];
    double place = path.low + part * (path.high - path.low);
    struct bounds values = {INFINITY, -INFINITY};
    ROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        double margin = rounding_margin(path.low, path.high);
        box.ranges[VARIABLE_U] = side == LEFT ? bounds_between(path.low - margin, place - margin)
                                              : bounds_between(place + margin, path.high + margin);
        struct enclosure value =
            bound_function(&inspection->functions, inspection->which, &box).value;
        values = bounds_with(values, bounds_between(value.low, value.high));
    }
    return values.high - values.low;
}

// On a long path u / (K + u) looks like 0 / 0. This bisects toward where the function has no bound,
// until that is seen to be a pole.
PORTABLE bool hides_pole(const struct inspection *inspection, struct box box) {
    enum { MAX_LEVELS = 40 };
    struct bounds path = box.ranges[VARIABLE_U];
    ROLLED
    for (int level = 0; level < MAX_LEVELS && path.low < path.high; level++) {
        double middle = 0.5 * (path.low + path.high);
        box.ranges[VARIABLE_U] = bounds_between(path.low, middle);
        struct function_bounds below =
            bound_function(&inspection->functions, inspection->which, &box);
        if (below.pole && below.value.rough == INFINITY)
            return true;
        *(below.value.rough == INFINITY ? &path.high : &path.low) = middle;
    }
    return false;
}

// How far the function may be from smooth while a point goes from one w to another. A point that
// hardly moves cannot miss a feature in u, unless that is a pole.
OUT_OF_LINE double path_roughness(struct inspection *inspection, double x, double from, double to) {
    struct box box = box_at(x, 0, 0);
    box_move(&box, VARIABLE_T, inspection->from, inspection->to);
    box_move(&box, VARIABLE_U, lesser(from, to), greater(from, to));
    struct function_bounds path = bound_function(&inspection->functions, inspection->which, &box);
    if (path.value.rough == INFINITY) {
        double width =
            path.breakpoint <= 1 ? width_around(inspection, box, path.breakpoint) : INFINITY;
        if (width < INFINITY)
            return width;
        inspection->meets_pole = inspection->meets_pole || path.pole || hides_pole(inspection, box);
        return INFINITY;
    }
    if (!(path.value.rough > 0) || from == to)
        return greater(0, path.value.rough);
    if (fabs(to - from) <= inspection->tiny) {
        box.changes[VARIABLE_U] = 0;
        return greater(0,
                       bound_function(&inspection->functions, inspection->which, &box).value.rough);
    }
    if (inspection->which != FUNCTION_SOURCE)
        return path.value.rough;

    // Where the source is weak, a small error in u is a long delay, which shows once it is strong
    // again.
    box.changes[VARIABLE_T] = 0;
    struct enclosure in_u = bound_function(&inspection->functions, inspection->which, &box).value;
    double delay = lesser(1 / TINY_PART, largest_size(&in_u) / smallest_size(&in_u));
    bool dwells =
        smallest_size(&in_u) > 0 ||
        function_value(&inspection->functions, FUNCTION_SOURCE, x, from, inspection->to) *
                function_value(&inspection->functions, FUNCTION_SOURCE, x, to, inspection->to) >
            0;
    return greater(path.value.rough, dwells ? delay * in_u.rough : 0);
}

// Where an interval's path in w ends, for path_roughness(). Its mean conductivity covers the `gap`
// between its two points, so only a longer move could take it past a feature.
PORTABLE double interval_path_end(double from, double to, double gap) {
    return fabs(to - from) > fabs(gap) ? to : from;
}

// The change of u that a rough flow into a point may make in a step. A `derivative` below 0 makes
// the point forget it.
PORTABLE double rough_change(double rough_flow, double duration, double mass, double derivative) {
    double change = rough_flow * duration / (mass + duration * sink_diagonal(derivative));
    return either((mass > 0) & (rough_flow > 0), lesser(UNBOUNDED, change), 0);
}

// The same for an equation, which acts at once.
PORTABLE double rough_change_at_once(double rough, double derivative) {
    return rough > 0 ? lesser(UNBOUNDED, rough / fabs(derivative)) : 0;
}

// The flow into a unit of volume, per unit of FUNCTION_STORAGE. A capacity acts on the `change` of
// u in the step.
PORTABLE double storing_weight(bool is_capacity, double change, double duration) {
    return (is_capacity ? fabs(change) : 1) / duration;
}

// The change of a state. The equation of a velocity is one for its position.
PORTABLE double rough_state_change(int kind, double rough, double duration, double derivative) {
    if (!is_algebraic(kind))
        return rough_change(rough, duration, 1, derivative);
    return rough_change_at_once(rough, kind == STATE_VELOCITY ? 1 : derivative);
}

// A front where the conductivity vanishes is always met with a little overshoot. So it is invalid
// only if moving w by `slack` does not mend it.
OUT_OF_LINE bool conductivity_is_valid(const struct functions *functions, double x, double w,
                                       double t, double slack) {
    bool is_valid = false;
    ROLLED
    for (int i = 0; i < 3 && !is_valid; i++)
        is_valid = function_value(functions, FUNCTION_CONDUCTIVITY, x,
                                  w + (i == 2 ? -1 : i) * slack, t) >= 0;
    return is_valid;
}

// A discontinuity of a bounded function is as rough in a step as in one that reaches so many times
// as far. Near a pole the wider one is far rougher.
#define WIDENING 1000
#define POLE_GROWTH 10

PORTABLE struct bounds widened(struct bounds range, double factor) {
    double more = factor * (range.high - range.low);
    struct bounds wider = {range.low - more, range.high + more};
    return wider;
}

// The range that a value has passed in a step, from its changes up to each stage. Where it turns
// round, its extreme lies between two stages, so the range is widened by what a parabola allows.
PORTABLE struct bounds path_through(const struct scheme *scheme, double start,
                                    const double changes[MAX_STAGES]) {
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
    struct bounds path = {start + moves.low, start + moves.high};
    return path;
}

// How long a step may be in which an end is taken or released at a time that is not known
// beforehand. With chosen steps it goes by the usual snapshot interval of a run that ends there.
PORTABLE double switching_time(const struct step_control *control, const struct trial_step *trial) {
    return control->tolerance *
           (control->fixed ? control->dt : 0.01 * (trial->to - control->start));
}

// Records the change of an unknown that one function's roughness may have made. Fixed steps heed
// only the ends that are taken or released, and a pole, beyond which they could settle on a false
// solution.
PORTABLE void note_sampling_error(const struct step_control *control, struct trial_step *trial,
                                  int function, bool is_switch, double change, double allowed,
                                  bool meets_pole) {
    double error = change < UNBOUNDED ? lesser(0.5 * UNBOUNDED, change / allowed) : UNBOUNDED;
    if (error <= trial->sampling_error || (control->fixed && !meets_pole && !is_switch))
        return;
    trial->sampling_error = error;
    trial->rough_function = function;
    trial->meets_pole = meets_pole;
}

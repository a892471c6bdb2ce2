// The integral of a coefficient function along one variable. It takes Gauss-Legendre panels that
// end on the function's breakpoints, and are short enough for it to be smooth on each.
#pragma once

#include "numerics/functions.h"

// A panel need not be smooth if it can change the integral by no more than this part of it.
#define NEGLIGIBLE_PART 1e-9

// The search must end even for a function that oscillates a million times.
enum { MAX_BISECTIONS = 1000, MAX_PANELS = 100000 };

struct integrand {
    const struct functions *functions;
    int which;
    struct box box; // The other variables.
    int variable;
    int power; // The function is weighted by the variable to this power: 0, 1 or 2.
};

PORTABLE struct function_bounds bound_on_panel(struct integrand *integrand, double from,
                                               double to) {
    box_move(&integrand->box, integrand->variable, from, to);
    return bound_function(integrand->functions, integrand->which, &integrand->box);
}

// Bisects toward the largest bound on the function's size, until the function is smooth.
OUT_OF_LINE struct bounds find_peak(struct integrand *integrand, struct bounds range) {
    enum { MAX_LEVELS = 40 };
    bool is_rough = true;
    for (int level = 0; is_rough && level < MAX_LEVELS; level++) {
        double middle = 0.5 * (range.low + range.high);
        struct enclosure below = bound_on_panel(integrand, range.low, middle).value;
        struct enclosure above = bound_on_panel(integrand, middle, range.high).value;
        bool is_above = largest_size(&above) > largest_size(&below);
        *(is_above ? &range.low : &range.high) = middle;
        is_rough = (is_above ? above : below).rough > 0;
    }
    return range;
}

enum { GAUSS_POINTS = 5 };

struct gauss_point {
    double place, weight; // On the range from -1 to 1.
};

// The points are numbered from -2 to 2. They are exact to degree 9.
PORTABLE struct gauss_point gauss_point(int number) {
    bool is_outer = number * number == 4;
    struct gauss_point point = {number * (is_outer ? 0.9061798459386640 / 2 : 0.5384693101056831),
                                is_outer ? 0.2369268850561891
                                         : (number ? 0.4786286704993665 : 0.5688888888888889)};
    return point;
}

// A conductivity that is NaN counts as 0, as in the implicit kernel.
OUT_OF_LINE struct term integrate_panel(const struct integrand *integrand, double from, double to) {
    const struct bounds *others = integrand->box.ranges;
    double at[VARIABLE_COUNT] = {others[0].low, others[1].low, others[2].low};
    struct term sum = {0, 0};
    ROLLED
    for (int i = -2; i <= 2; i++) {
        double place = 0.5 * (from + to + (to - from) * gauss_point(i).place);
        double weight = 0.5 * (to - from) * gauss_point(i).weight;
        weight *= (integrand->power > 0 ? place : 1) * (integrand->power > 1 ? place : 1);
        at[integrand->variable] = place;
        struct term term = function_at(integrand->functions, integrand->which, at[0], at[1], at[2]);
        bool counts = term.value == term.value || integrand->which != FUNCTION_CONDUCTIVITY;
        sum.value += counts ? weight * term.value : 0;
        sum.derivative += weight * term.derivative;
    }
    return sum;
}

// A lower estimate of the integral of the function's size, with no weight.
PORTABLE double integral_scale(struct integrand integrand, struct bounds range) {
    struct bounds peak = find_peak(&integrand, range);
    integrand.power = 0;
    double scale = fabs(integrate_panel(&integrand, peak.low, peak.high).value);
    return scale < INFINITY ? scale : 0;
}

// Of the function, and of its derivative by w.
OUT_OF_LINE struct term integrate(struct integrand *integrand, struct bounds range) {
    struct term sum = {0, 0};
    double negligible = -1; // Until it is needed.
    double margin = rounding_margin(range.low, range.high);
    double from = range.low;
    double to = range.high;
    for (int trials = 0, bisections = 0, cuts = 0; from < range.high; trials++) {
        struct function_bounds panel = bound_on_panel(integrand, from, to);
        bool is_located = panel.breakpoint <= 1 && panel.breakpoint != 0.5 && cuts < 2;
        bool is_smooth = panel.breakpoint > 1 && !(panel.value.rough > 0);
        if (!is_smooth && !is_located && negligible < 0)
            negligible = NEGLIGIBLE_PART * integral_scale(*integrand, range);
        if (bisections == MAX_BISECTIONS || trials == MAX_PANELS) {
            to = range.high;
        } else if (!is_smooth && to - from > 4 * margin &&
                   !((panel.value.high - panel.value.low) * (to - from) <= negligible)) {
            struct bounds inside = integrand->box.ranges[integrand->variable];
            to = greater(from + 2 * margin, inside.low + (is_located ? panel.breakpoint : 0.5) *
                                                             (inside.high - inside.low));
            bisections += !is_located;
            cuts = is_located ? cuts + 1 : 2;
            continue;
        }
        struct term part = {panel.value.low * (to - from), 0};
        if (integrand->variable != VARIABLE_U || !is_smooth || panel.value.low != panel.value.high)
            part = integrate_panel(integrand, from, to);
        sum.value += part.value;
        sum.derivative += part.derivative;
        double next = cuts == 1 ? range.high : lesser(range.high, to + 2 * (to - from));
        from = to;
        to = next;
        cuts = 0;
    }
    return sum;
}

// How coefficients and boundary conditions enter the stencil. Every kernel, the stability limit and
// the diagnostics apply them through these functions.
#pragma once

#include "numerics/quadrature.h"
#include "numerics/stencil.h"

// The w at which explicit steps evaluate an interval's conductivity.
PORTABLE double interval_w(double behind, double ahead) {
    return 0.5 * (behind + ahead);
}

// The conductance of explicit steps. `geometry` is the interval's entry of ARRAY_GEOMETRY.
PORTABLE double midpoint_conductance(const struct functions *functions, double geometry, double x,
                                     double behind, double ahead, double t) {
    return geometry *
           function_value(functions, FUNCTION_CONDUCTIVITY, x, interval_w(behind, ahead), t);
}

// Implicit steps take the mean of the conductivity k over the interval's range of w (Kirchhoff's
// transform). The flow is then the integral of k dw, which is exact in a steady state, and lets a
// front advance into material where k is 0. Its derivatives are k at the interval's two points.
//
// Hermite's rule gives that mean from k and dk/dw at the two points. It is used as long as its
// error is below this part of the mean.
#define HERMITE_TOLERANCE 1e-4

PORTABLE double hermite_mean(double behind, double ahead, double slope_behind, double slope_ahead,
                             double gap) {
    return fma(gap * (1.0 / 12), slope_behind - slope_ahead, 0.5 * (behind + ahead));
}

// Nothing bounds the derivative of a rough part, however small that part is.
PORTABLE double hermite_error(const struct function_bounds *shown) {
    return shown->breakpoint <= 1 || shown->value.rough != 0 ? INFINITY
                                                             : shown->value.taylor[3] / 30;
}

// The rule uses the ends of a range themselves, so a jump or a kink there must count as inside it.
PORTABLE struct bounds with_ends(struct bounds range) {
    double margin = rounding_margin(range.low, range.high);
    struct bounds wider = {range.low - margin, range.high + margin};
    return wider;
}

PORTABLE double finite_or_zero(double value) {
    return fabs(value) < INFINITY ? value : 0;
}

// Hermite's rule with no derivative that is not finite.
OUT_OF_LINE double careful_hermite(const struct functions *functions, double x, double behind,
                                   double ahead, double t) {
    struct term sum = {0, 0};
    ROLLED
    for (int sign = -1; sign <= 1; sign += 2) {
        struct term end =
            function_at(functions, FUNCTION_CONDUCTIVITY, x, sign < 0 ? behind : ahead, t);
        sum.value += end.value;
        sum.derivative -= sign * finite_or_zero(end.derivative);
    }
    return hermite_mean(sum.value, 0, sum.derivative, 0, ahead - behind);
}

// The mean by one panel of Gauss's rule.
PORTABLE double panel_mean(const struct functions *functions, double x, double from, double to,
                           double t) {
    double sum = 0;
    ROLLED
    for (int i = -2; i <= 2; i++)
        sum += gauss_point(i).weight *
               function_value(functions, FUNCTION_CONDUCTIVITY, x,
                              0.5 * (from + to + (to - from) * gauss_point(i).place), t);
    return 0.5 * sum;
}

// Between one and two times the tolerance, the mean goes over gradually from Hermite's to the exact
// one. So the flow has no jump for Newton's method to stumble on.
PORTABLE double toward_exact(double hermite, double exact) {
    double part = fabs(exact - hermite) / (HERMITE_TOLERANCE * fabs(hermite)) - 1;
    return part < 1 ? hermite + greater(0, part) * (exact - hermite) : exact;
}

// Takes Hermite's mean, and gives the one to use. `is_smooth` says that one panel is known to be
// enough.
OUT_OF_LINE double refine_mean(const struct functions *functions, double hermite, double x,
                               struct bounds range, double t, bool is_smooth) {
    struct integrand integrand = {functions, FUNCTION_CONDUCTIVITY, box_at(x, 0, t), VARIABLE_U, 0};
    double gap = range.high - range.low;
    if (!(gap > 0 && gap < INFINITY))
        return hermite;
    if (is_smooth)
        return toward_exact(hermite, panel_mean(functions, x, range.low, range.high, t));
    integrand.box.ranges[VARIABLE_U] = with_ends(range);
    integrand.box.changes[VARIABLE_U] = gap;
    struct function_bounds shown = bound_function(functions, FUNCTION_CONDUCTIVITY, &integrand.box);
    return hermite_error(&shown) <= HERMITE_TOLERANCE * fabs(hermite)
               ? hermite
               : toward_exact(hermite, integrate(&integrand, range).value / gap);
}

PORTABLE double mean_conductivity(const struct functions *functions, double x, double behind,
                                  double ahead, double t) {
    return refine_mean(functions, finite_or_zero(careful_hermite(functions, x, behind, ahead, t)),
                       x, bounds_between(behind, ahead), t, false);
}

// Replaces a sample of the source by its mean, if x stands for a narrow cell.
OUT_OF_LINE struct term refine_source(const struct functions *functions, struct term sample,
                                      double x, double w, double t) {
    const struct narrow_cells *narrow = functions->narrow;
    const struct narrow_cell *cell = narrow->list;
    for (int count = narrow->count; count > 1; count -= count / 2)
        cell += cell[count / 2].x <= x ? count / 2 : 0;
    if (cell->x != x)
        return sample;
    if (t < cell->time.low || t > cell->time.high)
        return function_at(functions, FUNCTION_SOURCE, cell->halves[1].low, w, t); // At its point.
    struct integrand integrand = {functions, FUNCTION_SOURCE, box_at(x, w, t), VARIABLE_X,
                                  narrow->geometry};
    struct term behind = integrate(&integrand, cell->halves[0]);
    struct term ahead = integrate(&integrand, cell->halves[1]);
    struct term mean = {(behind.value + ahead.value) / cell->volume,
                        (behind.derivative + ahead.derivative) / cell->volume};
    return mean;
}

PORTABLE bool may_be_narrow(const struct functions *functions, double x) {
    const struct narrow_cells *narrow = functions->narrow;
    return has_narrow_cells(functions) && x >= narrow->list->x &&
           x <= narrow->list[narrow->count - 1].x;
}

// A point's source, from a sample at its x. `volume` is its entry of ARRAY_VOLUME.
PORTABLE struct term source_from(const struct functions *functions, struct term sample,
                                 double volume, double x, double w, double t) {
    if (may_be_narrow(functions, x)) {
        const struct functions copy =
            *functions; // So that on the GPU the caller's stay in registers.
        sample = refine_source(&copy, sample, x, w, t);
    }
    struct term source = {volume * sample.value, volume * sample.derivative};
    return source;
}

PORTABLE struct term source_at(const struct functions *functions, double volume, double x, double w,
                               double t) {
    return source_from(functions, function_at(functions, FUNCTION_SOURCE, x, w, t), volume, x, w,
                       t);
}

#ifndef __CUDACC__
// The same for many points. It is 0 where the volume is, whatever the formula gives there.
PORTABLE void sources_at(const struct functions *functions, int64_t count, const double *volumes,
                         const double *x, const double *w, double t, double *values,
                         double *derivatives) {
    function_at_points(functions, FUNCTION_SOURCE, count, x, w, t, values, derivatives);
    for (int64_t i = 0; has_narrow_cells(functions) && i < count; i++) {
        struct term sample = {values[i], derivatives[i]};
        struct term mean =
            volumes[i] != 0 ? source_from(functions, sample, 1, x[i], w[i], t) : sample;
        values[i] = mean.value;
        derivatives[i] = mean.derivative;
    }
    for (int64_t i = 0; i < count; i++) {
        values[i] = either(volumes[i] != 0, volumes[i] * values[i], 0);
        derivatives[i] *= volumes[i];
    }
}
#endif

// Tests the variant first, so that a specialised kernel can drop the code.
PORTABLE bool boundary_has_function(int variant, const struct boundary *boundary) {
    return (variant & HAS_BOUNDARY_FUNCTION) && boundary->has_function;
}

PORTABLE double dirichlet_w(const struct functions *functions, int side, double t) {
    return function_value(functions, FUNCTION_LEFT + side, 0, 0, t);
}

// The flow into the domain through a Robin boundary.
PORTABLE struct term robin_inflow(int variant, const struct functions *functions,
                                  const struct boundary *boundary, int side, double w, double t) {
    struct term flux = {boundary->flux + boundary->h * (boundary->ambient - w), -boundary->h};
    if (boundary_has_function(variant, boundary))
        flux = function_at(functions, FUNCTION_LEFT + side, 0, w, t);
    struct term inflow = {boundary->area * flux.value, boundary->area * flux.derivative};
    return inflow;
}

// An explicit step makes no new extreme while dt * diagonal / mass is at most 1 (the CFL
// condition). The diagonal is the sum of a point's conductances, plus this for its source and its
// inflow: a sink adds to it, and growth does not limit the step.
PORTABLE double sink_diagonal(double derivative) {
    return derivative < 0 ? -derivative : 0;
}

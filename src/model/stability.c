#include "model/stability.h"

#include "model/balance.h"
#include "model/parallel.h"

// The quantity of the layer that holds a point, or the interval after it.
static const struct layer *layer_at(const struct problem *problem, int64_t point) {
    const struct layer *layer = end_layer(&problem->body, RIGHT);
    while (layer->first_point > point)
        layer--;
    return layer;
}

struct verdict {
    double step;
    bool grows;
    const struct quantity *invalid;
};

static double w_at(const struct problem *problem, int64_t point) {
    return problem->field ? field_value(problem, problem->field, point) : 0;
}

static double conductance_after(const struct problem *problem, int64_t point, double t) {
    int64_t next = wrap_point(point + 1, problem->body.points);
    return balance_conductance(problem, point, w_at(problem, point), w_at(problem, next), t);
}

static const struct quantity *end_quantity(const struct boundary *boundary) {
    if (boundary->value.formula)
        return &boundary->value;
    return boundary->flux.formula ? &boundary->flux : &boundary->ambient;
}

static struct verdict judge_point(const struct problem *problem, int64_t point, double t) {
    double w = w_at(problem, point);
    double ahead = conductance_after(problem, point, t);
    double drain =
        ahead + conductance_after(problem, wrap_point(point - 1, problem->body.points), t);
    double slope = balance_source(problem, LAW_SOURCE_SLOPE, point, w, t);
    struct verdict verdict = {INFINITY, slope > 0, NULL};
    if (!(ahead >= 0 && isfinite(ahead)))
        verdict.invalid = &layer_at(problem, point)->conductivity;
    else if (!isfinite(balance_source(problem, LAW_SOURCE, point, w, t)))
        verdict.invalid = &layer_at(problem, point)->source;
    drain += slope < 0 ? -slope : 0;
    for (int side = LEFT; side <= RIGHT; side++) {
        if (point != end_point(problem, side))
            continue;
        if (!isfinite(balance_end(problem, LAW_LEFT + side, w, t)))
            verdict.invalid = end_quantity(&problem->boundaries[side]);
        if (problem->chain.ends[side].kind == END_HELD)
            return verdict;
        slope = balance_end(problem, LAW_LEFT_SLOPE + side, w, t);
        verdict.grows |= slope > 0;
        drain += slope < 0 ? -slope * body_area(&problem->body, body_end(&problem->body, side)) : 0;
    }
    verdict.step = balance_capacity(problem, point) / drain;
    return verdict;
}

struct instant {
    const struct problem *problem;
    double t;
};

enum { STEP, FADES, BAD_POINT };

static struct minima judge_points(const void *context, struct span points) {
    const struct instant *instant = context;
    const struct problem *problem = instant->problem;
    struct minima found = NO_MINIMA;
    for (int64_t i = points.first; i < points.end; i++) {
        bool stands_for_last = !(problem->chain.form & FORM_TABLES) && i == 2;
        int64_t point = stands_for_last ? problem->body.points - 1 : i;
        struct verdict verdict = judge_point(problem, point, instant->t);
        found.of[STEP] = verdict.step < found.of[STEP] ? verdict.step : found.of[STEP];
        found.of[FADES] = verdict.grows ? 0 : found.of[FADES];
        if (verdict.invalid)
            found.of[BAD_POINT] = fmin(found.of[BAD_POINT], (double)point);
    }
    return found;
}

bool stability_survey(struct problem *problem, double t, bool strict) {
    int64_t points = problem->body.points;
    // On a uniform slab the second point speaks for all between the ends.
    struct span judged =
        (problem->chain.form & FORM_TABLES) ? problem->own : (struct span){0, least(points, 3)};
    struct minima found =
        parallel_loop(problem, judged, 1, judge_points, &(struct instant){problem, t});
    int64_t bad = found.of[BAD_POINT] < (double)points ? (int64_t)found.of[BAD_POINT] : NO_POINT;
    const struct quantity *invalid = bad == NO_POINT ? NULL : judge_point(problem, bad, t).invalid;
    if (!invalid || !strict) {

        bool agreed = ranks_combine(problem->ranks, found.of, 2, 0, problem->arena->error);
        problem->stable_step = found.of[STEP];
        problem->grows = found.of[FADES] == 0;
        return agreed;
    }
    return refuse(problem->arena->error,
                  "%s is %snot finite at the start (t = %g), near x = %g where u = %g. Change the "
                  "formula or the initial field",
                  invalid->origin,
                  invalid == &layer_at(problem, bad)->conductivity ? "negative or " : "", t,
                  point_position(&problem->body, bad),
                  w_at(problem, bad) * layer_at(problem, bad)->partition);
}

// Six digits, never rounded up: a user who copies the figure must get a stable step.
static double rounded_down(double step) {
    double unit = pow(10, floor(log10(step)) - 5);
    return step > 0 ? floor(step / unit * (1 + 1e-13)) * unit : 0;
}

bool stability_check(const struct problem *problem) {
    if (problem->schedule.dt <= problem->stable_step * (1 + 1e-12))
        return true;
    if (problem->stable_step == 0)
        return refuse(
            problem->arena->error,
            "%s: no explicit step is stable, since a loss is infinitely steep at the start, as "
            "sqrt(u) is at 0. Soften it, as in sqrt(abs(u) + 1e-9), or use time.method = implicit",
            problem->step_origin);
    return refuse(
        problem->arena->error,
        "%s: a step of %g is unstable: the largest stable dt is %g. Use a smaller dt or a "
        "coarser grid, or give time.end alone and let diff1d choose",
        problem->step_origin, problem->schedule.dt, rounded_down(problem->stable_step));
}

bool stability_explain(const struct problem *problem, const struct fault *fault,
                       struct error *error) {
    double x = point_position(&problem->body, fault->point);
    if (fault->kind == FAULT_DIVERGED)
        return fail(
            error,
            "the implicit solve does not converge at t = %.9g, near x = %g, however short the "
            "step. "
            "The solution may blow up there. If a formula jumps with u, smooth it or use "
            "time.method = explicit; if it takes a root or logarithm of u, guard that with max()",
            fault->time, x);
    if (fault->kind == FAULT_CONDUCTIVITY)
        return fail(error,
                    "%s turned negative or not a number at t = %.9g, near x = %g. Keep it at 0 or "
                    "above, for example with max(0, ...)",
                    layer_at(problem, fault->point)->conductivity.origin, fault->time, x);
    return fail(error,
                "the step of %g became unstable at t = %.9g, at x = %g: the conductivity or a loss "
                "outgrew it. Set a smaller time.dt, or time.method = implicit",
                problem->whole_step, fault->time, x);
}

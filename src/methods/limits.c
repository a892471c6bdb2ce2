// Enforces what a method's row says that it needs: a stable step, or a linear problem.
#include "discretize/coefficients.h"
#include "discretize/functions.h"
#include "discretize/linear.h"
#include "methods/methods.h"

// At most half the limit, and a whole number of steps between even snapshots if that is possible.
static double choose_step(const struct stepping *stepping, const struct system *system,
                          double limit) {
    const struct schedule *schedule = &stepping->schedule;
    double span = schedule->end - schedule->start;
    double interval = schedule->cadence == CADENCE_INTERVAL ? fmin(schedule->interval, span) : span;
    // Stability says nothing of how fast a coefficient function changes.
    double fewest = (system->stencil.variant & ANY_FUNCTION) || stepping->on_time ? 100 : 1;
    return interval / fmax(fewest, ceil(2 * interval / limit));
}

// Six digits, never rounded up: a user who copies the figure must get a stable step.
static double rounded_down(double step) {
    double unit = pow(10, floor(log10(step)) - 5);
    return step > 0 ? floor(step / unit * (1 + 1e-13)) * unit : 0;
}

bool method_limit_step(struct stepping *stepping, const struct system *system,
                       struct error *error) {
    struct schedule *schedule = &stepping->schedule;
    double limit = stepping->method->step_limit * stepping->stability.step;
    if (!schedule->fixed)
        schedule->dt = stepping->earlier_step > 0 ? stepping->earlier_step
                                                  : choose_step(stepping, system, limit);

    // If a resumed run's limit changes with time, the kernels find out whether the step is stable.
    if (schedule->dt <= limit * (1 + 1e-12) ||
        (stepping->earlier_step > 0 && (system->stencil.variant & ANY_FUNCTION)))
        return true;
    if (limit == 0)
        return refuse(
            error,
            "%s: no explicit step is stable, since a loss is infinitely steep at the start, as "
            "sqrt(u) is at 0. Soften it, as in sqrt(abs(u) + 1e-9), or use time.method = implicit",
            stepping->step_origin);
    return refuse(error,
                  "%s: a step of %g is unstable: the largest stable dt is %g. Use a smaller dt or "
                  "a coarser grid, or give time.end alone and let diff1d choose",
                  stepping->step_origin, schedule->dt, rounded_down(limit));
}

static const char *growing_origin(const struct system *system) {
    for (int side = LEFT; side <= RIGHT; side++)
        if (boundary_flux_at(system, side, 0, 0).derivative > 0)
            return system->conditions[side].flux.origin;
    const struct layer *layer = system->mesh.layers;
    while (layer < boundary_layer(&system->mesh, RIGHT) &&
           !is_function(system, layer->materials->source))
        layer++;
    return layer->materials->source.origin;
}

bool method_refuse_nonlinear(const struct stepping *stepping, struct system *system,
                             struct error *error) {
    const struct quantity *nonlinear = first_nonlinear(system);
    const char *reason = "grows with u";
    if (nonlinear)
        reason = formula_variables(&system->formulas, nonlinear->formula) & OF_T
                     ? "depends on t, and is not plainly forcing that is linear between breakpoints"
                     : "makes the problem nonlinear in u";
    return refuse(
        error, "%s %s, so the %s method does not apply. Use time.method = implicit, or auto",
        nonlinear ? nonlinear->origin : growing_origin(system), reason, stepping->method->name);
}

// Forward Euler in time with the three-point stencil (FTCS): w += dt / mass * (net flow + source).
// It is first order, and stable up to the limit of discretize/stability.h. See LeVeque, Finite
// Difference Methods for Ordinary and Partial Differential Equations (2007), chapter 9.
// numerics/update.h has the arithmetic.
#include "methods/method.h"

// At most half the limit, and a whole number of steps between even snapshots if that is possible.
static double choose_step(const struct stepping *stepping, const struct system *system) {
    const struct schedule *schedule = &stepping->schedule;
    double span = schedule->end - schedule->start;
    double interval = schedule->cadence == CADENCE_INTERVAL ? fmin(schedule->interval, span) : span;
    // Stability says nothing of how fast a coefficient function changes.
    double fewest = (system->stencil.variant & ANY_FUNCTION) ? 100 : 1;
    return interval / fmax(fewest, ceil(2 * interval / stepping->stability.step));
}

// Six digits, never rounded up: a user who copies the figure must get a stable step.
static double rounded_down(double step) {
    double unit = pow(10, floor(log10(step)) - 5);
    return step > 0 ? floor(step / unit * (1 + 1e-13)) * unit : 0;
}

static bool prepare(struct stepping *stepping, const struct system *system, struct error *error) {
    struct schedule *schedule = &stepping->schedule;
    double limit = stepping->stability.step;
    if (!schedule->fixed)
        schedule->dt =
            stepping->earlier_step > 0 ? stepping->earlier_step : choose_step(stepping, system);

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

static double count_steps(const struct stepping *stepping, double duration) {
    double dt = stepping->schedule.dt;
    return dt > 0 ? duration / dt : 1 + 2 * duration / stepping->stability.step;
}

const struct method EXPLICIT = {
    .name = "explicit",
    .summary = "forward Euler, with dt up to the stable limit",
    .steps_name = "steps",
    .cpu = &TILE_KERNEL,
    .reference = &REFERENCE_STENCIL_KERNEL,
    .gpu = GPU_STENCIL,
    .is_local = true,
    .has_step_limit = true,
    .prepare = prepare,
    .count_steps = count_steps,
    .advance = advance_by_schedule,
};

// Forward Euler in time with the three-point stencil (FTCS): w += dt / mass * (net flow + source).
// It is first order, and stable up to the limit of discretize/stability.h. See LeVeque, Finite
// Difference Methods for Ordinary and Partial Differential Equations (2007), chapter 9.
// numerics/update.h has the arithmetic.
#include "methods/method.h"

static double count_steps(const struct stepping *stepping, double duration) {
    double dt = stepping->schedule.dt;
    return dt > 0 ? duration / dt : 1 + 2 * duration / stepping->stability.step;
}

static enum outcome advance(const struct stepping *stepping, struct backend *backend, double from,
                            double to) {
    struct steps runs[MAX_RUNS];
    int count = schedule_steps(&stepping->schedule, from, to, stepping->unit_step, runs);
    enum outcome outcome = REACHED;
    for (int i = 0; i < count && outcome == REACHED; i++)
        outcome = backend->operations->advance(backend, &runs[i], i == count - 1);
    return outcome;
}

const struct method EXPLICIT = {
    .name = "explicit",
    .summary = "forward Euler, with dt up to the stable limit",
    .steps_name = "steps",
    .cpu = &TILE_KERNEL,
    .reference = &REFERENCE_STENCIL_KERNEL,
    .gpu = GPU_STENCIL,
    .is_local = true,
    .step_limit = 1,
    .count_steps = count_steps,
    .advance = advance,
};

// TR-BDF2 with Newton's method, for any problem and any step. numerics/implicit/step.h has its
// equations and sources. With no fixed dt, the kernel gets each interval as one step, and divides
// it as the error demands.
#include "methods/method.h"

// The local error is of third order, so the number of chosen steps goes as tolerance^(-1/3).
static double count_steps(const struct stepping *stepping, double duration) {
    const struct schedule *schedule = &stepping->schedule;
    if (schedule->dt > 0)
        return duration / schedule->dt;
    return 1 + 5 / cbrt(stepping->tolerance) * duration / (schedule->end - schedule->start);
}

const struct method IMPLICIT = {
    .name = "implicit",
    .summary = "TR-BDF2, with any dt or with steps chosen to the tolerance",
    .steps_name = "steps",
    .cpu = &IMPLICIT_KERNEL,
    .reference = &REFERENCE_IMPLICIT_KERNEL,
    .gpu = GPU_IMPLICIT,
    .computes_in_double = true,
    .has_controller = true,
    .count_steps = count_steps,
    .advance = advance_by_schedule,
};

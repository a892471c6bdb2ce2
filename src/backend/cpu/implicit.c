// The CPU's implicit kernel: lays out its arrays, and calls the code for this instruction set.
#include "backend/cpu/implicit.h"

#include "backend/cost.h"

// The odd length keeps like entries of different arrays out of the same cache set. Arrays that the
// variant does not use are never touched.
static size_t lay_out(struct stepper *stepper, const struct workload *workload, char *base) {
    struct tridiagonal *matrix = &stepper->jacobian;
    lanes **arrays[] = {&stepper->mass,
                        &stepper->scale,
                        &stepper->conductance,
                        &stepper->w,
                        &stepper->base,
                        &stepper->next,
                        &stepper->start_flow,
                        &stepper->correction,
                        &matrix->inverse_pivot,
                        &matrix->lower,
                        &matrix->upper,
                        &matrix->row_sum,
                        &matrix->fill_in,
                        &stepper->source,
                        &stepper->midpoint,
                        &stepper->geometry,
                        &stepper->conductance_derivative,
                        &stepper->position,
                        &stepper->volume,
                        &stepper->source_derivative,
                        &stepper->start_source};
    size_t count = sizeof arrays / sizeof *arrays;
    stepper->group.length = max64(2, divide_up(workload->system->stencil.points, LANES));
    size_t length = (size_t)(stepper->group.length + 2) | 1;

    struct carver carver = {base, 0};
    carve(&carver, 1, sizeof *stepper);
    stepper->functions.scratch =
        carve(&carver, 1, program_scratch_bytes(workload->needs.registers));
    lanes *all = carve(&carver, count * length, sizeof(lanes));
    for (size_t i = 0; all && i < count; i++)
        *arrays[i] = all + i * length;
    return carver.used;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    (void)threads;
    return lay_out(&(struct stepper){.stencil = NULL}, workload, NULL);
}

static bool advance(struct host_task *task) {
    static implicit_advance *const FOR_SIMD[] = {SIMD_NAMES(implicit_advance)};
    struct stepper *stepper = task->workspace;
    if (!stepper->stencil)
        lay_out(stepper, task->workload, task->workspace);
    return FOR_SIMD[task->system->formulas.simd](task, stepper);
}

const struct host_kernel IMPLICIT_KERNEL = {workspace_bytes, advance, .cost = IMPLICIT_COST,
                                            .overhead = 3e-7};

// The CPU's implicit kernel: lays out its arrays, and calls the code for this instruction set.
#include "backend/cpu/implicit.h"

#include "backend/cost.h"

// The start of the workspace.
struct header {
    struct stepper stepper;
    struct stepper_history history;
    struct stepper_memory memory;
};

// The odd length keeps like entries of different arrays out of the same cache set. Arrays that the
// variant does not use are never touched.
static size_t lay_out(struct header *header, const struct workload *workload, char *base) {
    struct stepper *stepper = &header->stepper;
    struct stepper_memory *memory = &header->memory;
    struct tridiagonal *matrix = &stepper->jacobian;
    lanes **arrays[] = {&stepper->mass,
                        &memory->scale,
                        &stepper->conductance,
                        &header->history.w,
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
                        &memory->midpoint,
                        &stepper->geometry,
                        &stepper->conductivity[0],
                        &stepper->conductivity[1],
                        &stepper->slope[0],
                        &stepper->slope[1],
                        &memory->position,
                        &stepper->volume,
                        &stepper->source_derivative,
                        &stepper->start_source,
                        &memory->paths.from,
                        &memory->paths.to,
                        &memory->paths.found};
    size_t count = sizeof arrays / sizeof *arrays;
    size_t increments = (size_t)workload->control.scheme.tableau.stages - 1;
    stepper->history = &header->history;
    stepper->memory = memory;
    stepper->group.length = max64(2, divide_up(workload->system->stencil.points, LANES));
    size_t length = (size_t)(stepper->group.length + 2) | 1;

    struct carver carver = {base, 0};
    carve(&carver, 1, sizeof(struct header));
    stepper->functions.scratch =
        carve(&carver, 1, program_scratch_bytes(workload->needs.registers));
    lanes *all = carve(&carver, (count + increments) * length, sizeof(lanes));
    for (size_t i = 0; all && i < count + increments; i++)
        *(i < count ? arrays[i] : &header->history.increments[i - count]) = all + i * length;
    return carver.used;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    (void)threads;
    return lay_out(&(struct header){.stepper.stencil = NULL}, workload, NULL);
}

static bool advance(struct host_task *task) {
    static implicit_advance *const FOR_SIMD[] = {SIMD_NAMES(implicit_advance)};
    struct header *header = task->workspace;
    if (!header->stepper.stencil)
        lay_out(header, task->workload, task->workspace);
    return FOR_SIMD[task->system->formulas.simd](task, &header->stepper);
}

const struct host_kernel IMPLICIT_KERNEL = {workspace_bytes, advance, .cost = IMPLICIT_COST,
                                            .overhead = 3e-7};

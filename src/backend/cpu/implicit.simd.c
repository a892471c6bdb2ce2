// The implicit method on each core, with a segment in each SIMD lane. It computes in double
// precision, and rounds a single-precision field at the end of each advance.
#include "backend/cpu/implicit.h"

#include "backend/cpu/underflow.h"
#include "base/simd.h"
#include "numerics/implicit/integrate.h"
#include "numerics/implicit/load.h"

enum { UPDATES_PER_REPORT = 1 << 16 };

static void load_system(struct stepper *stepper, const struct host_task *task) {
    const struct system *system = task->system;
    stepper->stencil = &system->stencil;
    stepper->outline = system->outline;
    stepper->outline.variant |= HAS_SOURCE;
    stepper->outline.constant_matrix = task->workload->control.mild && !has(stepper, ANY_FUNCTION);
    stepper->functions = system_functions(system, stepper->functions.scratch);
    stepper->control = &task->workload->control;
    stepper->body = system_body(system);
    stepper_load(stepper, (const double *const *)system->kernel_arrays, system->sampling.zones,
                 system->sampling.zone_count);
}

// Each thread keeps a copy of the state. The copies agree, but for the boundaries' flux integrals.
static void keep_state(const struct stepper *stepper, const struct kernel_state *own,
                       struct kernel_state *state) {
    for (int side = LEFT; side <= RIGHT; side++)
        if (stepper->sites[side].here)
            state->inflows[side] = own->inflows[side];
    if (group_part(stepper->group) == 0) {
        state->controller = own->controller;
        state->fault = own->fault;
    }
}

bool SIMD_NAME(implicit_advance)(const struct host_task *task, struct stepper *stepper,
                                 bool is_new) {
    const struct steps *steps = task->steps;
    struct kernel_state state = *task->state;
    if (is_new || task->workload->members > 1)
        load_system(stepper, task);
    stepper_load_field(stepper, task->field, task->system->real_bytes);

    struct cursor cursor = {0};
    bool going = true;
    while (going && cursor.step < steps->count && state.fault.kind == FAULT_NONE) {
        double taken = state.controller.steps;
        unsigned mode = underflow_to_zero();
        stepper_integrate(stepper, steps,
                          divide_up(UPDATES_PER_REPORT, stepper->group.length * LANES), &cursor,
                          &state);
        underflow_restore(mode);
        going = group_part(stepper->group) > 0 ||
                task_report(task, cursor.within ? cursor.t : step_time(steps, cursor.step),
                            (int64_t)(state.controller.steps - taken));
        going = !group_any(stepper->group, !going);
    }
    stepper_store_field(stepper, task->field, task->system->real_bytes);
    keep_state(stepper, &state, task->state);
    return going;
}

// Implicit steps of a coupled member on one core, with consecutive points in the SIMD lanes.
#include "backend/cpu/coupled.h"

#include "numerics/coupled/begin.h"

enum { UPDATES_PER_REPORT = 1 << 16 };

static void load(struct solver *solver, const struct system *system, const double *vector,
                 double *scratch) {
    solver->layout = &system->coupling->layout;
    solver->functions = (struct functions){system->coupling->programs, .narrow = &system->narrow};
    solver->functions.scratch = scratch;
    solver_load(solver, system->coupling->given, vector);
}

void SIMD_NAME(coupled_begin)(struct beginning *beginning, double *memory, double *scratch) {
    struct solver solver = {memory, .control = beginning->control};
    load(&solver, beginning->system, beginning->vector, scratch);
    beginning->fault = solver_begin(&solver, beginning->time, &beginning->shortest_time);
    solver_store(&solver, beginning->vector);
}

bool SIMD_NAME(coupled_advance)(struct host_task *task, double *memory, double *scratch) {
    const struct steps *steps = task->steps;
    struct kernel_state *state = task->state;
    struct solver solver = {memory, .control = &task->workload->control};
    struct cursor cursor = {0};
    bool going = true;
    load(&solver, task->system, task->field, scratch);
    while (going && cursor.step < steps->count && state->fault.kind == FAULT_NONE) {
        double taken = state->controller.steps;
        solver_integrate(&solver, steps,
                         divide_up(UPDATES_PER_REPORT, task->system->stencil.points), &cursor,
                         state);
        going = task_report(task, cursor.within ? cursor.t : step_time(steps, cursor.step),
                            (int64_t)(state->controller.steps - taken));
    }
    solver_store(&solver, task->field);
    return going;
}

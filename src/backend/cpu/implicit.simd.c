// The implicit solver on each core, with a segment in each SIMD lane.
#define REAL_BITS 64

#include "backend/cpu/implicit.h"
#include "backend/cpu/sinusoid_steps.h"
#include "backend/cpu/team_steps.h"
#include "backend/cpu/underflow.h"
#include "base/threads.h"
#include "discretize/operator/assembly.h"
#include "numerics/integrate/begin.h"

// It reports after so many updates. Rough formulas can make those slow, so it begins with a few
// steps, and takes more at once only while they last less than so many seconds.
enum { UPDATES_PER_REPORT = 1 << 16, FIRST_STEPS = 16 };
static const double REPORT_SECONDS = 0.01;

// A task lasts at least so many times as long as it takes to load its member.
static const double WORK_PER_LOADING = 20;

static void load(struct solver *solver, const struct solver_job *job) {
    const struct discrete_operator *op = job->system->op;
    struct workspace *work = solver->work;
    struct functions functions = operator_functions(job->system);
    functions.scratch = job->scratch;
    work->run.op = op;
    work->run.vector = job->vector;
    work->run.rules = job->system->mesh.layers->rules;
    work->pitch = array_entries(job->length) * NEXT;
    work->arrays = (packed *)job->arrays + op->memory_arrays * work->pitch;
    packed **places = (packed **)job->places + (ptrdiff_t)2 * op->memory_arrays;
    for (int place = -2 * op->memory_arrays; place < nth_place(2, op->register_arrays); place++)
        places[place] = array_from(work->arrays, work->pitch, place);
    solver->places = work->places = places;
    packed *factors = (packed *)job->junctions;
    work->junctions = (struct junctions){
        factors, factors + (ptrdiff_t)junction_factors_size(op->link_count, CPU_LEVELS) * PACKS,
        job->nodes, divide_up(padded_points(job->system->mesh.points, op->is_ring), CPU_TILE)};
    solver->numbers = job->numbers;
    solver->team = NULL;
    solver_load(solver, (struct group){job->length, job->part, job->parts, job->mailboxes},
                job->system->member, job->control, functions);
}

// Each thread keeps a copy of the state. The first decides for all when to stop.
static bool work_on_task(struct solver *solver, const struct host_task *task, double began,
                         double deadline) {
    enum { GO_ON, SLOW_DOWN, PAUSE, STOP };
    struct kernel_state state = *task->state;
    const struct row_writer writer = {task->request, task->index, &state};
    int64_t first_row = state.next_row;
    int64_t values = solver->group.length * THREAD_SEGMENTS * solver->op->field_count;
    int64_t most = divide_up(UPDATES_PER_REPORT, values);
    int64_t steps = min64(FIRST_STEPS, most);
    double next = GO_ON;
    double now = began;
    while (next <= SLOW_DOWN && request_is_open(task->request, &state)) {
        double taken = state.steps;
        unsigned mode = underflow_to_zero();
        double tried = (double)(steps - integrate_rows(solver, &writer, steps));
        underflow_restore(mode);
        // A step that is not accepted costs about as much for each value as an enclosed operation.
        unforeseen_work_add((tried - (state.steps - taken)) * (double)values);
        double before = now;
        now = clock_seconds();
        next = now - before < REPORT_SECONDS ? GO_ON : SLOW_DOWN;
        if (solver_leads(solver) && !task_report(task, integration_of(solver)->controller.t,
                                                 (int64_t)(state.steps - taken)))
            next = STOP;
        else if (solver_leads(solver) && state.next_row > first_row && now > deadline)
            next = PAUSE;
        next = group_max(solver->group, next);
        steps = next == GO_ON ? min64(4 * steps, most) : divide_up(steps, 4);
    }
    store_checkpoint(solver->work);
    if (solver_leads(solver))
        *task->state = state;
    return next != STOP;
}

static bool work_on_sinusoid(struct solver *solver, const struct host_task *task) {
    struct kernel_state state = *task->state;
    follow_sinusoid(solver, &(struct row_writer){task->request, task->index, &state}, task->system);
    store_checkpoint(solver->work);
    bool going = !solver_leads(solver) || task_report(task, integration_of(solver)->controller.t,
                                                      (int64_t)(state.steps - task->state->steps));
    if (solver_leads(solver))
        *task->state = state;
    return going;
}

// The twins' jobs follow the leader's. Steps that may have to be taken again for an event would
// put them out of step.
static bool work_on_team(struct solver *leader, const struct solver_job *jobs) {
    struct team team;
    const struct host_task *task = jobs->task;
    struct kernel_state *state = task->state;
    const struct row_writer writer = {task->request, task->index, state};
    team.count = task->twins;
    for (int i = 0; i < team.count; i++) {
        struct twin *twin = &team.twins[i];
        const struct solver_job *job = &jobs[1 + i];
        twin->solver.work = &twin->work;
        twin->state = *job->task->state;
        twin->writer = (struct row_writer){job->task->request, job->task->index, &twin->state};
        load(&twin->solver, job);
        join_team(twin, leader, job->borrowed_places);
    }
    leader->team = &team;
    leader->lead_team = lead_team;
    if (leader->op->event_count > 0)
        leader->work->run.controller.horizon = -INFINITY;
    bool going = true;
    unsigned mode = underflow_to_zero();
    while (going && request_is_open(task->request, state) && state->fault.kind == FAULT_NONE) {
        double taken = state->steps;
        for (int n = 0; n < FIRST_STEPS && request_is_open(task->request, state) &&
                        state->fault.kind == FAULT_NONE;
             n++)
            take_team_step(leader, &writer);
        going = task_report(task, integration_of(leader)->controller.t,
                            (int64_t)(state->steps - taken) * (1 + team.count));
    }
    leader->team = NULL;
    integrate_rows(leader, &writer, going); // After a fault, the rows have only that.
    store_checkpoint(leader->work);
    for (int i = 0; going && i < team.count; i++) {
        if (state->fault.kind != FAULT_NONE && state->fault.kind != MEMBER_ENDED)
            lose(&team.twins[i]);
        finish_alone(&team.twins[i]);
        store_checkpoint(&team.twins[i].work);
        *jobs[1 + i].task->state = team.twins[i].state;
    }
    underflow_restore(mode);
    return going;
}

bool SIMD_NAME(run_solver)(const struct solver_job *job) {
    struct workspace work;
    struct solver solver;
    double began = job->task ? clock_seconds() : 0;
    solver.work = &work;
    load(&solver, job);
    if (job->use) {
        job->use(job->context, &(struct linearisation){&solver, factor_about, resolve_change,
                                                       step_from, follow_enthalpies});
        return true;
    }
    if (job->task && job->task->twins > 0)
        return work_on_team(&solver, job);
    if (job->task && job->system->op->is_harmonic && *sinusoid_steps(job->system, job->vector) > 0)
        return work_on_sinusoid(&solver, job->task);
    if (job->task) {
        double now = clock_seconds();
        return work_on_task(&solver, job->task, now,
                            began + fmax(job->task->seconds, WORK_PER_LOADING * (now - began)));
    }

    struct beginning own = *job->beginning;
    unsigned mode = underflow_to_zero();
    own.fault = solver_begin(&solver, own.time, own.first_snapshot, &own.shortest_time);
    underflow_restore(mode);
    store_checkpoint(&work);
    if (solver_leads(&solver))
        *job->beginning = own;
    return true;
}

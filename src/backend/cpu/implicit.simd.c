// The implicit solver on each core, with a segment in each SIMD lane.
#define REAL_BITS 64

#include "backend/cpu/implicit.h"
#include "backend/cpu/sinusoid_steps.h"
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
    bool going = !solver_leads(solver) ||
                 task_report(task, integration_of(solver)->controller.t,
                             (int64_t)(state.steps - task->state->steps));
    if (solver_leads(solver))
        *task->state = state;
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

#include "driver/scout.h"

#include <string.h>

#include "backend/gpu.h"
#include "base/parallel.h"
#include "driver/placement.h"
#include "driver/validate.h"

static const double PROGRESS_SECONDS = 0.1;

// What all scouts of a simulation share.
struct expedition {
    struct simulation *simulation;
    explorer *explore;
    size_t work_bytes;
    void *context;
    pthread_t thread; // The caller's.
    double began, last_report;
    atomic_llong begun; // Members.
    atomic_bool failed;
};

// A scout with what only this file sees.
struct equipped {
    struct scout scout;
    struct expedition *expedition;
    struct error error;
    struct system own; // A sweep's member. A single run's system is the plan's.
    struct workload workload;
    struct arena backend_arena;
    struct backend *backend;
    struct monitor monitor;
    struct batch batch;
    struct state state;    // Of this one member, for the back end to load.
    bool is_at_checkpoint; // The back end is.
};

static bool is_on_gpu(const struct plan *plan) {
    return plan->device == DEVICE_GPU && !plan->workload.is_sweep;
}

static void show_progress(const struct equipped *self) {
    struct expedition *expedition = self->expedition;
    const struct simulation *simulation = expedition->simulation;
    const struct environment *environment = simulation->plan.environment;
    if (!environment->progress || clock_seconds() < expedition->last_report + PROGRESS_SECONDS)
        return;
    expedition->last_report = clock_seconds();
    double elapsed = expedition->last_report - expedition->began;
    double part = fmin(1, ((double)expedition->begun - 1 + self->scout.progress) /
                              (double)span_size(simulation->state.members));
    environment->progress(environment->progress_context, part,
                          (double)simulation->monitor.steps *
                              (double)simulation->plan.first.mesh.points / elapsed,
                          elapsed * (1 - part) / part);
}

// The monitor's function.
static bool report(void *context, double time) {
    (void)time;
    struct equipped *self = context;
    struct simulation *simulation = self->expedition->simulation;
    bool is_caller = pthread_equal(pthread_self(), self->expedition->thread);
    if (is_caller)
        show_progress(self);
    double steps = (double)self->monitor.steps;
    return simulation_may_go_on(simulation, is_caller) && !self->expedition->failed &&
           steps <= self->scout.most_steps &&
           steps + (double)simulation->monitor.steps <= simulation->most_steps;
}

static void drop_backend(struct equipped *self) {
    if (self->backend)
        self->backend->operations->synchronise(self->backend);
    arena_free(&self->backend_arena);
    self->backend = NULL;
    self->is_at_checkpoint = false;
}

// A GPU's back end remembers a fault, and expects its only member to be loaded once.
static bool return_to_checkpoint(struct equipped *self) {
    static const struct messenger SILENCE = {0};
    struct scout *scout = &self->scout;
    struct plan *plan = &scout->simulation->plan;
    if (is_on_gpu(plan))
        drop_backend(self);
    if (!self->backend)
        self->backend = is_on_gpu(plan) ? gpu_create(&self->workload, &plan->gpu, &plan->gpu_plan,
                                                     &self->backend_arena, &SILENCE)
                                        : host_create(&self->workload, &self->backend_arena);
    if (!self->backend)
        return false;
    self->backend->monitor = &self->monitor;
    self->batch = (struct batch){{scout->member, scout->member + 1}, scout->system};
    self->state.members = self->batch.members;
    scout->found = *scout_kept_state(scout);
    memcpy(self->state.fields, scout_kept_field(scout), self->state.field_bytes);
    return self->backend->operations->load(self->backend, &self->batch, &self->state, false);
}

static bool ignore_piece(void *context, const struct piece *piece) {
    (void)context, (void)piece;
    return true;
}

static enum outcome observe(struct equipped *self) {
    struct scout *scout = &self->scout;
    struct backend *backend = self->backend;
    const struct backend_operations *operations = backend->operations;
    const struct reductions *reductions = operations->capture(backend, 0)
                                              ? operations->reductions(backend, 0, 1, &self->error)
                                              : NULL;
    if (!reductions)
        return FAILED;
    scout->fault = diagnostics_compute(scout->system, reductions, scout->time, &scout->found,
                                       scout->series, 1);
    operations->fields(backend, 0, 1, 1, &(struct receiver){ignore_piece, NULL}, &self->error);
    if (!operations->copy(backend, VECTOR_W, (struct span){0, scout->system->stencil.points},
                          scout->field, false) ||
        failed(&self->error))
        return FAILED;
    return scout->fault.kind == FAULT_NONE ? REACHED : FAULTED;
}

enum outcome scout_look(struct scout *scout, double time) {
    struct equipped *self = (struct equipped *)scout;
    struct simulation *simulation = scout->simulation;
    const struct stepping *stepping = &simulation->plan.stepping;
    if (!self->is_at_checkpoint && !return_to_checkpoint(self))
        return FAILED;
    self->is_at_checkpoint = false;
    self->monitor.steps = 0;
    scout->time = time;
    enum outcome outcome = report(self, time) ? REACHED : STOPPED;
    if (outcome == REACHED && time > scout->kept_time)
        outcome = stepping->method->advance(stepping, self->backend, scout->kept_time, time);
    if (outcome == REACHED || outcome == FAULTED)
        outcome = observe(self);
    simulation->monitor.steps += self->monitor.steps;
    if (outcome != REACHED && outcome != FAULTED &&
        (outcome == FAILED || !((double)self->monitor.steps > scout->most_steps)))
        error_set(&self->error, DIFF1D_STOPPED, "stopped"); // Unless there is a better reason.
    return outcome;
}

void scout_keep(struct scout *scout) {
    struct equipped *self = (struct equipped *)scout;
    memcpy(member_field(&scout->simulation->state, scout->member), scout->field,
           self->state.field_bytes);
    *scout_kept_state(scout) = scout->found;
    scout->kept_time = scout->time;
    self->is_at_checkpoint = true;
}

static bool build(struct equipped *self) {
    struct scout *scout = &self->scout;
    arena_free(&scout->system->arena);
    self->is_at_checkpoint = false;
    struct error *owner = scout->system->arena.error;
    scout->system->arena.error = &self->error;
    bool built = plan_build(&scout->simulation->plan, scout->system, scout->member);
    scout->system->arena.error = owner;
    return built;
}

bool scout_rebuild(struct scout *scout) {
    struct equipped *self = (struct equipped *)scout;
    drop_backend(self);
    if (!build(self))
        return false;
    needs_cover(&self->workload.needs, scout->system);
    return true;
}

void scout_give_up(const struct scout *scout, const struct error *reason) {
    struct lost_members *lost = &scout->simulation->lost;
#pragma omp critical
    if (lost->count++ == 0 || scout->member < lost->first) {
        lost->first = scout->member;
        lost->reason = *reason;
    }
}

void scout_explain(const struct scout *scout, struct error *reason) {
    const struct member_state *kept = scout_kept_state(scout);
    struct failure failure = {scout->member, scout->fault, scout->kept_time,
                              fmax(-kept->lowest, kept->highest)};
    failure_explain(scout->system, &failure, scout->simulation->plan.stepping.schedule.dt, reason);
}

// A host back end for more than one member keeps nothing of one for the next.
static void equip(struct equipped *self, struct expedition *expedition) {
    struct simulation *simulation = expedition->simulation;
    struct plan *plan = &simulation->plan;
    struct scout *scout = &self->scout;
    *self = (struct equipped){.expedition = expedition, .workload = plan->workload};
    self->own = (struct system){.arena.error = &self->error, .threads = 1};
    self->backend_arena.error = &self->error;
    self->monitor = (struct monitor){report, self, 0};
    if (plan->workload.is_sweep) {
        self->workload.members = self->workload.rows = 2;
        self->workload.threads = 1;
    }
    *scout =
        (struct scout){simulation, .system = plan->workload.is_sweep ? &self->own : &plan->first,
                       .arena.error = &self->error};
    size_t bytes = simulation->state.field_bytes;
    self->state = (struct state){.each = &scout->found,
                                 .fields = arena_array(&scout->arena, 1, bytes),
                                 .field_bytes = bytes};
    scout->field = arena_array(&scout->arena, 1, bytes);
    scout->series =
        arena_array(&scout->arena, (size_t)plan->config->model.series_count, sizeof(double));
}

// One thread's scout takes members until none are left.
static void work(void *context, struct span worker) {
    (void)worker;
    struct expedition *expedition = context;
    const struct state *state = &expedition->simulation->state;
    struct equipped self;
    struct scout *scout = &self.scout;
    equip(&self, expedition);
    void *room = arena_array(&scout->arena, expedition->work_bytes, 1);
    while (!failed(&self.error) &&
           (scout->member = state->members.first + expedition->begun++) < state->members.end) {
        scout->kept_time = state->time;
        scout->most_steps = INFINITY;
        scout->progress = 0;
        if (scout_kept_state(scout)->status == FAULT_NONE &&
            (scout->system != &self.own || build(&self)))
            expedition->explore(scout, room, expedition->context);
    }
    drop_backend(&self);
    arena_free(&self.own.arena);
    arena_free(&scout->arena);
    if (failed(&self.error) && !atomic_exchange(&expedition->failed, true))
        *expedition->simulation->arena.error = self.error;
}

bool scout_each(struct simulation *simulation, explorer *explore, size_t work_bytes,
                void *context) {
    struct plan *plan = &simulation->plan;
    struct expedition expedition = {simulation,
                                    explore,
                                    work_bytes,
                                    context,
                                    pthread_self(),
                                    .began = clock_seconds(),
                                    .last_report = clock_seconds()};
    int64_t scouts = min64(plan->threads, span_size(simulation->state.members));
    double bytes =
        (double)scouts * (2 * (double)simulation->state.field_bytes + (double)work_bytes);
    if (!placement_check_memory(plan, bytes))
        return false;
    plan->host_bytes -= bytes;
    parallel_for((int)scouts, (struct span){0, scouts}, 1, work, &expedition);
    simulation->statistics.scouting_steps = (double)simulation->monitor.steps;
    simulation->statistics.scouting_seconds = clock_seconds() - expedition.began;
    return !expedition.failed;
}

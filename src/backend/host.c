#include "backend/host.h"

#include <string.h>

#include "backend/cost.h"
#include "base/machine.h"
#include "base/parallel.h"

// Small snapshots are written thousands at a time; large ones need only two slots to overlap.
enum { SLOTS_BYTES = 8 << 20, MAX_SLOTS = 16384, BATCH_BYTES = 16 << 20, MAX_BATCH = 16384 };

// Implicit steps fill several slots at once, and take a step twice where one group of those ends.
// So a batch is kept small enough for so many.
enum { SLOTS_FOR_DENSE_OUTPUT = 256, FEWEST_MEMBERS_EACH = 8 };

// They work on a batch for so long before its finished rows are written.
static const double SLICE_SECONDS = 0.25;

// Less work than this is not worth waking other threads for.
static const double PARALLEL_SECONDS = 2e-5;

struct host {
    struct backend backend;
    int threads;            // For one member.
    size_t workspace_bytes; // Of each worker.
    char *workspaces;
    struct slots slots;
    struct kernel_state *states;

    const struct batch *batch;
    const struct state *state;
    void *vectors[VECTOR_COUNT]; // Where a run's only member has them. Others keep w in the state.
    double busy_seconds;

    // The operation under way:
    const struct steps *steps;
    const struct row_request *request;
    member_visitor *visit;
    void *visit_context;
    struct bounds time;
    int slot;
    atomic_llong begun; // Members.
    atomic_bool stopped;
};

static int count_workers(const struct workload *workload) {
    bool take_turns =
        workload->host_kernel->is_threaded &&
        threads_for(workload->threads, workload->system->mesh.points) > workload->members;
    return take_turns || workload->is_team ? 1 : (int)min64(workload->threads, workload->members);
}

int host_capacity(const struct workload *workload) {
    const struct system *system = workload->system;
    if (workload->is_team)
        return (int)workload->members;
    size_t each = sizeof *system + workload->needs.bytes + row_bytes(&system->sampling);
    int64_t fitting = min64(MAX_BATCH, (int64_t)(BATCH_BYTES / each));
    int workers = count_workers(workload);
    size_t rows_bytes = (size_t)min64(workload_useful_slots(workload), SLOTS_FOR_DENSE_OUTPUT) *
                        (row_bytes(&system->sampling) + reductions_bytes(&system->sampling));
    if (system->op)
        fitting = min64(fitting, max64((int64_t)FEWEST_MEMBERS_EACH * workers,
                                       (int64_t)(SLOTS_BYTES / rows_bytes)));
    return (int)min64(workload->members, max64(1, fitting / workers) * workers);
}

static size_t lay_out(struct host *host, const struct workload *workload, char *base) {
    const struct sampling *sampling = &workload->system->sampling;
    struct backend *backend = &host->backend;
    backend->workload = workload;
    backend->capacity = host_capacity(workload);
    size_t slot_bytes =
        (size_t)backend->capacity * (row_bytes(sampling) + reductions_bytes(sampling));
    backend->slots = (int)max64(2, min64(min64(workload_useful_slots(workload), MAX_SLOTS),
                                         (int64_t)(SLOTS_BYTES / slot_bytes)));
    backend->workers = count_workers(workload);
    host->threads = backend->workers == 1 && !workload->is_team ? workload->threads : 1;
    host->workspace_bytes =
        (workload->host_kernel->workspace_bytes(workload, host->threads) + 63) / 64 * 64;

    struct carver carver = {base, 0};
    host->workspaces =
        carve(&carver, (size_t)(workload->is_team ? workload->members : backend->workers),
              host->workspace_bytes);
    host->states = carve(&carver, (size_t)backend->capacity, sizeof *host->states);
    host->slots = slots_carve(&carver, sampling, backend->slots, backend->capacity, true);
    return carver.used;
}

double host_bytes(const struct workload *workload) {
    return (double)lay_out(&(struct host){.threads = 0}, workload, NULL);
}

static bool load(struct backend *backend, const struct batch *batch, const struct state *state,
                 bool revisits) {
    (void)revisits; // The fields stay where the state has them.
    struct host *host = (struct host *)backend;
    host->batch = batch;
    host->state = state;
    host->vectors[VECTOR_W] = member_field(state, batch->members.first);
    for (int64_t i = 0; i < span_size(batch->members); i++)
        host->states[i] = member_kernel_state(member_state(state, batch->members.first + i));
    host->time.low = state->time;
    return true;
}

static void *vector_of(const struct host *host, int64_t index) {
    return host->backend.workload->members == 1
               ? host->vectors[VECTOR_W]
               : member_field(host->state, host->batch->members.first + index);
}

static bool unload(struct backend *backend, const struct state *state) {
    const struct host *host = (struct host *)backend;
    if (backend->workload->members == 1 && host->vectors[VECTOR_W] != state->fields)
        memcpy(state->fields, host->vectors[VECTOR_W], state->field_bytes);
    return true;
}

bool task_report(const struct host_task *task, double time, int64_t steps) {
    struct host *host = task->host;
    double start = host->time.low;
    double length = host->time.high - start;
    double before = (double)(task->system - host->batch->systems); // Members that have begun.
    double reached = before * length + (time - start) * host->backend.workers;
    reached /= (double)span_size(host->batch->members);
    if (!backend_report(&host->backend, start + fmax(0, fmin(reached, length)), steps))
        host->stopped = true;
    return !host->stopped;
}

static void *workspace_of(const struct host *host, int worker) {
    return host->workspaces + (size_t)worker * host->workspace_bytes;
}

// A request and a control in one member's own times.
struct own_times {
    struct row_request request;
    struct instant times[MAX_REQUESTED_ROWS];
    struct step_control control;
};

static void take_own_times(struct host_task *task, struct own_times *own) {
    const struct schedule *schedule = task->system->own_schedule;
    struct bounds common = {task->control->start, task->control->end};
    struct span rows = task->request->rows;
    own->request = *task->request;
    own->control = *task->control;
    fit_control_to(task->system, &own->control);
    task->control = &own->control;
    if (!own->request.reports) // It comes from a visitor, who has this member's times.
        return;
    for (int64_t i = 0; i < span_size(rows); i++)
        own->times[i] = schedule_locate(
            schedule, schedule_match(schedule, common, rows.first + i, own->request.times[i].time));
    own->request.times = own->times;
    own->request.next_time = schedule_match(schedule, common, min64(rows.end, schedule->rows - 1),
                                            own->request.next_time);
    task->request = &own->request;
}

static struct host_task task_of(struct host *host, int64_t i, int worker,
                                struct own_times *own_times) {
    const struct workload *workload = host->backend.workload;
    struct host_task task = {
        .workload = workload,
        .system = &host->batch->systems[i],
        .steps = host->steps,
        .request = host->request,
        .control = &workload->control,
        .index = (int)i,
        .seconds = SLICE_SECONDS * host->backend.workers / (double)span_size(host->batch->members),
        .state = &host->states[i],
        .field = member_field(host->state, host->batch->members.first + i),
        .vectors = {vector_of(host, i), host->vectors[VECTOR_CHANGE], host->vectors[VECTOR_SUM]},
        .workspace = workspace_of(host, worker),
        .threads = host->threads,
        .exchange = host->backend.exchange,
        .host = host};
    if (task.system->own_schedule)
        take_own_times(&task, own_times);
    if (task.request && task.request->begins)
        task.state->next_row = task.request->rows.first;
    return task;
}

// It has all the workspaces.
static void advance_team(struct host *host) {
    struct own_times own_times[1 + MAX_TWINS];
    struct host_task tasks[1 + MAX_TWINS];
    int twins = (int)span_size(host->batch->members) - 1;
    for (int i = 0; i <= twins; i++)
        tasks[i] = task_of(host, i, i, &own_times[i]);
    tasks->twins = twins;
    host->backend.workload->host_kernel->advance(tasks);
}

static void advance_member(struct host *host, int64_t i, int worker) {
    const struct workload *workload = host->backend.workload;
    struct own_times own_times;
    struct host_task task = task_of(host, i, worker, &own_times);
    if (task.request
            ? request_is_open(task.request, task.state)
            : task.state->fault.kind == FAULT_NONE && host->time.low <= system_until(task.system))
        workload->host_kernel->advance(&task);
    if (workload->members == 1)
        memcpy(host->vectors, task.vectors, sizeof task.vectors);
    else if (task.vectors[VECTOR_W] != task.field) // The next member needs the workspace.
        memcpy(task.field, task.vectors[VECTOR_W], field_bytes(task.system));
}

static bool report_start(void *context, double time) {
    (void)time;
    const struct host *host = context;
    return backend_report(&host->backend, host->time.low, 0);
}

// The visitor gets a back end of its own, with this worker's workspace.
static void visit_member(struct host *host, int64_t i, int worker) {
    int64_t member = host->batch->members.first + i;
    struct batch batch = {{member, member + 1}, &host->batch->systems[i]};
    struct monitor monitor = {report_start, host, 0};
    struct host alone = {host->backend,
                         host->threads,
                         host->workspace_bytes,
                         workspace_of(host, worker),
                         .states = &host->states[i],
                         .batch = &batch,
                         .state = host->state};
    alone.backend.workers = 1;
    alone.backend.monitor = &monitor;
    if (host->visit(host->visit_context, &alone.backend, batch.systems, member, worker) ==
            STOPPED ||
        !backend_report(&host->backend, host->time.low, monitor.steps))
        host->stopped = true;
}

// Takes a few members at a time, until none are left.
static void work(void *context, struct span worker) {
    struct host *host = context;
    int64_t members = span_size(host->batch->members);
    if (host->backend.workload->is_team) {
        advance_team(host);
        return;
    }
    int64_t few = 1 + members / host->backend.workers / 32;
    for (int64_t first = 0; (first = atomic_fetch_add(&host->begun, few)) < members;)
        for (int64_t i = first; i < min64(first + few, members) && !host->stopped; i++)
            (host->visit ? visit_member : advance_member)(host, i, (int)worker.first);
}

// Does the operation under way to all members, each of which will take about so many steps.
static enum outcome share_members(struct host *host, double steps_each) {
    const struct workload *workload = host->backend.workload;
    int64_t members = span_size(host->batch->members);
    int workers = host->backend.workers;
    double began = clock_seconds();
    bool worth_threads =
        workers > 1 &&
        (double)members * steps_each * cost_step_seconds(workload, 1) > PARALLEL_SECONDS;
    host->begun = 0;
    parallel_for(workers, (struct span){0, worth_threads ? workers : 1}, 1, work, host);
    host->busy_seconds += clock_seconds() - began;
    if (host->stopped)
        return STOPPED;
    for (int64_t i = 0; i < members; i++)
        if (host->states[i].fault.kind == FAULT_NONE)
            return REACHED;
    return FAULTED;
}

static enum outcome advance(struct backend *backend, const struct steps *steps, bool last) {
    (void)last;
    struct host *host = (struct host *)backend;
    const struct workload *workload = backend->workload;
    host->steps = steps;
    host->time = (struct bounds){step_time(steps, 0), step_time(steps, steps->count)};
    return share_members(host,
                         fmax((double)steps->count, workload->steps / (double)workload->rows));
}

static enum outcome integrate(struct backend *backend, struct row_request request, int slot,
                              int64_t *reached) {
    struct host *host = (struct host *)backend;
    slots_serve(&host->slots, &backend->workload->system->sampling, slot, backend->capacity,
                &request);
    host->request = &request;
    host->time.high = request.times[span_size(request.rows) - 1].time;
    enum outcome outcome = share_members(host, backend->workload->steps);
    host->request = NULL;
    *reached = request.rows.end;
    for (int64_t i = 0; i < span_size(host->batch->members); i++)
        *reached = min64(*reached, max64(host->states[i].next_row, request.rows.first));
    if (*reached > request.rows.first)
        host->time.low = request.times[*reached - 1 - request.rows.first].time;
    return outcome;
}

static enum outcome visit_members(struct backend *backend, member_visitor *visit, void *context) {
    struct host *host = (struct host *)backend;
    host->visit = visit;
    host->visit_context = context;
    enum outcome outcome = share_members(host, INFINITY);
    host->visit = NULL;
    return outcome == STOPPED ? STOPPED : REACHED;
}

void host_gather(const struct system *system, const void *field, struct slice slice,
                 struct span entries, void *values) {
    int bytes = system->real_bytes;
    slice.offset = -entries.first;
    if (slice.stride == 1 && slice.scale == 1 && system->sampling.value_bytes == bytes)
        memcpy(values, (const char *)field + (slice.first + entries.first) * bytes,
               (size_t)(span_size(entries) * bytes));
    else
        slice_gather(slice, field_view(system, field), entries, 1, values,
                     system->sampling.value_bytes);
}

struct gathering {
    const struct system *system;
    const void *field;
    struct slice slice;
    char *row;
};

static void gather_entries(void *context, struct span entries) {
    const struct gathering *gathering = context;
    int64_t place = gathering->slice.offset + entries.first;
    if (span_size(entries) > 0)
        host_gather(gathering->system, gathering->field, gathering->slice, entries,
                    gathering->row + place * gathering->system->sampling.value_bytes);
}

void host_reduce(const struct system *system, const void *field, struct kernel_state *state,
                 int threads, struct reductions *reductions) {
    const struct sampling *sampling = &system->sampling;
    struct field_view view = field_view(system, field);
    reductions_clear(reductions, sampling->sample_count);
    reductions->summary = sampling_summarise(sampling, view, system->owned, threads);
    reductions_add(reductions, view, system->owned, &system->stencil, sampling->samples,
                   sampling->sample_count, state);
}

static void capture_members(void *context, struct span indices) {
    const struct host *host = context;
    for (int64_t i = indices.first; i < indices.end; i++) {
        const struct system *system = &host->batch->systems[i];
        const struct sampling *sampling = &system->sampling;
        struct field_view field = field_view(system, vector_of(host, i));
        int64_t place = (int64_t)host->slot * host->backend.capacity + i;

        host_reduce(system, field.w, &host->states[i], host->threads,
                    reductions_at(sampling, host->slots.reductions, place));
        for (const struct slice *slice = sampling->slices;
             slice < sampling->slices + sampling->slice_count; slice++) {
            char *values = host->slots.values[slice->stored];
            if (slice->count > 0)
                parallel_points(
                    host->threads, (struct span){0, slice->count}, gather_entries,
                    &(struct gathering){system, field.w, *slice,
                                        values + place * sampling->sizes[slice->stored] *
                                                     sampling->value_bytes});
        }
    }
}

static bool capture(struct backend *backend, int slot) {
    struct host *host = (struct host *)backend;
    int64_t members = span_size(host->batch->members);
    int threads =
        threads_for(host->backend.workers, members * backend->workload->system->mesh.points);
    host->slot = slot;
    parallel_for(threads, (struct span){0, members}, divide_up(members, threads), capture_members,
                 host);
    return true;
}

static const void *reductions(struct backend *backend, int slot, int rows, struct error *error) {
    (void)rows, (void)error;
    const struct slots *slots = &((struct host *)backend)->slots;
    return slots->reductions + (size_t)slot * slots->reductions_bytes;
}

static void fields(struct backend *backend, int slot, int rows, int members,
                   const struct receiver *receiver, struct error *error) {
    (void)error;
    const struct slots *slots = &((struct host *)backend)->slots;
    for (enum stored stored = 0; stored < STORED_COUNT; stored++) {
        struct block block = {
            {0, rows}, {0, members}, {0, backend->workload->system->sampling.sizes[stored]}};
        if (block_size(block) > 0)
            receiver->take(
                receiver->context,
                &(struct piece){stored, block,
                                slots->values[stored] + (size_t)slot * slots->bytes[stored]});
    }
}

void host_copy(const struct system *system, void *vector, struct span points, void *values,
               bool in) {
    char *place = (char *)vector + points.first * system->real_bytes;
    memcpy(in ? place : values, in ? values : place,
           (size_t)(span_size(points) * system->real_bytes));
}

static bool copy(struct backend *backend, enum vector vector, struct span points, void *values,
                 bool in) {
    host_copy(backend->workload->system, ((struct host *)backend)->vectors[vector], points, values,
              in);
    return true;
}

static bool exchange(struct backend *backend, struct member_copy *copy, bool in) {
    const struct host *host = (struct host *)backend;
    const struct system *system = host->batch->systems;
    host_copy(system, vector_of(host, 0), (struct span){0, system->entries}, copy->vector, in);
    *(in ? host->states : &copy->state) = in ? copy->state : *host->states;
    return true;
}

static double synchronise(struct backend *backend) {
    return ((struct host *)backend)->busy_seconds;
}

static void touch_pages(void *workspace, struct span bytes) {
    for (int64_t i = bytes.first; i < bytes.end; i += 4096)
        ((char *)workspace)[i] = 0;
}

struct backend *host_create(const struct workload *workload, struct arena *arena) {
    static const struct backend_operations OPERATIONS = {
        load,   unload, integrate, advance,       capture,    reductions,
        fields, copy,   exchange,  visit_members, synchronise};
    struct host *host = arena_array(arena, 1, sizeof *host);
    char *memory = host ? arena_aligned(arena, lay_out(host, workload, NULL)) : NULL;
    if (!memory)
        return NULL;
    lay_out(host, workload, memory);
    host->backend.operations = &OPERATIONS;
    host->backend.error = arena->error;

    // Page faults are quicker on all threads now than on some during the first pass.
    int threads = threads_for(host->threads, workload->system->mesh.points);
    if (workload->host_kernel->fills_workspace && field_bytes(workload->system) > 1 << 18)
        parallel_for(threads, (struct span){0, (int64_t)host->workspace_bytes}, 2 << 20,
                     touch_pages, host->workspaces);
    return &host->backend;
}

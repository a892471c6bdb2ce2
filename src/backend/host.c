#include "backend/host.h"

#include <string.h>

#include "backend/cost.h"
#include "base/machine.h"
#include "base/parallel.h"

// Small snapshots are written thousands at a time; large ones need only two slots to overlap.
enum { SLOTS_BYTES = 8 << 20, MAX_SLOTS = 16384, BATCH_BYTES = 16 << 20, MAX_BATCH = 16384 };

// Less work than this is not worth waking other threads for.
static const double PARALLEL_SECONDS = 2e-5;

struct host {
    struct backend backend;
    int workers;            // The threads that each take whole members.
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
    int slot;
    atomic_llong begun; // Members.
    atomic_bool stopped;
};

static int count_workers(const struct workload *workload) {
    bool take_turns =
        workload->host_kernel->is_threaded &&
        threads_for(workload->threads, workload->system->stencil.points) > workload->members;
    return take_turns ? 1 : (int)min64(workload->threads, workload->members);
}

static int threads_each(const struct host *host) {
    return host->workers == 1 ? host->backend.workload->threads : 1;
}

int host_capacity(const struct workload *workload) {
    const struct system *system = workload->system;
    size_t each = sizeof *system + workload->needs.bytes + row_bytes(&system->sampling);
    int64_t fitting = min64(MAX_BATCH, (int64_t)(BATCH_BYTES / each));
    int workers = count_workers(workload);
    return (int)min64(workload->members, max64(1, fitting / workers) * workers);
}

static size_t lay_out(struct host *host, const struct workload *workload, char *base) {
    const struct sampling *sampling = &workload->system->sampling;
    struct backend *backend = &host->backend;
    backend->workload = workload;
    backend->capacity = host_capacity(workload);
    size_t slot_bytes =
        (size_t)backend->capacity * (row_bytes(sampling) + reductions_bytes(sampling));
    backend->slots =
        (int)max64(2, min64(min64(workload->rows, MAX_SLOTS), (int64_t)(SLOTS_BYTES / slot_bytes)));
    host->workers = count_workers(workload);
    host->workspace_bytes =
        (workload->host_kernel->workspace_bytes(workload, threads_each(host)) + 63) / 64 * 64;

    struct carver carver = {base, 0};
    host->workspaces = carve(&carver, (size_t)host->workers, host->workspace_bytes);
    host->states = carve(&carver, (size_t)backend->capacity, sizeof *host->states);
    host->slots = slots_carve(&carver, sampling, backend->slots, backend->capacity, true);
    return carver.used;
}

double host_bytes(const struct workload *workload) {
    return (double)lay_out(&(struct host){.workers = 0}, workload, NULL);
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
    return true;
}

static void *field_of(const struct host *host, int64_t index) {
    return host->backend.workload->members == 1
               ? host->vectors[VECTOR_W]
               : member_field(host->state, host->batch->members.first + index);
}

bool task_report(const struct host_task *task, double time, int64_t steps) {
    struct host *host = task->host;
    double start = step_time(task->steps, 0);
    double length = step_time(task->steps, task->steps->count) - start;
    double before = (double)(task->system - host->batch->systems); // Members that have begun.
    double reached = before * length + (time - start) * host->workers;
    reached /= (double)span_size(host->batch->members);
    if (!backend_report(&host->backend, start + fmin(reached, length), steps))
        host->stopped = true;
    return !host->stopped;
}

static void advance_member(struct host *host, int64_t i, void *workspace) {
    const struct workload *workload = host->backend.workload;
    struct host_task task = {
        .workload = workload,
        .system = &host->batch->systems[i],
        .steps = host->steps,
        .state = &host->states[i],
        .field = member_field(host->state, host->batch->members.first + i),
        .vectors = {field_of(host, i), host->vectors[VECTOR_CHANGE], host->vectors[VECTOR_SUM]},
        .workspace = workspace,
        .threads = threads_each(host),
        .exchange = host->backend.exchange,
        .host = host};
    bool has_ended = workload->is_sweep && step_time(task.steps, 0) > task.system->until;
    if (task.state->fault.kind == FAULT_NONE && !has_ended)
        workload->host_kernel->advance(&task);
    if (workload->members == 1)
        memcpy(host->vectors, task.vectors, sizeof task.vectors);
    else if (task.vectors[VECTOR_W] != task.field) // The next member needs the workspace.
        memcpy(task.field, task.vectors[VECTOR_W], field_bytes(task.system));
}

// Takes a few members at a time, until none are left.
static void work(void *context, struct span worker) {
    struct host *host = context;
    int64_t members = span_size(host->batch->members);
    int64_t few = 1 + members / host->workers / 32;
    for (int64_t first = 0; (first = atomic_fetch_add(&host->begun, few)) < members;)
        for (int64_t i = first; i < min64(first + few, members) && !host->stopped; i++)
            advance_member(host, i,
                           host->workspaces + (size_t)worker.first * host->workspace_bytes);
}

static enum outcome advance(struct backend *backend, const struct steps *steps, bool last) {
    (void)last;
    struct host *host = (struct host *)backend;
    const struct workload *workload = backend->workload;
    int64_t members = span_size(host->batch->members);
    double began = clock_seconds();
    double steps_each = fmax((double)steps->count, workload->steps / (double)workload->rows);
    bool worth_threads =
        host->workers > 1 &&
        (double)members * steps_each * cost_step_seconds(workload, 1) > PARALLEL_SECONDS;

    host->steps = steps;
    host->begun = 0;
    parallel_for(host->workers, (struct span){0, worth_threads ? host->workers : 1}, 1, work, host);
    host->busy_seconds += clock_seconds() - began;
    if (host->stopped)
        return STOPPED;
    for (int64_t i = 0; i < members; i++)
        if (host->states[i].fault.kind == FAULT_NONE)
            return REACHED;
    return FAULTED;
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

static void capture_members(void *context, struct span indices) {
    const struct host *host = context;
    for (int64_t i = indices.first; i < indices.end; i++) {
        const struct system *system = &host->batch->systems[i];
        const struct sampling *sampling = &system->sampling;
        struct field_view field = field_view(system, field_of(host, i));
        int64_t place = (int64_t)host->slot * host->backend.capacity + i;

        struct reductions *reductions = reductions_at(sampling, host->slots.reductions, place);
        reductions_clear(reductions, sampling->sample_count);
        reductions->summary =
            sampling_summarise(sampling, field, system->owned, threads_each(host));
        reductions_add(reductions, field, system->owned, &system->stencil, sampling->samples,
                       sampling->sample_count, &host->states[i]);
        for (const struct slice *slice = sampling->slices;
             slice < sampling->slices + sampling->slice_count; slice++) {
            char *values = host->slots.values[slice->stored];
            if (slice->count > 0)
                parallel_points(
                    threads_each(host), (struct span){0, slice->count}, gather_entries,
                    &(struct gathering){system, field.w, *slice,
                                        values + place * sampling->sizes[slice->stored] *
                                                     sampling->value_bytes});
        }
    }
}

static bool capture(struct backend *backend, int slot) {
    struct host *host = (struct host *)backend;
    int64_t members = span_size(host->batch->members);
    int threads = threads_for(host->workers, members * backend->workload->system->stencil.points);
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

static double synchronise(struct backend *backend) {
    return ((struct host *)backend)->busy_seconds;
}

static void touch_pages(void *workspace, struct span bytes) {
    for (int64_t i = bytes.first; i < bytes.end; i += 4096)
        ((char *)workspace)[i] = 0;
}

struct backend *host_create(const struct workload *workload, struct arena *arena) {
    static const struct backend_operations OPERATIONS = {load,   advance, capture,    reductions,
                                                         fields, copy,    synchronise};
    struct host *host = arena_array(arena, 1, sizeof *host);
    char *memory = host ? arena_aligned(arena, lay_out(host, workload, NULL)) : NULL;
    if (!memory)
        return NULL;
    lay_out(host, workload, memory);
    host->backend.operations = &OPERATIONS;
    host->backend.error = arena->error;

    // Page faults are quicker on all threads now than on some during the first pass.
    int threads = threads_for(threads_each(host), workload->system->stencil.points);
    if (workload->host_kernel->fills_workspace && field_bytes(workload->system) > 1 << 18)
        parallel_for(threads, (struct span){0, (int64_t)host->workspace_bytes}, 2 << 20,
                     touch_pages, host->workspaces);
    return &host->backend;
}

#include "driver/batches.h"

#include "base/parallel.h"

// A multiple of 16 keeps each system aligned.
static size_t arena_bytes(const struct workload *workload) {
    return (workload->needs.bytes / 16 + 1) * 16;
}

double batches_bytes(const struct workload *workload, int capacity) {
    int buffers = workload->is_sweep ? 1 + (workload->members > capacity) : 0;
    return (double)buffers * capacity * (double)(sizeof(struct system) + arena_bytes(workload));
}

static void destroy(void *object) {
    struct batches *batches = object;
    thread_join(&batches->builder);
    for (struct batch_buffer *buffer = batches->buffers; buffer < batches->buffers + 2; buffer++)
        for (int64_t i = 0; buffer->memory && i < batches->size; i++)
            arena_free(&buffer->batch.systems[i].arena);
}

bool batches_create(struct batches *batches, struct arena *arena) {
    const struct workload *workload = batches->backend->workload;
    double size = batches->backend->capacity;
    if (!ranks_reduce(batches->plan->environment->ranks, RANKS_MIN, &size, 1, arena->error))
        return false;
    batches->size = (int64_t)size;
    batches->count = divide_up(workload->members, batches->size);
    batches->next_rows = arena_array(arena, (size_t)batches->count, sizeof(int64_t));
    batches->loaded = &batches->buffers[0];
    batches->spare = &batches->buffers[1];
    for (struct batch_buffer *buffer = batches->buffers; buffer < batches->buffers + 2; buffer++) {
        buffer->index = -1;
        buffer->batch.systems = &batches->plan->first;
        if (!workload->is_sweep)
            continue;
        buffer->batch.systems = arena_array(arena, (size_t)batches->size, sizeof(struct system));
        buffer->memory = arena_array(arena, (size_t)batches->size, arena_bytes(workload));
    }
    return !failed(arena->error) && arena_defer(arena, destroy, batches);
}

static void build_systems(void *context, struct span indices) {
    struct batches *batches = context;
    const struct workload *workload = batches->backend->workload;
    struct batch_buffer *buffer = batches->spare;
    struct error error = {0};
    for (int64_t i = indices.first; i < indices.end && !failed(&error); i++) {
        struct system *system = &buffer->batch.systems[i];
        arena_free(&system->arena);
        system->arena = (struct arena){.error = &error, .buffer_bytes = arena_bytes(workload)};
        system->arena.buffer = buffer->memory + (size_t)i * arena_bytes(workload);
        system->threads = batches->size == 1 ? workload->threads : 1;
        if (!plan_build(batches->plan, batches->state, system, buffer->batch.members.first + i)) {
            critical_enter();
            (void)fail(&batches->error, "%s", error.message);
            critical_leave();
        }
        system->arena.error = NULL; // Nothing is allocated later.
    }
}

// Fills the spare buffer with the batch that its index names. A single run's system is the plan's.
static void build(void *context) {
    struct batches *batches = context;
    const struct workload *workload = batches->backend->workload;
    struct batch_buffer *buffer = batches->spare;
    writer_wait(batches->writer, buffer->snapshots);
    buffer->batch.members = span_piece(batches->state->members, batches->size, buffer->index);
    int64_t count = span_size(buffer->batch.members);
    double began = clock_seconds();
    if (workload->is_sweep)
        parallel_for(workload->threads, (struct span){0, count}, 1 + count / workload->threads / 8,
                     build_systems, batches);
    buffer->seconds = clock_seconds() - began;
}

static bool has_rows_left(const struct batches *batches, int64_t index) {
    const struct schedule *schedule = &batches->plan->stepping.schedule;
    return batches->next_rows[index] < schedule->rows || batches->writer->until < schedule->end ||
           batches->plan->datasets.checkpoint_words > 0 ||
           batches->plan->config->model.stage_count > 0;
}

const struct batch *batches_load(struct batches *batches, int64_t index) {
    static const struct batch EMPTY = {{0, 0}, NULL};
    struct backend *backend = batches->backend;
    int64_t own_count = divide_up(span_size(batches->state->members), batches->size);
    if (index >= own_count || index == batches->loaded->index)
        return index >= own_count ? &EMPTY : &batches->loaded->batch;

    thread_join(&batches->builder);
    struct batch_buffer *next = batches->spare;
    if (next->index != index) {
        next->index = index;
        build(batches);
    }
    // Loading reads these members' state, so the writer must have finished updating it.
    writer_wait(batches->writer, next->snapshots);
    bool revisits = batches->loaded->index >= 0 && has_rows_left(batches, batches->loaded->index);
    if (failed(&batches->error))
        *backend->error = batches->error;
    double began = clock_seconds();
    if (failed(backend->error) ||
        !backend->operations->load(backend, &next->batch, batches->state, revisits))
        return NULL;
    next->seconds += batches->count > 1 ? clock_seconds() - began : 0;

    batches->spare = batches->loaded;
    batches->spare->snapshots = batches->writer->published;
    batches->loaded = next;
    int64_t following = (index + 1) % own_count;
    if (batches->plan->device == DEVICE_GPU && following != index &&
        following != batches->spare->index && has_rows_left(batches, following)) {
        batches->spare->index = following;
        if (!thread_start(&batches->builder, build, batches, backend->error))
            return NULL;
    }
    return &next->batch;
}

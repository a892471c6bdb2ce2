#include "driver/batches.h"

#include "base/parallel.h"

// A multiple of 16 keeps each system aligned. A system of over 1 MB allocates for itself, which is
// cheap beside building it.
static size_t buffer_bytes(const struct workload *workload) {
    return (size_t)min64((int64_t)workload->needs.bytes / 16 + 1, 1 << 16) * 16;
}

double batches_bytes(const struct workload *workload, int capacity) {
    if (!workload->is_sweep)
        return 0;
    return (workload->members > capacity ? 2.0 : 1.0) * capacity *
           (double)(sizeof(struct system) + workload->needs.bytes);
}

bool batches_create(struct batches *batches, struct arena *arena) {
    const struct workload *workload = batches->backend->workload;
    double size = batches->backend->capacity;
    if (!ranks_reduce(batches->plan->environment->ranks, RANKS_MIN, &size, 1, arena->error))
        return false;
    batches->size = (int64_t)size;
    batches->count = divide_up(workload->members, batches->size);
    batches->loaded = &batches->buffers[0];
    batches->spare = &batches->buffers[1];
    for (struct batch_buffer *buffer = batches->buffers; buffer < batches->buffers + 2; buffer++) {
        buffer->index = -1;
        buffer->batch.systems = &batches->plan->first;
        if (!workload->is_sweep)
            continue;
        buffer->batch.systems = arena_array(arena, (size_t)batches->size, sizeof(struct system));
        buffer->memory = arena_array(arena, (size_t)batches->size, buffer_bytes(workload));
    }
    return !failed(arena->error);
}

static void build_systems(void *context, struct span indices, int thread) {
    (void)thread;
    struct batches *batches = context;
    const struct workload *workload = batches->backend->workload;
    struct batch_buffer *buffer = batches->spare;
    struct error error = {0};
    for (int64_t i = indices.first; i < indices.end && !failed(&error); i++) {
        struct system *system = &buffer->batch.systems[i];
        arena_free(&system->arena);
        system->arena = (struct arena){
            NULL, &error, .buffer = buffer->memory + (size_t)i * buffer_bytes(workload),
            .buffer_bytes = buffer_bytes(workload)};
        system->threads = batches->size == 1 ? workload->threads : 1;
        if (!plan_build(batches->plan, system, buffer->batch.members.first + i)) {
#pragma omp critical
            (void)fail(&batches->error, "%s", error.message);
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
    if (workload->is_sweep)
        parallel_for(workload->threads, (struct span){0, count}, 1 + count / workload->threads / 8,
                     build_systems, batches);
}

const struct batch *batches_load(struct batches *batches, int64_t index, bool last_turn) {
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
    if (failed(&batches->error))
        *backend->error = batches->error;
    if (failed(backend->error) ||
        !backend->operations->load(backend, &next->batch, batches->state, index == 0 || !last_turn))
        return NULL;

    batches->spare = batches->loaded;
    batches->spare->snapshots = batches->writer->published;
    batches->loaded = next;
    int64_t following = (index + 1) % own_count;
    if (batches->plan->device == DEVICE_GPU && following != index &&
        following != batches->spare->index && !(last_turn && following == 0)) {
        batches->spare->index = following;
        if (!thread_start(&batches->builder, build, batches, backend->error))
            return NULL;
    }
    return &next->batch;
}

void batches_destroy(struct batches *batches) {
    thread_join(&batches->builder);
    for (struct batch_buffer *buffer = batches->buffers; buffer < batches->buffers + 2; buffer++)
        for (int64_t i = 0; buffer->memory && buffer->batch.systems && i < batches->size; i++)
            arena_free(&buffer->batch.systems[i].arena);
}

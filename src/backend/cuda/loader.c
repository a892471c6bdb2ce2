#include "backend/cuda/loader.h"

#include <string.h>

#include "base/parallel.h"
#include "discretize/coefficients.h"

// In place of an enum coefficient.
enum { FIELD = -1, RECORD = -2 };

enum { UPLOAD_PIECE_BYTES = 16 << 20 };

void loader_create(struct loader *loader, const struct engine *engine) {
    struct arena *arena = engine->arena;
    size_t members = (size_t)engine->plan.members;
    *loader = (struct loader){
        engine, cuda_pinned(gpu_staging_bytes(&engine->plan, engine->backend.workload), arena),
        cuda_event(cudaEventDisableTiming, arena),
        .order = arena_array(arena, members, sizeof(int)),
        .windows = arena_array(arena, members, sizeof(struct window))};
    if (members > 1 ||
        field_bytes(engine->backend.workload->system) < 8 * (size_t)UPLOAD_PIECE_BYTES)
        return;
    loader->pieces = cuda_pinned(2 * (size_t)UPLOAD_PIECE_BYTES, arena);
    for (int i = 0; i < 2; i++)
        loader->sent[i] = cuda_event(cudaEventDisableTiming, arena);
}

// Puts members with one signature next to each other, so that one launch serves them.
static void group_members(struct loader *loader, const struct batch *batch) {
    const struct engine *engine = loader->engine;
    int count = (int)span_size(batch->members);
    int *order = loader->order;
    for (int i = 0; i < count; i++)
        order[i] = i;

    loader->window_count = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        const struct system *system = &batch->systems[order[first]];
        for (int i = first; i < count; i++) {
            int index = order[i];
            if (batch->systems[index].signature != system->signature)
                continue;
            order[i] = order[end];
            order[end++] = index;
        }
        loader->windows[loader->window_count++] =
            (struct window){*engine->streams, engine->memory.arrays, .points = {0, system->entries},
                            .members = {first, end}, .system = system};
    }
}

// One array of a batch on its way up.
struct upload {
    const struct loader *loader;
    const struct batch *batch;
    const struct state *state;
    int which;
    size_t bytes; // Of each member.
    char *staged;
};

static const void *source_of(const struct upload *upload, int index) {
    return upload->which == FIELD
               ? member_field(upload->state, upload->batch->members.first + index)
               : upload->batch->systems[index].kernel_arrays[upload->which];
}

static void stage(void *context, struct span places) {
    const struct upload *upload = context;
    for (int place = (int)places.first; place < places.end; place++) {
        int index = upload->loader->order[place];
        char *to = upload->staged + (size_t)place * upload->bytes;
        if (upload->which == RECORD)
            engine_describe(upload->loader->engine, place, index, &upload->batch->systems[index],
                            member_state(upload->state, upload->batch->members.first + index), to);
        else if (source_of(upload, index))
            memcpy(to, source_of(upload, index), upload->bytes);
    }
}

struct copying {
    char *to;
    const char *from;
};

static void copy_bytes(void *context, struct span bytes) {
    const struct copying *copying = context;
    memcpy(copying->to + bytes.first, copying->from + bytes.first, (size_t)span_size(bytes));
}

// CUDA copies pageable memory on one thread, which is slower than the link. So all the threads fill
// one pinned buffer while the other goes up.
static bool upload_in_pieces(const struct loader *loader, char *to, const char *from,
                             int64_t bytes) {
    const struct engine *engine = loader->engine;
    struct error *error = engine->backend.error;
    for (int64_t index = 0; index * UPLOAD_PIECE_BYTES < bytes; index++) {
        struct span piece = span_piece((struct span){0, bytes}, UPLOAD_PIECE_BYTES, index);
        struct copying copying = {loader->pieces + index % 2 * UPLOAD_PIECE_BYTES,
                                  from + piece.first};
        if (!CUDA(error, cudaEventSynchronize(loader->sent[index % 2])))
            return false;
        parallel_points(engine->backend.workload->threads, (struct span){0, span_size(piece)},
                        copy_bytes, &copying);
        if (!CUDA(error, cudaMemcpyAsync(to + piece.first, copying.to, (size_t)span_size(piece),
                                         cudaMemcpyHostToDevice, *engine->streams)) ||
            !CUDA(error, cudaEventRecord(loader->sent[index % 2], *engine->streams)))
            return false;
    }
    return true;
}

// The arrays of a lone member may be huge, and are not staged whole.
static bool upload_array(struct upload upload, struct carver *staging, void *to) {
    const struct engine *engine = upload.loader->engine;
    int64_t count = span_size(upload.batch->members);
    if (engine->plan.members == 1 && upload.which != RECORD)
        return !source_of(&upload, 0) ||
               (upload.loader->pieces
                    ? upload_in_pieces(upload.loader, to, source_of(&upload, 0),
                                       (int64_t)upload.bytes)
                    : engine_copy(engine, to, source_of(&upload, 0), upload.bytes));

    int threads = threads_for(engine->backend.workload->threads, count * (int64_t)upload.bytes / 8);
    upload.staged = carve(staging, (size_t)count, upload.bytes);
    parallel_for(threads, (struct span){0, count}, divide_up(count, threads), stage, &upload);
    return CUDA(engine->backend.error,
                cudaMemcpyAsync(to, upload.staged, (size_t)count * upload.bytes,
                                cudaMemcpyHostToDevice, *engine->streams));
}

static char *parked_field(const struct loader *loader, const struct state *state, int64_t member) {
    return loader->engine->memory.parked +
           (size_t)(member - state->members.first) * state->field_bytes;
}

// Copies the loaded fields to an array that has them in the order of their members, or `in` from
// it.
static bool move_fields(const struct loader *loader, char *array, size_t bytes, bool in) {
    const struct engine *engine = loader->engine;
    for (const struct window *window = loader->windows;
         window < loader->windows + loader->window_count; window++) {
        const int *order = loader->order + window->members.first;
        for (int64_t first = 0, end = 1; first < span_size(window->members); first = end++) {
            while (end < span_size(window->members) && order[end] == order[end - 1] + 1)
                end++;
            char *loaded = window_field(window) + (size_t)first * bytes;
            char *kept = array + (size_t)order[first] * bytes;
            if (!CUDA(engine->backend.error, cudaMemcpyAsync(in ? loaded : kept, in ? kept : loaded,
                                                             (size_t)(end - first) * bytes,
                                                             cudaMemcpyDefault, *engine->streams)))
                return false;
        }
    }
    return true;
}

static bool return_fields(const struct loader *loader, const struct state *state) {
    return move_fields(loader, member_field(state, loader->members.first), state->field_bytes,
                       false) &&
           CUDA(loader->engine->backend.error, cudaStreamSynchronize(*loader->engine->streams));
}

// Parks the loaded fields on the GPU if there is room, and otherwise returns them to the state.
static bool keep_fields(const struct loader *loader, const struct state *state) {
    return loader->engine->plan.parks
               ? move_fields(loader, parked_field(loader, state, loader->members.first),
                             state->field_bytes, false)
               : return_fields(loader, state);
}

bool loader_unload(const struct loader *loader, const struct state *state) {
    size_t parked = (size_t)max64(0, loader->parked_end - state->members.first);
    return engine_copy(loader->engine, state->fields, loader->engine->memory.parked,
                       parked * state->field_bytes) &&
           return_fields(loader, state);
}

bool loader_load(struct loader *loader, const struct batch *batch, const struct state *state,
                 bool revisits) {
    const struct engine *engine = loader->engine;
    const struct gpu_memory *memory = &engine->memory;
    const struct system *system = engine->backend.workload->system;
    struct error *error = engine->backend.error;
    if (revisits && !keep_fields(loader, state))
        return false;
    if (revisits && engine->plan.parks)
        loader->parked_end = max64(loader->parked_end, loader->members.end);
    if (!CUDA(error, cudaEventSynchronize(loader->uploaded)))
        return false;

    loader->members = batch->members;
    group_members(loader, batch);
    struct carver staging = {loader->staging, 0};
    struct upload upload = {loader, batch, state, RECORD, .bytes = (size_t)memory->records.pitch};
    upload_array(upload, &staging, memory->records.first);
    for (upload.which = 0; upload.which < ARRAY_COUNT && !failed(error); upload.which++) {
        upload.bytes = (size_t)(system->stencil.points * coefficient_bytes(system, upload.which));
        if (memory->arrays->coefficients[upload.which])
            upload_array(upload, &staging, memory->arrays->coefficients[upload.which]);
    }

    char *field = memory->arrays->vectors[0][VECTOR_W];
    upload.which = FIELD;
    upload.bytes = field_bytes(system);
    if (batch->members.first < loader->parked_end)
        move_fields(loader, parked_field(loader, state, batch->members.first), upload.bytes, true);
    else
        upload_array(upload, &staging, field);
    return !failed(error) && CUDA(error, cudaEventRecord(loader->uploaded, *engine->streams));
}

// The back end for a field that is too large for the GPU. The field lives on the host, pinned, and
// passes through the GPU in chunks (see chunks.h). Chunks take turns on a few streams, so that one
// goes up and one comes down while others are computed.
#include <string.h>

#include "backend/chunks.h"
#include "backend/cuda/jumps.h"
#include "backend/host.h"
#include "backend/zero_copy.h"
#include "base/machine.h"
#include "discretize/coefficients.h"

struct streamed {
    struct engine engine;
    const struct system *system;
    const struct messenger *messenger;
    char *field;
    struct zero_copy snapshot;
    struct window windows[GPU_STREAMS];
    cudaEvent_t uploaded[GPU_STREAMS], finished[GPU_STREAMS];
    void *reductions; // On the host: one for each slot, then one for each stream.
    void *record;     // Room to describe the member in.
    int reduced;      // So many streams' reductions describe the field as it is now.
    struct fault fault;
    double busy_seconds;

    // The pass under way:
    struct steps part;
    bool reduces;
};

static void unpin(void *array) {
    cudaHostUnregister(array);
}

// Pageable memory gives the same result, but its copies overlap with nothing.
static void pin_arrays(struct streamed *streamed) {
    const struct system *system = streamed->system;
    bool all_pinned = true;
    for (int i = 0; i <= ARRAY_COUNT; i++) {
        void *array = i < ARRAY_COUNT ? (void *)system->kernel_arrays[i] : streamed->field;
        int bytes = i < ARRAY_COUNT ? coefficient_bytes(system, i) : system->real_bytes;
        size_t size = (size_t)(system->stencil.points * bytes);
        if (array)
            all_pinned &= cudaHostRegister(array, size, cudaHostRegisterDefault) == cudaSuccess &&
                          arena_defer(streamed->engine.arena, unpin, array);
    }
    if (!all_pinned)
        warn(streamed->messenger,
             "could not pin the field in host memory (%s), so streaming will be slower",
             cudaGetErrorString(cudaGetLastError()));
}

static bool load(struct backend *backend, const struct batch *batch, const struct state *state,
                 bool revisits) {
    (void)batch, (void)revisits; // There is only one member.
    struct streamed *streamed = (struct streamed *)backend;
    const struct engine *engine = &streamed->engine;
    streamed->snapshot.field = streamed->field = state->fields;
    pin_arrays(streamed);
    engine_describe(engine, 0, 0, streamed->system, state->each, streamed->record);
    return engine_copy(engine, engine->memory.records.first, streamed->record,
                       (size_t)engine->memory.records.pitch);
}

static int stream_of(const struct streamed *streamed, int64_t chunk) {
    return (int)(chunk % streamed->engine.plan.streams);
}

// The work of the pass before this point, counted in steps of the whole field.
static int64_t steps_before(const struct streamed *streamed, int64_t point) {
    return streamed->part.count * point / streamed->system->stencil.points;
}

static bool report(const struct streamed *streamed, const struct chunk *chunk) {
    int64_t done = steps_before(streamed, chunk->keep.first);
    return backend_report(&streamed->engine.backend, step_time(&streamed->part, done), 0);
}

// `seam` is NULL for a coefficient array, which no pass changes.
static bool upload_array(const struct streamed *streamed, const struct chunk *chunk, char *to,
                         const char *from, const char *seam, int64_t bytes) {
    cudaStream_t stream = streamed->engine.streams[stream_of(streamed, chunk->index)];
    for (const struct chunk_copy *copy = chunk->copies; copy < chunk->copies + chunk->copy_count;
         copy++) {
        const char *source = copy->from_seam && seam ? seam : from;
        if (!CUDA(streamed->engine.backend.error,
                  cudaMemcpyAsync(to + copy->to * bytes, source + copy->from * bytes,
                                  (size_t)(copy->count * bytes), cudaMemcpyDefault, stream)))
            return false;
    }
    return true;
}

// Makes a chunk's stream wait until another chunk has been uploaded.
static bool follow_upload(const struct streamed *streamed, int64_t chunk, int64_t other) {
    return CUDA(streamed->engine.backend.error,
                cudaStreamWaitEvent(streamed->engine.streams[stream_of(streamed, chunk)],
                                    streamed->uploaded[stream_of(streamed, other)], 0));
}

static bool upload(void *context, const struct chunk *chunk) {
    struct streamed *streamed = context;
    const struct engine *engine = &streamed->engine;
    const struct system *system = streamed->system;
    struct error *error = engine->backend.error;
    int index = stream_of(streamed, chunk->index);
    const struct gpu_arrays *arrays = &engine->memory.arrays[index];
    streamed->windows[index] =
        (struct window){engine->streams[index], arrays, .points = chunk->window, .members = {0, 1},
                        .system = system};

    if (!CUDA(error, cudaEventSynchronize(streamed->finished[index])) || !report(streamed, chunk))
        return false;
    if (chunk->index > 0)
        follow_upload(streamed, chunk->index, chunk->index - 1);
    if (chunk->seam > 0)
        CUDA(error, cudaMemcpyAsync(engine->memory.seam, streamed->field,
                                    (size_t)(chunk->seam * system->real_bytes),
                                    cudaMemcpyHostToDevice, engine->streams[index]));
    upload_array(streamed, chunk, arrays->vectors[0][VECTOR_W], streamed->field,
                 engine->memory.seam, system->real_bytes);
    for (int i = 0; i < (streamed->reduces ? ARRAY_COUNT : FIRST_DIAGNOSTIC_ARRAY); i++)
        if (arrays->coefficients[i])
            upload_array(streamed, chunk, arrays->coefficients[i], system->kernel_arrays[i], NULL,
                         coefficient_bytes(system, i));
    return !failed(error) &&
           CUDA(error, cudaEventRecord(streamed->uploaded[index], engine->streams[index]));
}

// Each launch produces only what the steps still to come will need, which halves the halo's cost.
static bool compute(void *context, const struct chunk *chunk) {
    struct streamed *streamed = context;
    struct engine *engine = &streamed->engine;
    int index = stream_of(streamed, chunk->index);
    struct window *window = &streamed->windows[index];
    int64_t depth = engine_layout(engine, window).depth;
    for (int64_t done = 0; done < streamed->part.count; done += depth) {
        struct steps part = steps_part(&streamed->part, done, depth);
        struct span produce = span_widen(&streamed->system->stencil, chunk->keep,
                                         streamed->part.count - done - part.count);
        if (!engine_step(engine, window, &part, produce, chunk->keep))
            return false;
    }
    engine->backend.monitor->steps +=
        steps_before(streamed, chunk->keep.end) - steps_before(streamed, chunk->keep.first);
    return !streamed->reduces ||
           engine_snapshot(engine, window, chunk->keep, chunk->index < engine->plan.streams, index);
}

static bool wait_for_writer(struct streamed *streamed, const struct chunk *chunk) {
    double began = clock_seconds();
    bool going = true;
    while (going && !zero_copy_wait(&streamed->snapshot, chunk->keep.end))
        going = report(streamed, chunk);
    streamed->busy_seconds -= clock_seconds() - began;
    return going;
}

static bool download(void *context, const struct chunk *chunk) {
    struct streamed *streamed = context;
    struct error *error = streamed->engine.backend.error;
    int index = stream_of(streamed, chunk->index);
    const struct window *window = &streamed->windows[index];
    int64_t bytes = streamed->system->real_bytes;
    if (streamed->part.count > 0) {
        if (!wait_for_writer(streamed, chunk) ||
            (!chunk->last && !follow_upload(streamed, chunk->index, chunk->index + 1)))
            return false;
        CUDA(error, cudaMemcpyAsync(streamed->field + chunk->keep.first * bytes,
                                    window_field(window) +
                                        (chunk->keep.first - chunk->window.first) * bytes,
                                    (size_t)(span_size(chunk->keep) * bytes),
                                    cudaMemcpyDeviceToHost, window->stream));
    }
    return !failed(error) &&
           CUDA(error, cudaEventRecord(streamed->finished[index], window->stream));
}

// A pass ends with every stream idle, so passes need no ordering among themselves.
static bool end_pass(struct streamed *streamed, int64_t chunks) {
    const struct engine *engine = &streamed->engine;
    for (int i = 0; i < engine->plan.streams; i++)
        CUDA(engine->backend.error, cudaEventSynchronize(streamed->finished[i]));
    streamed->reduced = streamed->reduces ? (int)min64(chunks, engine->plan.streams) : 0;
    return !failed(engine->backend.error);
}

static enum outcome run_pass(struct streamed *streamed, struct steps part, bool reduces) {
    static const struct chunk_steps STEPS = {upload, compute, download};
    const struct engine *engine = &streamed->engine;
    const struct stencil *stencil = &streamed->system->stencil;
    struct error *error = engine->backend.error;
    double began = clock_seconds();
    streamed->part = part;
    streamed->reduces = reduces;
    if (!chunks_pass(stencil, engine->plan.kept, part.count, &STEPS, streamed))
        return failed(error) ? FAILED : STOPPED;

    end_pass(streamed, divide_up(stencil->points, engine->plan.kept));
    if (variant_checks_stability(stencil->variant))
        engine_copy(engine, &streamed->fault, &record_at(engine->memory.records, 0)->state.fault,
                    sizeof streamed->fault);
    streamed->busy_seconds += clock_seconds() - began;
    return failed(error) ? FAILED : REACHED;
}

// A jump's chunks are branches of its tree, and have no halos. The first pass reduces each, and the
// second solves it. A pass with no steps brings no field back.
static bool jump_pass(struct streamed *streamed, const struct jump *whole, struct jump_nodes top,
                      int64_t chunk_tiles, bool solves) {
    const struct engine *engine = &streamed->engine;
    int64_t chunks = divide_up(span_size(whole->own), chunk_tiles);
    streamed->part.count = solves;
    for (int64_t index = 0; index < chunks; index++) {
        struct jump jump = *whole;
        jump.own = span_piece(whole->own, chunk_tiles, index);
        struct span points = span_shift(jump_points_of(&jump, jump.own), -jump.origin);
        struct chunk chunk = {index, true, points, points, .copy_count = 1};
        chunk.copies[0] = (struct chunk_copy){.from = points.first, .count = span_size(points)};
        struct jump_nodes part = {top.nodes + index * chunk_tiles / top.tiles_each * POLES,
                                  divide_up(span_size(jump.own), top.tiles_each), top.tiles_each,
                                  top.simd};
        int stream = stream_of(streamed, index);
        const struct window *window = &streamed->windows[stream];

        if (!upload(streamed, &chunk) || !jump_reduce(engine, window, &jump, top.tiles_each) ||
            !(solves ? jump_finish(engine, window, &jump, part) : jump_fetch(engine, window, part)))
            return false;
        if ((streamed->reduces &&
             !engine_snapshot(engine, window, points, index < engine->plan.streams, stream)) ||
            !download(streamed, &chunk))
            return false;
    }
    return end_pass(streamed, chunks);
}

static enum outcome take_jump(struct streamed *streamed, const struct steps *steps, bool last) {
    const struct engine *engine = &streamed->engine;
    const struct jump *jump = steps->jump;
    double began = clock_seconds();
    int64_t chunk_tiles = 1;
    while (2 * chunk_tiles * jump->length < engine->plan.points)
        chunk_tiles *= 2;
    int64_t tiles_each = min64(chunk_tiles, jump_widest_branch(engine->backend.exchange));
    struct jump_nodes top;

    streamed->part = *steps;
    streamed->reduces = false;
    // The other streams follow the first chunk's upload, and so see the tables.
    struct window first = {*engine->streams, engine->memory.arrays, .members = {0, 1},
                           .system = streamed->system};
    bool going = jump_top_nodes(&streamed->engine, jump, tiles_each, &top) &&
                 jump_prepare(engine, &first, jump) &&
                 jump_pass(streamed, jump, top, chunk_tiles, false) &&
                 jump_solve_on_host(engine, jump, top);
    streamed->reduces = last;
    if (!going || !jump_pass(streamed, jump, top, chunk_tiles, true))
        return failed(engine->backend.error) ? FAILED : STOPPED;
    streamed->busy_seconds += clock_seconds() - began;
    engine->backend.monitor->steps += POLES;
    return REACHED;
}

static enum outcome advance(struct backend *backend, const struct steps *given, bool last) {
    struct streamed *streamed = (struct streamed *)backend;
    last &= !backend->workload->searches_alone; // Which may go back, and needs the flux integrals.
    if (given->jump)
        return take_jump(streamed, given, last);
    struct steps steps = *given;
    enum outcome outcome = engine_upload_weights(&streamed->engine, &steps) ? REACHED : FAILED;

    // The passes have equal depths, since a short last one would be all copying.
    int64_t depth = divide_up(steps.count, divide_up(steps.count, streamed->engine.plan.depth));
    for (int64_t done = 0; done < steps.count && outcome == REACHED; done += depth)
        outcome = streamed->fault.kind != FAULT_NONE
                      ? FAULTED
                      : run_pass(streamed, steps_part(&steps, done, depth),
                                 last && done + depth >= steps.count);
    return outcome;
}

static bool capture(struct backend *backend, int slot) {
    struct streamed *streamed = (struct streamed *)backend;
    const struct engine *engine = &streamed->engine;
    const struct sampling *sampling = &streamed->system->sampling;
    struct reductions *parts = reductions_at(sampling, streamed->reductions, backend->slots);
    struct steps none = {.origin = step_time(&streamed->part, streamed->part.count)};
    if (!streamed->reduced && run_pass(streamed, none, true) != REACHED)
        return false;
    if (!engine_copy(engine, parts, engine->memory.slots.reductions,
                     (size_t)engine->plan.streams * reductions_bytes(sampling)))
        return false;

    struct reductions *whole = reductions_at(sampling, streamed->reductions, slot);
    memcpy(whole, parts, reductions_bytes(sampling));
    for (int i = 1; i < streamed->reduced; i++)
        reductions_merge(sampling, whole, reductions_at(sampling, parts, i));
    streamed->reduced = 0;
    whole->fault = streamed->fault; // A stream may have read it while another was writing it.
    if (row_bytes(sampling) > 0)
        zero_copy_begin(&streamed->snapshot);
    return true;
}

static const void *reductions(struct backend *backend, int slot, int rows, struct error *error) {
    (void)rows, (void)error;
    const struct streamed *streamed = (struct streamed *)backend;
    return reductions_at(&streamed->system->sampling, streamed->reductions, slot);
}

static void fields(struct backend *backend, int slot, int rows, int members,
                   const struct receiver *receiver, struct error *error) {
    (void)slot, (void)rows, (void)members, (void)error;
    zero_copy_deliver(&((struct streamed *)backend)->snapshot, receiver);
}

// An expansion is never cut into passes here, so there is only w.
static bool copy(struct backend *backend, enum vector vector, struct span points, void *values,
                 bool in) {
    (void)vector;
    const struct streamed *streamed = (struct streamed *)backend;
    host_copy(streamed->system, streamed->field, points, values, in);
    return true;
}

// The field is the state's own.
static bool unload(struct backend *backend, const struct state *state) {
    (void)backend, (void)state;
    return true;
}

// The writer must have finished with the field.
static bool exchange(struct backend *backend, struct member_copy *own, bool in) {
    struct streamed *streamed = (struct streamed *)backend;
    if (in)
        streamed->fault = own->state.fault;
    return copy(backend, VECTOR_W, (struct span){0, streamed->system->entries}, own->vector, in) &&
           engine_exchange_state(&streamed->engine, streamed->system, &own->state, in);
}

static double synchronise(struct backend *backend) {
    const struct streamed *streamed = (struct streamed *)backend;
    for (int i = 0; i < streamed->engine.plan.streams; i++)
        CUDA(backend->error, cudaStreamSynchronize(streamed->engine.streams[i]));
    return streamed->busy_seconds;
}

struct backend *streamed_create(const struct engine *given, const struct messenger *messenger) {
    static const struct backend_operations OPERATIONS = {
        load,       unload, NULL, advance,  capture,
        reductions, fields, copy, exchange, .synchronise = synchronise};
    struct arena *arena = given->arena;
    struct streamed *streamed = arena_array(arena, 1, sizeof *streamed);
    if (!streamed || !engine_open(&streamed->engine, given))
        return NULL;
    struct engine *engine = &streamed->engine;
    engine->backend.operations = &OPERATIONS;
    streamed->system = engine->backend.workload->system;
    streamed->messenger = messenger;
    streamed->record = arena_array(arena, 1, (size_t)engine->memory.records.pitch);
    streamed->reductions = arena_array(arena, (size_t)engine->plan.slots + GPU_STREAMS,
                                       reductions_bytes(&streamed->system->sampling));
    for (int i = 0; i < engine->plan.streams; i++) {
        streamed->uploaded[i] = cuda_event(cudaEventDisableTiming, arena);
        streamed->finished[i] = cuda_event(cudaEventDisableTiming, arena);
    }
    zero_copy_create(&streamed->snapshot, streamed->system, arena);
    return failed(arena->error) ? NULL : &engine->backend;
}

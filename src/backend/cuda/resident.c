// The back end for fields that live on the GPU. Kernels run on one stream, and leave each snapshot
// in a slot of device memory, marked by an event. The writer's thread has a copy stream wait for
// that event, and draws the snapshot through a few pinned buffers while the next kernels run.
#include "backend/cuda/jumps.h"
#include "backend/cuda/loader.h"
#include "backend/cuda/throttle.h"

enum { GROUP_LAUNCHES = 64 };
static const double GROUP_SECONDS = 0.02;

struct resident {
    struct engine engine;
    struct loader loader;
    struct throttle throttle;
    cudaEvent_t captured[MAX_GPU_SLOTS];
    double row_time; // Of the latest row that implicit steps have completed.

    // The writer thread's:
    cudaStream_t copy_stream;
    char *pinned; // PIECES buffers, and then the reductions that the writer has in hand.
    size_t piece_bytes;
    cudaEvent_t copied[PIECES];
};

// Waits for the GPU, before another member takes the place of the only one.
static bool forget_faults(struct resident *resident) {
    bool drained = throttle_drain(&resident->throttle);
    resident->throttle.latest.fault.kind = FAULT_NONE;
    return drained;
}

static bool load(struct backend *backend, const struct batch *batch, const struct state *state,
                 bool revisits) {
    struct resident *resident = (struct resident *)backend;
    resident->row_time = state->time;
    if (backend->capacity == 1 && !forget_faults(resident))
        return false;
    return CUDA(backend->error, cudaSetDevice(resident->engine.gpu.index)) &&
           loader_load(&resident->loader, batch, state, revisits);
}

static bool unload(struct backend *backend, const struct state *state) {
    struct resident *resident = (struct resident *)backend;
    return throttle_drain(&resident->throttle) && loader_unload(&resident->loader, state);
}

// The launches are only queued.
static enum outcome queue_steps(struct resident *resident, struct window *window,
                                const struct steps *steps) {
    struct engine *engine = &resident->engine;
    struct layout layout = engine_layout(engine, window);
    int64_t members = span_size(window->members);
    double step_seconds =
        gpu_step_seconds(engine->backend.workload, &engine->gpu, window->points.end * members);
    int64_t group =
        layout.depth *
        min64(GROUP_LAUNCHES, 1 + (int64_t)(GROUP_SECONDS / step_seconds) / layout.depth);

    for (int64_t first = 0; first < steps->count; first += group) {
        int64_t end = min64(first + group, steps->count);
        if (!throttle_begin(&resident->throttle))
            return FAILED;
        if (resident->throttle.latest.fault.kind != FAULT_NONE)
            return FAULTED;
        if (!backend_report(&engine->backend, step_time(steps, first), (end - first) * members))
            return STOPPED;
        for (int64_t done = first; done < end; done += layout.depth) {
            struct steps part = steps_part(steps, done, layout.depth);
            if (!engine_step(engine, window, &part, window->points, window->points))
                return FAILED;
        }
        if (!throttle_end(&resident->throttle, (double)(end - first) * step_seconds))
            return FAILED;
    }
    return REACHED;
}

// Only the kernel knows how far the members come, so this waits for it. Meanwhile the writer works
// on earlier rows.
static enum outcome integrate(struct backend *backend, struct row_request request, int slot,
                              int64_t *reached) {
    struct resident *resident = (struct resident *)backend;
    struct engine *engine = &resident->engine;
    struct throttle *throttle = &resident->throttle;
    const struct instant *times = request.times;
    slots_serve(&engine->memory.slots, &backend->workload->system->sampling, slot,
                backend->capacity, &request);
    request.times = engine->memory.times;
    bool queued =
        throttle_begin(throttle) &&
        CUDA(backend->error, cudaMemsetAsync(engine->memory.status, 0, sizeof(struct launch_status),
                                             *engine->streams)) &&
        CUDA(backend->error, cudaMemcpyAsync(engine->memory.times, times,
                                             (size_t)span_size(request.rows) * sizeof *times,
                                             cudaMemcpyHostToDevice, *engine->streams));
    for (int i = 0; queued && i < resident->loader.window_count; i++)
        queued = engine_integrate(engine, &resident->loader.windows[i], &request);
    if (!queued || !throttle_end(throttle, 0) || !throttle_drain(throttle))
        return FAILED;

    const struct launch_status *status = &throttle->latest.status;
    *reached = request.rows.end - status->rows_left;
    if (*reached > request.rows.first)
        resident->row_time = times[*reached - 1 - request.rows.first].time;
    if (!backend_report(backend, resident->row_time, (int64_t)status->steps) &&
        status->rows_left > 0)
        return STOPPED;
    return status->can_go_on ? REACHED : FAULTED;
}

static bool jump_with_ranks(struct resident *resident, const struct window *window,
                            const struct jump *jump) {
    struct engine *engine = &resident->engine;
    int64_t tiles_each = engine->backend.exchange->tiles_each;
    struct jump_nodes top;
    return jump_top_nodes(engine, jump, tiles_each, &top) &&
           jump_reduce(engine, window, jump, tiles_each) && jump_fetch(engine, window, top) &&
           throttle_end(&resident->throttle, 0) && throttle_drain(&resident->throttle) &&
           jump_solve_on_host(engine, jump, top) && throttle_begin(&resident->throttle) &&
           jump_finish(engine, window, jump, top);
}

static enum outcome queue_jump(struct resident *resident, const struct window *window,
                               const struct jump *jump) {
    const struct engine *engine = &resident->engine;
    int64_t members = span_size(window->members);
    double seconds = POLES * gpu_step_seconds(engine->backend.workload, &engine->gpu,
                                              window->points.end * members);
    if (!throttle_begin(&resident->throttle))
        return FAILED;
    if (!backend_report(&engine->backend, jump->time.low, POLES * members))
        return STOPPED;
    bool queued = jump_prepare(engine, window, jump) &&
                  (engine->backend.exchange ? jump_with_ranks(resident, window, jump)
                                            : jump_whole(engine, window, jump));
    return queued && throttle_end(&resident->throttle, seconds) ? REACHED : FAILED;
}

static enum outcome advance(struct backend *backend, const struct steps *given, bool last) {
    (void)last;
    struct resident *resident = (struct resident *)backend;
    struct steps steps = *given;
    // New weights must wait for the kernels that read the old ones. The copy would spin to do so.
    if ((steps.weights && !throttle_drain(&resident->throttle)) ||
        !engine_upload_weights(&resident->engine, &steps))
        return FAILED;

    enum outcome outcome = REACHED;
    for (int i = 0; i < resident->loader.window_count && outcome == REACHED; i++) {
        struct window *window = &resident->loader.windows[i];
        if (steps.jump)
            outcome = queue_jump(resident, window, steps.jump);
        else
            outcome = queue_steps(resident, window, &steps);
    }
    return outcome;
}

static bool capture(struct backend *backend, int slot) {
    struct resident *resident = (struct resident *)backend;
    for (int i = 0; i < resident->loader.window_count; i++) {
        const struct window *window = &resident->loader.windows[i];
        if (!engine_snapshot(&resident->engine, window, window->points, true, slot))
            return false;
    }
    return CUDA(backend->error,
                cudaEventRecord(resident->captured[slot], *resident->engine.streams));
}

// Queues a copy into pinned memory, and marks its end with the event of a piece.
static bool fetch(const struct resident *resident, void *to, const void *from, size_t bytes,
                  int64_t piece, struct error *error) {
    return CUDA(error,
                cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, resident->copy_stream)) &&
           CUDA(error, cudaEventRecord(resident->copied[piece % PIECES], resident->copy_stream));
}

static const void *reductions(struct backend *backend, int slot, int rows, struct error *error) {
    const struct resident *resident = (struct resident *)backend;
    const struct slots *slots = &resident->engine.memory.slots;
    char *pinned = resident->pinned + PIECES * resident->piece_bytes;
    if (!CUDA(error, cudaSetDevice(resident->engine.gpu.index)) ||
        !CUDA(error,
              cudaStreamWaitEvent(resident->copy_stream, resident->captured[slot + rows - 1], 0)))
        return NULL;
    bool fetched =
        fetch(resident, pinned, slots->reductions + (size_t)slot * slots->reductions_bytes,
              (size_t)rows * slots->reductions_bytes, 0, error) &&
        CUDA(error, cudaEventSynchronize(resident->copied[0]));
    return fetched ? pinned : NULL;
}

static struct piece piece_at(const struct resident *resident, enum stored stored, struct block all,
                             int64_t index) {
    int64_t limit = (int64_t)resident->piece_bytes /
                    resident->engine.backend.workload->system->sampling.value_bytes;
    return (struct piece){stored, block_piece(all, limit, index),
                          resident->pinned + (size_t)(index % PIECES) * resident->piece_bytes};
}

// While the receiver has one piece, the next few are on their way.
static bool deliver(const struct resident *resident, enum stored stored, struct block all,
                    const char *values, const struct receiver *receiver, struct error *error) {
    int64_t bytes = resident->engine.backend.workload->system->sampling.value_bytes;
    for (int64_t index = 1 - PIECES;; index++) {
        struct piece ahead = piece_at(resident, stored, all, index + PIECES - 1);
        if (block_size(ahead.block) > 0 &&
            !fetch(resident, ahead.values, values + block_offset(all, ahead.block) * bytes,
                   (size_t)(block_size(ahead.block) * bytes), index + PIECES - 1, error))
            return false;
        if (index < 0)
            continue;
        struct piece piece = piece_at(resident, stored, all, index);
        if (block_size(piece.block) == 0)
            return true;
        if (!CUDA(error, cudaEventSynchronize(resident->copied[index % PIECES])) ||
            !receiver->take(receiver->context, &piece))
            return false;
    }
}

static void fields(struct backend *backend, int slot, int rows, int members,
                   const struct receiver *receiver, struct error *error) {
    const struct resident *resident = (struct resident *)backend;
    const struct slots *slots = &resident->engine.memory.slots;
    for (enum stored stored = 0; stored < STORED_COUNT; stored++) {
        struct block all = {
            {0, rows}, {0, members}, {0, backend->workload->system->sampling.sizes[stored]}};
        if (block_size(all) > 0 &&
            !deliver(resident, stored, all,
                     slots->values[stored] + (size_t)slot * slots->bytes[stored], receiver, error))
            return;
    }
}

static bool copy(struct backend *backend, enum vector vector, struct span points, void *values,
                 bool in) {
    struct resident *resident = (struct resident *)backend;
    const struct window *window = resident->loader.windows;
    int64_t bytes = window->system->real_bytes;
    char *place = window->arrays->vectors[window->current][vector] + points.first * bytes;
    return throttle_drain(&resident->throttle) &&
           engine_copy(&resident->engine, in ? place : values, in ? values : place,
                       (size_t)(span_size(points) * bytes));
}

static bool exchange(struct backend *backend, struct member_copy *own, bool in) {
    struct resident *resident = (struct resident *)backend;
    const struct system *system = resident->loader.windows->system;
    return forget_faults(resident) &&
           copy(backend, VECTOR_W, (struct span){0, system->entries}, own->vector, in) &&
           engine_exchange_state(&resident->engine, system, &own->state, in);
}

static double synchronise(struct backend *backend) {
    struct resident *resident = (struct resident *)backend;
    throttle_drain(&resident->throttle);
    CUDA(backend->error, cudaStreamSynchronize(*resident->engine.streams));
    return resident->throttle.busy_seconds;
}

struct backend *resident_create(const struct engine *given) {
    static const struct backend_operations OPERATIONS = {
        load,       unload, integrate, advance,  capture,
        reductions, fields, copy,      exchange, .synchronise = synchronise};
    struct arena *arena = given->arena;
    struct resident *resident = arena_array(arena, 1, sizeof *resident);
    if (!resident || !engine_open(&resident->engine, given))
        return NULL;
    struct backend *backend = &resident->engine.backend;
    backend->operations = &OPERATIONS;
    backend->keeps_fields = backend->workload->members == 1;
    throttle_create(&resident->throttle, &resident->engine);
    loader_create(&resident->loader, &resident->engine);

    const struct slots *slots = &resident->engine.memory.slots;
    size_t rows = (size_t)backend_max_rows(backend);
    int64_t largest = (int64_t)(rows * (size_t)backend->capacity *
                                row_bytes(&backend->workload->system->sampling));
    resident->piece_bytes = (size_t)min64(PIECE_BYTES, divide_up(largest, 256) * 256);
    resident->pinned =
        cuda_pinned(PIECES * resident->piece_bytes + rows * slots->reductions_bytes, arena);
    for (int i = 0; i < backend->slots; i++)
        resident->captured[i] = cuda_event(cudaEventDisableTiming, arena);
    for (int i = 0; i < PIECES; i++)
        resident->copied[i] = cuda_event(cudaEventDisableTiming, arena);
    resident->copy_stream = cuda_stream(arena);
    return failed(arena->error) ? NULL : backend;
}

// The field lives on the GPU. Kernels run on one stream, and leave each snapshot in a slot of
// device memory, marked by an event. The writer's thread has a copy stream wait for that event,
// and draws the snapshot through a few pinned pieces while the next kernels run.
#include <string.h>

#include "backend/cuda/throttle.h"
#include "model/tabulate.h"

enum { GROUP_LAUNCHES = 64, GATHER_BLOCKS = 4096 };
static const double GROUP_SECONDS = 0.02;

struct resident {
    struct engine engine;
    struct throttle throttle;
    char *rows, *measurements; // On the device, one of each per slot.
    cudaEvent_t *captured;     // Per slot.
    // The writer thread's:
    cudaStream_t copy_stream;
    char *pinned; // The pieces, then a measurement per slot.
    size_t piece_bytes;
    cudaEvent_t copied[PIECES];
};

static bool advance(struct backend *backend, const struct leg *host_leg, bool last) {
    (void)last;
    struct resident *resident = (struct resident *)backend;
    struct engine *engine = &resident->engine;
    struct span all = engine->lanes->window;
    int64_t depth = engine_depth(engine, all.end);
    double sweep_seconds = gpu_sweep_seconds(backend->problem, &engine->gpu, all.end);
    int64_t launches = least(GROUP_LAUNCHES, 1 + (int64_t)(GROUP_SECONDS / sweep_seconds) / depth);
    struct leg leg;
    // New weights must wait for the kernels that read the old ones; better asleep than in the copy.
    if ((host_leg->weights && !throttle_drain(&resident->throttle)) ||
        !engine_upload_leg(engine, host_leg, &leg))
        return false;
    for (int64_t done = 0; done < leg.sweeps;) {
        if (!throttle_begin(&resident->throttle) ||
            !backend->pulse.beat(backend->pulse.context, (double)done / (double)leg.sweeps))
            return false;
        int64_t first = done;
        for (int i = 0; i < launches && done < leg.sweeps; i++) {
            struct leg part = leg_part(&leg, done, depth);
            if (!engine_sweep(engine, engine->lanes, &part, all, all))
                return false;
            done += part.sweeps;
        }
        if (!throttle_end(&resident->throttle, (double)(done - first) * sweep_seconds))
            return false;
    }
    return true;
}

static char *slot_row(const struct resident *resident, int64_t slot) {
    return resident->rows + slot * (int64_t)row_bytes(&resident->engine.backend.problem->sampling);
}

static bool capture(struct backend *backend, int slot) {
    struct resident *resident = (struct resident *)backend;
    struct engine *engine = &resident->engine;
    const struct sampling *sampling = &backend->problem->sampling;
    const struct lane *lane = engine->lanes;
    for (int i = 0; i < sampling->segment_count; i++) {
        struct gather_job job = {lane->fields[lane->current][FIELD_W], sampling->segments[i],
                                 sampling->value_bytes, slot_row(resident, slot)};
        int64_t blocks = least(GATHER_BLOCKS, divide_up(job.segment.count, SNAPSHOT_THREADS));
        if (!engine_launch(engine, lane, engine->kernels.gather, blocks, &job))
            return false;
    }
    return engine_measure(engine, lane, lane->window, true,
                          measurement_at(sampling, resident->measurements, slot)) &&
           CUDA(backend->error, cudaEventRecord(resident->captured[slot], lane->stream));
}

// Piece `index` of a delivery: all its rows if they fit in one, else a part of one row.
static struct piece piece_at(const struct resident *resident, int rows, int64_t index) {
    const struct sampling *sampling = &resident->engine.backend.problem->sampling;
    const char *values = resident->pinned + (size_t)(index % PIECES) * resident->piece_bytes;
    int64_t room = (int64_t)resident->piece_bytes / sampling->value_bytes;
    if (rows * sampling->row_size <= room)
        return (struct piece){index * rows, rows, 0, sampling->row_size, values};
    int64_t per_row = divide_up(sampling->row_size, room);
    struct span part = span_piece((struct span){0, sampling->row_size}, room, index % per_row);
    return (struct piece){index / per_row, 1, part.first, span_size(part), values};
}

static bool fetch_piece(const struct resident *resident, int slot, int rows, int64_t index,
                        struct error *error) {
    struct piece piece = piece_at(resident, rows, index);
    int64_t value_bytes = resident->engine.backend.problem->sampling.value_bytes;
    return piece.row >= rows ||
           (CUDA(error,
                 cudaMemcpyAsync((void *)piece.values,
                                 slot_row(resident, slot + piece.row) + piece.first * value_bytes,
                                 (size_t)(piece.rows * piece.count * value_bytes),
                                 cudaMemcpyDeviceToHost, resident->copy_stream)) &&
            CUDA(error, cudaEventRecord(resident->copied[index % PIECES], resident->copy_stream)));
}

static bool deliver(struct backend *backend, int slot, int rows, const struct sink *sink,
                    struct error *error) {
    const struct resident *resident = (struct resident *)backend;
    const struct sampling *sampling = &backend->problem->sampling;
    char *measurements = resident->pinned + PIECES * resident->piece_bytes;
    size_t bytes = (size_t)rows * measurement_bytes(sampling);
    bool going = CUDA(error, cudaSetDevice(resident->engine.gpu.index)) &&
                 CUDA(error, cudaStreamWaitEvent(resident->copy_stream,
                                                 resident->captured[slot + rows - 1], 0)) &&
                 CUDA(error, cudaMemcpyAsync(measurements,
                                             measurement_at(sampling, resident->measurements, slot),
                                             bytes, cudaMemcpyDeviceToHost, resident->copy_stream));
    for (int64_t index = 0; going && index < PIECES; index++)
        going = fetch_piece(resident, slot, rows, index, error);
    for (int64_t index = 0; going && piece_at(resident, rows, index).row < rows; index++) {
        struct piece piece = piece_at(resident, rows, index);
        going = CUDA(error, cudaEventSynchronize(resident->copied[index % PIECES])) &&
                (piece.count == 0 || sink->take(sink->context, &piece)) &&
                fetch_piece(resident, slot, rows, index + PIECES, error);
    }
    if (going)
        memcpy(sink->measurements, measurements, bytes);
    return !failed(error);
}

static bool copy_points(struct backend *backend, enum field field, struct span points, void *values,
                        bool in) {
    struct resident *resident = (struct resident *)backend;
    const struct lane *lane = resident->engine.lanes;
    int64_t bytes = backend->problem->real_bytes;
    char *place = (char *)lane->fields[lane->current][field] + points.first * bytes;
    return throttle_drain(&resident->throttle) &&
           CUDA(backend->error,
                cudaMemcpyAsync(
                    in ? place : values, in ? values : place, (size_t)(span_size(points) * bytes),
                    in ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost, lane->stream)) &&
           CUDA(backend->error, cudaStreamSynchronize(lane->stream));
}

static double settle(struct backend *backend) {
    struct resident *resident = (struct resident *)backend;
    throttle_drain(&resident->throttle);
    return resident->throttle.busy_seconds;
}

static void destroy(struct backend *backend) {
    struct resident *resident = (struct resident *)backend;
    cuda_stream_destroy(resident->copy_stream);
    engine_close(&resident->engine);
    throttle_destroy(&resident->throttle);
    for (int i = 0; resident->captured && i < backend->slots; i++)
        cuda_event_destroy(resident->captured[i]);
    for (int i = 0; i < PIECES; i++)
        cuda_event_destroy(resident->copied[i]);
    cudaFreeHost(resident->pinned);
}

static bool open_slots(struct resident *resident, struct problem *problem) {
    struct error *error = problem->arena->error;
    size_t slots = (size_t)resident->engine.plan.slots;
    size_t rows_bytes = slots * (size_t)row_bytes(&problem->sampling);
    size_t measurements_bytes = slots * measurement_bytes(&problem->sampling);
    resident->rows = engine_take(&resident->engine, rows_bytes);
    resident->measurements = engine_take(&resident->engine, measurements_bytes);
    resident->captured = arena_array(problem->arena, slots, sizeof(cudaEvent_t));
    resident->piece_bytes =
        (size_t)least(PIECE_BYTES, divide_up((int64_t)rows_bytes, GPU_ALIGNMENT) * GPU_ALIGNMENT);
    for (size_t i = 0; resident->captured && i < slots; i++)
        cuda_event_create(&resident->captured[i], false, error);
    for (int i = 0; i < PIECES; i++)
        cuda_event_create(&resident->copied[i], false, error);
    return !failed(error) && cuda_stream_create(&resident->copy_stream, error) &&
           CUDA(error, cudaMallocHost((void **)&resident->pinned,
                                      PIECES * resident->piece_bytes + measurements_bytes));
}

static bool upload(struct resident *resident, struct problem *problem) {
    struct error *error = problem->arena->error;
    struct lane *lane = resident->engine.lanes;
    size_t points = (size_t)problem->chain.points;
    lane->window = (struct span){0, problem->chain.points};
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (lane->columns[column])
            CUDA(error, cudaMemcpyAsync(lane->columns[column], problem->packed_columns[column],
                                        points * (size_t)column_value_bytes(problem, column),
                                        cudaMemcpyHostToDevice, lane->stream));
    return CUDA(error, cudaMemcpyAsync(lane->fields[0][FIELD_W], problem->field,
                                       points * (size_t)problem->real_bytes, cudaMemcpyHostToDevice,
                                       lane->stream)) &&
           CUDA(error, cudaStreamSynchronize(lane->stream)) && !failed(error);
}

struct backend *resident_create(struct problem *problem, const struct gpu *gpu,
                                const struct gpu_plan *plan, void *memory) {
    static const struct backend_operations VERBS = {advance,     capture, deliver,
                                                    copy_points, settle,  destroy};
    struct resident *resident = arena_array(problem->arena, 1, sizeof *resident);
    if (!resident) {
        cudaFree(memory);
        return NULL;
    }
    struct backend *backend = &resident->engine.backend;
    if (!engine_open(&resident->engine, problem, gpu, plan, memory) ||
        !throttle_create(&resident->throttle, &resident->engine) ||
        !open_slots(resident, problem) || !upload(resident, problem)) {
        destroy(backend);
        return NULL;
    }
    arena_release(problem->arena, problem->field);
    problem->field = NULL;
    backend->operations = &VERBS;
    return backend;
}

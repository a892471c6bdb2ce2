// The field lives on the host, pinned, and passes through the GPU in chunks (see chunks.h). Chunks
// take turns on a few lanes, so that one goes up and one comes down while others are computed.
#include <string.h>

#include "backend/chunks.h"
#include "backend/cuda/engine.h"
#include "backend/field_loan.h"
#include "backend/host.h"
#include "base/machine.h"
#include "model/tabulate.h"

struct streamed {
    struct engine engine;
    struct field_loan loan;
    cudaEvent_t uploaded[GPU_LANES], finished[GPU_LANES];
    void *seam;              // On the device.
    void *lane_measurements; // On the device; each lane sums its own chunks.
    void *measurements;      // On the host: one per slot, then one per lane.
    const void *pinned[COLUMN_COUNT + 1];
    bool measured; // lane_measurements describe the field as it is now.
    double busy_seconds;
    // The pass under way:
    struct leg part;
    bool measures;
    double progress_before, progress_after;
};

static int lane_index(const struct streamed *streamed, int64_t chunk) {
    return (int)(chunk % streamed->engine.plan.lanes);
}

static bool beat(struct streamed *streamed, const struct chunk *chunk) {
    struct backend *backend = &streamed->engine.backend;
    double within = (double)chunk->keep.first / (double)backend->problem->chain.points;
    return backend->pulse.beat(backend->pulse.context,
                               streamed->progress_before +
                                   within * (streamed->progress_after - streamed->progress_before));
}

// `seam` is NULL for a column, which no pass changes.
static bool upload_array(struct streamed *streamed, const struct chunk *chunk, void *to,
                         const void *from, const void *seam, int64_t value_bytes) {
    const struct lane *lane = &streamed->engine.lanes[lane_index(streamed, chunk->index)];
    for (const struct chunk_copy *copy = chunk->copies; copy < chunk->copies + chunk->copy_count;
         copy++) {
        const char *source = copy->from_seam && seam ? seam : from;
        if (!CUDA(streamed->engine.backend.error,
                  cudaMemcpyAsync(
                      (char *)to + copy->to * value_bytes, source + copy->from * value_bytes,
                      (size_t)(copy->count * value_bytes), cudaMemcpyDefault, lane->stream)))
            return false;
    }
    return true;
}

static bool upload(void *context, const struct chunk *chunk) {
    struct streamed *streamed = context;
    const struct problem *problem = streamed->engine.backend.problem;
    struct error *error = streamed->engine.backend.error;
    int index = lane_index(streamed, chunk->index);
    struct lane *lane = &streamed->engine.lanes[index];
    lane->window = chunk->window;
    lane->current = 0;
    bool going =
        CUDA(error, cudaEventSynchronize(streamed->finished[index])) && beat(streamed, chunk);
    if (going && chunk->index > 0)
        going = CUDA(error, cudaStreamWaitEvent(
                                lane->stream,
                                streamed->uploaded[lane_index(streamed, chunk->index - 1)], 0));
    if (going && chunk->seam > 0)
        going = CUDA(error, cudaMemcpyAsync(streamed->seam, problem->field,
                                            (size_t)(chunk->seam * problem->real_bytes),
                                            cudaMemcpyHostToDevice, lane->stream));
    going = going && upload_array(streamed, chunk, lane->fields[0][FIELD_W], problem->field,
                                  streamed->seam, problem->real_bytes);
    for (enum column column = 0;
         going && column < (streamed->measures ? COLUMN_COUNT : COLUMN_CAPACITY); column++)
        going = !lane->columns[column] || upload_array(streamed, chunk, lane->columns[column],
                                                       problem->packed_columns[column], NULL,
                                                       column_value_bytes(problem, column));
    return going && CUDA(error, cudaEventRecord(streamed->uploaded[index], lane->stream));
}

// Each launch produces only what the sweeps still to come will need, which halves the halo's cost.
static bool compute(void *context, const struct chunk *chunk) {
    struct streamed *streamed = context;
    struct engine *engine = &streamed->engine;
    const struct problem *problem = engine->backend.problem;
    int index = lane_index(streamed, chunk->index);
    struct lane *lane = &engine->lanes[index];
    for (int64_t done = 0; done < streamed->part.sweeps;) {
        struct leg part =
            leg_part(&streamed->part, done, engine_depth(engine, span_size(chunk->window)));
        done += part.sweeps;
        struct span produce =
            span_widen(&problem->chain, chunk->keep, streamed->part.sweeps - done);
        if (!engine_sweep(engine, lane, &part, produce, chunk->keep))
            return false;
    }
    return !streamed->measures ||
           engine_measure(engine, lane, chunk->keep, chunk->index < engine->plan.lanes,
                          measurement_at(&problem->sampling, streamed->lane_measurements, index));
}

static bool wait_for_writer(struct streamed *streamed, const struct chunk *chunk) {
    double began = clock_seconds();
    bool going = true;
    while (going && !loan_wait(&streamed->loan, chunk->keep.end))
        going = beat(streamed, chunk);
    streamed->busy_seconds -= clock_seconds() - began;
    return going;
}

static bool download(void *context, const struct chunk *chunk) {
    struct streamed *streamed = context;
    const struct problem *problem = streamed->engine.backend.problem;
    struct error *error = streamed->engine.backend.error;
    int index = lane_index(streamed, chunk->index);
    const struct lane *lane = &streamed->engine.lanes[index];
    int64_t bytes = problem->real_bytes;
    const char *from = (const char *)lane->fields[lane->current][FIELD_W] +
                       (chunk->keep.first - chunk->window.first) * bytes;
    bool going = true;
    if (streamed->part.sweeps > 0)
        going = wait_for_writer(streamed, chunk) &&
                (chunk->last ||
                 CUDA(error, cudaStreamWaitEvent(
                                 lane->stream,
                                 streamed->uploaded[lane_index(streamed, chunk->index + 1)], 0))) &&
                CUDA(error, cudaMemcpyAsync((char *)problem->field + chunk->keep.first * bytes,
                                            from, (size_t)(span_size(chunk->keep) * bytes),
                                            cudaMemcpyDeviceToHost, lane->stream));
    return going && CUDA(error, cudaEventRecord(streamed->finished[index], lane->stream));
}

static bool fetch(struct streamed *streamed, void *to, const void *from, size_t bytes) {
    cudaStream_t stream = streamed->engine.lanes->stream;
    struct error *error = streamed->engine.backend.error;
    return CUDA(error, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream)) &&
           CUDA(error, cudaStreamSynchronize(stream));
}

// A pass ends with every lane idle, so passes need no ordering among themselves.
static bool run_pass(struct streamed *streamed, struct leg part, bool measures) {
    static const struct chunk_steps STEPS = {upload, compute, download};
    struct engine *engine = &streamed->engine;
    struct backend *backend = &engine->backend;
    double began = clock_seconds();
    streamed->part = part;
    streamed->measures = measures;
    bool going =
        chunks_pass(&backend->problem->chain, engine->plan.kept, part.sweeps, &STEPS, streamed);
    for (int i = 0; going && i < engine->plan.lanes; i++)
        going = CUDA(backend->error, cudaEventSynchronize(streamed->finished[i]));
    if (going && form_is_watched(backend->problem->chain.form))
        going = fetch(streamed, &backend->fault, &engine->ledger->fault, sizeof backend->fault) &&
                backend->fault.kind == FAULT_NONE;
    streamed->measured = measures;
    streamed->busy_seconds += clock_seconds() - began;
    return going;
}

static bool advance(struct backend *backend, const struct leg *host_leg, bool last) {
    struct streamed *streamed = (struct streamed *)backend;
    struct leg leg;
    if (!engine_upload_leg(&streamed->engine, host_leg, &leg))
        return false;
    // Passes of equal depth: a short last one would be all copying.
    int64_t passes = divide_up(leg.sweeps, streamed->engine.plan.depth);
    for (int64_t done = 0; done < leg.sweeps;) {
        struct leg part = leg_part(&leg, done, divide_up(leg.sweeps, passes));
        streamed->progress_before = (double)done / (double)leg.sweeps;
        done += part.sweeps;
        streamed->progress_after = (double)done / (double)leg.sweeps;
        if (!run_pass(streamed, part, last && done == leg.sweeps))
            return false;
    }
    return true;
}

static bool capture(struct backend *backend, int slot) {
    struct streamed *streamed = (struct streamed *)backend;
    const struct sampling *sampling = &backend->problem->sampling;
    int lanes = streamed->engine.plan.lanes;
    struct measurement *parts = measurement_at(sampling, streamed->measurements, backend->slots);
    if ((!streamed->measured && !run_pass(streamed, (struct leg){.sweeps = 0}, true)) ||
        !fetch(streamed, parts, streamed->lane_measurements,
               (size_t)lanes * measurement_bytes(sampling)))
        return false;
    streamed->measured = false;
    struct measurement *whole = measurement_at(sampling, streamed->measurements, slot);
    memcpy(whole, parts, measurement_bytes(sampling));
    for (int lane = 1; lane < lanes; lane++)
        measurement_merge(sampling, whole, measurement_at(sampling, parts, lane));
    if (sampling->row_size > 0)
        loan_begin(&streamed->loan);
    return true;
}

static bool deliver(struct backend *backend, int slot, int rows, const struct sink *sink,
                    struct error *error) {
    (void)error;
    struct streamed *streamed = (struct streamed *)backend;
    const struct sampling *sampling = &backend->problem->sampling;
    memcpy(sink->measurements, measurement_at(sampling, streamed->measurements, slot),
           (size_t)rows * measurement_bytes(sampling));
    loan_deliver(&streamed->loan, sink);
    return true;
}

// A series is never cut into passes here, so there is only w.
static bool copy_points(struct backend *backend, enum field field, struct span points, void *values,
                        bool in) {
    (void)field;
    field_copy(backend->problem, backend->problem->field, points, values, in);
    return true;
}

static double settle(struct backend *backend) {
    return ((struct streamed *)backend)->busy_seconds;
}

static void destroy(struct backend *backend) {
    struct streamed *streamed = (struct streamed *)backend;
    engine_close(&streamed->engine);
    for (int i = 0; i < GPU_LANES; i++) {
        cuda_event_destroy(streamed->uploaded[i]);
        cuda_event_destroy(streamed->finished[i]);
    }
    for (int i = 0; i <= COLUMN_COUNT; i++)
        if (streamed->pinned[i])
            cudaHostUnregister((void *)streamed->pinned[i]);
    loan_destroy(&streamed->loan);
}

// Pageable memory gives the same result, but its copies overlap with nothing.
static void pin_arrays(struct streamed *streamed, const struct problem *problem) {
    bool all_pinned = true;
    for (enum column i = 0; i <= COLUMN_COUNT; i++) {
        const void *array = i < COLUMN_COUNT ? problem->packed_columns[i] : problem->field;
        int value_bytes = i < COLUMN_COUNT ? column_value_bytes(problem, i) : problem->real_bytes;
        if (array && cudaHostRegister((void *)array, (size_t)(problem->chain.points * value_bytes),
                                      cudaHostRegisterDefault) == cudaSuccess)
            streamed->pinned[i] = array;
        all_pinned = all_pinned && streamed->pinned[i] == array;
    }
    if (!all_pinned)
        warn(problem->messenger,
             "could not pin the field in host memory (%s), so streaming will be slower",
             cudaGetErrorString(cudaGetLastError()));
}

static bool equip(struct streamed *streamed, struct problem *problem) {
    struct engine *engine = &streamed->engine;
    size_t measurement = measurement_bytes(&problem->sampling);
    streamed->seam = engine_take(engine, (size_t)(engine->plan.depth * problem->real_bytes));
    streamed->lane_measurements = engine_take(engine, (size_t)engine->plan.lanes * measurement);
    streamed->measurements =
        arena_array(problem->arena, (size_t)engine->plan.slots + GPU_LANES, measurement);
    for (int i = 0; i < engine->plan.lanes; i++) {
        cuda_event_create(&streamed->uploaded[i], false, problem->arena->error);
        cuda_event_create(&streamed->finished[i], false, problem->arena->error);
    }
    pin_arrays(streamed, problem);
    return loan_create(&streamed->loan, problem) && !failed(problem->arena->error);
}

struct backend *streamed_create(struct problem *problem, const struct gpu *gpu,
                                const struct gpu_plan *plan, void *memory) {
    static const struct backend_operations VERBS = {advance,     capture, deliver,
                                                    copy_points, settle,  destroy};
    struct streamed *streamed = arena_array(problem->arena, 1, sizeof *streamed);
    if (!streamed) {
        cudaFree(memory);
        return NULL;
    }
    struct backend *backend = &streamed->engine.backend;
    if (!engine_open(&streamed->engine, problem, gpu, plan, memory) || !equip(streamed, problem)) {
        destroy(backend);
        return NULL;
    }
    backend->operations = &VERBS;
    return backend;
}

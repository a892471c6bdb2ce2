#include "backend/cuda/engine.h"

#include "model/series.h"
#include "model/tabulate.h"

// A chain on the chip needs no relaunch, but a stop must not wait for long.
static const double LONGEST_LAUNCH_SECONDS = 0.25;

// Static shared memory of the tile kernel, at most.
enum { EXCHANGE_BYTES = 16 << 10 };

struct layout {
    enum shape shape;
    int threads;
    int loaded;
    int64_t depth;
};

static int rows_of(const struct engine *engine, enum shape shape) {
    const struct problem *problem = engine->backend.problem;
    return shape_rows(shape, problem->chain.form, problem->real_bytes);
}

static struct layout one_tile(const struct engine *engine, int points) {
    enum shape shape = SHAPE_WARP_2;
    while (shape < SHAPE_NARROW && points > WARP * rows_of(engine, shape))
        shape++;
    double sweep = gpu_sweep_seconds(engine->backend.problem, &engine->gpu, points);
    int threads = (int)divide_up(divide_up(points, rows_of(engine, shape)), WARP) * WARP;
    return (struct layout){shape, threads, points, 1 + (int64_t)(LONGEST_LAUNCH_SECONDS / sweep)};
}

// Wide tiles waste least, but only a long chain has enough of them to fill the GPU.
static struct layout choose_layout(const struct engine *engine, int64_t points) {
    const struct problem *problem = engine->backend.problem;
    int narrow_rows = rows_of(engine, SHAPE_NARROW);
    if (points <= (int64_t)shape_threads(SHAPE_NARROW) * narrow_rows)
        return one_tile(engine, (int)points);
    int64_t each = points * engine->plan.lanes / engine->gpu.multiprocessors;
    int wide = shape_threads(SHAPE_WIDE) * rows_of(engine, SHAPE_WIDE);
    bool wide_fits = wide * problem->real_bytes + EXCHANGE_BYTES <= engine->gpu.shared_bytes;
    if (wide_fits && each >= 3LL * wide && points > wide)
        return (struct layout){SHAPE_WIDE, shape_threads(SHAPE_WIDE), wide,
                               shape_depth(problem->chain.form, problem->real_bytes)};
    int threads = 4 * WARP;
    while (threads < shape_threads(SHAPE_NARROW) && each >= 2LL * threads * narrow_rows)
        threads *= 2;
    return (struct layout){SHAPE_NARROW, threads, threads * narrow_rows, 128};
}

int64_t engine_depth(const struct engine *engine, int64_t points) {
    return choose_layout(engine, points).depth;
}

void *engine_take(struct engine *engine, size_t bytes) {
    void *memory = engine->memory + engine->taken;
    engine->taken += (size_t)divide_up((int64_t)bytes, GPU_ALIGNMENT) * GPU_ALIGNMENT;
    if ((double)engine->taken > engine->plan.bytes)
        (void)fail(engine->backend.error,
                   "the plan for the GPU's memory is too small. Please report this");
    return memory;
}

static bool open_lane(struct engine *engine, struct lane *lane) {
    const struct problem *problem = engine->backend.problem;
    size_t points = (size_t)engine->plan.capacity;
    for (int set = 0; set < 2; set++)
        for (int field = 0; field < field_count(problem->chain.form); field++)
            lane->fields[set][field] = engine_take(engine, points * (size_t)problem->real_bytes);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (problem->packed_columns[column])
            lane->columns[column] =
                engine_take(engine, points * (size_t)column_value_bytes(problem, column));
    lane->partials =
        engine_take(engine, (size_t)summary_blocks(engine->plan.capacity) * sizeof(struct summary));
    return cuda_stream_create(&lane->stream, engine->backend.error);
}

static bool upload_now(struct engine *engine, void *to, const void *from, size_t bytes) {
    cudaStream_t stream = engine->lanes->stream;
    return bytes == 0 || (CUDA(engine->backend.error,
                               cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream)) &&
                          CUDA(engine->backend.error, cudaStreamSynchronize(stream)));
}

// Loads or compiles a shape's kernel, the first time that it is needed.
static bool prepare_shape(struct engine *engine, enum shape shape) {
    const struct problem *problem = engine->backend.problem;
    struct compiled_kernel *compiled = &engine->compiled[shape];
    int stage_bytes = shape_threads(shape) * rows_of(engine, shape) * problem->real_bytes;
    if (compiled->ready)
        return true;
    if (problem->chain.form & FORM_LAWS)
        return compiled_load(compiled, problem, &engine->gpu, shape, stage_bytes,
                             engine->backend.error);
    compiled->ready =
        CUDA(engine->backend.error,
             cudaFuncSetAttribute(engine->kernels.tile(problem->chain.form, shape),
                                  cudaFuncAttributeMaxDynamicSharedMemorySize, stage_bytes));
    return compiled->ready;
}

bool engine_open(struct engine *engine, struct problem *problem, const struct gpu *gpu,
                 const struct gpu_plan *plan, void *memory) {
    struct error *error = problem->arena->error;
    engine->backend = (struct backend){
        .problem = problem, .error = error, .slots = plan->slots, .streamed = plan->streamed};
    engine->gpu = *gpu;
    engine->plan = *plan;
    engine->memory = memory;
    engine->kernels = problem->real_bytes == sizeof(float) ? kernels_single() : kernels_double();
    for (int i = 0; i < plan->lanes; i++)
        if (!open_lane(engine, &engine->lanes[i]))
            return false;
    size_t table_bytes = (size_t)problem->forest.table_data_count * sizeof(double);
    size_t watched_bytes = (size_t)problem->sampling.watched_count * sizeof(int64_t);
    engine->ledger = engine_take(engine, sizeof(struct ledger));
    engine->tables = engine_take(engine, table_bytes);
    engine->watched = engine_take(engine, watched_bytes);
    engine->weights =
        engine_take(engine, (problem->chain.form & FORM_SERIES) ? MOST_TERMS * sizeof(double) : 0);
    return !failed(error) &&
           CUDA(error, cudaMemsetAsync(memory, 0, (size_t)plan->bytes, engine->lanes->stream)) &&
           upload_now(engine, engine->tables, problem->forest.table_data, table_bytes) &&
           upload_now(engine, engine->watched, problem->sampling.watched, watched_bytes) &&
           prepare_shape(engine, choose_layout(engine, plan->capacity).shape);
}

void engine_close(struct engine *engine) {
    for (int i = 0; i < GPU_LANES; i++)
        cuda_stream_destroy(engine->lanes[i].stream);
    for (int shape = 0; shape < SHAPE_COUNT; shape++)
        compiled_unload(&engine->compiled[shape]);
    cudaFree(engine->memory);
}

bool engine_upload_leg(struct engine *engine, const struct leg *leg, struct leg *on_device) {
    *on_device = *leg;
    on_device->weights = leg->weights ? engine->weights : NULL;
    return !leg->weights ||
           upload_now(engine, engine->weights, leg->weights, (size_t)leg->sweeps * sizeof(double));
}

bool engine_sweep(struct engine *engine, struct lane *lane, const struct leg *part,
                  struct span produce, struct span own) {
    const struct problem *problem = engine->backend.problem;
    struct layout layout = choose_layout(engine, span_size(lane->window));
    bool whole = layout.loaded == span_size(lane->window);
    struct launch job = {.chain = problem->chain,
                         .leg = *part,
                         .window = lane->window,
                         .wraps = problem->chain.periodic && !engine->plan.streamed,
                         .produce = produce,
                         .own = own,
                         .kept = layout.loaded - (whole ? 0 : 2 * (int)part->sweeps),
                         .loaded = layout.loaded,
                         .tables = engine->tables,
                         .ledger = engine->ledger};
    for (int field = 0; field < FIELD_COUNT; field++) {
        job.in[field] = lane->fields[lane->current][field];
        job.out[field] = lane->fields[!lane->current][field];
    }
    for (int column = 0; column < COLUMN_COUNT; column++)
        job.columns[column] = lane->columns[column];
    lane->current = !lane->current;
    dim3 grid = {(unsigned)divide_up(span_size(produce), job.kept), 1, 1};
    dim3 block = {(unsigned)layout.threads, 1, 1};
    size_t stage_bytes = (size_t)layout.loaded * (size_t)problem->real_bytes;
    void *arguments[] = {&job};
    if (!prepare_shape(engine, layout.shape))
        return false;
    if (problem->chain.form & FORM_LAWS)
        return compiled_launch(&engine->compiled[layout.shape], grid, block, arguments, stage_bytes,
                               lane->stream, engine->backend.error);
    return CUDA(engine->backend.error,
                cudaLaunchKernel(engine->kernels.tile(problem->chain.form, layout.shape), grid,
                                 block, arguments, stage_bytes, lane->stream));
}

bool engine_launch(struct engine *engine, const struct lane *lane, const void *kernel,
                   int64_t blocks, void *job) {
    return CUDA(engine->backend.error,
                cudaLaunchKernel(kernel, (dim3){(unsigned)blocks, 1, 1},
                                 (dim3){SNAPSHOT_THREADS, 1, 1}, &job, 0, lane->stream));
}

bool engine_measure(struct engine *engine, const struct lane *lane, struct span own, bool begins,
                    struct measurement *measurement) {
    const struct problem *problem = engine->backend.problem;
    const struct sampling *sampling = &problem->sampling;
    const void *field = lane->fields[lane->current][FIELD_W];
    for (int i = 0; i < sampling->zone_count; i++) {
        struct summarise_job summarise = {field,
                                          lane->columns[COLUMN_CAPACITY],
                                          lane->columns[COLUMN_SHARE],
                                          lane->window.first,
                                          sampling->zones[i],
                                          lane->partials};
        summarise.zone.points = span_overlap(summarise.zone.points, own);
        int blocks = summary_blocks(span_size(summarise.zone.points));
        struct collect_job collect = {field,
                                      lane->window.first,
                                      own,
                                      problem->chain.points,
                                      lane->partials,
                                      blocks,
                                      begins && i == 0,
                                      engine->watched,
                                      sampling->watched_count,
                                      engine->ledger,
                                      measurement};
        if (!engine_launch(engine, lane, engine->kernels.summarise, blocks, &summarise) ||
            !engine_launch(engine, lane, engine->kernels.collect, 1, &collect))
            return false;
    }
    return true;
}

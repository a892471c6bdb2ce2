#include "backend/cuda/engine.h"

#include "model/series.h"
#include "model/tabulate.h"

static struct layout layout_for(const struct engine *engine, int64_t points) {
    return choose_layout(engine->backend.problem, &engine->gpu, points, engine->plan.lanes);
}

int64_t engine_depth(const struct engine *engine, int64_t points) {
    return layout_for(engine, points).depth;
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

bool engine_open(struct engine *engine, struct problem *problem, const struct gpu *gpu,
                 const struct gpu_plan *plan, void *memory) {
    struct error *error = problem->arena->error;
    engine->backend = (struct backend){
        .problem = problem, .error = error, .slots = plan->slots, .streamed = plan->streamed};
    engine->gpu = *gpu;
    engine->plan = *plan;
    engine->memory = memory;
    engine->kernels = kernels_for(problem);
    launcher_open(&engine->launcher, gpu);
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
           upload_now(engine, &engine->ledger->chain, &problem->chain, sizeof problem->chain) &&
           launcher_prepare(&engine->launcher, problem, layout_for(engine, plan->capacity).shape,
                            error);
}

void engine_close(struct engine *engine) {
    for (int i = 0; i < GPU_LANES; i++)
        cuda_stream_destroy(engine->lanes[i].stream);
    launcher_close(&engine->launcher);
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
    struct launch job = {.leg = *part,
                         .wraps = problem->chain.periodic && !engine->plan.streamed,
                         .produce = produce,
                         .own = span_overlap(own, problem->own),
                         .data = {engine->tables, NULL},
                         .ledger = engine->ledger};
    return launcher_run(&engine->launcher, problem, layout_for(engine, span_size(lane->window)),
                        lane, 1, &job, engine->backend.error);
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
        summarise.zone.points =
            span_overlap(summarise.zone.points, span_overlap(own, problem->own));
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

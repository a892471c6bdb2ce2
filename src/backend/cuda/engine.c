#include "backend/cuda/engine.h"

#include <string.h>

#include "discretize/coefficients.h"
#include "discretize/functions.h"

enum { GATHER_BLOCKS = 4096 };

bool engine_copy(const struct engine *engine, void *to, const void *from, size_t bytes) {
    struct error *error = engine->backend.error;
    return bytes == 0 ||
           (CUDA(error, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, *engine->streams)) &&
            CUDA(error, cudaStreamSynchronize(*engine->streams)));
}

struct layout engine_layout(const struct engine *engine, const struct window *window) {
    const struct gpu_plan *plan = &engine->plan;
    return choose_layout(engine->backend.workload, &engine->gpu, window->system,
                         span_size(window->points), (int64_t)plan->members * plan->streams);
}

bool engine_open(struct engine *engine, const struct engine *given) {
    *engine = *given;
    const struct workload *workload = engine->backend.workload;
    const struct system *system = workload->system;
    struct error *error = engine->backend.error;
    size_t bytes = gpu_lay_out(&engine->plan, workload, engine->allocation, &engine->memory);
    engine->launcher = (struct launcher){workload, &engine->gpu, engine->arena, NULL};
    for (int i = 0; i < engine->plan.streams; i++)
        engine->streams[i] = cuda_stream(engine->arena);
    if (failed(error) ||
        !CUDA(error, cudaMemsetAsync(engine->allocation, 0, bytes, *engine->streams)) ||
        !engine_copy(engine, engine->memory.tables, system->formulas.table_data,
                     (size_t)system->formulas.table_data_count * sizeof(double)))
        return false;
    struct window whole = {.points = {0, engine->plan.points}, .system = system};
    return workload_only_jumps(workload) ||
           launcher_kernel(&engine->launcher, system, engine_layout(engine, &whole).shape) != NULL;
}

// Appends an array to a record on the host, and returns its future address on the device.
static const void *append(char *record, const char *on_device, size_t *used, const void *array,
                          size_t bytes) {
    if (bytes > 0)
        memcpy(record + *used, array, bytes);
    *used += bytes;
    return on_device + *used - bytes;
}

// Within a record.
static size_t events_offset(const struct engine *engine) {
    return sizeof(struct device_member) +
           (size_t)engine->backend.workload->needs.constants * sizeof(double);
}

bool engine_exchange_state(const struct engine *engine, const struct system *system,
                           struct kernel_state *state, bool in) {
    struct device_member *record = record_at(engine->memory.records, 0);
    if (!in)
        return engine_copy(engine, state, &record->state, sizeof *state);
    return engine_copy(engine, &record->state, state, sizeof *state) &&
           engine_copy(engine, (char *)record + events_offset(engine), system->events,
                       (size_t)event_count(system->model) * sizeof(double));
}

void engine_describe(const struct engine *engine, int place, int index, const struct system *system,
                     const struct member_state *member, void *record) {
    const struct sampling *sampling = &system->sampling;
    const char *on_device = (const char *)record_at(engine->memory.records, place);
    struct device_member *own = record;
    *own = (struct device_member){.stencil = system->stencil,
                                  .state = member_kernel_state(member),
                                  .index = index,
                                  .narrow = system->narrow,
                                  .zone_count = sampling->zone_count,
                                  .slice_count = sampling->slice_count};
    size_t used = events_offset(engine);
    functions_constants(system, function_count(system), (double *)(own + 1));
    own->events = append(record, on_device, &used, system->events,
                         system->events ? (size_t)event_count(system->model) * sizeof(double) : 0);
    own->narrow.list = append(record, on_device, &used, system->narrow.list,
                              (size_t)system->narrow.count * sizeof(struct narrow_cell));
    if (system->op) {
        own->member =
            append(record, on_device, &used, system->member, (size_t)system->member->bytes);
        return;
    }
    own->zones = append(record, on_device, &used, sampling->zones,
                        (size_t)sampling->zone_count * sizeof(struct zone));
    own->slices = append(record, on_device, &used, sampling->slices,
                         (size_t)sampling->slice_count * sizeof(struct slice));
    own->samples = append(record, on_device, &used, sampling->samples,
                          (size_t)sampling->sample_count * sizeof(int64_t));
}

bool engine_upload_weights(const struct engine *engine, struct steps *steps) {
    const double *weights = steps->weights;
    steps->weights = weights ? engine->memory.weights : NULL;
    return !weights || engine_copy(engine, engine->memory.weights, weights,
                                   (size_t)steps->count * sizeof *weights);
}

struct records window_records(const struct engine *engine, const struct window *window) {
    struct records all = engine->memory.records;
    return (struct records){(char *)record_at(all, (int)window->members.first), all.pitch};
}

const void *window_coefficients(const struct window *window, int which) {
    return window->system->kernel_arrays[which]
               ? window_part(window, window->arrays->coefficients[which],
                             coefficient_bytes(window->system, which))
               : NULL;
}

bool engine_step(struct engine *engine, struct window *window, const struct steps *steps,
                 struct span produce, struct span owned) {
    const struct system *system = window->system;
    struct layout layout = engine_layout(engine, window);
    bool has_halos = layout.loaded < span_size(window->points);
    struct launch job = {.stencil = system->stencil,
                         .records = window_records(engine, window),
                         .members = (int)span_size(window->members),
                         .per_block = layout.per_block,
                         .steps = *steps,
                         .window = window->points,
                         .wraps = system->stencil.periodic && !engine->plan.streamed,
                         .produce = produce,
                         .owned = span_overlap(owned, system->owned),
                         .kept = layout.loaded - (has_halos ? 2 * (int)steps->count : 0),
                         .loaded = layout.loaded,
                         .tables = engine->memory.tables};
    for (int i = 0; i < VECTOR_COUNT; i++) {
        job.in[i] =
            window_part(window, window->arrays->vectors[window->current][i], system->real_bytes);
        job.out[i] =
            window_part(window, window->arrays->vectors[!window->current][i], system->kernel_bytes);
    }
    for (int i = 0; i < ARRAY_COUNT; i++)
        job.arrays[i] = window_coefficients(window, i);
    window->current = !window->current;
    return launcher_run(&engine->launcher, system, layout, &job, window->stream);
}

bool engine_integrate(struct engine *engine, const struct window *window,
                      const struct row_request *request) {
    const struct gpu_memory *memory = &engine->memory;
    struct layout layout = engine_layout(engine, window);
    struct launch job = {.records = window_records(engine, window),
                         .members = (int)span_size(window->members),
                         .window = window->points,
                         .in = {window_field(window)},
                         .tables = memory->tables,
                         .control = engine->backend.workload->control,
                         .request = *request,
                         .trials = layout.depth,
                         .status = memory->status,
                         .memories = memory->memories,
                         .mailboxes = memory->mailboxes,
                         .nodes = memory->nodes};
    return launcher_run(&engine->launcher, window->system, layout, &job, window->stream);
}

static bool launch_snapshot(const struct engine *engine, const struct window *window,
                            enum snapshot_kernel which, int64_t across, struct snapshot_job *job) {
    dim3 grid = {(unsigned)across, which == KERNEL_REDUCE ? 1 : (unsigned)job->members, 1};
    return across == 0 ||
           CUDA(engine->backend.error,
                cudaLaunchKernel(snapshot_kernel(which), grid, (dim3){SNAPSHOT_THREADS, 1, 1},
                                 (void *[]){job}, 0, window->stream));
}

bool engine_snapshot(const struct engine *engine, const struct window *window, struct span owned,
                     bool begins, int slot) {
    const struct system *system = window->system;
    const struct sampling *sampling = &system->sampling;
    const struct slots *slots = &engine->memory.slots;
    struct snapshot_job job = {
        .records = window_records(engine, window),
        .members = (int)span_size(window->members),
        .field = {window_field(window), system->real_bytes, window_coefficients(window, ARRAY_MASS),
                  window_coefficients(window, ARRAY_MEAN_WEIGHT), window->points.first,
                  sampling->contents.has_roughness},
        .pitch = span_size(window->points),
        .owned = span_overlap(owned, system->owned),
        .partials = window->arrays->partials,
        .blocks = summary_blocks(span_size(window->points)),
        .begins = begins,
        .sample_count = sampling->sample_count,
        .reductions = slots->reductions + (size_t)slot * slots->reductions_bytes,
        .reductions_bytes = (int64_t)reductions_bytes(sampling),
        .value_bytes = sampling->value_bytes};
    int64_t entries = 0;
    for (int i = 0; i < STORED_COUNT; i++) {
        job.values[i] = slots->values[i] ? slots->values[i] + (size_t)slot * slots->bytes[i] : NULL;
        job.sizes[i] = sampling->sizes[i];
        entries = max64(entries, slots->values[i] ? sampling->sizes[i] : 0);
    }
    int64_t gathering = min64(GATHER_BLOCKS, divide_up(entries, SNAPSHOT_THREADS));
    int64_t reducing = divide_up(job.members, SNAPSHOT_THREADS);
    return launch_snapshot(engine, window, KERNEL_GATHER, gathering, &job) &&
           launch_snapshot(engine, window, KERNEL_SUMMARISE, job.blocks, &job) &&
           launch_snapshot(engine, window, KERNEL_REDUCE, reducing, &job);
}

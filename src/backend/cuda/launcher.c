#include "backend/cuda/launcher.h"

#include <stdlib.h>

#include "model/laws.h"

// A chain on the chip needs no relaunch, but a stop must not wait for long.
static const double LONGEST_LAUNCH_SECONDS = 0.25;

// Static shared memory of the tile kernel, at most.
enum { EXCHANGE_BYTES = 16 << 10 };

struct ready_kernel {
    uint64_t signature;
    enum shape shape;
    const void *built_in; // Else it is compiled.
    struct compiled_kernel compiled;
    struct ready_kernel *next;
};

static int rows_of(const struct problem *problem, enum shape shape) {
    return shape_rows(shape, problem->chain.form, problem->real_bytes);
}

static int64_t on_chip_depth(const struct problem *problem, const struct gpu *gpu, int64_t points) {
    return 1 + (int64_t)(LONGEST_LAUNCH_SECONDS / gpu_sweep_seconds(problem, gpu, points));
}

static struct layout implicit_layout(const struct problem *problem, const struct gpu *gpu,
                                     int points, int64_t chains) {
    int threads = WARP;
    while (threads * IMPLICIT_ROWS < points)
        threads *= 2;
    enum shape in_warp = laws_implicit_rules(problem).plain ? SHAPE_PLAIN_WARP : SHAPE_GENERAL_WARP;
    return (struct layout){in_warp + (threads > WARP), threads, points,
                           on_chip_depth(problem, gpu, chains * threads * IMPLICIT_ROWS), 1};
}

// A lone chain is fastest on many threads. Many chains are fastest on few threads each, several to
// a warp, since every thread's exchange costs as much as four of its points.
static struct layout one_tile(const struct problem *problem, const struct gpu *gpu, int points,
                              int64_t chains) {
    enum { EXCHANGE_ROWS = 4, WARPS_AT_ONCE = 4 };
    int64_t warps_at_once = (int64_t)WARPS_AT_ONCE * gpu->multiprocessors;
    int threads = (int)divide_up(divide_up(points, rows_of(problem, SHAPE_NARROW)), WARP) * WARP;
    struct layout best = {SHAPE_NARROW, threads, points, 0, 1};
    int64_t least_cost = INT64_MAX;
    for (enum shape shape = SHAPE_WARP_2;
         shape <= (chains < warps_at_once ? SHAPE_WARP_8 : SHAPE_WARP_32); shape++) {
        struct strands strands = strands_deal(points, rows_of(problem, shape));
        if (strands.count > WARP || !strands_valid(strands) ||
            !shape_suits(shape, problem->chain.form, problem->real_bytes))
            continue;
        int abreast = (int)least(WARP / strands.count, divide_up(chains, warps_at_once));
        int64_t cost =
            divide_up(divide_up(chains, abreast), warps_at_once) * (strands.rows + EXCHANGE_ROWS);
        if (cost < least_cost) {
            best = (struct layout){shape, WARP, points, 0, abreast};
            least_cost = cost;
        }
    }
    best.depth = on_chip_depth(problem, gpu,
                               divide_up(chains, best.abreast) * best.threads *
                                   rows_of(problem, best.shape));
    return best;
}

// Wide tiles waste least, but only long chains have enough of them to fill the GPU.
struct layout choose_layout(const struct problem *problem, const struct gpu *gpu, int64_t points,
                            int64_t chains) {
    int narrow_rows = rows_of(problem, SHAPE_NARROW);
    if (problem->method == METHOD_IMPLICIT)
        return implicit_layout(problem, gpu, (int)points, chains);
    if (points <= (int64_t)shape_threads(SHAPE_NARROW) * narrow_rows)
        return one_tile(problem, gpu, (int)points, chains);
    int64_t each = points * chains / gpu->multiprocessors;
    int wide = shape_threads(SHAPE_WIDE) * rows_of(problem, SHAPE_WIDE);
    bool wide_fits = wide * problem->real_bytes + EXCHANGE_BYTES <= gpu->shared_bytes;
    if (wide_fits && each >= 3LL * wide && points > 2LL * wide)
        return (struct layout){SHAPE_WIDE, shape_threads(SHAPE_WIDE), wide,
                               shape_depth(problem->chain.form, problem->real_bytes), 1};
    int threads = 4 * WARP;
    while (threads < shape_threads(SHAPE_NARROW) &&
           least(each, points) >= 2LL * threads * narrow_rows)
        threads *= 2;
    return (struct layout){SHAPE_NARROW, threads, threads * narrow_rows, 128, 1};
}

struct kernels kernels_for(const struct problem *problem) {
    return problem->real_bytes == sizeof(float) ? kernels_single() : kernels_double();
}

void launcher_open(struct launcher *launcher, const struct gpu *gpu) {
    *launcher = (struct launcher){.gpu = *gpu, .mutex = PTHREAD_MUTEX_INITIALIZER};
}

void launcher_close(struct launcher *launcher) {
    while (launcher->ready) {
        struct ready_kernel *kernel = launcher->ready;
        launcher->ready = kernel->next;
        compiled_unload(&kernel->compiled);
        free(kernel);
    }
}

static size_t stage_bytes(const struct problem *problem, enum shape shape, int points) {
    return shape_is_implicit(shape) ? 0 : (size_t)points * (size_t)problem->real_bytes;
}

static bool load(struct ready_kernel *kernel, const struct problem *problem, const struct gpu *gpu,
                 struct error *error) {
    enum shape shape = kernel->shape;
    int bytes = (int)stage_bytes(problem, shape, shape_threads(shape) * rows_of(problem, shape));
    if (problem->chain.form & FORM_LAWS)
        return compiled_load(&kernel->compiled, problem, gpu, shape, bytes, error);
    kernel->built_in = shape_is_implicit(shape)
                           ? implicit_kernel(shape)
                           : kernels_for(problem).tile(problem->chain.form, shape);
    return CUDA(error, cudaFuncSetAttribute(kernel->built_in,
                                            cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

static struct ready_kernel *add_kernel(struct launcher *launcher, const struct problem *problem,
                                       enum shape shape, struct error *error) {
    struct ready_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel) {
        (void)out_of_memory(error);
        return NULL;
    }
    *kernel = (struct ready_kernel){laws_signature(problem), shape, .next = launcher->ready};
    if (load(kernel, problem, &launcher->gpu, error))
        return launcher->ready = kernel;
    compiled_unload(&kernel->compiled);
    free(kernel);
    return NULL;
}

static const struct ready_kernel *find_kernel(struct launcher *launcher,
                                              const struct problem *problem, enum shape shape,
                                              struct error *error) {
    uint64_t signature = laws_signature(problem);
    pthread_mutex_lock(&launcher->mutex);
    const struct ready_kernel *kernel = launcher->ready;
    while (kernel && (kernel->signature != signature || kernel->shape != shape))
        kernel = kernel->next;
    if (!kernel)
        kernel = add_kernel(launcher, problem, shape, error);
    pthread_mutex_unlock(&launcher->mutex);
    if (!kernel)
        (void)out_of_memory(error); // Unless the reason is known.
    return kernel;
}

bool launcher_prepare(struct launcher *launcher, const struct problem *problem, enum shape shape,
                      struct error *error) {
    return find_kernel(launcher, problem, shape, error) != NULL;
}

bool launcher_run(struct launcher *launcher, const struct problem *problem, struct layout layout,
                  struct lane *lane, int chains, struct launch *job, struct error *error) {
    bool whole = layout.loaded == span_size(lane->window);
    job->chain = problem->chain;
    job->chains = chains;
    job->abreast = layout.abreast;
    job->window = lane->window;
    job->loaded = layout.loaded;
    job->kept = layout.loaded - (whole ? 0 : 2 * (int)job->leg.sweeps);
    for (int field = 0; field < FIELD_COUNT; field++) {
        job->in[field] = lane->fields[lane->current][field];
        job->out[field] = lane->fields[!lane->current][field];
    }
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        job->columns[column] = problem->packed_columns[column] ? lane->columns[column] : NULL;
    if (!shape_is_implicit(layout.shape))
        lane->current = !lane->current;

    const struct ready_kernel *kernel = find_kernel(launcher, problem, layout.shape, error);
    dim3 grid = {(unsigned)divide_up(span_size(job->produce), job->kept),
                 (unsigned)divide_up(chains, layout.abreast), 1};
    dim3 block = {(unsigned)layout.threads, 1, 1};
    size_t bytes = stage_bytes(problem, layout.shape, layout.loaded * layout.abreast);
    void *arguments[] = {job};
    if (kernel && kernel->built_in)
        return CUDA(
            error, cudaLaunchKernel(kernel->built_in, grid, block, arguments, bytes, lane->stream));
    return kernel &&
           compiled_launch(&kernel->compiled, grid, block, arguments, bytes, lane->stream, error);
}

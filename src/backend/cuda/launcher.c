#include "backend/cuda/launcher.h"

#include "discretize/coupled/coupling.h"
#include "numerics/tiling.h"

// A member that fits one tile needs no relaunch, but a stop must not wait for long.
static const double LONGEST_LAUNCH_SECONDS = 0.25;

// The static shared memory of the stencil kernel, at most.
enum { EXCHANGE_BYTES = 16 << 10 };

struct ready_kernel {
    uint64_t signature;
    enum shape shape;
    const void *built_in; // Otherwise it is compiled.
    struct compiled_kernel compiled;
    struct ready_kernel *next;
};

static int length_of(const struct system *system, enum shape shape) {
    return shape_length(shape, system->stencil.variant, system->real_bytes);
}

static int64_t on_chip_depth(const struct launcher *launcher, int64_t points) {
    return 1 + (int64_t)(LONGEST_LAUNCH_SECONDS /
                         gpu_step_seconds(launcher->workload, launcher->gpu, points));
}

static struct layout implicit_layout(const struct launcher *launcher, const struct system *system,
                                     int points, int64_t members) {
    if (points > LONGEST_SHORT_CHAIN)
        return (struct layout){SHAPE_LONG, LONG_THREADS, points, on_chip_depth(launcher, points),
                               1};
    int threads = implicit_threads(points);
    bool constant_matrix =
        launcher->workload->control.mild && !(system->stencil.variant & ANY_FUNCTION);
    enum shape in_warp = constant_matrix ? SHAPE_CONSTANT_WARP : SHAPE_GENERAL_WARP;
    return (struct layout){in_warp + (threads > WARP), threads, points,
                           on_chip_depth(launcher, members * threads * IMPLICIT_LENGTH), 1};
}

static struct team_shape team_of(const struct launcher *launcher, const struct system *system) {
    return gpu_team_shape(launcher->gpu, &system->coupling->layout);
}

// A lone member is fastest on many threads. Many members are fastest on few threads each, several
// to a warp, since every thread's exchange costs as much as four of its points.
static struct layout one_tile(const struct launcher *launcher, const struct system *system,
                              int points, int64_t members) {
    enum { EXCHANGE_POINTS = 4, WARPS_AT_ONCE = 4 };
    int64_t warps_at_once = (int64_t)WARPS_AT_ONCE * launcher->gpu->multiprocessors;
    int threads = (int)divide_up(divide_up(points, length_of(system, SHAPE_NARROW)), WARP) * WARP;
    struct layout best = {SHAPE_NARROW, threads, points, 0, 1};
    int64_t best_cost = INT64_MAX;
    for (enum shape shape = SHAPE_WARP_2;
         shape <= (members < warps_at_once ? SHAPE_WARP_8 : SHAPE_WARP_32); shape++) {
        struct segments segments = segments_divide(points, length_of(system, shape));
        if (segments.count > WARP || !segments_valid(segments) ||
            !shape_suits(shape, system->stencil.variant, system->real_bytes))
            continue;
        int per_warp = (int)min64(WARP / segments.count, divide_up(members, warps_at_once));
        int64_t cost = divide_up(divide_up(members, per_warp), warps_at_once) *
                       (segments.length + EXCHANGE_POINTS);
        if (cost < best_cost) {
            best = (struct layout){shape, WARP, points, 0, per_warp};
            best_cost = cost;
        }
    }
    best.depth = on_chip_depth(launcher, divide_up(members, best.per_warp) * best.threads *
                                             length_of(system, best.shape));
    return best;
}

// Wide tiles waste least, but only long domains have enough of them to fill the GPU.
struct layout choose_layout(const struct launcher *launcher, const struct system *system,
                            int64_t points, int64_t members) {
    int narrow = length_of(system, SHAPE_NARROW);
    if (system->coupling)
        return (struct layout){SHAPE_COUPLED, team_of(launcher, system).threads, (int)points,
                               on_chip_depth(launcher, members * points), 1};
    if (launcher->workload->gpu_kernel == GPU_IMPLICIT)
        return implicit_layout(launcher, system, (int)points, members);
    if (points <= (int64_t)shape_threads(SHAPE_NARROW) * narrow)
        return one_tile(launcher, system, (int)points, members);

    int64_t each = points * members / launcher->gpu->multiprocessors;
    int wide = shape_threads(SHAPE_WIDE) * length_of(system, SHAPE_WIDE);
    bool wide_fits = wide * system->real_bytes + EXCHANGE_BYTES <= launcher->gpu->shared_bytes;
    if (wide_fits && each >= 3LL * wide && points > 2LL * wide)
        return (struct layout){SHAPE_WIDE, shape_threads(SHAPE_WIDE), wide,
                               shape_depth(system->stencil.variant, system->real_bytes), 1};

    int threads = 4 * WARP;
    while (threads < shape_threads(SHAPE_NARROW) && min64(each, points) >= 2LL * threads * narrow)
        threads *= 2;
    return (struct layout){SHAPE_NARROW, threads, threads * narrow, 128, 1};
}

static size_t stage_bytes(const struct launcher *launcher, const struct system *system,
                          enum shape shape, int points) {
    if (system->coupling)
        return (size_t)team_of(launcher, system).shared_bytes;
    return shape_is_implicit(shape) ? 0 : (size_t)points * (size_t)system->real_bytes;
}

static bool load(const struct launcher *launcher, struct ready_kernel *kernel,
                 const struct system *system) {
    struct error *error = launcher->arena->error;
    enum shape shape = kernel->shape;
    int variant = system->stencil.variant;
    int bytes =
        (int)stage_bytes(launcher, system, shape, shape_threads(shape) * length_of(system, shape));
    if ((variant & ANY_FUNCTION) || shape >= SHAPE_LONG) {
        kernel->compiled.is_cooperative = shape == SHAPE_LONG;
        struct arena arena = {.error = error};
        const char *code =
            compile_kernel(system, launcher->gpu, shape, launcher->workload->numbers_vary, &arena);
        bool loaded = code && compiled_load(&kernel->compiled, code, bytes, launcher->arena);
        arena_free(&arena);
        return loaded;
    }
    if (shape_is_implicit(shape))
        kernel->built_in = implicit_kernel(shape);
    else
        kernel->built_in =
            (system->real_bytes == sizeof(float) ? stencil_kernel_single
                                                 : stencil_kernel_double)(variant, shape);
    return CUDA(error, cudaFuncSetAttribute(kernel->built_in,
                                            cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

const struct ready_kernel *launcher_kernel(struct launcher *launcher, const struct system *system,
                                           enum shape shape) {
    for (const struct ready_kernel *kernel = launcher->ready; kernel; kernel = kernel->next)
        if (kernel->signature == system->signature && kernel->shape == shape)
            return kernel;
    struct ready_kernel *kernel = arena_array(launcher->arena, 1, sizeof *kernel);
    if (kernel)
        *kernel = (struct ready_kernel){system->signature, shape, .next = launcher->ready};
    return kernel && load(launcher, kernel, system) ? launcher->ready = kernel : NULL;
}

bool launcher_run(struct launcher *launcher, const struct system *system, struct layout layout,
                  struct launch *job, cudaStream_t stream) {
    const struct ready_kernel *kernel = launcher_kernel(launcher, system, layout.shape);
    struct error *error = launcher->arena->error;
    dim3 grid = {(unsigned)divide_up(span_size(job->produce), job->kept),
                 (unsigned)divide_up(job->members, layout.per_warp), 1};
    if (layout.shape == SHAPE_LONG)
        grid.x = (unsigned)gpu_long_blocks(launcher->gpu, layout.loaded);
    dim3 block = {(unsigned)layout.threads, 1, 1};
    size_t bytes = stage_bytes(launcher, system, layout.shape, layout.loaded * layout.per_warp);
    void *arguments[] = {job};
    if (kernel && kernel->built_in)
        return CUDA(error,
                    cudaLaunchKernel(kernel->built_in, grid, block, arguments, bytes, stream));
    return kernel &&
           compiled_launch(&kernel->compiled, grid, block, arguments, bytes, stream, error);
}

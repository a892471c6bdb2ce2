#include "backend/cuda/launcher.h"

struct ready_kernel {
    uint64_t signature;
    enum shape shape;
    const void *built_in; // Otherwise it is compiled.
    struct compiled_kernel compiled;
    struct ready_kernel *next;
};

// The shared memory of one member, of which a stencil loads so many points.
static size_t stage_bytes(const struct launcher *launcher, const struct system *system,
                          enum shape shape, int points) {
    if (system->op)
        return (size_t)gpu_group_shape(launcher->gpu, system, shape_is_constant(shape))
            .shared_bytes;
    return (size_t)points * (size_t)system->real_bytes;
}

static bool load(const struct launcher *launcher, struct ready_kernel *kernel,
                 const struct system *system) {
    struct error *error = launcher->arena->error;
    enum shape shape = kernel->shape;
    int variant = system->stencil.variant;
    int bytes =
        (int)stage_bytes(launcher, system, shape,
                         shape_threads(shape) * shape_length(shape, variant, system->real_bytes));
    if (system->op)
        bytes *= gpu_group_shape(launcher->gpu, system, shape_is_constant(shape)).per_block;
    if (gpu_needs_compiler(system)) {
        kernel->compiled.is_cooperative = shape >= SHAPE_LONG;
        struct arena arena = {.error = error};
        const char *code =
            compile_kernel(system, launcher->gpu, shape, launcher->workload->numbers_vary, &arena);
        bool loaded = code && compiled_load(&kernel->compiled, code, bytes, launcher->arena);
        arena_free(&arena);
        return loaded;
    }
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
    dim3 grid = {1, (unsigned)divide_up(job->members, layout.per_block), 1};
    if (!system->op)
        grid.x = (unsigned)divide_up(span_size(job->produce), job->kept);
    else if (layout.shape >= SHAPE_LONG)
        grid = (dim3){(unsigned)gpu_group_shape(launcher->gpu, system, false).blocks, 1, 1};
    dim3 block = {(unsigned)layout.threads, system->op ? (unsigned)layout.per_block : 1, 1};
    size_t bytes =
        stage_bytes(launcher, system, layout.shape, layout.loaded) * (size_t)layout.per_block;
    void *arguments[] = {job};
    if (kernel && kernel->built_in)
        return CUDA(error,
                    cudaLaunchKernel(kernel->built_in, grid, block, arguments, bytes, stream));
    return kernel &&
           compiled_launch(&kernel->compiled, grid, block, arguments, bytes, stream, error);
}

// Loads and launches what compile.c makes. Before CUDA 12.8 only the driver's interface can.
#include <dlfcn.h>

#include "backend/cuda/compile.h"

static bool driver_succeeded(const struct compiled_kernel *kernel, CUresult status,
                             struct error *error) {
    const char *reason = "an unknown error";
    if (status == CUDA_SUCCESS)
        return true;
    CALL(kernel->driver, cuGetErrorString, status, &reason);
    return fail(error, "the GPU could not run the compiled formulas: %s. Use run.device = cpu",
                reason);
}

static void unload(void *object) {
    const struct compiled_kernel *kernel = object;
    if (kernel->module)
        CALL(kernel->driver, cuModuleUnload, kernel->module);
    dlclose(kernel->driver);
}

bool compiled_load(struct compiled_kernel *kernel, const char *code, int stage_bytes,
                   struct arena *arena) {
    void *driver = kernel->driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        return fail(arena->error, "the NVIDIA driver would not load (%s). Use run.device = cpu",
                    dlerror());
    kernel->launch = dlsym(driver, "cuLaunchKernel");
    CUresult status = CALL(driver, cuModuleLoadData, &kernel->module, code);
    if (status == CUDA_SUCCESS)
        status = CALL(driver, cuModuleGetFunction, &kernel->function, kernel->module, "advance");
    if (status == CUDA_SUCCESS)
        status = CALL(driver, cuFuncSetAttribute, kernel->function,
                      CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, stage_bytes);
    return arena_defer(arena, unload, kernel) && driver_succeeded(kernel, status, arena->error);
}

bool compiled_launch(const struct compiled_kernel *kernel, dim3 grid, dim3 block, void **arguments,
                     size_t stage_bytes, cudaStream_t stream, struct error *error) {
    CUresult status =
        kernel->is_cooperative
            ? CALL(kernel->driver, cuLaunchCooperativeKernel, kernel->function, grid.x, grid.y, 1,
                   block.x, block.y, 1, (unsigned)stage_bytes, stream, arguments)
            : kernel->launch(kernel->function, grid.x, grid.y, 1, block.x, block.y, 1,
                             (unsigned)stage_bytes, stream, arguments, NULL);
    return driver_succeeded(kernel, status, error);
}

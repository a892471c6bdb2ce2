// Loads and launches what compile.c makes. Only the driver's interface can do that in every
// toolkit.
#include <cuda.h>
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

bool compiled_load(struct compiled_kernel *kernel, const char *code, int stage_bytes,
                   struct error *error) {
    kernel->driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!kernel->driver)
        return fail(error, "the NVIDIA driver would not load (%s). Use run.device = cpu",
                    dlerror());
    kernel->launch = dlsym(kernel->driver, "cuLaunchKernel");
    return driver_succeeded(
               kernel, CALL(kernel->driver, cuModuleLoadData, (CUmodule *)&kernel->module, code),
               error) &&
           driver_succeeded(kernel,
                            CALL(kernel->driver, cuModuleGetFunction,
                                 (CUfunction *)&kernel->function, kernel->module, "advance"),
                            error) &&
           driver_succeeded(kernel,
                            CALL(kernel->driver, cuFuncSetAttribute, kernel->function,
                                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, stage_bytes),
                            error);
}

bool compiled_launch(const struct compiled_kernel *kernel, dim3 grid, dim3 block, void **arguments,
                     size_t stage_bytes, cudaStream_t stream, struct error *error) {
    __typeof__(&cuLaunchKernel) launch = kernel->launch;
    return driver_succeeded(kernel,
                            launch(kernel->function, grid.x, grid.y, 1, block.x, 1, 1,
                                   (unsigned)stage_bytes, stream, arguments, NULL),
                            error);
}

void compiled_unload(struct compiled_kernel *kernel) {
    if (kernel->module)
        CALL(kernel->driver, cuModuleUnload, kernel->module);
    if (kernel->driver)
        dlclose(kernel->driver);
}

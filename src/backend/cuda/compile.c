#include "backend/cuda/compile.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <string.h>

#include "backend/cuda/launch.h"
#include "base/cache.h"
#include "base/embed.h"
#include "base/text.h"
#include "formula/print.h"
#include "model/laws.h"

// The very headers that nvcc and the host compiler build from.
#define HEADERS(ENTRY)                                                                             \
    ENTRY(portable, "numerics/portable.h")                                                         \
    ENTRY(real, "numerics/real.h")                                                                 \
    ENTRY(chain, "numerics/chain.h")                                                               \
    ENTRY(tiling, "numerics/tiling.h")                                                             \
    ENTRY(sweep, "numerics/sweep.h")                                                               \
    ENTRY(ends, "numerics/ends.h")                                                                 \
    ENTRY(operations, "numerics/operations.h")                                                     \
    ENTRY(switches, "numerics/switches.h")                                                         \
    ENTRY(course, "numerics/implicit/course.h")                                                    \
    ENTRY(stepper, "numerics/implicit/stepper.h")                                                  \
    ENTRY(tridiagonal, "numerics/implicit/tridiagonal.h")                                          \
    ENTRY(terms, "numerics/implicit/terms.h")                                                      \
    ENTRY(step, "numerics/implicit/step.h")                                                        \
    ENTRY(march, "numerics/implicit/march.h")                                                      \
    ENTRY(laws, "backend/cuda/laws.cuh")                                                           \
    ENTRY(implicit_kernel, "backend/cuda/implicit_kernel.cuh")                                     \
    ENTRY(launch, "backend/cuda/launch.h")                                                         \
    ENTRY(staging, "backend/cuda/staging.cuh")                                                     \
    ENTRY(exchange, "backend/cuda/exchange.cuh")                                                   \
    ENTRY(tile_kernel, "backend/cuda/tile_kernel.cuh")

#define HEADER_EMBED(name, path) EMBED(embedded_##name, "src/" path);
#define HEADER_TEXT(name, path) embedded_##name,
#define HEADER_PATH(name, path) path,

HEADERS(HEADER_EMBED)
static const char *const TEXTS[] = {HEADERS(HEADER_TEXT)};
static const char *const PATHS[] = {HEADERS(HEADER_PATH)};
enum { HEADER_COUNT = sizeof PATHS / sizeof *PATHS };

static int first_constant(const struct problem *problem, int law) {
    return problem->ensemble.members > 0 ? laws_constants(problem, law, NULL) : -1;
}

static void print_laws(const struct problem *problem, bool with_switches, FILE *stream) {
    fputs("static __device__ __forceinline__ double\n"
          "law_value(int law, double x, double w, double t, const law_data &data) {\n",
          stream);
    for (int law = 0; law < LAW_COUNT; law++) {
        if (!law_is_run(problem, law))
            continue;
        fprintf(stream, "  if (law == %d) {\n", law);
        program_print(&problem->laws[law], first_constant(problem, law), stream);
        fputs("  }\n", stream);
    }
    fputs("  return 0;\n}\n\nstatic __device__ __forceinline__ bool\n"
          "laws_may_switch(double x, struct bounds time, const law_data &data) {\n",
          stream);
    for (int law = LAW_CONDUCTIVITY; with_switches && law < LAW_COUNT; law++) {
        if (!(problem->laws[law].variables & OF_T))
            continue;
        fputs("  {\n", stream);
        program_print_switches(&problem->laws[law], first_constant(problem, law), stream);
        fputs("  }\n", stream);
    }
    fputs("  return false;\n}\n\n", stream);
}

static char *print_source(const struct problem *problem, const struct gpu *gpu, int shape) {
    bool implicit = shape_is_implicit(shape);
    struct text text;
    if (!text_open(&text, problem->arena->error))
        return NULL;
    fprintf(text.stream,
            "// diff1d " DIFF1D_VERSION ", CUDA %d, sm_%d%d\n#define REAL_BITS %d\n"
            "#include \"backend/cuda/%s_kernel.cuh\"\n\n",
            CUDART_VERSION, gpu->major, gpu->minor, 8 * problem->real_bytes,
            implicit ? "implicit" : "tile");
    print_laws(problem, implicit, text.stream);
    fprintf(text.stream,
            "extern \"C\" KERNEL(%d, %d) advance(const __grid_constant__ launch job) {\n"
            "  advance_chain<%d, %d>(job);\n}\n",
            problem->chain.form, shape, problem->chain.form, shape);
    return text_close(&text, problem->arena);
}

static void *open_nvrtc(void) {
    char name[32];
    char path[512];
    snprintf(name, sizeof name, "libnvrtc.so.%d%s", CUDART_VERSION / 1000,
             CUDART_VERSION < 12000 ? ".2" : "");
    snprintf(path, sizeof path, "%s/%s", CUDA_LIBRARY_FOLDER, name);
    void *library = dlopen(name, RTLD_NOW | RTLD_NODELETE);
    if (library)
        return library;
    // NVRTC looks for its second half by name alone, so that must be loaded first.
    char builtins[512];
    snprintf(builtins, sizeof builtins, "%s/libnvrtc-builtins.so.%d.%d", CUDA_LIBRARY_FOLDER,
             CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    dlopen(builtins, RTLD_NOW | RTLD_NODELETE);
    return dlopen(path, RTLD_NOW | RTLD_NODELETE);
}

static struct blob build(void *nvrtc, nvrtcProgram program, const struct gpu *gpu,
                         struct arena *arena, struct error *error) {
    char architecture[40];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=sm_%d%d", gpu->major,
             gpu->minor);
    const char *options[] = {architecture, "--fmad=false", "--std=c++17"};
    struct blob code = {0};
    if (CALL(nvrtc, nvrtcCompileProgram, program, 3, options) == NVRTC_SUCCESS &&
        CALL(nvrtc, nvrtcGetCUBINSize, program, &code.size) == NVRTC_SUCCESS) {
        code.bytes = arena_array(arena, code.size, 1);
        if (code.bytes && CALL(nvrtc, nvrtcGetCUBIN, program, code.bytes) == NVRTC_SUCCESS)
            return code;
    }
    size_t size = 0;
    CALL(nvrtc, nvrtcGetProgramLogSize, program, &size);
    char *log = arena_array(arena, size + 1, 1);
    if (log)
        CALL(nvrtc, nvrtcGetProgramLog, program, log);
    (void)fail(
        error,
        "NVRTC could not compile the formulas for this GPU. Use run.device = cpu. It said: %s",
        log ? log : "");
    return (struct blob){0};
}

static struct blob compile_source(const char *source, const struct gpu *gpu, struct arena *arena,
                                  struct error *error) {
    struct blob code = {0};
    nvrtcProgram program = NULL;
    void *nvrtc = open_nvrtc();
    if (!nvrtc) {
        (void)fail(
            error,
            "formulas of u or t need NVRTC on the GPU, and it would not load (%s). Install the "
            "CUDA toolkit's libnvrtc, or use run.device = cpu",
            dlerror());
        return code;
    }
    if (CALL(nvrtc, nvrtcCreateProgram, &program, source, "laws.cu", HEADER_COUNT, TEXTS, PATHS) ==
        NVRTC_SUCCESS) {
        code = build(nvrtc, program, gpu, arena, error);
        CALL(nvrtc, nvrtcDestroyProgram, &program);
    } else {
        (void)out_of_memory(error);
    }
    dlclose(nvrtc);
    return code;
}

const char *compile_kernel(const struct problem *problem, const struct gpu *gpu, int shape,
                           struct error *error) {
    const char *source = print_source(problem, gpu, shape);
    if (!source)
        return NULL;
    uint64_t headers = 0;
    for (int i = 0; i < HEADER_COUNT; i++)
        headers = cache_hash(headers, TEXTS[i], strlen(TEXTS[i]));
    const char *key =
        arena_print(problem->arena, "%s// headers %llx\n", source, (unsigned long long)headers);
    struct blob code = key ? cache_load(key, problem->arena) : (struct blob){0};
    if (key && !code.bytes) {
        code = compile_source(source, gpu, problem->arena, error);
        if (code.bytes)
            cache_store(key, code);
    }
    return code.bytes;
}

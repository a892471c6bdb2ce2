#include "backend/cuda/compile.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <string.h>

#include "backend/cuda/launch.h"
#include "backend/gpu.h"
#include "backend/gpu_layout.h"
#include "base/cache.h"
#include "base/embed.h"
#include "base/text.h"
#include "discretize/functions.h"
#include "formula/print.h"

// The same headers that nvcc and the host compiler build from. The Makefile joins them into one
// file, as each one's path and then its text, with a zero byte after both.
EMBED(kernel_headers, KERNEL_HEADERS);

enum { MAX_HEADERS = 128 };

struct headers {
    const char *paths[MAX_HEADERS], *texts[MAX_HEADERS];
    int count;
};

typedef void program_printer(const struct program *program, int first_constant, FILE *stream);

static void print_branches(const struct system *system, struct span functions, bool numbers_vary,
                           program_printer *print, FILE *stream) {
    for (int which = (int)functions.first; print && which < functions.end; which++) {
        if (!function_is_run(system, which))
            continue;
        fprintf(stream, "  if (which == %d) {\n", which);
        print(function_program(system, which),
              numbers_vary ? functions_constants(system, which, NULL) : -1, stream);
        fputs("  }\n", stream);
    }
}

// The header that numerics/functions.h includes. An operator has many functions and chooses
// among them as it runs, so its code is not copied into each caller.
static char *print_functions(const struct system *system, bool is_implicit, bool numbers_vary,
                             struct arena *arena) {
    struct text text;
    if (!text_open(&text, arena->error))
        return NULL;
    bool is_narrow = system->narrow.count > 0;
    struct span tables = {system->op ? FUSED_COUNT : 0, function_count(system)};
    const char *linkage = system->op ? "OUT_OF_LINE" : "PORTABLE";
    const char *opening = system->op ? "  which += functions->first;\n" : "";
    fprintf(text.stream,
            "%s term function_at(const functions *functions, int which, double x, double w, double "
            "t) {\n%s",
            linkage, opening);
    print_branches(system, tables, numbers_vary, program_print, text.stream);
    fprintf(text.stream,
            "  return {};\n}\n\n%s enclosure function_enclose(const functions *functions, int "
            "which, const box "
            "*box, singularities *found) {\n%s",
            linkage, opening);
    print_branches(system, tables, numbers_vary,
                   is_implicit || is_narrow ? program_print_enclosure : NULL, text.stream);
    fputs("  return {};\n}\n\ntemplate <class SOLVER> PORTABLE void fused_at(const functions "
          "*functions, "
          "int which, SOLVER *solver, int i, double t, bool with_derivatives) {\n",
          text.stream);
    print_branches(system, (struct span){0, tables.first}, numbers_vary, program_print,
                   text.stream);
    fprintf(text.stream,
            "}\n\nPORTABLE int function_variables(const functions *functions, int which) {\n%s  "
            "return 0",
            opening);
    for (int which = (int)tables.first; which < tables.end; which++)
        if (function_is_run(system, which))
            fprintf(text.stream, " | (which == %d ? %d : 0)", which,
                    function_program(system, which)->variables);
    fprintf(text.stream,
            ";\n}\n\nPORTABLE bool has_narrow_cells(const functions *) { return %d; }\n",
            is_narrow);
    return text_close(&text, arena);
}

// See numerics/room.h, numerics/group and numerics/operator/solver.h.
static void print_operator(const struct discrete_operator *op, struct group_shape group,
                           FILE *stream) {
    enum { MOST_UNROLLED_UNKNOWNS = 8 };
    const struct {
        const char *name;
        int value;
    } known[] = {{"FIELDS", op->field_count},
                 {"LINKS", op->link_count},
                 {"STATES", op->state_count},
                 {"WATCHED", op->watched_count},
                 {"EVENTS", op->event_count},
                 {"DEGREE", op->degree},
                 {"NUMBERS", op->number_count},
                 {"REGISTER_ARRAYS", op->register_arrays},
                 {"MEMORY_ARRAYS", op->memory_arrays},
                 {"BARE_ARRAYS", op->bare_arrays},
                 {"SHARED_ARRAYS", group.shared_arrays},
                 {"SHARED_FACTORS", group.shares_factors},
                 {"THREADS", group.most_threads},
                 {"GROUP_SIZE", group.shape == SHAPE_SHORT_CONSTANT ? group.threads : 0},
                 {"LEVELS", __builtin_ctz((unsigned)group.most_threads)},
                 {"CONSTANT_MATRIX", shape_is_constant(group.shape)},
                 {"INLINED", group.is_inlined},
                 {"UNROLLED", group.is_inlined && unknown_count(op) <= MOST_UNROLLED_UNKNOWNS}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        fprintf(stream, "#define KNOWN_%s %d\n", known[i].name, known[i].value);
    if (group.shape >= SHAPE_LONG)
        fputs("#define LONG_GROUP\n", stream);
    else
        fprintf(stream, "#define KNOWN_LENGTH %d\n", group.length);

    fputs("#define KNOWN_OPERATOR {", stream);
    for (const int *entry = &op->probe_count; (const short *)entry < &op->field_count; entry++)
        fprintf(stream, "%d,", *entry);
    for (const short *entry = &op->field_count; entry < (const short *)&op->fields[op->field_count];
         entry++)
        fprintf(stream, "%d,", *entry);
    fputs("}\n", stream);
}

static void print_numbers(const rule_number *numbers, int count, FILE *stream) {
    for (int i = 0; i < count; i++)
        fprintf(stream, "%a,", *numbers[i]);
}

// In the order of struct element_rule, as a kernel has it: with just the room for its degree.
static void print_rules(const struct element_rule *rules, int degree, FILE *stream) {
    fputs("#define KNOWN_RULES {", stream);
    for (const struct element_rule *rule = rules; rules && rule < rules + RULE_COUNT; rule++) {
        print_numbers(rule->nodes, degree + 1, stream);
        print_numbers(rule->node_weights, degree + 1, stream);
        print_numbers(rule->gauss, degree, stream);
        print_numbers(rule->gauss_weights, degree, stream);
        for (int q = 0; q < 2 * degree; q++)
            print_numbers((q < degree ? rule->value : rule->rise)[q % degree], degree + 1, stream);
        for (int i = 0; i < degree; i++)
            print_numbers(rule->flow[i], degree, stream);
        for (int k = 0; k < 2 * (degree + 1); k++)
            print_numbers((k <= degree ? rule->slope : rule->powers)[k % (degree + 1)], degree + 1,
                          stream);
    }
    fputs("}\n", stream);
}

static char *print_kernel(const struct system *system, const struct gpu *gpu, int shape,
                          struct arena *arena) {
    struct text text;
    if (!text_open(&text, arena->error))
        return NULL;
    int variant = system->stencil.variant;
    fprintf(text.stream, "// diff1d " DIFF1D_VERSION ", CUDA %d, sm_%d%d\n#define REAL_BITS %d\n",
            CUDART_VERSION, gpu->major, gpu->minor, 8 * system->real_bytes);
    int threads = shape_threads(shape);
    int blocks = shape_blocks(shape, variant);
    if (system->op) {
        struct group_shape group = gpu_group_shape(gpu, system, shape_is_constant(shape));
        print_operator(system->op, group, text.stream);
        print_rules(system->mesh.layers->rules, system->op->degree, text.stream);
        threads = group.most_threads;
        blocks = group.blocks_at_once;
    }
    fprintf(text.stream,
            "#include \"backend/cuda/%s_kernel.cuh\"\n\n"
            "extern \"C\" __global__ void __launch_bounds__(%d, %d)\n"
            "advance(const __grid_constant__ launch job) { advance_members<%d, %d>(job); }\n",
            system->op ? "implicit" : "tile", threads, blocks, variant, shape);
    return text_close(&text, arena);
}

static void *open_nvrtc(struct error *error) {
    char name[32];
    char path[512];
    snprintf(name, sizeof name, "libnvrtc.so.%d", CUDART_VERSION / 1000);
    snprintf(path, sizeof path, "%s/%s", CUDA_LIBRARY_FOLDER, name);
    void *library = dlopen(name, RTLD_NOW | RTLD_NODELETE);
    if (library)
        return library;
    // NVRTC looks for its second half by name alone, so that must be loaded first.
    char builtins[512];
    snprintf(builtins, sizeof builtins, "%s/libnvrtc-builtins.so.%d.%d", CUDA_LIBRARY_FOLDER,
             CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    dlopen(builtins, RTLD_NOW | RTLD_NODELETE);
    library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
    if (!library)
        (void)fail(error,
                   "this problem needs NVRTC on the GPU, and it would not load (%s). Install the "
                   "CUDA toolkit's libnvrtc, or use run.device = cpu",
                   dlerror());
    return library;
}

bool gpu_can_compile(struct error *reason) {
    void *nvrtc = open_nvrtc(reason);
    if (nvrtc)
        dlclose(nvrtc);
    return nvrtc != NULL;
}

// The latest generation that this NVRTC knows, of those up to the GPU's own.
static int nearest_generation(void *nvrtc, int own) {
    int known[256];
    int count = 0;
    int nearest = 0;
    if (CALL(nvrtc, nvrtcGetNumSupportedArchs, &count) != NVRTC_SUCCESS || count > 256 ||
        CALL(nvrtc, nvrtcGetSupportedArchs, known) != NVRTC_SUCCESS)
        return own;
    for (int i = 0; i < count; i++)
        nearest = known[i] <= own && known[i] > nearest ? known[i] : nearest;
    return nearest > 0 ? nearest : own;
}

// For a GPU that is newer than NVRTC it makes PTX, which the driver compiles.
static struct blob build(void *nvrtc, nvrtcProgram program, const struct gpu *gpu,
                         struct arena *arena) {
    char architecture[40];
    int generation = nearest_generation(nvrtc, 10 * gpu->major + gpu->minor);
    bool is_known = generation == 10 * gpu->major + gpu->minor;
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s_%d",
             is_known ? "sm" : "compute", generation);
    const char *options[] = {architecture, "--fmad=false", "--std=c++17", "--split-compile=0"};
    int count = CUDART_VERSION >= 12010 ? 4 : 3;
    struct blob code = {0};
    if (CALL(nvrtc, nvrtcCompileProgram, program, count, options) == NVRTC_SUCCESS &&
        (is_known ? CALL(nvrtc, nvrtcGetCUBINSize, program, &code.size)
                  : CALL(nvrtc, nvrtcGetPTXSize, program, &code.size)) == NVRTC_SUCCESS) {
        code.bytes = arena_array(arena, code.size, 1);
        if (code.bytes &&
            (is_known ? CALL(nvrtc, nvrtcGetCUBIN, program, code.bytes)
                      : CALL(nvrtc, nvrtcGetPTX, program, code.bytes)) == NVRTC_SUCCESS)
            return code;
    }
    size_t size = 0;
    CALL(nvrtc, nvrtcGetProgramLogSize, program, &size);
    char *log = arena_array(arena, size + 1, 1);
    if (log)
        CALL(nvrtc, nvrtcGetProgramLog, program, log);
    (void)fail(
        arena->error,
        "NVRTC could not compile the formulas for this GPU. Use run.device = cpu. It said: %s",
        log ? log : "");
    return (struct blob){0};
}

static struct blob compile_source(const char *source, const struct headers *headers,
                                  const struct gpu *gpu, struct arena *arena) {
    struct blob code = {0};
    nvrtcProgram program = NULL;
    void *nvrtc = open_nvrtc(arena->error);
    if (!nvrtc)
        return code;
    if (CALL(nvrtc, nvrtcCreateProgram, &program, source, "kernel.cu", headers->count,
             headers->texts, headers->paths) == NVRTC_SUCCESS) {
        code = build(nvrtc, program, gpu, arena);
        CALL(nvrtc, nvrtcDestroyProgram, &program);
    } else {
        (void)out_of_memory(arena->error);
    }
    dlclose(nvrtc);
    return code;
}

// What all kernels for a system's formulas share, whatever their card. Numbers that are compiled in
// count too. The shape counts only for implicit steps, since that of a stencil depends on the card.
static uint64_t family_of(const struct system *system, int shape, bool numbers_vary,
                          struct arena *arena) {
    const char *end = kernel_headers;
    while (*end)
        end += strlen(end) + 1;
    uint64_t hash = cache_hash_words(system->signature + (uint64_t)(system->op ? shape : 0),
                                     kernel_headers, (size_t)(end - kernel_headers));
    size_t count =
        numbers_vary ? 0 : (size_t)functions_constants(system, function_count(system), NULL);
    double *constants = count > 0 ? arena_array(arena, count, sizeof *constants) : NULL;
    if (constants)
        functions_constants(system, function_count(system), constants);
    return constants ? cache_hash_words(hash, constants, count * sizeof *constants) : hash;
}

const char *compile_kernel(const struct system *system, const struct gpu *gpu, int shape,
                           bool numbers_vary, struct arena *arena) {
    const char *source = print_kernel(system, gpu, shape, arena);
    const char *functions = print_functions(system, shape_is_implicit(shape), numbers_vary, arena);
    if (failed(arena->error))
        return NULL;
    struct cache_key key = {family_of(system, shape, numbers_vary, arena),
                            arena_print(arena, "%s%s", source, functions)};
    struct blob code = key.text ? cache_load(key, arena) : (struct blob){0};
    if (code.bytes || failed(arena->error))
        return code.bytes;

    struct headers headers = {{"generated_functions.cuh"}, {functions}, 1};
    for (const char *at = kernel_headers; *at && headers.count < MAX_HEADERS;
         at += strlen(at) + 1) {
        headers.paths[headers.count] = at;
        headers.texts[headers.count++] = at += strlen(at) + 1;
    }
    code = compile_source(source, &headers, gpu, arena);
    if (code.bytes)
        cache_store(key, code);
    return code.bytes;
}

bool gpu_has_compiled(const struct workload *workload) {
    struct arena arena = {.error = &(struct error){0}};
    const struct system *system = workload->system;
    int shape = gpu_implicit_shape(system, system->op &&
                                               has_constant_matrix(system->op, &workload->control));
    bool found = cache_has_family(family_of(system, shape, workload->numbers_vary, &arena));
    arena_free(&arena);
    return found;
}

void gpu_compile_ahead(const struct workload *workload, const struct gpu *gpu) {
    const struct system *system = workload->system;
    struct arena arena = {.error = &(struct error){0}};
    if (cache_is_writable())
        compile_kernel(
            system, gpu,
            choose_layout(workload, gpu, system, system->entries, workload->members).shape,
            workload->numbers_vary, &arena);
    arena_free(&arena);
}

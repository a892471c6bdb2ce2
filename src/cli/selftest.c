// Verifies this machine: vector add on each GPU, then one small problem on every path.
#include <string.h>

#include "backend/gpu.h"
#include "base/text.h"
#include "cli/commands.h"

enum { SIDE = 8192, ODD_LENGTH = 1000003, POINTS = 20001, STEPS = 300, MODE = 500 };

static const char PROBLEM[] =
    "[grid]\npoints = 20001\ndx = 1\n[material]\ndiffusivity = 1\n"
    "[initial]\nu = cos(500 * pi * x / 20000)\n[time]\ndt = 0.25\nsteps = 300\n"
    "[output]\nsnapshots = 2\n";

static const struct path_to_test {
    const char *name;
    const char *overrides[2];
    bool needs_gpu;
} PATHS[] = {
    {"reference", {"run.device=reference"}, false},
    {"cpu", {"run.device=cpu"}, false},
    {"gpu", {"run.device=gpu"}, true},
    {"gpu, streamed", {"run.device=gpu", "run.gpu_memory=200KB"}, true},
    {"gpu, formulas compiled at run time", {"run.device=gpu", "left.flux=0*u"}, true},
};

struct score {
    int passed, failed, skipped;
};

static void record(struct score *score, const char *what, const char *failure) {
    printf("%-5s %s%s%s\n", failure ? "FAIL" : "ok", what, failure ? ": " : "",
           failure ? failure : "");
    ++*(failure ? &score->failed : &score->passed);
}

static void skip(struct score *score, const char *what) {
    printf("skip  %s\n", what);
    score->skipped++;
}

static void test_vector_add(struct score *score, const struct gpu *gpu) {
    struct error error = {0};
    struct vector_add_rates rates;
    bool right = gpu_vector_add(ODD_LENGTH, &rates, &error);
    record(score, "vector add, 1000003 ints, whole and streamed", right ? NULL : error.message);
    error = (struct error){0};
    right = gpu_vector_add((int64_t)SIDE * SIDE, &rates, &error);
    record(score, "vector add, 8192 x 8192 ints, whole and streamed", right ? NULL : error.message);
    if (!right)
        return;
    printf("      kernel: %.0f GB/s, %.0f%% of the memory's nominal bandwidth\n"
           "      copies to the GPU: %.1f GB/s pageable, %.1f GB/s pinned\n"
           "      streamed add: %.1f GB/s on 1 stream, %.1f GB/s on %d, so copies and kernels %s\n",
           rates.kernel / 1e9, 100 * rates.kernel / gpu->bandwidth, rates.pageable / 1e9,
           rates.pinned / 1e9, rates.one_stream / 1e9, rates.many_streams / 1e9, rates.streams,
           rates.many_streams > 1.1 * rates.one_stream ? "overlap" : "do not overlap");
}

static int test_gpus(struct score *score) {
    struct error reason = {0};
    struct gpu gpu;
    int count = 0;
    for (; gpu_probe(count, &gpu, &reason); count++) {
        printf("GPU %d: %s, compute capability %d.%d, %d multiprocessors, %d copy engines, %s free "
               "of %s\n",
               count, gpu.name, gpu.major, gpu.minor, gpu.multiprocessors, gpu.copy_engines,
               bytes_text(gpu.free_bytes).text, bytes_text(gpu.total_bytes).text);
        test_vector_add(score, &gpu);
    }
    if (count == 0) {
        printf("No GPU: %s\n", reason.message);
        skip(score, "vector add");
    }
    return count;
}

// The mode must decay by its exact discrete factor, and with the same bits as on the reference.
static const char *judge(const double *u, const double *reference, double tolerance) {
    double angle = MODE * M_PI / (POINTS - 1);
    double decay = pow(1 - pow(sin(angle / 2), 2), STEPS);
    for (int i = 0; i < POINTS; i++) {
        if (!(fabs(u[i] - decay * cos(angle * i)) <= tolerance))
            return "the mode did not decay by its exact factor";
        if (reference && u[i] != reference[i])
            return "the result differs from the reference's";
    }
    return NULL;
}

static void test_paths(struct score *score, const char *precision, double tolerance, bool has_gpu) {
    static double reference[POINTS];
    for (const struct path_to_test *path = PATHS; path < PATHS + sizeof PATHS / sizeof *PATHS;
         path++) {
        char what[96];
        snprintf(what, sizeof what, "diffusion in %s precision: %s", strchr(precision, '=') + 1,
                 path->name);
        if (path->needs_gpu && !has_gpu) {
            skip(score, what);
            continue;
        }
        struct arguments arguments = {PROBLEM, (char **)path->overrides, path->overrides[1] ? 2 : 1,
                                      .quiet = true};
        diff1d_job *job = open_job(&arguments, diff1d_load_text);
        diff1d_array u;
        diff1d_override(job, precision);
        bool ran = diff1d_advance_to(job, 0.25 * STEPS) == DIFF1D_OK &&
                   diff1d_get(job, "u", &u) == DIFF1D_OK;
        if (ran && path == PATHS)
            memcpy(reference, u.values, sizeof reference);
        record(score, what,
               ran ? judge(u.values, path == PATHS ? NULL : reference, tolerance)
                   : diff1d_error(job));
        diff1d_destroy(job);
    }
}

int command_selftest(const struct arguments *arguments) {
    (void)arguments;
    struct score score = {0};
    bool has_gpu = test_gpus(&score) > 0;
    test_paths(&score, "run.precision=double", 1e-12, has_gpu);
    test_paths(&score, "run.precision=single", 1e-5, has_gpu);
    printf("selftest: %d passed, %d failed, %d skipped\n", score.passed, score.failed,
           score.skipped);
    return score.failed ? DIFF1D_FAILED : DIFF1D_OK;
}

#include "backends/compare.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "support/random.h"

int comparisons, disagreements;

static void force_streaming(diff1d_job *job, struct path_under_test path) {
    struct gpu_plan *plan = &job->plan;
    int64_t points = job->problem.chain.points;
    *plan = (struct gpu_plan){.streamed = true, .slots = 1, .kept = divide_up(points, path.chunks)};
    plan->depth = least(path.depth, plan->kept);
    plan->capacity = plan->kept + 2 * plan->depth;
    plan->lanes = (int)least(GPU_LANES, divide_up(points, plan->kept));
    gpu_plan_count_bytes(&job->problem, plan);
}

static void randomise(struct problem *problem) {
    uint64_t seed = (uint64_t)problem->chain.points;
    int64_t end = problem->chain.points - (problem->chain.ends[RIGHT].kind == END_HELD);
    for (int64_t point = problem->chain.ends[LEFT].kind == END_HELD; point < end; point++)
        field_store(problem, problem->field, point, random_between(&seed, -1, 1));
}

static diff1d_job *run(const char *config, struct path_under_test path, struct trial *trial) {
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, config);
    diff1d_override(job, arena_print(&job->arena, "run.device=%s", path.device));
    if (path.threads)
        diff1d_override(job, arena_print(&job->arena, "run.threads=%d", path.threads));
    if (path.cap)
        diff1d_override(job, arena_print(&job->arena, "run.gpu_memory=%s", path.cap));
    if (!trial_prepare(job) || !job_fill_field(job))
        return job;
    randomise(&job->problem);
    if (path.chunks > 0)
        force_streaming(job, path);
    if (path.cap && !(job->plan.streamed && job->plan.bytes <= job->problem.gpu_memory))
        (void)refuse(&job->error, "it was not streamed under the cap");
    else
        trial_run(job, trial);
    return job;
}

static const char *find_difference(diff1d_job *job, const struct trial *expected,
                                   const struct trial *got) {
    const struct problem *problem = &job->problem;
    for (int64_t i = 0; i < problem->sampling.columns; i++)
        if (!(got->u[i] == expected->u[i]) || signbit(got->u[i]) != signbit(expected->u[i]))
            return arena_print(&job->arena, "u[%lld] is %a, not %a", (long long)i, got->u[i],
                               expected->u[i]);
    for (int i = 0; i < readings_count(problem); i++) {
        double size = 1 + fabs(expected->readings[i]) +
                      (i == READING_TOTAL ? body_volume(&problem->body) : 0);
        if (!(fabs(got->readings[i] - expected->readings[i]) <= 1e-12 * size))
            return arena_print(&job->arena, "reading %d is %.17g, not %.17g", i, got->readings[i],
                               expected->readings[i]);
    }
    return NULL;
}

static void compare_config(struct path_under_test path, diff1d_status status, const char *config) {
    struct trial expected = {0};
    struct trial got = {0};
    diff1d_job *reference = run(config, (struct path_under_test){.device = "reference"}, &expected);
    diff1d_job *job = run(config, path, &got);
    const char *difference = NULL;
    if (reference->error.status != status ||
        strcmp(diff1d_error(reference), diff1d_error(job)) != 0)
        difference = arena_print(&job->arena, "the reference said '%s', this path '%s'",
                                 diff1d_error(reference), diff1d_error(job));
    else if (status == DIFF1D_OK)
        difference = expected.u && got.u ? find_difference(job, &expected, &got) : "no result";
    comparisons++;
    if (difference && disagreements++ < 5)
        printf("%s, %lld chunks, depth %lld: %s\n%s\n", path.device, (long long)path.chunks,
               (long long)path.depth, difference, config);
    diff1d_destroy(job);
    diff1d_destroy(reference);
}

static void compare_formatted(struct path_under_test path, diff1d_status status, const char *format,
                              va_list arguments) {
    char config[8192];
    vsnprintf(config, sizeof config, format, arguments);
    compare_config(path, status, config);
}

void compare(struct path_under_test path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compare_formatted(path, DIFF1D_OK, format, arguments);
    va_end(arguments);
}

void compare_failure(struct path_under_test path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    compare_formatted(path, DIFF1D_FAILED, format, arguments);
    va_end(arguments);
}

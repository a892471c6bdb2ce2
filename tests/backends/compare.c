#include "backends/compare.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "support/random.h"

int comparisons, disagreements;

static void force_streaming(struct plan *plan, struct path_under_test path) {
    int64_t points = plan->first.mesh.points;
    int64_t kept = divide_up(points, path.chunks);
    int64_t depth = min64(path.depth, kept);
    plan->gpu_plan = (struct gpu_plan){.members = 1,
                                       .slots = 1,
                                       .streams = (int)min64(GPU_STREAMS, divide_up(points, kept)),
                                       .points = kept + 2 * depth,
                                       .streamed = true,
                                       .kept = kept,
                                       .depth = depth};
}

static void randomise(const struct system *system, void *field) {
    const struct stencil *stencil = &system->stencil;
    uint64_t seed = (uint64_t)stencil->points;
    int64_t end = stencil->points - (stencil->boundaries[RIGHT].kind == DIRICHLET);
    for (int64_t point = stencil->boundaries[LEFT].kind == DIRICHLET; point < end; point++)
        store_value(field, system->real_bytes, point, random_between(&seed, -1, 1));
}

static diff1d_job *run(const char *config, struct path_under_test path) {
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, config);
    diff1d_override(job, arena_print(&job->arena, "run.device=%s", path.device));
    if (path.threads)
        diff1d_override(job, arena_print(&job->arena, "run.threads=%d", path.threads));
    if (path.cap)
        diff1d_override(job, arena_print(&job->arena, "run.gpu_memory=%s", path.cap));
    if (!job_plan(job) || !simulation_start(job->simulation))
        return job;

    struct plan *plan = &job->simulation->plan;
    randomise(&plan->first, job->simulation->state.fields);
    if (path.chunks > 0)
        force_streaming(plan, path);
    if (path.cap && !(plan->gpu_plan.streamed && gpu_plan_bytes(&plan->gpu_plan, &plan->workload) <=
                                                     job->config->options.gpu_memory))
        (void)refuse(&job->environment.error, "it was not streamed under the cap");
    else
        diff1d_advance_to(job, job->config->options.schedule.end);
    return job;
}

static const char *find_difference(const diff1d_job *reference, diff1d_job *job) {
    const struct datasets *datasets = &job->results.datasets;
    for (int id = DATASET_U; id < datasets->count; id++) {
        const char *name = datasets->list[id].name;
        diff1d_array expected;
        diff1d_array got;
        if (!dataset_is_public(&datasets->list[id]))
            continue;
        if (diff1d_get(reference, name, &expected) != DIFF1D_OK ||
            diff1d_get(job, name, &got) != DIFF1D_OK || got.size != expected.size)
            return "no result";
        double volume = id == DATASET_SERIES + SERIES_TOTAL
                            ? mesh_volume(&job->simulation->plan.first.mesh)
                            : 0;
        for (int64_t i = 0; i < got.size; i++) {
            double a = got.values[i];
            double b = expected.values[i];
            if (id == DATASET_U ? !(a == b) || signbit(a) != signbit(b)
                                : !(fabs(a - b) <= 1e-12 * (1 + fabs(b) + volume)))
                return arena_print(&job->arena, "%s[%lld] is %a, not %a", name, (long long)i, a, b);
        }
    }
    return datasets->count > DATASET_U ? NULL : "no result";
}

static void compare_formatted(struct path_under_test path, diff1d_status status, const char *format,
                              va_list arguments) {
    char config[8192];
    vsnprintf(config, sizeof config, format, arguments);
    diff1d_job *reference = run(config, (struct path_under_test){.device = "reference"});
    diff1d_job *job = run(config, path);
    const char *difference = NULL;
    if (reference->environment.error.status != status ||
        strcmp(diff1d_error(reference), diff1d_error(job)) != 0)
        difference = arena_print(&job->arena, "the reference said '%s', this path '%s'",
                                 diff1d_error(reference), diff1d_error(job));
    else if (status == DIFF1D_OK)
        difference = find_difference(reference, job);

    comparisons++;
    if (difference && disagreements++ < 5)
        printf("%s, %lld chunks, depth %lld: %s\n%s\n", path.device, (long long)path.chunks,
               (long long)path.depth, difference, config);
    diff1d_destroy(job);
    diff1d_destroy(reference);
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

#include "job/report.h"

#include <string.h>

#include "base/text.h"

static const char *describe_device(const struct plan *plan) {
    const struct ranks *ranks = plan->environment->ranks;
    const char *text = "reference";
    if (plan->device == DEVICE_GPU)
        text =
            arena_print(plan->arena, "gpu (%s%s)", plan->gpu.name,
                        gpu_plan_overflows(&plan->gpu_plan, &plan->workload) ? ", streamed" : "");
    else if (plan->device == DEVICE_CPU && !plan->workload.host_kernel->is_threaded &&
             !plan->workload.is_sweep)
        text = "cpu (1 thread)";
    else if (plan->device == DEVICE_CPU)
        text = arena_print(plan->arena, "cpu (%s, up to %d thread%s)",
                           simd_name(plan->first.formulas.simd), plan->threads,
                           plan->threads > 1 ? "s" : "");
    if (text && ranks)
        text = arena_print(plan->arena, "%s of each of %d ranks", text, ranks_count(ranks));
    return text ? text : "";
}

static const char *describe_size(const struct plan *plan) {
    long long points = mesh_size(&plan->first.mesh);
    long long members = plan->config->model.sweep.members;
    const char *text = members > 0 ? arena_print(plan->arena, "%lld member%s of %lld points",
                                                 members, members > 1 ? "s" : "", points)
                                   : arena_print(plan->arena, "%lld points", points);
    return text ? text : "";
}

static const char *precision_name(const struct plan *plan) {
    return plan->first.real_bytes == sizeof(float) ? "single" : "double";
}

static void print_steps(const struct plan *plan, FILE *stream) {
    const struct stepping *stepping = &plan->stepping;
    const struct schedule *schedule = &stepping->schedule;
    struct instant end = schedule_locate(schedule, schedule->end);
    if (stepping->method->settles) {
        fprintf(stream, "# time               the steady state, with t = %.12g\n", schedule->start);
        return;
    }
    fprintf(stream, "# time               %.12g to %.12g%s\n", schedule->start, schedule->end,
            plan->config->model.until == NO_NAME ? "" : ", at the latest");
    if (stepping->has_velocity && schedule->dt > 0)
        fprintf(stream,
                "# steps              chosen to a tolerance of %g, and at most dt = %.12g\n",
                stepping->tolerance, schedule->dt);
    else if (!stepping->method->is_exact && schedule->dt > 0)
        fprintf(stream, "# steps              %lld of dt = %.12g%s\n", (long long)end.step,
                schedule->dt, end.inside ? ", and a shorter one" : "");
    else if (stepping->method->control)
        fprintf(stream, "# steps              chosen to a tolerance of %g\n", stepping->tolerance);
    else
        fprintf(stream, "# steps              about %.0f %s\n", plan->workload.steps,
                stepping->method->steps_name);
    if (!plan->config->model.coupling)
        fprintf(stream, "# largest stable dt  %.12g, for explicit steps%s\n",
                stepping->stability.step,
                (plan->first.op ? !plan->first.op->is_constant
                                : plan->first.stencil.variant & ANY_FUNCTION)
                    ? " at the start"
                    : "");
}

static void print_memory(const struct plan *plan, FILE *stream) {
    const struct gpu_plan *gpu = &plan->gpu_plan;
    fprintf(stream, "# memory             %s on the host", bytes_text(plan->host_bytes).text);
    if (plan->device == DEVICE_GPU)
        fprintf(stream, ", %s on the GPU", bytes_text(gpu_plan_bytes(gpu, &plan->workload)).text);
    if (plan->device == DEVICE_GPU && plan->workload.is_sweep)
        fprintf(stream, "\n# batches            of %d members", gpu->members);
    if (plan->device == DEVICE_GPU && gpu->streamed)
        fprintf(
            stream,
            "\n# streamed           %lld chunks of %lld points on %d streams, up to %lld %s a pass",
            (long long)divide_up(plan->first.mesh.points, gpu->kept), (long long)gpu->kept,
            gpu->streams, (long long)gpu->depth, plan->stepping.method->steps_name);
    fputc('\n', stream);
}

// The findings are comments, so the whole report is itself a config.
void report_check(struct simulation *simulation, const char *config, const char *path) {
    const struct plan *plan = &simulation->plan;
    const struct mesh *mesh = &plan->first.mesh;
    struct text text;
    if (!text_open(&text, plan->arena->error))
        return;
    fprintf(text.stream, "%s\n# grid               %s, x from %.12g to %.12g", config,
            describe_size(plan), mesh_boundary(mesh, LEFT), mesh_boundary(mesh, RIGHT));
    if (mesh->layer_count == 1 && layer_is_even(mesh->layers))
        fprintf(text.stream, ", dx = %.12g", mesh->layers->spacing);
    fputc('\n', text.stream);
    print_steps(plan, text.stream);
    fprintf(text.stream, "# method             %s, in %s precision\n# device             %s\n",
            plan->stepping.method->name, precision_name(plan), describe_device(plan));
    print_memory(plan, text.stream);
    struct datasets whole = plan->datasets;
    whole.rows = plan->stepping.method->settles ? 1 : plan->stepping.schedule.rows;
    fprintf(text.stream, "# file               %s, %lld rows, about %s", path,
            (long long)whole.rows, bytes_text(result_bytes(&whole, &plan->config->model)).text);
    const char *report = text_close(&text, plan->arena);
    if (report)
        tell(&plan->environment->messenger, DIFF1D_REPORT, "%s", report);
}

void report_start(struct simulation *simulation) {
    const struct plan *plan = &simulation->plan;
    if (plan->stepping.method->settles) {
        tell(&plan->environment->messenger, DIFF1D_NEWS,
             "solving %s for the steady state, on the %s", describe_size(plan),
             describe_device(plan));
        return;
    }
    double from = plan->saved ? plan->saved->times[plan->saved->rows - 1] : simulation->state.time;
    tell(&plan->environment->messenger, DIFF1D_NEWS,
         "%s %s from t = %s to %s: %s method, %s precision, on the %s",
         plan->saved ? "resuming" : "solving", describe_size(plan),
         time_text(from, plan->until, 6).text, time_text(plan->until, from, 6).text,
         plan->stepping.method->name, precision_name(plan), describe_device(plan));
}

void report_summary(const struct simulation *simulation, const char *path, const char *estimate,
                    const char *answers) {
    const struct plan *plan = &simulation->plan;
    const struct model *model = &plan->config->model;
    const struct statistics *statistics = &simulation->statistics;
    double updates =
        statistics->steps * (double)plan->first.mesh.points * (double)model_members(model);
    tell(&plan->environment->messenger, DIFF1D_NEWS,
         "done: %.0f %s %s%s in %s on the %s, %s\ncomputing %s, writing %s alongside, waiting "
         "%s%s%s%s\nwrote %s: %lld snapshot%s, %s",
         statistics->steps, plan->stepping.method->name, plan->stepping.method->steps_name,
         model_is_sweep(model) ? " a member" : "", seconds_text(statistics->solve_seconds).text,
         DEVICE_NAMES[plan->device], rate_text(updates / statistics->solve_seconds).text,
         seconds_text(statistics->compute_seconds).text,
         seconds_text(simulation->writer.busy_seconds).text,
         seconds_text(fmax(0, statistics->solve_seconds - statistics->compute_seconds)).text,
         *estimate ? "\nestimated error: " : "", estimate, answers ? answers : "", path,
         (long long)plan->datasets.rows, plan->datasets.rows > 1 ? "s" : "",
         bytes_text(result_bytes(&plan->datasets, model)).text);
}

// As one word for a shell, which no command takes for an option.
static void append_path(struct error *error, const char *path) {
    bool is_plain = true;
    for (const char *at = path; *at; at++)
        is_plain &= is_name_character(*at) || strchr("./-+", *at);
    error_append(error, "%s%s", is_plain ? "" : "'", *path == '-' ? "./" : "");
    for (const char *at = path; *at; at++)
        error_append(error, *at == '\'' ? "'\\%c'" : "%c", *at);
    error_append(error, "%s", is_plain ? "" : "'");
}

void report_unfinished(const struct simulation *simulation, const char *part, bool disk_failed) {
    const struct plan *plan = &simulation->plan;
    struct error *error = &plan->environment->error;
    int64_t rows = simulation->writer.committed;
    if (rows == 0)
        return;
    bool has_origin = plan->first.sampling.holds_field || plan->has_checkpoints ||
                      !plan->config->model.has_stored_start;
    bool can_resume = has_origin && (error->status == DIFF1D_STOPPED || disk_failed);
    error_append(error, "\n%lld of %lld snapshots, up to t = %g, are safe. To %s:\n  diff1d %s ",
                 (long long)rows, (long long)plan->stepping.schedule.rows,
                 schedule_time(&plan->stepping.schedule, rows - 1),
                 can_resume ? "continue" : "keep them as a finished file",
                 can_resume ? "resume" : "finish");
    append_path(error, part);
}

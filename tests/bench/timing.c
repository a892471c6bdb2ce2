#include "bench/timing.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/machine.h"

const char *build_folder, *scratch_folder;
bool any_failed;

const char *scratch_path(const char *name) {
    static char path[512];
    snprintf(path, sizeof path, "%s/%s", scratch_folder, name);
    return path;
}

double bench_reading(const char *name, int64_t row, int64_t member) {
    int64_t shape[3];
    double value = NAN;
    hid_t file = h5_open_to_read(scratch_path("bench.h5"));
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    int rank = h5_shape(dataset, shape);
    row += row < 0 ? shape[0] : 0;
    if (rank > 0)
        h5_read(dataset, (struct hyperslab){rank, {{row, row + 1}, {member, member + 1}}, {1, 1}},
                sizeof value, &value);
    h5_close(dataset);
    h5_close(file);
    return value;
}

double bench_solve_seconds(void) {
    hid_t file = h5_open_to_read(scratch_path("bench.h5"));
    double seconds = h5_get_number(file, "solve_seconds");
    h5_close(file);
    return seconds;
}

double largest_difference(const double *one, const double *other, int count) {
    double largest = 0;
    for (int i = 0; i < count && !isnan(largest); i++)
        largest = greater(fabs(one[i] - other[i]), largest);
    return largest;
}

void read_numbers(double *numbers, int count, const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    FILE *peer = popen(line, "r"); // NOLINT(cert-env33-c): the benchmark's own lines.
    for (int i = 0; i < count; i++)
        numbers[i] = peer && fgets(line, sizeof line, peer) ? strtod(line, NULL) : NAN;
    if (peer)
        pclose(peer);
}

double bench_verdict(bool right, double figure) {
    if (!right)
        puts("FAILED: there is no answer, or it is wrong");
    any_failed |= !right;
    unlink(scratch_path("bench.h5"));
    return right ? figure : NAN;
}

const char *bench_config(const char *format, ...) {
    static char path[512];
    snprintf(path, sizeof path, "%s", scratch_path("bench.ini"));
    FILE *file = fopen(path, "we");
    if (!file)
        return path;
    fprintf(file, "[output]\nfile = %s\noverwrite = true\nsnapshots = 1\nfield = false\n",
            scratch_path("bench.h5"));
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
    return path;
}

static double mode_angle(int64_t points) {
    return M_PI * (double)(divide_up(points, HALF_WAVE) | 1) / (double)(points - 1);
}

const char *mode_config(int64_t points, int64_t steps) {
    return bench_config("[grid]\npoints = %lld\ndx = 1\n[material]\ndiffusivity = 1\n[initial]\nu "
                        "= cos(%.17g * x)\n"
                        "[time]\ndt = 0.2\nsteps = %lld\n",
                        (long long)points, mode_angle(points), (long long)steps);
}

double mode_peak(int64_t points, int64_t steps, double rate, bool is_explicit) {
    double loss = 4 * rate * pow(sin(mode_angle(points) / 2), 2);
    return exp((double)steps * (is_explicit ? log1p(-loss) : -loss));
}

static bool member_is_right(const struct plan *plan, int64_t steps, int64_t member) {
    double peak = bench_reading("max", -1, member);
    if (plan->first.stencil.variant & HAS_ARRAYS)
        return fabs(bench_reading("mean", -1, member) - bench_reading("mean", 0, member)) < 1e-11 &&
               peak > 0.1 && peak < 0.999;
    double diffusivity =
        plan->workload.is_sweep ? sweep_value(&plan->config->model.sweep, 0, member) : 1;
    double expected =
        mode_peak(plan->first.mesh.points, steps, diffusivity * plan->stepping.schedule.dt,
                  plan->stepping.method->step_limit > 0);
    double tolerance = plan->first.real_bytes == sizeof(float)
                           ? 1e-4
                           : (plan->stepping.method->control ? 1e-8 : 1e-9);
    return fabs(peak - expected) < tolerance &&
           fabs(bench_reading("min", -1, member) + peak) < 1e-4;
}

struct run_times time_mode(int64_t points, int64_t steps, const char *format, ...) {
    char overrides[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(overrides, sizeof overrides, format, arguments);
    va_end(arguments);
    diff1d_job *job = diff1d_create();
    diff1d_load_file(job, mode_config(points, steps));
    for (char *rest = overrides; rest;)
        diff1d_override(job, strsep(&rest, " "));
    bool right = diff1d_run(job) == DIFF1D_OK;
    const struct simulation *simulation = job->simulation;
    int64_t members = right ? model_members(&job->config->model) : 0;
    for (int64_t member = members - 1; right && member >= 0; member -= divide_up(members, 50))
        right = member_is_right(&simulation->plan, steps, member);
    if (failed(&job->environment.error))
        puts(diff1d_error(job));
    struct run_times timing = {
        .seconds = bench_verdict(right, right ? simulation->statistics.solve_seconds : NAN)};
    timing.compute_seconds = NAN;
    if (right)
        timing = (struct run_times){timing.seconds, simulation->writer.busy_seconds,
                                    (double)points * (double)steps * (double)members,
                                    simulation->plan.gpu_plan.streamed,
                                    simulation->statistics.compute_seconds};
    diff1d_destroy(job);
    return timing;
}

diff1d_job *time_in_memory(const char *config, double *seconds) {
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, config);
    diff1d_override(job, "run.verify=false"); // No peer estimates its error.
    *seconds = INFINITY;
    for (int repeat = 0; repeat < 5; repeat++) {
        double began = clock_seconds();
        diff1d_solve(job);
        *seconds = fmin(*seconds, clock_seconds() - began);
    }
    return job;
}

double time_process(int repeats, double *peak_bytes, const char *format, ...) {
    char line[1024];
    char *words[32] = {NULL};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    char *rest = line;
    for (int i = 0; rest && i < 31; i++)
        words[i] = strsep(&rest, " ");
    double best = INFINITY;
    for (int i = 0; i < repeats; i++) {
        pid_t child = 0;
        int status = 1;
        struct rusage usage = {0};
        double began = clock_seconds();
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        bool started = posix_spawnp(&child, line, &actions, NULL, words, environ) == 0;
        posix_spawn_file_actions_destroy(&actions);
        if (!started || wait4(child, &status, 0, &usage) < 0 || status != 0) {
            any_failed = true;
            return NAN;
        }
        best = fmin(best, clock_seconds() - began);
        if (peak_bytes)
            *peak_bytes = 1024 * (double)usage.ru_maxrss;
    }
    return best;
}

#include "bench/timing.h"

#include <spawn.h>
#include <stdarg.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/machine.h"

const char *scratch_folder;
bool any_failed;

const char *scratch_path(const char *name) {
    static char path[512];
    snprintf(path, sizeof path, "%s/%s", scratch_folder, name);
    return path;
}

static double last_reading(const char *path, const char *name, bool first_instead) {
    int64_t shape[2];
    double value = NAN;
    hid_t file = h5_open_to_read(path);
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    if (h5_shape(dataset, shape) == 1)
        h5_read(dataset, (struct slab){first_instead ? 0 : shape[0] - 1, 1, 0, 1}, sizeof value,
                &value);
    h5_close(dataset);
    h5_close(file);
    return value;
}

static bool is_right(const diff1d_job *job, double angle, double steps) {
    const char *path = job->claim.final;
    double peak = last_reading(path, "max", false);
    if (job->problem.chain.form & FORM_TABLES)
        return fabs(last_reading(path, "mean", false) - last_reading(path, "mean", true)) < 1e-11 &&
               peak > 0.1 && peak < 0.999;
    double loss = 0.8 * pow(sin(angle / 2), 2);
    double decay = exp(steps * (job->problem.method == METHOD_EXPONENTIAL ? -loss : log1p(-loss)));
    return fabs(peak - decay) < (job->problem.real_bytes == sizeof(float) ? 1e-4 : 1e-9) &&
           fabs(last_reading(path, "min", false) + peak) < 1e-4;
}

struct timing time_mode(int64_t points, int64_t steps, const char *format, ...) {
    char overrides[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(overrides, sizeof overrides, format, arguments);
    va_end(arguments);
    double angle = M_PI * (double)(divide_up(points, HALF_WAVE) | 1) / (double)(points - 1);
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, arena_print(&job->arena,
                                      "[grid]\npoints = %lld\ndx = 1\n[material]\ndiffusivity = "
                                      "1\n[initial]\nu = cos(%.17g * x)\n"
                                      "[time]\ndt = 0.2\nsteps = %lld\n[output]\nfile = "
                                      "%s\noverwrite = true\nsnapshots = 1\nfield = false\n",
                                      (long long)points, angle, (long long)steps,
                                      scratch_path("bench.h5")));
    for (char *rest = overrides; rest;)
        diff1d_override(job, strsep(&rest, " "));
    bool right = diff1d_run(job) == DIFF1D_OK && is_right(job, angle, (double)steps);
    struct timing timing = {right ? job->statistics.solve_seconds : NAN,
                            job->statistics.write_seconds, (double)points * (double)steps,
                            job->credits.streamed};
    if (!right)
        printf("FAILED: %s\n", failed(&job->error) ? diff1d_error(job) : "the answer is wrong");
    any_failed |= !right;
    unlink(scratch_path("bench.h5"));
    diff1d_destroy(job);
    return timing;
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
        if (posix_spawn(&child, line, NULL, NULL, words, environ) != 0 ||
            wait4(child, &status, 0, &usage) < 0 || status != 0) {
            any_failed = true;
            return NAN;
        }
        best = fmin(best, clock_seconds() - began);
        if (peak_bytes)
            *peak_bytes = 1024 * (double)usage.ru_maxrss;
    }
    return best;
}

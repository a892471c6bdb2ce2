// The numbers that are handed in, on one core: derivatives, a fit of a desorption spectrum, and a
// frequency response.
#include <complex.h>

#include "bench/timing.h"
#include "fit/descend.h"

#define TUNGSTEN "tests/data/fronts/implanted_tungsten.ini"

static diff1d_job *open_job(const char *path, const char *const *overrides) {
    diff1d_job *job = diff1d_create();
    diff1d_load_file(job, path);
    diff1d_override(job, "run.device=cpu");
    diff1d_override(job, "run.threads=1");
    for (; *overrides; overrides++)
        diff1d_override(job, *overrides);
    return job;
}

// The best of three, from reading the config on. The caller destroys the job.
static diff1d_job *time_job(diff1d_status (*solve)(diff1d_job *), const char *path,
                            const char *const *overrides, double *seconds) {
    diff1d_job *job = NULL;
    *seconds = INFINITY;
    for (int n = 0; n < 3 && !isnan(*seconds); n++) {
        diff1d_destroy(job);
        double began = clock_seconds();
        job = open_job(path, overrides);
        *seconds = solve(job) == DIFF1D_OK ? fmin(*seconds, clock_seconds() - began) : NAN;
    }
    return job;
}

static double entry_of(diff1d_job *job, const char *name, int64_t entry) {
    diff1d_array array;
    return diff1d_get(job, name, &array) == DIFF1D_OK ? array.values[entry] : NAN;
}

// `grid` is an override, and may be NULL. The check is a central difference by E2.
static void time_derivatives(const char *title, const char *grid) {
    enum { ROW = 30 };
    const char *check = grid ? "run.verify=false" : NULL;
    const char *grading = grid ? "grid.grading=1e6" : NULL;
    double seconds[4];
    diff1d_job *jobs[] = {
        time_job(diff1d_solve, TUNGSTEN, (const char *[]){grid, check, grading, NULL}, &seconds[0]),
        time_job(diff1d_solve, TUNGSTEN,
                 (const char *[]){"output.derivatives=E1,E2,E3,f1,f2", grid, check, grading, NULL},
                 &seconds[1]),
        time_job(diff1d_solve, TUNGSTEN,
                 (const char *[]){"parameters.E2=1.002", grid, check, grading, NULL}, &seconds[2]),
        time_job(diff1d_solve, TUNGSTEN,
                 (const char *[]){"parameters.E2=0.998", grid, check, grading, NULL}, &seconds[3])};
    double difference =
        (entry_of(jobs[2], "inflow_left", ROW) - entry_of(jobs[3], "inflow_left", ROW)) / 0.004;
    bool is_right = fabs(entry_of(jobs[1], "inflow_left_by_E2", ROW) / difference - 1) < 0.02;
    printf("implanted tungsten, %s: %.3f s, with 5 derivatives %.3f s: %.2f solves%s\n", title,
           seconds[0], seconds[1], bench_verdict(is_right, seconds[1] / seconds[0]),
           grid ? "" : " (target 3)");
    for (int i = 0; i < 4; i++)
        diff1d_destroy(jobs[i]);
}

// The config's own spectrum, with a noise of 1% of its peak that is the same on every run.
static void write_spectrum(const char *path) {
    enum { READINGS = 101 };
    struct swept noise = {"noise", SPREAD_NORMAL, .b = 4.5e16, .low = -INFINITY, .high = INFINITY};
    diff1d_job *job = open_job(TUNGSTEN, (const char *[]){NULL});
    FILE *file = diff1d_solve(job) == DIFF1D_OK ? fopen(path, "we") : NULL;
    for (int i = 0; file && i < READINGS; i++)
        fprintf(file, "%.17g,%.17g\n", entry_of(job, "time", i),
                sweep_value(&(struct sweep){.parameters = &noise, .samples = READINGS}, 0, i) -
                    entry_of(job, "inflow_left", i));
    if (file)
        fclose(file);
    diff1d_destroy(job);
}

static void time_spectrum_fit(void) {
    static const char *const NAMES[] = {"fit/E1", "fit/E2", "fit/E3", "fit/f1", "fit/f2"};
    static const double TRUTHS[] = {0.87, 1, 1.5, 1.3e-3, 4e-4};
    struct text_buffer file = {0};
    text_add(&file, "data.spectrum.file=%s", scratch_path("spectrum.csv"));
    write_spectrum(scratch_path("spectrum.csv"));
    const char *const overrides[] = {"fit.E1=0.9",
                                     "fit.E2=1.05",
                                     "fit.E3=1.4",
                                     "fit.f1=1e-3",
                                     "fit.f2=6e-4",
                                     file.text,
                                     "data.spectrum.series=-inflow_left",
                                     NULL};
    double seconds = NAN;
    diff1d_job *job = time_job(diff1d_solve_fit, TUNGSTEN, overrides, &seconds);
    bool is_right = true;
    for (int i = 0; i < 5; i++) {
        struct text_buffer name = {0};
        text_add(&name, "%s_error", NAMES[i]);
        double error = entry_of(job, name.text, 0);
        is_right &=
            fabs(entry_of(job, NAMES[i], 0) - TRUTHS[i]) < 4 * error && error < 0.3 * TRUTHS[i];
    }
    printf("three energies and two densities from its spectrum, with the best run: %.2f s (target "
           "10 s)\n",
           bench_verdict(is_right, seconds));
    diff1d_destroy(job);
}

// A sphere's surface over its flux is tanh(s) / (s - tanh(s)), with s^2 = i w.
static void time_frequencies(void) {
    enum { COUNT = 10000 };
    const char *const overrides[] = {"sweep.w=logspace(0.1, 1e4, 10000)", "output.keep=size,phase",
                                     NULL};
    double seconds = NAN;
    diff1d_job *job =
        time_job(diff1d_solve, "tests/data/results/impedance.ini", overrides, &seconds);
    bool is_right = true;
    for (int i = 0; i < COUNT; i++) {
        double complex root = csqrt(I * entry_of(job, "w", i));
        double complex found = entry_of(job, "size", i) * cexp(-I * entry_of(job, "phase", i));
        is_right &= cabs(found * (root / ctanh(root) - 1) - 1) < 3e-4;
    }
    printf("10,000 frequencies of a sphere, with only the results kept: %.2f s (target 1 s)\n",
           bench_verdict(is_right, seconds));
    diff1d_destroy(job);
}

void bench_answers(void) {
    time_derivatives("by default", NULL);
    time_derivatives("on 601 points with no check", "grid.points=601");
    if (descend_is_available())
        time_spectrum_fit();
    else
        puts("the fit of its spectrum: skipped, without cminpack");
    time_frequencies();
}

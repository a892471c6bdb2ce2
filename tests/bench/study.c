// The study: a sweep of nonlinear uptake, D = exp(a u) with a from 0.5 to 2, by chosen implicit
// steps. It takes the loosest tolerance that leaves no more than ERROR in the last profiles.
#include <stdlib.h>
#include <string.h>

#include "bench/timing.h"

enum { POINTS = 200, SAMPLE = 4 };
static const double ERROR = 1e-6;

static const char *study_config(int members, double tolerance) {
    return bench_config("[sweep]\na = linspace(0.5, 2, %d)\n[grid]\npoints = %d\nlength = 1\n"
                        "[material]\ndiffusivity = exp(a * u)\n[left]\nvalue = 1\n"
                        "[time]\nend = 0.1\ntolerance = %g\n",
                        members, POINTS, tolerance);
}

// The last profiles of a few members, from the first to the last. They are NaN if that fails.
static void solve_sample(double tolerance, int snapshots, double profiles[SAMPLE * POINTS]) {
    char setting[40];
    snprintf(setting, sizeof setting, "output.snapshots=%d", snapshots);
    diff1d_job *job = diff1d_create();
    diff1d_load_file(job, study_config(SAMPLE, tolerance));
    diff1d_override(job, "output.field=true");
    diff1d_override(job, setting);
    diff1d_array u;
    bool solved = diff1d_solve(job) == DIFF1D_OK && diff1d_get(job, "u", &u) == DIFF1D_OK;
    for (int i = 0; i < SAMPLE * POINTS; i++)
        profiles[i] = solved ? u.values[u.size - (int64_t)SAMPLE * POINTS + i] : NAN;
    diff1d_destroy(job);
}

struct study {
    int members, snapshots;
    double tolerance;
    double exact[SAMPLE * POINTS];
};

static struct study plan_study(int members, int snapshots) {
    struct study study = {members, snapshots, .tolerance = NAN};
    double profiles[SAMPLE * POINTS];
    solve_sample(1e-12, snapshots, study.exact);
    for (int rung = 6; rung < 30 && isnan(study.tolerance); rung++) {
        solve_sample(pow(10, -rung / 3.0), snapshots, profiles);
        if (largest_difference(profiles, study.exact, SAMPLE * POINTS) <= ERROR)
            study.tolerance = pow(10, -rung / 3.0);
    }
    return study;
}

// The sample's members must be right at the far end, where u is least, and all must have taken up
// what they hold. Members are 1 more than a multiple of 3, so the sample's are among them.
static bool study_is_right(const struct study *study) {
    bool right = true;
    for (int i = 0; i < SAMPLE; i++)
        right &= fabs(bench_reading("min", -1, (int64_t)(study->members - 1) / (SAMPLE - 1) * i) -
                      study->exact[(i + 1) * POINTS - 1]) <= ERROR;
    for (int member = 0; member < study->members; member += study->members / 50)
        right &= fabs(bench_reading("total", -1, member) - bench_reading("total", 0, member) -
                      bench_reading("uptake_left", -1, member) +
                      bench_reading("uptake_left", 0, member)) < 1e-12;
    return right;
}

struct study_timing {
    double solving, process;
};

static struct study_timing time_study(const struct study *study, int repeats, const char *prefix,
                                      const char *device) {
    double process =
        time_process(repeats, NULL,
                     "%s%s/diff1d run %s -q run.device=%s "
                     "output.snapshots=%d",
                     prefix, build_folder, study_config(study->members, study->tolerance), device,
                     study->snapshots);
    return (struct study_timing){
        bench_verdict(!isnan(process) && study_is_right(study), bench_solve_seconds()), process};
}

void bench_cpu_study(void) {
    struct study study = plan_study(10000, 1);
    printf("cpu, the study of 10,000 members, error %.0e, %d threads: %.3f s\n", ERROR,
           machine_cores(1), time_study(&study, 3, "", "cpu").solving);
}

void bench_gpu_study(void) {
    enum { MEMBERS = 100000 };
    struct study study = plan_study(MEMBERS, 1);
    char cold[600];
    snprintf(cold, sizeof cold, "env CUDA_CACHE_DISABLE=1 XDG_CACHE_HOME=%s ",
             scratch_path("cache"));
    time_process(1, NULL, "rm -rf %s", scratch_path("cache"));
    double first = time_study(&study, 1, cold, "gpu").process;
    struct study_timing ours = time_study(&study, 3, cold, "gpu");

    double jax[1 + POINTS];
    read_numbers(jax, 1 + POINTS, "python3 tests/bench/jax_study.py %d %g", MEMBERS, ERROR);
    const double *exact = study.exact + (ptrdiff_t)(SAMPLE - 1) * POINTS;
    if (!isnan(jax[0]))
        jax[0] = bench_verdict(largest_difference(jax + 1, exact, POINTS) < 1.1 * ERROR, jax[0]);
    printf("gpu, the study of 100,000 members, error %.0e: %.3f s, JAX %.3f s%s: %.1fx\n", ERROR,
           ours.solving, jax[0], isnan(jax[0]) ? " (skipped)" : "", jax[0] / ours.solving);
    printf("gpu, the same as a whole process: %.2f s, with a cold kernel cache %.2f s\n",
           ours.process, first);

    study = plan_study(MEMBERS, 100);
    printf("gpu, the same with 100 snapshots and no field: %.3f s\n",
           time_study(&study, 2, cold, "gpu").solving);
}

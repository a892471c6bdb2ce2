// The study: a sweep of nonlinear uptake, D = exp(a u) with a from 0.5 to 2, by chosen implicit
// steps. It takes the loosest tolerance that leaves no more than ERROR in the last profiles.
// The group `features` times it, at the default tolerance, with one thing added at a time.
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
    for (int level = 6; level < 30 && isnan(study.tolerance); level++) {
        solve_sample(pow(10, -level / 3.0), snapshots, profiles);
        if (largest_difference(profiles, study.exact, SAMPLE * POINTS) <= ERROR)
            study.tolerance = pow(10, -level / 3.0);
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

enum { FEATURE_MEMBERS = 600 };
static const double FEATURE_TOLERANCE = 1e-6;
static const double FEATURE_ERROR = 1e-5; // In the mean, over all steps.

// Each member's mean passes LEVEL * exp(GROWTH * a) at about a third of the run.
static const double LEVEL = 0.2045, GROWTH = 0.345;

struct feature_timing {
    double seconds, steps;
};

// While the far end is still empty, the mean grows as the root of t. So the event's time follows
// from the last mean, as nearly as the grid and the far end allow.
static bool event_is_right(int member, double last_mean) {
    static const double END = 0.1;
    static const double SIMILARITY_ERROR = 5e-3;
    double a = 0.5 + 1.5 * member / (FEATURE_MEMBERS - 1);
    double expected = END * pow(LEVEL * exp(GROWTH * a) / last_mean, 2);
    return fabs(bench_reading("passed", member, 0) / expected - 1) < SIMILARITY_ERROR;
}

// One run on one core, into bench.h5. Its time is NaN if it fails.
static struct feature_timing run_feature(double tolerance, const char *override) {
    diff1d_job *job = diff1d_create();
    diff1d_load_file(job, study_config(FEATURE_MEMBERS, tolerance));
    diff1d_override(job, "run.device=cpu");
    diff1d_override(job, "run.threads=1");
    diff1d_override(job, "run.verify=false");
    diff1d_override(job, override);
    struct feature_timing timing = {NAN, NAN};
    if (diff1d_run(job) == DIFF1D_OK)
        timing = (struct feature_timing){job->simulation->statistics.solve_seconds,
                                         job->simulation->statistics.steps};
    else
        puts(diff1d_error(job));
    diff1d_destroy(job);
    return timing;
}

// At best of several runs. No feature may change any member's last mean.
static struct feature_timing time_feature(const char *override, int repeats, const double *exact) {
    struct feature_timing best = run_feature(FEATURE_TOLERANCE, override);
    for (int i = 1; i < repeats && !isnan(best.seconds); i++)
        best.seconds = fmin(best.seconds, run_feature(FEATURE_TOLERANCE, override).seconds);
    bool right = !isnan(best.seconds);
    for (int member = 0; right && member < FEATURE_MEMBERS; member++)
        right = fabs(bench_reading("mean", -1, member) - exact[member]) < FEATURE_ERROR &&
                (!strstr(override, "events.") || event_is_right(member, exact[member]));
    return (struct feature_timing){bench_verdict(right, best.seconds), right ? best.steps : NAN};
}

static void print_feature(const char *name, struct feature_timing with, struct feature_timing plain,
                          double target) {
    printf("the study of 600 members on one core, %s: %.3f s, plain %.3f s: %.2fx (target at most "
           "%.1fx)\n",
           name, with.seconds, plain.seconds, with.seconds / plain.seconds, target);
}

void bench_features(void) {
    enum { REPEATS = 5 };
    char event[80];
    snprintf(event, sizeof event, "events.passed=mean >= %g * exp(%g * a)", LEVEL, GROWTH);
    double exact[FEATURE_MEMBERS];
    run_feature(1e-9, "output.snapshots=1");
    for (int member = 0; member < FEATURE_MEMBERS; member++)
        exact[member] = bench_reading("mean", -1, member);

    struct feature_timing plain = time_feature("output.snapshots=1", REPEATS, exact);
    print_feature("left.held = t >= 0", time_feature("left.held=t >= 0", REPEATS, exact), plain,
                  1.3);
    print_feature("one event", time_feature(event, REPEATS, exact), plain, 1.4);
    struct feature_timing hundred = time_feature("output.snapshots=100", REPEATS, exact);
    print_feature("100 snapshots", hundred, plain, 2.2);
    struct feature_timing thousand = time_feature("output.snapshots=1000", 1, exact);
    printf("the same with 1,000 snapshots: %.0f steps a member, with 100 %.0f: %.2fx (target at "
           "most 1.5x)\n",
           thousand.steps, hundred.steps, thousand.steps / hundred.steps);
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

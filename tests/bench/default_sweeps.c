// Sweeps as a user types them: a length, an end, and one curve wanted. The configs are those of
// tests/data/sweeps. A few members must lie within the default tolerance of SciPy's curves.
#include <glob.h>

#include "bench/timing.h"

enum { ROWS = 100, SAMPLE = 4 };
static const double TOLERANCE = 1e-4;

struct sweep_case {
    const char *name, *parameter;
    struct bounds range;
    int members, few_members;
    double exact[SAMPLE * ROWS]; // At even spaces in the range.
};

static const struct sweep_case UPTAKE = {"uptake", "a", {0.5, 2}, 100000, .few_members = 800};
static const struct sweep_case SPECTRA = {
    "desorption", "E1", {0.9, 1.1}, 20000, .few_members = 160};

// False without SciPy.
static bool find_exact(struct sweep_case *sweep) {
    double third = (sweep->range.high - sweep->range.low) / (SAMPLE - 1);
    read_numbers(sweep->exact, SAMPLE * ROWS,
                 "python3 tests/bench/scipy_curves.py %s %.17g %.17g %.17g %.17g", sweep->name,
                 sweep->range.low, sweep->range.low + third, sweep->range.high - third,
                 sweep->range.high);
    if (isnan(sweep->exact[0]))
        printf("the %s sweep: skipped, since SciPy gave no curves to check it by\n", sweep->name);
    return !isnan(sweep->exact[0]);
}

// As a part of the curve's largest value.
static double curve_error(const double *curve, const double *exact) {
    return largest_difference(curve, exact, ROWS) /
           largest_difference(exact, (double[ROWS]){0}, ROWS);
}

// Of bench.h5, with so many snapshots for each row of the curves. A sample that lies between two
// members is interpolated.
static double result_error(const struct sweep_case *sweep, int members, int spacing) {
    double errors[SAMPLE];
    for (int i = 0; i < SAMPLE; i++) {
        double place = (double)i * (members - 1) / (SAMPLE - 1);
        int64_t before = min64((int64_t)place, members - 2);
        double curve[ROWS];
        for (int64_t row = 0; row < ROWS; row++) {
            double first = bench_reading("inflow_left", (row + 1) * spacing, before);
            double second = bench_reading("inflow_left", (row + 1) * spacing, before + 1);
            curve[row] = first + (place - (double)before) * (second - first);
        }
        errors[i] = curve_error(curve, sweep->exact + (ptrdiff_t)i * ROWS);
    }
    return largest_difference(errors, (double[SAMPLE]){0}, SAMPLE);
}

struct trial {
    int members, repeats;
    const char *overrides; // Each with a space before it.
    int spacing;           // See result_error().
};

struct sweep_timing {
    double seconds, peak_bytes, error;
};

// A whole process, with the kernel cache in the scratch folder.
static struct sweep_timing time_sweep(const struct sweep_case *sweep, struct trial trial) {
    char cache[512];
    struct sweep_timing timing = {0};
    snprintf(cache, sizeof cache, "%s", scratch_path("cache"));
    double seconds = time_process(
        trial.repeats, &timing.peak_bytes,
        "env CUDA_CACHE_DISABLE=1 XDG_CACHE_HOME=%s %s/diff1d run tests/data/sweeps/%s.ini -q -f "
        "-o %s sweep.%s=linspace(%g,%g,%d) output.snapshots=%d%s",
        cache, build_folder, sweep->name, scratch_path("bench.h5"), sweep->parameter,
        sweep->range.low, sweep->range.high, trial.members, ROWS * trial.spacing, trial.overrides);
    timing.error = result_error(sweep, trial.members, trial.spacing);
    timing.seconds = bench_verdict(timing.error <= TOLERANCE, seconds);
    return timing;
}

void bench_cpu_default_sweeps(void) {
    struct sweep_case sweeps[] = {UPTAKE, SPECTRA};
    for (struct sweep_case *sweep = sweeps; sweep < sweeps + 2 && find_exact(sweep); sweep++) {
        struct sweep_timing timing = time_sweep(
            sweep, (struct trial){sweep->few_members, 5, " run.device=cpu run.threads=1", 1});
        printf("cpu, %d members of the %s sweep on one core, whole process: %.3f s, error %.1e\n",
               sweep->few_members, sweep->name, timing.seconds, timing.error);
    }
}

static size_t cached_kernels(void) {
    glob_t found = {0};
    glob(scratch_path("cache/diff1d/*"), 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

// In this process, which has its own cache.
static double kernel_seconds(const struct sweep_case *sweep) {
    char text[600];
    diff1d_job *job = diff1d_create();
    snprintf(text, sizeof text, "tests/data/sweeps/%s.ini", sweep->name);
    diff1d_load_file(job, text);
    snprintf(text, sizeof text, "output.file=%s", scratch_path("bench.h5"));
    diff1d_override(job, text);
    diff1d_override(job, "run.device=gpu");
    double seconds =
        diff1d_run(job) == DIFF1D_OK ? job->simulation->statistics.compute_seconds : NAN;
    diff1d_destroy(job);
    return bench_verdict(result_error(sweep, sweep->members, 1) <= TOLERANCE, seconds);
}

// Returns the time of its kernels.
static double bench_on_gpu(const struct sweep_case *sweep) {
    const char *name = sweep->name;
    int members = sweep->members;
    time_process(1, NULL, "rm -rf %s", scratch_path("cache"));
    double cold = time_sweep(sweep, (struct trial){members, 1, "", 1}).seconds;
    double compiling = time_sweep(sweep, (struct trial){members, 1, " run.device=gpu", 1}).seconds;
    struct sweep_timing warm = time_sweep(sweep, (struct trial){members, 4, "", 1});
    double kernels_alone = kernel_seconds(sweep);
    printf("gpu, the %s sweep, whole process: %.2f s, error %.1e; its kernels %.3f s\n", name,
           warm.seconds, warm.error, kernels_alone);
    printf("gpu, the same with a cold cache: %.1f s; with run.device = gpu %.1f s\n", cold,
           compiling);

    size_t kernels = cached_kernels();
    double tighter =
        time_sweep(sweep, (struct trial){members, 1, " grid.tolerance=1e-6 run.device=gpu", 1})
            .seconds;
    printf("gpu, the same with grid.tolerance = 1e-6: %.2f s, %zu more kernels\n", tighter,
           cached_kernels() - kernels);
    struct sweep_timing more = time_sweep(sweep, (struct trial){10 * members, 1, "", 1});
    struct sweep_timing rows = time_sweep(sweep, (struct trial){members, 1, "", 10});
    printf("gpu, ten times the members: %.2f s, %.1fx (target at most 12x)\n", more.seconds,
           more.seconds / warm.seconds);
    printf("gpu, its memory: %.0f MB; with ten times the members %.0f, or the snapshots %.0f\n",
           warm.peak_bytes / 1e6, more.peak_bytes / 1e6, rows.peak_bytes / 1e6);
    return kernels_alone;
}

void bench_gpu_uptake_sweep(void) {
    struct sweep_case sweep = UPTAKE;
    if (!find_exact(&sweep))
        return;
    double ours = bench_on_gpu(&sweep);
    struct trial with_event = {sweep.members, 3, " events.half=mean>0.3 run.device=gpu", 1};
    printf("gpu, the uptake sweep with an event: %.2f s\n", time_sweep(&sweep, with_event).seconds);

    double jax[1 + ROWS];
    read_numbers(jax, 1 + ROWS, "python3 tests/bench/jax_study.py %d", sweep.members);
    double error = curve_error(jax + 1, sweep.exact + (ptrdiff_t)(SAMPLE - 1) * ROWS);
    if (!isnan(jax[0]))
        jax[0] = bench_verdict(error <= TOLERANCE, jax[0]);
    printf(
        "gpu, the uptake sweep by JAX, its solve alone: %.3f s%s, error %.1e: %.1fx our kernels\n",
        jax[0], isnan(jax[0]) ? " (skipped)" : "", error, jax[0] / ours);
}

void bench_gpu_desorption_sweep(void) {
    struct sweep_case sweep = SPECTRA;
    if (find_exact(&sweep))
        bench_on_gpu(&sweep);
}

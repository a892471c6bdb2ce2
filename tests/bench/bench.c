// The benchmarks of docs/performance.md. Each validates, then prints diff1d beside its baselines.
//
//     bench BUILD_FOLDER SCRATCH_FOLDER [NAME ...]
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/machine.h"
#include "bench/baselines.h"
#include "bench/timing.h"

static double time_classic(const char *overrides) {
    double seconds = time_process(9, NULL, "%s/diff1d run configs/classic.ini -q -f -o %s %s",
                                  build_folder, scratch_path("bench.h5"), overrides);
    unlink(scratch_path("bench.h5"));
    return seconds;
}

static void bench_classic(void) {
    double plain = time_process(5, NULL, "%s/classic_loop", build_folder);
    double steps = time_classic("run.device=auto");
    double series = time_classic("time.method=exponential");
    printf("classic, whole process: %.4f s, plain C loop %.4f s: %.2fx\n", steps, plain,
           plain / steps);
    printf("classic, exponential, whole process: %.4f s: %.1fx the plain C loop\n", series,
           plain / series);
}

static void bench_cpu(void) {
    int cores = machine_cores(1);
    for (int threads = (int)min64(2, cores);; threads = cores) {
        double plain = plain_openmp_rate(1 << 25, 64, threads) / 1e9;
        double ours = billions(time_mode(1 << 25, 512, "run.device=cpu run.threads=%d", threads));
        printf("cpu, 2^25 points, 512 steps, %d threads: %.1f billion updates/s, plain OpenMP "
               "%.2f: %.1fx\n",
               threads, ours, plain, ours / plain);
        if (threads == cores)
            break;
    }
    struct run_times steps = time_mode(1 << 16, 400000, "run.device=cpu output.snapshots=4");
    struct run_times series =
        time_mode(1 << 16, 4000000, "run.device=cpu output.snapshots=40 time.method=exponential");
    printf("cpu, 2^16 points, snapshots 100,000 steps apart: explicit %.3f s each, exponential "
           "%.4f s: %.1fx\n",
           steps.seconds / 4, series.seconds / 40, 10 * steps.seconds / series.seconds);
}

static void bench_rows(void) {
    for (int steps = 100000; steps <= 1000000; steps *= 10) {
        double peak = 0;
        double seconds = time_process(1, &peak,
                                      "%s/diff1d run configs/classic.ini -q -f -o %s "
                                      "run.device=cpu initial.u=x/99 output.every=1 time.steps=%d",
                                      build_folder, scratch_path("bench.h5"), steps);
        unlink(scratch_path("bench.h5"));
        printf("100 points, a snapshot every step, %d steps, whole process: %.0f snapshots/s in "
               "%.0f MB\n",
               steps, steps / seconds, peak / 1048576);
    }
}

static void bench_disk_on(const char *device) {
    enum { POINTS = 1 << 23, ROWS = 32 };
    double plain = 0;
    for (int i = 0; i < 3; i++) // The first try also pays for finding free memory.
        plain = fmax(plain, plain_write_rate(scratch_path("plain"), 8LL * POINTS, ROWS));
    double ours =
        8.0 * POINTS * ROWS /
        time_mode(POINTS, ROWS - 1, "run.device=%s output.field=true output.every=1", device)
            .seconds;
    printf("%s, snapshots faster than the disk: %.2f GB/s, plain write() %.2f: %.0f%%\n", device,
           ours / 1e9, plain / 1e9, 100 * ours / plain);
}

static void bench_disk(void) {
    bench_disk_on("cpu");
}

#ifdef WITH_CUDA
enum { LARGE = 1 << 28, MEDIUM = 1 << 26, LONG = 32768 };

static void bench_gpu(void) {
    double jax[2];
    read_numbers(jax, 2, "python3 tests/bench/jax_peer.py %d 2>/dev/null", LARGE);
    for (int single = 0; single < 2; single++) {
        jax[single] /= 1e9;
        double one_step = gpu_one_step_rate(LARGE, single ? 4 : 8) / 1e9;
        double ceiling = gpu_fma_rate(single ? 4 : 8) / 3e9;
        double ours = billions(time_mode(LARGE, LONG, "run.device=gpu run.precision=%s",
                                         single ? "single" : "double"));
        printf("gpu, 2^28 points, 32,768 steps, %s: %.0f billion updates/s, %.1f%% of the ceiling "
               "of %.0f; one step a launch "
               "%.0f, JAX %.0f%s: %.1fx the better\n",
               single ? "single" : "double", ours, 100 * ours / ceiling, ceiling, one_step,
               jax[single], isnan(jax[single]) ? " (skipped)" : "",
               ours / fmax(one_step, jax[single]));
    }
    double textbook = gpu_textbook_seconds(100, 100000, 100);
    double ours =
        time_mode(100, 10000000, "run.device=gpu output.field=true output.snapshots=100").seconds;
    printf("gpu, 100 points, 1e7 steps, 100 snapshots: %.3f s, textbook kernel %.3f s: %.2fx\n",
           ours, textbook, textbook / ours);
}

static void bench_overlap(void) {
    enum { POINTS = 1 << 25, SNAPSHOTS = 10 };
    // Steps between snapshots such that writing takes about two thirds as long as computing.
    double row_seconds =
        time_mode(POINTS, 5, "run.device=gpu output.field=true output.every=1").seconds / 6;
    double step_seconds = time_mode(POINTS, LONG, "run.device=gpu").seconds / LONG;
    int64_t steps =
        isnan(row_seconds / step_seconds) ? 1 : (int64_t)(1.5 * row_seconds / step_seconds);
    struct run_times without =
        time_mode(POINTS, SNAPSHOTS * steps, "run.device=gpu output.snapshots=%d", SNAPSHOTS);
    struct run_times with =
        time_mode(POINTS, SNAPSHOTS * steps, "run.device=gpu output.snapshots=%d output.field=true",
                  SNAPSHOTS);
    double write = with.write_seconds / (SNAPSHOTS + 1);
    printf("gpu, overlap: writing takes %.0f%% of computing; %.3f s with output, %.3f s without, "
           "one write %.3f s: %+.2f%%\n",
           100 * write * SNAPSHOTS / without.seconds, with.seconds, without.seconds, write,
           100 * ((with.seconds - write) / without.seconds - 1));
    bench_disk_on("gpu");
}

static void bench_streamed(void) {
    struct run_times resident = time_mode(LARGE, 2LL * LONG, "run.device=gpu output.snapshots=2");
    struct run_times deep =
        time_mode(LARGE, 2LL * LONG, "run.device=gpu output.snapshots=2 run.gpu_memory=512MB");
    printf("streamed, 2^28 points under 512 MB, 32,768 steps apart: %.0f billion updates/s, "
           "resident %.0f: %.1f%%\n",
           billions(deep), billions(resident), 100 * billions(deep) / billions(resident));
    enum { SNAPSHOTS = 24 };
    double link = gpu_two_way_link_rate();
    struct run_times shallow =
        time_mode(LARGE, 16LL * SNAPSHOTS, "run.device=gpu output.every=16 run.gpu_memory=512MB");
    double moved = 8.0 * LARGE * SNAPSHOTS / shallow.seconds;
    printf("streamed, 16 steps apart: %.1f GB/s each way, the link %.1f: %.0f%%\n", moved / 1e9,
           link / 1e9, 100 * moved / link);
    any_failed |= resident.streamed || !deep.streamed || !shallow.streamed;
}

static void bench_materials(void) {
    printf("gpu, 2^26 points, D(x): %.0f billion updates/s\n",
           billions(time_mode(MEDIUM, LONG, "run.device=gpu material.diffusivity=1+sin(x/99)/2")));
    printf("gpu, 2^26 points, D = exp(u/2): %.0f billion updates/s\n",
           billions(time_mode(MEDIUM, LONG / 8, "run.device=gpu material.diffusivity=exp(u/2)")));
}
#endif

static const struct benchmark {
    const char *name;
    void (*run)(void);
    bool needs_gpu;
} BENCHMARKS[] = {
    {"classic", bench_classic, false},
    {"rows", bench_rows, false},
    {"cpu", bench_cpu, false},
    {"disk", bench_disk, false},
    {"cpu-sweep", bench_cpu_sweep, false},
    {"stiff", bench_stiff, false},
    {"coupled", bench_coupled, false},
    {"cycles", bench_cycles, false},
    {"answers", bench_answers, false},
    {"linear", bench_long_linear, false},
    {"length-and-end", bench_length_and_end, false},
    {"chosen-grid", bench_chosen_grid, false},
    {"self-check", bench_self_check, false},
    {"fit", bench_fit, false},
    {"python", bench_python, false},
    {"threads", bench_long_threads, false},
    {"cpu-study", bench_cpu_study, false},
    {"cpu-curves", bench_cpu_default_sweeps, false},
    {"features", bench_features, false},
    {"short-intervals", bench_short_intervals, false},
    {"ranks", bench_ranks, false},
#ifdef WITH_CUDA
    {"gpu", bench_gpu, true},
    {"overlap", bench_overlap, true},
    {"streamed", bench_streamed, true},
    {"materials", bench_materials, true},
    {"gpu-jumps", bench_gpu_jumps, true},
    {"gpu-long", bench_gpu_long, true},
    {"gpu-sweeps", bench_gpu_sweeps, true},
    {"gpu-study", bench_gpu_study, true},
    {"gpu-uptake", bench_gpu_uptake_sweep, true},
    {"gpu-desorption", bench_gpu_desorption_sweep, true},
#endif
    {NULL, NULL, false},
};

// Each group runs in a process of its own. The peak memory that is reported for a command includes
// the peak of the process that started it, so an earlier group would otherwise inflate it.
static bool run_group(const struct benchmark *benchmark) {
    pid_t child = fork();
    int status = 1;
    if (child != 0)
        return child > 0 && waitpid(child, &status, 0) == child && status == 0;
    struct gpu gpu;
    struct error reason = {0};
    if (benchmark->needs_gpu && !gpu_probe(0, &gpu, &reason))
        printf("%s: skipped, since %s\n", benchmark->name, reason.message);
    else
        benchmark->run();
    exit(any_failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

int main(int count, char **words) {
    static char scratch[PATH_MAX]; // Absolute, since a config finds its inputs from its own folder.
    if (count < 3 || !make_folders(words[2]) || !realpath(words[2], scratch))
        return EXIT_FAILURE;
    build_folder = words[1];
    scratch_folder = scratch;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const struct benchmark *benchmark = BENCHMARKS; benchmark->name; benchmark++) {
        bool wanted = count == 3;
        for (int i = 3; i < count; i++)
            wanted |= strcmp(words[i], benchmark->name) == 0;
        any_failed |= wanted && !run_group(benchmark);
    }
    return any_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

// Long grids: rational jumps, and implicit steps on one long chain, of one field or two.
#include <stdlib.h>

#include "base/files.h"
#include "base/machine.h"
#include "bench/baselines.h"
#include "bench/timing.h"

enum { LINEAR_POINTS = 65536, LONG_ROD = 1 << 20, COARSE_ROD = 4000, LARGE = 1 << 28 };

#define UPTAKE "[grid]\nlength = 1\npoints = %d\n[left]\nvalue = 1\n[material]\ndiffusivity = %s\n"

// In memory, as CVODE's is, and with set-up and 100 snapshots. The last goes into `profile`.
static double time_linear_uptake(double *profile) {
    char config[256];
    snprintf(config, sizeof config, UPTAKE "[time]\nend = 0.1\n[run]\ndevice = cpu\nthreads = 1\n",
             LINEAR_POINTS, "1");
    double best = NAN;
    diff1d_job *job = time_in_memory(config, &best);
    diff1d_array u;
    bool solved = diff1d_get(job, "u", &u) == DIFF1D_OK;
    for (int i = 0; i < LINEAR_POINTS; i++)
        profile[i] = solved ? u.values[u.size - LINEAR_POINTS + i] : NAN;
    diff1d_destroy(job);
    return best;
}

static double time_wall(const char *method, double *uptake) {
    double seconds = time_process(3, NULL,
                                  "%s/diff1d run configs/wall.ini -q -f -o %s time.end=8760*hour "
                                  "output.interval=24*hour time.method=%s",
                                  build_folder, scratch_path("bench.h5"), method);
    *uptake = bench_reading("uptake_right", -1, 0);
    return seconds;
}

void bench_long_linear(void) {
    double uptakes[2];
    double jumps = time_wall("exponential", &uptakes[0]);
    double steps = time_wall("implicit", &uptakes[1]);
    jumps = bench_verdict(fabs(uptakes[0] / uptakes[1] - 1) < 1e-6, jumps);
    printf("a wall through a year of hourly weather, whole process: exponential %.3f s, implicit "
           "%.3f s: %.1fx\n",
           jumps, steps, steps / jumps);

    char peer[512];
    snprintf(peer, sizeof peer, "%s/cvode_peer", build_folder);
    if (!path_exists(peer)) {
        puts("linear uptake: skipped, since there is no optimised SUNDIALS");
        return;
    }
    static double ours[LINEAR_POINTS];
    static double theirs[1 + LINEAR_POINTS];
    double seconds = time_linear_uptake(ours);
    read_numbers(theirs, 1 + LINEAR_POINTS, "%s linear 1e-7", peer);
    seconds = bench_verdict(largest_difference(ours, theirs + 1, LINEAR_POINTS) < 1e-5, seconds);
    printf("linear uptake, 65,536 points on one core: %.3f s, CVODE %.3f s: %.1fx\n", seconds,
           theirs[0], theirs[0] / seconds);
}

struct rod_timing {
    double process, solving;
};

// The mean at the end must match that of a coarse grid.
static struct rod_timing time_rod(const char *diffusivity, const char *time, int repeats,
                                  const char *overrides) {
    const char *config = bench_config(UPTAKE "%s", LONG_ROD, diffusivity, time);
    time_process(1, NULL, "%s/diff1d run %s -q %s run.device=cpu grid.points=%d", build_folder,
                 config, overrides, COARSE_ROD);
    double coarse = bench_reading("mean", -1, 0);
    double process =
        time_process(repeats, NULL, "%s/diff1d run %s -q %s", build_folder, config, overrides);
    double solving = bench_solve_seconds();
    bool right = !isnan(process) && fabs(bench_reading("mean", -1, 0) - coarse) < 1e-6;
    return (struct rod_timing){bench_verdict(right, process), right ? solving : NAN};
}

// The stripes have formed by t = 30, which is half of the config's run. Returns the seconds of
// solving, and the extremes of both fields at the end.
static double time_pattern(int points, int threads, double extremes[4]) {
    static const char *const NAMES[] = {"a_min", "a_max", "s_min", "s_max"};
    double process = time_process(1, NULL,
                                  "%s/diff1d run configs/pattern.ini -q -f -o %s grid.points=%d "
                                  "time.end=30 output.snapshots=10 output.field=false "
                                  "run.verify=false run.device=cpu run.threads=%d",
                                  build_folder, scratch_path("bench.h5"), points, threads);
    for (int i = 0; i < 4; i++)
        extremes[i] = bench_reading(NAMES[i], -1, 0);
    return bench_verdict(!isnan(process), bench_solve_seconds());
}

static void bench_pattern_threads(void) {
    enum { FINE = 100001, COARSE = 10001 };
    static const double AGREEMENT =
        1e-4; // Above the coarse grid's error. The fields are of order 1.
    double coarse[4];
    double fine[4];
    int threads[] = {1, machine_cores(1)};
    double seconds[2];
    time_pattern(COARSE, 1, coarse);
    for (int i = 0; i < 2; i++) {
        seconds[i] = time_pattern(FINE, threads[i], fine);
        seconds[i] = bench_verdict(largest_difference(fine, coarse, 4) < AGREEMENT, seconds[i]);
    }
    printf("pattern.ini, 100,001 points: %.3f s on %d cores, %.3f s on one: %.1fx (target 8x on 16 "
           "cores)\n",
           seconds[1], threads[1], seconds[0], seconds[0] / seconds[1]);
}

void bench_long_threads(void) {
    static const char TIME[] =
        "[initial]\nu = cos(pi * x)\n[time]\nend = 0.01\nsteps = 20\nmethod = implicit\n";
    double one = time_rod("exp(2 * u)", TIME, 1, "run.device=cpu run.threads=1").solving;
    double all = time_rod("exp(2 * u)", TIME, 2, "run.device=cpu").solving;
    printf(
        "2^20 points, D = exp(2u), 20 implicit steps: %.3f s on %d cores, %.3f s on one: %.1fx\n",
        all, machine_cores(1), one, one / all);
    bench_pattern_threads();
}

#ifdef WITH_CUDA
void bench_gpu_jumps(void) {
    enum { JUMPS = 4, STEPS = 50000 };
    static const char SETTINGS[] = "run.device=gpu time.method=exponential";
    static const char VARYING[] = "material.diffusivity=1+sin(x/99)/2";
    double fourier = gpu_fourier_jump_seconds(LARGE);
    struct run_times uniform =
        time_mode(LARGE, (int64_t)JUMPS * STEPS, "%s output.snapshots=%d", SETTINGS, JUMPS);
    double jump = uniform.compute_seconds / JUMPS;
    printf("gpu, a jump of 2^28 uniform points: %.2f ms, cuFFT on a ring %.2f ms: %.2fx\n",
           1e3 * jump, 1e3 * fourier, fourier / jump);
    struct run_times varying = time_mode(LARGE, (int64_t)JUMPS * STEPS, "%s output.snapshots=%d %s",
                                         SETTINGS, JUMPS, VARYING);
    printf("gpu, a jump of 2^28 points with D(x): %.2f ms\n",
           1e3 * varying.compute_seconds / JUMPS);

    double process = time_process(2, NULL, "%s/diff1d run %s -q %s %s", build_folder,
                                  mode_config(LARGE, STEPS), SETTINGS, VARYING);
    double peak = bench_reading("max", -1, 0);
    bool right = fabs(bench_reading("mean", -1, 0) - bench_reading("mean", 0, 0)) < 1e-11 &&
                 peak > 0.1 && peak < 0.999;
    printf("the same, whole process: %.2f s\n", bench_verdict(right, process));
}

void bench_gpu_long(void) {
    static const char *const DIFFUSIVITIES[] = {"1 + x", "exp(2 * u)"};
    for (int i = 0; i < 2; i++) {
        struct rod_timing timing =
            time_rod(DIFFUSIVITIES[i], "[time]\nend = 0.1\n", 2,
                     "run.device=gpu output.field=true output.snapshots=100 output.stride=1024");
        printf(
            "2^20 points, D = %s, 100 snapshots, whole process: %.2f s, of which %.2f s solving\n",
            DIFFUSIVITIES[i], timing.process, timing.solving);
    }
}
#endif

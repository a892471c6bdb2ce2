// Sweeps, and ranks.
#include "base/files.h"
#include "bench/baselines.h"
#include "bench/timing.h"

// The mean of a unit slab that starts at 1 and cools through one face, at this Biot and Fourier
// number. Each root of z tan z = biot is found by bisection.
static double cooled_mean(double biot, double fourier) {
    double mean = 0;
    for (int mode = 0; mode < 20; mode++) {
        double z = mode * M_PI;
        for (int bit = 2; bit < 50; bit++) {
            double higher = z + ldexp(M_PI, -bit);
            z = higher * tan(higher) < biot ? higher : z;
        }
        mean += 2 * biot * biot / (z * z * (z * z + biot * biot + biot)) * exp(-z * z * fourier);
    }
    return mean;
}

static void time_cooling(int members, const char *settings) {
    const char *config = bench_config("[sweep]\nD = uniform(0.5, 2)\nh = uniform(1, 100)\nsamples "
                                      "= %d\n[grid]\npoints = 200\nlength = 1\n"
                                      "[material]\ndiffusivity = D\n[initial]\nu = 1\n[right]\nh = "
                                      "h\nambient = 0\n[time]\nend = 0.1\n",
                                      members);
    double seconds =
        time_process(3, NULL, "%s/diff1d run %s -q %s", build_folder, config, settings);
    bool right = true;
    for (int member = 0; member < members; member += members / 50) {
        double diffusivity = bench_reading("D", member, 0);
        right &= fabs(bench_reading("mean", -1, member) -
                      cooled_mean(bench_reading("h", member, 0) / diffusivity, 0.1 * diffusivity)) <
                 5e-5;
    }
    printf("%d cooling slabs of 200 points, %s, whole process: %.3f s\n", members, settings,
           bench_verdict(right, seconds));
}

void bench_cpu_sweep(void) {
    time_cooling(2000, "run.device=cpu run.threads=2");
    time_cooling(2000, "run.device=cpu run.threads=2 time.method=implicit");
}

#ifdef WITH_CUDA
void bench_gpu_sweeps(void) {
    enum { MEMBERS = 65536, POINTS = 256 };
    static const char SWEEP[] =
        "run.device=gpu sweep.D=linspace(0.5,2,65536) material.diffusivity=D";
    printf("gpu, 65,536 members of 256 points, 200,000 explicit steps: %.0f billion updates/s\n",
           billions(time_mode(POINTS, 200000, "%s", SWEEP)));
    double peer = gpu_tridiagonal_rate(MEMBERS, POINTS) / 1e9;
    double ours = billions(time_mode(POINTS, 10000, "%s time.method=implicit time.dt=2", SWEEP));
    printf("gpu, the same members, implicit: %.0f billion points a step and second, at two solves "
           "a step; "
           "cuSPARSE's best %.1f billion unknowns/s: %.1fx by steps, %.1fx by solves\n",
           ours, peer, ours / peer, 2 * ours / peer);
    time_cooling(100000, "run.device=auto");
    time_cooling(100000, "run.device=gpu time.method=implicit");
}
#endif

static double seconds_on_ranks(int ranks, int64_t points, int64_t steps) {
    time_process(1, NULL,
                 "mpirun --allow-run-as-root --bind-to core:overload-allowed --oversubscribe -n %d "
                 "%s/diff1d run %s -q run.device=cpu run.threads=1",
                 ranks, build_folder, mode_config(points, steps));

    return bench_verdict(fabs(bench_reading("max", -1, 0) - mode_peak(points, steps, 0.2, true)) <
                             1e-9,
                         bench_solve_seconds());
}

void bench_ranks(void) {
    char plugin[512];
    snprintf(plugin, sizeof plugin, "%s/diff1d-MPI.so", build_folder);
    if (!path_exists(plugin)) {
        puts("ranks: skipped, since diff1d was built without MPI");
        return;
    }
    int ranks = (int)min64(8, machine_cores(1));
    double one = seconds_on_ranks(1, 1 << 26, 1024);
    double many = seconds_on_ranks(ranks, 1 << 26, 1024);
    printf("cpu, 2^26 points, 1,024 steps: %d single-thread ranks %.3f s, one %.3f s: %.2fx\n",
           ranks, many, one, one / many);
}

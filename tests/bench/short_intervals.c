// Whether the Chebyshev series earns its place: the cost of a snapshot after a short interval,
// beside that of a rational jump, which is the same for any interval.
#include "bench/timing.h"

// In stable explicit steps. The series takes intervals of up to 39, and a jump all longer ones.
static const struct {
    int terms;
    double length;
} INTERVALS[] = {{8, 0.05}, {20, 3}, {54, 38}};
static const double JUMP_LENGTH = 200;

static const struct medium {
    const char *name, *diffusivity;
    double largest;
} MATERIALS[] = {{"uniform", "1", 1}, {"D(x)", "1+sin(x/99)/2", 1.5}};

struct size {
    const char *device;
    int64_t points, snapshots;
};

// Seconds for a snapshot, at best of several runs.
static double time_snapshot(struct size size, const struct medium *material, double length) {
    enum { REPEATS = 3 };
    double interval = length * 0.5 / material->largest;
    // With D(x), time_mode() looks for a visible decay, so the wave must suit the run's length.
    char start[64] = "run.verify=false";
    if (material->largest != 1)
        snprintf(start, sizeof start, "run.verify=false initial.u=cos(%g*x)",
                 sqrt(0.2 / (interval * (double)size.snapshots)));
    double best = INFINITY;
    for (int i = 0; i < REPEATS && !isnan(best); i++) {
        struct run_times timing =
            time_mode(size.points, size.snapshots,
                      "run.device=%s time.method=exponential time.dt=%.17g output.every=1 "
                      "material.diffusivity=%s %s",
                      size.device, interval, material->diffusivity, start);
        best = timing.seconds >= best ? best : timing.seconds;
    }
    return best / (double)size.snapshots;
}

static void compare_with_jump(struct size size) {
    for (size_t m = 0; m < sizeof MATERIALS / sizeof *MATERIALS; m++) {
        double jump = time_snapshot(size, &MATERIALS[m], JUMP_LENGTH);
        for (size_t i = 0; i < sizeof INTERVALS / sizeof *INTERVALS; i++) {
            double series = time_snapshot(size, &MATERIALS[m], INTERVALS[i].length);
            printf("%s, %lld points, %s, a snapshot after %d terms: %.3f ms, after a jump %.3f ms: "
                   "%.2fx\n",
                   size.device, (long long)size.points, MATERIALS[m].name, INTERVALS[i].terms,
                   1e3 * series, 1e3 * jump, jump / series);
        }
    }
}

void bench_short_intervals(void) {
    struct gpu gpu;
    struct error reason = {0};
    compare_with_jump((struct size){"cpu", 1 << 12, 2000});
    compare_with_jump((struct size){"cpu", 1 << 20, 40});
    if (!gpu_probe(0, &gpu, &reason)) {
        printf("short-intervals on the gpu: skipped, since %s\n", reason.message);
        return;
    }
    compare_with_jump((struct size){"gpu", 1 << 16, 2000});
    compare_with_jump((struct size){"gpu", 1 << 26, 40});
}

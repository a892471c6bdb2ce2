// Many charge cycles of a spherical particle, on one core. A late cycle must cost no more than an
// early one.
#include "bench/timing.h"

enum { CYCLES = 500, COMPARED = 50 };

// From the second on, the cycles are alike. This is how long one lasts, in a run with a tolerance
// of 1e-8 and 32 elements.
static const double CYCLE = 8176.175, CYCLE_TOLERANCE = 1e-4;

static diff1d_job *open_cycles(void) {
    static const char *const OVERRIDES[] = {"time.cycles=500", "time.end=5e6",
                                            "output.interval=1e4", "run.device=cpu",
                                            "run.threads=1"};
    diff1d_job *job = diff1d_create();
    diff1d_load_file(job, "configs/battery_cycles.ini");
    for (size_t i = 0; i < sizeof OVERRIDES / sizeof *OVERRIDES; i++)
        diff1d_override(job, OVERRIDES[i]);
    return job;
}

// The seconds for going on to the end of a cycle.
static double advance(diff1d_job *job, int cycle) {
    double began = clock_seconds();
    bool is_solved = diff1d_advance_to(job, cycle * CYCLE) == DIFF1D_OK;
    return is_solved ? clock_seconds() - began : NAN;
}

void bench_cycles(void) {
    diff1d_job *job = open_cycles();
    diff1d_array ends;
    double began = clock_seconds();
    bool is_right =
        diff1d_solve(job) == DIFF1D_OK && diff1d_get(job, "discharge_end", &ends) == DIFF1D_OK &&
        fabs((ends.values[CYCLES - 1] - ends.values[CYCLES - 2]) / CYCLE - 1) < CYCLE_TOLERANCE;
    double whole = clock_seconds() - began;
    diff1d_destroy(job);

    job = open_cycles();
    advance(job, 2); // That chooses the grid.
    double early = advance(job, 2 + COMPARED) / COMPARED;
    advance(job, CYCLES - COMPARED);
    double late = advance(job, CYCLES) / COMPARED;
    diff1d_destroy(job);
    printf("%d cycles of a sphere, with the choice of the grid: %.2f s\n", CYCLES,
           bench_verdict(is_right, whole));
    printf("a cycle among the first %d: %.2f ms, among the last: %.2f ms: %.2fx (target 1x)\n",
           COMPARED, 1e3 * early, 1e3 * late, bench_verdict(isfinite(late / early), late / early));
}

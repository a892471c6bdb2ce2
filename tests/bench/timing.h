// Times diff1d through its real solver loop, and checks the answer before it gives a figure.
#pragma once

#include "backend/gpu.h"
#include "job/job.h"

// A periodic domain would spare the boundaries, so the standard problem is a cosine between closed
// ends, with this many points to a half wave, dx = 1 and dt = 0.2.
enum { HALF_WAVE = 512 };

struct run_times {
    double seconds, write_seconds; // NaN if the run failed or its answer was wrong.
    double updates;                // As explicit steps would count them.
    bool streamed;
    double compute_seconds; // On a GPU, those of the kernels that take the steps.
};

extern const char *build_folder, *scratch_folder;
extern bool any_failed;

// `overrides` are parted by spaces. The check is the mode's exact decay, also for a swept
// diffusivity; where that varies within a run, it is conservation and a visible decay.
struct run_times time_mode(int64_t points, int64_t steps, const char *format, ...) PRINTF_LIKE(3);

// Seconds for a whole process, at best of several; NaN if it fails. Also its peak memory in bytes.
double time_process(int repeats, double *peak_bytes, const char *format, ...) PRINTF_LIKE(3);

// Solves a config in memory several times, and gives the best time. The caller destroys the job.
diff1d_job *time_in_memory(const char *config, double *seconds);

const char *scratch_path(const char *name);

static inline double billions(struct run_times timing) {
    return timing.updates / timing.seconds / 1e9;
}

// These write the scratch folder's one config, whose result is bench.h5, and return its path.
const char *bench_config(const char *format, ...) PRINTF_LIKE(1);
const char *mode_config(int64_t points, int64_t steps);

// Of the standard problem, with D dt / dx^2 = rate.
double mode_peak(int64_t points, int64_t steps, double rate, bool is_explicit);

// From bench.h5. A negative row counts from the end.
double bench_reading(const char *name, int64_t row, int64_t member);

double bench_solve_seconds(void);

// NaN if any value is.
double largest_difference(const double *one, const double *other, int count);

// Runs a peer's program, which prints a number on each line. Those that are missing become NaN.
void read_numbers(double *numbers, int count, const char *format, ...) PRINTF_LIKE(3);

// Removes bench.h5. Returns the figure if the answer was right, and else NaN.
double bench_verdict(bool right, double figure);

// Thermal desorption from two traps in tungsten. It begins in [grid], and lacks its points and
// time.
#define DESORPTION                                                                                 \
    "length = 1e-6\ngrading = 30\n[parameters]\nkT = 8.617333262e-5 * (300 + 8 * t)\n"             \
    "hop = exp(-0.39 / kT)\nenergy = 1\n"                                                          \
    "r1 = 5.6e12 * hop * u * (1.3e-3 - w1) - 1e13 * exp(-energy / kT) * w1\n"                      \
    "r2 = 5.6e12 * hop * u * (4e-4 - w2) - 1e13 * exp(-1.4 / kT) * w2\n"                           \
    "[material]\ndiffusivity = 4.1e-7 * hop\nsource = -r1 - r2\n"                                  \
    "[material.w1]\nsource = r1\n[material.w2]\nsource = r2\n"                                     \
    "[initial]\nw1 = 1.3e-3\nw2 = 4e-4\n[left]\nvalue = 0\n"
#define DESORPTION_PEAKS "24.78889,44.64359"

// sweeps.c
void bench_cpu_sweep(void);
void bench_gpu_sweeps(void);
void bench_ranks(void);

// stiff.c
void bench_stiff(void);
void bench_coupled(void);

// long_grids.c
void bench_long_linear(void);
void bench_long_threads(void);
void bench_gpu_jumps(void);
void bench_gpu_long(void);

// study.c
void bench_cpu_study(void);
void bench_gpu_study(void);
void bench_features(void);

// short_intervals.c
void bench_short_intervals(void);

// default_sweeps.c
void bench_cpu_default_sweeps(void);
void bench_gpu_uptake_sweep(void);
void bench_gpu_desorption_sweep(void);

// chosen_grid.c
void bench_chosen_grid(void);
void bench_self_check(void);

// length_and_end.c
void bench_length_and_end(void);

// cycles.c
void bench_cycles(void);

// answers.c
void bench_answers(void);

// fits.c
void bench_fit(void);

// python.c
void bench_python(void);

// Times diff1d through its real solver loop, and checks the answer before it gives a figure.
#pragma once

#include "backend/gpu.h"
#include "driver/job.h"

// A periodic domain would spare the boundaries, so the standard problem is a cosine between closed
// ends, with this many points to a half wave, dx = 1 and dt = 0.2.
enum { HALF_WAVE = 512 };

struct timing {
    double seconds, write_seconds; // NaN if the run failed or its answer was wrong.
    double updates;                // As explicit steps would count them.
    bool streamed;
};

extern const char *build_folder, *scratch_folder;
extern bool any_failed;

// `overrides` are parted by spaces. The check is the mode's exact decay, also for a swept
// diffusivity; where that varies within a run, it is conservation and a visible decay.
struct timing time_mode(int64_t points, int64_t steps, const char *format, ...) PRINTF_LIKE(3);

// Seconds for a whole process, at best of several; NaN if it fails. Also its peak memory in bytes.
double time_process(int repeats, double *peak_bytes, const char *format, ...) PRINTF_LIKE(3);

const char *scratch_path(const char *name);

static inline double billions(struct timing timing) {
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

// sweeps.c
void bench_cpu_sweep(void);
void bench_gpu_sweeps(void);
void bench_ranks(void);

// stiff.c
extern const char DESORPTION[]; // A config that begins in [grid], and lacks its points.
void bench_stiff(void);
void bench_coupled(void);

// study.c
void bench_cpu_study(void);
void bench_gpu_study(void);

// spectra.c
void bench_gpu_spectra(void);

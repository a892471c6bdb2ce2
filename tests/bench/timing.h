// Times diff1d through its real solver loop, and checks the answer before it gives a figure.
#pragma once

#include "solver/job.h"

// A ring would spare the ends, so the standard problem is a cosine between closed ends, with this
// many points to a half wave, dx = 1 and dt = 0.2.
enum { HALF_WAVE = 512 };

struct timing {
    double seconds, write_seconds; // NaN if the run failed or its answer was wrong.
    double updates;                // As explicit steps would count them.
    bool streamed;
};

extern const char *scratch_folder;
extern bool any_failed;

// `overrides` are parted by spaces. With a diffusivity other than 1, the check is conservation and
// a visible decay; otherwise the mode's exact decay.
struct timing time_mode(int64_t points, int64_t steps, const char *format, ...) PRINTF_LIKE(3);

// Seconds for a whole process, at best of several; NaN if it fails. Also its peak memory in bytes.
double time_process(int repeats, double *peak_bytes, const char *format, ...) PRINTF_LIKE(3);

const char *scratch_path(const char *name);

// Runs one problem on the reference and on another path, from the same random field.
#pragma once

#include "job/job.h"

struct path_under_test {
    const char *device;
    int threads;    // 0 for the default.
    int64_t chunks; // Above 0: streams in so many chunks, whatever memory there is,
    int64_t depth;  // with at most so many steps a pass.
    const char *cap;
};

extern int comparisons, disagreements;

// /u must agree to the bit, and the time series to rounding; or both must fail with one message.
void compare(struct path_under_test path, const char *format, ...) PRINTF_LIKE(2);

// The same, for a problem that must fail during the run.
void compare_failure(struct path_under_test path, const char *format, ...) PRINTF_LIKE(2);

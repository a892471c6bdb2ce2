// A finished run's check of itself. It only reads the result.
#pragma once

#include "accuracy/estimate.h"
#include "base/text.h"
#include "driver/simulation.h"

// A run with more points gets only the cheap checks.
enum { LARGEST_VERIFIED = (1 << 20) + 1 };

struct verification {
    struct estimate estimate;   // Set it to what the choice of the grid expects, or to NaN.
    struct text_buffer summary; // The estimate in words, unless run.verify is false.
    double cost;                // As modelled_cost() counts.
};

// Finds the estimate, and gives any warnings. Nothing here can fail the run.
void verify_run(const struct simulation *simulation, const struct sink *sink,
                struct verification *verification);

// What the comparison runs for a finished run may cost.
double verify_allowance(const struct simulation *simulation);

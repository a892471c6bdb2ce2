// A finished run's check of itself. It only reads the result.
#pragma once

#include "accuracy/estimate.h"
#include "base/text.h"
#include "driver/simulation.h"

struct verification {
    struct estimate estimate;   // Set it to what the choice of the grid expects, or to NaN.
    struct text_buffer summary; // The estimate in words, unless run.verify is false.
    bool wants_cause;           // The summary will be shown.
    bool is_quick;              // It is enough to know that no warning is due.
};

// Finds the estimate, and gives any warnings. Nothing here can fail the run.
void verify_run(const struct simulation *simulation, const struct sink *sink,
                struct verification *verification);

// How wrong a result is thought to be.
#pragma once

#include "base/error.h"

// A result with a larger error gets a warning.
#define WARNED_ERROR 0.02

enum cause { CAUSE_GRID, CAUSE_STEPS, CAUSE_PRECISION };

struct estimate {
    double error; // As a part of the quantity's scale; NaN if there is no estimate.
    int quantity; // The one with the largest error.
    enum cause cause;
};

// Where an axis has its ticks, and what they say.
#pragma once

#include "plot/cairo/axes.h"

enum { MAX_TICKS = 16 };

struct ticks {
    int count;
    double places[MAX_TICKS];
    char texts[MAX_TICKS][32];
    double offset; // The texts count from this,
    int exponent;  // in units of ten to this.
    char note[32]; // Follows the name of the axis.
};

struct ticks choose_ticks(const struct axis *axis);

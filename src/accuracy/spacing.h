// Lays out one layer's points from demands on their spacing. Everything here is in parts of the
// layer's thickness.
#pragma once

#include "formula/enclosure.h"
#include "model/model.h"

// Whether a point must lie at a place. A loose pin gives way to another that is within an interval.
enum pin { NO_PIN, LOOSE_PIN, FIRM_PIN };

struct demand {
    struct bounds extent;
    double spacing; // The largest that may be used there.
    enum pin pin;   // At extent.low.
};

struct demands {
    struct demand *list;
    size_t count;
    double finest, coarsest; // No spacing lies beyond these.
};

bool demands_add(struct demands *demands, struct demand demand, struct arena *arena);

// Gives about the fewest positions that meet the demands, and whose spacing changes gently.
bool spacing_lay_out(const struct demands *demands, struct positions *positions,
                     struct arena *arena);

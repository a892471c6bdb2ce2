// Lays out one layer's points from constraints on their spacing. Everything here is in parts of the
// layer's thickness.
#pragma once

#include "formula/enclosure.h"
#include "model/model.h"

// Whether a point must lie at a place. A loose pin gives way to another that is within an interval.
enum pin { NO_PIN, LOOSE_PIN, FIRM_PIN };

struct spacing_constraint {
    struct bounds extent;
    double spacing; // The largest that may be used there.
    enum pin pin;   // At extent.low.
};

struct spacing_constraints {
    struct spacing_constraint *list;
    size_t count;
    double finest, coarsest; // No spacing lies beyond these.
    double growth;           // The spacing grows by at most this part of the distance.
};

bool constraints_add(struct spacing_constraints *constraints, struct spacing_constraint constraint,
                     struct arena *arena);

// Gives about the fewest positions that meet the constraints, and whose spacing changes gently.
// Each spacing is then multiplied by the factor.
bool spacing_lay_out(const struct spacing_constraints *constraints, double factor,
                     struct positions *positions, struct arena *arena);

// The largest factor by which some positions lie further apart than a constraint allows.
double spacing_excess(const struct spacing_constraints *constraints, struct positions positions);

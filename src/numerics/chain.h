// A problem as the back ends see it: a chain of points, joined by intervals, with two ends.
//
// The unknown is w = u / partition. One whole step adds to each point
//
//     rate * (conductance ahead * (w ahead - w) - conductance behind * (w - w behind) + source)
//
// Flows are counted in a unit that the model chooses, so these numbers are near 1 whatever the
// user's units are. On a uniform slab the conductance is 1 and the rate is D dt / dx^2.
#pragma once

#include "numerics/portable.h"

// What a sweep has to compute. Back ends specialise on it, so a problem pays for what it uses.
enum form {
    FORM_TABLES = 1,           // Conductance and rate differ from point to point.
    FORM_SOURCE = 2,           // With FORM_TABLES: there is a source.
    FORM_SERIES = 4,           // Sweeps are terms of the exponential's series, not steps.
    FORM_CONDUCTIVITY_LAW = 8, // With FORM_TABLES: conductivity is a formula of u or t.
    FORM_SOURCE_LAW = 16,      // With FORM_SOURCE: so is the source.
    FORM_END_LAW = 32,         // So is an end.
    FORM_INNER_LAWS = FORM_CONDUCTIVITY_LAW | FORM_SOURCE_LAW,
    FORM_LAWS = FORM_INNER_LAWS | FORM_END_LAW,
};

// The forms that are compiled ahead of time.
#define LAWLESS_FORMS(ENTRY)                                                                       \
    ENTRY(0)                                                                                       \
    ENTRY(FORM_TABLES)                                                                             \
    ENTRY(FORM_TABLES | FORM_SOURCE)                                                               \
    ENTRY(FORM_SERIES)                                                                             \
    ENTRY(FORM_SERIES | FORM_TABLES)                                                               \
    ENTRY(FORM_SERIES | FORM_TABLES | FORM_SOURCE)

// The formulas of x, w and t that are evaluated during a run. A slope is the derivative by w.
enum law {
    LAW_CONDUCTIVITY_SLOPE, // For the implicit method alone.
    LAW_CONDUCTIVITY,
    LAW_SOURCE,
    LAW_SOURCE_SLOPE,
    LAW_LEFT, // A held end's w, or another end's inflow per area.
    LAW_RIGHT,
    LAW_LEFT_SLOPE,
    LAW_RIGHT_SLOPE,
    LAW_COUNT
};

// Arrays with an entry per point. Entry i of an interval's column lies between points i and i + 1.
// A problem has only those that its form needs.
enum column {
    // In the field's precision:
    COLUMN_CONDUCTANCE,
    COLUMN_RATE, // 0 at a held end.
    COLUMN_SOURCE,
    // Always double:
    COLUMN_MIDDLE,   // x of an interval.
    COLUMN_GEOMETRY, // Conductance per unit of LAW_CONDUCTIVITY.
    COLUMN_POSITION, // x of a point.
    COLUMN_VOLUME,   // Source per unit of LAW_SOURCE.
    COLUMN_CAPACITY, // Weight of w in the total.
    COLUMN_SHARE,    // Weight of w in the mean.
    COLUMN_COUNT,
    COLUMN_FIRST_DOUBLE = COLUMN_MIDDLE
};

enum side { LEFT, RIGHT };

enum end_kind { END_CLOSED, END_HELD, END_FLUX };

struct end {
    enum end_kind kind;
    bool varies; // Its law applies, in place of the constants below.
    double rate; // Of the end's point.
    double gain; // Flow per unit of inflow per area.
    // A constant END_FLUX takes in, per area, flux + h * (ambient - w).
    double flux, h, ambient;
};

struct chain {
    int64_t points;
    bool periodic;
    int form;
    double rate; // Without FORM_TABLES, of every point between the ends.
    struct end ends[2];
};

// The series carries w, its last change and its running sum; steps carry w alone.
enum field { FIELD_W, FIELD_CHANGE, FIELD_SUM, FIELD_COUNT };

PORTABLE int field_count(int form) {
    return (form & FORM_SERIES) ? FIELD_COUNT : 1;
}

// A run of like sweeps: explicit steps, or the terms of one series.
struct leg {
    int64_t sweeps;
    double scale;          // Multiplies every rate: 1 for whole steps.
    double origin, dt;     // Sweep s starts at origin + (first + s) * dt.
    int64_t first;         //
    const double *weights; // FORM_SERIES: of each sweep's change in the sum.
    bool begins, finishes; // FORM_SERIES: the first sweep is among these; the last one is.
};

PORTABLE double leg_time(const struct leg *leg, int64_t sweep) {
    return leg->origin + (double)(leg->first + sweep) * leg->dt;
}

// At most `most` sweeps of a leg, after the first `done`.
PORTABLE struct leg leg_part(const struct leg *leg, int64_t done, int64_t most) {
    struct leg part = *leg;
    part.sweeps = least(most, leg->sweeps - done);
    part.first += done;
    part.weights = leg->weights ? leg->weights + done : leg->weights;
    part.begins = leg->begins && done == 0;
    part.finishes = leg->finishes && done + part.sweeps == leg->sweeps;
    return part;
}

// A sum that also keeps what rounding took from it (Kahan's).
struct sum {
    double value, lost;
};

PORTABLE void sum_add(struct sum *sum, double term) {
    double corrected = term + sum->lost;
    double next = sum->value + corrected;
    sum->lost = corrected - (next - sum->value);
    sum->value = next;
}

// What has flowed in through an end since the last snapshot, in flow units times whole steps.
struct tally {
    struct sum inflow;
    double change; // FORM_SERIES: as FIELD_CHANGE is to w.
};

// These numbers are those of a sweep's /status, and may never change.
enum fault_kind {
    FAULT_NONE,
    FAULT_NOT_FINITE,
    FAULT_CONDUCTIVITY, // Below 0, or not a number.
    FAULT_UNSTABLE,     // The step became too long for the laws.
    FAULT_DIVERGED,     // No implicit step converges.
    FAULT_OTHER
};

#define NO_POINT 0x7fffffffffffffffLL

// Why a chain could not be advanced.
struct fault {
    double time;
    int64_t point;
    enum fault_kind kind;
};

// Every back end reports the first fault in this order, however it split the work.
PORTABLE bool fault_precedes(const struct fault *a, const struct fault *b) {
    if (a->kind == FAULT_NONE || b->kind == FAULT_NONE)
        return a->kind != FAULT_NONE;
    return a->time < b->time || (a->time == b->time && a->point < b->point);
}

// The step was checked before the run; only laws can outgrow it later.
PORTABLE CONSTANT bool form_is_watched(int form) {
    return (form & FORM_LAWS) && !(form & FORM_SERIES);
}

// Arrays that a sweep reads at every point.
PORTABLE CONSTANT int form_arrays(int form) {
    return ((form & FORM_SERIES) ? 3 : 1) + ((form & FORM_TABLES) ? 2 : 0) +
           ((form & FORM_SOURCE) ? 1 : 0);
}

// What a kernel is asked to do, and what it reports beside the field.
#pragma once

#include "base/span.h"

// The most steps in one pass over a streamed field or a subdomain, and so the deepest halo.
enum { MAX_DEPTH = 32768 };

// A time, and where it lies among the fixed steps.
struct instant {
    double time;
    int64_t step; // The number of whole steps up to it.
    bool inside;  // It splits the next step.
};

// A run of equal steps.
struct steps {
    int64_t count;
    double scale;      // The length of each in unit steps, which multiplies the flows.
    double origin, dt; // Functions see step s begin at the time origin + (first + s) * dt.
    int64_t first;
    const double *weights;   // IS_CHEBYSHEV: the weight of each step's change in the partial sum.
    bool begins, finishes;   // IS_CHEBYSHEV: the run includes the first term; the last term.
    const struct jump *jump; // If set, the run is this one jump; see jump/jump.h.
};

PORTABLE double step_time(const struct steps *steps, int64_t step) {
    return steps->origin + (double)(steps->first + step) * steps->dt;
}

// At most `limit` of the steps, after the first `done`.
PORTABLE struct steps steps_part(const struct steps *steps, int64_t done, int64_t limit) {
    struct steps part = *steps;
    part.count = min64(limit, steps->count - done);
    part.first += done;
    part.weights = steps->weights ? steps->weights + done : steps->weights;
    part.begins = steps->begins && done == 0;
    part.finishes = steps->finishes && done + part.count == steps->count;
    return part;
}

// The flow in through a boundary since the last snapshot, in flow units times unit steps.
struct flux_integral {
    double value, rounding; // A compensated sum (Kahan's).
    double change;          // IS_CHEBYSHEV: the integral's counterpart of VECTOR_CHANGE.
};

PORTABLE void flux_integral_add(struct flux_integral *integral, double term) {
    double corrected = term + integral->rounding;
    double next = integral->value + corrected;
    integral->rounding = corrected - (next - integral->value);
    integral->value = next;
}

// These numbers are those of a sweep's /status, and may never change.
enum fault_kind {
    FAULT_NONE,
    FAULT_NOT_FINITE,
    FAULT_CONDUCTIVITY, // Below 0, or not a number.
    FAULT_UNSTABLE,     // The stability limit fell below the step.
    FAULT_DIVERGED,     // No implicit step converges.
    FAULT_TOO_LARGE,    // For output.precision = single.
    FAULT_CAPACITY,     // Not above 0, or a storage that falls as its field rises.
    FAULT_BACKFLOW,     // The flow enters through an outflow.
    FAULT_UNSETTLED,    // There is no steady or periodic state.
    FAULT_VANISHED,     // A layer has shrunk to nothing.
    FAULT_STUCK,        // The stages keep ending at once.
    LAST_FAULT = FAULT_STUCK,
    MEMBER_ENDED // No fault: it has met time.until. Its status is stored as 0.
};

// Why implicit steps could not go on.
enum obstacle {
    NO_OBSTACLE,
    OBSTACLE_DIVERGENCE,    // Newton's method fails even in the shortest step.
    OBSTACLE_CONSTRAINT,    // It fails for the unknowns that must follow a jump.
    OBSTACLE_POLE,          // A function has no bound, or no integral.
    OBSTACLE_DISCONTINUITY, // An unknown is pinned where a function is discontinuous.
    OBSTACLE_SHORT_STEPS    // They are too short to reach the end.
};

// Why a member could not be advanced.
struct fault {
    double time;
    int64_t point;
    enum fault_kind kind;
    enum obstacle obstacle;
    short function; // The one that is suspected, or -1. It counts through all the unknowns' tables.
    short unknown;  // The field, or else the state; see operator/operator.h.
    float x;        // Where the point is by then, if the mesh moves.
};

// Every back end reports the first fault in this order, however it divided the work.
PORTABLE bool fault_precedes(const struct fault *a, const struct fault *b) {
    if (a->kind == FAULT_NONE || b->kind == FAULT_NONE)
        return a->kind != FAULT_NONE;
    return a->time < b->time || (a->time == b->time && a->point < b->point);
}

PORTABLE void note_fault(struct fault *first, double t, int64_t point, enum fault_kind kind) {
    struct fault found = {t, point, kind, NO_OBSTACLE, 0, 0, 0};
    if (fault_precedes(&found, first))
        *first = found;
}

// All that a kernel keeps of a member from one call to the next, beside its field.
struct kernel_state {
    struct flux_integral inflows[2];
    struct fault fault; // After a fault the field has no meaning.
    // For implicit steps:
    double steps;     // The most that it has had accepted.
    int64_t next_row; // Of the request in hand.
};

// What the implicit solver is asked to do.
#pragma once

#include "numerics/integrate/report.h"
#include "numerics/integrate/scheme.h"

// A step this many times the explicit stability limit needs extra care against rounding.
#define VERY_STIFF 1e8

// The same for every member of a run.
struct step_control {
    bool fixed;        // It takes steps of dt unless they fail. Otherwise it chooses its own.
    bool mild;         // The steps are fixed, and not VERY_STIFF.
    bool lands;        // Steps end on the snapshots. Otherwise those are interpolated.
    bool lands_at_end; // As a period does.
    double tolerance;
    double dt;         // The fixed step, or else the longest chosen one; 0 for neither.
    double start, end; // Of the run.
    struct scheme scheme;
};

// Some consecutive rows of the result, and where to put them. The arrays hold the first of those
// rows for each member of a batch, then the next row, and so on.
struct row_request {
    struct span rows;
    const struct instant *times; // Of each.
    double next_time;            // No later request asks for an earlier time.
    bool begins;                 // Otherwise it goes on from where each member has come to.
    double step_limit;           // A member goes no further once it has had so many steps in all.

    // If it is above 0, Newton's method solves for the steady state instead. It solves one backward
    // Euler step of this length, which should be far longer than any time scale of the problem.
    double steady_step;

    char *reports;            // NULL if the rows are not wanted.
    char *values[MAX_FIELDS]; // NULL if the fields are not stored.
    struct report_contents contents;
    int members;
    int value_bytes;
    int64_t report_bytes, values_bytes; // Of one member's row.
};

// Whether a member has more to do.
PORTABLE bool request_is_open(const struct row_request *request, const struct kernel_state *state) {
    return state->next_row < request->rows.end && state->steps < request->step_limit;
}

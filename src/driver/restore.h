// The state of an earlier run, from its file.
#pragma once

#include "driver/plan.h"

// Where a run goes on from. It then passes over the rows that the file already has.
enum origin {
    FROM_START,
    FROM_CHECKPOINT, // See output/checkpoints.h.
    // Explicit steps and jumps end on each row, so one that holds the field is all they need.
    // Implicit steps take it only if they have nothing else, and then do not keep their bits.
    FROM_LAST_ROW
};

struct restored {
    enum origin origin;
    // For FROM_LAST_ROW, for each of this rank's members in turn:
    double *series;
    double *rows; // Of each field, if the steps are implicit.
};

// Reads this rank's members into a state that has room for them, and sets its time.
bool restore_state(const struct plan *plan, struct state *state, struct restored *restored);

// Completes a member that comes from the last row. It refuses a field that is not the one which
// gave the stored figures.
bool restore_member(const struct plan *plan, const struct restored *restored,
                    const struct state *state, struct system *system, int64_t member);

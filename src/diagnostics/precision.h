// Warnings that a member's numbers are beyond the precision that they were computed or stored in.
// Every member of a sweep is judged as it would be in a run of its own.
#pragma once

#include "discretize/state.h"
#include "discretize/system.h"

enum concern {
    CONCERN_START, // Rounding to single precision could hide a hundredth of the initial range.
    // These are known only after the run:
    CONCERN_REACHED,   // The same for a field that started flat, with the range that it reached.
    CONCERN_UNDERFLOW, // u is too small to store in single precision.
    CONCERN_FLUX,      // A flux was not finite.
    CONCERN_MIDPOINT,  // See midpoint.h.
    CONCERN_COUNT
};

// True, with the warning, if the concern applies to a member. `schedule` has the method's step.
bool precision_concern(enum concern concern, const struct member_state *member,
                       const struct options *options, const struct schedule *schedule,
                       const struct system *system, struct error *warning);

// Why a member failed, in the user's terms.
#pragma once

#include "discretize/system.h"

struct failure {
    int64_t member; // NO_INDEX for none.
    struct fault fault;
    double since;   // The time of its last sound snapshot.
    double largest; // |u| at the snapshot that showed the fault.
};

// Puts a failure into words. The member's system need only be bound. Returns false.
bool failure_explain(const struct system *system, const struct failure *failure, double dt,
                     struct error *error);

// The same for a start that is out of range, which is bad input. `u` is the unknown's value there.
bool failure_refuse_start(const struct system *system, const struct fault *fault, double u);

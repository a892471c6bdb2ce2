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

// Where implicit steps could not go on.
struct obstruction {
    const char *key, *unknown; // Those that are suspected.
    double x;
    const char *other_remedy; // Follows "smooth it".
};

bool failure_of_obstacle(const struct fault *fault, struct obstruction at, struct error *error);

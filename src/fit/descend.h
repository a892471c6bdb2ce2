// From one start to the nearest minimum of chi-square, by MINPACK's Levenberg-Marquardt method.
//
// That method knows no bounds. So a parameter that reaches one is held there while the others
// descend, and is freed again if chi-square then falls away from the bound: an active-set method.
#pragma once

#include "fit/jacobian.h"

enum ending {
    AT_MINIMUM, // One more step would move no parameter by a noticeable part of its error.
    AT_NOISE,   // No step lowers chi-square further.
    FIRST_FAILURE,
    OUT_OF_ITERATIONS = FIRST_FAILURE,
    BLOCKED, // It would fall further where the solver fails.
    FLAT,    // No parameter has any effect here.
    UNMET,   // It is as near to its goals as it can come, and that is not near.
    INTERRUPTED
};

struct descent_log {
    enum ending ending;
    int iterations; // Of all descents.
    double last_report;
};

// False if diff1d was built without cminpack.
bool descend_is_available(void);

// Moves the position to the best point that it finds. False if the fit cannot go on.
bool descend(struct jacobian *jacobian, struct position *position, int most_iterations,
             struct descent_log *log);

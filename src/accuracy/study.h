// What `diff1d converge` finds. It solves the problem as given, and then with the spacing and the
// step each halved twice. That costs more than a run's own check, and shows the orders too.
#pragma once

#include "accuracy/assess.h"

// What refining the grid or the steps does to one quantity.
struct convergence {
    double error; // Of the run as given, as a part of the quantity's scale.
    double order;
    enum {
        CONVERGES,  // At about the expected order.
        IS_ERRATIC, // At another order, so the error may be far larger.
        IS_NOISE    // The differences are those of rounding or of the tolerance.
    } manner;
};

struct study {
    struct problem *problem;
    struct step_options step_options; // The run's.

    // Set by study_run(). The arrays are for each quantity, and in the problem's arena.
    double *scales;
    struct convergence *by_cause[CAUSE_STEPS + 1];
    double *rounding; // Of single precision.
    struct assessment assessment;
    bool has_reference; // An erratic order or a resolution warning called for one.
};

// The messenger hears what is being solved. Failures go to the problem's error.
bool study_run(struct study *study);

static inline double study_total(const struct study *study, int quantity) {
    return study->by_cause[CAUSE_GRID][quantity].error +
           study->by_cause[CAUSE_STEPS][quantity].error + study->rounding[quantity];
}

// Estimates the error of one finished member. Coarser comparison runs are enough while they stay
// near the run and there is no resolution warning. Otherwise the run is compared with a
// *reference*: a comparison run on a graded grid of diff1d's own choice, with chosen steps.
#pragma once

#include "accuracy/resolution.h"
#include "accuracy/rounding.h"

struct assessment {
    struct estimate estimate;
    bool is_firm; // False if a comparison run that it needs failed, or cost too much.
    struct resolution_warning resolution;
    struct noisy_flux noisy;
    struct error failure; // Why a reference failed, if it did.
};

// In seconds, as modelled_cost() counts them.
struct allowance {
    double seconds;        // What comparison runs may cost. A reference may add a little.
    struct cost_parts run; // What the run itself has cost.
};

// `run` has the problem's rows.
bool assess_run(struct problem *problem, const struct record *run, struct step_options step_options,
                struct allowance allowance, struct assessment *assessment);

// Compares the run with a reference alone. The estimate stays as it is if the two agree as far as
// the reference can tell.
bool assess_by_reference(struct problem *problem, const struct record *run, double limit,
                         struct assessment *assessment);

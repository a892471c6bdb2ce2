// Estimates the error of one finished member. Coarser trials are enough while they stay near the
// run and nothing is in doubt. Otherwise the run is compared with a *reference*: a trial on a
// graded grid of diff1d's own choice, with chosen steps.
#pragma once

#include "accuracy/doubts.h"
#include "accuracy/rounding.h"

struct assessment {
    struct estimate estimate;
    bool is_firm; // Or else the trials that would have settled it failed, or cost too much.
    struct doubt doubt;
    struct noisy_flux noisy;
    struct error trouble; // Why a reference failed, if it did.
};

// In seconds, as trial_cost() counts them.
struct allowance {
    double seconds;        // What trials may cost. They cost a little more when in doubt.
    struct cost_parts run; // What the run itself has cost.
};

// `run` has the subject's rows.
bool assess_run(struct subject *subject, const struct record *run, struct pace pace,
                struct allowance allowance, struct assessment *assessment);

// Compares the run with a reference alone. The estimate stays as it is if the two agree as far as
// the reference can tell.
bool assess_by_reference(struct subject *subject, const struct record *run, double limit,
                         struct assessment *assessment);

// Estimates the error of one finished member, by comparing it with a *reference*: a solution that
// adapt.h has made several times more accurate. That has a grid of its own, so its cost does not
// depend on the run's grid or steps.
#pragma once

#include "accuracy/measure.h"
#include "accuracy/resolution.h"

struct assessment {
    struct estimate estimate;
    bool is_firm; // False if the reference is not good enough to say whether a warning is due.
    struct resolution_warning resolution;
    struct noisy_flux noisy;
    struct error failure; // Why a reference failed, if it did.
};

// What comparison runs may cost, as modelled_cost() counts.
struct allowance {
    double seconds;      // To make an estimate precise. With 0, agreement is enough.
    double last_seconds; // To tell whether a warning is due.
    // The grid was chosen for many members and met its tolerance, so its next level will do as the
    // reference.
    bool is_thrifty;
    bool wants_cause; // Even of an error that gets no warning.
};

// `run` has the problem's rows.
bool assess_run(struct problem *problem, const struct record *run, struct step_options step_options,
                struct allowance allowance, struct assessment *assessment);

// The cheap checks. They hold a run's formulas against its grid, its step and its snapshots, and
// need no trial.
#pragma once

#include "accuracy/estimate.h"
#include "accuracy/trial.h"

// A reason to think that the run passes over something.
struct doubt {
    double severity; // About the error that this may cause; 0 if there is no reason.
    enum cause cause;
    char text[400];
};

// The most severe. `run` needs no fields.
struct doubt doubt_find(const struct subject *subject, const struct record *run, struct pace pace);

// Whether a field starts from a file, or from a formula that picks out single points with `==`.
// Such a start means something only on the run's own grid.
bool start_is_of_grid(struct subject *subject);

// Each puts its warning into `warning`, if there is cause.
void doubt_point_start(struct subject *subject, struct error *warning);
void doubt_snapshots(const struct subject *subject, struct error *warning);

// The cheap checks: whether a run's grid, step and snapshots resolve its formulas. They solve
// nothing.
#pragma once

#include "accuracy/comparison.h"
#include "accuracy/estimate.h"

// A feature or a boundary layer that the run may not resolve.
struct resolution_warning {
    double severity; // About the error that this may cause; 0 if all is resolved.
    enum cause cause;
    char text[400];
};

// The most severe. `run` needs no fields.
struct resolution_warning check_resolution(const struct problem *problem, const struct record *run,
                                           struct step_options step_options);

// Whether a field starts from a file, or from a formula that picks out single points with `==`.
// Such a start means something only on the run's own grid.
bool start_is_of_grid(struct problem *problem);

// Each writes its warning, if there is cause and `warning` is still empty.
void check_point_start(struct problem *problem, struct text_buffer *warning);
void check_aliasing(const struct problem *problem, struct text_buffer *warning);

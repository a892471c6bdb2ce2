// Computes the time series, for every method, device and number of members. Its input is the few
// numbers to which the device has reduced each field (numerics/reductions.h).
#pragma once

#include "discretize/state.h"
#include "discretize/system.h"

// Sets values[series * pitch] for a snapshot at time t, and brings the member's state up to date.
// Returns the fault that the snapshot shows, if any; the values then have no meaning.
struct fault diagnostics_compute(const struct system *system, const struct reductions *reductions,
                                 double t, struct member_state *member, double *values,
                                 int64_t pitch);

// Then adds the results, if that snapshot is the member's last. One that is not finite, such as the
// time of an event that has not come, is NaN.
void diagnostics_conclude(const struct system *system, const struct reductions *reductions,
                          double t, double *values, int64_t pitch);

// Whether a field, with this summary, is the one that gave a stored min, max and mean. Damage to
// raw data escapes HDF5's checksums, but not this.
bool diagnostics_match(const struct system *system, const void *field, struct summary summary,
                       double min, double max, double mean);

// One rank's part of a domain that several ranks share. Nothing here communicates.
//
// During set-up points keep their numbers. The field and the coefficients have addresses for the
// whole domain, but only the `local` points are ever touched, so only those take memory. A back end
// then gets the subdomain and its halos as a short system of its own.
#pragma once

#include "discretize/system.h"

struct subdomain {
    struct system part; // It borrows the whole system's memory. Its point 0 is window.first.
    struct span window;
    int64_t halo; // For steps.
    int64_t
        jump_block;   // In a jump a rank solves every block of so many points that it has part of.
    int64_t *offsets; // Where each of the part's slices lies in a row of the whole domain.
};

// Narrows a bound system to the owned points, with room for any halo that `ranks` ranks can have.
bool subdomain_plan(struct system *system, struct span owned, int ranks);

// Whether any of these points is local, or is next to one that is.
bool subdomain_touches(const struct system *system, struct span points);
int64_t subdomain_local_points(const struct system *system);

// Makes the part from a finished system, for runs of about `depth` steps, and perhaps for jumps.
bool subdomain_cut(struct subdomain *subdomain, struct system *whole, int ranks, int64_t depth,
                   bool jumps);

// The part's entries of an array over the whole domain; a copy only if the window wraps around.
void *subdomain_view(const struct subdomain *subdomain, struct system *whole, const void *array,
                     int64_t bytes);

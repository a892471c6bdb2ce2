// One pass over a field that is too large for the device: chunk by chunk, in place.
//
// A chunk goes up with a halo on each side and comes back without it. Its neighbour's halo must be
// read before that overwrites it, so each download comes after the *next* chunk's upload. On a
// periodic domain the last chunks need the first points, which are long overwritten by then. Those
// are set aside at the start of the pass, and called the seam.
#pragma once

#include "numerics/tiling.h"

struct chunk_copy {
    bool from_seam; // Else from the field. The seam is points 0 to halo - 1.
    int64_t from;   // A point.
    int64_t to;     // An offset in the window.
    int64_t count;
};

struct chunk {
    int64_t index;
    bool last;
    struct span keep, window;
    int64_t seam; // Points to set aside before this chunk's copies.
    struct chunk_copy copies[3];
    int copy_count;
};

// Needs halo <= kept, and on a periodic domain halo <= points.
struct chunk chunk_at(const struct stencil *stencil, int64_t kept, int64_t halo, int64_t index);

// Steps may run later than they are called, as long as uploads happen in order, each chunk's steps
// happen in order, and a download waits for the upload called just before it.
struct chunk_steps {
    bool (*upload)(void *context, const struct chunk *chunk);
    bool (*compute)(void *context, const struct chunk *chunk);
    bool (*download)(void *context, const struct chunk *chunk);
};

// Stops at the first step that returns false.
bool chunks_pass(const struct stencil *stencil, int64_t kept, int64_t halo,
                 const struct chunk_steps *steps, void *context);

// Temporal blocking: how a domain is cut into overlapping tiles, and a tile into segments.
//
// A tile is loaded with a halo on each side. Every step invalidates one more point at each cut
// edge, so after as many steps as the halo is deep, the points that the tile keeps are still exact.
// CPU tiles, GPU tiles, streamed chunks and the subdomains of MPI ranks are all cut this way.
#pragma once

#include "numerics/stencil.h"

// The span with a halo, up to the boundaries. On a periodic domain it may run past either end.
PORTABLE struct span span_widen(const struct stencil *stencil, struct span span, int64_t halo) {
    struct span wide = {span.first - halo, span.end + halo};
    struct span all = {0, stencil->points};
    return stencil->periodic ? wide : span_overlap(wide, all);
}

// Each GPU thread or SIMD lane takes a segment of `length` consecutive points of a tile. So that
// any number of points comes out even, the first `shorts` segments own one point less, and their
// last entry is a copy of the next segment's first. A boundary is thus always a segment's first or
// last entry.
struct segments {
    int count, length, shorts;
};

PORTABLE struct segments segments_divide(int points, int length) {
    int count = (points + length - 1) / length;
    struct segments segments = {count, length, count * length - points};
    return segments;
}

// The last segment must be a full one.
PORTABLE bool segments_valid(struct segments segments) {
    return segments.length >= 2 && segments.shorts < segments.count;
}

PORTABLE int segment_start(struct segments segments, int segment) {
    return segment * segments.length - (segment < segments.shorts ? segment : segments.shorts);
}

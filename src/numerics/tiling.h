// How a stretch of the chain is cut into overlapping tiles, and a tile into strands.
//
// A tile is loaded with a halo on each side. Every sweep spoils one more point at each cut edge,
// so after as many sweeps as the halo is deep, the points that the tile keeps are still exact.
// CPU tiles, GPU tiles and streamed chunks are all cut this way.
#pragma once

#include "numerics/chain.h"

// Points first to end - 1. On a ring the numbers may run past either end of the chain.
struct span {
    int64_t first, end;
};

PORTABLE int64_t span_size(struct span span) {
    return span.end - span.first;
}

PORTABLE bool span_holds(struct span span, int64_t point) {
    return point >= span.first && point < span.end;
}

PORTABLE struct span span_overlap(struct span a, struct span b) {
    struct span both = {greatest(a.first, b.first), least(a.end, b.end)};
    both.end = greatest(both.first, both.end);
    return both;
}

// The span with a halo, as far as the chain goes.
PORTABLE struct span span_widen(const struct chain *chain, struct span span, int64_t halo) {
    struct span wide = {span.first - halo, span.end + halo};
    struct span all = {0, chain->points};
    return chain->periodic ? wide : span_overlap(wide, all);
}

// Piece `index` of a span cut into pieces of `size` points; the last may be short.
PORTABLE struct span span_piece(struct span span, int64_t size, int64_t index) {
    struct span piece = {span.first + index * size, span.first + (index + 1) * size};
    return span_overlap(piece, span);
}

// A point's number in the chain, for one that is less than a turn outside it.
PORTABLE int64_t wrap_point(int64_t point, int64_t points) {
    if (point < 0)
        return point + points;
    return point >= points ? point - points : point;
}

// A tile's points are dealt to strands, a GPU thread or a SIMD lane each, in runs of `rows`. So
// that any count comes out even, the first `shorts` strands own one point less, and their last
// row is a copy of the next strand's first. The ends thus always lie in the first and last row.
struct strands {
    int count, rows, shorts;
};

PORTABLE struct strands strands_deal(int points, int rows) {
    int count = (points + rows - 1) / rows;
    struct strands strands = {count, rows, count * rows - points};
    return strands;
}

// The last strand must be a full one.
PORTABLE bool strands_valid(struct strands strands) {
    return strands.rows >= 2 && strands.shorts < strands.count;
}

PORTABLE int strand_start(struct strands strands, int strand) {
    return strand * strands.rows - (strand < strands.shorts ? strand : strands.shorts);
}

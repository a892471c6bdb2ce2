// Ranges of points, rows or members.
#pragma once

#include "base/portable.h"

// The items first to end - 1.
struct span {
    int64_t first, end;
};

// Larger than any index, so it is the minimum of no indices.
#define NO_INDEX 0x7fffffffffffffffLL

PORTABLE int64_t span_size(struct span span) {
    return span.end - span.first;
}

PORTABLE bool span_holds(struct span span, int64_t index) {
    return index >= span.first && index < span.end;
}

PORTABLE struct span span_overlap(struct span a, struct span b) {
    struct span both = {max64(a.first, b.first), min64(a.end, b.end)};
    both.end = max64(both.first, both.end);
    return both;
}

PORTABLE struct span span_shift(struct span span, int64_t by) {
    struct span shifted = {span.first + by, span.end + by};
    return shifted;
}

// Piece `index` of a span that is cut into pieces of `size` items. The last may be short.
PORTABLE struct span span_piece(struct span span, int64_t size, int64_t index) {
    struct span piece = {span.first + index * size, span.first + (index + 1) * size};
    return span_overlap(piece, span);
}

// A box of a result's values. They lie in memory row by row, and within a row member by member.
struct block {
    struct span rows, members, entries;
};

PORTABLE int64_t block_size(struct block block) {
    return span_size(block.rows) * span_size(block.members) * span_size(block.entries);
}

// Piece `index` of a block that is cut into pieces of at most `limit` values. The pieces are
// consecutive in memory, and after the last they are empty.
PORTABLE struct block block_piece(struct block block, int64_t limit, int64_t index) {
    if (block_size(block) == 0)
        return block;
    int64_t entries = min64(span_size(block.entries), limit);
    int64_t members = min64(span_size(block.members), limit / entries);
    int64_t across = divide_up(span_size(block.entries), entries);
    int64_t down = divide_up(span_size(block.members), members);
    struct block piece = {
        span_piece(block.rows, limit / (entries * members), index / across / down),
        span_piece(block.members, members, index / across % down),
        span_piece(block.entries, entries, index % across)};
    return piece;
}

// Where a piece begins among the block's values.
PORTABLE int64_t block_offset(struct block block, struct block piece) {
    int64_t line = (piece.rows.first - block.rows.first) * span_size(block.members) +
                   piece.members.first - block.members.first;
    return line * span_size(block.entries) + piece.entries.first - block.entries.first;
}

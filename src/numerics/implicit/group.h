// The implicit method divides a domain among a group of segments, which work in step. On the CPU
// they are the lanes of a SIMD vector. On the GPU they are the threads of a warp or a block, with
// one lane each. This header hides the difference, so that both devices compile one text.
//
// A long chain has a *long* group, which spans several *parts*: the CPU's threads, or the blocks of
// a GPU. Its segments are whole numbers of tiles, and its results depend only on those tiles, not
// on the number of parts. Other groups have a power of two of segments, each of which is one tile.
//
// The points left over at the end are padding. Arrays are indexed [i][lane]: entries 1 to
// group_length() are a segment's points, and the entry on each side of them copies its neighbour.
// Entry i of an array of intervals lies between point i and the next.
//
//     group_size(), group_first()   the number of segments, and the one in this thread's lane 0
//     group_exchange()              gives each segment `last` of the one `distance` before it, and
//                                   `first` of the one as far after it, counting cyclically; in a
//                                   long group the distance is 1
//     group_max(), group_any()      reduce over the group's threads, which all get the answer
//     reciprocal()                  1 / value to within rounding, if both are normal numbers
//     value_at(), set_at()          read and write one entry
//     group_is_long(), group_tile() whether it is long, and the entries in a tile
//
// Only a long group has these:
//
//     group_wait()                  waits for all its threads, which then see each other's writes
//     group_part(), group_parts()   this thread's part, and their number
//     part_rank(), part_size()      this thread's number in its part, and the threads there
//     part_wait()                   as group_wait(), within the part
#pragma once

#include "numerics/implicit/sizes.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the loops declare their arguments.
#define EACH_ENTRY(i, first, last)                                                                 \
    UNROLLED                                                                                       \
    for (entry_index i = (first); (i) <= (last); (i)++)
#define EACH_POINT(group, i, lane)                                                                 \
    EACH_ENTRY(i, 1, group_length(group))                                                          \
        EACH_LANE(lane)
#define EACH_INTERVAL(group, i, lane)                                                              \
    EACH_ENTRY(i, 0, group_length(group))                                                          \
        EACH_LANE(lane)
#define EACH_TILE(group, first)                                                                    \
    for (entry_index first = 1; (first) <= group_length(group); (first) += group_tile(group))
// NOLINTEND(bugprone-macro-parentheses)

#if defined(LONG_GROUP)
#include "numerics/implicit/group_grid.cuh"
#elif defined(__CUDACC__)
#include "numerics/implicit/group_gpu.cuh"
#else
#include "numerics/implicit/group_cpu.h"
#endif

// The implicit method divides a domain among a group of segments, which work in step. On the CPU
// they are the lanes of a SIMD vector. On the GPU they are the threads of a warp or a block, with
// one lane each. This header hides the difference, so that both devices compile one text.
//
// The number of segments is a power of two, and the points left over at the end are padding. Arrays
// are indexed [i][lane]: entries 1 to group_length() are a segment's points, and the entry on each
// side of them copies its neighbour. Entry i of an array of intervals lies between point i and
// the next.
//
//     group_size(), group_first()   the number of segments, and the one in this thread's lane 0
//     group_exchange()              gives each segment `last` of the one `distance` before it, and
//                                   `first` of the one as far after it, counting cyclically
//     group_max(), group_any()      reduce over the group's threads, which all get the answer
//     reciprocal()                  1 / value to within rounding, if both are normal numbers
//     value_at(), set_at()          read and write one entry
#pragma once

#include "base/portable.h"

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
// NOLINTEND(bugprone-macro-parentheses)

#ifdef __CUDACC__
#include "numerics/implicit/group_gpu.cuh"
#else
#include "numerics/implicit/group_cpu.h"
#endif

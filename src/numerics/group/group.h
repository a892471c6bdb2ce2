// A *thread group* works on one member. It cuts the points into equal *segments*: one for each SIMD
// lane of a CPU's thread, or one for each thread of a GPU. This header hides the difference, so
// that both devices compile one text.
//
// A *short* group is one CPU thread, or some threads of one block of a GPU. A
// *long* group spans several *parts*: the CPU's threads, or the blocks of a GPU. Its segments are
// whole numbers of *tiles*, and its results depend only on those, not on the number of parts. In a
// short group each segment is one tile. The points left over at the end are padding.
//
// Entries 1 to group_length() of an array are a segment's points, and the entry on each side of
// them copies its neighbour. In an array of intervals, an entry lies between its point and the
// next. A `packed` number holds one entry of several segments: PACKS of them hold that entry for
// all of a thread's THREAD_SEGMENTS. The following entry lies NEXT places further on.
//
//     group_size(), group_first()   the number of segments, and this thread's first
//     group_levels()                those of cyclic reduction among a short group's segments
//     group_exchange()              gives each segment `last` of the one `distance` before it, and
//                                   `first` of the one as far after it, counting cyclically; in a
//                                   long group the distance is 1
//     group_max(), group_sum(),     reduce over the threads, which all get the answer
//     group_any()
//     group_wait()                  waits for all threads, which then see each other's writes
//     value_at(), set_at()          read and write one entry of one segment, even in registers
//
// Only a long group has these:
//
//     group_part(), group_parts()   this thread's part, and their number
//     part_rank(), part_size()      this thread's number in its part, and the threads there
//     part_wait()                   as group_wait(), within the part
#pragma once

#include "numerics/group/sizes.h"
#include "numerics/room.h"

#if defined(LONG_GROUP)
#include "numerics/group/group_grid.cuh"
#elif defined(__CUDACC__)
#include "numerics/group/group_gpu.cuh"
#else
#include "numerics/group/group_cpu.h"
#endif

// The place of an entry's first pack.
PORTABLE entry_index place_of(entry_index entry) {
    return entry * NEXT;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the loops declare their arguments.
// For a recurrence. `i` is the place of an entry's first pack, to which EACH_PACK() adds.
#define EACH_ENTRY(i, first, last)                                                                 \
    UNROLLED                                                                                       \
    for (entry_index i = place_of(first), i##_last = place_of(last); i <= i##_last; i += NEXT)
#define EACH_PACK(p)                                                                               \
    IN_REGISTERS                                                                                   \
    for (int p = 0; p < PACKS; p++)
// For work on each entry by itself. `i` is the place of a pack.
#define EACH_PLACE(i, first, last)                                                                 \
    UNROLLED                                                                                       \
    for (entry_index i = place_of(first), i##_end = place_of((last) + 1); i < i##_end;             \
         i += NEXT / PACKS)
#define EACH_POINT(group, i) EACH_PLACE(i, 1, group_length(group))
#define EACH_INTERVAL(group, i) EACH_PLACE(i, 0, group_length(group))
// `first` is the number of a tile's first entry.
#define EACH_TILE(group, first)                                                                    \
    for (entry_index first = 1; first <= group_length(group); first += group_tile(group))
#define EACH_SEGMENT(segment) for (int segment = 0; segment < THREAD_SEGMENTS; segment++)
// NOLINTEND(bugprone-macro-parentheses)

// As greater(), so NaN in `b` is passed over.
PORTABLE packed larger(packed a, packed b) {
#ifdef INTRINSIC
    return INTRINSIC(max_pd)(b, a);
#else
    return blend(b > a, b, a);
#endif
}

PORTABLE packed or_zero(lane_set holds, packed value) {
    return blend(holds, value, broadcast(0));
}

PORTABLE lane_set is_finite(packed value) {
    return magnitude(value) < broadcast(INFINITY);
}

PORTABLE packed where_finite(packed value) {
    return or_zero(is_finite(value), value);
}

PORTABLE lane_set no_lanes(void) {
    return broadcast(0) > broadcast(1);
}

// One entry of one segment, in an array that is not in a GPU's registers.
PORTABLE double *entry_at(packed *array, entry_index entry, int segment) {
    return (double *)(array + entry * NEXT) + segment;
}

// The point at an entry. It lies beyond the domain for padding, and is -1 before the first point.
GROUP_CODE point_index point_at(struct group group, entry_index entry, int segment) {
    return (point_index)(group_first(group) + segment) * group_length(group) + entry - 1;
}

// Where a point lies in the arrays, if it is `here` with this thread.
struct site {
    bool here;
    entry_index entry;
    int segment;
};

GROUP_CODE struct site site_of(struct group group, point_index point) {
    int segment = (int)(point / group_length(group)) - group_first(group);
    struct site site = {segment >= 0 && segment < THREAD_SEGMENTS,
                        (entry_index)(point % group_length(group)) + 1, segment};
    return site;
}

// The entry at a site, or at the point before or after it.
GROUP_CODE double at_site(const packed *array, struct site site, int offset) {
    return site.here ? value_at(array, site.entry + offset, site.segment) : 0;
}

GROUP_CODE void set_at_site(packed *array, struct site site, int offset, double value) {
    if (site.here)
        set_at(array, site.entry + offset, site.segment, value);
}

// Gives all threads the value of the one that has a site.
GROUP_CODE double from_site(struct group group, struct site site, double value) {
    return group_sum(group, site.here ? value : 0);
}

GROUP_CODE double group_largest(struct group group, packed values) {
    return group_max(group, largest_lane(values));
}

// The sum of weights * values over the points. A long group sums each tile, in `spare`. It then
// rounds those sums to two fixed quanta, so that adding them is exact in any order (Demmel and
// Nguyen, IEEE Trans. Computers 64, 2015).
GROUP_CODE double weighted_sum(struct group group, const packed *weights, const packed *values,
                               packed *spare) {
    packed sums[PACKS];
    packed largest = broadcast(0);
    EACH_TILE(group, first) {
        EACH_PACK(p)
            sums[p] = broadcast(0);
        EACH_ENTRY(i, first, first + group_tile(group) - 1)
            EACH_PACK(p)
                sums[p] = packed_fma(weights[i + p], values[i + p], sums[p]);
        if (!group_is_long(group))
            continue;
        EACH_PACK(p)
            largest = larger(largest, magnitude(spare[first * NEXT + p] = sums[p]));
    }
    double total = 0;
    if (!group_is_long(group)) {
        EACH_SEGMENT(segment)
            total += *entry_at(sums, 0, segment);
        return group_sum(group, total);
    }

    enum { TILE_BITS = 26 }; // Room for the sum over 2^26 tiles.
    int exponent = ilogb(greater(DBL_MIN, lesser(0x1p990, group_largest(group, largest))));
    double coarse = ldexp(1.5, exponent + TILE_BITS + 2);
    double fine = ldexp(coarse, TILE_BITS - 51);
    double rest = 0;
    EACH_TILE(group, first)
        EACH_SEGMENT(segment) {
            double sum = *entry_at(spare, first, segment);
            double rounded = (sum + coarse) - coarse;
            total += rounded;
            rest += ((sum - rounded) + fine) - fine;
        }
    total = group_sum(group, total);
    return total + group_sum(group, rest);
}

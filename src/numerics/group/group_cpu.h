// group.h on the CPU: a segment in each SIMD lane of one thread, or of each in an OpenMP team.
#pragma once

#include "numerics/group/mailbox.h"
#include "numerics/group/sizes.h"
#include "numerics/packed.h"

enum { THREAD_SEGMENTS = CPU_SEGMENTS, PACKS = THREAD_SEGMENTS / LANES, NEXT = PACKS };
enum { MOST_LEVELS = CPU_LEVELS };

typedef int64_t entry_index, point_index;

struct group {
    int64_t length;
    int part, parts;
    struct mailbox *mailboxes; // One for each part; NULL unless the group is long.
};

#define MAY_BE_LONG
// Code that takes a group, or arrays that a GPU keeps in registers. STEP_CODE is long.
#define GROUP_CODE static inline __attribute__((unused))
#define STEP_CODE OUT_OF_LINE

PORTABLE entry_index group_length(struct group group) {
    return group.length;
}

PORTABLE int group_levels(__attribute__((unused)) struct group group) {
    return CPU_LEVELS;
}

PORTABLE bool group_is_long(struct group group) {
    return group.mailboxes != NULL;
}

PORTABLE entry_index group_tile(struct group group) {
    return group_is_long(group) ? CPU_TILE : group.length;
}

PORTABLE int group_size(struct group group) {
    return group_is_long(group) ? group.parts * THREAD_SEGMENTS : THREAD_SEGMENTS;
}

PORTABLE int group_first(struct group group) {
    return group.part * THREAD_SEGMENTS;
}

PORTABLE int group_part(struct group group) {
    return group.part;
}

PORTABLE int group_parts(struct group group) {
    return group.parts;
}

PORTABLE int part_rank(void) {
    return 0;
}

PORTABLE int part_size(void) {
    return 1;
}

PORTABLE void part_wait(void) {
}

GROUP_CODE void group_wait(struct group group) {
    if (group.parts > 1) {
#pragma omp barrier
    }
}

// Returns the pair of each mailbox that now holds its thread's two values.
OUT_OF_LINE int post(struct group group, double one, double other) {
    struct mailbox *own = &group.mailboxes[group.part];
    int turn = own->turn ^= 1;
    own->values[turn][0] = one;
    own->values[turn][1] = other;
    group_wait(group);
    return turn;
}

// Each segment gets the value of the one `distance` after it, which must be a constant.
PORTABLE void rotate(const packed *values, int distance, packed *rotated) {
    lane_set numbers = (lane_set)broadcast(0);
    IN_REGISTERS
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane + distance % LANES;
    IN_REGISTERS
    for (int p = 0; p < PACKS; p++)
        rotated[p] = pick(values[(p + distance / LANES) % PACKS],
                          values[(p + distance / LANES + 1) % PACKS], numbers);
}

PORTABLE void group_exchange(struct group group, int distance, const packed *first,
                             const packed *last, packed *before, packed *after) {
    int turn = group.parts > 1 ? post(group, first[0][0], last[PACKS - 1][LANES - 1]) : 0;
    rotate(last, THREAD_SEGMENTS - distance, before);
    rotate(first, distance, after);
    if (group.parts > 1) {
        before[0][0] =
            group.mailboxes[(group.part + group.parts - 1) % group.parts].values[turn][1];
        after[PACKS - 1][LANES - 1] =
            group.mailboxes[(group.part + 1) % group.parts].values[turn][0];
    }
}

OUT_OF_LINE double reduce_parts(struct group group, double value, bool sums) {
    int turn = post(group, value, 0);
    value = sums ? 0 : -INFINITY;
    for (int part = 0; part < group.parts; part++) {
        double posted = group.mailboxes[part].values[turn][0];
        value = sums ? value + posted : greater(value, posted);
    }
    return value;
}

PORTABLE double group_max(struct group group, double value) {
    return group_is_long(group) ? reduce_parts(group, value, false) : value;
}

PORTABLE double group_sum(struct group group, double value) {
    return group_is_long(group) ? reduce_parts(group, value, true) : value;
}

PORTABLE bool group_any(struct group group, bool holds) {
    return group_is_long(group) ? group_max(group, holds) > 0 : holds;
}

PORTABLE packed reciprocal(packed value) {
    return 1 / value;
}

PORTABLE packed magnitude(packed value) {
    return (packed)((lane_set)value & ~(lane_set)broadcast(-0.0));
}

PORTABLE lane_set lanes_not(lane_set lanes) {
    return ~lanes;
}

PORTABLE double first_lane(packed values) {
    return values[0];
}

PORTABLE double largest_lane(packed values) {
    double largest = values[0];
    for (int lane = 1; lane < LANES; lane++)
        largest = greater(largest, values[lane]);
    return largest;
}

PORTABLE double sum_of_lanes(packed values) {
    double sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        sum += values[lane];
    return sum;
}

PORTABLE bool any_lane(lane_set lanes) {
    int64_t any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= lanes[lane];
    return any != 0;
}

PORTABLE double value_at(const packed *array, entry_index entry, int segment) {
    return ((const double *)(array + entry * NEXT))[segment];
}

PORTABLE void set_at(packed *array, entry_index entry, int segment, double value) {
    ((double *)(array + entry * NEXT))[segment] = value;
}

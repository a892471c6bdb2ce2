// team.h on the CPU.
#pragma once

#include "base/span.h"
#include "numerics/packed.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the loops declare their arguments.
#define EACH_PACK(i, count) for (int i = 0, i##_end = (count); i < i##_end; i += LANES)
#define EACH_TASK(i, count) for (int i = 0; i < (count); i++)
// NOLINTEND(bugprone-macro-parentheses)
#define AT(array) (*(loose *)((array) + i))
#define FEW_UNROLLED

enum { FIELD_ROOM = MAX_FIELDS, STATE_ROOM = MAX_STATES };

PORTABLE void team_wait(void) {
}

// For when only the threads of the first `count` tasks have written, or will read.
PORTABLE void team_wait_among(__attribute__((unused)) int count) {
}

PORTABLE bool team_leads(void) {
    return true;
}

// Shares long tasks, of which a GPU's warp can do only one at a time.
PORTABLE bool team_takes(__attribute__((unused)) int task) {
    return true;
}

// This thread's consecutive part of so many items.
PORTABLE struct span team_share(int count) {
    return (struct span){0, count};
}

PORTABLE double team_max(double value) {
    return value;
}

PORTABLE double team_sum(double value) {
    return value;
}

PORTABLE packed lane_numbers(int i) {
    packed numbers;
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    return numbers + broadcast(i);
}

PORTABLE packed magnitude(packed value) {
    return (packed)((lane_set)value & ~(lane_set)broadcast(-0.0));
}

PORTABLE packed reciprocal(packed value) {
    return 1 / value;
}

PORTABLE lane_set lanes_not(lane_set lanes) {
    return ~lanes;
}

PORTABLE double largest_lane(packed values) {
    double largest = values[0];
    for (int lane = 1; lane < LANES; lane++)
        largest = greater(largest, values[lane]);
    return largest;
}

PORTABLE bool any_lane(lane_set lanes) {
    int64_t any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= lanes[lane];
    return any != 0;
}

// Entries 2 i + offset of an array, for the i of a pack. The offset is 0 or 1.
PORTABLE packed every_other(const double *array, int i, int offset) {
    lane_set numbers;
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = 2 * lane + offset;
    array += (ptrdiff_t)2 * i;
    return pick(*(const loose *)array, *(const loose *)(array + LANES), numbers);
}

// Sets entries 2 i and 2 i + 1.
PORTABLE void interleave(double *array, int i, packed evens, packed odds) {
    lane_set numbers;
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane / 2 + (lane % 2 ? LANES : 0);
    array += (ptrdiff_t)2 * i;
    *(loose *)array = pick(evens, odds, numbers);
    *(loose *)(array + LANES) = pick(evens, odds, numbers + LANES / 2);
}

// Whether this thread takes that entry in EACH_PACK() and EACH_TASK().
PORTABLE bool team_has(__attribute__((unused)) int entry) {
    return true;
}

// group.h on the CPU: one thread, with a segment in each SIMD lane.
#pragma once

#include "base/portable.h"

// The same for every instruction set, so that all give the same bits.
enum { LANES = 8 };

typedef double lanes[LANES];
typedef int64_t lane_flags[LANES];
typedef int64_t entry_index;

struct group {
    int64_t length;
};

#define GROUP_CODE static inline __attribute__((unused))
// For a loop that is called with constant flags. gcc does not vectorise one that tests them.
#define GROUP_LOOP PORTABLE
// NOLINTBEGIN(bugprone-macro-parentheses): these declare their arguments.
#define GROUP_ARRAY(name) lanes *name
#define EACH_LANE(lane) _Pragma("omp simd") for (int lane = 0; (lane) < LANES; (lane)++)
// NOLINTEND(bugprone-macro-parentheses)

PORTABLE entry_index group_length(struct group group) {
    return group.length;
}

PORTABLE int group_size(__attribute__((unused)) struct group group) {
    return LANES;
}

PORTABLE int group_first(void) {
    return 0;
}

PORTABLE void group_exchange(__attribute__((unused)) struct group group, int distance,
                             const lanes first, const lanes last, lanes before, lanes after) {
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++)
        before[lane] = last[(lane - distance) & (LANES - 1)];
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++)
        after[lane] = first[(lane + distance) & (LANES - 1)];
}

PORTABLE double group_max(__attribute__((unused)) struct group group, double value) {
    return value;
}

PORTABLE bool group_any(__attribute__((unused)) struct group group, bool holds) {
    return holds;
}

PORTABLE double reciprocal(double value) {
    return 1 / value;
}

PORTABLE double value_at(lanes *array, entry_index i, int lane) {
    return array[i][lane];
}

PORTABLE void set_at(lanes *array, entry_index i, int lane, double value) {
    array[i][lane] = value;
}

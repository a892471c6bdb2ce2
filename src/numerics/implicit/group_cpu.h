// group.h on the CPU: a segment in each SIMD lane of one thread, or of each in an OpenMP team.
#pragma once

#include "numerics/implicit/sizes.h"

// The same for every instruction set, so that all give the same bits.
enum { LANES = 8 };

typedef double lanes[LANES];
typedef int64_t lane_flags[LANES];
typedef int64_t entry_index;

// What a thread shows the others. It writes the two pairs in turn, so that one barrier for each
// exchange is enough.
struct mailbox {
    _Alignas(64) double values[2][2];
};

struct group {
    int64_t length;
    int part, parts;
    struct mailbox *mailboxes; // One for each part; NULL unless the group is long.
    int *turn;                 // This thread's.
};

#define MAY_BE_LONG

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

PORTABLE bool group_is_long(struct group group) {
    return group.mailboxes != NULL;
}

PORTABLE entry_index group_tile(struct group group) {
    return group_is_long(group) ? CPU_TILE : group.length;
}

PORTABLE int group_size(struct group group) {
    return group_is_long(group) ? group.parts * LANES : LANES;
}

PORTABLE int group_first(struct group group) {
    return group.part * LANES;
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
GROUP_CODE int post(struct group group, double one, double other) {
    int turn = *group.turn ^= 1;
    group.mailboxes[group.part].values[turn][0] = one;
    group.mailboxes[group.part].values[turn][1] = other;
    group_wait(group);
    return turn;
}

PORTABLE void group_exchange(struct group group, int distance, const lanes first, const lanes last,
                             lanes before, lanes after) {
    int turn = group.parts > 1 ? post(group, first[0], last[LANES - 1]) : 0;
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++)
        before[lane] = last[(lane - distance) & (LANES - 1)];
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++)
        after[lane] = first[(lane + distance) & (LANES - 1)];
    if (group.parts > 1) {
        before[0] = group.mailboxes[(group.part + group.parts - 1) % group.parts].values[turn][1];
        after[LANES - 1] = group.mailboxes[(group.part + 1) % group.parts].values[turn][0];
    }
}

PORTABLE double group_max(struct group group, double value) {
    if (!group_is_long(group))
        return value;
    int turn = post(group, value, 0);
    value = -INFINITY;
    for (int part = 0; part < group.parts; part++)
        value = greater(value, group.mailboxes[part].values[turn][0]);
    return value;
}

PORTABLE bool group_any(struct group group, bool holds) {
    return group_is_long(group) ? group_max(group, holds) > 0 : holds;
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

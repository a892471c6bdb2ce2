// The sizes of the implicit solver's small arrays. The CPU's code serves every problem. A GPU's
// kernel is compiled for one, and has just the room for that, so that it can use its registers.
#pragma once

#include "numerics/series.h"

#ifdef KNOWN_FIELDS
#define ROOM_FOR(count) ((count) > 0 ? (count) : 1)
enum {
    FIELD_ROOM = KNOWN_FIELDS,
    LINK_ROOM = ROOM_FOR(KNOWN_LINKS),
    STATE_ROOM = ROOM_FOR(KNOWN_STATES),
    WATCHED_ROOM = ROOM_FOR(KNOWN_WATCHED),
    EVENT_ROOM = ROOM_FOR(KNOWN_EVENTS)
};
#else
enum {
    FIELD_ROOM = MAX_FIELDS,
    LINK_ROOM = MAX_FIELDS,
    STATE_ROOM = MAX_STATES,
    WATCHED_ROOM = MAX_WATCHED,
    EVENT_ROOM = MAX_EVENTS
};
#endif

enum {
    UNKNOWN_ROOM = FIELD_ROOM + STATE_ROOM,
    INPUT_ROOM = STATE_ROOM + WATCHED_ROOM,
    OTHER_ROOM = 2 * FIELD_ROOM + INPUT_ROOM // The variables from VARIABLE_COUNT on.
};

// Unrolling folds an operator's description into constants. With many fields it would take minutes.
#if defined(KNOWN_FIELDS) && KNOWN_UNROLLED
#define FEW_UNROLLED UNROLLED
#else
#define FEW_UNROLLED ROLLED
#endif

// A short loop, over fields or the like.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument.
#define EACH_OF(f, count)                                                                          \
    FEW_UNROLLED                                                                                   \
    for (int f = 0; f < (count); f++)
// NOLINTEND(bugprone-macro-parentheses)

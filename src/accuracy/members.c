#include "accuracy/members.h"

#include <float.h>

#include "base/span.h"
#include "formula/enclosure.h"

// The directions are the two ends of the diagonal, the two ends of each parameter, and then the
// other corners of the parameters' box.
static double direction_weight(int direction, int parameter, int parameters) {
    if (direction >= 2 * (parameters + 1))
        return (direction - 2 * parameters - 1) >> parameter & 1 ? 1 : -1;
    return (direction < 2 || direction / 2 - 1 == parameter) * (direction % 2 ? 1 : -1);
}

// Of a huge sweep, so many members are looked at.
enum { MOST_CANDIDATES = 1 << 16 };

static int64_t candidate(const struct sweep *sweep, int64_t number) {
    return sweep->members <= MOST_CANDIDATES
               ? number
               : number * (sweep->members - 1) / (MOST_CANDIDATES - 1);
}

static int add_once(int64_t *members, int count, int64_t member) {
    int known = 0;
    while (known < count && members[known] != member)
        known++;
    members[known] = member;
    return count + (known == count);
}

static int find_extremes(const struct sweep *sweep, int64_t *members) {
    int64_t candidates = min64(sweep->members, MOST_CANDIDATES);
    int directions = (int)min64(2 * sweep->count + (1 << min64(sweep->count, 16)), MOST_PICKED);
    struct bounds ranges[MAX_SWEPT];
    for (int p = 0; p < sweep->count; p++) {
        ranges[p] = (struct bounds){INFINITY, -INFINITY};
        for (int64_t i = 0; i < candidates; i++) {
            double value = sweep_value(sweep, p, candidate(sweep, i));
            ranges[p] = bounds_with(ranges[p], (struct bounds){value, value});
        }
    }

    int64_t furthest[MOST_PICKED] = {0};
    double largest[MOST_PICKED] = {0};
    for (int64_t i = 0; i < candidates; i++) {
        double projection[MOST_PICKED] = {0};
        for (int p = 0; p < sweep->count; p++) {
            double part = (sweep_value(sweep, p, candidate(sweep, i)) - ranges[p].low) /
                          (ranges[p].high - ranges[p].low + DBL_MIN);
            for (int d = 0; d < directions; d++)
                projection[d] += direction_weight(d, p, sweep->count) * part;
        }
        for (int d = 0; d < directions; d++) {
            furthest[d] = i == 0 || projection[d] > largest[d] ? candidate(sweep, i) : furthest[d];
            largest[d] = i == 0 ? projection[d] : fmax(largest[d], projection[d]);
        }
    }

    int count = 0;
    for (int d = 0; d < directions; d++)
        count = add_once(members, count, furthest[d]);
    return count;
}

// Multiples of the golden ratio lie evenly, and keep step with no axis of a grid of parameters.
int pick_members(const struct sweep *sweep, int wanted, int64_t members[MOST_PICKED]) {
    int count = find_extremes(sweep, members);
    for (int i = 1; count < min64(wanted, sweep->members); i++)
        count =
            add_once(members, count, (int64_t)(fmod(0.6180339887 * i, 1) * (double)sweep->members));
    return count;
}

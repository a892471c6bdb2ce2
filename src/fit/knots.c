#include "fit/knots.h"

#include "base/sorting.h"

// With up to so many times, all are knots. Otherwise the first gaps grow by about a quarter each,
// since diffusion slows down with time, until they reach this part of all times.
enum { FEW_TIMES = 48, WIDEST_GAP = 20 };

static struct knot_stencil stencil_at(const struct knots *knots, int64_t next, double t) {
    int64_t first = max64(0, min64(next - KNOTS_IN_STENCIL / 2, knots->count - KNOTS_IN_STENCIL));
    struct knot_stencil stencil = {first, .count = (int)min64(KNOTS_IN_STENCIL, knots->count)};
    const int64_t *places = knots->chosen + first;
    for (int i = 0; i < stencil.count; i++) {
        double above = 1;
        double below = 1;
        double unit = knots->times[places[stencil.count - 1]] - knots->times[places[0]];
        for (int j = 0; j < stencil.count; j++) {
            above *= j == i ? 1 : (t - knots->times[places[j]]) / unit;
            below *= j == i ? 1 : (knots->times[places[i]] - knots->times[places[j]]) / unit;
        }
        stencil.weights[i] = above / below;
    }
    return stencil;
}

// Lagrange's polynomial through the nearest knots.
static void find_stencils(struct knots *knots) {
    for (int64_t time = 0, next = 0; time < knots->time_count; time++) {
        next += knots->chosen[next] < time;
        knots->stencils[time] = knots->chosen[next] == time
                                    ? (struct knot_stencil){next, 1, {1}}
                                    : stencil_at(knots, next, knots->times[time]);
    }
}

static void list_times(struct knots *knots, const struct measurements *data) {
    int64_t count = 0;
    for (int s = 0; s < data->definition->set_count; s++)
        for (int64_t i = 0; data->definition->sets[s].series != NO_NAME && i < data->sets[s].count;
             i++)
            knots->times[count++] = data->sets[s].columns[DATA_ARGUMENT][i];
    sort_numbers(knots->times, count);
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || knots->times[i] > knots->times[knots->time_count - 1])
            knots->times[knots->time_count++] = knots->times[i];
    for (int s = 0; s < data->definition->set_count; s++)
        for (int64_t i = 0; data->definition->sets[s].series != NO_NAME && i < data->sets[s].count;
             i++)
            knots->time_of[data->rows[s].first + i] = count_below(
                knots->times, knots->time_count, data->sets[s].columns[DATA_ARGUMENT][i]);
}

bool knots_open(struct knots *knots, const struct measurements *data, struct arena *arena) {
    size_t most = (size_t)data->count;
    *knots = (struct knots){.times = arena_array(arena, most, sizeof *knots->times),
                            .time_of = arena_array(arena, most, sizeof *knots->time_of),
                            .chosen = arena_array(arena, most, sizeof *knots->chosen),
                            .stencils = arena_array(arena, most, sizeof *knots->stencils)};
    if (failed(arena->error))
        return false;
    list_times(knots, data);
    int64_t last = knots->time_count - 1;
    for (int64_t time = 0; time < last;
         time += last < FEW_TIMES ? 1 : 1 + min64(time / 4, last / WIDEST_GAP))
        knots->chosen[knots->count++] = time;
    if (last >= 0)
        knots->chosen[knots->count++] = last;
    find_stencils(knots);
    return true;
}

static int64_t middle_of_gap(const struct knots *knots, int64_t knot) {
    return (knots->chosen[knot] + knots->chosen[knot + 1]) / 2;
}

int64_t knots_list_tests(const struct knots *knots, bool lists_all, int64_t *places) {
    int64_t count = 0;
    for (int64_t time = 0, knot = 0; time < knots->time_count; time++) {
        knot += knot + 1 < knots->count && knots->chosen[knot + 1] == time;
        if (lists_all || time == knots->chosen[knot] || time == middle_of_gap(knots, knot))
            places[count++] = time;
    }
    return count;
}

static bool gap_is_off(const struct knots *knots, int64_t knot, const double *values,
                       const double *at_knots, double tolerance) {
    for (int64_t time = knots->chosen[knot] + 1; time < knots->chosen[knot + 1]; time++)
        if (isfinite(values[time]) &&
            !(fabs(knots_interpolate(knots, time, at_knots) - values[time]) <= tolerance))
            return true;
    return false;
}

// A gap that is off gets a knot in its middle.
static bool split_gaps(struct knots *knots, const double *values, double tolerance, double *room) {
    int64_t count = knots->count;
    int64_t added = 0;
    for (int64_t knot = 0; knot < count; knot++)
        room[knot] = values[knots->chosen[knot]];
    for (int64_t knot = 0; knot + 1 < count; knot++)
        if (gap_is_off(knots, knot, values, room, tolerance))
            knots->chosen[count + added++] = middle_of_gap(knots, knot);
    if (added == 0)
        return false;
    knots->count += added;
    for (int64_t i = 0; i < knots->count; i++)
        room[i] = (double)knots->chosen[i];
    sort_numbers(room, knots->count);
    for (int64_t i = 0; i < knots->count; i++)
        knots->chosen[i] = (int64_t)room[i];
    find_stencils(knots);
    return true;
}

void knots_refine(struct knots *knots, const double *values, double tolerance, double *room) {
    while (split_gaps(knots, values, tolerance, room))
        continue;
}

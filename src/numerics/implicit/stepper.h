// The state of the implicit method, which the CPU and the GPU compile from this same text.
//
// A chain is dealt to a *team* of strands, whose number is a power of two, in runs of ROWS points;
// what is left over at the end is padding. On the CPU the strands are the LANES of a SIMD vector.
// On the GPU they are the threads of a warp or a block, each with one lane, in registers. Arrays
// are indexed [row][lane]: rows 1 to ROWS are a strand's points, and rows 0 and ROWS + 1 copy its
// neighbours. Row r of an interval's array lies between rows r and r + 1.
//
// The includer defines LANES, ROWS, STEPPER_ARRAY() and struct team beforehand, and the functions
// declared here afterwards. Flows and times are in the units of numerics/chain.h.
#pragma once

#include "numerics/implicit/course.h"
#include "numerics/switches.h"
#include "numerics/tiling.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the loops declare their arguments.
#ifdef __CUDACC__
typedef int row_number;
#define TEAMWORK static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#define EACH_LANE(lane) for (int lane = 0; (lane) < LANES; (lane)++)
#else
typedef int64_t row_number;
#define TEAMWORK PORTABLE
#define UNROLLED
#define ROLLED
#define EACH_LANE(lane) _Pragma("omp simd") for (int lane = 0; (lane) < LANES; (lane)++)
#endif
#define EACH_ROW(row, first, last)                                                                 \
    UNROLLED                                                                                       \
    for (row_number row = (first); (row) <= (last); (row)++)
#define EACH_POINT(row, lane)                                                                      \
    EACH_ROW(row, 1, ROWS)                                                                         \
        EACH_LANE(lane)
#define EACH_INTERVAL(row, lane)                                                                   \
    EACH_ROW(row, 0, ROWS)                                                                         \
        EACH_LANE(lane)
// NOLINTEND(bugprone-macro-parentheses)

typedef double lanes[LANES];

enum { MOST_LEVELS = 9 }; // So a team has at most 512 strands.

// Where one point lies, if `here`.
struct site {
    bool here;
    row_number row;
    int lane;
};

// The equations of the strands' last points.
struct reduced {
    lanes excess, behind, ahead;
};

struct stepper {
    struct team team;
    const struct chain *chain;
    int form;
    struct implicit_rules rules;
    struct site ends[2];
    enum end_kind end_kinds[2];
    double ring_padding;  // Points of it, in a ring; else -1.
    const double *places; // x of each point or interval, in the chain's order, with inner laws.

    STEPPER_ARRAY(capacity); // 0 where a point never moves: held ends and padding.
    STEPPER_ARRAY(scale);    // u over w. NaN in the padding, which no comparison then sees.
    STEPPER_ARRAY(middle);
    STEPPER_ARRAY(geometry);
    STEPPER_ARRAY(position);
    STEPPER_ARRAY(volume);

    // The terms at `next`, and their slopes by w:
    STEPPER_ARRAY(conductance);
    STEPPER_ARRAY(conductance_slope);
    STEPPER_ARRAY(source);
    STEPPER_ARRAY(source_slope);
    double inflow[2], inflow_slope[2];
    bool suspect; // A conductivity was negative or NaN, and taken as 0.

    STEPPER_ARRAY(w);    // At the start of the step.
    STEPPER_ARRAY(base); // Where the stage starts from.
    STEPPER_ARRAY(next); // Where it has come to.
    STEPPER_ARRAY(start_flow);
    STEPPER_ARRAY(start_source);
    double start_inflow[2];

    // See tridiagonal.h.
    STEPPER_ARRAY(correction);
    STEPPER_ARRAY(gain);
    STEPPER_ARRAY(lower);
    STEPPER_ARRAY(upper);
    STEPPER_ARRAY(left);
    lanes from_before[MOST_LEVELS], from_after[MOST_LEVELS], inverse_excess;
    struct reduced reduced; // Before the first level.
    double factored_weight;
    int rounds; // Solves that a stage needs; 0 where only its corrections can tell.
    bool very_stiff;
};

TEAMWORK int team_strands(const struct stepper *stepper);
TEAMWORK int team_first_strand(const struct stepper *stepper); // That of lane 0 here.

// Each strand gets `last` of the one `distance` before it and `first` of the one as far after,
// counting around.
TEAMWORK void team_trade(const struct stepper *stepper, int distance, const lanes first,
                         const lanes last, lanes before, lanes after);

// Over all threads of the team, each of which gets the answer.
TEAMWORK double team_max(const struct stepper *stepper, double value);
TEAMWORK bool team_any(const struct stepper *stepper, bool holds);

// A law at rows `first` to ROWS. `results` may be `w`.
TEAMWORK void team_law(const struct stepper *stepper, int law, row_number first, lanes *x, lanes *w,
                       double t, lanes *results);
TEAMWORK double team_end_law(const struct stepper *stepper, int law, double w, double t);

// The switch_test of all laws, given the team.
TEAMWORK bool team_may_switch(const void *team, double x, struct bounds time);

// Registers have no addresses, so the GPU looks at every row in turn. This is a function so that
// both values are read: of a plain `?:` the compiler makes an indexed load, and a stack frame.
TEAMWORK double either(bool condition, double if_so, double if_not) {
    return condition ? if_so : if_not;
}
TEAMWORK double value_at(const struct stepper *stepper, lanes *array, struct site site,
                         int offset) {
    (void)stepper;
#ifdef __CUDACC__
    double value = 0;
    EACH_ROW(row, 0, ROWS + 1)
        value = either(row == site.row + offset, array[row][0], value);
    return value;
#else
    return array[site.row + offset][site.lane];
#endif
}

TEAMWORK void set_at(const struct stepper *stepper, lanes *array, struct site site, int offset,
                     double value) {
    (void)stepper;
#ifdef __CUDACC__
    EACH_ROW(row, 0, ROWS + 1)
        array[row][0] = either(row == site.row + offset, value, array[row][0]);
#else
    array[site.row + offset][site.lane] = value;
#endif
}

TEAMWORK double largest_of(const struct stepper *stepper, const lanes values) {
    double largest = values[0];
    for (int lane = 1; lane < LANES; lane++)
        largest = values[lane] > largest ? values[lane] : largest;
    return team_max(stepper, largest);
}

TEAMWORK bool any_set(const struct stepper *stepper, const lanes flags) {
    bool any = false;
    for (int lane = 0; lane < LANES; lane++)
        any |= flags[lane] != 0;
    return team_any(stepper, any);
}

// Beyond the chain for padding, and -1 before its start.
TEAMWORK int64_t point_at(const struct stepper *stepper, row_number row, int lane) {
    return (int64_t)(team_first_strand(stepper) + lane) * ROWS + row - 1;
}

TEAMWORK double interval_entry(const struct chain *chain, const double *column, double uniform,
                               int64_t point) {
    if (chain->periodic)
        point = point < 0 ? chain->points - 1 : point;
    if (point < 0 || point >= chain->points - !chain->periodic)
        return 0;
    return column ? column[point] : uniform;
}

TEAMWORK double point_entry(const struct chain *chain, const double *column, int64_t point) {
    return column && point < chain->points ? column[point] : 0;
}

TEAMWORK double rate_of(const struct chain *chain, const double *rates, int64_t point) {
    if (rates)
        return rates[point];
    if (chain->periodic || (point > 0 && point < chain->points - 1))
        return chain->rate;
    return point == 0 ? chain->ends[LEFT].rate : chain->ends[RIGHT].rate;
}

TEAMWORK void find_ends(struct stepper *stepper) {
    int64_t last = stepper->chain->points - 1;
    int lane = (int)(last / ROWS) - team_first_strand(stepper);
    struct site left = {team_first_strand(stepper) == 0, 1, 0};
    struct site right = {lane >= 0 && lane < LANES, (row_number)(last % ROWS) + 1, lane};
    stepper->ends[LEFT] = left;
    stepper->ends[RIGHT] = right;
    stepper->end_kinds[LEFT] = stepper->chain->ends[LEFT].kind;
    stepper->end_kinds[RIGHT] = stepper->chain->ends[RIGHT].kind;
    stepper->ring_padding =
        stepper->chain->periodic ? (double)((int64_t)team_strands(stepper) * ROWS - last - 1) : -1;
}

// Set the team, the chain, the form and the rules first. The columns are all double, and like
// `scales` are NULL where the problem has none.
TEAMWORK void stepper_load(struct stepper *stepper, const double *const columns[COLUMN_COUNT],
                           const double *scales) {
    const struct chain *chain = stepper->chain;
    find_ends(stepper);
    stepper->places = columns[COLUMN_POSITION] ? columns[COLUMN_POSITION] : columns[COLUMN_MIDDLE];
    stepper->factored_weight = 0;
    stepper->suspect = stepper->very_stiff = false;
    EACH_INTERVAL(row, lane) {
        int64_t point = point_at(stepper, row, lane);
        stepper->conductance[row][lane] =
            interval_entry(chain, columns[COLUMN_CONDUCTANCE], 1, point);
        if (stepper->form & FORM_CONDUCTIVITY_LAW) {
            stepper->middle[row][lane] = interval_entry(chain, columns[COLUMN_MIDDLE], 0, point);
            stepper->geometry[row][lane] =
                interval_entry(chain, columns[COLUMN_GEOMETRY], 0, point);
        }
    }
    EACH_POINT(row, lane) {
        int64_t point = point_at(stepper, row, lane);
        bool is_real = point < chain->points;
        double rate = is_real ? rate_of(chain, columns[COLUMN_RATE], point) : 0;
        stepper->capacity[row][lane] = rate > 0 ? 1 / rate : 0;
        stepper->scale[row][lane] = is_real ? (scales ? scales[point] : 1) : NAN;
        if (stepper->form & FORM_SOURCE_LAW) {
            stepper->position[row][lane] = point_entry(chain, columns[COLUMN_POSITION], point);
            stepper->volume[row][lane] = point_entry(chain, columns[COLUMN_VOLUME], point);
        } else if (stepper->form & FORM_SOURCE) {
            stepper->source[row][lane] = point_entry(chain, columns[COLUMN_SOURCE], point);
        }
    }
}

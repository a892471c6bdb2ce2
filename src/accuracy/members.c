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
enum { MOST_CANDIDATES = 1 << 13 };

static int64_t candidate(const struct sweep *sweep, int64_t number) {
    return sweep->members <= MOST_CANDIDATES
               ? number
               : number * (sweep->members - 1) / (MOST_CANDIDATES - 1);
}

void pick_member(struct picked *picked, int64_t member) {
    for (int i = 0; i < picked->count; i++)
        if (picked->members[i] == member)
            return;
    if (picked->count < MOST_PICKED)
        picked->members[picked->count++] = member;
}

static void pick_corners(struct picked *picked, const struct sweep *sweep) {
    int64_t candidates = min64(sweep->members, MOST_CANDIDATES);
    int directions = (int)min64(2 * sweep->count + (1 << min64(sweep->count, 16)), MOST_EXTREMES);
    struct bounds ranges[MAX_SWEPT];
    for (int p = 0; p < sweep->count; p++) {
        ranges[p] = (struct bounds){INFINITY, -INFINITY};
        for (int64_t i = 0; i < candidates; i++) {
            double value = sweep_value(sweep, p, candidate(sweep, i));
            ranges[p] = bounds_with(ranges[p], (struct bounds){value, value});
        }
    }

    int64_t furthest[MOST_EXTREMES] = {0};
    double largest[MOST_EXTREMES] = {0};
    for (int64_t i = 0; i < candidates; i++) {
        double projection[MOST_EXTREMES] = {0};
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

    for (int d = 0; d < directions; d++)
        pick_member(picked, furthest[d]);
}

// One node of the model's formulas, over the members.
struct number {
    double value;         // In the member in hand.
    struct bounds picked; // Over those that have been picked.
    struct bounds all;
    int64_t lowest, highest; // The members that have the ends of `all`.
};

struct numbers {
    const struct model *model;
    const double *parameters;
    struct number *of_node;
    formula *nodes; // Those that depend on a parameter, and on no variable.
    int count;
};

static void evaluate_numbers(const struct numbers *numbers, int64_t member) {
    const struct model *model = numbers->model;
    const struct forest *forest = &model->formulas;
    for (int i = 0; i < numbers->count; i++) {
        const struct node *node = &forest->nodes[numbers->nodes[i]];
        double *value = &numbers->of_node[numbers->nodes[i]].value;
        double operands[3];
        for (int n = 0; n < 3; n++)
            operands[n] = numbers->of_node[node->operands[n]].value;
        if (node->operation != OP_PARAMETER)
            *value = node_value(forest, node, operands);
        else if (node->index >= 0 && numbers->parameters &&
                 !isnan(numbers->parameters[node->index]))
            *value = numbers->parameters[node->index];
        else if (node->index >= 0 && node->index < model->sweep.count)
            *value = sweep_value(&model->sweep, node->index, member);
        else
            *value = operands[0];
    }
}

static void note_member(const struct numbers *numbers, int64_t member, bool is_picked) {
    evaluate_numbers(numbers, member);
    for (int i = 0; i < numbers->count; i++) {
        struct number *number = &numbers->of_node[numbers->nodes[i]];
        struct bounds own = {number->value, number->value};
        number->lowest = own.low < number->all.low ? member : number->lowest;
        number->highest = own.high > number->all.high ? member : number->highest;
        number->all = bounds_with(number->all, own);
        number->picked = is_picked ? bounds_with(number->picked, own) : number->picked;
    }
}

// Whether a value lies well beyond the nearer end of a range, by its difference or by its ratio.
static bool is_well_beyond(double value, double end, struct bounds range) {
    static const double PART_OF_RANGE = 0.5;
    static const double RATIO = 2;
    return fabs(value - end) > PART_OF_RANGE * (range.high - range.low) ||
           fabs(log(value / end)) > log(RATIO);
}

// A diffusivity such as (p - 0.3)^2 is least where p is not. A node follows its operands, so the
// whole coefficients have their turn before their parts.
static void pick_by_numbers(struct picked *picked, const struct numbers *numbers) {
    const struct sweep *sweep = &numbers->model->sweep;
    for (int i = 0; i < picked->count; i++)
        note_member(numbers, picked->members[i], true);
    for (int64_t i = 0; i < min64(sweep->members, MOST_CANDIDATES); i++)
        note_member(numbers, candidate(sweep, i), false);
    for (int i = numbers->count - 1; i >= 0; i--) {
        const struct number *number = &numbers->of_node[numbers->nodes[i]];
        int known = picked->count;
        if (is_well_beyond(number->all.low, number->picked.low, number->picked))
            pick_member(picked, number->lowest);
        if (is_well_beyond(number->all.high, number->picked.high, number->picked))
            pick_member(picked, number->highest);
        for (; known < picked->count; known++)
            note_member(numbers, picked->members[known], true);
    }
}

void pick_extremes(struct picked *picked, const struct model *model, const double *parameters,
                   struct error *error) {
    const struct forest *forest = &model->formulas;
    pick_corners(picked, &model->sweep);
    if (picked->count >= model->sweep.members)
        return;
    struct arena arena = {.error = error};
    struct numbers numbers = {
        model, parameters, arena_array(&arena, (size_t)forest->node_count, sizeof(struct number)),
        .nodes = arena_array(&arena, (size_t)forest->node_count, sizeof(formula))};
    for (formula at = 1; numbers.of_node && numbers.nodes && at < forest->node_count; at++) {
        const struct bounds empty = {INFINITY, -INFINITY};
        numbers.of_node[at] = (struct number){forest->nodes[at].value, empty, .all = empty};
        if (forest->nodes[at].parametric && !forest->nodes[at].variables)
            numbers.nodes[numbers.count++] = at;
    }
    pick_by_numbers(picked, &numbers);
    arena_free(&arena);
}

// Multiples of the golden ratio lie evenly, and keep step with no axis of a grid of parameters.
void pick_between(struct picked *picked, const struct sweep *sweep, int count) {
    for (int i = 1; picked->count < min64(count, sweep->members); i++)
        pick_member(picked, (int64_t)(fmod(0.6180339887 * i, 1) * (double)sweep->members));
}

// The measures over x, integral() and the crossings, one cell at a time. A cell is an element, or
// with degree 1 an interval. Each solver goes through its own cells.
#pragma once

#include "numerics/integrate/checkpoint.h"
#include "numerics/measures/path.h"
#include "numerics/operator/motion.h"

// A formula that no halving makes smooth, such as a comparison of two equal fields, stops here.
enum { ENCLOSURES_IN_CELL = 1 << 11 };

// Opens a path for a measure's formula, with the inputs as they are.
OUT_OF_LINE void path_open(struct path *path, const struct integration *run, int measure,
                           const double *inputs) {
    const struct discrete_operator *op = operator_of(run);
    path->functions = run->functions;
    path->functions.inputs.others = path->others;
    path->which = measure_function(op, measure);
    path->sign = 1;
    path->is_reversed = false;
    path->x = bounds_between(0, 0);
    for (int i = 0; i < operator_inputs(op); i++)
        inputs_among(op, path->others)[i] = fixed_at(inputs[i]);
}

// Whether a cell begins at a point.
PORTABLE bool begins_cell(const struct integration *run, int64_t point) {
    return point < run->member->points - 1 &&
           (has_elements(run) ? point % (degree_of(run) + 1) == 0
                              : width_after(run->member, point) > 0);
}

// In the place of a field's curve, that of its gradient.
PORTABLE void differentiate_curve(const struct path *path, struct path_curve *curve) {
    for (int k = 0; k <= path->degree; k++)
        curve->of_power[k] =
            k == path->degree ? 0
                              : (k + 1) * curve->of_power[k + 1] * 2 / (path->x.high - path->x.low);
    for (int j = 0; j <= path->degree; j++) {
        curve->nodal[j] = 0;
        for (int k = path->degree; k >= 0; k--)
            curve->nodal[j] = curve->nodal[j] * (2 * path->nodes[j] - 1) + curve->of_power[k];
    }
    curve->is_resolved = true;
}

// The caller has put each field's nodal values in its curve. `states` are the first of the inputs.
OUT_OF_LINE void path_across_cell(struct path *path, const struct integration *run, int64_t point,
                                  const double *states) {
    const struct discrete_operator *op = operator_of(run);
    bool uses_gradients = function_variables(&path->functions, path->which) & OF_GRADIENT;
    path->degree = degree_of(run);
    path->x =
        bounds_between(cell_at(run->member, point).x, cell_at(run->member, point + path->degree).x);
    if (op->moves)
        path->x = bounds_between(moved_position(run->member, states, path->x.low),
                                 moved_position(run->member, states, path->x.high));
    for (int j = 0; j <= path->degree; j++)
        path->nodes[j] = has_elements(run) ? *rule_of(run, point)->nodes[j] : j;
    path->first = 0;
    path->count = (1 + uses_gradients) * op->field_count;
    path->patience = ENCLOSURES_IN_CELL;
    for (int f = 0; f < op->field_count; f++) {
        curve_fit(path, &path->curves[f]);
        if (!uses_gradients)
            continue;
        path->curves[op->field_count + f] = path->curves[f];
        differentiate_curve(path, &path->curves[op->field_count + f]);
    }
}

// A node's part of the cell's volume, as /total has it.
PORTABLE double volume_of_node(const struct path *path, const struct integration *run,
                               int64_t point, int j) {
    const struct member *member = run->member;
    double width = path->x.high - path->x.low;
    if (!has_elements(run))
        return shell_volume(member->geometry, path->x.low + 0.5 * j * width, 0.5 * width);
    struct cell node = cell_at(member, point + j);
    if (!operator_of(run)->moves)
        return node.volume;
    double stretch = width / (cell_at(member, point + path->degree).x - cell_at(member, point).x);
    double widening = node.x != 0 ? part_way(path->x, path->nodes[j]) / node.x : stretch;
    return node.volume * stretch * area_at(member->geometry, widening) /
           area_at(member->geometry, 1);
}

// A smooth formula is summed over the nodes, so that integral(u) is the total. So is one that has
// no value between them, as a root may not where a polynomial dips below 0.
OUT_OF_LINE double cell_integral(struct path *path, const struct integration *run, int64_t point) {
    struct path_piece whole = {0, 1, 0, 0};
    double sum = path_enclose(path, &whole)
                     ? NAN
                     : (path->x.high - path->x.low) * path_integral(path, run->member->geometry);
    if (fabs(sum) < INFINITY)
        return sum;
    sum = 0;
    ROLLED
    for (int j = 0; j <= path->degree; j++)
        sum += volume_of_node(path, run, point, j) * path_value(path, path->nodes[j]);
    return sum;
}

// A formula has changed its sign once it has been both above and below 0. These are the first x at
// which it is each, or for the last crossing the last x, negated. They begin as infinity.
struct signs_met {
    double at[2];
};

OUT_OF_LINE void note_signs(struct path *path, int kind, struct signs_met *met) {
    double direction = kind == MEASURE_LAST_CROSSING ? -1 : 1;
    path->is_reversed = direction < 0;
    ROLLED
    for (int n = 0; n < 2; n++) {
        path->sign = n == 0 ? 1 : -1;
        double place = direction * part_way(path->x, forward_place(path, 0)) < met->at[n]
                           ? path_first_positive(path)
                           : INFINITY;
        if (place < INFINITY)
            met->at[n] =
                lesser(met->at[n], direction * part_way(path->x, forward_place(path, place)));
    }
}

PORTABLE double crossing_of(int kind, struct signs_met met) {
    double later = greater(met.at[0], met.at[1]);
    return later < INFINITY ? (kind == MEASURE_LAST_CROSSING ? -later : later) : NAN;
}

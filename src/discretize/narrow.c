#include "discretize/narrow.h"

#include <stdlib.h>

#include "discretize/functions.h"
#include "discretize/subdomain.h"
#include "formula/removable.h"
#include "numerics/physics.h"

// A factor of the source is narrow if a sample can miss a cell's mean by this part of the most that
// the factor changes across any cell. For exp(-x / depth) that is a depth of about three cells.
static const double NARROW = 0.0125;

// Then all its cells that are as sharply curved take the integral, down to this part.
static const double NEGLIGIBLE = 1e-8;

// A factor of x and t is searched in so many parts of the time, since its features may move.
enum { TIME_PARTS = 64 };

// A cell is measured in panels down to 2^-16 of its width. Closer to a 0 / 0 such as
// (1 - cos(x)) / x^2, samples show only rounding errors. One 0 / 0 takes a few panels at each
// level.
enum { MEASURED_LEVELS = 16, MAX_MEASURED_PANELS = 16 * MEASURED_LEVELS };

// On a smooth curve no value is further from the fitted line than so many times the mean distance.
// For a parabola the ratio is 2.6.
static const double OUTLIER = 8;

// A sample that falls on a 0 / 0 is moved by this part of its cell. That is far beside a guard such
// as x + 1e-6, and costs less than the grid's own error.
static const double SIDESTEP = 1.0 / 16;

// Where in a part of the time a cell is measured. It avoids the round numbers at which users'
// formulas are 0.
static const double MEASURED_MOMENT = 0.381966;

// What a pass over the cells does with those where the factor's bounds are not gently curved.
enum pass { PASS_BOUND, PASS_MEASURE, PASS_MARK };

struct marked {
    int64_t point;
    double peak;
    struct bounds time;
};

struct search {
    struct system *system;
    struct arena arena;
    const struct layer *layer;
    struct program factor;
    bool is_guarded; // The factor lies within an if() of x.
    struct bounds time;
    double largest_change, largest_miss;
    struct marked *marked;
    size_t count;
};

static struct integrand factor_along_x(const struct search *search, struct functions *functions) {
    *functions = (struct functions){.programs = &search->factor};
    return (struct integrand){
        functions, 0, {{[VARIABLE_T] = search->time}, {0}}, .variable = VARIABLE_X};
}

static void mark(struct search *search, int64_t node, double peak) {
    search->marked =
        arena_grow(&search->arena, search->marked, search->count, sizeof *search->marked);
    // The feature may come to the node a moment before or after the part in which it shows there.
    double spare =
        (search->factor.variables & OF_T) ? search->time.high - search->time.low : INFINITY;
    if (search->marked)
        search->marked[search->count++] =
            (struct marked){node_point(&search->system->mesh, search->layer, node),
                            peak,
                            {search->time.low - spare, search->time.high + spare}};
}

// Samples of a factor at one time, on panels where its enclosure is smooth in both x and t.
struct samples {
    struct sample {
        double x, weight, value;
    } list[GAUSS_POINTS * MAX_MEASURED_PANELS];
    int count;
    double time;
    double missed; // A bound on the integral of what they could miss.
};

static bool take_samples(struct integrand *factor, struct bounds x, int level,
                         struct samples *samples) {
    const struct program *program = factor->functions->programs;
    double middle = 0.5 * (x.low + x.high);
    double width = x.high - x.low;
    bool is_rough = bound_on_panel(factor, x.low, x.high).value.rough != 0;
    if (is_rough && level < MEASURED_LEVELS)
        return take_samples(factor, (struct bounds){x.low, middle}, level + 1, samples) &&
               take_samples(factor, (struct bounds){middle, x.high}, level + 1, samples);
    if (samples->count == GAUSS_POINTS * MAX_MEASURED_PANELS)
        return false;
    if (is_rough)
        samples->missed += width * roughness_beside_poles(program, &factor->box);
    for (int i = -2; i <= 2; i++) {
        double place = middle + 0.5 * width * gauss_point(i).place;
        samples->list[samples->count++] =
            is_rough ? (struct sample){0}
                     : (struct sample){place, 0.5 * width * gauss_point(i).weight,
                                       program_value(program, place, 0, samples->time)};
    }
    return true;
}

// The least-squares line through a cell's samples, and their mean distance from it.
struct line {
    double x, value, slope, miss;
};

static double line_at(const struct line *line, double x) {
    return line->value + line->slope * (x - line->x);
}

static struct line fit_line(const struct samples *samples) {
    const struct sample *end = samples->list + samples->count;
    struct line line = {0};
    double width = 0;
    double variance = 0;
    for (const struct sample *at = samples->list; at < end; at++)
        width += at->weight;
    for (const struct sample *at = samples->list; at < end; at++) {
        line.x += at->weight / width * at->x;
        line.value += at->weight / width * at->value;
    }
    for (const struct sample *at = samples->list; at < end; at++) {
        variance += at->weight * (at->x - line.x) * (at->x - line.x);
        line.slope += at->weight * (at->x - line.x) * (at->value - line.value);
    }
    line.slope /= variance;
    line.miss = samples->missed / width;
    for (const struct sample *at = samples->list; at < end; at++)
        line.miss += at->weight / width * fabs(at->value - line_at(&line, at->x));
    return line;
}

// Takes a node's source from beside it. If the node has no position of its own to move, its cell
// takes the integral.
static void sidestep(struct search *search, int64_t node, struct bounds cell) {
    struct system *system = search->system;
    const struct layer *layer = search->layer;
    double *positions = system->coefficients[ARRAY_POSITION];
    int64_t point = node_point(&system->mesh, layer, node);
    bool is_last = node == layer->intervals;
    bool is_shared =
        (node == 0 && layer_shares_point(&system->mesh, layer)) ||
        (is_last && layer_shares_point(&system->mesh, layer_after(&system->mesh, layer)));
    double x = node_position(layer, node);
    double beside = x + SIDESTEP * ((is_last ? cell.low : cell.high) - x);
    if (!positions || system->mesh.has_joints || is_shared)
        mark(search, node, beside);
    else if (subdomain_touches(system, (struct span){point, point + 1}))
        positions[point] = beside;
}

// Near a 0 / 0 the bounds of a quotient are far too wide, however smooth it is. This replaces a
// cell's bounds by what samples show, unless too many are needed. The node's own sample may be the
// only wrong one, as that of sin(x) / (x + 1e-12) is at 0.
static void measure_cell(struct search *search, int64_t node, struct integrand *factor,
                         double *change, double *miss) {
    struct bounds cell = nodes_extent(search->layer, node, node);
    struct samples samples;
    samples.missed = samples.count = 0;
    samples.time = search->time.low + MEASURED_MOMENT * (search->time.high - search->time.low);
    box_move(&factor->box, VARIABLE_T, search->time.low, search->time.high);
    if (!take_samples(factor, cell, 0, &samples))
        return;
    struct line line = fit_line(&samples);
    if (!isfinite(line.miss))
        return;
    *miss = line.miss;
    *change = fabs(line.slope) * (cell.high - cell.low);
    double x = node_position(search->layer, node);
    double error = fabs(program_value(&search->factor, x, 0, samples.time) - line_at(&line, x));
    double size = fabs(line.value) + *change;
    bool is_outlier = !(error <= OUTLIER * line.miss + NEGLIGIBLE * size);
    if (is_outlier && line.miss <= NARROW * size && !(isnan(error) && search->is_guarded))
        sidestep(search, node, cell);
}

// Halves runs of nodes until the factor is gently curved on each. For single nodes where it is not,
// it notes the largest miss, or marks them.
static void search_nodes(struct search *search, int64_t first, int64_t last, enum pass pass) {
    bool marks = pass == PASS_MARK;
    const struct layer *layer = search->layer;
    struct functions functions;
    struct integrand factor = factor_along_x(search, &functions);
    struct bounds x = nodes_extent(layer, first, last);
    box_move(&factor.box, VARIABLE_X, x.low, x.high);
    if (first < last)
        factor.box.changes[VARIABLE_X] =
            greater(interval_width(layer, max64(first - 1, 0)),
                    interval_width(layer, min64(last, layer->intervals - 1)));
    struct enclosure value = bound_function(&functions, 0, &factor.box).value;
    double change = lesser(value.high - value.low, value.taylor[0] + value.rough);
    double miss = lesser(value.high - value.low, value.taylor[1] / 12 + value.rough);
    bool is_gentle = !(miss > NARROW * change) && value.rough == 0;
    if (failed(search->arena.error) || (marks && miss <= NEGLIGIBLE * search->largest_change))
        return;

    if (!is_gentle && first < last) {
        search_nodes(search, first, (first + last) / 2, pass);
        search_nodes(search, (first + last) / 2 + 1, last, pass);
    } else if (!marks) {
        if (!is_gentle && pass == PASS_MEASURE)
            measure_cell(search, first, &factor, &change, &miss);
        search->largest_change = greater(search->largest_change, finite_or_zero(change));
        search->largest_miss =
            is_gentle ? search->largest_miss : greater(search->largest_miss, miss);
    } else if (!is_gentle) {
        struct bounds peak = find_peak(&factor, x);
        mark(search, first, 0.5 * (peak.low + peak.high));
    }
}

static void search_times(struct search *search, int parts, enum pass pass) {
    struct bounds all = search->system->time;
    for (int part = 0; part < parts; part++) {
        search->time = (struct bounds){all.low + (all.high - all.low) * part / parts,
                                       all.low + (all.high - all.low) * (part + 1) / parts};
        search_nodes(search, 0, search->layer->intervals, pass);
    }
}

static bool is_narrow(struct search *search, int parts, enum pass pass) {
    search->largest_change = search->largest_miss = 0;
    search_times(search, parts, pass);
    return search->largest_miss > NARROW * search->largest_change;
}

static bool compile_factor(struct search *search, formula factor) {
    struct forest forest = search->system->formulas;
    forest.program_arena = forest.arena = &search->arena;
    return program_compile(&forest, factor, NO_FORMULA, &search->factor);
}

// Whether a factor is a quotient in x, perhaps scaled, and samples show that to be smooth.
static bool is_smooth_quotient(struct search *search, formula factor) {
    formula quotient = quotient_in_x(&search->system->formulas, factor);
    if (!quotient || !compile_factor(search, quotient))
        return false;
    return !is_narrow(search, 1, PASS_BOUND) || !is_narrow(search, 1, PASS_MEASURE) ||
           ((search->factor.variables & OF_T) && !is_narrow(search, TIME_PARTS, PASS_MEASURE));
}

// Bounds over the whole time are quick to find, and clear most factors.
static void search_factor(struct search *search, formula factor) {
    if (is_smooth_quotient(search, factor) || !compile_factor(search, factor) ||
        !is_narrow(search, 1, PASS_BOUND))
        return;
    int parts = (search->factor.variables & OF_T) ? TIME_PARTS : 1;
    if (parts == 1 || is_narrow(search, parts, PASS_BOUND))
        search_times(search, parts, PASS_MARK);
}

// Whether a node only adds, scales or chooses between its operands of x. Each is then judged by
// itself, since nobody knows yet what u will be, and a weak narrow term must not hide beside a
// strong one.
static bool is_separable(const struct forest *forest, const struct node *node) {
    bool first_of_x = formula_variables(forest, node->operands[0]) & OF_X;
    bool second_of_x = formula_variables(forest, node->operands[1]) & OF_X;
    enum operation operation = node->operation;
    return (node->variables & (OF_U | OF_OTHERS)) || operation == OP_ADD ||
           operation == OP_SUBTRACT || operation == OP_NEGATE ||
           (operation == OP_MULTIPLY && !(first_of_x && second_of_x)) ||
           (operation == OP_DIVIDE && !second_of_x) ||
           (operation == OP_IF && (node->variables & OF_T));
}

// A 0 / 0 shows only in a whole quotient, so that is measured before it is taken apart. Within an
// if() of x it is left to that guard, whose condition makes no jump if the whole is smooth.
static void search_source(struct search *search, formula root) {
    enum reach { UNREACHED, GUARDED, OPEN };
    const struct forest *forest = &search->system->formulas;
    enum reach *reach = arena_array(&search->arena, (size_t)root + 1, sizeof *reach);
    if (reach)
        reach[root] = OPEN;
    for (formula at = root; reach && at > NO_FORMULA; at--) {
        if (!reach[at] || !(formula_variables(forest, at) & OF_X))
            continue;
        struct node node = forest->nodes[at]; // A search may move the nodes.
        search->is_guarded = reach[at] == GUARDED;
        if (!is_separable(forest, &node)) {
            if (node.operation != OP_VARIABLE)
                search_factor(search, at);
            continue;
        }
        bool guards =
            node.operation == OP_IF && formula_variables(forest, node.operands[0]) == OF_X;
        bool is_smooth = (guards || divides_by_x(forest, &node)) && is_smooth_quotient(search, at);
        for (int i = guards && is_smooth ? 1 : 0; i < 3; i++)
            if (reach[node.operands[i]] != OPEN)
                reach[node.operands[i]] = guards ? GUARDED : reach[at];
    }
}

// The control volume of a point, which may lie in two layers.
static struct narrow_cell cell_of(const struct mesh *mesh, int64_t point) {
    const struct layer *layer = layer_at(mesh, point);
    int64_t node = point - layer->first_point;
    const struct layer *before =
        node == 0 && layer_shares_point(mesh, layer) ? layer_before(mesh, layer) : layer;
    int64_t node_before = node == 0 && layer_shares_point(mesh, layer) ? before->intervals : node;
    struct narrow_cell cell = {
        point, .halves = {{nodes_extent(before, node_before, node_before).low,
                           node_position(before, node_before)},
                          {node_position(layer, node), nodes_extent(layer, node, node).high}}};
    for (int i = 0; i < 2; i++)
        cell.volume += shell_volume(mesh->geometry, cell.halves[i].low,
                                    cell.halves[i].high - cell.halves[i].low) /
                       mesh_area(mesh, 1);
    return cell;
}

static int by_point(const void *a, const void *b) {
    const struct marked *one = a;
    const struct marked *other = b;
    if (one->point != other->point)
        return one->point < other->point ? -1 : 1;
    return (one->peak > other->peak) - (one->peak < other->peak);
}

static int by_x(const void *a, const void *b) {
    double gap = ((const struct narrow_cell *)a)->x - ((const struct narrow_cell *)b)->x;
    return (gap > 0) - (gap < 0);
}

// A cell's point takes the place of the feature's peak, so that a step's search for pulses sees it.
static void list_cells(struct search *search, struct narrow_cell *cells) {
    struct system *system = search->system;
    double *positions = system->coefficients[ARRAY_POSITION];
    int count = 0;
    for (const struct marked *marked = search->marked; marked < search->marked + search->count;
         marked++) {
        if (!subdomain_touches(system, (struct span){marked->point, marked->point + 1}))
            continue;
        if (marked > search->marked && marked[-1].point == marked->point) {
            cells[count - 1].time = bounds_with(cells[count - 1].time, marked->time);
            continue;
        }
        cells[count] = cell_of(&system->mesh, marked->point);
        cells[count].time = marked->time;
        cells[count++].x = marked->peak;
        if (positions)
            positions[marked->point] = marked->peak;
    }
    qsort(cells, (size_t)count, sizeof *cells, by_x);
    system->narrow = (struct narrow_cells){cells, count, system->mesh.geometry};
}

bool narrow_refuse(const struct system *system, int field, int64_t point) {
    return refuse(
        system->arena.error,
        "%s has no finite integral near x = %g. Change it so that it is finite everywhere",
        layer_at(&system->mesh, point)->materials[field].source.origin,
        point_position(&system->mesh, point));
}

static bool integrate_cells(const struct search *search) {
    struct system *system = search->system;
    struct program programs[FUNCTION_SOURCE + 1];
    if (!program_compile(&system->formulas, source_function(system), NO_FORMULA,
                         &programs[FUNCTION_SOURCE]))
        return false;
    for (const struct marked *marked = search->marked; marked < search->marked + search->count;
         marked++) {
        if (marked > search->marked && marked[-1].point == marked->point) // Another term's mark.
            continue;
        struct narrow_cell cell = cell_of(&system->mesh, marked->point);
        struct narrow_cells narrow = {&cell, 1, system->mesh.geometry};
        double mean = refine_source(&(struct functions){programs, .narrow = &narrow},
                                    (struct term){0}, cell.x, 0, 0)
                          .value;
        if (!isfinite(mean))
            return narrow_refuse(system, 0, marked->point);
        system->coefficients[ARRAY_SOURCE][marked->point] =
            mean * cell.volume * mesh_area(&system->mesh, 1);
    }
    return true;
}

bool narrow_sources_find(struct system *system) {
    struct search search = {system, .arena.error = system->arena.error};
    for (int i = 0; i < system->mesh.layer_count; i++) {
        search.layer = &system->mesh.layers[i];
        for (int f = 0; f < system->mesh.field_count; f++)
            if (formula_variables(&system->formulas, search.layer->materials[f].source.formula) &
                OF_X)
                search_source(&search, search.layer->materials[f].source.formula);
    }
    if (search.count > 0 && !failed(search.arena.error)) {
        qsort(search.marked, search.count, sizeof *search.marked, by_point);
        struct narrow_cell *cells = system->coefficients[ARRAY_POSITION] || system->mesh.has_joints
                                        ? arena_array(&system->arena, search.count, sizeof *cells)
                                        : NULL;
        if (cells)
            list_cells(&search, cells);
        else if (!failed(search.arena.error))
            integrate_cells(&search);
    }
    arena_free(&search.arena);
    return !failed(search.arena.error);
}

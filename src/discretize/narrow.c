#include "discretize/narrow.h"

#include <stdlib.h>

#include "discretize/functions.h"
#include "discretize/subdomain.h"
#include "numerics/physics.h"

// A factor of the source is narrow if a sample can miss a cell's mean by this part of the most that
// the factor changes across any cell. For exp(-x / depth) that is a depth of about three cells.
static const double NARROW = 0.0125;

// Then all its cells that are as sharply curved take the integral, down to this part.
static const double NEGLIGIBLE = 1e-8;

// A factor of x and t is searched in so many parts of the time, since its features may move.
enum { TIME_PARTS = 64 };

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

// Halves runs of nodes until the factor is gently curved on each. For single nodes where it is not,
// it notes the largest miss, or if it `marks` marks them.
static void search_nodes(struct search *search, int64_t first, int64_t last, bool marks) {
    const struct layer *layer = search->layer;
    struct functions functions;
    struct integrand factor = factor_along_x(search, &functions);
    struct bounds x = nodes_extent(layer, first, last);
    box_move(&factor.box, VARIABLE_X, x.low, x.high);
    if (first < last)
        factor.box.changes[VARIABLE_X] =
            greater(interval_width(layer, max64(first - 1, 0)),
                    interval_width(layer, min64(last, layer->intervals - 1)));
    struct enclosure value = appraise(&functions, 0, &factor.box).value;
    double change = lesser(value.high - value.low, value.taylor[0] + value.rough);
    double miss = lesser(value.high - value.low, value.taylor[1] / 12 + value.rough);
    bool is_gentle = !(miss > NARROW * change) && value.rough == 0;
    if (failed(search->arena.error) || (marks && miss <= NEGLIGIBLE * search->largest_change))
        return;

    if (!is_gentle && first < last) {
        search_nodes(search, first, (first + last) / 2, marks);
        search_nodes(search, (first + last) / 2 + 1, last, marks);
    } else if (!marks) {
        search->largest_change = greater(search->largest_change, finite_or_zero(change));
        search->largest_miss =
            is_gentle ? search->largest_miss : greater(search->largest_miss, miss);
    } else if (!is_gentle) {
        struct bounds peak = find_peak(&factor, x);
        mark(search, first, 0.5 * (peak.low + peak.high));
    }
}

static void search_times(struct search *search, int parts, bool marks) {
    struct bounds all = search->system->time;
    for (int part = 0; part < parts; part++) {
        search->time = (struct bounds){all.low + (all.high - all.low) * part / parts,
                                       all.low + (all.high - all.low) * (part + 1) / parts};
        search_nodes(search, 0, search->layer->intervals, marks);
    }
}

static bool is_narrow(struct search *search, int parts) {
    search->largest_change = search->largest_miss = 0;
    search_times(search, parts, false);
    return search->largest_miss > NARROW * search->largest_change;
}

// Bounds over the whole time are quick to find, and clear most factors.
static void search_factor(struct search *search, formula factor) {
    struct forest forest = search->system->formulas;
    forest.arena = &search->arena;
    if (!program_compile(&forest, factor, NO_FORMULA, &search->factor) || !is_narrow(search, 1))
        return;
    int parts = (search->factor.variables & OF_T) ? TIME_PARTS : 1;
    if (parts == 1 || is_narrow(search, parts))
        search_times(search, parts, true);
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

static void search_source(struct search *search, formula root) {
    const struct forest *forest = &search->system->formulas;
    bool *reached = arena_array(&search->arena, (size_t)root + 1, sizeof *reached);
    for (formula at = root; reached && at > NO_FORMULA; at--) {
        const struct node *node = &forest->nodes[at];
        if ((at < root && !reached[at]) || !(node->variables & OF_X) ||
            node->operation == OP_VARIABLE)
            continue;
        for (int i = 0; i < 3 && is_separable(forest, node); i++)
            reached[node->operands[i]] = true;
        if (!is_separable(forest, node))
            search_factor(search, at);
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
        cell.volume +=
            shell_volume(mesh, cell.halves[i].low, cell.halves[i].high - cell.halves[i].low) /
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

static bool integrate_cells(const struct search *search) {
    struct system *system = search->system;
    struct program programs[FUNCTION_SOURCE + 1];
    if (!program_compile(&system->formulas, source_function(system), NO_FORMULA,
                         &programs[FUNCTION_SOURCE]))
        return false;
    for (const struct marked *marked = search->marked; marked < search->marked + search->count;
         marked++) {
        struct narrow_cell cell = cell_of(&system->mesh, marked->point);
        struct narrow_cells narrow = {&cell, 1, system->mesh.geometry};
        double mean = refine_source(&(struct functions){programs, .narrow = &narrow},
                                    (struct term){0}, cell.x, 0, 0)
                          .value;
        if (!isfinite(mean))
            return refuse(
                system->arena.error,
                "%s has no finite integral near x = %g. Change it so that it is finite everywhere",
                layer_at(&system->mesh, marked->point)->materials->source.origin,
                point_position(&system->mesh, marked->point));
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
        struct narrow_cell *cells = system->coefficients[ARRAY_POSITION] || system->mesh.is_coupled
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

// Makes the tables of numerics/operator/integral_table.h.
#include <stdlib.h>
#include <string.h>

#include "discretize/operator/equations.h"
#include "numerics/operator/integral_table.h"
#include "numerics/operator/polynomial.h"
#include "numerics/physics.h"

// A polynomial fits if its last Chebyshev coefficient is below this part of the function's values.
// The error of its integral is then about ENTHALPY_TOLERANCE.
static const double TAIL = 1e-9;

// A panel need not fit if it can change the integral by no more than this part of that over the
// usual range. So the panels end, toward a singular point.
static const double NEGLIGIBLE = 1e-15;

// The table reaches beyond the usual range by up to so many times its size, as long as the panels
// last. Beyond it the solver integrates the formula itself.
static const double REACH = 1e4;
enum { MOST_PANELS = 4096, MOST_OUTER_PANELS = 128 };

// A conductivity gets no table if Hermite's rule holds on so many parts of the usual range.
enum { SMOOTH_PARTS = 16 };

// a * u + b * x + anything constant.
struct affine {
    bool holds;
    double a, b;
};

static struct affine affine_of(const struct forest *forest, const struct node *node,
                               const struct affine *earlier, int own) {
    const struct affine *first = &earlier[node->operands[0]];
    const struct affine *second = &earlier[node->operands[1]];
    const struct node *operands[] = {&forest->nodes[node->operands[0]],
                                     &forest->nodes[node->operands[1]]};
    double sign = node->operation == OP_ADD ? 1 : -1;
    if (!node->variables || node->operation == OP_VARIABLE)
        return (struct affine){true, node->variables && node->index == own,
                               node->variables && node->index == VARIABLE_X};
    if (node->operation == OP_NEGATE)
        return (struct affine){first->holds, -first->a, -first->b};
    if (node->operation == OP_ADD || node->operation == OP_SUBTRACT)
        return (struct affine){first->holds && second->holds, first->a + sign * second->a,
                               first->b + sign * second->b};
    for (int i = 0; i < 2; i++) {
        if (operands[i]->variables ||
            !(node->operation == OP_MULTIPLY || (node->operation == OP_DIVIDE && i == 1)))
            continue;
        double factor = node->operation == OP_DIVIDE ? 1 / operands[i]->value : operands[i]->value;
        const struct affine *other = i == 0 ? second : first;
        return (struct affine){other->holds, factor * other->a, factor * other->b};
    }
    return (struct affine){.holds = false};
}

// The shift with which the formula depends on u + shift * x alone, or NaN. Richards' equation for
// the total head has one.
static double find_shift(const struct forest *forest, formula root, int own, struct arena *arena) {
    struct affine *forms = arena_array(arena, (size_t)root + 1, sizeof *forms);
    bool *reached = formula_reach(forest, root);
    double shift = forms && reached ? INFINITY : NAN;
    for (formula at = 1; forms && reached && at <= root && !isnan(shift); at++) {
        const struct node *node = &forest->nodes[at];
        if (!reached[at])
            continue;
        if (node->operation == OP_VARIABLE && node->index != own && node->index != VARIABLE_X)
            shift = NAN;
        forms[at] = affine_of(forest, node, forms, own);
        for (int i = 0; i < 4; i++) { // Its operands, and the root itself.
            struct affine form = forms[i < 3 ? node->operands[i] : at];
            if ((i < 3 ? forms[at].holds : at != root) || !form.holds ||
                (form.a == 0 && form.b == 0))
                continue;
            double ratio = form.a != 0 ? form.b / form.a : NAN;
            shift =
                isinf(shift) || fabs(ratio - shift) <= 4 * DBL_EPSILON * fabs(shift) ? ratio : NAN;
        }
    }
    free(reached);
    return isinf(shift) ? 0 : shift;
}

struct tabulator {
    struct integrand integrand;
    double negligible;
    struct integral_panel *panels;
    size_t count, most;
    struct arena *arena;
};

// Returns whether the polynomial fits. A conductivity that is NaN counts as 0, as in the kernel.
static bool fit_panel(const struct tabulator *tabulator, struct integral_panel *panel,
                      bool *is_valid) {
    const struct integrand *integrand = &tabulator->integrand;
    struct polynomial polynomial = {element_rules(PANEL_DEGREE, SLAB), .degree = PANEL_DEGREE};
    double width = panel->high - panel->low;
    double inset = fmin(0.5 * width, 16 * rounding_margin(panel->low, panel->high) + 1e-14 * width);
    double largest = 0;
    *is_valid = true;
    for (int j = 0; j <= PANEL_DEGREE; j++) {
        double u =
            panel->low + fmin(width - inset, fmax(inset, width * *polynomial.rule->nodes[j]));
        double value = function_value(integrand->functions, integrand->which,
                                      integrand->box.ranges[VARIABLE_X].low, u, 0);
        bool is_capacity = integrand->which == FUNCTION_CAPACITY;
        polynomial.nodal[j] = value = isnan(value) && !is_capacity ? 0 : value;
        *is_valid &= value < INFINITY && (is_capacity ? value > 0 : value >= 0);
        largest = fmax(largest, value);
    }
    polynomial_fit(&polynomial);
    for (int k = 0; k <= PANEL_DEGREE; k++)
        panel->of_power[k] = polynomial.of_power[k] / (k + 1);
    double tail = (fabs(polynomial.of_power[PANEL_DEGREE]) +
                   0.2 * fabs(polynomial.of_power[PANEL_DEGREE - 1])) /
                  (1 << (PANEL_DEGREE - 1));
    if (tail <= TAIL * largest)
        return true;
    double mean = 0; // The weights are positive, so this keeps the function's sign.
    for (int j = 0; j <= PANEL_DEGREE; j++)
        mean += *polynomial.rule->node_weights[j] * polynomial.nodal[j];
    if (!polynomial.is_resolved || tail * width > tabulator->negligible)
        *panel = (struct integral_panel){panel->low, panel->high, .of_power = {mean}};
    return tail * width <= tabulator->negligible;
}

// Adds panels for a range, from the end that `direction` leaves. False if the table has to end
// within it.
static bool tabulate(struct tabulator *tabulator, struct bounds range, int direction) {
    struct function_bounds shown = bound_on_panel(&tabulator->integrand, range.low, range.high);
    struct bounds inside = tabulator->integrand.box.ranges[VARIABLE_U];
    double margin = 4 * rounding_margin(range.low, range.high) + DBL_MIN;
    struct integral_panel panel = {range.low, range.high, .whole = 0};
    bool is_smooth = shown.breakpoint > 1 && !(shown.value.rough > 0);
    bool is_last =
        range.high - range.low <= 8 * margin ||
        (shown.value.high - shown.value.low) * (range.high - range.low) <= tabulator->negligible;
    bool is_valid = true;
    if ((is_smooth || is_last) && (fit_panel(tabulator, &panel, &is_valid) || is_last)) {
        struct integral_panel *panels =
            is_valid && tabulator->count < tabulator->most
                ? arena_grow(tabulator->arena, tabulator->panels, tabulator->count, sizeof *panels)
                : NULL;
        if (!panels)
            return false;
        panel.whole = (range.high - range.low) * panel_mean_between(&panel, range.low, range.high);
        tabulator->panels = panels;
        panels[tabulator->count++] = panel;
        return true;
    }
    double cut = inside.low + shown.breakpoint * (inside.high - inside.low);
    if (!(cut > range.low + margin && cut < range.high - margin))
        cut = 0.5 * (range.low + range.high);
    struct bounds halves[] = {{range.low, cut}, {cut, range.high}};
    return is_valid && tabulate(tabulator, halves[direction < 0], direction) &&
           tabulate(tabulator, halves[direction > 0], direction);
}

// Goes on from a place in ever longer stretches.
static void tabulate_beyond(struct tabulator *tabulator, double from, double size, int direction) {
    tabulator->most = tabulator->count + MOST_OUTER_PANELS;
    for (int sizes = 1; sizes < REACH; sizes *= 2) {
        double to = from + direction * sizes * size;
        if (!tabulate(tabulator, bounds_between(from, to), direction))
            return;
        from = to;
    }
}

static void add_values(struct system *system, const struct quantity *quantity, struct bounds x,
                       struct bounds *range) {
    struct program program;
    if (!quantity->formula || (formula_variables(&system->formulas, quantity->formula) & ~OF_X) ||
        !program_compile(&system->formulas, quantity->formula, NO_FORMULA, &program))
        return;
    for (int i = 0; i <= (program.variables ? SMOOTH_PARTS : 0); i++) {
        double value = program_value(&program, x.low + (x.high - x.low) * i / SMOOTH_PARTS, 0, 0);
        *range = isfinite(value) ? bounds_with(*range, (struct bounds){value, value}) : *range;
    }
}

// The values that the config names for a field. It leaves out formulas of t, so that a run which is
// extended has the same table.
static struct bounds usual_range(struct system *system, const struct layer *layer, int f) {
    const struct material *material = &layer->materials[f];
    struct bounds x = {layer->left, layer->left + layer->thickness};
    struct bounds range = {INFINITY, -INFINITY};
    add_values(system, &material->initial, x, &range);
    for (int side = LEFT; side <= RIGHT; side++) {
        add_values(system, &material->melting[side], x, &range);
        add_values(system, &system->conditions[2 * f + side].value, x, &range);
        add_values(system, &system->conditions[2 * f + side].ambient, x, &range);
    }
    range = range.low <= range.high ? range : (struct bounds){0, 0};
    range.high += range.low < range.high ? 0 : (range.low != 0 ? fabs(range.low) : 1);
    return range;
}

static bool needs_table(struct integrand integrand, struct bounds usual) {
    double size = usual.high - usual.low;
    if (bound_on_panel(&integrand, usual.low - REACH * size, usual.high + REACH * size)
            .breakpoint <= 1)
        return true;
    integrand.box.ranges[VARIABLE_U] = with_ends(usual);
    integrand.box.changes[VARIABLE_U] = size / SMOOTH_PARTS;
    return integrand.which == FUNCTION_CAPACITY ||
           bound_function(integrand.functions, integrand.which, &integrand.box).value.rough != 0;
}

static void reverse(struct integral_panel *panels, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        struct integral_panel kept = panels[i];
        panels[i] = panels[count - 1 - i];
        panels[count - 1 - i] = kept;
    }
}

// Leaves the panels in order, with their sums.
static void tabulate_all(struct tabulator *tabulator, struct bounds usual) {
    double size = usual.high - usual.low;
    double middle = usual.low + 0.5 * size;
    double scale = fabs(integrate_panel(&tabulator->integrand, usual.low, usual.high).value);
    tabulator->negligible = NEGLIGIBLE * finite_or_zero(scale);
    size_t below = 0;
    for (int direction = -1; direction <= 1; direction += 2) {
        double edge = direction < 0 ? usual.low : usual.high;
        tabulator->most = tabulator->count + MOST_PANELS / 2;
        if (tabulate(tabulator, bounds_between(middle, edge), direction))
            tabulate_beyond(tabulator, edge, size, direction);
        if (direction < 0)
            reverse(tabulator->panels, below = tabulator->count);
    }
    struct integral_panel *panels = tabulator->panels;
    for (size_t i = below + 1; i < tabulator->count; i++)
        panels[i].before = panels[i - 1].before + panels[i - 1].whole;
    for (size_t i = below; i > 0; i--)
        panels[i - 1].before = (i < tabulator->count ? panels[i].before : 0) - panels[i - 1].whole;
}

// `table` gets all but the place of its panels.
static struct integral_panel *make_table(const struct equations *equations, int f, int kind,
                                         int number, struct integral_table *table,
                                         struct arena *arena) {
    struct system *system = equations->system;
    const struct layer *layer = &system->mesh.layers[number];
    const struct field_terms *field = &equations->op->fields[f];
    const struct material *material = &layer->materials[f];
    bool is_capacity = kind == TABLE_OF_CAPACITY;
    *table = (struct integral_table){layer->left + layer->thickness,
                                     .x = layer->left + 0.5 * layer->thickness};
    if (is_capacity ? !field->enthalpy : field->conductivity_form != CONDUCTIVITY_MEAN)
        return NULL;
    const struct functions functions = operator_table(system, f);
    struct tabulator tabulator = {{&functions,
                                   is_capacity ? FUNCTION_CAPACITY : FUNCTION_CONDUCTIVITY,
                                   box_at(table->x, 0, 0), .variable = VARIABLE_U},
                                  .arena = arena};
    if (function_variables(&functions, tabulator.integrand.which) & ~(OF_U | OF_X))
        return NULL;
    struct bounds usual = usual_range(system, layer, f);
    if (!needs_table(tabulator.integrand, usual))
        return NULL;
    formula root = equations_adopt(
        equations, (is_capacity ? material->capacity : material->conductivity).formula);
    double shift = root ? find_shift(equations->forest, root, field_variable(f), arena) : 0;
    // A melting range is of u itself.
    if (isnan(shift) || (shift != 0 && is_capacity && material->latent_heat.formula))
        return NULL;
    double reach = 0.5 * fabs(shift) * layer->thickness;
    tabulate_all(&tabulator, (struct bounds){usual.low - reach, usual.high + reach});
    table->shift = shift;
    table->count = (int64_t)tabulator.count;
    return tabulator.panels;
}

bool operator_tabulate(const struct equations *equations, struct arena *arena) {
    struct system *system = equations->system;
    struct assembly *assembly = system->assembly;
    int layers = system->mesh.layer_count;
    size_t count = (size_t)equations->fields * TABLES_PER_FIELD * (size_t)layers;
    struct integral_table *tables = arena_array(arena, count, sizeof *tables);
    void **panels = arena_array(arena, count, sizeof(void *));
    size_t bytes = count * sizeof *tables;
    for (size_t i = 0; i < count && !failed(arena->error); i++) {
        int f = (int)i / (TABLES_PER_FIELD * layers);
        panels[i] = make_table(equations, f, (int)i / layers % TABLES_PER_FIELD, (int)i % layers,
                               &tables[i], arena);
        tables[i].panels = (int64_t)(bytes - i * sizeof *tables);
        bytes += (size_t)tables[i].count * sizeof(struct integral_panel);
        if (tables[i].count > 0)
            equations->op->fields[f].has_tables = true;
    }
    if (failed(arena->error) || bytes == count * sizeof *tables)
        return !failed(arena->error);
    char *block = assembly->tables = arena_array(&system->arena, bytes, 1);
    if (!block)
        return false;
    assembly->table_bytes = bytes;
    memcpy(block, tables, count * sizeof *tables);
    for (size_t i = 0; i < count; i++)
        if (tables[i].count > 0)
            memcpy(block + i * sizeof *tables + tables[i].panels, panels[i],
                   (size_t)tables[i].count * sizeof(struct integral_panel));
    return true;
}

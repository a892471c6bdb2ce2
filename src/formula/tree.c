#include "formula/tree.h"

#include <stdlib.h>
#include <string.h>

static formula add_node(struct forest *forest, struct node node) {
    struct node *nodes =
        arena_grow(forest->arena, forest->nodes, (size_t)forest->node_count, sizeof node);
    if (!nodes)
        return NO_FORMULA;
    forest->nodes = nodes;
    nodes[forest->node_count] = node;
    return forest->node_count++;
}

bool forest_branch(struct forest *forest, const struct forest *trunk, struct arena *arena) {
    *forest = *trunk;
    forest->arena = arena;
    forest->nodes = NULL;
    forest->node_count = 0;
    formula_constant(forest, NAN); // Becomes NO_FORMULA.
    return forest->node_count == 1;
}

bool forest_open(struct forest *forest, struct arena *arena) {
    return forest_branch(forest, &(struct forest){.simd = machine_simd()}, arena);
}

static bool make_table_room(struct forest *forest, int64_t values) {
    if (values <= forest->table_data_room)
        return true;
    double *data = arena_array(forest->arena, 2 * (size_t)values, sizeof *data);
    if (data && forest->table_data)
        memcpy(data, forest->table_data, (size_t)forest->table_data_count * sizeof *data);
    arena_release(forest->arena, forest->table_data);
    forest->table_data = data;
    forest->table_data_room = data ? 2 * values : 0;
    return data != NULL;
}

bool forest_add_table(struct forest *forest, struct table table, const double *arguments,
                      const double *values) {
    size_t bytes = (size_t)table.lookup.rows * sizeof(double);
    struct table *tables =
        arena_grow(forest->arena, forest->tables, (size_t)forest->table_count, sizeof table);
    if (!tables || !make_table_room(forest, forest->table_data_count + 2 * table.lookup.rows) ||
        !names_add(&forest->table_names, table.name, forest->arena))
        return false;
    table.lookup.offset = forest->table_data_count;
    memcpy(forest->table_data + table.lookup.offset, arguments, bytes);
    memcpy(forest->table_data + table.lookup.offset + table.lookup.rows, values, bytes);
    forest->table_data_count += 2 * table.lookup.rows;
    forest->tables = tables;
    tables[forest->table_count++] = table;
    return true;
}

formula formula_swept(struct forest *forest, double value, bool swept) {
    return add_node(forest,
                    (struct node){.operation = OP_CONSTANT, .value = value, .swept = swept});
}

formula formula_constant(struct forest *forest, double value) {
    return formula_swept(forest, value, false);
}

static bool is_swept(const struct forest *forest, formula root) {
    return forest->nodes[root].swept;
}

formula formula_variable(struct forest *forest, enum variable variable) {
    struct node node = {
        .operation = OP_VARIABLE, .variables = 1 << variable, .index = (int)variable};
    return add_node(forest, node);
}

formula formula_table(struct forest *forest, enum operation operation, int table, formula at) {
    struct node node = {operation, {at}, formula_variables(forest, at), table, 0, false};
    if (!forest->tables[table].used) // Members share the tables, and only read them.
        forest->tables[table].used = true;
    if (node.variables)
        return add_node(forest, node);
    return formula_swept(forest,
                         look_up(operation, forest->table_data, forest->tables[table].lookup,
                                 formula_value(forest, at)),
                         is_swept(forest, at));
}

static formula add_operation(struct forest *forest, enum operation operation, formula a, formula b,
                             formula c) {
    int variables =
        formula_variables(forest, a) | formula_variables(forest, b) | formula_variables(forest, c);
    if (variables)
        return add_node(forest, (struct node){operation, {a, b, c}, variables, 0, 0, false});
    return formula_swept(forest,
                         operate(operation, formula_value(forest, a), formula_value(forest, b),
                                 formula_value(forest, c)),
                         is_swept(forest, a) || is_swept(forest, b) || is_swept(forest, c));
}

static formula whole_power(struct forest *forest, formula base, int exponent) {
    formula product = NO_FORMULA;
    for (int rest = abs(exponent); rest > 0; rest /= 2) {
        if (rest % 2)
            product =
                product ? add_operation(forest, OP_MULTIPLY, product, base, NO_FORMULA) : base;
        if (rest > 1)
            base = add_operation(forest, OP_MULTIPLY, base, base, NO_FORMULA);
    }
    if (exponent > 0)
        return product;
    formula one = formula_constant(forest, 1);
    return exponent == 0 ? one : add_operation(forest, OP_DIVIDE, one, product, NO_FORMULA);
}

formula formula_apply(struct forest *forest, enum operation operation, formula a, formula b,
                      formula c) {
    bool a_known = !formula_variables(forest, a);
    bool b_known = !formula_variables(forest, b);
    double exponent = formula_value(forest, b);
    if (operation == OP_POWER && (formula_variables(forest, a) & (OF_U | OF_T)) &&
        is_swept(forest, b) && exponent != 0)
        return add_operation(forest, OP_SWEPT_POWER, a, b, NO_FORMULA);
    if (operation == OP_POWER && !a_known && b_known && is_whole_exponent(exponent))
        return whole_power(forest, a, (int)exponent);
    if (operation == OP_IF && a_known && !isnan(formula_value(forest, a)))
        return formula_value(forest, a) != 0 ? b : c;
    if (is_swept(forest, a) || is_swept(forest, b))
        return add_operation(forest, operation, a, b, c);
    if (operation == OP_MULTIPLY && formula_is(forest, a, 1))
        return b;
    if ((operation == OP_MULTIPLY || operation == OP_DIVIDE) && formula_is(forest, b, 1))
        return a;
    int power = 0;
    if (operation == OP_DIVIDE && b_known && frexp(exponent, &power) == 0.5 && abs(power) < 1000)
        return add_operation(forest, OP_MULTIPLY, a, formula_constant(forest, 1 / exponent),
                             NO_FORMULA); // Exact, and far cheaper.
    return add_operation(forest, operation, a, b, c);
}

formula formula_unary(struct forest *forest, enum operation operation, formula a) {
    return formula_apply(forest, operation, a, NO_FORMULA, NO_FORMULA);
}

formula formula_binary(struct forest *forest, enum operation operation, formula a, formula b) {
    return formula_apply(forest, operation, a, b, NO_FORMULA);
}

formula formula_scale(struct forest *forest, double factor, formula a) {
    return formula_binary(forest, OP_MULTIPLY, formula_constant(forest, factor), a);
}

int formula_variables(const struct forest *forest, formula root) {
    return forest->nodes[root].variables;
}

bool formula_is(const struct forest *forest, formula root, double value) {
    return !formula_variables(forest, root) && formula_value(forest, root) == value;
}

double formula_value(const struct forest *forest, formula root) {
    return forest->nodes[root].value;
}

bool *formula_reach(const struct forest *forest, formula root) {
    bool *reached = calloc((size_t)root + 1, sizeof *reached);
    if (!reached) {
        (void)out_of_memory(forest->arena->error);
        return NULL;
    }
    reached[root] = true;
    for (formula at = root; at > NO_FORMULA; at--)
        for (int i = 0; reached[at] && i < 3; i++)
            reached[forest->nodes[at].operands[i]] = true;
    return reached;
}

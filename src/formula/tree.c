#include "formula/tree.h"

#include <stdlib.h>
#include <string.h>

#include "formula/calculus.h"
#include "formula/enclose_table.h"
#include "formula/fuse.h"

static uint64_t bits_of(double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

// The entry of the hash table that has a node like this one, or else is free for it.
static formula *shared_entry(const struct forest *forest, const struct node *node) {
    uint64_t hash = bits_of(node->value);
    int parts[] = {node->operation, node->index, node->operands[0], node->operands[1]};
    for (int i = 0; i < 4; i++)
        hash = (hash ^ hash >> 32 ^ (uint64_t)parts[i]) * 0x9e3779b97f4a7c15U;
    for (hash >>= 32;; hash++) {
        formula *entry = &forest->shared[hash & (uint64_t)(forest->shared_room - 1)];
        const struct node *other = &forest->nodes[*entry];
        if (!*entry ||
            (other->operation == node->operation && other->index == node->index &&
             other->variables == node->variables && bits_of(other->value) == bits_of(node->value) &&
             memcmp(other->operands, node->operands, sizeof node->operands) == 0))
            return entry;
    }
}

bool forest_share(struct forest *forest) {
    for (forest->shared_room = 1024; forest->shared_room < 4 * forest->node_count;)
        forest->shared_room *= 2;
    forest->shared = arena_array(forest->arena, (size_t)forest->shared_room, sizeof(formula));
    for (formula at = 1; forest->shared && at < forest->node_count; at++)
        if (!forest->nodes[at].swept)
            *shared_entry(forest, &forest->nodes[at]) = at;
    return forest->shared != NULL;
}

// Swept constants are never shared: they are equal only by chance, and all members of a sweep
// should have trees of one shape.
static formula add_node(struct forest *forest, struct node node) {
    if (forest->shared && 2 * forest->node_count > forest->shared_room && !forest_share(forest))
        return NO_FORMULA;
    formula *entry = forest->shared && !node.swept ? shared_entry(forest, &node) : NULL;
    if (entry && *entry)
        return *entry;
    for (int i = 0; i < 3; i++)
        node.parametric |= node.operands[i] && forest->nodes[node.operands[i]].parametric;
    struct node *nodes =
        arena_grow(forest->arena, forest->nodes, (size_t)forest->node_count, sizeof node);
    if (!nodes)
        return NO_FORMULA;
    forest->nodes = nodes;
    nodes[forest->node_count] = node;
    if (entry)
        *entry = forest->node_count;
    return forest->node_count++;
}

bool forest_branch(struct forest *forest, const struct forest *trunk, struct arena *arena) {
    *forest = *trunk;
    forest->program_arena = forest->arena = arena;
    forest->nodes = NULL;
    forest->node_count = 0;
    forest->shared = NULL;
    formula_constant(forest, NAN); // Becomes NO_FORMULA.
    return forest->node_count == 1;
}

void forest_drop_trees(struct forest *forest) {
    forest->arena = NULL;
    forest->nodes = NULL;
    forest->shared = NULL;
    forest->node_count = 0;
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
    struct table_shape shape = {.lowest = INFINITY, .highest = -INFINITY};
    int64_t room = 2 * table.lookup.rows + (int64_t)(sizeof shape / sizeof(double));
    size_t bytes = (size_t)table.lookup.rows * sizeof(double);
    struct table *tables =
        arena_grow(forest->arena, forest->tables, (size_t)forest->table_count, sizeof table);
    if (!tables || !make_table_room(forest, forest->table_data_count + room) ||
        !names_add(&forest->table_names, table.name, forest->arena))
        return false;
    table.lookup.offset = forest->table_data_count;
    memcpy(forest->table_data + table.lookup.offset, arguments, bytes);
    memcpy(forest->table_data + table.lookup.offset + table.lookup.rows, values, bytes);
    for (int64_t row = 0; row < table.lookup.rows; row++)
        table_shape_add(&shape, forest->table_data, table.lookup, row);
    memcpy(forest->table_data + table.lookup.offset + 2 * table.lookup.rows, &shape, sizeof shape);
    forest->table_data_count += room;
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

formula formula_input(struct forest *forest, int number, int kind) {
    return add_node(forest,
                    (struct node){.operation = OP_VARIABLE, .variables = kind, .index = number});
}

formula formula_variable(struct forest *forest, enum variable variable) {
    return formula_input(forest, (int)variable, 1 << variable);
}

formula formula_parameter(struct forest *forest, int slot, formula definition, bool swept) {
    return add_node(forest, (struct node){OP_PARAMETER,
                                          {definition},
                                          .variables = formula_variables(forest, definition),
                                          .index = slot,
                                          .value = formula_value(forest, definition),
                                          .parametric = true,
                                          .swept = swept});
}

formula formula_copy_leaf(struct forest *forest, struct node leaf) {
    return add_node(forest, leaf);
}

formula formula_event(struct forest *forest, int event) {
    formula never = formula_constant(forest, INFINITY);
    formula time = formula_parameter(forest, -1 - event, never, true);
    formula is_before = formula_binary(forest, OP_LESS, formula_variable(forest, VARIABLE_T), time);
    return formula_apply(forest, OP_IF, is_before, never, time);
}

formula formula_event_slot(struct forest *forest, int event) {
    return formula_parameter(forest, -1 - event, formula_variable(forest, VARIABLE_T), true);
}

formula formula_pending_gradient(struct forest *forest, formula root, int fields) {
    int variables = formula_variables(forest, root);
    if (!(variables & OF_PLACE))
        return formula_constant(forest, 0);
    return add_node(forest,
                    (struct node){OP_GRADIENT,
                                  {root},
                                  variables | (variables & ~OF_X & OF_PLACE ? OF_GRADIENT : 0),
                                  .index = fields,
                                  .parametric = true});
}

bool formula_is_event(const struct forest *forest, formula root) {
    while (forest->nodes[root].operation == OP_PARAMETER)
        root = forest->nodes[root].operands[0];
    const struct node *time = &forest->nodes[forest->nodes[root].operands[2]];
    return forest->nodes[root].operation == OP_IF && time->operation == OP_PARAMETER &&
           time->index < 0 && !time->variables;
}

static bool is_parametric(const struct forest *forest, const formula operands[3]) {
    return forest->nodes[operands[0]].parametric || forest->nodes[operands[1]].parametric ||
           forest->nodes[operands[2]].parametric;
}

double node_value(const struct forest *forest, const struct node *node, const double operands[3]) {
    if (node->operation == OP_TABLE || node->operation == OP_TABLE_DERIVATIVE)
        return look_up(node->operation, forest->table_data, forest->tables[node->index].lookup,
                       operands[0]);
    return operate(node->operation, operands[0], operands[1], operands[2]);
}

// Adds an operation, or only its value if it depends on no variable and no parameter.
static formula add_or_fold(struct forest *forest, struct node node) {
    bool swept = false;
    double values[3];
    for (int i = 0; i < 3; i++) {
        node.variables |= formula_variables(forest, node.operands[i]);
        swept |= is_swept(forest, node.operands[i]);
        values[i] = formula_value(forest, node.operands[i]);
    }
    if (node.variables)
        return add_node(forest, node);
    node.value = node_value(forest, &node, values);
    return is_parametric(forest, node.operands) ? add_node(forest, node)
                                                : formula_swept(forest, node.value, swept);
}

formula formula_table(struct forest *forest, enum operation operation, int table, formula at) {
    return add_or_fold(forest, (struct node){operation, {at}, .index = table});
}

static formula add_operation(struct forest *forest, enum operation operation, formula a, formula b,
                             formula c) {
    return add_or_fold(forest, (struct node){.operation = operation, .operands = {a, b, c}});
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
    if (is_parametric(forest, (formula[]){a, b, c}))
        return add_operation(forest, operation, a, b, c);

    formula fused = formula_fuse(forest, operation, a, b);
    if (fused)
        return fused;

    bool a_known = !formula_variables(forest, a);
    bool b_known = !formula_variables(forest, b);
    double exponent = formula_value(forest, b);
    if (operation == OP_POWER && (formula_variables(forest, a) & ~OF_X) && is_swept(forest, b) &&
        exponent != 0)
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

static formula bind_node(struct forest *forest, struct node node, const double *values,
                         double time) {
    const formula *operands = node.operands;
    bool is_frozen = (node.variables & OF_T) && !isnan(time);
    if (!node.parametric && !is_frozen)
        return add_node(forest, node);
    if (node.operation == OP_VARIABLE)
        return formula_constant(forest, time);
    if (node.operation == OP_PARAMETER && node.index < 0 && isnan(values[node.index]))
        return add_node(forest,
                        (struct node){OP_EVENT, .variables = OF_T, .index = -1 - node.index});
    if (node.operation == OP_PARAMETER && node.variables && isnan(values[node.index]))
        return operands[0];
    if (node.operation == OP_PARAMETER)
        return formula_swept(forest,
                             isnan(values[node.index]) ? formula_value(forest, operands[0])
                                                       : values[node.index],
                             node.swept);
    if (node.operation == OP_GRADIENT)
        return formula_gradient(forest, operands[0], node.index);
    if (node.operation == OP_TABLE)
        return formula_table(forest, OP_TABLE, node.index, operands[0]);
    return formula_apply(forest, node.operation, operands[0], operands[1], operands[2]);
}

formula *formula_bind(struct forest *forest, const struct forest *source, const double *values,
                      double time) {
    formula *copies = arena_array(forest->arena, (size_t)source->node_count, sizeof *copies);
    for (formula at = 1; copies && at < source->node_count; at++) {
        struct node node = source->nodes[at];
        for (int i = 0; i < 3; i++)
            node.operands[i] = copies[node.operands[i]];
        copies[at] = bind_node(forest, node, values, time);
    }
    return copies;
}

int formula_variables(const struct forest *forest, formula root) {
    return forest->nodes[root].variables;
}

bool formula_has(const struct forest *forest, formula root, node_test *test, int argument) {
    bool *is_listed = calloc((size_t)root + 1, sizeof *is_listed);
    formula *list = malloc(((size_t)root + 1) * sizeof *list);
    int count = root != NO_FORMULA && ((is_listed && list) || out_of_memory(forest->arena->error));
    bool has = false;
    if (count > 0)
        list[0] = root;
    for (int i = 0; i < count && !has; i++) {
        const struct node *node = &forest->nodes[list[i]];
        has = test(forest, node, argument);
        for (int n = 0; n < 3; n++)
            if (node->operands[n] && !is_listed[node->operands[n]]) {
                is_listed[node->operands[n]] = true;
                list[count++] = node->operands[n];
            }
    }
    free(list);
    free(is_listed);
    return has;
}

static bool is_variable(const struct forest *forest, const struct node *node, int variable) {
    (void)forest;
    return node->operation == OP_VARIABLE && node->index == variable;
}

static bool is_operation(const struct forest *forest, const struct node *node, int operation) {
    (void)forest;
    return (int)node->operation == operation;
}

bool formula_uses(const struct forest *forest, formula root, int variable) {
    return (formula_variables(forest, root) & variable_kinds(variable)) &&
           formula_has(forest, root, is_variable, variable);
}

bool formula_uses_event(const struct forest *forest, formula root) {
    return formula_has(forest, root, is_operation, OP_EVENT);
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

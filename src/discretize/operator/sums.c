#include "discretize/operator/sums.h"

#include <stdlib.h>

// A source with more terms than this in one layer is left as it is.
enum { MAX_TERMS = 256 };

// A formula as a number times a core. A number alone has no core.
struct product {
    formula number, core;
};

// One layer's source.
struct sum {
    struct product *terms;
    int count, room;
};

static formula times(struct forest *forest, formula a, formula b) {
    return a && b ? formula_binary(forest, OP_MULTIPLY, a, b) : a + b;
}

// Takes the numbers out of products, so that -k * u * w and k * u * w have one core.
static struct product factorise(struct forest *forest, formula at, const struct product *products) {
    struct node node = forest->nodes[at];
    struct product a = products[node.operands[0]];
    struct product b = products[node.operands[1]];
    formula one = formula_constant(forest, 1);
    if (!node.variables)
        return (struct product){at, NO_FORMULA};
    if (node.operation == OP_NEGATE)
        return (struct product){formula_unary(forest, OP_NEGATE, a.number), a.core};
    if (node.operation == OP_MULTIPLY)
        return (struct product){times(forest, a.number, b.number), times(forest, a.core, b.core)};
    if (node.operation == OP_DIVIDE)
        return (struct product){
            formula_binary(forest, OP_DIVIDE, a.number, b.number),
            b.core ? formula_binary(forest, OP_DIVIDE, a.core ? a.core : one, b.core) : a.core};
    return (struct product){one, at};
}

static struct product *find_term(const struct sum *sum, formula core) {
    for (int i = 0; i < sum->count; i++)
        if (sum->terms[i].core == core)
            return &sum->terms[i];
    return NULL;
}

static bool cancel(double a, double b) {
    return fabs(a + b) <= 2 * rounding_margin(a, b);
}

// False if there are too many terms.
static bool add_term(struct forest *forest, struct sum *sum, struct product term,
                     struct arena *arena) {
    struct product *like = find_term(sum, term.core);
    if (like && cancel(formula_value(forest, like->number), formula_value(forest, term.number)))
        *like = sum->terms[--sum->count];
    else if (like)
        like->number = formula_binary(forest, OP_ADD, like->number, term.number);
    if (like || (formula_is(forest, term.number, 0) && !forest->nodes[term.number].swept))
        return true;
    if (sum->count == sum->room)
        sum->terms = arena_grow(arena, sum->terms, (size_t)sum->room++, sizeof term);
    if (sum->terms)
        sum->terms[sum->count++] = term;
    return sum->terms && sum->count <= MAX_TERMS;
}

static bool is_sum(const struct forest *forest, formula at) {
    return forest->nodes[at].operation == OP_ADD || forest->nodes[at].operation == OP_SUBTRACT;
}

// What a source is being expanded into. Each sum within it has a weight, once that is known.
struct expansion {
    struct forest *forest;
    struct sum *sum;
    struct product *products;
    formula *weights;
    struct arena *arena;
};

static bool expand_operand(const struct expansion *expansion, formula operand, formula weight) {
    struct forest *forest = expansion->forest;
    struct product product = expansion->products[operand];
    product.number = times(forest, weight, product.number);
    if (!is_sum(forest, product.core))
        return add_term(forest, expansion->sum, product, expansion->arena);
    formula *total = &expansion->weights[product.core];
    *total = *total ? formula_binary(forest, OP_ADD, *total, product.number) : product.number;
    return true;
}

// False if there are too many terms.
static bool expand(struct expansion expansion, formula root) {
    struct forest *forest = expansion.forest;
    bool *reached = formula_reach(forest, root);
    expansion.products = calloc((size_t)root + 1, sizeof *expansion.products);
    expansion.weights = calloc((size_t)root + 1, sizeof *expansion.weights);
    bool fits = (reached && expansion.products && expansion.weights) ||
                out_of_memory(expansion.arena->error);
    for (formula at = 1; fits && at <= root; at++)
        if (reached[at])
            expansion.products[at] = factorise(forest, at, expansion.products);
    fits = fits && expand_operand(&expansion, root, NO_FORMULA);
    for (formula at = root; fits && at > NO_FORMULA; at--) {
        struct node node = forest->nodes[at];
        formula weight = expansion.weights[at];
        if (weight)
            fits =
                expand_operand(&expansion, node.operands[0], weight) &&
                expand_operand(&expansion, node.operands[1],
                               node.operation == OP_ADD ? weight
                                                        : formula_unary(forest, OP_NEGATE, weight));
    }
    free(expansion.weights);
    free(expansion.products);
    free(reached);
    return fits;
}

struct chooser {
    struct equations *equations;
    struct arena *arena;
    int layers;
    struct sum *sums[MAX_FIELDS]; // By layer. NULL for a source that is left as it is.
};

// How many more terms f's sum would have with this multiple of g's.
static int count_change(const struct chooser *chooser, int f, int g, double multiple) {
    const struct forest *forest = chooser->equations->forest;
    int change = 0;
    for (int layer = 0; layer < chooser->layers; layer++) {
        const struct sum *added = &chooser->sums[g][layer];
        for (const struct product *term = added->terms; term < added->terms + added->count;
             term++) {
            const struct product *like = find_term(&chooser->sums[f][layer], term->core);
            change += like ? -cancel(formula_value(forest, like->number),
                                     multiple * formula_value(forest, term->number))
                           : 1;
        }
    }
    return change;
}

// The multiple of g's equation that removes most terms from f's. NO_FORMULA if each adds more than
// it removes. The first few terms that the two have in common suggest the multiples to try.
static formula best_multiple(const struct chooser *chooser, int f, int g, int *least_change) {
    enum { MAX_TRIALS = 16 };
    struct forest *forest = chooser->equations->forest;
    formula best = NO_FORMULA;
    for (int layer = 0, trials = 0; layer < chooser->layers; layer++) {
        const struct sum *added = &chooser->sums[g][layer];
        for (const struct product *term = added->terms;
             term < added->terms + added->count && trials < MAX_TRIALS; term++) {
            const struct product *like = find_term(&chooser->sums[f][layer], term->core);
            double multiple =
                like ? -formula_value(forest, like->number) / formula_value(forest, term->number)
                     : 0;
            if (!like || !isnormal(multiple) || !(formula_variables(forest, term->core) & OF_FIELD))
                continue;
            int change = count_change(chooser, f, g, multiple);
            trials++;
            if (change >= *least_change)
                continue;
            *least_change = change;
            best = formula_unary(forest, OP_NEGATE,
                                 formula_binary(forest, OP_DIVIDE, like->number, term->number));
        }
    }
    return best;
}

static bool add_multiple(const struct chooser *chooser, int f, int g, formula multiple) {
    struct forest *forest = chooser->equations->forest;
    for (int layer = 0; layer < chooser->layers; layer++) {
        const struct sum *added = &chooser->sums[g][layer];
        for (const struct product *term = added->terms; term < added->terms + added->count; term++)
            if (!add_term(forest, &chooser->sums[f][layer],
                          (struct product){times(forest, multiple, term->number), term->core},
                          chooser->arena))
                return false;
    }
    return true;
}

static formula write_out(const struct chooser *chooser, int f, formula *by_layer) {
    struct forest *forest = chooser->equations->forest;
    for (int layer = 0; layer < chooser->layers; layer++) {
        const struct sum *sum = &chooser->sums[f][layer];
        by_layer[layer] = formula_constant(forest, 0);
        for (int i = 0; i < sum->count; i++) {
            formula term = times(forest, sum->terms[i].number, sum->terms[i].core);
            by_layer[layer] = i > 0 ? formula_binary(forest, OP_ADD, by_layer[layer], term) : term;
        }
    }
    return equations_join(chooser->equations, by_layer);
}

// Adds the best equation that is left, as long as that adds no terms. One that only exchanges some
// terms for others may lead on to one that removes them, as in a chain of traps.
static void choose_for(const struct chooser *chooser, int f, formula *by_layer) {
    struct equations *equations = chooser->equations;
    const struct system *system = equations->system;
    double multiples[MAX_FIELDS] = {0};
    for (;;) {
        int change = 1;
        int chosen = -1;
        formula multiple = NO_FORMULA;
        for (int g = 0; g < equations->fields; g++) {
            // One that only collects cancels nothing, and would add its rounding errors.
            bool may_add =
                !system->model->fields[g].is_mobile && chooser->sums[g] && multiples[g] == 0 &&
                formula_uses(equations->forest, equations->each[g].functions[FUNCTION_SOURCE],
                             field_variable(g));
            formula better = may_add ? best_multiple(chooser, f, g, &change) : NO_FORMULA;
            chosen = better ? g : chosen;
            multiple = better ? better : multiple;
        }
        if (!multiple || !add_multiple(chooser, f, chosen, multiple))
            return;
        multiples[chosen] = formula_value(equations->forest, multiple);
        if (change == 0)
            continue;
        equations->each[f].sum = write_out(chooser, f, by_layer);
        for (int g = 0; g < equations->fields; g++)
            system->assembly->multiples[f * equations->fields + g] = multiples[g];
    }
}

// The sums' residuals have only masses, and their Jacobians only the fields' values.
static bool may_be_summed(const struct equations *equations, int f) {
    const formula *functions = equations->each[f].functions;
    return !functions[FUNCTION_STORAGE] &&
           !(formula_variables(equations->forest, functions[FUNCTION_SOURCE]) & OF_GRADIENT);
}

bool sums_choose(struct equations *equations, struct arena *arena) {
    const struct field_definition *fields = equations->system->model->fields;
    struct chooser chooser = {equations, arena, .layers = equations->system->mesh.layer_count};
    int mobile = 0;
    for (int f = 0; f < equations->fields; f++)
        mobile += fields[f].is_mobile;
    if (mobile == 0 || mobile == equations->fields)
        return true;
    for (int f = 0; f < equations->fields; f++) {
        if (may_be_summed(equations, f))
            chooser.sums[f] = arena_array(arena, (size_t)chooser.layers, sizeof(struct sum));
        for (int layer = 0; chooser.sums[f] && layer < chooser.layers; layer++)
            if (!expand(
                    (struct expansion){equations->forest, &chooser.sums[f][layer], .arena = arena},
                    equations->each[f].sources[layer]))
                chooser.sums[f] = NULL;
    }
    formula *by_layer = arena_array(arena, (size_t)chooser.layers, sizeof *by_layer);
    for (int f = 0; f < equations->fields && !failed(arena->error); f++)
        if (fields[f].is_mobile && chooser.sums[f])
            choose_for(&chooser, f, by_layer);
    return !failed(arena->error);
}

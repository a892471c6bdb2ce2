#include "model/laws.h"

#include "formula/calculus.h"
#include "formula/print.h"
#include "formula/switches.h"

// With fixed steps the config has no tolerance, and Newton's method takes this one.
static const double FIXED_TOLERANCE = 1e-7;

bool is_law(const struct problem *problem, struct quantity quantity) {
    return formula_variables(&problem->forest, quantity.formula) & (OF_U | OF_T);
}

static formula partition_of(struct forest *forest, const struct layer *layer) {
    return formula_swept(forest, layer->partition, layer->partition_is_swept);
}

static formula in_terms_of_w(struct forest *forest, formula of_u, const struct layer *layer) {
    formula u = formula_binary(forest, OP_MULTIPLY, partition_of(forest, layer),
                               formula_variable(forest, VARIABLE_U));
    return formula_substitute(forest, of_u, VARIABLE_U, u);
}

// A layer whose quantity is fixed has it in its column already, and a law of 1.
static formula layer_law(struct problem *problem, const struct layer *layer,
                         struct quantity quantity) {
    if (!is_law(problem, quantity))
        return formula_constant(&problem->forest, 1);
    return in_terms_of_w(&problem->forest, quantity.formula, layer);
}

// `before` where x compares so with the bound, else `after`.
static formula split_at(struct forest *forest, enum operation comparison, double bound,
                        formula before, formula after) {
    formula x = formula_variable(forest, VARIABLE_X);
    formula is_before = formula_binary(forest, comparison, x, formula_constant(forest, bound));
    return formula_apply(forest, OP_IF, is_before, before, after);
}

// Of an interval's middle. A contact resistance is an interval whose middle is the joint.
static formula conductivity_law(struct problem *problem) {
    struct forest *forest = &problem->forest;
    const struct body *body = &problem->body;
    const struct layer *layer = end_layer(body, RIGHT);
    formula one = formula_constant(forest, 1);
    formula law = layer_law(problem, layer, layer->conductivity);
    if (body->layers->resistance > 0)
        law = split_at(forest, OP_LESS, body_end(body, RIGHT), law, one);
    for (; layer > body->layers; layer--) {
        if (layer->resistance > 0)
            law = split_at(forest, OP_AT_MOST, layer->left, one, law);
        law = split_at(forest, OP_LESS, layer->left,
                       layer_law(problem, layer - 1, layer[-1].conductivity), law);
    }
    return law;
}

static formula face_source(struct problem *problem, const struct layer *layer, int64_t node,
                           double share) {
    struct forest *forest = &problem->forest;
    formula x = formula_constant(forest, node_position(layer, node));
    formula source = in_terms_of_w(forest, layer->source.formula, layer);
    return formula_scale(forest, share, formula_substitute(forest, source, VARIABLE_X, x));
}

// The point at a layer's left, which it shares, takes each side's source by that side's volume.
static formula joint_source(struct problem *problem, const struct layer *layer) {
    const struct layer *before = layer_before(&problem->body, layer);
    double behind = node_volume(&problem->body, before, before->intervals);
    double ahead = node_volume(&problem->body, layer, 0);
    return formula_binary(
        &problem->forest, OP_ADD,
        face_source(problem, before, before->intervals, behind / (behind + ahead)),
        face_source(problem, layer, 0, ahead / (behind + ahead)));
}

// Of a point's position.
static formula source_law(struct problem *problem) {
    struct forest *forest = &problem->forest;
    const struct body *body = &problem->body;
    formula law = NO_FORMULA;
    for (int i = body->layer_count - 1; i >= 0; i--) {
        const struct layer *layer = &body->layers[i];
        formula own = layer_law(problem, layer, layer->source);
        enum operation within =
            layer_shares_point(body, layer_after(body, layer)) ? OP_LESS : OP_AT_MOST;
        law = law ? split_at(forest, within, layer[1].left, own, law) : own;
        bool seamless = body->layer_count == 1 && !(formula_variables(forest, own) & OF_X);
        if (layer_shares_point(body, layer) && !seamless)
            law = split_at(forest, OP_AT_MOST, layer->left, joint_source(problem, layer), law);
    }
    return law;
}

static bool compile(struct problem *problem, formula law, struct program *program) {
    if (!program_compile(&problem->forest, law, program))
        return false;
    if (program->registers > problem->law_registers)
        problem->law_registers = program->registers;
    return true;
}

static bool compile_with_slope(struct problem *problem, formula law, struct program *program,
                               struct program *slope) {
    problem->nonlinear |= !formula_is_linear(&problem->forest, law, VARIABLE_U);
    return compile(problem, law, program) &&
           compile(problem, formula_derivative(&problem->forest, law, VARIABLE_U), slope);
}

static formula end_law(struct problem *problem, enum side side) {
    struct forest *forest = &problem->forest;
    const struct boundary *boundary = &problem->boundaries[side];
    const struct layer *layer = end_layer(&problem->body, side);
    if (boundary->value.formula)
        return formula_binary(forest, OP_DIVIDE, boundary->value.formula,
                              partition_of(forest, layer));
    formula inflow = boundary->flux.formula;
    if (boundary->h.formula) {
        formula gap = formula_binary(forest, OP_SUBTRACT, boundary->ambient.formula,
                                     formula_variable(forest, VARIABLE_U));
        formula exchange = formula_binary(forest, OP_MULTIPLY, boundary->h.formula, gap);
        inflow = inflow ? formula_binary(forest, OP_ADD, inflow, exchange) : exchange;
    }
    return in_terms_of_w(forest, inflow, layer);
}

static double value_or_zero(const struct problem *problem, struct quantity quantity) {
    bool constant = quantity.formula && !is_law(problem, quantity);
    return constant ? formula_value(&problem->forest, quantity.formula) : 0;
}

// The host evaluates any open end through its law; back ends only one that varies.
static bool build_end(struct problem *problem, enum side side) {
    const struct boundary *boundary = &problem->boundaries[side];
    if (!boundary->value.formula && !boundary->flux.formula && !boundary->h.formula)
        return true;
    double partition = end_layer(&problem->body, side)->partition;
    struct end *end = &problem->chain.ends[side];
    *end = (struct end){.kind = boundary->value.formula ? END_HELD : END_FLUX,
                        .varies = is_law(problem, boundary->value) ||
                                  is_law(problem, boundary->flux) || is_law(problem, boundary->h) ||
                                  is_law(problem, boundary->ambient),
                        .flux = value_or_zero(problem, boundary->flux),
                        .h = value_or_zero(problem, boundary->h) * partition,
                        .ambient = value_or_zero(problem, boundary->ambient) / partition};
    problem->chain.form |= end->varies ? FORM_END_LAW : 0;
    formula law = end_law(problem, side);
    return compile_with_slope(problem, law, &problem->laws[LAW_LEFT + side],
                              &problem->laws[LAW_LEFT_SLOPE + side]) &&
           (end->kind != END_HELD ||
            compile(problem, formula_derivative(&problem->forest, law, VARIABLE_T),
                    &problem->held_drift[side]));
}

static int layer_form(const struct problem *problem, const struct layer *layer) {
    const struct forest *forest = &problem->forest;
    int form = 0;
    if (is_law(problem, layer->conductivity))
        form |= FORM_CONDUCTIVITY_LAW;
    if (is_law(problem, layer->source))
        form |= FORM_SOURCE_LAW;
    if (!formula_is(forest, layer->source.formula, 0))
        form |= FORM_SOURCE;
    bool uniform = problem->body.geometry == SLAB && problem->body.layer_count == 1 &&
                   layer->grading == 1 && layer->partition == 1 && layer->resistance == 0 &&
                   !formula_variables(forest, layer->capacity.formula) &&
                   !formula_variables(forest, layer->conductivity.formula) &&
                   !formula_is(forest, layer->conductivity.formula, 0);
    return form || !uniform ? form | FORM_TABLES : 0;
}

bool laws_build(struct problem *problem) {
    struct chain *chain = &problem->chain;
    *chain = (struct chain){.points = problem->body.points, .periodic = problem->body.periodic};
    problem->own = (struct span){0, chain->points};
    for (int i = 0; i < problem->body.layer_count; i++)
        chain->form |= layer_form(problem, &problem->body.layers[i]);
    if ((chain->form & FORM_CONDUCTIVITY_LAW) &&
        !compile_with_slope(problem, conductivity_law(problem), &problem->laws[LAW_CONDUCTIVITY],
                            &problem->laws[LAW_CONDUCTIVITY_SLOPE]))
        return false;
    if ((chain->form & FORM_SOURCE_LAW) &&
        !compile_with_slope(problem, source_law(problem), &problem->laws[LAW_SOURCE],
                            &problem->laws[LAW_SOURCE_SLOPE]))
        return false;
    return build_end(problem, LEFT) && build_end(problem, RIGHT) && !failed(problem->arena->error);
}

static bool is_affine(const struct problem *problem, const struct quantity *quantity) {
    return !(formula_variables(&problem->forest, quantity->formula) & OF_T) &&
           formula_is_linear(&problem->forest, quantity->formula, VARIABLE_U);
}

const struct quantity *laws_obstacle(const struct problem *problem) {
    for (int i = 0; i < problem->body.layer_count; i++) {
        const struct layer *layer = &problem->body.layers[i];
        if (is_law(problem, layer->conductivity))
            return &layer->conductivity;
        if (!is_affine(problem, &layer->source))
            return &layer->source;
    }
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct boundary *boundary = &problem->boundaries[side];
        const struct quantity *parts[] = {&boundary->value, &boundary->flux, &boundary->h,
                                          &boundary->ambient};
        for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
            if (!is_affine(problem, parts[i]))
                return parts[i];
    }
    return NULL;
}

bool laws_depend_on(const struct problem *problem, int variables) {
    for (int law = 0; law < LAW_COUNT; law++)
        if (problem->laws[law].variables & variables)
            return true;
    return false;
}

struct implicit_rules laws_implicit_rules(const struct problem *problem) {
    const struct program *laws = problem->laws;

    return (struct implicit_rules){
        .fixed = problem->schedule.fixed,
        .plain = problem->schedule.fixed && !(problem->chain.form & FORM_LAWS) &&
                 problem->schedule.dt < VERY_STIFF * problem->stable_step,
        .nonlinear = problem->nonlinear || (laws[LAW_CONDUCTIVITY].variables & OF_U),
        .switches = laws_depend_on(problem, OF_T),
        .switches_move = switches_move(&laws[LAW_CONDUCTIVITY]) || switches_move(&laws[LAW_SOURCE]),
        .tolerance = problem->schedule.fixed ? FIXED_TOLERANCE : problem->tolerance,
        .whole_step = problem->whole_step,
        .end = problem->schedule.end};
}

uint64_t laws_signature(const struct problem *problem) {
    const struct chain *chain = &problem->chain;
    uint64_t hash = (uint64_t)chain->form << 2 | (uint64_t)chain->ends[LEFT].varies << 1 |
                    chain->ends[RIGHT].varies;
    for (int law = 0; law < LAW_COUNT; law++)
        hash = law_is_run(problem, law) ? program_hash(&problem->laws[law], hash) : hash * 3;
    return hash;
}

bool law_is_run(const struct problem *problem, int law) {
    return problem->laws[law].count > 0 &&
           (law < LAW_LEFT || problem->chain.ends[(law - LAW_LEFT) % 2].varies);
}

int laws_constants(const struct problem *problem, int before_law, double *constants) {
    int count = 0;
    for (int law = 0; law < before_law; law++)
        if (law_is_run(problem, law))
            count += program_constants(&problem->laws[law], constants ? constants + count : NULL);
    return count;
}

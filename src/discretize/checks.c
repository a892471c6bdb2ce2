#include "discretize/checks.h"

#include <stdlib.h>

#include "formula/linearity.h"

bool check_exchange(struct system *system, const struct schedule *schedule) {
    enum { SAMPLES = 1000 };
    for (int end = 0; end < 2 * system->mesh.field_count; end++) {
        const struct quantity *h = &system->conditions[end].h;
        struct program program;
        if (!h->formula || (formula_variables(&system->formulas, h->formula) & OF_OTHERS))
            continue;
        if (!program_compile(&system->formulas, h->formula, NO_FORMULA, &program))
            return false;
        for (int i = 0; i <= (program.variables ? SAMPLES : 0); i++) {
            double t = schedule->start + (schedule->end - schedule->start) * i / SAMPLES;
            if (program_value(&program, 0, 0, t) < 0)
                return refuse_quantity(system->arena.error, h,
                                       "this is negative at t = %g. Give 0 or more, at either end",
                                       t);
        }
    }
    return true;
}

// A period that is given to five digits should pass.
static const double PERIOD_SLACK = 1e-4;

struct period_check {
    struct system *system;
    const formula *copies;
    double t, later; // Two times at which a key differs.
};

// At one x, with one value for u and the other variables. The first time lies just after the start,
// where a pulse that comes only once is most likely to be.
static bool repeats_at(struct period_check *check, const struct program *program, double x,
                       double u) {
    enum { TIMES = 12 };
    static const double PERIODS_LATER[] = {1, 7};
    struct bounds time = check->system->time;
    struct variation others[MAX_OTHERS];
    for (int i = 0; i < MAX_OTHERS; i++)
        others[i] = fixed_at(u);
    const struct inputs inputs = {others, NULL};
    struct bounds range = {INFINITY, -INFINITY};
    double largest = 0;
    for (int i = 0; i < TIMES; i++) {
        double part = fmod(PERIOD_SLACK + i * M_SQRT1_2, 1);
        double t = time.low + part * (time.high - time.low);
        double value = program_term(program, (double[]){x, u, t}, inputs, false).value;
        range = (struct bounds){fmin(range.low, value), fmax(range.high, value)};
        for (size_t n = 0; n < sizeof PERIODS_LATER / sizeof *PERIODS_LATER; n++) {
            double later = t + PERIODS_LATER[n] * (time.high - time.low);
            double gap =
                fabs(program_term(program, (double[]){x, u, later}, inputs, false).value - value) /
                PERIODS_LATER[n];
            check->t = gap > largest ? t : check->t;
            check->later = gap > largest ? later : check->later;
            largest = fmax(largest, gap);
        }
    }
    return !(largest > 2 * M_PI * PERIOD_SLACK * (range.high - range.low) +
                           1e3 * rounding_margin(range.low, range.high) + DBL_MIN);
}

static bool lacks_period(void *context, const struct quantity *key) {
    static const double PLACES[] = {0, 0.23, 0.61, 1};
    static const double VALUES[] = {0.37, 310, -0.6, 5e-4};
    struct period_check *check = context;
    struct system *system = check->system;
    formula root = check->copies[key->formula];
    struct bounds body = system_body(system);
    struct program program;
    check->t = NAN;
    if (formula_uses_event(&system->formulas, root))
        return true;
    if (formula_is_harmonic(&system->formulas, root, system_frequency(system), 0) ||
        !program_compile(&system->formulas, root, NO_FORMULA, &program))
        return false;
    for (size_t i = 0; i < (program.variables == OF_T ? 1 : sizeof PLACES / sizeof *PLACES); i++)
        if (!repeats_at(check, &program, body.low + PLACES[i] * (body.high - body.low), VALUES[i]))
            return true;
    return false;
}

bool check_period(struct system *system, const formula *copies) {
    struct period_check check = {system, copies, 0, 0};
    const struct quantity *key = model_find_forcing(system->model, lacks_period, &check);
    if (key && isnan(check.t))
        return refuse_quantity(system->arena.error, key,
                               "this uses an event, which comes only once, so it has no period. "
                               "Remove the event from it, or run with time.end");
    return !key ||
           refuse_quantity(system->arena.error, key,
                           "this does not have the period %g: it differs between t = %g and %g. "
                           "Correct time.period, write it with mod(t, %g), or give its table "
                           "'beyond = repeat'",
                           system->time.high - system->time.low, check.t, check.later,
                           system->time.high - system->time.low);
}

enum { KEYS = 8 };

struct table_check {
    struct forest *formulas;
    const struct schedule *schedule;
    void (*found)(void *context, int table, double at);
    void *context;
};

static void check_call(const struct table_check *check, const struct layer *layer,
                       struct node call) {
    enum { SAMPLES = 64 };
    const struct table *table = &check->formulas->tables[call.index];
    const double *arguments = check->formulas->table_data + table->lookup.offset;
    double first = arguments[0];
    double last = arguments[table->lookup.rows - 1];
    struct program argument;
    if (!table->warns_beyond || (call.variables != OF_X && call.variables != OF_T) ||
        !program_compile(check->formulas, call.operands[0], NO_FORMULA, &argument))
        return;

    for (int i = 0; i <= SAMPLES; i++) {
        double part = (double)(SAMPLES - i) / SAMPLES;
        double t = check->schedule->start + part * (check->schedule->end - check->schedule->start);
        double at = program_value(&argument, layer->left + part * layer->thickness, 0, t);
        if (fmax(first - at, at - last) > 1e-9 * (last - first)) {
            check->found(check->context, call.index, at);
            return;
        }
    }
}

static void check_formulas(const struct table_check *check, const struct layer *layer,
                           const struct quantity quantities[KEYS]) {
    for (int i = 0; i < KEYS; i++) {
        bool *reached = formula_reach(check->formulas, quantities[i].formula);
        for (formula at = 1; reached && at <= quantities[i].formula; at++)
            if (reached[at] && check->formulas->nodes[at].operation == OP_TABLE)
                check_call(check, layer, check->formulas->nodes[at]);
        free(reached);
    }
}

// Most series of a long chain call no table themselves, and need no search.
static void check_program(const struct table_check *check, const struct layer *layer,
                          const struct program *program, formula root) {
    bool calls = false;
    for (int i = 0; i < program->count; i++)
        calls |= program->instructions[i].node.operation == OP_TABLE;
    if (calls)
        check_formulas(check, layer, (struct quantity[KEYS]){{.formula = root}});
}

void check_tables(struct system *system, const struct schedule *schedule,
                  void (*found)(void *context, int table, double at), void *context) {
    struct table_check check = {&system->formulas, schedule, found, context};
    if (system->formulas.table_count == 0)
        return;
    const struct mesh *mesh = &system->mesh;
    for (const struct layer *layer = mesh->layers; layer <= boundary_layer(mesh, RIGHT); layer++)
        for (const struct material *material = layer->materials;
             material < layer->materials + mesh->field_count; material++)
            check_formulas(&check, layer,
                           (struct quantity[KEYS]){material->conductivity, material->capacity,
                                                   material->source, material->initial,
                                                   material->velocity, material->flux,
                                                   material->storage, material->potential});
    for (int end = 0; end < 2 * mesh->field_count; end++) {
        const struct boundary_condition *given = &system->conditions[end];
        check_formulas(&check, mesh->layers,
                       (struct quantity[KEYS]){given->value, given->flux, given->h, given->ambient,
                                               given->held});
    }
    for (int k = 0; k < system->model->state_count; k++)
        check_formulas(&check, mesh->layers, (struct quantity[KEYS]){system->states[k].rate});
    const struct model *model = system->model;
    for (int i = 0; i < model->series_count - model->first_defined; i++)
        check_program(&check, mesh->layers, &system->definitions[i],
                      system->copies[model->series[model->first_defined + i].definition.formula]);
    for (int i = 0; i < 2 * model->symbols.measure_count; i++)
        check_formulas(&check, mesh->layers,
                       (struct quantity[KEYS]){{.formula = system->measure_formulas[i]}});
}

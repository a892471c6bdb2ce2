#include "discretize/checks.h"

#include <stdlib.h>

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
}

#include "model/model.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "model/schedule.h"

const char *const GEOMETRY_NAMES[] = {"slab", "cylinder", "sphere", NULL};

const char *const SERIES_NAMES[SERIES_PROBES] = {
    [SERIES_MIN] = "min",
    [SERIES_MAX] = "max",
    [SERIES_MEAN] = "mean",
    [SERIES_TOTAL] = "total",
    [SERIES_INFLOW + LEFT] = "inflow_left",
    [SERIES_INFLOW + RIGHT] = "inflow_right",
    [SERIES_UPTAKE + LEFT] = "uptake_left",
    [SERIES_UPTAKE + RIGHT] = "uptake_right",
    [SERIES_STEPS] = "restart/steps",
};

void model_first_events(const struct model *model, double start, double *times) {
    for (int k = 0; k < event_count(model); k++)
        times[k] = k - named_event_count(model) < PROTOCOL_STAGE ? INFINITY : 0;
    if (model->stage_count > 0)
        times[named_event_count(model) + PROTOCOL_BEGAN] = start;
}

static const struct quantity *find_among(const struct model *model, struct key_list list,
                                         key_test *test, void *context) {
    for (const struct quantity *const *key = list.keys; *key; key++)
        if ((formula_variables(&model->formulas, (*key)->formula) & OF_T) &&
            (!test || test(context, *key)))
            return *key;
    return NULL;
}

const struct quantity *model_find_forcing(const struct model *model, key_test *test,
                                          void *context) {
    const struct quantity *key =
        find_among(model, (struct key_list){{&model->origin}}, test, context);
    for (int i = 0; !key && i < model->layer_count; i++) {
        const struct layer_definition *layer = &model->layers[i];
        key = find_among(model, (struct key_list){{&layer->thickness}}, test, context);
        for (int f = 0; !key && f < model->field_count; f++)
            key = find_among(model, material_formulas(&layer->materials[f]), test, context);
    }
    for (int end = 0; !key && end < 2 * model->field_count; end++)
        key = find_among(model, condition_formulas(&model->conditions[end]), test, context);
    for (int k = 0; !key && k < model->state_count; k++)
        key = find_among(model, (struct key_list){{&model->states[k].rate}}, test, context);
    return key;
}

// The forest gets tables of its own, with the fitted values in the curves.
static bool bind_curves(const struct model *model, const double *slots, struct forest *forest) {
    size_t count = (size_t)forest->table_data_count;
    double *data = arena_array(forest->program_arena, count, sizeof *data);
    if (!data)
        return false;
    forest->table_data = memcpy(data, forest->table_data, count * sizeof *data);
    for (int c = 0; c < model->fit.curve_count; c++) {
        const struct fitted_curve *curve = &model->fit.curves[c];
        double *values = data + forest->tables[curve->table].lookup.offset + curve->count;
        for (int k = 0; k < curve->count; k++)
            values[k] = isnan(slots[curve->first + k]) ? values[k] : slots[curve->first + k];
    }
    return true;
}

const formula *model_bind(const struct model *model, struct binding_values given,
                          struct forest *forest, struct arena *arena) {
    int count = (int)model->parameter_names.count;
    double *slots = arena_array(arena, (size_t)event_count(model) + (size_t)count, sizeof *slots);
    if (!slots || !forest_branch(forest, &model->formulas, arena) ||
        (given.shares && !forest_share(forest)))
        return NULL;
    slots += event_count(model);
    for (int k = 0; k < event_count(model); k++)
        slots[-1 - k] =
            given.event_times && k < named_event_count(model) ? given.event_times[k] : NAN;
    if (model->sweep.table)
        given.values = model->sweep.table + given.member * count;
    for (int i = 0; i < count; i++)
        slots[i] = given.values ? given.values[i] : NAN;
    for (int i = 0; i < model->sweep.count; i++)
        slots[i] = isnan(slots[i]) ? sweep_value(&model->sweep, i, given.member) : slots[i];
    forest->program_arena = given.program_arena ? given.program_arena : arena;
    if (model->fit.curve_count > 0 && !bind_curves(model, slots, forest))
        return NULL;
    const formula *copies = formula_bind(forest, &model->formulas, slots, given.time);
    return failed(arena->error) ? NULL : copies;
}

void model_show_series(const struct model *model, const double *series, int64_t pitch,
                       struct variation *others) {
    for (int i = 0; i < input_count(model); i++) {
        double value = series[input_series(model, i) * pitch];
        model_inputs(model, others)[i] = (struct variation){{value, value}, 0};
    }
}

bool refuse_quantity(struct error *error, const struct quantity *quantity, const char *format,
                     ...) {
    char reason[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return refuse(error, "%s = %.60s%s: %s", quantity->origin, quantity->text,
                  strlen(quantity->text) > 60 ? "..." : "", reason);
}

bool quantity_is_finite(const struct quantity *quantity, struct error *error) {
    return !quantity->formula || isfinite(quantity->value) ||
           refuse_quantity(error, quantity, "this is not finite. Give a finite number");
}

bool quantity_is_positive(const struct quantity *quantity, struct error *error) {
    return !quantity->formula || quantity->value > 0 ||
           refuse_quantity(error, quantity, "give a number above 0");
}

bool quantity_is_not_negative(const struct quantity *quantity, struct error *error) {
    return !quantity->formula || quantity->value >= 0 ||
           refuse_quantity(error, quantity, "this cannot be negative. Give 0 or more");
}

int64_t quantity_count(const struct quantity *quantity, int64_t smallest, struct error *error) {
    if (!quantity->formula)
        return 0;
    double whole = round(quantity->value);
    if (whole > LARGEST_COUNT)
        refuse_quantity(error, quantity, "this is too large. A count may be at most 2^53");
    else if (!(whole >= (double)smallest) ||
             fabs(quantity->value - whole) > fmin(1e-3, 1e-13 * whole))
        refuse_quantity(error, quantity, "give a whole number, %lld or more", (long long)smallest);
    return failed(error) ? smallest : (int64_t)whole;
}

#include "fit/panels.h"

#include <string.h>

#include "formula/linearity.h"

enum { AGE_RATIO = 4, DEGREE = PANEL_NODES - 1 };

static bool is_linear_series(const struct model *model, int series) {
    if (series < model->first_defined)
        return series % series_per_field(model->probe_count) > SERIES_MAX;
    formula definition = model->series[series].definition.formula;
    return !(formula_variables(&model->formulas, definition) & ~OF_SERIES) &&
           formula_is_linear(&model->formulas, definition, OF_SERIES);
}

// The watched series include all that the measured ones are made of.
static bool measures_linear_series(const struct model *model) {
    bool is_linear = !model->coupling && !model->symbols.uses_events;
    for (int i = 0; is_linear && i < model->symbols.watched_count; i++)
        is_linear &= is_linear_series(model, model->symbols.watched[i]);
    for (const struct data_definition *set = model->fit.sets;
         set < model->fit.sets + model->fit.set_count; set++)
        is_linear &= set->kind != SET_SERIES || is_linear_series(model, set->series);
    return is_linear;
}

bool panels_find(struct panels *panels, const struct model *model, double start,
                 const double *times, int64_t count, struct arena *arena) {
    *panels = (struct panels){0};
    if (!measures_linear_series(model))
        return true;
    panels->stops = arena_array(arena, (size_t)count, sizeof *panels->stops);
    for (int64_t first = 0, end = 0; !failed(arena->error) && first < count;) {
        while (end < count && times[end] - start <= AGE_RATIO * (times[first] - start))
            end++;
        if (end - first <= 2 * (int64_t)PANEL_NODES) {
            panels->stops[panels->stop_count++] = times[first++];
            continue;
        }
        struct bounds panel = {times[first], times[end - 1]};
        panels->list = arena_grow(arena, panels->list, (size_t)panels->count, sizeof panel);
        if (panels->list)
            panels->list[panels->count++] = panel;
        for (int node = 0; node < PANEL_NODES; node++)
            panels->stops[panels->stop_count++] = panel_node(panel, node);
        first = end;
    }
    return !failed(arena->error);
}

const struct bounds *panel_at(const struct panels *panels, double time) {
    for (int i = 0; i < panels->count; i++)
        if (time >= panels->list[i].low && time <= panels->list[i].high)
            return &panels->list[i];
    return NULL;
}

double panel_node(struct bounds panel, int node) {
    double part = 0.5 - 0.5 * cos(M_PI * node / DEGREE);
    return node == DEGREE ? panel.high : panel.low + part * (panel.high - panel.low);
}

// A discrete cosine transform, in which the first and the last terms count half.
void panel_transform(double values[PANEL_NODES], bool is_truncated) {
    double cosines[2 * DEGREE];
    double samples[PANEL_NODES];
    for (int i = 0; i < 2 * DEGREE; i++)
        cosines[i] = cos(M_PI * i / DEGREE);
    memcpy(samples, values, sizeof samples);
    for (int k = 0; k <= DEGREE; k++) {
        values[k] = 0;
        for (int node = 0; node <= DEGREE; node++)
            values[k] += (node % DEGREE ? 2 : 1) * samples[node] * cosines[k * node % (2 * DEGREE)];
        values[k] /= (k % DEGREE ? 1 : 2) * DEGREE;
    }
    if (is_truncated)
        values[DEGREE - 1] = values[DEGREE] = 0;
}

// Clenshaw's recurrence.
double panel_value(struct bounds panel, const double coefficients[PANEL_NODES], double time) {
    double place = 1 - 2 * (time - panel.low) / (panel.high - panel.low);
    double next = 0;
    double sum = 0;
    for (int k = DEGREE; k > 0; k--) {
        double term = coefficients[k] - next + 2 * place * sum;
        next = sum;
        sum = term;
    }
    return coefficients[0] - next + place * sum;
}

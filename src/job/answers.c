#include "job/answers.h"

#include "base/sorting.h"
#include "base/text.h"

static void print_value(FILE *stream, double value, double origin,
                        const struct series_definition *series) {
    if (value == INFINITY)
        fputs("not reached", stream);
    else
        fprintf(stream, "%s%s%s", time_text(value, origin, 7).text, series->unit ? " " : "",
                series->unit ? series->unit : "");
}

// A member that does not meet an event counts as later than all that do. One with no steady state
// does not count.
static void print_answer(FILE *stream, const struct config *config, int series, double *values) {
    const struct model *model = &config->model;
    const struct series_definition *definition = &model->series[series];
    bool is_event = series >= model->first_event;
    double origin = is_event ? config->options.schedule.start : 0;
    int64_t count = 0;
    int64_t missing = 0;
    for (int64_t i = 0; i < model_members(model); i++) {
        missing += isnan(values[i]);
        if (is_event || !isnan(values[i]) || !model_is_sweep(model))
            values[count++] = is_event && isnan(values[i]) ? INFINITY : values[i];
    }
    if (count == 0)
        return;
    fprintf(stream, "\n%s%s: %s", is_event ? "event " : "", definition->name,
            model_is_sweep(model) ? "median " : (is_event && !missing ? "t = " : ""));
    print_value(stream, quantile_of(values, count, 0.5), origin, definition);
    if (!model_is_sweep(model))
        return;
    fputs(", 5% ", stream);
    print_value(stream, quantile_of(values, count, 0.05), origin, definition);
    fputs(", 95% ", stream);
    print_value(stream, quantile_of(values, count, 0.95), origin, definition);
    if (is_event && missing > 0)
        fprintf(stream, "; not reached by %lld of %lld members", (long long)missing,
                (long long)count);
}

static bool is_answer(const struct plan *plan, int series) {
    const struct model *model = &plan->config->model;
    int each = series_per_field(model->probe_count);
    if (!model->series[series].name || !plan->stepping.method->settles)
        return series >= model->first_result;
    return series >= model->field_count * each ||
           (series_is_flux(series % each) && (series % each >= SERIES_PROBES || !model->periodic));
}

const char *answers_text(const struct plan *plan, const struct sink *sink) {
    const struct model *model = &plan->config->model;
    struct block first_row = {{0, 1}, {0, model_members(model)}, {0, 1}};
    double *values = arena_array(plan->arena, (size_t)model_members(model), sizeof *values);
    struct text text;
    if (!values || !text_open(&text, plan->arena->error))
        return NULL;
    for (int i = 0; i < model->series_count; i++)
        if (is_answer(plan, i) && sink->datasets->list[DATASET_SERIES + i].name &&
            sink->read(sink, DATASET_SERIES + i, first_row, values, plan->arena->error))
            print_answer(text.stream, plan->config, i, values);
    arena_release(plan->arena, values);
    return text_close(&text, plan->arena);
}

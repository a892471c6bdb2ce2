// [time], and the schedule in [output].
#include <strings.h>

#include "config/config.h"

// The run's own schedule is then that of member 0.
static bool let_times_vary(struct reader *reader, const struct entry *dt) {
    static const char NAME[] = "member_time";
    struct model *model = reader->model;
    struct timing *timing = &reader->options->timing;
    if (dt)
        return refuse_entry(
            reader, dt,
            "the end depends on a parameter that is varied, so no one step suits. Give "
            "time.steps, or neither");
    note_coupling(reader, timing->end.origin);
    if (!model_is_sweep(model)) // Only its derivatives need several ends.
        return true;
    if (names_find(&model->symbols.names, NAME) != NO_NAME ||
        section_find(unlabelled(reader, SECTION_SWEEP), NAME))
        return refuse_quantity(reader->error, &timing->end,
                               "the result then has a dataset '%s' of its own. Rename the config's",
                               NAME);
    const struct entry *unit = section_find(unlabelled(reader, SECTION_UNITS), "time");
    model->series[member_time_series(model)] = (struct series_definition){
        NAME, unit ? unit->value : NULL,
        .definition.formula = formula_variable(&model->formulas, VARIABLE_T)};
    model->times_vary = true;
    struct forest forest;
    const formula *copies =
        model_bind(model, (struct binding_values){.time = NAN}, &forest, reader->arena);
    if (copies)
        *timing = timing_bind(*timing, &forest, copies);
    return copies != NULL;
}

// A periodic run ends one period after its start.
static bool read_period(struct reader *reader, struct entry *period) {
    struct model *model = reader->model;
    struct timing *timing = &reader->options->timing;
    timing->end = entry_quantity(reader, period);
    if (reader_failed(reader) ||
        (!isnan(timing->end.value) && !quantity_is_positive(&timing->end, reader->error)))
        return false;
    model->symbols.period = timing->end.formula;
    timing->end.formula =
        formula_binary(&model->formulas, OP_ADD, timing->start.formula, timing->end.formula);
    timing->end.value += timing->start.value;
    note_coupling(reader, period->origin);
    return true;
}

static bool read_span(struct reader *reader) {
    struct timing *timing = &reader->options->timing;
    struct section *time = unlabelled(reader, SECTION_TIME);
    struct entry *dt = section_find(time, "dt");
    struct entry *steps = section_find(time, "steps");
    bool is_periodic = reader->options->is_periodic;
    struct entry *end = section_find(time, is_periodic ? "period" : "end");
    if (!end && is_periodic)
        return refuse_entry(reader, section_find(time, "method"),
                            "this needs the period of the forcing. Add time.period");
    if (!end && section_find(time, "period"))
        return refuse_entry(reader, section_find(time, "period"),
                            "this goes with 'method = periodic'. Add that, or give time.end");
    if (!end && !(dt && steps))
        return refuse(reader->error, "%s: [time] needs end, or two of dt, steps and end. Add them",
                      reader->document->path);
    timing->start = entry_common(reader, take_entry(reader, time, "start"));
    if (!is_periodic)
        timing->end = entry_quantity(reader, end);
    else if (!read_period(reader, end))
        return false;
    if (timing->end.swept && !exclude(reader, steps, dt))
        return false;
    timing->steps = entry_common(reader, steps);
    timing->dt = entry_common(reader, dt);
    if (reader_failed(reader) ||
        (timing->end.swept && reader->model->fit.count == 0 && !let_times_vary(reader, dt)))
        return false;
    if (end && !is_periodic && timing_contradicts_itself(timing) && displace(steps, end, dt))
        *(end->value ? &timing->steps : &timing->end) = entry_common(reader, NULL);
    reader->options->step_origin = (dt ? timing->dt : timing->steps).origin;
    return !reader_failed(reader) && timing_span(timing, &reader->options->schedule, reader->error);
}

// The one schedule that the config gives. An override replaces the file's.
static struct entry *choose_cadence(struct reader *reader, enum cadence *cadence) {
    static const char *const NAMES[] = {[CADENCE_EVERY] = "every",
                                        [CADENCE_INTERVAL] = "interval",
                                        [CADENCE_COUNT] = "snapshots",
                                        [CADENCE_TIMES] = "times"};
    struct section *output = unlabelled(reader, SECTION_OUTPUT);
    struct entry *chosen = NULL;
    *cadence = CADENCE_COUNT;
    for (enum cadence each = CADENCE_EVERY; each <= CADENCE_TIMES; each++) {
        struct entry *entry = NAMES[each] ? section_find(output, NAMES[each]) : NULL;
        if (entry && chosen &&
            (entry->source == FROM_OVERRIDE) != (chosen->source == FROM_OVERRIDE))
            (entry->source == FROM_OVERRIDE ? chosen : entry)->value = NULL;
        else
            exclude(reader, entry, chosen);
        if (entry && entry->value) {
            chosen = entry;
            *cadence = each;
        }
    }
    struct entry *spacing = section_find(output, "spacing");
    if (spacing && spacing->source == FROM_FILE && *cadence != CADENCE_COUNT &&
        chosen->source == FROM_OVERRIDE)
        spacing->value = NULL;
    reader->options->has_default_snapshots = !chosen;
    // Snapshots would hold nothing, and one period is too short to be worth resuming.
    if (!chosen && reader->options->is_periodic && keeps_only_results(reader))
        document_resolve(reader->document, output, "snapshots", "1");
    return chosen ? chosen : take_entry(reader, output, "snapshots");
}

static bool read_cadence(struct reader *reader) {
    static const char *const SPACINGS[] = {"linear", "log", NULL};
    struct timing *timing = &reader->options->timing;
    struct entry *entry = choose_cadence(reader, &timing->cadence);
    if (reader_failed(reader))
        return false;
    if (timing->end.swept && reader->model->fit.count == 0 && timing->cadence != CADENCE_COUNT &&
        timing->cadence != CADENCE_EVERY)
        return refuse_entry(reader, entry,
                            "the end depends on a parameter that is varied, and there must be as "
                            "many rows for each value. "
                            "Give output.snapshots");
    if (timing->cadence == CADENCE_TIMES) {
        timing->pace = (struct quantity){.origin = entry->origin, .text = entry->value};
        timing->times = entry_range(reader, entry, &timing->time_count);
    } else {
        timing->pace = entry_common(reader, entry);
    }
    if (timing->cadence == CADENCE_COUNT &&
        entry_choice(reader, take_entry(reader, unlabelled(reader, SECTION_OUTPUT), "spacing"),
                     SPACINGS))
        timing->cadence = CADENCE_LOG;
    return !reader_failed(reader);
}

static bool read_method(struct reader *reader) {
    struct options *options = reader->options;
    struct section *time = unlabelled(reader, SECTION_TIME);
    const struct entry *method = take_entry(reader, time, "method");
    if (method)
        options->method = (struct quantity){.origin = method->origin, .text = method->value};
    struct entry *tolerance = section_find(time, "tolerance");
    if (options->schedule.fixed)
        return !tolerance || refuse_entry(reader, tolerance,
                                          "a tolerance is for steps that diff1d chooses. Remove "
                                          "it, or give time.end alone");
    options->time_tolerance_is_free = !tolerance;
    tolerance = take_entry(reader, time, "tolerance");
    options->tolerance = entry_number(reader, tolerance);
    return !reader_failed(reader) &&
           ((options->tolerance >= 1e-14 && options->tolerance < 1) ||
            refuse_entry(reader, tolerance, "give a number from 1e-14 to below 1"));
}

// An override of the method sets aside the file's keys that the new one has no use for.
static void set_aside(struct reader *reader, enum section_kind kind, const char *const *names) {
    const struct entry *method = section_find(unlabelled(reader, SECTION_TIME), "method");
    for (; method && method->source == FROM_OVERRIDE && *names; names++) {
        struct entry *entry = section_find(unlabelled(reader, kind), *names);
        if (entry && entry->source == FROM_FILE)
            entry->value = NULL;
    }
}

static bool read_steady(struct reader *reader) {
    struct section *time = unlabelled(reader, SECTION_TIME);
    set_aside(reader, SECTION_TIME,
              (const char *[]){"dt", "steps", "end", "period", "until", NULL});
    set_aside(reader, SECTION_OUTPUT,
              (const char *[]){"every", "interval", "times", "snapshots", "spacing", NULL});
    struct options *options = reader->options;
    options->is_steady = reader->model->symbols.is_steady = true;
    options->timing = (struct timing){entry_common(reader, take_entry(reader, time, "start")),
                                      .cadence = CADENCE_TIMES};
    return !reader_failed(reader) &&
           timing_span(&options->timing, &options->schedule, reader->error) && read_method(reader);
}

bool read_time(struct reader *reader) {
    struct options *options = reader->options;
    const struct entry *method = section_find(unlabelled(reader, SECTION_TIME), "method");
    options->is_periodic = method && strcasecmp(method->value, "periodic") == 0;
    set_aside(reader, SECTION_TIME,
              options->is_periodic ? (const char *[]){"end", "until", NULL}
                                   : (const char *[]){"period", NULL});
    bool is_read = method && strcasecmp(method->value, "steady") == 0
                       ? read_steady(reader)
                       : read_span(reader) && read_method(reader) && read_cadence(reader);
    return is_read && timing_snapshots(&options->timing, &options->schedule, reader->arena);
}

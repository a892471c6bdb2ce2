// [time], and the schedule in [output].
#include <float.h>
#include <strings.h>

#include "base/text.h"
#include "config/config.h"

static bool fix_step(struct reader *reader, struct entry *dt, struct entry *steps,
                     struct entry *end) {
    struct schedule *schedule = &reader->options->schedule;
    double count = (double)entry_count(reader, steps, 1);
    schedule->dt = dt ? entry_positive(reader, dt) : (schedule->end - schedule->start) / count;
    double reached = schedule->start + count * schedule->dt;
    if (reader_failed(reader))
        return false;
    if (dt && steps && end &&
        fabs(reached - schedule->end) >
            1e-9 * schedule->dt + 4 * DBL_EPSILON * (fabs(reached) + fabs(schedule->start))) {
        if (!displace(steps, end, dt))
            return refuse_entry(reader, end, "dt and steps make it %s. Remove one of the three",
                                number_text(reached).text);
        end = end->value ? end : NULL;
    }
    schedule->end = end ? schedule->end : reached;
    schedule->fixed = true;
    reader->options->step_origin = (dt ? dt : steps)->origin;
    double largest = fmax(fabs(schedule->start), fabs(schedule->end));
    if (!isfinite(schedule->end) || !(schedule->dt > 64 * DBL_EPSILON * largest))
        return refuse_entry(reader, dt ? dt : steps,
                            "double precision cannot tell steps of %g apart at t = %g. Use fewer "
                            "steps, or a start nearer 0",
                            schedule->dt, largest);
    return true;
}

static bool read_span(struct reader *reader) {
    struct schedule *schedule = &reader->options->schedule;
    struct section *time = unlabelled(reader, SECTION_TIME);
    struct entry *dt = section_find(time, "dt");
    struct entry *steps = section_find(time, "steps");
    struct entry *end = section_find(time, "end");
    if (!end && !(dt && steps))
        return refuse(reader->error, "%s: [time] needs end, or two of dt, steps and end. Add them",
                      reader->document->path);
    schedule->start = entry_number(reader, take_entry(reader, time, "start"));
    reader->allows_fitted = true;
    schedule->end = entry_number(reader, end);
    reader->allows_fitted = false;
    if (end && reader->swept && !reader_failed(reader)) {
        reader->model->fit.end = entry_quantity(reader, end);
        reader->model->fit.keeps_steps = steps != NULL;
        if (!exclude(reader, steps, dt))
            return false;
    }
    if (end && !(schedule_separates(schedule, schedule->start, schedule->end) &&
                 isnormal(schedule->end - schedule->start)))
        return refuse_entry(reader, end, "give a time after the start, which is %g",
                            schedule->start);
    return dt || steps ? fix_step(reader, dt, steps, end) : !reader_failed(reader);
}

static bool read_times(struct reader *reader, struct entry *times) {
    struct schedule *schedule = &reader->options->schedule;
    schedule->times = entry_range(reader, times, &schedule->time_count);
    for (int64_t i = 0; i < schedule->time_count && !reader_failed(reader); i++) {
        double time = schedule->times[i];
        if (i > 0 && time <= schedule->times[i - 1])
            refuse_entry(reader, times, "%g follows %g. List the times in increasing order", time,
                         schedule->times[i - 1]);
        else if (time < schedule->start || schedule_separates(schedule, schedule->end, time))
            refuse_entry(reader, times, "%g lies outside the run, from %g to %g. Remove it", time,
                         schedule->start, schedule->end);
    }
    return !reader_failed(reader);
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
    return chosen ? chosen : take_entry(reader, output, "snapshots");
}

static bool read_cadence(struct reader *reader) {
    static const char *const SPACINGS[] = {"linear", "log", NULL};
    struct schedule *schedule = &reader->options->schedule;
    struct entry *entry = choose_cadence(reader, &schedule->cadence);
    if (reader_failed(reader))
        return false;
    if (schedule->cadence == CADENCE_TIMES)
        return read_times(reader, entry);
    if (schedule->cadence == CADENCE_EVERY && !schedule->fixed)
        return refuse_entry(reader, entry,
                            "this needs a fixed step. Give time.dt, or use output.interval");
    if (schedule->cadence == CADENCE_INTERVAL)
        schedule->interval = entry_positive(reader, entry);
    else
        schedule->count = entry_count(reader, entry, 1);
    if (schedule->cadence == CADENCE_COUNT &&
        entry_choice(reader, take_entry(reader, unlabelled(reader, SECTION_OUTPUT), "spacing"),
                     SPACINGS))
        schedule->cadence = CADENCE_LOG;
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

// An override that asks for the steady state sets aside what the file says of the way there.
static bool read_steady(struct reader *reader) {
    static const struct {
        enum section_kind section;
        const char *name;
    } OF_TIME[] = {
        {SECTION_TIME, "dt"},      {SECTION_TIME, "steps"},       {SECTION_TIME, "end"},
        {SECTION_TIME, "until"},   {SECTION_OUTPUT, "every"},     {SECTION_OUTPUT, "interval"},
        {SECTION_OUTPUT, "times"}, {SECTION_OUTPUT, "snapshots"}, {SECTION_OUTPUT, "spacing"}};
    struct section *time = unlabelled(reader, SECTION_TIME);
    for (size_t i = 0; i < sizeof OF_TIME / sizeof *OF_TIME; i++) {
        struct entry *entry = section_find(unlabelled(reader, OF_TIME[i].section), OF_TIME[i].name);
        if (entry && entry->source == FROM_FILE &&
            section_find(time, "method")->source == FROM_OVERRIDE)
            entry->value = NULL;
    }
    double start = entry_number(reader, take_entry(reader, time, "start"));
    reader->options->is_steady = true;
    reader->options->schedule = (struct schedule){start, start + fmax(1, 0.5 * fabs(start)),
                                                  .cadence = CADENCE_TIMES, .rows = 2};
    return read_method(reader);
}

bool read_time(struct reader *reader) {
    const struct entry *method = section_find(unlabelled(reader, SECTION_TIME), "method");
    if (method && strcasecmp(method->value, "steady") == 0)
        return read_steady(reader);
    return read_span(reader) && read_method(reader) && read_cadence(reader) &&
           schedule_complete(&reader->options->schedule, reader->document->arena);
}

#include "model/timing.h"

#include <float.h>

#include "base/text.h"
#include "model/model.h"

struct timing timing_bind(struct timing timing, const struct forest *forest,
                          const formula *copies) {
    struct quantity *all[] = {&timing.start, &timing.end,  &timing.dt,
                              &timing.steps, &timing.pace, NULL};
    for (struct quantity **each = all; *each; each++)
        if ((*each)->formula)
            (*each)->value = formula_value(forest, copies[(*each)->formula]);
    return timing;
}

static double end_of_steps(const struct timing *timing) {
    return timing->start.value + round(timing->steps.value) * timing->dt.value;
}

bool timing_contradicts_itself(const struct timing *timing) {
    double reached = end_of_steps(timing);
    return timing->dt.formula && timing->steps.formula && timing->end.formula &&
           fabs(reached - timing->end.value) >
               1e-9 * timing->dt.value +
                   4 * DBL_EPSILON * (fabs(reached) + fabs(timing->start.value));
}

static bool fix_step(const struct timing *timing, struct schedule *schedule, struct error *error) {
    double count = (double)quantity_count(&timing->steps, 1, error);
    if (failed(error) || !quantity_is_positive(&timing->dt, error))
        return false;
    if (timing_contradicts_itself(timing))
        return refuse_quantity(error, &timing->end,
                               "dt and steps make it %s. Remove one of the three",
                               number_text(end_of_steps(timing)).text);
    schedule->fixed = true;
    schedule->end = timing->end.formula ? timing->end.value : end_of_steps(timing);
    schedule->dt =
        timing->dt.formula ? timing->dt.value : (schedule->end - schedule->start) / count;
    double largest = fmax(fabs(schedule->start), fabs(schedule->end));
    return (isfinite(schedule->end) && schedule->dt > 64 * DBL_EPSILON * largest) ||
           refuse_quantity(error, timing->dt.formula ? &timing->dt : &timing->steps,
                           "double precision cannot tell steps of %g apart at t = %g. Use fewer "
                           "steps, or a start nearer 0",
                           schedule->dt, largest);
}

bool timing_span(const struct timing *timing, struct schedule *schedule, struct error *error) {
    double start = timing->start.value;
    double end = timing->end.formula ? timing->end.value : start + fmax(1, 0.5 * fabs(start));
    *schedule = (struct schedule){start, end, .cadence = CADENCE_TIMES};
    if (!quantity_is_finite(&timing->start, error) || !quantity_is_finite(&timing->end, error))
        return false;
    if (timing->end.formula && !(schedule_separates(schedule, start, end) && isnormal(end - start)))
        return refuse_quantity(error, &timing->end, "give a time after the start, which is %g",
                               start);
    return !(timing->dt.formula || timing->steps.formula) || fix_step(timing, schedule, error);
}

static bool copy_times(const struct timing *timing, struct schedule *schedule,
                       struct arena *arena) {
    schedule->time_count = timing->time_count;
    schedule->times = arena_array(arena, (size_t)timing->time_count, sizeof *schedule->times);
    for (int64_t i = 0; schedule->times && i < timing->time_count; i++) {
        double time = schedule->times[i] = timing->times[i];
        if (i > 0 && time <= timing->times[i - 1])
            return refuse_quantity(arena->error, &timing->pace,
                                   "%g follows %g. List the times in increasing order", time,
                                   timing->times[i - 1]);
        if (time < schedule->start || schedule_separates(schedule, schedule->end, time))
            return refuse_quantity(arena->error, &timing->pace,
                                   "%g lies outside the run, from %g to %g. Remove it", time,
                                   schedule->start, schedule->end);
    }
    return !failed(arena->error);
}

bool timing_snapshots(const struct timing *timing, struct schedule *schedule, struct arena *arena) {
    const struct quantity *pace = &timing->pace;
    schedule->cadence = timing->cadence;
    if (timing->cadence == CADENCE_EVERY && !schedule->fixed)
        return refuse_quantity(arena->error, pace,
                               "this needs a fixed step. Give time.dt, or use output.interval");
    if (timing->cadence == CADENCE_TIMES)
        copy_times(timing, schedule, arena);
    else if (timing->cadence != CADENCE_INTERVAL)
        schedule->count = quantity_count(pace, 1, arena->error);
    else if (quantity_is_finite(pace, arena->error) && quantity_is_positive(pace, arena->error))
        schedule->interval = pace->value;
    return !failed(arena->error) && schedule_complete(schedule, arena);
}

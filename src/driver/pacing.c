#include "driver/pacing.h"

#include "numerics/implicit/features.h"

// A look aims at so many implicit steps. With several times as many it has met something new.
enum { STEPS_IN_LOOK = 2, MOST_STEPS_IN_LOOK = 12 };

// The most that the field may change in a look, as a part of its range.
static const double LARGEST_CHANGE = 0.5;

// What is rough in a formula counts from this part of its size on.
static const double ROUGHNESS = 1e-6;

static const struct stepping *stepping_of(const struct pacer *pacer) {
    return &pacer->scout->simulation->plan.stepping;
}

static bool is_implicit(const struct pacer *pacer) {
    return stepping_of(pacer)->method->control != NULL;
}

static bool heeds_formulas(const struct pacer *pacer) {
    return !is_implicit(pacer) && pacer->scout->system->outline.on_time;
}

static struct enclosure enclose(const struct pacer *pacer, int which, double from, double to) {
    const struct member_state *kept = scout_kept_state(pacer->scout);
    struct functions functions = system_functions(pacer->scout->system, NULL);
    struct box box = {{system_body(pacer->scout->system), {kept->lowest, kept->highest}}, {0}};
    box_move(&box, VARIABLE_T, from, to);
    return function_variables(&functions, which) & OF_T ? appraise(&functions, which, &box).value
                                                        : enclose_number(0);
}

static bool is_rough(const struct pacer *pacer, double from, double to) {
    for (int which = 0; which < FUNCTION_COUNT; which++)
        if (enclose(pacer, which, from, to).rough > ROUGHNESS * pacer->sizes[which])
            return true;
    return false;
}

void pacer_open(struct pacer *pacer, struct scout *scout) {
    const struct stepping *stepping = &scout->simulation->plan.stepping;
    struct bounds run = scout->system->time;
    *pacer = (struct pacer){scout, .longest = schedule_longest_gap(&stepping->schedule),
                            .dt = stepping->method->is_exact ? 0 : stepping->schedule.dt};
    pacer->shortest =
        fmax(pacer->dt, fmin(scout_kept_state(scout)->stable_step, 1e-3 * pacer->longest));
    for (int which = 0; heeds_formulas(pacer) && which < FUNCTION_COUNT; which++) {
        struct enclosure whole = enclose(pacer, which, run.low, run.high);
        pacer->sizes[which] = finite_or_zero(largest_size(&whole));
    }
}

double pacer_limit(const struct pacer *pacer, double from, double to) {
    const struct schedule *schedule = &stepping_of(pacer)->schedule;
    to = fmin(to, from + pacer->longest);
    if (heeds_formulas(pacer)) {
        struct functions functions = system_functions(pacer->scout->system, NULL);
        to = fmax(next_breakpoint(&functions, from, to), fmin(to, from + pacer->dt));
        double margin = 8 * rounding_margin(from, to);
        while (pacer->dt > 0 && to - from > 4 * pacer->dt &&
               is_rough(pacer, from + margin, to - margin))
            to = from + 0.5 * (to - from);
    }
    if (pacer->dt == 0)
        return to;
    int64_t step = schedule_locate(schedule, to).step;
    return step > schedule_locate(schedule, from).step
               ? fmin(schedule->end, schedule->start + (double)step * pacer->dt)
               : to;
}

bool pacer_went_too_far(const struct pacer *pacer, double length) {
    const struct scout *scout = pacer->scout;
    const struct system *system = scout->system;
    if (length <= 2 * pacer->dt || (!is_implicit(pacer) && length <= 2 * pacer->shortest))
        return false;
    if (is_implicit(pacer))
        return scout->found.controller.steps - scout_kept_state(scout)->controller.steps >
               MOST_STEPS_IN_LOOK;
    struct bounds range = {INFINITY, -INFINITY};
    double change = 0;
    for (int64_t i = 0; i < system->stencil.points; i++) {
        double after = ((const double *)scout->field)[i];
        range = bounds_with(range, (struct bounds){after, after});
        change = greater(change, fabs(after - ((const double *)scout_kept_field(scout))[i]));
    }
    return change > LARGEST_CHANGE * fmax(range.high - range.low,
                                          scout->found.highest - scout->found.lowest) +
                        1e-6 * fabs(range.high);
}

bool pacer_accept(const struct pacer *pacer, double *length) {
    struct scout *scout = pacer->scout;
    const struct stepping *stepping = stepping_of(pacer);
    if (pacer->dt == 0 || !schedule_locate(&stepping->schedule, scout->time).inside)
        scout_keep(scout);
    if (is_implicit(pacer))
        *length =
            fmin(*length,
                 STEPS_IN_LOOK * (pacer->dt > 0 ? pacer->dt : scout->found.controller.next_step));
    double reach = fmax(pacer->dt, 64 * rounding_margin(scout->time, scout->time));
    bool jumps = heeds_formulas(pacer) && is_rough(pacer, scout->time - reach, scout->time + reach);
    *length = jumps ? fmin(*length, pacer->shortest) : *length;
    return jumps;
}

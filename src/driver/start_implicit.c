#include "driver/start_implicit.h"

#include <string.h>

#include "backend/cpu/implicit.h"
#include "diagnostics/failure.h"
#include "discretize/operator/decay.h"
#include "discretize/operator/forcing.h"

// An enthalpy counts from wherever the earlier run had its zero.
static void take_up_totals(const struct system *system, const double *series, double *vector) {
    const struct discrete_operator *op = system->op;
    int64_t points = system->mesh.points;
    struct end_totals *ends = (struct end_totals *)(vector + checkpoint_layout(op, points).ends);
    for (int f = 0; f < op->field_count; f++) {
        const double *own = series + field_series(system->model, f, 0);
        double *enthalpy = vector + checkpoint_kept(op, points, f);
        double lack = own[SERIES_TOTAL];
        for (int side = LEFT; side <= RIGHT; side++)
            ends[2 * f + side].uptake = own[SERIES_UPTAKE + side];
        for (int64_t i = 0; op->fields[f].enthalpy && i < points; i++)
            lack -= cell_at(system->member, i).volume * enthalpy[i];
        for (int64_t i = 0; op->fields[f].enthalpy && i < points; i++)
            enthalpy[i] += lack / system->member->volume;
    }
}

static void anticipate_forcing(const struct system *system, const struct schedule *schedule,
                               struct history *history) {
    if (unknown_count(system->op) > 1 || system->op->is_constrained || !system->op->on_time ||
        system->op->is_harmonic)
        return;
    double range = forcing_range(system, schedule, history->low);
    if (history->high - history->low <= LEAST_RANGE * range)
        history->least_range = range;
}

bool start_implicit(const struct stepping *stepping, struct system *system,
                    const struct initial_source *sources, const struct stored_row *from,
                    double *vector, struct member_state *member) {
    const struct schedule *schedule = system_schedule(system, &stepping->schedule);
    const struct discrete_operator *op = system->op;
    const struct checkpoint_layout layout = checkpoint_layout(op, system->mesh.points);
    struct step_control control = stepping->method->control(stepping);
    fit_control_to(system, &control);
    struct controller *controller = (struct controller *)(vector + layout.controller);
    struct history *histories = (struct history *)(vector + layout.histories);
    double t = from ? schedule_time(schedule, from->row) : control.start;
    double interval =
        schedule_time(schedule, min64((from ? from->row : 0) + 1, schedule->rows - 1)) -
        schedule_time(schedule, from ? from->row : 0);
    if (!operator_start(
            system, sources,
            from ? from->series + field_series(system->model, op->field_count, 0) : NULL, vector))
        return false;
    decay_plan(system, control.tolerance, histories);
    *controller = (struct controller){.t = t, .last_row = t, .horizon = INFINITY};
    if (from) {
        controller->whole_steps = (double)schedule_locate(schedule, t).step;
        controller->steps = from->series[SERIES_STEPS];
        take_up_totals(system, from->series, vector);
    }

    struct beginning beginning = {
        {t,
         control.fixed || from ? t : t + (schedule_just_after_start(schedule) - schedule->start)},
        .first_snapshot = t + interval};
    if (!implicit_begin(system, &control, vector, &beginning))
        return false;
    const struct fault *fault = &beginning.fault;
    if (fault->kind != FAULT_NONE)
        return failure_refuse_start(
            system, fault,
            fault->unknown < op->field_count
                ? vector[fault->unknown * system->mesh.points + fault->point]
                : vector[layout.states + fault->unknown - op->field_count]);
    if (!control.fixed)
        anticipate_forcing(system, schedule, histories);
    if (keeps_origin(op))
        memcpy(vector + layout.size, vector, (size_t)layout.size * sizeof *vector);
    *member = (struct member_state){.steps = controller->steps,
                                    .has_snapshot = from != NULL,
                                    .lowest = histories->low,
                                    .highest = histories->high,
                                    .stable_step = beginning.shortest_time};
    return true;
}

// A field that is still flat takes its scale from forcing that may lie beyond the earlier end.
void continue_implicit(const struct stepping *stepping, const struct system *system,
                       double *vector) {
    const struct checkpoint_layout layout = checkpoint_layout(system->op, system->mesh.points);
    struct history *history = (struct history *)(vector + layout.histories);
    if (stepping->method->control(stepping).fixed || history->low != history->high)
        return;
    anticipate_forcing(system, system_schedule(system, &stepping->schedule), history);
    if (keeps_origin(system->op))
        ((struct history *)(vector + layout.size + layout.histories))->least_range =
            history->least_range;
}

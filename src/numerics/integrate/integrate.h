// Takes one member through the rows of a request: control.h chooses the steps, snapshots come from
// their dense output, and events are roots on that.
//
// The tuned solver and the reference both compile this file. Each first defines struct solver and
// what is done with one: dense_output.h and constant_steps.h, or backend/reference/solver.h.
#pragma once

#include "numerics/integrate/features.h"
#include "numerics/integrate/impulses.h"
#include "numerics/integrate/protocol.h"
#include "numerics/integrate/roots.h"
#include "numerics/measures/tallies.h"
#include "numerics/operator/motion.h"
#include "numerics/reductions.h"

// The inputs' ranges at the stages are widened by this part on each side, and by the second part of
// their size, before they may rule out an event in a step.
#define SCREENING_MARGIN 0.25
#define SCREENING_ERROR 1e-4

// An event's time is taken from a step with at most this factor on its tolerance.
#define MAX_FACTOR_AT_EVENT 10

// One member's part of a request.
struct row_writer {
    const struct row_request *request;
    int member; // Within the batch.
    struct kernel_state *state;
};

PORTABLE struct conditions conditions_of(struct integration *run) {
    const struct discrete_operator *op = operator_of(run);
    struct conditions conditions = {functions_from(run->functions, op->first_condition),
                                    op->event_count,
                                    state_variable(op->field_count, 0) - VARIABLE_COUNT,
                                    operator_inputs(op),
                                    run->control->start,
                                    run->events,
                                    ROOT_RESOLUTION};
    return conditions;
}

// The first breakpoint in t of any function, or `to`. Fixed steps land only on the times at which
// an end is taken or released.
OUT_OF_LINE double find_breakpoint(const struct integration *run, double from, double to) {
    const struct discrete_operator *op = operator_of(run);
    struct variation others[OTHER_ROOM];
    for (int i = 0; i < 2 * op->field_count + operator_inputs(op); i++)
        others[i] = fixed_at(NAN); // Only operations on t alone matter.
    EACH_UNKNOWN(run, unknown) {
        int breaks = op->tables[unknown].has_breakpoints;
        const struct functions functions = table_of(run, unknown, others);
        ROLLED
        for (int which = run->control->fixed ? FUNCTION_HELD : 0; breaks >> which; which++)
            if (breaks >> which & 1)
                to = first_breakpoint(&functions, which, from, to);
    }
    return to;
}

// An error fades only until an end is taken or released.
PORTABLE struct trial_step propose_step(const struct integration *run, struct instant goal) {
    struct trial_step trial = control_propose(run->control, &run->controller, goal);
    if (!operator_of(run)->on_time)
        return trial;
    double needed = trial.to + (operator_of(run)->errors_fade ? greater(0, trial.ahead) : 0);
    double breakpoint = find_breakpoint(run, trial.from, needed);
    trial.meets_breakpoint = breakpoint < trial.to;
    control_shorten(&trial, breakpoint);
    trial.ahead = lesser(trial.ahead, breakpoint - trial.to);
    return trial;
}

GROUP_CODE struct instant next_instant(const struct row_writer *writer) {
    return writer->request->times[writer->state->next_row - writer->request->rows.first];
}

// All the inputs at a time that has been observed. A measure may use those before it.
STEP_CODE void measure_all(struct solver *solver, double t, double values[INPUT_ROOM]) {
    const struct discrete_operator *op = operator_of(integration_of(solver));
    measure_inputs(solver, values);
    EACH_OF(j, op->measure_count > 0 ? op->watched_count : 0) {
        int measure = -1 - op->watched_series[j];
        if (measure >= 0 && !is_over_time(op->measure_kinds[measure]))
            values[op->state_count + j] = measure_over_body(solver, measure, t, values);
    }
}

// Adds a step to some tallies, up to a time within it. It moves what is observed. A crossing may
// come or go within the step, and moves fastest just then. So the pieces shrink toward that time.
STEP_CODE void tally_step(struct solver *solver, const struct trial_step *trial, double until,
                          struct tally *tallies) {
    const double FINEST = 0x1p-30;
    const struct bounds whole = {trial->from, until};
    double samples[LOBATTO_POINTS][INPUT_ROOM];
    struct path_piece piece = {0, 1, 0, 0};
    ROLLED
    while (until > trial->from && piece.from < 1) {
        struct bounds time = {part_way(whole, piece.from),
                              part_way(whole, piece.from + piece.width)};
        ROLLED
        for (int n = 0; n < LOBATTO_POINTS; n++) {
            double t = part_way(time, lobatto_place(n));
            observe(solver, trial, t);
            measure_all(solver, time_inside(trial, t), samples[n]);
        }
        if (piece.width > FINEST && comes_or_goes(operator_of(integration_of(solver)), samples)) {
            piece.width /= 2;
            continue;
        }
        tallies_add(integration_of(solver), time, samples, tallies);
        pass_piece(&piece);
    }
}

// Writes the measures, last of all in a row. Only the row at the end of the run needs the tallies.
STEP_CODE void write_measures(struct solver *solver, const struct trial_step *trial, double t,
                              double *measures) {
    const struct integration *run = integration_of(solver);
    const struct discrete_operator *op = operator_of(run);
    double values[INPUT_ROOM];
    struct tally tallies[WATCHED_ROOM];
    measure_all(solver, time_inside(trial, t), values);
    copy_doubles(tallies, run->tallies, op->measure_count * DOUBLES_IN(struct tally));
    if (op->has_tallies && has_happened(run->control->end, t))
        tally_step(solver, trial, t, tallies);
    EACH_OF(j, solver_leads(solver) ? op->watched_count : 0) {
        int measure = -1 - op->watched_series[j];
        if (measure >= 0)
            measures[measure] = is_over_time(op->measure_kinds[measure])
                                    ? tally_value(op->measure_kinds[measure], tallies[measure])
                                    : values[op->state_count + j];
    }
}

// Writes the next row. It has the series and the fields at a time that the solver has observed in
// this step, or with no step the fault.
GROUP_CODE void write_row(struct solver *solver, const struct row_writer *writer,
                          const struct trial_step *trial, double t) {
    const struct integration *run = integration_of(solver);
    const struct discrete_operator *op = operator_of(run);
    bool observed = trial != 0;
    double steps = run->controller.steps + (observed && trial->kind != NO_STEP);
    const struct row_request *request = writer->request;
    int64_t cell =
        (writer->state->next_row++ - request->rows.first) * request->members + writer->member;
    writer->state->steps = greater(writer->state->steps, steps);
    if (!request->reports)
        return;
    struct report *report = (struct report *)(request->reports + cell * request->report_bytes);
    double *series = report_series(report, op->event_count);
    double roughness = 0;
    EACH_OF(f, observed ? op->field_count : 0) {
        write_series(solver, f, request->contents.wanted[f], series);
        series += reported_before(request->contents.wanted[f], series_per_field(op->probe_count));
        if (request->contents.has_roughness)
            roughness += roughness_of(largest_bend(solver, f), run->scales[f].range.low,
                                      run->scales[f].range.high);
        if (request->values[f])
            write_field(solver, f, request->values[f] + cell * request->values_bytes,
                        request->value_bytes);
    }
    EACH_OF(k, observed && solver_leads(solver) ? op->state_count : 0)
        series[k] = observed_state(solver, k);
    if (observed && op->measure_count > 0)
        write_measures(solver, trial, t, series + op->state_count);
    if (!solver_leads(solver))
        return;
    const struct report head = {steps, (float)roughness, !observed};
    *report = head;
    if (!observed)
        *report_fault(report, op->event_count) = writer->state->fault;
    for (int k = 0; k < op->event_count; k++)
        report_events(report)[k] =
            k >= op->protocol + PROTOCOL_STAGE || has_happened(run->events[k], t) ? run->events[k]
                                                                                  : INFINITY;
}

// Whether a condition may hold during the step, as far as its stages show.
GROUP_CODE bool may_have_event(struct solver *solver, const struct conditions *conditions,
                               const struct trial_step *trial) {
    const struct discrete_operator *op = operator_of(integration_of(solver));
    struct bounds ranges[INPUT_ROOM];
    if (trial->kind == NO_STEP)
        return true;
    for (int i = 0; i < conditions->inputs; i++) {
        ranges[i] = widened(input_range(solver, i), SCREENING_MARGIN);
        if (op->measure_count > 0 && i >= op->state_count &&
            op->watched_series[i - op->state_count] < 0) // The stages do not measure it.
            ranges[i] = bounds_between(-UNBOUNDED, UNBOUNDED);
        double error = SCREENING_ERROR * greater(-ranges[i].low, ranges[i].high);
        ranges[i].low -= ranges[i].low < ranges[i].high ? error : 0;
        ranges[i].high += ranges[i].low < ranges[i].high ? error : 0;
    }
    return may_hold(conditions, bounds_between(trial->from, trial->to), ranges);
}

// The errors of looser steps fade by the next snapshot, but may not have by an event long before
// it. The member then starts again, and takes no such steps from that time on.
GROUP_CODE void start_again_for_event(struct solver *solver, double t) {
    struct integration *run = integration_of(solver);
    double steps = run->controller.steps;
    start_again(solver,
                run->vector + checkpoint_layout(operator_of(run), run->member->points).size);
    run->controller.horizon = t;
    run->controller.steps = steps;
}

// What the samples of a step have shown.
struct step_outcome {
    double end;                // An event that changes the equations ends the step.
    bool is_cut;               // There is such an event.
    unsigned long long events; // Those that lie in the step.
};

// Looks for events in a step that has been solved, and then writes the rows that lie in it. All
// samples go through one call of observe(), so that a GPU's kernel has one copy of it.
STEP_CODE struct step_outcome sample_step(struct solver *solver, const struct row_writer *writer,
                                          const struct trial_step *trial, bool searches) {
    struct integration *run = integration_of(solver);
    const struct discrete_operator *op = operator_of(run);
    const struct conditions conditions = conditions_of(run);
    struct step_outcome outcome = {trial->to, false, 0};
    struct root_search search;
    if (searches)
        root_begin(&search, trial->from, trial->to, trial->to);
    ROLLED
    for (bool is_due = trial->kind == NO_STEP;;) {
        double t = trial->from;
        if (searches)
            t = root_next_time(&search);
        else if (!is_due && writer->state->next_row < writer->request->rows.end)
            t = next_instant(writer).time;
        // A row at the end of the step waits until the ends are held as they are from then on.
        if (!searches && !is_due &&
            (trial->kind == NO_STEP || run->control->lands ||
             writer->state->next_row == writer->request->rows.end ||
             t >= outcome.end - time_resolution(t)))
            return outcome;

        observe(solver, trial, t);
        if (op->event_count == 0 || !searches) {
            write_row(solver, writer, trial, t);
            control_note_row(&run->controller, t);
            is_due = false;
            continue;
        }

        double values[INPUT_ROOM];
        measure_all(solver, time_inside(trial, t), values);
        EACH_OF(i, conditions.inputs)
            search.samples[search.count][i] = values[i];
        enum root_progress progress = root_add(&search, &conditions);
        searches = progress != ROOT_NONE;
        if (progress != ROOT_FOUND)
            continue;
        unsigned long long found = root_record(&search, &conditions);
        outcome.events |= found;
        for (int k = 0; k < op->event_count; k++)
            outcome.is_cut |= (found >> k & 1) && op->switches[k];
        outcome.end = outcome.is_cut ? search.from : outcome.end;
        is_due &= !outcome.is_cut;
        searches = !outcome.is_cut && search.from < trial->to && has_pending_events(&conditions);
        root_begin(&search, search.from, trial->to, trial->to);
    }
}

GROUP_CODE bool has_ended(const struct integration *run) {
    return operator_of(run)->until >= 0 && run->events[operator_of(run)->until] < INFINITY;
}

// Takes whole steps with a constant matrix toward a snapshot, or one that is split. Returns their
// number.
GROUP_CODE int64_t advance_constant(struct solver *solver, struct trial_step *trial,
                                    struct instant goal, int64_t most) {
    struct integration *run = integration_of(solver);
    struct controller *controller = &run->controller;
    int64_t count = trial->duration == run->control->dt
                        ? max64(1, min64(most, goal.step - (int64_t)controller->whole_steps))
                        : 1;
    take_constant_steps(solver, trial->duration, count);
    controller->whole_steps += (double)(count - 1);
    controller->steps += (double)(count - 1);
    trial->to = count > 1 ? whole_step_end(run->control, controller->whole_steps + 1) : trial->to;
    control_accept(run->control, trial, trial->to, controller);
    return count;
}

// A run that fails while a layer is thinner than this part of its start has failed for that reason.
#define SUSPECT_PART 1e-4

// Says where a fault lies on a mesh that moves.
OUT_OF_LINE void place_on_moving_mesh(const struct integration *run, struct fault *fault) {
    int64_t thin = find_thin_layer(run->member, run->states, SUSPECT_PART);
    if (fault->kind == FAULT_DIVERGED && thin >= 0) {
        fault->kind = FAULT_VANISHED;
        fault->point = thin;
    }
    fault->x =
        (float)moved_position(run->member, run->states, cell_at(run->member, fault->point).x);
}

GROUP_CODE void complete_fault(struct solver *solver, struct fault *fault) {
    if (fault->kind == FAULT_DIVERGED)
        locate_fault(solver, fault);
    if (operator_of(integration_of(solver))->moves)
        place_on_moving_mesh(integration_of(solver), fault);
}

// A step that is rejected so often has probably begun on a jump that nothing has announced.
enum { REJECTIONS_AT_JUMP = 3 };

// Judges a regular step. False unless it is accepted.
GROUP_CODE bool judge_step(struct solver *solver, struct trial_step *trial, bool solved,
                           struct fault *fault) {
    struct integration *run = integration_of(solver);
    bool rough_in_unknowns =
        variables_of(run, trial->rough_function / TABLE_SIZE, trial->rough_function % TABLE_SIZE) &
        (OF_U | OF_OTHERS);
    enum verdict verdict = control_judge(run->control, run->member->points, trial, solved,
                                         rough_in_unknowns, &run->controller, fault);
    if (verdict == GIVE_UP)
        complete_fault(solver, fault);
    if (operator_of(run)->is_constrained && run->controller.rejections == REJECTIONS_AT_JUMP &&
        run->controller.consistent != trial->from)
        run->controller.impulses = IMPULSES_AFTER_JUMP;
    // A stage beside a singularity in t says nothing of how far an unknown will move.
    if (verdict == RETRY && solved &&
        (rough_in_unknowns || !is_large(run->control, trial->sampling_error)))
        update_histories(run, false);
    return verdict == ACCEPT;
}

// Keeps the result of a step in which no time passes.
GROUP_CODE void accept_at_once(struct solver *solver, const struct trial_step *trial) {
    struct integration *run = integration_of(solver);
    accept_step(solver, trial, trial->to);
    update_histories(run, true);
    run->controller.has_history = trial->kind == STEADY_STEP;
}

// Judges an impulse of a constrained problem. What the first leaves in some states is no value of
// theirs, but the jump over its duration.
GROUP_CODE void finish_impulse(struct solver *solver, const struct trial_step *trial, bool solved,
                               struct fault *fault) {
    struct integration *run = integration_of(solver);
    if (solved) {
        accept_step(solver, trial, trial->to);
        run->controller.has_history = true;
    }
    if (solved && run->controller.impulses == 1)
        update_histories(run, true);
    if (control_judge_impulse(run->control, trial, solved, &run->controller))
        return;
    struct fault diverged = {trial->from, 0, FAULT_DIVERGED, OBSTACLE_CONSTRAINT, -1, 0, 0};
    *fault = trial->invalid.kind != FAULT_NONE ? trial->invalid : diverged;
    fault->time = trial->from;
    complete_fault(solver, fault);
}

// After a step that an event or a breakpoint may have ended.
GROUP_CODE void pass_jump(struct solver *solver, const struct trial_step *trial,
                          struct step_outcome outcome, struct fault *fault) {
    struct integration *run = integration_of(solver);
    const struct discrete_operator *op = operator_of(run);
    if (op->is_constrained && (outcome.is_cut || trial->meets_breakpoint))
        run->controller.impulses = IMPULSES_AFTER_JUMP;
    if (op->stage_count == 0 ||
        protocol_advance(run, solver_leads(solver), outcome.end > trial->from))
        return;
    struct fault stuck = {outcome.end, 0, FAULT_STUCK, NO_OBSTACLE, -1, 0, 0};
    *fault = stuck;
}

// Writes a step's rows and keeps its result. If a later request may want a row within it, it keeps
// its start instead, and that request takes the step again.
GROUP_CODE void finish_step(struct solver *solver, const struct row_writer *writer,
                            const struct trial_step *trial) {
    struct integration *run = integration_of(solver);
    const struct conditions conditions = conditions_of(run);
    bool searches = operator_of(run)->event_count > 0 && has_pending_events(&conditions) &&
                    may_have_event(solver, &conditions, trial);
    if (searches && trial->tolerance_factor > MAX_FACTOR_AT_EVENT) {
        start_again_for_event(solver, trial->from);
        return;
    }
    bool is_last = has_ended(run);
    struct step_outcome outcome = sample_step(solver, writer, trial, searches);
    if (trial->kind == NO_STEP) {
        writer->state->fault.kind = is_last && !outcome.is_cut ? MEMBER_ENDED : FAULT_NONE;
        pass_jump(solver, trial, outcome, &writer->state->fault);
        return;
    }
    double next_time = writer->request->next_time;
    if (writer->state->next_row == writer->request->rows.end &&
        next_time < outcome.end - time_resolution(next_time)) {
        for (int k = 0; k < conditions.count; k++)
            run->events[k] = outcome.events >> k & 1 ? INFINITY : run->events[k];
        return;
    }
    if (operator_of(run)->has_tallies && writer->request->reports)
        tally_step(solver, trial, outcome.end, run->tallies);
    accept_step(solver, trial, outcome.end);
    update_histories(run, true);
    control_accept(run->control, trial, outcome.end, &run->controller);
    pass_jump(solver, trial, outcome, &writer->state->fault);
}

// The next thing to do toward a snapshot.
GROUP_CODE struct trial_step next_step(struct solver *solver, const struct row_writer *writer) {
    const struct integration *run = integration_of(solver);
    struct instant goal = next_instant(writer);
    struct trial_step trial = step_at(NO_STEP, goal.time);
    if (operator_of(run)->is_steady && writer->request->steady_step > 0) {
        trial.kind = STEADY_STEP;
        trial.duration = writer->request->steady_step;
    } else if (!control_has_reached(run->control, &run->controller, goal)) {
        trial = has_ended(run) ? step_at(NO_STEP, run->controller.t) : propose_step(run, goal);
    }
    return trial;
}

// The step that is wanted, unless something must jump first.
PORTABLE struct trial_step step_to_try(struct solver *solver, struct trial_step wanted) {
    struct integration *run = integration_of(solver);
    const struct discrete_operator *op = operator_of(run);
    struct controller *controller = &run->controller;
    if (!op->is_constrained) {
        double t = time_inside(&wanted, wanted.from);
        return op->ends_switch && hold_ends(solver, t) && controller->consistent != t
                   ? step_at(IMPULSE, t)
                   : wanted;
    }
    if (op->ends_switch && controller->impulses == 0 &&
        hold_ends(solver, time_inside(&wanted, wanted.from)) &&
        controller->consistent != controller->t)
        controller->impulses = IMPULSES_AFTER_JUMP;
    if (controller->impulses == 0 || has_ended(run))
        return wanted;
    struct trial_step impulse = control_impulse(run->control, controller);
    if (op->ends_switch)
        hold_ends(solver, impulse.to);
    return impulse;
}

// Judges a step that has been tried in place of the one that was `wanted`, and keeps it if it
// passes.
GROUP_CODE void conclude_step(struct solver *solver, const struct row_writer *writer,
                              struct trial_step wanted, struct trial_step *trial, bool solved) {
    struct integration *run = integration_of(solver);
    struct kernel_state *state = writer->state;
    if (trial->kind == IMPULSE && operator_of(run)->is_constrained) {
        finish_impulse(solver, trial, solved, &state->fault);
    } else if (trial->kind == IMPULSE && !solved && wanted.kind == REGULAR_STEP) {
        wanted.invalid = trial->invalid;
        judge_step(solver, &wanted, false, &state->fault);
    } else if (trial->kind == IMPULSE || trial->kind == STEADY_STEP) {
        if (solved)
            accept_at_once(solver, trial);
        run->controller.consistent = trial->to;
        run->controller.is_steady = solved && trial->kind == STEADY_STEP;
        state->next_row += trial->kind == STEADY_STEP;
    } else if (trial->kind == NO_STEP || judge_step(solver, trial, solved, &state->fault)) {
        finish_step(solver, writer, trial);
    }
}

// Goes on until the rows are written, or so many steps have been tried. After a fault, or the event
// that ends the run, the rows have only that. Returns how many of those steps are left.
GROUP_CODE int64_t integrate_rows(struct solver *solver, const struct row_writer *writer,
                                  int64_t most_steps) {
    struct integration *run = integration_of(solver);
    struct kernel_state *state = writer->state;
    ROLLED
    while (request_is_open(writer->request, state) && most_steps > 0) {
#ifdef KNOWN_LENGTH
        group_keep_pace(solver->group);
#endif
        if (state->fault.kind != FAULT_NONE) {
            write_row(solver, writer, 0, INFINITY);
            continue;
        }
        struct trial_step wanted = next_step(solver, writer);
        struct trial_step trial = step_to_try(solver, wanted);
        bool solved = try_step(solver, &trial);
        most_steps--;

        if (takes_constant_steps(solver) && trial.kind == REGULAR_STEP) {
            most_steps -=
                advance_constant(solver, &trial, next_instant(writer), most_steps + 1) - 1;
        } else {
            conclude_step(solver, writer, wanted, &trial, solved);
        }
        state->steps = greater(state->steps, run->controller.steps);
    }
    return most_steps;
}

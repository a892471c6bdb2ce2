#include "driver/periodic.h"

#include "backend/cpu/sinusoid.h"
#include "driver/alone.h"
#include "driver/harmonic.h"
#include "driver/shooting.h"
#include "numerics/physics.h"

// The lasting weight is so many periods, or so many times as long as diffusion takes to cross the
// body. A process that is slower still changes less in a period than rounding does.
static const double LASTING_PERIODS = 1e11, LASTING_CROSSINGS = 1e4;

// What a state exchanges with the body is a difference of huge flows. So with states it is at most
// so many times the shortest time in which a point can change, which leaves three digits.
static const double STIFFEST_WITH_STATES = 1e13;

void add_change(const struct system *system, double *sum, double factor, const double *change) {
    const struct checkpoint_layout layout = checkpoint_layout(system->op, system->mesh.points);
    for (int64_t i = 0; i < layout.controller; i++)
        sum[i] += factor * change[i];
    for (int64_t i = layout.states; i < layout.events; i++)
        sum[i] += factor * change[i];
}

struct bounds range_in(const struct system *system, const double *vector, int unknown) {
    struct span entries = entries_of(system, unknown);
    struct bounds range = {vector[entries.first], vector[entries.first]};
    double sum = 0;
    for (int64_t i = entries.first; i < entries.end; i++) {
        range.low = vector[i] < range.low ? vector[i] : range.low;
        range.high = vector[i] > range.high ? vector[i] : range.high;
        sum += vector[i];
    }
    return isnan(sum) ? (struct bounds){-INFINITY, INFINITY} : range;
}

double change_size(const struct system *system, const double *change, const double *scales) {
    double size = 0;
    for (int n = 0; n < unknown_count(system->op); n++) {
        struct bounds range = range_in(system, change, n);
        double largest = fmax(-range.low, range.high);
        size = isinf(largest) ? INFINITY : fmax(size, largest / (scales[n] + DBL_MIN));
    }
    return size;
}

void rewind_to_start(const struct cycle_search *search, double *vector, const double *scales) {
    const struct system *system = search->system;
    const struct discrete_operator *op = system->op;
    const struct checkpoint_layout layout = checkpoint_layout(op, system->mesh.points);
    struct controller *controller = controller_in(system, vector);
    double start = search->control.start;
    *controller = (struct controller){.t = start,
                                      .next_step = controller->next_step,
                                      .steps = search->member.state.steps,
                                      .last_row = start,
                                      .horizon = start,
                                      .consistent = NAN,
                                      .has_history = true,
                                      .impulses = op->is_constrained ? IMPULSES_AFTER_JUMP : 0,
                                      .flat_points = controller->flat_points};
    for (int n = 0; n < unknown_count(op); n++) {
        struct history *history = &histories_in(system, vector)[n];
        struct bounds range = range_in(system, vector, n);
        history->low = range.low;
        history->high = range.high;
        history->size = fmax(-range.low, range.high);
        history->least_range = isfinite(scales[n]) ? scales[n] : 0;
    }
    model_first_events(system->model, start, vector + layout.events);
    for (int end = 0; end < 2 * op->field_count; end++)
        ends_in(system, vector)[end].uptake = ends_in(system, vector)[end].rounding = 0;
}

size_t periodic_work_bytes(const struct workload *workload) {
    const struct system *system = workload->system;
    size_t vectors = 1 + (size_t)max64(HARMONIC_VECTORS, SHOOTING_VECTORS);
    return (linearisation_bytes(workload) + vectors * field_bytes(system) + 191) / 64 * 64;
}

// From the shortest time in which a point can change, which is about that of the narrowest cell.
static double crossing_time(const struct system *system, double shortest) {
    struct bounds body = system_body(system);
    double narrowest = INFINITY;
    for (int64_t i = 0; i + 1 < system->mesh.points; i += system->op->degree + has_elements(system))
        narrowest = width_after(system->member, i) > 0
                        ? fmin(narrowest, width_after(system->member, i))
                        : narrowest;
    return shortest * pow((body.high - body.low) / narrowest, 2);
}

static void search_with(void *context, const struct linearisation *linear) {
    struct cycle_search *search = context;
    search->linear = linear;
    if (!search->system->op->is_harmonic || search->control.fixed || !harmonic_find(search))
        shooting_find(search);
}

enum outcome periodic_find(void *context, struct backend *alone, const struct system *system,
                           int64_t member, int worker) {
    struct simulation *simulation = context;
    char *work = simulation->work + (size_t)worker * simulation->work_bytes;
    work += -(uintptr_t)work % 64;
    double *vector = (double *)(work + (linearisation_bytes(alone->workload) + 63) / 64 * 64);
    struct cycle_search search = {alone,
                                  system,
                                  &simulation->plan.stepping.schedule,
                                  alone->workload->control,
                                  .member.vector = vector,
                                  .size = system->entries,
                                  .room = vector + system->entries,
                                  .outcome = REACHED};
    double shortest = member_state(&simulation->state, member)->stable_step;
    double crossing = crossing_time(system, shortest);
    fit_control_to(system, &search.control);
    search.lasting = fmax(LASTING_PERIODS * search_period(&search),
                          LASTING_CROSSINGS * finite_or_zero(crossing));
    if (system->op->state_count > 0 && isnormal(shortest))
        search.lasting =
            fmax(search_period(&search), fmin(search.lasting, STIFFEST_WITH_STATES * shortest));
    if (!alone->operations->exchange(alone, &search.member, false))
        return FAILED;
    linearisation_lend(alone->workload, system, &search.control, vector, work, search_with,
                       &search);
    if (search.outcome != REACHED)
        return STOPPED;
    if (failed(&search.reason)) {
        search.member.state.fault = (struct fault){.kind = FAULT_UNSETTLED};
        simulation_note_unsettled(simulation, member, &search.reason);
    }
    return alone->operations->exchange(alone, &search.member, true) ? REACHED : STOPPED;
}

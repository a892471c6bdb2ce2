#include "driver/simulation.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "diagnostics/midpoint.h"
#include "diagnostics/precision.h"
#include "driver/events.h"
#include "driver/periodic.h"
#include "driver/placement.h"
#include "driver/steady.h"
#include "driver/validate.h"

struct simulation *simulation_create(struct environment *environment, const struct config *config,
                                     const double *parameters, const struct saved *saved) {
    struct simulation *simulation = calloc(1, sizeof *simulation);
    if (!simulation) {
        (void)out_of_memory(&environment->error);
        return NULL;
    }
    simulation->arena.error = simulation->backend_arena.error = &environment->error;
    simulation->most_steps = simulation->most_unforeseen = INFINITY;
    simulation->most_rows = simulation->pause_time = INFINITY;
    simulation->unsettled.member = NO_INDEX;
    simulation->plan =
        (struct plan){environment, config, parameters, saved, .arena = &simulation->arena};
    return simulation;
}

void simulation_close(struct simulation *simulation) {
    if (simulation->backend)
        simulation->backend->operations->synchronise(simulation->backend);
    arena_free(&simulation->backend_arena);
    arena_release(&simulation->arena, simulation->state.fields);
    simulation->backend = NULL;
    simulation->state.fields = NULL;
}

void simulation_destroy(struct simulation *simulation) {
    if (!simulation)
        return;
    simulation_close(simulation);
    arena_free(&simulation->plan.first.arena);
    arena_free(&simulation->plan.deciding.arena);
    arena_free(&simulation->arena);
    free(simulation);
}

// Checking a member is slow, so this checks a few that are spread over the sweep. It checks one
// again only if its range of u has grown.
static void find_midpoint_concern(struct simulation *simulation, struct error *warning) {
    const struct plan *plan = &simulation->plan;
    const struct state *state = &simulation->state;
    int64_t count = span_size(state->members);
    if (plan->first.op || !(plan->first.programs[FUNCTION_CONDUCTIVITY].variables & OF_U))
        return;
    for (int i = 0; i < min64(CHECKED_MEMBERS, count) && !failed(warning); i++) {
        int64_t index = state->members.first +
                        (count <= CHECKED_MEMBERS ? i : i * (count - 1) / (CHECKED_MEMBERS - 1));
        const struct member_state *member = member_state(state, index);
        struct bounds range = {member->lowest, member->highest};
        struct error ignored = {0};
        struct system system = {.arena.error = &ignored};
        if (!(range.high - range.low > 1.02 * simulation->checked_ranges[i]))
            continue;
        simulation->checked_ranges[i] = range.high - range.low;
        if (system_bind(&system, &plan->config->model, &plan->config->options, plan->parameters,
                        index) &&
            midpoint_misleads(&system, range, state->time, warning))
            sweep_blame(&plan->config->model.sweep, index, warning);
        arena_free(&system.arena);
    }
}

static void find_precision_concern(const struct simulation *simulation, enum concern concern,
                                   struct error *warning) {
    const struct plan *plan = &simulation->plan;
    const struct state *state = &simulation->state;
    for (int64_t i = state->members.first; i < state->members.end && !failed(warning); i++)
        if (precision_concern(concern, member_state(state, i), &plan->config->options,
                              &plan->stepping.schedule, &plan->first, warning))
            sweep_blame(&plan->config->model.sweep, i, warning);
}

// Warns once, of the first member that gives cause.
static void warn_of(struct simulation *simulation, enum concern concern) {
    const struct plan *plan = &simulation->plan;
    struct error warning = {0};
    if (simulation->warned >> concern & 1)
        return;
    if (concern == CONCERN_MIDPOINT)
        find_midpoint_concern(simulation, &warning);
    else
        find_precision_concern(simulation, concern, &warning);
    if (!ranks_first_message(plan->environment->ranks, &warning, &plan->environment->error) ||
        !failed(&warning))
        return;
    warn(&plan->environment->messenger, "%s", warning.message);
    simulation->warned |= 1U << concern;
}

bool simulation_start(struct simulation *simulation) {
    if (!simulation->started && validate_deferred_field(&simulation->plan, &simulation->state))
        warn_of(simulation, CONCERN_START);
    simulation->started = true;
    return !failed(simulation->arena.error);
}

bool simulation_may_go_on(const struct simulation *simulation, bool is_caller) {
    const struct environment *environment = simulation->plan.environment;
    return environment->stops == 0 && !(environment->outer_stops && *environment->outer_stops) &&
           !((double)simulation->monitor.steps > simulation->most_steps) &&
           !(is_caller && unforeseen_work() > simulation->most_unforeseen);
}

static int roughest_first(const void *first, const void *second) {
    const struct rough_member *a = first;
    const struct rough_member *b = second;
    return a->roughness != b->roughness ? (a->roughness < b->roughness ? 1 : -1)
                                        : (a->member > b->member) - (a->member < b->member);
}

bool simulation_find_roughest(struct simulation *simulation) {
    const struct plan *plan = &simulation->plan;
    const struct state *state = &simulation->state;
    struct rough_member *roughest = simulation->statistics.roughest;
    struct span all = {0, plan->config->model.sweep.members};
    for (int i = 0; i < SWEEP_PARTS; i++) {
        struct span part = {i * all.end / SWEEP_PARTS, (i + 1) * all.end / SWEEP_PARTS};
        double best[] = {1, 0}; // Minus its roughness, and its number.
        part = span_overlap(part, state->members);
        for (int64_t index = part.first; index < part.end; index++) {
            const struct member_state *member = member_state(state, index);
            if (member_has_failed(member) || -member->roughness >= best[0])
                continue;
            best[0] = -member->roughness;
            best[1] = (double)index;
        }
        if (!ranks_reduce(plan->environment->ranks, RANKS_ARGMIN, best, 2, plan->arena->error))
            return false;
        roughest[i] = (struct rough_member){-best[0], (int64_t)best[1]};
    }
    qsort(roughest, SWEEP_PARTS, sizeof *roughest, roughest_first);
    return true;
}

enum outcome simulation_visit(struct simulation *simulation, const struct batch *batch,
                              member_visitor *visit, void *context) {
    struct backend *backend = simulation->backend;
    return simulation->plan.workload.is_sweep && backend->operations->visit_members
               ? backend->operations->visit_members(backend, visit, context)
               : visit(context, backend, batch->systems, batch->members.first, 0);
}

void simulation_note_unsettled(struct simulation *simulation, int64_t member,
                               const struct error *reason) {
    critical_enter();
    if (member < simulation->unsettled.member)
        simulation->unsettled = (struct unsettled){member, *reason};
    critical_leave();
}

enum outcome simulation_search(struct simulation *simulation, const struct batch *batch) {
    enum outcome outcome = simulation_visit(
        simulation, batch, simulation->plan.stepping.method->settles ? steady_find : periodic_find,
        simulation);
    if (simulation->plan.workload.is_sweep || simulation->unsettled.member == NO_INDEX)
        return outcome;
    (void)fail(simulation->arena.error, "%s", simulation->unsettled.reason.message);
    return FAILED;
}

static bool make_work(struct simulation *simulation) {
    struct plan *plan = &simulation->plan;
    size_t workers = (size_t)max64(1, simulation->backend->workers);
    if (plan->stepping.method->settles)
        simulation->work_bytes = steady_work_bytes(&plan->first);
    else if (plan->stepping.method->repeats)
        simulation->work_bytes = periodic_work_bytes(&plan->workload);
    else if (plan->workload.searches_alone)
        simulation->work_bytes = events_work_bytes(&plan->first);
    return simulation->work_bytes == 0 ||
           (placement_check_memory(plan, (double)(workers * simulation->work_bytes)) &&
            (simulation->work =
                 arena_array(&simulation->backend_arena, workers, simulation->work_bytes)));
}

bool simulation_open(struct simulation *simulation) {
    struct plan *plan = &simulation->plan;
    struct state *state = &simulation->state;
    if (simulation->backend)
        return true;
    struct arena *arena = &simulation->backend_arena;
    struct backend *backend = simulation->backend = placement_create_backend(plan, arena);
    if (!backend)
        return false;
    backend->monitor = &simulation->monitor;
    simulation->writer =
        (struct writer){plan->environment,
                        backend,
                        state,
                        .schedule = &plan->stepping.schedule,
                        .shows_endings = plan->config->options.output.shows_endings,
                        .stored_rows = plan->saved ? plan->saved->rows : 0};
    simulation->batches = (struct batches){plan, state, backend, .writer = &simulation->writer};
    if (!make_work(simulation) || !writer_create(&simulation->writer, arena) ||
        !batches_create(&simulation->batches, arena) || !batches_load(&simulation->batches, 0))
        return false;
    if (backend->keeps_fields && !plan->has_checkpoints && plan->config->model.stage_count == 0) {
        arena_release(&simulation->arena, state->fields);
        state->fields = NULL;
    }
    return true;
}

void simulation_warn(struct simulation *simulation) {
    for (enum concern concern = CONCERN_REACHED; concern < CONCERN_COUNT; concern++)
        warn_of(simulation, concern);
}

// The rank that has the first such member gives its reason.
bool simulation_check_members(const struct simulation *simulation, const char *where) {
    const struct plan *plan = &simulation->plan;
    const struct config *config = plan->config;
    const struct state *state = &simulation->state;
    struct error *error = &plan->environment->error;
    int64_t first = NO_INDEX;
    double count = 0;
    for (int64_t member = state->members.first; member < state->members.end; member++) {
        if (member_has_failed(member_state(state, member))) {
            first = min64(first, member);
            count++;
        }
    }
    if (!ranks_reduce(plan->environment->ranks, RANKS_SUM, &count, 1, error) || first == NO_INDEX)
        return !failed(error);

    struct error reason = {0};
    struct system system = {.arena.error = &reason, .is_implicit = plan->first.is_implicit};
    if (member_state(state, first)->status == FAULT_UNSETTLED)
        reason = simulation->unsettled.reason;
    else if (first != simulation->writer.failure.member)
        (void)fail(&reason, "it failed before the run was resumed");
    else if (system_bind(&system, &config->model, &config->options, plan->parameters, first))
        failure_explain(&system, &simulation->writer.failure, plan->stepping.schedule.dt, &reason);
    arena_free(&system.arena);
    (void)fail(error,
               "%.0f of %lld members failed, and hold NaN from then on; /status in %s marks them. "
               "The first: %s",
               count, (long long)config->model.sweep.members, where, reason.message);
    sweep_blame(&config->model.sweep, first, error);
    return false;
}

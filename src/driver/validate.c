#include "driver/validate.h"

#include "base/parallel.h"
#include "discretize/checks.h"
#include "discretize/coefficients.h"
#include "discretize/functions.h"
#include "discretize/linear.h"
#include "discretize/remap.h"
#include "driver/restore.h"
#include "driver/start_implicit.h"
#include "output/initial_file.h"

struct validation {
    struct plan *plan;
    struct state *state;
    struct initial_source sources[MAX_FIELDS];
    struct restored restored;
    struct overrun *overruns; // For each table.
    _Atomic int64_t first_invalid;
    struct findings findings;
};

static const struct findings NO_FINDINGS = {
    {INFINITY, false}, NO_INDEX, .first_nonlinear = NO_INDEX};

// Of two equally stiff members it keeps the earlier.
static void merge(struct findings *all, const struct findings *some) {
    if (some->stability.step < all->stability.step ||
        (some->stability.step == all->stability.step && some->stiffest < all->stiffest)) {
        all->stability.step = some->stability.step;
        all->stiffest = some->stiffest;
    }
    all->first_nonlinear = min64(all->first_nonlinear, some->first_nonlinear);
    all->contents.moves_grid |= some->contents.moves_grid;
    all->contents.w_entries = max64(all->contents.w_entries, some->contents.w_entries);
    member_needs_merge(&all->needs, some->needs);
}

// Fills a new member's field, or checks that a restored one is undamaged.
static bool start_member(const struct validation *validation, struct system *system, int64_t index,
                         void *field) {
    const struct plan *plan = validation->plan;
    struct member_state *member = member_state(validation->state, index);
    if (validation->restored.origin == FROM_CHECKPOINT && system->op)
        continue_implicit(&plan->stepping, system, member_field(validation->state, index));
    if (validation->restored.origin == FROM_CHECKPOINT)
        return true;
    if (validation->restored.origin == FROM_LAST_ROW)
        return restore_member(plan, &validation->restored, validation->state, system, index);
    if (system->op)
        return field &&
               start_implicit(&plan->stepping, system, validation->sources, NULL, field, member);
    double stable_step = member->stable_step;
    if (!field ||
        !initial_fill(system, validation->sources, validation->state->time, field, member))
        return false;
    double range[] = {-member->lowest, member->highest};
    bool agreed = ranks_reduce(domain_ranks(plan), RANKS_MAX, range, 2, system->arena.error);
    member->lowest = -range[0];
    member->highest = range[1];
    member->started_flat = member->lowest == member->highest;
    member->has_source = system->stencil.variant & HAS_SOURCE;
    member->stable_step = stable_step;
    return agreed;
}

struct reader_of_tables {
    struct overrun *overruns;
    int64_t member;
};

static void note_overrun(void *context, int table, double at) {
    const struct reader_of_tables *reader = context;
    critical_enter();
    if ((double)reader->member < reader->overruns[table].member)
        reader->overruns[table] = (struct overrun){(double)reader->member, at};
    critical_leave();
}

// Implicit steps can start from a singularity in t, which is then judged a moment later.
static bool find_stability(const struct validation *validation, const struct system *system,
                           const void *field, struct member_state *member,
                           struct stability *stability) {
    const struct plan *plan = validation->plan;
    const struct schedule *schedule = system_schedule(system, &plan->stepping.schedule);
    double t = validation->state->time;
    double later =
        !plan->stepping.method && !schedule->fixed ? schedule_just_after_start(schedule) : t;
    if (!stability_estimate(system, member->status ? NULL : field, t, later, !plan->saved,
                            stability))
        return false;
    member->stable_step = stability->step;
    return true;
}

// The checks of one bound member. `field` is NULL if it need not be started yet.
static bool validate(struct validation *validation, struct system *system, int64_t index,
                     void *field, struct findings *findings) {
    const struct plan *plan = validation->plan;
    const struct schedule *schedule = system_schedule(system, &plan->stepping.schedule);
    struct member_state *member = member_state(validation->state, index);
    system->events = member_events(validation->state, index);
    if ((!field && !initial_spot_check(system)) || !coefficients_fill(system))
        return false;
    // system_finish() adds at most a single-precision copy of the coefficients.
    size_t bytes = system->arena.used +
                   (system->real_bytes == sizeof(float) && (system->stencil.variant & HAS_ARRAYS)
                        ? FIRST_DOUBLE_ARRAY * (field_bytes(system) + 16)
                        : 0);
    if (!check_exchange(system, schedule) ||
        (field && !start_member(validation, system, index, field)))
        return false;
    check_tables(system, schedule, note_overrun,
                 &(struct reader_of_tables){validation->overruns, index});

    struct stability stability = {member->stable_step, false};
    if (!system->op && !find_stability(validation, system, field, member, &stability))
        return false;
    struct member_needs needs = member_needs_of(system);
    needs.bytes = bytes;
    merge(findings,
          &(struct findings){
              .stability = stability,
              .stiffest = index,
              .first_nonlinear =
                  system->op || stability.grows || first_nonlinear(system) ? index : NO_INDEX,
              .contents = {.moves_grid = !mesh_same_positions(&system->mesh, &plan->first.mesh),
                           .w_entries = system->sampling.sizes[STORED_W]},
              .needs = needs});
    return !failed(system->arena.error);
}

// Gives member 0 the other member's parameters, one by one, until its number of points changes.
static const char *find_culprit(const struct plan *plan, int64_t index, struct arena *arena) {
    const struct model *model = &plan->config->model;
    if (model->sweep.table)
        return "that is varied";
    double *values = arena_array(arena, model->parameter_names.count, sizeof *values);
    for (size_t i = 0; values && i < model->parameter_names.count; i++)
        values[i] = plan->parameters ? plan->parameters[i] : NAN;
    int parameter = 0;
    for (bool same = true; values && same && parameter < model->sweep.count - 1;
         parameter += same) {
        struct error ignored = {0};
        struct system mixed = {.arena.error = &ignored, .is_implicit = plan->first.is_implicit};
        values[parameter] = sweep_value(&model->sweep, parameter, index);
        same = !system_bind(&mixed, model, &plan->config->options, values, 0) ||
               mesh_same_numbering(&mixed.mesh, &plan->first.mesh);
        arena_free(&mixed.arena);
    }
    const char *name = arena_print(arena, "'%s'", model->sweep.parameters[parameter].name);
    return name ? name : "";
}

static bool validate_swept(struct validation *validation, int64_t index, struct findings *findings,
                           struct error *error) {
    const struct plan *plan = validation->plan;
    const struct state *state = validation->state;
    _Alignas(16) char buffer[32 << 10];
    struct system system = {.arena = {NULL, error, .buffer = buffer, .buffer_bytes = sizeof buffer},
                            .threads = 1,
                            .is_implicit = plan->first.is_implicit};
    _Alignas(16) char trees[TREE_BYTES];
    struct arena unkept = {NULL, error, .buffer = trees, .buffer_bytes = sizeof trees};
    system.scratch = plan_drops_trees(plan) ? &unkept : NULL;
    if (system_bind(&system, &plan->config->model, &plan->config->options, plan->parameters,
                    index)) {
        if (mesh_same_numbering(&system.mesh, &plan->first.mesh))
            validate(validation, &system, index,
                     state->fields ? member_field(state, index)
                                   : arena_array(&unkept, 1, state->field_bytes),
                     findings);
        else
            (void)refuse(error,
                         "the swept parameter %s changes the number of points, from %lld to "
                         "%lld, but all members must have the same. Give points in place of dx; "
                         "keep a resistance above 0, and a partition unlike its neighbour's",
                         find_culprit(plan, index, &unkept),
                         (long long)plan->first.mesh.stored_points,
                         (long long)system.mesh.stored_points);
    }
    arena_free(&unkept);
    arena_free(&system.arena);
    return !failed(error);
}

static void validate_some(void *context, struct span members) {
    struct validation *validation = context;
    struct findings findings = NO_FINDINGS;
    struct error error = {0};
    for (int64_t index = members.first; index < min64(members.end, validation->first_invalid);
         index++)
        if (!validate_swept(validation, index, &findings, &error))
            atomic_min_index(&validation->first_invalid, index);
    critical_enter();
    merge(&validation->findings, &findings);
    critical_leave();
}

// The first invalid member is checked again, for its message.
static bool validate_sweep(struct validation *validation) {
    const struct plan *plan = validation->plan;
    struct span members = validation->state->members;
    parallel_for(plan->threads, members, min64(256, 1 + span_size(members) / plan->threads / 8),
                 validate_some, validation);
    if (validation->first_invalid == NO_INDEX)
        return true;
    if (validate_swept(validation, validation->first_invalid, &validation->findings,
                       plan->arena->error))
        (void)out_of_memory(plan->arena->error);
    sweep_blame(&plan->config->model.sweep, validation->first_invalid, plan->arena->error);
    return false;
}

static bool combine_over_ranks(struct validation *validation) {
    const struct plan *plan = validation->plan;
    struct findings *findings = &validation->findings;
    struct ranks *ranks = plan->environment->ranks;
    struct error *error = plan->arena->error;
    double step = findings->stability.step;
    double minima[] = {step, (double)findings->first_nonlinear, !findings->contents.moves_grid,
                       -(double)findings->contents.w_entries, !findings->needs.on_time};
    ranks_reduce(ranks, RANKS_MIN, minima, 5, error);
    double stiffest = step == minima[0] ? (double)findings->stiffest : INFINITY;
    if (!ranks_reduce(ranks, RANKS_MIN, &stiffest, 1, error))
        return false;
    findings->stiffest = (int64_t)stiffest;
    findings->first_nonlinear = minima[1] <= MAX_MEMBERS ? (int64_t)minima[1] : NO_INDEX;
    findings->stability = (struct stability){minima[0], findings->first_nonlinear != NO_INDEX};
    findings->contents =
        (struct contents){.moves_grid = minima[2] == 0, .w_entries = (int64_t)-minima[3]};
    findings->needs.on_time = minima[4] == 0;
    if (domain_ranks(plan))
        validation->state->each->stable_step = minima[0];
    return true;
}

bool warn_of_overruns(const struct plan *plan, const struct findings *findings) {
    const struct forest *formulas = &plan->config->model.formulas;
    struct digest digest;
    const struct messenger messenger = digest_open(&digest, &plan->environment->messenger);
    for (int i = 0; i < formulas->table_count; i++) {
        const struct table *table = &formulas->tables[i];
        const double *arguments = formulas->table_data + table->lookup.offset;
        double first[] = {findings->overruns[i].member, findings->overruns[i].at};
        if (!ranks_reduce(plan->environment->ranks, RANKS_ARGMIN, first, 2, plan->arena->error))
            break;
        if (isfinite(first[0]))
            warn(&messenger,
                 "the table '%s' runs from %g to %g but is read at %g, where its nearest value "
                 "holds. Extend it, or set table.%s.beyond",
                 table->name, arguments[0], arguments[table->lookup.rows - 1], first[1],
                 table->name);
    }
    digest_close(&digest);
    return !failed(plan->arena->error);
}

static bool make_fields(const struct plan *plan, struct state *state) {
    state->fields = arena_array(plan->arena, (size_t)span_size(state->members), state->field_bytes);
    return state->fields != NULL;
}

bool validate_members(struct plan *plan, struct state *state, bool will_run,
                      struct findings *findings) {
    const struct model *model = &plan->config->model;
    struct validation validation = {
        plan, state,
        .overruns =
            arena_array(plan->arena, (size_t)model->formulas.table_count, sizeof(struct overrun)),
        .first_invalid = NO_INDEX, .findings = NO_FINDINGS};
    state->each = arena_array(plan->arena, (size_t)span_size(state->members), sizeof *state->each);
    for (int i = 0; validation.overruns && i < model->formulas.table_count; i++)
        validation.overruns[i].member = INFINITY;

    size_t events = (size_t)span_size(state->members) * (size_t)state->event_count;
    state->events = events > 0 ? arena_array(plan->arena, events, sizeof *state->events) : NULL;
    for (size_t i = 0; state->events && i < events; i += (size_t)state->event_count)
        model_first_events(&plan->config->model, plan->stepping.schedule.start, state->events + i);

    size_t results =
        (size_t)span_size(state->members) * (size_t)(model->first_event - model->first_result);
    state->results = results > 0 ? arena_array(plan->arena, results, sizeof(double)) : NULL;
    for (size_t i = 0; state->results && i < results; i++)
        state->results[i] = NAN;

    // A huge field takes a while to fill, so that waits until nothing else can refuse the run.
    bool plan_needs_field = plan->first.op || ((plan->first.stencil.variant & ANY_FUNCTION) &&
                                               functions_depend_on(&plan->first, OF_U));
    bool needs_fields =
        plan->saved ||
        (model_is_sweep(model) ? will_run
                               : model->has_stored_start || plan->starts || plan_needs_field);
    if (failed(plan->arena->error) || (needs_fields && !make_fields(plan, state)) ||
        (plan->saved && !restore_state(plan, state, &validation.restored)))
        return false;

    struct initial_file files[MAX_FIELDS];
    struct remap remaps[MAX_FIELDS];
    int opened = 0;
    bool valid = true;
    bool has_positions = false;
    for (int f = 0; valid && !plan->saved && f < model->field_count; f++) {
        if (plan->starts && plan->starts[f].count > 0) {
            remaps[f] = (struct remap){plan->starts[f], &plan->first.mesh};
            validation.sources[f] = remap_source(&remaps[f]);
        }
        if (plan->starts || !model->fields[f].dataset)
            continue;
        valid = initial_file_open(&files[opened], model, f, &plan->first.mesh, plan->arena);
        has_positions |= files[opened].has_positions;
        validation.sources[f] = files[opened++].source;
    }
    valid = valid && (model_is_sweep(model) ? validate_sweep(&validation)
                                            : validate(&validation, &plan->first, 0, state->fields,
                                                       &validation.findings));
    while (opened > 0)
        initial_file_close(&files[--opened]);

    valid = valid && combine_over_ranks(&validation);
    if (valid && has_positions && validation.findings.contents.moves_grid)
        return refuse(plan->arena->error,
                      "%s has positions, and the members of this sweep have different grids. Give "
                      "the start as a [table] of x",
                      model->initial_file);
    *findings = validation.findings;
    findings->overruns = validation.overruns;
    return valid;
}

bool validate_deferred_field(struct plan *plan, struct state *state) {
    return state->fields ||
           (make_fields(plan, state) && start_member(&(struct validation){plan, .state = state},
                                                     &plan->first, 0, state->fields));
}

#include "driver/plan.h"

#include "discretize/restate.h"

#include "backend/cost.h"
#include "discretize/coefficients.h"
#include "driver/placement.h"
#include "driver/validate.h"

// A result that an event ends has room at first for so many rows, or as many as fill so many bytes.
enum { FIRST_ROWS = 128, FIRST_BYTES = 16 << 20 };

// Checkpoints lie in the result if they take no more than this part of it, or so many bytes.
static const double CHECKPOINTS_PART = 0.25, CHECKPOINTS_BYTES = 1 << 20;

static bool describe_datasets(struct plan *plan, struct contents contents) {
    const struct model *model = &plan->config->model;
    const struct options *options = &plan->config->options;
    struct datasets *datasets = &plan->datasets;
    contents.counts_steps = plan->first.is_implicit;
    if (!datasets_describe(datasets, model, options, &plan->first, contents, plan->arena))
        return false;
    datasets->rows = schedule_rows_until(&options->schedule, 0, &plan->until);
    double row_bytes = datasets_bytes(datasets, 0) / (double)datasets->rows;
    if (model->until != NO_NAME && !model_is_sweep(model))
        datasets->rows =
            min64(datasets->rows, (plan->saved ? 2 * plan->saved->rows : 0) +
                                      max64(FIRST_ROWS, (int64_t)(FIRST_BYTES / row_bytes)));

    plan->has_checkpoints = plan->checkpoint_path && !options->is_steady && !domain_ranks(plan) &&
                            (plan->first.is_implicit || !plan->first.sampling.holds_field);
    int64_t words = checkpoints_words(datasets->members, field_bytes(&plan->first));
    if (plan->has_checkpoints &&
        (double)words * sizeof(int64_t) <=
            fmax(CHECKPOINTS_BYTES, CHECKPOINTS_PART * datasets_bytes(datasets, 0)))
        datasets->checkpoint_words = words;
    return true;
}

static bool is_implicit(const struct plan *plan) {
    return plan->stepping.method && plan->stepping.method->control;
}

// Binds member 0 for the method, as far as that is known.
static bool bind_first(struct plan *plan) {
    const struct config *config = plan->config;
    arena_free(&plan->first.arena);
    plan->first = (struct system){.arena.error = plan->arena->error,
                                  .threads = plan->threads,
                                  .is_implicit = is_implicit(plan)};
    if (system_bind(&plan->first, &config->model, &config->options, plan->parameters, 0))
        return true;
    sweep_blame(&config->model.sweep, 0, plan->arena->error);
    return false;
}

static bool outline_state(struct plan *plan, struct state *state) {
    const struct model *model = &plan->config->model;
    const struct options *options = &plan->config->options;
    struct system *first = &plan->first;
    *state = (struct state){.members = model_is_sweep(model) ? ranks_share(plan->environment->ranks,
                                                                           model->sweep.members)
                                                             : (struct span){0, 1},
                            .field_bytes = field_bytes(first),
                            .event_count = event_count(model),
                            .time = options->schedule.start};
    plan->until = options->is_steady ? options->schedule.start : INFINITY;
    double member_bytes =
        (double)(first->op ? first->entries : subdomain_local_points(first)) * first->real_bytes +
        sizeof(struct member_state);
    plan->host_bytes =
        (double)span_size(state->members) * member_bytes + coefficients_memory(first);
    plan->free_bytes = NAN;
    return placement_check_memory(plan, 0) &&
           describe_datasets(
               plan, plan->saved ? plan->saved->contents
                                 : (struct contents){.w_entries = first->sampling.sizes[STORED_W]});
}

bool plan_outline(struct plan *plan, struct state *state) {
    const struct model *model = &plan->config->model;
    const struct options *options = &plan->config->options;
    const struct ranks *ranks = plan->environment->ranks;
    struct error *error = plan->arena->error;
    plan->threads = options_threads(options, ranks_transport(ranks)->core_sharers);
    plan->stepping =
        (struct stepping){.schedule = options->schedule,
                          .tolerance = options->tolerance,
                          .times_vary = model->times_vary,
                          .step_origin = options->step_origin,
                          .earlier_step = plan->saved ? plan->saved->provenance.unit_step : 0};
    if (!method_find(&options->method, &plan->stepping.method, error) ||
        (implicit_reason(model, options->grids) &&
         !method_couple(&plan->stepping, implicit_reason(model, options->grids),
                        domain_ranks(plan) != NULL, error)) ||
        !bind_first(plan))
        return false;
    // Only the bound formulas show these two things.
    const struct quantity *empty = is_implicit(plan) ? NULL : find_empty_capacity(&plan->first, 0);
    if (empty && !method_couple(&plan->stepping, empty->origin, domain_ranks(plan) != NULL, error))
        return false;
    for (int f = 0; f < model->field_count; f++)
        plan->stepping.has_velocity |= field_is_advected(&plan->first, f);
    if (!plan->stepping.method)
        method_choose_early(&plan->stepping, &plan->first, plan_venue(plan));
    if (is_implicit(plan) && !plan->first.is_implicit && !bind_first(plan))
        return false;
    if (domain_ranks(plan) && !is_implicit(plan) &&
        !subdomain_plan(&plan->first, ranks_share(ranks, plan->first.mesh.points),
                        ranks_count(ranks)))
        return false;
    return outline_state(plan, state);
}

bool plan_build(const struct plan *plan, const struct state *state, struct system *system,
                int64_t member) {
    _Alignas(16) char buffer[TREE_BYTES];
    struct arena scratch = {NULL, system->arena.error, .buffer = buffer,
                            .buffer_bytes = sizeof buffer};
    system->is_implicit = plan->first.is_implicit;
    system->scratch = plan_drops_trees(plan) ? &scratch : NULL;
    bool built =
        system_bind(system, &plan->config->model, &plan->config->options, plan->parameters, member);
    system->events = member_events(state, member);
    built = built && coefficients_fill(system) &&
            system_finish(system, &plan->settings, coefficients_largest_mass(system));
    if (system->scratch) {
        forest_drop_trees(&system->formulas);
        system->copies = NULL;
    }
    system->scratch = NULL;
    arena_free(&scratch);
    return built;
}

// The method must be known. A kernel for implicit steps takes long to compile, so it always reads
// its numbers from memory.
static struct workload describe_workload(const struct plan *plan, const struct system *system,
                                         struct member_needs needs) {
    const struct model *model = &plan->config->model;
    bool is_sweep = model_is_sweep(model);
    int ranks = ranks_count(plan->environment->ranks);
    struct workload workload = {.system = system,
                                .needs = needs,
                                .members = is_sweep ? divide_up(model->sweep.members, ranks) : 1,
                                .is_sweep = is_sweep,
                                .searches_alone = event_count(model) > 0 && !system->is_implicit,
                                .numbers_vary = is_sweep || plan->parameters || system->op,
                                .threads = plan->threads,
                                .simd = model->formulas.simd};
    method_describe(&plan->stepping, &workload);
    workload.is_team =
        plan->config->options.has_twins && system->op && !method_searches(plan->stepping.method);
    workload.control.mild &= !workload.is_team;
    if (is_sweep && system->op && workload_chooses_steps(&workload))
        workload.steps = cost_chosen_steps(&workload, plan->config->options.trial_steps);
    return workload;
}

// Chooses the method and its step, describes the workload, and finishes the system of the member
// that decides them.
static bool decide_method(struct plan *plan, struct system *system,
                          const struct findings *findings) {
    const struct config *config = plan->config;
    struct stepping *stepping = &plan->stepping;
    struct error *error = plan->arena->error;
    stepping->stability = findings->stability;
    stepping->on_time = findings->needs.on_time;
    if (!method_prepare(stepping, system, plan_venue(plan), error))
        return false;
    if (is_implicit(plan) && !system->is_implicit)
        return true; // The plan starts again.

    struct workload *workload = &plan->workload;
    *workload = describe_workload(plan, system, findings->needs);
    if (!workload->is_sweep &&
        !placement_check_memory(plan, (double)(workload->needs.bytes - findings->needs.bytes)))
        return false;

    plan->settings = (struct system_settings){.unit_step = stepping->unit_step,
                                              .variant = workload->variant,
                                              .kernel_bytes = config->options.real_bytes,
                                              .stores_w = findings->contents.w_entries > 0,
                                              .jumps = workload->jumps};
    double largest_mass = coefficients_largest_mass(system);
    return ranks_reduce(domain_ranks(plan), RANKS_MAX, &largest_mass, 1, error) &&
           system_finish(system, &plan->settings, largest_mass);
}

// The stiffest member decides a fixed step. Otherwise the first nonlinear member decides, if any.
static bool decide_for_sweep(struct plan *plan, const struct findings *findings) {
    const struct method *method = plan->stepping.method;
    bool step_decides = plan->stepping.schedule.fixed && !(method && method->needs_linear);
    int64_t member = step_decides || findings->first_nonlinear == NO_INDEX
                         ? findings->stiffest
                         : findings->first_nonlinear;
    struct system *system = &plan->deciding;
    arena_free(&system->arena);
    *system = (struct system){.arena.error = plan->arena->error,
                              .threads = plan->threads,
                              .is_implicit = plan->first.is_implicit};
    if (system_bind(system, &plan->config->model, &plan->config->options, plan->parameters,
                    member) &&
        coefficients_fill(system) && decide_method(plan, system, findings))
        return true;
    sweep_blame(&plan->config->model.sweep, member, plan->arena->error);
    return false;
}

static bool validate_and_decide(struct plan *plan, struct state *state, bool will_run,
                                struct findings *findings) {
    return validate_members(plan, state, will_run, findings) &&
           (model_is_sweep(&plan->config->model) ? decide_for_sweep(plan, findings)
                                                 : decide_method(plan, &plan->first, findings));
}

// If only the members' stencils show that implicit steps are best, it starts again with operators.
static bool decide(struct plan *plan, struct state *state, bool will_run,
                   struct findings *findings) {
    if (!validate_and_decide(plan, state, will_run, findings))
        return false;
    if (!is_implicit(plan) || plan->first.is_implicit)
        return true;
    arena_release(plan->arena, state->fields);
    return bind_first(plan) && outline_state(plan, state) &&
           validate_and_decide(plan, state, will_run, findings);
}

bool plan_complete(struct plan *plan, struct state *state, bool will_run) {
    struct findings findings;
    struct head_start head_start = {.plan = plan};
    if (model_is_sweep(&plan->config->model) && is_implicit(plan)) {
        system_finish(&plan->first, NULL, 0);
        head_start.workload = describe_workload(plan, &plan->first, (struct member_needs){0});
        head_start.compiles = will_run && !head_start.workload.control.fixed;
    }
    bool decided = placement_start_gpu(&head_start) && decide(plan, state, will_run, &findings);
    thread_join(&head_start.thread);
    if (!decided || !warn_of_overruns(plan, &findings))
        return false;

    struct workload *workload = &plan->workload;
    if (domain_ranks(plan)) {
        if (!subdomain_cut(&plan->subdomain, &plan->first, ranks_count(plan->environment->ranks),
                           workload->depth, workload->jumps))
            return false;
        workload->system = &plan->subdomain.part;
    }
    return describe_datasets(plan, findings.contents) && placement_choose(plan);
}

#include "driver/plan.h"

#include "base/threads.h"
#include "discretize/coefficients.h"
#include "driver/placement.h"
#include "driver/validate.h"

static bool describe_datasets(struct plan *plan, struct contents contents) {
    contents.has_controller = plan->stepping.method && plan->stepping.method->control;
    bool described = datasets_describe(&plan->datasets, &plan->config->model,
                                       &plan->config->options, &plan->first, contents, plan->arena);
    plan->datasets.rows = schedule_rows_until(&plan->config->options.schedule, 0, &plan->until);
    return described;
}

bool plan_outline(struct plan *plan, struct state *state) {
    const struct model *model = &plan->config->model;
    const struct options *options = &plan->config->options;
    const struct ranks *ranks = plan->environment->ranks;
    struct error *error = plan->arena->error;
    struct system *first = &plan->first;
    plan->threads = options_threads(options, ranks_transport(ranks)->core_sharers);
    plan->stepping =
        (struct stepping){.schedule = options->schedule,
                          .tolerance = options->tolerance,
                          .step_origin = options->step_origin,
                          .earlier_step = plan->saved ? plan->saved->provenance.unit_step : 0};
    if (!method_find(&options->method, &plan->stepping.method, error) ||
        (model->coupling &&
         !method_couple(&plan->stepping, model, domain_ranks(plan) != NULL, error)))
        return false;

    *first = (struct system){.arena.error = error, .threads = plan->threads};
    if (!system_bind(first, model, options, plan->parameters, 0)) {
        sweep_blame(&model->sweep, 0, error);
        return false;
    }
    if (domain_ranks(plan) &&
        !subdomain_plan(first, ranks_share(ranks, first->mesh.points), ranks_count(ranks)))
        return false;

    plan->until = model_is_sweep(model) ? INFINITY : first->until;
    plan->until = options->is_steady ? options->schedule.start : plan->until;
    int64_t next_row = plan->saved ? plan->saved->rows : 0;
    *state =
        (struct state){.members = model_is_sweep(model) ? ranks_share(ranks, model->sweep.members)
                                                        : (struct span){0, 1},
                       .field_bytes = field_bytes(first),
                       .time = schedule_time(&options->schedule, max64(next_row - 1, 0)),
                       .next_row = next_row};
    double member_bytes =
        (double)subdomain_local_points(first) * first->real_bytes + sizeof(struct member_state);
    plan->host_bytes =
        (double)span_size(state->members) * member_bytes + coefficients_memory(first);
    plan->free_bytes = NAN;
    return placement_check_memory(plan, 0) &&
           describe_datasets(
               plan, plan->saved
                         ? plan->saved->contents
                         : (struct contents){.stores_w = first->sampling.sizes[STORED_W] > 0});
}

bool plan_build(const struct plan *plan, struct system *system, int64_t member) {
    return system_bind(system, &plan->config->model, &plan->config->options, plan->parameters,
                       member) &&
           coefficients_fill(system) &&
           system_finish(system, &plan->settings, coefficients_largest_mass(system));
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

    const struct model *model = &config->model;
    bool is_sweep = model_is_sweep(model);
    int ranks = ranks_count(plan->environment->ranks);
    struct workload *workload = &plan->workload;
    *workload = (struct workload){.system = system,
                                  .needs = findings->needs,
                                  .members = is_sweep ? divide_up(model->sweep.members, ranks) : 1,
                                  .is_sweep = is_sweep,
                                  .numbers_vary = is_sweep || plan->parameters,
                                  .threads = plan->threads,
                                  .simd = model->formulas.simd};
    method_describe(stepping, workload);
    if (!is_sweep &&
        !placement_check_memory(plan, (double)(workload->needs.bytes - findings->needs.bytes)))
        return false;

    plan->settings = (struct system_settings){.unit_step = stepping->unit_step,
                                              .variant = workload->variant,
                                              .kernel_bytes = stepping->method->computes_in_double
                                                                  ? (int)sizeof(double)
                                                                  : config->options.real_bytes,
                                              .stores_w = findings->contents.stores_w,
                                              .averages = stepping->method->averages,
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
    *system = (struct system){.arena.error = plan->arena->error, .threads = plan->threads};
    if (system_bind(system, &plan->config->model, &plan->config->options, plan->parameters,
                    member) &&
        coefficients_fill(system) && decide_method(plan, system, findings))
        return true;
    sweep_blame(&plan->config->model.sweep, member, plan->arena->error);
    return false;
}

bool plan_complete(struct plan *plan, struct state *state, bool will_run) {
    const struct model *model = &plan->config->model;
    bool is_sweep = model_is_sweep(model);
    struct findings findings;
    struct thread waker = {0};
    if (plan->config->options.device == DEVICE_GPU &&
        !thread_start(&waker, placement_wake_gpu, plan, plan->arena->error))
        return false;
    bool valid = validate_members(plan, state, will_run, &findings);
    thread_join(&waker);
    if (!valid || !(is_sweep ? decide_for_sweep(plan, &findings)
                             : decide_method(plan, &plan->first, &findings)))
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

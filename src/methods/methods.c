#include "methods/methods.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "backend/cost.h"
#include "backend/cuda/launch.h"
#include "discretize/functions.h"

extern const struct method EXPLICIT, IMPLICIT, EXPONENTIAL, COUPLED_IMPLICIT;
const struct method *const METHODS[] = {&EXPLICIT, &IMPLICIT, &EXPONENTIAL, NULL};

// The exponential method is exact in time, so it may take this much longer than the implicit one.
static const double EXACTNESS_FACTOR = 2, EXACTNESS_SECONDS = 0.02;

bool method_find(const struct quantity *name, const struct method **method, struct error *error) {
    char list[256] = "auto";
    for (const struct method *const *each = METHODS; (*method = *each); each++) {
        if (strcasecmp(name->text, (*each)->name) == 0)
            return true;
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", each[1] ? ", " : " or ",
                 (*each)->name);
    }
    return strcasecmp(name->text, "auto") == 0 || refuse_quantity(error, name, "choose %s", list);
}

bool method_couple(struct stepping *stepping, const struct model *model, bool splits_domain,
                   struct error *error) {
    if (stepping->method && stepping->method != &IMPLICIT)
        return refuse(error,
                      "%s needs implicit steps, so the %s method does not apply. Use time.method = "
                      "implicit, or auto",
                      model->coupling, stepping->method->name);
    if (splits_domain)
        return refuse(error,
                      "%s needs implicit steps, which cannot split one domain between ranks. Run "
                      "without mpirun",
                      model->coupling);
    stepping->method = &COUPLED_IMPLICIT;
    for (int f = 0; f < model->field_count; f++)
        stepping->has_velocity |= model->fields[f].has_velocity;
    return true;
}

// The implicit kernel gives a member one block, so only a sweep can fill a GPU with it.
bool method_runs_on_gpu(const struct method *method, const struct system *system,
                        struct venue venue) {
    if (method->gpu == GPU_IMPLICIT)
        return venue.sweep_members > 0 && system->stencil.points <= MAX_IMPLICIT_POINTS;
    return method->gpu != NO_GPU_KERNEL;
}

static double total_steps(const struct stepping *stepping, const struct method *method) {
    const struct schedule *schedule = &stepping->schedule;
    double intervals = (double)(schedule->rows - 1);
    return intervals * method->count_steps(stepping, (schedule->end - schedule->start) / intervals);
}

// On a typical machine, so that the choice of method does not depend on this one or its threads.
static double seconds_by(const struct stepping *stepping, const struct method *method,
                         const struct system *system, struct venue venue) {
    struct workload workload = {.system = system,
                                .members = max64(1, venue.sweep_members),
                                .threads = 8,
                                .simd = SIMD_AVX2,
                                .host_kernel = method->cpu,
                                .variant = method->variant,
                                .steps = total_steps(stepping, method)};
    return cost_cpu_seconds(&workload);
}

static const struct method *choose(const struct stepping *stepping, const struct system *system,
                                   struct venue venue) {
    if (stepping->schedule.fixed)
        return &EXPLICIT;
    bool may_be_implicit =
        venue.device != DEVICE_GPU || method_runs_on_gpu(&IMPLICIT, system, venue);
    if (first_nonlinear(system) || stepping->stability.grows)
        return may_be_implicit ? &IMPLICIT : &EXPLICIT;

    double exponential = seconds_by(stepping, &EXPONENTIAL, system, venue);
    if (may_be_implicit &&
        exponential >
            EXACTNESS_FACTOR * seconds_by(stepping, &IMPLICIT, system, venue) + EXACTNESS_SECONDS)
        return &IMPLICIT;
    // Explicit steps are first order, so they compete only where they are many enough to be
    // accurate.
    bool accurate = total_steps(stepping, &EXPLICIT) * stepping->tolerance >= 1;
    return accurate && seconds_by(stepping, &EXPLICIT, system, venue) < exponential ? &EXPLICIT
                                                                                    : &EXPONENTIAL;
}

static bool check_venue(const struct stepping *stepping, const struct system *system,
                        struct venue venue, bool was_chosen, struct error *error) {
    const struct method *method = stepping->method;
    if (venue.device == DEVICE_GPU && method->gpu == NO_GPU_KERNEL)
        return refuse(
            error, "the %s method runs on the CPU. Use run.device = auto, or another time.method",
            method->name);
    if (venue.device == DEVICE_GPU && !method_runs_on_gpu(method, system, venue))
        return refuse(error,
                      "the %s method runs on the CPU, except in sweeps of up to %d points. Use "
                      "run.device = auto, or another time.method",
                      method->name, MAX_IMPLICIT_POINTS);
    if (venue.device == DEVICE_REFERENCE && system->stencil.points > 1 << 30)
        return refuse(error, "the reference takes at most 2^30 points. Use run.device = cpu");
    if (venue.splits_domain && !method->is_local)
        return refuse(error,
                      "the %s method%s cannot split one domain between ranks. Run without mpirun, "
                      "or set time.method = %s",
                      method->name, was_chosen ? ", which is the fastest here," : "",
                      first_nonlinear(system) || stepping->stability.grows ? EXPLICIT.name
                                                                           : EXPONENTIAL.name);
    return true;
}

bool method_prepare(struct stepping *stepping, const struct system *system, struct venue venue,
                    struct error *error) {
    const struct schedule *schedule = &stepping->schedule;
    bool chooses = !stepping->method;
    const struct method *method = stepping->method =
        chooses ? choose(stepping, system, venue) : stepping->method;
    if (!check_venue(stepping, system, venue, chooses, error) ||
        (method->needs_linear && !method_check_linear(stepping, system, error)) ||
        (method->step_limit > 0 && !method_limit_step(stepping, system, error)))
        return false;
    if (!(total_steps(stepping, method) < 1e14) && !schedule->fixed)
        return refuse(error, "the %s method would take %.3g %s here. Use time.method = implicit",
                      method->name, total_steps(stepping, method), method->steps_name);

    stepping->unit_step = schedule->dt > 0 ? schedule->dt : stepping->earlier_step;
    if (stepping->unit_step == 0)
        stepping->unit_step = isnormal(stepping->stability.step) ? stepping->stability.step
                                                                 : schedule->end - schedule->start;
    return true;
}

void method_describe(const struct stepping *stepping, struct workload *workload) {
    const struct method *method = stepping->method;
    const struct schedule *schedule = &stepping->schedule;
    workload->host_kernel = method->cpu;
    workload->gpu_kernel = method->gpu;
    workload->variant = method->variant;
    if (method->control)
        workload->control = method->control(stepping);
    workload->rows = schedule->rows;
    workload->steps = total_steps(stepping, method);
    workload->depth = (int64_t)fmin(
        MAX_DEPTH, fmax(1, round(method->count_steps(stepping, schedule_longest_gap(schedule)))));
}

enum outcome advance_by_schedule(const struct stepping *stepping, struct backend *backend,
                                 double from, double to) {
    struct steps runs[MAX_RUNS];
    int count = schedule_steps(&stepping->schedule, from, to, stepping->unit_step, runs);
    enum outcome outcome = REACHED;
    for (int i = 0; i < count && outcome == REACHED; i++)
        outcome = backend->operations->advance(backend, &runs[i], i == count - 1);
    return outcome;
}

#include "methods/methods.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "backend/cost.h"
#include "discretize/linear.h"

extern const struct method EXPLICIT, IMPLICIT, EXPONENTIAL, STEADY, PERIODIC;
const struct method *const METHODS[] = {&EXPLICIT, &IMPLICIT, &EXPONENTIAL,
                                        &STEADY,   &PERIODIC, NULL};

// The exponential method is exact in time, so it may take this much longer than explicit steps.
static const double EXACTNESS_FACTOR = 1.5;

// With more, a formula of t is likely to be at fault, and implicit steps will say which.
static const double MOST_CHOSEN_TERMS = 1e10;

// In a sweep with so many points in all, implicit steps on a GPU outrun jumps on the CPU.
enum { GPU_FILLING_POINTS = 1 << 18 };

// Implicit steps on so many points take 5 GB of a GPU's memory.
enum { LONGEST_CHOSEN_FOR_GPU = 1 << 24 };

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

bool method_couple(struct stepping *stepping, const char *reason, bool splits_domain,
                   struct error *error) {
    if (stepping->method && !stepping->method->control)
        return refuse(error,
                      "%s needs implicit steps, so the %s method does not apply. Use time.method = "
                      "implicit, or auto",
                      reason, stepping->method->name);
    if (splits_domain)
        return refuse(error,
                      "%s needs implicit steps, which cannot split one domain between ranks. Run "
                      "without mpirun",
                      reason);
    stepping->method = stepping->method ? stepping->method : &IMPLICIT;
    return true;
}

// Only the host's kernel finds the breakpoints between which a jump goes.
static bool jumps_in_pieces(const struct stepping *stepping) {
    return stepping->method->is_exact && stepping->on_time;
}

bool method_runs_on_gpu(const struct stepping *stepping, struct venue venue) {
    const struct method *method = stepping->method;
    return method->gpu != NO_GPU_KERNEL && !jumps_in_pieces(stepping) && !stepping->times_vary &&
           !(method_searches(method) && venue.sweep_members > 0);
}

static double total_steps(const struct stepping *stepping, const struct method *method) {
    const struct schedule *schedule = &stepping->schedule;
    double intervals = (double)(schedule->rows - 1);
    return intervals * method->count_steps(stepping, (schedule->end - schedule->start) / intervals);
}

static struct stepping with_method(struct stepping stepping, const struct method *method) {
    stepping.method = method;
    return stepping;
}

// On a typical machine, so that the choice of method does not depend on this one or its threads.
static double seconds_by(struct stepping stepping, const struct system *system,
                         struct venue venue) {
    struct workload workload = {.system = system,
                                .members = max64(1, venue.sweep_members),
                                .threads = 8,
                                .simd = SIMD_AVX2};
    method_describe(&stepping, &workload);
    return cost_cpu_seconds(&workload);
}

// For any problem. Only explicit steps can be streamed, or shared by ranks.
static const struct method *general_method(const struct system *system, struct venue venue) {
    bool fits_gpu = venue.sweep_members > 0 || (!venue.splits_domain && !venue.caps_gpu_memory &&
                                                system->mesh.points <= LONGEST_CHOSEN_FOR_GPU);
    return venue.device != DEVICE_GPU || fits_gpu ? &IMPLICIT : &EXPLICIT;
}

void method_choose_early(struct stepping *stepping, struct system *system, struct venue venue) {
    if (!stepping->schedule.fixed && !venue.splits_domain &&
        general_method(system, venue) == &IMPLICIT && first_nonlinear(system))
        stepping->method = &IMPLICIT;
}

static const struct method *choose(const struct stepping *stepping, const struct system *system,
                                   struct venue venue, bool is_linear) {
    if (stepping->schedule.fixed)
        return &EXPLICIT;
    const struct method *general = general_method(system, venue);
    if (!is_linear || !(total_steps(stepping, &EXPONENTIAL) < MOST_CHOSEN_TERMS))
        return general;
    if (stepping->on_time) {
        bool fills_gpu = venue.sweep_members * system->stencil.points >= GPU_FILLING_POINTS;
        return venue.device == DEVICE_GPU || fills_gpu ? general : &EXPONENTIAL;
    }

    // Explicit steps are first order, so they compete only where they are many enough to be
    // accurate.
    bool accurate = total_steps(stepping, &EXPLICIT) * stepping->tolerance >= 1;
    return accurate &&
                   EXACTNESS_FACTOR * seconds_by(with_method(*stepping, &EXPLICIT), system, venue) <
                       seconds_by(with_method(*stepping, &EXPONENTIAL), system, venue)
               ? &EXPLICIT
               : &EXPONENTIAL;
}

static bool check_venue(const struct stepping *stepping, const struct system *system,
                        struct venue venue, bool was_chosen, bool is_linear, struct error *error) {
    const struct method *method = stepping->method;
    const char *when = jumps_in_pieces(stepping) ? " with a formula of t" : "";
    if (venue.device == DEVICE_GPU && (method->gpu == NO_GPU_KERNEL || *when))
        return refuse(
            error, "the %s method%s runs on the CPU. Use run.device = auto, or another time.method",
            method->name, when);
    if (venue.device == DEVICE_GPU && method_searches(method) && venue.sweep_members > 0)
        return refuse(error, "a sweep of %s states runs on the CPU. Use run.device = auto",
                      method->name);
    if (venue.device == DEVICE_GPU && stepping->times_vary)
        return refuse(error, "a sweep of time.end runs on the CPU. Use run.device = auto");
    if (venue.splits_domain && (method->settles || event_count(system->model) > 0))
        return refuse(error, "%s cannot be found in a domain that ranks share. Run without mpirun",
                      method->settles ? "a steady state" : "events");
    if (venue.device == DEVICE_REFERENCE && system->mesh.points > 1 << 30)
        return refuse(error, "the reference takes at most 2^30 points. Use run.device = cpu");
    if (venue.splits_domain && (!method->is_local || *when))
        return refuse(
            error,
            "the %s method%s%s cannot split one domain between ranks. Run without mpirun, "
            "or set time.method = %s",
            method->name, when, was_chosen ? ", which is the fastest here," : "",
            is_linear && !stepping->on_time ? EXPONENTIAL.name : EXPLICIT.name);
    return true;
}

bool method_prepare(struct stepping *stepping, struct system *system, struct venue venue,
                    struct error *error) {
    const struct schedule *schedule = &stepping->schedule;
    bool chooses = !stepping->method;
    bool is_linear = !system->op && !stepping->stability.grows && !first_nonlinear(system);
    stepping->shortest_gap = schedule_shortest_gap(schedule);
    stepping->breakpoints = is_linear ? count_breakpoints(system) : 0;
    const struct method *method = stepping->method =
        chooses ? choose(stepping, system, venue, is_linear) : stepping->method;
    if ((method->needs_linear && !is_linear && !method_refuse_nonlinear(stepping, system, error)) ||
        !check_venue(stepping, system, venue, chooses, is_linear, error) ||
        (method->step_limit > 0 && !method_limit_step(stepping, system, error)))
        return false;
    if (!(total_steps(stepping, method) < 1e14) && (!schedule->fixed || method->is_exact))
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
    if (method->control)
        workload->control = method->control(stepping);
    workload->rows = schedule->rows;
    workload->steps = total_steps(stepping, method);
    workload->depth = (int64_t)fmin(
        MAX_DEPTH, fmax(1, round(method->count_steps(stepping, schedule_longest_gap(schedule)))));
    if (method->describe)
        method->describe(stepping, workload);
}

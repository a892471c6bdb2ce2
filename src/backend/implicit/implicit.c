// The implicit back end: chooses the steps, and retries those that fail. It computes in double
// precision on one core; a single-precision field is rounded at each snapshot.
#include "backend/host.h"
#include "backend/implicit/step.h"
#include "base/machine.h"
#include "formula/switches.h"

// With fixed steps the config has no tolerance, and Newton's method takes this one.
static const double FIXED_TOLERANCE = 1e-7;
static const double SAFETY = 0.9, MOST_GROWTH = 5, MOST_SHRINKING = 0.1, AFTER_FAILURE = 0.25;

// A field that starts flat has no range to measure the error by, so the shortest step is taken
// even if it misses the tolerance. A run that needs very many of those is not converging.
enum { MOST_FORCED_STEPS = 1000 };

// A switch that travels is watched for at evenly spread points. Once a step has met it there, the
// error estimate follows it.
enum { WATCHED_GAPS = 64 };

// A formula that jumps with u can pin u to the jump, where steps of any useful length have no
// solution. Attempts are judged in rounds, to tell such a crawl from hard but steady progress.
enum { ROUND_ATTEMPTS = 10000, MOST_ROUNDS_LEFT = 1000 };

struct implicit {
    struct host_backend host;
    struct stepper stepper;
    int forced_steps;
    int attempts, failures; // In this round.
    double round_began;
};

double implicit_bytes(const struct problem *problem) {
    return (double)problem->chain.points * STEPPER_ARRAYS * sizeof(double) +
           host_snapshot_bytes(problem);
}

// Where a step of about this size should end: on the next switch or on `to`, with no sliver left.
static double aim(const struct problem *problem, double t, double step, double to) {
    double end = to - t <= 1.05 * step ? to : t + fmin(step, 0.5 * (to - t));
    double margin = step_margin(t, end);
    int64_t last = problem->chain.points - 1;
    for (const struct program *law = problem->laws;
         !problem->schedule.fixed && law < problem->laws + LAW_COUNT; law++) {
        int64_t gaps = switches_move(law) ? least(last, WATCHED_GAPS) : 0;
        for (int64_t i = 0; (law->variables & OF_T) && i <= gaps; i++) {
            double x = point_position(&problem->body, i * last / greatest(gaps, 1));
            end = fmin(end, first_switch(law, x, t + 4 * margin, end - 4 * margin, 0.5 * margin));
        }
    }
    return end;
}

static bool give_up(struct implicit *implicit, const struct attempt *attempt) {
    struct backend *backend = &implicit->host.backend;
    if (attempt->fault != NO_POINT) {
        backend->fault = (struct fault){attempt->to, attempt->fault, FAULT_CONDUCTIVITY};
        return false;
    }
    return fail(
        backend->error,
        "the implicit solve does not converge at t = %.9g, near x = %g, even with a step "
        "of %.3g. The solution may blow up there. If a formula jumps with u, smooth it or use "
        "time.method = explicit; if it takes a root or logarithm of u, guard that with max()",
        attempt->from, point_position(&backend->problem->body, attempt->trouble),
        attempt->to - attempt->from);
}

static bool is_crawling(struct implicit *implicit, double t, bool solved) {
    const struct schedule *schedule = &implicit->host.backend.problem->schedule;
    if (implicit->attempts++ == 0) {
        implicit->round_began = t;
        implicit->failures = 0;
    }
    implicit->failures += !solved;
    if (implicit->attempts < ROUND_ATTEMPTS)
        return false;
    implicit->attempts = 0;
    return implicit->failures > ROUND_ATTEMPTS / 10 &&
           (t - implicit->round_began) * MOST_ROUNDS_LEFT < schedule->end - t;
}

static void accept(struct implicit *implicit, const struct attempt *attempt) {
    struct backend *backend = &implicit->host.backend;
    stepper_accept(&implicit->stepper, attempt->to);
    backend->controller.low = attempt->low;
    backend->controller.high = attempt->high;
    backend->controller.steps++;
    for (int side = LEFT; side <= RIGHT; side++)
        sum_add(&implicit->host.tallies[side].inflow,
                attempt->inflow[side] /
                    (backend->problem->flow_unit * backend->problem->whole_step));
}

// From one time to another in as many steps as it takes: one, if steps are fixed and none fails.
static bool cross(struct implicit *implicit, const struct leg *leg, int64_t sweep) {
    struct backend *backend = &implicit->host.backend;
    const struct problem *problem = backend->problem;
    struct controller *controller = &backend->controller;
    double from = leg_time(leg, sweep);
    double to = leg_time(leg, sweep + 1);
    if (problem->schedule.fixed || controller->next_step == 0)
        controller->next_step = problem->schedule.fixed ? to - from : 1e-3 * (to - from);
    for (double t = from; t < to;) {
        double shortest = fmax(16 * step_margin(t, t), 1e-20 * (to - from));
        double step = fmax(controller->next_step, shortest);
        struct attempt attempt = {t, aim(problem, t, step, to), controller->low, controller->high,
                                  .tolerance = problem->schedule.fixed ? FIXED_TOLERANCE
                                                                       : problem->tolerance};
        double taken = attempt.to - t;
        bool solved = stepper_attempt(&implicit->stepper, &attempt);
        bool is_shortest = fmin(step, taken) <= shortest;
        bool accepted = solved && (attempt.error <= 1 ||
                                   (is_shortest && ++implicit->forced_steps < MOST_FORCED_STEPS));
        if ((!accepted && is_shortest) || is_crawling(implicit, t, solved))
            return give_up(implicit, &attempt);
        double factor = solved
                            ? fmin(MOST_GROWTH, fmax(MOST_SHRINKING, SAFETY / cbrt(attempt.error)))
                            : AFTER_FAILURE;
        // A step that was cut short says nothing against the longer one that was wanted.
        controller->next_step = factor == MOST_GROWTH ? fmax(step, taken * factor) : taken * factor;
        if (accepted) {
            accept(implicit, &attempt);
            t = attempt.to;
        }
        if (!backend->pulse.beat(backend->pulse.context,
                                 ((double)sweep + (t - from) / (to - from)) / (double)leg->sweeps))
            return false;
    }
    return true;
}

static bool advance(struct backend *backend, const struct leg *leg, bool last) {
    (void)last;
    struct implicit *implicit = (struct implicit *)backend;
    const struct problem *problem = backend->problem;
    double began = clock_seconds();
    for (int64_t i = 0; i < problem->chain.points; i++)
        implicit->stepper.w[i] = field_value(problem, problem->field, i);
    implicit->forced_steps = 0;
    bool going = true;
    for (int64_t sweep = 0; going && sweep < leg->sweeps; sweep++)
        going = cross(implicit, leg, sweep);
    for (int64_t i = 0; i < problem->chain.points; i++)
        field_store(problem, problem->field, i, implicit->stepper.w[i]);
    implicit->host.busy_seconds += clock_seconds() - began;
    return going;
}

struct backend *implicit_create(struct problem *problem) {
    static const struct backend_operations VERBS = HOST_OPERATIONS(advance);
    struct implicit *implicit = (struct implicit *)host_create(problem, sizeof *implicit, &VERBS);
    if (!implicit || !stepper_create(&implicit->stepper, problem))
        return NULL;
    implicit->host.backend.controller =
        (struct controller){.low = problem->lowest, .high = problem->highest};
    return &implicit->host.backend;
}

// Takes a chain through a leg: chooses the steps, and retries those that fail.
#pragma once

#include "numerics/implicit/step.h"

#define SAFETY 0.9
#define MOST_GROWTH 5.0
#define MOST_SHRINKING 0.1
#define AFTER_FAILURE 0.25

// A field that starts flat has no range to measure the error by, so the shortest step is taken
// even if it misses the tolerance. A run that needs very many of those is not converging.
enum { MOST_FORCED_STEPS = 1000 };

// A switch that travels is watched for at evenly spread points. Once a step has met it there, the
// error estimate follows it.
enum { WATCHED_GAPS = 64 };

// A formula that jumps with u can pin u to the jump, where steps of any useful length have no
// solution. Attempts are judged in rounds, to tell such a crawl from hard but steady progress.
enum { ROUND_ATTEMPTS = 10000, MOST_ROUNDS_LEFT = 1000 };

// Where a step of about this size should end: on the next switch or on `to`, with no sliver left.
TEAMWORK double aim(const struct stepper *stepper, double t, double step, double to) {
    double end = to - t <= 1.05 * step ? to : t + fmin(step, 0.5 * (to - t));
    if (!(stepper->form & FORM_LAWS) || stepper->rules.fixed || !stepper->rules.switches)
        return end;
    const struct team team = stepper->team;
    double margin = step_margin(t, end);
    int64_t last = stepper->chain->points - 1 - !(stepper->form & FORM_SOURCE_LAW);
    int64_t gaps = stepper->rules.switches_move ? least(last, WATCHED_GAPS) : 0;
    for (int64_t i = team_first_strand(stepper); i <= gaps; i += team_strands(stepper) / LANES) {
        double x = stepper->places ? stepper->places[i * last / greatest(gaps, 1)] : 0;
        end = fmin(end, first_switch(team_may_switch, &team, x, t + 4 * margin, end - 4 * margin,
                                     0.5 * margin));
    }
    return -team_max(stepper, -end);
}

TEAMWORK bool is_crawling(const struct stepper *stepper, struct course *course, bool solved) {
    if (course->attempts++ == 0) {
        course->round_began = course->t;
        course->failures = 0;
    }
    course->failures += !solved;
    if (course->attempts < ROUND_ATTEMPTS)
        return false;
    course->attempts = 0;
    return course->failures > ROUND_ATTEMPTS / 10 &&
           (course->t - course->round_began) * MOST_ROUNDS_LEFT < stepper->rules.end - course->t;
}

// Where the error or Newton's last correction was largest; if that is not finite, where u is.
TEAMWORK int64_t find_trouble(struct stepper *stepper) {
    if (!correction_is_finite(stepper))
        EACH_POINT(row, lane)
            stepper->correction[row][lane] = stepper->w[row][lane];
    double largest = largest_u(stepper, stepper->correction, 0);
    lanes found = {0};
    EACH_POINT(row, lane)
        if (fabs(stepper->correction[row][lane] * stepper->scale[row][lane]) == largest)
            found[lane] = (double)point_at(stepper, row, lane);
    return (int64_t)largest_of(stepper, found);
}

TEAMWORK struct fault give_up(struct stepper *stepper, const struct attempt *attempt) {
    struct fault invalid = {attempt->to, attempt->invalid, FAULT_CONDUCTIVITY};
    struct fault diverged = {attempt->from, find_trouble(stepper), FAULT_DIVERGED};
    return attempt->invalid != NO_POINT ? invalid : diverged;
}

TEAMWORK void accept_step(struct stepper *stepper, const struct attempt *attempt,
                          struct course *course, struct tally tallies[2]) {
    EACH_POINT(row, lane)
        stepper->w[row][lane] = stepper->next[row][lane];
    hold_ends(stepper, stepper->w, attempt->to);
    course->t = attempt->to;
    course->controller.low = attempt->low;
    course->controller.high = attempt->high;
    course->controller.steps++;
    add_inflows(stepper, 1, attempt->inflow, tallies);
}

TEAMWORK double next_step(const struct attempt *attempt, bool solved, double wanted) {
    double factor = solved ? MOST_GROWTH : AFTER_FAILURE;
    if (solved && attempt->error > 0)
        factor = fmin(MOST_GROWTH, fmax(MOST_SHRINKING, SAFETY / cbrt(attempt->error)));
    // A step that was cut short says nothing against the longer one that was wanted.
    return fmax(factor == MOST_GROWTH ? wanted : 0, attempt->duration * factor);
}

// Goes on until the leg is done, a fault is returned, or so many steps have been attempted. A sweep
// takes one step if steps are fixed and none fails. Only an end's own thread adds to its tally.
TEAMWORK struct fault stepper_march(struct stepper *stepper, const struct leg *leg,
                                    int64_t attempts, struct course *course,
                                    struct tally tallies[2]) {
    struct controller *controller = &course->controller;
    struct fault none = {0, 0, FAULT_NONE};
    if (stepper->rules.plain) {
        int64_t steps = least(attempts, leg->sweeps - course->sweep);
        take_plain_steps(stepper, leg->dt, steps, tallies);
        course->sweep += steps;
        controller->steps += (double)steps;
        return none;
    }
    ROLLED
    for (; course->sweep < leg->sweeps && attempts > 0; attempts--) {
        double from = leg_time(leg, course->sweep);
        double to = leg_time(leg, course->sweep + 1);
        if (!course->within && (stepper->rules.fixed || controller->next_step == 0))
            controller->next_step = stepper->rules.fixed ? to - from : 1e-3 * (to - from);
        double t = course->t = course->within ? course->t : from;
        double shortest = fmax(16 * step_margin(t, t), 1e-20 * (to - from));
        double step = fmax(controller->next_step, shortest);
        double end = aim(stepper, t, step, to);
        struct attempt attempt = {t,
                                  end,
                                  t == from && end == to ? leg->dt : end - t,
                                  controller->low,
                                  controller->high,
                                  0,
                                  {0, 0},
                                  NO_POINT};
        bool solved = stepper_attempt(stepper, &attempt);
        bool is_shortest = fmin(step, end - t) <= shortest;
        bool accepted = solved && (attempt.error <= 1 ||
                                   (is_shortest && ++course->forced_steps < MOST_FORCED_STEPS));
        if ((!accepted && is_shortest) || is_crawling(stepper, course, solved))
            return give_up(stepper, &attempt);
        controller->next_step = next_step(&attempt, solved, step);
        if (accepted)
            accept_step(stepper, &attempt, course, tallies);
        course->within = course->t < to;
        course->sweep += !course->within;
    }
    return none;
}

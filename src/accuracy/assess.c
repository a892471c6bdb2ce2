#include "accuracy/assess.h"

#include "accuracy/growth.h"
#include "accuracy/ladder.h"
#include "accuracy/measure.h"
#include "accuracy/richardson.h"

// What trials may always cost, and what a reference may, as trial_cost() counts.
static const double LEAST_SECONDS = 0.03, REFERENCE_SECONDS = 0.25;

static const double REFERENCE_TOLERANCE = 5e-3;

// A less severe doubt needs no reference.
static const double SLIGHT_DOUBT = 2e-3;

// The last two rungs that were tried; one that was not has no rows.
struct rungs {
    struct rung finer, coarser;
};

static bool is_trusted(const struct rung *rung) {
    return rung->trial.rows > 0 && rung->largest < rung->trusted;
}

static bool try_rung(struct rung *rung, double ratio, struct subject *subject,
                     const struct rung_request *request) {
    *rung = (struct rung){.ratio = ratio};
    if (rung_try(rung, subject, request))
        return true;
    record_free(&rung->trial);
    return false;
}

// Tries ever finer rungs until one is near the run. Each rung's difference from the run tells how
// much finer the next must be. One rung is enough if a reference is needed anyway, and no later
// rung is begun if it is expected to pass the limit. Returns the limit for the reference.
static double descend(struct rungs *rungs, struct subject *subject, struct rung_request *request,
                      bool needs_reference) {
    double first = rung_first_ratio(&subject->system.mesh);
    bool chooses_steps = pace_chooses_steps(request->pace);

    // A reference takes at least four trials with chosen steps. If the run has so many steps that
    // those could not be finished, the rungs get the reference's budget too.
    double total = request->limit + REFERENCE_SECONDS;
    if (chooses_steps && request->haste > 1 && !needs_reference)
        request->limit = total;
    for (double ratio = first; ratio == first || ratio >= 2;) {
        struct rung rung;
        double spent = subject->spent;
        if (!try_rung(&rung, ratio, subject, request)) {
            if (subject->spent > request->limit - LEAST_SECONDS / 10 || subject->spent == spent)
                break;
            ratio /= 4;
            continue;
        }
        record_free(&rungs->coarser.trial);
        *rungs = (struct rungs){rung, rungs->finer};
        if (is_trusted(&rung) || needs_reference)
            break;
        if (chooses_steps && 4 * rung.cost > REFERENCE_SECONDS)
            request->limit = total;
        double factor = exp2(fmax(1, ceil(0.5 * log2(rung.largest / rung.trusted))));
        double growth = chooses_steps ? coarsened_cost(request->cost, ratio / factor) /
                                            coarsened_cost(request->cost, ratio)
                                      : factor;
        if (!(subject->spent + growth * rung.cost < request->limit))
            break;
        ratio /= factor;
    }
    return fmin(total, subject->spent + REFERENCE_SECONDS);
}

// The order with which a quantity's difference grows from the finer rung to the coarser, as far as
// it can be believed.
static double observed_order(const struct rungs *rungs, int quantity) {
    const struct rung *finer = &rungs->finer;
    const struct rung *coarser = &rungs->coarser;
    if (coarser->trial.rows == 0)
        return 1;
    double growth = coarser->difference[quantity] / finer->difference[quantity];
    return growth > (pow(coarser->ratio, 1.6) - 1) / (pow(finer->ratio, 1.6) - 1) ? 2 : 1;
}

static struct estimate estimate_by_rungs(const struct rungs *rungs, bool is_second_order,
                                         double *errors) {
    const struct rung *rung = &rungs->finer;
    const struct model *model = rung->trial.model;
    for (int i = 0; i < quantity_total(model); i++) {
        bool is_first_order = !is_second_order && observed_order(rungs, i) < 2;
        errors[i] =
            fmax(rung->total[i], is_first_order ? rung->difference[i] / fabs(rung->ratio - 1) : 0);
    }
    int worst = measure_worst(model, errors);
    return (struct estimate){errors[worst], worst,
                             rung->steps[worst] > 0.5 * errors[worst] ? CAUSE_STEPS : CAUSE_GRID};
}

// The run's errors against the reference's last two trials, extrapolated to a spacing of 0.
static const double *measure_by_answers(struct subject *subject, const struct record *run,
                                        const struct record answers[2]) {
    double *scales = measure_array(run->model, &subject->system.arena);
    double *errors = measure_array(run->model, &subject->system.arena);
    struct record difference = {.rows = 0};
    struct record trend = {.rows = 0};
    bool done = scales && errors && record_subtract(&difference, run, run, &answers[0]) &&
                record_subtract(&trend, run, &answers[0], &answers[1]);
    for (int64_t i = 0; done && i < run->rows * record_width(run); i++)
        difference.values[i] -= trend.values[i] / 3;
    if (done) {
        measure_add_misses(&difference, run);
        measure_scales(subject, &answers[0], run, scales);
        measure_errors(subject, &difference, scales, errors);
    }
    record_free(&difference);
    record_free(&trend);
    return done ? errors : NULL;
}

// A difference within the reference's own error only bounds the run's.
static bool compare_with_answer(struct subject *subject, const struct record *run,
                                const struct ladder *ladder, struct assessment *assessment) {
    const struct model *model = run->model;
    const double *errors = measure_by_answers(subject, run, ladder->answers);
    if (!errors)
        return false;
    struct estimate least = {0, model->series_count, CAUSE_GRID};
    struct estimate most = least;
    for (int i = quantity_total(model) - 1; i >= 0; i--) {
        if (errors[i] > 2 * ladder->errors[i] && errors[i] > (1 + 1e-6) * least.error)
            least = (struct estimate){errors[i], i, CAUSE_GRID};
        double bound =
            fmax(errors[i], (ladder->errors[i] > REFERENCE_TOLERANCE) * ladder->errors[i]);
        if (bound > (1 + 1e-6) * most.error)
            most = (struct estimate){bound, i, CAUSE_GRID};
    }
    struct estimate *estimate = &assessment->estimate;
    if (least.error > fmin(2 * ladder->estimate.error, WARNED_ERROR) ||
        least.error > estimate->error)
        *estimate = least;
    else if (!(estimate->error < most.error))
        *estimate = most;
    assessment->is_firm |= least.error > WARNED_ERROR || most.error < WARNED_ERROR;
    return true;
}

bool assess_by_reference(struct subject *subject, const struct record *run, double limit,
                         struct assessment *assessment) {
    struct ladder ladder = {{subject, 1, true, REFERENCE_TOLERANCE, limit, &subject->system.arena,
                             .pace = ladder_pace(1e-5)},
                            .wants_answer = true};
    bool done = ladder_climb(&ladder) && (isnan(ladder.estimate.error) ||
                                          compare_with_answer(subject, run, &ladder, assessment));
    if (ladder.shortfall == SHORT_OF_TRIALS)
        assessment->trouble = ladder.quest.trial.error;
    record_free(&ladder.answers[0]);
    record_free(&ladder.answers[1]);
    return done;
}

static enum cause find_cause(struct subject *subject, const struct record *run,
                             const struct rungs *rungs, struct pace pace, double rounding,
                             struct assessment *assessment) {
    struct estimate estimate = assessment->estimate;
    const struct rung *rung = &rungs->finer;
    double of_steps = rung->trial.rows > 0 ? rung->steps[estimate.quantity] : 0;
    if (subject->longest_step > 0 && !pace.fixed &&
        (of_steps > estimate.error / 3 || rung->trial.rows == 0))
        return CAUSE_NOISE;
    if (rounding > estimate.error / 3)
        return CAUSE_PRECISION;
    if (of_steps > estimate.error / 3 ||
        (assessment->doubt.cause == CAUSE_STEPS && assessment->doubt.severity > estimate.error / 3))
        return CAUSE_STEPS;
    if (subject->config.options.real_bytes == sizeof(float) && estimate.error > SLIGHT_DOUBT &&
        !is_trusted(rung) &&
        rounding_by_trial(subject, run, estimate.quantity, subject->spent + REFERENCE_SECONDS,
                          &assessment->noisy) > estimate.error / 3)
        return CAUSE_PRECISION;
    return CAUSE_GRID;
}

bool assess_run(struct subject *subject, const struct record *run, struct pace pace,
                struct allowance allowance, struct assessment *assessment) {
    const struct model *model = run->model;
    struct arena *arena = &subject->system.arena;
    *assessment = (struct assessment){{.error = NAN}, .doubt = doubt_find(subject, run, pace)};
    struct rung_request request = {run, pace, allowance.run, growth_assess(subject, run),
                                   .limit = fmax(LEAST_SECONDS, allowance.seconds)};
    rung_budget(&request, subject, REFERENCE_SECONDS);
    struct rungs rungs = {.finer.ratio = 0};
    bool needs_reference = assessment->doubt.severity >= SLIGHT_DOUBT;
    double reference_limit = descend(&rungs, subject, &request, needs_reference);

    // A second rung shows the order, where that may not be 2, and the rounding.
    bool is_single = subject->config.options.real_bytes == sizeof(float);
    bool is_smooth = assessment->doubt.severity == 0;
    for (int f = 0; f < model->field_count; f++)
        is_smooth &= !model->fields[f].has_velocity;
    bool trusted = is_trusted(&rungs.finer);
    if (trusted && (is_single || !is_smooth) && rungs.coarser.trial.rows == 0 &&
        rungs.finer.ratio > 1)
        try_rung(&rungs.coarser, 2 * rungs.finer.ratio, subject, &request);

    double *errors = measure_array(model, arena);
    double rounding = 0;
    if (errors && rungs.finer.trial.rows > 0)
        assessment->estimate = estimate_by_rungs(&rungs, trusted && is_smooth, errors);
    if (errors && is_single && rungs.coarser.trial.rows > 0 && trusted &&
        rounding_by_rungs(subject, run, &rungs.finer, &rungs.coarser, errors, &assessment->noisy)) {
        int worst = measure_worst(model, errors);
        rounding = errors[worst];
        if (rounding > assessment->estimate.error)
            assessment->estimate = (struct estimate){rounding, worst, CAUSE_PRECISION};
    }
    assessment->is_firm =
        trusted && !needs_reference && assessment->estimate.error < 0.5 * WARNED_ERROR;
    if (!assessment->is_firm && !failed(arena->error))
        assess_by_reference(subject, run, fmax(allowance.seconds, reference_limit), assessment);
    if (!isnan(assessment->estimate.error))
        assessment->estimate.cause = find_cause(subject, run, &rungs, pace, rounding, assessment);
    record_free(&rungs.finer.trial);
    record_free(&rungs.coarser.trial);
    return !failed(arena->error);
}

#include "accuracy/richardson.h"

#include "accuracy/measure.h"
#include "accuracy/rescale.h"

enum {
    FEWEST_INTERVALS = 12,
    USUAL_INTERVALS = 24,
    LARGEST_RATIO = 256,
    FEWEST_STEPS_TO_SNAPSHOT = 4,
    FEWEST_STEPS = 100
};

// With a looser tolerance than this, the error of chosen steps must be measured.
static const double LOOSEST_TOLERANCE = 1e-4;

double rung_first_ratio(const struct mesh *mesh) {
    int64_t most = min64(LARGEST_RATIO, max64(mesh->points / USUAL_INTERVALS,
                                              min64(8, mesh->points / FEWEST_INTERVALS)));
    for (int i = 0; i < mesh->layer_count; i++)
        most = min64(most, mesh->layers[i].intervals);
    return most >= 2 ? exp2(floor(log2((double)most))) : 0.5;
}

// Fixed steps grow with the grid, so that their error grows as much, while they stay many.
static struct pace lengthen(const struct subject *subject, const struct rung_request *request,
                            double ratio) {
    struct pace pace = request->pace;
    struct bounds time = subject->system.time;
    double fewest = fmax(FEWEST_STEPS, FEWEST_STEPS_TO_SNAPSHOT * (double)subject->row_count);
    if (pace.fixed)
        pace.dt = fmin(pace.dt * pow(ratio, 2.0 / pace.order) * request->haste,
                       fmax(pace.dt, (time.high - time.low) / fewest));
    else
        pace.tolerance *= pow(request->haste, pace.order);
    return pace;
}

// On entry `total` is the trial less the run, and `steps` is the trial less the one with half its
// steps. Both become errors of the run.
static void separate(const struct subject *subject, struct pace run, struct pace trial,
                     double ratio, struct record *total, struct record *steps) {
    for (int64_t row = 1; row < total->rows; row++) {
        double gap = subject->rows[row].time - subject->rows[row - 1].time;
        double growth = run.fixed ? pow(fmin(trial.dt, gap) / fmin(run.dt, gap), run.order) : 1;
        double *sum = record_series(total, row);
        for (int64_t i = 0; i < record_width(total); i++) {
            double of_steps = 0;
            if (steps->values)
                of_steps = record_series(steps, row)[i] /= growth * (1 - exp2(-run.order));
            sum[i] = (sum[i] - (growth - 1) * of_steps) / (ratio * ratio - 1) + of_steps;
        }
    }
}

static double largest_of(const struct model *model, const double *errors) {
    return errors[measure_worst(model, errors)];
}

static bool steps_are_in_doubt(const struct rung_request *request) {
    return request->pace.order > 0 && (request->pace.fixed || request->amplifies ||
                                       request->pace.tolerance > LOOSEST_TOLERANCE);
}

void rung_budget(struct rung_request *request, const struct subject *subject, double most) {
    enum { MOST_FIXED_HASTE = 4 };
    struct pace pace = request->pace;
    double ratio = rung_first_ratio(&subject->system.mesh);
    request->haste = 1;
    // Measuring the steps' error takes a second trial with twice as many. Snapshots add a few.
    double need =
        1.05 * coarsened_cost(request->cost, ratio) * (steps_are_in_doubt(request) ? 3 : 1);
    need *= pace.fixed ? pace.dt / lengthen(subject, request, ratio).dt : 1;
    if (pace.order == 0 || ratio < 2 || need <= request->limit)
        return;

    // Chosen steps get a looser tolerance, by at most the factor by which the grid's error grows.
    // Fixed implicit steps get longer. Explicit steps stay, since longer ones would be unstable.
    if (!steps_are_in_doubt(request)) {
        request->haste =
            pow(fmin(ratio * ratio, LOOSEST_TOLERANCE / pace.tolerance), 1.0 / pace.order);
        request->limit *= 4.0 / 3;
    } else if (pace.fixed && pace.order > 1) {
        request->haste = fmin(MOST_FIXED_HASTE, fmax(1, need / fmax(request->limit, most)));
        request->limit = fmax(request->limit, fmin(need, most));
    }
}

// Chosen steps seldom miss their tolerance by a factor of thirty, unless errors grow.
static bool steps_may_matter(const struct rung *rung, struct pace pace) {
    return pace.order > 0 && rung->largest < rung->trusted &&
           rung->largest / fabs(rung->ratio * rung->ratio - 1) < 30 * pace.tolerance;
}

static bool compare(struct rung *rung, struct subject *subject, const struct rung_request *request,
                    struct trial *trial, struct record records[3]) {
    const struct model *model = &subject->config.model;
    const struct record *run = request->run;
    struct record *total = &records[0];
    struct record *halved = &records[1];
    struct record *steps = &records[2];
    struct arena *arena = &rung->trial.arena;
    rung->scales = measure_array(model, arena);
    rung->difference = measure_array(model, arena);
    rung->total = measure_array(model, arena);
    rung->steps = measure_array(model, arena);
    if (failed(arena->error) || !record_subtract(total, run, &rung->trial, run))
        return false;
    measure_scales(subject, &rung->trial, run, rung->scales);
    measure_errors(subject, total, rung->scales, rung->difference);
    rung->largest = largest_of(model, rung->difference);

    struct trial second = {trial->grids, pace_halved(subject, trial->pace), 2,
                           .limit = request->limit};
    bool wants_second = steps_are_in_doubt(request) ||
                        (request->haste == 1 && steps_may_matter(rung, request->pace));
    bool has_second = wants_second && trial_run(&second, subject, halved);
    if (!has_second && steps_are_in_doubt(request))
        return false;
    if (has_second) {
        if (!record_subtract(steps, run, &rung->trial, halved))
            return false;
        measure_errors(subject, steps, rung->scales, rung->steps);
        rung->largest = fmax(rung->largest, largest_of(model, rung->steps));
    }
    separate(subject, request->pace, trial->pace, rung->ratio, total, steps);
    measure_add_misses(total, run);
    measure_errors(subject, total, rung->scales, rung->total);
    if (steps->values)
        measure_errors(subject, steps, rung->scales, rung->steps);
    return true;
}

bool rung_try(struct rung *rung, struct subject *subject, const struct rung_request *request) {
    // In single precision a rung that is twice as coarse must still be near the run.
    bool is_single = subject->config.options.real_bytes == sizeof(float);
    rung->trusted = fmin(is_single ? 0.015 : 0.06, 0.025 * fabs(log2(rung->ratio)));
    double spent = subject->spent;
    struct trial trial = {rescale_grid(subject, rung->ratio, request->pace),
                          lengthen(subject, request, rung->ratio), .limit = request->limit};
    struct record records[3] = {{.rows = 0}};
    bool done = trial.grids && trial_run(&trial, subject, &rung->trial) &&
                compare(rung, subject, request, &trial, records);
    for (int i = 0; i < 3; i++)
        record_free(&records[i]);
    rung->cost = subject->spent - spent;
    return done;
}

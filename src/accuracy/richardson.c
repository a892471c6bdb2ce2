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

double level_first_ratio(const struct mesh *mesh) {
    int64_t most = min64(LARGEST_RATIO, max64(mesh->points / USUAL_INTERVALS,
                                              min64(8, mesh->points / FEWEST_INTERVALS)));
    for (int i = 0; i < mesh->layer_count; i++)
        most = min64(most, mesh->layers[i].intervals);
    return most >= 2 ? exp2(floor(log2((double)most))) : 0.5;
}

// Fixed steps grow with the grid, so that their error grows as much, while they stay many.
static struct step_options lengthen(const struct problem *problem,
                                    const struct level_request *request, double ratio) {
    struct step_options step_options = request->step_options;
    struct bounds time = problem->system.time;
    double fewest = fmax(FEWEST_STEPS, FEWEST_STEPS_TO_SNAPSHOT * (double)problem->row_count);
    if (step_options.fixed)
        step_options.dt =
            fmin(step_options.dt * pow(ratio, 2.0 / step_options.order) * request->step_factor,
                 fmax(step_options.dt, (time.high - time.low) / fewest));
    else
        step_options.tolerance *= pow(request->step_factor, step_options.order);
    return step_options;
}

// On entry `total` is the level minus the run, and `steps` is the level minus the same grid with
// steps half as long. Both become errors of the run.
static void separate(const struct problem *problem, struct step_options run,
                     struct step_options coarse, double ratio, struct record *total,
                     struct record *steps) {
    for (int64_t row = 1; row < total->rows; row++) {
        double gap = problem->rows[row].time - problem->rows[row - 1].time;
        double growth = run.fixed ? pow(fmin(coarse.dt, gap) / fmin(run.dt, gap), run.order) : 1;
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

static bool must_measure_steps(const struct level_request *request) {
    return request->step_options.order > 0 && (request->step_options.fixed || request->amplifies ||
                                               request->step_options.tolerance > LOOSEST_TOLERANCE);
}

void level_budget(struct level_request *request, const struct problem *problem, double most) {
    enum { LARGEST_STEP_FACTOR = 4 };
    struct step_options step_options = request->step_options;
    double ratio = level_first_ratio(&problem->system.mesh);
    request->step_factor = 1;
    // Measuring the steps' error takes a second comparison run with twice as many. Snapshots add a
    // few.
    double need =
        1.05 * coarsened_cost(request->cost, ratio) * (must_measure_steps(request) ? 3 : 1);
    need *= step_options.fixed ? step_options.dt / lengthen(problem, request, ratio).dt : 1;
    if (step_options.order == 0 || ratio < 2 || need <= request->limit)
        return;

    // Chosen steps get a looser tolerance, by at most the factor by which the grid's error grows.
    // Fixed implicit steps get longer. Explicit steps stay, since longer ones would be unstable.
    if (!must_measure_steps(request)) {
        request->step_factor = pow(fmin(ratio * ratio, LOOSEST_TOLERANCE / step_options.tolerance),
                                   1.0 / step_options.order);
        request->limit *= 4.0 / 3;
    } else if (step_options.fixed && step_options.order > 1) {
        request->step_factor =
            fmin(LARGEST_STEP_FACTOR, fmax(1, need / fmax(request->limit, most)));
        request->limit = fmax(request->limit, fmin(need, most));
    }
}

// Chosen steps seldom miss their tolerance by a factor of thirty, unless errors grow.
static bool steps_may_matter(const struct refinement_level *level,
                             struct step_options step_options) {
    return step_options.order > 0 && level->largest < level->trusted &&
           level->largest / fabs(level->ratio * level->ratio - 1) < 30 * step_options.tolerance;
}

static bool compare(struct refinement_level *level, struct problem *problem,
                    const struct level_request *request, struct comparison_run *comparison,
                    struct record records[3]) {
    const struct model *model = &problem->config.model;
    const struct record *run = request->run;
    struct record *total = &records[0];
    struct record *halved = &records[1];
    struct record *steps = &records[2];
    struct arena *arena = &level->record.arena;
    level->scales = measure_array(model, arena);
    level->difference = measure_array(model, arena);
    level->total = measure_array(model, arena);
    level->steps = measure_array(model, arena);
    if (failed(arena->error) || !record_subtract(total, run, &level->record, run))
        return false;
    measure_scales(problem, &level->record, run, level->scales);
    measure_errors(problem, total, level->scales, level->difference);
    level->largest = largest_of(model, level->difference);

    struct comparison_run second = {comparison->grids,
                                    halved_steps(problem, comparison->step_options), 2,
                                    .limit = request->limit};
    bool wants_second =
        must_measure_steps(request) ||
        (request->step_factor == 1 && steps_may_matter(level, request->step_options));
    bool has_second = wants_second && comparison_solve(&second, problem, halved);
    if (!has_second && must_measure_steps(request))
        return false;
    if (has_second) {
        if (!record_subtract(steps, run, &level->record, halved))
            return false;
        measure_errors(problem, steps, level->scales, level->steps);
        level->largest = fmax(level->largest, largest_of(model, level->steps));
    }
    separate(problem, request->step_options, comparison->step_options, level->ratio, total, steps);
    measure_add_misses(total, run);
    measure_errors(problem, total, level->scales, level->total);
    if (steps->values)
        measure_errors(problem, steps, level->scales, level->steps);
    return true;
}

bool level_solve(struct refinement_level *level, struct problem *problem,
                 const struct level_request *request) {
    // In single precision a level that is twice as coarse must still be near the run.
    bool is_single = problem->config.options.real_bytes == sizeof(float);
    level->trusted = fmin(is_single ? 0.015 : 0.06, 0.025 * fabs(log2(level->ratio)));
    double spent = problem->spent;
    struct comparison_run comparison = {rescale_grid(problem, level->ratio, request->step_options),
                                        lengthen(problem, request, level->ratio),
                                        .limit = request->limit};
    struct record records[3] = {{.rows = 0}};
    bool done = comparison.grids && comparison_solve(&comparison, problem, &level->record) &&
                compare(level, problem, request, &comparison, records);
    for (int i = 0; i < 3; i++)
        record_free(&records[i]);
    level->cost = problem->spent - spent;
    return done;
}

// What the errors of the grid and of the steps do to the parameters. It solves once more with each
// made finer, and takes a Gauss-Newton step from the one prediction to the other. What diff1d has
// chosen itself, it then refines until that step is small beside the standard errors.
#include <strings.h>

#include "discretize/system.h"
#include "fit/fit.h"

// Data with no noise have errors near 0. So an error counts as at least this part of its parameter.
static const double LEAST_ERROR = 1e-5;

// Beyond this part of the residuals, the solver's errors count against a tenth of the standard
// errors, or against the second part of the parameters.
static const double LARGEST_PART = 0.5, LEAST_INFLATED = 1e-4;

// A refined solve may cost so many seconds, as modelled_cost() counts, and have so many points.
static const double MOST_SECONDS = 4;
enum { MOST_POINTS = 1 << 20 };

// Chosen steps are tested with this part of their tolerance, and have at least the second.
static const double TOLERANCE_FACTOR = 1.0 / 30, LEAST_TOLERANCE = 1e-13;

static bool is_explicit(const struct experiment *experiment) {
    return strcasecmp(experiment->config.options.method.text, "implicit") != 0 &&
           !experiment->config.model.coupling;
}

// The stops at the measured times cut the steps, and the first steps matter most.
static double first_gap(const struct experiment *experiment) {
    double start = experiment->config.options.schedule.start;
    int64_t first = experiment->time_count > 0 && experiment->times[0] <= start;
    return first < experiment->time_count ? experiment->times[first] - start : INFINITY;
}

// Each returns false if there is nothing to make finer, or if that would cost too much.
static bool shorten_steps(struct experiment *experiment, double factor) {
    struct options *options = &experiment->config.options;
    double dt = options->schedule.dt;
    if (experiment->is_exact || options->is_steady)
        return false;
    if (options->schedule.fixed) {
        options->schedule.dt =
            fmax(dt / 64, fmin(dt, first_gap(experiment))) / (is_explicit(experiment) ? 4 : 2);
        return true;
    }
    if (options->tolerance <= LEAST_TOLERANCE)
        return false;
    options->tolerance = fmax(LEAST_TOLERANCE, options->tolerance * factor);
    return true;
}

// Those of elements lie in their system's memory.
static bool keep_positions(struct positions *positions, struct arena *arena) {
    double *kept = arena_array(arena, (size_t)positions->count, sizeof *kept);
    for (int64_t i = 0; kept && i < positions->count; i++)
        kept[i] = positions->parts[i];
    positions->parts = kept;
    return kept != NULL;
}

// An explicit step must shrink with the square of the spacing.
static bool refine_grid(const struct fit *fit, struct experiment *experiment, int64_t parts,
                        bool is_trial) {
    struct config *config = &experiment->config;
    struct system system = {.arena.error = fit->predictor.arena->error, .threads = 1};
    struct layer_grid *grids =
        arena_array(fit->predictor.arena, (size_t)config->model.layer_count, sizeof *grids);
    const double *values =
        point_parameters(&fit->best.point, &config->model, experiment->like, &system.arena);
    bool refines = grids && values && !config->model.has_stored_start &&
                   experiment_bind(experiment, values, &system);
    const struct mesh *mesh = &system.mesh;
    while (refines && !is_trial && parts > 1 &&
           (experiment->seconds * (double)parts > MOST_SECONDS ||
            mesh->stored_points * parts > MOST_POINTS ||
            (mesh->degree > 1 && mesh->points / (mesh->degree + 1) * parts > MAX_ELEMENTS)))
        parts /= 2;
    refines &= parts > 1;
    for (int i = 0; refines && i < mesh->layer_count; i++) {
        grids[i] = layer_refined(&mesh->layers[i],
                                 is_trial || layer_is_chosen(&config->model.layers[i]) ? parts : 1);
        refines = keep_positions(&grids[i].positions, fit->predictor.arena);
    }
    arena_free(&system.arena);
    if (!refines)
        return false;
    config->options.grids = grids;
    if (config->options.schedule.fixed && !experiment->is_exact && is_explicit(experiment))
        config->options.schedule.dt /= (double)(parts * parts);
    return true;
}

// The point at a held end jumps to its value at the start, with its whole cell. So a first row,
// such as no uptake at t = 0, is off in proportion to the spacing there, and no grid would be fine
// enough. This extrapolates such rows to a spacing of 0. Returns whether that has mattered.
static bool correct_start(struct fit *fit, double *finer) {
    const double LEAST_CHANGE = 0.1; // Of the scatter.
    const struct measurements *data = &fit->data;
    double **corrections = &fit->predictor.corrections;
    bool has_changed = false;
    for (int s = 0; s < data->definition->set_count; s++)
        for (int64_t row = data->rows[s].first; data->times[s] && row < data->rows[s].end; row++) {
            if (data->times[s][row - data->rows[s].first] > fit->config->options.schedule.start)
                continue;
            if (!*corrections)
                *corrections =
                    arena_array(fit->predictor.arena, (size_t)data->observed, sizeof(double));
            double correction = 2 * (finer[row] - fit->best.values[row]);
            if (*corrections && data->weights[row] * fabs(correction - (*corrections)[row]) >
                                    LEAST_CHANGE * fit->scatter) {
                (*corrections)[row] = correction;
                has_changed = true;
            }
            finer[row] = fit->best.values[row];
        }
    return has_changed;
}

// A small difference is taken to fall at second order, and a large one at first.
static struct refinement try_finer(struct fit *fit, enum refined what, bool may_refine) {
    const struct measurements *data = &fit->data;
    struct refinement found = {0};
    struct predictor finer;
    bool differs = false;
    if (!predictor_copy(&finer, &fit->predictor))
        return found;
    EACH_EXPERIMENT(&finer, each) {
        differs |= what == REFINED_GRID ? refine_grid(fit, each, 2, true)
                                        : shorten_steps(each, TOLERANCE_FACTOR);
        each->most_steps *= 64;
    }
    double *exact = fit->jacobian.room;
    if (!differs || !predict(&finer, &fit->best.point, 1, exact))
        return found;
    if (isnan(*exact))
        return (struct refinement){.failure = finer.failure};
    fit->predictor.solves = finer.solves;
    found.has_corrected =
        may_refine && what == REFINED_GRID && fit_chooses(fit, what) && correct_start(fit, exact);
    for (int64_t i = 0; i < data->observed; i++)
        found.size = hypot(found.size, data->weights[i] * (exact[i] - fit->best.values[i]));
    double factor = found.size < 0.01 * data->spread ? 4.0 / 3 : 2;
    double gradient[MAX_FITTED];
    double shifts[MAX_FITTED];
    normal_gradient(&fit->jacobian, exact, fit->best.values, gradient);
    normal_step(&fit->normal, gradient, shifts);
    // If the solver's errors are much of the residuals, they inflate the standard errors too.
    bool inflates =
        fit_chooses(fit, what) && factor * found.size > LARGEST_PART * sqrt(fit->best.chi_square);
    for (int j = 0; j < fit->jacobian.count; j++) {
        double error = fmax(LEAST_ERROR, fit_error(fit, j) / fabs(fit_slope(fit, j)));
        error = inflates ? fmin(error, fmax(LEAST_INFLATED, 0.1 * error)) : error;
        double shift = factor * fabs(shifts[j]) / error;
        found.worst = shift > found.shift ? j : found.worst;
        found.shift = fmax(found.shift, shift);
    }
    found.size *= factor;
    return found;
}

// It aims at a quarter of the largest shift. The grid's error falls at least at second order.
bool fit_refine(struct fit *fit, bool may_refine) {
    enum { MOST_PARTS = 16, MOST_PARTS_OF_ELEMENTS = 4 };
    double shift = 0;
    bool has_refined = false;
    for (enum refined what = 0; what < REFINED_COUNT; what++) {
        fit->refinements[what] = try_finer(fit, what, may_refine);
        shift += fit_chooses(fit, what) ? fit->refinements[what].shift : 0;
    }
    for (enum refined what = 0; may_refine && shift > LARGEST_SHIFT && what < REFINED_COUNT;
         what++) {
        double excess = fit->refinements[what].shift / (LARGEST_SHIFT / 4);
        if (!fit_chooses(fit, what) || excess < 2)
            continue;
        EACH_EXPERIMENT(&fit->predictor, each) {
            bool has_elements =
                each->config.options.grids && each->config.options.grids->degree > 1;
            bool has_profile = each->config.options.output.stores_field;
            double most = !has_elements ? MOST_PARTS : (has_profile ? MOST_PARTS_OF_ELEMENTS : 2);
            has_refined |=
                what == REFINED_GRID
                    ? refine_grid(fit, each, (int64_t)fmin(most, ceil(sqrt(excess))), false)
                    : each->seconds < MOST_SECONDS / 2 &&
                          shorten_steps(each, fmax(1e-3, fmin(0.1, 1 / excess)));
            each->most_steps = INFINITY;
        }
    }
    if (has_refined)
        tell(&fit->predictor.environment->messenger, DIFF1D_NEWS,
             "solving more finely, since the grid and the steps move a parameter by %.2g of its "
             "error",
             shift);
    return has_refined || fit->refinements[REFINED_GRID].has_corrected;
}

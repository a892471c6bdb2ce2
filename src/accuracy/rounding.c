#include "accuracy/rounding.h"

#include "accuracy/measure.h"
#include "accuracy/refinement.h"

// A flux is noisy if it is off by the first part of its value, and by the second of its range.
static const double NOISY_PART = 0.05, VISIBLE_PART = 5e-4;

// The part of the grid's error that may be left, since the levels are not exactly of second order.
static const double LEFTOVER = 0.25;

static void find_noisy_flux(const struct problem *problem, const struct record *run,
                            const struct record *rounding, const double *scales,
                            struct noisy_flux *noisy) {
    for (int i = 0; i < run->model->series_count; i++) {
        for (int64_t row = 1; quantity_is_flux(run->model, i) && row < run->rows; row++) {
            double error = record_series(rounding, row)[i];
            double part = fabs(error / (record_series(run, row)[i] + error));
            if (problem->rows[row].counts_flux && scales[i] > 0 &&
                fabs(error) > VISIBLE_PART * scales[i] && part > fmax(NOISY_PART, noisy->part))
                *noisy = (struct noisy_flux){part, i, run->times[row]};
        }
    }
}

bool rounding_by_levels(const struct problem *problem, const struct record *run,
                        const struct refinement_level *finer,
                        const struct refinement_level *coarser, double *errors,
                        struct noisy_flux *noisy) {
    struct record near = {.rows = 0};
    struct record far = {.rows = 0};
    bool done = record_subtract(&near, run, &finer->record, run) &&
                record_subtract(&far, run, &coarser->record, run);
    double weight = (pow(finer->ratio, 2) - 1) / (pow(coarser->ratio, 2) - 1);
    for (int64_t row = 1; done && row < run->rows; row++) {
        for (int64_t i = 0; i < record_width(run); i++) {
            double *value = &record_series(&near, row)[i];
            double rest = (*value - weight * record_series(&far, row)[i]) / (1 - weight);
            double of_grid = 0; // Its largest nearby, since it may pass through 0 here.
            for (int64_t other = max64(1, row - 2); other < min64(row + 3, run->rows); other++)
                of_grid = fmax(of_grid, weight * fabs(record_series(&far, other)[i] - rest));
            *value = copysign(fmax(0, fabs(rest) - LEFTOVER * of_grid), rest);
        }
    }
    if (done) {
        measure_errors(problem, &near, finer->scales, errors);
        find_noisy_flux(problem, run, &near, finer->scales, noisy);
    }
    record_free(&near);
    record_free(&far);
    return done;
}

double rounding_by_double_precision(struct problem *problem, const struct record *run, int quantity,
                                    double limit, struct noisy_flux *noisy) {
    struct comparison_run comparison = {.step_options = chosen_steps(1e-5), .limit = limit};
    struct record twin;
    double *scales = measure_array(run->model, &problem->system.arena);
    double *errors = measure_array(run->model, &problem->system.arena);
    if (!scales || !errors)
        return 0;
    struct record rounding = {.rows = 0};
    if (comparison_solve(&comparison, problem, &twin) &&
        record_subtract(&rounding, run, &twin, run)) {
        measure_scales(problem, &twin, run, scales);
        measure_errors(problem, &rounding, scales, errors);
        find_noisy_flux(problem, run, &rounding, scales, noisy);
    }
    record_free(&rounding);
    record_free(&twin);
    return errors[quantity];
}

#include "accuracy/advice.h"

static void advise_grid(const struct problem *problem, struct text_buffer *text) {
    const struct model *model = &problem->config.model;
    const struct layer_definition *layer = model->layers;
    const char *key = layer->points.formula ? "points" : "dx";
    if (model_chooses_grid(model) && model->layer_count == 1)
        text_add(text, "Give grid.points, with more than `diff1d check` shows");
    else if (layer->name)
        text_add(text, "Give the layers more points or a smaller dx, or remove those keys, and "
                       "diff1d chooses the grid");
    else if (model->has_stored_start)
        text_add(text, "%s grid.%s, with a start on that grid",
                 layer->points.formula ? "Raise" : "Lower", key);
    else
        text_add(text, "%s grid.%s, or give grid.length alone, and diff1d chooses the grid",
                 layer->points.formula ? "Raise" : "Lower", key);
}

static void explain(const struct problem *problem, struct step_options step_options,
                    const struct assessment *assessment, struct text_buffer *text) {
    static const char *const CAUSES[] = {[CAUSE_GRID] = "The grid is too coarse",
                                         [CAUSE_STEPS] = "The time steps are too long",
                                         [CAUSE_PRECISION] = "Single precision cannot resolve it"};
    enum cause cause = assessment->estimate.cause;
    const struct resolution_warning *warning = &assessment->resolution;
    bool explains = warning->cause == cause && warning->severity > WARNED_ERROR;
    text_add(text, "%s%s%s. ", CAUSES[cause], explains ? ": " : "", explains ? warning->text : "");
    if (cause == CAUSE_GRID)
        advise_grid(problem, text);
    else if (cause == CAUSE_PRECISION)
        text_add(text, "Use run.precision = double");
    else if (step_options.fixed && problem->config.options.schedule.fixed)
        text_add(text, "Lower time.dt, or give time.end alone, and diff1d chooses the steps");
    else
        text_add(text, step_options.fixed ? "Use time.method = implicit" : "Lower time.tolerance");
}

bool advise(const struct problem *problem, struct step_options step_options,
            struct assessment assessment, struct text_buffer *text) {
    struct estimate *estimate = &assessment.estimate;
    if (estimate->error > WARNED_ERROR) {
        text_add(text, "%s %s off by about %.*f%% of its %s. ",
                 quantity_name(&problem->config.model, estimate->quantity),
                 assessment.is_firm ? "is" : "may be", estimate->error < 0.1, 100 * estimate->error,
                 quantity_measure(&problem->config.model, estimate->quantity));
        explain(problem, step_options, &assessment, text);
    } else if (assessment.noisy.part > 0) {
        text_add(text, "%s is off by about %.0f%% of its value at t = %g. ",
                 quantity_name(&problem->config.model, assessment.noisy.series),
                 100 * assessment.noisy.part, assessment.noisy.time);
        estimate->cause = CAUSE_PRECISION;
        explain(problem, step_options, &assessment, text);
    } else if (!assessment.is_firm && assessment.resolution.severity > 2.5 * WARNED_ERROR) {
        text_add(text, "the result may be wrong. ");
        estimate->cause = assessment.resolution.cause;
        explain(problem, step_options, &assessment, text);
    } else if (!assessment.is_firm && assessment.failure.status == DIFF1D_FAILED) {
        text_add(text, "the result may be wrong, since on a finer grid the run fails: %s",
                 assessment.failure.message);
    } else if (isnan(estimate->error)) {
        text_add(text, "the result could not be checked, since no trial could be finished in time. "
                       "Run `diff1d converge` on it, or set run.verify = false");
    }
    return !text_is_empty(text);
}

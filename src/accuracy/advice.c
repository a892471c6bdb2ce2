#include "accuracy/advice.h"

static void advise_grid(const struct subject *subject, struct error *text) {
    const struct model *model = &subject->config.model;
    const struct layer_definition *layer = model->layers;
    const char *key = layer->points.formula ? "points" : "dx";
    if (model_chooses_grid(model) && model->layer_count == 1)
        error_append(text, "Give grid.points, with more than `diff1d check` shows");
    else if (layer->name)
        error_append(text, "Give the layers more points or a smaller dx, or remove those keys, and "
                           "diff1d chooses the grid");
    else if (model->has_stored_start)
        error_append(text, "%s grid.%s, with a start on that grid",
                     layer->points.formula ? "Raise" : "Lower", key);
    else
        error_append(text, "%s grid.%s, or give grid.length alone, and diff1d chooses the grid",
                     layer->points.formula ? "Raise" : "Lower", key);
}

static void explain(const struct subject *subject, struct pace pace,
                    const struct assessment *assessment, struct error *text) {
    static const char *const CAUSES[] = {
        [CAUSE_GRID] = "The grid is too coarse",
        [CAUSE_STEPS] = "The time steps are too long",
        [CAUSE_NOISE] =
            "A field decays below what time.tolerance resolves, and then regrows from noise",
        [CAUSE_PRECISION] = "Single precision cannot resolve it"};
    enum cause cause = assessment->estimate.cause;
    const struct doubt *doubt = &assessment->doubt;
    bool explains = doubt->cause == cause && doubt->severity > WARNED_ERROR;
    error_append(text, "%s%s%s. ", CAUSES[cause], explains ? ": " : "",
                 explains ? doubt->text : "");
    if (cause == CAUSE_GRID)
        advise_grid(subject, text);
    else if (cause == CAUSE_PRECISION)
        error_append(text, "Use run.precision = double");
    else if (cause == CAUSE_NOISE)
        error_append(
            text,
            "Fixed steps follow it down: set time.method = implicit and time.dt = %.1g, or less",
            subject->longest_step / 10);
    else if (pace.fixed && subject->config.options.schedule.fixed)
        error_append(text, "Lower time.dt, or give time.end alone, and diff1d chooses the steps");
    else
        error_append(text, pace.fixed ? "Use time.method = implicit" : "Lower time.tolerance");
}

bool advise(const struct subject *subject, struct pace pace, struct assessment assessment,
            struct error *text) {
    struct estimate *estimate = &assessment.estimate;
    if (estimate->error > WARNED_ERROR) {
        (void)fail(text, "%s %s off by about %.*f%% of its %s. ",
                   quantity_name(&subject->config.model, estimate->quantity),
                   assessment.is_firm ? "is" : "may be", estimate->error < 0.1,
                   100 * estimate->error,
                   quantity_measure(&subject->config.model, estimate->quantity));
        explain(subject, pace, &assessment, text);
    } else if (assessment.noisy.part > 0) {
        (void)fail(text, "%s is off by about %.0f%% of its value at t = %g. ",
                   quantity_name(&subject->config.model, assessment.noisy.series),
                   100 * assessment.noisy.part, assessment.noisy.time);
        estimate->cause = CAUSE_PRECISION;
        explain(subject, pace, &assessment, text);
    } else if (!assessment.is_firm && assessment.doubt.severity > 2.5 * WARNED_ERROR) {
        (void)fail(text, "the result may be wrong. ");
        estimate->cause = assessment.doubt.cause;
        explain(subject, pace, &assessment, text);
    } else if (!assessment.is_firm && assessment.trouble.status == DIFF1D_FAILED) {
        (void)fail(text, "the result may be wrong, since on a finer grid the run fails: %s",
                   assessment.trouble.message);
    }
    return failed(text);
}

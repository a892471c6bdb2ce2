#include "accuracy/choose.h"

#include <strings.h>

#include "accuracy/refinement.h"
#include "base/text.h"

// What all comparison runs may cost, as modelled_cost() counts.
static const double MOST_SECONDS = 5;

// A sweep's grid is made for at least so many members. Its check then takes others too.
enum { FEWEST_MEMBERS = 8 };

static void warn_of_shortfall(const struct refinement *refinement, const struct config *config,
                              const struct messenger *messenger) {
    const struct grid_request *request = &refinement->request;
    struct text_buffer text = {0};
    if (isnan(refinement->estimate.error))
        text_add(&text, "the chosen grid could not be tested against grid.tolerance");
    else
        text_add(&text,
                 "the chosen grid reaches an estimated error of %.2g in %s, %s grid.tolerance = %g",
                 refinement->estimate.error,
                 quantity_name(&config->model, refinement->estimate.quantity),
                 refinement->estimate.error > request->tolerance ? "not"
                                                                 : "with too little margin under",
                 request->tolerance);
    if (refinement->shortfall == SHORT_OF_POINTS)
        text_add(&text, ". A finer one would have more than %d points", MOST_CHOSEN_POINTS);
    else if (refinement->shortfall == SHORT_OF_TIME)
        text_add(&text, ". Trials on a finer one would take too long");
    if (!isnan(refinement->estimate.error) && refinement->order < 1.5)
        text_add(&text,
                 ", and the error falls only at order %.1f, as it does at a sharp front or a "
                 "singular point",
                 fmax(0, refinement->order));
    if (refinement->shortfall == SOLVE_FAILED)
        text_add(&text, ". A trial failed: %s", request->comparison.error.message);
    else
        text_add(&text, ". Raise grid.tolerance to accept that, or give more points than "
                        "`diff1d check` shows, with its positions");
    sweep_name_member(&config->model.sweep, request->problems[refinement->worst_problem].member,
                      &text);
    warn(messenger, "%s", text.text);
}

// The comparison runs differ from the run in the grid alone.
static bool estimate_holds_for_run(const struct refinement *refinement,
                                   const struct config *config) {
    const struct options *options = &config->options;
    for (int i = 0; i < config->model.layer_count; i++)
        if (!request_covers(&refinement->request, i))
            return false;
    return !model_is_sweep(&config->model) && options->time_tolerance_is_free &&
           options->real_bytes == sizeof(double) &&
           strcasecmp(options->method.text, "explicit") != 0 &&
           refinement->step_error < refinement->request.tolerance &&
           refinement->estimate.error < WARNED_ERROR;
}

// A fixed step was not chosen for this grid, so explicit steps would hardly be stable.
static void adopt(const struct refinement *refinement, struct options *options) {
    options->grids = refinement->grids;
    options->grid_is_enough = refinement->shortfall == NO_SHORTFALL;
    for (int i = 0; i < refinement->request.problems->config.model.layer_count; i++)
        options->grid_is_enough &= request_covers(&refinement->request, i);
    if (options->time_tolerance_is_free)
        options->tolerance = refinement->request.step_options.tolerance;
    if (options->schedule.fixed && strcasecmp(options->method.text, "auto") == 0)
        options->method.text = "implicit";
}

// A member that cannot be bound is left to the plan, which refuses it in its own words.
static int open_problems(struct problem *problems, const struct config *config,
                         const double *parameters, struct environment *environment,
                         struct error *error) {
    int64_t members[MOST_PICKED];
    int count = pick_members(&config->model.sweep, FEWEST_MEMBERS, members);
    for (int i = 0; i < count; i++) {
        if (!problem_open(&problems[i], environment, config, parameters, members[i], NULL, error)) {
            sweep_blame(&config->model.sweep, members[i], error);
            return i + 1;
        }
    }
    return count;
}

bool choose_grid(struct config *config, const double *parameters, struct environment *environment,
                 struct arena *arena, struct estimate *expected) {
    struct options *options = &config->options;
    struct error *error = arena->error;
    struct problem *problems = arena_array(arena, MOST_PICKED, sizeof *problems);
    int count = problems ? open_problems(problems, config, parameters, environment, error) : 0;
    struct refinement refinement = {
        .request = {problems, count, false, options->grid_tolerance, MOST_SECONDS / sqrt(count),
                    arena, .step_options = chosen_steps(options->grid_tolerance / 100)}};
    if (!failed(error) && refine_grid(&refinement) && environment->stops > 0)
        error_set(error, DIFF1D_STOPPED, "stopped while choosing the grid");
    if (!failed(error)) {
        // Bad input is refused when the run is planned.
        if (refinement.shortfall != NO_SHORTFALL &&
            refinement.request.comparison.error.status != DIFF1D_BAD_INPUT)
            warn_of_shortfall(&refinement, config, &environment->messenger);
        *expected = refinement.estimate;
        expected->error = estimate_holds_for_run(&refinement, config)
                              ? expected->error + refinement.step_error
                              : NAN;
        adopt(&refinement, options);
    }
    for (int i = 0; i < count; i++)
        problem_close(&problems[i]);
    arena_release(arena, problems);
    return !failed(error);
}

static bool record_layer(const struct config *config, struct document *document, int layer) {
    const char *name = config->model.layers[layer].name;
    struct layer_grid grid = config->options.grids[layer];
    struct section *section = name ? document_section(document, SECTION_LAYER, name, NULL)
                                   : document->unlabelled[SECTION_GRID];
    struct text list;
    if (!text_open(&list, document->arena->error))
        return false;
    for (int64_t i = 0; i < grid.positions.count; i++)
        fprintf(list.stream, "%s%s", i > 0 ? ", " : "", number_text(grid.positions.parts[i]).text);
    const char *positions = text_close(&list, document->arena);
    int64_t points = grid.intervals + (name || !config->model.periodic);
    return positions && document_resolve(document, section, "grading", NULL) &&
           document_resolve(document, section, "points", number_text((double)points).text) &&
           document_resolve(document, section, "positions", positions);
}

bool choice_record(const struct config *config, struct document *document) {
    const struct options *options = &config->options;
    struct section *const *sections = document->unlabelled;
    for (int i = 0; i < config->model.layer_count; i++)
        if (layer_is_chosen(&config->model.layers[i]) && !record_layer(config, document, i))
            return false;
    return document_resolve(document, sections[SECTION_GRID], "tolerance", NULL) &&
           document_resolve(document, sections[SECTION_INITIAL], "average",
                            config->model.averages_start ? "true" : "false") &&
           (!options->time_tolerance_is_free ||
            document_resolve(document, sections[SECTION_TIME], "tolerance",
                             number_text(options->tolerance).text));
}

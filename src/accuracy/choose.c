#include "accuracy/choose.h"

#include <strings.h>

#include "accuracy/adapt.h"
#include "base/text.h"

// What comparison runs may cost, as modelled_cost() counts: with the default tolerance, with one
// that the user gives, and to avoid a warning.
static const double USUAL_SECONDS = 0.5, ASKED_SECONDS = 15, LAST_SECONDS = 8;

// A sweep's grid is made for at least so many members. Its check then takes others too.
enum { FEWEST_MEMBERS = 4 };

static void warn_of_shortfall(const struct adaptation *adaptation, const struct config *config,
                              const struct messenger *messenger) {
    const struct grid_request *request = &adaptation->request;
    struct estimate estimate = adaptation->estimate;
    struct text_buffer text = {0};
    if (isnan(estimate.error))
        text_add(&text, "the chosen grid could not be tested against grid.tolerance");
    else
        text_add(
            &text,
            "the chosen grid reaches an estimated error of %.2g in %s, not grid.tolerance = %g",
            estimate.error, quantity_name(&config->model, estimate.quantity), request->tolerance);
    if (adaptation->shortfall == SHORT_OF_POINTS)
        text_add(&text, ". A finer one would have more than %d %s",
                 request->degree > 1 ? MAX_ELEMENTS : MOST_CHOSEN_POINTS,
                 request->degree > 1 ? "elements" : "points");
    else if (adaptation->shortfall == SHORT_OF_TIME)
        text_add(&text, ". Trials on a finer one would take too long");
    if (!isnan(estimate.error) && adaptation->order < 1.5)
        text_add(&text,
                 ", and the error falls only at order %.1f, as it does at a sharp front or a "
                 "singular point",
                 adaptation->order);
    if (adaptation->shortfall == SOLVE_FAILED)
        text_add(&text, ". A trial failed: %s", request->comparison.error.message);
    else
        text_add(&text, ". Raise grid.tolerance to accept that, or give more points than "
                        "`diff1d check` shows, with its positions");
    sweep_name_member(&config->model.sweep, request->problems[adaptation->worst_problem].member,
                      &text);
    warn(messenger, "%s", text.text);
}

// Falling short of the default tolerance is worth only the summary's line. Bad input is refused
// when the run is planned.
static bool needs_warning(const struct adaptation *adaptation, const struct options *options) {
    double accepted = options->has_default_tolerance ? WARNED_ERROR : options->grid_tolerance;
    return adaptation->shortfall != NO_SHORTFALL && !(adaptation->estimate.error <= accepted) &&
           adaptation->request.comparison.error.status != DIFF1D_BAD_INPUT;
}

static bool chooses_all(const struct model *model) {
    for (int i = 0; i < model->layer_count; i++)
        if (!layer_is_chosen(&model->layers[i]))
            return false;
    return true;
}

static bool method_is(const struct options *options, const char *name) {
    return strcasecmp(options->method.text, name) == 0;
}

// The comparison runs differ from the run in nothing that matters.
static bool estimate_holds_for_run(const struct config *config) {
    const struct options *options = &config->options;
    return chooses_all(&config->model) && !model_is_sweep(&config->model) &&
           options->time_tolerance_is_free && options->real_bytes == sizeof(double) &&
           !options->schedule.fixed && !method_is(options, "explicit");
}

// Elements need implicit steps, in one process. A fit differences its runs, and so needs the
// exactness of jumps wherever it can have it. 0 leaves the degree open.
static int degree_of_choice(const struct config *config, const struct problem *problem) {
    const struct options *options = &config->options;
    if (config->model.degree > 0)
        return config->model.degree;
    return !chooses_all(&config->model) || method_is(options, "explicit") ||
           method_is(options, "exponential") ||
           (problem->environment->ranks && !model_is_sweep(&config->model)) ||
           (config->model.fit.count > 0 && problem->may_jump);
}

// Straight lines between the stored points are to stay within what the solution leaves of the
// tolerance. A line's error is an eighth of the second difference.
static void add_stored_points(const struct adaptation *adaptation, int layer_count) {
    static const double LEAST_PART = 0.3;
    const struct grid_request *request = &adaptation->request;
    double error = isnan(adaptation->estimate.error) ? 0 : adaptation->estimate.error;
    double allowed = fmax(request->tolerance - error, LEAST_PART * fmax(error, request->tolerance));
    int64_t elements = 0;
    for (int i = 0; i < layer_count; i++)
        elements += adaptation->grids[i].intervals / request->degree;
    // The second differences are means, so the bend at an element's edge is somewhat greater.
    double wanted = request->degree * sqrt(1.5 * adaptation->bend / (8 * allowed));
    int64_t each = (int64_t)fmax(
        request->degree,
        fmin(ceil(wanted), (double)(MOST_CHOSEN_POINTS - MAX_LAYERS) / (double)elements));
    for (int i = 0; i < layer_count; i++) {
        adaptation->grids[i].intervals = adaptation->grids[i].intervals / request->degree * each;
        adaptation->grids[i].per_element = each;
    }
}

// A fixed step was not chosen for this grid, so explicit steps would hardly be stable.
static void adopt(const struct adaptation *adaptation, struct config *config) {
    struct options *options = &config->options;
    if (adaptation->request.degree > 1)
        add_stored_points(adaptation, config->model.layer_count);
    options->grids = adaptation->grids;
    options->grid_is_enough = adaptation->shortfall == NO_SHORTFALL && chooses_all(&config->model);
    options->trial_steps = options->time_tolerance_is_free ? adaptation->steps : 0;
    if (options->time_tolerance_is_free)
        options->tolerance = adaptation->step_tolerance;
    if (options->schedule.fixed && method_is(options, "auto"))
        options->method.text = "implicit";
}

// A member that cannot be bound is left to the plan, which refuses it in its own words.
static int open_problems(struct problem *problems, const struct config *config,
                         const double *parameters, struct environment *environment,
                         struct error *error) {
    struct picked picked = {.count = 0};
    pick_extremes(&picked, &config->model, parameters, error);
    pick_between(&picked, &config->model.sweep, FEWEST_MEMBERS);
    for (int i = 0; i < picked.count; i++) {
        int64_t member = picked.members[i];
        if (!problem_open(&problems[i], environment, config, parameters, member, NULL, error)) {
            sweep_blame(&config->model.sweep, member, error);
            return i + 1;
        }
    }
    return picked.count;
}

bool choose_grid(struct config *config, const double *parameters, struct environment *environment,
                 struct arena *arena, struct estimate *expected) {
    struct options *options = &config->options;
    struct error *error = arena->error;
    struct problem *problems = arena_array(arena, MOST_PICKED, sizeof *problems);
    int count = problems ? open_problems(problems, config, parameters, environment, error) : 0;
    double seconds = options->has_default_tolerance ? USUAL_SECONDS : ASKED_SECONDS;
    struct adaptation adaptation = {
        .request = {problems, count, false, count > 0 ? degree_of_choice(config, problems) : 0,
                    options->grid_tolerance, seconds / sqrt(count),
                    fmax(seconds, LAST_SECONDS) / sqrt(count), .arena = arena,
                    .threads = count > 1
                                   ? options_threads(
                                         options, ranks_transport(environment->ranks)->core_sharers)
                                   : 1,
                    .is_thrifty = config->model.sweep.members >= MANY_MEMBERS &&
                                  options->time_tolerance_is_free && !options->schedule.fixed}};
    if (!failed(error) && adapt(&adaptation) && environment->stops > 0)
        error_set(error, DIFF1D_STOPPED, "stopped while choosing the grid");
    if (!failed(error)) {
        if (needs_warning(&adaptation, options))
            warn_of_shortfall(&adaptation, config, &environment->messenger);
        *expected = adaptation.estimate;
        expected->error = estimate_holds_for_run(config) ? expected->error : NAN;
        adopt(&adaptation, config);
    }
    record_free(&adaptation.solution);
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
           document_resolve(document, section, "per_element",
                            grid.degree > 1 ? number_text((double)grid.per_element).text : NULL) &&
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
           (options->grids->degree == 1 ||
            document_resolve(document, sections[SECTION_GRID], "degree",
                             number_text(options->grids->degree).text)) &&
           document_resolve(document, sections[SECTION_INITIAL], "average",
                            config->model.averages_start ? "true" : "false") &&
           (!options->time_tolerance_is_free ||
            document_resolve(document, sections[SECTION_TIME], "tolerance",
                             number_text(options->tolerance).text));
}

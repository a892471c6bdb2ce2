#include "accuracy/choose.h"

#include <strings.h>

#include "accuracy/ladder.h"
#include "base/text.h"

// What all trials may cost, as trial_cost() counts.
static const double MOST_SECONDS = 5;

// A sweep's grid is made for at least so many members. Its check then takes others too.
enum { FEWEST_MEMBERS = 8 };

static void warn_of_shortfall(const struct ladder *ladder, const struct config *config,
                              const struct messenger *messenger) {
    const struct quest *quest = &ladder->quest;
    struct error text = {0};
    if (isnan(ladder->estimate.error))
        (void)fail(&text, "the chosen grid could not be tested against grid.tolerance");
    else
        (void)fail(
            &text,
            "the chosen grid reaches an estimated error of %.2g in %s, %s grid.tolerance = %g",
            ladder->estimate.error, quantity_name(&config->model, ladder->estimate.quantity),
            ladder->estimate.error > quest->tolerance ? "not" : "with too little margin under",
            quest->tolerance);
    if (ladder->shortfall == SHORT_OF_POINTS)
        error_append(&text, ". A finer one would have more than %d points", MOST_CHOSEN_POINTS);
    else if (ladder->shortfall == SHORT_OF_TIME)
        error_append(&text, ". Trials on a finer one would take too long");
    if (!isnan(ladder->estimate.error) && ladder->order < 1.5)
        error_append(&text,
                     ", and the error falls only at order %.1f, as it does at a sharp front or a "
                     "singular point",
                     fmax(0, ladder->order));
    if (ladder->shortfall == SHORT_OF_TRIALS)
        error_append(&text, ". A trial failed: %s", quest->trial.error.message);
    else
        error_append(&text, ". Raise grid.tolerance to accept that, or give more points than "
                            "`diff1d check` shows, with its positions");
    sweep_blame(&config->model.sweep, quest->subjects[ladder->subject].member, &text);
    warn(messenger, "%s", text.message);
}

// The trials differ from the run in the grid alone.
static bool trials_stand_for_run(const struct ladder *ladder, const struct config *config) {
    const struct options *options = &config->options;
    for (int i = 0; i < config->model.layer_count; i++)
        if (!quest_covers(&ladder->quest, i))
            return false;
    return !model_is_sweep(&config->model) && options->time_tolerance_is_free &&
           options->real_bytes == sizeof(double) &&
           strcasecmp(options->method.text, "explicit") != 0 &&
           ladder->step_error < ladder->quest.tolerance && ladder->estimate.error < WARNED_ERROR;
}

// A fixed step was not chosen for this grid, so explicit steps would hardly be stable.
static void adopt(const struct ladder *ladder, struct options *options) {
    options->grids = ladder->grids;
    options->grid_is_enough = ladder->shortfall == NO_SHORTFALL;
    for (int i = 0; i < ladder->quest.subjects->config.model.layer_count; i++)
        options->grid_is_enough &= quest_covers(&ladder->quest, i);
    if (options->time_tolerance_is_free)
        options->tolerance = ladder->quest.pace.tolerance;
    if (options->schedule.fixed && strcasecmp(options->method.text, "auto") == 0)
        options->method.text = "implicit";
}

// A member that cannot be bound is left to the plan, which refuses it in its own words.
static int open_subjects(struct subject *subjects, const struct config *config,
                         const double *parameters, struct environment *environment,
                         struct error *error) {
    int64_t members[MOST_PICKED];
    int count = pick_members(&config->model.sweep, FEWEST_MEMBERS, members);
    for (int i = 0; i < count; i++) {
        if (!subject_open(&subjects[i], environment, config, parameters, members[i], error)) {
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
    struct subject *subjects = arena_array(arena, MOST_PICKED, sizeof *subjects);
    int count = subjects ? open_subjects(subjects, config, parameters, environment, error) : 0;
    struct ladder ladder = {.quest = {subjects, count, false, options->grid_tolerance,
                                      MOST_SECONDS / sqrt(count), arena,
                                      .pace = ladder_pace(options->grid_tolerance / 100)}};
    if (!failed(error) && ladder_climb(&ladder) && environment->stops > 0)
        error_set(error, DIFF1D_STOPPED, "stopped while choosing the grid");
    if (!failed(error)) {
        // Bad input is refused when the run is planned.
        if (ladder.shortfall != NO_SHORTFALL && ladder.quest.trial.error.status != DIFF1D_BAD_INPUT)
            warn_of_shortfall(&ladder, config, &environment->messenger);
        *expected = ladder.estimate;
        expected->error =
            trials_stand_for_run(&ladder, config) ? expected->error + ladder.step_error : NAN;
        adopt(&ladder, options);
    }
    for (int i = 0; i < count; i++)
        subject_close(&subjects[i]);
    arena_release(arena, subjects);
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

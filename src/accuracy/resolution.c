#include "accuracy/resolution.h"

#include <stdio.h>
#include <stdlib.h>

#include "accuracy/sizing.h"

// A discontinuity that is misplaced by a cell changes what lies between it and the next by cell /
// width. A smooth stretch spans about 3 e-folds, and needs two cells.
static void check_feature(const struct feature *feature, struct step_options step_options,
                          struct resolution_warning *warning) {
    const struct layer *layer = feature->layer;
    double middle = 0.5 * (feature->extent.low + feature->extent.high);
    double cell = layer ? interval_width(layer, layer_interval_at(layer, middle))
                        : step_options.fixed * step_options.dt;
    double severity = cell / feature->width;
    if (layer && layer->degree > 1)
        severity *= (double)layer->per_element / layer->degree;
    if (!is_discontinuity(feature) && !feature->moves)
        severity = severity > 0.5 ? 0.05 * severity * severity : 0;
    severity =
        fmin(severity, feature->is_integrated || feature->is_slight ? 0.5 * WARNED_ERROR : 1);
    if (!(severity > warning->severity))
        return;
    *warning = (struct resolution_warning){severity, .cause = layer ? CAUSE_GRID : CAUSE_STEPS};
    snprintf(warning->text, sizeof warning->text, "%.200s %s %s = %.4g, where the %s is %.3g",
             feature->quantity->origin,
             is_discontinuity(feature)
                 ? "jumps at"
                 : (feature->moves ? "has a jump that moves near" : "changes quickly near"),
             layer ? "x" : "t", middle, layer ? "spacing" : "step", cell);
}

// A flux through an end makes a boundary layer, or skin. The first cell must be thinner than its
// depth at the first snapshot.
static void check_skin(const struct problem *problem, const struct record *run, int field,
                       enum side side, struct resolution_warning *warning) {
    const struct mesh *mesh = &problem->system.mesh;
    const struct layer *layer = boundary_layer(mesh, side);
    const double *series = record_series(run, 1) + field_series(run->model, field, 0);
    struct record_point where = {1, side == LEFT ? 0 : run->points - 1, mesh_boundary(mesh, side),
                                 run->times[1], 0};
    double depth = skin_depth(problem, (int)(layer - mesh->layers), field, where.x,
                              run->times[1] - run->times[0]);
    double cell = interval_width(layer, side == LEFT ? 0 : layer->intervals - 1);
    double capacity = record_evaluate(
        run, &problem_properties(problem, (int)(layer - mesh->layers), field)->capacity, where);
    double change =
        fabs(series[SERIES_UPTAKE + side]) / (capacity * cell * mesh_area(mesh, where.x));
    double severity = fmin(1, 0.03 * pow(cell / depth, 2));
    if (depth == 0 || cell < depth ||
        !(change > 0.01 * (series[SERIES_MAX] - series[SERIES_MIN])) ||
        severity <= warning->severity)
        return;
    *warning = (struct resolution_warning){severity, .cause = CAUSE_GRID};
    snprintf(
        warning->text, sizeof warning->text,
        "by the first snapshot %s has spread only %.3g from the %s end, where the spacing is %.3g",
        run->model->fields[field].name, depth, side == LEFT ? "left" : "right", cell);
}

struct resolution_warning check_resolution(const struct problem *problem, const struct record *run,
                                           struct step_options step_options) {
    struct resolution_warning warning = {.severity = 0};
    for (size_t i = 0; i < problem->features.count; i++)
        check_feature(&problem->features.list[i], step_options, &warning);
    bool has_skins = !run->model->periodic && !problem->config.options.is_steady;
    for (int i = 0; has_skins && i < 2 * run->model->field_count; i++)
        check_skin(problem, run, i / 2, i % 2, &warning);
    return warning;
}

// The next test of x for equality in a start, after the node `from`; NO_FORMULA if there is none.
static formula next_equality(const struct forest *forest, formula root, formula from) {
    bool *reached = root ? formula_reach(forest, root) : NULL;
    formula at = from + 1;
    while (reached && at <= root &&
           !(reached[at] && forest->nodes[at].operation == OP_EQUAL &&
             forest->nodes[at].variables == OF_X))
        at++;
    at = reached && at <= root ? at : NO_FORMULA;
    free(reached);
    return at;
}

bool start_is_of_grid(struct problem *problem) {
    const struct mesh *mesh = &problem->system.mesh;
    bool has_equality = false;
    for (int i = 0; i < mesh->layer_count * mesh->field_count; i++)
        has_equality |= next_equality(&problem->system.formulas,
                                      mesh->layers[i / mesh->field_count]
                                          .materials[i % mesh->field_count]
                                          .initial.formula,
                                      NO_FORMULA) != NO_FORMULA;
    return problem->config.model.has_stored_start ||
           (has_equality && !problem->system.averages_start);
}

// Whether the test holds at a point of the grid. An averaged start sees only what holds between the
// points, so it is tested there.
static bool holds_somewhere(struct system *system, formula test) {
    struct program program;
    if (!program_compile(&system->formulas, test, NO_FORMULA, &program))
        return true;
    for (const struct layer *layer = system->mesh.layers;
         layer <= boundary_layer(&system->mesh, RIGHT); layer++)
        for (int64_t node = 0; node <= layer->intervals - system->averages_start; node++)
            if (program_value(
                    &program,
                    node_position(layer, node) +
                        (system->averages_start ? 0.381966 * interval_width(layer, node) : 0),
                    0, 0) != 0)
                return true;
    return false;
}

void check_point_start(struct problem *problem, struct text_buffer *warning) {
    struct system *system = &problem->system;
    const struct mesh *mesh = &system->mesh;
    for (int i = 0; i < mesh->layer_count * mesh->field_count; i++) {
        const struct quantity *start =
            &mesh->layers[i / mesh->field_count].materials[i % mesh->field_count].initial;
        for (formula test = NO_FORMULA;
             (test = next_equality(&system->formulas, start->formula, test));)
            if (text_is_empty(warning) && !holds_somewhere(system, test))
                text_add(
                    warning,
                    "%s tests x with == or !=, but %s. Put the amount into a narrow band, as in "
                    "if(abs(x - 0.3) < 0.01, 50, 0), and set initial.average = true",
                    start->origin,
                    system->averages_start
                        ? "a single point adds nothing to the means that the run starts from"
                        : "no point lies exactly there, so that part of the start is lost");
    }
}

void check_aliasing(const struct problem *problem, struct text_buffer *warning) {
    const struct options *options = &problem->config.options;
    const struct features *features = &problem->features;
    double snapshots = (double)(options->schedule.rows - 1);
    if (text_is_empty(warning) && options->has_default_snapshots &&
        2.5 * features->periods > snapshots && features->periods >= 2)
        text_add(
            warning,
            "%s has at least %.0f periods in the run, too many for the default %.0f snapshots: "
            "a plot of them shows a false, slower wave, or none. Set output.interval to a "
            "tenth of the period, or give output.snapshots to keep these",
            features->periodic->origin, floor(features->periods), snapshots);
}

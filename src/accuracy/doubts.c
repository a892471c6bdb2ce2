#include "accuracy/doubts.h"

#include <stdio.h>
#include <stdlib.h>

#include "accuracy/grading.h"

// A jump that is misplaced by a cell changes what lies between it and the next by cell / width. A
// smooth stretch spans about 3 e-folds, and needs two cells.
static void doubt_detail(const struct detail *detail, struct pace pace, struct doubt *doubt) {
    const struct layer *layer = detail->layer;
    double middle = 0.5 * (detail->extent.low + detail->extent.high);
    double cell =
        layer ? interval_width(layer, layer_interval_at(layer, middle)) : pace.fixed * pace.dt;
    double severity = cell / detail->width;
    if (!detail_is_jump(detail))
        severity = severity > 0.5 ? 0.05 * severity * severity : 0;
    severity = fmin(severity, detail->is_integrated || detail->is_slight ? 0.5 * WARNED_ERROR : 1);
    if (!(severity > doubt->severity))
        return;
    *doubt = (struct doubt){severity, .cause = layer ? CAUSE_GRID : CAUSE_STEPS};
    snprintf(doubt->text, sizeof doubt->text, "%.200s %s %s = %.4g, where the %s is %.3g",
             detail->quantity->origin, detail_is_jump(detail) ? "jumps at" : "changes quickly near",
             layer ? "x" : "t", middle, layer ? "spacing" : "step", cell);
}

// An end through which something has passed by the first snapshot has a skin.
static void doubt_skin(const struct subject *subject, const struct record *run, int field,
                       enum side side, struct doubt *doubt) {
    const struct mesh *mesh = &subject->system.mesh;
    const struct layer *layer = boundary_layer(mesh, side);
    const double *series = record_series(run, 1) + field_series(run->model, field, 0);
    struct site site = {1, side == LEFT ? 0 : run->points - 1, mesh_boundary(mesh, side),
                        run->times[1]};
    double depth = skin_depth(subject, run, (int)(layer - mesh->layers), field, site,
                              run->times[1] - run->times[0]);
    double cell = interval_width(layer, side == LEFT ? 0 : layer->intervals - 1);
    double capacity = record_evaluate(
        run, &subject_properties(subject, (int)(layer - mesh->layers), field)->capacity, site);
    double change =
        fabs(series[SERIES_UPTAKE + side]) / (capacity * cell * mesh_area(mesh, site.x));
    double severity = fmin(1, 0.03 * pow(cell / depth, 2));
    if (depth == 0 || cell < depth ||
        !(change > 0.01 * (series[SERIES_MAX] - series[SERIES_MIN])) || severity <= doubt->severity)
        return;
    *doubt = (struct doubt){severity, .cause = CAUSE_GRID};
    snprintf(
        doubt->text, sizeof doubt->text,
        "by the first snapshot %s has spread only %.3g from the %s end, where the spacing is %.3g",
        run->model->fields[field].name, depth, side == LEFT ? "left" : "right", cell);
}

struct doubt doubt_find(const struct subject *subject, const struct record *run, struct pace pace) {
    struct doubt doubt = {.severity = 0};
    for (size_t i = 0; i < subject->details.count; i++)
        doubt_detail(&subject->details.list[i], pace, &doubt);
    bool has_skins = !run->model->periodic && !subject->config.options.is_steady;
    for (int i = 0; has_skins && i < 2 * run->model->field_count; i++)
        doubt_skin(subject, run, i / 2, i % 2, &doubt);
    return doubt;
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

bool start_is_of_grid(struct subject *subject) {
    const struct mesh *mesh = &subject->system.mesh;
    bool has_equality = false;
    for (int i = 0; i < mesh->layer_count * mesh->field_count; i++)
        has_equality |= next_equality(&subject->system.formulas,
                                      mesh->layers[i / mesh->field_count]
                                          .materials[i % mesh->field_count]
                                          .initial.formula,
                                      NO_FORMULA) != NO_FORMULA;
    return subject->config.model.has_stored_start ||
           (has_equality && !subject->system.averages_start);
}

// With a mean, it must hold between the points too.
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

void doubt_point_start(struct subject *subject, struct error *warning) {
    struct system *system = &subject->system;
    const struct mesh *mesh = &system->mesh;
    for (int i = 0; i < mesh->layer_count * mesh->field_count; i++) {
        const struct quantity *start =
            &mesh->layers[i / mesh->field_count].materials[i % mesh->field_count].initial;
        for (formula test = NO_FORMULA;
             (test = next_equality(&system->formulas, start->formula, test));)
            if (!holds_somewhere(system, test))
                (void)fail(
                    warning,
                    "%s tests x with == or !=, but %s. Put the amount into a narrow band, as in "
                    "if(abs(x - 0.3) < 0.01, 50, 0), and set initial.average = true",
                    start->origin,
                    system->averages_start
                        ? "a single point adds nothing to the means that the run starts from"
                        : "no point lies exactly there, so that part of the start is lost");
    }
}

void doubt_snapshots(const struct subject *subject, struct error *warning) {
    const struct options *options = &subject->config.options;
    const struct details *details = &subject->details;
    double snapshots = (double)(options->schedule.rows - 1);
    if (options->has_default_snapshots && 2.5 * details->periods > snapshots &&
        details->periods >= 2)
        (void)fail(
            warning,
            "%s has at least %.0f periods in the run, too many for the default %.0f snapshots: "
            "a plot of them shows a false, slower wave, or none. Set output.interval to a "
            "tenth of the period, or give output.snapshots to keep these",
            details->periodic->origin, floor(details->periods), snapshots);
}

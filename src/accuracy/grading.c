#include "accuracy/grading.h"

#include "accuracy/growth.h"
#include "accuracy/spacing.h"

// The second difference that a field may have, as a part of its range.
static const double BEND = 0.015;

// A change of this part of the range between two rows means that a front has crossed the interval.
static const double PASSAGE = 0.2;

// A comparison run that does not resolve a feature cannot tell how narrow it is.
static const double MOST_REFINEMENT = 5;

// A comparison run on the graded grid may cost this part of the limit, since finer ones must
// follow.
static const double GRADED_SHARE = 0.06;

enum { FEWEST_INTERVALS = 16, SAMPLED_ROWS = 32, MOST_PASSES = 7, MOST_GRADED_INTERVALS = 600 };

// One layer of one problem.
struct layer_sizing {
    const struct grid_request *request;
    const struct problem *problem;
    int number;
    const struct layer *layer;
    struct spacing_constraints *constraints;
};

static void constrain(const struct layer_sizing *sizing, struct bounds extent, double spacing,
                      enum pin pin) {
    const struct layer *layer = sizing->layer;
    constraints_add(sizing->constraints,
                    (struct spacing_constraint){{(extent.low - layer->left) / layer->thickness,
                                                 (extent.high - layer->left) / layer->thickness},
                                                spacing / layer->thickness,
                                                pin},
                    sizing->request->arena);
}

// A point on a discontinuity or on a probe makes the error there fall steadily as the grid is
// refined. A formula that is sampled on its discontinuity errs in proportion to the spacing, so
// that is made small.
static void size_from_formulas(const struct layer_sizing *sizing) {
    const struct problem *problem = sizing->problem;
    const struct layer *layer = sizing->layer;
    const struct sampling *sampling = &problem->system.sampling;
    for (size_t i = 0; i < problem->features.count; i++) {
        const struct feature *feature = &problem->features.list[i];
        double part =
            feature->is_integrated || (feature->is_in_start && sizing->request->replaces_given)
                ? 0.25
                : fmin(0.05, 30 * sizing->request->tolerance);
        if (feature->layer == layer)
            constrain(sizing, feature->extent,
                      feature->width * (is_discontinuity(feature) ? part : 0.5),
                      is_discontinuity(feature) ? FIRM_PIN : NO_PIN);
    }
    for (const struct probe *probe = sampling->probes;
         probe < sampling->probes + sampling->probe_count; probe++)
        if (probe->layer == layer)
            constrain(sizing, (struct bounds){probe->x, probe->x}, INFINITY, LOOSE_PIN);
    if (layer->grading != 1) {
        double x = layer->grading > 1 ? layer->left : layer->left + layer->thickness;
        constrain(sizing, (struct bounds){x, x},
                  layer->thickness / FEWEST_INTERVALS * fmin(layer->grading, 1 / layer->grading),
                  NO_PIN);
    }
}

double skin_depth(const struct problem *problem, const struct record *record, int layer, int field,
                  struct record_point where, double duration) {
    const struct properties *properties = problem_properties(problem, layer, field);
    double depth = sqrt(record_evaluate(record, &properties->conductivity, where) /
                        record_evaluate(record, &properties->capacity, where) * duration);
    return isfinite(depth) ? depth : 0;
}

// The refinement indicator of one field in one layer, from a comparison run's second differences.
struct indicator {
    const struct record *record;
    int field;
    struct span points;
    double range;
    double *wanted; // The spacing, for each of the comparison run's intervals in the layer.
};

// How far the field is from a line, beside a point that is not on a face.
static double second_difference(const double *x, const double *u) {
    return 0.5 * fabs((u[1] - u[0]) / (x[1] - x[0]) - (u[0] - u[-1]) / (x[0] - x[-1])) *
           (x[1] - x[-1]);
}

// Lowers the wanted spacings until the row's second differences are as allowed. Returns the finest.
static double size_from_row(struct indicator indicator, int64_t row, double allowed) {
    const double *x = indicator.record->x;
    const double *u = record_field(indicator.record, row, indicator.field);
    double finest = INFINITY;
    for (int64_t at = indicator.points.first + 1; at < indicator.points.end - 1; at++) {
        double ratio = fmax(sqrt(allowed / second_difference(x + at, u + at)), 1 / MOST_REFINEMENT);
        double spacing = 0.5 * (x[at + 1] - x[at - 1]) * ratio;
        for (int64_t i = at - 1; i <= at; i++)
            indicator.wanted[i] = fmin(indicator.wanted[i], spacing);
        finest = fmin(finest, spacing);
    }
    return finest;
}

// Before the first snapshot the bends may be sharper, since their errors fade before it is taken.
static void size_from_rows(const struct layer_sizing *sizing, struct indicator indicator) {
    const struct record *record = indicator.record;
    const struct checked_row *rows = sizing->problem->rows;
    double before = INFINITY;
    for (int64_t row = 1; row < record->rows; row++) {
        double earliness = (rows[1].time - rows[0].time) / (record->times[row] - rows[0].time);
        double finest = size_from_row(indicator, row, BEND * indicator.range * fmax(1, earliness));
        const double *now = record_field(record, row, indicator.field);
        const double *then = record_field(record, row - 1, indicator.field);
        for (int64_t at = indicator.points.first; at < indicator.points.end - 1; at++)
            if (fabs(now[at] - then[at]) > PASSAGE * indicator.range)
                indicator.wanted[at] = fmin(indicator.wanted[at], 1.5 * fmax(before, finest));
        before = finest;
    }
}

// The shortest time in which an end's condition changes, or from a discontinuity in it to the next
// snapshot.
static double forcing_time(const struct problem *problem, const struct boundary_condition *end) {
    double shortest = INFINITY;
    for (size_t i = 0; i < problem->features.count; i++) {
        const struct feature *feature = &problem->features.list[i];
        if (feature->end != end)
            continue;
        shortest = fmin(shortest, feature->width);
        for (int64_t row = 1; is_discontinuity(feature) && row < problem->row_count; row++)
            if (problem->rows[row].counts_flux && problem->rows[row].time > feature->extent.low)
                shortest = fmin(shortest, problem->rows[row].time - feature->extent.low);
    }
    return shortest;
}

// A skin is too thin for a comparison run to show, unless the grid is already fine there, and it
// may come and go between snapshots. So beside an end that is forced, and where the field bends
// beside a face or a discontinuity, the depth comes from the formulas.
static void size_from_skin(const struct layer_sizing *sizing, struct indicator indicator,
                           int64_t point) {
    const struct problem *problem = sizing->problem;
    const struct record *record = indicator.record;
    int64_t inner = min64(max64(point, indicator.points.first + 1), indicator.points.end - 2);
    int64_t row = 1;
    while (record->times[row] < problem->rows[1].time)
        row++;
    double duration = INFINITY;
    if (second_difference(record->x + inner, record_field(record, row, indicator.field) + inner) >
        1e-9 * indicator.range)
        duration = record->times[row] - record->times[0];
    if (point == 0 || point == record->points - 1)
        duration = fmin(
            duration,
            forcing_time(problem, &problem->system.conditions[2 * indicator.field + (point > 0)]));
    double depth = skin_depth(problem, record, sizing->number, indicator.field,
                              record_point_at(record, row, point), duration);
    if (depth > 0)
        constrain(sizing, (struct bounds){record->x[point], record->x[point]},
                  fmax(0.3 * depth, 1e-3 * (record->x[inner + 1] - record->x[inner])), NO_PIN);
}

static void size_from_skins(const struct layer_sizing *sizing, struct indicator indicator) {
    const struct features *features = &sizing->problem->features;
    size_from_skin(sizing, indicator, indicator.points.first);
    size_from_skin(sizing, indicator, indicator.points.end - 1);
    for (size_t i = 0; i < features->count; i++) {
        if (features->list[i].layer != sizing->layer || !is_discontinuity(&features->list[i]))
            continue;
        const double *x = indicator.record->x;
        int64_t point = indicator.points.first;
        while (point < indicator.points.end - 1 &&
               0.5 * (x[point] + x[point + 1]) < features->list[i].extent.low)
            point++;
        size_from_skin(sizing, indicator, point);
    }
}

static double field_range(const struct record *record, int field) {
    struct bounds range = record_range(record, field);
    return fmax(range.high - range.low, 1e-9 * fmax(fabs(range.low), fabs(range.high)) + DBL_MIN);
}

static void size_from_solution(const struct layer_sizing *sizing, const struct record *record,
                               double *wanted) {
    struct span points = record->layers[sizing->number];
    for (int64_t at = points.first; at < points.end; at++)
        wanted[at] = INFINITY;
    for (int f = 0; f < record->model->field_count; f++) {
        struct indicator indicator = {record, f, points, field_range(record, f), wanted};
        size_from_rows(sizing, indicator);
        if (!sizing->problem->config.options.is_steady)
            size_from_skins(sizing, indicator);
    }
    for (int64_t at = points.first; at < points.end - 1; at++)
        constrain(sizing, (struct bounds){record->x[at], record->x[at + 1]}, wanted[at], NO_PIN);
}

// `record` is a comparison run of the problem, or NULL before the first.
static void size_layers(const struct grid_request *request, const struct problem *problem,
                        struct record *record, struct spacing_constraints *constraints) {
    const struct mesh *mesh = &problem->system.mesh;
    struct bounds body = system_body(&problem->system);
    double *wanted =
        record ? arena_array(&record->arena, (size_t)record->points, sizeof *wanted) : NULL;
    for (int i = 0; i < mesh->layer_count; i++) {
        const struct layer *layer = &mesh->layers[i];
        struct layer_sizing sizing = {request, problem, i, layer, &constraints[i]};
        if (!request_covers(request, i))
            continue;
        constraints[i].finest =
            fmax(constraints[i].finest,
                 1e-10 * fmax(1, fmax(fabs(body.low), fabs(body.high)) / layer->thickness));
        constraints[i].coarsest =
            fmin(0.25, (body.high - body.low) / layer->thickness / FEWEST_INTERVALS);
        size_from_formulas(&sizing);
        if (wanted)
            size_from_solution(&sizing, record, wanted);
    }
}

// The largest factor by which `after` is finer than `before`, anywhere.
static double largest_refinement(struct positions before, struct positions after) {
    double largest = 0;
    for (int64_t i = 1, j = 1; i < after.count; i++) {
        while (j < before.count - 1 &&
               before.parts[j] < 0.5 * (after.parts[i - 1] + after.parts[i]))
            j++;
        largest = fmax(largest, (before.parts[j] - before.parts[j - 1]) /
                                    (after.parts[i] - after.parts[i - 1]));
    }
    return largest;
}

// Makes the grids, and empties the constraints. Returns the number of intervals.
static double lay_out(const struct grid_request *request, struct spacing_constraints *constraints,
                      struct layer_grid *grids) {
    const struct mesh *mesh = &request->problems->system.mesh;
    int64_t intervals = 0;
    for (int i = 0; i < mesh->layer_count; i++) {
        grids[i] = (struct layer_grid){.intervals = mesh->layers[i].intervals};
        if (request_covers(request, i) &&
            spacing_lay_out(&constraints[i], &grids[i].positions, request->arena))
            grids[i].intervals = grids[i].positions.count - 1;
        intervals += grids[i].intervals;
        arena_release(request->arena, constraints[i].list);
        constraints[i] = (struct spacing_constraints){.count = 0};
    }
    return (double)intervals;
}

// Solves each problem on the grids, and notes its constraints.
static bool solve_and_size(struct grid_request *request, const struct layer_grid *grids,
                           struct spacing_constraints *constraints) {
    struct step_options step_options = request->step_options;
    step_options.tolerance = fmax(step_options.tolerance, 1e-4);
    bool solved = true;
    for (struct problem *problem = request->problems;
         solved && problem < request->problems + request->count; problem++) {
        struct record record;
        request->comparison =
            (struct comparison_run){grids,
                                    step_options,
                                    (int)divide_up(SAMPLED_ROWS, problem->row_count - 1),
                                    true,
                                    .averages_start = request->replaces_given,
                                    .limit = request->limit};
        solved = comparison_solve(&request->comparison, problem, &record);
        if (solved) {
            size_layers(request, problem, &record, constraints);
            growth_assess(problem, &record);
            for (int f = 0; f < record.model->field_count; f++)
                problem->seen_ranges[f] =
                    record_range(&record, f).high - record_range(&record, f).low;
        }
        record_free(&record);
    }
    return solved;
}

bool grading_find(struct grid_request *request, struct layer_grid *grids) {
    size_t layers = (size_t)request->problems->config.model.layer_count;
    struct spacing_constraints *constraints =
        arena_array(request->arena, layers, sizeof *constraints);
    struct layer_grid *next = arena_array(request->arena, layers, sizeof *next);
    if (!constraints || !next)
        return false;
    for (int i = 0; i < request->count; i++)
        size_layers(request, &request->problems[i], NULL, constraints);
    double intervals = lay_out(request, constraints, grids);

    // At a sharp front the steps grow with the points, so the cost grows as their square.
    double power = 1;
    double steps = INFINITY;
    for (int pass = 0; pass < MOST_PASSES && !failed(request->arena->error); pass++) {
        if (!solve_and_size(request, grids, constraints))
            return false;
        power = request->comparison.steps > 1.5 * steps ? 2 : power;
        steps = request->comparison.steps;
        double growth = lay_out(request, constraints, next) / intervals;
        intervals *= growth;
        if (growth > 1.2 && pass > 0 &&
            request->comparison.cost * pow(growth, power) > GRADED_SHARE * request->limit)
            break;
        double most = 0;
        for (size_t i = 0; i < layers; i++) {
            most = fmax(most, largest_refinement(grids[i].positions, next[i].positions));
            grids[i] = next[i];
        }
        if (most < 2 || intervals > MOST_GRADED_INTERVALS)
            break;
    }
    return !failed(request->arena->error);
}

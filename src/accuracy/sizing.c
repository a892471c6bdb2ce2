#include "accuracy/sizing.h"

// The second difference that a field may have with degree 1, as a part of its range.
static const double BEND = 0.015;

// An element's error is about its last Legendre coefficient over this number. It was set with the
// seeded problems of the tests, so that most graded grids meet their tolerance at once.
static const double TAIL_OVER_ERROR = 1;

// A field that the result does not keep may at first have an error so many times the tolerance. The
// series that follow from it converge faster than it does.
static const double UNKEPT_FACTOR = 10;

// A change of this part of the range between two rows means that a front has crossed the interval.
static const double PASSAGE = 0.2;

// A comparison run that does not resolve a feature cannot tell how narrow it is.
static const double MOST_REFINEMENT = 5;

static const struct layer *layer_of(const struct layer_sizing *sizing) {
    return &sizing->problem->system.mesh.layers[sizing->layer];
}

static void constrain(const struct layer_sizing *sizing, struct bounds extent, double spacing,
                      enum pin pin) {
    const struct layer *layer = layer_of(sizing);
    constraints_add(sizing->constraints,
                    (struct spacing_constraint){{(extent.low - layer->left) / layer->thickness,
                                                 (extent.high - layer->left) / layer->thickness},
                                                spacing / layer->thickness,
                                                pin},
                    sizing->request->arena);
}

// An element's edge on a discontinuity removes its error. With degree 1, a point there makes the
// error fall steadily as the grid is refined. A formula that is sampled on that point errs in
// proportion to the spacing, so that is made small.
static void size_from_feature(const struct layer_sizing *sizing, const struct feature *feature) {
    static const double OF_STRETCH = 0.5;
    static const double OF_AVERAGED = 0.25;
    static const double OF_SAMPLED = 0.05;
    static const double PER_TOLERANCE = 30;
    const struct grid_request *request = sizing->request;
    double part = is_discontinuity(feature) ? fmin(OF_SAMPLED, PER_TOLERANCE * request->tolerance)
                                            : OF_STRETCH;
    if (is_discontinuity(feature) &&
        (feature->is_integrated || (feature->is_in_start && request->replaces_given)))
        part = OF_AVERAGED;
    constrain(sizing, feature->extent, feature->width * (request->degree > 1 ? 1 : part),
              is_discontinuity(feature) ? FIRM_PIN : NO_PIN);
}

// The shortest time after which something is measured that a change at a place has set going. An
// end's own changes count too, and those of the materials count everywhere.
static double shortest_response(const struct problem *problem,
                                const struct boundary_condition *end) {
    double shortest = problem->rows[1].time - problem->rows[0].time;
    shortest = fmin(shortest, problem->least_stage_time);
    for (int k = 0; k < named_event_count(&problem->config.model); k++) {
        // The finest grid shows whether an event is truly at the start.
        static const double AT_ONCE = 1e-40;
        if (problem->found_events[k] > problem->rows[0].time)
            shortest = fmin(shortest, problem->found_events[k] - problem->rows[0].time);
        else if (problem->starts_discontinuous && problem->found_at_start[k] == 1)
            shortest = fmin(shortest, AT_ONCE * (problem->rows[1].time - problem->rows[0].time));
    }
    for (size_t i = 0; end && i < problem->features.count; i++) {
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

// A snapshot then shows the end's point as filled already, which is an error of first order.
static bool jumps_at_snapshot(const struct problem *problem, const struct boundary_condition *end) {
    for (size_t i = 0; end->value.formula && i < problem->features.count; i++) {
        const struct feature *feature = &problem->features.list[i];
        for (int64_t row = 1;
             feature->end == end && is_discontinuity(feature) && row < problem->row_count; row++)
            if (is_at_instant(problem, row, feature))
                return true;
    }
    return false;
}

// A skin is too thin for a comparison run to show, unless the grid is already fine there, and it
// may come and go between snapshots. So its depth comes from the formulas. So does that of the
// layer in which diffusion balances a velocity.
static void size_from_skin(const struct layer_sizing *sizing, int field, double x,
                           const struct boundary_condition *end) {
    // Spacings as parts of the depth. Where a nonlinear problem starts with a discontinuity, the
    // element beside that leaves an error of second order, which no later snapshot's bends show.
    static const double OF_INTERVAL = 0.3;
    static const double OF_ELEMENT = 2;
    static const double OF_CORNER = 40;
    static const double USUAL_TOLERANCE = 1e-4;
    static const double OF_JUMP = 3;
    const struct problem *problem = sizing->problem;
    const struct grid_request *request = sizing->request;
    double part = OF_ELEMENT * pow(request->tolerance / USUAL_TOLERANCE, 1.0 / request->degree);
    if (problem->starts_discontinuous && !problem->is_linear)
        part = fmin(part, OF_CORNER * sqrt(request->tolerance));
    double depth = problem->config.options.is_steady ? 0
                                                     : skin_depth(problem, sizing->layer, field, x,
                                                                  shortest_response(problem, end));
    const struct properties *properties = problem_properties(problem, sizing->layer, field);
    struct start_point where = {sizing->layer, x, problem->rows[1].time, true};
    double balance = problem_evaluate(problem, &properties->conductivity, where) /
                     fabs(problem_evaluate(problem, &properties->velocity, where) +
                          problem_evaluate(problem, &properties->speed, where));
    if (balance > 0 && !(end && end->outflow.formula) && !(depth > 0 && depth < balance))
        depth = balance;
    if (end && jumps_at_snapshot(problem, end))
        depth = fmin(depth, OF_JUMP * request->tolerance *
                                skin_depth(problem, sizing->layer, field, x,
                                           problem->system.time.high - problem->system.time.low));
    if (depth > 0)
        constrain(sizing, (struct bounds){x, x}, depth * (request->degree > 1 ? part : OF_INTERVAL),
                  NO_PIN);
}

static void size_from_skins(const struct layer_sizing *sizing, int field) {
    const struct problem *problem = sizing->problem;
    const struct mesh *mesh = &problem->system.mesh;
    const struct layer *layer = layer_of(sizing);
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct boundary_condition *end = &problem->system.conditions[2 * field + side];
        bool is_end = !(side == LEFT ? layer_before : layer_after)(mesh, layer);
        if (is_end ? condition_key(end) != NULL : layer->name || problem->starts_discontinuous)
            size_from_skin(sizing, field, layer->left + side * layer->thickness,
                           is_end ? end : NULL);
    }
    for (size_t i = 0; i < problem->features.count; i++) {
        const struct feature *feature = &problem->features.list[i];
        if (feature->layer == layer && is_discontinuity(feature))
            size_from_skin(sizing, field, feature->extent.low, NULL);
    }
}

// Around a core or a hole that grows, the field varies over a distance like its radius. That is so
// from the start, long before any snapshot can show it.
static void size_from_radius(const struct layer_sizing *sizing) {
    const struct layer *layer = layer_of(sizing);
    const struct model *model = &sizing->problem->config.model;
    if (model->geometry != SLAB && model->layers[sizing->layer].mover != NO_NAME)
        constrain(sizing, (struct bounds){layer->left, layer->left},
                  layer->left * (sizing->request->degree > 1 ? 2 : 0.3), NO_PIN);
}

void size_from_formulas(const struct layer_sizing *sizing) {
    enum { GRADED_INTERVALS = 16 }; // At the fine end of a grading, the spacing is as with so many.
    const struct problem *problem = sizing->problem;
    const struct features *features = &problem->features;
    const struct layer *layer = layer_of(sizing);
    const struct sampling *sampling = &problem->system.sampling;
    bool has_elements = sizing->request->degree > 1;
    for (size_t i = 0; i < features->count; i++)
        if (features->list[i].layer == layer)
            size_from_feature(sizing, &features->list[i]);
    for (size_t i = 0; has_elements && i < features->kink_count; i++)
        if (features->kinks[i] > layer->left && features->kinks[i] < layer->left + layer->thickness)
            constrain(sizing, (struct bounds){features->kinks[i], features->kinks[i]}, INFINITY,
                      FIRM_PIN);
    for (const struct probe *probe = sampling->probes;
         !has_elements && probe < sampling->probes + sampling->probe_count; probe++)
        if (probe->layer == layer)
            constrain(sizing, (struct bounds){probe->x, probe->x}, INFINITY, LOOSE_PIN);
    double grading =
        problem->config.model.layers[sizing->layer].grading.formula ? layer->grading : 1;
    if (grading != 1 && !sizing->request->replaces_given) {
        double x = grading > 1 ? layer->left : layer->left + layer->thickness;
        constrain(sizing, (struct bounds){x, x},
                  layer->thickness / GRADED_INTERVALS * fmin(grading, 1 / grading), NO_PIN);
    }
    for (int f = 0; f < problem->config.model.field_count; f++)
        size_from_skins(sizing, f);
    size_from_radius(sizing);
}

// The refinement indicator of one field in one layer. A *cell* is an interval or an element.
struct indicator {
    const struct record *record;
    int field;
    struct span points;
    double allowed;
    double *wanted; // The spacing, at each cell's first point.
};

// Lowers the wanted spacings until the row's second differences are as allowed. Returns the finest.
static double size_intervals(struct indicator indicator, const double *u) {
    const double *x = indicator.record->x;
    double finest = INFINITY;
    for (int64_t at = indicator.points.first + 1; at < indicator.points.end - 1; at++) {
        double ratio =
            fmax(sqrt(indicator.allowed / second_difference(x + at, u + at)), 1 / MOST_REFINEMENT);
        double spacing = 0.5 * (x[at + 1] - x[at - 1]) * ratio;
        for (int64_t i = at - 1; i <= at; i++)
            indicator.wanted[i] = fmin(indicator.wanted[i], spacing);
        finest = fmin(finest, spacing);
    }
    return finest;
}

// The last Legendre coefficient of the polynomial through degree + 1 even points is this multiple
// of their highest difference.
static double tail_per_difference(int degree) {
    double factor = 1;
    for (int k = 1; k <= degree; k++)
        factor *= 0.5 * degree / (2 * k - 1);
    return factor;
}

// Raises each element's entry of `tails` to the row's highest difference there, over the allowed
// one.
static void note_tails(struct indicator indicator, const double *u, double *tails) {
    int degree = indicator.record->degree;
    double weights[MAX_DEGREE + 1] = {tail_per_difference(degree) / indicator.allowed};
    for (int j = 1; j <= degree; j++)
        weights[j] = -weights[j - 1] * (degree + 1 - j) / j;
    for (int64_t at = indicator.points.first; at + degree < indicator.points.end; at += degree) {
        double sum = 0;
        for (int j = 1; j <= degree; j++)
            sum += weights[j] * (u[at + j] - u[at]);
        tails[at] = greater(tails[at], fabs(sum));
    }
}

// Before the first snapshot the bends may be sharper, since their errors fade before it is taken.
static double earliness(const struct problem *problem, double t) {
    return fmax(1, (problem->rows[1].time - problem->rows[0].time) / (t - problem->rows[0].time));
}

static void size_intervals_from_rows(const struct problem *problem, struct indicator indicator,
                                     double range) {
    const struct record *record = indicator.record;
    double before = INFINITY;
    for (int64_t row = 1; row < record->rows; row++) {
        const double *now = record_field(record, row, indicator.field);
        const double *then = record_field(record, row - 1, indicator.field);
        indicator.allowed = BEND * range * earliness(problem, record->times[row]);
        double finest = size_intervals(indicator, now);
        for (int64_t at = indicator.points.first; at < indicator.points.end - 1; at++)
            if (fabs(now[at] - then[at]) > PASSAGE * range)
                indicator.wanted[at] = fmin(indicator.wanted[at], 1.5 * fmax(before, finest));
        before = finest;
    }
}

// Whether an immobile field may jump at x, where the record then has only one side's value.
static bool may_jump_at(const struct problem *problem, int field, double x, double slack) {
    for (size_t i = 0;
         !problem->config.model.fields[field].is_mobile && i < problem->features.count; i++) {
        const struct feature *feature = &problem->features.list[i];
        if (feature->layer && is_discontinuity(feature) && fabs(feature->extent.low - x) < slack)
            return true;
    }
    return false;
}

// `tails` is room for one number for each point.
static void size_elements_from_rows(const struct layer_sizing *sizing, struct indicator indicator,
                                    double range, double *tails) {
    const struct problem *problem = sizing->problem;
    const struct record *record = indicator.record;
    int degree = record->degree;
    for (int64_t at = indicator.points.first; at < indicator.points.end; at++)
        tails[at] = 0;
    for (int64_t row = 1; row < record->rows; row++) {
        indicator.allowed = TAIL_OVER_ERROR * sizing->request->tolerance * range *
                            pow(earliness(problem, record->times[row]), 3);
        if (record_counts_row(record, problem, row))
            note_tails(indicator, record_field(record, row, indicator.field), tails);
    }
    for (int64_t at = indicator.points.first; at + degree < indicator.points.end; at += degree) {
        double width = record->x[at + degree] - record->x[at];
        if (!may_jump_at(problem, indicator.field, record->x[at + degree], 1e-6 * width))
            indicator.wanted[at] =
                fmin(indicator.wanted[at],
                     width * fmax(pow(tails[at], -1.0 / degree), 1 / MOST_REFINEMENT));
    }
}

void size_from_solution(const struct layer_sizing *sizing, struct record *record) {
    struct span points = record->layers[sizing->layer];
    double *wanted = arena_array(&record->arena, 2 * (size_t)record->points, sizeof *wanted);
    for (int64_t at = points.first; wanted && at < points.end; at++)
        wanted[at] = INFINITY;
    for (int f = 0; wanted && f < record->model->field_count; f++) {
        struct indicator indicator = {record, f, points, .wanted = wanted};
        struct bounds values = record_range(record, f);
        // Rounding must not pass for a bend.
        double range =
            fmax(values.high - values.low, fmax(1e-9, 1e-13 / sizing->request->tolerance) *
                                                   fmax(fabs(values.low), fabs(values.high)) +
                                               1e-280);
        if (record->degree > 1 && !record->has[record->model->series_count + f])
            range *= UNKEPT_FACTOR;
        if (record->degree > 1)
            size_elements_from_rows(sizing, indicator, range, wanted + record->points);
        else
            size_intervals_from_rows(sizing->problem, indicator, range);
    }
    for (int64_t at = points.first; wanted && at + record->degree < points.end;
         at += record->degree)
        constrain(sizing, (struct bounds){record->x[at], record->x[at + record->degree]},
                  wanted[at], NO_PIN);
    arena_release(&record->arena, wanted);
}

double skin_depth(const struct problem *problem, int layer, int field, double x, double duration) {
    static const double LEAST_DEPTH = 0.03;
    const struct properties *properties = problem_properties(problem, layer, field);
    double least = INFINITY;
    double most = 0;
    for (int held = 0; held <= 1; held++) {
        struct start_point where = {layer, x, problem->rows[0].time + duration, held};
        double depth = sqrt(problem_evaluate(problem, &properties->conductivity, where) /
                            problem_evaluate(problem, &properties->capacity, where) * duration);
        least = depth > 0 ? fmin(least, depth) : least;
        most = isfinite(depth) ? fmax(most, depth) : most;
    }
    // A storage may be infinitely steep at the start, but only over a range of u that is soon
    // passed.
    if (problem->system.mesh.layers[layer].materials[field].storage.formula)
        least = fmax(least, LEAST_DEPTH * most);
    return isfinite(least) ? least : 0;
}

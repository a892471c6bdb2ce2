#include "accuracy/tracking.h"

#include <string.h>

#include "formula/removable.h"

// A source's roughness counts above this part of its largest size, and that of another coefficient
// above this part of its least value in the panel.
static const double SLIGHT_PART = 1e-3;

// Between an element's nodes, as a part of its width. What is smooth over that shows in the
// solution.
static const double WIDEST_GAP = 0.25;

// Elements may overshoot a field's range by this part of it.
static const double OVERSHOOT = 1e-3;

// A conductivity that falls below this part of its value, across its field's range, makes a front.
static const double FRONT_CONTRAST = 2e-3;

// Bisection ends with so many panels, which a feature that sweeps through the body soon has, or
// after so many levels, which locate one that stands still.
enum { MOST_PANELS = 32, MOST_LEVELS = 44 };

// A part of one cell, during some time.
struct panel {
    struct bounds x, t;
};

struct tracker {
    struct problem *problem;
    const struct record *record;
    int layer, field;
    const struct quantity *quantity;
    const struct program *program;
    bool is_source;
    double slight; // Of a source.
};

static double between_points(const struct record *record, const double *u, int64_t at, double x) {
    return u[at] + (u[at + 1] - u[at]) * (x - record->x[at]) / (record->x[at + 1] - record->x[at]);
}

// The intervals that meet a range of x.
static struct span intervals_in(const struct tracker *tracker, struct bounds x) {
    const struct record *record = tracker->record;
    struct span all = record->layers[tracker->layer];
    int64_t first = all.first;
    for (int64_t end = all.end - 1; end - first > 1;) {
        int64_t middle = (first + end) / 2;
        *(record->x[middle] <= x.low ? &first : &end) = middle;
    }
    int64_t end = first + 1;
    while (end < all.end - 1 && record->x[end] < x.high)
        end++;
    return (struct span){first, end};
}

// The rows that enclose a range of t.
static struct span rows_in(const struct record *record, struct bounds t) {
    struct span rows = {0, record->rows};
    while (rows.first + 1 < rows.end && record->times[rows.first + 1] <= t.low)
        rows.first++;
    while (rows.end - 1 > rows.first && record->times[rows.end - 2] >= t.high)
        rows.end--;
    return rows;
}

// A field's range in a panel, and its largest change over a `path` of x at one time.
static void vary_field(const struct tracker *tracker, int field, struct panel panel, double path,
                       struct variation *others) {
    const struct record *record = tracker->record;
    struct span intervals = intervals_in(tracker, panel.x);
    struct span rows = rows_in(record, panel.t);
    struct bounds values = {INFINITY, -INFINITY};
    struct bounds slopes = values;
    double change = 0;
    for (int64_t row = rows.first; row < rows.end; row++) {
        const double *u = record_field(record, row, field);
        values = bounds_with(
            values, bounds_between(between_points(record, u, intervals.first, panel.x.low),
                                   between_points(record, u, intervals.end - 1, panel.x.high)));
        for (int64_t at = intervals.first; at < intervals.end; at++) {
            double width = record->x[at + 1] - record->x[at];
            double slope = (u[at + 1] - u[at]) / width;
            values =
                at > intervals.first ? bounds_with(values, (struct bounds){u[at], u[at]}) : values;
            slopes = bounds_with(slopes, (struct bounds){slope, slope});
            if (row > 0) // A discontinuous start is no feature of a coefficient.
                change = greater(change, fabs(slope) * lesser(path, record->degree * width));
        }
    }
    // Means over its own field's range resolve a conductivity, and an enthalpy a capacity.
    bool counts = tracker->is_source || field != tracker->field;
    others[field_variable(field) - VARIABLE_COUNT] =
        (struct variation){values, counts ? change : 0};
    others[gradient_variable(record->model->field_count, field) - VARIABLE_COUNT] =
        (struct variation){slopes, 0};
}

static void vary_states(const struct record *record, struct span rows, struct variation *others) {
    const struct model *model = record->model;
    for (int k = 0; k < input_count(model); k++) {
        struct bounds range = {INFINITY, -INFINITY};
        for (int64_t row = rows.first; row < rows.end; row++) {
            double value = record_series(record, row)[input_series(model, k)];
            range = bounds_with(range, (struct bounds){value, value});
        }
        model_inputs(model, others)[k] = (struct variation){range, 0};
    }
}

static struct function_bounds enclose(const struct problem *problem, const struct program *program,
                                      struct box box, const struct variation *others) {
    const struct functions functions = {program, .inputs = {others, problem->found_events}};
    box.ranges[VARIABLE_U] = others->range;
    box.changes[VARIABLE_U] = others->change;
    return bound_function(&functions, 0, &box);
}

// For a path of this length in x, anywhere in the panel.
static struct enclosure enclose_panel(const struct tracker *tracker, struct panel panel,
                                      double path) {
    const struct record *record = tracker->record;
    struct variation others[MAX_OTHERS] = {{.change = 0}};
    struct box box = {.ranges[VARIABLE_T] = panel.t};
    double inset = fmin(1e-13 * fmax(fabs(panel.x.low), fabs(panel.x.high)), 0.1 * path);
    box.ranges[VARIABLE_X] = (struct bounds){panel.x.low + inset, panel.x.high - inset};
    box.changes[VARIABLE_X] = path;
    for (int f = 0; f < record->model->field_count; f++)
        if (tracker->program->variables & (OF_U | OF_FIELD | OF_GRADIENT))
            vary_field(tracker, f, panel, path, others);
    vary_states(record, rows_in(record, panel.t), others);
    return enclose(tracker->problem, tracker->program, box, others).value;
}

static bool is_rough_for(const struct tracker *tracker, struct panel panel, double path) {
    struct enclosure value = enclose_panel(tracker, panel, path);
    return value.rough >
           (tracker->is_source ? tracker->slight : SLIGHT_PART * smallest_size(&value));
}

static bool is_rough(const struct tracker *tracker, struct panel panel) {
    return is_rough_for(tracker, panel, panel.x.high - panel.x.low);
}

// Drops the times at which a panel is smooth, from both ends. That isolates a brief feature.
static struct panel trim_time(const struct tracker *tracker, struct panel panel) {
    for (int level = 0, trimmed = 1; trimmed && level < 2 * MOST_LEVELS; level++) {
        double third = (panel.t.high - panel.t.low) / 3;
        struct panel early = {panel.x, {panel.t.low, panel.t.low + third}};
        struct panel late = {panel.x, {panel.t.high - third, panel.t.high}};
        bool trims[] = {!is_rough(tracker, early), !is_rough(tracker, late)};
        panel.t = (struct bounds){trims[0] ? early.t.high : panel.t.low,
                                  trims[1] ? late.t.low : panel.t.high};
        trimmed = trims[0] || trims[1];
    }
    return panel;
}

static void add_feature(const struct tracker *tracker, struct bounds extent, double width,
                        bool moves) {
    // Bounds close in on a 0 / 0 as if it were a feature. A true one there has been listed already.
    static const double NEAR_POLE = 1e-4;
    struct problem *problem = tracker->problem;
    struct forest *formulas = &problem->system.formulas;
    if (width < NEAR_POLE * problem->system.mesh.layers[tracker->layer].thickness &&
        quotient_in_x(formulas, tracker->quantity->formula) != NO_FORMULA)
        return;
    features_add(&problem->features,
                 (struct feature){tracker->quantity, &problem->system.mesh.layers[tracker->layer],
                                  .extent = extent, .width = width, .moves = moves},
                 &problem->system.arena);
}

// For panels that bisection has left rough. Each is a place of a discontinuity, or is swept by a
// feature. If that is smooth, a shorter path shows its width.
static void add_rough_panels(const struct tracker *tracker, const struct panel *panels, int count,
                             bool are_located) {
    enum { SHORTER_PATHS = 6 };
    const struct layer *layer = &tracker->problem->system.mesh.layers[tracker->layer];
    for (int i = 0; i < count; i++) {
        struct bounds x = panels[i].x;
        if (are_located) {
            double gap = fmin(
                x.low - (i > 0 ? panels[i - 1].x.low : layer->left),
                (i + 1 < count ? panels[i + 1].x.low : layer->left + layer->thickness) - x.low);
            if (gap > 1e-9 * layer->thickness)
                add_feature(tracker, (struct bounds){x.low, x.low}, gap, false);
            continue;
        }
        double path = (x.high - x.low) / 2;
        for (int n = 0; n < SHORTER_PATHS && is_rough_for(tracker, panels[i], path); n++)
            path /= 2;
        bool is_discontinuous = is_rough_for(tracker, panels[i], path);
        add_feature(tracker, x, is_discontinuous ? x.high - x.low : path, is_discontinuous);
        tracker->problem->has_front |= is_discontinuous;
    }
}

// Halves all the rough panels at once, so that they stay in order.
static void bisect(const struct tracker *tracker, struct panel *panels, int count) {
    struct panel halves[2 * MOST_PANELS];
    int level = 0;
    for (; count > 0 && count < MOST_PANELS && level < MOST_LEVELS; level++) {
        int kept = 0;
        for (int i = 0; i < count; i++) {
            struct panel whole = trim_time(tracker, panels[i]);
            double middle = 0.5 * (whole.x.low + whole.x.high);
            struct panel both[] = {{{whole.x.low, middle}, whole.t},
                                   {{middle, whole.x.high}, whole.t}};
            int before = kept;
            for (int half = 0; half < 2; half++)
                if (is_rough(tracker, both[half]))
                    halves[kept++] = both[half];
            if (kept == before)
                add_feature(tracker, whole.x, middle - whole.x.low, false);
        }
        panels = memcpy(panels, halves, (size_t)(count = kept) * sizeof *halves);
    }
    add_rough_panels(tracker, panels, count, level == MOST_LEVELS);
}

static bool track(struct tracker tracker) {
    const struct record *record = tracker.record;
    struct span points = record->layers[tracker.layer];
    struct panel all = {{record->x[points.first], record->x[points.end - 1]},
                        {record->times[0], record->times[record->rows - 1]}};
    // On the way to a steady state only the end matters.
    all.t.low = tracker.problem->config.options.is_steady ? all.t.high : all.t.low;
    double widest = 0;
    for (int64_t at = points.first; at + record->degree < points.end; at += record->degree)
        widest = fmax(widest, record->x[at + record->degree] - record->x[at]);
    double gap = record->degree > 1 ? WIDEST_GAP : 1;
    struct enclosure whole = enclose_panel(&tracker, all, gap * widest);
    tracker.slight = SLIGHT_PART * largest_size(&whole);
    if (!(whole.rough > 0))
        return true;

    struct arena *arena = &tracker.problem->system.arena;
    struct panel *panels =
        arena_array(arena, (size_t)span_size(points) + (size_t)2 * MOST_PANELS, sizeof *panels);
    int count = 0;
    for (int64_t at = points.first; panels && at + record->degree < points.end;
         at += record->degree) {
        panels[count] = (struct panel){{record->x[at], record->x[at + record->degree]}, all.t};
        count += is_rough_for(&tracker, panels[count],
                              gap * (record->x[at + record->degree] - record->x[at]));
    }
    bisect(&tracker, panels, count);
    arena_release(arena, panels);
    return !failed(arena->error);
}

bool tracking_follow(struct problem *problem, const struct record *record) {
    const struct model *model = record->model;
    problem->least_stage_time = INFINITY;
    for (int64_t row = 1; model->stage_count > 0 && row < record->rows; row++)
        if (record_series(record, row)[stage_series_number(model, SERIES_STAGE_TIME)] > 0)
            problem->least_stage_time =
                fmin(problem->least_stage_time,
                     record_series(record, row)[stage_series_number(model, SERIES_STAGE_TIME)]);
    for (int k = 0; k < named_event_count(model); k++) {
        double t = record_series(record, 0)[model->first_event + k];
        problem->found_at_start[k] =
            t > problem->system.time.low ? 0 : problem->found_at_start[k] + 1;
        problem->found_events[k] = t < problem->system.time.high ? t : INFINITY;
    }
    tracking_find_fronts(problem, record);
    for (int i = 0; i < model->layer_count * model->field_count; i++) {
        struct tracker tracker = {problem, record, i / model->field_count,
                                  .field = i % model->field_count};
        const struct material *material =
            &problem->system.mesh.layers[tracker.layer].materials[tracker.field];
        const struct properties *properties =
            problem_properties(problem, tracker.layer, tracker.field);
        const struct quantity *keys[] = {&material->source, &material->conductivity,
                                         &material->velocity, &material->flux, NULL};
        const struct program *programs[] = {&properties->source, &properties->conductivity,
                                            &properties->velocity, &properties->flux};
        for (size_t n = 0; keys[n]; n++) {
            tracker.quantity = keys[n];
            tracker.program = programs[n];
            tracker.is_source = n == 0;
            int variables = programs[n]->variables;
            bool may_move =
                (variables & (OF_U | OF_FIELD)) || ((variables & OF_X) && variables != OF_X);
            if (may_move && !track(tracker))
                return false;
        }
    }
    return true;
}

// Each field's range, and a little more. Gradients and states may be anything.
static void vary_everywhere(const struct problem *problem, const struct record *record,
                            struct variation *others) {
    static const double ANYTHING = 1e30;
    const struct model *model = &problem->config.model;
    for (int f = 0; f < model->field_count; f++) {
        struct bounds range = record ? record_range(record, f) : problem_start_range(problem, f);
        double width = range.high - range.low;
        double more = OVERSHOOT * width + DBL_MIN;
        others[field_variable(f) - VARIABLE_COUNT] =
            (struct variation){{range.low - more, range.high + more}, width + DBL_MIN};
        others[gradient_variable(model->field_count, f) - VARIABLE_COUNT] =
            (struct variation){{-ANYTHING, ANYTHING}, ANYTHING};
    }
    for (int k = 0; k < model->state_count; k++)
        model_inputs(model, others)[k] = fixed_at(problem->system.states[k].initial.value);
    if (record)
        vary_states(record, (struct span){0, record->rows}, others);
}

// The formula's values with one field at each end of its range, and all else in the middle.
static struct bounds at_both_ends(const struct problem *problem, const struct program *program,
                                  struct box box, const struct variation *varied, int field) {
    struct variation others[MAX_OTHERS];
    double values[2];
    for (int i = 0; i < MAX_OTHERS; i++)
        others[i] = fixed_at(0.5 * (varied[i].range.low + varied[i].range.high));
    for (int end = 0; end < 2; end++) {
        struct bounds range = varied[field_variable(field) - VARIABLE_COUNT].range;
        others[field_variable(field) - VARIABLE_COUNT] = fixed_at(end ? range.high : range.low);
        double x = 0.5 * (box.ranges[VARIABLE_X].low + box.ranges[VARIABLE_X].high);
        values[end] =
            program_term(program, (double[]){x, others->range.low, box.ranges[VARIABLE_T].high},
                         (struct inputs){others, problem->found_events}, false)
                .value;
    }
    return isfinite(values[0] + values[1]) ? bounds_between(values[0], values[1])
                                           : (struct bounds){NAN, NAN};
}

static bool material_has_front(const struct problem *problem, int number, int field,
                               const struct variation *others) {
    const struct layer *layer = &problem->system.mesh.layers[number];
    const struct properties *properties = problem_properties(problem, number, field);
    const struct material *material = &layer->materials[field];
    const struct box box = {
        {{layer->left, layer->left + layer->thickness}, {0, 0}, problem->system.time}, {0, 0, 0}};
    const struct program *programs[] = {&properties->conductivity, &properties->capacity,
                                        &properties->source,       &properties->velocity,
                                        &properties->flux,         NULL};
    // Beside a gradient in the flux, a missing conductivity says nothing.
    bool is_carried = material->velocity.formula ||
                      ((properties->flux.variables & (OF_U | OF_FIELD)) &&
                       !(properties->flux.variables & OF_GRADIENT)) ||
                      (problem->config.model.moves && !material_is_mobile(material));
    bool has_front =
        material->latent_heat.value > 0 ||
        (is_carried && !properties->conductivity.variables && !(material->conductivity.value > 0));
    for (size_t n = 0; programs[n] && !has_front; n++) {
        if (!(programs[n]->variables & (OF_U | OF_FIELD | OF_GRADIENT)))
            continue;
        has_front = enclose(problem, programs[n], box, others).breakpoint <= 1;
        for (int f = 0; f < problem->config.model.field_count; f++) {
            struct bounds values = at_both_ends(problem, programs[n], box, others, f);
            has_front |= isnan(values.low) || (n == 0 && values.low < 0) ||
                         (n < 2 && f == field && values.low < FRONT_CONTRAST * values.high);
        }
    }
    return has_front;
}

void tracking_find_fronts(struct problem *problem, const struct record *record) {
    const struct model *model = &problem->config.model;
    struct variation others[MAX_OTHERS] = {{.change = 0}};
    vary_everywhere(problem, record, others);
    for (int i = 0; i < model->layer_count * model->field_count; i++)
        problem->has_front |=
            material_has_front(problem, i / model->field_count, i % model->field_count, others);
}

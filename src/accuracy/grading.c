#include "accuracy/grading.h"

#include "accuracy/growth.h"
#include "accuracy/spacing.h"

// The second difference that a field may have, as a part of its range.
static const double BEND = 0.015;

// An interval in which a field changed by this part of its range has had a front pass through.
static const double PASSAGE = 0.2;

// A trial that does not resolve a feature cannot tell how narrow it is.
static const double MOST_REFINEMENT = 5;

// A trial on the graded grid may cost this part of the limit, since finer ones must follow.
static const double GRADED_SHARE = 0.06;

enum { FEWEST_INTERVALS = 16, WATCHED_ROWS = 32, MOST_PASSES = 7, MOST_GRADED_INTERVALS = 600 };

// One layer of one subject.
struct survey {
    const struct quest *quest;
    const struct subject *subject;
    int number;
    const struct layer *layer;
    struct demands *demands;
};

static void demand(const struct survey *survey, struct bounds extent, double spacing,
                   enum pin pin) {
    const struct layer *layer = survey->layer;
    demands_add(survey->demands,
                (struct demand){{(extent.low - layer->left) / layer->thickness,
                                 (extent.high - layer->left) / layer->thickness},
                                spacing / layer->thickness,
                                pin},
                survey->quest->arena);
}

// A point on a jump or on a probe makes the error there fall steadily as the grid is refined. A
// formula that is sampled on its jump errs in proportion to the spacing, so that is made small.
static void survey_formulas(const struct survey *survey) {
    const struct subject *subject = survey->subject;
    const struct layer *layer = survey->layer;
    const struct sampling *sampling = &subject->system.sampling;
    for (size_t i = 0; i < subject->details.count; i++) {
        const struct detail *detail = &subject->details.list[i];
        double part =
            detail->is_integrated || (detail->is_in_start && survey->quest->replaces_given)
                ? 0.25
                : fmin(0.05, 30 * survey->quest->tolerance);
        if (detail->layer == layer)
            demand(survey, detail->extent, detail->width * (detail_is_jump(detail) ? part : 0.5),
                   detail_is_jump(detail) ? FIRM_PIN : NO_PIN);
    }
    for (const struct probe *probe = sampling->probes;
         probe < sampling->probes + sampling->probe_count; probe++)
        if (probe->layer == layer)
            demand(survey, (struct bounds){probe->x, probe->x}, INFINITY, LOOSE_PIN);
    if (layer->grading != 1) {
        double x = layer->grading > 1 ? layer->left : layer->left + layer->thickness;
        demand(survey, (struct bounds){x, x},
               layer->thickness / FEWEST_INTERVALS * fmin(layer->grading, 1 / layer->grading),
               NO_PIN);
    }
}

double skin_depth(const struct subject *subject, const struct record *record, int layer, int field,
                  struct site site, double duration) {
    const struct properties *properties = subject_properties(subject, layer, field);
    double depth = sqrt(record_evaluate(record, &properties->conductivity, site) /
                        record_evaluate(record, &properties->capacity, site) * duration);
    return isfinite(depth) ? depth : 0;
}

// One field of a trial, in the survey's layer.
struct watch {
    const struct record *record;
    int field;
    struct span points;
    double range;
    double *wanted; // The spacing, for each of the trial's intervals in the layer.
};

// How far the field is from a line, beside a point that is not on a face.
static double second_difference(const double *x, const double *u) {
    return 0.5 * fabs((u[1] - u[0]) / (x[1] - x[0]) - (u[0] - u[-1]) / (x[0] - x[-1])) *
           (x[1] - x[-1]);
}

// Returns the finest spacing that the row wants.
static double watch_row(struct watch watch, int64_t row, double allowed) {
    const double *x = watch.record->x;
    const double *u = record_field(watch.record, row, watch.field);
    double finest = INFINITY;
    for (int64_t at = watch.points.first + 1; at < watch.points.end - 1; at++) {
        double ratio = fmax(sqrt(allowed / second_difference(x + at, u + at)), 1 / MOST_REFINEMENT);
        double spacing = 0.5 * (x[at + 1] - x[at - 1]) * ratio;
        for (int64_t i = at - 1; i <= at; i++)
            watch.wanted[i] = fmin(watch.wanted[i], spacing);
        finest = fmin(finest, spacing);
    }
    return finest;
}

// Before the first snapshot the bends may be sharper, since their errors fade before it is taken.
static void watch_rows(const struct survey *survey, struct watch watch) {
    const struct record *record = watch.record;
    const struct checked_row *rows = survey->subject->rows;
    double before = INFINITY;
    for (int64_t row = 1; row < record->rows; row++) {
        double earliness = (rows[1].time - rows[0].time) / (record->times[row] - rows[0].time);
        double finest = watch_row(watch, row, BEND * watch.range * fmax(1, earliness));
        const double *now = record_field(record, row, watch.field);
        const double *then = record_field(record, row - 1, watch.field);
        for (int64_t at = watch.points.first; at < watch.points.end - 1; at++)
            if (fabs(now[at] - then[at]) > PASSAGE * watch.range)
                watch.wanted[at] = fmin(watch.wanted[at], 1.5 * fmax(before, finest));
        before = finest;
    }
}

// The shortest time in which an end's condition changes, or from a jump in it to the next snapshot.
static double forcing_time(const struct subject *subject, const struct boundary_condition *end) {
    double shortest = INFINITY;
    for (size_t i = 0; i < subject->details.count; i++) {
        const struct detail *detail = &subject->details.list[i];
        if (detail->end != end)
            continue;
        shortest = fmin(shortest, detail->width);
        for (int64_t row = 1; detail_is_jump(detail) && row < subject->row_count; row++)
            if (subject->rows[row].counts_flux && subject->rows[row].time > detail->extent.low)
                shortest = fmin(shortest, subject->rows[row].time - detail->extent.low);
    }
    return shortest;
}

// A skin is too thin for a trial to show, unless the grid is already fine there, and it may come
// and go between snapshots. So beside an end that is forced, and where the field bends beside a
// face or a jump, the depth comes from the formulas.
static void watch_skin(const struct survey *survey, struct watch watch, int64_t point) {
    const struct subject *subject = survey->subject;
    const struct record *record = watch.record;
    int64_t inner = min64(max64(point, watch.points.first + 1), watch.points.end - 2);
    int64_t row = 1;
    while (record->times[row] < subject->rows[1].time)
        row++;
    double duration = INFINITY;
    if (second_difference(record->x + inner, record_field(record, row, watch.field) + inner) >
        1e-9 * watch.range)
        duration = record->times[row] - record->times[0];
    if (point == 0 || point == record->points - 1)
        duration =
            fmin(duration,
                 forcing_time(subject, &subject->system.conditions[2 * watch.field + (point > 0)]));
    double depth = skin_depth(subject, record, survey->number, watch.field,
                              record_site(record, row, point), duration);
    if (depth > 0)
        demand(survey, (struct bounds){record->x[point], record->x[point]},
               fmax(0.3 * depth, 1e-3 * (record->x[inner + 1] - record->x[inner])), NO_PIN);
}

static void watch_skins(const struct survey *survey, struct watch watch) {
    const struct details *details = &survey->subject->details;
    watch_skin(survey, watch, watch.points.first);
    watch_skin(survey, watch, watch.points.end - 1);
    for (size_t i = 0; i < details->count; i++) {
        if (details->list[i].layer != survey->layer || !detail_is_jump(&details->list[i]))
            continue;
        const double *x = watch.record->x;
        int64_t point = watch.points.first;
        while (point < watch.points.end - 1 &&
               0.5 * (x[point] + x[point + 1]) < details->list[i].extent.low)
            point++;
        watch_skin(survey, watch, point);
    }
}

static double field_range(const struct record *record, int field) {
    struct bounds range = record_range(record, field);
    return fmax(range.high - range.low, 1e-9 * fmax(fabs(range.low), fabs(range.high)) + DBL_MIN);
}

static void survey_trial(const struct survey *survey, const struct record *record, double *wanted) {
    struct span points = record->layers[survey->number];
    for (int64_t at = points.first; at < points.end; at++)
        wanted[at] = INFINITY;
    for (int f = 0; f < record->model->field_count; f++) {
        struct watch watch = {record, f, points, field_range(record, f), wanted};
        watch_rows(survey, watch);
        if (!survey->subject->config.options.is_steady)
            watch_skins(survey, watch);
    }
    for (int64_t at = points.first; at < points.end - 1; at++)
        demand(survey, (struct bounds){record->x[at], record->x[at + 1]}, wanted[at], NO_PIN);
}

// `record` is a trial of the subject, or NULL before the first.
static void survey_subject(const struct quest *quest, const struct subject *subject,
                           struct record *record, struct demands *demands) {
    const struct mesh *mesh = &subject->system.mesh;
    struct bounds body = system_body(&subject->system);
    double *wanted =
        record ? arena_array(&record->arena, (size_t)record->points, sizeof *wanted) : NULL;
    for (int i = 0; i < mesh->layer_count; i++) {
        const struct layer *layer = &mesh->layers[i];
        struct survey survey = {quest, subject, i, layer, &demands[i]};
        if (!quest_covers(quest, i))
            continue;
        demands[i].finest =
            fmax(demands[i].finest,
                 1e-10 * fmax(1, fmax(fabs(body.low), fabs(body.high)) / layer->thickness));
        demands[i].coarsest =
            fmin(0.25, (body.high - body.low) / layer->thickness / FEWEST_INTERVALS);
        survey_formulas(&survey);
        if (wanted)
            survey_trial(&survey, record, wanted);
    }
}

// The largest factor by which `after` is finer than `before`, anywhere.
static double refinement(struct positions before, struct positions after) {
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

// Makes the grids, and empties the demands. Returns the number of intervals.
static double lay_out(const struct quest *quest, struct demands *demands,
                      struct layer_grid *grids) {
    const struct mesh *mesh = &quest->subjects->system.mesh;
    int64_t intervals = 0;
    for (int i = 0; i < mesh->layer_count; i++) {
        grids[i] = (struct layer_grid){.intervals = mesh->layers[i].intervals};
        if (quest_covers(quest, i) &&
            spacing_lay_out(&demands[i], &grids[i].positions, quest->arena))
            grids[i].intervals = grids[i].positions.count - 1;
        intervals += grids[i].intervals;
        arena_release(quest->arena, demands[i].list);
        demands[i] = (struct demands){.count = 0};
    }
    return (double)intervals;
}

// Solves each subject on the grids, and notes its demands.
static bool survey_all(struct quest *quest, const struct layer_grid *grids,
                       struct demands *demands) {
    struct pace pace = quest->pace;
    pace.tolerance = fmax(pace.tolerance, 1e-4);
    bool solved = true;
    for (struct subject *subject = quest->subjects;
         solved && subject < quest->subjects + quest->count; subject++) {
        struct record record;
        quest->trial = (struct trial){grids,
                                      pace,
                                      (int)divide_up(WATCHED_ROWS, subject->row_count - 1),
                                      true,
                                      .averages_start = quest->replaces_given,
                                      .limit = quest->limit};
        solved = trial_run(&quest->trial, subject, &record);
        if (solved) {
            survey_subject(quest, subject, &record, demands);
            growth_assess(subject, &record);
            for (int f = 0; f < record.model->field_count; f++)
                subject->seen_ranges[f] =
                    record_range(&record, f).high - record_range(&record, f).low;
        }
        record_free(&record);
    }
    return solved;
}

bool grading_find(struct quest *quest, struct layer_grid *grids) {
    size_t layers = (size_t)quest->subjects->config.model.layer_count;
    struct demands *demands = arena_array(quest->arena, layers, sizeof *demands);
    struct layer_grid *next = arena_array(quest->arena, layers, sizeof *next);
    if (!demands || !next)
        return false;
    for (int i = 0; i < quest->count; i++)
        survey_subject(quest, &quest->subjects[i], NULL, demands);
    double intervals = lay_out(quest, demands, grids);

    // At a sharp front the steps grow with the points, so the cost grows as their square.
    double power = 1;
    double steps = INFINITY;
    for (int pass = 0; pass < MOST_PASSES && !failed(quest->arena->error); pass++) {
        if (!survey_all(quest, grids, demands))
            return false;
        power = quest->trial.steps > 1.5 * steps ? 2 : power;
        steps = quest->trial.steps;
        double growth = lay_out(quest, demands, next) / intervals;
        intervals *= growth;
        if (growth > 1.2 && pass > 0 &&
            quest->trial.cost * pow(growth, power) > GRADED_SHARE * quest->limit)
            break;
        double most = 0;
        for (size_t i = 0; i < layers; i++) {
            most = fmax(most, refinement(grids[i].positions, next[i].positions));
            grids[i] = next[i];
        }
        if (most < 2 || intervals > MOST_GRADED_INTERVALS)
            break;
    }
    return !failed(quest->arena->error);
}

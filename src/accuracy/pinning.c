#include "accuracy/pinning.h"

// A front's width is about its *reaction length*, sqrt(conductivity / |d source / du|). These are
// in that unit: the widest interval that is taken not to pin, the width of the feature, and how far
// that reaches at first. They were set with a phase field that rests under a weak driving force.
static const double WIDEST_INTERVAL = 0.35, FEATURE_WIDTH = 0.5, FIRST_REACH = 10;

// The feature then reaches beyond the front by this part of its own extent.
static const double LEAD = 0.5;

// Over its length, a front changes the field by at least this part of the range.
static const double LEAST_CHANGE = 0.1;

static int64_t steepest_interval(const struct record *record, int layer, int field, int64_t row) {
    const double *u = record_field(record, row, field);
    int64_t steepest = record->layers[layer].first;
    for (int64_t at = steepest; at < record->layers[layer].end - 1; at++)
        steepest = fabs(u[at + 1] - u[at]) > fabs(u[steepest + 1] - u[steepest]) ? at : steepest;
    return steepest;
}

// The least in an interval and its neighbours. It is infinite unless the source makes the field
// grow somewhere there, since a mere sink keeps up no front.
static double reaction_length(const struct properties *properties, const struct record *record,
                              struct span layer, int64_t interval) {
    enum { PARTS = 8 };
    double least = INFINITY;
    bool grows = false;
    for (int64_t at = max64(layer.first, interval - 1); at < min64(layer.end - 1, interval + 2);
         at++)
        for (int n = 0; n <= PARTS; n++) {
            struct record_point where = record_point_at(record, record->rows - 1, at);
            where.part = (double)n / PARTS;
            double growth = record_evaluate(record, &properties->growth, where);
            double length =
                sqrt(record_evaluate(record, &properties->conductivity, where) / fabs(growth));
            least = length > 0 ? fmin(least, length) : least;
            grows |= growth > 0;
        }
    return grows ? least : INFINITY;
}

static void lead_front(struct problem *problem, struct feature front, double length) {
    struct bounds covered = front.extent;
    for (size_t i = 0; i < problem->features.count; i++) {
        const struct feature *feature = &problem->features.list[i];
        if (feature->is_of_front && feature->quantity == front.quantity)
            covered = bounds_with(covered, feature->extent);
    }
    double reach = fmax(FIRST_REACH * length, LEAD * (covered.high - covered.low));
    const struct layer *layer = front.layer;
    front.extent =
        (struct bounds){fmax(layer->left, covered.low - (covered.low == front.extent.low) * reach),
                        fmin(layer->left + layer->thickness,
                             covered.high + (covered.high == front.extent.high) * reach)};
    features_add(&problem->features, front, &problem->system.arena);
}

static bool find_in_layer(struct problem *problem, const struct record *record, int number,
                          int field) {
    const struct layer *layer = &problem->system.mesh.layers[number];
    const struct properties *properties = problem_properties(problem, number, field);
    int64_t last = record->rows - 1;
    int64_t at = steepest_interval(record, number, field, last);
    const double *u = record_field(record, last, field) + at;
    const double *x = record->x + at;
    struct bounds range = record_range(record, field);
    double length = reaction_length(properties, record, record->layers[number], at);
    if (!(x[1] - x[0] > WIDEST_INTERVAL * length) ||
        fabs(u[1] - u[0]) * fmax(1, length / (x[1] - x[0])) <
            LEAST_CHANGE * (range.high - range.low) ||
        (last > 1 && steepest_interval(record, number, field, last - 1) != at))
        return false;
    lead_front(problem,
               (struct feature){&layer->materials[field].source, layer, .extent = {x[0], x[1]},
                                .width = FEATURE_WIDTH * length, .is_of_front = true},
               length);
    return true;
}

bool pinning_find(struct problem *problem, const struct record *record) {
    const struct model *model = record->model;
    bool is_found = false;
    for (int i = 0; record->degree == 1 && i < model->layer_count * model->field_count; i++)
        if (problem->properties[i].growth.variables & (OF_U | OF_FIELD))
            is_found |=
                find_in_layer(problem, record, i / model->field_count, i % model->field_count);
    return is_found;
}

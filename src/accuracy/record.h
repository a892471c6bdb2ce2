// What a run stored at the checked snapshots.
#pragma once

#include "accuracy/problem.h"
#include "output/sink.h"

struct record {
    struct arena arena;
    const struct model *model;
    int64_t rows;
    double *times;
    int64_t points; // 0 if the fields were not stored. A ring's first point is also its last.
    double *x;
    struct span *layers; // The points in each layer, with those on its faces.
    double *values;      // Each row has the series, and then each field's points.
    // Above 1, each so many intervals are one element, and the field is their points' polynomial.
    int degree;
    bool *has; // For each quantity: whether it is stored here, and is one that the result keeps.
};

static inline int64_t record_width(const struct record *record) {
    return record->model->series_count + record->model->field_count * record->points;
}

static inline double *record_series(const struct record *record, int64_t row) {
    return record->values + row * record_width(record);
}

static inline double *record_field(const struct record *record, int64_t row, int field) {
    return record_series(record, row) + record->model->series_count + field * record->points;
}

// Which part of a sink's contents to read.
struct selection {
    const struct system *system; // That was solved.
    const struct checked_row *rows;
    int64_t row_count;
    int64_t member;
    int64_t most_points; // 0 for no fields.
};

// Each function that makes a record sets its arena. Free that even after a failure.
bool record_read(struct record *record, const struct problem *problem, const struct sink *sink,
                 struct selection selection);

// Leaves only the rows that the problem checks.
void record_drop_stops(struct record *record, const struct problem *problem);

// False at the instant of a discontinuity. The record may have stops.
bool record_counts_row(const struct record *record, const struct problem *problem, int64_t row);

// A value between a record's points: from its element, or else from the cubic through the nearest
// points in the layer.
struct interpolation {
    struct span points;
    double weights[MAX_DEGREE + 1];
};

// Gives one for each point of `other`, or NULL without memory.
const struct interpolation *record_locate(const struct record *record, const struct record *other,
                                          struct arena *arena);

static inline double interpolated(const struct interpolation *at, const double *u) {
    double sum = 0;
    for (int64_t i = 1; i < span_size(at->points); i++)
        sum += at->weights[i] * (u[at->points.first + i] - u[at->points.first]);
    return u[at->points.first] + sum;
}

// How far a field is from a line, beside a point that is not on a face.
static inline double second_difference(const double *x, const double *u) {
    return 0.5 * fabs((u[1] - u[0]) / (x[1] - x[0]) - (u[0] - u[-1]) / (x[0] - x[-1])) *
           (x[1] - x[-1]);
}

// The fewest points of a layer that enclose a range of x. They are at least two.
struct span record_points_around(const struct record *record, int layer, struct bounds x);

// Of a field, over all rows.
struct bounds record_range(const struct record *record, int field);

// Sets the width of each quantity's range. Fluxes get none, since they may be infinite in any row.
void record_note_ranges(const struct record *record, double *widths);

// A copy of the first row's fields, as in struct plan.
const struct profile *record_start(const struct record *record, struct arena *arena);

// Where a formula is evaluated.
struct record_point {
    int64_t row;
    int64_t point; // In a record with no points, each field has its mean.
    double x, t;
    double part; // The fields are taken this far toward the next point.
};

static inline struct record_point record_point_at(const struct record *record, int64_t row,
                                                  int64_t point) {
    return (struct record_point){row, point, record->x[point], record->times[row], 0};
}

// One of the problem's properties, with the record's fields, states and series.
double record_evaluate(const struct record *record, const struct program *program,
                       struct record_point where);

static inline void record_free(struct record *record) {
    arena_free(&record->arena);
    *record = (struct record){.rows = 0};
}

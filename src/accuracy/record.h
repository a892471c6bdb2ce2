// What a run stored at the checked snapshots, or the difference between two runs.
#pragma once

#include "accuracy/problem.h"
#include "output/sink.h"

// A smooth extreme lies between two points, so the stored /min or /max misses it by an amount that
// depends on where those happen to be.
struct miss {
    double amount; // The stored value less the true extreme.
    double most;   // What it could be at worst, on this grid.
};

struct record {
    struct arena arena;
    const struct model *model;
    int64_t rows;
    double *times;
    int64_t points; // 0 if the fields were not stored. A ring's first point is also its last.
    double *x;
    struct span *layers; // The points in each layer, with those on its faces.
    double *values;      // Each row has the series, and then each field's points.
    struct miss
        *misses; // For each row, of each field's minimum and maximum. `values` has the true.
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

static inline struct miss *record_miss(const struct record *record, int64_t row, int field,
                                       enum series extreme) {
    return &record->misses[(row * record->model->field_count + field) * 2 + extreme];
}

// Which part of a sink's contents to read.
struct selection {
    const struct system *system; // That was solved.
    const struct checked_row *rows;
    int64_t row_count;
    int64_t member;
    int64_t most_points;
};

// Each function that makes a record sets its arena. Free that even after a failure.
bool record_read(struct record *record, const struct problem *problem, const struct sink *sink,
                 struct selection selection);

// Gives a - b at the points of `shape`. All three have the same rows.
bool record_subtract(struct record *difference, const struct record *shape, const struct record *a,
                     const struct record *b);

// Of a field, over all rows.
struct bounds record_range(const struct record *record, int field);

// A copy of the first row's fields, as in struct plan.
const struct profile *record_start(const struct record *record, struct arena *arena);

// Where a formula is evaluated.
struct record_point {
    int64_t row;
    int64_t point; // In a record with no points, each field has its mean.
    double x, t;
};

static inline struct record_point record_point_at(const struct record *record, int64_t row,
                                                  int64_t point) {
    return (struct record_point){row, point, record->x[point], record->times[row]};
}

// One of the problem's properties, with the record's fields, states and series.
double record_evaluate(const struct record *record, const struct program *program,
                       struct record_point where);

static inline void record_free(struct record *record) {
    arena_free(&record->arena);
    *record = (struct record){.rows = 0};
}

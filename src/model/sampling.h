// What a snapshot takes from the field: a row of stored values, and a measurement of the rest.
#pragma once

#include "model/body.h"
#include "numerics/implicit/course.h"

// Row entries `offset` onward are scale * w at points first, first + stride, ...
struct segment {
    int64_t first, stride, count, offset;
    double scale;
};

// Points over which u is one multiple of w. A point on a jump lies in two zones.
struct zone {
    struct span points;
    int64_t first_summed; // Points before this count toward the sums in another zone.
    double scale;
};

struct sampling {
    int64_t stride;
    int64_t positions; // Entries of /x.
    int64_t columns;   // Of /u; 0 where no field is stored.
    // A row is `columns` values of u. Where those do not give w back to the bit, w follows.
    int64_t row_size;
    int value_bytes;
    bool resumable;
    struct segment *segments;
    int segment_count;
    struct zone *zones;
    int zone_count;
    int64_t *watched; // The points whose w the readings need.
    int watched_count;
};

struct summary {
    double min, max;    // Of u.
    double total, mean; // Sums of w by COLUMN_CAPACITY and COLUMN_SHARE; without those, plain sums.
    int64_t broken;     // The first point that is not finite, or NO_POINT.
};

// The w of each watched point follows it directly in memory.
struct measurement {
    struct summary summary;
    double inflow[2]; // Each end's tally.
    struct fault fault;
    struct controller controller;
};

PORTABLE struct summary summary_empty(void) {
    struct summary empty = {INFINITY, -INFINITY, 0, 0, NO_POINT};
    return empty;
}

PORTABLE struct summary summary_merge(struct summary a, struct summary b) {
    struct summary both = {b.min < a.min ? b.min : a.min, b.max > a.max ? b.max : a.max,
                           a.total + b.total, a.mean + b.mean, least(a.broken, b.broken)};
    return both;
}

static inline size_t measurement_bytes(const struct sampling *sampling) {
    return sizeof(struct measurement) + (size_t)sampling->watched_count * sizeof(double);
}

static inline struct measurement *measurement_at(const struct sampling *sampling, const void *array,
                                                 int64_t index) {
    return (struct measurement *)((char *)array + (size_t)index * measurement_bytes(sampling));
}

static inline double *measurement_watched(const struct measurement *measurement) {
    return (double *)(measurement + 1);
}

static inline double row_bytes(const struct sampling *sampling) {
    return (double)sampling->row_size * sampling->value_bytes;
}

// Adds the measurement of other points. Each has zeros for what it has not seen.
void measurement_merge(const struct sampling *sampling, struct measurement *whole,
                       const struct measurement *part);

// Sets all but the watched points.
bool sampling_plan(struct sampling *sampling, const struct body *body, int64_t stride,
                   bool stores_field, int value_bytes, int real_bytes, struct arena *arena);

// Makes w follow the columns, in a row that can be resumed from and does not have it yet.
void sampling_keep_state(struct sampling *sampling, const struct body *body);

// Sets u over w for each point; on a jump, that of its left side.
void sampling_scales(const struct sampling *sampling, double *scales);

// The stored point at an entry of /x.
int64_t sampling_stored(const struct sampling *sampling, const struct body *body, int64_t entry);

// A rectangle of snapshot values: `count` entries from `first`, of each of `rows` rows. One of
// several rows is always whole rows.
struct piece {
    int64_t row, rows; // `row` counts from the first of the delivery.
    int64_t first, count;
    const void *values;
};

// Where a back end delivers snapshots, on the writer's thread. Once `take` returns false, it wants
// no more pieces.
struct sink {
    bool (*take)(void *context, const struct piece *piece);
    void *context;
    void *measurements; // Room for one of each row.
};

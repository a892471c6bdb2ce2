// What a snapshot takes from a field, on the device that holds it: the values to store, and the
// reductions from which diagnostics/ computes the time series.
#pragma once

#include "numerics/series.h"
#include "numerics/stencil.h"
#include "numerics/steps.h"

// A file stores each field, from STORED_U on. It stores w too where dividing by the partition would
// not give w back to the bit.
enum stored { STORED_W, STORED_U, STORED_COUNT = STORED_U + MAX_FIELDS };

// Entry offset + i of a stored row is scale * w[first + i * stride], for i below count.
struct slice {
    enum stored stored;
    int64_t first, stride, count, offset;
    double scale;
};

// Points with one partition, so that u = scale * w. A point on a jump of u lies in two zones.
struct zone {
    struct span points;
    int64_t first_summed; // Points before this one enter the sums in another zone.
    double scale;
};

// u over w at a point; on a jump, that of its left side. Zones are in the order of `first_summed`.
PORTABLE double zone_scale(const struct zone *zones, int count, int64_t point) {
    int low = 0;
    for (int high = count; high - low > 1;) {
        int middle = (low + high) / 2;
        if (zones[middle].first_summed <= point)
            low = middle;
        else
            high = middle;
    }
    return zones[low].scale;
}

struct summary {
    double min, max; // Of u.
    double total,
        mean;           // w summed by ARRAY_MASS and ARRAY_MEAN_WEIGHT, or else unweighted.
    int64_t not_finite; // The first such point, or NO_INDEX.
    double bend;        // The largest second difference of u, if that is asked for.
};

// A bend as a part of its field's range. Rounding must not pass for one.
PORTABLE double roughness_of(double bend, double lowest, double highest) {
    double part = bend / (highest - lowest + 1e-6 * greater(-lowest, highest));
    return part < INFINITY ? part : 0;
}

// In memory it is followed by the *samples*: the w of each sample point. Implicit steps give a
// struct report instead.
struct reductions {
    struct summary summary;
    double inflows[2];
    struct fault fault;
};

PORTABLE double *reductions_samples(const struct reductions *reductions) {
    return (double *)(reductions + 1);
}

// Points `first` onward of a field, with their weights, which are NULL on a uniform slab.
struct field_view {
    const void *w;
    int real_bytes;
    const double *mass, *mean_weight;
    int64_t first;
    bool finds_bend; // It has all the points.
};

// Up to so many points are summed one after another, which gives the same bits on every device.
enum { SEQUENTIAL_POINTS = 4096 };

PORTABLE struct summary summary_empty(void) {
    struct summary empty = {INFINITY, -INFINITY, 0, 0, NO_INDEX, 0};
    return empty;
}

PORTABLE struct summary summary_merge(struct summary a, struct summary b) {
    struct summary both = {b.min < a.min ? b.min : a.min,
                           b.max > a.max ? b.max : a.max,
                           a.total + b.total,
                           a.mean + b.mean,
                           min64(a.not_finite, b.not_finite),
                           greater(a.bend, b.bend)};
    return both;
}

// Of every `stride`-th point of a span within a zone.
PORTABLE struct summary summarise(struct field_view field, const struct zone *zone,
                                  struct span points, int64_t stride) {
    double min = INFINITY;
    double max = -INFINITY;
    double total = 0;
    double mean = 0;
    double bend = 0;
    for (int64_t point = points.first; point < points.end; point += stride) {
        int64_t i = point - field.first;
        double w = load_value(field.w, field.real_bytes, i);
        min = w < min ? w : min;
        max = w > max ? w : max;
        if (point >= zone->first_summed) {
            total += field.mass ? field.mass[i] * w : w;
            mean += field.mass ? field.mean_weight[i] * w : w;
        }
        if (field.finds_bend && point > zone->points.first && point < zone->points.end - 1)
            bend = greater(bend, fabs(load_value(field.w, field.real_bytes, i - 1) - 2 * w +
                                      load_value(field.w, field.real_bytes, i + 1)));
    }
    struct summary summary = {min * zone->scale, max * zone->scale, total, mean,
                              NO_INDEX,          bend * zone->scale};
    for (int64_t i = points.first; !(fabs(total) < INFINITY) && i < points.end; i += stride)
        if (!(fabs(load_value(field.w, field.real_bytes, i - field.first)) < INFINITY))
            summary.not_finite = min64(summary.not_finite, i);
    return summary;
}

// Completes the reductions for the `owned` points of a field, and clears the flux integrals that it
// takes. The reductions of other points are added to them, so they hold 0 for what they do not own.
PORTABLE void reductions_add(struct reductions *reductions, struct field_view field,
                             struct span owned, const struct stencil *stencil,
                             const int64_t *samples, int sample_count, struct kernel_state *state) {
    for (int i = 0; i < sample_count; i++)
        if (span_holds(owned, samples[i]))
            reductions_samples(reductions)[i] =
                load_value(field.w, field.real_bytes, samples[i] - field.first);
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct flux_integral zero = {0, 0, 0};
        if (!span_holds(owned, boundary_point(stencil, side)))
            continue;
        reductions->inflows[side] = state->inflows[side].value;
        state->inflows[side] = zero;
    }
    reductions->fault = state->fault;
}

PORTABLE void reductions_clear(struct reductions *reductions, int sample_count) {
    reductions->summary = summary_empty();
    reductions->inflows[LEFT] = reductions->inflows[RIGHT] = 0;
    for (int i = 0; i < sample_count; i++)
        reductions_samples(reductions)[i] = 0;
}

// Stores every `stride`-th of a slice's entries, from `entries.first` on, in `row`.
PORTABLE void slice_gather(struct slice slice, struct field_view field, struct span entries,
                           int64_t stride, void *row, int value_bytes) {
    for (int64_t i = entries.first; i < entries.end; i += stride)
        store_value(row, value_bytes, slice.offset + i,
                    slice.scale * load_value(field.w, field.real_bytes,
                                             slice.first + i * slice.stride - field.first));
}

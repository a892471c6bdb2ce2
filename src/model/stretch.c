#include "model/stretch.h"

#include <stdlib.h>
#include <string.h>

#include "model/passage.h"
#include "model/series.h"
#include "model/tabulate.h"

// Halos are computed twice, so they are kept to a small part of a stretch.
enum { STEPS_HALO = 4096, HALO_SHARE = 16, SERIES_HALO_SHARE = 4 };

static int64_t shortest_stretch(const struct problem *problem) {
    return problem->body.points / ranks_count(problem->ranks);
}

static int64_t deepest_halo(const struct problem *problem) {
    return least(MOST_TERMS, divide_up(shortest_stretch(problem), SERIES_HALO_SHARE));
}

static int by_first(const void *a, const void *b) {
    int64_t gap = ((const struct span *)a)->first - ((const struct span *)b)->first;
    return (gap > 0) - (gap < 0);
}

static void merge_held(struct problem *problem, int count) {
    struct span *held = problem->held;
    qsort(held, (size_t)count, sizeof *held, by_first);
    problem->held_count = 0;
    for (int i = 0; i < count; i++) {
        struct span *last = held + greatest(problem->held_count - 1, 0);
        if (problem->held_count > 0 && held[i].first <= last->end)
            last->end = greatest(last->end, held[i].end);
        else if (span_size(held[i]) > 0)
            held[problem->held_count++] = held[i];
    }
}

bool stretch_plan(struct problem *problem) {
    if (!problem->ranks)
        return true;
    int64_t points = problem->body.points;
    int rank = ranks_transport(problem->ranks)->rank;
    if (shortest_stretch(problem) < 2)
        return refuse(problem->arena->error,
                      "%lld points are too few for %d ranks. Use at most %lld ranks",
                      (long long)points, ranks_count(problem->ranks), (long long)(points / 2));
    problem->own = (struct span){ranks_share(problem->ranks, points, rank),
                                 ranks_share(problem->ranks, points, rank + 1)};
    problem->held = arena_array(problem->arena, (size_t)problem->sampling.watched_count + 3,
                                sizeof *problem->held);
    if (!problem->held)
        return false;
    struct span window = span_widen(&problem->chain, problem->own, deepest_halo(problem));
    int count = 0;
    for (int64_t turn = -points; turn <= points; turn += points)
        problem->held[count++] = span_overlap((struct span){window.first + turn, window.end + turn},
                                              (struct span){0, points});
    for (int i = 0; i < problem->sampling.watched_count; i++) // The readings need their columns.
        problem->held[count++] =
            (struct span){problem->sampling.watched[i], problem->sampling.watched[i] + 1};
    merge_held(problem, count);
    return true;
}

bool stretch_touches(const struct problem *problem, struct span points) {
    for (int i = 0; i < held_count(problem); i++)
        if (points.first <= held_span(problem, i).end && points.end >= held_span(problem, i).first)
            return true;
    return false;
}

int64_t stretch_held_points(const struct problem *problem) {
    int64_t points = 0;
    for (int i = 0; i < held_count(problem); i++)
        points += span_size(held_span(problem, i));
    return points;
}

// A series goes in one pass if it can, since between passes it has three fields to exchange.
static int64_t choose_halo(const struct problem *whole) {
    int64_t wanted = passage_depth(whole);
    if ((whole->chain.form & FORM_SERIES) && wanted <= deepest_halo(whole))
        return wanted;
    return least(least(wanted, STEPS_HALO), divide_up(shortest_stretch(whole), HALO_SHARE));
}

static struct span shifted(struct span span, int64_t by) {
    return (struct span){span.first + by, span.end + by};
}

// The entries of a segment whose points come before this one.
static int64_t entries_before(const struct segment *segment, int64_t point) {
    return least(segment->count, divide_up(greatest(0, point - segment->first), segment->stride));
}

static void cut_sampling(struct stretch *stretch, const struct problem *whole) {
    const struct sampling *all = &whole->sampling;
    struct sampling *sampling = &stretch->part.sampling;
    int64_t shift = -stretch->window.first;
    sampling->row_size = sampling->segment_count = 0;
    for (const struct segment *segment = all->segments;
         segment < all->segments + all->segment_count; segment++) {
        int64_t first = entries_before(segment, whole->own.first);
        int64_t count = entries_before(segment, whole->own.end) - first;
        if (count == 0)
            continue;
        stretch->row_offsets[sampling->segment_count] = segment->offset + first;
        sampling->segments[sampling->segment_count++] =
            (struct segment){segment->first + first * segment->stride + shift, segment->stride,
                             count, sampling->row_size, segment->scale};
        sampling->row_size += count;
    }
    for (int i = 0; i < all->zone_count; i++)
        sampling->zones[i] = (struct zone){shifted(all->zones[i].points, shift),
                                           all->zones[i].first_summed + shift, all->zones[i].scale};
    for (int i = 0; i < all->watched_count; i++)
        sampling->watched[i] =
            span_holds(whole->own, all->watched[i]) ? all->watched[i] + shift : 0;
}

bool stretch_cut(struct stretch *stretch, const struct problem *whole) {
    struct problem *part = &stretch->part;
    struct sampling *sampling = &part->sampling;
    stretch->halo = choose_halo(whole);
    stretch->window = span_widen(&whole->chain, whole->own, stretch->halo);
    *part = *whole;
    part->held = NULL;
    part->own = shifted(whole->own, -stretch->window.first);
    part->chain.points = part->body.points = span_size(stretch->window);
    part->chain.periodic = false;
    for (int side = LEFT; side <= RIGHT; side++) // What a cut spoils stays within the halo.
        if (!span_holds(whole->own, end_point(whole, side)) || whole->chain.periodic)
            part->chain.ends[side] = (struct end){.kind = END_CLOSED};
    sampling->segments =
        arena_array(whole->arena, (size_t)sampling->segment_count, sizeof(struct segment));
    sampling->zones = arena_array(whole->arena, (size_t)sampling->zone_count, sizeof(struct zone));
    sampling->watched = arena_array(whole->arena, (size_t)sampling->watched_count, sizeof(int64_t));
    stretch->row_offsets =
        arena_array(whole->arena, (size_t)sampling->segment_count, sizeof(int64_t));
    if (failed(whole->arena->error))
        return false;
    cut_sampling(stretch, whole);
    return true;
}

// An array's entries in the window: in place, unless that lies across a ring's seam.
static void *in_window(const struct stretch *stretch, const struct problem *whole,
                       const void *array, int64_t bytes) {
    int64_t points = whole->body.points;
    struct span window = stretch->window;
    if (!array || (window.first >= 0 && window.end <= points))
        return array ? (char *)array + window.first * bytes : NULL;
    char *copy = arena_array(whole->arena, (size_t)span_size(window), (size_t)bytes);
    for (int64_t turn = -points; copy && turn <= points; turn += points) {
        struct span piece = span_overlap(window, (struct span){turn, turn + points});
        if (span_size(piece) > 0)
            memcpy(copy + (piece.first - window.first) * bytes,
                   (const char *)array + (piece.first - turn) * bytes,
                   (size_t)(span_size(piece) * bytes));
    }
    return copy;
}

bool stretch_fill(struct stretch *stretch, struct problem *whole) {
    struct problem *part = &stretch->part;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        int bytes = column_value_bytes(whole, column);
        void *packed = in_window(stretch, whole, whole->packed_columns[column], bytes);
        part->packed_columns[column] = packed;
        part->columns[column] = bytes == sizeof(double) ? packed : NULL;
    }
    part->field = in_window(stretch, whole, whole->field, whole->real_bytes);
    if (stretch->window.first < 0 || stretch->window.end > whole->body.points)
        arena_release(whole->arena, whole->field);
    whole->field = NULL;
    return !failed(whole->arena->error);
}

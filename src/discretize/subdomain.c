#include "discretize/subdomain.h"

#include <stdlib.h>
#include <string.h>

#include "discretize/coefficients.h"
#include "numerics/jump/jump.h"
#include "numerics/tiling.h"

// Halos are computed twice, so they are kept to a small fraction of a subdomain.
enum { USUAL_HALO = 4096, USUAL_FRACTION = 16, DEEPEST_FRACTION = 4, BLOCK_FRACTION = 64 };

static int64_t deepest_halo(const struct system *system, int ranks) {
    return min64(MAX_DEPTH, divide_up(system->mesh.points / ranks, DEEPEST_FRACTION));
}

// A power of two of tiles, so that it is a branch of the jump's tree.
static int64_t jump_block(const struct system *system, int ranks) {
    int64_t block = jump_tile_length(system->mesh.points);
    while (2 * block <= system->mesh.points / ranks / BLOCK_FRACTION)
        block *= 2;
    return block;
}

// No halo goes around a ring more than once.
static struct span with_halo(const struct system *system, struct span owned, int64_t halo) {
    return span_widen(&system->stencil, owned, min64(halo, system->mesh.points));
}

static int by_first(const void *a, const void *b) {
    int64_t gap = ((const struct span *)a)->first - ((const struct span *)b)->first;
    return (gap > 0) - (gap < 0);
}

// Sorts and joins spans in place, and returns how many are left.
static int merge_spans(struct span *spans, int count) {
    qsort(spans, (size_t)count, sizeof *spans, by_first);
    int kept = 0;
    for (int i = 0; i < count; i++) {
        if (kept > 0 && spans[i].first <= spans[kept - 1].end)
            spans[kept - 1].end = max64(spans[kept - 1].end, spans[i].end);
        else if (span_size(spans[i]) > 0)
            spans[kept++] = spans[i];
    }
    return kept;
}

bool subdomain_plan(struct system *system, struct span owned, int ranks) {
    const struct sampling *sampling = &system->sampling;
    int64_t points = system->mesh.points;
    if (points / ranks < 2)
        return refuse(system->arena.error,
                      "%lld points are too few for %d ranks. Use at most %lld ranks",
                      (long long)points, ranks, (long long)(points / 2));
    struct span *local =
        arena_array(&system->arena, (size_t)sampling->sample_count + 3, sizeof *local);
    if (!local)
        return false;

    struct span window =
        with_halo(system, owned, max64(deepest_halo(system, ranks), jump_block(system, ranks)));
    int count = 0;
    for (int64_t shift = -points; shift <= points; shift += points)
        local[count++] = span_overlap(span_shift(window, shift), (struct span){0, points});
    for (int i = 0; i < sampling->sample_count; i++) // The diagnostics need their coefficients.
        local[count++] = (struct span){sampling->samples[i], sampling->samples[i] + 1};
    system->owned = owned;
    system->local = local;
    system->local_count = merge_spans(local, count);
    return true;
}

bool subdomain_touches(const struct system *system, struct span points) {
    for (int i = 0; i < local_count(system); i++)
        if (points.first <= local_span(system, i).end && points.end >= local_span(system, i).first)
            return true;
    return false;
}

int64_t subdomain_local_points(const struct system *system) {
    int64_t points = 0;
    for (int i = 0; i < local_count(system); i++)
        points += span_size(local_span(system, i));
    return points;
}

// The number of a slice's entries whose points come before this one.
static int64_t entries_before(const struct slice *slice, int64_t point) {
    return min64(slice->count, divide_up(max64(0, point - slice->first), slice->stride));
}

static bool cut_sampling(struct subdomain *subdomain, struct system *whole) {
    const struct sampling *all = &whole->sampling;
    struct sampling *own = &subdomain->part.sampling;
    int64_t shift = -subdomain->window.first;
    own->slices = arena_array(&whole->arena, (size_t)all->slice_count, sizeof(struct slice));
    own->zones = arena_array(&whole->arena, (size_t)all->zone_count, sizeof(struct zone));
    own->samples = arena_array(&whole->arena, (size_t)all->sample_count, sizeof(int64_t));
    subdomain->offsets = arena_array(&whole->arena, (size_t)all->slice_count, sizeof(int64_t));
    if (failed(whole->arena.error))
        return false;

    own->sizes[STORED_U] = own->sizes[STORED_W] = own->slice_count = 0;
    for (int i = 0; i < all->slice_count; i++) {
        struct slice slice = all->slices[i];
        int64_t skipped = entries_before(&slice, whole->owned.first);
        subdomain->offsets[i] = slice.offset + skipped;
        slice.count = entries_before(&slice, whole->owned.end) - skipped;
        slice.first = slice.count > 0 ? slice.first + skipped * slice.stride + shift : NO_INDEX;
        slice.offset = own->sizes[slice.stored];
        own->sizes[slice.stored] += slice.count;
        own->slices[own->slice_count++] = slice;
    }
    for (int i = 0; i < all->zone_count; i++)
        own->zones[i] = (struct zone){span_shift(all->zones[i].points, shift),
                                      all->zones[i].first_summed + shift, all->zones[i].scale};
    for (int i = 0; i < all->sample_count; i++)
        own->samples[i] = all->samples[i] + shift;
    return true;
}

void *subdomain_view(const struct subdomain *subdomain, struct system *whole, const void *array,
                     int64_t bytes) {
    int64_t points = whole->mesh.points;
    struct span window = subdomain->window;
    if (!array || (window.first >= 0 && window.end <= points))
        return array ? (char *)array + window.first * bytes : NULL;

    char *copy = arena_array(&whole->arena, (size_t)span_size(window), (size_t)bytes);
    for (int64_t shift = -points; copy && shift <= points; shift += points) {
        struct span piece = span_overlap(window, (struct span){shift, shift + points});
        if (span_size(piece) > 0)
            memcpy(copy + (piece.first - window.first) * bytes,
                   (const char *)array + (piece.first - shift) * bytes,
                   (size_t)(span_size(piece) * bytes));
    }
    return copy;
}

bool subdomain_cut(struct subdomain *subdomain, struct system *whole, int ranks, int64_t depth,
                   bool jumps) {
    // A Chebyshev expansion takes one pass if it can: between passes it exchanges three vectors.
    bool in_one_pass =
        (whole->stencil.variant & IS_CHEBYSHEV) && depth <= deepest_halo(whole, ranks);
    subdomain->halo = in_one_pass ? depth
                                  : min64(min64(depth, USUAL_HALO),
                                          divide_up(whole->mesh.points / ranks, USUAL_FRACTION));
    subdomain->jump_block = jumps ? jump_block(whole, ranks) : 0;
    subdomain->window =
        with_halo(whole, whole->owned, max64(subdomain->halo, subdomain->jump_block));

    struct system *part = &subdomain->part;
    *part = *whole;
    part->local = NULL;
    part->owned = span_shift(whole->owned, -subdomain->window.first);
    part->entries = part->stencil.points = span_size(subdomain->window);
    part->stencil.periodic = false;
    for (int side = LEFT; side <= RIGHT; side++) // The error from a cut edge stays within the halo.
        if (!span_holds(whole->owned, boundary_point(&whole->stencil, side)) ||
            whole->stencil.periodic)
            part->stencil.boundaries[side] = (struct boundary){
                .kind = ZERO_FLUX, .dt_over_mass = whole->stencil.boundaries[side].dt_over_mass};
    for (int i = 0; i < ARRAY_COUNT; i++) {
        void *array =
            subdomain_view(subdomain, whole, whole->kernel_arrays[i], coefficient_bytes(whole, i));
        part->kernel_arrays[i] = array;
        part->coefficients[i] = coefficient_bytes(whole, i) == sizeof(double) ? array : NULL;
    }
    return cut_sampling(subdomain, whole);
}

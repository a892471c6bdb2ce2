// The steps of one tile; see tile.h.
#include "backend/cpu/tile_functions.h"
#include "base/simd.h"

// `shift` is 1 for an array of intervals: a segment also needs the one before its first point.
static void load_array(const struct tile *tile, const real *array, int shift, packed *entries) {
    int64_t points = tile->job->system->stencil.points;
    int count = tile->segments.length + shift;
    int64_t first[LANES];
    for (int lane = 0; lane < LANES; lane++)
        first[lane] = lane_point(tile, lane) - shift;
    int i = 0;
    for (; first[0] >= 0 && tile->job->load.end <= points && i + LANES <= count; i += LANES) {
        packed square[LANES];
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++)
            square[lane] = *(const loose *)(array + first[lane] + i);
        transpose(square);
#pragma GCC unroll 16
        for (int k = 0; k < LANES; k++)
            entries[i + k] = square[k];
    }
    for (; i < count; i++)
        for (int lane = 0; lane < LANES; lane++)
            entries[i][lane] = array[wrap_point(first[lane] + i, points)];
}

static void load_doubles(const struct tile *tile, enum coefficient which, int shift,
                         double *entries) {
    const struct system *system = tile->job->system;
    for (int lane = 0; system->coefficients[which] && lane < LANES; lane++) {
        int64_t first = lane_point(tile, lane) - shift;
        for (int i = 0; i < tile->segments.length + shift; i++)
            entries[i * LANES + lane] =
                system->coefficients[which][wrap_point(first + i, system->stencil.points)];
    }
}

// The workspace has entries to spare, so the last square may reach beyond the tile.
static void store_array(const struct tile *tile, const packed *entries, real *array) {
    struct span kept[LANES];
    int64_t first[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        kept[lane] = lane_kept(tile, lane);
        first[lane] = lane_point(tile, lane);
    }
    for (int i = 0; i < tile->segments.length; i += LANES) {
        packed square[LANES];
#pragma GCC unroll 16
        for (int k = 0; k < LANES; k++)
            square[k] = entries[i + k];
        transpose(square);
        for (int lane = 0; lane < LANES; lane++) {
            int64_t start = first[lane] + i;
            struct span part = span_overlap(kept[lane], (struct span){start, start + LANES});
            if (span_size(part) == LANES)
                *(loose *)(array + start) = square[lane];
            else
                for (int64_t point = part.first; point < part.end; point++)
                    array[point] = square[lane][point - start];
        }
    }
}

static void load_tile(const struct tile *tile) {
    const struct tile_job *job = tile->job;
    const void *const *arrays = job->system->kernel_arrays;
    struct workspace *space = tile->space;
    load_array(tile, job->in[VECTOR_W], 0, space->w);
    if ((job->system->stencil.variant & IS_CHEBYSHEV) && !job->steps.begins) {
        load_array(tile, job->in[VECTOR_CHANGE], 0, space->change);
        load_array(tile, job->in[VECTOR_SUM], 0, space->sum);
    }
    for (int i = 0; job->steps.begins && i < tile->segments.length; i++) {
        space->change[i] = broadcast(0);
        space->sum[i] = space->w[i];
    }
    if (!arrays[ARRAY_DT_OVER_MASS])
        return;
    load_array(tile, arrays[ARRAY_DT_OVER_MASS], 0, space->dt_over_mass);
    for (int i = 0; i < tile->segments.length; i++)
        space->dt_over_mass[i] *= (real)job->steps.scale;
    if (arrays[ARRAY_CONDUCTANCE])
        load_array(tile, arrays[ARRAY_CONDUCTANCE], 1, space->conductance);
    if (arrays[ARRAY_SOURCE])
        load_array(tile, arrays[ARRAY_SOURCE], 0, space->source);
    load_doubles(tile, ARRAY_MIDPOINT, 1, space->midpoint);
    load_doubles(tile, ARRAY_GEOMETRY, 1, space->geometry);
    load_doubles(tile, ARRAY_POSITION, 0, space->position);
    load_doubles(tile, ARRAY_VOLUME, 0, space->volume);
}

static void store_tile(const struct tile *tile) {
    const struct tile_job *job = tile->job;
    store_array(tile, job->steps.finishes ? tile->space->sum : tile->space->w, job->out[VECTOR_W]);
    if ((job->system->stencil.variant & IS_CHEBYSHEV) && !job->steps.finishes) {
        store_array(tile, tile->space->change, job->out[VECTOR_CHANGE]);
        store_array(tile, tile->space->sum, job->out[VECTOR_SUM]);
    }
}

// What stays the same through a tile's steps.
struct wiring {
    lane_set from_before,
        from_after; // For pick(): the segments' first entries, then their last.
    lane_set is_short;
    lane_set is_boundary[2];
    packed edge_dt_over_mass[2];
};

static struct wiring wire(const struct tile *tile, packed uniform_dt_over_mass) {
    const struct stencil *stencil = &tile->job->system->stencil;
    int last = tile->segments.count - 1;
    struct wiring wiring = {.edge_dt_over_mass = {uniform_dt_over_mass, uniform_dt_over_mass}};
    for (int lane = 0; lane < LANES; lane++) {
        int segment = (int)min64(lane, last);
        wiring.from_before[lane] =
            segment > 0 ? LANES + segment - 1 : tile->job->wraps * (LANES + last);
        wiring.from_after[lane] = segment < last ? segment + 1 : !tile->job->wraps * (LANES + last);
        wiring.is_short[lane] = -(segment < tile->segments.shorts);
    }
    for (int side = LEFT; side <= RIGHT; side++) {
        wiring.is_boundary[side][edge_lane(tile, side)] = -1;
        if (stencil->variant & HAS_ARRAYS)
            wiring.edge_dt_over_mass[side] =
                tile->space->dt_over_mass[side == LEFT ? 0 : tile->segments.length - 1];
        else if (tile->has_boundary[side])
            wiring.edge_dt_over_mass[side][edge_lane(tile, side)] =
                (real)stencil->boundaries[side].dt_over_mass * (real)tile->job->steps.scale;
    }
    return wiring;
}

PORTABLE void update_boundary(int variant, struct tile *tile, const struct segment *segment,
                              const struct wiring *wiring, enum side side, int64_t step, packed net,
                              real weight) {
    const struct tile_job *job = tile->job;
    const struct stencil *stencil = &job->system->stencil;
    int i = side == LEFT ? 0 : tile->segments.length - 1;
    int lane = edge_lane(tile, side);

    struct boundary_step point = {.w = segment->w[i][lane], .net = net[lane], .diagonal = 1};
    if (variant & HAS_ARRAYS)
        point.diagonal = (stencil->variant & INTERIOR_FUNCTIONS)
                             ? tile->space->diagonal[i][lane]
                             : segment->conductance[i + (side == LEFT)][lane];
    point = apply_boundary(variant | (stencil->variant & ANY_FUNCTION), &job->functions,
                           &stencil->boundaries[side], side, &job->steps, step, weight, point,
                           &tile->inflows[side]);
    if (point.unstable && span_holds(job->keep, boundary_point(stencil, side)))
        note_fault(job->fault, step_time(&job->steps, step), boundary_point(stencil, side),
                   FAULT_UNSTABLE);

    update_point(variant, segment, i, segment->w[i], wiring->edge_dt_over_mass[side],
                 blend(wiring->is_boundary[side], broadcast(point.net), net), broadcast(weight));
    if (point.sets_w)
        segment->w[i] = blend(wiring->is_boundary[side], broadcast(point.w), segment->w[i]);
}

// `variant` and `simple` are constants. A simple tile has no function and no open boundary.
PORTABLE void step_tile(int variant, bool simple, struct tile *tile, packed *w, int length) {
    struct workspace *space = tile->space;
    const struct steps steps = tile->job->steps;
    const struct stencil *stencil = &tile->job->system->stencil;
    const struct segment segment = {w,
                                    space->change,
                                    space->sum,
                                    space->conductance,
                                    space->dt_over_mass,
                                    space->source,
                                    broadcast((real)stencil->dt_over_mass * (real)steps.scale)};
    const struct wiring wiring = wire(tile, segment.uniform_dt_over_mass);
    const int last = length - 1;
    for (int64_t step = 0; step < steps.count; step++) {
        real weight = (variant & IS_CHEBYSHEV) ? (real)steps.weights[step] : 1;
        packed first_entry = w[0];
        packed last_owned = blend(wiring.is_short, w[last - 1], w[last]);
        packed before = pick(first_entry, last_owned, wiring.from_before);
        packed after = pick(first_entry, last_owned, wiring.from_after);
        packed last_entry = blend(wiring.is_short, after, last_owned);
        w[last] = last_entry;
        if (!simple && (stencil->variant & INTERIOR_FUNCTIONS))
            update_coefficients(tile, before, after, step_time(&steps, step));
        struct edges nets =
            update_interior(variant, &segment, last + 1, before, after, broadcast(weight));
        if (!simple && tile->is_open[LEFT])
            update_boundary(variant, tile, &segment, &wiring, LEFT, step, nets.first, weight);
        else
            update_point(variant, &segment, 0, first_entry, wiring.edge_dt_over_mass[LEFT],
                         nets.first, broadcast(weight));
        if (!simple && tile->is_open[RIGHT])
            update_boundary(variant, tile, &segment, &wiring, RIGHT, step, nets.last, weight);
        else
            update_point(variant, &segment, last, last_entry, wiring.edge_dt_over_mass[RIGHT],
                         nets.last, broadcast(weight));
    }
}

// The baseline's fused multiply-add is a library call, so specialising it would gain nothing.
#define STEP_CASE(variant)                                                                         \
    case variant:                                                                                  \
        if (simple && VECTOR_BYTES > 16)                                                           \
            step_tile(variant, true, tile, tile->space->w, tile->segments.length);                 \
        else                                                                                       \
            step_tile(variant, false, tile, tile->space->w, tile->segments.length);                \
        break;

// With its length a constant, a short uniform slab never leaves the registers.
PORTABLE bool step_in_registers(struct tile *tile, int length) {
    if (tile->segments.length != length)
        return false;
    packed w[UNROLLED_LENGTH];
    UNROLL_SEGMENT
    for (int i = 0; i < length; i++)
        w[i] = tile->space->w[i];
    step_tile(0, true, tile, w, length);
    UNROLL_SEGMENT
    for (int i = 0; i < length; i++)
        tile->space->w[i] = w[i];
    return true;
}

#define TRY_4(tile, length)                                                                        \
    (step_in_registers(tile, length) || step_in_registers(tile, (length) + 1) ||                   \
     step_in_registers(tile, (length) + 2) || step_in_registers(tile, (length) + 3))

static void step_any(struct tile *tile) {
    int variant = tile->job->system->stencil.variant;
    bool simple = !(variant & INTERIOR_FUNCTIONS) && !tile->is_open[LEFT] && !tile->is_open[RIGHT];
    if (VECTOR_BYTES > 16 && variant == 0 && simple &&
        (TRY_4(tile, 5) || TRY_4(tile, 9) || TRY_4(tile, 13)))
        return;
    switch (variant & ~ANY_FUNCTION) {
        BUILT_IN_VARIANTS(STEP_CASE)
    default:
        break;
    }
}

static void run(const struct tile_job *job) {
    const struct stencil *stencil = &job->system->stencil;
    int points = (int)span_size(job->load);
    struct tile tile = {.job = job, .space = job->workspace};
    tile.segments = points <= LANES ? segments_divide(points, 2)
                                    : (struct segments){LANES, (int)divide_up(points, LANES),
                                                        (LANES - points % LANES) % LANES};
    for (int side = LEFT; side <= RIGHT; side++) {
        tile.has_boundary[side] =
            !stencil->periodic && span_holds(job->load, boundary_point(stencil, side));
        tile.is_open[side] = tile.has_boundary[side] && stencil->boundaries[side].kind != ZERO_FLUX;
        if (span_holds(job->keep, boundary_point(stencil, side)))
            tile.inflows[side] = job->inflows[side];
        tile.inflows[side].change = job->steps.begins ? 0 : tile.inflows[side].change;
    }
    load_tile(&tile);
    step_any(&tile);
    store_tile(&tile);
    for (int side = LEFT; side <= RIGHT; side++)
        if (span_holds(job->keep, boundary_point(stencil, side)))
            job->inflows[side] = tile.inflows[side];
}

const struct tile_engine SIMD_NAME(PRECISE(TILE_ENGINE)) = {LANES, sizeof(struct workspace), run};

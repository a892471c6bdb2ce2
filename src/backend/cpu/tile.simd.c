#include "backend/cpu/tile_laws.h"

// `shift` moves the rows against the points: an interval's column starts one point earlier.
static void load_rows(const struct tile *tile, const real *array, int shift, packed *rows) {
    int64_t points = tile->job->problem->chain.points;
    int count = tile->strands.rows + shift;
    int64_t first[LANES];
    for (int lane = 0; lane < LANES; lane++)
        first[lane] = lane_point(tile, lane) - shift;
    int row = 0;
    for (; first[0] >= 0 && tile->job->load.end <= points && row + LANES <= count; row += LANES) {
        packed square[LANES];
#pragma GCC unroll 16
        for (int lane = 0; lane < LANES; lane++)
            square[lane] = *(const loose *)(array + first[lane] + row);
        transpose(square);
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            rows[row + i] = square[i];
    }
    for (; row < count; row++)
        for (int lane = 0; lane < LANES; lane++)
            rows[row][lane] = array[wrap_point(first[lane] + row, points)];
}

static void load_law_column(const struct tile *tile, enum column column, int shift, double *rows) {
    const struct problem *problem = tile->job->problem;
    for (int lane = 0; problem->columns[column] && lane < LANES; lane++) {
        int64_t first = lane_point(tile, lane) - shift;
        for (int row = 0; row < tile->strands.rows + shift; row++)
            rows[row * LANES + lane] =
                problem->columns[column][wrap_point(first + row, problem->chain.points)];
    }
}

// The workspace has rows to spare, so the last square may reach beyond the tile.
static void store_rows(const struct tile *tile, const packed *rows, real *array) {
    struct span kept[LANES];
    int64_t first[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        kept[lane] = lane_kept(tile, lane);
        first[lane] = lane_point(tile, lane);
    }
    for (int row = 0; row < tile->strands.rows; row += LANES) {
        packed square[LANES];
#pragma GCC unroll 16
        for (int i = 0; i < LANES; i++)
            square[i] = rows[row + i];
        transpose(square);
        for (int lane = 0; lane < LANES; lane++) {
            int64_t start = first[lane] + row;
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
    const void *const *columns = job->problem->packed_columns;
    struct workspace *space = tile->space;
    load_rows(tile, job->in[FIELD_W], 0, space->w);
    if ((job->problem->chain.form & FORM_SERIES) && !job->leg.begins) {
        load_rows(tile, job->in[FIELD_CHANGE], 0, space->change);
        load_rows(tile, job->in[FIELD_SUM], 0, space->sum);
    }
    for (int row = 0; job->leg.begins && row < tile->strands.rows; row++) {
        space->change[row] = broadcast(0);
        space->sum[row] = space->w[row];
    }
    if (!columns[COLUMN_RATE])
        return;
    load_rows(tile, columns[COLUMN_RATE], 0, space->rate);
    for (int row = 0; row < tile->strands.rows; row++)
        space->rate[row] *= (real)job->leg.scale;
    if (columns[COLUMN_CONDUCTANCE])
        load_rows(tile, columns[COLUMN_CONDUCTANCE], 1, space->conductance);
    if (columns[COLUMN_SOURCE])
        load_rows(tile, columns[COLUMN_SOURCE], 0, space->source);
    load_law_column(tile, COLUMN_MIDDLE, 1, space->middle);
    load_law_column(tile, COLUMN_GEOMETRY, 1, space->geometry);
    load_law_column(tile, COLUMN_POSITION, 0, space->position);
    load_law_column(tile, COLUMN_VOLUME, 0, space->volume);
}

static void store_tile(const struct tile *tile) {
    const struct tile_job *job = tile->job;
    store_rows(tile, job->leg.finishes ? tile->space->sum : tile->space->w, job->out[FIELD_W]);
    if ((job->problem->chain.form & FORM_SERIES) && !job->leg.finishes) {
        store_rows(tile, tile->space->change, job->out[FIELD_CHANGE]);
        store_rows(tile, tile->space->sum, job->out[FIELD_SUM]);
    }
}

// What stays the same through a tile's sweeps.
struct wiring {
    lane_set from_before, from_after; // For pick(): own first rows, then last rows.
    lane_set is_short;
    lane_set is_end[2];
    packed edge_rate[2];
};

static struct wiring wire(const struct tile *tile, packed inner_rate) {
    const struct chain *chain = &tile->job->problem->chain;
    int last = tile->strands.count - 1;
    struct wiring wiring = {.edge_rate = {inner_rate, inner_rate}};
    for (int lane = 0; lane < LANES; lane++) {
        int strand = (int)least(lane, last);
        wiring.from_before[lane] =
            strand > 0 ? LANES + strand - 1 : tile->job->ring * (LANES + last);
        wiring.from_after[lane] = strand < last ? strand + 1 : !tile->job->ring * (LANES + last);
        wiring.is_short[lane] = -(strand < tile->strands.shorts);
    }
    for (int side = LEFT; side <= RIGHT; side++) {
        wiring.is_end[side][edge_lane(tile, side)] = -1;
        if (chain->form & FORM_TABLES)
            wiring.edge_rate[side] = tile->space->rate[side == LEFT ? 0 : tile->strands.rows - 1];
        else if (tile->has_end[side])
            wiring.edge_rate[side][edge_lane(tile, side)] =
                (real)chain->ends[side].rate * (real)tile->job->leg.scale;
    }
    return wiring;
}

PORTABLE void move_open_end(int form, struct tile *tile, const struct strand *strand,
                            const struct wiring *wiring, enum side side, int64_t sweep, packed net,
                            real weight) {
    const struct tile_job *job = tile->job;
    const struct end *end = &job->problem->chain.ends[side];
    int row = side == LEFT ? 0 : tile->strands.rows - 1;
    int lane = edge_lane(tile, side);
    real drain = (form & FORM_TABLES) ? strand->conductance[row + (side == LEFT)][lane] : 1;
    if (job->problem->chain.form & FORM_INNER_LAWS)
        drain = tile->space->drain[row][lane];
    struct fault uncounted = {0};
    struct fault *fault =
        span_holds(job->keep, end_point(job->problem, side)) ? job->fault : &uncounted;
    struct end_law law =
        host_end_law(job->problem, side, &job->leg, sweep, strand->w[row][lane], drain, fault);
    real total = end_admit(form, end, law, net[lane], job->leg.scale, weight, &tile->tallies[side]);
    integrate(form, strand, row, strand->w[row], wiring->edge_rate[side],
              blend(wiring->is_end[side], broadcast(total), net), broadcast(weight));
    if (end->kind == END_HELD && end->varies)
        strand->w[row] = blend(wiring->is_end[side], broadcast((real)law.value), strand->w[row]);
}

// `form` is a constant here, as is `plain`: no laws and no open end. `w` holds the field's rows.
PORTABLE void sweep_tile(int form, bool plain, struct tile *tile, packed *w, int rows) {
    struct workspace *space = tile->space;
    const struct leg leg = tile->job->leg;
    const struct chain *chain = &tile->job->problem->chain;
    const struct strand strand = {w,
                                  space->change,
                                  space->sum,
                                  space->conductance,
                                  space->rate,
                                  space->source,
                                  broadcast((real)chain->rate * (real)leg.scale)};
    const struct wiring wiring = wire(tile, strand.inner_rate);
    const int last = rows - 1;
    for (int64_t sweep = 0; sweep < leg.sweeps; sweep++) {
        real weight = (form & FORM_SERIES) ? (real)leg.weights[sweep] : 1;
        packed first_row = w[0];
        packed last_owned = blend(wiring.is_short, w[last - 1], w[last]);
        packed before = pick(first_row, last_owned, wiring.from_before);
        packed after = pick(first_row, last_owned, wiring.from_after);
        packed last_row = blend(wiring.is_short, after, last_owned);
        w[last] = last_row;
        if (!plain && (chain->form & FORM_INNER_LAWS))
            apply_laws(tile, before, after, leg_time(&leg, sweep));
        struct edges nets = sweep_inside(form, &strand, last + 1, before, after, broadcast(weight));
        if (!plain && tile->open[LEFT])
            move_open_end(form, tile, &strand, &wiring, LEFT, sweep, nets.first, weight);
        else
            integrate(form, &strand, 0, first_row, wiring.edge_rate[LEFT], nets.first,
                      broadcast(weight));
        if (!plain && tile->open[RIGHT])
            move_open_end(form, tile, &strand, &wiring, RIGHT, sweep, nets.last, weight);
        else
            integrate(form, &strand, last, last_row, wiring.edge_rate[RIGHT], nets.last,
                      broadcast(weight));
    }
}

#define SWEEP_CASE(form)                                                                           \
    case form:                                                                                     \
        if (plain)                                                                                 \
            sweep_tile(form, true, tile, tile->space->w, tile->strands.rows);                      \
        else                                                                                       \
            sweep_tile(form, false, tile, tile->space->w, tile->strands.rows);                     \
        break;

// With their number a constant, the rows of a short uniform slab never leave the registers.
PORTABLE bool sweep_in_registers(struct tile *tile, int rows) {
    if (tile->strands.rows != rows)
        return false;
    packed w[UNROLLED_ROWS];
    UNROLL_ROWS
    for (int row = 0; row < rows; row++)
        w[row] = tile->space->w[row];
    sweep_tile(0, true, tile, w, rows);
    UNROLL_ROWS
    for (int row = 0; row < rows; row++)
        tile->space->w[row] = w[row];
    return true;
}

#define TRY_4(tile, rows)                                                                          \
    (sweep_in_registers(tile, rows) || sweep_in_registers(tile, (rows) + 1) ||                     \
     sweep_in_registers(tile, (rows) + 2) || sweep_in_registers(tile, (rows) + 3))

static void sweep_any(struct tile *tile) {
    int form = tile->job->problem->chain.form;
    bool plain = !(form & FORM_INNER_LAWS) && !tile->open[LEFT] && !tile->open[RIGHT];
    if (form == 0 && plain && (TRY_4(tile, 5) || TRY_4(tile, 9) || TRY_4(tile, 13)))
        return;
    switch (form & ~FORM_LAWS) {
        LAWLESS_FORMS(SWEEP_CASE)
    default:
        break;
    }
}

static void run(const struct tile_job *job) {
    const struct chain *chain = &job->problem->chain;
    int points = (int)span_size(job->load);
    struct tile tile = {.job = job, .space = job->workspace};
    tile.strands = points <= LANES ? strands_deal(points, 2)
                                   : (struct strands){LANES, (int)divide_up(points, LANES),
                                                      (LANES - points % LANES) % LANES};
    for (int side = LEFT; side <= RIGHT; side++) {
        tile.has_end[side] =
            !chain->periodic && span_holds(job->load, end_point(job->problem, side));
        tile.open[side] = tile.has_end[side] && chain->ends[side].kind != END_CLOSED;
        if (span_holds(job->keep, end_point(job->problem, side)))
            tile.tallies[side] = job->tallies[side];
        tile.tallies[side].change = job->leg.begins ? 0 : tile.tallies[side].change;
    }
    load_tile(&tile);
    sweep_any(&tile);
    store_tile(&tile);
    for (int side = LEFT; side <= RIGHT; side++)
        if (span_holds(job->keep, end_point(job->problem, side)))
            job->tallies[side] = tile.tallies[side];
}

const struct tile_engine TILE_ENGINE = {LANES, sizeof(struct workspace), run};

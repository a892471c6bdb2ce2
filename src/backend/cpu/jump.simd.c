#include "backend/cpu/jump.h"

#include "base/simd.h"
#include "numerics/jump/uniform.h"

enum { VECTORS = POLE_VECTORS, ROWS = LONGEST_TILE + 8 };

// A vector of poles for each of some tiles.
#define EACH_CHAIN(tile, tiles, vector)                                                            \
    _Pragma("GCC unroll 4") for (int(tile) = 0; (tile) < (tiles); (tile)++)                        \
        _Pragma("GCC unroll 4") for (int(vector) = 0; (vector) < VECTORS; (vector)++)

struct rows {
    double mass[ROWS], stored[ROWS], conductance[ROWS], sink[ROWS], source[ROWS], rise[ROWS];
};

struct workspace {
    struct rows rows[TILES_TOGETHER];
    scalar own[LONGEST_TILE][TILES_TOGETHER][VECTORS]; // These two are as in struct eliminated.
    scalar ahead[LONGEST_TILE][TILES_TOGETHER][VECTORS];
    packed terms[TILES_TOGETHER][ROWS][VECTORS]; // Of each point's new w.
    struct uniform_tile uniform;
};

// What the loops are specialised on.
enum kind { PLAIN, WITH_SOURCE };

PORTABLE scalar vector_of(const double *re, const double *im, int vector) {
    return (scalar){((const loose *)re)[vector], ((const loose *)im)[vector]};
}

PORTABLE scalar poles_of(const struct jump *jump, int vector) {
    return vector_of(jump->poles.re, jump->poles.im, vector);
}

PORTABLE double find_level(const struct jump_arrays *arrays, struct span points, int bytes) {
    const void *w = (const char *)arrays->w + (points.first - arrays->first) * bytes;
    int count = (int)span_size(points);
    double lowest = INFINITY;
    double highest = -INFINITY;
#pragma omp simd reduction(min : lowest) reduction(max : highest)
    for (int i = 0; i < count; i++) {
        lowest = lesser(lowest, load_value(w, bytes, i));
        highest = greater(highest, load_value(w, bytes, i));
    }
    return tile_level(lowest, highest);
}

PORTABLE void fill_rows(const struct jump_job *job, struct span points, double level,
                        struct rows *restrict rows, enum kind kind, int bytes) {
    const struct stencil stencil = *job->stencil;
    const struct jump jump = {
        .scale = job->jump->scale, .points = job->jump->points, .periodic = job->jump->periodic};
    struct jump_arrays arrays = job->arrays;
    arrays.real_bytes = bytes;
    if (kind != WITH_SOURCE)
        arrays.source = arrays.sink = NULL;
    for (int64_t i = 0; i < span_size(points); i++) {
        struct row row = jump_row(&jump, &stencil, &arrays, points.first + i, level);
        rows->mass[i] = row.mass;
        rows->stored[i] = row.stored;
        rows->conductance[i] = row.conductance;
        if (kind == WITH_SOURCE) {
            rows->sink[i] = row.sink;
            rows->source[i] = row.source;
            rows->rise[i] = row.rise;
        }
    }
}

// The tiles of one pass, which are equally long.
struct tiles {
    const struct jump_job *job;
    int64_t first;
    int intervals;
    struct tile_numbers *numbers;
    struct workspace *space;
};

PORTABLE struct span points_of(const struct tiles *tiles, int tile) {
    int64_t number = tiles->first + tile;
    return jump_points_of(tiles->job->jump, (struct span){number, number + 1});
}

PORTABLE void load_rows(const struct tiles *tiles, int count, enum kind kind, bool finds_level) {
    const struct jump_arrays *arrays = &tiles->job->arrays;
    bool is_single = arrays->real_bytes == sizeof(float);
    for (int tile = 0; tile < count; tile++) {
        struct span points = points_of(tiles, tile);
        struct rows *rows = &tiles->space->rows[tile];
        double *level = &tiles->numbers[tile].level;
        if (finds_level)
            *level = is_single ? find_level(arrays, points, sizeof(float))
                               : find_level(arrays, points, sizeof(double));
        if (is_single)
            fill_rows(tiles->job, points, *level, rows, kind, sizeof(float));
        else
            fill_rows(tiles->job, points, *level, rows, kind, sizeof(double));
    }
}

PORTABLE struct row row_at(const struct tiles *tiles, int tile, int i, enum kind kind) {
    const struct rows *rows = &tiles->space->rows[tile];
    if (kind == PLAIN)
        return plain_row(rows->mass[i], rows->stored[i], rows->conductance[i]);
    return (struct row){rows->mass[i], rows->stored[i], rows->conductance[i],
                        rows->sink[i], rows->source[i], rows->rise[i]};
}

PORTABLE void put_port(struct tile_numbers *numbers, int vector, struct growing_port port) {
    poles_put(&numbers->link, vector, port.link);
    for (int side = LEFT; side <= RIGHT; side++) {
        poles_put(&numbers->ground[side], vector, port.ground[side]);
        poles_put(&numbers->load[side], vector, port.load[side]);
    }
}

PORTABLE void reduce_tiles(const struct tiles *tiles, int count, enum kind kind) {
    const struct jump *jump = tiles->job->jump;
    struct growing_port ports[TILES_TOGETHER][VECTORS];
    scalar poles[VECTORS];
    load_rows(tiles, count, kind, true);
    EACH_CHAIN(tile, count, vector) {
        poles[vector] = poles_of(jump, vector);
        ports[tile][vector] = port_begin(poles[vector], row_at(tiles, tile, 0, kind));
    }
    for (int i = 1; i < tiles->intervals; i++)
        EACH_CHAIN(tile, count, vector) {
            port_extend(&ports[tile][vector], poles[vector], row_at(tiles, tile, i, kind));
        }
    EACH_CHAIN(tile, count, vector) {
        struct growing_port port = ports[tile][vector];
        if (holds_right_junction(jump, tiles->first + tile))
            port_end(&port, poles[vector], row_at(tiles, tile, tiles->intervals, kind));
        put_port(&tiles->numbers[tile], vector, port);
    }
}

// Sums each point's terms over the poles, and stores its new w. A square of them is transposed, so
// that each lane adds up one point.
static void store_points(const struct tiles *tiles, int tile, packed (*terms)[VECTORS]) {
    const struct jump_job *job = tiles->job;
    const struct jump_arrays *arrays = &job->arrays;
    struct span points = points_of(tiles, tile);
    double sums[ROWS] = {0};
    for (int i = 0; i < span_size(points); i += LANES) {
        packed sum = {0};
#pragma GCC unroll 4
        for (int vector = 0; vector < VECTORS; vector++) {
            packed square[LANES];
#pragma GCC unroll 8
            for (int k = 0; k < LANES; k++)
                square[k] = terms[i + k][vector];
            transpose(square);
#pragma GCC unroll 8
            for (int k = 0; k < LANES; k++)
                sum += square[k];
        }
        *(loose *)(sums + i) = sum;
    }
    double level = tiles->numbers[tile].level;
    int64_t end = points.end - is_held(job->jump, job->stencil, points.end - 1);
    int64_t first = points.first + is_held(job->jump, job->stencil, points.first);
    const struct jump_arrays own = *arrays;
    for (int64_t point = first; point < end; point++)
        store_value(own.w, own.real_bytes, point - own.first,
                    jumped_w(sums[point - points.first], level));
}

PORTABLE void solve_tiles(const struct tiles *tiles, int count, enum kind kind) {
    const struct jump *jump = tiles->job->jump;
    struct workspace *space = tiles->space;
    struct thomas states[TILES_TOGETHER][VECTORS];
    scalar poles[VECTORS];
    load_rows(tiles, count, kind, false);
    EACH_CHAIN(tile, count, vector) {
        poles[vector] = poles_of(jump, vector);
        states[tile][vector] = thomas_begin(poles_get(&tiles->numbers[tile].y[LEFT], vector),
                                            row_at(tiles, tile, 0, kind));
    }
    for (int i = 1; i < tiles->intervals; i++)
        EACH_CHAIN(tile, count, vector) {
            struct eliminated point = thomas_eliminate(&states[tile][vector], poles[vector],
                                                       row_at(tiles, tile, i, kind));
            space->own[i][tile][vector] = point.own;
            space->ahead[i][tile][vector] = point.ahead;
        }

    packed(*terms)[ROWS][VECTORS] = tiles->space->terms;
    scalar y[TILES_TOGETHER][VECTORS];
    scalar weights[VECTORS];
    EACH_CHAIN(tile, count, vector) {
        const struct for_poles *junctions = tiles->numbers[tile].y;
        weights[vector] = vector_of(jump->poles.weight_re, jump->poles.weight_im, vector);
        y[tile][vector] = poles_get(&junctions[RIGHT], vector);
        terms[tile][tiles->intervals][vector] = weighted(weights[vector], y[tile][vector]);
        terms[tile][0][vector] = weighted(weights[vector], poles_get(&junctions[LEFT], vector));
    }
    for (int i = tiles->intervals - 1; i > 0; i--)
        EACH_CHAIN(tile, count, vector) {
            y[tile][vector] = times_plus(space->ahead[i][tile][vector], y[tile][vector],
                                         space->own[i][tile][vector]);
            terms[tile][i][vector] = weighted(weights[vector], y[tile][vector]);
        }
    for (int tile = 0; tile < count; tile++)
        store_points(tiles, tile, terms[tile]);
}

PORTABLE void pass_as(const struct tiles *tiles, int count, enum kind kind, bool solves) {
    if (solves)
        solve_tiles(tiles, count, kind);
    else
        reduce_tiles(tiles, count, kind);
}

PORTABLE void pass_count(const struct tiles *tiles, int count, bool solves) {
    if (tiles->job->stencil->variant & HAS_SOURCE)
        pass_as(tiles, count, WITH_SOURCE, solves);
    else
        pass_as(tiles, count, PLAIN, solves);
}

PORTABLE void pass_uniform(const struct tiles *tiles, int bytes, bool solves) {
    enum { SEGMENTS_TOGETHER = 4 };
    const struct jump_job *job = tiles->job;
    struct tile_numbers *numbers = tiles->numbers;
    struct uniform_tile *restrict tile = &tiles->space->uniform;
    struct span points = points_of(tiles, 0);
    char *w = (char *)job->arrays.w + (points.first - job->arrays.first) * bytes;
    double level = solves ? numbers->level : find_level(&job->arrays, points, bytes);
    numbers->level = level;
    for (int i = 0; i < LONGEST_TILE; i++)
        tile->w[i] = load_value(w, bytes, i) - level;
    for (int vector = 0; vector < VECTORS; vector++) {
        if (!solves) {
            put_port(numbers, vector, uniform_port(job->tables, tile, vector));
            continue;
        }
        const scalar y[2] = {poles_get(&numbers->y[LEFT], vector),
                             poles_get(&numbers->y[RIGHT], vector)};
        uniform_junctions(job->tables, tile, y, vector);
    }
    if (!solves)
        return;

    double *new_w = tiles->space->rows->stored;
    for (int first = 0; first < SEGMENT; first += SEGMENTS_TOGETHER)
        for (int vector = 0; vector < VECTORS; vector++) {
            packed sums[SEGMENTS_TOGETHER][2];
            uniform_points(job->tables, tile, first, SEGMENTS_TOGETHER, vector, sums);
            IN_REGISTERS
            for (int i = 0; i < 2 * SEGMENTS_TOGETHER; i++)
                ((loose *)new_w)[(2 * first + i) * VECTORS + vector] = sums[i / 2][i % 2];
        }
    for (int i = 0; i < LONGEST_TILE; i++)
        store_value(w, bytes, i, jumped_w(new_w[i], level));
}

// Tiles go together if they are equally long, and not of a uniform slab.
PORTABLE void run_pass(const struct jump_job *job, struct span all, struct tile_numbers *numbers,
                       void *workspace, bool solves) {
    const struct jump *jump = job->jump;
    for (int64_t first = all.first, count = 0; first < all.end; first += count) {
        const struct tiles tiles = {job, first, jump_tile_intervals(jump, first),
                                    numbers + (first - all.first), workspace};
        int64_t last = first + TILES_TOGETHER - 1;
        bool is_uniform = is_uniform_tile(jump, job->stencil->variant, first);
        bool alike = last < all.end && !has_uniform_tiles(job->stencil->variant, jump->points) &&
                     jump_tile_intervals(jump, last) == tiles.intervals;
        count = alike ? TILES_TOGETHER : 1;
        if (is_uniform && job->arrays.real_bytes == sizeof(float))
            pass_uniform(&tiles, sizeof(float), solves);
        else if (is_uniform)
            pass_uniform(&tiles, sizeof(double), solves);
        else if (count == TILES_TOGETHER)
            pass_count(&tiles, TILES_TOGETHER, solves);
        else
            pass_count(&tiles, 1, solves);
    }
}

static void reduce(const struct jump_job *job, struct span tiles, struct tile_numbers *numbers,
                   void *workspace) {
    run_pass(job, tiles, numbers, workspace, false);
}

static void solve(const struct jump_job *job, struct span tiles, struct tile_numbers *numbers,
                  void *workspace) {
    run_pass(job, tiles, numbers, workspace, true);
}

const struct jump_engine SIMD_NAME(JUMP_ENGINE) = {sizeof(struct workspace), reduce, solve};

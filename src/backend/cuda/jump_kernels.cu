// A jump on the GPU. The POLES neighbouring threads that take one tile are a *team*. They prepare
// its rows together, a segment at a time, and meet again to sum over the poles.
#include "backend/cuda/jump_launch.h"

#define DEVICE static __device__ __forceinline__

// A segment's eliminated points stay in registers.
enum { SEGMENT = SHORTEST_TILE, TEAMS = JUMP_THREADS / POLES, SOLVE_BLOCKS = 3 };

// What the loops are specialised on.
enum kind { SHARING, PLAIN, WITH_SOURCE };

// A thread's place: a member, one of its `count` tiles or branches, and a pole.
struct place {
    int member, pole;
    int64_t item;
};

DEVICE struct place place_among(int64_t count) {
    int64_t team = ((int64_t)blockIdx.x * JUMP_THREADS + threadIdx.x) / POLES;
    return {(int)(team / count), (int)(threadIdx.x % POLES), team % count};
}

DEVICE struct chain chain_of(const jump_launch &job, struct place place) {
    int64_t count = span_size(job.jump.own);
    return jump_chain(job.nodes + place.member * (count + 1) * POLES, count, place.pole);
}

DEVICE unsigned team_mask() {
    return ((1U << POLES) - 1) << (threadIdx.x % WARP / POLES * POLES);
}

// A team's shared memory. The padding keeps threads and teams in different banks.
template <bool SOLVES> struct staging {
    double mass[SEGMENT], stored[SEGMENT], conductance[SEGMENT], sink[SEGMENT], source[SEGMENT];
    double terms[SOLVES ? SEGMENT : 2][POLES + 1];
    double padding[SOLVES ? POLES : 2];
};

struct tile {
    const jump_launch &job;
    const struct stencil *stencil;
    struct jump_arrays arrays;
    struct chain chain;
    int64_t stretch, number;
    struct span points;
    int intervals, pole;
    double level;
};

template <typename T> DEVICE void move_on(T *&array, int64_t bytes) {
    array = array ? (T *)((char *)array + bytes) : nullptr;
}

DEVICE struct tile tile_at(const jump_launch &job, struct place place) {
    struct jump_arrays arrays = job.arrays;
    int64_t before = place.member * job.pitch;
    move_on(arrays.w, before * arrays.real_bytes);
    move_on(arrays.conductance, before * arrays.real_bytes);
    move_on(arrays.dt_over_mass, before * arrays.real_bytes);
    move_on(arrays.source, before * arrays.real_bytes);
    move_on(arrays.source_at_zero, before * sizeof(double));
    move_on(arrays.sink, before * sizeof(double));
    arrays.rise = nullptr;
    int64_t number = job.jump.own.first + place.item;
    return {job,
            &record_at(job.records, place.member)->stencil,
            arrays,
            chain_of(job, place),
            place.item,
            number,
            jump_points_of(&job.jump, {number, number + 1}),
            jump_tile_intervals(&job.jump, number),
            place.pole,
            0};
}

// Starts the tile's part of an array on its way to the cache.
DEVICE void prefetch(const struct tile &tile, const void *array) {
    enum { LINE = 128 };
    int bytes = tile.arrays.real_bytes;
    const char *first = (const char *)array + (tile.points.first - tile.arrays.first) * bytes;
    for (int at = tile.pole * LINE; array && at < tile.intervals * bytes; at += POLES * LINE)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(first + at)));
}

DEVICE double find_level(const struct tile &tile) {
    double lowest = INFINITY;
    double highest = -INFINITY;
    int64_t first = tile.points.first - tile.arrays.first;
#pragma unroll 8
    for (int i = tile.pole; i < (int)span_size(tile.points); i += POLES) {
        double w = load_value(tile.arrays.w, tile.arrays.real_bytes, first + i);
        lowest = lesser(lowest, w);
        highest = greater(highest, w);
    }
    UNROLLED
    for (int distance = 1; distance < POLES; distance *= 2) {
        lowest = lesser(lowest, __shfl_xor_sync(team_mask(), lowest, distance));
        highest = greater(highest, __shfl_xor_sync(team_mask(), highest, distance));
    }
    return tile_level(lowest, highest);
}

DEVICE struct row load_row(const struct tile &tile, int i) {
    return jump_row(&tile.job.jump, tile.stencil, &tile.arrays, tile.points.first + i, tile.level);
}

// Prepares the rows of the segment that begins at point `first` of the tile.
template <kind KIND, typename STAGING>
DEVICE void stage_rows(const struct tile &tile, struct row uniform, int first, STAGING &rows) {
    __syncwarp(team_mask());
    UNROLLED
    for (int turn = 0; turn < SEGMENT / POLES; turn++) {
        int i = turn * POLES + tile.pole;
        if (KIND == SHARING) {
            int64_t at = tile.points.first - tile.arrays.first + first + i;
            rows.stored[i] =
                uniform.mass * (load_value(tile.arrays.w, tile.arrays.real_bytes, at) - tile.level);
            continue;
        }
        struct row row = load_row(tile, min(first + i, tile.intervals - 1));
        rows.mass[i] = row.mass;
        rows.stored[i] = row.stored;
        rows.conductance[i] = row.conductance;
        if (KIND == WITH_SOURCE) {
            rows.sink[i] = row.sink;
            rows.source[i] = row.source;
        }
    }
    __syncwarp(team_mask());
}

template <kind KIND, typename STAGING>
DEVICE struct row staged_row(const STAGING &rows, struct row uniform, int i) {
    if (KIND == SHARING)
        return plain_row(uniform.mass, rows.stored[i], uniform.conductance);
    if (KIND == PLAIN)
        return plain_row(rows.mass[i], rows.stored[i], rows.conductance[i]);
    return {rows.mass[i], rows.stored[i], rows.conductance[i], rows.sink[i], rows.source[i], 0};
}

// Whether point i of a segment is one of the tile's inner points. Sharing tiles are all full.
template <kind KIND> DEVICE bool is_inner(const struct tile &tile, int first, int i) {
    return (i > 0 || first > 0) && (KIND == SHARING || first + i < tile.intervals);
}

template <kind KIND> DEVICE void reduce_tile(struct tile &tile, staging<false> &rows) {
    const jump_launch &job = tile.job;
    scalar pole = pole_at(&job.jump, tile.pole);
    tile.level = find_level(tile);
    struct row junction = load_row(tile, 0);
    struct growing_port port = port_begin(pole, junction);
    ROLLED
    for (int first = 0; first < tile.intervals; first += SEGMENT) {
        stage_rows<KIND>(tile, junction, first, rows);
        UNROLLED
        for (int i = 0; i < SEGMENT; i++) {
            struct row row = staged_row<KIND>(rows, junction, i);
            if (is_inner<KIND>(tile, first, i))
                port_loads(&port,
                           KIND == SHARING ? shared_factors_at(job.shared, first + i, tile.pole)
                                           : port_matrix(&port, pole, row),
                           pole, row);
        }
    }
    if (KIND == SHARING) {
        struct growing_port matrix = job.shared->matrix[tile.pole];
        port = {matrix.link,
                {matrix.ground[LEFT], matrix.ground[RIGHT]},
                {port.load[LEFT], port.load[RIGHT]}};
    } else if (holds_right_junction(&job.jump, tile.number)) {
        port_end(&port, pole, load_row(tile, tile.intervals));
    }
    *chain_node(tile.chain, tile.stretch) = node_of(port, tile.level);
}

// Sums the terms of `count` points, from point `first` of the tile on, and stores their new w.
DEVICE void store_points(const struct tile &tile, const staging<true> &rows, int first, int count) {
    __syncwarp(team_mask());
    UNROLLED
    for (int turn = 0; turn < SEGMENT / POLES; turn++) {
        int i = turn * POLES + tile.pole;
        int64_t point = tile.points.first + first + i;
        if (i >= count || is_held(&tile.job.jump, tile.stencil, point))
            continue;
        double sum = 0;
        UNROLLED
        for (int pole = 0; pole < POLES; pole++)
            sum += rows.terms[i][pole];
        store_value(tile.arrays.w, tile.arrays.real_bytes, point - tile.arrays.first,
                    jumped_w(sum, tile.level));
    }
}

template <kind KIND>
DEVICE void eliminate_segment(const struct tile &tile, struct row junction, int first,
                              staging<true> &rows, struct thomas &thomas,
                              struct eliminated points[SEGMENT]) {
    scalar pole = pole_at(&tile.job.jump, tile.pole);
    stage_rows<KIND>(tile, junction, first, rows);
    UNROLLED
    for (int i = 0; i < SEGMENT; i++) {
        struct row row = staged_row<KIND>(rows, junction, i);
        if (!is_inner<KIND>(tile, first, i))
            continue;
        scalar over = KIND == SHARING ? tile.job.shared->thomas_over[first + i][tile.pole]
                                      : thomas_matrix(&thomas, pole, row);
        points[i] = thomas_load(&thomas, over, pole, row);
    }
}

// Registers cannot hold a whole tile's eliminated points. So a first pass keeps only its state at
// the start of each segment. Then, from the last segment to the first, each is eliminated again and
// substituted back.
template <kind KIND> DEVICE void solve_tile(struct tile &tile, staging<true> &rows) {
    struct tile_junctions junctions = tile_junctions(tile.chain, tile.stretch);
    scalar weight = weight_at(&tile.job.jump, tile.pole);
    tile.level = junctions.level;
    struct row junction = load_row(tile, 0);
    struct thomas thomas = thomas_begin(junctions.y[LEFT], junction);
    scalar grounds[LONGEST_TILE / SEGMENT];
    scalar loads[LONGEST_TILE / SEGMENT];
    int last = (tile.intervals - 1) / SEGMENT;
    ROLLED
    for (int segment = 0;; segment++) {
        struct eliminated unused[SEGMENT];
        if (KIND != SHARING)
            grounds[segment] = thomas.ground;
        loads[segment] = thomas.load;
        if (segment == last)
            break;
        eliminate_segment<KIND>(tile, junction, segment * SEGMENT, rows, thomas, unused);
    }

    scalar y = junctions.y[RIGHT];
    if (KIND != SHARING && holds_right_junction(&tile.job.jump, tile.number)) {
        rows.terms[0][tile.pole] = weighted(weight, y);
        store_points(tile, rows, tile.intervals, 1);
    }
    ROLLED
    for (int segment = last; segment >= 0; segment--) {
        int first = segment * SEGMENT;
        struct eliminated points[SEGMENT];
        if (KIND != SHARING)
            thomas.ground = grounds[segment];
        thomas.load = loads[segment];
        eliminate_segment<KIND>(tile, junction, first, rows, thomas, points);
        UNROLLED
        for (int i = SEGMENT - 1; i >= 0; i--) {
            if (is_inner<KIND>(tile, first, i))
                y = times_plus(points[i].ahead, y, points[i].own);
            else if (i == 0)
                y = tile_junctions(tile.chain, tile.stretch).y[LEFT];
            rows.terms[i][tile.pole] = weighted(weight, y);
        }
        store_points(tile, rows, first, tile.intervals - first);
    }
}

template <kind KIND> DEVICE void pass_tile(struct tile &tile, staging<false> &rows) {
    reduce_tile<KIND>(tile, rows);
}

template <kind KIND> DEVICE void pass_tile(struct tile &tile, staging<true> &rows) {
    prefetch(tile, tile.arrays.w);
    solve_tile<KIND>(tile, rows);
}

template <bool SOLVES, bool HAS_SOURCES>
static __global__ void __launch_bounds__(JUMP_THREADS, SOLVES ? SOLVE_BLOCKS : 4)
    pass_tiles(const __grid_constant__ jump_launch job) {
    __shared__ staging<SOLVES> rows[TEAMS];
    struct place place = place_among(span_size(job.jump.own));
    if (place.member >= job.members)
        return;
    struct tile tile = tile_at(job, place);
    prefetch(tile, tile.arrays.conductance);
    prefetch(tile, tile.arrays.dt_over_mass);
    if (HAS_SOURCES)
        pass_tile<WITH_SOURCE>(tile, rows[threadIdx.x / POLES]);
    else if (job.shared && span_holds(sharing_tiles(&job.jump, tile.stencil), tile.number))
        pass_tile<SHARING>(tile, rows[threadIdx.x / POLES]);
    else
        pass_tile<PLAIN>(tile, rows[threadIdx.x / POLES]);
}

static __global__ void share(const __grid_constant__ jump_launch job) {
    int pole = (int)threadIdx.x;
    if (pole < POLES)
        share_factors(&job.jump, &record_at(job.records, 0)->stencil, pole_at(&job.jump, pole),
                      job.shared, pole);
}

template <bool SOLVES>
static __global__ void pass_branches(const __grid_constant__ jump_launch job) {
    struct place place = place_among(divide_up(span_size(job.jump.own), job.wide));
    struct branch branch = {place.item * job.wide, job.narrow, job.wide};
    if (place.member >= job.members)
        return;
    if (SOLVES)
        chain_substitute(chain_of(job, place), branch);
    else
        chain_reduce(chain_of(job, place), branch);
}

static __global__ void solve_top(const __grid_constant__ jump_launch job) {
    struct place place = place_among(1);
    if (place.member >= job.members)
        return;
    struct device_member &record = *record_at(job.records, place.member);
    double inflows[2];
    jump_solve_top(&job.jump, record.stencil.boundaries, chain_of(job, place), job.narrow,
                   place.pole, inflows);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        double sum = 0;
        for (int pole = 0; pole < POLES; pole++)
            sum += __shfl_sync(team_mask(), inflows[side], pole, POLES);
        if (place.pole == 0)
            flux_integral_add(&record.state.inflows[side], sum);
    }
}

const void *jump_kernel(int which) {
    const void *const kernels[] = {(const void *)share,
                                   (const void *)pass_tiles<false, false>,
                                   (const void *)pass_tiles<false, true>,
                                   (const void *)pass_branches<false>,
                                   (const void *)solve_top,
                                   (const void *)pass_branches<true>,
                                   (const void *)pass_tiles<true, false>,
                                   (const void *)pass_tiles<true, true>};
    return kernels[which];
}

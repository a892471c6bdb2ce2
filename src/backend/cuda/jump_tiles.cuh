// The two passes over any tile of a jump on the GPU. A team prepares the tile's rows together, a
// segment at a time, and meets again to sum over the poles. All teams of a warp take the same
// number of segments, even if the last tile is short.
#pragma once

#include "backend/cuda/jump_team.cuh"

// A segment's eliminated points stay in registers. Each thread prepares TURNS of its rows.
enum { TURNS = SEGMENT / POLES };

// The blocks of each pass on a multiprocessor, which limit a thread's registers.
enum { REDUCE_BLOCKS = 8, SOLVE_BLOCKS = 6 };

// A team's shared memory. The padding keeps threads and teams in different banks.
template <bool SOLVES> struct staging {
    double mass[SEGMENT], stored[SEGMENT], conductance[SEGMENT], sink[SEGMENT], source[SEGMENT];
    double terms[SOLVES ? SEGMENT : 2][POLES + 1];
    double padding[SOLVES ? POLES : 2];
};

template <typename T> DEVICE T *moved_on(T *array, int64_t bytes) {
    return array ? (T *)((char *)array + bytes) : nullptr;
}

template <typename REAL, bool HAS_SOURCES>
DEVICE struct jump_arrays member_arrays(const jump_launch &job, int member) {
    const struct jump_arrays &all = job.arrays;
    int64_t reals = member * job.pitch * sizeof(REAL);
    int64_t doubles = member * job.pitch * sizeof(double);
    return {(char *)all.w + reals,
            moved_on(all.conductance, reals),
            moved_on(all.dt_over_mass, reals),
            HAS_SOURCES ? moved_on(all.source, reals) : nullptr,
            HAS_SOURCES ? moved_on(all.source_at_zero, doubles) : nullptr,
            HAS_SOURCES ? moved_on(all.sink, doubles) : nullptr,
            nullptr,
            sizeof(REAL),
            all.first};
}

template <bool HAS_SOURCES, bool SOLVES> struct tile_pass {
    const struct jump &jump;
    const struct stencil *stencil;
    struct jump_arrays arrays;
    struct place place;
    staging<SOLVES> &rows;
    int64_t number = jump.own.first + place.stretch;
    int64_t first_point = number * jump.length;
    int intervals = jump_tile_intervals(&jump, number);
    scalar pole = pole_at(&jump, place.pole);
    double level = 0;
    struct point_values next[TURNS] = {}; // This thread's part of the segment that is staged next.

    // Starts the tile's part of an array on its way to the cache.
    __device__ __forceinline__ void prefetch(const void *array) const {
        enum { LINE = 128 };
        int bytes = arrays.real_bytes;
        const char *first = (const char *)array + (first_point - arrays.first) * bytes;
        for (int at = place.pole * LINE; array && at < intervals * bytes; at += POLES * LINE)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(first + at)));
    }

    __device__ __forceinline__ void find_level() {
        double lowest = INFINITY;
        double highest = -INFINITY;
        int points = intervals + holds_right_junction(&jump, number);
#pragma unroll 16
        for (int i = place.pole; i < points; i += POLES) {
            double w = load_value(arrays.w, arrays.real_bytes, first_point - arrays.first + i);
            lowest = lesser(lowest, w);
            highest = greater(highest, w);
        }
        level = team_level(lowest, highest);
    }

    __device__ __forceinline__ struct row load_row(int i) const {
        return jump_row(&jump, stencil, &arrays, first_point + i, level);
    }

    // Beyond the tile it repeats the nearest point.
    __device__ __forceinline__ void load_segment(int first) {
        UNROLLED
        for (int turn = 0; turn < TURNS; turn++) {
            int i = max(0, min(first + turn * POLES + place.pole, intervals - 1));
            next[turn] = jump_values(&jump, stencil, &arrays, first_point + i);
        }
    }

    // Shares the rows of the segment that was loaded, and loads the one that begins at `then`.
    __device__ __forceinline__ void stage_rows(int then) {
        __syncwarp();
        UNROLLED
        for (int turn = 0; turn < TURNS; turn++) {
            int i = turn * POLES + place.pole;
            struct row row = row_from(next[turn], jump.scale, level);
            rows.mass[i] = row.mass;
            rows.stored[i] = row.stored;
            rows.conductance[i] = row.conductance;
            if (HAS_SOURCES) {
                rows.sink[i] = row.sink;
                rows.source[i] = row.source;
            }
        }
        load_segment(then);
        __syncwarp();
    }

    __device__ __forceinline__ struct row staged_row(int i) const {
        if (!HAS_SOURCES)
            return plain_row(rows.mass[i], rows.stored[i], rows.conductance[i]);
        return {rows.mass[i], rows.stored[i], rows.conductance[i], rows.sink[i], rows.source[i], 0};
    }

    __device__ __forceinline__ void reduce() {
        load_segment(0);
        find_level();
        struct growing_port port = port_begin(pole, load_row(0));
        ROLLED
        for (int first = 0; first < jump.length; first += SEGMENT) {
            stage_rows(first + SEGMENT);
            PARTLY_UNROLLED
            for (int i = first == 0; i < min(SEGMENT, intervals - first); i++)
                port_extend(&port, pole, staged_row(i));
        }
        if (holds_right_junction(&jump, number))
            port_end(&port, pole, load_row(intervals));
        *chain_node(place.chain, place.stretch) = node_of(port, level);
    }

    // Sums the terms of `count` points, from point `first` of the tile on, and stores their new w.
    __device__ __forceinline__ void store_points(int first, int count) const {
        __syncwarp();
        UNROLLED
        for (int turn = 0; turn < TURNS; turn++) {
            int i = turn * POLES + place.pole;
            int64_t point = first_point + first + i;
            double sum = 0;
            UNROLLED
            for (int term = 0; term < POLES; term++)
                sum += rows.terms[i][term];
            if (i < count && !is_held(&jump, stencil, point))
                store_value(arrays.w, arrays.real_bytes, point - arrays.first,
                            jumped_w(sum, level));
        }
    }

    // Registers cannot hold a whole tile's eliminated points. So a first pass keeps only its state
    // at the start of each segment. Then, from the last segment to the first, each is eliminated
    // again and substituted back.
    __device__ __forceinline__ void solve() {
        struct tile_junctions junctions = tile_junctions(place.chain, place.stretch);
        scalar weight = weight_at(&jump, place.pole);
        double left_term = weighted(weight, junctions.y[LEFT]);
        level = junctions.level;
        load_segment(0);
        struct thomas thomas = thomas_begin(junctions.y[LEFT], load_row(0));
        struct thomas starts[LONGEST_TILE / SEGMENT];
        int first = 0;
        ROLLED
        for (; first + SEGMENT < jump.length; first += SEGMENT) {
            starts[first / SEGMENT] = thomas;
            stage_rows(first + SEGMENT);
            PARTLY_UNROLLED
            for (int i = first == 0; i < SEGMENT; i++)
                thomas_eliminate(&thomas, pole, staged_row(i));
        }

        scalar y = junctions.y[RIGHT];
        rows.terms[0][place.pole] = weighted(weight, y);
        store_points(intervals, holds_right_junction(&jump, number));
        ROLLED
        for (; first >= 0; first -= SEGMENT) {
            stage_rows(first - SEGMENT);
            struct eliminated points[SEGMENT];
            const struct thomas start = thomas;
            UNROLLED
            for (int i = 0; i < SEGMENT; i++) {
                points[i] = thomas_eliminate(&thomas, pole, staged_row(i));
                if (i == 0 && first == 0) // That was the junction.
                    thomas = start;
            }
            thomas = starts[max(0, first / SEGMENT - 1)];
            UNROLLED
            for (int i = SEGMENT - 1; i >= 0; i--) {
                if (first + i < intervals)
                    y = times_plus(points[i].ahead, y, points[i].own);
                rows.terms[i][place.pole] = i == 0 && first == 0 ? left_term : weighted(weight, y);
            }
            store_points(first, intervals - first);
        }
    }
};

template <typename REAL, bool HAS_SOURCES, bool SOLVES>
static __global__ void __launch_bounds__(JUMP_THREADS, SOLVES ? SOLVE_BLOCKS : REDUCE_BLOCKS)
    pass_tiles(const __grid_constant__ jump_launch job) {
    __shared__ staging<SOLVES> rows[TEAMS];
    struct place place = place_in(job);
    if (!has_work(job, place))
        return;
    tile_pass<HAS_SOURCES, SOLVES> tile = {job.jump, stencil_at(job, place),
                                           member_arrays<REAL, HAS_SOURCES>(job, place.member),
                                           place, rows[threadIdx.x / POLES]};
    if (is_uniform_tile(&job.jump, tile.stencil->variant, tile.number))
        return;
    tile.prefetch(tile.arrays.conductance);
    tile.prefetch(tile.arrays.dt_over_mass);
    if (SOLVES) {
        tile.prefetch(tile.arrays.w);
        pass_warp_branch<true>(job, place);
        tile.solve();
    } else {
        tile.reduce();
        pass_warp_branch<false>(job, place);
    }
}

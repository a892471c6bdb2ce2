// The kernel: a block loads a tile into its threads' registers, sweeps it many times without
// touching global memory, and stores the points that are still exact. A chain that fits one tile
// needs no halo and takes any number of sweeps in one launch.
//
// nvcc compiles it for the forms without laws. For the others NVRTC does, after a definition of
// law_value() printed from the user's formulas.
#pragma once

#include "backend/cuda/exchange.cuh"
#include "backend/cuda/laws.cuh"
#include "numerics/ends.h"
#include "numerics/sweep.h"

// One thread's part of a tile. After inlining, the arrays that FORM uses are registers, and the
// others are gone.
template <int FORM, int ROWS, int THREADS, int FIXED_THREADS> struct worker {
    static constexpr bool WATCHES = form_is_watched(FORM);
    static constexpr bool MAY_BE_RAGGED = FIXED_THREADS <= WARP; // Wide tiles are always full.

    const launch &job;
    const struct place place;
    real w[ROWS], change[ROWS], sum[ROWS];
    real conductance[ROWS + 1], rate[ROWS], source[ROWS];
    double middle[ROWS + 1], geometry[ROWS + 1], position[ROWS], volume[ROWS];
    real edge_rate[2], edge_drain[2];
    bool at_end[2]; // The first row is an open left end; the last row an open right end.
    struct end ends[2];
    struct tally tallies[2];
    struct fault fault;
    unsigned safe_conductance; // Leading bits of one that is stable at all the thread's points.
    unsigned counted;          // With inner laws, a bit for each row that counts().

    __device__ __forceinline__ worker(const launch &job)
        : job(job), place(find_place(job, ROWS, THREADS == WARP)) {
        fault.kind = FAULT_NONE;
        counted = 0;
    }

    __device__ __forceinline__ struct ledger &ledger() const {
        return job.ledger[place.chain];
    }

    // A warp has registers to spare, and no other work to hide a load behind.
    __device__ __forceinline__ const struct end &end_at(int side) const {
        return THREADS == WARP ? ends[side] : ledger().chain.ends[side];
    }

    __device__ __forceinline__ bool tile_has_end(int side) const {
        return !job.chain.periodic &&
               (side == LEFT ? place.load.first == 0 : place.load.end == job.chain.points);
    }

    __device__ __forceinline__ bool is_outer_strand(int side) const {
        return !place.ring && place.strand == (side == LEFT ? 0 : place.strands.count - 1);
    }

    // Halos are computed by two tiles, and by two chunks when streaming, but count only once.
    __device__ __forceinline__ bool counts(int row) const {
        int64_t point = place.load.first + place.start + row;
        return row < place.owned && span_holds(place.keep, point) && span_holds(job.own, point);
    }

    __device__ __forceinline__ void load(const void *array, real *rows) {
        load_rows<ROWS, FIXED_THREADS>(job, place, array, rows);
    }

    // Laws are slow enough that their columns need no staging.
    __device__ __forceinline__ double read(int column, int row) const {
        return ((const double *)job.columns[column])[place.chain * span_size(job.window) +
                                                     entry(job, place, place.start + row)];
    }

    __device__ __forceinline__ void load_fields() {
        load(job.in[FIELD_W], w);
        if ((FORM & FORM_SERIES) && !job.leg.begins) {
            load(job.in[FIELD_CHANGE], change);
            load(job.in[FIELD_SUM], sum);
        } else if (FORM & FORM_SERIES) {
#pragma unroll
            for (int row = 0; row < ROWS; row++) {
                change[row] = 0;
                sum[row] = w[row];
            }
        }
    }

    __device__ __forceinline__ void load_columns() {
        if ((FORM & FORM_TABLES) && !(FORM & FORM_CONDUCTIVITY_LAW)) {
            load(job.columns[COLUMN_CONDUCTANCE], conductance + 1);
            conductance[0] = own_stage(job, place)[(place.start ? place.start : job.loaded) - 1];
        }
        if (FORM & FORM_TABLES)
            load(job.columns[COLUMN_RATE], rate);
        if ((FORM & FORM_SOURCE) && !(FORM & FORM_SOURCE_LAW))
            load(job.columns[COLUMN_SOURCE], source);
        real fastest = 0;
#pragma unroll
        for (int row = 0; row <= ROWS; row++) {
            if (FORM & FORM_CONDUCTIVITY_LAW) {
                middle[row] = read(COLUMN_MIDDLE, row - 1);
                geometry[row] = read(COLUMN_GEOMETRY, row - 1);
            }
            if ((FORM & FORM_SOURCE_LAW) && row < ROWS) {
                position[row] = read(COLUMN_POSITION, row);
                volume[row] = read(COLUMN_VOLUME, row);
            }
            if ((FORM & FORM_TABLES) && row < ROWS)
                rate[row] *= (real)job.leg.scale;
            if ((FORM & FORM_INNER_LAWS) && counts(row))
                counted |= 1U << (row % 32);
            if ((FORM & FORM_INNER_LAWS) && row < ROWS)
                fastest = max(fastest, rate[row]);
        }
        safe_conductance = leading_bits((real)0.5 / fastest);
    }

    __device__ __forceinline__ void find_ends() {
#pragma unroll
        for (int side = LEFT; side <= RIGHT; side++) {
            const struct end &end = ends[side] = ledger().chain.ends[side];
            bool is_end = tile_has_end(side) && is_outer_strand(side);
            edge_rate[side] = (real)(is_end ? end.rate : ledger().chain.rate) * (real)job.leg.scale;
            if (FORM & FORM_TABLES)
                edge_rate[side] = rate[side * (ROWS - 1)];
            at_end[side] = is_end && end.kind != END_CLOSED;
            edge_drain[side] = (FORM & FORM_TABLES) ? conductance[side == LEFT ? 1 : ROWS - 1] : 1;
        }
    }

    // `rows` has a bit for each row at fault.
    __device__ __forceinline__ void note_fault(unsigned rows, enum fault_kind kind, int sweep) {
        rows &= counted;
        struct fault found = {leg_time(&job.leg, sweep),
                              place.load.first + place.start + __ffs(rows) - 1, kind};
        if (rows && fault_precedes(&found, &fault))
            fault = found;
    }

    // Numbers that are not negative sort like their leading bits, and all others come after them.
    static __device__ __forceinline__ unsigned leading_bits(real value) {
        return sizeof(real) == sizeof(float) ? __float_as_uint((float)value)
                                             : (unsigned)__double2hiint(value);
    }

    // Nearly always true, and it costs no floating-point instruction.
    __device__ __forceinline__ bool surely_safe() const {
        unsigned largest = 0;
#pragma unroll
        for (int i = 0; i <= ROWS; i++)
            largest = max(largest, leading_bits(conductance[i]));
        return largest < safe_conductance;
    }

    // Turns the laws into this sweep's conductances and sources.
    __device__ __forceinline__ void apply_laws(real before, real after, int sweep) {
        double t = leg_time(&job.leg, sweep);
        if (FORM & FORM_CONDUCTIVITY_LAW) {
#pragma unroll
            for (int i = 0; i <= ROWS; i++) {
                double mean = interval_mean(i > 0 ? w[i - 1] : before, i < ROWS ? w[i] : after);
                conductance[i] = (real)(geometry[i] * law_value(LAW_CONDUCTIVITY, middle[i], mean,
                                                                t, law_data_of(job, place.chain)));
            }
        }
        conductance[0] = is_outer_strand(LEFT) ? 0 : conductance[0];
        conductance[ROWS] = is_outer_strand(RIGHT) ? 0 : conductance[ROWS];
        edge_drain[LEFT] = conductance[0] + conductance[1];
        edge_drain[RIGHT] = conductance[ROWS - 1] + conductance[ROWS];
        if (!(FORM & FORM_SOURCE_LAW) && surely_safe())
            return;
        unsigned invalid = 0, unstable = 0;
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            real drain = conductance[row] + conductance[row + 1];
            if (FORM & FORM_SOURCE_LAW) {
                double x = position[row];
                source[row] = (real)(volume[row] * law_value(LAW_SOURCE, x, w[row], t,
                                                             law_data_of(job, place.chain)));
                drain += loss(volume[row], law_value(LAW_SOURCE_SLOPE, x, w[row], t,
                                                     law_data_of(job, place.chain)));
            }
            if (row == 0 || row == ROWS - 1)
                edge_drain[row > 0] = drain;
            if ((FORM & FORM_CONDUCTIVITY_LAW) && conductance_invalid(conductance[row + 1]))
                invalid |= 1U << row;
            if (outgrows_step(rate[row], drain))
                unstable |= 1U << row;
        }
        if (WATCHES && (invalid | unstable)) {
            note_fault(invalid, FAULT_CONDUCTIVITY, sweep);
            note_fault(unstable, FAULT_UNSTABLE, sweep);
        }
    }

    template <bool OPEN, int SIDE>
    __device__ __forceinline__ void move_edge(const struct strand *strand, real net, real weight,
                                              int sweep) {
        constexpr int ROW = SIDE * (ROWS - 1);
        const struct end &end = end_at(SIDE);
        struct end_law law = {0, 0};
        bool varies = OPEN && (FORM & FORM_END_LAW) && at_end[SIDE] && end.varies;
        if (OPEN && at_end[SIDE]) {
            law = end_constant_law(&end, w[ROW]);
            if (varies) {
                double t = end_law_time(&end, &job.leg, sweep);
                law.value = law_value(LAW_LEFT + SIDE, 0, w[ROW], t, law_data_of(job, place.chain));
                law.slope =
                    law_value(LAW_LEFT_SLOPE + SIDE, 0, w[ROW], t, law_data_of(job, place.chain));
            }
            net = end_admit(FORM, &end, law, net, job.leg.scale, weight, &tallies[SIDE]);
            real drain = edge_drain[SIDE] + loss(end.gain, law.slope);
            struct fault found = {leg_time(&job.leg, sweep), SIDE * (job.chain.points - 1),
                                  FAULT_UNSTABLE};
            if (WATCHES && outgrows_step(edge_rate[SIDE], drain) && counts(ROW) &&
                fault_precedes(&found, &fault))
                fault = found;
        }
        integrate(FORM, strand, ROW, w[ROW], edge_rate[SIDE], net, weight);
        if (varies && end.kind == END_HELD)
            w[ROW] = (real)law.value;
    }

    template <bool RAGGED, bool OPEN, class Exchange>
    __device__ __forceinline__ void sweep_once(const Exchange &exchange, real inner_rate, int sweep,
                                               int turn) {
        const struct strand strand = {w, change, sum, conductance, rate, source, inner_rate};
        real weight = (FORM & FORM_SERIES) ? (real)job.leg.weights[sweep] : 1;
        bool is_short = RAGGED && place.strand < place.strands.shorts;
        real before, after;
        exchange.trade(turn, w[0], is_short ? w[ROWS - 2] : w[ROWS - 1], before, after);
        w[ROWS - 1] = is_short ? after : w[ROWS - 1];
        if (FORM & FORM_INNER_LAWS)
            apply_laws(before, after, sweep);
        struct edges nets = sweep_inside(FORM, &strand, ROWS, before, after, weight);
        move_edge<OPEN, LEFT>(&strand, nets.first, weight, sweep);
        move_edge<OPEN, RIGHT>(&strand, nets.last, weight, sweep);
    }

    // Only a tile with short strands (RAGGED) or an end that is not closed (OPEN) pays for them.
    template <bool RAGGED, bool OPEN> __device__ __forceinline__ void sweep_all() {
        const typename exchange_for<THREADS>::type exchange(place);
        real inner_rate = (real)ledger().chain.rate * (real)job.leg.scale;
        int sweeps = (int)job.leg.sweeps;
        constexpr int UNROLL = (OPEN || (FORM & FORM_INNER_LAWS)) ? 1 : ROWS <= 8 ? 8 : 2;
#pragma unroll UNROLL
        for (int sweep = 0; sweep < sweeps; sweep++)
            sweep_once<RAGGED, OPEN>(exchange, inner_rate, sweep, sweep & 1);
    }

    __device__ __forceinline__ void sweep_open() {
#pragma unroll
        for (int side = LEFT; side <= RIGHT; side++) {
            bool tallied = at_end[side] && counts(side * (ROWS - 1));
            tallies[side] = tallied ? ledger().tallies[side] : tally{};
            tallies[side].change = job.leg.begins ? 0 : tallies[side].change;
        }
        sweep_all<MAY_BE_RAGGED, true>();
#pragma unroll
        for (int side = LEFT; side <= RIGHT; side++)
            if (at_end[side] && counts(side * (ROWS - 1)))
                ledger().tallies[side] = tallies[side];
    }

    __device__ __forceinline__ void store_fields() {
        if ((FORM & FORM_SERIES) && job.leg.finishes) {
            store_rows<ROWS, FIXED_THREADS>(job, place, sum, job.out[FIELD_W]);
            return;
        }
        store_rows<ROWS, FIXED_THREADS>(job, place, w, job.out[FIELD_W]);
        if (FORM & FORM_SERIES) {
            store_rows<ROWS, FIXED_THREADS>(job, place, change, job.out[FIELD_CHANGE]);
            store_rows<ROWS, FIXED_THREADS>(job, place, sum, job.out[FIELD_SUM]);
        }
    }

    __device__ __forceinline__ void report_fault() {
        volatile struct fault *shared = &ledger().fault;
        // A look without the lock spares most threads the queue when many fail together.
        for (bool done = false; !done;) {
            struct fault known = {shared->time, shared->point, shared->kind};
            done = !fault_precedes(&fault, &known);
            if (done || atomicCAS(&ledger().lock, 0, 1) != 0)
                continue;
            __threadfence();
            known = {shared->time, shared->point, shared->kind};
            if (fault_precedes(&fault, &known)) {
                shared->point = fault.point;
                shared->time = fault.time;
                __threadfence();
                shared->kind = fault.kind;
            }
            __threadfence();
            atomicExch(&ledger().lock, 0);
            done = true;
        }
    }

    __device__ __forceinline__ void run() {
        load_fields();
        load_columns();
        find_ends();
        bool open_left = tile_has_end(LEFT) && job.chain.ends[LEFT].kind != END_CLOSED;
        bool open_right = tile_has_end(RIGHT) && job.chain.ends[RIGHT].kind != END_CLOSED;
        if (open_left || open_right)
            sweep_open();
        else if (MAY_BE_RAGGED && place.strands.shorts > 0)
            sweep_all<MAY_BE_RAGGED, false>();
        else
            sweep_all<false, false>();
        store_fields();
        if (WATCHES && fault.kind != FAULT_NONE)
            report_fault();
    }
};

template <int FORM, int SHAPE>
static __device__ __forceinline__ void advance_chain(const launch &job) {
    constexpr int THREADS = shape_threads(SHAPE);
    worker<FORM, shape_rows(SHAPE, FORM, sizeof(real)), THREADS,
           SHAPE == SHAPE_NARROW ? 0 : THREADS>
        worker(job);
    worker.run();
}

// The stencil kernel, with temporal blocking: a block loads a tile into its threads' registers,
// takes many steps without touching global memory, and stores the points that are still exact. A
// member that fits one tile needs no halo, and takes any number of steps in one launch.
//
// nvcc compiles it for the variants with no coefficient function, and NVRTC for the others.
#pragma once

#include "backend/cuda/exchange.cuh"

#include "numerics/update.h"

// One thread's part of a tile. The arrays that VARIANT uses become registers; the others vanish.
template <int VARIANT, int LENGTH, int THREADS, int FIXED_THREADS> struct worker {
    static constexpr bool CHECKS_STABILITY = variant_checks_stability(VARIANT);
    static constexpr bool MAY_BE_RAGGED = FIXED_THREADS <= WARP; // Wide tiles are always full.

    const launch &job;
    const struct place place;
    real w[LENGTH], change[LENGTH], sum[LENGTH];
    real conductance[LENGTH + 1], dt_over_mass[LENGTH], source[LENGTH];
    double midpoint[LENGTH + 1], geometry[LENGTH + 1], position[LENGTH], volume[LENGTH];
    real edge_dt_over_mass[2], edge_diagonal[2];
    bool at_boundary[2]; // The thread holds that boundary, and it is Dirichlet or Robin.
    struct boundary boundaries[2];
    struct flux_integral inflows[2];
    struct fault fault;
    unsigned safe_conductance; // leading_bits() of a conductance that is stable everywhere.
    unsigned counted;          // With interior functions, a bit for each entry that counts().

    __device__ __forceinline__ worker(const launch &job)
        : job(job), place(find_place(job, LENGTH, THREADS == WARP)) {
        fault.kind = FAULT_NONE;
        counted = 0;
    }

    __device__ __forceinline__ struct device_member &record() const {
        return *record_at(job.records, place.member);
    }

    // A warp has registers to spare, and no other work to hide a load behind.
    __device__ __forceinline__ const struct boundary &boundary_at(int side) const {
        return THREADS == WARP ? boundaries[side] : record().stencil.boundaries[side];
    }

    __device__ __forceinline__ bool tile_has_boundary(int side) const {
        return !job.stencil.periodic &&
               (side == LEFT ? place.load.first == 0 : place.load.end == job.stencil.points);
    }

    __device__ __forceinline__ bool is_outer_segment(int side) const {
        return !place.wraps && place.segment == (side == LEFT ? 0 : place.segments.count - 1);
    }

    // Halos are computed by two tiles, and by two chunks when streaming, but count only once.
    __device__ __forceinline__ bool counts(int i) const {
        int64_t point = place.load.first + place.start + i;
        return i < place.owned && span_holds(place.keep, point) && span_holds(job.owned, point);
    }

    __device__ __forceinline__ void load(const void *array, real *entries) {
        load_segments<LENGTH, FIXED_THREADS>(job, place, array, entries);
    }

    // Functions are slow enough that their arrays need no staging.
    __device__ __forceinline__ double read(int which, int i) const {
        return ((const double *)job.arrays[which])[place.member * span_size(job.window) +
                                                   entry(job, place, place.start + i)];
    }

    __device__ __forceinline__ void load_vectors() {
        load(job.in[VECTOR_W], w);
        if ((VARIANT & IS_CHEBYSHEV) && !job.steps.begins) {
            load(job.in[VECTOR_CHANGE], change);
            load(job.in[VECTOR_SUM], sum);
        } else if (VARIANT & IS_CHEBYSHEV) {
#pragma unroll
            for (int i = 0; i < LENGTH; i++) {
                change[i] = 0;
                sum[i] = w[i];
            }
        }
    }

    __device__ __forceinline__ void load_coefficients() {
        if ((VARIANT & HAS_ARRAYS) && !(VARIANT & HAS_CONDUCTIVITY_FUNCTION)) {
            load(job.arrays[ARRAY_CONDUCTANCE], conductance + 1);
            conductance[0] = own_stage(job, place)[(place.start ? place.start : job.loaded) - 1];
        }
        if (VARIANT & HAS_ARRAYS)
            load(job.arrays[ARRAY_DT_OVER_MASS], dt_over_mass);
        if ((VARIANT & HAS_SOURCE) && !(VARIANT & HAS_SOURCE_FUNCTION))
            load(job.arrays[ARRAY_SOURCE], source);
        real fastest = 0;
#pragma unroll
        for (int i = 0; i <= LENGTH; i++) {
            if (VARIANT & HAS_CONDUCTIVITY_FUNCTION) {
                midpoint[i] = read(ARRAY_MIDPOINT, i - 1);
                geometry[i] = read(ARRAY_GEOMETRY, i - 1);
            }
            if ((VARIANT & HAS_SOURCE_FUNCTION) && i < LENGTH) {
                position[i] = read(ARRAY_POSITION, i);
                volume[i] = read(ARRAY_VOLUME, i);
            }
            if ((VARIANT & HAS_ARRAYS) && i < LENGTH)
                dt_over_mass[i] *= (real)job.steps.scale;
            if ((VARIANT & INTERIOR_FUNCTIONS) && counts(i))
                counted |= 1U << (i % 32);
            if ((VARIANT & INTERIOR_FUNCTIONS) && i < LENGTH)
                fastest = max(fastest, dt_over_mass[i]);
        }
        safe_conductance = leading_bits((real)0.5 / fastest);
    }

    __device__ __forceinline__ void find_boundaries() {
#pragma unroll
        for (int side = LEFT; side <= RIGHT; side++) {
            const struct boundary &boundary = boundaries[side] = record().stencil.boundaries[side];
            bool is_boundary = tile_has_boundary(side) && is_outer_segment(side);
            edge_dt_over_mass[side] =
                (real)(is_boundary ? boundary.dt_over_mass : record().stencil.dt_over_mass) *
                (real)job.steps.scale;
            if (VARIANT & HAS_ARRAYS)
                edge_dt_over_mass[side] = dt_over_mass[side * (LENGTH - 1)];
            at_boundary[side] = is_boundary && boundary.kind != ZERO_FLUX;
            edge_diagonal[side] =
                (VARIANT & HAS_ARRAYS) ? conductance[side == LEFT ? 1 : LENGTH - 1] : 1;
        }
    }

    // `entries` has a bit for each entry at fault.
    __device__ __forceinline__ void note_faults(unsigned entries, enum fault_kind kind, int step) {
        entries &= counted;
        if (entries)
            note_fault(&fault, step_time(&job.steps, step),
                       place.load.first + place.start + __ffs(entries) - 1, kind);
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
        for (int k = 0; k <= LENGTH; k++)
            largest = max(largest, leading_bits(conductance[k]));
        return largest < safe_conductance;
    }

    // Evaluates this step's conductances and sources.
    __device__ __forceinline__ void update_coefficients(real before, real after, int step) {
        double t = step_time(&job.steps, step);
        const struct functions functions = functions_of(job, place.member);
        if (VARIANT & HAS_CONDUCTIVITY_FUNCTION) {
#pragma unroll
            for (int k = 0; k <= LENGTH; k++)
                conductance[k] = (real)midpoint_conductance(&functions, geometry[k], midpoint[k],
                                                            k > 0 ? w[k - 1] : before,
                                                            k < LENGTH ? w[k] : after, t);
        }
        conductance[0] = is_outer_segment(LEFT) ? 0 : conductance[0];
        conductance[LENGTH] = is_outer_segment(RIGHT) ? 0 : conductance[LENGTH];
        edge_diagonal[LEFT] = conductance[0] + conductance[1];
        edge_diagonal[RIGHT] = conductance[LENGTH - 1] + conductance[LENGTH];
        if (!(VARIANT & HAS_SOURCE_FUNCTION) && surely_safe())
            return;
        unsigned invalid = 0, unstable = 0;
#pragma unroll
        for (int i = 0; i < LENGTH; i++) {
            real diagonal = conductance[i] + conductance[i + 1];
            if (VARIANT & HAS_SOURCE_FUNCTION) {
                struct term term = source_at(&functions, volume[i], position[i], w[i], t);
                source[i] = (real)term.value;
                diagonal += (real)sink_diagonal(term.derivative);
            }
            if (i == 0 || i == LENGTH - 1)
                edge_diagonal[i > 0] = diagonal;
            if ((VARIANT & HAS_CONDUCTIVITY_FUNCTION) && conductance_invalid(conductance[i + 1]))
                invalid |= 1U << i;
            if (is_unstable(dt_over_mass[i], diagonal))
                unstable |= 1U << i;
        }
        if (CHECKS_STABILITY && (invalid | unstable)) {
            note_faults(invalid, FAULT_CONDUCTIVITY, step);
            note_faults(unstable, FAULT_UNSTABLE, step);
        }
    }

    template <bool OPEN, int SIDE>
    __device__ __forceinline__ void update_edge(const struct segment *segment, real net,
                                                real weight, int step) {
        constexpr int ENTRY = SIDE * (LENGTH - 1);
        struct boundary_step point = {w[ENTRY], net, edge_diagonal[SIDE], false, false};
        if (OPEN && at_boundary[SIDE]) {
            const struct functions functions = functions_of(job, place.member);
            point = apply_boundary(VARIANT, &functions, &boundary_at(SIDE), SIDE, &job.steps, step,
                                   weight, point, &inflows[SIDE]);
            if (point.unstable && counts(ENTRY))
                note_fault(&fault, step_time(&job.steps, step), boundary_point(&job.stencil, SIDE),
                           FAULT_UNSTABLE);
        }
        update_point(VARIANT, segment, ENTRY, w[ENTRY], edge_dt_over_mass[SIDE], point.net, weight);
        if (point.sets_w)
            w[ENTRY] = point.w;
    }

    template <bool RAGGED, bool OPEN, class Exchange>
    __device__ __forceinline__ void take_step(const Exchange &exchange, real uniform_dt_over_mass,
                                              int step, int turn) {
        const struct segment segment = {
            w, change, sum, conductance, dt_over_mass, source, uniform_dt_over_mass};
        real weight = (VARIANT & IS_CHEBYSHEV) ? (real)job.steps.weights[step] : 1;
        bool is_short = RAGGED && place.segment < place.segments.shorts;
        real before, after;
        exchange.exchange_edges(turn, w[0], is_short ? w[LENGTH - 2] : w[LENGTH - 1], before,
                                after);
        w[LENGTH - 1] = is_short ? after : w[LENGTH - 1];
        if (VARIANT & INTERIOR_FUNCTIONS)
            update_coefficients(before, after, step);
        struct edges nets = update_interior(VARIANT, &segment, LENGTH, before, after, weight);
        update_edge<OPEN, LEFT>(&segment, nets.first, weight, step);
        update_edge<OPEN, RIGHT>(&segment, nets.last, weight, step);
    }

    // RAGGED: the tile has short segments. OPEN: it has a Dirichlet or Robin boundary.
    template <bool RAGGED, bool OPEN> __device__ __forceinline__ void take_steps() {
        const typename exchange_for<THREADS>::type exchange(place);
        real uniform_dt_over_mass = (real)record().stencil.dt_over_mass * (real)job.steps.scale;
        int count = (int)job.steps.count;
        constexpr int UNROLL = (OPEN || (VARIANT & INTERIOR_FUNCTIONS)) ? 1 : LENGTH <= 8 ? 8 : 2;
#pragma unroll UNROLL
        for (int step = 0; step < count; step++)
            take_step<RAGGED, OPEN>(exchange, uniform_dt_over_mass, step, step & 1);
    }

    __device__ __forceinline__ void take_open_steps() {
#pragma unroll
        for (int side = LEFT; side <= RIGHT; side++) {
            bool integrates = at_boundary[side] && counts(side * (LENGTH - 1));
            inflows[side] = integrates ? record().state.inflows[side] : flux_integral{};
            inflows[side].change = job.steps.begins ? 0 : inflows[side].change;
        }
        take_steps<MAY_BE_RAGGED, true>();
#pragma unroll
        for (int side = LEFT; side <= RIGHT; side++)
            if (at_boundary[side] && counts(side * (LENGTH - 1)))
                record().state.inflows[side] = inflows[side];
    }

    __device__ __forceinline__ void store_vectors() {
        if ((VARIANT & IS_CHEBYSHEV) && job.steps.finishes) {
            store_segments<LENGTH, FIXED_THREADS>(job, place, sum, job.out[VECTOR_W]);
            return;
        }
        store_segments<LENGTH, FIXED_THREADS>(job, place, w, job.out[VECTOR_W]);
        if (VARIANT & IS_CHEBYSHEV) {
            store_segments<LENGTH, FIXED_THREADS>(job, place, change, job.out[VECTOR_CHANGE]);
            store_segments<LENGTH, FIXED_THREADS>(job, place, sum, job.out[VECTOR_SUM]);
        }
    }

    __device__ __forceinline__ void report_fault() {
        volatile struct fault *shared = &record().state.fault;
        // Looking without the lock spares most threads the queue when many fail together. A fault
        // is written as point, time, kind, and read in the opposite order. So what is read is never
        // earlier than the stored fault, and no thread wrongly drops its own.
        for (bool done = false; !done;) {
            struct fault known;
            known.kind = shared->kind;
            __threadfence();
            known.time = shared->time;
            __threadfence();
            known.point = shared->point;
            done = !fault_precedes(&fault, &known);
            if (done || atomicCAS(&record().lock, 0, 1) != 0)
                continue;
            __threadfence();
            known = {shared->time, shared->point, shared->kind};
            if (fault_precedes(&fault, &known)) {
                shared->point = fault.point;
                __threadfence();
                shared->time = fault.time;
                __threadfence();
                shared->kind = fault.kind;
            }
            __threadfence();
            atomicExch(&record().lock, 0);
            done = true;
        }
    }

    __device__ __forceinline__ void run() {
        load_vectors();
        load_coefficients();
        find_boundaries();
        bool open_left = tile_has_boundary(LEFT) && job.stencil.boundaries[LEFT].kind != ZERO_FLUX;
        bool open_right =
            tile_has_boundary(RIGHT) && job.stencil.boundaries[RIGHT].kind != ZERO_FLUX;
        if (open_left || open_right)
            take_open_steps();
        else if (MAY_BE_RAGGED && place.segments.shorts > 0)
            take_steps<MAY_BE_RAGGED, false>();
        else
            take_steps<false, false>();
        store_vectors();
        if (CHECKS_STABILITY && fault.kind != FAULT_NONE)
            report_fault();
    }
};

template <int VARIANT, int SHAPE>
static __device__ __forceinline__ void advance_members(const launch &job) {
    constexpr int THREADS = shape_threads(SHAPE);
    worker<VARIANT, shape_length(SHAPE, VARIANT, sizeof(real)), THREADS,
           SHAPE == SHAPE_NARROW ? 0 : THREADS>
        worker(job);
    worker.run();
}

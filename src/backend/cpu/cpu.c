// The CPU back end: deals tiles to threads, a pass over the field at a time.
#include <omp.h>
#include <stdlib.h>

#include "backend/cpu/tile.h"
#include "backend/host.h"
#include "base/machine.h"
#include "model/cost.h"

// A tile fills half of a first-level cache, which two hardware threads may share. One with many
// arrays takes more, rather than shrink to where halos dominate.
enum { TILE_BYTES = 16 << 10, FEWEST_ROWS = 72, HALO_SHARE = 12 };

// Work between beats of the pulse, for each thread.
static const double BEAT_SECONDS = 0.02;

struct worker {
    _Alignas(64) void *workspace;
    double *scratch;
    struct fault fault;
};

struct cpu {
    struct host_backend host;
    const struct tile_engine *engine;
    int64_t tile_points;
    int threads;
    struct worker *workers;
    void *fields[2][FIELD_COUNT]; // Each pass reads one set and writes the other.
    int current;
    int64_t updates_per_beat;
};

static void run_tile(struct cpu *cpu, const struct leg *leg, struct span keep, struct span load,
                     struct worker *worker) {
    const struct problem *problem = cpu->host.backend.problem;
    struct tile_job job = {.problem = problem,
                           .leg = *leg,
                           .load = load,
                           .keep = keep,
                           .ring = problem->chain.periodic && span_size(keep) == span_size(load),
                           .tallies = cpu->host.tallies,
                           .fault = &worker->fault,
                           .scratch = worker->scratch,
                           .workspace = worker->workspace};
    for (int field = 0; field < FIELD_COUNT; field++) {
        job.in[field] = cpu->fields[cpu->current][field];
        job.out[field] = cpu->fields[!cpu->current][field];
    }
    cpu->engine->run(&job);
}

static bool beat(struct cpu *cpu, double done) {
    struct backend *backend = &cpu->host.backend;
    return backend->pulse.beat(backend->pulse.context, done);
}

// Takes `part` of a leg, from `from` to `to` of its progress, in tiles. A pass over a large field
// is itself cut into rounds, between which the pulse beats.
static bool run_pass(struct cpu *cpu, const struct leg *part, double from, double to) {
    const struct chain *chain = &cpu->host.backend.problem->chain;
    struct span all = {0, chain->points};
    int64_t tiles = divide_up(chain->points, cpu->tile_points - 2 * part->sweeps);
    int64_t kept = divide_up(chain->points, divide_up(tiles, cpu->threads) * cpu->threads);
    int64_t round = cpu->threads * divide_up(cpu->updates_per_beat, kept * (part->sweeps + 8));
    tiles = divide_up(chain->points, kept);
    for (int64_t first = 0; first < tiles; first += round) {
        int64_t end = least(first + round, tiles);

#pragma omp parallel for num_threads(cpu->threads) schedule(guided)
        for (int64_t tile = first; tile < end; tile++) {
            struct span keep = span_piece(all, kept, tile);
            run_tile(cpu, part, keep, span_widen(chain, keep, part->sweeps),
                     &cpu->workers[omp_get_thread_num()]);
        }
        if (!beat(cpu, from + (to - from) * (double)end / (double)tiles))
            return false;
    }
    return true;
}

static bool advance(struct backend *backend, const struct leg *leg, bool last) {
    (void)last;
    struct cpu *cpu = (struct cpu *)backend;
    struct span all = {0, backend->problem->chain.points};
    bool one_tile = all.end <= cpu->tile_points;
    int64_t depth =
        one_tile ? divide_up(cpu->updates_per_beat, all.end + 64) : cpu->tile_points / HALO_SHARE;
    double began = clock_seconds();
    bool going = true;
    for (int64_t done = 0; going && done < leg->sweeps; done += depth) {
        struct leg part = leg_part(leg, done, depth);
        double reached = (double)(done + part.sweeps) / (double)leg->sweeps;
        if (one_tile) {
            run_tile(cpu, &part, all, all, cpu->workers);
            going = reached == 1 || beat(cpu, reached);
        } else {
            going = run_pass(cpu, &part, (double)done / (double)leg->sweeps, reached);
        }
        cpu->current = !cpu->current;
        for (int i = 0; i < cpu->threads; i++)
            if (fault_precedes(&cpu->workers[i].fault, &backend->fault))
                backend->fault = cpu->workers[i].fault;
        going = going && backend->fault.kind == FAULT_NONE;
    }
    for (int field = 0; field < FIELD_COUNT; field++)
        cpu->host.fields[field] = cpu->fields[cpu->current][field];
    cpu->host.busy_seconds += clock_seconds() - began;
    return going;
}

static const struct tile_engine *choose_engine(const struct problem *problem) {
    static const struct tile_engine *const ENGINES[][2] = {
        {&TILE_ENGINE_baseline_single, &TILE_ENGINE_baseline_double},
#ifdef __x86_64__
        {&TILE_ENGINE_avx2_single, &TILE_ENGINE_avx2_double},
        {&TILE_ENGINE_avx512_single, &TILE_ENGINE_avx512_double},
#endif
    };
    return ENGINES[problem->forest.simd][problem->real_bytes == sizeof(double)];
}

void *cpu_workspace(const struct problem *problem, struct arena *arena) {
    return arena_aligned(arena, choose_engine(problem)->workspace_bytes);
}

static void equip(struct cpu *cpu, struct problem *problem, void *workspace) {
    cpu->workers = arena_aligned(problem->arena, (size_t)cpu->threads * sizeof *cpu->workers);
    for (int i = 0; cpu->workers && i < cpu->threads; i++) {
        cpu->workers[i].workspace =
            i == 0 && workspace ? workspace : cpu_workspace(problem, problem->arena);
        if (problem->chain.form & FORM_INNER_LAWS)
            cpu->workers[i].scratch =
                arena_aligned(problem->arena, program_scratch_bytes(problem->law_registers));
    }
    for (int field = 0; field < field_count(problem->chain.form); field++) {
        cpu->fields[0][field] = field == FIELD_W ? problem->field : host_field_array(problem);
        cpu->fields[1][field] = host_field_array(problem);
    }
}

struct backend *cpu_create(struct problem *problem, void *workspace) {
    static const struct backend_operations VERBS = HOST_OPERATIONS(advance);
    struct cpu *cpu = (struct cpu *)host_create(problem, sizeof *cpu, &VERBS);
    if (!cpu)
        return NULL;
    cpu->engine = choose_engine(problem);
    int row_bytes = cpu->engine->lanes * problem->real_bytes * form_arrays(problem->chain.form);
    int64_t rows = least(MOST_ROWS, greatest(FEWEST_ROWS, TILE_BYTES / row_bytes));
    cpu->tile_points = rows * cpu->engine->lanes;
    cpu->threads =
        (int)least(problem->threads, divide_up(2 * problem->chain.points, cpu->tile_points));
    cpu->updates_per_beat =
        (int64_t)(BEAT_SECONDS / cost_cpu_update(problem, problem->chain.form)) + 1;
    equip(cpu, problem, workspace);
    return failed(problem->arena->error) ? NULL : &cpu->host.backend;
}

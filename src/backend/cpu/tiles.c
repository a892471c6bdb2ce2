// The CPU's stencil kernel: cuts a field into tiles, and shares them among the threads.

#include "backend/cost.h"
#include "backend/cpu/tile.h"
#include "base/parallel.h"
#include "base/simd.h"

// A tile fills half of a first-level cache, which two hardware threads may share. One with many
// arrays takes more, rather than shrink to where halos dominate.
enum { TILE_BYTES = 16 << 10, MIN_LENGTH = 72, HALO_FRACTION = 12 };

// The work between two reports, for each thread.
static const double REPORT_SECONDS = 0.02;

extern const struct tile_engine SIMD_NAMES(TILE_ENGINE_single), SIMD_NAMES(TILE_ENGINE_double);

struct tiles {
    struct host_task *task;
    const struct tile_engine *engine;
    void *vectors[2][VECTOR_COUNT]; // Each pass reads one set and writes the other.
    int current;
    char *workspaces; // For each thread: the engine's workspace, then the functions' scratch.
    size_t workspace_bytes;
    int64_t tile_points;
    int threads;
    int64_t updates_per_report;
};

const struct tile_engine *tile_engine(const struct system *system) {
    static const struct tile_engine *const ENGINES[][3] = {{SIMD_NAMES(&TILE_ENGINE_single)},
                                                           {SIMD_NAMES(&TILE_ENGINE_double)}};
    return ENGINES[system->real_bytes == sizeof(double)][system->formulas.simd];
}

static size_t lay_out(struct tiles *tiles, const struct workload *workload, int threads,
                      char *base) {
    struct carver carver = {base, 0};
    tiles->engine = tile_engine(workload->system);
    tiles->workspace_bytes =
        tiles->engine->workspace_bytes + program_scratch_bytes(workload->needs.registers);
    tiles->workspaces = carve(&carver, (size_t)threads, tiles->workspace_bytes);
    for (int set = 0; set < 2; set++)
        for (int vector = !set; vector < vector_count(workload->variant); vector++)
            tiles->vectors[set][vector] = carve(&carver, 1, field_bytes(workload->system));
    return carver.used;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    return lay_out(&(struct tiles){.task = NULL}, workload, threads, NULL);
}

static void run_tile(const struct tiles *tiles, const struct steps *steps, struct span keep,
                     struct span load, int out, int thread) {
    const struct system *system = tiles->task->system;
    char *workspace = tiles->workspaces + (size_t)thread * tiles->workspace_bytes;
    struct fault fault = {.kind = FAULT_NONE};
    struct tile_job job = {.system = system,
                           .functions = system_functions(
                               system, (double *)(workspace + tiles->engine->workspace_bytes)),
                           .steps = *steps,
                           .load = load,
                           .keep = keep,
                           .wraps = system->stencil.periodic && span_size(keep) == span_size(load),
                           .inflows = tiles->task->state->inflows,
                           .fault = &fault,
                           .workspace = workspace};
    for (int vector = 0; vector < VECTOR_COUNT; vector++) {
        job.in[vector] = tiles->vectors[tiles->current][vector];
        job.out[vector] = tiles->vectors[out][vector];
    }
    tiles->engine->run(&job);
    if (fault.kind != FAULT_NONE) {
        critical_enter();
        note_fault(&tiles->task->state->fault, fault.time, fault.point, fault.kind);
        critical_leave();
    }
}

struct tile_group {
    struct tiles *tiles;
    const struct steps *steps;
    int64_t kept; // The points that each tile gives.
    struct span numbers;
};

static void run_one(const struct tile_group *group, int64_t tile, int thread) {
    const struct stencil *stencil = &group->tiles->task->system->stencil;
    struct span keep = span_piece((struct span){0, stencil->points}, group->kept, tile);
    run_tile(group->tiles, group->steps, keep, span_widen(stencil, keep, group->steps->count),
             !group->tiles->current, thread);
}

// A single thread may be in a team of the program's own, which must not share this loop.
static void run_group(void *context, int thread, int threads) {
    const struct tile_group *group = context;
    if (threads == 1) {
        for (int64_t tile = group->numbers.first; tile < group->numbers.end; tile++)
            run_one(group, tile, 0);
        return;
    }
#pragma omp for schedule(guided) nowait
    for (int64_t tile = group->numbers.first; tile < group->numbers.end; tile++)
        run_one(group, tile, thread);
}

// A pass over a large field is cut into groups of tiles, with a report after each.
static bool run_pass(struct tiles *tiles, const struct steps *steps) {
    const struct stencil *stencil = &tiles->task->system->stencil;
    struct span all = {0, stencil->points};
    int64_t count = divide_up(all.end, tiles->tile_points - 2 * steps->count);
    int64_t kept = divide_up(all.end, divide_up(count, tiles->threads) * tiles->threads);
    int64_t group =
        tiles->threads * divide_up(tiles->updates_per_report, kept * (steps->count + 8));
    count = divide_up(all.end, kept);

    for (int64_t first = 0; first < count; first += group) {
        int64_t end = min64(first + group, count);
        parallel_team(tiles->threads, run_group,
                      &(struct tile_group){tiles, steps, kept, {first, end}});
        if (end < count &&
            !task_report(tiles->task, step_time(steps, steps->count * end / count), 0))
            return false;
    }
    tiles->current = !tiles->current;
    return true;
}

static bool advance(struct host_task *task) {
    const struct system *system = task->system;
    struct tiles tiles = {.task = task, .vectors = {{task->field}}};
    lay_out(&tiles, task->workload, task->threads, task->workspace);
    tiles.current = task->vectors[VECTOR_W] != task->field;
    int lanes = tiles.engine->lanes;
    int64_t length =
        TILE_BYTES / (lanes * system->real_bytes * variant_arrays(system->stencil.variant));
    struct span all = {0, system->stencil.points};
    tiles.tile_points = lanes * min64(MAX_LENGTH, max64(MIN_LENGTH, length));
    tiles.threads = (int)min64(task->threads, divide_up(2 * all.end, tiles.tile_points));
    int64_t steps_per_report = (int64_t)(REPORT_SECONDS / cost_step_seconds(task->workload, 1));
    tiles.updates_per_report = max64(1 << 20, steps_per_report * all.end);

    // A field that fits one tile needs no halo, and is updated in place.
    bool one_tile = all.end <= tiles.tile_points;
    int64_t depth = one_tile ? steps_per_report + 1 : tiles.tile_points / HALO_FRACTION;
    bool going = true;
    for (int64_t done = 0; going && done < task->steps->count && !task->state->fault.kind;
         done += depth) {
        struct steps part = steps_part(task->steps, done, depth);
        if (one_tile)
            run_tile(&tiles, &part, all, all, tiles.current, 0);
        going = (one_tile || run_pass(&tiles, &part)) &&
                task_report(task, step_time(&part, part.count), part.count);
    }
    for (int vector = 0; vector < VECTOR_COUNT; vector++)
        task->vectors[vector] = tiles.vectors[tiles.current][vector];
    return going;
}

const struct host_kernel TILE_KERNEL = {workspace_bytes,         advance,   .is_threaded = true,
                                        .fills_workspace = true, .cost = 1, .overhead = 5e-9};

// The CPU's kernel for the exponential method. It shares a jump's tiles among the threads, in
// branches of the tree, and passes a Chebyshev series on to the stencil kernel.
#include "backend/cpu/jump.h"

#include <omp.h>

#include "backend/host.h"
#include "backend/host_jump.h"
#include "backend/jump_tree.h"
#include "base/parallel.h"
#include "base/simd.h"

// A thread takes a branch at a time. With several for each thread, a slow one holds up no other.
enum { BRANCHES_PER_THREAD = 8, WIDEST_BRANCH = 256, POINTS_PER_THREAD = 2048 };

extern const struct jump_engine SIMD_NAMES(JUMP_ENGINE);

struct jumper {
    struct host_task *task;
    const struct jump_engine *engine;
    struct jump_job job;
    struct jump_nodes own;
    char *workspaces; // For each thread.
    void *memory;     // For host_jump().
    int threads;
    int64_t width; // Of a branch, in tiles.
    atomic_bool stopped;
    bool is_shared; // Otherwise a thread's number may be that in a team of the program's own.
};

static size_t lay_out(struct jumper *jumper, const struct workload *workload, int threads,
                      char *base) {
    static const struct jump_engine *const ENGINES[] = {SIMD_NAMES(&JUMP_ENGINE)};
    int64_t points = workload->system->stencil.points;
    struct carver carver = {base, 0};
    jumper->engine = ENGINES[workload->simd];
    jumper->threads = (int)min64(threads, 1 + points / POINTS_PER_THREAD);
    if (workload->variant & IS_CHEBYSHEV)
        carve(&carver, 1, TILE_KERNEL.workspace_bytes(workload, threads));
    if (!workload->jumps)
        return carver.used;
    jumper->job.tables = carve(&carver, 1, sizeof *jumper->job.tables);
    jumper->workspaces = carve(&carver, (size_t)jumper->threads, jumper->engine->workspace_bytes);
    jumper->own.nodes = carve(&carver, 1, jump_nodes_bytes(jump_most_tiles(points)));
    jumper->memory = carve(&carver, 1, host_jump_bytes(workload));
    return carver.used;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    return lay_out(&(struct jumper){.task = NULL}, workload, threads, NULL);
}

static void put_in_tree(const struct tile_numbers *numbers, struct chain_node nodes[POLES]) {
    for (int pole = 0; pole < POLES; pole++) {
        struct growing_port port = {
            poles_get(&numbers->link, pole),
            {poles_get(&numbers->ground[LEFT], pole), poles_get(&numbers->ground[RIGHT], pole)},
            {poles_get(&numbers->load[LEFT], pole), poles_get(&numbers->load[RIGHT], pole)}};
        nodes[pole] = node_of(port, numbers->level);
    }
}

static void take_from_tree(struct jump_nodes own, int64_t stretch, struct tile_numbers *numbers) {
    for (int pole = 0; pole < POLES; pole++) {
        struct tile_junctions junctions =
            tile_junctions(jump_chain(own.nodes, own.count, pole), stretch);
        numbers->level = junctions.level;
        for (int side = LEFT; side <= RIGHT; side++)
            poles_put(&numbers->y[side], pole, junctions.y[side]);
    }
}

// Takes one branch up to its two-port, or down from its two junctions to the new w.
static void pass_branch(const struct jumper *jumper, struct span stretches, bool solves) {
    struct branch branch = {stretches.first, 1, jumper->width};
    int64_t shift = jumper->job.jump->own.first;
    int thread = jumper->is_shared ? omp_get_thread_num() : 0;
    void *workspace = jumper->workspaces + (size_t)thread * jumper->engine->workspace_bytes;
    if (solves)
        jump_tree_substitute(jumper->own, branch);
    for (int64_t i = 0; i * TILES_TOGETHER < span_size(stretches); i++) {
        struct span few = span_piece(stretches, TILES_TOGETHER, i);
        struct tile_numbers numbers[TILES_TOGETHER];
        for (int64_t at = few.first; solves && at < few.end; at++)
            take_from_tree(jumper->own, at, &numbers[at - few.first]);
        (solves ? jumper->engine->solve
                : jumper->engine->reduce)(&jumper->job, span_shift(few, shift), numbers, workspace);
        for (int64_t at = few.first; !solves && at < few.end; at++)
            put_in_tree(&numbers[at - few.first], jumper->own.nodes + at * POLES);
    }
    if (!solves)
        jump_tree_reduce(jumper->own, branch);
}

static void pass_branches(struct jumper *jumper, struct span stretches, bool solves) {
    for (int64_t i = 0; i * jumper->width < span_size(stretches) && !jumper->stopped; i++) {
        pass_branch(jumper, span_piece(stretches, jumper->width, i), solves);
        if (jumper->width == WIDEST_BRANCH &&
            !task_report(jumper->task, step_time(jumper->task->steps, 0), 0))
            jumper->stopped = true;
    }
}

static void reduce_branches(void *jumper, struct span stretches) {
    pass_branches(jumper, stretches, false);
}

static void solve_branches(void *jumper, struct span stretches) {
    pass_branches(jumper, stretches, true);
}

static bool take_jump(void *context, const struct jump *jump, const struct stencil *stencil,
                      const struct jump_arrays *arrays, double inflows[2]) {
    struct jumper *jumper = context;
    const struct jump_exchange *exchange = jumper->task->exchange;
    struct span all = {0, span_size(jump->own)};
    jumper->job = (struct jump_job){jump, stencil, *arrays, jumper->job.tables};
    jumper->own = (struct jump_nodes){jumper->own.nodes, all.end, 1, jumper->task->workload->simd};
    jumper->width = min64(WIDEST_BRANCH, jump_widest_branch(exchange));
    while (jumper->width > TILES_TOGETHER &&
           jumper->width * BRANCHES_PER_THREAD * jumper->threads > all.end)
        jumper->width /= 2;
    jumper->is_shared = jumper->threads > 1 && all.end > jumper->width;
    jump_make_tables(jump, stencil, jumper->own.simd, jumper->job.tables);

    parallel_for(jumper->threads, all, jumper->width, reduce_branches, jumper);
    if (jumper->stopped ||
        !jump_tree_solve(jump, stencil->boundaries, jumper->own, jumper->width, exchange, inflows))
        return false;
    parallel_for(jumper->threads, all, jumper->width, solve_branches, jumper);
    return !jumper->stopped;
}

static bool advance(struct host_task *task) {
    if (!task->steps->jump)
        return TILE_KERNEL.advance(task);
    struct jumper jumper = {.task = task};
    lay_out(&jumper, task->workload, task->threads, task->workspace);
    return host_jump(task, jumper.memory, take_jump, &jumper);
}

const struct host_kernel EXPONENTIAL_KERNEL = {workspace_bytes,     advance,
                                               .is_threaded = true, .fills_workspace = true,
                                               .cost = 1,           .overhead = 5e-9};

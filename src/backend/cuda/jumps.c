#include "backend/cuda/jumps.h"

#include "backend/cuda/jump_launch.h"

// The two-ports that one thread joins.
enum { BRANCH = 16 };

static const size_t STRETCH_BYTES = POLES * sizeof(struct chain_node);

static bool has_tables(const struct window *window, const struct jump *jump) {
    return has_uniform_tiles(window->system->stencil.variant, jump->points);
}

// A window counts points as the back end does, and a jump as in the whole domain.
static struct jump_launch describe(const struct engine *engine, const struct window *window,
                                   const struct jump *jump) {
    const void *arrays[ARRAY_COUNT];
    for (int i = 0; i < ARRAY_COUNT; i++)
        arrays[i] = window_coefficients(window, i);
    return (struct jump_launch){
        .jump = *jump,
        .records = window_records(engine, window),
        .members = (int)span_size(window->members),
        .arrays = jump_arrays_of(window_field(window), arrays, window->system->real_bytes,
                                 jump->origin + window->points.first),
        .pitch = span_size(window->points),
        .nodes = window->arrays->nodes,
        .tables = has_tables(window, jump) ? engine->memory.uniform_tables + window->members.first
                                           : NULL};
}

// Each member gets a thread for each pole of so many items, which begin so many tiles apart.
static bool launch(const struct engine *engine, const struct window *window, const void *kernel,
                   struct jump_launch job, int64_t items, int64_t apart) {
    dim3 grid = {(unsigned)divide_up(job.members * items * POLES, JUMP_THREADS), 1, 1};
    job.items = items;
    job.apart = apart;
    return CUDA(engine->backend.error, cudaLaunchKernel(kernel, grid, (dim3){JUMP_THREADS, 1, 1},
                                                        (void *[]){&job}, 0, window->stream));
}

// One pass over the tiles, with the branches of `wide` tiles above them. A uniform slab's first and
// last tile take a launch of their own.
static bool pass_tiles(const struct engine *engine, const struct window *window,
                       struct jump_launch job, int64_t wide, bool solves) {
    const struct system *system = window->system;
    int64_t tiles = span_size(job.jump.own);
    const void *general =
        jump_tiles_kernel((system->stencil.variant & HAS_SOURCE) ? TILES_WITH_SOURCE : PLAIN_TILES,
                          system->real_bytes, solves);
    const void *kernel =
        job.tables ? jump_tiles_kernel(UNIFORM_TILES, system->real_bytes, solves) : general;
    struct jump_launch ends = job;
    ends.wide = 1;
    job.wide = wide;
    int64_t end_count = min64(2, tiles);
    return (!job.tables || solves || launch(engine, window, general, ends, end_count, tiles - 1)) &&
           launch(engine, window, kernel, job, divide_up(tiles, wide) * wide, 1) &&
           (!job.tables || !solves || launch(engine, window, general, ends, end_count, tiles - 1));
}

// One pass of the tiles and the branches up to `widest`: upward, or downward if it `solves`.
static bool run_pass(const struct engine *engine, const struct window *window,
                     const struct jump *jump, int64_t widest, bool solves) {
    struct jump_launch job = describe(engine, window, jump);
    int64_t widths[64] = {min64(WARP_TILES, widest)};
    int levels = 0;
    for (; widths[levels] < widest; levels++)
        widths[levels + 1] = min64(BRANCH * widths[levels], widest);

    bool queued = solves || pass_tiles(engine, window, job, widths[0], false);
    for (int i = 0; queued && i < levels; i++) {
        int level = solves ? levels - 1 - i : i;
        job.narrow = widths[level];
        job.wide = widths[level + 1];
        queued = launch(engine, window, jump_branches_kernel(solves), job,
                        divide_up(span_size(jump->own), job.wide), job.wide);
    }
    return queued && (!solves || pass_tiles(engine, window, job, widths[0], true));
}

bool jump_prepare(const struct engine *engine, const struct window *window,
                  const struct jump *jump) {
    struct jump_launch job = describe(engine, window, jump);
    return !job.tables || launch(engine, window, jump_tables_kernel(), job, 1, 0);
}

bool jump_whole(const struct engine *engine, const struct window *window, const struct jump *jump) {
    struct jump_launch job = describe(engine, window, jump);
    job.narrow = jump->tiles > BRANCH ? WARP_TILES : 1;
    while (job.narrow * BRANCH < jump->tiles)
        job.narrow *= BRANCH;
    return run_pass(engine, window, jump, job.narrow, false) &&
           launch(engine, window, jump_top_kernel(), job, 1, 0) &&
           run_pass(engine, window, jump, job.narrow, true);
}

bool jump_top_nodes(struct engine *engine, const struct jump *jump, int64_t tiles_each,
                    struct jump_nodes *top) {
    int64_t count = divide_up(span_size(jump->own), tiles_each);
    if (!engine->top_nodes)
        engine->top_nodes = cuda_pinned(jump_nodes_bytes(count), engine->arena);
    *top =
        (struct jump_nodes){engine->top_nodes, count, tiles_each, engine->backend.workload->simd};
    return top->nodes;
}

bool jump_reduce(const struct engine *engine, const struct window *window, const struct jump *jump,
                 int64_t tiles_each) {
    return run_pass(engine, window, jump, tiles_each, false);
}

// On the device a two-port lies at the node of its first tile.
static bool copy_top(const struct engine *engine, const struct window *window,
                     struct jump_nodes top, bool to_host) {
    size_t pitch = (top.count > 1 ? (size_t)top.tiles_each : 1) * STRETCH_BYTES;
    struct chain_node *nodes = window->arrays->nodes;
    return CUDA(engine->backend.error,
                cudaMemcpy2DAsync(to_host ? top.nodes : nodes, to_host ? STRETCH_BYTES : pitch,
                                  to_host ? nodes : top.nodes, to_host ? pitch : STRETCH_BYTES,
                                  STRETCH_BYTES, (size_t)top.count, cudaMemcpyDefault,
                                  window->stream));
}

bool jump_fetch(const struct engine *engine, const struct window *window, struct jump_nodes top) {
    return copy_top(engine, window, top, true);
}

bool jump_finish(const struct engine *engine, const struct window *window, const struct jump *jump,
                 struct jump_nodes top) {
    return copy_top(engine, window, top, false) &&
           CUDA(engine->backend.error,
                cudaMemcpyAsync(window->arrays->nodes + span_size(jump->own) * POLES,
                                top.nodes + top.count * POLES, STRETCH_BYTES, cudaMemcpyDefault,
                                window->stream)) &&
           run_pass(engine, window, jump, top.tiles_each, true);
}

bool jump_solve_on_host(const struct engine *engine, const struct jump *jump,
                        struct jump_nodes top) {
    const struct backend *backend = &engine->backend;
    struct flux_integral *on_device = record_at(engine->memory.records, 0)->state.inflows;
    struct flux_integral integrals[2];
    double inflows[2];
    if (!jump_tree_solve(jump, backend->workload->system->stencil.boundaries, top, 1,
                         backend->exchange, inflows) ||
        !engine_copy(engine, integrals, on_device, sizeof integrals))
        return false;
    for (int side = LEFT; side <= RIGHT; side++)
        flux_integral_add(&integrals[side], inflows[side]);
    return engine_copy(engine, on_device, integrals, sizeof integrals);
}

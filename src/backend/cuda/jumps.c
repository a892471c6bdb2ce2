#include "backend/cuda/jumps.h"

#include "backend/cuda/jump_launch.h"

// The two-ports that one thread joins.
enum { BRANCH = 16 };

static const size_t STRETCH_BYTES = POLES * sizeof(struct chain_node);

// A window counts points as the back end does, and a jump as in the whole domain.
static struct jump_launch describe(const struct engine *engine, const struct window *window,
                                   const struct jump *jump) {
    const void *arrays[ARRAY_COUNT];
    for (int i = 0; i < ARRAY_COUNT; i++)
        arrays[i] = window_coefficients(window, i);
    return (struct jump_launch){.jump = *jump,
                                .records = window_records(engine, window),
                                .members = (int)span_size(window->members),
                                .arrays = jump_arrays_of(window_field(window), arrays,
                                                         window->system->real_bytes,
                                                         jump->origin + window->points.first),
                                .pitch = span_size(window->points),
                                .nodes = window->arrays->nodes,
                                .shared = engine->memory.shared_factors};
}

// Each member gets a thread for each pole of so many items.
static bool launch(const struct engine *engine, const struct window *window, int kernel,
                   int64_t items, struct jump_launch *job) {
    dim3 grid = {(unsigned)divide_up(job->members * items * POLES, JUMP_THREADS), 1, 1};
    return CUDA(engine->backend.error,
                cudaLaunchKernel(jump_kernel(kernel), grid, (dim3){JUMP_THREADS, 1, 1},
                                 (void *[]){job}, 0, window->stream));
}

// One pass of the tiles and the branches up to `widest`: upward, or downward if it `solves`.
static bool run_pass(const struct engine *engine, const struct window *window,
                     const struct jump *jump, int64_t widest, bool solves) {
    struct jump_launch job = describe(engine, window, jump);
    int64_t tiles = span_size(jump->own);
    int with_source = !!(window->system->stencil.variant & HAS_SOURCE);
    int64_t widths[64] = {1};
    int levels = 0;
    for (; widths[levels] < widest; levels++)
        widths[levels + 1] = min64(BRANCH * widths[levels], widest);

    bool queued = solves || launch(engine, window, JUMP_REDUCE_TILES + with_source, tiles, &job);
    for (int i = 0; queued && i < levels; i++) {
        int level = solves ? levels - 1 - i : i;
        job.narrow = widths[level];
        job.wide = widths[level + 1];
        queued = launch(engine, window, solves ? JUMP_SOLVE_BRANCHES : JUMP_REDUCE_BRANCHES,
                        divide_up(tiles, job.wide), &job);
    }
    return queued &&
           (!solves || launch(engine, window, JUMP_SOLVE_TILES + with_source, tiles, &job));
}

bool jump_prepare(const struct engine *engine, const struct window *window,
                  const struct jump *jump) {
    struct jump_launch job = describe(engine, window, jump);
    return !job.shared || launch(engine, window, JUMP_SHARE, 1, &job);
}

bool jump_whole(const struct engine *engine, const struct window *window, const struct jump *jump) {
    struct jump_launch job = describe(engine, window, jump);
    for (job.narrow = 1; job.narrow * BRANCH < jump->tiles;)
        job.narrow *= BRANCH;
    return run_pass(engine, window, jump, job.narrow, false) &&
           launch(engine, window, JUMP_SOLVE_TOP, 1, &job) &&
           run_pass(engine, window, jump, job.narrow, true);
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

// The plainest kernel for the exponential method: a jump goes one tile and one pole at a time, on
// one thread. The fast kernels must match it bit for bit.
#include "backend/host_jump.h"
#include "backend/jump_tree.h"

struct reference {
    const struct host_task *task;
    struct chain_node *nodes;
    struct uniform_tables *tables;
    void *memory; // For host_jump().
};

struct tile {
    struct span points;
    int intervals;
    struct row rows[LONGEST_TILE + 1];
    bool is_uniform;
    struct uniform_tile uniform;
};

static size_t lay_out(struct reference *reference, const struct workload *workload, char *base) {
    struct carver carver = {base, 0};
    carve(&carver, 1, REFERENCE_STENCIL_KERNEL.workspace_bytes(workload, 1));
    reference->nodes =
        carve(&carver, 1, jump_nodes_bytes(jump_most_tiles(workload->system->stencil.points)));
    reference->tables = carve(&carver, 1, sizeof *reference->tables);
    reference->memory = carve(&carver, 1, host_jump_bytes(workload));
    return carver.used;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    (void)threads;
    return lay_out(&(struct reference){.task = NULL}, workload, NULL);
}

// Returns the tile's level.
static double load_tile(const struct jump *jump, const struct stencil *stencil,
                        const struct jump_arrays *arrays, int64_t number, struct tile *tile) {
    tile->points = jump_points_of(jump, (struct span){number, number + 1});
    tile->intervals = jump_tile_intervals(jump, number);
    double lowest = INFINITY;
    double highest = -INFINITY;
    for (int64_t point = tile->points.first; point < tile->points.end; point++) {
        double w = load_value(arrays->w, arrays->real_bytes, point - arrays->first);
        lowest = lesser(lowest, w);
        highest = greater(highest, w);
    }
    double level = tile_level(lowest, highest);
    for (int64_t i = 0; i < span_size(tile->points); i++)
        tile->rows[i] = jump_row(jump, stencil, arrays, tile->points.first + i, level);
    tile->is_uniform = is_uniform_tile(jump, stencil->variant, number);
    for (int i = 0; tile->is_uniform && i < LONGEST_TILE; i++)
        tile->uniform.w[i] = jump_values(jump, stencil, arrays, tile->points.first + i).w - level;
    return level;
}

static struct growing_port reduce_tile(const struct tile *tile, scalar pole) {
    struct growing_port port = port_begin(pole, tile->rows[0]);
    for (int i = 1; i < tile->intervals; i++)
        port_extend(&port, pole, tile->rows[i]);
    if (span_size(tile->points) > tile->intervals)
        port_end(&port, pole, tile->rows[tile->intervals]);
    return port;
}

// Adds this pole's term to each point's sum.
static void solve_tile(const struct tile *tile, scalar pole, scalar weight,
                       struct tile_junctions junctions, double *sums) {
    struct eliminated points[LONGEST_TILE] = {0};
    struct thomas thomas = thomas_begin(junctions.y[LEFT], tile->rows[0]);
    for (int i = 1; i < tile->intervals; i++)
        points[i] = thomas_eliminate(&thomas, pole, tile->rows[i]);
    scalar y = junctions.y[RIGHT];
    sums[tile->intervals] += weighted(weight, y);
    for (int i = tile->intervals - 1; i > 0; i--) {
        y = times_plus(points[i].ahead, y, points[i].own);
        sums[i] += weighted(weight, y);
    }
    sums[0] += weighted(weight, junctions.y[LEFT]);
}

static void sum_uniform(const struct uniform_tables *tables, const struct uniform_tile *tile,
                        double *sums) {
    for (int segment = 0; segment < SEGMENT; segment++)
        for (int i = 0; i < POLES; i++) {
            double halves[1][2];
            uniform_points(tables, tile, segment, 1, i, halves);
            sums[segment * SEGMENT + i] = halves[0][0];
            sums[segment * SEGMENT + POLES + i] = halves[0][1];
        }
}

static bool take_jump(void *context, const struct jump *jump, const struct stencil *stencil,
                      const struct jump_arrays *arrays, double inflows[2]) {
    const struct reference *reference = context;
    struct jump_nodes own = {reference->nodes, span_size(jump->own), 1, SIMD_BASELINE};
    struct tile tile = {.intervals = 0};
    jump_make_tables(jump, stencil, own.simd, reference->tables);
    for (int64_t at = 0; at < own.count; at++) {
        double level = load_tile(jump, stencil, arrays, jump->own.first + at, &tile);
        for (int pole = 0; pole < POLES; pole++)
            own.nodes[at * POLES + pole] =
                node_of(tile.is_uniform ? uniform_port(reference->tables, &tile.uniform, pole)
                                        : reduce_tile(&tile, pole_at(jump, pole)),
                        level);
    }
    if (!jump_tree_solve(jump, stencil->boundaries, own, 1, reference->task->exchange, inflows))
        return false;

    for (int64_t at = 0; at < own.count; at++) {
        double level = load_tile(jump, stencil, arrays, jump->own.first + at, &tile);
        double sums[LONGEST_TILE + 1] = {0};
        for (int pole = 0; pole < POLES; pole++) {
            struct tile_junctions junctions =
                tile_junctions(jump_chain(own.nodes, own.count, pole), at);
            if (tile.is_uniform)
                uniform_junctions(reference->tables, &tile.uniform, junctions.y, pole);
            else
                solve_tile(&tile, pole_at(jump, pole), weight_at(jump, pole), junctions, sums);
        }
        if (tile.is_uniform)
            sum_uniform(reference->tables, &tile.uniform, sums);
        for (int64_t point = tile.points.first; point < tile.points.end; point++)
            if (!is_held(jump, stencil, point))
                store_value(arrays->w, arrays->real_bytes, point - arrays->first,
                            jumped_w(sums[point - tile.points.first], level));
        if (!task_report(reference->task, jump->time.low, 0))
            return false;
    }
    return true;
}

static bool advance(struct host_task *task) {
    if (!task->steps->jump)
        return REFERENCE_STENCIL_KERNEL.advance(task);
    struct reference reference = {.task = task};
    lay_out(&reference, task->workload, task->workspace);
    return host_jump(task, reference.memory, take_jump, &reference);
}

const struct host_kernel REFERENCE_EXPONENTIAL_KERNEL = {workspace_bytes, advance, .cost = 10};

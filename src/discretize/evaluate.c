#include "discretize/evaluate.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "discretize/rough.h"
#include "discretize/subdomain.h"

struct pass {
    const struct system *system;
    const struct evaluation *evaluation;
    struct program program;
    struct span nodes; // Or intervals.
    int64_t stride;    // In blocks.
    _Atomic int64_t first_bad;
    atomic_bool lacks_memory;
};

static inline double position(const struct layer *layer, enum place place, int64_t node) {
    if (layer->degree > 1)
        return (place == AT_MIDPOINTS ? layer_sample_position : layer_point_position)(layer, node);
    return place == AT_MIDPOINTS ? interval_midpoint(layer, node) : node_position(layer, node);
}

static double least_allowed(const struct evaluation *evaluation) {
    if (evaluation->bound == ANY_FINITE)
        return -evaluation->largest;
    return evaluation->bound == NOT_NEGATIVE ? 0 : DBL_TRUE_MIN;
}

double control_volume_edge(const void *context, int64_t edge) {
    const struct layer *layer = context;
    return edge > 0 ? nodes_extent(layer, 0, edge - 1).high : layer->left;
}

struct block_means {
    const struct mesh *mesh;
    struct integrand integrand;
    int64_t first;
    double *values;
};

static bool integrate_cell(void *context, int64_t node, struct bounds cell) {
    struct block_means *means = context;
    means->values[node - means->first] =
        integrate(&means->integrand, cell).value * mesh_area(means->mesh, 1) /
        shell_volume(means->mesh->geometry, cell.low, cell.high - cell.low);
    return true;
}

// By Gauss's rule, for the whole block at once. Cells that are too rough for it are then done
// again. The sums count from the middle sample, so a constant keeps its bits.
static void find_means(const struct pass *pass, double *scratch, struct span block,
                       double *values) {
    const struct layer *layer = pass->evaluation->layer;
    const struct mesh *mesh = &pass->system->mesh;
    int count = (int)span_size(block);
    double edges[BLOCK + 1];
    double x[BLOCK] = {0};
    double samples[BLOCK];
    double sums[BLOCK] = {0};
    double volumes[BLOCK] = {0};
    for (int i = 0; i <= count; i++)
        edges[i] = control_volume_edge(layer, block.first + i);
    for (int n = 0; n < GAUSS_POINTS; n++) {
        struct gauss_point point = gauss_point(n % 2 ? (n + 1) / 2 : -n / 2);
        for (int i = 0; i < count; i++)
            x[i] = 0.5 * (edges[i] + edges[i + 1] + (edges[i + 1] - edges[i]) * point.place);
        program_points(&pass->program, scratch,
                       &(struct points){count, x, .values = n == 0 ? values : samples});
        for (int i = 0; i < count; i++) {
            double weight = point.weight * mesh_area(mesh, x[i]);
            sums[i] += n == 0 ? 0 : weight * (samples[i] - values[i]);
            volumes[i] += weight;
        }
    }
    for (int i = 0; i < count; i++)
        values[i] += sums[i] / volumes[i];

    struct program programs[FUNCTION_SOURCE + 1] = {[FUNCTION_SOURCE] = pass->program};
    struct block_means means = {mesh,
                                {&(struct functions){.programs = programs}, FUNCTION_SOURCE,
                                 box_at(0, 0, 0), VARIABLE_X, .power = mesh->geometry},
                                block.first,
                                values};
    visit_rough_cells(&means.integrand, (struct cells){control_volume_edge, layer, block},
                      integrate_cell, &means);
}

static void evaluate_block(struct pass *pass, double *scratch, struct span block) {
    const struct evaluation *evaluation = pass->evaluation;
    const struct layer layer = *evaluation->layer;
    int count = (int)span_size(block);
    double values[BLOCK];
    if (evaluation->place == AROUND_NODES && pass->program.variables) {
        find_means(pass, scratch, block, values);
    } else {
        double x[BLOCK] = {0};
        for (int i = 0; i < (pass->program.variables ? count : 0); i++)
            x[i] = position(&layer, evaluation->place, block.first + i);
        program_points(&pass->program, scratch, &(struct points){count, x, .values = values});
    }
    double least = least_allowed(evaluation);
    int good = 0;
    while (good < count && values[good] >= least && values[good] <= evaluation->largest)
        good++;
    if (good < count)
        atomic_min_index(&pass->first_bad, block.first + good);
    else if (evaluation->consume)
        evaluation->consume(evaluation->context, block.first, count, values);
}

static void evaluate_blocks(void *context, struct span blocks) {
    struct pass *pass = context;
    double *scratch = malloc(program_scratch_bytes(pass->program.registers));
    if (!scratch)
        pass->lacks_memory = true;
    for (int64_t i = blocks.first; scratch && i < blocks.end; i++) {
        struct span block =
            span_piece(pass->nodes, BLOCK, min64(i * pass->stride, (pass->nodes.end - 1) / BLOCK));
        if (block.first < pass->first_bad &&
            subdomain_touches(pass->system,
                              span_shift(block, pass->evaluation->layer->first_point)))
            evaluate_block(pass, scratch, block);
    }
    free(scratch);
}

static bool refuse_value(const struct pass *pass, struct error *error) {
    static const char *const NEEDS[] = {"finite", "finite and not negative", "finite and above 0"};
    const struct evaluation *evaluation = pass->evaluation;
    double x = position(evaluation->layer, evaluation->place, pass->first_bad);
    double value = program_value(&pass->program, x, 0, 0);
    if (evaluation->place == AROUND_NODES && fabs(value) <= evaluation->largest &&
        value >= least_allowed(evaluation))
        return refuse(error, "%s has a mean around x = %g that is not %s. Change the formula",
                      evaluation->quantity.origin, x, NEEDS[evaluation->bound]);
    if (isfinite(value) && fabs(value) > evaluation->largest)
        return refuse(
            error, "%s is %g at x = %g, too large for single precision. Set run.precision = double",
            evaluation->quantity.origin, value, x);
    return refuse(error, "%s is %g at x = %g. Change it so that it is %s everywhere",
                  evaluation->quantity.origin, isnan(value) ? NAN : value, x,
                  NEEDS[evaluation->bound]);
}

bool evaluate_on_layer(struct system *system, const struct evaluation *evaluation) {
    enum { BLOCKS_AT_ONCE = 4096 };
    struct pass pass = {
        system, evaluation,
        .nodes = {0, evaluation->layer->points - (evaluation->place == AT_MIDPOINTS)},
        .first_bad = NO_INDEX};
    if (!program_compile(&system->formulas, evaluation->quantity.formula, NO_FORMULA,
                         &pass.program))
        return false;

    int64_t blocks = divide_up(pass.nodes.end, BLOCK);
    pass.stride = evaluation->block_limit ? divide_up(blocks, evaluation->block_limit) : 1;
    blocks = divide_up(blocks - 1, pass.stride) + 1;
    int threads = threads_for(system->threads, blocks * BLOCK);
    parallel_for(threads, (struct span){0, blocks},
                 min64(divide_up(blocks, threads), BLOCKS_AT_ONCE), evaluate_blocks, &pass);
    if (pass.lacks_memory)
        return out_of_memory(system->arena.error);
    return pass.first_bad == NO_INDEX || refuse_value(&pass, system->arena.error);
}

#include "discretize/evaluate.h"

#include <stdlib.h>

#include "base/parallel.h"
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
    return place == AT_NODES ? node_position(layer, node) : interval_midpoint(layer, node);
}

static double least_allowed(const struct evaluation *evaluation) {
    if (evaluation->bound == ANY_FINITE)
        return -evaluation->largest;
    return evaluation->bound == NOT_NEGATIVE ? 0 : DBL_TRUE_MIN;
}

static void evaluate_block(struct pass *pass, double *scratch, struct span block) {
    const struct evaluation *evaluation = pass->evaluation;
    const struct layer layer = *evaluation->layer;
    int count = (int)span_size(block);
    double x[BLOCK] = {0};
    for (int i = 0; i < (pass->program.variables ? count : 0); i++)
        x[i] = position(&layer, evaluation->place, block.first + i);

    double values[BLOCK];
    program_points(&pass->program, scratch, &(struct points){count, x, .values = values});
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
        .nodes = {0, evaluation->layer->intervals + (evaluation->place == AT_NODES)},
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

#include "accuracy/rescale.h"

// The part of the thickness at a node number that need not be whole.
static double part_at(const struct layer *layer, double node) {
    int64_t whole = min64((int64_t)node, layer->intervals - 1);
    return (node_position(layer, whole) - layer->left +
            (node - (double)whole) * interval_width(layer, whole)) /
           layer->thickness;
}

// The node number at which the new interval around the next probe after `from` begins.
static double next_anchor(const struct problem *problem, const struct layer *layer, double from,
                          double ratio) {
    const struct sampling *sampling = &problem->system.sampling;
    double next = (double)layer->intervals;
    for (const struct probe *probe = sampling->probes;
         probe < sampling->probes + sampling->probe_count; probe++) {
        if (probe->layer != layer)
            continue;
        int64_t interval = probe->weights.point - layer->first_point;
        double within =
            (probe->x - node_position(layer, interval)) / interval_width(layer, interval);
        double anchor = (double)interval + within * (1 - ratio);
        if (anchor >= from + 2 * ratio && anchor <= (double)layer->intervals - 3 * ratio)
            next = fmin(next, anchor);
    }
    return next;
}

static struct layer_grid rescale_layer(struct problem *problem, const struct layer *layer,
                                       double ratio, double rounding) {
    double end = (double)layer->intervals;
    struct layer_grid grid = {.intervals = max64(1, (int64_t)(end / ratio + rounding)),
                              .positions = layer->positions};
    if (next_anchor(problem, layer, 0, ratio) == end)
        return grid;
    double *parts =
        arena_array(&problem->system.arena, (size_t)(2 * grid.intervals + 2), sizeof *parts);
    grid.intervals = 0;
    for (double from = 0; parts && from < end;) {
        double to = next_anchor(problem, layer, from, ratio);
        int64_t count = (int64_t)((to - from) / ratio + rounding);
        for (int64_t i = 1; i <= count; i++)
            parts[++grid.intervals] =
                part_at(layer, from + (to - from) * (double)i / (double)count);
        from = to + ratio;
        if (to < end)
            parts[++grid.intervals] = part_at(layer, from);
        else
            parts[grid.intervals] = 1;
    }
    grid.positions = (struct positions){parts, grid.intervals + 1};
    return grid;
}

const struct layer_grid *rescale_grid(struct problem *problem, double ratio,
                                      struct step_options step_options) {
    const struct mesh *mesh = &problem->system.mesh;
    struct layer_grid *grids =
        arena_array(&problem->system.arena, (size_t)mesh->layer_count, sizeof *grids);
    // An explicit step that is scaled with the grid stays stable only if no interval falls short.
    double rounding = step_options.order == 1 ? 1e-9 : 0.5;
    for (int i = 0; grids && i < mesh->layer_count; i++)
        grids[i] = rescale_layer(problem, &mesh->layers[i], ratio, rounding);
    return grids;
}

#include "discretize/sampling.h"

#include "base/parallel.h"

// A probe on an interface belongs to the layer on its left.
static void place_probe(const struct mesh *mesh, struct probe *probe) {
    const struct layer *layer = mesh->layers;
    double slack = 4e-16 * (fabs(mesh->origin) + fabs(probe->x)) * mesh->layer_count;
    while (layer < boundary_layer(mesh, RIGHT) && probe->x > layer[1].left + slack)
        layer++;

    int64_t low = layer_interval_at(layer, probe->x);
    probe->layer = layer;
    probe->interval = low;
    probe->intervals = (int)min64(2, layer->intervals);
    int64_t first = probe->x < interval_midpoint(layer, low) ? low - 1 : low;
    probe->first_node = max64(0, min64(first, layer->intervals - probe->intervals));
}

static void plan_samples(struct sampling *sampling, const struct mesh *mesh) {
    int64_t *sample = sampling->samples;
    *sample++ = 0;
    *sample++ = 1;
    *sample++ = mesh->points - 1;
    *sample++ = mesh->points - 2;
    for (int i = 0; i < sampling->probe_count; i++) {
        const struct probe *probe = &sampling->probes[i];
        for (int node = 0; node < PROBE_SAMPLES; node++)
            *sample++ =
                node_point(mesh, probe->layer, probe->first_node + min64(node, probe->intervals));
    }
}

static void plan_zones(struct sampling *sampling, const struct mesh *mesh) {
    int64_t summed = 0;
    for (int i = 0; i < mesh->layer_count; i++) {
        const struct layer *layer = &mesh->layers[i];
        int64_t end = min64(layer->first_point + layer->intervals + 1, mesh->points);
        if (i > 0 && layer->partition == layer[-1].partition)
            sampling->zones[sampling->zone_count - 1].points.end = end;
        else
            sampling->zones[sampling->zone_count++] =
                (struct zone){{layer->first_point, end}, summed, layer->partition};
        summed = end;
    }

    // On a periodic domain point 0 also belongs to the last layer.
    const struct layer *last = boundary_layer(mesh, RIGHT);
    if (layer_shares_point(mesh, mesh->layers) && last->partition != mesh->layers->partition)
        sampling->zones[sampling->zone_count++] =
            (struct zone){{0, 1}, mesh->points, last->partition};
}

static void add_slice(struct sampling *sampling, struct slice slice) {
    slice.offset = sampling->sizes[slice.stored];
    sampling->sizes[slice.stored] += slice.count;
    if (slice.count == 0)
        return;
    struct slice *last = sampling->slices + max64(sampling->slice_count - 1, 0);
    if (last->stored == slice.stored && last->scale == slice.scale &&
        last->first + last->count * last->stride == slice.first)
        last->count += slice.count;
    else
        sampling->slices[sampling->slice_count++] = slice;
}

static void plan_slices(struct sampling *sampling, const struct mesh *mesh, int field) {
    enum stored stored = STORED_U + field;
    int64_t before = field * mesh->points;
    int64_t stride = sampling->stride;
    int64_t last = mesh->stored_points - 1;
    for (int i = 0; i < mesh->layer_count; i++) {
        const struct layer *layer = &mesh->layers[i];
        int64_t begin = divide_up(layer->first_stored, stride);
        int64_t end = divide_up(min64(layer->first_stored + layer->stored, last), stride);
        int64_t first = layer->first_point + begin * stride - layer->first_stored;
        add_slice(sampling, (struct slice){stored, before + first, stride, end - begin,
                                           .scale = layer->partition});
    }
    const struct layer *layer = boundary_layer(mesh, RIGHT);
    add_slice(sampling, (struct slice){stored, before + node_point(mesh, layer, layer->stored - 1),
                                       stride, 1, .scale = layer->partition});
}

void sampling_store_w(struct sampling *sampling, const struct mesh *mesh) {
    if (sampling->resumable && sampling->sizes[STORED_W] == 0)
        add_slice(sampling, (struct slice){STORED_W, 0, 1, mesh->points, .scale = 1});
}

// What the fields' rows leave out: one of the two points at each interface, and all after the
// fields.
static void plan_coupled(struct sampling *sampling, const struct mesh *mesh,
                         const struct coupled_layout *layout) {
    for (int i = 0; i < sampling->sample_count; i++)
        sampling->samples[i] = kept_series(layout) + i;
    if (!sampling->resumable)
        return;
    for (int f = 0; f < mesh->field_count; f++)
        for (const struct layer *layer = mesh->layers; layer <= boundary_layer(mesh, RIGHT);
             layer++)
            if (layer->stored == layer->intervals)
                add_slice(sampling,
                          (struct slice){STORED_W,
                                         f * mesh->points + layer->first_point + layer->intervals,
                                         1, 1, .scale = 1});
    int64_t rest = kept_enthalpy(layout, 0);
    add_slice(sampling, (struct slice){STORED_W, rest, 1, kept_size(layout) - rest, .scale = 1});
}

bool sampling_plan(struct sampling *sampling, const struct mesh *mesh,
                   const struct coupled_layout *layout, const struct options *options,
                   struct arena *arena) {
    const struct output_options *output = &options->output;
    int64_t last = mesh->stored_points - 1;
    sampling->stride = output->stores_field ? min64(output->stride, last) : last;
    sampling->positions = divide_up(last, sampling->stride) + 1;
    sampling->value_bytes = output->value_bytes;
    sampling->resumable =
        output->stores_field && sampling->stride == 1 && output->value_bytes >= options->real_bytes;
    sampling->sample_count = layout ? (int)(kept_size(layout) - kept_series(layout))
                                    : 2 * BOUNDARY_SAMPLES + PROBE_SAMPLES * sampling->probe_count;
    sampling->samples = arena_array(arena, (size_t)sampling->sample_count, sizeof(int64_t));
    sampling->zones = arena_array(arena, (size_t)max_zones(mesh), sizeof(struct zone));
    sampling->slices = arena_array(arena, (size_t)max_slices(mesh), sizeof(struct slice));
    if (failed(arena->error))
        return false;

    for (int i = 0; i < sampling->probe_count; i++)
        place_probe(mesh, &sampling->probes[i]);
    for (int f = 0; output->stores_field && f < mesh->field_count; f++)
        plan_slices(sampling, mesh, f);
    if (layout) {
        plan_coupled(sampling, mesh, layout);
        return true;
    }
    plan_samples(sampling, mesh);
    plan_zones(sampling, mesh);
    if (sampling_is_scaled(sampling)) // (w * p) / p is not always w.
        sampling_store_w(sampling, mesh);
    return true;
}

void reductions_merge(const struct sampling *sampling, struct reductions *whole,
                      const struct reductions *part) {
    whole->summary = summary_merge(whole->summary, part->summary);
    whole->inflows[LEFT] += part->inflows[LEFT];
    whole->inflows[RIGHT] += part->inflows[RIGHT];
    if (fault_precedes(&part->fault, &whole->fault))
        whole->fault = part->fault;
    for (int i = 0; i < sampling->sample_count; i++)
        reductions_samples(whole)[i] += reductions_samples(part)[i];
}

// A long zone is summed in blocks, then in stripes of blocks, so that rounding grows slowly.
static struct summary summarise_zone(struct field_view field, const struct zone *zone,
                                     struct span points, int threads) {
    enum { STRIPES = 64 };
    if (span_size(points) <= SEQUENTIAL_POINTS)
        return summarise(field, zone, points, 1);

    struct summary stripes[STRIPES];
#pragma omp parallel for num_threads(threads_for(threads, span_size(points)))
    for (int i = 0; i < STRIPES; i++) {
        struct span stripe = span_piece(points, divide_up(span_size(points), STRIPES), i);
        struct summary summary = summary_empty();
        for (int64_t block = 0; block * SEQUENTIAL_POINTS < span_size(stripe); block++)
            summary = summary_merge(
                summary, summarise(field, zone, span_piece(stripe, SEQUENTIAL_POINTS, block), 1));
        stripes[i] = summary;
    }
    for (int i = 1; i < STRIPES; i++)
        stripes[0] = summary_merge(stripes[0], stripes[i]);
    return stripes[0];
}

struct summary sampling_summarise(const struct sampling *sampling, struct field_view field,
                                  struct span owned, int threads) {
    struct summary summary = summary_empty();
    for (const struct zone *zone = sampling->zones; zone < sampling->zones + sampling->zone_count;
         zone++)
        summary = summary_merge(
            summary, summarise_zone(field, zone, span_overlap(zone->points, owned), threads));
    return summary;
}

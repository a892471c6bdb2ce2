#include "discretize/sampling.h"

#include "base/parallel.h"

// Fluxes are known at the intervals' midpoints and at the ends. The flux has a kink at an
// interface, so beside one the line through the layer's own two nearest midpoints is extended.
static void weigh_flows(const struct mesh *mesh, struct probe *probe, int64_t own_interval) {
    const struct layer *layer = probe->layer;
    int64_t intervals[] = {probe->first_node, min64(probe->first_node + 1, layer->intervals - 1)};
    if (!layer_before(mesh, layer) && probe->x < interval_midpoint(layer, 0))
        intervals[1] = -1;
    else if (!layer_after(mesh, layer) && probe->x > interval_midpoint(layer, layer->intervals - 1))
        intervals[0] = layer->intervals;
    double x[2];
    for (int n = 0; n < 2; n++) {
        bool is_end = intervals[n] < 0 || intervals[n] == layer->intervals;
        x[n] = is_end ? node_position(layer, max64(intervals[n], 0))
                      : interval_midpoint(layer, intervals[n]);
        probe->weights.intervals[n] = (int)(intervals[n] - own_interval);
    }
    double part = x[0] == x[1] ? 0 : (probe->x - x[0]) / (x[1] - x[0]);
    for (int n = 0; n < 2; n++)
        probe->weights.weights[n] =
            mesh_area(mesh, x[n]) > 0 ? (n ? part : 1 - part) / mesh_area(mesh, x[n]) : 0;
}

// The flux jumps slightly from one element to the next, and probes often lie just there. So an
// element reaches this part of its width beyond its right edge. A parameter that moves the probe a
// little then moves the flux a little.
static const double ELEMENT_OVERLAP = 1e-3;

// The flux is the polynomial through its samples at Gauss's points. On an end it is that end's.
static void place_in_element(const struct mesh *mesh, struct probe *probe, int64_t number) {
    const struct layer *layer = probe->layer;
    int degree = layer->degree;
    struct element element = layer_element(layer, max64(number - 1, 0));
    bool overlaps = number > 0 && probe->x < element.left + (1 + ELEMENT_OVERLAP) * element.width &&
                    probe->x < mesh_boundary(mesh, RIGHT);
    number -= overlaps;
    element = layer_element(layer, number);
    struct probe_weights *weights = &probe->weights;
    *weights = (struct probe_weights){
        layer->first_point + number * (degree + 1),
        .part = fmin(fmax((probe->x - element.left) / element.width, 0), overlaps ? INFINITY : 1)};
    for (int j = 0; j <= degree; j++)
        weights->of_nodes[j] = lagrange_weight(element.rule->nodes, degree + 1, j, weights->part);
    for (int side = LEFT; side <= RIGHT && !mesh->periodic; side++) {
        double area = mesh_area(mesh, probe->x);
        if (probe->x != mesh_boundary(mesh, side))
            continue;
        weights->of_flows[side == LEFT ? 0 : degree + 1] = area > 0 ? 1 / area : 0;
        return;
    }
    for (int q = 0; q < degree; q++) {
        double part = lagrange_weight(element.rule->gauss, degree, q, weights->part) /
                      mesh_area(mesh, element.left + *element.rule->gauss[q] * element.width);
        for (int i = 0; i < degree; i++)
            weights->of_flows[i + 1] += part * sample_weight(element.rule, degree, q, i);
    }
}

// A probe on an interface belongs to the layer on its left.
static void place_probe(const struct mesh *mesh, struct probe *probe) {
    const struct layer *layer = mesh->layers;
    double slack = 4e-16 * (fabs(mesh->origin) + fabs(probe->x)) * mesh->layer_count;
    while (layer < boundary_layer(mesh, RIGHT) && probe->x > layer[1].left + slack)
        layer++;

    int64_t interval = layer_interval_at(layer, probe->x);
    int64_t first = probe->x < interval_midpoint(layer, interval) ? interval - 1 : interval;
    double behind = node_position(layer, interval);
    double part = (probe->x - behind) / (node_position(layer, interval + 1) - behind);
    probe->layer = layer;
    if (layer->degree > 1) {
        place_in_element(mesh, probe, interval / layer->per_element);
        return;
    }
    probe->first_node = max64(0, min64(first, layer->intervals - 2));
    probe->weights =
        (struct probe_weights){layer->first_point + interval, .part = fmin(fmax(part, 0), 1)};
    weigh_flows(mesh, probe, interval);
}

// It has the value of the last point before the front, and no flux.
static void place_on_front(const struct mesh *mesh, struct probe *probe) {
    const struct layer *layer = probe->layer = &mesh->layers[probe->front - 1];
    probe->weights =
        (struct probe_weights){layer->first_point + layer->points - 1 - layer->degree, .part = 1};
    probe->weights.of_nodes[layer->degree] = 1;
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
            *sample++ = node_point(mesh, probe->layer,
                                   min64(probe->first_node + node, probe->layer->intervals));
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

static void plan_slices(struct sampling *sampling, const struct mesh *mesh) {
    int64_t stride = sampling->stride;
    int64_t last = mesh->stored_points - 1;
    for (int i = 0; i < mesh->layer_count; i++) {
        const struct layer *layer = &mesh->layers[i];
        int64_t begin = divide_up(layer->first_stored, stride);
        int64_t end = divide_up(min64(layer->first_stored + layer->stored, last), stride);
        int64_t first = layer->first_point + begin * stride - layer->first_stored;
        add_slice(sampling,
                  (struct slice){STORED_U, first, stride, end - begin, .scale = layer->partition});
    }
    const struct layer *layer = boundary_layer(mesh, RIGHT);
    add_slice(sampling, (struct slice){STORED_U, node_point(mesh, layer, layer->stored - 1), stride,
                                       1, .scale = layer->partition});
}

void sampling_store_w(struct sampling *sampling, const struct mesh *mesh) {
    if (sampling->holds_field && sampling->sizes[STORED_W] == 0)
        add_slice(sampling, (struct slice){STORED_W, 0, 1, mesh->points, .scale = 1});
}

// What is stored, and what any series of the config may be made from.
static bool is_wanted(const struct model *model, const struct output_options *output, int series) {
    bool is_watched = false;
    for (int i = 0; i < input_count(model); i++)
        is_watched |= input_series(model, i) == series;
    return is_watched || output_keeps(output, series);
}

static void plan_report(struct sampling *sampling, const struct model *model,
                        const struct output_options *output) {
    int numbers = model->state_count + model->symbols.measure_count;
    for (int f = 0; f < model->field_count; f++) {
        unsigned wanted = 0;
        for (int series = 0; series < SERIES_STEPS; series++)
            wanted |= (unsigned)is_wanted(model, output, field_series(model, f, series)) << series;
        sampling->contents.wanted[f] = (unsigned char)wanted;
        numbers += reported_before(wanted, series_per_field(sampling->probe_count));
    }
    numbers = (int)max64(numbers, DOUBLES_IN(struct fault)) + event_count(model);
    sampling->reductions_bytes = sizeof(struct report) + (size_t)numbers * sizeof(double);
}

bool sampling_plan(struct sampling *sampling, const struct mesh *mesh, const struct model *model,
                   const struct options *options, struct arena *arena) {
    const struct output_options *output = &options->output;
    int64_t last = mesh->stored_points - 1;
    sampling->stride = output->stores_field ? min64(output->stride, last) : last;
    sampling->positions = divide_up(last, sampling->stride) + 1;
    sampling->value_bytes = output->value_bytes;
    sampling->holds_field = output->stores_field && !output->kept && mesh->degree == 1 &&
                            sampling->stride == 1 && output->value_bytes >= options->real_bytes &&
                            !model->moves && model->stage_count == 0 && !model_has_tallies(model);
    for (int i = 0; i < sampling->probe_count; i++)
        (sampling->probes[i].front > 0 ? place_on_front : place_probe)(mesh, &sampling->probes[i]);
    sampling->contents.has_roughness = model_is_sweep(model) && options->verifies;
    if (mesh->has_joints) {
        plan_report(sampling, model, output);
        for (int f = 0; output->stores_field && f < mesh->field_count; f++)
            sampling->sizes[STORED_U + f] =
                output_keeps(output, model->series_count + f) ? sampling->positions : 0;
        return true;
    }

    sampling->sample_count = 2 * BOUNDARY_SAMPLES + PROBE_SAMPLES * sampling->probe_count;
    sampling->reductions_bytes =
        sizeof(struct reductions) + (size_t)sampling->sample_count * sizeof(double);
    sampling->samples = arena_array(arena, (size_t)sampling->sample_count, sizeof(int64_t));
    sampling->zones = arena_array(arena, (size_t)max_zones(mesh), sizeof(struct zone));
    sampling->slices = arena_array(arena, (size_t)max_slices(mesh), sizeof(struct slice));
    if (failed(arena->error))
        return false;
    if (output->stores_field)
        plan_slices(sampling, mesh);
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

enum { STRIPES = 64 };

struct stripes {
    struct field_view field;
    const struct zone *zone;
    struct span points;
    struct summary summaries[STRIPES];
};

static void summarise_stripes(void *context, struct span some) {
    struct stripes *stripes = context;
    for (int64_t i = some.first; i < some.end; i++) {
        struct span stripe =
            span_piece(stripes->points, divide_up(span_size(stripes->points), STRIPES), i);
        struct summary summary = summary_empty();
        for (int64_t block = 0; block * SEQUENTIAL_POINTS < span_size(stripe); block++)
            summary =
                summary_merge(summary, summarise(stripes->field, stripes->zone,
                                                 span_piece(stripe, SEQUENTIAL_POINTS, block), 1));
        stripes->summaries[i] = summary;
    }
}

// A long zone is summed in blocks, then in stripes of blocks, so that rounding grows slowly.
static struct summary summarise_zone(struct field_view field, const struct zone *zone,
                                     struct span points, int threads) {
    if (span_size(points) <= SEQUENTIAL_POINTS)
        return summarise(field, zone, points, 1);

    struct stripes stripes = {field, zone, .points = points};
    parallel_for(threads_for(threads, span_size(points)), (struct span){0, STRIPES}, 1,
                 summarise_stripes, &stripes);
    for (int i = 1; i < STRIPES; i++)
        stripes.summaries[0] = summary_merge(stripes.summaries[0], stripes.summaries[i]);
    return stripes.summaries[0];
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

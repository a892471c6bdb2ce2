#include "model/sampling.h"

int64_t sampling_stored(const struct sampling *sampling, const struct body *body, int64_t entry) {
    return least(entry * sampling->stride, body->stored_points - 1);
}

static void add_segment(struct sampling *sampling, struct segment segment) {
    segment.offset = sampling->row_size;
    sampling->row_size += segment.count;
    if (segment.count == 0)
        return;
    struct segment *last = sampling->segments + sampling->segment_count - 1;
    if (sampling->segment_count > 0 && last->scale == segment.scale &&
        last->stride == segment.stride && last->first + last->count * last->stride == segment.first)
        last->count += segment.count;
    else
        sampling->segments[sampling->segment_count++] = segment;
}

static void plan_segments(struct sampling *sampling, const struct body *body) {
    int64_t stride = sampling->stride;
    int64_t last = body->stored_points - 1;
    for (int i = 0; i < body->layer_count; i++) {
        const struct layer *layer = &body->layers[i];
        int64_t begin = divide_up(layer->first_stored, stride);
        int64_t end = divide_up(least(layer->first_stored + layer->stored, last), stride);
        int64_t first = layer->first_point + begin * stride - layer->first_stored;
        add_segment(sampling, (struct segment){first, stride, end - begin, 0, layer->partition});
    }
    const struct layer *layer = end_layer(body, RIGHT);
    add_segment(sampling, (struct segment){node_point(body, layer, layer->stored - 1), stride, 1, 0,
                                           layer->partition});
}

static void plan_zones(struct sampling *sampling, const struct body *body) {
    int64_t summed = 0;
    for (int i = 0; i < body->layer_count; i++) {
        const struct layer *layer = &body->layers[i];
        int64_t end = least(layer->first_point + layer->intervals + 1, body->points);
        if (i > 0 && layer->partition == layer[-1].partition)
            sampling->zones[sampling->zone_count - 1].points.end = end;
        else
            sampling->zones[sampling->zone_count++] =
                (struct zone){{layer->first_point, end}, summed, layer->partition};
        summed = end;
    }
    const struct layer *last = end_layer(body, RIGHT);
    if (layer_shares_point(body, body->layers) && last->partition != body->layers->partition)
        sampling->zones[sampling->zone_count++] = (struct zone){{0, 1}, 1, last->partition};
}

void sampling_keep_state(struct sampling *sampling, const struct body *body) {
    if (sampling->resumable && sampling->row_size == sampling->columns)
        add_segment(sampling, (struct segment){0, 1, body->points, 0, 1});
}

bool sampling_plan(struct sampling *sampling, const struct body *body, int64_t stride,
                   bool stores_field, int value_bytes, int real_bytes, struct arena *arena) {
    int64_t last = body->stored_points - 1;
    *sampling = (struct sampling){
        .stride = stores_field ? least(stride, last) : last,
        .value_bytes = value_bytes,
        .segments = arena_array(arena, (size_t)body->layer_count + 2, sizeof(struct segment)),
        .zones = arena_array(arena, (size_t)body->layer_count + 1, sizeof(struct zone))};
    if (!sampling->segments || !sampling->zones)
        return false;
    sampling->positions = divide_up(last, sampling->stride) + 1;
    plan_zones(sampling, body);
    if (!stores_field)
        return true;
    plan_segments(sampling, body);
    sampling->columns = sampling->row_size;
    sampling->resumable = sampling->stride == 1 && value_bytes >= real_bytes;
    // (w * partition) / partition is not always w.
    if (sampling->zone_count > 1 || sampling->zones->scale != 1)
        sampling_keep_state(sampling, body);
    return true;
}

void sampling_scales(const struct sampling *sampling, double *scales) {
    for (const struct zone *zone = sampling->zones; zone < sampling->zones + sampling->zone_count;
         zone++)
        for (int64_t point = zone->first_summed; point < zone->points.end; point++)
            scales[point] = zone->scale;
}

void measurement_merge(const struct sampling *sampling, struct measurement *whole,
                       const struct measurement *part) {
    whole->summary = summary_merge(whole->summary, part->summary);
    whole->inflow[LEFT] += part->inflow[LEFT];
    whole->inflow[RIGHT] += part->inflow[RIGHT];
    if (fault_precedes(&part->fault, &whole->fault))
        whole->fault = part->fault;
    for (int i = 0; i < sampling->watched_count; i++)
        measurement_watched(whole)[i] += measurement_watched(part)[i];
}

#include "model/body.h"

#include <float.h>

const struct layer *layer_before(const struct body *body, const struct layer *layer) {
    if (layer > body->layers)
        return layer - 1;
    return body->periodic ? end_layer(body, RIGHT) : NULL;
}

const struct layer *layer_after(const struct body *body, const struct layer *layer) {
    if (layer < end_layer(body, RIGHT))
        return layer + 1;
    return body->periodic ? body->layers : NULL;
}

bool layer_shares_point(const struct body *body, const struct layer *layer) {
    return layer && layer_before(body, layer) && layer->resistance == 0;
}

static bool shares_stored_point(const struct body *body, const struct layer *layer) {
    return layer_shares_point(body, layer) &&
           layer_before(body, layer)->partition == layer->partition;
}

static bool check_resolution(const struct layer *layer, struct error *error) {
    double finest = fmin(interval_width(layer, 0), interval_width(layer, layer->intervals - 1));
    double reach = fmax(fabs(layer->left), fabs(layer->left + layer->thickness));
    if (finest > 16 * DBL_EPSILON * reach && finest > 1e-100 && reach < 1e100)
        return true;
    return refuse(error,
                  "the grid has an interval of %g near x = %g, which double precision cannot "
                  "resolve. Use fewer points, a milder grading, other units or an origin nearer 0",
                  finest, reach);
}

bool body_number(struct body *body, struct error *error) {
    double left = body->origin;
    body->points = 0;
    body->stored_points = 0;
    for (int i = 0; i < body->layer_count; i++) {
        struct layer *layer = &body->layers[i];
        const struct layer *next = layer_after(body, layer);
        layer->left = left;
        layer->first_point = body->points;
        layer->first_stored = body->stored_points;
        layer->stored = layer->intervals + !shares_stored_point(body, next);
        body->points += layer->intervals + !layer_shares_point(body, next);
        body->stored_points += layer->stored;
        left += layer->thickness;
        if (!check_resolution(layer, error))
            return false;
    }
    return body->points >= 2 || refuse(error, "a ring needs at least 2 points. Use a smaller dx");
}

// The logarithm of each interval over the one before.
static double growth(const struct layer *layer) {
    return log(layer->grading) / (double)(layer->intervals - 1);
}

double node_position(const struct layer *layer, int64_t node) {
    if (node == layer->intervals)
        return layer->left + layer->thickness;
    if (layer->grading == 1)
        return layer->left + (double)node * layer->spacing;
    double rate = growth(layer);
    return layer->left +
           layer->thickness * (expm1((double)node * rate) / expm1((double)layer->intervals * rate));
}

double interval_width(const struct layer *layer, int64_t interval) {
    if (layer->grading == 1)
        return layer->spacing;
    double rate = growth(layer);
    return layer->thickness * exp((double)interval * rate) *
           (expm1(rate) / expm1((double)layer->intervals * rate));
}

double interval_middle(const struct layer *layer, int64_t interval) {
    return node_position(layer, interval) + 0.5 * interval_width(layer, interval);
}

int64_t node_point(const struct body *body, const struct layer *layer, int64_t node) {
    return wrap_point(layer->first_point + node, body->points);
}

double body_area(const struct body *body, double x) {
    if (body->geometry == SLAB)
        return 1;
    return body->geometry == CYLINDER ? 2 * M_PI * x : 4 * M_PI * x * x;
}

// Simpson's rule is exact here, and unlike a difference of cubes it does not cancel.
static double shell_volume(const struct body *body, double inner, double width) {
    if (body->geometry == SLAB)
        return width;
    return width / 6 *
           (body_area(body, inner) + 4 * body_area(body, inner + 0.5 * width) +
            body_area(body, inner + width));
}

double node_volume(const struct body *body, const struct layer *layer, int64_t node) {
    double behind = node > 0 ? 0.5 * interval_width(layer, node - 1) : 0;
    double ahead = node < layer->intervals ? 0.5 * interval_width(layer, node) : 0;
    return shell_volume(body, node_position(layer, node) - behind, behind + ahead);
}

double body_volume(const struct body *body) {
    double volume = 0;
    for (int i = 0; i < body->layer_count; i++)
        volume += shell_volume(body, body->layers[i].left, body->layers[i].thickness);
    return volume;
}

const struct layer *end_layer(const struct body *body, enum side side) {
    return &body->layers[side == LEFT ? 0 : body->layer_count - 1];
}

double body_end(const struct body *body, enum side side) {
    const struct layer *layer = end_layer(body, side);
    return node_position(layer, side == LEFT ? 0 : layer->intervals);
}

double point_position(const struct body *body, int64_t point) {
    const struct layer *layer = end_layer(body, RIGHT);
    while (layer->first_point > point)
        layer--;
    return node_position(layer, point - layer->first_point);
}

double stored_position(const struct body *body, int64_t stored) {
    const struct layer *layer = end_layer(body, RIGHT);
    while (layer->first_stored > stored)
        layer--;
    double x = node_position(layer, stored - layer->first_stored);
    bool after_jump =
        stored == layer->first_stored && layer > body->layers && !shares_stored_point(body, layer);
    return after_jump ? nextafter(x, INFINITY) : x;
}

#include "model/readings.h"

#include <stdio.h>

#include "model/balance.h"
#include "model/stability.h"

// Watched first are each end's point and its neighbour, then three nodes for each probe.
enum { END_WATCHES = 2, PROBE_WATCHES = 3 };

// Bisects for the interval that holds x. A probe on a joint belongs to the layer on its left.
static void place_probe(const struct body *body, struct probe *probe) {
    const struct layer *layer = body->layers;
    double slack = 4e-16 * (fabs(body->origin) + fabs(probe->x)) * body->layer_count;
    while (layer < end_layer(body, RIGHT) && probe->x > layer[1].left + slack)
        layer++;
    int64_t low = 0;
    for (int64_t high = layer->intervals; high - low > 1;) {
        int64_t middle = (low + high) / 2;
        if (node_position(layer, middle) <= probe->x)
            low = middle;
        else
            high = middle;
    }
    probe->layer = layer;
    probe->interval = low;
    probe->intervals = (int)least(2, layer->intervals);
    int64_t first = probe->x < interval_middle(layer, low) ? low - 1 : low;
    probe->first_node = greatest(0, least(first, layer->intervals - probe->intervals));
}

bool readings_plan(struct problem *problem) {
    struct sampling *sampling = &problem->sampling;
    const struct output_settings *output = &problem->output;
    if (!sampling_plan(sampling, &problem->body, output->stride, output->stores_field,
                       output->value_bytes, problem->real_bytes, problem->arena))
        return false;
    if (problem->ensemble.keeps_state)
        sampling_keep_state(sampling, &problem->body);
    sampling->watched_count = 2 * END_WATCHES + PROBE_WATCHES * problem->probe_count;
    int64_t *watched =
        arena_array(problem->arena, (size_t)sampling->watched_count, sizeof *watched);
    if (!watched)
        return false;
    sampling->watched = watched;
    *watched++ = 0;
    *watched++ = 1;
    *watched++ = problem->body.points - 1;
    *watched++ = problem->body.points - 2;
    for (int i = 0; i < problem->probe_count; i++) {
        struct probe *probe = &problem->probes[i];
        place_probe(&problem->body, probe);
        for (int node = 0; node < PROBE_WATCHES; node++)
            *watched++ = node_point(&problem->body, probe->layer,
                                    probe->first_node + least(node, probe->intervals));
    }
    return true;
}

int readings_count(const struct problem *problem) {
    return READING_PROBES + 2 * problem->probe_count;
}

bool reading_is_u(int reading) {
    return reading <= READING_MEAN ||
           (reading >= READING_PROBES && (reading - READING_PROBES) % 2 == 0);
}

const char *reading_name(const struct problem *problem, int reading, char *name) {
    static const char *const NAMES[READING_PROBES] = {
        "min",         "max",          "mean",
        "total",       "inflow_left",  "inflow_right",
        "uptake_left", "uptake_right", "restart/next_step",
        "restart/low", "restart/high", "restart/steps"};
    if (reading < READING_NEXT_STEP)
        return NAMES[reading];
    if (reading < READING_PROBES)
        return problem->method == METHOD_IMPLICIT ? NAMES[reading] : NULL;
    snprintf(name, READING_NAME_BYTES, "%s_%s", reading_is_u(reading) ? "u" : "flux",
             problem->probes[(reading - READING_PROBES) / 2].name);
    return name;
}

// `w` holds the end's point, then its neighbour.
static double inflow(const struct problem *problem, enum side side, const double *w, double t) {
    if (problem->chain.ends[side].kind != END_HELD)
        return balance_end(problem, LAW_LEFT + (int)side, w[0], t);
    int64_t point = end_point(problem, side);
    double conductance = balance_conductance(problem, side == LEFT ? 0 : point - 1, w[0], w[1], t);
    double storing =
        balance_capacity(problem, point) * program_value(&problem->held_drift[side], 0, 0, t);
    double flow =
        conductance * (w[0] - w[1]) + storing - balance_source(problem, LAW_SOURCE, point, w[0], t);
    return flow / body_area(&problem->body, body_end(&problem->body, side));
}

static void read_end(const struct problem *problem, const struct measurement *measurement,
                     enum side side, double t, struct history *history, double *values) {
    const double *w = measurement_watched(measurement) + (size_t)side * END_WATCHES;
    double gained = measurement->inflow[side] * problem->flow_unit * problem->whole_step;
    if (problem->chain.ends[side].kind == END_HELD)
        gained +=
            balance_capacity(problem, end_point(problem, side)) * (w[0] - history->end_w[side]);
    history->uptake[side] += gained;
    history->end_w[side] = w[0];
    values[READING_INFLOW + side] = inflow(problem, side, w, t);
    values[READING_UPTAKE + side] = history->uptake[side];
}

struct sample {
    double x, value;
};

// Exact at both samples.
static double on_line(struct sample a, struct sample b, double x) {
    if (a.x == b.x)
        return a.value;
    double part = (x - a.x) / (b.x - a.x);
    double rise = b.value - a.value;
    return part < 0.5 ? a.value + part * rise : b.value - (1 - part) * rise;
}

static struct sample interval_flux(const struct problem *problem, const struct probe *probe,
                                   const double *w, int which, double t) {
    int64_t interval = probe->first_node + which;
    double x = interval_middle(probe->layer, interval);
    double conductance = balance_conductance(problem, probe->layer->first_point + interval,
                                             w[which], w[which + 1], t);
    return (struct sample){x,
                           conductance * (w[which] - w[which + 1]) / body_area(&problem->body, x)};
}

// Fluxes are known at the intervals' middles and at the ends. Beside a joint the line through the
// layer's own two nearest is extended, since the flux has a kink there.
static double probe_flux(const struct problem *problem, const struct probe *probe, const double *w,
                         double t, const double *values) {
    const struct body *body = &problem->body;
    struct sample near = interval_flux(problem, probe, w, 0, t);
    struct sample far = interval_flux(problem, probe, w, probe->intervals - 1, t);
    if (!layer_before(body, probe->layer) && probe->x < interval_middle(probe->layer, 0))
        return on_line((struct sample){body_end(body, LEFT), values[READING_INFLOW + LEFT]}, near,
                       probe->x);
    if (!layer_after(body, probe->layer) &&
        probe->x > interval_middle(probe->layer, probe->layer->intervals - 1))
        return on_line(far, (struct sample){body_end(body, RIGHT), -values[READING_INFLOW + RIGHT]},
                       probe->x);
    return on_line(near, far, probe->x);
}

static double probe_value(const struct probe *probe, const double *w) {
    const struct layer *layer = probe->layer;
    w += probe->interval - probe->first_node;
    struct sample behind = {node_position(layer, probe->interval), layer->partition * w[0]};
    struct sample ahead = {node_position(layer, probe->interval + 1), layer->partition * w[1]};
    return on_line(behind, ahead, fmin(fmax(probe->x, behind.x), ahead.x));
}

static void readings_of_summary(const struct problem *problem, struct summary summary,
                                double left_w, double right_w, double *values) {
    const struct layer *layer = problem->body.layers;
    if (!(problem->chain.form & FORM_TABLES)) {
        double sum = summary.total - (problem->body.periodic ? 0 : 0.5 * (left_w + right_w));
        summary.total =
            sum * layer->spacing * formula_value(&problem->forest, layer->capacity.formula);
        values[READING_MEAN] = sum / (double)layer->intervals;
    } else {
        values[READING_MEAN] = summary.mean / body_volume(&problem->body);
    }
    values[READING_MIN] = summary.min;
    values[READING_MAX] = summary.max;
    values[READING_TOTAL] = summary.total;
}

bool readings_match(const struct problem *problem, struct summary summary, const double *stored) {
    double values[READING_PROBES];
    readings_of_summary(problem, summary, field_value(problem, problem->field, 0),
                        field_value(problem, problem->field, end_point(problem, RIGHT)), values);
    double size = fmax(fabs(stored[READING_MIN]), fabs(stored[READING_MAX]));
    return values[READING_MIN] == stored[READING_MIN] &&
           values[READING_MAX] == stored[READING_MAX] &&
           fabs(values[READING_MEAN] - stored[READING_MEAN]) <= 1e-10 * size + 1e-300;
}

bool readings_take(const struct problem *problem, const struct measurement *measurement,
                   double earlier, double t, struct history *history, double *values,
                   struct error *error) {
    if (measurement->fault.kind != FAULT_NONE)
        return stability_explain(problem, &measurement->fault, error);
    if (measurement->summary.broken != NO_POINT)
        return fail(error,
                    "u stopped being finite between t = %.9g and t = %.9g; at that time the first "
                    "such point is x = %g. Check the sources, the ends and the size of the values",
                    earlier, t, point_position(&problem->body, measurement->summary.broken));
    double largest = fmax(-measurement->summary.min, measurement->summary.max);
    if (problem->sampling.columns && problem->sampling.value_bytes == sizeof(float) &&
        isinf((float)largest))
        return fail(error,
                    "u reached %g at t = %.9g, too large to store in single precision. Set "
                    "output.precision = double",
                    largest, t);
    const double *w = measurement_watched(measurement);
    readings_of_summary(problem, measurement->summary, w[0], w[END_WATCHES], values);
    read_end(problem, measurement, LEFT, t, history, values);
    read_end(problem, measurement, RIGHT, t, history, values);
    values[READING_NEXT_STEP] = measurement->controller.next_step;
    values[READING_LOW] = measurement->controller.low;
    values[READING_HIGH] = measurement->controller.high;
    values[READING_STEPS] = measurement->controller.steps;
    w += (size_t)2 * END_WATCHES;
    for (int i = 0; i < problem->probe_count; i++, w += PROBE_WATCHES) {
        values[READING_PROBES + 2 * i] = probe_value(&problem->probes[i], w);
        values[READING_PROBES + 2 * i + 1] = probe_flux(problem, &problem->probes[i], w, t, values);
    }
    return true;
}

#include "model/initial.h"

#include <float.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "model/balance.h"
#include "model/stretch.h"
#include "model/survey.h"

enum { SPOT_CHECK_BLOCKS = 1 << 14, READ_VALUES = 1 << 20 };

// Each thread's range has a cache line to itself.
struct range {
    _Alignas(64) double lowest;
    double highest;
};

struct filling {
    struct problem *problem;
    const struct layer *layer;
    double faces[2]; // u at the layer's first and last node.
    struct range *ranges;
};

static double largest_value(const struct problem *problem) {
    return problem->real_bytes == sizeof(float) ? FLT_MAX : DBL_MAX;
}

// The last node of a plain ring is the first one again, and its formula need not hold there.
static struct layer surveyed_part(const struct body *body, const struct layer *layer) {
    struct layer part = *layer;
    if (body->layer_count == 1 && layer_shares_point(body, layer) && layer->grading == 1) {
        part.intervals--;
        part.thickness = (double)part.intervals * part.spacing;
    }
    return part;
}

static bool survey_initial(struct filling *filling, int64_t block_limit, survey_visitor *visit) {
    const struct problem *problem = filling->problem;
    struct layer part = surveyed_part(&problem->body, filling->layer);
    struct survey survey = {&part,       part.initial, AT_NODES, ANY_FINITE, largest_value(problem),
                            block_limit, visit,        filling};
    return survey_layer(problem, &survey);
}

bool initial_spot_check(struct problem *problem) {
    int64_t blocks = divide_up(SPOT_CHECK_BLOCKS, problem->body.layer_count);
    for (int i = 0; i < problem->body.layer_count; i++) {
        struct filling filling = {.problem = problem, .layer = &problem->body.layers[i]};
        if (!survey_initial(&filling, blocks, NULL))
            return false;
    }
    return true;
}

static void store_nodes(void *context, int64_t first, int count, const double *u) {
    struct filling *filling = context;
    const struct problem *problem = filling->problem;
    const struct layer *layer = filling->layer;
    struct range range = filling->ranges[omp_get_thread_num()];
    if (first == 0)
        filling->faces[LEFT] = u[0];
    if (first + count - 1 == layer->intervals)
        filling->faces[RIGHT] = u[count - 1];
    int64_t point = layer->first_point + first;
    for (int i = 0; i < count && point + i < problem->body.points; i++) {
        field_store(problem, problem->field, point + i,
                    layer->partition == 1 ? u[i] : u[i] / layer->partition);
        range.lowest = u[i] < range.lowest ? u[i] : range.lowest;
        range.highest = u[i] > range.highest ? u[i] : range.highest;
    }
    filling->ranges[omp_get_thread_num()] = range;
}

static bool read_nodes(struct filling *filling, struct span nodes, initial_reader *read,
                       void *context, double *u) {
    const struct problem *problem = filling->problem;
    const struct layer *layer = filling->layer;
    if (!stretch_touches(problem, (struct span){layer->first_point + nodes.first,
                                                layer->first_point + nodes.end}))
        return true;
    int64_t first = layer->first_stored + nodes.first;
    int64_t count = least(span_size(nodes), problem->body.stored_points - first);
    if (count > 0 && !read(context, first, count, u))
        return false;
    if (count < span_size(nodes) && !read(context, 0, 1, u + count)) // A ring's seam.
        return false;
    for (int64_t i = 0; i < span_size(nodes); i++)
        if (!(fabs(u[i]) <= largest_value(problem)))
            return refuse(problem->arena->error,
                          "the initial field in %s is %g at x = %g (entry %lld). Every value must "
                          "be finite in the run's precision",
                          problem->initial_file, u[i], node_position(layer, nodes.first + i),
                          (long long)(first + i));
    store_nodes(filling, nodes.first, (int)span_size(nodes), u);
    return true;
}

static bool read_layer(struct filling *filling, initial_reader *read, void *context) {
    struct span nodes = {0, filling->layer->intervals + 1};
    double *u = calloc((size_t)least(nodes.end, READ_VALUES), sizeof *u);
    bool done = u || out_of_memory(filling->problem->arena->error);
    for (int64_t i = 0; done && i * READ_VALUES < nodes.end; i++)
        done = read_nodes(filling, span_piece(nodes, READ_VALUES, i), read, context, u);
    free(u);
    return done;
}

// What a layer's node stores per unit of u.
static double node_capacity(struct problem *problem, const struct layer *layer, int64_t node) {
    struct program capacity;
    if (!program_compile(&problem->forest, layer->capacity.formula, &capacity))
        return 1;
    return program_value(&capacity, node_position(layer, node), 0, 0) *
           node_volume(&problem->body, layer, node);
}

// A point of two layers starts at the value that keeps the total.
static void blend_joint(struct problem *problem, const struct layer *layer, double u_before,
                        double u_after) {
    const struct layer *before = layer_before(&problem->body, layer);
    if (!layer_shares_point(&problem->body, layer) || before == layer)
        return;
    double behind = node_capacity(problem, before, before->intervals) * before->partition;
    double ahead = node_capacity(problem, layer, 0) * layer->partition;
    double w = u_after / layer->partition;
    w += (u_before / before->partition - w) * (behind / (behind + ahead));
    field_store(problem, problem->field, layer->first_point, w);
}

static bool fill_layers(struct problem *problem, struct range *ranges, initial_reader *read,
                        void *context) {
    double first_face = 0;
    double last_face = 0;
    for (int i = 0; i < problem->body.layer_count; i++) {
        struct filling filling = {problem, &problem->body.layers[i], {0, 0}, ranges};
        if (!(read ? read_layer(&filling, read, context)
                   : survey_initial(&filling, 0, store_nodes)))
            return false;
        if (i == 0)
            first_face = filling.faces[LEFT];
        else
            blend_joint(problem, filling.layer, last_face, filling.faces[LEFT]);
        last_face = filling.faces[RIGHT];
    }
    blend_joint(problem, problem->body.layers, last_face, first_face);
    return !failed(problem->arena->error);
}

static void widen_range(struct problem *problem, double lowest, double highest) {
    problem->lowest = fmin(problem->lowest, lowest);
    problem->highest = fmax(problem->highest, highest);
}

static bool hold_end(struct problem *problem, enum side side) {
    int64_t point = end_point(problem, side);
    problem->unheld_ends[side] = field_value(problem, problem->field, point);
    if (problem->chain.ends[side].kind != END_HELD)
        return true;
    double w = balance_end(problem, LAW_LEFT + (int)side, 0, problem->schedule.start);
    double u = w * end_layer(&problem->body, side)->partition;
    field_store(problem, problem->field, point, w + 0.0); // Adding 0 turns -0 into 0.
    widen_range(problem, u, u);
    return fabs(w) <= largest_value(problem) ||
           refuse(problem->arena->error,
                  "%s is %g at the start. It must be finite in the run's precision",
                  problem->boundaries[side].value.origin, u);
}

static bool copy_values(void *context, int64_t first, int64_t count, double *values) {
    memcpy(values, (const double *)context + first, (size_t)count * sizeof *values);
    return true;
}

bool initial_fill(struct problem *problem, initial_reader *read, void *context) {
    if (problem->initial_values) {
        read = copy_values;
        context = (void *)problem->initial_values;
    }
    if (!problem->field)
        problem->field =
            arena_array(problem->arena, (size_t)problem->body.points, (size_t)problem->real_bytes);
    struct range *ranges = aligned_alloc(sizeof *ranges, (size_t)problem->threads * sizeof *ranges);
    bool filled = (problem->field && ranges) || out_of_memory(problem->arena->error);
    for (int i = 0; filled && i < problem->threads; i++)
        ranges[i] = (struct range){INFINITY, -INFINITY};
    filled = filled && fill_layers(problem, ranges, read, context);
    problem->lowest = INFINITY;
    problem->highest = -INFINITY;
    for (int i = 0; filled && i < problem->threads; i++)
        widen_range(problem, ranges[i].lowest, ranges[i].highest);
    free(ranges);
    double extremes[] = {problem->lowest, -problem->highest};
    filled = filled && ranks_combine(problem->ranks, extremes, 2, 0, problem->arena->error);
    widen_range(problem, extremes[0], -extremes[1]);
    return filled && hold_end(problem, LEFT) && hold_end(problem, RIGHT);
}

void initial_check_precision(const struct problem *problem, double lowest, double highest) {
    // Each step can lose half a unit in the last place. The losses add up for the whole run, or
    // until the slowest mode has had time to spread them.
    double points = (double)problem->body.points;
    double steps = (problem->schedule.end - problem->schedule.start) / problem->whole_step;
    double relaxation =
        2 * points * points / (M_PI * M_PI) * problem->stable_step / problem->whole_step;
    double lost = 0.5 * FLT_EPSILON * fmax(fabs(lowest), fabs(highest)) * fmin(steps, relaxation);
    double range = highest - lowest;
    if (problem->real_bytes == sizeof(float) && (lost > 0.01 * range || range < 1e3 * FLT_MIN))
        warn(
            problem->messenger,
            "single precision cannot resolve this field: u spans %g near %g, and rounding may hide "
            "changes of up to %.2g. Use run.precision = double, or measure u from nearer its mean",
            range, highest, fmax(lost, FLT_MIN));
}

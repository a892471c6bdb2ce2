#include "model/tabulate.h"

#include <float.h>

#include "model/balance.h"
#include "model/laws.h"
#include "model/parallel.h"
#include "model/stretch.h"
#include "model/survey.h"

bool column_needed(int form, enum column column) {
    switch (column) {
    case COLUMN_CONDUCTANCE:
        return (form & FORM_TABLES) && !(form & FORM_CONDUCTIVITY_LAW);
    case COLUMN_SOURCE:
        return (form & FORM_SOURCE) && !(form & FORM_SOURCE_LAW);
    case COLUMN_MIDDLE:
    case COLUMN_GEOMETRY:
        return form & FORM_CONDUCTIVITY_LAW;
    case COLUMN_POSITION:
    case COLUMN_VOLUME:
        return form & FORM_SOURCE_LAW;
    default:
        return form & FORM_TABLES;
    }
}

int column_value_bytes(const struct problem *problem, enum column column) {
    return column < COLUMN_FIRST_DOUBLE ? problem->real_bytes : (int)sizeof(double);
}

double tabulate_bytes(const struct problem *problem) {
    size_t bytes = 0;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        bool has_single_copy = column_value_bytes(problem, column) == sizeof(float);
        if (column_needed(problem->chain.form, column))
            bytes += sizeof(double) + (has_single_copy ? sizeof(float) : 0);
    }
    return (double)bytes * (double)stretch_held_points(problem);
}

struct filling {
    struct problem *problem;
    const struct layer *layer;
};

static double *conductance_column(const struct problem *problem) {
    return problem
        ->columns[problem->columns[COLUMN_GEOMETRY] ? COLUMN_GEOMETRY : COLUMN_CONDUCTANCE];
}

static void set_interval(struct problem *problem, int64_t point, double middle, double per_area) {
    conductance_column(problem)[point] = per_area * body_area(&problem->body, middle);
    if (problem->columns[COLUMN_MIDDLE])
        problem->columns[COLUMN_MIDDLE][point] = middle;
}

static void fill_conductances(void *context, int64_t first, int count, const double *conductivity) {
    const struct filling *filling = context;
    const struct layer *layer = filling->layer;
    for (int i = 0; i < count; i++)
        set_interval(filling->problem, layer->first_point + first + i,
                     interval_middle(layer, first + i),
                     conductivity[i] * layer->partition / interval_width(layer, first + i));
}

// A layer's first and last node may be one point, of a ring, which two threads must not add to
// at once. Other points get one addition from each layer, in turn.
static void add_to_node(const struct filling *filling, enum column column, int64_t node,
                        double amount) {
    const struct problem *problem = filling->problem;
    int64_t point = node_point(&problem->body, filling->layer, node);
    if (point == 0) {
#pragma omp atomic
        problem->columns[column][0] += amount;
    } else {
        problem->columns[column][point] += amount;
    }
}

static void fill_capacities(void *context, int64_t first, int count, const double *capacity) {
    const struct filling *filling = context;
    for (int i = 0; i < count; i++) {
        double share = filling->layer->partition *
                       node_volume(&filling->problem->body, filling->layer, first + i);
        add_to_node(filling, COLUMN_CAPACITY, first + i, capacity[i] * share);
        add_to_node(filling, COLUMN_SHARE, first + i, share);
    }
}

static void fill_sources(void *context, int64_t first, int count, const double *source) {
    const struct filling *filling = context;
    const struct body *body = &filling->problem->body;
    const struct layer *layer = filling->layer;
    double *positions = filling->problem->columns[COLUMN_POSITION];
    for (int i = 0; i < count; i++) {
        int64_t node = first + i;
        bool shared =
            (node == 0 && layer_shares_point(body, layer)) ||
            (node == layer->intervals && layer_shares_point(body, layer_after(body, layer)));
        // At a shared point the law carries both layers' sources, fixed ones too.
        add_to_node(filling, positions ? COLUMN_VOLUME : COLUMN_SOURCE, node,
                    node_volume(body, layer, node) * (positions && shared ? 1 : source[i]));
        bool after_contact = node == 0 && layer > body->layers && !shared;
        if (positions && layer->first_point + node < body->points)
            positions[layer->first_point + node] =
                after_contact ? nextafter(layer->left, INFINITY) : node_position(layer, node);
    }
}

static bool fill(struct filling *filling, struct quantity quantity, enum site site,
                 enum bound bound, survey_visitor *visit) {
    struct problem *problem = filling->problem;
    if (is_law(problem, quantity))
        quantity.formula = formula_constant(&problem->forest, 1);
    struct survey survey = {filling->layer, quantity, site, bound, DBL_MAX, 0, visit, filling};
    if (!(problem->chain.form & FORM_TABLES)) {
        survey.block_limit = 1;
        survey.visit = NULL;
    }
    return survey_layer(problem, &survey);
}

static bool tabulate_layer(struct problem *problem, const struct layer *layer) {
    struct filling filling = {problem, layer};
    if (layer->resistance > 0) {
        const struct layer *before = layer_before(&problem->body, layer);
        set_interval(problem, before->first_point + before->intervals,
                     node_position(before, before->intervals), 1 / layer->resistance);
    }
    return fill(&filling, layer->conductivity, AT_MIDDLES, NOT_NEGATIVE, fill_conductances) &&
           fill(&filling, layer->capacity, AT_NODES, POSITIVE, fill_capacities) &&
           (!(problem->chain.form & FORM_SOURCE) ||
            fill(&filling, layer->source, AT_NODES, ANY_FINITE, fill_sources));
}

bool tabulate(struct problem *problem) {
    problem->flow_unit = 1;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (!column_needed(problem->chain.form, column))
            continue;
        problem->columns[column] =
            arena_array(problem->arena, (size_t)problem->body.points, sizeof(double));
        if (!problem->columns[column])
            return false;
    }
    for (int i = 0; i < problem->body.layer_count; i++)
        if (!tabulate_layer(problem, &problem->body.layers[i]))
            return false;
    return true;
}

static void scale_uniform(struct problem *problem) {
    const struct layer *layer = problem->body.layers;
    double conductivity = formula_value(&problem->forest, layer->conductivity.formula);
    double capacity = formula_value(&problem->forest, layer->capacity.formula);
    problem->flow_unit = conductivity / layer->spacing;
    problem->chain.rate =
        conductivity / capacity * problem->whole_step / (layer->spacing * layer->spacing);
}

static struct minima negated_capacity(const void *context, struct span points) {
    const double *capacities = context;
    double largest = 0;
    for (int64_t i = points.first; i < points.end; i++)
        largest = capacities[i] > largest ? capacities[i] : largest;
    return (struct minima){{-largest}};
}

struct scaling {
    const struct problem *problem;
    double largest; // Capacity.
};

static struct minima scale_points(const void *context, struct span points) {
    const struct problem *problem = ((const struct scaling *)context)->problem;
    double largest = ((const struct scaling *)context)->largest;
    double unit = problem->flow_unit;
    double *const *columns = problem->columns;
    double *conductances = conductance_column(problem);
    double *sources = columns[columns[COLUMN_VOLUME] ? COLUMN_VOLUME : COLUMN_SOURCE];
    for (int64_t i = points.first; i < points.end; i++) {
        columns[COLUMN_RATE][i] = largest / columns[COLUMN_CAPACITY][i];
        conductances[i] /= unit;
        if (sources)
            sources[i] /= unit;
    }
    return NO_MINIMA;
}

static void scale_columns(struct problem *problem) {
    double negated =
        parallel_loop(problem, problem->own, 1, negated_capacity, problem->columns[COLUMN_CAPACITY])
            .of[0];
    ranks_combine(problem->ranks, &negated, 1, 0, problem->arena->error);
    problem->flow_unit = -negated / problem->whole_step;
    for (int i = 0; i < held_count(problem); i++)
        parallel_loop(problem, held_span(problem, i), 1, scale_points,
                      &(struct scaling){problem, -negated});
}

static void scale_end(struct problem *problem, enum side side) {
    struct end *end = &problem->chain.ends[side];
    double *rates = problem->columns[COLUMN_RATE];
    end->gain = body_area(&problem->body, body_end(&problem->body, side)) / problem->flow_unit;
    if (rates && end->kind == END_HELD)
        rates[end_point(problem, side)] = 0;
    if (rates)
        end->rate = rates[end_point(problem, side)];
    else
        end->rate = end->kind == END_HELD ? 0 : 2 * problem->chain.rate; // It owns half a cell.
}

struct packing {
    const double *values;
    float *packed;
};

static struct minima pack_points(const void *context, struct span points) {
    const struct packing *packing = context;
    for (int64_t i = points.first; i < points.end; i++)
        packing->packed[i] = (float)packing->values[i];
    return NO_MINIMA;
}

static bool pack_column(struct problem *problem, enum column column) {
    const double *values = problem->columns[column];
    problem->packed_columns[column] = values;
    if (!values || column_value_bytes(problem, column) == sizeof(double))
        return true;
    int64_t points = problem->body.points;
    float *packed = arena_array(problem->arena, (size_t)points, sizeof(float));
    if (!packed)
        return false;
    for (int i = 0; i < held_count(problem); i++)
        parallel_loop(problem, held_span(problem, i), 1, pack_points,
                      &(struct packing){values, packed});
    problem->packed_columns[column] = packed;
    return true;
}

bool tabulate_scale(struct problem *problem, double whole_step) {
    problem->whole_step = whole_step;
    if (problem->chain.form & FORM_TABLES)
        scale_columns(problem);
    else
        scale_uniform(problem);
    if (!isnormal(problem->flow_unit) || !isfinite(problem->chain.rate))
        return refuse(problem->arena->error,
                      "the sizes of the material, the grid and the step together are beyond double "
                      "precision. Choose other units");
    scale_end(problem, LEFT);
    scale_end(problem, RIGHT);
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (!pack_column(problem, column))
            return false;
    return !failed(problem->arena->error);
}

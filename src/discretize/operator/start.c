// A member's first checkpoint.
#include <string.h>

#include "discretize/evaluate.h"
#include "discretize/operator/assembly.h"
#include "discretize/operator/mean_start.h"
#include "numerics/quadrature.h"

struct start {
    struct system *system;
    int field;
    const double *u;
    struct bounds range; // Of u.
    struct functions functions;
};

static struct integrand capacity_at(const struct start *start, int64_t point) {
    return (struct integrand){&start->functions, FUNCTION_CAPACITY,
                              box_at(cell_at(start->system->member, point).x, 0, 0),
                              .variable = VARIABLE_U};
}

static double integral(struct integrand capacity, double from, double to) {
    return from == to
               ? 0
               : copysign(1, to - from) * integrate(&capacity, bounds_between(from, to)).value;
}

// An integral diverges if a tiny bracket round the function's peak holds a good part of it.
static bool has_integral_from_zero(const struct start *start, int64_t point) {
    struct integrand capacity = capacity_at(start, point);
    struct bounds range = bounds_between(0, start->u[point]);
    double whole = integral(capacity, range.low, range.high);
    if (whole == 0 || !isfinite(whole))
        return whole == 0;
    struct bounds peak = find_peak(&capacity, range);
    return peak.high - peak.low > 1e-9 * (range.high - range.low) ||
           fabs(integral(capacity, peak.low, peak.high)) <= 1e-3 * fabs(whole);
}

// The point of a layer at which u is furthest from 0.
static int64_t furthest_point(const struct start *start, const struct layer *layer) {
    int64_t furthest = layer->first_point;
    for (int64_t i = furthest; i < layer->first_point + layer->points; i++)
        furthest = fabs(start->u[i]) > fabs(start->u[furthest]) ? i : furthest;
    return furthest;
}

// Where the capacity does not depend on x, each point's integral goes on from that of the one
// before.
static void fill_enthalpy(const struct start *start, double *enthalpy) {
    const struct mesh *mesh = &start->system->mesh;
    double zero = 0;
    for (int i = 0; i < mesh->layer_count; i++)
        zero = has_integral_from_zero(start, furthest_point(start, &mesh->layers[i]))
                   ? zero
                   : start->range.low;
    for (const struct layer *layer = mesh->layers; layer <= boundary_layer(mesh, RIGHT); layer++) {
        bool is_of_x = formula_variables(&start->system->formulas,
                                         layer->materials[start->field].capacity.formula) &
                       OF_X;
        for (int64_t i = layer->first_point; i < layer->first_point + layer->points; i++) {
            bool goes_on = !is_of_x && i > layer->first_point;
            enthalpy[i] =
                (goes_on ? enthalpy[i - 1] : 0) +
                integral(capacity_at(start, i), goes_on ? start->u[i - 1] : zero, start->u[i]);
        }
    }
}

static bool check_capacity(const struct start *start, const struct layer *layer, int64_t point,
                           double u) {
    double x = capacity_at(start, point).box.ranges[VARIABLE_X].low;
    double capacity = function_value(&start->functions, FUNCTION_CAPACITY, x, u, 0);
    const char *name = start->system->model->fields[start->field].name;
    if (capacity > 0 && capacity < INFINITY)
        return true;
    return refuse(start->system->arena.error,
                  "%s is %g at x = %g, where %s = %g, which the start covers. It must be finite "
                  "and above 0. Give its integral over %s as 'storage' in its place, which may be "
                  "flat or steep",
                  layer->materials[start->field].capacity.origin, isnan(capacity) ? NAN : capacity,
                  x, name, u, name);
}

// At each point, and at the values between a layer's own and those at which its ends are held.
static bool check_capacities(const struct start *start, const struct layer *layer) {
    enum { SAMPLES = 64 };
    const struct system *system = start->system;
    struct bounds range = {INFINITY, -INFINITY};
    for (int64_t i = layer->first_point; i < layer->first_point + layer->points; i++) {
        range = bounds_with(range, bounds_between(start->u[i], start->u[i]));
        if (!check_capacity(start, layer, i, start->u[i]))
            return false;
    }
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct quantity *value = &system->conditions[2 * start->field + side].value;
        if (value->formula && !formula_variables(&system->formulas, value->formula) &&
            layer == boundary_layer(&system->mesh, side))
            range = bounds_with(range, bounds_between(value->value, value->value));
    }
    bool is_of_x =
        formula_variables(&system->formulas, layer->materials[start->field].capacity.formula) &
        OF_X;
    for (int i = 0; !is_of_x && range.low < range.high && i <= SAMPLES; i++)
        if (!check_capacity(start, layer, layer->first_point,
                            i < SAMPLES ? range.low + (range.high - range.low) * i / SAMPLES
                                        : range.high))
            return false;
    return true;
}

static struct history first_history(struct bounds range) {
    return (struct history){range.low, range.high, .size = fmax(-range.low, range.high), .onset = 1,
                            .depth = 1};
}

bool operator_start(struct system *system, const struct initial_source *sources,
                    const double *states, double *vector) {
    const struct discrete_operator *op = system->op;
    int64_t points = system->mesh.points;
    const struct checkpoint_layout layout = checkpoint_layout(op, points);
    struct history *histories = (struct history *)(vector + layout.histories);
    int64_t first_kept = op->field_count * points;
    memset(vector + first_kept, 0, (size_t)(layout.size - first_kept) * sizeof *vector);
    for (int f = 0; f < op->field_count; f++) {
        double *u = vector + f * points;
        struct start start = {system, f, u, {INFINITY, -INFINITY}, operator_table(system, f)};
        bool has_means =
            op->fields[f].enthalpy && !sources[f].read && start_place(system) == AROUND_NODES;
        if (!initial_values(system, &sources[f], f, u) ||
            (has_means && !average_enthalpy(system, f, u)))
            return false;
        for (int64_t i = 0; i < points; i++)
            start.range = bounds_with(start.range, (struct bounds){u[i], u[i]});
        histories[f] = first_history(start.range);
        if (!op->fields[f].enthalpy)
            continue;
        for (int i = 0; i < system->mesh.layer_count; i++)
            if (!check_capacities(&start, &system->mesh.layers[i]))
                return false;
        fill_enthalpy(&start, vector + checkpoint_kept(op, points, f));
    }
    for (int k = 0; k < op->state_count; k++) {
        double value = vector[layout.states + k] =
            states ? states[k] : system->states[k].initial.value;
        histories[op->field_count + k] = first_history((struct bounds){value, value});
    }
    model_first_events(system->model, system->time.low, vector + layout.events);
    for (int k = 0; system->events && k < op->protocol; k++)
        vector[layout.events + k] = system->events[k];
    for (int m = 0; m < op->measure_count; m++)
        ((struct tally *)(vector + layout.tallies))[m] = empty_tally(op->measure_kinds[m]);
    for (int64_t i = 0; i < op->stage_count * recorded_cycles(system->model); i++)
        vector[layout.size + i] = NAN;
    return true;
}

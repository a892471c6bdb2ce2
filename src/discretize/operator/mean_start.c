#include "discretize/operator/mean_start.h"

#include "discretize/operator/assembly.h"
#include "numerics/quadrature.h"

// Below this ratio of the capacity's bounds, the mean of u is as good as the grid is.
static const double VARIED_CAPACITY = 1.1;

// A panel is halved until it can change the mean by at most this part of the enthalpy's range in
// the control volume, or the panels run out.
static const double MEAN_TOLERANCE = 1e-5;
enum { MOST_PANELS = 4096, BISECTIONS = 50 };

struct averager {
    const struct mesh *mesh;
    struct integrand start, capacity;
    struct bounds values; // Of u in the control volume.
    double negligible;
    int panels;
};

static double enthalpy_between(const struct averager *averager, double from, double to) {
    struct integrand capacity = averager->capacity;
    return to > from ? integrate(&capacity, (struct bounds){from, to}).value : 0;
}

static struct bounds values_in(struct averager *averager, struct bounds x) {
    struct enclosure value = bound_on_panel(&averager->start, x.low, x.high).value;
    return (struct bounds){value.low, value.high};
}

// The integral of the enthalpy above that of the lowest value.
static double heat_in(struct averager *averager, struct bounds x) {
    struct bounds values = values_in(averager, x);
    double middle = 0.5 * (x.low + x.high);
    if (averager->panels++ < MOST_PANELS &&
        enthalpy_between(averager, values.low, values.high) * (x.high - x.low) >
            averager->negligible)
        return heat_in(averager, (struct bounds){x.low, middle}) +
               heat_in(averager, (struct bounds){middle, x.high});
    double u = function_value(averager->start.functions, FUNCTION_SOURCE, middle, 0, 0);
    return enthalpy_between(averager, averager->values.low, u) *
           shell_volume(averager->mesh->geometry, x.low, x.high - x.low);
}

static void average_point(struct averager *averager, struct bounds x, double *u) {
    struct bounds values = averager->values = values_in(averager, x);
    if (!(values.high > values.low) || !isfinite(values.high - values.low))
        return;
    struct enclosure capacity = bound_on_panel(&averager->capacity, values.low, values.high).value;
    if (!(capacity.high > VARIED_CAPACITY * capacity.low))
        return;
    averager->negligible =
        MEAN_TOLERANCE * enthalpy_between(averager, values.low, values.high) * (x.high - x.low);
    averager->panels = 0;
    double mean =
        heat_in(averager, x) / shell_volume(averager->mesh->geometry, x.low, x.high - x.low);
    if (!(mean >= 0 && mean < INFINITY))
        return;
    struct bounds bracket = values;
    for (int i = 0; i < BISECTIONS; i++) {
        *u = 0.5 * (bracket.low + bracket.high);
        *(enthalpy_between(averager, values.low, *u) < mean ? &bracket.low : &bracket.high) = *u;
    }
}

bool average_enthalpy(struct system *system, int field, double *u) {
    const struct mesh *mesh = &system->mesh;
    const struct functions of_field = operator_table(system, field);
    for (const struct layer *layer = mesh->layers; layer <= boundary_layer(mesh, RIGHT); layer++) {
        struct program programs[FUNCTION_SOURCE + 1] = {{.count = 0}};
        if (!program_compile(&system->formulas, layer->materials[field].initial.formula, NO_FORMULA,
                             &programs[FUNCTION_SOURCE]))
            return false;
        const struct functions of_start = {.programs = programs};
        struct averager averager = {
            mesh, .start = {&of_start, FUNCTION_SOURCE, box_at(0, 0, 0), .variable = VARIABLE_X}};
        for (int64_t node = 0; programs[FUNCTION_SOURCE].variables && node <= layer->intervals;
             node++) {
            int64_t point = layer->first_point + node;
            averager.capacity = (struct integrand){&of_field, FUNCTION_CAPACITY,
                                                   box_at(cell_at(system->member, point).x, 0, 0),
                                                   .variable = VARIABLE_U};
            average_point(&averager, nodes_extent(layer, node, node), &u[point]);
        }
    }
    return true;
}

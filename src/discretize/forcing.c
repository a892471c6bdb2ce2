#include "discretize/forcing.h"

#include "discretize/coefficients.h"

// Forcing has set in once it grows less than so many times from one snapshot to the next.
static const double SETTING_IN = 30;
enum { PLACES = 16 };

// The mean of a function over some time, less its value at the start of the run. A flow counts for
// no more than its mean, since one that starts huge may soon be over.
static double departure(const struct system *system, int which, double x, double w,
                        struct bounds time) {
    struct functions functions = system_functions(system, NULL);
    struct integrand integrand = {&functions, which, box_at(x, w, 0), .variable = VARIABLE_T};
    struct enclosure values = appraise_panel(&integrand, system->time.low, time.high).value;
    if (values.low == values.high)
        return 0;
    double mean = integrate(&integrand, time).value / (time.high - time.low);
    double start = finite_or_zero(function_value(&functions, which, x, w, system->time.low));
    bool is_flow =
        which < FUNCTION_LEFT || system->stencil.boundaries[which - FUNCTION_LEFT].kind == ROBIN;
    return finite_or_zero(lesser(fabs(mean - start), is_flow ? fabs(mean) : INFINITY));
}

// The change of w that a flow makes at a point, in the time or until the point's neighbours answer
// it.
static double response(const struct system *system, int64_t point, double flow, double w,
                       struct bounds time) {
    double middle = 0.5 * (time.low + time.high);
    double diagonal =
        conductance_at(system, point, w, w, middle) +
        conductance_at(system, wrap_point(point - 1, system->mesh.points), w, w, middle) +
        sink_diagonal(source_term_at(system, point, w, middle).derivative);
    for (int side = LEFT; side <= RIGHT; side++)
        if (point == boundary_point(&system->stencil, side))
            diagonal += sink_diagonal(boundary_flux_at(system, side, w, middle).derivative) *
                        mesh_area(&system->mesh, mesh_boundary(&system->mesh, side));
    return flow == 0 ? 0
                     : finite_or_zero(flow / (mass_at(system, point) / (time.high - time.low) +
                                              fabs(diagonal)));
}

static double source_reach(const struct system *system, int64_t point, double u,
                           struct bounds time) {
    double partition = layer_at(&system->mesh, point)->partition;
    double source = departure(system, FUNCTION_SOURCE, system->coefficients[ARRAY_POSITION][point],
                              u / partition, time);
    return source == 0 ? 0
                       : partition * response(system, point,
                                              source * system->coefficients[ARRAY_VOLUME][point],
                                              u / partition, time);
}

static double reach_during(const struct system *system, double u, struct bounds time) {
    const struct mesh *mesh = &system->mesh;
    double reach = 0;
    for (int side = LEFT; side <= RIGHT; side++) {
        double partition = boundary_layer(mesh, side)->partition;
        if (!(system->programs[FUNCTION_LEFT + side].variables & OF_T))
            continue;
        double change = departure(system, FUNCTION_LEFT + side, 0, u / partition, time);
        if (system->stencil.boundaries[side].kind == ROBIN)
            change =
                response(system, boundary_point(&system->stencil, side),
                         change * mesh_area(mesh, mesh_boundary(mesh, side)), u / partition, time);
        reach = greater(reach, partition * change);
    }
    int variables = system->programs[FUNCTION_SOURCE].variables;
    for (int i = 0; (variables & OF_T) && i <= ((variables & OF_X) ? PLACES : 0); i++)
        reach = greater(reach, source_reach(system, (mesh->points - 1) * i / PLACES, u, time));
    return reach;
}

double forcing_reach(const struct system *system, const struct schedule *schedule, double u) {
    double reach = 0;
    for (int64_t row = 1; row < schedule->rows; row++) {
        double next = reach_during(
            system, u,
            (struct bounds){schedule_time(schedule, row - 1), schedule_time(schedule, row)});
        if (reach > 0 && next <= SETTING_IN * reach)
            break;
        reach = next;
    }
    return reach;
}

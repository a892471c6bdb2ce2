#include "discretize/stability.h"

#include "base/parallel.h"
#include "discretize/coefficients.h"
#include "numerics/physics.h"

struct estimate {
    const struct system *system;
    const void *field;
    double t;
    _Atomic double step;
    atomic_bool grows;
    _Atomic int64_t first_invalid;
};

struct point_limit {
    double step;
    bool grows;
    const struct quantity *invalid;
};

static double w_at(const struct estimate *estimate, int64_t point) {
    return estimate->field ? load_value(estimate->field, estimate->system->real_bytes, point) : 0;
}

static double conductance_after(const struct estimate *estimate, int64_t point) {
    int64_t next = wrap_point(point + 1, estimate->system->mesh.points);
    return conductance_at(estimate->system, point, w_at(estimate, point), w_at(estimate, next),
                          estimate->t);
}

static struct point_limit limit_at(const struct estimate *estimate, int64_t point) {
    const struct system *system = estimate->system;
    const struct mesh *mesh = &system->mesh;
    double w = w_at(estimate, point);
    double ahead = conductance_after(estimate, point);
    struct term source = source_term_at(system, point, w, estimate->t);
    double diagonal = ahead + conductance_after(estimate, wrap_point(point - 1, mesh->points)) +
                      sink_diagonal(source.derivative);
    struct point_limit limit = {INFINITY, source.derivative > 0, NULL};
    if (!(ahead >= 0 && isfinite(ahead)))
        limit.invalid = &layer_at(mesh, point)->materials->conductivity;
    else if (!isfinite(source.value))
        limit.invalid = &layer_at(mesh, point)->materials->source;

    for (int side = LEFT; side <= RIGHT; side++) {
        if (point != boundary_point(&system->stencil, side))
            continue;
        const struct boundary_condition *condition = &system->conditions[side];
        struct term flux = boundary_flux_at(system, side, w, estimate->t);
        if (!isfinite(flux.value))
            limit.invalid =
                condition->value.formula
                    ? &condition->value
                    : (condition->flux.formula ? &condition->flux : &condition->ambient);
        if (condition->value.formula)
            return limit;
        limit.grows |= flux.derivative > 0;
        diagonal += sink_diagonal(flux.derivative) * mesh_area(mesh, mesh_boundary(mesh, side));
    }
    limit.step = mass_at(system, point) / diagonal;
    return limit;
}

static void estimate_points(void *context, struct span points) {
    struct estimate *estimate = context;
    double step = INFINITY;
    bool grows = false;
    for (int64_t point = points.first; point < points.end; point++) {
        struct point_limit limit = limit_at(estimate, point);
        step = limit.step < step ? limit.step : step;
        grows |= limit.grows;
        if (limit.invalid)
            atomic_min_index(&estimate->first_invalid, point);
    }
    atomic_min(&estimate->step, step);
    if (grows)
        estimate->grows = true;
}

// The same for inner points, where all coefficients are in arrays.
static void estimate_from_arrays(void *context, struct span points) {
    struct estimate *estimate = context;
    const struct system *system = estimate->system;
    const double *conductances = system->coefficients[ARRAY_CONDUCTANCE];
    const double *masses = system->coefficients[ARRAY_MASS];
    const double *sources = system->coefficients[ARRAY_SOURCE];
    double unit = system->flow_unit;
    double step = INFINITY;
    double poison = 0; // NaN if a coefficient is not finite.
#pragma omp simd reduction(min : step) reduction(+ : poison)
    for (int64_t i = points.first; i < points.end; i++) {
        step =
            lesser(step, masses[i] / (unit * conductances[i] + unit * conductances[i - 1] + 0.0));
        poison += 0 * conductances[i] + 0 * (sources ? sources : conductances)[i];
    }
    if (isnan(poison))
        estimate_points(estimate, points);
    else
        atomic_min(&estimate->step, step);
}

static void estimate_all(struct estimate *estimate) {
    const struct system *system = estimate->system;
    estimate->step = INFINITY;
    estimate->first_invalid = NO_INDEX;
    int64_t last = system->mesh.points - 1;
    if (system->stencil.variant & INTERIOR_FUNCTIONS) {
        parallel_points(system->threads, system->owned, estimate_points, estimate);
    } else if (system->stencil.variant & HAS_ARRAYS) {
        estimate_points(estimate, span_overlap(system->owned, (struct span){0, 1}));
        parallel_points(system->threads, span_overlap(system->owned, (struct span){1, last}),
                        estimate_from_arrays, estimate);
        estimate_points(estimate, span_overlap(system->owned, (struct span){last, last + 1}));
    } else { // On a uniform slab all interior points have the limit of point 1.
        estimate_points(estimate, (struct span){0, 2});
        estimate_points(estimate, (struct span){last, last + 1});
    }
}

bool stability_estimate(const struct system *system, const void *field, double t, double later,
                        bool strict, struct stability *stability) {
    const struct mesh *mesh = &system->mesh;
    struct estimate estimate = {system, field, .t = t};
    estimate_all(&estimate);
    if (estimate.first_invalid != NO_INDEX && later > t) {
        estimate.t = later;
        estimate_all(&estimate);
    }
    *stability = (struct stability){estimate.step, estimate.grows};

    int64_t point = estimate.first_invalid;
    const struct quantity *invalid =
        strict && point != NO_INDEX ? limit_at(&estimate, point).invalid : NULL;
    if (!invalid)
        return true;
    return refuse(system->arena.error,
                  "%s is %snot finite at the start (t = %g), near x = %g where u = %g. Change the "
                  "formula or the initial field",
                  invalid->origin,
                  invalid == &layer_at(mesh, point)->materials->conductivity ? "negative or " : "",
                  t, point_position(mesh, point),
                  w_at(&estimate, point) * layer_at(mesh, point)->partition);
}

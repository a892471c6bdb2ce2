#include "diagnostics/diagnostics.h"

#include "diagnostics/coupled.h"
#include "discretize/coefficients.h"

// The flux into the body, per area. `w` holds the boundary point's value and its neighbour's. At a
// Dirichlet boundary it is the flow to the neighbour, plus the point's storage, less its source.
static double inflow(const struct system *system, int side, const double *w, double t) {
    if (system->stencil.boundaries[side].kind != DIRICHLET)
        return boundary_flux_at(system, side, w[0], t).value;

    int64_t point = boundary_point(&system->stencil, side);
    double conductance = conductance_at(system, side == LEFT ? 0 : point - 1, w[0], w[1], t);
    double storing =
        mass_at(system, point) * program_value(&system->dirichlet_rates[side], 0, 0, t);
    double flow =
        conductance * (w[0] - w[1]) + storing - source_term_at(system, point, w[0], t).value;
    return flow / mesh_area(&system->mesh, mesh_boundary(&system->mesh, side));
}

static double add_uptake(const struct system *system, int side, double flux_integral, double w,
                         struct member_state *member) {
    double gained = flux_integral * system->flow_unit * system->unit_step;
    if (system->stencil.boundaries[side].kind == DIRICHLET)
        gained += mass_at(system, boundary_point(&system->stencil, side)) *
                  (w - member->boundary_w[side]);
    member->boundary_w[side] = w;
    return member->uptakes[side] += gained;
}

struct sample {
    double x, value;
};

// Linear interpolation that is exact at both samples.
static double on_line(struct sample a, struct sample b, double x) {
    if (a.x == b.x)
        return a.value;
    double part = (x - a.x) / (b.x - a.x);
    double rise = b.value - a.value;
    return part < 0.5 ? a.value + part * rise : b.value - (1 - part) * rise;
}

static struct sample interval_flux(const struct system *system, const struct probe *probe,
                                   const double *w, int which, double t) {
    int64_t interval = probe->first_node + which;
    double x = interval_midpoint(probe->layer, interval);
    double conductance =
        conductance_at(system, probe->layer->first_point + interval, w[which], w[which + 1], t);
    return (struct sample){x,
                           conductance * (w[which] - w[which + 1]) / mesh_area(&system->mesh, x)};
}

// Fluxes are known at the intervals' midpoints and at the boundaries. The flux has a kink at an
// interface, so beside one the line through the layer's own two nearest midpoints is extended.
static double probe_flux(const struct system *system, const struct probe *probe, const double *w,
                         double t, const double inflows[2]) {
    const struct mesh *mesh = &system->mesh;
    struct sample near = interval_flux(system, probe, w, 0, t);
    struct sample far = interval_flux(system, probe, w, probe->intervals - 1, t);
    if (!layer_before(mesh, probe->layer) && probe->x < interval_midpoint(probe->layer, 0))
        return on_line((struct sample){mesh_boundary(mesh, LEFT), inflows[LEFT]}, near, probe->x);
    if (!layer_after(mesh, probe->layer) &&
        probe->x > interval_midpoint(probe->layer, probe->layer->intervals - 1))
        return on_line(far, (struct sample){mesh_boundary(mesh, RIGHT), -inflows[RIGHT]}, probe->x);
    return on_line(near, far, probe->x);
}

static double probe_value(const struct probe *probe, const double *w) {
    const struct layer *layer = probe->layer;
    w += probe->interval - probe->first_node;
    struct sample behind = {node_position(layer, probe->interval), layer->partition * w[0]};
    struct sample ahead = {node_position(layer, probe->interval + 1), layer->partition * w[1]};
    return on_line(behind, ahead, fmin(fmax(probe->x, behind.x), ahead.x));
}

// Turns the sums into /total and /mean. On a uniform slab they are plain sums, in which the two
// boundary points should count half.
static struct summary weigh(const struct system *system, struct summary summary, double left_w,
                            double right_w) {
    const struct layer *layer = system->mesh.layers;
    if (system->stencil.variant & HAS_ARRAYS) {
        summary.mean /= mesh_volume(&system->mesh);
    } else {
        double sum = summary.total - (system->mesh.periodic ? 0 : 0.5 * (left_w + right_w));
        summary.total = sum * layer->spacing * layer->materials->capacity.value;
        summary.mean = sum / (double)layer->intervals;
    }
    return summary;
}

bool diagnostics_match(const struct system *system, const void *field, struct summary summary,
                       double min, double max, double mean) {
    summary = weigh(system, summary, load_value(field, system->real_bytes, 0),
                    load_value(field, system->real_bytes, system->mesh.points - 1));
    bool both_overflow = !isfinite(summary.mean) && !isfinite(mean); // As 1.0 could write.
    return summary.min == min && summary.max == max &&
           (both_overflow ||
            fabs(summary.mean - mean) <= 1e-10 * fmax(fabs(min), fabs(max)) + 1e-300);
}

static struct fault measure(const struct system *system, const struct reductions *reductions,
                            double t, struct member_state *member, double *values, int64_t pitch) {
    const struct sampling *sampling = &system->sampling;
    const double *w = reductions_samples(reductions);
    struct summary summary = weigh(system, reductions->summary, w[0], w[BOUNDARY_SAMPLES]);
    if (reductions->fault.kind != FAULT_NONE)
        return reductions->fault;
    if (summary.not_finite != NO_INDEX)
        return (struct fault){t, summary.not_finite, .kind = FAULT_NOT_FINITE};
    if (sampling->sizes[STORED_U] > 0 && sampling->value_bytes == sizeof(float) &&
        isinf((float)fmax(-summary.min, summary.max)))
        return (struct fault){t, NO_INDEX, .kind = FAULT_TOO_LARGE};

    double inflows[2];
    for (int side = LEFT; side <= RIGHT; side++, w += BOUNDARY_SAMPLES) {
        values[(SERIES_INFLOW + side) * pitch] = inflows[side] = inflow(system, side, w, t);
        values[(SERIES_UPTAKE + side) * pitch] =
            add_uptake(system, side, reductions->inflows[side], w[0], member);
    }
    bool finite_fluxes = isfinite(inflows[LEFT]) && isfinite(inflows[RIGHT]);
    for (int i = 0; i < sampling->probe_count; i++, w += PROBE_SAMPLES) {
        double flux = probe_flux(system, &sampling->probes[i], w, t, inflows);
        values[(SERIES_PROBES + 2 * i) * pitch] = probe_value(&sampling->probes[i], w);
        values[(SERIES_PROBES + 2 * i + 1) * pitch] = flux;
        finite_fluxes &= isfinite(flux) != 0;
    }
    values[SERIES_MIN * pitch] = summary.min;
    values[SERIES_MAX * pitch] = summary.max;
    values[SERIES_MEAN * pitch] = summary.mean;
    values[SERIES_TOTAL * pitch] = summary.total;
    values[SERIES_NEXT_STEP * pitch] = reductions->controller.next_step;
    values[SERIES_LOW * pitch] = reductions->controller.low;
    values[SERIES_HIGH * pitch] = reductions->controller.high;
    values[SERIES_STEPS * pitch] = reductions->controller.steps;

    // A flux may truly be infinite at the start, as under value = sqrt(t).
    member->lost_flux |= member->has_snapshot && !finite_fluxes;
    member->has_snapshot = true;
    member->controller = reductions->controller;
    member->lowest = fmin(member->lowest, summary.min);
    member->highest = fmax(member->highest, summary.max);
    bool finite_sums = isfinite(summary.total) && isfinite(summary.mean) &&
                       isfinite(member->uptakes[LEFT]) && isfinite(member->uptakes[RIGHT]);
    return (struct fault){t, NO_INDEX, .kind = finite_sums ? FAULT_NONE : FAULT_NOT_FINITE};
}

struct fault diagnostics_compute(const struct system *system, const struct reductions *reductions,
                                 double t, struct member_state *member, double *values,
                                 int64_t pitch) {
    const struct model *model = system->model;
    struct fault fault = (system->coupling ? coupled_diagnostics : measure)(system, reductions, t,
                                                                            member, values, pitch);
    if (fault.kind != FAULT_NONE || model->first_defined == model->first_event)
        return fault;
    struct variation others[MAX_OTHERS];
    model_show_series(model, values, pitch, others);
    for (int i = model->first_defined; i < model->first_event; i++)
        values[i * pitch] = program_term(&system->definitions[i - model->first_defined],
                                         (double[]){0, 0, t}, others, false)
                                .value;
    return fault;
}

#include "diagnostics/diagnostics.h"

#include "discretize/coefficients.h"
#include "discretize/definitions.h"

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

static double next_uptake(const struct system *system, int side, double flux_integral, double w,
                          struct member_state *member) {
    double gained = flux_integral * system->flow_unit * system->unit_step;
    if (system->stencil.boundaries[side].kind == DIRICHLET)
        gained += mass_at(system, boundary_point(&system->stencil, side)) *
                  (w - member->boundary_w[side]);
    member->boundary_w[side] = w;
    return member->uptakes[side] += gained;
}

// The flow along one of a probe's two intervals, toward larger x. `w` has the probe's samples.
static double probe_flow(const struct system *system, const struct probe *probe, int which,
                         const double *w, double t, const double inflows[2]) {
    const struct layer *layer = probe->layer;
    int64_t point = probe->weights.point + probe->weights.intervals[which];
    int64_t interval = point - layer->first_point;
    if (interval < 0 || interval == layer->intervals) {
        enum side side = interval < 0 ? LEFT : RIGHT;
        return (side == LEFT ? 1 : -1) * inflows[side] *
               mesh_area(&system->mesh, mesh_boundary(&system->mesh, side));
    }
    w += interval - probe->first_node;
    return conductance_at(system, point, w[0], w[1], t) * (w[0] - w[1]);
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

// The series of a stencil's field.
static struct fault measure(const struct system *system, const struct reductions *reductions,
                            double t, struct member_state *member, double *values, int64_t pitch) {
    const struct sampling *sampling = &system->sampling;
    const double *w = reductions_samples(reductions);
    struct summary summary = weigh(system, reductions->summary, w[0], w[BOUNDARY_SAMPLES]);
    double inflows[2];
    for (int side = LEFT; side <= RIGHT; side++, w += BOUNDARY_SAMPLES) {
        values[(SERIES_INFLOW + side) * pitch] = inflows[side] = inflow(system, side, w, t);
        values[(SERIES_UPTAKE + side) * pitch] =
            next_uptake(system, side, reductions->inflows[side], w[0], member);
    }
    for (int i = 0; i < sampling->probe_count; i++, w += PROBE_SAMPLES) {
        const struct probe *probe = &sampling->probes[i];
        const struct layer *layer = probe->layer;
        const double *own = w + (probe->weights.point - layer->first_point - probe->first_node);
        values[(SERIES_PROBES + 2 * i) * pitch] =
            probe_value(&probe->weights, layer->partition * own[0], layer->partition * own[1]);
        values[(SERIES_PROBES + 2 * i + 1) * pitch] =
            probe_flux(&probe->weights, probe_flow(system, probe, 0, w, t, inflows),
                       probe_flow(system, probe, 1, w, t, inflows));
    }
    values[SERIES_MIN * pitch] = summary.min;
    values[SERIES_MAX * pitch] = summary.max;
    values[SERIES_MEAN * pitch] = summary.mean;
    values[SERIES_TOTAL * pitch] = summary.total;
    values[SERIES_STEPS * pitch] = 0;
    return (struct fault){t, summary.not_finite,
                          .kind = summary.not_finite == NO_INDEX ? FAULT_NONE : FAULT_NOT_FINITE};
}

// Implicit steps have found the series themselves. Only the first field has their count.
static struct fault take_report(const struct system *system, const struct report *report,
                                double *values, int64_t pitch) {
    const struct discrete_operator *op = system->op;
    const double *series = report_series(report, op->event_count);
    if (report->has_fault)
        return *report_fault(report, op->event_count);
    for (int f = 0; f < op->field_count; f++)
        for (int i = 0; i < series_per_field(op->probe_count); i++, values += pitch)
            if (i == SERIES_STEPS && f == 0)
                *values = report->steps;
            else if (is_reported(system->sampling.contents.wanted[f], i))
                *values = *series++;
    for (int k = 0; k < op->state_count + op->measure_count; k++)
        values[k * pitch] = series[k];
    return (struct fault){.kind = FAULT_NONE};
}

// Finds what is too large, and notes what the warnings about precision need.
static struct fault judge_field(const struct system *system, int f, double t,
                                struct member_state *member, const double *values, int64_t pitch) {
    const struct sampling *sampling = &system->sampling;
    double largest = greater(-values[SERIES_MIN * pitch], values[SERIES_MAX * pitch]);
    if (sampling->sizes[STORED_U] > 0 && sampling->value_bytes == sizeof(float) &&
        isinf((float)largest))
        return (struct fault){t, NO_INDEX, FAULT_TOO_LARGE, .unknown = (short)f};
    for (int i = 0; i < series_per_field(sampling->probe_count); i++) {
        if ((system->op && !is_reported(sampling->contents.wanted[f], i)) ||
            isfinite(values[i * pitch]))
            continue;
        if (i >= SERIES_PROBES && system->mesh.moves) // It is outside the body.
            continue;
        if (!series_is_flux(i))
            return (struct fault){t, NO_INDEX, FAULT_NOT_FINITE, .unknown = (short)f};
        member->lost_flux |= member->has_snapshot; // At the start it may truly be infinite.
    }
    member->nonzero_fields |= (unsigned)(largest > 0) << f;
    member->normal_fields |= (unsigned)(largest >= FLT_MIN) << f;
    return (struct fault){.kind = FAULT_NONE};
}

// Evaluates some of the series that formulas define.
static void define_series(const struct system *system, const struct report *report, double t,
                          struct span which, double *values, int64_t pitch) {
    const struct model *model = system->model;
    struct variation others[DEFINITION_INPUTS];
    const double *events = model->stage_count > 0 ? report_events(report) : system->events;
    model_show_series(model, values, pitch, others);
    for (int turn = (int)which.first; turn < which.end; turn++) {
        int series = definition_in_turn(system, turn);
        const struct program *program = &system->definitions[series - model->first_defined];
        if (program->count == 0)
            continue;
        definition_show_reads(system, series, values, pitch, others);
        values[series * pitch] =
            program_term(program, (double[]){0, 0, t}, (struct inputs){others, events}, false)
                .value;
    }
}

struct fault diagnostics_compute(const struct system *system, const struct reductions *reductions,
                                 double t, struct member_state *member, double *values,
                                 int64_t pitch) {
    const struct model *model = system->model;
    const struct report *report = (const struct report *)reductions;
    struct fault fault =
        system->op ? take_report(system, report, values, pitch) : reductions->fault;
    if (fault.kind == FAULT_NONE && !system->op)
        fault = measure(system, reductions, t, member, values, pitch);
    for (int f = 0; fault.kind == FAULT_NONE && f < model->field_count; f++)
        fault =
            judge_field(system, f, t, member, values + field_series(model, f, 0) * pitch, pitch);
    if (fault.kind != FAULT_NONE)
        return fault;
    member->steps = values[SERIES_STEPS * pitch];
    member->lowest = lesser(member->lowest, values[SERIES_MIN * pitch]);
    member->highest = greater(member->highest, values[SERIES_MAX * pitch]);
    if (member->has_snapshot)
        member->roughness +=
            system->op ? report->roughness
                       : roughness_of(reductions->summary.bend, member->lowest, member->highest);
    member->has_snapshot = true;
    define_series(system, report, t, (struct span){model->first_defined, model->first_result},
                  values, pitch);
    return fault;
}

void diagnostics_conclude(const struct system *system, const struct reductions *reductions,
                          double t, double *values, int64_t pitch) {
    const struct model *model = system->model;
    define_series(system, (const struct report *)reductions, t,
                  (struct span){model->first_result, model->first_event}, values, pitch);
    for (int i = model->first_result; i < model->first_event; i++)
        values[i * pitch] = isfinite(values[i * pitch]) ? values[i * pitch] : NAN;
}

// The series of the reference's iterate; see stage.h.
#include "backend/reference/stage.h"
#include "numerics/operator/motion.h"

static double body_series(const struct solver *solver, int f, int which) {
    const struct member *member = solver->run.member;
    const struct field_terms *field = &solver->run.op->fields[f];
    wide volume = 0;
    wide sum = which == SERIES_MIN ? INFINITY : (which == SERIES_MAX ? -INFINITY : 0);
    for (int64_t point = 0; point < member->points; point++) {
        int64_t i = plain_index(&solver->run, point, f);
        wide u = solver->now.u[i];
        if (which <= SERIES_MAX && has_elements(&solver->run) &&
            point % (degree_of(&solver->run) + 1) == 0) {
            struct polynomial polynomial = plain_polynomial(&solver->now, f, point);
            double sign = which == SERIES_MIN ? -1 : 1;
            u = sign * polynomial_peak(&polynomial, sign, -INFINITY);
        }
        if (which <= SERIES_MAX)
            sum = which == SERIES_MIN ? fminl(sum, u) : fmaxl(sum, u);
        else if (which == SERIES_MEAN)
            sum += u * cell_at(member, point).volume * plain_swell(&solver->now, point).of_cell;
        else if (field->enthalpy || field->amounts)
            sum += mass_of(member, f, point) * (solver->kept[i] + solver->gained.fields[i]);
        else
            sum += plain_mass(&solver->now, f, point) * u;
        volume += cell_at(member, point).volume * plain_swell(&solver->now, point).of_cell;
    }
    return (double)(which == SERIES_MEAN ? sum / volume : sum);
}

static double probe_flow(const struct solver *solver, int f, int64_t interval) {
    const struct integration *run = &solver->run;
    if (!run->op->is_ring && (interval < 0 || interval == run->member->points - 1))
        return (double)(interval < 0 ? solver->flows[f][LEFT] : -solver->flows[f][RIGHT]);
    return (double)(plain_flow(&solver->now, f, interval) + plain_swept(&solver->now, f, interval));
}

static double element_probe(const struct solver *solver, int f, const struct probe_weights *probe,
                            bool of_flux) {
    wide sum = 0;
    for (int n = 0; n <= solver->run.op->degree + of_flux; n++)
        if (!of_flux)
            sum +=
                probe->of_nodes[n] * solver->now.u[plain_index(&solver->run, probe->point + n, f)];
        else if (probe->of_flows[n] != 0)
            sum += probe->of_flows[n] * probe_flow(solver, f, probe->point + n - 1);
    return (double)sum;
}

double stage_series(const struct solver *solver, int number) {
    const struct integration *run = &solver->run;
    if (number < 0) // No equation uses a measure.
        return 0;
    int f = number / series_per_field(run->op->probe_count);
    int which = number % series_per_field(run->op->probe_count);
    int side = (which - SERIES_INFLOW) % 2;
    if (which <= SERIES_TOTAL)
        return body_series(solver, f, which);
    if (which < SERIES_STEPS && !is_open(&run->op->fields[f].ends[side]))
        return 0;
    const struct plain_states states = plain_states_of(&solver->now);
    if (which < SERIES_UPTAKE)
        return (double)solver->flows[f][side] / (run->op->moves
                                                     ? moved_area(run->member, states.of, side)
                                                     : run->member->areas[side]);
    if (which < SERIES_PROBES)
        return which == SERIES_STEPS
                   ? 0
                   : (double)(run->ends[f][side].uptake + solver->gained.ends[f][side]);
    struct probe_weights located = *probe_of(run->member, (which - SERIES_PROBES) / 2);
    const struct probe_weights *probe = &located;
    if (run->op->moves)
        locate_probe(run->member, run->rules, run->op->degree, states.of,
                     (which - SERIES_PROBES) / 2, true, &located);
    if (has_elements(run))
        return element_probe(solver, f, probe, series_is_flux(which));
    if (series_is_flux(which))
        return probe_flux(probe, probe_flow(solver, f, probe->point + probe->intervals[0]),
                          probe_flow(solver, f, probe->point + probe->intervals[1]));
    return probe_value(probe, (double)solver->now.u[plain_index(run, probe->point, f)],
                       (double)solver->now.u[plain_index(run, probe->point + 1, f)]);
}

void stage_find_inputs(struct solver *solver) {
    const struct discrete_operator *op = solver->run.op;
    for (int i = 0; i < operator_inputs(op); i++)
        solver->inputs[i] = i < op->state_count
                                ? (double)solver->now.states[i]
                                : stage_series(solver, op->watched_series[i - op->state_count]);
}

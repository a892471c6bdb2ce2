// The series of a field. A snapshot stores them, and rates and events may use them at any time.
#pragma once

#include "numerics/operator/residual.h"

// What is measured. The last two are linearised about Newton's iterate, as the Jacobian is.
enum measured { AT_ITERATE, WITH_CORRECTION, OF_CORRECTION };

// An array of u, or of what the field stores. It may be the field's spare one.
GROUP_CODE const packed *profile_of(struct solver *solver, int f, enum measured what,
                                    bool of_storage) {
    const struct field_terms *field = field_of(solver, f);
    const packed *next = array_at(solver, field->next);
    const packed *correction = array_at(solver, field->correction);
    bool of_enthalpy = of_storage && field->enthalpy;
    packed *profile = array_at(solver, field->spare);
    if (of_storage && field->amounts) {
        if (what == AT_ITERATE)
            return array_at(solver, field->amount);
        linearise_amount(solver, f, what == WITH_CORRECTION, profile);
        return profile;
    }
    if (what == AT_ITERATE && !of_enthalpy)
        return next;
    EACH_POINT(solver->group, i) {
        packed value = next[i];
        packed change = correction[i];
        if (of_enthalpy) {
            value = array_at(solver, field->enthalpy)[i] + array_at(solver, field->stored)[i];
            change *= array_at(solver, field->factored_capacity)[i];
        }
        profile[i] = what == AT_ITERATE ? value : (what == OF_CORRECTION ? change : value + change);
    }
    return profile;
}

// The largest of sign * values over the points, times the sign. Only points where `chooser` has the
// value `chosen` count, unless that is NaN.
GROUP_CODE double extreme_of(struct solver *solver, const packed *values, double sign,
                             const packed *chooser, double chosen) {
    const packed *volume = array_at(solver, operator_of(solver)->volume);
    packed largest = broadcast(-INFINITY);
    EACH_POINT(solver->group, i) {
        lane_set counts = volume[i] > broadcast(0);
        if (chosen == chosen)
            counts &= chooser[i] == broadcast(chosen);
        largest = larger(largest, blend(counts, sign * values[i], largest));
    }
    return sign * group_largest(solver->group, largest);
}

// The minimum, the maximum, the mean or the total. All threads get it.
GROUP_CODE double measure_body(struct solver *solver, int f, int series, enum measured what) {
    const struct discrete_operator *op = operator_of(solver);
    const packed *next = array_at(solver, op->fields[f].next);
    const packed *values = profile_of(solver, f, what, series == SERIES_TOTAL);
    double sign = series == SERIES_MIN ? -1 : 1;
    if (series <= SERIES_MAX && what == OF_CORRECTION)
        return extreme_of(solver, values, sign, next, extreme_of(solver, next, sign, next, NAN));
    if (series <= SERIES_MAX) {
        double peak = sign * extreme_of(solver, values, sign, next, NAN);
        if (has_elements(solver))
            peak = group_max(
                solver->group,
                peak_between_nodes(solver->work, in_memory(solver, f, values), sign, peak));
        return sign * peak;
    }
    packed *spare = array_at(solver, op->partial_sums);
    if (series == SERIES_TOTAL)
        return weighted_sum(solver->group, array_at(solver, op->fields[f].mass), values, spare);
    if (op->moves) {
        double sum = weighted_sum(solver->group, array_at(solver, op->moved_volume), values, spare);
        packed *ones = array_at(solver, op->fields[f].spare);
        EACH_POINT(solver->group, i)
            ones[i] = broadcast(1);
        return sum / weighted_sum(solver->group, array_at(solver, op->moved_volume), ones, spare);
    }
    return weighted_sum(solver->group, array_at(solver, op->volume), values, spare) /
           solver->member->volume;
}

// Adds what the corrections do to a field's `flow` array. In elements that must hold samples at
// Gauss's points, and then holds flows.
GROUP_CODE void add_flow_corrections(struct solver *solver, int f, double weight) {
    const struct discrete_operator *op = operator_of(solver);
    packed *flow = array_at(solver, op->fields[f].flow);
    EACH_OF(link, weight != 0 ? op->link_count : 0) {
        int g = op->links[link];
        const packed *d = array_at(solver, op->fields[g].correction);
        packed *middle = array_at(solver, op->fields[g].spare);
        packed *rise = array_at(solver, op->partial_sums);
        share(solver, op->fields[g].correction);
        if (has_elements(solver))
            sample_elements(solver, d, middle, rise);
        EACH_POINT(solver->group, i) {
            packed behind = has_elements(solver) ? middle[i] - 0.5 * rise[i] : d[i];
            packed ahead = has_elements(solver) ? middle[i] + 0.5 * rise[i] : d[i + NEXT];
            flow[i] += (flow_block(solver, BEHIND, f, g)[i] * behind -
                        flow_block(solver, AHEAD, f, g)[i] * ahead) /
                       weight;
        }
    }
    spread_samples(solver, flow);
}

// Fills a field's `flow` array, in its intervals. A correction needs the stage's weight.
GROUP_CODE void find_flow_array(struct solver *solver, int f, enum measured what, double weight) {
    const struct flow_arrays flows = flow_arrays_of(solver, f);
    packed *flow = array_at(solver, field_of(solver, f)->flow);
    if (what == WITH_CORRECTION) {
        EACH_INTERVAL(solver->group, i)
            flow[i] = broadcast(0);
        add_flow_corrections(solver, f, weight);
    }
    EACH_INTERVAL(solver->group, i)
        flow[i] = what == WITH_CORRECTION ? flow[i] + flow_at(&flows, i) : flow_at(&flows, i);
}

// A probe stays with the material, so its flux has nothing of the mesh's motion in it.
GROUP_CODE void add_swept_flows(struct solver *solver, int f) {
    const struct discrete_operator *op = operator_of(solver);
    packed *swept = array_at(solver, op->partial_sums);
    EACH_POINT(solver->group, i)
        swept[i] =
            or_zero(array_at(solver, op->geometry)[i] > broadcast(0),
                    array_at(solver, op->area)[i] * array_at(solver, op->fields[f].swept)[i]);
    spread_samples(solver, swept);
    EACH_POINT(solver->group, i)
        array_at(solver, op->fields[f].flow)[i] += swept[i];
}

// Completes that array for the probes, with the ends' flows.
GROUP_CODE void add_end_flows(struct solver *solver, int f, enum measured what) {
    const struct field_terms *field = field_of(solver, f);
    packed *flow = array_at(solver, field->flow);
    if (field->swept && what != OF_CORRECTION)
        add_swept_flows(solver, f);
    if (is_open(&field->ends[RIGHT]))
        set_at_site(flow, solver->right, 0, -solver->ends[f][RIGHT].flow);
    share(solver, field->flow);
    set_at_site(flow, end_site(solver, LEFT), -1,
                is_open(&field->ends[LEFT]) ? solver->ends[f][LEFT].flow : 0);
}

// An inflow or an uptake. Only the thread with the end's point gets it.
GROUP_CODE double measure_end(struct solver *solver, int f, int series, enum measured what) {
    int side = (series - SERIES_INFLOW) % 2;
    const struct end *end = &solver->ends[f][side];
    if (!is_open(&field_of(solver, f)->ends[side]))
        return 0;
    if (series < SERIES_UPTAKE && operator_of(solver)->moves) {
        const struct state_values states = state_values_of(solver->work);
        return end->flow / moved_area(solver->member, states.of, side);
    }
    if (series < SERIES_UPTAKE)
        return end->flow / solver->member->areas[side];
    return what == OF_CORRECTION
               ? end->inflow
               : solver->work->run.ends[f][side].uptake + (end->uptake + end->inflow);
}

// Where the mesh moves, a probe's weights are found in `room`.
GROUP_CODE const struct probe_weights *probe_now(struct solver *solver, int number, bool of_flux,
                                                 struct probe_weights *room) {
    if (!operator_of(solver)->moves)
        return probe_of(solver->member, number);
    const struct state_values states = state_values_of(solver->work);
    locate_probe(solver->member, rules_of(integration_of(solver)), degree_of(solver), states.of,
                 number, of_flux, room);
    return room;
}

// These two are for the thread with the probe's site. The arrays must have been shared.
GROUP_CODE double measure_probe_value(const struct solver *solver,
                                      const struct probe_weights *probe, struct site site,
                                      const packed *u) {
    if (!has_elements(solver))
        return probe_value(probe, at_site(u, site, 0), at_site(u, site, 1));
    double nearest = at_site(u, site, probe->part < 0.5 ? 0 : degree_of(solver));
    double sum = 0;
    EACH_OF(j, degree_of(solver) + 1)
        sum = fma(probe->of_nodes[j], at_site(u, site, j) - nearest, sum);
    return nearest + sum;
}

GROUP_CODE double measure_probe_flux(const struct solver *solver, const struct probe_weights *probe,
                                     struct site site, const packed *flow) {
    if (!has_elements(solver))
        return probe_flux(probe, at_site(flow, site, probe->intervals[0]),
                          at_site(flow, site, probe->intervals[1]));
    double sum = 0;
    EACH_OF(n, degree_of(solver) + 2)
        sum += probe->of_flows[n] != 0 ? probe->of_flows[n] * at_site(flow, site, n - 1) : 0;
    return sum;
}

// A watched series, which all threads get. It needs the ends' flows, and for a probe's flux the
// `flow` array.
GROUP_CODE double measure_watched(struct solver *solver, int j, enum measured what) {
    const struct discrete_operator *op = operator_of(solver);
    if (op->watched_series[j] < 0) // No equation uses a measure.
        return 0;
    int f = op->watched_series[j] / series_per_field(op->probe_count);
    int series = op->watched_series[j] % series_per_field(op->probe_count);
    if (series <= SERIES_TOTAL)
        return measure_body(solver, f, series, what);
    if (series < SERIES_PROBES)
        return from_site(solver->group, end_site(solver, (series - SERIES_INFLOW) % 2),
                         measure_end(solver, f, series, what));

    struct probe_weights room;
    const struct probe_weights *probe =
        probe_now(solver, (series - SERIES_PROBES) / 2, series_is_flux(series), &room);
    struct site site = site_of(solver->group, (point_index)probe->point);
    if (series_is_flux(series))
        return from_site(
            solver->group, site,
            measure_probe_flux(solver, probe, site, array_at(solver, op->fields[f].flow)));
    const packed *u = profile_of(solver, f, what, false);
    share(solver, what == AT_ITERATE ? op->fields[f].next : op->fields[f].spare);
    return from_site(solver->group, site, measure_probe_value(solver, probe, site, u));
}

// Shows the watched series to the rates. It needs the ends' flows.
STEP_CODE void show_watched(struct solver *solver, enum measured what, double weight) {
    const struct discrete_operator *op = operator_of(solver);
    EACH_FIELD(solver, f)
        if (watches_probe_flux(op, f)) {
            find_flow_array(solver, f, what, weight);
            add_end_flows(solver, f, what);
        }
    EACH_OF(j, op->watched_count)
        solver->numbers[op->inputs + op->state_count + j] = measure_watched(solver, j, what);
}

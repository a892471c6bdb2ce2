// The series of a field. A snapshot stores them, and the states' rates may use them at any time.
#pragma once

#include "numerics/coupled/residual.h"

// With a `stage` above 0, these two measure that stage's iterate with its correction. With 0 they
// measure the start of the step. Both need the ends' `flow` set.
//
// The minimum, the maximum, the mean or the total. The whole team must call it.
OUT_OF_LINE double measure_body(const struct solver *solver, int f, int series, int stage) {
    const struct coupled_layout *layout = layout_of(solver);
    const struct field_layout *field = field_of(solver, f);
    const double *next = array_at(solver, field->next);
    const double *correction = array_at(solver, field->correction);
    const double *weights = array_at(solver, series == SERIES_TOTAL ? field->mass : layout->volume);
    double sign = series == SERIES_MIN ? -1 : 1;
    double largest = -INFINITY;
    double sum = 0;
    double volume = 0;
    EACH_TASK(i, layout->points) {
        double value = stage > 0 ? next[i] + correction[i] : next[i];
        if (series == SERIES_TOTAL && field->enthalpy)
            value = array_at(solver, field->enthalpy)[i] +
                    (stage > 0 ? increment_of(solver, f)[i] +
                                     array_at(solver, field->factored_capacity)[i] * correction[i]
                               : 0);
        largest = greater(largest, sign * value);
        sum += weights[i] * value;
        volume += weights[i];
    }
    if (series <= SERIES_MAX)
        return sign * team_max(largest);
    return series == SERIES_TOTAL ? team_sum(sum) : team_sum(sum) / team_sum(volume);
}

PORTABLE double flow_through(const struct solver *solver, int f, int interval) {
    const struct field_layout *field = field_of(solver, f);
    int side = interval < 0 ? LEFT : RIGHT;
    if (interval >= 0 && interval < layout_of(solver)->points - 1)
        return array_at(solver, field->flow)[interval];
    return is_open(field, side) ? (side == LEFT ? 1 : -1) * end_of(solver, f, side)->flow : 0;
}

// Any of the other series, for one thread.
OUT_OF_LINE double measure_place(const struct solver *solver, int f, int series, int stage) {
    const struct field_layout *field = field_of(solver, f);
    if (series < SERIES_PROBES) {
        int side = (series - SERIES_INFLOW) % 2;
        if (series >= SERIES_NEXT_STEP || !is_open(field, side))
            return 0;
        const struct end *end = end_of(solver, f, side);
        if (series < SERIES_UPTAKE)
            return end->flow / end->area;
        return *series_of(solver, f, series) + (stage > 0 ? end->uptakes[0] + end->inflow : 0);
    }
    const struct probe_weights *probe =
        (const struct probe_weights *)array_at(solver, layout_of(solver)->probes) +
        (series - SERIES_PROBES) / 2;
    if ((series - SERIES_PROBES) % 2)
        return field->is_mobile
                   ? probe->weights[0] * flow_through(solver, f, (int)probe->intervals[0]) +
                         probe->weights[1] * flow_through(solver, f, (int)probe->intervals[1])
                   : 0;
    double u[2];
    for (int n = 0; n < 2; n++)
        u[n] = array_at(solver, field->next)[(int)probe->point + n] +
               (stage > 0 ? array_at(solver, field->correction)[(int)probe->point + n] : 0);
    return probe->part < 0.5 ? u[0] + probe->part * (u[1] - u[0])
                             : u[1] - (1 - probe->part) * (u[1] - u[0]);
}

// Sets the ends' `flow` at the start of a step, from the terms there.
PORTABLE void find_end_flows(const struct solver *solver, bool with_storing) {
    find_gains(solver);
    EACH_END(solver, f, side) {
        struct end *end = end_of(solver, f, side);
        double gain = array_at(solver, field_of(solver, f)->start_rate)[end_point(solver, side)];
        end->flow = end->start_flow =
            end->is_held != 0 ? (with_storing ? end->storing : 0) - gain : end->area * end->flux;
    }
    team_wait();
}

// The rate at which a held point fills. After a step its last stage gives that. It is far more
// accurate than the sources of the traps there, which are small differences of huge terms.
PORTABLE void find_storing(const struct solver *solver, struct stage last) {
    EACH_END(solver, f, side) {
        int point = end_point(solver, side);
        double stored = -array_at(solver, field_of(solver, f)->known)[point];
        EACH_FIELD(solver, g)
        if (is_summed(solver, f, g))
            stored += multiple_of(solver, f, g) *
                      array_at(solver, field_of(solver, g)->mass)[point] *
                      increment_of(solver, g)[point];
        end_of(solver, f, side)->storing = stored / last.weight;
    }
}

// The same where no step has led up to this moment. Needs the terms evaluated with derivatives.
PORTABLE void find_first_storing(const struct solver *solver) {
    EACH_END(solver, f, side) {
        struct end *end = end_of(solver, f, side);
        int point = end_point(solver, side);
        end->storing = array_at(solver, field_of(solver, f)->mass)[point] *
                       capacity_factor(solver, f, point) * end->value_rate;
        EACH_FIELD(solver, g)
        if (field_of(solver, f)->adds[g])
            end->storing += multiple_of(solver, f, g) *
                            array_at(solver, layout_of(solver)->volume)[point] *
                            array_at(solver, field_of(solver, g)->correction)[point];
    }
}

PORTABLE void measure_all(const struct solver *solver) {
    int count = series_per_field(layout_of(solver)->probe_count);
    find_end_flows(solver, true);
    ROLLED
    for (int f = 0; f < layout_of(solver)->field_count; f++) {
        ROLLED
        for (int series = SERIES_MIN; series <= SERIES_TOTAL; series++) {
            double value = measure_body(solver, f, series, 0);
            if (team_leads())
                *series_of(solver, f, series) = value;
        }
        EACH_TASK(n, count - SERIES_INFLOW)
        *series_of(solver, f, SERIES_INFLOW + n) = measure_place(solver, f, SERIES_INFLOW + n, 0);
    }
    team_wait();
}

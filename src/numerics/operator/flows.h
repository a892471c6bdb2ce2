// The flow of a field along each interval, toward larger x. It is
//
//     conductance * (u behind - u ahead) + carried
//
// Diffusion takes the mean conductivity over the interval's range of u, as in physics.h. What is
// `carried` is the flow across a joint with a resistance, advection, and the config's own flux.
//
// Advection takes the mean of velocity * u + flux at the two points, which is second order. Above a
// cell Peclet number of 2 that would make new extremes, so there it gets just enough upwind
// diffusion to make none. That diffusion acts only on the part of the gradient which van Leer's
// limiter does not confirm upstream (J. Comput. Phys. 14, 1974), so smooth profiles stay second
// order.
//
// In elements both terms are sampled at Gauss's points, with no limiter, and `carried` is the whole
// flow.
#pragma once

#include "numerics/operator/elements.h"
#include "numerics/operator/potentials.h"
#include "numerics/operator/windows.h"

GROUP_CODE void take_means_from_table(const struct workspace *work, int f, entry_index first,
                                      int segment) {
    packed *u = memory_array(work, field_of(work, f)->sample);
    ROLLED
    for (struct site site = {true, first, segment}; site.entry < first + group_tile(work->group);
         site.entry++) {
        struct tabulated table;
        if (!takes_table(work, f, FUNCTION_CONDUCTIVITY, site, &table))
            continue;
        double *mean = entry_at(path_array(work, PATH_FOUND), site.entry, segment);
        double exact = table_mean(&table, *entry_at(u, site.entry, segment),
                                  *entry_at(u, site.entry + 1, segment))
                           .value;
        *mean = greater(0, toward_exact(finite_or_zero(*mean), exact));
    }
}

// Turns Hermite's means in PATH_FOUND into those of mean_conductivity(), at the points of a
// segment. One that is negative or not finite becomes 0. Returns whether it has met any such.
OUT_OF_LINE bool refine_means(const struct workspace *work, int f, double t) {
    const struct windows *windows = &work->conductivity_windows[f];
    struct variation samples[OTHER_ROOM];
    const struct functions functions = table_of(&work->run, f, samples);
    struct rule_check check;
    open_rule_check(&check, work, f, FUNCTION_CONDUCTIVITY);
    packed *u = memory_array(work, field_of(work, f)->sample);
    packed *means = path_array(work, PATH_FOUND);
    lane_set has_clamped = no_lanes();
    EACH_TILE(work->group, first) {
        entry_index last = first + group_tile(work->group) - 1;
        lane_set is_lost = no_lanes();
        EACH_PLACE(i, first, last)
            is_lost |= lanes_not(is_finite(means[i]));
        bool has_doubts = drop_paths_in_windows(work, windows, first);
        EACH_SEGMENT(segment) {
            if (has_doubts && field_of(work, f)->has_tables)
                take_means_from_table(work, f, first, segment);
            for (entry_index entry = first; any_lane(is_lost) && entry <= last; entry++) {
                if (fabs(*entry_at(means, entry, segment)) < INFINITY)
                    continue;
                sample_others(work, entry, segment, true, samples);
                *entry_at(means, entry, segment) = careful_hermite(
                    &functions, function_x(work, FUNCTION_CONDUCTIVITY, entry, segment),
                    *entry_at(u, entry, segment), *entry_at(u, entry + 1, segment), t);
            }
            for (struct run_of_entries rest = {segment, first, last, last - first + 1};
                 has_doubts && next_doubtful(work, &check, &rest); rest.first++) {
                double behind = *entry_at(u, rest.first, segment);
                double ahead = *entry_at(u, rest.first + 1, segment);
                double *mean = entry_at(means, rest.first, segment);
                bool is_smooth =
                    any_lane(within_windows(windows, false, broadcast(behind), broadcast(ahead)));
                has_clamped |= lanes_not(broadcast(*mean) <= broadcast(INFINITY));
                sample_others(work, rest.first, segment, true, samples);
                *mean = refine_mean(&functions, finite_or_zero(*mean),
                                    function_x(work, FUNCTION_CONDUCTIVITY, rest.first, segment),
                                    bounds_between(behind, ahead), t, is_smooth);
            }
        }
        EACH_PLACE(i, first, last) {
            has_clamped |= lanes_not(means[i] >= broadcast(0));
            means[i] = larger(broadcast(0), where_finite(means[i]));
        }
    }
    return any_lane(has_clamped);
}

// The conductivity and its slope at the two points of each interval, and u there.
struct hermite_samples {
    const packed *u, *values[2], *slopes[2];
};

// As hermite_mean().
PORTABLE packed hermite_at(const struct hermite_samples *samples, entry_index i) {
    return packed_fma((samples->u[i + NEXT] - samples->u[i]) * (1.0 / 12),
                      samples->slopes[BEHIND][i] - samples->slopes[AHEAD][i],
                      0.5 * (samples->values[BEHIND][i] + samples->values[AHEAD][i]));
}

// Mends the conductances of the intervals that are too wide for Hermite's rule, as just after a
// jump at the start. It does nothing and returns false unless all lie in the first window, where
// they need no enclosures. A GPU then keeps its arrays in registers, which halves the time of such
// a run.
GROUP_CODE bool refine_in_window(struct solver *solver, int f, struct window window, double t) {
    enum { FEW_WIDE = 8 };
    const packed *u = array_at(solver, field_of(solver, f)->next);
    const packed *geometry = array_at(solver, operator_of(solver)->geometry);
    packed *conductance = array_at(solver, field_of(solver, f)->conductance);
    const struct functions functions =
        functions_from(solver->functions, FUSED_COUNT + f * TABLE_SIZE);
    int variables = function_variables(&functions, FUNCTION_CONDUCTIVITY);
    packed first[PACKS];
    packed last[PACKS];
    packed count = broadcast(0);
    lane_set is_outside = no_lanes();
    EACH_PACK(p)
        first[p] = last[p] = broadcast(0);
    EACH_ENTRY(entry, 1, group_length(solver->group))
        EACH_PACK(p) {
            entry_index i = entry + p;
            lane_set is_real = geometry[i] > broadcast(0);
            lane_set is_wide =
                is_real & (magnitude(u[i + NEXT] - u[i]) > broadcast(window.hermite_gap));
            is_outside |= lanes_not(is_finite(conductance[i])) |
                          (lanes_not(is_wide) & (conductance[i] < broadcast(0))) |
                          (is_real & lanes_not(within_window(window.range, window.smooth_gap, u[i],
                                                             u[i + NEXT])));
            last[p] = blend(is_wide, broadcast((double)(entry_index)(entry / NEXT)), last[p]);
            count += or_zero(is_wide, broadcast(1));
            first[p] = blend(first[p] > broadcast(0), first[p], last[p]);
        }
    // Where many are wide, one enclosure of a whole run costs less.
    if ((variables & OF_OTHERS) || group_any(solver->group, any_lane(is_outside)) ||
        (group_tile(solver->group) > FEW_WIDE &&
         group_sum(solver->group, sum_of_lanes(count)) > 4 * FEW_WIDE))
        return false;

    EACH_SEGMENT(segment) {
        ROLLED
        for (entry_index entry = (entry_index)greater(1, *entry_at(first, 0, segment));
             entry <= (entry_index)*entry_at(last, 0, segment); entry++) {
            double x = variables & OF_X
                           ? function_x(solver->work, FUNCTION_CONDUCTIVITY, entry, segment)
                           : 0;
            double behind = value_at(u, entry, segment);
            double ahead = value_at(u, entry + 1, segment);
            if (!(fabs(ahead - behind) > window.hermite_gap))
                continue;
            double value = toward_exact(value_at(conductance, entry, segment),
                                        value_at(geometry, entry, segment) *
                                            panel_mean(&functions, x, behind, ahead, t));
            solver->has_clamped |= !(value >= 0);
            set_at(conductance, entry, segment, greater(0, value));
        }
    }
    return true;
}

GROUP_CODE void find_mean_conductances(struct solver *solver, int f, double t) {
    const struct field_terms *field = field_of(solver, f);
    const packed *u = array_at(solver, field->next);
    const struct hermite_samples samples = {
        u,
        {array_at(solver, field->conductivity_at[BEHIND]),
         array_at(solver, field->conductivity_at[AHEAD])},
        {array_at(solver, field->slope_at[BEHIND]), array_at(solver, field->slope_at[AHEAD])}};
    const packed *geometry = array_at(solver, operator_of(solver)->geometry);
    packed *conductance = array_at(solver, field->conductance);
    const struct window window = solver->work->conductivity_windows[f].list[0];
    lane_set is_doubtful = no_lanes();
    EACH_INTERVAL(solver->group, i) {
        packed value = conductance[i] = geometry[i] * hermite_at(&samples, i);
        is_doubtful |=
            lanes_not(value >= broadcast(0)) |
            ((geometry[i] > broadcast(0)) &
             lanes_not(within_window(window.range, window.hermite_gap, u[i], u[i + NEXT])));
    }
    if (!group_any(solver->group, any_lane(is_doubtful)))
        return;

    if (!refine_in_window(solver, f, window, t)) {
        packed *from = path_array(solver->work, PATH_FROM);
        packed *to = path_array(solver->work, PATH_TO);
        packed *means = path_array(solver->work, PATH_FOUND);
        take_sample(solver);
        EACH_POINT(solver->group, i) {
            from[i] = blend(geometry[i] > broadcast(0), u[i], broadcast(NAN));
            to[i] = u[i + NEXT];
            means[i] = or_zero(geometry[i] > broadcast(0), hermite_at(&samples, i));
        }
        solver->has_clamped |= refine_means(solver->work, f, t);
        EACH_POINT(solver->group, i)
            conductance[i] = geometry[i] * means[i];
    }
    // The total is conserved only if two segments agree on the interval between them.
    share(solver, field->conductance);
}

GROUP_CODE void find_sampled_conductances(struct solver *solver, int f) {
    const packed *geometry = array_at(solver, operator_of(solver)->geometry);
    const packed *conductivity = array_at(solver, field_of(solver, f)->conductivity_at[BEHIND]);
    packed *conductance = array_at(solver, field_of(solver, f)->conductance);
    lane_set has_clamped = no_lanes();
    EACH_INTERVAL(solver->group, i) {
        packed value = geometry[i] * conductivity[i];
        has_clamped |= lanes_not(value >= broadcast(0)) & (geometry[i] > broadcast(0));
        conductance[i] = or_zero(value > broadcast(0), value);
    }
    solver->has_clamped |= any_lane(has_clamped);
}

// Area times the config's flux, with u of one of the interval's points. 0 at a joint.
PORTABLE packed flux_sample(struct solver *solver, const struct field_terms *field, int end,
                            entry_index i) {
    return or_zero(array_at(solver, operator_of(solver)->geometry)[i] > broadcast(0),
                   array_at(solver, operator_of(solver)->area)[i] *
                       array_at(solver, field->flux_at[end])[i]);
}

// An interval's advection. Velocities here are multiplied by the area.
struct advection {
    packed mean;      // Of velocity * u.
    packed speeds[2]; // Its derivative by u at each point.
    packed upwinding; // The conductance that is added.
    packed direction; // From -1 to 1: how far the flow of information is toward larger x.
};

PORTABLE struct advection advection_at(struct solver *solver, const struct field_terms *field,
                                       entry_index i) {
    const packed *u = array_at(solver, field->next);
    lane_set is_real = array_at(solver, operator_of(solver)->geometry)[i] > broadcast(0);
    packed area = or_zero(is_real, array_at(solver, operator_of(solver)->area)[i]);
    packed behind = or_zero(is_real, area * array_at(solver, field->velocity_at[BEHIND])[i]);
    packed ahead = or_zero(is_real, area * array_at(solver, field->velocity_at[AHEAD])[i]);
    struct advection advection = {
        0.5 * (behind * u[i] + ahead * u[i + NEXT]), {behind, ahead}, behind, behind};
    packed secant = behind;
    packed fastest = magnitude(behind);
    if (field->speed_at[BEHIND] != field->speed_at[AHEAD]) { // As in Rusanov's flux.
        EACH_OF(end, 2)
            advection.speeds[end] = where_finite(area * array_at(solver, field->speed_at[end])[i]);
        packed rise = u[i + NEXT] - u[i];
        lane_set is_wide = magnitude(rise) > 1e-8 * magnitude(u[i]);
        secant = behind + u[i + NEXT] * ((ahead - behind) / rise);
        if (field->flux_at[BEHIND] != field->flux_at[AHEAD]) {
            packed flux = flux_sample(solver, field, BEHIND, i);
            packed change = flux_sample(solver, field, AHEAD, i) - flux;
            secant += change / rise;
            is_wide &= magnitude(advection.speeds[BEHIND] * rise) + magnitude(change) >
                       1e-8 * magnitude(flux);
        }
        secant = blend(is_wide, secant, advection.speeds[BEHIND]);
        fastest = larger(larger(magnitude(secant), magnitude(advection.speeds[BEHIND])),
                         magnitude(advection.speeds[AHEAD]));
    }
    packed conductance = array_at(solver, field->conductance)[i];
    int by_gradient =
        field->flux_by[operator_of(solver)->field_count + (field - operator_of(solver)->fields)];
    if (by_gradient)
        conductance += array_at(solver, operator_of(solver)->geometry)[i] *
                       magnitude(where_finite(array_at(solver, by_gradient)[i]));
    advection.upwinding = larger(broadcast(0), 0.5 * fastest - conductance);
    advection.direction = or_zero(fastest > broadcast(0), secant / fastest);
    return advection;
}

// The part of a gradient that its neighbour does not confirm: 1 less the harmonic mean of the two
// over the gradient itself.
PORTABLE packed unconfirmed(packed own, packed neighbour) {
    packed zero = broadcast(0);
    lane_set agree = ((own > zero) & (neighbour > zero)) | ((own < zero) & (neighbour < zero));
    return blend(agree, (own - neighbour) / (own + neighbour), broadcast(1));
}

// Gives all threads one entry of an array.
GROUP_CODE double value_of_point(struct solver *solver, int place, int64_t point) {
    struct site site = site_of(solver->group, (point_index)point);
    return from_site(solver->group, site, at_site(array_at(solver, place), site, 0));
}

// The limiter looks through a tie at which u is continuous. At a held end it has nothing upstream,
// and looks downstream instead.
GROUP_CODE void find_gradients(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    const packed *u = array_at(solver, field->next);
    const packed *inverse_width = array_at(solver, operator_of(solver)->inverse_width);
    packed *gradient = array_at(solver, field->gradient);
    int64_t last = solver->member->points - 1;
    EACH_POINT(solver->group, i)
        gradient[i] = (u[i + NEXT] - u[i]) * inverse_width[i];
    if (field->tie) {
        share(solver, field->gradient);
        EACH_POINT(solver->group, i)
            gradient[i] =
                blend((array_at(solver, field->rows)[i] == broadcast(ROW_TIED)) &
                          (array_at(solver, field->tie)[i] == broadcast(1)),
                      blend(array_at(solver, field->speed_at[AHEAD])[i - NEXT] > broadcast(0),
                            gradient[i - NEXT], gradient[i + NEXT]),
                      gradient[i]);
    }
    if (is_held(solver, f, RIGHT) && last > 1)
        set_at_site(gradient, solver->right, 0, value_of_point(solver, field->gradient, last - 2));
    share(solver, field->gradient);
    if (!operator_of(solver)->is_ring)
        set_at_site(gradient, end_site(solver, LEFT), -1,
                    is_held(solver, f, LEFT) && last > 1 ? value_at(gradient, 2, 0) : 0);
}

GROUP_CODE void find_advection(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    const packed *u = array_at(solver, field->next);
    const packed *gradient = array_at(solver, field->gradient);
    packed *carried = array_at(solver, field->carried);
    find_gradients(solver, f);
    EACH_POINT(solver->group, i) {
        struct advection advection = advection_at(solver, field, i);
        packed limited = (1 + advection.direction) * unconfirmed(gradient[i], gradient[i - NEXT]) +
                         (1 - advection.direction) * unconfirmed(gradient[i], gradient[i + NEXT]);
        carried[i] = advection.mean + 0.5 * advection.upwinding * limited * (u[i] - u[i + NEXT]);
    }
    share(solver, field->carried);
}

// At a joint with a resistance, each side's velocity may carry its u across too.
GROUP_CODE void add_joint_velocities(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    const packed *area = array_at(solver, operator_of(solver)->area);
    share(solver, field->velocity_at[BEHIND]);
    EACH_OF(end, 2) {
        const packed *given = array_at(solver, field->joint_given_by[end]);
        const packed *velocity = array_at(solver, field->velocity_at[!end]);
        packed *by = array_at(solver, field->joint_by[end]);
        EACH_POINT(solver->group, i)
            by[i] = given[i] +
                    or_zero(field->joint ? has_resistance_at(solver, field, i)
                                         : given[i] > broadcast(0),
                            larger(broadcast(0), end == BEHIND ? area[i] * velocity[i - NEXT]
                                                               : -area[i] * velocity[i + NEXT]));
        share(solver, field->joint_by[end]);
    }
}

// Area times velocity in the middle of an interval. 0 at a joint.
PORTABLE packed middle_velocity(struct solver *solver, const struct field_terms *field,
                                entry_index i) {
    return or_zero(array_at(solver, operator_of(solver)->geometry)[i] > broadcast(0),
                   array_at(solver, operator_of(solver)->area)[i] *
                       array_at(solver, field->velocity_at[BEHIND])[i]);
}

GROUP_CODE void find_element_flows(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    const packed *conductance = array_at(solver, field->conductance);
    const packed *rise = array_at(solver, field->rise);
    packed *flows = array_at(solver, field->carried);
    EACH_INTERVAL(solver->group, i)
        flows[i] = -conductance[i] * rise[i];
    if (field->has_velocity)
        EACH_POINT(solver->group, i)
            flows[i] = packed_fma(middle_velocity(solver, field, i),
                                  array_at(solver, field->middle)[i], flows[i]);
    if (field->flux_at[BEHIND])
        EACH_POINT(solver->group, i)
            flows[i] += flux_sample(solver, field, BEHIND, i);
    spread_samples(solver, flows);
}

// With degree 1, after any advection.
GROUP_CODE void add_mean_fluxes(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    packed *carried = array_at(solver, field->carried);
    EACH_INTERVAL(solver->group, i) {
        packed mean =
            0.5 * (flux_sample(solver, field, BEHIND, i) + flux_sample(solver, field, AHEAD, i));
        carried[i] = field->gradient ? carried[i] + mean : mean;
    }
}

// The flow across a tie is left at 0, since the linear solver adds its two points' equations.
GROUP_CODE void find_flows(struct solver *solver, int f, double t) {
    const struct field_terms *field = field_of(solver, f);
    if (field->conductivity_form == CONDUCTIVITY_MEAN)
        find_mean_conductances(solver, f, t);
    else if (field->conductivity_form == CONDUCTIVITY_SAMPLED)
        find_sampled_conductances(solver, f);
    if (field->gradient)
        find_advection(solver, f);
    if (has_elements(solver))
        find_element_flows(solver, f);
    else if (field->flux_at[BEHIND])
        add_mean_fluxes(solver, f);
    if (!field->joint_by[BEHIND])
        return;

    if (field->has_velocity)
        add_joint_velocities(solver, f);
    const packed *u = array_at(solver, field->next);
    const packed *by_behind = array_at(solver, field->joint_by[BEHIND]);
    const packed *by_ahead = array_at(solver, field->joint_by[AHEAD]);
    packed *carried = array_at(solver, field->carried);
    EACH_INTERVAL(solver->group, i) {
        packed across = by_behind[i] * u[i] - by_ahead[i] * u[i + NEXT];
        if (field->joint)
            across += flow_by_gap(solver, field, i);
        carried[i] = field->has_velocity || field->flux_at[BEHIND] || has_elements(solver)
                         ? carried[i] + across
                         : across;
    }
}

// The arrays that give a field's flows.
struct flow_arrays {
    const packed *u, *conductance, *carried;
    bool is_carried, is_all_carried;
};

GROUP_CODE struct flow_arrays flow_arrays_of(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    struct flow_arrays arrays = {
        array_at(solver, field->next), array_at(solver, field->conductance),
        array_at(solver, field->carried), field->carried != 0, has_elements(solver)};
    return arrays;
}

PORTABLE packed flow_at(const struct flow_arrays *arrays, entry_index i) {
    if (arrays->is_carried && arrays->is_all_carried)
        return arrays->carried[i];
    packed flow = arrays->conductance[i] * (arrays->u[i] - arrays->u[i + NEXT]);
    return arrays->is_carried ? flow + arrays->carried[i] : flow;
}

// The derivative of a flow by one of the other variables, as far as that acts through the
// conductivity, the velocity and the flux. `variable` counts from VARIABLE_COUNT. In an element it
// is that of the sample at Gauss's point.
PORTABLE packed flow_steering(struct solver *solver, const struct field_terms *field, int variable,
                              entry_index i) {
    const packed *u = array_at(solver, field->next);
    packed sum = broadcast(0);
    if (field->conductivity_by[variable])
        sum -= array_at(solver, operator_of(solver)->geometry)[i] *
               interval_rise(solver, field, i) *
               where_finite(array_at(solver, field->conductivity_by[variable])[i]);
    if (field->flux_by[variable])
        sum += or_zero(array_at(solver, operator_of(solver)->geometry)[i] > broadcast(0),
                       array_at(solver, operator_of(solver)->area)[i] *
                           where_finite(array_at(solver, field->flux_by[variable])[i]));
    if (field->velocity_by[variable]) {
        packed carried = interval_middle(solver, field, i);
        if (field->gradient) {
            struct advection advection = advection_at(solver, field, i);
            packed upstream = blend(advection.direction > broadcast(0), u[i], u[i + NEXT]);
            carried = blend(advection.upwinding > broadcast(0), upstream, carried);
        }
        sum += or_zero(array_at(solver, operator_of(solver)->geometry)[i] > broadcast(0),
                       array_at(solver, operator_of(solver)->area)[i] * carried *
                           where_finite(array_at(solver, field->velocity_by[variable])[i]));
    }
    return sum;
}

PORTABLE bool steers(const struct field_terms *field, int variable) {
    return field->conductivity_by[variable] || field->velocity_by[variable] ||
           field->flux_by[variable];
}

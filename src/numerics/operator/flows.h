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

#include "numerics/operator/conductances.h"
#include "numerics/operator/potentials.h"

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
        // A flux may be infinitely steep, as a soil's is at saturation. So its speeds at the points
        // count only where they part, to open a rarefaction.
        if (field->flux_at[BEHIND] != field->flux_at[AHEAD])
            fastest = magnitude(secant) + larger(broadcast(0), -larger(advection.speeds[BEHIND],
                                                                       -advection.speeds[AHEAD]));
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

// The flow of a field along each interval, toward larger x.
//
// Diffusion takes the mean conductivity over the interval's range of u, as in physics.h. Advection
// takes the mean of velocity * u at the two points, which is second order. Above a cell Peclet
// number of 2 that would make new extremes, so there it gets just enough upwind diffusion to make
// none. That diffusion acts only on the part of the gradient which van Leer's limiter does not
// confirm upstream (J. Comput. Phys. 14, 1974), so smooth profiles stay second order.
#pragma once

#include "numerics/coupled/windows.h"

// A window of the conductivity holds for one step, and any value that the other variables have had.
PORTABLE void bound_others(const struct solver *solver, int interval, struct variation *others) {
    const struct coupled_layout *layout = layout_of(solver);
    for (int n = 0; n < unknown_count(solver); n++) {
        struct bounds range = solver->scales[n].range;
        double steepest =
            layout->inverse_width
                ? (range.high - range.low) * array_at(solver, layout->inverse_width)[interval]
                : 0;
        struct variation value = {range, 0};
        struct variation gradient = {{-steepest, steepest}, 0};
        bool is_field = n < layout->field_count;
        *other_at(others, is_field ? field_variable(n)
                                   : state_variable(layout->field_count, n - layout->field_count)) =
            value;
        if (is_field)
            *other_at(others, gradient_variable(layout->field_count, n)) = gradient;
    }
}

PORTABLE bool has_lasting_windows(const struct solver *solver, int f) {
    const struct functions functions = table_of(solver, f, 0);
    return !(function_variables(&functions, FUNCTION_CONDUCTIVITY) & (OF_T | OF_OTHERS));
}

// Replaces Hermite's mean where it does not hold.
OUT_OF_LINE void refine_conductivities(const struct solver *solver, int f, double t) {
    const struct coupled_layout *layout = layout_of(solver);
    const struct field_layout *field = field_of(solver, f);
    const double *u = array_at(solver, field->next);
    const double *geometry = array_at(solver, layout->geometry);
    const double *x = array_at(solver, layout->midpoint);
    double *mean = array_at(solver, field->conductivity);
    struct variation bounds[OTHER_ROOM];
    struct variation samples[OTHER_ROOM];
    const struct functions functions = table_of(solver, f, samples);
    struct window_search search =
        open_search(solver, f, FUNCTION_CONDUCTIVITY, bounds, HERMITE_TOLERANCE);
    search.box.ranges[VARIABLE_X] = bounds_between(x[0], x[layout->points - 2]);
    search.box.ranges[VARIABLE_T] = solver->step;
    bool lasts = has_lasting_windows(solver, f);
    EACH_POINT(solver, i) {
        lane_set is_right =
            within_window(solver, field->conductivity_windows, i, AT(u), AT(u + 1)) &
            (magnitude(AT(mean)) < broadcast(INFINITY));
        if (!any_lane(lanes_not(is_right) & (AT(geometry) > broadcast(0))))
            continue;
        if (!lasts)
            bound_others(solver, i, bounds);
        for (int j = i; j < i + LANES; j++) {
            if (lasts)
                search_at(&search, x[j]);
            if (geometry[j] == 0 ||
                (fabs(mean[j]) < INFINITY &&
                 renew_window(solver, field->conductivity_windows, j, &search, u[j], u[j + 1])))
                continue;
            sample_others(solver, j, true, samples);
            mean[j] = mean_conductivity(&functions, x[j], u[j], u[j + 1], t);
        }
    }
}

// A conductivity that is negative or NaN counts as 0, until the step is judged.
PORTABLE packed conductances(const struct solver *solver, int conductivity, int i) {
    packed value =
        AT(array_at(solver, layout_of(solver)->geometry)) * AT(array_at(solver, conductivity));
    return or_zero(value > broadcast(0), value);
}

// An interval's advection. Velocities here are multiplied by the area.
struct advection {
    packed mean;      // Of velocity * u.
    packed speeds[2]; // Its derivative by u at each point.
    packed upwinding; // The conductance that is added.
    packed direction; // From -1 to 1: how far the flow of information is toward larger x.
};

PORTABLE struct advection advection_at(const struct solver *solver,
                                       const struct field_layout *field, int i,
                                       packed conductance) {
    const double *u = array_at(solver, field->next);
    packed area = AT(array_at(solver, layout_of(solver)->area));
    lane_set is_real = area > broadcast(0);
    packed behind = or_zero(is_real, area * AT(array_at(solver, field->velocity_at[BEHIND])));
    packed ahead = or_zero(is_real, area * AT(array_at(solver, field->velocity_at[AHEAD])));
    struct advection advection = {
        0.5 * (behind * AT(u) + ahead * AT(u + 1)), {behind, ahead}, behind, behind};
    packed secant = behind;
    packed fastest = magnitude(behind);
    if (field->speed_at[BEHIND] != field->speed_at[AHEAD]) { // As in Rusanov's flux.
        EACH_OF(end, 2)
        advection.speeds[end] = where_finite(area * AT(array_at(solver, field->speed_at[end])));
        packed rise = AT(u + 1) - AT(u);
        secant = blend(magnitude(rise) > 1e-8 * magnitude(AT(u)),
                       behind + AT(u + 1) * ((ahead - behind) / rise), advection.speeds[BEHIND]);
        fastest = larger(larger(magnitude(secant), magnitude(advection.speeds[BEHIND])),
                         magnitude(advection.speeds[AHEAD]));
    }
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

// The limiter looks through a contact at which u is continuous. At a held end it has nothing
// upstream, and looks downstream instead.
PORTABLE void find_gradients(const struct solver *solver, int f) {
    const struct coupled_layout *layout = layout_of(solver);
    const struct field_layout *field = field_of(solver, f);
    const double *u = array_at(solver, field->next);
    double *gradient = array_at(solver, field->gradient);
    int last = layout->points - 1;
    EACH_POINT(solver, i)
        AT(gradient) = (AT(u + 1) - AT(u)) * AT(array_at(solver, layout->inverse_width));
    team_wait();
    EACH_TASK(number, layout->contact_count) {
        const struct contact *contact = contact_of(solver, number, f);
        int behind = (int)contact->behind;
        bool is_forward = array_at(solver, field->speed_at[AHEAD])[behind - 1] > 0;
        if (contact->conductance == INFINITY && contact->partitions[0] == contact->partitions[1])
            gradient[behind] = gradient[(int)contact->ahead - 1] =
                gradient[is_forward ? behind - 1 : (int)contact->ahead];
    }
    team_wait();
    EACH_OF(side, 2)
    if (field->has_value[side] && last > 1 && team_leads())
        gradient[side == LEFT ? -1 : last] =
            end_of(solver, f, side)->is_held != 0 ? gradient[side == LEFT ? 1 : last - 2] : 0;
    team_wait();
}

PORTABLE void find_interval_flows(const struct solver *solver, int f) {
    const struct field_layout *field = field_of(solver, f);
    const double *u = array_at(solver, field->next);
    const double *gradient = array_at(solver, field->gradient);
    double *flow = array_at(solver, field->flow);
    if (!field->gradient) {
        EACH_POINT(solver, i)
            AT(flow) = conductances(solver, field->conductivity, i) * (AT(u) - AT(u + 1));
        return;
    }
    find_gradients(solver, f);
    EACH_POINT(solver, i) {
        packed conductance = conductances(solver, field->conductivity, i);
        struct advection advection = advection_at(solver, field, i, conductance);
        packed limited = (1 + advection.direction) * unconfirmed(AT(gradient), AT(gradient - 1)) +
                         (1 - advection.direction) * unconfirmed(AT(gradient), AT(gradient + 1));
        AT(flow) = advection.mean +
                   (conductance + 0.5 * advection.upwinding * limited) * (AT(u) - AT(u + 1));
    }
}

// The flow across a contact with a resistance is this times u on the side behind, less the same on
// the side ahead. Each side's velocity may carry its u across.
PORTABLE double contact_coefficient(const struct solver *solver, int f,
                                    const struct contact *contact, int side) {
    const struct field_layout *field = field_of(solver, f);
    double carried = 0;
    if (field->gradient && contact->conductance > 0)
        carried =
            contact->area *
            (side == BEHIND ? array_at(solver, field->velocity_at[AHEAD])[(int)contact->behind - 1]
                            : array_at(solver, field->velocity_at[BEHIND])[(int)contact->ahead]);
    return contact->conductance / contact->partitions[side] +
           greater(0, side == BEHIND ? carried : -carried);
}

// The flow across a perfect contact is left at 0. Its two points have one value, and the linear
// solver adds their equations.
PORTABLE void find_flows(const struct solver *solver, int f, double t) {
    const struct field_layout *field = field_of(solver, f);
    const double *u = array_at(solver, field->next);
    double *flow = array_at(solver, field->flow);
    if (field->conductivity_windows)
        refine_conductivities(solver, f, t);
    find_interval_flows(solver, f);
    if (layout_of(solver)->contact_count > 0)
        team_wait();
    EACH_TASK(number, layout_of(solver)->contact_count) {
        const struct contact *contact = contact_of(solver, number, f);
        if (contact->conductance < INFINITY)
            flow[(int)contact->behind] = flow[(int)contact->ahead - 1] =
                contact_coefficient(solver, f, contact, BEHIND) * u[(int)contact->behind] -
                contact_coefficient(solver, f, contact, AHEAD) * u[(int)contact->ahead];
    }
}

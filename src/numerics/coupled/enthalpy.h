// Keeps u in step with the increments Z, which are what Newton's method corrects.
//
// Where the capacity depends on u, Z is the integral of the capacity from the step's start, and u
// follows by inverting that. So the enthalpy is conserved to rounding however far a step goes, and
// an iterate cannot leap over a melting range. See Voller and Swaminathan, Numerical Heat Transfer
// B 19 (1991).
#pragma once

#include "numerics/coupled/windows.h"

// Errors of this integral add up from step to step, so it is far tighter than HERMITE_TOLERANCE.
#define ENTHALPY_TOLERANCE 1e-11

// The Z that a point has at some u, and its derivative.
OUT_OF_LINE struct term increment_to(const struct solver *solver, int f, int point, double u) {
    const struct field_layout *field = field_of(solver, f);
    double start = array_at(solver, field->start)[point];
    double x = array_at(solver, layout_of(solver)->position)[point];
    struct term increment = {u - start, 1};
    if (!field->enthalpy)
        return increment;
    const struct functions functions = table_of(solver, f, 0);
    struct integrand capacity = {&functions, FUNCTION_CAPACITY, box_at(x, 0, 0), VARIABLE_U, 0};
    increment.value =
        copysign(1.0, u - start) * integrate(&capacity, bounds_between(start, u)).value;
    increment.derivative = function_value(&functions, FUNCTION_CAPACITY, x, u, 0);
    return increment;
}

// Gives a point this u, and the Z that goes with it.
OUT_OF_LINE void set_point(const struct solver *solver, int f, int point, double u) {
    const struct field_layout *field = field_of(solver, f);
    struct term increment = increment_to(solver, f, point, u);
    array_at(solver, field->next)[point] = u;
    increment_of(solver, f)[point] = increment.value;
    if (field->enthalpy) {
        array_at(solver, field->reached)[point] = increment.value;
        array_at(solver, field->capacity)[point] = increment.derivative;
    }
}

// One point, or the two of a perfect contact, whose u are these multiples of one value w.
struct site {
    int count, points[2];
    double partitions[2];
};

// The w at which a site holds what its increments say, by Newton's method within a bracket. NaN if
// the capacity is not positive on the way there. A step shorter than `slack` is its last.
OUT_OF_LINE double invert_site(const struct solver *solver, int f, struct site site, double slack) {
    enum { MAX_TRIALS = 200 };
    const struct field_layout *field = field_of(solver, f);
    double start = array_at(solver, field->start)[site.points[0]] / site.partitions[0];
    double w = array_at(solver, field->next)[site.points[0]] / site.partitions[0];
    struct bounds bracket = {-INFINITY, INFINITY};
    w = fabs(w) < INFINITY ? w : start;
    ROLLED
    for (int trial = 0; trial < MAX_TRIALS; trial++) {
        struct term excess = {0, 0};
        bool is_valid = true;
        for (int n = 0; n < site.count; n++) {
            int point = site.points[n];
            double mass = array_at(solver, field->mass)[point];
            struct term reached = increment_to(solver, f, point, site.partitions[n] * w);
            excess.value += mass * (reached.value - increment_of(solver, f)[point]);
            excess.derivative += mass * site.partitions[n] * reached.derivative;
            is_valid &= reached.derivative > 0 && fabs(reached.value) < INFINITY;
        }
        double step = -excess.value / excess.derivative;
        double resolution = rounding_margin(w, start) + DBL_MIN;
        *((is_valid ? step < 0 : w > start) ? &bracket.high : &bracket.low) = w;
        if (is_valid && (!field->enthalpy ||
                         fabs(step) <= resolution + slack + ENTHALPY_TOLERANCE * fabs(w - start)))
            return w + step;
        if (bracket.high - bracket.low <= resolution)
            return is_valid && fabs(step) <= 1e6 * resolution ? w : NAN;
        if (is_valid && fabs(step) <= 0.5 * (bracket.high - bracket.low))
            w += step;
        else if (bracket.high - bracket.low < INFINITY)
            w = 0.5 * (bracket.low + bracket.high);
        else
            w = 0.5 * (w + start);
    }
    return NAN;
}

// Takes one step of Newton's method for u at all points, and inverts exactly at those where
// Hermite's rule does not hold. Returns this thread's first point that has no such u, or infinity.
OUT_OF_LINE double follow_enthalpy(const struct solver *solver, int f, double slack) {
    const struct coupled_layout *layout = layout_of(solver);
    const struct field_layout *field = field_of(solver, f);
    const double *start = array_at(solver, field->start);
    double *increment = increment_of(solver, f);
    double *u = array_at(solver, field->next);
    double *reached = array_at(solver, field->reached);
    double *capacity = array_at(solver, field->capacity);
    EACH_POINT(solver, i)
        AT(u) += (AT(increment) - AT(reached)) / AT(capacity);
    run_capacity(solver, f);

    struct window_search search = open_search(solver, f, FUNCTION_CAPACITY, 0, ENTHALPY_TOLERANCE);
    double invalid = INFINITY;
    EACH_POINT(solver, i) {
        packed gap = AT(u) - AT(start);
        packed bend =
            AT(array_at(solver, field->start_slope)) - AT(array_at(solver, field->capacity_slope));
        AT(reached) = gap * (0.5 * (AT(array_at(solver, field->start_capacity)) + AT(capacity)) +
                             gap * (1.0 / 12) * where_finite(bend));
        if (!any_lane(
                lanes_not(within_window(solver, field->capacity_windows, i, AT(start), AT(u)))))
            continue;
        for (int j = i; j < i + LANES && j < layout->points; j++) {
            search_at(&search, array_at(solver, layout->position)[j]);
            if (fabs(u[j]) < INFINITY &&
                renew_window(solver, field->capacity_windows, j, &search, start[j], u[j]))
                continue;
            struct site site = {1, {j, j}, {1, 1}};
            u[j] = invert_site(solver, f, site, slack);
            reached[j] = increment[j];
            capacity[j] = function_value(&search.functions, FUNCTION_CAPACITY,
                                         array_at(solver, layout->position)[j], u[j], 0);
            invalid = u[j] == u[j] ? invalid : lesser(invalid, j);
        }
    }
    return invalid;
}

// Gives the two points of each perfect contact one value, and keeps what they hold together.
PORTABLE void join_contacts(const struct solver *solver, int f) {
    team_wait();
    EACH_TASK(number, layout_of(solver)->contact_count) {
        const struct contact *contact = contact_of(solver, number, f);
        struct site site = {2,
                            {(int)contact->behind, (int)contact->ahead},
                            {contact->partitions[0], contact->partitions[1]}};
        if (contact->conductance < INFINITY)
            continue;
        double w = invert_site(solver, f, site, 0);
        for (int n = 0; n < 2; n++)
            set_point(solver, f, site.points[n], site.partitions[n] * w);
    }
    team_wait();
}

// Sets `next` from a stage's increments: to rounding if they are `final`, and otherwise within
// the allowed error. False if a capacity is not positive.
PORTABLE bool follow_increments(struct solver *solver, int stage, bool final) {
    bool is_valid = true;
    EACH_FIELD(solver, f) {
        const struct field_layout *field = field_of(solver, f);
        const double *start = array_at(solver, field->start);
        const double *increment = increment_of(solver, f);
        double *next = array_at(solver, field->next);
        double slack = final ? 0 : solver->scales[f].allowed;
        if (field->enthalpy)
            is_valid &= !note_invalid(solver, FAULT_CAPACITY, f, follow_enthalpy(solver, f, slack));
        else
            EACH_POINT(solver, i)
                AT(next) = AT(start) + AT(increment);
        if (field->is_mobile && layout_of(solver)->contact_count > 0)
            join_contacts(solver, f);
    }
    if (team_leads())
        EACH_STATE(solver, k)
    show_state(solver, k, stage);
    team_wait();
    return is_valid;
}

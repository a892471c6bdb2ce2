#include "discretize/operator/forcing.h"

#include "numerics/physics.h"

// Forcing has set in once it grows less than so many times from one snapshot to the next.
static const double SETTING_IN = 30;

// Less than this part of what the whole run reaches is only the rounding of terms that cancel.
static const double NOISE = 1e-10;

enum { PLACES = 16 }; // At which a source is tried.

// The only field, flat at u, during some time.
struct flat_field {
    const struct system *system;
    struct functions functions;
    double u;
    struct bounds time;
    bool grows; // Somewhere a source or an inflow rises with u.
};

// The mean of a function over the time, less its value at the start of the run. A flow counts for
// no more than its mean, since one that starts huge may soon be over.
static double departure(const struct flat_field *field, int which, double x) {
    struct bounds time = field->time;
    double start_time = field->system->time.low;
    struct integrand integrand = {&field->functions, which, box_at(x, field->u, 0),
                                  .variable = VARIABLE_T};
    if (!(function_variables(&field->functions, which) & OF_T))
        return 0;
    struct enclosure values = bound_on_panel(&integrand, start_time, time.high).value;
    if (values.low == values.high)
        return 0;
    double mean = integrate(&integrand, time).value / (time.high - time.low);
    double start =
        finite_or_zero(function_value(&field->functions, which, x, field->u, start_time));
    return finite_or_zero(
        lesser(fabs(mean - start), which < FUNCTION_VALUE ? fabs(mean) : INFINITY));
}

static struct term term_at(const struct flat_field *field, int which, double x) {
    return function_at(&field->functions, which, x, field->u,
                       0.5 * (field->time.low + field->time.high));
}

static double conductance_after(const struct flat_field *field, int64_t point) {
    const struct member *member = field->system->member;
    if (point < 0)
        return 0;
    struct cell cell = cell_at(member, point);
    return cell.geometry * (field->system->op->fields->conductivity_form == CONDUCTIVITY_GIVEN
                                ? given_at(member, field_coefficient(0, GIVEN_CONDUCTIVITY), point)
                                : term_at(field, FUNCTION_CONDUCTIVITY, cell.midpoint).value);
}

// The change of u that a flow makes at a point, in the time or until the point's neighbours answer
// it.
static double response(struct flat_field *field, int64_t point, double flow) {
    const struct member *member = field->system->member;
    struct cell cell = cell_at(member, point);
    double derivative = cell.volume * term_at(field, FUNCTION_SOURCE, cell.x).derivative;
    for (int side = LEFT; side <= RIGHT; side++)
        if (point == end_point(member, side))
            derivative +=
                member->areas[side] * term_at(field, FUNCTION_LEFT + side, cell.x).derivative;
    field->grows |= derivative > 0;
    double diagonal = conductance_after(field, point) + conductance_after(field, point - 1) +
                      sink_diagonal(derivative);
    double mass = mass_of(member, 0, point);
    if (field->system->op->fields->enthalpy)
        mass *= term_at(field, FUNCTION_CAPACITY, cell.x).value;
    return finite_or_zero(flow / (mass / (field->time.high - field->time.low) + fabs(diagonal)));
}

static double reach_during(struct flat_field *field) {
    const struct member *member = field->system->member;
    double reach = 0;
    for (int side = LEFT; side <= RIGHT; side++) {
        int64_t point = end_point(member, side);
        double x = cell_at(member, point).x;
        double inflow = member->areas[side] * departure(field, FUNCTION_LEFT + side, x);
        reach = greater(greater(reach, departure(field, FUNCTION_VALUE + side, x)),
                        response(field, point, inflow));
    }
    int variables = function_variables(&field->functions, FUNCTION_SOURCE);
    for (int i = 0; i <= ((variables & OF_X) ? PLACES : 0); i++) {
        int64_t point = (member->points - 1) * i / PLACES;
        double source = departure(field, FUNCTION_SOURCE, given_at(member, GIVEN_PEAK, point));
        reach = greater(reach, response(field, point, source * cell_at(member, point).volume));
    }
    return reach;
}

double forcing_range(const struct system *system, const struct schedule *schedule, double u) {
    static const struct variation NO_GRADIENT[2];
    struct flat_field field = {system, operator_table(system, 0), .u = u};
    field.functions.inputs.others = NO_GRADIENT;
    double reach = 0;
    for (int64_t row = 1; row < schedule->rows; row++) {
        field.time =
            (struct bounds){schedule_time(schedule, row - 1), schedule_time(schedule, row)};
        double next = reach_during(&field);
        if (reach > 0 && next <= SETTING_IN * reach)
            break;
        reach = next;
    }
    field.time = system->time;
    double whole = reach_during(&field);
    reach = reach < NOISE * whole ? LEAST_RANGE * whole : reach;
    return field.grows ? LEAST_RANGE * reach : reach;
}

#include "backend/reference/terms.h"

#include "numerics/operator/enthalpy.h"
#include "numerics/operator/motion.h"

static wide value_at(const struct plain_state *state, int f, int64_t point) {
    return state->u[plain_index(state->run, point, f)];
}

int64_t plain_neighbour(const struct integration *run, int64_t point, int offset) {
    int64_t points = run->member->points;
    if (run->op->is_ring)
        return ((point + offset) % points + points) % points;
    return point + offset >= 0 && point + offset < points ? point + offset : -1;
}

// 0 at a joint, and beyond an end.
static wide slope_after(const struct plain_state *state, int f, int64_t point) {
    double width = width_after(state->run->member, point);
    return width > 0 ? (value_at(state, f, point + 1) - value_at(state, f, point)) / width : 0;
}

static int64_t element_start(const struct integration *run, int64_t point) {
    return point - point % (run->op->degree + 1);
}

struct plain_sample {
    wide value, slope;
};

// By Lagrange's formula, at a part of the width of a point's element.
static struct plain_sample sample_element(const struct plain_state *state, int f, int64_t point,
                                          double part) {
    const struct element_rule *rule = rule_of(state->run, point);
    int64_t first = element_start(state->run, point);
    struct plain_sample sum = {value_at(state, f, first), 0};
    for (int j = 1; j <= state->run->op->degree; j++) {
        struct plain_sample term = {value_at(state, f, first + j) - value_at(state, f, first), 0};
        for (int k = 0; k <= state->run->op->degree; k++) {
            wide gap = (wide)*rule->nodes[j] - *rule->nodes[k];
            if (k != j)
                term = (struct plain_sample){term.value * (part - *rule->nodes[k]) / gap,
                                             (term.slope * (part - *rule->nodes[k]) + term.value) /
                                                 gap};
        }
        sum = (struct plain_sample){sum.value + term.value, sum.slope + term.slope};
    }
    sum.slope *= *rule->gauss_weights[0] / width_after(state->run->member, first);
    return sum;
}

// In the middle of the interval after a point, or at its Gauss point.
static struct plain_sample sample_interval(const struct plain_state *state, int f, int64_t point) {
    double width = width_after(state->run->member, point);
    if (has_elements(state->run) && width > 0)
        return sample_element(
            state, f, point,
            *rule_of(state->run, point)->gauss[point - element_start(state->run, point)]);
    wide slope = slope_after(state, f, point);
    return (struct plain_sample){value_at(state, f, point) + slope * 0.5 * width, slope};
}

// That of the element, or of the parabola through the three nearest points, if the layer has three.
static wide slope_at_end(const struct plain_state *state, int f, int side) {
    const struct member *member = state->run->member;
    if (has_elements(state->run))
        return sample_element(state, f, end_point(member, side), side).slope;
    int64_t near = side == LEFT ? 0 : member->points - 2;
    int64_t far = side == LEFT ? 1 : member->points - 3;
    wide slope = slope_after(state, f, near);
    if (width_after(member, far) == 0)
        return slope;
    return slope + (slope - slope_after(state, f, far)) * width_after(member, near) /
                       (width_after(member, near) + width_after(member, far));
}

// With degree 1 it is the slope across the intervals beside the point, within its layer.
static wide slope_at_point(const struct plain_state *state, int f, int64_t point) {
    const struct integration *run = state->run;
    if (!run->op->fields[f].point_gradient)
        return 0;
    if (has_elements(run))
        return sample_element(state, f, point,
                              *rule_of(run, point)->nodes[point - element_start(run, point)])
            .slope;
    double behind = width_after(run->member, point - 1);
    double ahead = width_after(run->member, point);
    return (behind * slope_after(state, f, point - 1) + ahead * slope_after(state, f, point)) /
           (behind + ahead);
}

void plain_others(const struct plain_state *state, int64_t point, bool of_interval,
                  struct variation *others) {
    const struct discrete_operator *op = state->run->op;
    for (int f = 0; f < op->field_count; f++) {
        struct plain_sample sample =
            of_interval
                ? sample_interval(state, f, point)
                : (struct plain_sample){value_at(state, f, point), slope_at_point(state, f, point)};
        *other_at(others, field_variable(f)) = fixed_at((double)sample.value);
        *other_at(others, gradient_variable(op->field_count, f)) = fixed_at((double)sample.slope);
    }
    for (int k = 0; k < op->state_count; k++)
        inputs_among(op, others)[k] = fixed_at(shown_state(op, k, (double)state->states[k]));
}

static double conductance_after(const struct plain_state *state, int f, int64_t point) {
    const struct member *member = state->run->member;
    struct cell cell = cell_at(member, point);
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(state->run, f, others);
    if (state->run->op->fields[f].conductivity_form == CONDUCTIVITY_GIVEN)
        return cell.geometry * given_at(member, field_coefficient(f, GIVEN_CONDUCTIVITY), point);
    plain_others(state, point, true, others);
    double behind = has_elements(state->run) ? other_at(others, field_variable(f))->range.low
                                             : (double)value_at(state, f, point);
    double mean =
        state->run->op->fields[f].conductivity_form == CONDUCTIVITY_MEAN
            ? mean_conductivity(&functions, cell.midpoint, behind,
                                (double)value_at(state, f, point + 1), state->t)
            : function_value(&functions, FUNCTION_CONDUCTIVITY, cell.midpoint, behind, state->t);
    return cell.geometry * greater(0, finite_or_zero(mean));
}

// In the interval after a point, with u of one of its two points, or of its Gauss point.
static struct term velocity_after(const struct plain_state *state, int f, int64_t point, int end) {
    const struct member *member = state->run->member;
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(state->run, f, others);
    if (state->run->op->fields[f].has_given_velocity)
        return (struct term){given_at(member, field_coefficient(f, GIVEN_VELOCITY), point), 0};
    plain_others(state, point, true, others);
    return function_at(&functions, FUNCTION_VELOCITY, cell_at(member, point).midpoint,
                       has_elements(state->run) ? other_at(others, field_variable(f))->range.low
                                                : (double)value_at(state, f, point + end),
                       state->t);
}

// The config's flux, likewise.
static struct term flux_after(const struct plain_state *state, int f, int64_t point, int end) {
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(state->run, f, others);
    plain_others(state, point, true, others);
    return function_at(&functions, FUNCTION_FLUX, cell_at(state->run->member, point).midpoint,
                       has_elements(state->run) ? other_at(others, field_variable(f))->range.low
                                                : (double)value_at(state, f, point + end),
                       state->t);
}

// What the flux's use of its own gradient adds to the conductance that the limiter counts on.
static double conductance_in_flux(const struct plain_state *state, int f, int64_t point) {
    static const double DIFFERENCE = 1e-5;
    const struct discrete_operator *op = state->run->op;
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(state->run, f, others);
    struct cell cell = cell_at(state->run->member, point);
    plain_others(state, point, true, others);
    double u = other_at(others, field_variable(f))->range.low;
    double *gradient = &other_at(others, gradient_variable(op->field_count, f))->range.low;
    double step = DIFFERENCE * (fabs(*gradient) + fabs(u) / cell.width) + DBL_MIN;
    if (!op->fields[f].flux_by[op->field_count + f])
        return 0;
    *gradient += step;
    double change = function_value(&functions, FUNCTION_FLUX, cell.midpoint, u, state->t);
    *gradient -= 2 * step;
    change -= function_value(&functions, FUNCTION_FLUX, cell.midpoint, u, state->t);
    return cell.geometry * fabs(finite_or_zero(change / (2 * step)));
}

// The gradient that the limiter compares with, in the interval `offset` after one. It looks
// upstream through a tie at which u is continuous. Beyond a held end it looks the other way.
static wide neighbouring_slope(const struct plain_state *state, int f, int64_t point, int offset) {
    const struct integration *run = state->run;
    const struct member *member = run->member;
    int64_t other = plain_neighbour(run, point, offset);
    if (!run->op->is_ring && (other < 0 || other == member->points - 1))
        return state->held[f][offset > 0] && member->points > 2
                   ? slope_after(state, f, point - offset)
                   : 0;
    if (!is_tied(member, f, other) ||
        partition_at(member, f, other) != partition_at(member, f, point_after(member, other)))
        return slope_after(state, f, other);
    int64_t before = plain_neighbour(run, other, -1);
    struct term velocity = velocity_after(state, f, before, AHEAD);
    bool moves_on = velocity.value +
                        finite_or_zero(velocity.derivative) * value_at(state, f, other) +
                        finite_or_zero(flux_after(state, f, before, AHEAD).derivative) >
                    0;
    return slope_after(state, f, moves_on ? before : plain_neighbour(run, other, 1));
}

// The part of a gradient that van Leer's limiter does not confirm.
static wide unconfirmed(wide own, wide neighbour) {
    return own * neighbour > 0 ? (own - neighbour) / (own + neighbour) : 1;
}

static wide advected(const struct plain_state *state, int f, int64_t point, double conductance) {
    double area = cell_at(state->run->member, point).area;
    wide u[] = {value_at(state, f, point), value_at(state, f, point + 1)};
    wide carried[2];
    wide speeds[2];
    for (int end = BEHIND; end <= AHEAD; end++) {
        struct term velocity = velocity_after(state, f, point, end);
        struct term flux = flux_after(state, f, point, end);
        carried[end] = area * (velocity.value * u[end] + flux.value);
        speeds[end] = finite_or_zero(
            (double)(area * (velocity.value + velocity.derivative * u[end] + flux.derivative)));
    }
    wide secant = fabsl(u[AHEAD] - u[BEHIND]) > 1e-8 * fabsl(u[BEHIND])
                      ? (carried[AHEAD] - carried[BEHIND]) / (u[AHEAD] - u[BEHIND])
                      : speeds[BEHIND];
    wide fastest = fmaxl(fabsl(secant), fmaxl(fabsl(speeds[BEHIND]), fabsl(speeds[AHEAD])));
    if (state->run->op->fields[f].flux_at[BEHIND] != state->run->op->fields[f].flux_at[AHEAD])
        fastest = fabsl(secant) + fmaxl(0, fminl(-speeds[BEHIND], speeds[AHEAD]));
    wide mean = 0.5 * (carried[BEHIND] + carried[AHEAD]);
    conductance += conductance_in_flux(state, f, point);
    if (!(0.5 * fastest > conductance))
        return mean;
    wide slope = slope_after(state, f, point);
    wide forward = 0.5 * (1 + secant / fastest);
    wide limited = forward * unconfirmed(slope, neighbouring_slope(state, f, point, -1)) +
                   (1 - forward) * unconfirmed(slope, neighbouring_slope(state, f, point, 1));
    return mean + (0.5 * fastest - conductance) * limited * (u[BEHIND] - u[AHEAD]);
}

wide plain_gap(const struct plain_state *state, int f, int64_t point) {
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(state->run, f, others);
    double potentials[2];
    for (int end = BEHIND; end <= AHEAD; end++) {
        int64_t own = end == BEHIND ? point : point_after(state->run->member, point);
        plain_others(state, own, false, others);
        potentials[end] = function_value(&functions, FUNCTION_POTENTIAL + end,
                                         cell_at(state->run->member, point).x,
                                         (double)value_at(state, f, own), state->t);
    }
    return (wide)potentials[BEHIND] - potentials[AHEAD];
}

// Each side's velocity may carry its u across too.
static wide across_joint(const struct plain_state *state, int f, int64_t point) {
    const struct integration *run = state->run;
    const struct member *member = run->member;
    double conductance = given_at(member, field_coefficient(f, GIVEN_JOINT), point);
    int64_t ahead = point_after(member, point);
    bool has_gap = run->op->fields[f].gap;
    if (conductance == 0 || conductance == INFINITY)
        return 0;
    double by_behind = has_gap ? 0 : conductance / partition_at(member, f, point);
    double by_ahead = has_gap ? 0 : conductance / partition_at(member, f, ahead);
    if (run->op->fields[f].has_velocity) {
        double area = cell_at(member, point).area;
        by_behind += greater(0, area * velocity_after(state, f, point - 1, AHEAD).value);
        by_ahead += greater(0, -area * velocity_after(state, f, ahead, BEHIND).value);
    }
    return by_behind * value_at(state, f, point) - by_ahead * value_at(state, f, ahead) +
           (has_gap ? conductance * plain_gap(state, f, point) : 0);
}

// The weak form: the integral of the flux, times the slope of the polynomial that is 0 at the nodes
// up to this point and 1 at the rest.
static wide element_flow(const struct plain_state *state, int f, int64_t point) {
    const struct integration *run = state->run;
    int64_t first = element_start(run, point);
    wide sum = 0;
    for (int64_t at = first; at < first + run->op->degree; at++) {
        struct plain_sample sample = sample_interval(state, f, at);
        struct cell cell = cell_at(run->member, at);
        wide flux = -conductance_after(state, f, at) * sample.slope * cell.width;
        if (run->op->fields[f].has_velocity)
            flux += cell.area * velocity_after(state, f, at, BEHIND).value * sample.value;
        flux += cell.area * flux_after(state, f, at, BEHIND).value;
        sum += *rule_of(run, point)->flow[point - first][at - first] * flux;
    }
    return sum;
}

struct polynomial plain_polynomial(const struct plain_state *state, int f, int64_t first) {
    struct polynomial polynomial = {rule_of(state->run, first), .degree = state->run->op->degree};
    for (int j = 0; j <= polynomial.degree; j++)
        polynomial.nodal[j] = (double)value_at(state, f, first + j);
    return polynomial;
}

wide plain_flow(const struct plain_state *state, int f, int64_t point) {
    const struct field_terms *field = &state->run->op->fields[f];
    if (!field->is_mobile || point < 0 || plain_neighbour(state->run, point, 1) < 0)
        return 0;
    if (width_after(state->run->member, point) == 0)
        return across_joint(state, f, point);
    if (has_elements(state->run))
        return element_flow(state, f, point);
    double conductance = conductance_after(state, f, point);
    return conductance * (value_at(state, f, point) - value_at(state, f, point + 1)) +
           (field->gradient ? advected(state, f, point, conductance)
                            : cell_at(state->run->member, point).area *
                                  flux_after(state, f, point, BEHIND).value);
}

struct plain_states plain_states_of(const struct plain_state *state) {
    struct plain_states states = {{0}};
    for (int k = 0; k < state->run->op->state_count; k++)
        states.of[k] = (double)state->states[k];
    return states;
}

static double face_velocity(const struct plain_state *state, const struct face *face) {
    const struct discrete_operator *op = state->run->op;
    for (int k = 0; k < op->state_count; k++)
        if (op->state_kinds[k] == STATE_VELOCITY && op->state_of[k] == face->mover)
            return (double)state->states[k];
    return 0;
}

// The storage's formula has the cell's growth in it, of which only the area's belongs here.
static wide swept_sample(const struct plain_state *state, int f, int64_t point) {
    const struct face *face = faces_of(state->run->member);
    struct cell cell = cell_at(state->run->member, point);
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(state->run, f, others);
    while (face[1].first_point <= point)
        face++;
    double part = (cell.midpoint - face->start) / (face[1].start - face->start);
    plain_others(state, point, true, others);
    return cell.area *
           ((1 - part) * face_velocity(state, face) + part * face_velocity(state, face + 1)) *
           function_value(&functions, FUNCTION_STORAGE, cell.midpoint,
                          other_at(others, field_variable(f))->range.low, state->t) /
           stretch_after(face, plain_states_of(state).of);
}

wide plain_swept(const struct plain_state *state, int f, int64_t point) {
    const struct integration *run = state->run;
    if (!run->op->moves || width_after(run->member, point) == 0)
        return 0;
    if (!has_elements(run))
        return swept_sample(state, f, point);
    int64_t first = element_start(run, point);
    wide sum = 0;
    for (int q = 0; q < run->op->degree; q++)
        sum += *rule_of(run, point)->flow[point - first][q] * swept_sample(state, f, first + q);
    return sum;
}

struct plain_swell plain_swell(const struct plain_state *state, int64_t point) {
    const struct member *member = state->run->member;
    if (!state->run->op->moves)
        return (struct plain_swell){1, 1};
    const struct plain_states states = plain_states_of(state);
    const struct face *face = faces_of(member);
    while (face[1].first_point <= point)
        face++;
    struct cell cell = cell_at(member, point);
    double stretch = stretch_after(face, states.of);
    double x = moved_position(member, states.of, cell.x);
    double at_point = stretch * pow(face->start == 0 ? stretch : x / cell.x, member->geometry);
    double volume = control_volume(member->geometry, x, stretch * width_after(member, point - 1),
                                   stretch * cell.width);
    return (struct plain_swell){at_point,
                                has_elements(state->run) ? at_point : volume / cell.volume};
}

static double cell_factor(const struct plain_state *state, int64_t point) {
    struct plain_swell swell = plain_swell(state, point);
    return swell.of_cell / swell.at_point;
}

struct term plain_amount(const struct plain_state *state, int f, int64_t point) {
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(state->run, f, others);
    plain_others(state, point, false, others);
    struct term amount =
        function_at(&functions, FUNCTION_STORAGE, cell_at(state->run->member, point).x,
                    (double)value_at(state, f, point), state->t);
    double factor = cell_factor(state, point);
    return (struct term){factor * amount.value, factor * amount.derivative};
}

double plain_mass(const struct plain_state *state, int f, int64_t point) {
    const struct field_terms *field = &state->run->op->fields[f];
    wide u = value_at(state, f, point);
    double mass = mass_of(state->run->member, f, point);
    if (field->amounts)
        return mass * finite_or_zero(plain_amount(state, f, point).derivative);
    return mass * (field->start_rate ? plain_amount(state, f, point).value
                                     : plain_storage(state->run, f, point, u, u).capacity);
}

wide plain_source(const struct plain_state *state, int f, int64_t point) {
    const struct member *member = state->run->member;
    struct variation others[OTHER_ROOM];
    const struct functions balance =
        functions_from(table_of(state->run, f, others), FUNCTION_BALANCE - FUNCTION_SOURCE);
    plain_others(state, point, false, others);
    return cell_factor(state, point) * source_at(&balance, cell_at(member, point).volume,
                                                 given_at(member, GIVEN_PEAK, point),
                                                 (double)value_at(state, f, point), state->t)
                                           .value;
}

wide plain_gain(const struct plain_state *state, int f, int64_t point) {
    return plain_flow(state, f, plain_neighbour(state->run, point, -1)) -
           plain_flow(state, f, point) + plain_source(state, f, point);
}

double plain_at_end(const struct plain_state *state, int f, int which, int side) {
    const struct discrete_operator *op = state->run->op;
    int64_t point = end_point(state->run->member, side);
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(state->run, f, others);
    plain_others(state, point, false, others);
    for (int g = 0; g < op->field_count; g++)
        *other_at(others, gradient_variable(op->field_count, g)) =
            fixed_at((double)slope_at_end(state, g, side));
    return function_value(&functions, which, cell_at(state->run->member, point).x,
                          (double)value_at(state, f, point), state->t);
}

struct plain_storage plain_storage(const struct integration *run, int f, int64_t point, wide from,
                                   wide u) {
    if (!run->op->fields[f].enthalpy)
        return (struct plain_storage){u - from, 1};
    const struct functions functions = table_of(run, f, NULL);
    struct term gain =
        enthalpy_gain(&functions, cell_at(run->member, point).x, (double)from, (double)u);
    return (struct plain_storage){gain.value, gain.derivative};
}

wide plain_invert(const struct integration *run, int f, int64_t point, wide from, wide gain,
                  wide guess) {
    if (!run->op->fields[f].enthalpy)
        return from + gain;
    const struct functions functions = table_of(run, f, NULL);
    const struct store store = {
        1, {{cell_at(run->member, point).x, 1, 1, (double)from, .gain = (double)gain}}};
    return invert_enthalpy(&functions, &store, (double)guess, 0);
}

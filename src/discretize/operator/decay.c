#include "discretize/operator/decay.h"

#include "discretize/operator/assembly.h"
#include "formula/calculus.h"

// What may grow again is followed nearly to underflow. For what is only watched, 30 decades are
// beyond any measurement, and cost about 300 steps.
static const double REGROWING_DEPTH = 1e-280, WATCHED_DEPTH = 1e-30;

// The errors of what is only watched do not grow, so it is left alone until it has decayed to this
// part. Up to then an event changes no bit of a run.
static const double WATCHED_ONSET = 0.01;

// A term that is a difference of larger numbers has errors of about this part of those.
static const double CANCELLATION_ERROR = 1e-14;

static bool input_shows(const struct model *model, int input, int unknown) {
    int series = input_series(model, input);
    int first_state = field_series(model, model->field_count, 0);
    return series < first_state ? series / series_per_field(model->probe_count) == unknown
                                : model->field_count + series - first_state == unknown;
}

bool decay_is_watched(const struct system *system, int unknown) {
    const struct model *model = system->model;
    for (int i = model->first_defined; i < model->series_count; i++) {
        formula root = model->series[i].definition.formula;
        if (!root ||
            (i < model->first_event && formula_is_linear(&model->formulas, root, OF_OTHERS)))
            continue;
        for (int input = 0; input < input_count(model); input++)
            if (input_shows(model, input, unknown) &&
                formula_uses(&model->formulas, root, state_variable(model->field_count, input)))
                return true;
    }
    return false;
}

// A function of the unknown, with all the other unknowns anywhere from 0 up.
static struct enclosure enclose_near_zero(const struct system *system, int unknown, int which,
                                          double u) {
    static const double HUGE_VALUE = 1e30;
    struct variation others[MAX_OTHERS];
    for (int i = 0; i < MAX_OTHERS; i++)
        others[i] = (struct variation){{0, HUGE_VALUE}, HUGE_VALUE};
    struct functions functions = operator_table(system, unknown);
    functions.inputs.others = others;
    const struct box box = {{system_body(system), {u, u}, system->time}, {0, 0, 0}};
    return bound_function(&functions, which, &box).value;
}

// So it is if nothing but itself feeds it, and a little of it may make more.
static bool may_regrow(const struct system *system, int unknown) {
    static const int DRIVERS[] = {FUNCTION_SOURCE, FUNCTION_LEFT, FUNCTION_RIGHT};
    static const double LITTLE = 1e-100;
    bool grows = false;
    for (size_t i = 0; i < sizeof DRIVERS / sizeof *DRIVERS; i++) {
        const struct functions functions = operator_table(system, unknown);
        if (!(function_variables(&functions, DRIVERS[i]) & OF_U))
            continue;
        struct enclosure at_zero = enclose_near_zero(system, unknown, DRIVERS[i], 0);
        if (varies(&at_zero))
            return false;
        grows |= enclose_near_zero(system, unknown, DRIVERS[i], LITTLE).high > at_zero.high;
    }
    return grows;
}

// Whether a term such as exp(u) - 1, or a sum with another field's equation, rounds small values
// away.
static bool loses_small_values(const struct system *system, int unknown) {
    static const double SMALL = 1e-40, ARBITRARY_PART = 0.381966;
    const struct discrete_operator *op = system->op;
    for (int f = 0; unknown < op->field_count && f < op->field_count; f++)
        if (op->fields[unknown].adds[f])
            return true;
    struct variation others[MAX_OTHERS] = {{.change = 0}};
    struct functions functions = operator_table(system, unknown);
    functions.inputs.others = others;
    struct bounds body = system_body(system);
    double x = body.low + ARBITRARY_PART * (body.high - body.low);
    double t = system->time.low + ARBITRARY_PART * (system->time.high - system->time.low);
    for (int which = FUNCTION_SOURCE; which <= FUNCTION_RIGHT; which++) {
        struct term at_zero = function_at(&functions, which, x, 0, t);
        if (at_zero.value == 0 && at_zero.derivative != 0 &&
            function_value(&functions, which, x, SMALL, t) == 0)
            return true;
    }
    return unknown < op->field_count && op->fields[unknown].enthalpy;
}

void decay_plan(const struct system *system, int unknown, double tolerance,
                struct history *history) {
    if (!system->op->tables[unknown].may_follow_decay)
        return;
    if (may_regrow(system, unknown)) {
        history->depth = REGROWING_DEPTH;
    } else if (decay_is_watched(system, unknown)) {
        history->onset = WATCHED_ONSET;
        history->depth = WATCHED_DEPTH;
    }
    if (history->depth < 1 && loses_small_values(system, unknown))
        history->depth = fmin(1, CANCELLATION_ERROR / tolerance);
}

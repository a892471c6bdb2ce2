#include "discretize/operator/decay.h"

#include "discretize/operator/assembly.h"
#include "formula/linearity.h"

// What may grow again is followed nearly to underflow. For what is only watched, 30 decades are
// beyond any measurement, and cost about 300 steps.
static const double REGROWING_DEPTH = 1e-280, WATCHED_DEPTH = 1e-30;

// The errors of what is only watched do not grow, so it is left alone until it has decayed to this
// part. Up to then an event changes no bit of a run.
static const double WATCHED_ONSET = 0.01;

// An amount so small that a source is linear in it.
static const double LITTLE = 1e-100;

// A term that is a difference of larger numbers has errors of about this part of those.
static const double CANCELLATION_ERROR = 1e-14;

static bool input_shows(const struct model *model, int input, int unknown) {
    int series = input_series(model, input);
    int first_state = field_series(model, model->field_count, 0);
    if (series >= first_measure(model))
        return unknown < model->field_count &&
               !is_over_time(model->symbols.measures[series - first_measure(model)].kind);
    return series < first_state ? series / series_per_field(model->probe_count) == unknown
                                : model->field_count + series - first_state == unknown;
}

bool decay_is_watched(const struct system *system, int unknown) {
    const struct model *model = system->model;
    for (int i = model->first_defined; i < model->series_count; i++) {
        formula root = model->series[i].definition.formula;
        if (!root || !(formula_variables(&model->formulas, root) & OF_OTHERS) ||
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

// An unknown may regrow if nothing but itself feeds it, and a little of it may make more.
static bool may_regrow(const struct system *system, int unknown) {
    static const int DRIVERS[] = {FUNCTION_SOURCE, FUNCTION_LEFT, FUNCTION_RIGHT};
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

// Two or three unknowns that may feed each other, as the exposed and the infectious do. Among
// many unknowns only pairs are tried, since that would take longer than a short run.
enum { LONGEST_CYCLE = 3, MANY_UNKNOWNS = 8 };
struct cycle {
    const struct system *system;
    const struct history *histories;
    int count;
    int unknowns[LONGEST_CYCLE];
};

// The source of one of them, with all of them at 0 but for a little of `seeded`, which may be -1.
// The other unknowns are at the top of their starts.
static double cycle_source(const struct cycle *cycle, int member, int seeded, double x, double t) {
    const struct discrete_operator *op = cycle->system->op;
    struct variation others[MAX_OTHERS];
    for (int i = 0; i < 2 * op->field_count + operator_inputs(op); i++)
        others[i] = fixed_at(0);
    for (int n = 0; n < unknown_count(op); n++)
        others[unknown_variable(op, n) - VARIABLE_COUNT] = fixed_at(cycle->histories[n].high);
    for (int i = 0; i < cycle->count; i++)
        others[unknown_variable(op, cycle->unknowns[i]) - VARIABLE_COUNT] =
            fixed_at(i == seeded ? LITTLE : 0);
    struct functions functions = operator_table(cycle->system, cycle->unknowns[member]);
    functions.inputs.others = others;
    return function_value(&functions, FUNCTION_SOURCE, x, member == seeded ? LITTLE : 0, t) /
           LITTLE;
}

// Small amounts grow if a pivot of the sources' Jacobian is positive. For a mere exchange the last
// one is 0, to rounding.
static bool cycle_grows(const struct cycle *cycle, double x, double t) {
    static const double ROUNDING = 1e-9;
    double slopes[LONGEST_CYCLE][LONGEST_CYCLE] = {{0}};
    for (int i = 0; i < cycle->count; i++) {
        int next = (i + 1) % cycle->count;
        if (cycle_source(cycle, next, -1, x, t) != 0 || !(cycle_source(cycle, next, i, x, t) > 0))
            return false;
    }
    for (int i = 0; i < cycle->count; i++)
        for (int j = 0; j < cycle->count; j++)
            slopes[i][j] = cycle_source(cycle, i, j, x, t);
    double loss = fabs(slopes[cycle->count - 1][cycle->count - 1]);
    for (int k = 0; k + 1 < cycle->count; k++) {
        if (!(slopes[k][k] < 0))
            return true;
        for (int i = k + 1; i < cycle->count; i++)
            for (int j = k + 1; j < cycle->count; j++)
                slopes[i][j] -= slopes[i][k] * slopes[k][j] / slopes[k][k];
    }
    return slopes[cycle->count - 1][cycle->count - 1] > ROUNDING * loss;
}

static bool feeds(const struct system *system, int from, int to) {
    int state = to - system->op->field_count;
    return (state < 0 || system->op->state_kinds[state] != STATE_BY_EQUATION) &&
           program_uses(&operator_table(system, to).programs[FUNCTION_SOURCE],
                        unknown_variable(system->op, from));
}

static bool grows_anywhere(const struct cycle *cycle) {
    enum { SAMPLES = 16 };
    const struct system *system = cycle->system;
    struct bounds body = system_body(system);
    int variables = 0;
    for (int i = 0; i < cycle->count; i++)
        variables |= operator_table(system, cycle->unknowns[i]).programs[FUNCTION_SOURCE].variables;
    int places = variables & OF_X ? SAMPLES / 2 : 1;
    int times = variables & OF_T ? SAMPLES : 1;
    for (int i = 0; i < places; i++)
        for (int j = 0; j < times; j++)
            if (cycle_grows(cycle, body.low + (body.high - body.low) * (i + 0.5) / places,
                            system->time.low +
                                (system->time.high - system->time.low) * (j + 0.9) / times))
                return true;
    return false;
}

// Tries the cycle, and each that goes on from it through later unknowns than its first. Returns a
// bit for each unknown of those that grow.
static uint64_t find_growing(struct cycle cycle) {
    const struct system *system = cycle.system;
    int last = cycle.unknowns[cycle.count - 1];
    uint64_t growing = 0;
    if (cycle.count > 1 && feeds(system, last, cycle.unknowns[0]) && grows_anywhere(&cycle))
        for (int i = 0; i < min64(cycle.count, LONGEST_CYCLE); i++)
            growing |= 1ULL << (unsigned)cycle.unknowns[i];
    int longest = unknown_count(system->op) > MANY_UNKNOWNS ? 2 : LONGEST_CYCLE;
    for (int n = cycle.unknowns[0] + 1; cycle.count < longest && n < unknown_count(system->op);
         n++) {
        struct cycle longer = cycle;
        longer.unknowns[longer.count++] = n;
        if (n != last && feeds(system, last, n))
            growing |= find_growing(longer);
    }
    return growing;
}

// Whether a term such as exp(u) - 1, or a sum with the equation of a field that stays large, rounds
// small values away.
static bool loses_small_values(const struct system *system, int unknown,
                               const struct history *histories) {
    static const double SMALL = 1e-40;
    static const double ARBITRARY_PART = 0.381966;
    const struct discrete_operator *op = system->op;
    for (int f = 0; unknown < op->field_count && f < op->field_count; f++)
        if (op->fields[unknown].adds[f] && histories[f].depth > REGROWING_DEPTH)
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
    return unknown < op->field_count &&
           (op->fields[unknown].enthalpy || op->fields[unknown].amounts);
}

void decay_plan(const struct system *system, double tolerance, struct history *histories) {
    int count = unknown_count(system->op);
    uint64_t growing = 0;
    for (int n = 0; n < count; n++) {
        growing |= find_growing((struct cycle){system, histories, 1, {n}});
        if (!system->op->tables[n].may_follow_decay)
            continue;
        if ((growing >> (unsigned)n & 1) ||
            (system->op->tables[n].drives_itself && may_regrow(system, n))) {
            histories[n].depth = REGROWING_DEPTH;
        } else if (decay_is_watched(system, n)) {
            histories[n].onset = WATCHED_ONSET;
            histories[n].depth = WATCHED_DEPTH;
        }
    }
    for (int n = 0; n < count; n++)
        if (histories[n].depth < 1 && loses_small_values(system, n, histories))
            histories[n].depth = fmin(1, CANCELLATION_ERROR / tolerance);
}

#include "diagnostics/coupled.h"

#include <stdlib.h>

#include "discretize/coupled/coupling.h"

// The member's range is that of its smallest field, which is the first to underflow when stored.
static void note_ranges(const struct coupled_layout *layout, const struct history *histories,
                        struct member_state *member) {
    double smallest = INFINITY;
    for (int f = 0; f < layout->field_count; f++) {
        double size = fmax(-histories[f].low, histories[f].high);
        if (size > 0 && size < smallest) {
            smallest = size;
            member->lowest = histories[f].low;
            member->highest = histories[f].high;
        }
    }
}

struct fault coupled_diagnostics(const struct system *system, const struct reductions *reductions,
                                 double t, struct member_state *member, double *values,
                                 int64_t pitch) {
    const struct coupled_layout *layout = &system->coupling->layout;
    const struct sampling *sampling = &system->sampling;
    const double *series = reductions_samples(reductions);
    int each = series_per_field(layout->probe_count);
    bool stores_singles = sampling->sizes[STORED_U] > 0 && sampling->value_bytes == sizeof(float);
    if (reductions->fault.kind != FAULT_NONE)
        return reductions->fault;
    for (int i = 0; i < series_count_of(layout); i++) {
        bool is_of_field = i < layout->field_count * each;
        int64_t point =
            (int64_t)(is_of_field ? i / each
                                  : layout->field_count + i - layout->field_count * each) *
            layout->points;
        values[i * pitch] = series[i];
        if (!isfinite(series[i]) && is_of_field && series_is_flux(i % each))
            member->lost_flux |= member->has_snapshot;
        else if (!isfinite(series[i]))
            return (struct fault){t, point, .kind = FAULT_NOT_FINITE};
        else if (stores_singles && is_of_field && i % each <= SERIES_MAX && isinf((float)series[i]))
            return (struct fault){t, point, .kind = FAULT_TOO_LARGE};
    }
    values[SERIES_NEXT_STEP * pitch] = reductions->controller.next_step;
    values[SERIES_STEPS * pitch] = reductions->controller.steps;
    member->has_snapshot = true;
    member->controller = reductions->controller;
    note_ranges(layout, (const struct history *)(series + series_count_of(layout)), member);
    return (struct fault){.kind = FAULT_NONE};
}

static bool sum_matches(const double *weights, const double *values, int count, double divisor,
                        double stored) {
    double sum = 0;
    double size = 0;
    for (int i = 0; i < count; i++) {
        sum += weights[i] * values[i];
        size += weights[i] * fabs(values[i]);
    }
    return fabs(sum - divisor * stored) <= 1e-10 * size + 1e-300;
}

bool coupled_vector_matches(const struct system *system, const double *vector) {
    const struct coupled_layout *layout = &system->coupling->layout;
    const double *volume = system->coupling->given + layout->volume;
    for (int f = 0; f < layout->field_count; f++) {
        const double *u = vector + (int64_t)f * layout->points;
        const double *series =
            vector + kept_series(layout) + (int64_t)f * series_per_field(layout->probe_count);
        struct bounds range = {INFINITY, -INFINITY};
        for (int i = 0; i < layout->points; i++)
            range = bounds_with(range, bounds_between(u[i], u[i]));
        if (range.low != series[SERIES_MIN] || range.high != series[SERIES_MAX] ||
            !sum_matches(volume, u, layout->points, mesh_volume(&system->mesh),
                         series[SERIES_MEAN]) ||
            (layout->fields[f].enthalpy && !sum_matches(volume, vector + kept_enthalpy(layout, f),
                                                        layout->points, 1, series[SERIES_TOTAL])))
            return false;
    }
    return true;
}

// Where a fault is.
struct scene {
    const struct system *system;
    int unknown;
    const char *name;
    int64_t point;
    double x;
};

static struct scene scene_of(const struct system *system, const struct fault *fault) {
    const struct model *model = system->coupling->model;
    int unknown = (int)(fault->point / system->mesh.points);
    int64_t point = fault->point % system->mesh.points;
    return (struct scene){system, unknown,
                          unknown < model->field_count
                              ? model->fields[unknown].name
                              : model->states[unknown - model->field_count].name,
                          point, point_position(&system->mesh, point)};
}

static bool changes(const struct forest *forest, formula root) {
    return formula_variables(forest, root) & ~OF_X;
}

static bool uses_unknowns(const struct forest *forest, formula root) {
    return formula_variables(forest, root) & (OF_U | OF_OTHERS);
}

static bool takes_root(const struct forest *forest, formula root) {
    bool *reached = formula_reach(forest, root);
    bool found = false;
    for (formula at = 1; reached && at <= root; at++) {
        enum operation operation = forest->nodes[at].operation;
        found |= reached[at] && uses_unknowns(forest, at) &&
                 (operation == OP_SQRT || operation == OP_POWER || operation == OP_SWEPT_POWER ||
                  operation == OP_LOG || operation == OP_LOG10);
    }
    free(reached);
    return found;
}

typedef bool formula_test(const struct forest *forest, formula root);

// The key that gives a function there, or NULL if it has none that passes the test, if any.
static const char *key_of(const struct scene *scene, int function, formula_test *passes) {
    const struct system *system = scene->system;
    int unknown = function / COUPLED_FUNCTIONS;
    int which = function % COUPLED_FUNCTIONS;
    if (unknown >= system->mesh.field_count) {
        const struct quantity *rate =
            &system->coupling->states[unknown - system->mesh.field_count].rate;
        return !passes || passes(&system->formulas, rate->formula) ? rate->origin : NULL;
    }
    const struct material *material = &layer_at(&system->mesh, scene->point)->materials[unknown];
    const struct boundary_condition *ends = &system->conditions[(ptrdiff_t)2 * unknown];
    const struct quantity *keys[COUPLED_FUNCTIONS][3] = {
        [FUNCTION_CONDUCTIVITY] = {&material->conductivity},
        [FUNCTION_SOURCE] = {&material->source},
        [FUNCTION_LEFT] = {&ends[LEFT].flux, &ends[LEFT].ambient, &ends[LEFT].h},
        [FUNCTION_RIGHT] = {&ends[RIGHT].flux, &ends[RIGHT].ambient, &ends[RIGHT].h},
        [FUNCTION_VELOCITY] = {&material->velocity},
        [FUNCTION_CAPACITY] = {&material->capacity},
        [FUNCTION_VALUE + LEFT] = {&ends[LEFT].value},
        [FUNCTION_VALUE + RIGHT] = {&ends[RIGHT].value},
        [FUNCTION_HELD + LEFT] = {&ends[LEFT].held},
        [FUNCTION_HELD + RIGHT] = {&ends[RIGHT].held}};
    for (int i = 0; i < 3 && keys[which][i]; i++)
        if (keys[which][i]->formula &&
            (!passes || passes(&system->formulas, keys[which][i]->formula)))
            return keys[which][i]->origin;
    return NULL;
}

static const char *own_key(const struct scene *scene, int which) {
    const char *key = key_of(scene, scene->unknown * COUPLED_FUNCTIONS + which, NULL);
    return key ? key : "the material";
}

// The function that the kernel suspects. Otherwise the likeliest: of that unknown, and then of any.
static const char *suspected_key(const struct scene *scene, const struct fault *fault) {
    const struct coupled_layout *layout = &scene->system->coupling->layout;
    int side = 2 * scene->point >= layout->points;
    bool is_at_end = scene->point <= 1 || scene->point >= layout->points - 2;
    int order[] = {is_at_end ? FUNCTION_HELD + side : FUNCTION_SOURCE,
                   is_at_end ? FUNCTION_LEFT + side : FUNCTION_SOURCE,
                   FUNCTION_SOURCE,
                   FUNCTION_CONDUCTIVITY,
                   FUNCTION_VELOCITY,
                   FUNCTION_CAPACITY,
                   FUNCTION_LEFT + side,
                   FUNCTION_VALUE + side};
    int unknowns = layout->field_count + layout->state_count;
    formula_test *tests[] = {takes_root, uses_unknowns, changes};
    bool diverges = fault->obstacle == OBSTACLE_DIVERGENCE;
    const char *key = fault->function >= 0
                          ? key_of(scene, fault->function, diverges ? takes_root : changes)
                          : NULL;
    for (int test = !diverges; test < 3; test++)
        for (int i = 0; !key && i < 8 * unknowns; i++)
            key = key_of(scene,
                         (scene->unknown + i / 8) % unknowns * COUPLED_FUNCTIONS + order[i % 8],
                         tests[test]);
    return key ? key : "the material";
}

// A coefficient that is out of range is bad input at the start, and a failure later.
static void explain_invalid(const struct scene *scene, const struct fault *fault,
                            diff1d_status status, struct error *error) {
    if (fault->kind == FAULT_CONDUCTIVITY)
        error_set(error, status,
                  "%s is negative or not a number at t = %.9g, near x = %g. Keep it at 0 or above, "
                  "for example with max(0, ...)",
                  own_key(scene, FUNCTION_CONDUCTIVITY), fault->time, scene->x);
    else if (fault->kind == FAULT_CAPACITY)
        error_set(error, status,
                  "%s is not above 0 at the %s that is reached at t = %.9g, near x = %g. Keep it "
                  "above 0, for example with max()",
                  own_key(scene, FUNCTION_CAPACITY), scene->name, fault->time, scene->x);
    else
        error_set(error, status,
                  "%s: the flow enters the body there at t = %.9g, so it cannot be an outflow. "
                  "Give this end a value or a flux, or check the sign of the velocity",
                  scene->system->conditions[2 * scene->unknown + (scene->point > 0)].outflow.origin,
                  fault->time);
}

bool coupled_refuse_start(const struct system *system, const struct fault *fault,
                          struct error *error) {
    struct scene scene = scene_of(system, fault);
    if (fault->kind == FAULT_NOT_FINITE)
        return refuse(error,
                      "%s is not finite at the start (t = %g), near x = %g. Change the formula or "
                      "the initial values",
                      own_key(&scene, fault->function % COUPLED_FUNCTIONS), fault->time, scene.x);
    if (fault->kind == FAULT_DIVERGED)
        return refuse(error,
                      "the held ends cannot jump to their values at the start (t = %g). A state's "
                      "rate must be linear in "
                      "the inflow at such an end, and a capacity above 0 on the way. Check those, "
                      "or start the fields at the ends' values",
                      fault->time);
    explain_invalid(&scene, fault, DIFF1D_BAD_INPUT, error);
    return false;
}

bool coupled_explain(const struct system *system, const struct failure *failure,
                     struct error *error) {
    const struct fault *fault = &failure->fault;
    struct scene scene = scene_of(system, fault);
    if (fault->kind == FAULT_TOO_LARGE)
        return fail(error,
                    "%s is too large at t = %.9g to store in single precision. Set "
                    "output.precision = double",
                    scene.name, fault->time);
    if (fault->kind == FAULT_NOT_FINITE)
        return fail(error,
                    "%s, its total or an uptake is too large for double precision at t = %.9g. "
                    "Check the sources, or choose larger units",
                    scene.name, fault->time);
    const struct coupled_layout *layout = &system->coupling->layout;
    const char *unknown =
        layout->field_count + layout->state_count > 1 ? "a field or state" : scene.name;
    if (fault->kind == FAULT_DIVERGED)
        return failure_of_obstacle(
            fault, (struct obstruction){suspected_key(&scene, fault), unknown, scene.x, ""}, error);
    explain_invalid(&scene, fault, DIFF1D_FAILED, error);
    return false;
}

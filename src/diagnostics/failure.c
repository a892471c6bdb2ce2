#include "diagnostics/failure.h"

#include <stdlib.h>

// Where a fault is.
struct scene {
    const struct system *system;
    int unknown;
    const char *name;
    int64_t point;
    double x;
};

static struct scene scene_of(const struct system *system, const struct fault *fault) {
    const struct model *model = system->model;
    int unknown = fault->unknown;
    int64_t point = fault->point == NO_INDEX ? 0 : fault->point;
    return (struct scene){system, unknown, unknown_name(model, unknown), point,
                          model->moves && fault->time > system->time.low
                              ? fault->x
                              : point_position(&system->mesh, point)};
}

typedef bool formula_test(const struct forest *forest, formula root);

static bool changes(const struct forest *forest, formula root) {
    return formula_variables(forest, root) & ~OF_X;
}

static bool uses_time(const struct forest *forest, formula root) {
    return formula_variables(forest, root) & OF_T;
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

// The key that gives a function there, or NULL if it has none that passes the test, if any.
static const char *key_of(const struct scene *scene, int function, formula_test *passes) {
    enum { MOST_KEYS = 4 };
    const struct system *system = scene->system;
    int unknown = function / TABLE_SIZE;
    int which = function % TABLE_SIZE;
    if (unknown >= system->mesh.field_count) {
        const struct quantity *rate = &system->states[unknown - system->mesh.field_count].rate;
        return !passes || passes(&system->formulas, rate->formula) ? rate->origin : NULL;
    }
    const struct layer *layer = layer_at(&system->mesh, scene->point);
    const struct layer *after = layer_after(&system->mesh, layer);
    const struct material *material = &layer->materials[unknown];
    const struct material *beyond = after ? &after->materials[unknown] : material;
    const struct boundary_condition *left = &system->conditions[(ptrdiff_t)2 * unknown];
    const struct boundary_condition *right = left + 1;
    const struct quantity *keys[TABLE_SIZE][MOST_KEYS] = {
        [FUNCTION_CONDUCTIVITY] = {&material->conductivity},
        [FUNCTION_SOURCE] = {&material->source},
        [FUNCTION_LEFT] = {&left->flux, &left->ambient, &left->h, &left->outflow},
        [FUNCTION_RIGHT] = {&right->flux, &right->ambient, &right->h, &right->outflow},
        [FUNCTION_VELOCITY] = {&material->velocity},
        [FUNCTION_CAPACITY] = {&material->capacity},
        [FUNCTION_FLUX] = {&material->flux},
        [FUNCTION_STORAGE] = {&material->storage, &material->capacity},
        [FUNCTION_POTENTIAL + BEHIND] = {&material->potential, &beyond->front[BEHIND]},
        [FUNCTION_POTENTIAL + AHEAD] = {&beyond->potential, &beyond->front[AHEAD]},
        [FUNCTION_VALUE + LEFT] = {&left->value},
        [FUNCTION_VALUE + RIGHT] = {&right->value},
        [FUNCTION_HELD + LEFT] = {&left->held},
        [FUNCTION_HELD + RIGHT] = {&right->held}};
    for (int i = 0; i < MOST_KEYS && keys[which][i]; i++)
        if (keys[which][i]->formula &&
            (!passes || passes(&system->formulas, keys[which][i]->formula)))
            return keys[which][i]->origin;
    return NULL;
}

// One that changes during the run is the likelier.
static const char *own_key(const struct scene *scene, int which) {
    const char *key = key_of(scene, scene->unknown * TABLE_SIZE + which, changes);
    key = key ? key : key_of(scene, scene->unknown * TABLE_SIZE + which, NULL);
    return key ? key : "the material";
}

// The function that the solver suspects. Otherwise the likeliest: of that unknown and then of any,
// and an end's only if the fault is there or nothing else fits.
static const char *suspected_key(const struct scene *scene, const struct fault *fault) {
    const struct model *model = scene->system->model;
    int64_t points = scene->system->mesh.points;
    int side = 2 * scene->point >= points;
    bool is_at_end = scene->point <= 1 || scene->point >= points - 2;
    const int order[] = {is_at_end ? FUNCTION_HELD + side : FUNCTION_SOURCE,
                         is_at_end ? FUNCTION_LEFT + side : FUNCTION_SOURCE,
                         is_at_end ? FUNCTION_VALUE + side : FUNCTION_SOURCE,
                         FUNCTION_SOURCE,
                         FUNCTION_CONDUCTIVITY,
                         FUNCTION_VELOCITY,
                         FUNCTION_FLUX,
                         FUNCTION_STORAGE,
                         FUNCTION_POTENTIAL,
                         FUNCTION_LEFT + side,
                         FUNCTION_VALUE + side,
                         FUNCTION_LEFT + !side,
                         FUNCTION_VALUE + !side};
    int count = sizeof order / sizeof *order;
    int unknowns = model->field_count + model->state_count;
    bool diverges = fault->obstacle == OBSTACLE_DIVERGENCE;
    formula_test *likeliest = fault->obstacle == OBSTACLE_SHORT_STEPS ? uses_time : uses_unknowns;
    formula_test *tests[] = {diverges ? takes_root : likeliest, likeliest, changes};
    const char *key = fault->function >= 0
                          ? key_of(scene, fault->function, diverges ? takes_root : changes)
                          : NULL;
    for (int test = 0; test < 3; test++)
        for (int i = 0; !key && i < count * unknowns; i++)
            key = key_of(scene,
                         (scene->unknown + i / count) % unknowns * TABLE_SIZE + order[i % count],
                         tests[test]);
    return key ? key : "the material";
}

// Names the likeliest cause of equations that have no solution at one time.
static bool explain_constraint(const struct scene *scene, const struct fault *fault,
                               diff1d_status status, struct error *error) {
    const struct system *system = scene->system;
    const struct model *model = system->model;
    int k = scene->unknown - model->field_count;
    for (int n = 0;
         n < model->state_count && !(k >= 0 && model->states[k].kind == STATE_BY_EQUATION); n++)
        k = n;
    if (k >= 0 && model->states[k].kind == STATE_BY_EQUATION) {
        error_set(error, status,
                  "%s does not determine %s at t = %.9g: no value near %s solves it, or all do. "
                  "Check that it changes with %s there, or give a better guess as 'initial'",
                  system->states[k].rate.origin, model->states[k].name, fault->time,
                  fault->time > system->time.low ? "the last" : "the guess", model->states[k].name);
        return false;
    }
    error_set(
        error, status,
        "the equations of %s have no solution at t = %.9g, near x = %g. %sWhere a field stores "
        "nothing, an end's value, an h or a source must fix its level, and its start must be a "
        "fair guess",
        scene->name, fault->time, scene->x,
        model->moves ? "An end cannot jump, so give it some time to move. A front needs a jump in "
                       "the storage, and a probe that a formula uses must stay in the body. "
                     : "");
    return false;
}

static bool explain_vanished(const struct scene *scene, const struct fault *fault,
                             struct error *error) {
    const struct mesh *mesh = &scene->system->mesh;
    const struct layer *layer = layer_at(mesh, scene->point);
    if (mesh->geometry != SLAB && mesh->origin > 0 && scene->point == 0 &&
        scene->x < 1e-3 * mesh->origin)
        return fail(error,
                    "the hole at the centre closes at t = %.9g. End the run before that, with "
                    "time.until and an event",
                    fault->time);
    return fail(error,
                "%s%s shrinks to nothing at t = %.9g, near x = %g. End the run before that, with "
                "time.until and an event",
                layer->name ? "the layer " : "the body", layer->name ? layer->name : "",
                fault->time, scene->x);
}

static bool explain_obstacle(const struct scene *scene, const struct fault *fault,
                             struct error *error) {
    const struct model *model = scene->system->model;
    const char *key = suspected_key(scene, fault);
    const char *unknown =
        model->field_count + model->state_count > 1 ? "a field or state" : scene->name;
    const char *other_remedy =
        model->coupling || scene->system->mesh.degree > 1 || scene->system->is_steady
            ? ""
            : ", or use time.method = explicit";
    if (fault->obstacle == OBSTACLE_CONSTRAINT)
        return explain_constraint(scene, fault, DIFF1D_FAILED, error);
    if (fault->obstacle == OBSTACLE_POLE)
        return fail(error,
                    "%s has a pole or grows without bound at t = %.9g, near x = %g, and no step "
                    "can pass that. Keep it finite, for example with max() under the division",
                    key, fault->time, scene->x);
    if (fault->obstacle == OBSTACLE_DISCONTINUITY)
        return fail(
            error,
            "%s jumps with %s, or nearly so, and holds %s at the jump: the implicit steps crawl at "
            "t = %.9g, near x = %g. Smooth it, as with tanh()%s",
            key, unknown, unknown, fault->time, scene->x, other_remedy);
    if (fault->obstacle == OBSTACLE_SHORT_STEPS)
        return fail(error,
                    "%s changes too fast for so long a run: the implicit steps crawl at t = %.9g, "
                    "near x = %g, and would need over 1e8 more. Replace it by its mean, give an "
                    "earlier time.end, or raise time.tolerance",
                    key, fault->time, scene->x);
    return fail(
        error,
        "the implicit solve does not converge at t = %.9g, near x = %g, however short the step. "
        "The solution may blow up there. Check %s: if it jumps with %s, smooth it%s; if it takes a "
        "root or logarithm of %s, guard that with max()",
        fault->time, scene->x, key, unknown, other_remedy, unknown);
}

// A coefficient that is out of range is bad input at the start, and a failure later.
static bool explain_invalid(const struct scene *scene, const struct fault *fault,
                            diff1d_status status, struct error *error) {
    if (fault->kind == FAULT_CONDUCTIVITY)
        error_set(error, status,
                  "%s turned negative or not a number at t = %.9g, near x = %g. Keep it at 0 or "
                  "above, for example with max(0, ...)",
                  own_key(scene, FUNCTION_CONDUCTIVITY), fault->time, scene->x);
    else if (fault->kind == FAULT_CAPACITY && layer_at(&scene->system->mesh, scene->point)
                                                  ->materials[scene->unknown]
                                                  .storage.formula)
        error_set(error, status,
                  "%s falls as %s rises at t = %.9g, near x = %g, and then nothing is stable. Make "
                  "it rise, or be flat, at every %s that is reached",
                  own_key(scene, FUNCTION_STORAGE), scene->name, fault->time, scene->x,
                  scene->name);
    else if (fault->kind == FAULT_CAPACITY)
        error_set(error, status,
                  "%s is not above 0 at the %s that is reached at t = %.9g, near x = %g. Keep it "
                  "above 0, for example with max(), or give the 'storage' in its place",
                  own_key(scene, FUNCTION_CAPACITY), scene->name, fault->time, scene->x);
    else
        error_set(error, status,
                  "%s: the flow enters the body there at t = %.9g, so it cannot be an outflow. "
                  "Give this end a value or a flux, or check the sign of the velocity",
                  scene->system->conditions[2 * scene->unknown + (scene->point > 0)].outflow.origin,
                  fault->time);
    return false;
}

bool failure_refuse_start(const struct system *system, const struct fault *fault, double u) {
    struct error *error = system->arena.error;
    struct scene scene = scene_of(system, fault);
    int which =
        fault->kind == FAULT_NOT_FINITE ? fault->function % TABLE_SIZE : FUNCTION_CONDUCTIVITY;
    if (fault->kind == FAULT_NOT_FINITE || fault->kind == FAULT_CONDUCTIVITY)
        return refuse(error,
                      "%s is %snot finite at the start (t = %g), near x = %g where %s = %g. Change "
                      "the formula or the initial field",
                      own_key(&scene, which), which == FUNCTION_CONDUCTIVITY ? "negative or " : "",
                      fault->time, scene.x, scene.name, u);
    if (fault->obstacle == OBSTACLE_CONSTRAINT && fault->kind == FAULT_DIVERGED)
        return explain_constraint(&scene, fault, DIFF1D_BAD_INPUT, error);
    if (fault->kind == FAULT_VANISHED)
        return explain_vanished(&scene, fault, error);
    if (fault->kind == FAULT_DIVERGED)
        return refuse(error,
                      "the held ends cannot jump to their values at the start (t = %g). A state's "
                      "rate must be linear in the inflow at such an end, and a capacity above 0 on "
                      "the way. Check those, or start the fields at the ends' values",
                      fault->time);
    return explain_invalid(&scene, fault, DIFF1D_BAD_INPUT, error);
}

bool failure_explain(const struct system *system, const struct failure *failure, double dt,
                     struct error *error) {
    const struct fault *fault = &failure->fault;
    struct scene scene = scene_of(system, fault);
    if (fault->kind == FAULT_TOO_LARGE)
        return fail(error,
                    "%s reached %g at t = %.9g, too large to store in single precision. Set "
                    "output.precision = double",
                    scene.name, failure->largest, fault->time);
    if (fault->point == NO_INDEX)
        return fail(error,
                    "the total, the mean or an uptake is not finite at t = %.9g, where %s reaches "
                    "%g: the sum is too large for double precision. Choose larger units",
                    fault->time, scene.name, failure->largest);
    if (fault->kind == FAULT_NOT_FINITE)
        return fail(error,
                    "%s stopped being finite between t = %.9g and t = %.9g; at that time the first "
                    "such point is x = %g. Check the sources, the boundary conditions and the size "
                    "of the values",
                    scene.name, failure->since, fault->time, scene.x);
    if (fault->kind == FAULT_VANISHED)
        return explain_vanished(&scene, fault, error);
    if (fault->kind == FAULT_STUCK)
        return fail(error,
                    "%s: at t = %.9g every stage ends as soon as it begins, for ever. Leave a gap "
                    "between their conditions, as a thermostat's dead band does, or add "
                    "'&& stage_time > ...' to one",
                    system->model->series[first_protocol_slot(system->model)].definition.origin,
                    fault->time);
    if (fault->kind == FAULT_UNSTABLE)
        return fail(error,
                    "the step of %g became unstable at t = %.9g, at x = %g: the conductivity or a "
                    "loss outgrew it. Set a smaller time.dt, or time.method = implicit",
                    dt, fault->time, scene.x);
    return fault->kind == FAULT_DIVERGED ? explain_obstacle(&scene, fault, error)
                                         : explain_invalid(&scene, fault, DIFF1D_FAILED, error);
}

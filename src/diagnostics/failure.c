#include "diagnostics/failure.h"

#include "diagnostics/coupled.h"

// The key that gives a function at a point, or NULL if it has none that depends on the variables.
static const char *key_of(const struct system *system, int which, int64_t point, int variables) {
    const struct material *material = layer_at(&system->mesh, point)->materials;
    const struct boundary_condition *condition = &system->conditions[which == FUNCTION_RIGHT];
    const struct quantity *keys[] = {&material->conductivity, &material->source,
                                     &condition->value,       &condition->flux,
                                     &condition->ambient,     &condition->h};
    for (int i = (int)min64(which, FUNCTION_LEFT); i < (which < FUNCTION_LEFT ? which + 1 : 6); i++)
        if (formula_variables(&system->formulas, keys[i]->formula) & variables)
            return keys[i]->origin;
    return NULL;
}

// The function that the kernel suspects. Otherwise the likeliest one there: a boundary's, the
// source, the conductivity, and last of all a boundary's that is further away.
static const char *suspected_key(const struct system *system, const struct fault *fault) {
    int near = 2 * fault->point < system->mesh.points ? FUNCTION_LEFT : FUNCTION_RIGHT;
    bool is_on_boundary = fault->point <= 1 || fault->point >= system->mesh.points - 2;
    int order[] = {fault->function,
                   is_on_boundary ? near : -1,
                   FUNCTION_SOURCE,
                   FUNCTION_CONDUCTIVITY,
                   near,
                   FUNCTION_LEFT + FUNCTION_RIGHT - near};
    int likeliest = fault->obstacle == OBSTACLE_PACE ? OF_T : OF_U;
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < 6; i++) {
            int variables = pass == 0 && i > 0 ? likeliest : OF_U | OF_T;
            const char *key =
                order[i] >= 0 ? key_of(system, order[i], fault->point, variables) : NULL;
            if (key)
                return key;
        }
    }
    return "the material";
}

bool failure_of_obstacle(const struct fault *fault, struct obstruction at, struct error *error) {
    const char *key = at.key;
    double x = at.x;
    if (fault->obstacle == OBSTACLE_POLE)
        return fail(error,
                    "%s has a pole or grows without bound at t = %.9g, near x = %g, and no step "
                    "can pass that. Keep it finite, for example with max() under the division",
                    key, fault->time, x);
    if (fault->obstacle == OBSTACLE_JUMP)
        return fail(
            error,
            "%s jumps with %s, or nearly so, and holds %s at the jump: the implicit steps crawl at "
            "t = %.9g, near x = %g. Smooth it, as with tanh()%s",
            key, at.unknown, at.unknown, fault->time, x, at.other_remedy);
    if (fault->obstacle == OBSTACLE_PACE)
        return fail(error,
                    "%s changes too fast for so long a run: the implicit steps crawl at t = %.9g, "
                    "near x = %g, and would need over 1e8 more. Replace it by its mean, give an "
                    "earlier time.end, or raise time.tolerance",
                    key, fault->time, x);
    return fail(
        error,
        "the implicit solve does not converge at t = %.9g, near x = %g, however short the step. "
        "The solution may blow up there. Check %s: if it jumps with %s, smooth it%s; if it takes a "
        "root or logarithm of %s, guard that with max()",
        fault->time, x, key, at.unknown, at.other_remedy, at.unknown);
}

bool failure_explain(const struct system *system, const struct failure *failure, double dt,
                     struct error *error) {
    const struct fault *fault = &failure->fault;
    if (system->coupling)
        return coupled_explain(system, failure, error);
    if (fault->kind == FAULT_TOO_LARGE)
        return fail(error,
                    "u reached %g at t = %.9g, too large to store in single precision. Set "
                    "output.precision = double",
                    failure->largest, fault->time);
    if (fault->point == NO_INDEX)
        return fail(error,
                    "the total, the mean or an uptake is not finite at t = %.9g, where u reaches "
                    "%g: the sum is too large for double precision. Choose larger units",
                    fault->time, failure->largest);

    double x = point_position(&system->mesh, fault->point);
    if (fault->kind == FAULT_NOT_FINITE)
        return fail(error,
                    "u stopped being finite between t = %.9g and t = %.9g; at that time the first "
                    "such point is x = %g. Check the sources, the boundary conditions and the size "
                    "of the values",
                    failure->since, fault->time, x);
    if (fault->kind == FAULT_DIVERGED)
        return failure_of_obstacle(
            fault,
            (struct obstruction){suspected_key(system, fault), "u", x,
                                 system->is_steady ? "" : ", or use time.method = explicit"},
            error);
    if (fault->kind == FAULT_CONDUCTIVITY)
        return fail(error,
                    "%s turned negative or not a number at t = %.9g, near x = %g. Keep it at 0 or "
                    "above, for example with max(0, ...)",
                    layer_at(&system->mesh, fault->point)->materials->conductivity.origin,
                    fault->time, x);
    return fail(error,
                "the step of %g became unstable at t = %.9g, at x = %g: the conductivity or a loss "
                "outgrew it. Set a smaller time.dt, or time.method = implicit",
                dt, fault->time, x);
}

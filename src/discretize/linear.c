#include "discretize/linear.h"

#include "base/parallel.h"
#include "discretize/functions.h"
#include "discretize/subdomain.h"
#include "formula/calculus.h"
#include "formula/linearity.h"
#include "numerics/integrate/features.h"

static bool is_constant_in_time(const struct forest *forest, formula root) {
    return !(formula_variables(forest, root) & OF_T);
}

static bool is_forcing(struct forest *forest, formula root) {
    if (!formula_is_linear(forest, root, OF_U))
        return false;
    return is_constant_in_time(forest, root) ||
           (formula_is_piecewise_linear(forest, root) &&
            is_constant_in_time(forest, formula_derivative(forest, root, VARIABLE_U)));
}

const struct quantity *first_nonlinear(struct system *system) {
    struct forest *forest = &system->formulas;
    for (int i = 0; i < system->mesh.layer_count; i++) {
        const struct material *material = system->mesh.layers[i].materials;
        if (is_function(system, material->conductivity))
            return &material->conductivity;
        if (!is_forcing(forest, material->source.formula))
            return &material->source;
    }
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct boundary_condition *condition = &system->conditions[side];
        const struct quantity *parts[] = {&condition->value, &condition->flux, &condition->ambient};
        for (size_t i = 0; i < sizeof parts / sizeof parts[0]; i++)
            if (!is_forcing(forest, parts[i]->formula))
                return parts[i];
        if (is_function(system, condition->h))
            return &condition->h;
    }
    return NULL;
}

// It finds the first few, and supposes that the rest come as often.
double count_breakpoints(const struct system *system) {
    enum { FEW = 32 };
    struct functions functions = system_functions(system, NULL);
    struct bounds time = system->time;
    double t = time.low;
    for (int count = 0; count < FEW; count++) {
        t = next_breakpoint(&functions, t, time.high);
        if (t == time.high)
            return count;
    }
    return FEW * (time.high - time.low) / (t - time.low);
}

void sources_at_zero(const struct system *system, struct span points, double t, double *sources,
                     double *sinks) {
    struct functions functions = system_functions(system, NULL);
    const double *volumes = system->coefficients[ARRAY_VOLUME];
    const double *positions = system->coefficients[ARRAY_POSITION];
    for (int64_t i = points.first; i < points.end; i++) {
        struct term source = source_at(&functions, volumes[i], positions[i], 0, t);
        sources[i] = source.value;
        if (sinks)
            sinks[i] = -source.derivative;
    }
}

static void linearise_sources(void *context, struct span points) {
    const struct system *system = context;
    sources_at_zero(system, points, system->time.low, system->coefficients[ARRAY_SOURCE_AT_ZERO],
                    system->coefficients[ARRAY_SINK]);
}

size_t linear_source_bytes(const struct system *system) {
    return 2 * (size_t)(subdomain_local_points(system) + 2) * sizeof(double);
}

bool linearise(struct system *system) {
    struct functions functions = system_functions(system, NULL);
    for (int side = LEFT; side <= RIGHT; side++) {
        struct boundary *boundary = &system->stencil.boundaries[side];
        struct term term = function_at(&functions, FUNCTION_LEFT + side, 0, 0, system->time.low);
        if (boundary->kind == DIRICHLET) {
            boundary->ambient =
                system->real_bytes == sizeof(float) ? (float)term.value : term.value;
        } else if (boundary->has_function) {
            boundary->flux = term.value;
            boundary->h = -term.derivative;
            boundary->ambient = 0;
        }
    }
    if (!(system->stencil.variant & HAS_SOURCE_FUNCTION))
        return true;
    for (int which = ARRAY_SOURCE_AT_ZERO; which <= ARRAY_SINK; which++)
        system->kernel_arrays[which] = system->coefficients[which] =
            arena_array(&system->arena, (size_t)system->mesh.points, sizeof(double));
    for (int i = 0; !failed(system->arena.error) && i < local_count(system); i++)
        parallel_points(system->threads, local_span(system, i), linearise_sources, system);
    return !failed(system->arena.error);
}

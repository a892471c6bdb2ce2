// Fixed steps of a linear problem in which nothing depends on t. They share one factorisation, and
// none is judged or taken again. Their method has two implicit stages, so it needs no increments,
// and a GPU keeps all in registers.
#pragma once

#include "numerics/integrate/step.h"

// `share` is the part of this stage's inflows that is left at the end of the step.
GROUP_CODE void constant_stage(struct solver *solver, struct stage stage, double share,
                               struct end_totals totals[FIELD_ROOM][2]) {
    ROLLED
    for (int iteration = solver->stiffness > MAX_ROUNDING ? 2 : 1; iteration > 0; iteration--) {
        correct_fields(solver, stage);
        EACH_FIELD(solver, f) {
            packed *next = array_at(solver, field_of(solver, f)->next);
            const packed *correction = array_at(solver, field_of(solver, f)->correction);
            EACH_POINT(solver->group, i)
                next[i] += correction[i];
        }
        evaluate_terms(solver, 0, false);
    }
    EACH_END(solver, f, side)
        add_uptake(&totals[f][side], share * solver->ends[f][side].inflow);
}

// Takes so many steps of the trial's duration, and makes the result the start of the next.
STEP_CODE void take_constant_steps(struct solver *solver, double duration, int64_t steps) {
    const struct scheme *scheme = &solver->control->scheme;
    struct integration *run = integration_of(solver);
    struct stage first = {1, 0, scheme->diagonal * duration, 1, false};
    struct stage second = {2, 0, first.weight, 0, false};
    double extrapolation = scheme->base[2][1];
    struct end_totals totals[FIELD_ROOM][2];
    EACH_END(solver, f, side)
        totals[f][side] = run->ends[f][side];
    evaluate_terms(solver, 0, true);
    if (!(first.weight == solver->factored_weight)) {
        assemble_jacobian(solver, first.weight);
        factor_linked(solver, first.weight);
        solver->factored_weight = first.weight;
    }
    solver->is_very_stiff = false; // The steps are mild.

    ROLLED
    for (int64_t step = 0; step < steps; step++) {
        EACH_FIELD(solver, f)
            copy_points(solver->group, array_at(solver, field_of(solver, f)->base),
                        array_at(solver, field_of(solver, f)->next));
        remember_start(solver, true);
        constant_stage(solver, first, extrapolation, totals);
        EACH_FIELD(solver, f) {
            const packed *next = array_at(solver, field_of(solver, f)->next);
            packed *base = array_at(solver, field_of(solver, f)->base);
            EACH_POINT(solver->group, i)
                base[i] = packed_fma(broadcast(extrapolation), next[i] - base[i], base[i]);
        }
        constant_stage(solver, second, 1, totals);
    }

    EACH_END(solver, f, side)
        run->ends[f][side] = totals[f][side];
    EACH_FIELD(solver, f)
        copy_points(solver->group, array_at(solver, field_of(solver, f)->start),
                    array_at(solver, field_of(solver, f)->next));
}

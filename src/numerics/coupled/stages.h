// What one stage takes over from the stages before it; see implicit/scheme.h.
#pragma once

#include "numerics/coupled/solver.h"

// Adds to each field's `known`, or else to its `correction`, that of the fields which it sums.
PORTABLE void add_summed(const struct solver *solver, bool to_known) {
    EACH_FIELD(solver, f)
    EACH_FIELD(solver, g) {
        const struct field_layout *field = field_of(solver, f);
        if (!field->adds[g])
            continue;
        double *sum = array_at(solver, to_known ? field->known : field->correction);
        const double *added = array_at(solver, to_known ? field_of(solver, g)->known
                                                        : field_of(solver, g)->correction);
        double multiple = multiple_of(solver, f, g);
        EACH_POINT(solver, i)
            AT(sum) += multiple * AT(added);
    }
}

// A weighted sum of the increments up to the stage in hand. A GPU keeps this copy in its registers.
struct combination {
    double earlier[MAX_STAGES], latest;
    int stage, pitch;
};

PORTABLE struct combination combination_of(const struct solver *solver, const double *weights,
                                           int stage) {
    struct combination combination = {{0}, weights[stage], stage, layout_of(solver)->pitch};
    UNROLLED
    for (int earlier = 1; earlier < MAX_STAGES - 1; earlier++)
        combination.earlier[earlier] = weights[earlier];
    return combination;
}

PORTABLE packed combine(const struct combination *combination, const double *earlier, packed latest,
                        int i) {
    packed sum = broadcast(0);
    if (combination->stage > 0)
        sum = combination->latest * latest;
    UNROLLED
    for (int stage = 1; stage < MAX_STAGES - 1; stage++)
        if (stage < combination->stage)
            sum += combination->earlier[stage] *
                   AT(earlier + (ptrdiff_t)(stage - 1) * combination->pitch);
    return sum;
}

// Sets each field's `known`, and its increment to Newton's first guess.
PORTABLE void begin_fields(const struct solver *solver, struct stage stage) {
    const struct scheme *scheme = &solver->control->scheme;
    int before = stage.number - 1;
    const struct combination of_base = combination_of(solver, scheme->base[stage.number], before);
    const struct combination of_guess =
        combination_of(solver, scheme->tableau.guess[stage.number], before);
    EACH_FIELD(solver, f) {
        const double *mass = array_at(solver, field_of(solver, f)->mass);
        const double *earlier = earlier_increment(solver, f, 1);
        double *known = array_at(solver, field_of(solver, f)->known);
        double *increment = increment_of(solver, f);
        double *kept = earlier_increment(solver, f, before > 0 ? before : 1);
        EACH_POINT(solver, i) {
            packed latest = AT(increment);
            packed base = combine(&of_base, earlier, latest, i);
            AT(increment) = combine(&of_guess, earlier, latest, i);
            AT(known) = AT(mass) * base;
            AT(kept) = latest;
        }
    }
    add_summed(solver, true);
    double weight = stage.weight * stage.start;
    EACH_FIELD(solver, f) {
        const double *start_rate = array_at(solver, field_of(solver, f)->start_rate);
        double *known = array_at(solver, field_of(solver, f)->known);
        if (weight != 0)
            EACH_POINT(solver, i)
                AT(known) += weight * AT(start_rate);
    }
}

// Prepares a stage from the earlier ones. The ends keep their base in uptakes[0].
PORTABLE void begin_stage(const struct solver *solver, struct stage next) {
    int stage = next.number;
    const double *to_base = solver->control->scheme.base[stage];
    const double *to_guess = solver->control->scheme.tableau.guess[stage];
    begin_fields(solver, next);
    EACH_END(solver, f, side) {
        double *uptakes = end_of(solver, f, side)->uptakes;
        uptakes[0] = 0;
        for (int earlier = 1; earlier < stage; earlier++)
            uptakes[0] += to_base[earlier] * uptakes[earlier];
    }
    if (team_leads())
        EACH_STATE(solver, k) {
            struct state_work *state = state_of(solver, k);
            state->base = state->increments[stage] = 0;
            for (int earlier = 1; earlier < stage; earlier++) {
                state->base += to_base[earlier] * state->increments[earlier];
                state->increments[stage] += to_guess[earlier] * state->increments[earlier];
            }
        }
}

#include "model/cost.h"

#include "model/series.h"

static double program_instructions(const struct program *program) {
    double instructions = 0;
    for (int i = 0; i < program->count; i++) {
        enum operation operation = program->instructions[i].node.operation;
        bool slow = (operation >= OP_SIN && operation <= OP_MOD && operation != OP_ABS) ||
                    operation == OP_POWER || operation == OP_SWEPT_POWER || operation == OP_TABLE ||
                    operation == OP_TABLE_SLOPE;
        instructions += slow ? 25 : 1;
    }
    return instructions;
}

double cost_instructions(const struct problem *problem, int form) {
    double instructions =
        3 + !!(form & FORM_TABLES) + !!(form & FORM_SOURCE) + 2 * !!(form & FORM_SERIES);
    for (int law = LAW_CONDUCTIVITY; law <= LAW_SOURCE_SLOPE; law++)
        instructions += program_instructions(&problem->laws[law]);
    for (int law = LAW_LEFT; (form & FORM_END_LAW) && law < LAW_COUNT; law++)
        instructions += 32 * program_instructions(&problem->laws[law]) /
                        (double)least(problem->chain.points, 4096);
    return instructions;
}

double cost_cpu_update(const struct problem *problem, int form) {
    static const double SECONDS[] = {
        [SIMD_BASELINE] = 1e-9, [SIMD_AVX2] = 4e-11, [SIMD_AVX512] = 3e-11};
    double interpreted = (form & FORM_LAWS) ? 3 : problem->real_bytes / 8.0;
    return cost_instructions(problem, form) * SECONDS[problem->forest.simd] * interpreted;
}

double cost_sweeps(const struct problem *problem, enum method method) {
    const struct schedule *schedule = &problem->schedule;
    double span = schedule->end - schedule->start;
    double legs = (double)(schedule->rows - 1);
    if (method == METHOD_EXPONENTIAL) {
        double jumps = (double)series_jumps(problem, span / legs);
        return legs * jumps * (double)series_terms(problem, span / legs / jumps);
    }
    if (schedule->dt > 0)
        return span / schedule->dt;
    return legs + (method == METHOD_EXPLICIT ? 2 * span / problem->stable_step
                                             : 5 / cbrt(problem->tolerance));
}

double cost_cpu_run(const struct problem *problem, enum method method, int cores) {
    double points = (double)problem->chain.points;
    double members = (double)member_count(problem);
    double sweeps = members * cost_sweeps(problem, method) / fmin(members, cores);
    if (method == METHOD_IMPLICIT)
        return sweeps *
               (3e-7 + points * IMPLICIT_SWEEPS * cost_cpu_update(problem, problem->chain.form));
    int form =
        method == METHOD_EXPONENTIAL ? problem->chain.form | FORM_SERIES : problem->chain.form;
    double threads = fmin(ceil(cores / members), ceil(points / 4096));
    return sweeps * (5e-9 + points * cost_cpu_update(problem, form) / threads);
}

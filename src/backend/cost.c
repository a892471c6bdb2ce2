#include "backend/cost.h"

#include "backend/host.h"
#include "discretize/operator/assembly.h"
#include "numerics/jump/uniform.h"

// What a function such as exp() counts for. An implicit step calls it seldom for all its other
// work.
enum { SLOW_IN_STENCIL = 25, SLOW_IN_OPERATOR = 4 };

static double program_instructions(const struct program *program, int slow_instructions) {
    double instructions = 0;
    for (int i = 0; i < program->count; i++) {
        enum operation operation = program->instructions[i].node.operation;
        bool slow = (operation >= OP_SIN && operation <= OP_MOD && operation != OP_ABS) ||
                    operation == OP_POWER || operation == OP_SWEPT_POWER || operation == OP_TABLE ||
                    operation == OP_TABLE_DERIVATIVE;
        instructions += slow ? slow_instructions : 1;
    }
    return instructions;
}

static double operator_instructions(const struct system *system) {
    const struct discrete_operator *op = system->op;
    double formulas = 0;
    for (int which = FUSED_SOURCES; which <= FUSED_INTERVALS; which++)
        formulas += program_instructions(&system->assembly->programs[which], SLOW_IN_OPERATOR);
    // The formulas of a moving mesh are mostly derivatives by its states, which so count already.
    int of_mesh = 0;
    for (int k = 0; k < op->state_count; k++)
        of_mesh += is_of_mesh(op, k);
    return (1 + 0.5 * op->state_count) * (3 * op->field_count + pow(op->link_count, 3)) +
           (1 + 0.5 * (op->state_count - of_mesh)) * 0.5 * formulas;
}

double cost_instructions(const struct system *system, int variant) {
    if (system->op)
        return operator_instructions(system);
    double instructions =
        3 + !!(variant & HAS_ARRAYS) + !!(variant & HAS_SOURCE) + 2 * !!(variant & IS_CHEBYSHEV);
    for (int which = FUNCTION_CONDUCTIVITY; which <= FUNCTION_SOURCE; which++)
        instructions += program_instructions(&system->programs[which], SLOW_IN_STENCIL);
    for (int which = FUNCTION_LEFT; (variant & HAS_BOUNDARY_FUNCTION) && which < FUNCTION_COUNT;
         which++)
        instructions += 32 * program_instructions(&system->programs[which], SLOW_IN_STENCIL) /
                        (double)min64(system->stencil.points, 4096);
    return instructions;
}

double cost_jump_instructions(const struct system *system) {
    return has_uniform_tiles(system->stencil.variant, system->stencil.points) ? 20 : 100;
}

// The oldest x86 instructions have no fused multiply-add, and a library emulates it. Other
// processors, such as aarch64, have one for half the lanes of AVX2.
#ifdef __x86_64__
#define BASELINE_SECONDS 1e-9
#else
#define BASELINE_SECONDS 8e-11
#endif

double cost_step_seconds(const struct workload *workload, double threads) {
    static const double SECONDS[] = {
        [SIMD_BASELINE] = BASELINE_SECONDS, [SIMD_AVX2] = 4e-11, [SIMD_AVX512] = 3e-11};
    const struct system *system = workload->system;
    int variant = system->stencil.variant | workload->variant;
    double interpreting = (variant & ANY_FUNCTION) || (system->op && !system->op->is_constant)
                              ? 3
                              : system->real_bytes / 8.0;
    double update = cost_instructions(system, variant) * SECONDS[workload->simd] * interpreting;
    if (workload->jumps)
        update = cost_jump_instructions(system) * SECONDS[workload->simd];
    return (workload->jumps ? 3e-7 : workload->host_kernel->overhead) +
           (double)(system->op ? system->mesh.points : system->stencil.points) *
               workload->host_kernel->cost * update / threads;
}

double cost_trial_weight(const struct workload *workload) {
    static const double OF_ELEMENTS = 2.5;
    static const double OF_NEW_JACOBIANS = 2; // One in every stage.
    const struct discrete_operator *op = workload->system->op;
    return (workload_chooses_steps(workload) ? CHOSEN_STEP_COST : 1) *
           (op->degree > 1 ? OF_ELEMENTS : 1) *
           (op->jacobian_on_time || op->search ? OF_NEW_JACOBIANS : 1);
}

double cost_chosen_steps(const struct workload *workload, double trials) {
    // A method's own count errs on the high side. A sweep usually takes this part of it.
    static const double USUAL_PART = 0.4;
    return cost_trial_weight(workload) *
           (trials > 0 ? trials : USUAL_PART * workload->steps / CHOSEN_STEP_COST);
}

double cost_cpu_seconds(const struct workload *workload) {
    double members = (double)workload->members;
    double points = (double)workload->system->mesh.points;
    double threads = fmin(ceil(workload->threads / members), ceil(points / 4096));
    return members * workload->steps / fmin(members, workload->threads) *
           cost_step_seconds(workload, workload->host_kernel->is_threaded ? threads : 1);
}

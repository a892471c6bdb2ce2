// The CPU's coupled kernel: finds its memory, and calls the code for this instruction set.
#include "backend/cpu/coupled.h"

#include <stdlib.h>

#include "backend/cost.h"

struct workspace {
    double *scratch, *memory;
    size_t bytes;
};

static struct workspace lay_out(int registers, int memory_size, char *base) {
    struct carver carver = {base, 0};
    struct workspace workspace = {.scratch = carve(&carver, 1, program_scratch_bytes(registers))};
    workspace.memory = carve(&carver, (size_t)memory_size, sizeof(double));
    workspace.bytes = carver.used;
    return workspace;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    (void)threads;
    return lay_out(workload->needs.registers, workload->needs.coupled_size, NULL).bytes;
}

static bool advance(struct host_task *task) {
    static coupled_advance_with *const FOR_SIMD[] = {SIMD_NAMES(coupled_advance)};
    const struct member_needs *needs = &task->workload->needs;
    struct workspace workspace = lay_out(needs->registers, needs->coupled_size, task->workspace);
    return FOR_SIMD[task->system->formulas.simd](task, workspace.memory, workspace.scratch);
}

bool coupled_begin(struct beginning *beginning) {
    static coupled_begin_with *const FOR_SIMD[] = {SIMD_NAMES(coupled_begin)};
    const struct system *system = beginning->system;
    int size = system->coupling->layout.size;
    char *base = malloc(lay_out(system->registers, size, NULL).bytes);
    if (!base)
        return out_of_memory(system->arena.error);
    struct workspace workspace = lay_out(system->registers, size, base);
    FOR_SIMD[system->formulas.simd](beginning, workspace.memory, workspace.scratch);
    free(base);
    return true;
}

const struct host_kernel COUPLED_KERNEL = {workspace_bytes, advance, .cost = IMPLICIT_COST,
                                           .overhead = 2e-6};

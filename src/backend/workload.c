#include "backend/workload.h"

#include "discretize/coefficients.h"
#include "discretize/functions.h"
#include "discretize/operator/assembly.h"

struct member_needs member_needs_of(const struct system *system) {
    const struct discrete_operator *op = system->op;
    struct member_needs needs = {.arrays = coefficients_needed(system->stencil.variant),
                                 .registers = system->registers,
                                 .constants =
                                     functions_constants(system, function_count(system), NULL),
                                 .narrow_cells = system->narrow.count,
                                 .on_time = functions_depend_on(system, OF_T)};
    if (op) {
        needs.arrays_each = op->memory_arrays + 1 + op->register_arrays;
        needs.numbers = op->number_count;
        needs.links = op->link_count;
        needs.member_bytes = member_bytes(system);
    }
    return needs;
}

void member_needs_merge(struct member_needs *all, struct member_needs some) {
    all->arrays |= some.arrays;
    all->on_time |= some.on_time;
    all->registers = (int)max64(all->registers, some.registers);
    all->constants = (int)max64(all->constants, some.constants);
    all->narrow_cells = (int)max64(all->narrow_cells, some.narrow_cells);
    all->arrays_each = (int)max64(all->arrays_each, some.arrays_each);
    all->numbers = (int)max64(all->numbers, some.numbers);
    all->links = (int)max64(all->links, some.links);
    all->member_bytes = (size_t)max64((int64_t)all->member_bytes, (int64_t)some.member_bytes);
    all->bytes = (size_t)max64((int64_t)all->bytes, (int64_t)some.bytes);
}

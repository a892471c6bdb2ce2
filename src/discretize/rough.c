#include "discretize/rough.h"

bool visit_rough_cells(struct integrand *integrand, struct cells cells, cell_visitor *visit,
                       void *context) {
    struct span numbers = cells.numbers;
    struct bounds extent = {cells.edge(cells.context, numbers.first),
                            cells.edge(cells.context, numbers.end)};
    double first_width = cells.edge(cells.context, numbers.first + 1) - extent.low;
    double last_width = extent.high - cells.edge(cells.context, numbers.end - 1);
    double mean_width = (extent.high - extent.low) / (double)span_size(numbers);
    box_move(&integrand->box, integrand->variable, extent.low, extent.high);
    integrand->box.changes[integrand->variable] = fmax(mean_width, fmax(first_width, last_width));
    struct function_bounds all =
        bound_function(integrand->functions, integrand->which, &integrand->box);
    if (all.value.low == all.value.high || (all.value.rough == 0 && all.breakpoint > 1))
        return true;
    if (span_size(numbers) == 1)
        return visit(context, numbers.first, extent);

    int64_t middle = numbers.first + span_size(numbers) / 2;
    struct cells before = cells;
    before.numbers.end = cells.numbers.first = middle;
    return visit_rough_cells(integrand, before, visit, context) &&
           visit_rough_cells(integrand, cells, visit, context);
}

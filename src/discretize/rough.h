// Finds the cells in which a sample of a formula cannot be trusted.
#pragma once

#include "base/span.h"
#include "numerics/quadrature.h"

// Consecutive cells along the integrand's variable, such as control volumes or time steps.
struct cells {
    double (*edge)(const void *context, int64_t edge); // Cell i lies between edges i and i + 1.
    const void *context;
    struct span numbers;
};

// It returns false to end the search.
typedef bool cell_visitor(void *context, int64_t cell, struct bounds extent);

// Halves runs of cells until the function is smooth on the scale of one cell, and has no
// breakpoint. It visits the single cells where that is not so, in order.
bool visit_rough_cells(struct integrand *integrand, struct cells cells, cell_visitor *visit,
                       void *context);

// A trap may take and release 1e14 times as much as it gains. Those two terms are rounded in the
// trap's equation, where that does no harm, since the Jacobian is as large. But they are also in
// the equation of the mobile field, and eliminating the trap there would leave the field's own mass
// and flows as the small difference of huge numbers.
//
// So each mobile field's equation has multiples of the immobile fields' equations added to it,
// chosen so that such terms cancel as formulas, before there is any rounding. The solution is the
// same. The sum is what a chemist would call the balance of the total, free and trapped.
#pragma once

#include "discretize/operator/equations.h"

// Sets each equation's `sum`, and the assembly's `multiples`.
bool sums_choose(struct equations *equations, struct arena *arena);

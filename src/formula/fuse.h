// Smoothed ramps and steps, as single operations. Written out, they overflow or use their argument
// twice, and then their enclosures are far too wide. With positive numbers p and q:
//
//     log(p exp(a) + q exp(b))          OP_SOFTPLUS
//     exp(a) / (p exp(a) + q exp(b))    OP_LOGISTIC
//     log(cosh(a))                      OP_LOG_COSH
//     sqrt(p a^2 + q)                   OP_HYPERBOLA
//
// One of the exponentials may be absent, as in log(1 + exp(b)).
#pragma once

#include "formula/tree.h"

// The operation on a and b in such a form, or NO_FORMULA if it has none.
formula formula_fuse(struct forest *forest, enum operation operation, formula a, formula b);

// Tools to tell a removable singularity, such as that of sin(x) / x, from a pole or a peak. An
// enclosure cannot, since it bounds the numerator and the denominator separately.
#pragma once

#include "formula/program.h"

bool divides_by_x(const struct forest *forest, const struct node *node);

// A formula without its factors that are free of x. The result is NO_FORMULA unless what remains
// depends only on x and t, and somewhere divides by a function of x.
formula quotient_in_x(struct forest *forest, formula root);

// The roughness of a program in a box that is tiny in x, with each denominator that may vanish
// there held at its largest size. A pole shows in the values around the box, but a pulse shows only
// here.
double roughness_beside_poles(const struct program *program, const struct box *box);

// A source that is narrow in x needs its mean over some cells (discretize/narrow.h). Most such
// sources are linear in their *profiles*, which are their parts that depend on x alone, such as the
// depth of an implantation or the density of a trap. Then the profiles' means are found once, and
// the kernel has nothing to integrate.
#pragma once

#include "discretize/operator/equations.h"

// If all sources allow it, lists their profiles, and puts a profile_variable() in the place of
// each.
void profiles_extract(struct equations *equations, struct arena *arena);

// The formula with the profiles themselves.
formula profiles_restore(const struct equations *equations, formula root);

// Computes the rules of numerics/operator/element_rule.h.
#pragma once

#include "numerics/geometry.h"
#include "numerics/operator/element_rule.h"

// Gives RULE_COUNT of them, which last as long as the process. `centre` is the body's geometry if
// the body reaches its centre, and otherwise SLAB.
const struct element_rule *element_rules(int degree, enum geometry centre);

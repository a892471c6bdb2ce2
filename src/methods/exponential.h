// The exponential method's table, for its tests.
#pragma once

#include "numerics/jump/jump.h"

extern const struct poles EXPONENTIAL_POLES;

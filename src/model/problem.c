#include "model/problem.h"

const char *const METHOD_NAMES[] = {"auto", "explicit", "implicit", "exponential", NULL};
const char *const DEVICE_NAMES[] = {"auto", "gpu", "cpu", "reference", NULL};
const char *const GEOMETRY_NAMES[] = {"slab", "cylinder", "sphere", NULL};

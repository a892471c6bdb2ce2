// The field's number type. A file named *.real.* is compiled once per precision,
// and gives what it exports a name of its own in each with PRECISE().
#pragma once

#include "base/portable.h"

#if REAL_BITS == 32
typedef float real;
#define PRECISE(name) name##_single
#define real_fma fmaf
// How far rounding may carry a step that is exactly at the stability limit.
#define STABILITY_LIMIT 1.00001F
#else
typedef double real;
#define PRECISE(name) name##_double
#define real_fma fma
#define STABILITY_LIMIT 1.000000001
#endif

// The arithmetic of two_port.h in real numbers.
#pragma once

#include "base/portable.h"

typedef double scalar;

PORTABLE scalar scalar_of(double value) {
    return value;
}

PORTABLE scalar plus(scalar a, scalar b) {
    return a + b;
}

PORTABLE scalar scaled_plus(scalar a, double factor, scalar c) {
    return fma(a, factor, c);
}

PORTABLE scalar times(scalar a, scalar b) {
    return a * b;
}

PORTABLE scalar times_plus(scalar a, scalar b, scalar c) {
    return fma(a, b, c);
}

PORTABLE scalar inverse(scalar a) {
    return 1 / a;
}

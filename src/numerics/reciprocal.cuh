// 1 / value on the GPU, correctly rounded if the size of `value` lies between 1e-300 and 1e300. A
// full division also tests for the other cases, and those branches cost more than the arithmetic.
#pragma once

// The hardware's estimate, and two steps of Newton's method. The estimate has only its upper half.
// With zeros for the rest, a value just below a power of two would give a tie, and round wrongly.
static __device__ __forceinline__ double reciprocal(double value) {
    double result;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(result) : "d"(value));
    result = __hiloint2double(__double2hiint(result), 1 << 30);
    double error = fma(-value, result, 1.0);
    result = fma(result, fma(error, error, error), result);
    return fma(result, fma(-value, result, 1.0), result);
}

// The coupled kernel is written once, for a *team* that works on one member. On the CPU the team is
// one thread, and a `packed` number is a SIMD vector of consecutive points. On the GPU it is a
// block of threads, and a `packed` number is one double.
//
//     EACH_PACK(i, count)     shares entries 0 to count - 1; it may run on into an array's padding
//     AT(array)               that array's entries at i, to read or to write
//     EACH_TASK(i, count)     shares the same entries, one at a time and with no padding
//     team_wait()             lets every thread read what the others have written
//     team_max(), team_sum()  reduce over the threads, which all get the answer
//
// A thread has the same entries in every loop, so it need not wait to read those.
#pragma once

#ifdef __CUDACC__
#include "numerics/coupled/team_gpu.cuh"
#else
#include "numerics/coupled/team_cpu.h"
#endif

// As greater(), so NaN in `b` is passed over.
PORTABLE packed larger(packed a, packed b) {
    return blend(b > a, b, a);
}

PORTABLE packed or_zero(lane_set holds, packed value) {
    return blend(holds, value, broadcast(0));
}

PORTABLE packed where_finite(packed value) {
    return or_zero(magnitude(value) < broadcast(INFINITY), value);
}

// The lanes of the pack at i that lie before the padding.
PORTABLE lane_set lanes_before(int i, int count) {
    return lane_numbers(i) < broadcast(count);
}

PORTABLE bool team_any(bool holds) {
    return team_max(holds) != 0;
}

// Ahead of a front, a field fades through the subnormal numbers, and on Intel's processors those
// make a step five times slower. So implicit steps round results below 2e-308 to 0. Explicit steps
// must not, because their bits are those of the GPU.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>

// For the calling thread. Returns the mode to restore.
static inline unsigned underflow_to_zero(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON);
    return mode;
}

static inline void underflow_restore(unsigned mode) {
    _mm_setcsr(mode);
}
#else
static inline unsigned underflow_to_zero(void) {
    return 0;
}

static inline void underflow_restore(unsigned mode) {
    (void)mode;
}
#endif

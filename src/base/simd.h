// Compiles one inlined function for each instruction set.
#pragma once

#include "base/machine.h"

// After FOR_EACH_SIMD(), NAME_for[simd] is the function NAME for that set.
#define SIMD_COPY(type, name, parameters, arguments, simd)                                         \
    static type name##_##simd parameters {                                                         \
        return name arguments;                                                                     \
    }

#ifdef __x86_64__
#define FOR_EACH_SIMD(type, name, parameters, arguments)                                           \
    SIMD_COPY(type, name, parameters, arguments, baseline)                                         \
    __attribute__((target("avx2,fma"))) SIMD_COPY(type, name, parameters, arguments, avx2)         \
        __attribute__((target("avx512f,fma"))) SIMD_COPY(type, name, parameters, arguments,        \
                                                         avx512) static __typeof__(&(name))        \
            const name##_for[] = {name##_baseline, name##_avx2, name##_avx512}
#else
#define FOR_EACH_SIMD(type, name, parameters, arguments)                                           \
    SIMD_COPY(type, name, parameters, arguments, baseline)                                         \
    static __typeof__(&(name)) const name##_for[] = {name##_baseline}
#endif

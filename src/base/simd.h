// Compiles code once for each instruction set.
#pragma once

#include "base/machine.h"

// A file named *.simd.c is compiled once for each, with SIMD defined as its name. It names what it
// exports with SIMD_NAME(), and SIMD_NAMES() lists those names in the order of enum simd.
#define SIMD_JOIN(name, simd) name##_##simd
#define SIMD_EXPAND(name, simd) SIMD_JOIN(name, simd)
#define SIMD_NAME(name) SIMD_EXPAND(name, SIMD)
#ifdef __x86_64__
#define SIMD_NAMES(name) name##_baseline, name##_avx2, name##_avx512
#else
#define SIMD_NAMES(name) name##_baseline
#endif

//

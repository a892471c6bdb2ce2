// cmocka, and a comparison of doubles: its own works in float and lets NaN pass.
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#undef fail // diff1d has one of its own.
#undef fail_msg
#define fail_test(...) (print_error(__VA_ARGS__), _fail(__FILE__, __LINE__))

#define assert_close(got, expected, tolerance)                                                     \
    do {                                                                                           \
        double got_ = (got);                                                                       \
        if (!(fabs(got_ - (expected)) <= (tolerance)))                                             \
            fail_test("%s is %.17g, not %.17g\n", #got, got_, (double)(expected));                 \
    } while (0)

#define TEST(name) static void name(__attribute__((unused)) void **state)
#define COUNT(array) (sizeof(array) / sizeof *(array))

// How failure travels: a function returns false and leaves its reason in a `struct error`.
#pragma once

#include <stdbool.h>

#include "diff1d.h"

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Keeps the first failure, which is the cause of any that follow. Belongs to one thread.
struct error {
    diff1d_status status;
    char message[1024];
};

// Records a failure, unless there is one already.
void error_set(struct error *error, diff1d_status status, const char *format, ...) PRINTF_LIKE(3);

// Adds to the message of a failure.
void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2);

// These evaluate to false, for `return refuse(...)`. Bad input is refused; a run fails.
#define refuse(error, ...) (error_set(error, DIFF1D_BAD_INPUT, __VA_ARGS__), false)
#define fail(error, ...) (error_set(error, DIFF1D_FAILED, __VA_ARGS__), false)
#define out_of_memory(error) fail(error, "out of memory")

static inline bool failed(const struct error *error) {
    return error->status != DIFF1D_OK;
}

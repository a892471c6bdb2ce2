// Hands text to whoever is listening. The library itself never prints.
#pragma once

#include "base/error.h"

struct messenger {
    diff1d_message_handler *handler; // May be NULL.
    void *context;
};

void tell(const struct messenger *messenger, diff1d_topic topic, const char *format, ...)
    PRINTF_LIKE(3);

#define warn(messenger, ...) tell(messenger, DIFF1D_WARNING, __VA_ARGS__)

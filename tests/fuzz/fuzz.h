// Each fuzzer takes any bytes as a file that a user might give. Nothing may crash, leak or hang,
// and every refusal must have a message.
#pragma once

#include <stdint.h>
#include <stdlib.h>

#include "config/decode.h"

// `read_text` returns true if it accepts the text.
static inline int fuzz(const uint8_t *bytes, size_t size,
                       bool (*read_text)(char *text, struct arena *arena)) {
    struct error error = {0};
    struct arena arena = {.error = &error};
    char *text = decode_bytes((const char *)bytes, size, "input", &arena);
    bool accepted = text && read_text(text, &arena);
    if (accepted == failed(&error) || (!accepted && !*error.message))
        abort();
    arena_free(&arena);
    return 0;
}

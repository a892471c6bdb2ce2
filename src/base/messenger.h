// Hands text to whoever is listening. The library itself never prints.
#pragma once

#include "base/error.h"
#include "base/text.h"

struct messenger {
    diff1d_message_handler *handler; // May be NULL.
    void *context;
    struct digest *digest; // If it is set, warnings wait there.
};

void tell(const struct messenger *messenger, diff1d_topic topic, const char *format, ...)
    PRINTF_LIKE(3);

#define warn(messenger, ...) tell(messenger, DIFF1D_WARNING, __VA_ARGS__)

// Gathers warnings, so that many of one kind become one. Those with one format are of one kind. The
// first is given in full. Of the others only the *subjects* are listed: the first texts that their
// formats take.
enum { KINDS_IN_DIGEST = 16 };

struct digest {
    const struct messenger *messenger;
    struct {
        const char *format;
        char *first;
        struct text_buffer subjects;
        int others;
    } kinds[KINDS_IN_DIGEST];
    int count;
};

// Returns the messenger to use until digest_close() has passed the warnings on.
struct messenger digest_open(struct digest *digest, const struct messenger *messenger);
void digest_close(struct digest *digest);

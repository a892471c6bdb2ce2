// Takes up an earlier run from its file: to the end that it had planned, or to a new one.
#pragma once

#include "config/config.h"
#include "driver/environment.h"
#include "output/saved.h"

struct resumption {
    struct saved saved;
    bool is_part;                    // The file is unfinished.
    const char *new_end, *new_steps; // The overrides as the user wrote them, or NULL.
};

// Names and takes the lock, reads the file, and parses its config into the document.
bool resume_load(struct resumption *resumption, const char *path, struct environment *environment,
                 struct lock *lock, struct document *document, struct arena *arena);

// Refuses an override that would change the run.
bool resume_override(struct resumption *resumption, struct document *document,
                     const char *assignment);

// Reads the config with any new end. Refuses a file that cannot be resumed, and sets lock->is_part
// if it can be continued in place.
bool resume_read_config(const struct resumption *resumption, struct document *document,
                        const struct messenger *messenger, struct lock *lock,
                        struct config *config);

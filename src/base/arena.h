// Memory that is freed all at once: everything that describes one problem lives in an arena.
#pragma once

#include <stddef.h>

#include "base/error.h"

struct arena {
    struct arena_block *blocks;
    struct error *error; // Told when memory runs out; the allocation then returns NULL.
    // Optional: memory of its owner's, aligned to 16, which it uses up before it asks for more.
    char *lent;
    size_t lent_bytes;
};

// Zeroed room for `count` items. Large arrays are page aligned, and cost nothing until touched.
void *arena_array(struct arena *arena, size_t count, size_t size);

// The same, on a cache line of its own. It cannot be given back early.
void *arena_aligned(struct arena *arena, size_t bytes);

// Makes room for one item after the `count` that `items` holds, and returns where they now are.
// The array must have been built by this function alone, starting from NULL.
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size);

char *arena_copy(struct arena *arena, const char *text, size_t length);
char *arena_print(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);

// Gives one allocation back early.
void arena_release(struct arena *arena, void *items);
void arena_free(struct arena *arena);

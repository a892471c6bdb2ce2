// Memory that is freed all at once: objects with one lifetime share an arena.
#pragma once

#include <stddef.h>

#include "base/error.h"

struct arena {
    struct arena_block *blocks;
    struct error *error; // Told when memory runs out; the allocation then returns NULL.
    // Optional: a buffer, aligned to 16, that is used up before any memory is allocated.
    char *buffer;
    size_t buffer_bytes;
    size_t used; // The size of a buffer that would have served every request so far.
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

// Has arena_free() call release(object). The latest allocation or object goes first.
bool arena_defer(struct arena *arena, void (*release)(void *object), void *object);

// Gives one allocation back early.
void arena_release(struct arena *arena, void *items);
void arena_free(struct arena *arena);

// Divides one allocation into arrays. With no base it only adds up their sizes, so the function
// that lays memory out also says how much is needed.
struct carver {
    char *base;
    size_t used;
};

// Every array starts a multiple of 256 bytes after the base. NULL for an empty one.
static inline void *carve(struct carver *carver, size_t count, size_t size) {
    void *array = carver->base && count * size > 0 ? carver->base + carver->used : NULL;
    carver->used += (count * size + 255) / 256 * 256;
    return array;
}

#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// From this size on, huge pages pay: they fault in and pin several times faster.
static const size_t MAPPED_BYTES = (size_t)4 << 20;

struct arena_block {
    struct arena_block *next;
    void *items;
    size_t bytes;
    void (*release)(void *object); // NULL for memory.
};

static void *obtain(size_t bytes) {
    if (bytes < MAPPED_BYTES)
        return calloc(1, bytes ? bytes : 1);
    void *items = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (items == MAP_FAILED)
        return NULL;
    madvise(items, bytes, MADV_HUGEPAGE);
    return items;
}

static void discard(struct arena_block *block) {
    if (block->release)
        block->release(block->items);
    else if (block->bytes < MAPPED_BYTES)
        free(block->items);
    else
        munmap(block->items, block->bytes);
    free(block);
}

void *arena_array(struct arena *arena, size_t count, size_t size) {
    size_t taken = (count * size / 16 + 1) * 16;
    arena->used += taken;
    if (count < arena->buffer_bytes / size && taken <= arena->buffer_bytes) {
        void *items = memset(arena->buffer, 0, count * size);
        arena->buffer += taken;
        arena->buffer_bytes -= taken;
        return items;
    }
    struct arena_block *block = malloc(sizeof *block);
    void *items = block && count <= SIZE_MAX / size ? obtain(count * size) : NULL;
    if (!items) {
        free(block);
        error_set(arena->error, DIFF1D_FAILED, "out of memory: could not get %.3g bytes more",
                  (double)count * (double)size);
        return NULL;
    }
    *block = (struct arena_block){arena->blocks, items, count * size, NULL};
    arena->blocks = block;
    return items;
}

void *arena_aligned(struct arena *arena, size_t bytes) {
    char *memory = arena_array(arena, bytes + 64, 1);
    return memory ? memory + (64 - (uintptr_t)memory % 64) : NULL;
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size) {
    bool full = (count & (count - 1)) == 0; // The room doubles, so it is a power of two.
    if (!full)
        return items;
    void *larger = arena_array(arena, count ? 2 * count : 1, size);
    if (larger && count)
        memcpy(larger, items, count * size);
    return larger;
}

char *arena_copy(struct arena *arena, const char *text, size_t length) {
    char *copy = arena_array(arena, length + 1, 1);
    if (copy)
        memcpy(copy, text, length);
    return copy;
}

char *arena_print(struct arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_array(arena, bytes, 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, bytes, format, arguments);
    va_end(arguments);
    return text;
}

bool arena_defer(struct arena *arena, void (*release)(void *object), void *object) {
    struct arena_block *block = malloc(sizeof *block);
    if (!block) {
        release(object);
        return out_of_memory(arena->error);
    }
    *block = (struct arena_block){arena->blocks, object, 0, release};
    arena->blocks = block;
    return true;
}

void arena_release(struct arena *arena, void *items) {
    for (struct arena_block **link = &arena->blocks; *link; link = &(*link)->next) {
        struct arena_block *block = *link;
        if (block->items == items) {
            *link = block->next;
            discard(block);
            return;
        }
    }
}

void arena_free(struct arena *arena) {
    while (arena->blocks)
        arena_release(arena, arena->blocks->items);
}

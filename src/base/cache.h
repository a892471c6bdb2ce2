// Results that are slow to make, kept in $XDG_CACHE_HOME/diff1d or ~/.cache/diff1d. The cache is
// only a help: whatever goes wrong with it counts as a miss. Beyond CACHE_BYTES, the entries that
// have gone unused the longest are removed.
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct blob {
    char *bytes; // NULL for none.
    size_t size;
};

enum { CACHE_BYTES = 128 << 20 }; // Some hundreds of kernels.

struct cache_key {
    uint64_t family; // Of related entries.
    const char *text;
};

// An entry holds its key's text and a checksum, so neither a collision nor damage can be a hit.
struct blob cache_load(struct cache_key key, struct arena *arena);
void cache_store(struct cache_key key, struct blob blob);

bool cache_has_family(uint64_t family);
bool cache_is_writable(void); // It makes the folder.

// FNV-1a, continued from `hash`. Result files hold such sums, so it may never change.
uint64_t cache_hash(uint64_t hash, const void *bytes, size_t size);

// A faster hash, which takes eight bytes at a time. Checkpoints hold such sums.
uint64_t cache_hash_words(uint64_t hash, const void *bytes, size_t size);

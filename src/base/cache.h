// Results that are slow to make, kept in $XDG_CACHE_HOME/diff1d or ~/.cache/diff1d. The cache is
// only a help: whatever goes wrong with it counts as a miss.
#pragma once

#include <stdint.h>

#include "base/arena.h"

struct blob {
    char *bytes; // NULL for none.
    size_t size;
};

// An entry holds its whole key and a checksum, so neither a collision nor damage can be a hit.
struct blob cache_load(const char *key, struct arena *arena);
void cache_store(const char *key, struct blob blob);

// FNV-1a, continued from `hash`. Result files hold such sums, so it may never change.
uint64_t cache_hash(uint64_t hash, const void *bytes, size_t size);

// A faster hash, which takes eight bytes at a time. Checkpoints hold such sums.
uint64_t cache_hash_words(uint64_t hash, const void *bytes, size_t size);

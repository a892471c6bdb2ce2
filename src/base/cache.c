#include "base/cache.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

struct header {
    uint64_t key_size, size, checksum;
};

enum { LARGEST_ENTRY = 1 << 28 };

uint64_t cache_hash(uint64_t hash, const void *bytes, size_t size) {
    hash ^= 0xCBF29CE484222325U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001B3U;
    return hash;
}

uint64_t cache_hash_words(uint64_t hash, const void *bytes, size_t size) {
    size_t whole = size - size % sizeof hash;
    for (size_t i = 0; i < whole; i += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + i, sizeof word);
        hash = (hash ^ hash >> 32 ^ word) * 0x9E3779B97F4A7C15U;
    }
    return cache_hash(hash, (const char *)bytes + whole, size - whole);
}

static bool entry_path(const char *key, const char *suffix, struct path *path) {
    const char *base = getenv("XDG_CACHE_HOME");
    const char *below = base && *base ? "" : "/.cache";
    base = *below ? getenv("HOME") : base;
    return base && *base &&
           snprintf(path->text, sizeof path->text, "%s%s/diff1d/%016llx%s", base, below,
                    (unsigned long long)cache_hash(0, key, strlen(key)),
                    suffix) < (int)sizeof path->text;
}

struct blob cache_load(const char *key, struct arena *arena) {
    struct path path;
    FILE *file = entry_path(key, "", &path) ? fopen(path.text, "rbe") : NULL;
    if (!file)
        return (struct blob){0};
    struct header header;
    char *bytes = NULL;
    if (fread(&header, sizeof header, 1, file) == 1 && header.key_size == strlen(key) &&
        header.size < LARGEST_ENTRY)
        bytes = arena_array(arena, header.size + header.key_size, 1);
    bool hit = bytes && fread(bytes, header.size + header.key_size, 1, file) == 1 &&
               memcmp(bytes + header.size, key, header.key_size) == 0 &&
               cache_hash(0, bytes, header.size) == header.checksum;
    fclose(file);
    return hit ? (struct blob){bytes, header.size} : (struct blob){0};
}

void cache_store(const char *key, struct blob blob) {
    struct path path;
    struct path temporary;
    if (!entry_path(key, "", &path) || !entry_path(key, ".XXXXXX", &temporary) ||
        !make_folders(path_folder(path.text).text))
        return;
    int file = mkstemp(temporary.text);
    if (file < 0)
        return;
    struct header header = {strlen(key), blob.size, cache_hash(0, blob.bytes, blob.size)};
    bool whole = write(file, &header, sizeof header) == sizeof header &&
                 write(file, blob.bytes, blob.size) == (ssize_t)blob.size &&
                 write(file, key, header.key_size) == (ssize_t)header.key_size;
    if (close(file) != 0 || !whole || rename(temporary.text, path.text) != 0)
        unlink(temporary.text);
}

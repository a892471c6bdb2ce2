#include "base/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

struct header {
    uint64_t key_size, size, checksum;
};

// An entry's name is two numbers of so many hexadecimal digits: its family, and its text's hash.
enum { DIGITS = 16 };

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

static bool path_in_cache(const char *name, struct path *path) {
    const char *base = getenv("XDG_CACHE_HOME");
    const char *below = base && *base ? "" : "/.cache";
    base = *below ? getenv("HOME") : base;
    return base && *base &&
           snprintf(path->text, sizeof path->text, "%s%s/diff1d/%s", base, below, name) <
               (int)sizeof path->text;
}

static bool entry_path(struct cache_key key, const char *suffix, struct path *path) {
    char name[4 * DIGITS];
    snprintf(name, sizeof name, "%016llx%016llx%s", (unsigned long long)key.family,
             (unsigned long long)cache_hash(0, key.text, strlen(key.text)), suffix);
    return path_in_cache(name, path);
}

static DIR *open_folder(void) {
    struct path folder;
    return path_in_cache("", &folder) ? opendir(folder.text) : NULL;
}

struct blob cache_load(struct cache_key key, struct arena *arena) {
    struct path path;
    FILE *file = entry_path(key, "", &path) ? fopen(path.text, "rbe") : NULL;
    if (!file)
        return (struct blob){0};
    struct header header;
    char *bytes = NULL;
    if (fread(&header, sizeof header, 1, file) == 1 && header.key_size == strlen(key.text) &&
        header.size < CACHE_BYTES)
        bytes = arena_array(arena, header.size + header.key_size, 1);
    bool hit = bytes && fread(bytes, header.size + header.key_size, 1, file) == 1 &&
               memcmp(bytes + header.size, key.text, header.key_size) == 0 &&
               cache_hash(0, bytes, header.size) == header.checksum;
    futimens(fileno(file), NULL); // Marks it as used.
    fclose(file);
    return hit ? (struct blob){bytes, header.size} : (struct blob){0};
}

bool cache_has_family(uint64_t family) {
    char prefix[DIGITS + 1];
    snprintf(prefix, sizeof prefix, "%016llx", (unsigned long long)family);
    DIR *folder = open_folder();
    const struct dirent *entry = NULL;
    while (folder && (entry = readdir(folder)) && strncmp(entry->d_name, prefix, DIGITS) != 0)
        continue;
    bool found = entry != NULL;
    if (folder)
        closedir(folder);
    return found;
}

bool cache_is_writable(void) {
    struct path folder;
    return path_in_cache(".", &folder) && make_folders(path_folder(folder.text).text) &&
           access(folder.text, W_OK) == 0;
}

// Removes the entry that has gone unused the longest, if the cache is too large. A file that the
// cache has not named is left alone.
static bool remove_oldest(DIR *folder) {
    char oldest[NAME_MAX + 1] = "";
    time_t oldest_use = 0;
    int64_t bytes = 0;
    struct stat status;
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strspn(entry->d_name, "0123456789abcdef") < DIGITS ||
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        bytes += status.st_size;
        if (*oldest && status.st_mtime >= oldest_use)
            continue;
        oldest_use = status.st_mtime;
        snprintf(oldest, sizeof oldest, "%s", entry->d_name);
    }
    return bytes > CACHE_BYTES && unlinkat(dirfd(folder), oldest, 0) == 0;
}

void cache_store(struct cache_key key, struct blob blob) {
    struct path path;
    struct path temporary;
    if (!entry_path(key, "", &path) || !entry_path(key, ".XXXXXX", &temporary) ||
        !cache_is_writable())
        return;
    int file = mkstemp(temporary.text);
    if (file < 0)
        return;
    struct header header = {strlen(key.text), blob.size, cache_hash(0, blob.bytes, blob.size)};
    bool whole = write(file, &header, sizeof header) == sizeof header &&
                 write(file, blob.bytes, blob.size) == (ssize_t)blob.size &&
                 write(file, key.text, header.key_size) == (ssize_t)header.key_size;
    if (close(file) != 0 || !whole || rename(temporary.text, path.text) != 0)
        unlink(temporary.text);

    DIR *folder = open_folder();
    while (folder && remove_oldest(folder))
        continue;
    if (folder)
        closedir(folder);
}

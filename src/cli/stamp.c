#include "cli/stamp.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/cache.h"
#include "base/files.h"

static const char ATTRIBUTE[] = "user.diff1d";

struct stamp {
    char text[64];
};

static bool stamp_of_contents(FILE *file, const char *kind, struct stamp *stamp) {
    enum { BLOCK_BYTES = 1 << 16 }; // The checksum depends on it, so older stamps do too.
    char block[BLOCK_BYTES];
    uint64_t hash = 0;
    for (size_t size = 0; !feof(file) && !ferror(file); hash = cache_hash(hash, block, size))
        size = fread(block, 1, sizeof block, file);
    snprintf(stamp->text, sizeof stamp->text, "%s %016llx", kind, (unsigned long long)hash);
    return !ferror(file);
}

static int open_hidden_file(const char *path, int flags) {
    struct path target = path_followed(path);
    struct path hidden;
    int length = snprintf(hidden.text, sizeof hidden.text, "%s/.%s.diff1d",
                          path_folder(target.text).text, path_name(target.text));
    return length < (int)sizeof hidden.text
               ? open(hidden.text, flags | O_NOFOLLOW | O_CLOEXEC, 0666)
               : -1;
}

void stamp_put(const char *written, const char *path, const char *kind) {
    struct stamp stamp;
    FILE *file = fopen(written, "rbe");
    if (!file)
        return;
    if (stamp_of_contents(file, kind, &stamp) &&
        fsetxattr(fileno(file), ATTRIBUTE, stamp.text, strlen(stamp.text), 0) != 0) {
        int hidden = open_hidden_file(path, O_WRONLY | O_CREAT | O_TRUNC);
        if (hidden >= 0) {
            dprintf(hidden, "%s", stamp.text);
            close(hidden);
        }
    }
    fclose(file);
}

bool stamp_matches(const char *path, const char *kind) {
    struct stamp found = {""};
    struct stamp expected;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    ssize_t length = fgetxattr(fileno(file), ATTRIBUTE, found.text, sizeof found.text - 1);
    int hidden = length < 0 ? open_hidden_file(path, O_RDONLY) : -1;
    if (hidden >= 0) {
        length = read(hidden, found.text, sizeof found.text - 1);
        close(hidden);
    }
    bool matches = length > 0 && stamp_of_contents(file, kind, &expected) &&
                   strcmp(found.text, expected.text) == 0;
    fclose(file);
    return matches;
}

#include "base/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct path path_folder(const char *path) {
    struct path folder = {"."};
    const char *slash = strrchr(path, '/');
    if (slash)
        snprintf(folder.text, sizeof folder.text, "%.*s", slash == path ? 1 : (int)(slash - path),
                 path);
    return folder;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct path path_followed(const char *path) {
    struct stat status;
    struct path followed;
    if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode) || !realpath(path, followed.text))
        snprintf(followed.text, sizeof followed.text, "%s", path);
    return followed;
}

bool path_exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

bool paths_same_file(const char *a, const char *b) {
    struct stat one;
    struct stat other;
    return stat(a, &one) == 0 && stat(b, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

bool path_ends_with(const char *path, const char *suffix) {
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcmp(path + length - strlen(suffix), suffix) == 0;
}

bool make_folders(const char *folder) {
    struct path partial;
    snprintf(partial.text, sizeof partial.text, "%s/", folder);
    for (char *slash = strchr(partial.text + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (!path_exists(partial.text) && mkdir(partial.text, 0777) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return true;
}

struct path path_absolute_folder(const char *path) {
    struct path folder = path_folder(path);
    struct path absolute;
    return realpath(folder.text, absolute.text) ? absolute : folder;
}

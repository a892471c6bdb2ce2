// Small things about paths and folders.
#pragma once

#include <limits.h>

#include "base/error.h"

struct path {
    char text[PATH_MAX];
};

// The folder that a path lies in; "." for a bare name.
struct path path_folder(const char *path);

// What a symbolic link leads to. Any other path is returned as it is.
struct path path_followed(const char *path);

const char *path_name(const char *path);
bool path_exists(const char *path);
bool paths_same_file(const char *a, const char *b);
bool path_ends_with(const char *path, const char *suffix);

// Makes a folder and its parents. On failure errno says why.
bool make_folders(const char *folder);

// The folder that holds a path, from the root if it exists.
struct path path_absolute_folder(const char *path);

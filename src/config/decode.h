// Reads text files as editors and spreadsheets save them.
#pragma once

#include "base/arena.h"

// The file as UTF-8 with plain newlines and spaces, from UTF-8, UTF-16 or Windows-1252, with or
// without a byte-order mark. Refuses one that is missing, binary or larger than `most_bytes`.
// `role` says what the file is, for messages.
char *decode_file(const char *path, const char *role, size_t most_bytes, struct arena *arena);
char *decode_bytes(const char *bytes, size_t size, const char *path, struct arena *arena);

// Cuts the next line off *text, in place; NULL when there is none left.
char *next_line(char **text);

// Cuts white space off both ends, in place.
char *trim(char *text);

// A stamp says that diff1d wrote a file, as what kind of output, and with what checksum. It lies
// outside the contents, so that a CSV file stays plain: in an extended attribute, or on a file
// system that has none, in the hidden file .NAME.diff1d.
#pragma once

#include <stdbool.h>

// Stamps the file `written`, which has the name `path` or is about to get it. A failure is no
// error: the file is then only harder to replace.
void stamp_put(const char *written, const char *path, const char *kind);

// False too if the file has changed since it was stamped.
bool stamp_matches(const char *path, const char *kind);

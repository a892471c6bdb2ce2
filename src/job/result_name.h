// Which files a result may take the place of.
#pragma once

#include "config/document.h"
#include "output/lock.h"

// As lock_name(), for the result of a document that has been read. Even with --force it refuses
// the name of another format, and that of the config, a table or data. It allows initial.file,
// which is often the last result of the same config.
bool name_new_result(struct lock *lock, const char *path, const struct document *document,
                     struct arena *arena);

// Whether something is there that cannot be read as a result.
bool is_other_than_result(const char *path);

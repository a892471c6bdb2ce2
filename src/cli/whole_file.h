// A file that takes its name only once it is whole, so that a failure leaves any old one as it was.
#pragma once

#include <stdio.h>

#include "base/arena.h"

struct whole_file {
    const char *path, *temporary;
    FILE *stream;
};

bool whole_file_open(struct whole_file *file, const char *path, struct arena *arena);

// Gives the file its name, unless there is an error already. Then it is removed.
bool whole_file_close(struct whole_file *file, struct error *error);

// The file that `export` or `plot` makes of a result. It takes its name only once it is whole, so a
// failure leaves any old one as it was.
//
// Without --force it replaces only a file that is empty, or is an unchanged output of the same
// command and no input of the result. No header can tell an export from measurements, so an output
// is known by its stamp (stamp.h), or else by making it again from the result.
#pragma once

#include <stdio.h>

#include "driver/view.h"

struct whole_file {
    const char *path;
    const char *kind; // "export" or "picture".
    bool force;
    // Writes what the result would give in a file that began with this line. It may fail.
    void (*remake)(void *context, const char *first_line, FILE *stream);
    void *context;

    // Set on opening.
    FILE *stream;
    const char *temporary; // NULL if the file is written in place.
    bool takes_stamp;
};

bool whole_file_open(struct whole_file *file, struct view *view);

// Gives the file its name, unless there is an error already. Then it is removed.
bool whole_file_close(struct whole_file *file, struct error *error);

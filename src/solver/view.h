// A result, finished or not, opened only to be read. It takes no lock, so its run may go on.
#pragma once

#include "solver/job.h"

// Its config, read again, says what the file holds; `saved.rows` of the rows are whole.
struct view {
    struct error error;
    struct arena arena;
    struct saved saved;
    struct problem problem;
    struct result result;
    hid_t x;
};

// Holds HDF5's lock until view_close(), which must follow even on failure.
bool view_open(struct view *view, const char *path);
void view_close(struct view *view);

// As h5_read_spaced(), with the view's error.
bool view_read(struct view *view, hid_t dataset, struct slab slab, int64_t spacing, double *values);

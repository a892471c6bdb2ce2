// A result, finished or not, opened only to be read. It takes no lock, so its run may go on.
#pragma once

#include "config/config.h"
#include "output/saved.h"

// Its config, read again, says what the file holds; `saved.rows` of the rows are complete.
struct view {
    struct error error;
    struct arena arena;
    struct saved saved;
    struct config config;
    struct system first; // Member 0, only bound.
    struct result result;
};

// Holds HDF5's lock until view_close(), which must follow even on failure.
bool view_open(struct view *view, const char *path);
void view_close(struct view *view);

// As result_read() of doubles, with the view's error.
bool view_read(struct view *view, int id, struct block block, int64_t spacing, double *values);

// Binds member 0 of a saved run's config, and lists the datasets of its file.
bool view_describe(const struct saved *saved, const struct config *config, struct system *first,
                   struct datasets *datasets, struct arena *arena);

// Sinks that keep results in memory, as doubles.
#pragma once

#include "output/sink.h"

struct memory_sink {
    struct sink sink;
    struct datasets datasets; // With the rows that it keeps.
    double **arrays;          // By id; NULL for a dataset that is not public.
};

// If the run has more rows than `datasets` says, later ones overwrite earlier ones. Rows that have
// not been written hold NaN.
bool memory_sink_open(struct memory_sink *memory, const struct datasets *datasets,
                      struct arena *arena);

// Gives it room for so many rows, and keeps those that it has.
bool memory_sink_resize(struct memory_sink *memory, int64_t rows, struct arena *arena);

// False if there is no such dataset.
bool memory_sink_get(const struct memory_sink *memory, const char *name, diff1d_array *array);

// Of a dataset that the sink holds.
diff1d_array memory_sink_array(const struct memory_sink *memory, int id);

// Passes everything on to another sink, and shows each row to a program's handler.
struct callback_sink {
    struct sink sink;
    struct sink *next;
    struct memory_sink row;
    diff1d_snapshot_handler *handler;
    void *context;
};

// Set `next`, `handler` and `context` first. `next` must have been given sink_begin() already.
bool callback_sink_open(struct callback_sink *callback, const struct model *model,
                        const struct system *first, struct arena *arena);

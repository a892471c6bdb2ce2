// Where a run's results go: an HDF5 file (result.h), memory or a callback (memory.h), or another
// rank (remote.h).
//
// A row counts once its time is written, and that is written last. A sink that outlives the process
// makes the rest of the row durable first, so that it is valid at every moment.
#pragma once

#include "output/datasets.h"

typedef double value_source(const void *context, int64_t row, int64_t member, int64_t entry);

// Some rows, and what gives their times.
struct timed_rows {
    struct span rows;
    value_source *time_of;
    const void *context;
};

struct sink {
    const struct datasets *datasets;
    bool is_immediate; // Writing is so quick that it needs no thread of its own.

    // The values are floats or doubles. The block has one item on any axis that the dataset lacks.
    bool (*write)(struct sink *sink, int id, struct block block, int value_bytes,
                  const void *values, struct error *error);

    // NULL unless the sink keeps its rows. Gives back values that were written, as doubles.
    bool (*read)(const struct sink *sink, int id, struct block block, double *values,
                 struct error *error);

    // May be NULL. Makes all writes durable. It is called before and after writing the rows' times.
    bool (*sync)(struct sink *sink, struct timed_rows rows, bool after_times, struct error *error);
    // May be NULL. The solver's thread calls it once a row is written. False stops the run.
    bool (*inspect)(struct sink *sink, double time);
};

// Writes a block whose values a function gives, in bounded memory.
bool sink_generate(struct sink *sink, int id, struct block block, value_source *source,
                   const void *context, int threads, struct error *error);

// Writes the datasets that are known before the run. `first` is the system of member 0.
bool sink_begin(struct sink *sink, const struct model *model, const struct system *first,
                struct error *error);

// Makes rows count.
bool sink_commit(struct sink *sink, struct timed_rows rows, struct error *error);

// A checksum of each row of a result, with the events up to it, so that `resume` can trust the last
// row.
//
// It is a sum over the values, each weighted by its place, so the pieces of a row may be written in
// any order. Files hold these sums, so their recipe may never change.
#pragma once

#include "output/h5.h"
#include "output/sink.h"

#define ROW_CHECKSUMS_DATASET "restart/row_checksum"

struct row_checksums {
    hid_t dataset;    // Not positive in a file of release 1.0, which has none.
    struct span rows; // Those that have been begun, and not yet stored.
    uint64_t *sums;   // One for each of them.
};

// Makes room for the rows before `end`.
bool row_checksums_reserve(struct row_checksums *checksums, int64_t end, struct error *error);

// Takes each block as it is written to the sink. There must be room for its rows.
void row_checksums_add(struct row_checksums *checksums, const struct datasets *datasets, int id,
                       struct block block, int value_bytes, const void *values);

// Writes the sums of the next rows, which are complete. On failure without an error set,
// h5_reason() says why.
bool row_checksums_store(struct row_checksums *checksums, const struct sink *sink,
                         struct timed_rows rows, struct error *error);

// Whether a row, whose time is given, and the events are still as they were written. A row without
// a checksum passes.
bool row_checksums_match(const struct row_checksums *checksums, const struct sink *sink,
                         int64_t row, double time, struct error *error);

// Takes that of a row away if the file has later events, which a resumed run will write again.
bool row_checksums_retire(const struct row_checksums *checksums, const struct sink *sink,
                          int64_t row, double time, struct error *error);

void row_checksums_close(struct row_checksums *checksums);

// Reads back what an earlier run left in its result.
#pragma once

#include "output/checkpoints.h"
#include "output/result.h"

struct saved {
    const char *path;
    struct provenance provenance;
    struct contents contents;
    struct saved_inputs inputs;
    const char *checksum;    // Of the inputs; see inputs_checksum.h. NULL in a file of release 1.0.
    struct span checkpoints; // Their bytes in the file; empty if it has no room for any.
    double solve_seconds;
    int64_t rows;     // Those that are complete.
    int64_t capacity; // The rows that it has room for.
    double *times;
    bool is_copy; // Another program has saved it again, without its groups. It can only be viewed.
};

// Refuses a file that is foreign, damaged, or of a newer format.
bool saved_read(struct saved *saved, const char *path, struct arena *arena);

bool saved_refuse_copy(const struct saved *saved, struct error *error);

// For each member in turn: those up to `end`, and otherwise infinity. NULL on failure.
const double *saved_event_times(const struct saved *saved, const struct model *model, double end,
                                struct arena *arena);

enum { MEMBERS_AT_ONCE = 8192 };

// These read the last complete row, from the file opened as a result. A dataset that is absent
// gives 0. saved_status() takes at most MEMBERS_AT_ONCE members.
bool saved_last_row(const struct saved *saved, const struct result *result, int id,
                    struct span members, struct span entries, int value_bytes, void *values,
                    struct error *error);
bool saved_status(const struct saved *saved, const struct result *result, struct span members,
                  double *statuses, struct error *error);

// Refuses a file whose last complete row, or whose events, do not match their checksum.
bool saved_check_last_row(const struct saved *saved, const struct datasets *datasets,
                          struct arena *arena);

// Before events are written into the file again; see row_checksums_retire().
bool saved_retire_checksum(const struct saved *saved, const struct result *result,
                           struct arena *arena);

// Sets the error that the last row is damaged, and returns false.
bool saved_refuse_last_row(const struct saved *saved, struct error *error);

// Copies one dataset to a sink, as far as the complete rows go. So a later event becomes NaN.
bool saved_copy_dataset(const struct saved *saved, const struct result *from, struct sink *to,
                        int id, struct arena *arena);

// Copies the complete rows into a new result of the same problem, and commits them. They get new
// checksums, which would hide damage, so call saved_check_last_row() first.
bool saved_copy(const struct saved *saved, struct result *result, struct arena *arena);

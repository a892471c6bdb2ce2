// Reads back what an earlier run left in its result.
#pragma once

#include "model/readings.h"
#include "output/result.h"

struct saved {
    const char *path;
    struct credits credits;
    double whole_step, solve_seconds;
    int64_t rows;         // Those that are whole.
    int64_t capacity;     // Rows that it has room for.
    double *times;        // Of those rows.
    struct forest tables; // The run's tables, and no formulas.
    struct ensemble ensemble;
};

// Refuses a file that is foreign, damaged, or of a newer format.
bool saved_read(struct saved *saved, const char *path, struct arena *arena);

enum { MEMBERS_AT_ONCE = 8192 };

// These read the last whole row, from the file opened as a result. `members` is empty for a single
// run, and for the status at most MEMBERS_AT_ONCE. A reading that is not stored is 0.
bool saved_field(const struct saved *saved, const struct result *result, struct span members,
                 struct span points, void *values);
bool saved_reading(const struct saved *saved, const struct result *result, struct span members,
                   int reading, double *values);
bool saved_status(const struct saved *saved, const struct result *result, struct span members,
                  double *statuses);

// Copies the whole rows into a new result of the same problem, and commits them at their old times.
bool saved_copy(const struct saved *saved, struct result *result, struct error *error);

// Rows before the first whose time is not finite. Call it between h5_enter() and h5_leave().
int64_t saved_whole_rows(hid_t file);

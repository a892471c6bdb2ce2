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
};

// Refuses a file that is foreign, damaged, or of a newer format.
bool saved_read(struct saved *saved, const char *path, struct arena *arena);

// The last whole row: makes the problem's field from it, and gives all its readings.
bool saved_restore(const struct saved *saved, const struct result *result, struct problem *problem,
                   double readings[READING_PROBES]);

// Rows before the first whose time is not finite. Call it between h5_enter() and h5_leave().
int64_t saved_whole_rows(hid_t file);

// Reads a dataset of any size in blocks, and takes a sweep's quantiles on the way.
#pragma once

#include "driver/view.h"
#include "plot/figure.h"

// Values at some entries of one row. A single run has only MEDIAN. NaN if all members have failed.
struct strip {
    int64_t row;
    struct span entries;
    const double *values[QUANTILE_COUNT];
};

enum { ALL_MEMBERS = -1 };

struct scanner {
    struct view *view;
    int64_t member; // If it is not ALL_MEMBERS, that one is read as a single run.
    double *block, *sample, *quantiles;
    int64_t fewest_members; // That any quantile has been taken over.
};

bool scanner_open(struct scanner *scanner, struct view *view, int64_t member);

// The most entries of a row that one strip may have, for a dataset of so many.
int64_t scan_width(const struct scanner *scanner, int64_t columns);

// Gives these entries of every complete row to `take`, in order.
bool scan_rows(struct scanner *scanner, int id, int64_t columns, struct span entries,
               void (*take)(void *context, const struct strip *strip), void *context);
bool scan_some_rows(struct scanner *scanner, int id, int64_t columns, struct span rows,
                    struct span entries, void (*take)(void *context, const struct strip *strip),
                    void *context);

// Of those entries at a row; their medians, if the sweep moves the grid. It must not be called on a
// scanner that is giving rows.
bool scan_positions(struct scanner *scanner, int64_t row, struct span entries, double *x);

// All that some members of a sweep store for some rows, in one block of memory, laid out as the
// file's datasets are.
#pragma once

#include "output/result.h"

struct parcel {
    const struct problem *problem;
    struct span rows, members;
    char *bytes;
};

size_t parcel_bytes(const struct parcel *parcel);

// Rows and members are numbered as in the file.
double *parcel_reading(const struct parcel *parcel, int reading, int64_t row, int64_t member);
double *parcel_status(const struct parcel *parcel, int64_t member);
void *parcel_u(const struct parcel *parcel, int64_t row, int64_t member);
void *parcel_state(const struct parcel *parcel, int64_t row, int64_t member);

// NULL unless the sweep moves the grid, and the parcel has the first row.
double *parcel_positions(const struct parcel *parcel, int64_t member);

bool parcel_write(const struct parcel *parcel, struct result *result, struct error *error);

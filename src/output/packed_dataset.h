// Reads numbers from a dataset of any HDF5 or netCDF-4 file, unpacked as the CF conventions say.
#pragma once

#include "output/h5.h"

struct packed_dataset {
    hid_t dataset;
    int64_t row; // Negative for a dataset of one dimension.
    double scale_factor, add_offset;
    double fills[2]; // The stored values that stand for a missing one, or NaN.
};

// Call these between h5_enter() and h5_leave(). The dataset needs h5_close(), and may be invalid.
struct packed_dataset packed_open(hid_t file, const char *name);

// A missing value becomes NaN.
bool packed_read(const struct packed_dataset *packed, int64_t first, int64_t count, double *values);

// An initial field from any HDF5 file, or from numbers that a program gave in its place.
#pragma once

#include "discretize/initial.h"
#include "output/h5.h"

struct initial_file {
    struct initial_source source;
    const struct model *model;
    const char *name; // Of the dataset.
    struct error *error;
    hid_t file, dataset;
    int64_t row;          // Negative for a dataset of one dimension.
    const double *values; // If they have all been read.
};

// Opens a field's dataset in the model's initial.file, which must have so many values. Of a dataset
// with rows it takes the last, and of an unfinished result the last that is complete. A sweep's
// members share the values, so for a sweep it reads them all now. Call initial_file_close()
// afterwards, even on failure.
bool initial_file_open(struct initial_file *initial, const struct model *model, int field,
                       int64_t values, struct arena *arena);
void initial_file_close(struct initial_file *initial);

// An initial field from any HDF5 file, or from numbers that a program gave in its place.
#pragma once

#include "discretize/remap.h"
#include "output/packed_dataset.h"

struct initial_file {
    struct initial_source source;
    const struct model *model;
    const char *name; // Of the dataset.
    struct arena *arena;
    hid_t file;
    struct packed_dataset u, x;
    int64_t count;        // Of the file's values.
    const double *values; // If they have all been read.
    bool has_positions;   // The file has an x for each value.
    struct remap remap;   // If those are not the mesh's.
};

// Opens a field's dataset in the model's initial.file. Of a dataset with rows it takes the last,
// and of an unfinished result the last that is complete. If the file has positions that are not the
// mesh's, the field is carried over by position. Otherwise it must have a value for each stored
// point. A sweep's members share the values, so for a sweep it reads them all now. Call
// initial_file_close() afterwards, even on failure.
bool initial_file_open(struct initial_file *initial, const struct model *model, int field,
                       const struct mesh *mesh, struct arena *arena);

// The same row with its positions, for a grid that is still to be chosen. It lives in the arena.
bool initial_file_profile(const struct model *model, int field, struct arena *arena,
                          struct profile *profile);

void initial_file_close(struct initial_file *initial);

// The few calls to HDF5 that diff1d makes. Not every build of HDF5 is thread-safe, so all calls are
// made between h5_enter() and h5_leave(): the one lock, and the one global state, of the library.
#pragma once

#include <hdf5.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/span.h"

// These also silence HDF5's own error printing, and restore it. They nest.
void h5_enter(void);
void h5_leave(void);

// Why the last call failed, in a few words.
const char *h5_reason(void);

// Closes an object of any kind; ignores an id that is not positive.
void h5_close(hid_t object);

// For opening and creating: no file locks, so that readers get in, and no buffering of data.
hid_t h5_access(void);

// Opens a file of any HDF5 version.
hid_t h5_open_to_read(const char *path);

// For a file or a group. It records the order of its links, without which netCDF cannot add to it.
hid_t h5_creation(hid_t kind);
hid_t h5_create_group(hid_t parent, const char *name);

hid_t h5_number_type(int bytes);

// Creates the attribute, or rewrites it in place. A string is fixed-length UTF-8 of `room` bytes,
// or of its own length if that is 0.
bool h5_put_string(hid_t object, const char *name, const char *text, size_t room);
bool h5_put_number(hid_t object, const char *name, hid_t stored_type, double value);

// NULL or NaN if there is no such attribute.
char *h5_get_string(hid_t object, const char *name, struct arena *arena);
double h5_get_number(hid_t object, const char *name);

// Part of a dataset: along each axis span_size() items, `strides` apart, from the span's first.
struct hyperslab {
    int rank;
    struct span axes[3];
    int64_t strides[3];
};

static inline struct hyperslab h5_range(int64_t first, int64_t count) {
    return (struct hyperslab){1, {{first, first + count}}, {1}};
}

bool h5_write(hid_t dataset, struct hyperslab slab, int value_bytes, const void *values);
bool h5_read(hid_t dataset, struct hyperslab slab, int value_bytes, void *values);

// The rank, or -1. Missing dimensions count as 1.
int h5_shape(hid_t dataset, int64_t shape[3]);

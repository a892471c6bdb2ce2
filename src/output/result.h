// The HDF5 file as a sink; docs/output.md describes the format.
//
// Every dataset is contiguous and has its full size, and all metadata is on disk, before the first
// step. From then on only raw data changes, in the order that sink.h gives, so the file is valid at
// every moment.
#pragma once

#include "output/fit_group.h"
#include "output/lock.h"
#include "output/row_checksums.h"

enum { FORMAT_VERSION = 1 };

// What a file says about the run that made it.
struct provenance {
    const char *config;
    const char *first_config; // Before any extension. It defines the spacing of snapshots.
    const char *method, *device;
    double unit_step;
    double estimated_error; // NaN if there is no estimate.
    bool streamed;
    bool replaces;                 // The run may replace a finished file of its name.
    const struct fit_outcome *fit; // That gave the run its parameters, or NULL.
};

struct result {
    struct sink sink;
    struct datasets datasets; // With the rows that this file has room for.
    const char *name;         // For messages.
    struct lock *lock;        // If set, the file takes its .part name with the next commit.
    hid_t file;
    hid_t *handles; // By id; 0 for a dataset that is absent.
    struct row_checksums checksums;
    int descriptor;
    int64_t u_offset;        // In the file.
    int64_t unflushed_bytes; // Written since the kernel was last asked to start writing back.
    bool troubled;           // A write or a sync has failed.
};

double result_bytes(const struct datasets *datasets, const struct model *model);

// Both need result_close() afterwards, even when they fail. result_create() makes the file under
// the lock's temporary name, and calls sink_begin(). result_open() refuses a file that lacks one of
// the datasets.
bool result_create(struct result *result, const struct datasets *datasets,
                   const struct model *model, const struct system *first,
                   const struct provenance *provenance, const struct lock *lock,
                   struct arena *arena);
bool result_open(struct result *result, const struct datasets *datasets, const char *path,
                 bool writable, struct arena *arena);

// Takes members that lie `spacing` apart. On failure h5_reason() says why.
bool result_read(const struct result *result, int id, struct block block, int64_t spacing,
                 int value_bytes, void *values);

// The rows before the first whose time is not finite. Call it between h5_enter() and h5_leave().
int64_t result_whole_rows(hid_t file);

// Writes the attributes that can change during a run. The second call rewrites them in place.
bool result_write_outcome(struct result *result, const struct provenance *provenance,
                          double solve_seconds, struct error *error);
bool result_sync(struct result *result, struct error *error);
void result_close(struct result *result);

// For layout.c. result_fail() fails with the reason for HDF5's last failure.
bool result_fail(struct result *result, struct error *error);
bool result_attach(struct result *result, struct arena *arena);

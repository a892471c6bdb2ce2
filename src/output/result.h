// A result file that is being written; docs/output.md describes the format.
//
// Every dataset is contiguous and has its full size, and all metadata is on disk, before the first
// step. From then on only raw data changes. A row counts once its time is written, which happens
// after the rest of it has been synced, so the file is valid at every moment.
#pragma once

#include "model/problem.h"
#include "output/h5.h"

enum { FORMAT_VERSION = 1 };

// What a file says about the run that made it.
struct credits {
    const char *config;
    const char *first_config; // Before any extension; it defines the spacing of snapshots.
    const char *device;
    bool streamed;
    bool replaces; // The run may replace a finished file of its name.
};

// A result's datasets that have a row per time, open for reading or writing.
struct result {
    const struct problem *problem;
    const char *name; // For messages.
    hid_t file, time, u, state;
    hid_t status, position; // Of a sweep.
    hid_t *readings;        // One for each of readings_count(); 0 for those not stored.
    int descriptor;
    int64_t rows;
    int64_t u_offset;   // In the file.
    int64_t idle_bytes; // Written since the disk was last set going.
    bool troubled;      // A write or a sync has failed.
};

double result_bytes(const struct problem *problem, int64_t rows);

// Both need result_close() afterwards, even when they fail.
bool result_create(struct result *result, const struct problem *problem,
                   const struct credits *credits, int64_t rows, const char *path, const char *name);
bool result_open(struct result *result, const struct problem *problem, const char *path,
                 bool writable);

// These may be called on another thread, one at a time.
bool result_write(struct result *result, hid_t dataset, struct slab slab, int value_bytes,
                  const void *values, struct error *error);
bool result_write_piece(struct result *result, int64_t first_row, const struct piece *piece,
                        struct error *error);
bool result_write_reading(struct result *result, int reading, int64_t first_row, int64_t rows,
                          const double *values, struct error *error);

// Call it after writing, with the number of values at the start of /u that are final.
void result_urge_disk(struct result *result, int64_t written_bytes, int64_t values);

// Makes rows count: syncs them, then writes and syncs their times, which are the schedule's unless
// `given` has them, from row 0 on.
bool result_commit(struct result *result, int64_t first_row, int64_t end_row, const double *given,
                   struct error *error);

// Rewrites, in place, the attributes that are known only once the run has ended.
bool result_sign(struct result *result, const struct credits *credits, double solve_seconds,
                 struct error *error);
bool result_sync(struct result *result, struct error *error);
void result_close(struct result *result);

// For result_create(): fails with the reason of HDF5's last failure.
bool result_fail(struct result *result, struct error *error);
bool result_attach(struct result *result, const char *path);

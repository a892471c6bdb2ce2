// What the back ends that keep the field in host memory share: measuring it and holding snapshots.
#pragma once

#include "backend/backend.h"

struct host_backend {
    struct backend backend;
    void *field; // Where w is now.
    struct tally tallies[2];
    double busy_seconds;
    void *rows, *measurements; // One of each per slot.
};

// `size` is that of the struct that begins with the host_backend. It lives in the problem's arena.
struct host_backend *host_create(struct problem *problem, size_t size,
                                 const struct backend_operations *operations);

double host_snapshot_bytes(const struct problem *problem);

bool host_capture(struct backend *backend, int slot);
bool host_deliver(struct backend *backend, int slot, int rows, const struct sink *sink,
                  struct error *error);
double host_settle(struct backend *backend);
void host_destroy(struct backend *backend);

#define HOST_OPERATIONS(advance) {advance, host_capture, host_deliver, host_settle, host_destroy}

// An array like the field, with its pages in place.
void *host_field_array(const struct problem *problem);

struct summary host_summarise(const struct problem *problem, const void *field);

// A segment's entries `part`, as stored values.
void host_gather(const struct problem *problem, const void *field, const struct segment *segment,
                 struct span part, void *values);

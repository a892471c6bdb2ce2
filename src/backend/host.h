// What the back ends that keep the field in host memory share: measuring it and holding snapshots.
#pragma once

#include "backend/backend.h"

struct host_backend {
    struct backend backend;
    void *fields[FIELD_COUNT]; // Where they are now.
    struct tally tallies[2];
    double busy_seconds;
    void *rows, *measurements; // One of each per slot.
};

// `size` is that of the struct that begins with the host_backend. It lives in the problem's arena.
struct host_backend *host_create(struct problem *problem, size_t size,
                                 const struct backend_operations *operations);

enum { IMPLICIT_ARRAYS = 20 };

bool host_capture(struct backend *backend, int slot);
bool host_deliver(struct backend *backend, int slot, int rows, const struct sink *sink,
                  struct error *error);
bool host_copy(struct backend *backend, enum field field, struct span points, void *values,
               bool in);
double host_settle(struct backend *backend);
void host_destroy(struct backend *backend);

#define HOST_OPERATIONS(advance)                                                                   \
    {advance, host_capture, host_deliver, host_copy, host_settle, host_destroy}

// An array like the field, with its pages in place.
void *host_field_array(const struct problem *problem);

void field_copy(const struct problem *problem, void *field, struct span points, void *values,
                bool in);

// Of the problem's own points.
struct summary host_summarise(const struct problem *problem, const void *field);

// Sets the summary, the watched values and the inflows, and clears the tallies.
void host_measure(const struct problem *problem, const void *field, struct tally tallies[2],
                  struct measurement *measurement);

// A row's entries `part`, as stored values.
void host_gather_row(const struct problem *problem, const void *field, struct span part,
                     void *values);

// A segment's entries `part`, as stored values.
void host_gather(const struct problem *problem, const void *field, const struct segment *segment,
                 struct span part, void *values);

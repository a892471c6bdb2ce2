// Which points a snapshot stores, and which it samples for the boundary fluxes and the probes.
#pragma once

#include "discretize/mesh.h"
#include "model/options.h"
#include "numerics/integrate/report.h"
#include "numerics/reductions.h"

struct probe {
    double x;        // The nearest in the body, as that is at the start.
    double stated_x; // The same, unless an end moves.
    int front;       // As in struct probe_definition.
    const struct layer *layer;
    int64_t first_node; // Its series follow from the three nodes that begin here.
    struct probe_weights weights;
};

// A stencil's samples are each boundary's point and its neighbour, and then three nodes for each
// probe. Implicit steps find the series themselves, and need no zones or slices; see report.h.
enum { BOUNDARY_SAMPLES = 2, PROBE_SAMPLES = 3 };

struct sampling {
    struct probe *probes;
    int probe_count, series_count;
    int64_t *samples;
    int sample_count;
    struct zone *zones;
    int zone_count;
    struct report_contents contents;
    size_t reductions_bytes; // Of one member at one row, with the samples; or of its report.

    int64_t stride;
    int64_t positions;           // The entries of /x.
    int64_t sizes[STORED_COUNT]; // The entries of a stored row; 0 if it is not stored.
    int value_bytes;
    bool holds_field; // A row holds the whole field, in full precision.
    struct slice *slices;
    int slice_count;
};

// The most that any member with this mesh's layers can have.
static inline int max_zones(const struct mesh *mesh) {
    return mesh->layer_count + 1;
}

static inline int max_slices(const struct mesh *mesh) {
    return mesh->layer_count + 2;
}

// Set the probes' x first.
bool sampling_plan(struct sampling *sampling, const struct mesh *mesh, const struct model *model,
                   const struct options *options, struct arena *arena);

// Stores w as well as u, if a row can be resumed from.
void sampling_store_w(struct sampling *sampling, const struct mesh *mesh);

// An entry of /x.
static inline double sampling_position(const struct sampling *sampling, const struct mesh *mesh,
                                       int64_t entry) {
    return stored_position(mesh, min64(entry * sampling->stride, mesh->stored_points - 1));
}

static inline size_t row_bytes(const struct sampling *sampling) {
    int64_t values = 0;
    for (int i = 0; i < STORED_COUNT; i++)
        values += sampling->sizes[i];
    return (size_t)(values * sampling->value_bytes);
}

static inline size_t reductions_bytes(const struct sampling *sampling) {
    return sampling->reductions_bytes;
}

static inline struct reductions *reductions_at(const struct sampling *sampling, const void *array,
                                               int64_t index) {
    return (struct reductions *)((char *)array + (size_t)index * reductions_bytes(sampling));
}

static inline const struct report *report_at(const struct sampling *sampling, const void *array,
                                             int64_t index) {
    return (const struct report *)reductions_at(sampling, array, index);
}

// Adds the reductions of other points of the same field.
void reductions_merge(const struct sampling *sampling, struct reductions *whole,
                      const struct reductions *part);

// Of a field in host memory, over the `owned` points. The bits do not depend on the threads.
struct summary sampling_summarise(const struct sampling *sampling, struct field_view field,
                                  struct span owned, int threads);

// Whether u differs from w anywhere.
static inline bool sampling_is_scaled(const struct sampling *sampling) {
    return sampling->zone_count > 1 || sampling->zones->scale != 1;
}

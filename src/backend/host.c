#include "backend/host.h"

#include <string.h>

#include "model/parallel.h"

// Small snapshots are written thousands at a time; large ones need only two slots to overlap.
enum { RING_BYTES = 8 << 20, MOST_SLOTS = 16384, SUMMED_POINTS = 4096, STRIPES = 64 };

static int slot_count(const struct problem *problem) {
    if (problem->ensemble.members > 0) // Members are measured where they lie.
        return 0;
    double bytes = row_bytes(&problem->sampling) + (double)measurement_bytes(&problem->sampling);
    return (int)least(problem->schedule.rows,
                      (int64_t)fmin(fmax(RING_BYTES / bytes, 2), MOST_SLOTS));
}

static double host_snapshot_bytes(const struct problem *problem) {
    return slot_count(problem) * row_bytes(&problem->sampling);
}

double host_backend_bytes(const struct problem *problem) {
    double working = problem->method == METHOD_IMPLICIT
                         ? (double)problem->chain.points * IMPLICIT_ARRAYS * sizeof(double)
                         : (2 * field_count(problem->chain.form) - 1) * field_bytes(problem);
    return working + host_snapshot_bytes(problem);
}

struct backend *host_backend_create(struct problem *problem, enum device device, void *workspace) {
    if (problem->method == METHOD_IMPLICIT)
        return implicit_create(problem);
    if (device == DEVICE_CPU)
        return cpu_create(problem, workspace);
    return problem->real_bytes == sizeof(float) ? reference_create_single(problem)
                                                : reference_create_double(problem);
}

struct host_backend *host_create(struct problem *problem, size_t size,
                                 const struct backend_operations *operations) {
    struct host_backend *host = arena_array(problem->arena, 1, size);
    if (!host)
        return NULL;
    int slots = slot_count(problem);
    host->backend = (struct backend){.operations = operations,
                                     .problem = problem,
                                     .error = problem->arena->error,
                                     .slots = slots};
    host->fields[FIELD_W] = problem->field;
    host->rows = arena_array(problem->arena, (size_t)host_snapshot_bytes(problem), 1);
    host->measurements =
        arena_array(problem->arena, (size_t)slots, measurement_bytes(&problem->sampling));
    return host->rows && host->measurements ? host : NULL;
}

struct gathering {
    const struct problem *problem;
    const void *field;
    const struct segment *segment;
    int64_t first; // The segment's entry that `values` begins with.
    char *values;
};

static struct minima touch_pages(const void *context, struct span points) {
    const struct gathering *gathering = context;
    for (int64_t point = points.first; point < points.end; point += 512)
        field_store(gathering->problem, gathering->values, point, 0);
    return NO_MINIMA;
}

void *host_field_array(const struct problem *problem) {
    void *array =
        arena_array(problem->arena, (size_t)problem->body.points, (size_t)problem->real_bytes);
    if (array)
        parallel_loop(problem, (struct span){0, problem->body.points}, 1, touch_pages,
                      &(struct gathering){problem, .values = array});
    return array;
}

void host_gather(const struct problem *problem, const void *field, const struct segment *segment,
                 struct span part, void *values) {
    int64_t first = segment->first + part.first * segment->stride;
    size_t bytes = (size_t)problem->real_bytes;
    if (segment->stride == 1 && segment->scale == 1 &&
        problem->sampling.value_bytes == problem->real_bytes) {
        memcpy(values, (const char *)field + (size_t)first * bytes,
               (size_t)span_size(part) * bytes);
        return;
    }
    for (int64_t i = 0; i < span_size(part); i++) {
        double u = segment->scale * field_value(problem, field, first + i * segment->stride);
        if (problem->sampling.value_bytes == sizeof(float))
            ((float *)values)[i] = (float)u;
        else
            ((double *)values)[i] = u;
    }
}

static struct minima gather_entries(const void *context, struct span entries) {
    const struct gathering *gathering = context;
    host_gather(gathering->problem, gathering->field, gathering->segment, entries,
                gathering->values +
                    (entries.first - gathering->first) * gathering->problem->sampling.value_bytes);
    return NO_MINIMA;
}

void host_gather_row(const struct problem *problem, const void *field, struct span part,
                     void *values) {
    for (int i = 0; i < problem->sampling.segment_count; i++) {
        const struct segment *segment = &problem->sampling.segments[i];
        struct span wanted = {part.first - segment->offset, part.end - segment->offset};
        struct span entries = span_overlap(wanted, (struct span){0, segment->count});
        if (span_size(entries) > 0)
            parallel_loop(problem, entries, 1, gather_entries,
                          &(struct gathering){problem, field, segment, wanted.first, values});
    }
}

static double weighted_sum(const struct problem *problem, const void *field, const double *weights,
                           struct span points) {
    double sum = 0;
    for (int64_t point = points.first; point < points.end; point++)
        sum += weights[point] * field_value(problem, field, point);
    return sum;
}

static struct summary summarise_block(const struct problem *problem, const void *field,
                                      const struct zone *zone, struct span points) {
    double low = INFINITY;
    double high = -INFINITY;
    double sum = 0;
#pragma omp simd reduction(min : low) reduction(max : high) reduction(+ : sum)
    for (int64_t point = points.first; point < points.end; point++) {
        double w = field_value(problem, field, point);
        low = w < low ? w : low;
        high = w > high ? w : high;
        sum += w;
    }
    struct summary summary = {low * zone->scale, high * zone->scale, sum, sum, NO_POINT};
    for (int64_t point = points.end - 1; !isfinite(sum) && point >= points.first; point--)
        summary.broken = isfinite(field_value(problem, field, point)) ? summary.broken : point;
    if (problem->chain.form & FORM_TABLES) {
        points.first = greatest(points.first, zone->first_summed);
        summary.total = weighted_sum(problem, field, problem->columns[COLUMN_CAPACITY], points);
        summary.mean = weighted_sum(problem, field, problem->columns[COLUMN_SHARE], points);
    }
    return summary;
}

// Blocks, then stripes of blocks: rounding grows slowly, and alike for any number of threads.
static struct summary summarise(const struct problem *problem, const void *field,
                                const struct zone *zone) {
    int64_t size = span_size(zone->points);
    if (size <= SUMMED_POINTS)
        return summarise_block(problem, field, zone, zone->points);
    struct summary stripes[STRIPES];
#pragma omp parallel for num_threads(loop_threads(problem, size))
    for (int i = 0; i < STRIPES; i++) {
        struct span stripe = span_piece(zone->points, divide_up(size, STRIPES), i);
        struct summary summary = summary_empty();
        for (int64_t block = 0; block * SUMMED_POINTS < span_size(stripe); block++)
            summary =
                summary_merge(summary, summarise_block(problem, field, zone,
                                                       span_piece(stripe, SUMMED_POINTS, block)));
        stripes[i] = summary;
    }
    for (int i = 1; i < STRIPES; i++)
        stripes[0] = summary_merge(stripes[0], stripes[i]);
    return stripes[0];
}

struct summary host_summarise(const struct problem *problem, const void *field) {
    struct summary summary = summary_empty();
    for (int i = 0; i < problem->sampling.zone_count; i++) {
        struct zone zone = problem->sampling.zones[i];
        zone.points = span_overlap(zone.points, problem->own);
        summary = summary_merge(summary, summarise(problem, field, &zone));
    }
    return summary;
}

void host_measure(const struct problem *problem, const void *field, struct tally tallies[2],
                  struct measurement *measurement) {
    const struct sampling *sampling = &problem->sampling;
    *measurement = (struct measurement){.summary = host_summarise(problem, field)};
    for (int i = 0; i < sampling->watched_count; i++)
        measurement_watched(measurement)[i] = field_value(problem, field, sampling->watched[i]);
    for (int side = LEFT; side <= RIGHT; side++) {
        measurement->inflow[side] = tallies[side].inflow.value;
        tallies[side] = (struct tally){0};
    }
}

static char *slot_row(const struct host_backend *host, int slot) {
    return (char *)host->rows + (size_t)slot * (size_t)row_bytes(&host->backend.problem->sampling);
}

bool host_capture(struct backend *backend, int slot) {
    struct host_backend *host = (struct host_backend *)backend;
    const struct problem *problem = backend->problem;
    struct measurement *measurement = measurement_at(&problem->sampling, host->measurements, slot);
    host_measure(problem, host->fields[FIELD_W], host->tallies, measurement);
    measurement->controller = backend->controller;
    host_gather_row(problem, host->fields[FIELD_W], (struct span){0, problem->sampling.row_size},
                    slot_row(host, slot));
    return true;
}

void field_copy(const struct problem *problem, void *field, struct span points, void *values,
                bool in) {
    char *place = (char *)field + points.first * problem->real_bytes;
    memcpy(in ? place : values, in ? values : place,
           (size_t)(span_size(points) * problem->real_bytes));
}

bool host_copy(struct backend *backend, enum field field, struct span points, void *values,
               bool in) {
    field_copy(backend->problem, ((struct host_backend *)backend)->fields[field], points, values,
               in);
    return true;
}

bool host_deliver(struct backend *backend, int slot, int rows, const struct sink *sink,
                  struct error *error) {
    (void)error;
    const struct host_backend *host = (struct host_backend *)backend;
    const struct sampling *sampling = &backend->problem->sampling;
    memcpy(sink->measurements, measurement_at(sampling, host->measurements, slot),
           (size_t)rows * measurement_bytes(sampling));
    if (sampling->row_size > 0)
        sink->take(sink->context,
                   &(struct piece){0, rows, 0, sampling->row_size, slot_row(host, slot)});
    return true;
}

double host_settle(struct backend *backend) {
    return ((struct host_backend *)backend)->busy_seconds;
}

void host_destroy(struct backend *backend) {
    (void)backend; // The arena owns everything.
}

#include "output/parcel.h"

#include "model/readings.h"

static int64_t cells(const struct parcel *parcel) {
    return span_size(parcel->rows) * span_size(parcel->members);
}

static int64_t cell(const struct parcel *parcel, int64_t row, int64_t member) {
    return (row - parcel->rows.first) * span_size(parcel->members) + member - parcel->members.first;
}

static int64_t positions_each(const struct parcel *parcel) {
    return parcel->problem->ensemble.moves_grid && parcel->rows.first == 0
               ? parcel->problem->sampling.positions
               : 0;
}

// The doubles come first: the readings, the statuses, the positions.
static int64_t doubles(const struct parcel *parcel) {
    return readings_count(parcel->problem) * cells(parcel) +
           span_size(parcel->members) * (1 + positions_each(parcel));
}

size_t parcel_bytes(const struct parcel *parcel) {
    return (size_t)doubles(parcel) * sizeof(double) +
           (size_t)cells(parcel) * (size_t)row_bytes(&parcel->problem->sampling);
}

double *parcel_reading(const struct parcel *parcel, int reading, int64_t row, int64_t member) {
    return (double *)parcel->bytes + reading * cells(parcel) + cell(parcel, row, member);
}

double *parcel_status(const struct parcel *parcel, int64_t member) {
    return parcel_reading(parcel, readings_count(parcel->problem), parcel->rows.first, member);
}

double *parcel_positions(const struct parcel *parcel, int64_t member) {
    if (positions_each(parcel) == 0)
        return NULL;
    return parcel_status(parcel, parcel->members.end) +
           (member - parcel->members.first) * positions_each(parcel);
}

void *parcel_u(const struct parcel *parcel, int64_t row, int64_t member) {
    const struct sampling *sampling = &parcel->problem->sampling;
    return (char *)((double *)parcel->bytes + doubles(parcel)) +
           cell(parcel, row, member) * sampling->columns * sampling->value_bytes;
}

void *parcel_state(const struct parcel *parcel, int64_t row, int64_t member) {
    const struct sampling *sampling = &parcel->problem->sampling;
    return (char *)parcel_u(parcel, parcel->rows.end, parcel->members.first) +
           cell(parcel, row, member) * (sampling->row_size - sampling->columns) *
               sampling->value_bytes;
}

static bool write_rows(const struct parcel *parcel, struct result *result, hid_t dataset,
                       int64_t count, int value_bytes, const void *values, struct error *error) {
    struct slab slab = {parcel->rows.first,    span_size(parcel->rows),   0, count,
                        parcel->members.first, span_size(parcel->members)};
    return dataset <= 0 || result_write(result, dataset, slab, value_bytes, values, error);
}

bool parcel_write(const struct parcel *parcel, struct result *result, struct error *error) {
    const struct problem *problem = parcel->problem;
    const struct sampling *sampling = &problem->sampling;
    int64_t row = parcel->rows.first;
    int64_t member = parcel->members.first;
    struct slab per_member = {member, span_size(parcel->members), 0, sampling->positions, 0, 0};
    if (per_member.rows == 0)
        return true;
    bool written = write_rows(parcel, result, result->u, sampling->columns, sampling->value_bytes,
                              parcel_u(parcel, row, member), error) &&
                   write_rows(parcel, result, result->state, problem->body.points,
                              sampling->value_bytes, parcel_state(parcel, row, member), error) &&
                   result_write(result, result->status, per_member, sizeof(double),
                                parcel_status(parcel, member), error) &&
                   (positions_each(parcel) == 0 ||
                    result_write(result, result->position, per_member, sizeof(double),
                                 parcel_positions(parcel, member), error));
    for (int i = 0; written && i < readings_count(problem); i++)
        written = write_rows(parcel, result, result->readings[i], 1, sizeof(double),
                             parcel_reading(parcel, i, row, member), error);
    result_urge_disk(result, (int64_t)parcel_bytes(parcel),
                     (row * problem->ensemble.members + member) * sampling->columns);
    return written;
}

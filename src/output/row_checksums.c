#include "output/row_checksums.h"

#include <stdlib.h>
#include <string.h>

#include "base/cache.h"

enum { VALUES_AT_ONCE = 8192, PREFETCH_BYTES = 4096 };

// Odd, so that a product with it loses no bit.
static const uint64_t SCRAMBLE = 0x9E3779B97F4A7C15U;

// NaN and 0 both give 0, so it does not matter which of them fills a place that is never written.
static inline uint64_t term(double value, uint64_t weight) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0 : (bits ^ bits >> 32) * weight;
}

// Of `count` consecutive values of one row of a dataset, from its place `first` in that row.
static uint64_t sum_of(const struct dataset *dataset, int64_t first, int64_t count, int value_bytes,
                       const void *values, uint64_t name_hash) {
    uint64_t weight = (2 * (name_hash + (uint64_t)first) + 1) * SCRAMBLE;
    uint64_t sum = 0;
    for (int64_t i = 0; i < count; i++, weight += 2 * SCRAMBLE) {
        __builtin_prefetch((const char *)values + i * value_bytes + PREFETCH_BYTES);
        double value = load_value(values, value_bytes, i);
        sum += term(dataset->value_bytes == sizeof(float) ? (float)value : value, weight);
    }
    return sum;
}

// Adds to `sums`, which has one for each of the block's rows.
static void add_block(const struct dataset *dataset, struct block block, int value_bytes,
                      const void *values, uint64_t *sums) {
    uint64_t name_hash = cache_hash(0, dataset->name, strlen(dataset->name));
    int64_t count = span_size(block.entries);
    const char *line = values;
    for (int64_t row = 0; row < span_size(block.rows); row++)
        for (int64_t member = block.members.first; member < block.members.end; member++) {
            int64_t first = member * max64(dataset->entries, 1) + block.entries.first;
            sums[row] += sum_of(dataset, first, count, value_bytes, line, name_hash);
            line += count * value_bytes;
        }
}

static bool is_part_of_row(const struct datasets *datasets, int id) {
    return datasets->list[id].name && datasets->list[id].per_row &&
           !datasets->list[id].comes_last && id != DATASET_TIME;
}

bool row_checksums_reserve(struct row_checksums *checksums, int64_t end, struct error *error) {
    struct span *rows = &checksums->rows;
    if (checksums->dataset <= 0 || end <= rows->end)
        return true;
    uint64_t *sums = realloc(checksums->sums, (size_t)(end - rows->first) * sizeof *sums);
    if (!sums)
        return out_of_memory(error);
    memset(sums + span_size(*rows), 0, (size_t)(end - rows->end) * sizeof *sums);
    checksums->sums = sums;
    rows->end = end;
    return true;
}

void row_checksums_add(struct row_checksums *checksums, const struct datasets *datasets, int id,
                       struct block block, int value_bytes, const void *values) {
    if (checksums->dataset > 0 && is_part_of_row(datasets, id))
        add_block(&datasets->list[id], block, value_bytes, values,
                  checksums->sums + (block.rows.first - checksums->rows.first));
}

// The first of the rows that shows an event, counted from the first of them.
static int64_t row_showing(struct timed_rows rows, double event_time) {
    struct span rest = rows.rows;
    while (span_size(rest) > 0) {
        int64_t middle = rest.first + span_size(rest) / 2;
        if (has_happened(event_time, rows.time_of(rows.context, middle, 0, 0)))
            rest.end = middle;
        else
            rest.first = middle + 1;
    }
    return rest.first - rows.rows.first;
}

// Reads a dataset back: its first of the rows, or else an event's times. Each value is added to
// the sum of the first row that has it. `sums` has one more, for the events after them all.
static bool add_stored(const struct sink *sink, int id, struct timed_rows rows, uint64_t *sums,
                       struct error *error) {
    const struct dataset *dataset = &sink->datasets->list[id];
    uint64_t name_hash = cache_hash(0, dataset->name, strlen(dataset->name));
    double values[VALUES_AT_ONCE];
    struct block all = dataset_block(sink->datasets, id);
    all.rows = (struct span){rows.rows.first, rows.rows.first + 1};
    for (int64_t index = 0;; index++) {
        struct block piece = block_piece(all, VALUES_AT_ONCE, index);
        if (block_size(piece) == 0)
            return true;
        if (!sink->read(sink, id, piece, values, error))
            return false;
        if (dataset->per_row)
            add_block(dataset, piece, sizeof *values, values, sums);
        for (int64_t i = 0; !dataset->per_row && i < block_size(piece); i++)
            sums[row_showing(rows, values[i])] +=
                sum_of(dataset, piece.members.first + i, 1, sizeof *values, &values[i], name_hash);
    }
}

// The 53 highest bits, which a double holds exactly.
static double as_stored(uint64_t sum) {
    return (double)(sum >> 11);
}

static bool write_sums(const struct row_checksums *checksums, struct span rows,
                       const double *values) {
    h5_enter();
    bool written =
        h5_write(checksums->dataset, h5_range(rows.first, span_size(rows)), sizeof *values, values);
    h5_leave();
    return written;
}

bool row_checksums_store(struct row_checksums *checksums, const struct sink *sink,
                         struct timed_rows rows, struct error *error) {
    int64_t count = span_size(rows.rows);
    if (checksums->dataset <= 0)
        return true;
    if (!row_checksums_reserve(checksums, rows.rows.end, error)) // Rows may hold only their times.
        return false;
    uint64_t *events = calloc((size_t)count + 1, sizeof *events);
    bool stored = events || out_of_memory(error);
    for (int id = 0; stored && id < sink->datasets->count; id++)
        stored = !dataset_is_event(sink->datasets, id) || add_stored(sink, id, rows, events, error);
    uint64_t so_far = 0;
    for (int64_t first = 0; stored && first < count; first += VALUES_AT_ONCE) {
        double values[VALUES_AT_ONCE];
        struct span piece = span_piece(rows.rows, VALUES_AT_ONCE, first / VALUES_AT_ONCE);
        for (int64_t i = 0; i < span_size(piece); i++)
            values[i] = as_stored(checksums->sums[first + i] + (so_far += events[first + i]));
        stored = write_sums(checksums, piece, values);
    }
    free(events);
    checksums->rows.first = rows.rows.end;
    memmove(checksums->sums, checksums->sums + count,
            (size_t)span_size(checksums->rows) * sizeof *checksums->sums);
    return stored;
}

static double given_time(const void *time, int64_t row, int64_t member, int64_t entry) {
    (void)row, (void)member, (void)entry;
    return *(const double *)time;
}

// `sums` gets that of a row as the file has it, and that of the later events.
static bool sum_row(const struct sink *sink, int64_t row, double time, uint64_t sums[2],
                    struct error *error) {
    sums[0] = sums[1] = 0;
    for (int id = 0; id < sink->datasets->count; id++)
        if ((is_part_of_row(sink->datasets, id) || dataset_is_event(sink->datasets, id)) &&
            !add_stored(sink, id, (struct timed_rows){{row, row + 1}, given_time, &time}, sums,
                        error))
            return false;
    return true;
}

// False if the row has none.
static bool read_sum(const struct row_checksums *checksums, int64_t row, double *stored) {
    h5_enter();
    bool read = checksums->dataset > 0 &&
                h5_read(checksums->dataset, h5_range(row, 1), sizeof *stored, stored);
    h5_leave();
    return read && !isnan(*stored);
}

// In release 2 a checksum covered the later events too, so both sums are accepted.
bool row_checksums_match(const struct row_checksums *checksums, const struct sink *sink,
                         int64_t row, double time, struct error *error) {
    double stored = NAN;
    uint64_t sums[2];
    if (!read_sum(checksums, row, &stored))
        return true;
    return sum_row(sink, row, time, sums, error) &&
           (stored == as_stored(sums[0]) || stored == as_stored(sums[0] + sums[1]));
}

bool row_checksums_retire(const struct row_checksums *checksums, const struct sink *sink,
                          int64_t row, double time, struct error *error) {
    double stored = NAN;
    uint64_t events[2] = {0, 0};
    if (!read_sum(checksums, row, &stored))
        return true;
    for (int id = 0; id < sink->datasets->count; id++)
        if (dataset_is_event(sink->datasets, id) &&
            !add_stored(sink, id, (struct timed_rows){{row, row + 1}, given_time, &time}, events,
                        error))
            return false;
    return events[1] == 0 || write_sums(checksums, (struct span){row, row + 1}, &(double){NAN});
}

void row_checksums_close(struct row_checksums *checksums) {
    h5_close(checksums->dataset);
    free(checksums->sums);
    *checksums = (struct row_checksums){0};
}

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
    return datasets->list[id].name && datasets->list[id].per_row && id != DATASET_TIME;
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

// Reads one row of a dataset back, and adds those of its values that are at most `limit`.
static bool add_stored(const struct sink *sink, int id, int64_t row, double limit, uint64_t *sum,
                       struct error *error) {
    double values[VALUES_AT_ONCE];
    struct block all = dataset_block(sink->datasets, id);
    all.rows = (struct span){row, row + 1};
    for (int64_t index = 0;; index++) {
        struct block piece = block_piece(all, VALUES_AT_ONCE, index);
        if (block_size(piece) == 0)
            return true;
        if (!sink->read(sink, id, piece, values, error))
            return false;
        for (int64_t i = 0; i < block_size(piece); i++)
            values[i] = values[i] <= limit ? values[i] : NAN;
        add_block(&sink->datasets->list[id], piece, sizeof *values, values, sum);
    }
}

static bool add_events(const struct sink *sink, double until, uint64_t *sum, struct error *error) {
    for (int id = 0; id < sink->datasets->count; id++)
        if (dataset_is_event(sink->datasets, id) && !add_stored(sink, id, 0, until, sum, error))
            return false;
    return true;
}

// The 53 highest bits, which a double holds exactly.
static double as_stored(uint64_t sum) {
    return (double)(sum >> 11);
}

bool row_checksums_store(struct row_checksums *checksums, const struct sink *sink, int64_t end,
                         struct error *error) {
    struct span whole = {checksums->rows.first, end};
    uint64_t events = 0;
    if (checksums->dataset <= 0)
        return true;
    bool stored = add_events(sink, INFINITY, &events, error);
    for (int64_t index = 0; stored && index * VALUES_AT_ONCE < span_size(whole); index++) {
        double values[VALUES_AT_ONCE];
        struct span rows = span_piece(whole, VALUES_AT_ONCE, index);
        for (int64_t i = 0; i < span_size(rows); i++)
            values[i] = as_stored(checksums->sums[index * VALUES_AT_ONCE + i] + events);
        h5_enter();
        stored = h5_write(checksums->dataset, h5_range(rows.first, span_size(rows)), sizeof *values,
                          values);
        h5_leave();
    }
    checksums->rows.first = end;
    memmove(checksums->sums, checksums->sums + span_size(whole),
            (size_t)span_size(checksums->rows) * sizeof *checksums->sums);
    return stored;
}

// A checksum usually covers all events in the file. But an extension first copies the earlier rows
// with only the events up to then, and adds later events afterwards. If it is killed before its
// first new row, the last checksum lacks those. So both sums are accepted.
bool row_checksums_match(const struct row_checksums *checksums, const struct sink *sink,
                         int64_t row, double time, struct error *error) {
    double stored = NAN;
    h5_enter();
    bool has_checksum = checksums->dataset > 0 &&
                        h5_read(checksums->dataset, h5_range(row, 1), sizeof stored, &stored);
    h5_leave();
    if (!has_checksum || isnan(stored))
        return true;

    uint64_t sum = 0;
    for (int id = 0; id < sink->datasets->count; id++)
        if (is_part_of_row(sink->datasets, id) && !add_stored(sink, id, row, INFINITY, &sum, error))
            return false;
    uint64_t with_later_events = sum;
    return add_events(sink, time, &sum, error) &&
           add_events(sink, INFINITY, &with_later_events, error) &&
           (stored == as_stored(with_later_events) || stored == as_stored(sum));
}

void row_checksums_close(struct row_checksums *checksums) {
    h5_close(checksums->dataset);
    free(checksums->sums);
    *checksums = (struct row_checksums){0};
}

// Carries an earlier result's rows into a new file, in bounded memory.
#include <stdlib.h>

#include "output/saved.h"

enum { COPIED_VALUES = 1 << 20 };

struct copier {
    struct result *result;
    double *buffer;
    struct error *error;
};

static bool copy_slab(const struct copier *copier, hid_t to, hid_t from, struct slab slab) {
    return (h5_read(from, slab, sizeof(double), copier->buffer) ||
            fail(copier->error, "cannot read the earlier rows of %s: %s", copier->result->name,
                 h5_reason())) &&
           result_write(copier->result, to, slab, sizeof(double), copier->buffer, copier->error);
}

static bool copy_dataset(const struct copier *copier, hid_t to, hid_t from, int64_t rows) {
    int64_t shape[3];
    if (to <= 0 || h5_shape(to, shape) < 0)
        return true;
    int64_t entries = least(shape[2], COPIED_VALUES);
    int64_t lines = least(shape[1], COPIED_VALUES / entries);
    int64_t planes = COPIED_VALUES / (entries * lines);
    for (int64_t row = 0; row < rows; row += planes)
        for (int64_t line = 0; line < shape[1]; line += lines)
            for (int64_t entry = 0; entry < shape[2]; entry += entries)
                if (!copy_slab(copier, to, from,
                               (struct slab){row, least(planes, rows - row), entry,
                                             least(entries, shape[2] - entry), line,
                                             least(lines, shape[1] - line)}))
                    return false;
    return true;
}

static bool copy_all(const struct copier *copier, const struct saved *saved,
                     const struct result *from) {
    struct result *to = copier->result;
    struct span members = {0, to->problem->ensemble.members};
    bool copied = copy_dataset(copier, to->u, from->u, saved->rows) &&
                  copy_dataset(copier, to->state, from->state, saved->rows) &&
                  copy_dataset(copier, to->position, from->position, members.end);
    for (int i = 0; copied && i < readings_count(to->problem); i++)
        copied = copy_dataset(copier, to->readings[i], from->readings[i], saved->rows);
    for (int64_t index = 0; copied && index * MEMBERS_AT_ONCE < members.end; index++) {
        struct span some = span_piece(members, MEMBERS_AT_ONCE, index);
        copied = saved_status(saved, from, some, copier->buffer) &&
                 result_write(to, to->status, rows_slab(some.first, span_size(some)),
                              sizeof(double), copier->buffer, copier->error);
    }
    return copied;
}

bool saved_copy(const struct saved *saved, struct result *result, struct error *error) {
    struct copier copier = {result, malloc(COPIED_VALUES * sizeof(double)), error};
    struct result earlier;
    h5_enter();
    bool copied = result_open(&earlier, result->problem, saved->path, false) &&
                  (copier.buffer || out_of_memory(error)) && copy_all(&copier, saved, &earlier);
    result_close(&earlier);
    h5_leave();
    free(copier.buffer);
    return copied && result_commit(result, 0, saved->rows, saved->times, error);
}

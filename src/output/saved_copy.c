// Carries an earlier result's rows into a new file, in bounded memory.
#include <unistd.h>

#include "output/saved.h"

bool saved_copy_dataset(const struct saved *saved, const struct result *from, struct sink *to,
                        int id, struct arena *arena) {
    struct error *error = arena->error;
    struct block all = dataset_block(&from->datasets, id);
    all.rows.end = min64(all.rows.end, saved->rows);
    int64_t limit = min64(block_size(all), id == DATASET_STATUS ? MEMBERS_AT_ONCE : 1 << 20);
    double *buffer = arena_array(arena, (size_t)limit, sizeof *buffer);
    for (int64_t index = 0; from->datasets.list[id].name && !failed(error); index++) {
        struct block piece = block_piece(all, limit, index);
        if (block_size(piece) == 0)
            break;
        bool read = id == DATASET_STATUS ? saved_status(saved, from, piece.members, buffer, error)
                                         : result_read(from, id, piece, 1, sizeof *buffer, buffer);
        for (int64_t i = 0; read && dataset_is_event(&from->datasets, id) && i < block_size(piece);
             i++)
            buffer[i] = has_happened(buffer[i], saved->times[saved->rows - 1]) ? buffer[i] : NAN;
        if (read)
            to->write(to, id, piece, sizeof *buffer, buffer, error);
        else
            (void)fail(error, "cannot read the earlier rows of %s: %s", saved->path, h5_reason());
    }
    arena_release(arena, buffer);
    return !failed(error);
}

static double saved_time(const void *saved, int64_t row, int64_t member, int64_t entry) {
    (void)member, (void)entry;
    return ((const struct saved *)saved)->times[row];
}

static bool copy_checkpoints(const struct result *from, const struct result *to,
                             struct arena *arena) {
    enum { WORDS_AT_ONCE = 1 << 16 };
    struct span old = checkpoints_locate(from->file);
    struct span new = checkpoints_locate(to->file);
    bool fits = span_size(old) > 0 && span_size(old) == span_size(new);
    char *buffer = fits ? arena_array(arena, WORDS_AT_ONCE, sizeof(int64_t)) : NULL;
    for (ssize_t size = 1; buffer && size > 0; old.first += size, new.first += size) {
        size = pread(from->descriptor, buffer,
                     (size_t)min64(span_size(old), WORDS_AT_ONCE * sizeof(int64_t)), old.first);
        size = size > 0 ? pwrite(to->descriptor, buffer, (size_t)size, new.first) : 0;
    }
    arena_release(arena, buffer);
    return !failed(arena->error);
}

bool saved_copy(const struct saved *saved, struct result *result, struct arena *arena) {
    struct result earlier;

    h5_enter();
    bool copied = result_open(&earlier, &result->datasets, saved->path, false, arena);
    for (int id = DATASET_STATUS; copied && id < result->datasets.first_derivative; id++)
        copied = saved_copy_dataset(saved, &earlier, &result->sink, id, arena);
    copied = copied && copy_checkpoints(&earlier, result, arena);
    result_close(&earlier);
    h5_leave();
    return copied &&
           sink_commit(&result->sink, (struct timed_rows){{0, saved->rows}, saved_time, saved},
                       arena->error);
}

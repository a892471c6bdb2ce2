#include "output/memory.h"

#include <string.h>

static double *line_at(const struct memory_sink *memory, int id, int64_t row, int64_t member) {
    struct block all = dataset_block(&memory->datasets, id);
    return memory->arrays[id] + (row % all.rows.end * all.members.end + member) * all.entries.end;
}

static bool read_memory(const struct sink *sink, int id, struct block block, double *values,
                        struct error *error) {
    (void)error;
    for (int64_t row = block.rows.first; row < block.rows.end; row++)
        for (int64_t member = block.members.first; member < block.members.end; member++)
            values = mempcpy(values,
                             line_at((const struct memory_sink *)sink, id, row, member) +
                                 block.entries.first,
                             (size_t)span_size(block.entries) * sizeof *values);
    return true;
}

static bool write_memory(struct sink *sink, int id, struct block block, int value_bytes,
                         const void *values, struct error *error) {
    (void)error;
    const struct memory_sink *memory = (struct memory_sink *)sink;
    int64_t next = 0;
    for (int64_t row = block.rows.first; memory->arrays[id] && row < block.rows.end; row++) {
        for (int64_t member = block.members.first; member < block.members.end; member++) {
            double *line = line_at(memory, id, row, member);
            for (int64_t entry = block.entries.first; entry < block.entries.end; entry++)
                line[entry] = load_value(values, value_bytes, next++);
        }
    }
    return true;
}

bool memory_sink_open(struct memory_sink *memory, const struct datasets *datasets,
                      struct arena *arena) {
    *memory = (struct memory_sink){
        {&memory->datasets, .is_immediate = true, .write = write_memory, .read = read_memory},
        *datasets,
        arena_array(arena, (size_t)datasets->count, sizeof(double *))};

    for (int id = 0; id < datasets->count && !failed(arena->error); id++) {
        int64_t size = block_size(dataset_block(&memory->datasets, id));
        if (dataset_is_public(&datasets->list[id]))
            memory->arrays[id] = arena_array(arena, (size_t)size, sizeof(double));
        for (int64_t i = 0;
             memory->arrays[id] && (datasets->list[id].per_row || datasets->list[id].comes_last) &&
             i < size;
             i++)
            memory->arrays[id][i] = NAN;
    }
    return !failed(arena->error);
}

bool memory_sink_resize(struct memory_sink *memory, int64_t rows, struct arena *arena) {
    int64_t kept = memory->datasets.rows;
    for (int id = 0; rows > kept && id < memory->datasets.count; id++) {
        int64_t each = block_size(dataset_block(&memory->datasets, id)) / kept;
        if (!memory->arrays[id] || !memory->datasets.list[id].per_row)
            continue;
        double *values = arena_array(arena, (size_t)(rows * each), sizeof *values);
        if (!values)
            return false;
        for (int64_t i = 0; i < rows * each; i++)
            values[i] = i < kept * each ? memory->arrays[id][i] : NAN;
        arena_release(arena, memory->arrays[id]);
        memory->arrays[id] = values;
    }
    memory->datasets.rows = rows;
    return true;
}

diff1d_array memory_sink_array(const struct memory_sink *memory, int id) {
    struct span axes[3];
    struct block all = dataset_block(&memory->datasets, id);
    diff1d_array array = {memory->arrays[id], block_size(all),
                          .rank = dataset_axes(&memory->datasets.list[id], all, axes)};
    for (int axis = 0; axis < array.rank; axis++)
        array.shape[axis] = axes[axis].end;
    return array;
}

bool memory_sink_get(const struct memory_sink *memory, const char *name, diff1d_array *array) {
    int id = memory->arrays ? dataset_find(&memory->datasets, name) : -1;
    bool is_held = id >= 0 && memory->arrays[id];
    *array = is_held ? memory_sink_array(memory, id) : (diff1d_array){.values = NULL};
    return is_held;
}

struct diff1d_snapshot {
    const struct memory_sink *row;
};

int64_t diff1d_read(const diff1d_snapshot *snapshot, const char *name, double *values,
                    int64_t room) {
    diff1d_array array;
    if (!memory_sink_get(snapshot->row, name, &array))
        return -1;
    if (room >= array.size)
        memcpy(values, array.values, (size_t)array.size * sizeof *values);
    return array.size;
}

static bool write_both(struct sink *sink, int id, struct block block, int value_bytes,
                       const void *values, struct error *error) {
    struct callback_sink *callback = (struct callback_sink *)sink;
    write_memory(&callback->row.sink, id, block, value_bytes, values, error);
    return callback->next->write(callback->next, id, block, value_bytes, values, error);
}

static bool sync_next(struct sink *sink, struct timed_rows rows, bool after_times,
                      struct error *error) {
    struct sink *next = ((struct callback_sink *)sink)->next;
    return !next->sync || next->sync(next, rows, after_times, error);
}

static bool call_handler(struct sink *sink, double time) {
    const struct callback_sink *callback = (struct callback_sink *)sink;
    callback->row.arrays[DATASET_TIME][0] = time; // The commit, which writes it, may come later.
    return !callback->handler ||
           callback->handler(callback->context, &(diff1d_snapshot){&callback->row}) == 0;
}

bool callback_sink_open(struct callback_sink *callback, const struct model *model,
                        const struct system *first, struct arena *arena) {
    callback->sink = (struct sink){callback->next->datasets, callback->next->is_immediate,
                                   write_both, .sync = sync_next, .inspect = call_handler};
    struct datasets one_row = *callback->next->datasets;
    one_row.rows = 1;
    return memory_sink_open(&callback->row, &one_row, arena) &&
           sink_begin(&callback->row.sink, model, first, arena->error);
}

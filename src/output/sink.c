#include "output/sink.h"

#include <stdlib.h>

#include "base/parallel.h"

struct generation {
    value_source *source;
    const void *context;
    struct block piece;
    double *values;
};

static void generate(void *context, struct span places) {
    const struct generation *generation = context;
    struct block piece = generation->piece;
    int64_t entries = span_size(piece.entries);
    int64_t members = span_size(piece.members);
    for (int64_t i = places.first; i < places.end; i++)
        generation->values[i] = generation->source(
            generation->context, piece.rows.first + i / entries / members,
            piece.members.first + i / entries % members, piece.entries.first + i % entries);
}

bool sink_generate(struct sink *sink, int id, struct block block, value_source *source,
                   const void *context, int threads, struct error *error) {
    int64_t limit = min64(block_size(block), threads > 1 ? 1 << 20 : 1 << 14);
    if (!sink->datasets->list[id].name || limit == 0)
        return true;
    struct generation generation = {source, context, block_piece(block, limit, 0),
                                    malloc((size_t)limit * sizeof(double))};
    bool written = generation.values || out_of_memory(error);
    for (int64_t next = 1; written && block_size(generation.piece) > 0; next++) {
        parallel_points(threads, (struct span){0, block_size(generation.piece)}, generate,
                        &generation);
        written = sink->write(sink, id, generation.piece, sizeof(double), generation.values, error);
        generation.piece = block_piece(block, limit, next);
    }
    free(generation.values);
    return written;
}

struct constant {
    const struct model *model;
    const struct system *first;
    int id, parameter;
};

static double constant_value(const void *context, int64_t row, int64_t member, int64_t entry) {
    (void)row;
    const struct constant *constant = context;
    if (constant->id == DATASET_X)
        return sampling_position(&constant->first->sampling, &constant->first->mesh, entry);
    if (constant->id != DATASET_MEMBER && constant->parameter < 0)
        return constant->id == DATASET_CYCLES ? (double)entry : NAN; // No stage has ended yet.
    return constant->id == DATASET_MEMBER
               ? (double)member
               : sweep_value(&constant->model->sweep, constant->parameter, member);
}

bool sink_begin(struct sink *sink, const struct model *model, const struct system *first,
                struct error *error) {
    const struct datasets *datasets = sink->datasets;
    for (int id = 0; id < datasets->count; id++) {
        struct constant constant = {model, first, id, id - datasets->first_parameter};
        if ((id == DATASET_X || id == DATASET_MEMBER || dataset_is_by_cycle(datasets, id) ||
             constant.parameter >= 0) &&
            !sink_generate(sink, id, dataset_block(datasets, id), constant_value, &constant,
                           first->threads, error))
            return false;
    }
    return true;
}

bool sink_commit(struct sink *sink, struct timed_rows rows, struct error *error) {
    if (sink->sync && !sink->sync(sink, rows, false, error))
        return false;
    if (!sink_generate(sink, DATASET_TIME, (struct block){rows.rows, {0, 1}, {0, 1}}, rows.time_of,
                       rows.context, 1, error))
        return false;
    return !sink->sync || sink->sync(sink, rows, true, error);
}

#include "output/writer.h"

// A commit costs two syncs, so rows are committed in batches, at most this long after writing.
static const double COMMIT_SECONDS = 0.5;
enum { LARGEST_BATCH = 4096 };

static int batch_limit(const struct writer *writer) {
    return (int)least(LARGEST_BATCH,
                      divide_up(writer->source.slots, 2)); // The solver fills the rest.
}

static bool keeps_writing(struct writer *writer) {
    writer->dropping =
        writer->dropping || failed(&writer->error) || atomic_load(writer->stops) >= 2;
    return !writer->dropping;
}

static bool take_piece(void *context, const struct piece *piece) {
    struct writer *writer = context;
    if (writer->delivery_began == 0)
        writer->delivery_began = clock_seconds();
    return keeps_writing(writer) &&
           result_write_piece(writer->result, writer->written, piece, &writer->error);
}

// The rows before one that is at fault still count.
static void write_readings(struct writer *writer, int rows) {
    const struct problem *problem = writer->problem;
    int count = readings_count(problem);
    struct error fault = {0};
    double earlier = schedule_time_before(&problem->schedule, writer->written);
    int good = 0;
    for (; good < rows; good++) {
        double time = schedule_moment(&problem->schedule, writer->written + good).time;
        if (!readings_take(problem, measurement_at(&problem->sampling, writer->measurements, good),
                           earlier, time, &writer->history, writer->row, &fault))
            break;
        for (int i = 0; i < count; i++)
            writer->columns[(size_t)i * (size_t)rows + (size_t)good] = writer->row[i];
        writer->lowest = fmin(writer->lowest, writer->row[READING_MIN]);
        writer->highest = fmax(writer->highest, writer->row[READING_MAX]);
        earlier = time;
    }
    for (int i = 0; good > 0 && i < count; i++)
        if (!result_write_reading(writer->result, i, writer->written, good,
                                  writer->columns + (size_t)i * (size_t)rows, &writer->error))
            return;
    writer->written += good;
    writer->error = fault;
}

// Time spent waiting for the device to finish a snapshot is not time spent writing.
static void write_batch(struct writer *writer, int slot, int rows) {
    struct sink sink = {take_piece, writer, writer->measurements};
    writer->delivery_began = 0;
    writer->source.deliver(writer->source.context, slot, rows, &sink, &writer->error);
    double began = writer->delivery_began != 0 ? writer->delivery_began : clock_seconds();
    if (writer->result && keeps_writing(writer))
        write_readings(writer, rows);
    writer->busy_seconds += clock_seconds() - began;
}

// After a failed sync the kernel forgets the failure, so those rows are never tried again.
static void commit(struct writer *writer) {
    double began = clock_seconds();
    if (result_commit(writer->result, writer->committed, writer->written, NULL, &writer->error) &&
        claim_show(writer->claim, &writer->error))
        writer->committed = writer->written;
    writer->written = writer->committed;
    writer->last_commit = clock_seconds();
    writer->busy_seconds += writer->last_commit - began;
}

static double commit_deadline(const struct writer *writer) {
    return writer->written > writer->committed ? writer->last_commit + COMMIT_SECONDS : INFINITY;
}

// Frees the last batch, and waits for the next: 0 rows if a commit is due first, -1 at the end.
static int next_batch(struct writer *writer, int finished, int *slot) {
    pthread_mutex_lock(&writer->mutex);
    writer->freed += finished;
    pthread_cond_signal(&writer->freed_more);
    while (writer->published == writer->freed && !writer->closing &&
           condition_wait_until(&writer->published_more, &writer->mutex, commit_deadline(writer)))
        continue;
    *slot = (int)(writer->freed % writer->source.slots);
    int rows = (int)least(writer->published - writer->freed,
                          least(batch_limit(writer), writer->source.slots - *slot));
    rows = rows == 0 && writer->closing ? -1 : rows;
    pthread_mutex_unlock(&writer->mutex);
    return rows;
}

static void write_all(void *context) {
    struct writer *writer = context;
    int slot = 0;
    for (int rows = next_batch(writer, 0, &slot); rows >= 0;
         rows = next_batch(writer, rows, &slot)) {
        if (rows > 0)
            write_batch(writer, slot, rows);
        if (clock_seconds() >= commit_deadline(writer))
            commit(writer);
        atomic_store(&writer->failed, failed(&writer->error));
    }
    if (writer->written > writer->committed)
        commit(writer);
}

bool writer_start(struct writer *writer, struct arena *arena) {
    const struct problem *problem = writer->problem;
    size_t readings = (size_t)readings_count(problem);
    writer->measurements =
        arena_array(arena, (size_t)batch_limit(writer), measurement_bytes(&problem->sampling));
    writer->row = arena_array(arena, readings, sizeof(double));
    writer->columns = arena_array(arena, readings * (size_t)batch_limit(writer), sizeof(double));
    if (failed(arena->error))
        return false;
    writer->published = writer->freed = writer->written = writer->committed;
    writer->lowest = INFINITY;
    writer->highest = -INFINITY;
    pthread_mutex_init(&writer->mutex, NULL);
    condition_create(&writer->published_more);
    condition_create(&writer->freed_more);
    return thread_start(&writer->thread, write_all, writer, arena->error);
}

int writer_reserve(struct writer *writer) {
    pthread_mutex_lock(&writer->mutex);
    while (writer->published - writer->freed == writer->source.slots)
        pthread_cond_wait(&writer->freed_more, &writer->mutex);
    int slot = (int)(writer->published % writer->source.slots);
    pthread_mutex_unlock(&writer->mutex);
    return slot;
}

void writer_publish(struct writer *writer) {
    pthread_mutex_lock(&writer->mutex);
    writer->published++;
    pthread_cond_signal(&writer->published_more);
    pthread_mutex_unlock(&writer->mutex);
}

void writer_catch_up(struct writer *writer) {
    pthread_mutex_lock(&writer->mutex);
    while (writer->freed < writer->published)
        pthread_cond_wait(&writer->freed_more, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

void writer_stop(struct writer *writer) {
    pthread_mutex_lock(&writer->mutex);
    writer->closing = true;
    pthread_cond_signal(&writer->published_more);
    pthread_mutex_unlock(&writer->mutex);
    thread_join(&writer->thread);
    pthread_cond_destroy(&writer->freed_more);
    pthread_cond_destroy(&writer->published_more);
    pthread_mutex_destroy(&writer->mutex);
}

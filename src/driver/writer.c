#include "driver/writer.h"

#include "numerics/operator/motion.h"

#include "base/parallel.h"
#include "output/remote.h"

// A commit costs two syncs, so written rows wait up to this long to be committed together.
static const double COMMIT_SECONDS = 0.5;
enum { MEMBERS_PER_THREAD = 512 };

// Consecutive snapshots of one batch.
struct delivery {
    struct writer *writer;
    const struct batch *batch;
    struct block cells; // Rows by members.
    const void *reductions;
    _Atomic int64_t first_faulty_row;
    atomic_bool has_results; // Some member has come to its end.
};

// Ranks must deliver in step, so they take one row at a time.
static int max_rows(const struct writer *writer) {
    return writer->environment->ranks ? 1 : backend_max_rows(writer->backend);
}

// Whether the snapshot in a slot can be delivered with those in the slots from `first` on. Only a
// full batch leaves no gaps between them.
static bool joins(const struct writer *writer, int first, int slot) {
    const struct snapshot *snapshots = writer->snapshots;
    return slot < writer->backend->slots && snapshots[slot].batch == snapshots[first].batch &&
           snapshots[slot].row == snapshots[first].row + (slot - first) &&
           snapshots[slot].row != writer->stored_rows &&
           span_size(snapshots[first].batch->members) == writer->backend->capacity;
}

// Of so many snapshots from a slot on, those that can be delivered together.
static int count_joined(const struct writer *writer, int slot, int64_t waiting) {
    int rows = waiting > 0;
    while (rows < min64(waiting, max_rows(writer)) && joins(writer, slot, slot + rows))
        rows++;
    return rows;
}

// False after a failure, or after a second request to stop, which drops the queued snapshots. Only
// rank 0 drops them; the other ranks go on sending theirs.
static bool keeps_writing(struct writer *writer) {
    if (writer->environment->stops >= 2 && ranks_lead(writer->environment->ranks))
        error_set(&writer->error, DIFF1D_STOPPED, "stopped");
    return !failed(&writer->error);
}

static double *cell_values(const struct delivery *delivery, int64_t row, int64_t index) {
    return delivery->writer->series +
           (row - delivery->cells.rows.first) * span_size(delivery->cells.members) + index;
}

// That of a row, for one member.
static double own_time(const struct writer *writer, const struct system *system, int64_t row,
                       double common_time) {
    struct bounds common = {writer->schedule->start, writer->schedule->end};
    return system->own_schedule ? schedule_match(system->own_schedule, common, row, common_time)
                                : common_time;
}

static void record_failure(struct delivery *delivery, int64_t row, struct failure failure) {
    struct writer *writer = delivery->writer;
    failure.since = fmax(writer->state->time,
                         row > writer->first_row ? writer_time(writer, row - 1) : -INFINITY);
    member_state(writer->state, failure.member)->status = failure.fault.kind;
    atomic_min_index(&delivery->first_faulty_row, row);
    critical_enter();
    if (failure.member < writer->failure.member)
        writer->failure = failure;
    critical_leave();
}

// |u| of the field in which the diagnostics have found a fault.
static double largest_of(const struct system *system, struct fault fault, const double *values,
                         int64_t pitch) {
    if (fault.point != NO_INDEX)
        return NAN;
    values += field_series(system->model, fault.unknown, 0) * pitch;
    return fmax(-values[SERIES_MIN * pitch], values[SERIES_MAX * pitch]);
}

// Implicit steps report their events with each row. For the other methods the solver's thread has
// set them.
static void take_events(const struct delivery *delivery, int64_t index) {
    const struct system *system = &delivery->batch->systems[index];
    struct block cells = delivery->cells;
    const struct report *last =
        report_at(&system->sampling, delivery->reductions,
                  cell_values(delivery, cells.rows.end - 1, index) - delivery->writer->series);
    double *events = member_events(delivery->writer->state, cells.members.first + index);
    if (member_state(delivery->writer->state, cells.members.first + index)->status != FAULT_NONE)
        return;
    for (int k = 0; system->op && k < system->op->event_count; k++)
        events[k] = fmin(events[k], report_events(last)[k]);
}

// A single run's last row is the first that shows the event which ends it.
static void heed_last_event(struct delivery *delivery) {
    struct writer *writer = delivery->writer;
    struct span *rows = &delivery->cells.rows;
    double until = system_until(delivery->batch->systems);
    for (int64_t row = rows->first; row < rows->end; row++) {
        if (!has_happened(until, writer_time(writer, row)))
            continue;
        if (schedule_separates(writer->schedule, until, writer_time(writer, row)))
            writer->until = until;
        writer->last_row = row;
        rows->end = row + 1;
    }
}

static void keep_results(struct delivery *delivery, int64_t index,
                         const struct reductions *reductions, double time, double *values) {
    const struct system *system = &delivery->batch->systems[index];
    const struct model *model = system->model;
    int64_t pitch = block_size(delivery->cells);
    diagnostics_conclude(system, reductions, time, values, pitch);
    for (int i = model->first_result; i < model->first_event; i++)
        *state_results(delivery->writer->state, i - model->first_result,
                       delivery->cells.members.first + index) = values[i * pitch];
    delivery->has_results = true;
}

// A member that has failed or ended holds NaN from then on. In a sweep, the first snapshot after
// the event that ends a member shows it as it was then, and serves only its results.
static void diagnose_cell(struct delivery *delivery, int64_t index, int64_t row, double time) {
    const struct writer *writer = delivery->writer;
    const struct system *system = &delivery->batch->systems[index];
    int64_t pitch = block_size(delivery->cells);
    struct member_state *member =
        member_state(writer->state, delivery->cells.members.first + index);
    double *values = cell_values(delivery, row, index);
    const struct reductions *reductions =
        reductions_at(&system->sampling, delivery->reductions, values - writer->series);
    double until = system_until(system);
    if (!member->status && schedule_separates(writer->schedule, until, time)) {
        struct member_state last = *member;
        member->status = MEMBER_ENDED;
        bool is_known =
            (writer->state->results || writer->shows_endings) &&
            diagnostics_compute(system, reductions, until, &last, values, pitch).kind == FAULT_NONE;
        if (is_known && writer->state->results)
            keep_results(delivery, index, reductions, until, values);
        if (is_known && writer->shows_endings)
            return;
    }
    struct fault fault = member->status
                             ? (struct fault){0}
                             : diagnostics_compute(system, reductions, time, member, values, pitch);
    if (fault.kind != FAULT_NONE)
        record_failure(delivery, row,
                       (struct failure){delivery->cells.members.first + index, fault,
                                        .largest = largest_of(system, fault, values, pitch)});
    if (writer->state->results && !member->status &&
        (system->is_steady || has_happened(fmin(until, system->time.high), time)))
        keep_results(delivery, index, reductions,
                     has_happened(until, time) ? fmax(until, time) : time, values);
    for (int series = 0; member->status && series < system->sampling.series_count; series++)
        values[series * pitch] = NAN;
}

// Each member takes all its rows while its system is in the cache.
static void diagnose(void *context, struct span indices) {
    struct delivery *delivery = context;
    struct span rows = delivery->cells.rows;
    double times[MAX_DELIVERED_ROWS];
    for (int64_t row = rows.first; row < rows.end; row++)
        times[row - rows.first] = writer_time(delivery->writer, row);
    for (int64_t i = indices.first; i < indices.end; i++)
        for (int64_t row = rows.first; row < rows.end; row++)
            diagnose_cell(delivery, i, row,
                          own_time(delivery->writer, &delivery->batch->systems[i], row,
                                   times[row - rows.first]));
}

static bool write_piece(void *context, const struct piece *piece) {
    const struct delivery *delivery = context;
    struct writer *writer = delivery->writer;
    int bytes = delivery->batch->systems->sampling.value_bytes;
    struct block block = {span_shift(piece->block.rows, delivery->cells.rows.first),
                          span_shift(piece->block.members, delivery->cells.members.first),
                          piece->block.entries};
    if (block.rows.first < writer->stored_rows || block.rows.first >= delivery->cells.rows.end)
        return true;
    block.rows.end = min64(block.rows.end, delivery->cells.rows.end);
    int64_t next = 0;
    for (int64_t row = block.rows.first;
         writer->backend->workload->is_sweep && row < block.rows.end; row++)
        for (int64_t i = piece->block.members.first; i < piece->block.members.end;
             i++, next += span_size(block.entries))
            for (int64_t k = 0;
                 isnan(cell_values(delivery, row, i)[SERIES_MIN]) && k < span_size(block.entries);
                 k++)
                store_value(piece->values, bytes, next + k, NAN);
    return keeps_writing(writer) &&
           writer->sink->write(writer->sink, DATASET_W + (int)piece->stored, block, bytes,
                               piece->values, &writer->error);
}

static double status_of(const void *context, int64_t row, int64_t member, int64_t entry) {
    (void)row, (void)entry;
    const struct member_state *state =
        member_state(((const struct delivery *)context)->writer->state, member);
    return member_has_failed(state) ? state->status : FAULT_NONE;
}

struct event_source {
    const struct delivery *delivery;
    int event;
    double time; // Of the latest row.
};

// Whether a row, at its common time, shows a member's event.
static bool shows_event(const struct event_source *source, int64_t member, int64_t row,
                        double time) {
    const struct delivery *delivery = source->delivery;
    const struct system *system = &delivery->batch->systems[member - delivery->cells.members.first];
    return has_happened(member_events(delivery->writer->state, member)[source->event],
                        own_time(delivery->writer, system, row, time));
}

static double event_time_of(const void *context, int64_t row, int64_t member, int64_t entry) {
    (void)row, (void)entry;
    const struct event_source *source = context;
    return shows_event(source, member, source->delivery->cells.rows.end - 1, source->time)
               ? member_events(source->delivery->writer->state, member)[source->event]
               : NAN;
}

// An event's dataset is written with row 0, and again with any row that is the first to show it.
static void write_event(const struct delivery *delivery, int event) {
    struct writer *writer = delivery->writer;
    struct block cells = delivery->cells;
    struct event_source source = {delivery, event, writer_time(writer, cells.rows.end - 1)};
    bool is_new = cells.rows.first == 0;
    double before = is_new ? NAN : schedule_time(writer->schedule, cells.rows.first - 1);
    for (int64_t member = cells.members.first; member < cells.members.end && !is_new; member++)
        is_new = shows_event(&source, member, cells.rows.end - 1, source.time) &&
                 !shows_event(&source, member, cells.rows.first - 1, before);
    if (is_new)
        sink_generate(writer->sink,
                      DATASET_SERIES + delivery->batch->systems->model->first_event + event,
                      (struct block){{0, 1}, cells.members, {0, 1}}, event_time_of, &source, 1,
                      &writer->error);
}

static double position_of(const void *context, int64_t row, int64_t member, int64_t entry) {
    const struct delivery *delivery = context;
    int64_t index = member - delivery->batch->members.first;
    const struct system *system = &delivery->batch->systems[index];
    const struct model *model = system->model;
    double x = sampling_position(&system->sampling, &system->mesh, entry);
    if (!model->moves)
        return x;
    const double *series = cell_values(delivery, row, index);
    double states[MAX_STATES];
    for (int k = 0; k < model->state_count; k++)
        states[k] = series[input_series(model, k) * block_size(delivery->cells)];
    return isnan(series[SERIES_MIN]) ? NAN : moved_position(system->member, states, x);
}

static void write_diagnostics(const struct delivery *delivery) {
    struct writer *writer = delivery->writer;
    struct sink *sink = writer->sink;
    struct block cells = delivery->cells;
    const struct model *model = writer->backend->workload->system->model;
    for (int i = 0; i < model->first_result && keeps_writing(writer); i++)
        if (sink->datasets->list[DATASET_SERIES + i].name)
            sink->write(sink, DATASET_SERIES + i, cells, sizeof(double),
                        writer->series + i * block_size(cells), &writer->error);

    struct block members = {{0, 1}, cells.members, {0, 1}};
    bool is_first = cells.rows.first == max64(writer->first_row, writer->stored_rows);
    if ((is_first || delivery->first_faulty_row != NO_INDEX) && keeps_writing(writer))
        sink_generate(sink, DATASET_STATUS, members, status_of, delivery, 1, &writer->error);
    for (int i = model->first_result;
         (is_first || delivery->has_results) && i < model->first_event && keeps_writing(writer);
         i++)
        sink->write(sink, DATASET_SERIES + i, members, sizeof(double),
                    state_results(writer->state, i - model->first_result, cells.members.first),
                    &writer->error);
    for (int k = 0; k < writer->state->event_count && keeps_writing(writer); k++)
        write_event(delivery, k);
    members.entries.end = sink->datasets->list[DATASET_POSITION].entries;
    bool by_row = sink->datasets->list[DATASET_POSITION].per_row;
    members.rows = by_row ? cells.rows : members.rows;
    if ((by_row || cells.rows.first == 0) && keeps_writing(writer))
        sink_generate(sink, DATASET_POSITION, members, position_of, delivery, 1, &writer->error);
}

static void deliver(struct writer *writer, int slot, int rows) {
    const struct snapshot *snapshot = &writer->snapshots[slot];
    const struct ranks *ranks = writer->environment->ranks;
    struct backend *backend = writer->backend;
    struct delivery delivery = {
        writer,
        snapshot->batch,
        {{snapshot->row, snapshot->row + rows}, snapshot->batch->members, {0, 1}},
        .first_faulty_row = NO_INDEX};
    int members = (int)span_size(snapshot->batch->members);
    if (members > 0)
        delivery.reductions = backend->operations->reductions(backend, slot, rows, &writer->error);

    double began = clock_seconds(); // Waiting for the device is not writing.
    bool is_wanted = snapshot->row <= writer->last_row;
    delivery.cells.rows.end = is_wanted ? delivery.cells.rows.end : snapshot->row;
    if (delivery.reductions && is_wanted && keeps_writing(writer)) {
        for (int i = 0; i < members && writer->state->event_count > 0; i++)
            take_events(&delivery, i);
        if (!backend->workload->is_sweep)
            heed_last_event(&delivery);
        parallel_for(backend->workload->threads, (struct span){0, members}, MEMBERS_PER_THREAD,
                     diagnose, &delivery);
        if (snapshot->row >= writer->stored_rows)
            write_diagnostics(&delivery);
    }
    if (members > 0)
        backend->operations->fields(backend, slot, rows, members,
                                    &(struct receiver){write_piece, &delivery}, &writer->error);
    if (ranks)
        remote_gather(ranks, writer->sink, writer->message, &writer->error);

    // A sweep goes on without a member that fails. A single run keeps its earlier rows, and ends.
    int64_t faulty_row = backend->workload->is_sweep ? NO_INDEX : delivery.first_faulty_row;
    if (snapshot->completes_row && is_wanted && keeps_writing(writer))
        writer->written = max64(writer->written, min64(delivery.cells.rows.end, faulty_row));
    if (faulty_row != NO_INDEX)
        failure_explain(snapshot->batch->systems, &writer->failure, writer->schedule->dt,
                        &writer->error);
    writer->busy_seconds += clock_seconds() - began;
}

static double time_of(const void *writer, int64_t row, int64_t member, int64_t entry) {
    (void)member, (void)entry;
    return writer_time(writer, row);
}

// After a failed sync Linux forgets the failure, so those rows are never tried again.
static void commit(struct writer *writer) {
    if (writer->written == writer->committed)
        return;
    double began = clock_seconds();
    if (!ranks_lead(writer->environment->ranks) ||
        sink_commit(writer->sink,
                    (struct timed_rows){{writer->committed, writer->written}, time_of, writer},
                    &writer->error))
        writer->committed = writer->written;
    writer->written = writer->committed;
    writer->last_commit = clock_seconds();
    writer->busy_seconds += writer->last_commit - began;
}

static double commit_deadline(const struct writer *writer) {
    return writer->written > writer->committed ? writer->last_commit + COMMIT_SECONDS : INFINITY;
}

// Frees the slots that are finished, and waits for more. Returns their number: 0 if a commit is due
// first, and -1 at the end.
static int next_snapshots(struct writer *writer, int finished, int *slot) {
    pthread_mutex_lock(&writer->mutex);
    writer->freed += finished;
    pthread_cond_broadcast(&writer->freed_more);
    while (writer->published == writer->freed && !writer->closing &&
           condition_wait_until(&writer->published_more, &writer->mutex, commit_deadline(writer)))
        continue;
    *slot = (int)(writer->freed % writer->backend->slots);
    int rows = count_joined(writer, *slot, writer->published - writer->freed);
    rows = rows == 0 && writer->closing ? -1 : rows;
    pthread_mutex_unlock(&writer->mutex);
    return rows;
}

static void write_all(void *context) {
    struct writer *writer = context;
    int slot = 0;
    for (int rows = next_snapshots(writer, 0, &slot); rows >= 0;
         rows = next_snapshots(writer, rows, &slot)) {
        if (rows > 0)
            deliver(writer, slot, rows);
        if (clock_seconds() >= commit_deadline(writer))
            commit(writer);
        writer->failed = failed(&writer->error);
    }
}

bool writer_create(struct writer *writer, struct arena *arena) {
    const struct backend *backend = writer->backend;
    size_t cells = (size_t)max_rows(writer) * (size_t)backend->capacity;
    writer->failure.member = NO_INDEX;
    writer->last_row = NO_INDEX;
    writer->snapshots = arena_array(arena, (size_t)backend->slots, sizeof *writer->snapshots);
    writer->series = arena_array(
        arena, cells, (size_t)backend->workload->system->sampling.series_count * sizeof(double));
    writer->message =
        writer->environment->ranks ? arena_array(arena, REMOTE_MESSAGE_BYTES, 1) : NULL;
    pthread_mutex_init(&writer->mutex, NULL);
    condition_create(&writer->published_more);
    condition_create(&writer->freed_more);
    return !failed(arena->error);
}

bool writer_start(struct writer *writer, struct sink *sink, double until) {
    writer->sink = sink;
    writer->until = until;
    writer->first_row = writer->state->next_row;
    writer->written = writer->committed = max64(writer->first_row, writer->stored_rows);
    writer->closing = false;
    return sink->is_immediate ||
           thread_start(&writer->thread, write_all, writer, &writer->environment->error);
}

void writer_wait(struct writer *writer, int64_t snapshots) {
    if (writer->freed >= snapshots)
        return;
    pthread_mutex_lock(&writer->mutex);
    while (writer->freed < snapshots)
        pthread_cond_wait(&writer->freed_more, &writer->mutex);
    pthread_mutex_unlock(&writer->mutex);
}

// With a thread of its own, the writer works on one half of the slots while the other is filled.
int writer_room(const struct writer *writer) {
    int slots = writer->backend->slots;
    return (int)min64(slots - writer->published % slots,
                      writer->sink->is_immediate ? slots : divide_up(slots, 2));
}

int writer_reserve(struct writer *writer, int count) {
    writer_wait(writer, writer->published + count - writer->backend->slots);
    return (int)(writer->published % writer->backend->slots);
}

void writer_publish(struct writer *writer, struct snapshot first, int count) {
    int slot = (int)(writer->published % writer->backend->slots);
    for (int i = 0; i < count; i++, first.row++)
        writer->snapshots[slot + i] = first;
    for (int done = 0, rows = 0; writer->sink->is_immediate && done < count; done += rows) {
        rows = count_joined(writer, slot + done, count - done);
        deliver(writer, slot + done, rows);
        writer->freed += rows;
        commit(writer);
        writer->failed = failed(&writer->error);
    }
    pthread_mutex_lock(&writer->mutex);
    writer->published += count;
    pthread_mutex_unlock(&writer->mutex);
    pthread_cond_signal(&writer->published_more);
}

void writer_finish(struct writer *writer) {
    pthread_mutex_lock(&writer->mutex);
    writer->closing = true;
    pthread_cond_signal(&writer->published_more);
    pthread_mutex_unlock(&writer->mutex);
    thread_join(&writer->thread);
    commit(writer);
}

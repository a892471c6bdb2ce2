#include "job/file_loop.h"

#include <unistd.h>

// Checkpoints lie at least so many seconds apart, and so many times as long as one takes.
static const double CHECKPOINT_SECONDS = 2, WORK_PER_CHECKPOINT = 50;

// For the estimate of how long the first takes.
static const double DISK_BYTES_PER_SECOND = 5e8;

struct file_loop {
    const struct file_run *run;
    const struct provenance *provenance;
    struct result *result;
    int turn; // The checkpoint to write next.
};

// The new file takes the .part name with its first commit.
static bool create(const struct file_run *run, const struct provenance *provenance,
                   const struct saved *earlier, struct result *result) {
    const struct plan *plan = &run->simulation->plan;
    if (!result_create(result, &plan->datasets, &plan->config->model, &plan->first, provenance,
                       run->lock, plan->arena))
        return false;
    result->lock = run->lock;
    return !earlier || saved_copy(earlier, result, plan->arena);
}

bool file_loop_open(const struct file_run *run, const struct provenance *provenance,
                    struct result *result) {
    struct plan *plan = &run->simulation->plan;
    const struct saved *saved = plan->saved;
    if (!saved)
        unlink(run->lock->checkpoints); // Of an earlier run with this name.
    if (!run->lock->is_part)
        return create(run, provenance, saved, result);
    if (!result_open(result, &plan->datasets, run->lock->part, true, plan->arena))
        return false;
    plan->datasets.rows = result->datasets.rows;
    return plan->config->model.first_event == plan->config->model.series_count ||
           saved_retire_checksum(saved, result, plan->arena);
}

// Copies the rows so far into a file with room for so many.
static bool resize(const struct file_loop *loop, int64_t rows) {
    struct plan *plan = &loop->run->simulation->plan;
    struct lock *lock = loop->run->lock;
    struct saved earlier;
    result_close(loop->result);
    plan->datasets.rows = rows;
    if (!saved_read(&earlier, lock->part, plan->arena) ||
        !lock_check_room(lock, result_bytes(&plan->datasets, &plan->config->model),
                         plan->arena->error))
        return false;
    lock->is_part = false;
    bool created = create(loop->run, loop->provenance, &earlier, loop->result);
    lock->is_part = true;
    return created;
}

// Empty on any rank but 0.
static struct span room_in_result(const struct file_loop *loop) {
    h5_enter();
    struct span bytes = checkpoints_locate(loop->result->file);
    h5_leave();
    return bytes;
}

static bool write_checkpoint(struct file_loop *loop, bool durable) {
    struct simulation *simulation = loop->run->simulation;
    const struct plan *plan = &simulation->plan;
    const struct lock *lock = loop->run->lock;
    struct span room = room_in_result(loop);
    double offset = (double)room.first;
    if (!ranks_reduce(plan->environment->ranks, RANKS_MAX, &offset, 1, plan->arena->error))
        return false;
    struct checkpoints checkpoints = {
        span_size(room) == 0 ? lock->checkpoints : (lock->is_part ? lock->part : lock->temporary),
        (int64_t)offset, plan->datasets.members, loop->provenance->first_config};
    if (!simulation->backend->operations->unload(simulation->backend, &simulation->state))
        return false;
    // If the disk is full, the other one is left alone.
    loop->turn ^= checkpoints_write(&checkpoints, loop->turn, &simulation->state, durable,
                                    plan->environment->ranks, plan->arena);
    return !failed(plan->arena->error);
}

bool file_loop_run(const struct file_run *run, const struct provenance *provenance,
                   struct result *result, struct sink *sink) {
    struct simulation *simulation = run->simulation;
    const struct plan *plan = &simulation->plan;
    const struct state *state = &simulation->state;
    struct file_loop loop = {run, provenance, result, .turn = state->next_checkpoint};
    double writing_seconds =
        (double)plan->datasets.members * (double)state->field_bytes / DISK_BYTES_PER_SECOND;
    // The start may come from a file that is gone by the time that the run is resumed.
    if (plan->has_checkpoints && !plan->saved && plan->config->model.has_stored_start &&
        !write_checkpoint(&loop, false))
        return false;

    for (;;) {
        simulation->most_rows = (double)plan->datasets.rows;
        if (plan->has_checkpoints)
            simulation->pause_time =
                clock_seconds() + fmax(CHECKPOINT_SECONDS, WORK_PER_CHECKPOINT * writing_seconds);
        if (state->next_row < plan->datasets.rows &&
            !simulation_advance(simulation, sink, INFINITY))
            return false;
        if (simulation_is_over(simulation))
            break;
        if (state->next_row == plan->datasets.rows && !resize(&loop, plan_more_rows(plan)))
            return false;
        double began = clock_seconds();
        if (plan->has_checkpoints && !write_checkpoint(&loop, true))
            return false;
        writing_seconds = clock_seconds() - began;
    }

    if (state->next_row < plan->datasets.rows && !resize(&loop, state->next_row))
        return false;
    // Both get the end, for an extension. So a finished file does not depend on when it paused.
    for (int i = 0; plan->datasets.checkpoint_words > 0 && i < 2; i++)
        if (!write_checkpoint(&loop, false))
            return false;
    return true;
}

// The time loop, for every method, device and number of members.
//
// If all members fit one batch, as a single run's does, that batch goes through all the rows.
// Otherwise the batches take turns, in rounds. A batch goes on until it has used its share of the
// round's time, or has caught up with the batch before it. A row is complete once the last batch
// has passed it. How the rows are divided changes no bit of the result.
#include "driver/events.h"
#include "driver/simulation.h"
#include "driver/stage_ends.h"

// A stop loses the round under way, so rounds are short. But every round builds all the systems
// again, so it lasts many times as long as that takes.
static const double ROUND_SECONDS = 2, LOADINGS_PER_ROUND = 20;

// Chosen steps start short, so they tell the time that is left only after this part of the run.
static const double TELLING_PART = 0.02;

struct loop {
    struct simulation *simulation;
    struct environment *environment;
    struct sink *sink;
    pthread_t thread; // The caller's.

    double began, last_report; // On the clock.
    double earlier_steps;      // Those before it began.

    double turn_seconds;  // A batch's share of a round.
    double row_seconds;   // What a row takes a batch: at first an estimate, and then measured.
    int64_t end;          // The row before which it stops or pauses.
    double covered, from; // The time through which all batches have come, summed; and this one's.
};

static bool may_go_on(const struct loop *loop) {
    return !loop->simulation->writer.failed &&
           simulation_may_go_on(loop->simulation, pthread_equal(pthread_self(), loop->thread));
}

static void show_progress(const struct loop *loop, double time, double elapsed) {
    const struct simulation *simulation = loop->simulation;
    const struct plan *plan = &simulation->plan;
    const struct schedule *schedule = &plan->stepping.schedule;
    double reached = simulation->state.time +
                     (loop->covered + time - loop->from) / (double)simulation->batches.count;
    double updates = ((double)simulation->monitor.steps - loop->earlier_steps) *
                     (double)plan->first.mesh.points *
                     (plan->workload.is_sweep ? ranks_count(loop->environment->ranks) : 1);
    bool is_known =
        !plan->first.is_implicit || schedule->fixed ||
        reached - simulation->state.time > TELLING_PART * (plan->until - simulation->state.time);
    loop->environment->progress(
        loop->environment->progress_context,
        (reached - schedule->start) / (plan->until - schedule->start), updates / elapsed,
        is_known ? elapsed * (plan->until - reached) / (reached - simulation->state.time)
                 : INFINITY);
}

// The monitor's function. Only the caller's thread shows progress.
static bool report(void *context, double time) {
    struct loop *loop = context;
    if (loop->environment->progress && pthread_equal(pthread_self(), loop->thread) &&
        clock_seconds() >= loop->last_report + PROGRESS_SECONDS) {
        loop->last_report = clock_seconds();
        show_progress(loop, time, loop->last_report - loop->began);
    }
    return may_go_on(loop);
}

static bool has_ended(const struct loop *loop) {
    return loop->simulation->writer.last_row != NO_INDEX;
}

// Either all ranks publish a snapshot, or none does. With a `count` of 0 it only checks the
// outcome.
static bool publish(struct loop *loop, struct snapshot first, int count, enum outcome outcome) {
    struct error *error = &loop->environment->error;
    struct writer *writer = &loop->simulation->writer;
    int together = loop->environment->ranks ? 1 : count;
    for (int done = 0; done < count; done += together, first.row += together) {
        if (!ranks_agree(loop->environment->ranks, error))
            return false;
        writer_publish(writer, first, together);
    }
    if (outcome == STOPPED || outcome == FAILED) {
        error_set(error, DIFF1D_STOPPED, "stopped"); // Unless there is a better reason.
        return false;
    }
    int64_t row = first.row - 1;
    bool inspects =
        count > 0 && first.completes_row && loop->sink->inspect && row >= writer->stored_rows;
    if (inspects || outcome == FAULTED)
        writer_wait(writer, writer->published);
    if (inspects && row <= writer->last_row && may_go_on(loop) &&
        !loop->sink->inspect(loop->sink, writer_time(writer, row)) && may_go_on(loop))
        loop->environment->stops++;
    return true;
}

// For methods whose steps end on each row. On a GPU, advancing and capturing only queue work, and
// the writer waits for it. So snapshot k is written while the kernels for snapshot k + 1 run.
static bool land_on_row(struct loop *loop, struct snapshot snapshot) {
    struct simulation *simulation = loop->simulation;
    struct backend *backend = simulation->backend;
    const struct stepping *stepping = &simulation->plan.stepping;
    bool has_members = span_size(snapshot.batch->members) > 0;
    struct bounds time = {loop->from, writer_time(&simulation->writer, snapshot.row)};
    enum outcome outcome = snapshot.row == 0 || may_go_on(loop) ? REACHED : STOPPED;
    if (outcome == REACHED && events_are_pending(simulation, snapshot.batch))
        outcome = events_advance(simulation, snapshot.batch, time);
    else if (outcome == REACHED && time.high > time.low && has_members)
        outcome = stepping->method->advance(stepping, backend, time.low, time.high);

    if (outcome != REACHED && outcome != FAULTED)
        return publish(loop, snapshot, 0, outcome);
    int slot = writer_reserve(&simulation->writer, 1);
    bool captured = !has_members || backend->operations->capture(backend, slot);
    return publish(loop, snapshot, captured, captured ? outcome : FAILED);
}

// For implicit steps, which write several rows in one go. Each is published as soon as all the
// members have it.
static bool integrate_rows(struct loop *loop, struct snapshot first, int count) {
    struct simulation *simulation = loop->simulation;
    struct backend *backend = simulation->backend;
    struct writer *writer = &simulation->writer;
    const struct schedule *schedule = &simulation->plan.stepping.schedule;
    struct instant times[MAX_REQUESTED_ROWS];
    for (int i = 0; i < count; i++)
        times[i] = schedule_locate(schedule, writer_time(writer, first.row + i));
    struct row_request request = {{first.row, first.row + count},
                                  times,
                                  writer_time(writer, min64(first.row + count, schedule->rows - 1)),
                                  .begins = true,
                                  .step_limit = INFINITY};
    if (first.row == 0 && method_searches(simulation->plan.stepping.method) &&
        span_size(first.batch->members) > 0 &&
        !publish(loop, first, 0, simulation_search(simulation, first.batch)))
        return false;

    int slot = writer_reserve(writer, count);
    for (; first.row < request.rows.end && !has_ended(loop); request.begins = false) {
        int64_t reached = first.row;
        enum outcome outcome = first.row == 0 || may_go_on(loop) ? REACHED : STOPPED;
        if (outcome == REACHED && span_size(first.batch->members) == 0)
            reached = request.rows.end;
        else if (outcome == REACHED)
            outcome = backend->operations->integrate(backend, request, slot, &reached);
        if (!publish(loop, first, (int)(reached - first.row), outcome))
            return false;
        first.row = reached;
    }
    return true;
}

// The rows that a batch takes in one go. They should last no longer than its turn, or than the time
// between two pauses. A single run's row 0 goes by itself, so that it has a file at once.
static int count_rows(const struct loop *loop, int64_t row, int64_t end) {
    const struct simulation *simulation = loop->simulation;
    const struct plan *plan = &simulation->plan;
    if (!plan->first.is_implicit || loop->sink->inspect || (row == 0 && !plan->workload.is_sweep))
        return 1;
    double count =
        (double)min64(min64(end - row, MAX_REQUESTED_ROWS), writer_room(&simulation->writer));
    if (simulation->batches.count > 1 || isfinite(simulation->pause_time))
        count = fmin(count, fmax(1, (row == 0) + loop->turn_seconds / loop->row_seconds));
    ranks_reduce(loop->environment->ranks, RANKS_MIN, &count, 1, &loop->environment->error);
    return (int)count;
}

// Whether any rank says so.
static bool any_rank(const struct loop *loop, bool holds) {
    double value = holds;
    ranks_reduce(loop->environment->ranks, RANKS_MAX, &value, 1, &loop->environment->error);
    return value != 0;
}

// Takes a batch through the rows before `end`, or as many of them as its turn has time for. Row 0
// takes no time, so after it the estimate for row 1 decides. The first batch decides where to
// pause.
static bool take_turn(struct loop *loop, const struct batch *batch, int64_t index, int64_t end) {
    struct simulation *simulation = loop->simulation;
    struct writer *writer = &simulation->writer;
    double began = clock_seconds();
    int64_t first_row = simulation->batches.next_rows[index];
    int64_t row = first_row;
    loop->from =
        row == simulation->state.next_row ? simulation->state.time : writer_time(writer, row - 1);
    while (row < end && !has_ended(loop)) {
        struct snapshot snapshot = {batch, row, index == simulation->batches.count - 1};
        int count = count_rows(loop, row, end);
        if (!(simulation->plan.first.is_implicit ? integrate_rows(loop, snapshot, count)
                                                 : land_on_row(loop, snapshot)))
            return false;
        row += count;
        loop->covered += writer_time(writer, row - 1) - loop->from;
        loop->from = writer_time(writer, row - 1);

        bool may_pause = index == 0 && isfinite(simulation->pause_time);
        if (!may_pause && simulation->batches.count == 1)
            continue;
        double now = clock_seconds();
        double seconds = row == 1 ? loop->row_seconds : now - began;
        if (row > 1)
            loop->row_seconds = seconds / (double)(row - max64(first_row, 1));
        if (may_pause && any_rank(loop, now > simulation->pause_time))
            end = loop->end = row;
        if (simulation->batches.count > 1 &&
            any_rank(loop, loop->sink->inspect || seconds > loop->turn_seconds))
            end = row;
    }
    simulation->batches.next_rows[index] = row;
    return true;
}

// A batch that is ahead of the last one sits the round out.
static bool take_round(struct loop *loop) {
    int64_t end = loop->end;
    struct batches *batches = &loop->simulation->batches;
    int64_t complete_rows = batches->next_rows[batches->count - 1];
    bool is_first = true;
    for (int64_t index = 0; index < batches->count; end = batches->next_rows[index++]) {
        if (batches->next_rows[index] > complete_rows)
            continue;
        const struct batch *batch = batches_load(batches, index);
        if (is_first)
            loop->turn_seconds = fmax(ROUND_SECONDS / (double)batches->count,
                                      LOADINGS_PER_ROUND * batches->loaded->seconds);
        is_first = false;
        if (!batch || !take_turn(loop, batch, index, end))
            return false;
    }
    return true;
}

bool simulation_advance(struct simulation *simulation, struct sink *sink, double until) {
    struct environment *environment = simulation->plan.environment;
    const struct schedule *schedule = &simulation->plan.stepping.schedule;
    struct state *state = &simulation->state;
    struct writer *writer = &simulation->writer;
    struct statistics *statistics = &simulation->statistics;
    int64_t batches = simulation->batches.count;
    struct loop loop = {simulation, environment, sink, pthread_self(),
                        .turn_seconds = ROUND_SECONDS};
    double unforeseen = unforeseen_work();
    loop.began = loop.last_report = clock_seconds();
    for (int64_t index = 0; index < batches; index++)
        simulation->batches.next_rows[index] = state->next_row;
    loop.earlier_steps = (double)simulation->monitor.steps;
    loop.row_seconds =
        simulation->plan.seconds / (double)batches / (double)max64(1, schedule->rows - 1);
    simulation->monitor.report = report;
    simulation->monitor.context = &loop;

    until = fmin(until, simulation->plan.until);
    loop.end = (int64_t)fmin(simulation->most_rows,
                             (double)schedule_rows_until(schedule, state->next_row, &until));
    if (!writer_start(writer, sink, until))
        return false;
    while (simulation->batches.next_rows[batches - 1] < loop.end && !has_ended(&loop) &&
           take_round(&loop))
        continue;
    writer_finish(writer);

    statistics->solve_seconds += clock_seconds() - loop.began;
    statistics->unforeseen += unforeseen_work() - unforeseen;
    statistics->compute_seconds = simulation->backend->operations->synchronise(simulation->backend);
    if (failed(&writer->error)) // The writer lags behind the solver, so what it met came first.
        environment->error = writer->error;
    if (simulation->plan.config->model.stage_count > 0)
        stage_ends_write(simulation, sink);
    int64_t last_row = min64(loop.end - 1, writer->last_row);
    state->time = writer_time(writer, last_row);
    state->next_row =
        last_row + (has_ended(&loop) || state->time == schedule_time(schedule, last_row));
    if (has_ended(&loop))
        simulation->plan.until = state->time;

    double steps = (double)simulation->monitor.steps;
    enum ranks_operation all = simulation->plan.workload.is_sweep ? RANKS_SUM : RANKS_MAX;
    bool agreed = ranks_reduce(environment->ranks, all, &steps, 1, &environment->error);
    statistics->steps = steps / (double)model_members(&simulation->plan.config->model);
    return agreed && (!simulation->plan.workload.is_sweep || !simulation_is_over(simulation) ||
                      simulation_find_roughest(simulation));
}

// The time loop, for every method, device and number of members.
//
// If all members fit one batch, as a single run's does, that batch goes through all the rows.
// Otherwise the batches take turns, in rounds. A batch goes on until it has used its share of the
// round's time, or has caught up with the batch before it. A row is complete once the last batch
// has passed it. How the rows are divided changes no bit of the result.
#include "driver/simulation.h"

// A stop loses the round under way, so rounds are short. But every round builds all the systems
// again, so it lasts many times as long as that takes.
static const double ROUND_SECONDS = 2, LOADINGS_PER_ROUND = 10;
static const double PROGRESS_SECONDS = 0.1;

struct loop {
    struct simulation *simulation;
    struct environment *environment;
    struct sink *sink;
    pthread_t thread; // The caller's.

    double began, last_report; // On the clock.

    double turn_seconds;  // A batch's share of a round.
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
    double updates = ((double)simulation->monitor.steps - simulation->statistics.scouting_steps) *
                     (double)plan->first.mesh.points *
                     (plan->workload.is_sweep ? ranks_count(loop->environment->ranks) : 1);
    loop->environment->progress(
        loop->environment->progress_context,
        (reached - schedule->start) / (plan->until - schedule->start), updates / elapsed,
        elapsed * (plan->until - reached) / (reached - simulation->state.time));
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

// On a GPU, advancing and capturing only queue work, and the writer waits for it. So snapshot k is
// written while the kernels for snapshot k + 1 run. Either all ranks publish a snapshot, or none
// does.
static bool take_snapshot(struct loop *loop, struct snapshot snapshot, enum outcome outcome) {
    struct backend *backend = loop->simulation->backend;
    struct writer *writer = &loop->simulation->writer;
    bool captured = outcome == REACHED || outcome == FAULTED;
    if (captured) {
        int slot = writer_reserve(writer);
        captured =
            span_size(snapshot.batch->members) == 0 || backend->operations->capture(backend, slot);
    }
    if (!captured)
        error_set(backend->error, DIFF1D_STOPPED, "stopped"); // Unless there is a better reason.
    if (!ranks_agree(loop->environment->ranks, backend->error))
        return false;
    writer_publish(writer, snapshot);

    bool inspects = snapshot.completes_row && loop->sink->inspect;
    if (inspects || outcome == FAULTED)
        writer_wait(writer, writer->published);
    if (inspects && may_go_on(loop) &&
        !loop->sink->inspect(loop->sink, writer_time(writer, snapshot.row)) && may_go_on(loop))
        loop->environment->stops++;
    return true;
}

// Row 0 takes no time, so after it the plan's estimate for row 1 decides.
static bool turn_is_over(const struct loop *loop, int64_t row, double seconds) {
    const struct plan *plan = &loop->simulation->plan;
    double batches = (double)loop->simulation->batches.count;
    if (row == 0)
        seconds = plan->seconds / batches / (double)(plan->stepping.schedule.rows - 1);
    double is_over = loop->sink->inspect || seconds > loop->turn_seconds;
    ranks_reduce(loop->environment->ranks, RANKS_MAX, &is_over, 1, &loop->environment->error);
    return is_over != 0;
}

// Takes a batch through the rows before `end`, or as many of them as its turn has time for.
static bool take_turn(struct loop *loop, const struct batch *batch, int64_t index, int64_t end) {
    struct simulation *simulation = loop->simulation;
    const struct stepping *stepping = &simulation->plan.stepping;
    double began = clock_seconds();
    int64_t row = simulation->batches.next_rows[index];
    loop->from = row == simulation->state.next_row ? simulation->state.time
                                                   : writer_time(&simulation->writer, row - 1);
    for (; row < end; row++) {
        double to = writer_time(&simulation->writer, row);
        enum outcome outcome = row == 0 || may_go_on(loop) ? REACHED : STOPPED;
        if (outcome == REACHED && to > loop->from && span_size(batch->members) > 0)
            outcome = stepping->method->advance(stepping, simulation->backend, loop->from, to);
        struct snapshot snapshot = {batch, row, index == simulation->batches.count - 1};
        if (!take_snapshot(loop, snapshot, outcome))
            return false;
        loop->covered += to - loop->from;
        loop->from = to;
        if (simulation->batches.count > 1 && turn_is_over(loop, row, clock_seconds() - began))
            end = row + 1;
    }
    simulation->batches.next_rows[index] = row;
    return true;
}

// A batch that is ahead of the last one sits the round out.
static bool take_round(struct loop *loop, int64_t end) {
    struct batches *batches = &loop->simulation->batches;
    int64_t complete_rows = batches->next_rows[batches->count - 1];
    double loading_seconds = 0;
    for (int64_t index = 0; index < batches->count; end = batches->next_rows[index++]) {
        if (batches->next_rows[index] > complete_rows)
            continue;
        double began = clock_seconds();
        const struct batch *batch = batches_load(batches, index);
        loading_seconds += clock_seconds() - began;
        if (!batch || !take_turn(loop, batch, index, end))
            return false;
    }
    loop->turn_seconds =
        fmax(ROUND_SECONDS, LOADINGS_PER_ROUND * loading_seconds) / (double)batches->count;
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
                        .turn_seconds = ROUND_SECONDS / (double)batches};
    loop.began = loop.last_report = clock_seconds();
    for (int64_t index = 0; index < batches; index++)
        simulation->batches.next_rows[index] = state->next_row;
    simulation->monitor = (struct monitor){report, &loop, (long long)statistics->scouting_steps};
    until = fmin(until, simulation->plan.until);
    int64_t end = schedule_rows_until(schedule, state->next_row, &until);
    if (!writer_start(writer, sink, until))
        return false;

    while (simulation->batches.next_rows[batches - 1] < end && take_round(&loop, end))
        continue;

    writer_finish(writer);
    statistics->solve_seconds = statistics->scouting_seconds + clock_seconds() - loop.began;
    statistics->compute_seconds = statistics->scouting_seconds +
                                  simulation->backend->operations->synchronise(simulation->backend);
    if (failed(&writer->error)) // The writer lags behind the solver, so what it met came first.
        environment->error = writer->error;
    state->time = until;
    state->next_row = until < schedule_time(schedule, end - 1) ? end - 1 : end;

    double steps = (double)simulation->monitor.steps;
    enum ranks_operation all = simulation->plan.workload.is_sweep ? RANKS_SUM : RANKS_MAX;
    bool agreed = ranks_reduce(environment->ranks, all, &steps, 1, &environment->error);
    statistics->steps = steps / (double)model_members(&simulation->plan.config->model);
    return agreed;
}

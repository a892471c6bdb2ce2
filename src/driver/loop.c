// The time loop, for every method, device and number of members.
//
// If all members fit one batch, as a single run's does, that batch goes through all the rows.
// Otherwise the rows are taken in rounds: each batch in turn goes through the rows of a round,
// which are then complete. How the rows are divided changes no bit of the result.
#include "driver/simulation.h"

// A stop loses the round under way, so rounds are short. But every round builds all the systems
// again, so it lasts many times as long as that takes.
static const double ROUND_SECONDS = 2, ROUND_OVER_LOADING = 10;
static const double PROGRESS_SECONDS = 0.1;

struct loop {
    struct simulation *simulation;
    struct environment *environment;
    struct sink *sink;
    pthread_t thread; // The caller's.

    double began, last_report; // On the clock.

    struct span rows; // Of this round.
    double from, to;  // The times before and after it.
    int64_t batch;
    double round_seconds; // About the longest that it should take.
};

static bool may_go_on(const struct loop *loop) {
    return loop->environment->stops == 0 && !loop->simulation->writer.failed;
}

static void show_progress(const struct loop *loop, double time, double elapsed) {
    const struct simulation *simulation = loop->simulation;
    const struct plan *plan = &simulation->plan;
    const struct schedule *schedule = &plan->stepping.schedule;
    double covered = (double)loop->batch * (loop->to - loop->from) + time - loop->from;
    double reached = loop->from + covered / (double)simulation->batches.count;
    double updates = (double)simulation->monitor.steps * (double)plan->first.mesh.points *
                     (plan->workload.is_sweep ? ranks_count(loop->environment->ranks) : 1);
    loop->environment->progress(
        loop->environment->progress_context,
        (reached - schedule->start) / (schedule->end - schedule->start), updates / elapsed,
        elapsed * (schedule->end - reached) / (reached - simulation->state.time));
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

// The first batch ends the round at this row if its `seconds` so far show that the round is long
// enough. Row 0 takes no time, so there the plan's estimate for row 1 decides.
static void limit_round(struct loop *loop, int64_t row, double seconds) {
    const struct plan *plan = &loop->simulation->plan;
    seconds = row == 0 ? plan->seconds / (double)(plan->stepping.schedule.rows - 1)
                       : seconds * (double)loop->simulation->batches.count;
    double ends = loop->sink->inspect || seconds > loop->round_seconds;
    ranks_reduce(loop->environment->ranks, RANKS_MAX, &ends, 1, &loop->environment->error);
    loop->rows.end = ends != 0 ? row + 1 : loop->rows.end;
}

// Takes every member through the rows of one round.
static bool take_round(struct loop *loop) {
    struct simulation *simulation = loop->simulation;
    struct batches *batches = &simulation->batches;
    const struct stepping *stepping = &simulation->plan.stepping;
    double loading_seconds = 0;

    for (loop->batch = 0; loop->batch < batches->count; loop->batch++) {
        double began = clock_seconds();
        const struct batch *batch =
            batches_load(batches, loop->batch, loop->to == stepping->schedule.end);
        if (!batch)
            return false;
        double loaded = clock_seconds();
        loading_seconds += loaded - began;

        double time = loop->from;
        for (int64_t row = loop->rows.first; row < loop->rows.end; row++) {
            double next = writer_time(&simulation->writer, row);
            enum outcome outcome = row == 0 || may_go_on(loop) ? REACHED : STOPPED;
            if (outcome == REACHED && next > time && span_size(batch->members) > 0)
                outcome = stepping->method->advance(stepping, simulation->backend, time, next);
            struct snapshot snapshot = {batch, row, loop->batch == batches->count - 1};
            if (!take_snapshot(loop, snapshot, outcome))
                return false;
            if (loop->batch == 0 && batches->count > 1)
                limit_round(loop, row, clock_seconds() - loaded);
            time = next;
        }
        loop->to = time;
    }
    loop->round_seconds = fmax(ROUND_SECONDS, ROUND_OVER_LOADING * loading_seconds);
    return true;
}

bool simulation_advance(struct simulation *simulation, struct sink *sink, double until) {
    struct environment *environment = simulation->plan.environment;
    const struct schedule *schedule = &simulation->plan.stepping.schedule;
    struct state *state = &simulation->state;
    struct writer *writer = &simulation->writer;
    struct statistics *statistics = &simulation->statistics;
    struct loop loop = {simulation, environment, sink, pthread_self(), .to = state->time};
    loop.began = loop.last_report = clock_seconds();
    loop.round_seconds = ROUND_SECONDS;
    simulation->monitor = (struct monitor){report, &loop, 0};
    int64_t end = schedule_rows_until(schedule, state->next_row, &until);
    if (!writer_start(writer, sink, until))
        return false;

    for (int64_t row = state->next_row; row < end; row = loop.rows.end) {
        loop.rows = (struct span){row, end};
        loop.from = loop.to;
        if (!take_round(&loop))
            break;
    }

    writer_finish(writer);
    statistics->solve_seconds = clock_seconds() - loop.began;
    statistics->compute_seconds = simulation->backend->operations->synchronise(simulation->backend);
    if (failed(&writer->error)) // The writer lags behind the solver, so what it met came first.
        environment->error = writer->error;
    state->time = until;
    state->next_row = end - (until < schedule_time(schedule, end - 1));

    double steps = (double)simulation->monitor.steps;
    enum ranks_operation all = simulation->plan.workload.is_sweep ? RANKS_SUM : RANKS_MAX;
    bool agreed = ranks_reduce(environment->ranks, all, &steps, 1, &environment->error);
    statistics->steps = steps / (double)model_members(&simulation->plan.config->model);
    return agreed;
}

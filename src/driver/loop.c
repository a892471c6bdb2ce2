// The time loop, for every method, device and number of members.
//
// If all members fit one batch, as a single run's does, that batch goes through all the rows.
// Otherwise the rows are taken in rounds: each batch in turn goes through the rows of a round,
// which are then complete. How the rows are divided changes no bit of the result.
#include "backend/cost.h"
#include "driver/simulation.h"

// A stop loses the round under way, so rounds are short. But every round builds all the systems
// again, so it lasts many times as long as that takes.
static const double ROUND_SECONDS = 0.5, ROUND_OVER_LOADING = 10;
static const double PROGRESS_SECONDS = 0.1;
enum { ROUND_GROWTH = 4 };

struct loop {
    struct simulation *simulation;
    struct environment *environment;
    struct sink *sink;
    pthread_t thread; // The caller's.

    struct span rows; // Of this round.
    double from, to;  // Its times.
    int64_t batch;
    double pace;            // Seconds of work for each unit of the problem's time.
    double loading_seconds; // In the last round.
};

static bool may_go_on(const struct loop *loop) {
    return loop->environment->stops == 0 && !loop->simulation->writer.failed;
}

// The monitor's function. Only the caller's thread shows progress.
static bool report(void *context, double time) {
    const struct loop *loop = context;
    struct simulation *simulation = loop->simulation;
    struct statistics *statistics = &simulation->statistics;
    const struct schedule *schedule = &simulation->plan.stepping.schedule;
    bool shows = loop->environment->progress && pthread_equal(pthread_self(), loop->thread);
    double now = shows ? clock_seconds() : 0;
    if (shows && now >= statistics->last_report + PROGRESS_SECONDS) {
        double elapsed = now - statistics->began;
        double reached =
            loop->from + ((double)loop->batch * (loop->to - loop->from) + time - loop->from) /
                             (double)simulation->batches.count;
        double copies =
            simulation->plan.workload.is_sweep ? ranks_count(loop->environment->ranks) : 1;
        statistics->last_report = now;
        loop->environment->progress(loop->environment->progress_context,
                                    (reached - schedule->start) / (schedule->end - schedule->start),
                                    copies * (double)simulation->monitor.steps *
                                        (double)simulation->plan.first.mesh.points / elapsed,
                                    elapsed * (schedule->end - reached) /
                                        (reached - statistics->first_time));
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

// Takes every member through the rows of one round.
static bool take_round(struct loop *loop) {
    struct simulation *simulation = loop->simulation;
    struct batches *batches = &simulation->batches;
    const struct stepping *stepping = &simulation->plan.stepping;

    for (loop->batch = 0; loop->batch < batches->count; loop->batch++) {
        double began = clock_seconds();
        const struct batch *batch =
            batches_load(batches, loop->batch, loop->to == stepping->schedule.end);
        if (!batch)
            return false;
        loop->loading_seconds += clock_seconds() - began;

        double time = loop->from;
        for (int64_t row = loop->rows.first; row < loop->rows.end; row++) {
            double next = writer_time(&simulation->writer, row);
            enum outcome outcome = row == 0 || may_go_on(loop) ? REACHED : STOPPED;
            if (outcome == REACHED && next > time && span_size(batch->members) > 0)
                outcome = stepping->method->advance(stepping, simulation->backend, time, next);
            if (!take_snapshot(loop,
                               (struct snapshot){batch, row, loop->batch == batches->count - 1},
                               outcome))
                return false;
            time = next;
        }
    }
    return true;
}

// Where the round that begins at rows.first should end, at `end` at the latest. Nobody knows
// beforehand how many steps a method will choose, so such rounds start small.
static int64_t choose_round(struct loop *loop, int64_t last_rows, int64_t end) {
    struct simulation *simulation = loop->simulation;
    if (simulation->batches.count == 1)
        return end;
    if (simulation->plan.stepping.method->has_controller &&
        !simulation->plan.workload.control.fixed)
        end = min64(end, loop->rows.first + max64(2, ROUND_GROWTH * last_rows));

    double seconds = fmax(ROUND_SECONDS, ROUND_OVER_LOADING * loop->loading_seconds);
    int64_t row = loop->rows.first + 1;
    // A round of row 0 alone is all loading, so row 1 may take longer.
    while (row < end && !loop->sink->inspect &&
           loop->pace * (writer_time(&simulation->writer, row) - loop->from) <=
               (row == 1 ? 4 : 1) * seconds)
        row++;
    double agreed = (double)row;
    ranks_reduce(loop->environment->ranks, RANKS_MIN, &agreed, 1, &loop->environment->error);
    return (int64_t)agreed;
}

static void take_rounds(struct loop *loop, int64_t end) {
    const struct plan *plan = &loop->simulation->plan;
    const struct schedule *schedule = &plan->stepping.schedule;
    double seconds =
        plan->device == DEVICE_GPU
            ? gpu_solve_seconds(&plan->workload, &plan->gpu)
            : cost_cpu_seconds(&plan->workload, plan->first.formulas.simd, plan->threads);
    loop->pace = seconds / (schedule->end - schedule->start);

    while (loop->rows.end < end) {
        int64_t last_rows = span_size(loop->rows);
        loop->from = loop->to;
        loop->rows.first = loop->rows.end;
        loop->rows.end = choose_round(loop, last_rows, end);
        if (failed(&loop->environment->error))
            return;
        loop->to = writer_time(&loop->simulation->writer, loop->rows.end - 1);
        loop->loading_seconds = 0;
        double began = clock_seconds();
        if (!take_round(loop))
            return;
        if (loop->to > loop->from)
            loop->pace =
                fmax((clock_seconds() - began - loop->loading_seconds) / (loop->to - loop->from),
                     loop->pace / 16);
    }
}

bool simulation_advance(struct simulation *simulation, struct sink *sink, double until) {
    struct environment *environment = simulation->plan.environment;
    const struct schedule *schedule = &simulation->plan.stepping.schedule;
    struct state *state = &simulation->state;
    struct writer *writer = &simulation->writer;
    struct loop loop = {simulation,
                        environment,
                        sink,
                        pthread_self(),
                        .rows = {state->next_row, state->next_row},
                        .to = state->time};
    int64_t end = schedule_rows_until(schedule, state->next_row, &until);
    struct statistics *statistics = &simulation->statistics;
    *statistics = (struct statistics){.began = clock_seconds(), .first_time = state->time};
    statistics->last_report = statistics->began;
    simulation->monitor = (struct monitor){report, &loop, 0};
    if (!writer_start(writer, sink, until))
        return false;

    take_rounds(&loop, end);

    writer_finish(writer);
    statistics->solve_seconds = clock_seconds() - statistics->began;
    statistics->compute_seconds = simulation->backend->operations->synchronise(simulation->backend);
    if (failed(&writer->error)) // The writer lags behind the solver, so what it met came first.
        environment->error = writer->error;
    state->time = until;
    state->next_row = end - (until < schedule_time(schedule, end - 1));

    double steps = (double)simulation->monitor.steps;
    bool agreed =
        ranks_reduce(environment->ranks, simulation->plan.workload.is_sweep ? RANKS_SUM : RANKS_MAX,
                     &steps, 1, &environment->error);
    statistics->steps = steps / (double)model_members(&simulation->plan.config->model);
    return agreed;
}

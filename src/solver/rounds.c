// A sweep's outer loop. A round takes all members through some rows, a parcel of members at a time,
// and then commits those rows. A thread writes each parcel while the next is computed.
//
// Deriving a member costs as much as a thousand or so of its steps, so a round has enough rows to
// pay for that. How many it has changes no bit of the result.
#include "model/cost.h"
#include "solver/visit.h"

static const double PARCEL_BYTES = 32 << 20, WEIGHT_BYTES = 16 << 20;
static const double SHORTEST_ROUND_SECONDS = 0.5, ROUND_OVER_DERIVING = 6;
enum { MOST_ROWS = 4096, GROWTH = 3 };

struct rounds {
    diff1d_job *job;
    struct visit visit;
    struct passage *passages;
    double *weights;
    int64_t most_rows; // In the next round.
    double pace;       // Seconds of work for each unit of the problem's time.

    // The same on all ranks:
    int64_t most_members;   // That any has.
    int64_t fewest_members; // That keep the carriers busy.
    size_t room;            // Of each buffer.

    char *buffers[2];
    int64_t sent;

    // The writing thread's:
    struct thread thread;
    struct parcel parcel;
    int64_t parcel_size, parcel_index; // Which of each rank's members it has.
};

static double bytes_for(const struct rounds *rounds, struct span rows, int64_t members) {
    return (double)parcel_bytes(&(struct parcel){&rounds->job->problem, rows, {0, members}, NULL});
}

static void write_and_commit(struct rounds *rounds) {
    diff1d_job *job = rounds->job;
    struct writer *writer = &job->writer;
    struct parcel parcel = rounds->parcel;
    for (int rank = 0; rank < ranks_count(job->ranks); rank++) {
        parcel.members = span_piece(roster_share(&job->problem, job->ranks, rank),
                                    rounds->parcel_size, rounds->parcel_index);
        if (rank > 0)
            ranks_receive(job->ranks, rank, parcel.bytes, parcel_bytes(&parcel));
        if (!failed(&writer->error))
            parcel_write(&parcel, &job->result, &writer->error);
    }
    bool is_last = (rounds->parcel_index + 1) * rounds->parcel_size >= rounds->most_members;
    if (is_last && !failed(&writer->error) &&
        result_commit(&job->result, parcel.rows.first, parcel.rows.end, NULL, &writer->error) &&
        claim_show(&job->claim, &writer->error))
        writer->committed = parcel.rows.end;
    atomic_store(&writer->failed, failed(&writer->error));
}

static void deliver(void *context) {
    struct rounds *rounds = context;
    double began = clock_seconds();
    if (ranks_lead(rounds->job->ranks))
        write_and_commit(rounds);
    else
        ranks_send(rounds->job->ranks, 0, rounds->parcel.bytes, parcel_bytes(&rounds->parcel));
    rounds->job->writer.busy_seconds += clock_seconds() - began;
}

// A parcel is sent by all ranks or by none.
static bool take_parcel(struct rounds *rounds, struct span rows, int64_t size, int64_t index) {
    diff1d_job *job = rounds->job;
    struct parcel parcel = {&job->problem, rows, span_piece(job->roster.own, size, index),
                            rounds->buffers[rounds->sent++ % 2]};
    double began = clock_seconds();
    rounds->visit.parcel = &parcel;
    visit_members(&rounds->visit);
    rounds->visit.parcel = NULL;
    job->statistics.compute_seconds += clock_seconds() - began;
    thread_join(&rounds->thread);
    if (failed(&job->writer.error))
        job->error = job->writer.error;
    if (!ranks_agree(job->ranks, &job->error))
        return false;
    rounds->parcel = parcel;
    rounds->parcel_size = size;
    rounds->parcel_index = index;
    if (!thread_start(&rounds->thread, deliver, rounds, &(struct error){0}))
        deliver(rounds);
    return true;
}

static double time_taken_by(const struct rounds *rounds, struct span rows) {
    const struct schedule *schedule = &rounds->job->problem.schedule;
    return schedule_moment(schedule, rows.end - 1).time -
           schedule_time_before(schedule, rows.first);
}

static struct span choose_rows(struct rounds *rounds, int64_t first) {
    diff1d_job *job = rounds->job;
    double seconds =
        fmax(SHORTEST_ROUND_SECONDS, ROUND_OVER_DERIVING * job->roster.vetting_seconds);
    int64_t last = least(job->problem.schedule.rows, first + rounds->most_rows);
    size_t weights = passage_weights(&job->problem, first);
    struct span rows = {first, first + 1};
    for (; rows.end < last; rows.end++) {
        struct span more = {first, rows.end + 1};
        double patience = rows.end == 1 ? 2 : 1; // Row 0 alone is a round spent on deriving.
        weights += passage_weights(&job->problem, rows.end);
        if (rounds->pace * time_taken_by(rounds, more) > patience * seconds ||
            (double)weights * sizeof(double) > WEIGHT_BYTES ||
            bytes_for(rounds, more, rounds->fewest_members) > (double)rounds->room)
            break;
    }
    double end = (double)rows.end;
    ranks_combine(job->ranks, &end, 1, 0, &job->error);
    return (struct span){first, failed(&job->error) ? first : (int64_t)end};
}

static bool take_round(struct rounds *rounds, struct span rows) {
    diff1d_job *job = rounds->job;
    double *weights = rounds->weights;
    for (int64_t row = rows.first; row < rows.end; row++) {
        rounds->passages[row - rows.first] = passage_to(&job->problem, row, weights);
        weights += passage_weights(&job->problem, row);
    }
    int64_t size = (int64_t)((double)rounds->room / bytes_for(rounds, rows, 1));
    double began = clock_seconds();
    rounds->visit.recorded = 0;
    for (int64_t index = 0; index * size < rounds->most_members; index++)
        if (!take_parcel(rounds, rows, size, index))
            return false;
    double seconds = clock_seconds() - began - job->roster.vetting_seconds;
    if (rows.end > 1)
        rounds->pace = fmax(seconds / time_taken_by(rounds, rows), rounds->pace / 16);
    if (!job->on_snapshot && rows.end > 1)
        rounds->most_rows = least(MOST_ROWS, greatest(rounds->most_rows, GROWTH * span_size(rows)));
    if (job->on_snapshot) {
        thread_join(&rounds->thread);
        if (job->writer.committed == rows.end)
            job_show_snapshot(job, rows.first);
    }
    return true;
}

static double expected_pace(const diff1d_job *job) {
    const struct problem *problem = &job->problem;
    double seconds = job->device == DEVICE_GPU
                         ? gpu_solve_seconds(problem, &job->gpu)
                         : cost_cpu_run(problem, problem->method, problem->threads);
    return seconds / ranks_count(job->ranks) / (problem->schedule.end - problem->schedule.start);
}

static bool open_rounds(struct rounds *rounds, diff1d_job *job, struct fleet *fleet) {
    *rounds = (struct rounds){
        job, .pace = expected_pace(job),
        .most_members = divide_up(job->problem.ensemble.members, ranks_count(job->ranks))};
    // Nobody knows beforehand how many steps will be chosen, so those rounds start small.
    bool foreseeable = job->problem.method != METHOD_IMPLICIT || job->problem.schedule.fixed;
    rounds->most_rows = foreseeable && !job->on_snapshot ? MOST_ROWS : 1;
    double negated =
        -(double)least(rounds->most_members, fleet->count * divide_up(fleet->capacity, 4));
    if (!ranks_combine(job->ranks, &negated, 1, 0, &job->error))
        return false;
    rounds->fewest_members = (int64_t)-negated;
    rounds->room =
        (size_t)fmax(PARCEL_BYTES, bytes_for(rounds, (struct span){0, 1}, rounds->fewest_members));
    for (int i = 0; i < 2; i++)
        rounds->buffers[i] = arena_array(&job->arena, rounds->room, 1);
    rounds->passages = arena_array(&job->arena, MOST_ROWS, sizeof *rounds->passages);
    rounds->weights = arena_array(&job->arena, (size_t)WEIGHT_BYTES, 1);
    bool opened = visit_open(&rounds->visit, job, fleet);
    rounds->visit.passages = rounds->passages;
    return opened;
}

void job_solve_members(diff1d_job *job, struct fleet *fleet) {
    struct rounds rounds;
    struct span rows = {0, job_first_row(job)};
    job->writer.committed = rows.end;
    for (bool going = open_rounds(&rounds, job, fleet);
         going && rows.end < job->problem.schedule.rows;) {
        rows = choose_rows(&rounds, rows.end);
        going = span_size(rows) > 0 && take_round(&rounds, rows);
    }
    thread_join(&rounds.thread);
    double sweeps = (double)rounds.visit.sweeps;
    ranks_combine(job->ranks, &sweeps, 0, 1, &job->error);
    job->statistics.sweeps = sweeps / (double)job->problem.ensemble.members;
}

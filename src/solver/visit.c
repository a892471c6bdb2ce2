#include "solver/visit.h"

// A carrier's thread.
struct driver {
    struct visit *visit;
    struct carrier *carrier;
    struct member *members; // As many as it carries.
    struct member **waiting;
    struct passenger **aboard;
    struct measurement *measurement;
    double *readings;
    struct error error;
    int64_t failed_member;
    struct error failure;
};

// The first driver runs on the job's own thread, so it reports the progress.
static bool beat(void *context, double done) {
    const struct driver *driver = context;
    struct visit *visit = driver->visit;
    diff1d_job *job = visit->job;
    if (driver == visit->drivers && job->progress) {
        struct span rows = visit->parcel->rows;
        double members = (double)span_size(job->roster.own);
        double part = ((double)visit->recorded + done * visit->fleet->count) / members /
                      (double)span_size(rows);
        double from = schedule_time_before(&job->problem.schedule, rows.first);
        double to = schedule_moment(&job->problem.schedule, rows.end - 1).time;
        report_progress(job, from + fmin(part, 1) * (to - from), (double)visit->sweeps / members);
    }
    return job_may_go_on(job) && !visit->halted;
}

static void record(struct driver *driver, struct member *member, int64_t row) {
    member_record(member, &driver->visit->job->roster, driver->visit->parcel, row,
                  driver->measurement, driver->readings);
    if (failed(&member->error) && member->index < driver->failed_member) {
        driver->failed_member = member->index;
        driver->failure = member->error;
    }
}

static int64_t steps_taken(const struct driver *driver, int count) {
    double steps = 0;
    for (int i = 0; i < count; i++)
        steps += driver->aboard[i]->controller.steps;
    return (int64_t)steps;
}

static bool carry_to(struct driver *driver, int count, int64_t row) {
    struct visit *visit = driver->visit;
    struct carrier *carrier = driver->carrier;
    const struct passage *passage = &visit->passages[row - visit->parcel->rows.first];
    int64_t steps_before = steps_taken(driver, count);
    int64_t sweeps = 0;
    for (int64_t turn = 0; turn < passage->count; turn++) {
        const struct leg *leg = &passage->legs[passage_leg(passage, turn)];
        if (!beat(driver, 0) || !carrier->operations->advance(carrier, leg))
            return false;
        sweeps += leg->sweeps;
    }
    if (row > 0 && !carrier->operations->collect(carrier))
        return false;
    for (int i = 0; i < count; i++)
        record(driver, (struct member *)driver->aboard[i], row);
    visit->sweeps += visit->job->problem.method == METHOD_IMPLICIT
                         ? steps_taken(driver, count) - steps_before
                         : sweeps * count;
    visit->recorded += count;
    return true;
}

// Those that one kernel can serve go together. That is nearly always all of them.
static bool carry_all(struct driver *driver, int waiting) {
    struct span rows = driver->visit->parcel->rows;
    bool going = true;
    while (going && waiting > 0) {
        uint64_t signature = driver->waiting[0]->signature;
        int count = 0;
        for (int i = 0; i < waiting; i++) {
            if (driver->waiting[i]->signature == signature)
                driver->aboard[count++] = &driver->waiting[i]->passenger;
            else
                driver->waiting[i - count] = driver->waiting[i];
        }
        waiting -= count;
        going = rows.end == 1 ||
                driver->carrier->operations->board(driver->carrier, driver->aboard, count);
        for (int64_t row = rows.first; going && row < rows.end; row++)
            going = carry_to(driver, count, row);
    }
    return going;
}

static bool take_batch(struct driver *driver, struct span batch) {
    const diff1d_job *job = driver->visit->job;
    const struct roster *roster = &job->roster;
    const struct parcel *parcel = driver->visit->parcel;
    int count = 0;
    for (int64_t index = batch.first; index < batch.end && !failed(&driver->error); index++) {
        if (roster->standings[index - roster->own.first].status != FAULT_NONE) {
            for (int64_t row = parcel->rows.first; row < parcel->rows.end; row++)
                member_record_failed(roster, parcel, row, index);
            continue;
        }
        struct member *member = driver->waiting[count] = &driver->members[count];
        count++;
        if (!member_derive(member, &job->document, &job->problem, index, false) ||
            !member_embark(member, roster, &job->problem, parcel->rows.first == 0)) {
            (void)fail(&driver->error, "%s", member->error.message);
            ensemble_blame(&job->problem.ensemble, index, &driver->error);
        }
    }
    bool done = !failed(&driver->error) && carry_all(driver, count);
    for (int i = 0; i < count; i++)
        member_release(&driver->members[i]);
    return done;
}

static void drive(void *context) {
    struct driver *driver = context;
    struct visit *visit = driver->visit;
    struct span members = visit->parcel->members;
    int64_t size =
        least(visit->fleet->capacity, divide_up(span_size(members), visit->fleet->count));
    for (;;) {
        int64_t first = atomic_fetch_add(&visit->next_member, size);
        if (first >= members.end)
            return;
        if (!beat(driver, 0) ||
            !take_batch(driver, (struct span){first, least(first + size, members.end)})) {
            visit->halted = true;
            return;
        }
    }
}

bool visit_open(struct visit *visit, diff1d_job *job, struct fleet *fleet) {
    struct arena *arena = &job->arena;
    size_t capacity = (size_t)fleet->capacity;
    size_t room_bytes = job->roster.plan.room_bytes;
    *visit = (struct visit){
        job, fleet, .drivers = arena_array(arena, (size_t)fleet->count, sizeof(struct driver))};
    for (int i = 0; visit->drivers && i < fleet->count; i++) {
        struct driver *driver = &visit->drivers[i];
        *driver = (struct driver){
            visit,
            fleet->carriers[i],
            arena_aligned(arena, capacity * sizeof(struct member)),
            arena_aligned(arena, capacity * sizeof(struct member *)),
            arena_aligned(arena, capacity * sizeof(struct passenger *)),
            arena_aligned(arena, measurement_bytes(&job->problem.sampling)),
            arena_aligned(arena, (size_t)readings_count(&job->problem) * sizeof(double)),
            .failed_member = NO_POINT};
        char *rooms = arena_aligned(arena, capacity * room_bytes);
        for (size_t k = 0; rooms && driver->members && k < capacity; k++) {
            driver->members[k].room = rooms + k * room_bytes;
            driver->members[k].room_bytes = room_bytes;
        }
        driver->carrier->error = &driver->error;
        driver->carrier->pulse = (struct pulse){beat, driver};
    }
    job->roster.failed_member = NO_POINT;
    return !failed(&job->error);
}

bool visit_members(struct visit *visit) {
    diff1d_job *job = visit->job;
    visit->next_member = visit->parcel->members.first;
    threads_run(drive, visit->drivers, sizeof(struct driver), visit->fleet->count);
    for (const struct driver *driver = visit->drivers;
         driver < visit->drivers + visit->fleet->count; driver++) {
        if (!failed(&job->error))
            job->error = driver->error;
        if (driver->failed_member < job->roster.failed_member) {
            job->roster.failed_member = driver->failed_member;
            job->roster.failure = driver->failure;
        }
    }
    if (visit->halted)
        error_set(&job->error, DIFF1D_STOPPED, "stopped");
    return !failed(&job->error);
}

// The state of an earlier run, from the last whole row of its file.
#include "backend/host.h"
#include "solver/job.h"

bool refuse_damaged(const diff1d_job *job, struct error *error) {
    return refuse(error,
                  "%s is damaged: its last snapshot does not match the figures stored with it. Run "
                  "its config again",
                  job->saved.path);
}

static bool check_field(diff1d_job *job) {
    struct problem *problem = &job->problem;
    struct summary own = host_summarise(problem, problem->field);
    double all[] = {own.min, -own.max, own.total, own.mean};
    return ranks_combine(problem->ranks, all, 2, 2, &job->error) &&
           (readings_match(problem, (struct summary){all[0], -all[1], all[2], all[3], NO_POINT},
                           job->last_readings) ||
            refuse_damaged(job, &job->error));
}

bool restore_field(diff1d_job *job) {
    static const struct span NO_MEMBERS = {0, 0};
    struct problem *problem = &job->problem;
    struct result earlier;
    problem->field =
        arena_array(&job->arena, (size_t)problem->body.points, (size_t)problem->real_bytes);
    bool read = result_open(&earlier, problem, job->saved.path, false) && problem->field;
    for (int i = 0; read && i < held_count(problem); i++) {
        struct span held = held_span(problem, i);
        read = saved_field(&job->saved, &earlier, NO_MEMBERS, held,
                           (char *)problem->field + held.first * problem->real_bytes);
    }
    for (int i = 0; read && i < READING_PROBES; i++)
        read = saved_reading(&job->saved, &earlier, NO_MEMBERS, i, &job->last_readings[i]);
    result_close(&earlier);
    for (int side = LEFT; read && side <= RIGHT; side++)
        problem->unheld_ends[side] = field_value(problem, problem->field, end_point(problem, side));
    problem->lowest = job->last_readings[READING_MIN];
    problem->highest = job->last_readings[READING_MAX];
    return read && check_field(job);
}

static bool restore_some(diff1d_job *job, const struct result *earlier, struct span members,
                         double (*readings)[MEMBERS_AT_ONCE]) {
    struct roster *roster = &job->roster;
    double *statuses = readings[READING_PROBES];
    bool read = saved_status(&job->saved, earlier, members, statuses) &&
                saved_field(&job->saved, earlier, members, job->problem.own,
                            roster_field(roster, &job->problem, members.first));
    for (int i = 0; read && i < READING_PROBES; i++)
        read = saved_reading(&job->saved, earlier, members, i, readings[i]);
    for (int64_t i = 0; read && i < span_size(members); i++) {
        int64_t place = members.first + i - roster->own.first;
        roster->standings[place] = (struct standing){
            {readings[READING_UPTAKE + LEFT][i], readings[READING_UPTAKE + RIGHT][i]},
            {readings[READING_NEXT_STEP][i], readings[READING_LOW][i], readings[READING_HIGH][i],
             readings[READING_STEPS][i]},
            (enum fault_kind)statuses[i]};
        for (int reading = READING_MIN; reading <= READING_MEAN; reading++)
            roster->stored[place][reading] = readings[reading][i];
    }
    return read;
}

// Vetting then checks each field against what was stored with it.
bool restore_members(diff1d_job *job) {
    struct roster *roster = &job->roster;
    struct result earlier;
    double(*readings)[MEMBERS_AT_ONCE] =
        arena_array(&job->arena, READING_PROBES + 1, sizeof *readings);
    roster->stored =
        arena_array(&job->arena, (size_t)span_size(roster->own), sizeof *roster->stored);
    bool read = result_open(&earlier, &job->problem, job->saved.path, false) &&
                roster_open(roster, &job->problem) && !failed(&job->error);
    for (int64_t index = 0; read && index * MEMBERS_AT_ONCE < span_size(roster->own); index++)
        read =
            restore_some(job, &earlier, span_piece(roster->own, MEMBERS_AT_ONCE, index), readings);
    result_close(&earlier);
    return read;
}

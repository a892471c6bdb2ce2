#include "solver/member.h"

#include <string.h>

#include "backend/host.h"
#include "config/config.h"
#include "model/initial.h"
#include "model/laws.h"
#include "model/tabulate.h"

struct span roster_share(const struct problem *first, const struct ranks *ranks, int rank) {
    int64_t members = first->ensemble.members;
    return (struct span){ranks_share(ranks, members, rank), ranks_share(ranks, members, rank + 1)};
}

double roster_bytes(const struct roster *roster, const struct problem *first) {
    return (double)span_size(roster->own) * (field_bytes(first) + sizeof(struct standing));
}

bool roster_open(struct roster *roster, const struct problem *first) {
    if (!roster->fields) {
        roster->fields =
            arena_array(first->arena, (size_t)span_size(roster->own), (size_t)field_bytes(first));
        roster->standings =
            arena_array(first->arena, (size_t)span_size(roster->own), sizeof(struct standing));
    }
    return roster->fields && roster->standings;
}

void *roster_field(const struct roster *roster, const struct problem *first, int64_t member) {
    return roster->fields + (size_t)(member - roster->own.first) * (size_t)field_bytes(first);
}

static bool read_member(struct member *member, const struct document *document,
                        const struct problem *first, int64_t index, bool vets) {
    static const struct messenger SILENCE = {0};
    struct problem *problem = &member->passenger.problem;
    member->index = index;
    member->error.status = DIFF1D_OK;
    member->arena = (struct arena){NULL, &member->error, member->room, member->room_bytes};
    problem->arena = &member->arena;
    problem->messenger = &SILENCE;
    return config_read_member(document, first, index, vets, problem);
}

static bool counts_agree(const struct body *a, const struct body *b) {
    for (int i = 0; i < a->layer_count; i++)
        if (a->layers[i].intervals != b->layers[i].intervals ||
            a->layers[i].stored != b->layers[i].stored ||
            a->layers[i].first_point != b->layers[i].first_point)
            return false;
    return a->points == b->points;
}

// Tries the member's parameters one by one, with the others as in the first member.
static const char *find_culprit(const struct document *document, const struct problem *first,
                                int64_t index) {
    const struct ensemble *ensemble = &first->ensemble;
    struct problem mixed = *first;
    struct swept parameters[MOST_SWEPT];
    double values[MOST_SWEPT];
    mixed.ensemble.parameters = parameters;
    for (int i = 0; i < ensemble->count; i++) {
        values[i] = ensemble_value(ensemble, i, 0);
        parameters[i] = (struct swept){ensemble->parameters[i].name, SPREAD_LIST,
                                       .values = &values[i], .count = 1, .repeats = 1};
    }
    for (int i = 0; i < ensemble->count - 1; i++) {
        struct member trial = {.room = NULL};
        values[i] = ensemble_value(ensemble, i, index);
        bool differs = read_member(&trial, document, &mixed, 0, false) &&
                       !counts_agree(&trial.passenger.problem.body, &first->body);
        member_release(&trial);
        if (differs)
            return parameters[i].name;
    }
    return ensemble->parameters[ensemble->count - 1].name;
}

bool member_derive(struct member *member, const struct document *document,
                   const struct problem *first, int64_t index, bool vets) {
    struct problem *problem = &member->passenger.problem;
    if (!read_member(member, document, first, index, vets))
        return false;
    if (!counts_agree(&problem->body, &first->body))
        return refuse(&member->error,
                      "the swept parameter '%s' changes the number of points, from %lld to %lld, "
                      "but all members must have the same. "
                      "Give points in place of dx; keep a resistance above 0, and a partition "
                      "unlike its neighbour's",
                      find_culprit(document, first, index), (long long)first->body.stored_points,
                      (long long)problem->body.stored_points);
    return laws_build(problem) && readings_plan(problem) && tabulate(problem);
}

void member_release(struct member *member) {
    arena_free(&member->arena);
}

bool member_embark(struct member *member, const struct roster *roster, const struct problem *first,
                   bool starts) {
    struct passenger *passenger = &member->passenger;
    struct problem *problem = &passenger->problem;
    const struct standing *standing = &roster->standings[member->index - roster->own.first];
    problem->threads = roster->plan.member_threads;
    problem->stable_step = first->stable_step;
    problem->chain.form |= first->chain.form & FORM_SERIES;
    problem->field = roster_field(roster, first, member->index);
    if (!tabulate_scale(problem, first->whole_step) ||
        (starts && !initial_fill(problem, NULL, NULL)))
        return false;
    for (int side = LEFT; side <= RIGHT; side++) {
        member->history.uptake[side] = standing->uptake[side];
        member->history.end_w[side] =
            starts ? problem->unheld_ends[side]
                   : field_value(problem, problem->field, end_point(problem, side));
        passenger->tallies[side] = (struct tally){0};
    }
    passenger->controller =
        starts ? (struct controller){.low = problem->lowest, .high = problem->highest}
               : standing->controller;
    passenger->fault = (struct fault){0};
    member->signature = laws_signature(problem);
    return true;
}

static void fill_not_a_number(const struct sampling *sampling, void *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (sampling->value_bytes == sizeof(float))
            ((float *)values)[i] = NAN;
        else
            ((double *)values)[i] = NAN;
    }
}

void member_record_failed(const struct roster *roster, const struct parcel *parcel, int64_t row,
                          int64_t index) {
    const struct sampling *sampling = &parcel->problem->sampling;
    for (int i = 0; i < readings_count(parcel->problem); i++)
        *parcel_reading(parcel, i, row, index) = NAN;
    fill_not_a_number(sampling, parcel_u(parcel, row, index), sampling->columns);
    fill_not_a_number(sampling, parcel_state(parcel, row, index),
                      sampling->row_size - sampling->columns);
    *parcel_status(parcel, index) = roster->standings[index - roster->own.first].status;
}

static enum fault_kind take_readings(struct member *member, int64_t row,
                                     struct measurement *measurement, double *readings) {
    struct passenger *passenger = &member->passenger;
    const struct problem *problem = &passenger->problem;
    host_measure(problem, problem->field, passenger->tallies, measurement);
    measurement->controller = passenger->controller;
    measurement->fault = passenger->fault;
    if (readings_take(problem, measurement, schedule_time_before(&problem->schedule, row),
                      schedule_moment(&problem->schedule, row).time, &member->history, readings,
                      &member->error))
        return FAULT_NONE;
    if (passenger->fault.kind == FAULT_NONE)
        passenger->fault.kind =
            measurement->summary.broken != NO_POINT ? FAULT_NOT_FINITE : FAULT_OTHER;
    return passenger->fault.kind;
}

void member_record(struct member *member, struct roster *roster, const struct parcel *parcel,
                   int64_t row, struct measurement *measurement, double *readings) {
    const struct problem *problem = &member->passenger.problem;
    const struct sampling *sampling = &problem->sampling;
    int64_t index = member->index;
    struct standing *standing = &roster->standings[index - roster->own.first];
    double *positions = row == 0 ? parcel_positions(parcel, index) : NULL;
    for (int64_t i = 0; positions && i < sampling->positions; i++)
        positions[i] =
            stored_position(&problem->body, sampling_stored(sampling, &problem->body, i));
    if (standing->status == FAULT_NONE)
        standing->status = take_readings(member, row, measurement, readings);
    if (standing->status != FAULT_NONE) {
        member_record_failed(roster, parcel, row, index);
        return;
    }
    memcpy(standing->uptake, member->history.uptake, sizeof standing->uptake);
    standing->controller = member->passenger.controller;
    for (int i = 0; i < readings_count(problem); i++)
        *parcel_reading(parcel, i, row, index) = readings[i];
    host_gather_row(problem, problem->field, (struct span){0, sampling->columns},
                    parcel_u(parcel, row, index));
    host_gather_row(problem, problem->field, (struct span){sampling->columns, sampling->row_size},
                    parcel_state(parcel, row, index));
    *parcel_status(parcel, index) = FAULT_NONE;
}

#include "backend/field_loan.h"

#include "backend/host.h"
#include "base/threads.h"

enum { PIECE_VALUES = 1 << 20 };

bool loan_create(struct field_loan *loan, const struct problem *problem) {
    *loan = (struct field_loan){
        .problem = problem, .mutex = PTHREAD_MUTEX_INITIALIZER, .first_lent = NO_POINT};
    condition_create(&loan->returned);
    loan->piece = arena_array(problem->arena, PIECE_VALUES, sizeof(double));
    return loan->piece != NULL;
}

void loan_destroy(struct field_loan *loan) {
    if (loan->problem)
        pthread_cond_destroy(&loan->returned);
}

static void lend_from(struct field_loan *loan, int64_t point) {
    pthread_mutex_lock(&loan->mutex);
    loan->first_lent = point;
    pthread_cond_signal(&loan->returned);
    pthread_mutex_unlock(&loan->mutex);
}

void loan_begin(struct field_loan *loan) {
    lend_from(loan, 0);
}

bool loan_wait(struct field_loan *loan, int64_t end) {
    double deadline = clock_seconds() + 0.1;
    pthread_mutex_lock(&loan->mutex);
    while (loan->first_lent < end && condition_wait_until(&loan->returned, &loan->mutex, deadline))
        continue;
    bool back = loan->first_lent >= end;
    pthread_mutex_unlock(&loan->mutex);
    return back;
}

// `needed_later` is the first point that a later segment reads.
static bool deliver_segment(struct field_loan *loan, const struct segment *segment,
                            int64_t needed_later, const struct sink *sink) {
    const struct problem *problem = loan->problem;
    bool as_it_is = segment->stride == 1 && segment->scale == 1 &&
                    problem->sampling.value_bytes == problem->real_bytes;
    for (int64_t index = 0; index * PIECE_VALUES < segment->count; index++) {
        struct span part = span_piece((struct span){0, segment->count}, PIECE_VALUES, index);
        struct piece piece = {0, 1, segment->offset + part.first, span_size(part), loan->piece};
        if (as_it_is)
            piece.values =
                (const char *)problem->field + (segment->first + part.first) * problem->real_bytes;
        else
            host_gather(problem, problem->field, segment, part, loan->piece);
        if (!sink->take(sink->context, &piece))
            return false;
        lend_from(loan, least(needed_later, segment->first + part.end * segment->stride));
    }
    return true;
}

void loan_deliver(struct field_loan *loan, const struct sink *sink) {
    const struct sampling *sampling = &loan->problem->sampling;
    for (int i = 0; i < sampling->segment_count; i++) {
        int64_t needed_later = NO_POINT;
        for (int later = i + 1; later < sampling->segment_count; later++)
            needed_later = least(needed_later, sampling->segments[later].first);
        if (!deliver_segment(loan, &sampling->segments[i], needed_later, sink))
            break;
    }
    lend_from(loan, NO_POINT);
}

// Lends a host field to the writer as a snapshot, with no copy. The writer reads from left to
// right and gives points back as it goes; the next pass follows behind it.
#pragma once

#include <pthread.h>

#include "backend/backend.h"

struct field_loan {
    const struct problem *problem;
    pthread_mutex_t mutex;
    pthread_cond_t returned;
    int64_t first_lent; // NO_POINT when all are back.
    void *piece;        // For values that are strided or converted.
};

bool loan_create(struct field_loan *loan, const struct problem *problem);
void loan_destroy(struct field_loan *loan);

// On the solver's thread. loan_wait() is true once the points before `end` are back, and false if
// they are not within a tenth of a second.
void loan_begin(struct field_loan *loan);
bool loan_wait(struct field_loan *loan, int64_t end);

// On the writer's thread: gives the sink the row, and the field back.
void loan_deliver(struct field_loan *loan, const struct sink *sink);

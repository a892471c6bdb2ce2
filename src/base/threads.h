// Condition variables whose deadlines are on the clock of clock_seconds().
#pragma once

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <time.h>

#include "base/machine.h"

static inline void condition_create(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

// False once the deadline, which may be infinite, has passed.
static inline bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                        double deadline) {
    if (isinf(deadline))
        return pthread_cond_wait(condition, mutex) == 0;
    struct timespec time = {(time_t)deadline, (long)(1e9 * (deadline - floor(deadline)))};
    return pthread_cond_timedwait(condition, mutex, &time) == 0;
}

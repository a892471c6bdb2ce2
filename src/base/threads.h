// Threads beside the caller's. They take no signals, which are the program's, and they read and
// write numbers in the caller's locale.
#pragma once

#include <locale.h>
#include <pthread.h>

#include "base/error.h"
#include "base/machine.h"

struct thread {
    pthread_t handle;
    bool running;
    locale_t locale;
    void (*work)(void *context);
    void *context;
};

bool thread_start(struct thread *thread, void (*work)(void *context), void *context,
                  struct error *error);

// Does nothing for a thread that is not running.
void thread_join(struct thread *thread);

// A condition variable with deadlines by clock_seconds(). On Linux it needs no destroying.
void condition_create(pthread_cond_t *condition);

// False once the deadline, which may be infinite, has passed.
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline);

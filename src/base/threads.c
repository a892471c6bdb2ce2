#include "base/threads.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <time.h>

static void *begin(void *context) {
    const struct thread *thread = context;
    uselocale(thread->locale);
    thread->work(thread->context);
    return NULL;
}

bool thread_start(struct thread *thread, void (*work)(void *context), void *context,
                  struct error *error) {
    *thread = (struct thread){.locale = uselocale((locale_t)0), .work = work, .context = context};
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(&thread->handle, NULL, begin, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    thread->running = status == 0;
    return thread->running || fail(error, "cannot start a thread: %s", strerror(status));
}

void thread_join(struct thread *thread) {
    if (thread->running)
        pthread_join(thread->handle, NULL);
    thread->running = false;
}

void condition_create(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, double deadline) {
    if (isinf(deadline))
        return pthread_cond_wait(condition, mutex) == 0;
    struct timespec time = {(time_t)deadline, (long)(1e9 * (deadline - floor(deadline)))};
    return pthread_cond_timedwait(condition, mutex, &time) == 0;
}

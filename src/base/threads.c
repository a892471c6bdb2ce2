#include "base/threads.h"

#include <math.h>
#include <omp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <time.h>

// OMP_PROC_BIND and OMP_PLACES bind the first thread to one core, and a new thread inherits that.
// This gives it the cores of all places.
static void leave_the_first_place(void) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int place = 0; place < omp_get_num_places(); place++) {
        int ids[CPU_SETSIZE];
        int count = omp_get_place_num_procs(place);
        if (count <= CPU_SETSIZE)
            omp_get_place_proc_ids(place, ids);
        for (int i = 0; count <= CPU_SETSIZE && i < count; i++)
            CPU_SET(ids[i], &cores);
    }
    if (CPU_COUNT(&cores) > 0)
        sched_setaffinity(0, sizeof cores, &cores);
}

static void *begin(void *context) {
    const struct thread *thread = context;
    leave_the_first_place();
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

// run, fit, check, resume and finish: thin shells around the public interface.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/progress.h"
#include "job/job.h"

static struct {
    diff1d_job *volatile job;
    volatile sig_atomic_t signal;
    volatile sig_atomic_t started; // The job has a file that a stop must leave in order.
    struct progress progress;
    bool quiet;
    bool silent; // This is not rank 0.
} console;

static void on_signal(int number) {
    if (!console.started || !console.job) { // Nothing is computed yet, so nothing can be lost.
        _Exit(128 + number);
    }
    console.signal = number;
    diff1d_stop(console.job); // NOLINT(bugprone-signal-handler,cert-sig30-c): it is one atomic add.
}

static void catch_signals(void) {
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < sizeof SIGNALS / sizeof *SIGNALS; i++) {
        struct sigaction before;
        sigaction(SIGNALS[i], NULL, &before);
        if (SIGNALS[i] != SIGHUP || before.sa_handler != SIG_IGN) // Respects nohup.
            sigaction(SIGNALS[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN); // A closed log is no reason to lose a run.
}

static void on_message(void *context, diff1d_topic topic, const char *text) {
    (void)context;
    progress_clear(&console.progress);
    console.started |= topic == DIFF1D_NEWS;
    if (console.silent)
        return;
    if (topic == DIFF1D_REPORT)
        puts(text);
    else if (topic == DIFF1D_WARNING)
        fprintf(stderr, "diff1d: warning: %s\n", text);
    else if (!console.quiet)
        fprintf(stderr, "%s\n", text);
}

diff1d_job *open_job(const struct arguments *arguments,
                     diff1d_status (*load)(diff1d_job *, const char *)) {
    diff1d_job *job = diff1d_create();
    char *output = NULL;
    if (!job || (arguments->transport && !job_join(job, arguments->transport)) ||
        (arguments->output && asprintf(&output, "output.file=%s", arguments->output) < 0)) {
        fputs("diff1d: out of memory\n", stderr);
        exit(DIFF1D_FAILED);
    }
    console.silent = arguments->transport && arguments->transport->rank > 0;
    console.quiet = arguments->quiet || console.silent;
    diff1d_on_message(job, on_message, NULL);
    load(job, arguments->subject);
    for (int i = 0; i < arguments->override_count; i++)
        diff1d_override(job, arguments->overrides[i]);
    if (output)
        diff1d_override(job, output);
    if (arguments->force)
        diff1d_override(job, "output.overwrite=true");
    free(output);
    return job;
}

int close_job(diff1d_job *job, diff1d_status status) {
    progress_clear(&console.progress);
    if (status != DIFF1D_OK && !console.silent)
        fprintf(stderr, "diff1d: %s\n", diff1d_error(job));
    console.job = NULL;
    diff1d_destroy(job);
    // A rank may have been stopped by another's signal.
    return status == DIFF1D_STOPPED ? 128 + (console.signal ? console.signal : SIGTERM)
                                    : (int)status;
}

void show_progress_of(diff1d_job *job) {
    progress_begin(&console.progress);
    if (!console.quiet)
        diff1d_on_progress(job, progress_show, &console.progress);
}

void clear_progress(void) {
    progress_clear(&console.progress);
}

static int run_job(diff1d_job *job, diff1d_status (*act)(diff1d_job *)) {
    console.job = job;
    catch_signals();
    show_progress_of(job);
    return close_job(job, act(job));
}

int command_run(const struct arguments *arguments) {
    return run_job(open_job(arguments, diff1d_load_file), diff1d_run);
}

int command_fit(const struct arguments *arguments) {
    return run_job(open_job(arguments, diff1d_load_file), diff1d_fit);
}

int command_resume(const struct arguments *arguments) {
    return run_job(open_job(arguments, diff1d_load_result), diff1d_run);
}

int command_check(const struct arguments *arguments) {
    diff1d_job *job = open_job(arguments, diff1d_load_file);
    return close_job(job, diff1d_check(job));
}

int command_finish(const struct arguments *arguments) {
    diff1d_job *job = open_job(arguments, diff1d_load_result);
    return close_job(job, diff1d_finish(job));
}

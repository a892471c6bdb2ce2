// Uses every call of release 1.0's header, and prints what it sees.
#include <diff1d.h>
#include <stdio.h>

static const char CONFIG[] = "[parameters]\na = 1\n[grid]\npoints = 5\ndx = 1\n"
                             "[material]\ndiffusivity = 1\nsource = a\n[probes]\np = 1\n"
                             "[time]\ndt = 0.25\nsteps = 4\n";

static void print_topic(void *context, diff1d_topic topic, const char *text) {
    (void)context;
    printf("topic %d: %.5s\n", (int)topic, text);
}

static void ignore_progress(void *context, double fraction, double rate, double seconds_left) {
    (void)context, (void)fraction, (void)rate, (void)seconds_left;
}

// Stops the job, if it is given one, at the third snapshot.
static int print_snapshot(void *job, const diff1d_snapshot *snapshot) {
    static const char *const NAMES[] = {"time",   "x",      "u", "mean",    "flux_p",
                                        "member", "status", "a", "restart", "restart/steps"};
    for (size_t i = 0; i < sizeof NAMES / sizeof *NAMES; i++) {
        double values[10] = {0};
        int64_t count = diff1d_read(snapshot, NAMES[i], values, 10);
        printf("%d:%g ", (int)count, values[count > 0 ? count - 1 : 0]);
    }
    puts("");
    double time = 0;
    if (job && diff1d_read(snapshot, "time", &time, 1) == 1 && time == 0.5)
        diff1d_stop(job);
    return 0;
}

static void act(diff1d_status (*load)(diff1d_job *, const char *), const char *subject,
                const char *override, diff1d_status (*action)(diff1d_job *), int stops) {
    diff1d_job *job = diff1d_create();
    diff1d_on_message(job, print_topic, NULL);
    diff1d_on_progress(job, ignore_progress, NULL);
    diff1d_on_snapshot(job, print_snapshot, stops ? job : NULL);
    load(job, subject);
    diff1d_override(job, override);
    diff1d_override(job, "output.overwrite=true");
    diff1d_status status = action(job);
    printf("status %d: %.16s\n", (int)status, diff1d_error(job));
    diff1d_destroy(job);
}

int main(void) {
    act(diff1d_load_text, CONFIG, "run.device=cpu", diff1d_check, 0);
    act(diff1d_load_text, CONFIG, "run.device=cpu", diff1d_run, 1);
    act(diff1d_load_result, "output/config.h5.part", "run.threads=1", diff1d_finish, 0);
    act(diff1d_load_result, "output/config.h5", "time.steps=5", diff1d_run, 0);
    act(diff1d_load_text, CONFIG, "sweep.a=1, 2", diff1d_run, 0);
    act(diff1d_load_file, "missing.ini", "run.threads=1", diff1d_run, 0);
    return 0;
}

// The public interface, as a program uses it.
#include "unit/unit.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "diff1d.h"

static const char CONFIG[] =
    "[parameters]\na = 1\n[grid]\npoints = 5\ndx = 1\n[material]\ndiffusivity = 1\nsource = a\n"
    "[time]\ndt = 0.25\nsteps = 8\n[output]\noverwrite = true\n";

static char folder[] = "/tmp/diff1d-library-XXXXXX";

struct witness {
    const char *name, *sweep; // The sweep is an override, or NULL.
    int stop_at, seen;
    double time, u[15], x[5];
    int64_t counts[4];
    diff1d_status status;
};

static int watch(void *context, const diff1d_snapshot *snapshot) {
    struct witness *witness = context;
    diff1d_read(snapshot, "time", &witness->time, 1);
    witness->counts[0] = diff1d_read(snapshot, "u", witness->u, 15);
    witness->counts[1] = diff1d_read(snapshot, "x", witness->x, 5);
    witness->counts[2] = diff1d_read(snapshot, "mean", NULL, 0);
    witness->counts[3] = diff1d_read(snapshot, "nothing", NULL, 0);
    return ++witness->seen == witness->stop_at;
}

static void *run(void *context) {
    struct witness *witness = context;
    char file[80];
    snprintf(file, sizeof file, "output.file=%s/%s", folder, witness->name);
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, CONFIG);
    diff1d_override(job, file);
    if (witness->sweep)
        diff1d_override(job, witness->sweep);
    diff1d_on_snapshot(job, watch, witness);
    witness->status = diff1d_run(job);
    diff1d_destroy(job);
    return NULL;
}

static void remove_result(const char *name) {
    char path[80];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    assert_int_equal(unlink(path), 0);
}

TEST(a_handler_sees_each_snapshot_and_stops_the_run_there) {
    for (int members = 1; members <= 3; members += 2) {
        struct witness witness = {"a.h5", members > 1 ? "sweep.a=3, 2, 1" : NULL, .stop_at = 4};
        run(&witness);
        assert_int_equal(witness.status, DIFF1D_STOPPED);
        assert_int_equal(witness.seen, 4);
        assert_memory_equal(witness.counts, ((int64_t[]){5L * members, 5, members, -1}),
                            sizeof witness.counts);
        assert_close(witness.time, 0.75, 0);
        assert_close(witness.u[0], 0.75 * members, 1e-15);
        assert_close(witness.u[5 * members - 1], 0.75, 1e-15);
        assert_close(witness.x[4], 4, 0);
        remove_result("a.h5.part");
    }
}

TEST(jobs_run_side_by_side) {
    struct witness witnesses[] = {
        {.name = "a.h5"}, {.name = "b.h5", .sweep = "sweep.a=1, 2"}, {.name = "c.h5"}};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run, &witnesses[i]), 0);
    for (int i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(witnesses[i].status, DIFF1D_OK);
        assert_int_equal(witnesses[i].seen, 9);
        assert_close(witnesses[i].u[2], 2, 1e-15);
        remove_result(witnesses[i].name);
    }
}

TEST(the_first_error_stays_with_the_job) {
    diff1d_job *job = diff1d_create();
    assert_int_equal(diff1d_load_text(job, CONFIG), DIFF1D_OK);
    assert_string_equal(diff1d_error(job), "");
    assert_int_equal(diff1d_override(job, "time.dtt=1"), DIFF1D_BAD_INPUT);
    assert_int_equal(diff1d_run(job), DIFF1D_BAD_INPUT);
    assert_string_equal(diff1d_error(job),
                        "override: unknown key 'dtt' in [time]. Did you mean 'dt'?");
    diff1d_destroy(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handler_sees_each_snapshot_and_stops_the_run_there),
        cmocka_unit_test(jobs_run_side_by_side),
        cmocka_unit_test(the_first_error_stays_with_the_job)};
    if (!mkdtemp(folder))
        return EXIT_FAILURE;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}

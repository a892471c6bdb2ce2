// The public interface, as a program uses it.
#include "unit/unit.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "diff1d.h"
#include "methods/methods.h"

static const char CONFIG[] =
    "[parameters]\na = 1\n[grid]\npoints = 5\ndx = 1\n[material]\ndiffusivity = 1\nsource = a\n"
    "[time]\ndt = 0.25\nsteps = 8\n[output]\noverwrite = true\n";

static char folder[] = "/tmp/diff1d-library-XXXXXX";

struct witness {
    const char *name, *sweep; // The sweep is an override, or NULL.
    int stop_at, seen;
    double time, u[15], x[5];
    int64_t counts[7];
    diff1d_status status;
};

static int watch(void *context, const diff1d_snapshot *snapshot) {
    struct witness *witness = context;
    diff1d_read(snapshot, "time", &witness->time, 1);
    witness->counts[0] = diff1d_read(snapshot, "u", witness->u, 15);
    witness->counts[1] = diff1d_read(snapshot, "x", witness->x, 5);
    witness->counts[2] = diff1d_read(snapshot, "mean", NULL, 0);
    witness->counts[3] = diff1d_read(snapshot, "nothing", NULL, 0);
    witness->counts[4] = diff1d_read(snapshot, "restart/steps", NULL, 0);
    witness->counts[5] = diff1d_read(snapshot, "status", NULL, 0);
    witness->counts[6] = diff1d_read(snapshot, "a", NULL, 0);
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
        int64_t of_sweep = members > 1 ? members : -1;
        assert_memory_equal(witness.counts,
                            ((int64_t[]){5L * members, 5, members, -1, -1, of_sweep, of_sweep}),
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

static diff1d_job *loaded(const char *override) {
    diff1d_job *job = diff1d_create();
    assert_int_equal(diff1d_load_text(job, CONFIG), DIFF1D_OK);
    assert_int_equal(diff1d_override(job, override), DIFF1D_OK);
    return job;
}

static double last_value(const diff1d_job *job, const char *name) {
    diff1d_array array;
    assert_int_equal(diff1d_get(job, name, &array), DIFF1D_OK);
    return array.values[array.size - 1];
}

static void assert_times(diff1d_job *job, int64_t rows, double second, double last) {
    diff1d_array time;
    assert_int_equal(diff1d_solve(job), DIFF1D_OK);
    assert_int_equal(diff1d_get(job, "time", &time), DIFF1D_OK);
    assert_int_equal(time.size, rows);
    assert_close(time.values[1], second, 1e-15);
    assert_close(time.values[rows - 1], last, 1e-15);
}

static void count_message(void *count, diff1d_topic topic, const char *text) {
    (void)topic;
    *(int *)count += strstr(text, "'spare'") != NULL;
}

// Each reading of this config warns that `spare` is not used.
TEST(the_span_and_the_snapshots_follow_their_parameters_without_a_second_reading) {
    diff1d_job *job = diff1d_create();
    int readings = 0;
    diff1d_on_message(job, count_message, &readings);
    diff1d_load_text(job,
                     "[parameters]\nspare = 1\nfirst = 0\nspan = 2\nlast = first + span\n"
                     "n = 8\ngap = 1\n[grid]\npoints = 5\ndx = 1\n[material]\ndiffusivity = 1\n"
                     "[time]\nstart = first\nend = last\nsteps = n\n[output]\ninterval = gap\n");
    assert_times(job, 3, 1, 2);
    diff1d_set_parameter(job, "span", 3);
    assert_times(job, 4, 1, 3);
    diff1d_set_parameter(job, "first", 1);
    diff1d_set_parameter(job, "gap", 0.5);
    diff1d_set_parameter(job, "n", 12);
    assert_times(job, 7, 1.5, 4);
    assert_int_equal(readings, 1);

    assert_int_equal(diff1d_set_parameter(job, "span", -1), DIFF1D_OK);
    assert_int_equal(diff1d_solve(job), DIFF1D_BAD_INPUT);
    assert_non_null(strstr(diff1d_error(job), "time.end = last: give a time after the start"));
    diff1d_set_parameter(job, "span", 1);
    assert_times(job, 3, 1.5, 2);
    diff1d_destroy(job);
}

// In CONFIG, u = a * t everywhere, up to t = 2.
TEST(a_job_is_solved_again_with_another_parameter) {
    diff1d_job *job = loaded("output.snapshots=2");
    for (int a = 1; a <= 3; a++) {
        diff1d_array u;
        assert_int_equal(diff1d_set_parameter(job, "a", a), DIFF1D_OK);
        assert_int_equal(diff1d_solve(job), DIFF1D_OK);
        assert_int_equal(diff1d_get(job, "u", &u), DIFF1D_OK);
        assert_true(u.rank == 2 && u.shape[0] == 3 && u.shape[1] == 5 && u.size == 15);
        assert_close(u.values[5], a, 1e-14);
        assert_close(last_value(job, "mean"), 2 * a, 1e-14);
    }
    assert_int_equal(diff1d_get(job, "nothing", &(diff1d_array){0}), DIFF1D_BAD_INPUT);
    assert_close(last_value(job, "time"), 2, 0);
    assert_int_equal(diff1d_set_parameter(job, "nothing", 1), DIFF1D_BAD_INPUT);
    assert_int_equal(diff1d_set_parameter(job, NULL, 1), DIFF1D_BAD_INPUT);
    diff1d_destroy(job);
}

TEST(a_job_advances_to_any_later_time) {
    diff1d_job *job = loaded("output.snapshots=2");
    const double times[] = {0.5, 0.6, 1.75};
    for (size_t i = 0; i < COUNT(times); i++) {
        assert_int_equal(diff1d_advance_to(job, times[i]), DIFF1D_OK);
        assert_close(last_value(job, "time"), times[i], 0);
        assert_close(last_value(job, "u"), times[i], 1e-14);
    }
    assert_int_equal(diff1d_advance_to(job, 1), DIFF1D_BAD_INPUT);
    assert_int_equal(diff1d_reset(job), DIFF1D_OK);
    assert_int_equal(diff1d_advance_to(job, 1), DIFF1D_OK);
    assert_close(last_value(job, "u"), 1, 1e-14);
    diff1d_destroy(job);
}

TEST(a_sweep_in_memory_has_a_member_axis) {
    diff1d_job *job = loaded("sweep.a=1, 2, 4");
    diff1d_array u;
    assert_int_equal(diff1d_solve(job), DIFF1D_OK);
    assert_int_equal(diff1d_get(job, "u", &u), DIFF1D_OK);
    assert_true(u.rank == 3 && u.shape[1] == 3 && u.shape[2] == 5);
    assert_close(u.values[u.size - 6], 4, 1e-14);
    assert_close(u.values[u.size - 1], 8, 1e-14);
    diff1d_destroy(job);
}

TEST(a_failed_solve_is_cleared_by_the_next_parameter) {
    diff1d_job *job = loaded("material.diffusivity=a");
    diff1d_set_parameter(job, "a", 100); // The step is then unstable.
    assert_int_equal(diff1d_solve(job), DIFF1D_BAD_INPUT);
    assert_int_equal(diff1d_set_parameter(job, "a", 0.5), DIFF1D_OK);
    assert_int_equal(diff1d_solve(job), DIFF1D_OK);
    assert_close(last_value(job, "mean"), 1, 1e-14);
    diff1d_destroy(job);
}

static int count_and_stop(void *context, const diff1d_snapshot *snapshot) {
    double time = 0;
    diff1d_read(snapshot, "time", &time, 1);
    ++*(int *)context;
    return time == 2;
}

TEST(a_handler_may_come_and_go_and_its_late_stop_is_cleared) {
    diff1d_job *job = loaded("output.every=4");
    int calls = 0;
    assert_int_equal(diff1d_advance_to(job, 0.5), DIFF1D_OK);
    diff1d_on_snapshot(job, count_and_stop, &calls);
    assert_int_equal(diff1d_advance_to(job, 1), DIFF1D_OK);
    diff1d_on_snapshot(job, NULL, NULL);
    assert_int_equal(diff1d_advance_to(job, 2), DIFF1D_OK);
    assert_int_equal(calls, 1);
    diff1d_on_snapshot(job, count_and_stop, &calls);
    assert_int_equal(diff1d_solve(job), DIFF1D_OK);
    assert_int_equal(diff1d_solve(job), DIFF1D_OK);
    assert_int_equal(calls, 7);
    diff1d_destroy(job);
}

static int meddle(void *job, const diff1d_snapshot *snapshot) {
    (void)snapshot;
    assert_int_equal(diff1d_set_parameter(job, "a", 2), DIFF1D_BAD_INPUT);
    assert_int_equal(diff1d_reset(job), DIFF1D_BAD_INPUT);
    return 0;
}

TEST(a_handler_cannot_change_its_job) {
    diff1d_job *job = loaded("output.every=4");
    diff1d_on_snapshot(job, meddle, job);
    assert_int_equal(diff1d_solve(job), DIFF1D_BAD_INPUT);
    assert_non_null(strstr(diff1d_error(job), "handler"));
    diff1d_destroy(job);
}

TEST(a_parameter_that_is_not_finite_blocks_solving_until_it_is_set_again) {
    diff1d_job *job = loaded("output.every=4");
    assert_int_equal(diff1d_set_parameter(job, "a", NAN), DIFF1D_BAD_INPUT);
    assert_int_equal(diff1d_solve(job), DIFF1D_BAD_INPUT);
    assert_int_equal(diff1d_set_parameter(job, "a", 3), DIFF1D_OK);
    assert_int_equal(diff1d_solve(job), DIFF1D_OK);
    assert_close(last_value(job, "mean"), 6, 1e-14);
    diff1d_destroy(job);
}

TEST(a_failed_advance_has_no_time_but_a_sweep_goes_on) {
    diff1d_job *job = loaded("material.source=if(a > 1 && t > 0.6, 1 / 0, 1)");
    diff1d_set_parameter(job, "a", 2);
    assert_int_equal(diff1d_advance_to(job, 0.5), DIFF1D_OK);
    assert_int_equal(diff1d_advance_to(job, 3), DIFF1D_BAD_INPUT);
    assert_int_equal(diff1d_advance_to(job, 1), DIFF1D_FAILED);
    assert_true(isnan(last_value(job, "time")));
    diff1d_reset(job);
    diff1d_override(job, "sweep.b=2, 1");
    diff1d_override(job, "material.source=if(b > 1 && t > 0.6, 1 / 0, 1)");
    assert_int_equal(diff1d_advance_to(job, 1), DIFF1D_FAILED);
    assert_int_equal(diff1d_advance_to(job, 2), DIFF1D_FAILED);
    assert_close(last_value(job, "mean"), 2, 1e-14);
    diff1d_destroy(job);
}

TEST(every_method_has_what_the_driver_calls) {
    for (const struct method *const *method = METHODS; *method; method++)
        assert_true((*method)->summary && (*method)->steps_name && (*method)->cpu &&
                    (*method)->reference && (*method)->count_steps &&
                    !(*method)->advance != !(*method)->control);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handler_sees_each_snapshot_and_stops_the_run_there),
        cmocka_unit_test(jobs_run_side_by_side),
        cmocka_unit_test(a_job_is_solved_again_with_another_parameter),
        cmocka_unit_test(
            the_span_and_the_snapshots_follow_their_parameters_without_a_second_reading),
        cmocka_unit_test(a_job_advances_to_any_later_time),
        cmocka_unit_test(a_sweep_in_memory_has_a_member_axis),
        cmocka_unit_test(a_failed_solve_is_cleared_by_the_next_parameter),
        cmocka_unit_test(a_handler_may_come_and_go_and_its_late_stop_is_cleared),
        cmocka_unit_test(a_handler_cannot_change_its_job),
        cmocka_unit_test(a_parameter_that_is_not_finite_blocks_solving_until_it_is_set_again),
        cmocka_unit_test(a_failed_advance_has_no_time_but_a_sweep_goes_on),
        cmocka_unit_test(every_method_has_what_the_driver_calls),
        cmocka_unit_test(the_first_error_stays_with_the_job)};
    if (!mkdtemp(folder))
        return EXIT_FAILURE;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failures;
}

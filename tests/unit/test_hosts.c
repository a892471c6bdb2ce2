// The library inside a program that has threads, children and floating-point modes of its own.
#include "unit/unit.h"

#include <fenv.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/cpu/underflow.h"
#include "base/cache.h"
#include "diff1d.h"

// A process that has hung is ended after so many seconds.
enum { PATIENCE = 300 };

#define BODY                                                                                       \
    "[run]\ndevice = cpu\nthreads = 2\nverify = false\n[output]\nsnapshots = 2\n[grid]\nlength = " \
    "1\n"

// They share work among threads in each way that diff1d has. Their values are too small for a
// processor that flushes to 0.
static const char *const CONFIGS[] = {
    BODY "points = 21\n[sweep]\nD = linspace(1, 2, 200)\n[material]\ndiffusivity = "
         "D\n[left]\nvalue = 1e-310\n"
         "[table.f]\nfile = configs/summer_day.csv\n[series]\ns = f(100 * t)\n[time]\nend = 1\n",
    BODY "points = 200001\n[material]\ndiffusivity = 1\n[initial]\nu = 1e-310 * x\n[time]\ndt = "
         "1e-12\nsteps = 4\n",
    BODY "points = 200001\n[material]\ndiffusivity = 1 + x\n[left]\nvalue = 1e-300\n[time]\nend = "
         "1e-4\n",
    BODY "points = 101\n[material]\ndiffusivity = 1 + x\n[left]\nvalue = 1\n[time]\nend = 1\n",
    BODY "points = 20001\n[material]\ndiffusivity = 1 + u\n[initial]\nu = x\n[time]\nend = "
         "1e-7\nmethod = implicit\n"};
enum { COUNT = sizeof CONFIGS / sizeof *CONFIGS };

// Of all the fields that they give. 0 if one fails.
static uint64_t solve_all_configs(void) {
    uint64_t hash = 1;
    for (int i = 0; i < COUNT && hash != 0; i++) {
        diff1d_job *job = diff1d_create();
        diff1d_array u;
        diff1d_load_text(job, CONFIGS[i]);
        hash = diff1d_solve(job) == DIFF1D_OK && diff1d_get(job, "u", &u) == DIFF1D_OK
                   ? cache_hash(hash, u.values, (size_t)u.size * sizeof(double))
                   : 0;
        diff1d_destroy(job);
    }
    return hash;
}

static uint64_t expected;

static bool child_solves(void) {
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE);
        uint64_t found = solve_all_configs();
        _exit(found == 0 || (expected != 0 && found != expected));
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

// It runs before this process has called diff1d.
TEST(a_child_solves_after_its_parent_has_used_openmp) {
    int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads++;
    assert_int_equal(threads, 2);
    assert_true(child_solves());
}

TEST(a_child_solves_after_its_parent_has) {
    assert_int_equal(solve_all_configs(), expected);
    assert_true(child_solves());
    assert_int_equal(solve_all_configs(), expected);
}

TEST(the_last_thread_of_a_team_solves_in_its_critical_section) {
    uint64_t found = 0;
#pragma omp parallel num_threads(4)
    if (omp_get_thread_num() == omp_get_num_threads() - 1) {
#pragma omp critical
        found = solve_all_configs();
    }
    assert_int_equal(found, expected);
}

TEST(the_programs_modes_change_nothing_and_stay) {
    const int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
#pragma omp parallel num_threads(2)
    {
        underflow_to_zero();
        fesetround(FE_UPWARD);
        feenableexcept(traps);
    }
    int before = fegetexcept();
    uint64_t found = solve_all_configs();
    bool have_stayed = true;
#pragma omp parallel num_threads(2) reduction(&& : have_stayed)
    {
        have_stayed = fegetexcept() == before && fegetround() == FE_UPWARD;
        fesetenv(FE_DFL_ENV);
    }
    assert_int_equal(found, expected);
    assert_true(have_stayed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_solves_after_its_parent_has),
        cmocka_unit_test(the_last_thread_of_a_team_solves_in_its_critical_section),
        cmocka_unit_test(the_programs_modes_change_nothing_and_stay)};
    const struct CMUnitTest first[] = {
        cmocka_unit_test(a_child_solves_after_its_parent_has_used_openmp)};
    alarm(3 * PATIENCE);
    if (cmocka_run_group_tests(first, NULL, NULL) != 0)
        return EXIT_FAILURE;
    expected = solve_all_configs();
    return expected != 0 ? cmocka_run_group_tests(tests, NULL, NULL) : EXIT_FAILURE;
}

// The implicit method's linear solver, against systems whose solution is known.
#include "unit/unit.h"

#include <string.h>

#include "numerics/implicit/tridiagonal.h"
#include "support/random.h"

enum { MAX_LENGTH = 40 };

struct linear_system {
    struct group group;
    lanes lower[MAX_LENGTH + 2], upper[MAX_LENGTH + 2], row_sum[MAX_LENGTH + 2];
    lanes fill_in[MAX_LENGTH + 2], pivots[MAX_LENGTH + 2], mass[MAX_LENGTH + 2], d[MAX_LENGTH + 2];
    double solution[MAX_LENGTH * LANES];
};

// Couplings are `stiffness` times the row sums, and differ in the two directions.
static void make_system(struct linear_system *system, uint64_t seed, double stiffness,
                        bool periodic, bool flat) {
    int length = (int)random_whole(&seed, 2, MAX_LENGTH);
    int points = length * LANES;
    memset(system, 0, sizeof *system);
    system->group.length = length;
    for (int point = 0; point < points; point++)
        system->solution[point] = flat ? 1 : random_between(&seed, -1, 1);
    for (int point = 0; point < points; point++) {
        int i = point % length + 1;
        int lane = point / length;
        double d = system->solution[point];
        double lower = periodic || point > 0 ? stiffness * random_between(&seed, 0.5, 1) : 0;
        double upper =
            periodic || point < points - 1 ? stiffness * random_between(&seed, 0.5, 1) : 0;
        system->lower[i][lane] = lower;
        system->upper[i][lane] = upper;
        system->mass[i][lane] = system->row_sum[i][lane] = random_between(&seed, 0.1, 1);
        system->d[i][lane] = system->row_sum[i][lane] * d +
                             lower * (d - system->solution[(point + points - 1) % points]) +
                             upper * (d - system->solution[(point + 1) % points]);
    }
}

static void solve_and_check(struct linear_system *system, bool very_stiff, double tolerance) {
    struct tridiagonal matrix = {.lower = system->lower,
                                 .upper = system->upper,
                                 .row_sum = system->row_sum,
                                 .fill_in = system->fill_in,
                                 .inverse_pivot = system->pivots,
                                 .very_stiff = very_stiff};
    tridiagonal_factor(system->group, &matrix, system->mass);
    tridiagonal_solve(system->group, &matrix, system->d);
    int64_t length = system->group.length;
    for (int64_t point = 0; point < length * LANES; point++)
        assert_close(system->d[point % length + 1][point / length], system->solution[point],
                     tolerance);
}

TEST(random_systems_are_solved) {
    static struct linear_system system;
    for (uint64_t seed = 0; seed < 400; seed++) {
        make_system(&system, seed, seed % 4 < 2 ? 1 : 100, seed % 2, false);
        solve_and_check(&system, seed % 3 == 0, 1e-12);
    }
}

// A textbook elimination loses the row sums altogether here.
TEST(the_row_sums_survive_any_stiffness) {
    static struct linear_system system;
    for (uint64_t seed = 0; seed < 100; seed++) {
        make_system(&system, seed, 1e20, seed % 2, true);
        solve_and_check(&system, true, 1e-13);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_systems_are_solved),
                                       cmocka_unit_test(the_row_sums_survive_any_stiffness)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

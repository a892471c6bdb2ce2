// The implicit method's linear solver, against systems whose solution is known.
#define SIMD test
#define REAL_BITS 64
#pragma GCC optimize("O0") // Optimising would take far longer than the tests.

#include "unit/unit.h"

#include <string.h>

#include "numerics/linear/tridiagonal.h"
#include "support/random.h"

enum { MAX_ORDER = 3, MAX_LENGTH = 3 * CPU_TILE, PITCH = (MAX_LENGTH + 3) * NEXT };
enum { OWN, BEHIND, AHEAD, FILL_IN, SIDES, ARRAYS };

struct linear_system {
    struct group group;
    int order, points;
    packed arrays[ARRAYS][MAX_ORDER * MAX_ORDER * PITCH];
    double solution[MAX_LENGTH * THREAD_SEGMENTS][MAX_ORDER];
};

// Entry 0 of the next segment copies an interval.
static void put(struct linear_system *system, int array, int k, int point, double value) {
    int length = (int)system->group.length;
    packed *entries = system->arrays[array] + (ptrdiff_t)k * PITCH;
    *entry_at(entries, point % length + 1, point / length) = value;
    if (point % length == length - 1)
        *entry_at(entries, 0, (point / length + 1) % THREAD_SEGMENTS) = value;
}

static double *side_at(struct linear_system *system, int row, int point) {
    int length = (int)system->group.length;
    point %= system->points;
    return entry_at(system->arrays[SIDES] + (ptrdiff_t)row * PITCH, point % length + 1,
                    point / length);
}

// The flows are `stiffness` times `own`. With a `flat` solution they are 0, and otherwise they
// differ in the two directions.
static void make_system(struct linear_system *system, uint64_t seed, double stiffness, bool is_ring,
                        bool flat) {
    static struct mailbox mailbox;
    bool is_long = seed % 5 == 0;
    memset(system, 0, sizeof *system);
    system->group =
        (struct group){is_long ? CPU_TILE * random_whole(&seed, 1, 3) : random_whole(&seed, 2, 40),
                       0, 1, is_long ? &mailbox : NULL};
    int n = system->order = (int)random_whole(&seed, 1, MAX_ORDER);
    system->points = (int)system->group.length * THREAD_SEGMENTS;
    for (int i = 0; i < system->points * n; i++)
        system->solution[i / n][i % n] = flat ? 1 + i % n : random_between(&seed, -1, 1);
    for (int i = 0; i < system->points * n * n; i++) {
        int point = i / (n * n);
        int row = i / n % n;
        int column = i % n;
        double size = row == column ? 1 : 0.05;
        double own = size * random_between(&seed, 0.3, 1);
        double behind = (is_ring || point < system->points - 1) * size * stiffness *
                        random_between(&seed, 0.5, 1);
        double ahead = flat ? behind : behind * random_between(&seed, 0.9, 1.1);
        double flow = behind * system->solution[point][column] -
                      ahead * system->solution[(point + 1) % system->points][column];
        put(system, OWN, row * n + column, point, own);
        put(system, BEHIND, row * n + column, point, behind);
        put(system, AHEAD, row * n + column, point, ahead);
        *side_at(system, row, point) += own * system->solution[point][column];
        *side_at(system, row, point) += flow;
        *side_at(system, row, point + 1) -= flow;
    }
}

static void solve_and_check(struct linear_system *system, bool very_stiff, double tolerance) {
    static packed factors[(2 * CPU_LEVELS + 1) * MAX_ORDER * MAX_ORDER * PACKS];
    static packed matrix[5 * MAX_ORDER * MAX_ORDER * PACKS];
    static double nodes[MAX_LENGTH * THREAD_SEGMENTS / CPU_TILE * 7 * MAX_ORDER * MAX_ORDER];
    packed(*arrays)[MAX_ORDER * MAX_ORDER * PITCH] = system->arrays;
    const struct block_system blocks = {system->group,
                                        PITCH,
                                        arrays[OWN],
                                        arrays[BEHIND],
                                        arrays[AHEAD],
                                        arrays[OWN],
                                        arrays[BEHIND],
                                        arrays[AHEAD],
                                        arrays[FILL_IN],
                                        arrays[SIDES],
                                        group_tile(system->group)};
    const struct junctions junctions = {factors, matrix, nodes, system->points / CPU_TILE};
    assert_false(tridiagonal_factor(system->order, &blocks, &junctions, very_stiff));
    tridiagonal_solve(system->order, &blocks, &junctions, very_stiff);
    for (int i = 0; i < system->points * system->order; i++)
        assert_close(*side_at(system, i % system->order, i / system->order),
                     system->solution[i / system->order][i % system->order], tolerance);
}

TEST(random_systems_are_solved) {
    static struct linear_system system;
    for (uint64_t seed = 0; seed < 400; seed++) {
        make_system(&system, seed, seed % 4 < 2 ? 1 : 100, seed % 2, false);
        solve_and_check(&system, seed % 3 == 0, 1e-11);
    }
}

// A textbook elimination loses `own` altogether here.
TEST(the_storage_survives_any_stiffness) {
    static struct linear_system system;
    for (uint64_t seed = 0; seed < 100; seed++) {
        make_system(&system, seed, 1e20, seed % 2, true);
        solve_and_check(&system, true, 1e-12);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_systems_are_solved),
                                       cmocka_unit_test(the_storage_survives_any_stiffness)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

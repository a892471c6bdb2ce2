// Chosen implicit steps on one core, beside CVODE. Each solver is run at a series of tolerances,
// and is credited with its fastest run that leaves no more than the stated error in the last few
// profiles. Each field's error is relative to its scale.
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "bench/timing.h"

enum { MAX_VALUES = 40000, LEVELS_A_DECADE = 3, TARGETS = 3 };
static const double ERRORS[TARGETS] = {1e-4, 1e-6, 1e-8};

struct problem {
    const char *name;
    int points;
    const char *config; // Begins in [grid] and ends in [time].
    int rows, fields;   // The profiles that are compared.
    const char *names[3];
    double scales[3];
};

static const struct problem OF_ONE_FIELD[] = {
    {"uptake",
     401,
     "length = 1\n[material]\ndiffusivity = exp(2 * u)\n[left]\nvalue = 1\n[time]\nend = 0.1\n",
     1,
     1,
     {"u"},
     {1}},
    {"wave",
     2001,
     "length = 100\n[material]\ndiffusivity = 1\nsource = u * (1 - u)\n"
     "[initial]\nu = 1 / (1 + exp(x - 10))\n[time]\nend = 20\n",
     1,
     1,
     {"u"},
     {1}},
    {"driven",
     401,
     "length = 1\n[material]\ndiffusivity = 1\n[left]\nh = 20\nambient = sin(20 * t)\n"
     "[time]\nend = 2\n",
     1,
     1,
     {"u"},
     {1}},
};

static const struct problem COUPLED[] = {
    {"desorption",
     301,
     DESORPTION "[output]\ntimes = " DESORPTION_PEAKS "\n[time]\nend = 100\n",
     3,
     3,
     {"u", "w1", "w2"},
     {1.2e-6, 1.3e-3, 4e-4}},
    {"two_stiff_fields",
     801,
     "length = 1\n[parameters]\nF = exp(5.73 * (a - b)) - exp(-11.47 * (a - b))\n"
     "[material.a]\ndiffusivity = 0.024\nsource = -F\n"
     "[material.b]\ndiffusivity = 0.17\nsource = F\n[initial]\na = 1\n"
     "[right.a]\nvalue = 1\n[left.b]\nvalue = 0\n[output]\ninterval = 0.1\n[time]\nend = 2\n",
     20,
     2,
     {"a", "b"},
     {1, 1}},
};

static int value_count(const struct problem *problem) {
    return problem->rows * problem->fields * problem->points;
}

// Fills in the profiles, each as its fields one after another. Returns the seconds that the solve
// took, or NaN.
typedef double solver(const struct problem *problem, double tolerance, double *values);

// In memory, as CVODE's is, and with set-up and all the snapshots.
static double solve_by_diff1d(const struct problem *problem, double tolerance, double *values) {
    char config[1024];
    snprintf(config, sizeof config,
             "[grid]\npoints = %d\n%stolerance = %g\nmethod = implicit\n"
             "[run]\ndevice = cpu\nthreads = 1\n",
             problem->points, problem->config, tolerance);
    double best = NAN;
    diff1d_job *job = time_in_memory(config, &best);
    bool solved = !*diff1d_error(job);
    for (ptrdiff_t i = 0; solved && i < (ptrdiff_t)problem->rows * problem->fields; i++) {
        diff1d_array field;
        solved = diff1d_get(job, problem->names[i % problem->fields], &field) == DIFF1D_OK;
        if (solved)
            memcpy(values + i * problem->points,
                   field.values + field.size -
                       (problem->rows - i / problem->fields) * problem->points,
                   problem->points * sizeof *values);
    }
    diff1d_destroy(job);
    return solved ? best : NAN;
}

static double solve_by_cvode(const struct problem *problem, double tolerance, double *values) {
    static double numbers[1 + MAX_VALUES];
    read_numbers(numbers, 1 + value_count(problem), "%s/cvode_peer %s %g", build_folder,
                 problem->name, tolerance);
    memcpy(values, numbers + 1, value_count(problem) * sizeof *values);
    return numbers[0];
}

static double solve_and_scale(solver *solve, const struct problem *problem, double tolerance,
                              double *values) {
    double seconds = solve(problem, tolerance, values);
    for (int i = 0; i < value_count(problem); i++)
        values[i] /= problem->scales[i / problem->points % problem->fields];
    return seconds;
}

// Errors are measured against `exact`, which this solver finds at a very tight tolerance.
static void climb_ladder(solver *solve, const struct problem *problem, double *exact,
                         double seconds[TARGETS]) {
    static double values[MAX_VALUES];
    bool solved =
        !isnan(solve_and_scale(solve, problem, problem->fields > 1 ? 1e-12 : 1e-13, exact));
    for (int i = 0; i < TARGETS; i++)
        seconds[i] = NAN;
    for (int level = 2 * LEVELS_A_DECADE;
         solved && level < 13 * LEVELS_A_DECADE && isnan(seconds[TARGETS - 1]); level++) {
        double time =
            solve_and_scale(solve, problem, pow(10, -(double)level / LEVELS_A_DECADE), values);
        for (int i = 0; i < TARGETS; i++)
            if (largest_difference(values, exact, value_count(problem)) <= ERRORS[i])
                seconds[i] = fmin(seconds[i], time);
    }
}

static void compare(const struct problem *problems, int count) {
    char peer[512];
    snprintf(peer, sizeof peer, "%s/cvode_peer", build_folder);
    for (const struct problem *problem = problems; problem < problems + count; problem++) {
        if (!path_exists(peer)) {
            printf("%s: skipped, since there is no optimised SUNDIALS\n", problem->name);
            continue;
        }
        static double exact[2][MAX_VALUES];
        double ours[TARGETS];
        double theirs[TARGETS];
        climb_ladder(solve_by_diff1d, problem, exact[0], ours);
        climb_ladder(solve_by_cvode, problem, exact[1], theirs);
        bool agree =
            largest_difference(exact[0], exact[1], value_count(problem)) < ERRORS[TARGETS - 1];
        for (int i = 0; i < TARGETS; i++) {
            double seconds = bench_verdict(agree && ours[i] > 0, ours[i]);
            printf("%s on one core, error %.0e: %.2f ms, CVODE %.2f ms: %.1fx\n", problem->name,
                   ERRORS[i], 1e3 * seconds, 1e3 * theirs[i], theirs[i] / seconds);
        }
    }
}

void bench_stiff(void) {
    compare(OF_ONE_FIELD, sizeof OF_ONE_FIELD / sizeof *OF_ONE_FIELD);
}

void bench_coupled(void) {
    compare(COUPLED, sizeof COUPLED / sizeof *COUPLED);
}

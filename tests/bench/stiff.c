// Chosen implicit steps on one core, beside CVODE. Each solver is run at a ladder of tolerances,
// and is credited with its fastest run that leaves no more than the stated error in the last
// profile.
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/machine.h"
#include "bench/timing.h"

enum { MAX_POINTS = 2001, RUNGS_A_DECADE = 3, TARGETS = 3 };
static const double ERRORS[TARGETS] = {1e-4, 1e-6, 1e-8};

static const struct problem {
    const char *name;
    int points;
    const char *config;
} PROBLEMS[] = {
    {"uptake", 401,
     "length = 1\n[material]\ndiffusivity = exp(2 * u)\n[left]\nvalue = 1\n[time]\nend = 0.1\n"},
    {"wave", 2001,
     "length = 100\n[material]\ndiffusivity = 1\nsource = u * (1 - u)\n"
     "[initial]\nu = 1 / (1 + exp(x - 10))\n[time]\nend = 20\n"},
    {"driven", 401,
     "length = 1\n[material]\ndiffusivity = 1\n[left]\nh = 20\nambient = sin(20 * t)\n"
     "[time]\nend = 2\n"},
};

// Fills in the last profile, and returns the seconds that the solve took, or NaN.
typedef double solver(const struct problem *problem, double tolerance, double *profile);

// In memory, as CVODE's is, and with set-up and all 100 snapshots.
static double solve_by_diff1d(const struct problem *problem, double tolerance, double *profile) {
    char config[512];
    snprintf(config, sizeof config,
             "[grid]\npoints = %d\n%stolerance = %g\nmethod = implicit\n"
             "[run]\ndevice = cpu\nthreads = 1\n",
             problem->points, problem->config, tolerance);
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, config);
    double best = INFINITY;
    for (int repeat = 0; repeat < 5; repeat++) {
        double began = clock_seconds();
        diff1d_solve(job);
        best = fmin(best, clock_seconds() - began);
    }
    diff1d_array u;
    bool solved = !*diff1d_error(job) && diff1d_get(job, "u", &u) == DIFF1D_OK;
    if (solved)
        memcpy(profile, u.values + u.size - problem->points, problem->points * sizeof *profile);
    diff1d_destroy(job);
    return solved ? best : NAN;
}

static double solve_by_cvode(const struct problem *problem, double tolerance, double *profile) {
    double numbers[1 + MAX_POINTS];
    read_numbers(numbers, 1 + problem->points, "%s/cvode_peer %s %g", build_folder, problem->name,
                 tolerance);
    memcpy(profile, numbers + 1, problem->points * sizeof *profile);
    return numbers[0];
}

// Errors are measured against `exact`, which this solver finds at a very tight tolerance.
static void climb_ladder(solver *solve, const struct problem *problem, double *exact,
                         double seconds[TARGETS]) {
    double profile[MAX_POINTS];
    bool solved = !isnan(solve(problem, 1e-13, exact));
    for (int i = 0; i < TARGETS; i++)
        seconds[i] = NAN;
    for (int rung = 2 * RUNGS_A_DECADE;
         solved && rung < 13 * RUNGS_A_DECADE && isnan(seconds[TARGETS - 1]); rung++) {
        double time = solve(problem, pow(10, -(double)rung / RUNGS_A_DECADE), profile);
        for (int i = 0; i < TARGETS; i++)
            if (largest_difference(profile, exact, problem->points) <= ERRORS[i])
                seconds[i] = fmin(seconds[i], time);
    }
}

void bench_stiff(void) {
    char peer[512];
    snprintf(peer, sizeof peer, "%s/cvode_peer", build_folder);
    if (!path_exists(peer)) {
        puts("stiff: skipped, since SUNDIALS (libsundials-dev) is missing");
        return;
    }
    for (const struct problem *problem = PROBLEMS; problem < PROBLEMS + 3; problem++) {
        double exact[2][MAX_POINTS];
        double ours[TARGETS];
        double theirs[TARGETS];
        climb_ladder(solve_by_diff1d, problem, exact[0], ours);
        climb_ladder(solve_by_cvode, problem, exact[1], theirs);
        bool agree = largest_difference(exact[0], exact[1], problem->points) < ERRORS[TARGETS - 1];
        for (int i = 0; i < TARGETS; i++) {
            double seconds = bench_verdict(agree && ours[i] > 0, ours[i]);
            printf("%s on one core, error %.0e: %.2f ms, CVODE %.2f ms: %.1fx\n", problem->name,
                   ERRORS[i], 1e3 * seconds, 1e3 * theirs[i], theirs[i] / seconds);
        }
    }
}

// A chosen grid with all its trials, against the coarsest uniform grid that is as accurate. And
// what a run's check of itself costs.
#include <stdio.h>

#include "timing.h"

static const double TOLERANCE = 1e-4;

struct problem {
    const char *name;
    const char *config; // It ends in [grid].
    double (*exact)(double x, double t);
    double (*inflow)(double t); // At the left end; NULL if that is closed.
    int64_t guess;              // Of the uniform grid's intervals.
};

static double skin(double x, double t) {
    return erfc(x / (2 * sqrt(1e-9 * t)));
}

static double skin_inflow(double t) {
    return sqrt(1e-9 / (M_PI * t));
}

// Ablowitz and Zeppetella, Bull. Math. Biol. 41 (1979).
static double fisher_wave(double x, double t) {
    return pow(1 + exp((x - 40) / sqrt(6) - 5 * t / 6), -2);
}

static const struct problem PROBLEMS[] = {
    {"thin skin",
     "[material]\ndiffusivity = 1e-9\n[left]\nvalue = 1\n[time]\nend = 10\n"
     "[output]\nsnapshots = 10\n[grid]\nlength = 1\n",
     skin, skin_inflow, 800000},
    {"moving front",
     "[material]\ndiffusivity = 1\nsource = u * (1 - u)\n[initial]\n"
     "u = (0.5 - 0.5 * tanh((x - 40) / sqrt(24)))^2\n[time]\nend = 20\n"
     "[output]\nsnapshots = 10\n[grid]\nlength = 4000\n",
     fisher_wave, NULL, 50000},
};

struct solution {
    double seconds, error;
    int64_t points;
};

// With no intervals the grid is chosen. The error is that of u, whose range is 1, and of the
// inflow.
static struct solution solve(const struct problem *problem, int64_t intervals) {
    char config[1024];
    int length = snprintf(config, sizeof config, "%s", problem->config);
    if (intervals > 0)
        snprintf(config + length, sizeof config - (size_t)length,
                 "points = %lld\n[run]\nverify = false\n[time]\ntolerance = 1e-7\n",
                 (long long)intervals + 1);
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, config);
    diff1d_override(job, "run.device=cpu");
    struct solution solution = {.seconds = INFINITY};
    for (int i = 0; i < 3; i++) {
        double began = clock_seconds();
        solution.error = diff1d_solve(job) == DIFF1D_OK ? 0 : NAN;
        solution.seconds = fmin(solution.seconds, clock_seconds() - began);
    }
    diff1d_array x;
    diff1d_array time;
    diff1d_array u;
    diff1d_get(job, "x", &x);
    diff1d_get(job, "time", &time);
    diff1d_get(job, "u", &u);
    for (int64_t i = x.size; i < u.size && !isnan(solution.error); i++) {
        double error =
            fabs(u.values[i] - problem->exact(x.values[i % x.size], time.values[i / x.size]));
        solution.error = error <= solution.error ? solution.error : error;
    }
    diff1d_array inflow;
    diff1d_get(job, "inflow_left", &inflow);
    for (int64_t row = 1; problem->inflow && row < time.size && !isnan(solution.error); row++) {
        double range =
            problem->inflow(time.values[1]) - problem->inflow(time.values[time.size - 1]);
        double error = fabs(inflow.values[row] - problem->inflow(time.values[row])) / range;
        solution.error = error <= solution.error ? solution.error : error;
    }
    solution.points = x.size;
    diff1d_destroy(job);
    return solution;
}

// The error falls as the square of the spacing, which finds the coarsest grid to within 2%.
static struct solution solve_uniform(const struct problem *problem) {
    struct solution solution = solve(problem, problem->guess);
    for (int i = 0; i < 5 && (solution.error > TOLERANCE || solution.error < 0.96 * TOLERANCE); i++)
        solution = solve(
            problem, (int64_t)(1.01 * (double)solution.points * sqrt(solution.error / TOLERANCE)));
    return solution;
}

void bench_chosen_grid(void) {
    for (size_t i = 0; i < sizeof PROBLEMS / sizeof *PROBLEMS; i++) {
        struct solution chosen = solve(&PROBLEMS[i], 0);
        struct solution uniform = solve_uniform(&PROBLEMS[i]);
        printf("chosen-grid: %s: %lld points, error %.1e, %.4f s with all trials; uniform %lld "
               "points, error %.1e, %.3f s; %.1f times sooner\n",
               PROBLEMS[i].name, (long long)chosen.points, chosen.error, chosen.seconds,
               (long long)uniform.points, uniform.error, uniform.seconds,
               bench_verdict(chosen.error <= TOLERANCE && uniform.error <= TOLERANCE,
                             uniform.seconds / chosen.seconds));
    }
}

void bench_self_check(void) {
    static const char *const RUNS[][2] = {
        {"explicit, a step in the start",
         "points = 100\ndx = 1\n[material]\ndiffusivity = 1\n[initial]\nu = x > 49.5\n[time]\ndt = "
         "0.2\nsteps = 1e8"},
        {"exponential, D = 1 + x",
         "points = 200001\nlength = 1\n[material]\ndiffusivity = 1 + x\n[left]\nvalue = 1\n"
         "[time]\nend = 0.1"},
        {"implicit, D = exp(2u)",
         "points = 20001\nlength = 1\n[material]\ndiffusivity = exp(2 * u)\n[left]\nvalue = 1\n"
         "[time]\nend = 0.1"},
        {"implicit, 300 periods", "points = 401\nlength = 1\n[material]\ndiffusivity = 1 + "
                                  "u^2\n[left]\nvalue = sin(20 * pi * t)\n"
                                  "[time]\nend = 30"},
        {"coupled, desorption", "points = 4001\n" DESORPTION "[time]\nend = 60"},
    };
    for (size_t i = 0; i < sizeof RUNS / sizeof *RUNS; i++) {
        const char *config = bench_config("[grid]\n%s\n", RUNS[i][1]);
        double seconds[2];
        for (int verifies = 0; verifies < 2; verifies++)
            seconds[verifies] = time_process(5, NULL,
                                             "%s/diff1d run %s -q -f run.device=cpu "
                                             "output.field=true output.snapshots=20 run.verify=%s",
                                             build_folder, config, verifies ? "true" : "false");
        printf("self-check: %s: %.3f s, and %.3f s with the check; it adds %.0f%%\n", RUNS[i][0],
               seconds[0], seconds[1], bench_verdict(true, 100 * (seconds[1] / seconds[0] - 1)));
    }
}

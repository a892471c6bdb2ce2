// What most users type: a length and an end. For each error in u it finds the least time in which
// any grid.tolerance reaches that, on one core, with the choice of the grid included. The peer is
// the same solver with degree 1.
#include <stdio.h>

#include "timing.h"

static const struct {
    const char *name, *field, *config;
    int errors; // How many of ERRORS are timed.
} PROBLEMS[] = {
    {"driven", "u",
     "[material]\ndiffusivity = 1\n[left]\nh = 20\nambient = sin(20 * t)\n[time]\nend = 2\n", 2},
    {"uptake", "u",
     "[material]\ndiffusivity = exp(2 * u)\n[left]\nvalue = 1 - exp(-t / 1e-3)\n[time]\nend = "
     "0.1\n",
     2},
    {"two fields", "a",
     "[parameters]\nF = exp(5.73 * (a - b)) - exp(-11.47 * (a - b))\n"
     "[material.a]\ndiffusivity = 0.024\nsource = -F\n[material.b]\ndiffusivity = 0.17\nsource = "
     "F\n"
     "[initial]\na = 1\n[right.a]\nvalue = 1\n[left.b]\nvalue = 0\n[time]\nend = 2\n",
     2},
    {"shock", "u",
     "[material]\ndiffusivity = 1e-3\nvelocity = u / 2\n[initial]\n"
     "u = 0.5 - 0.5 * tanh((x - 0.25) / 4e-3)\n[left]\nvalue = 1\n[right]\nvalue = 0\n[time]\nend "
     "= 1\n",
     1},
};

static const double ERRORS[] = {1e-4, 1e-6};
static const double REFERENCE_TOLERANCE = 1e-8, LOOSEST_TOLERANCE = 0.1;

struct solution {
    diff1d_job *job;
    diff1d_array x, u;
    double seconds; // NaN if it failed.
};

static struct solution solve(size_t problem, double tolerance, const char *degree) {
    char config[1024];
    snprintf(config, sizeof config,
             "%s[grid]\nlength = 1\ntolerance = %g\n%s\n[run]\nthreads = 1\ndevice = cpu\n",
             PROBLEMS[problem].config, tolerance, degree);
    double began = clock_seconds();
    struct solution solution = {.job = diff1d_create()};
    diff1d_load_text(solution.job, config);
    bool solved = diff1d_solve(solution.job) == DIFF1D_OK &&
                  diff1d_get(solution.job, "x", &solution.x) == DIFF1D_OK &&
                  diff1d_get(solution.job, PROBLEMS[problem].field, &solution.u) == DIFF1D_OK;
    solution.seconds = solved ? clock_seconds() - began : NAN;
    return solution;
}

// The reference has points enough for straight lines between them.
static double error_of(const struct solution *run, const struct solution *reference) {
    const double *x = reference->x.values;
    double largest = isnan(run->seconds + reference->seconds) ? NAN : 0;
    for (int64_t i = 0, at = 0; x && i < run->x.size && !isnan(largest); i++) {
        while (at + 2 < reference->x.size && x[at + 1] < run->x.values[i])
            at++;
        double part = (run->x.values[i] - x[at]) / (x[at + 1] - x[at]);
        for (int64_t row = 1; row < run->u.size / run->x.size && !isnan(largest); row++) {
            const double *u = reference->u.values + row * reference->x.size + at;
            double error = fabs(run->u.values[row * run->x.size + i] - u[0] - part * (u[1] - u[0]));
            largest = error <= largest ? largest : error;
        }
    }
    return largest;
}

// It lowers the tolerance until the error is reached. NaN if none does.
static double least_seconds(size_t problem, const struct solution *reference, double error,
                            const char *degree) {
    enum { REPEATS = 7 };
    for (int half_decades = 0; half_decades < 2 * log10(30 * LOOSEST_TOLERANCE / error);
         half_decades++) {
        double tolerance = LOOSEST_TOLERANCE * pow(10, -0.5 * half_decades);
        struct solution run = solve(problem, tolerance, degree);
        bool is_enough = error_of(&run, reference) <= error;
        diff1d_destroy(run.job);
        double least = run.seconds;
        for (int i = 1; is_enough && i < REPEATS && i * least < 1; i++) {
            run = solve(problem, tolerance, degree);
            least = fmin(least, run.seconds);
            diff1d_destroy(run.job);
        }
        if (is_enough)
            return least;
    }
    return NAN;
}

void bench_length_and_end(void) {
    for (size_t i = 0; i < sizeof PROBLEMS / sizeof *PROBLEMS; i++) {
        struct solution reference = solve(i, REFERENCE_TOLERANCE, "degree = 8");
        for (int n = 0; n < 2 && n < PROBLEMS[i].errors; n++) {
            double own = least_seconds(i, &reference, ERRORS[n], "");
            double plain = least_seconds(i, &reference, ERRORS[n], "degree = 1");
            printf(
                "length-and-end: %s, error %g: %.2f ms; with degree 1 %.2f ms; %.1f times sooner\n",
                PROBLEMS[i].name, ERRORS[n], 1e3 * own, 1e3 * plain,
                bench_verdict(!isnan(own + plain), plain / own));
        }
        diff1d_destroy(reference.job);
    }
}

// The problems of stiff.c and long_grids.c, as a C programmer would solve them with SUNDIALS:
// CVODE's BDF method with its band solver, on diff1d's grids and with the same output times.
//
//     cvode_peer PROBLEM TOLERANCE     prints the best time in seconds, then the last few
//                                      profiles, each as its fields one after another
#include <cvode/cvode.h>
#include <math.h>
#include <nvector/nvector_serial.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sunlinsol/sunlinsol_band.h>
#include <sunmatrix/sunmatrix_band.h>
#include <time.h>

enum { MAX_POINTS = 2001, MAX_FIELDS = 3, MAX_PRINTED = 65536, REPEATS = 5 };

// The unknowns of a point lie together, which keeps the band narrow.
struct problem {
    const char *name;
    int points, fields;
    double length, end;
    double (*start)(double x, int field);
    CVRhsFn rates;
    double scales[MAX_FIELDS]; // Of the absolute tolerances.
    int outputs, printed;
    const double *times; // Of the outputs, unless they are even.
};

static double spacing(const struct problem *problem) {
    return problem->length / (problem->points - 1);
}

// The second derivative, between closed ends.
static void differentiate_twice(const struct problem *problem, const double *restrict u,
                                double *restrict result) {
    int last = problem->points - 1;
    double factor = 1 / (spacing(problem) * spacing(problem));
    for (int i = 1; i < last; i++)
        result[i] = factor * (u[i - 1] - 2 * u[i] + u[i + 1]);
    result[0] = 2 * factor * (u[1] - u[0]);
    result[last] = 2 * factor * (u[last - 1] - u[last]);
}

// The integral of D = exp(2 u) is known, so the mean of D costs one exp() a point.
static int uptake_rates(double t, N_Vector u, N_Vector rates, void *data) {
    (void)t;
    const struct problem *problem = data;
    const double *values = N_VGetArrayPointer(u);
    double potential[MAX_POINTS] = {0};
    for (int i = 0; i < problem->points; i++)
        potential[i] = 0.5 * exp(2 * values[i]);
    differentiate_twice(problem, potential, N_VGetArrayPointer(rates));
    N_VGetArrayPointer(rates)[0] = 0;
    return 0;
}

static int linear_rates(double t, N_Vector u, N_Vector rates, void *data) {
    (void)t;
    differentiate_twice(data, N_VGetArrayPointer(u), N_VGetArrayPointer(rates));
    N_VGetArrayPointer(rates)[0] = 0;
    return 0;
}

static int wave_rates(double t, N_Vector u, N_Vector rates, void *data) {
    (void)t;
    const struct problem *problem = data;
    const double *values = N_VGetArrayPointer(u);
    double *result = N_VGetArrayPointer(rates);
    differentiate_twice(problem, values, result);
    for (int i = 0; i < problem->points; i++)
        result[i] += values[i] * (1 - values[i]);
    return 0;
}

static int driven_rates(double t, N_Vector u, N_Vector rates, void *data) {
    const double *values = N_VGetArrayPointer(u);
    differentiate_twice(data, values, N_VGetArrayPointer(rates));
    N_VGetArrayPointer(rates)[0] += 20 * (sin(20 * t) - values[0]) / (0.5 * spacing(data));
    return 0;
}

// Each interval is the one before times a constant, and the last is 30 times the first.
enum { SAMPLE_POINTS = 301 };
static double inverse_widths[SAMPLE_POINTS], inverse_volumes[SAMPLE_POINTS];

static void grade_sample(double length) {
    double ratio = pow(30, 1.0 / (SAMPLE_POINTS - 2));
    double width = length * (ratio - 1) / (pow(ratio, SAMPLE_POINTS - 1) - 1);
    for (int i = 0; i < SAMPLE_POINTS; i++) {
        bool is_last = i == SAMPLE_POINTS - 1;
        inverse_widths[i] = is_last ? 0 : 1 / width;
        inverse_volumes[i] = 2 / ((i > 0 ? width / ratio : 0) + (is_last ? 0 : width));
        width *= ratio;
    }
}

static int desorption_rates(double t, N_Vector u, N_Vector rates, void *data) {
    (void)data;
    const double(*restrict values)[3] = (const double(*)[3])N_VGetArrayPointer(u);
    double(*restrict result)[3] = (double(*)[3])N_VGetArrayPointer(rates);
    double thermal_energy = 8.617333262e-5 * (300 + 8 * t);
    double hop = exp(-0.39 / thermal_energy);
    double release[] = {1e13 * exp(-1.0 / thermal_energy), 1e13 * exp(-1.4 / thermal_energy)};
    double flows[SAMPLE_POINTS + 1] = {0};
    for (int i = 0; i < SAMPLE_POINTS - 1; i++)
        flows[i + 1] = 4.1e-7 * hop * inverse_widths[i] * (values[i][0] - values[i + 1][0]);
    for (int i = 0; i < SAMPLE_POINTS; i++) {
        double capture = 5.6e12 * hop * values[i][0];
        result[i][1] = capture * (1.3e-3 - values[i][1]) - release[0] * values[i][1];
        result[i][2] = capture * (4e-4 - values[i][2]) - release[1] * values[i][2];
        result[i][0] = (flows[i] - flows[i + 1]) * inverse_volumes[i] - result[i][1] - result[i][2];
    }
    result[0][0] = 0;
    return 0;
}

static int exchange_rates(double t, N_Vector u, N_Vector rates, void *data) {
    (void)t;
    const struct problem *problem = data;
    const double *restrict values = N_VGetArrayPointer(u);
    double *restrict result = N_VGetArrayPointer(rates);
    ptrdiff_t last = 2 * (ptrdiff_t)(problem->points - 1);
    double a = 0.024 / (spacing(problem) * spacing(problem));
    double b = 0.17 / (spacing(problem) * spacing(problem));
    for (ptrdiff_t i = 0; i <= last; i += 2) {
        double gap = values[i] - values[i + 1];
        result[i + 1] = exp(5.73 * gap) - exp(-11.47 * gap);
        result[i] = -result[i + 1];
    }
    for (ptrdiff_t i = 2; i < last; i += 2) {
        result[i] += a * (values[i - 2] - 2 * values[i] + values[i + 2]);
        result[i + 1] += b * (values[i - 1] - 2 * values[i + 1] + values[i + 3]);
    }
    result[0] += 2 * a * (values[2] - values[0]);
    result[last + 1] += 2 * b * (values[last - 1] - values[last + 1]);
    result[1] = result[last] = 0;
    return 0;
}

static double uptake_start(double x, int field) {
    return x == 0 && field == 0;
}

static double wave_start(double x, int field) {
    return field == 0 ? 1 / (1 + exp(x - 10)) : 0;
}

static double driven_start(double x, int field) {
    return 0 * x * field;
}

static double desorption_start(double x, int field) {
    return 0 * x + (double[]){0, 1.3e-3, 4e-4}[field];
}

static double exchange_start(double x, int field) {
    return 0 * x + (field == 0);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// Returns the seconds that it took, and ends the program if it fails.
static double solve(struct problem *problem, double tolerance, double *printed,
                    SUNContext context) {
    int size = problem->points * problem->fields;
    double began = now();
    N_Vector u = N_VNew_Serial(size, context);
    N_Vector absolute = N_VClone(u);
    for (int i = 0; i < size; i++) {
        int point = i / problem->fields;
        N_VGetArrayPointer(u)[i] = problem->start(point * spacing(problem), i % problem->fields);
        N_VGetArrayPointer(absolute)[i] = tolerance * problem->scales[i % problem->fields];
    }
    void *cvode = CVodeCreate(CV_BDF, context);
    SUNMatrix matrix = SUNBandMatrix(size, problem->fields, problem->fields, context);
    SUNLinearSolver solver = SUNLinSol_Band(u, matrix, context);
    int failed = CVodeInit(cvode, problem->rates, 0, u) || CVodeSetUserData(cvode, problem) ||
                 CVodeSVtolerances(cvode, tolerance, absolute) ||
                 CVodeSetLinearSolver(cvode, solver, matrix) || CVodeSetMaxNumSteps(cvode, -1);
    for (int output = 0; !failed && output < problem->outputs; output++) {
        double t = problem->times ? problem->times[output]
                                  : problem->end * (output + 1) / problem->outputs;
        failed = CVode(cvode, t, u, &(double){0}, CV_NORMAL) < 0;
        int row = output - (problem->outputs - problem->printed);
        for (int i = 0; row >= 0 && i < size; i++)
            printed[row * size + i % problem->fields * problem->points + i / problem->fields] =
                N_VGetArrayPointer(u)[i];
    }
    CVodeFree(&cvode);
    SUNLinSolFree(solver);
    SUNMatDestroy(matrix);
    N_VDestroy(absolute);
    N_VDestroy(u);
    if (failed)
        exit(EXIT_FAILURE);
    return now() - began;
}

static struct problem problems[] = {
    {"uptake", 401, 1, 1, 0.1, uptake_start, uptake_rates, {1}, 100, 1, NULL},
    {"linear", 65536, 1, 1, 0.1, uptake_start, linear_rates, {1}, 100, 1, NULL},
    {"wave", 2001, 1, 100, 20, wave_start, wave_rates, {1}, 100, 1, NULL},
    {"driven", 401, 1, 1, 2, driven_start, driven_rates, {1}, 100, 1, NULL},
    {"desorption",
     SAMPLE_POINTS,
     3,
     1e-6,
     100,
     desorption_start,
     desorption_rates,
     {1.2e-6, 1.3e-3, 4e-4},
     3,
     3,
     (const double[]){24.78889, 44.64359, 100}},
    {"two_stiff_fields", 801, 2, 1, 2, exchange_start, exchange_rates, {1, 1}, 20, 20, NULL}};

int main(int count, char **words) {
    struct problem *problem = NULL;
    for (size_t i = 0; count == 3 && i < sizeof problems / sizeof *problems; i++)
        problem = strcmp(words[1], problems[i].name) == 0 ? &problems[i] : problem;
    SUNContext context = NULL;
    if (!problem || SUNContext_Create(0, &context) != 0)
        return EXIT_FAILURE;

    static double printed[MAX_PRINTED];
    double best = 1e9;
    grade_sample(problem->length);
    for (int i = 0; i < REPEATS; i++)
        best = fmin(best, solve(problem, strtod(words[2], NULL), printed, context));
    printf("%.6g\n", best);
    for (int i = 0; i < problem->printed * problem->fields * problem->points; i++)
        printf("%.17g\n", printed[i]);
    SUNContext_Free(&context);
    return EXIT_SUCCESS;
}

// The three problems of stiff.c, as a C programmer would solve them with SUNDIALS: CVODE's BDF
// method with its band solver, on diff1d's grids and with 100 output times.
//
//     cvode_peer PROBLEM TOLERANCE     prints the best time in seconds, then the last profile
#include <cvode/cvode.h>
#include <math.h>
#include <nvector/nvector_serial.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sunlinsol/sunlinsol_band.h>
#include <sunmatrix/sunmatrix_band.h>
#include <time.h>

enum { MAX_POINTS = 2001, OUTPUTS = 100, REPEATS = 5 };

struct problem {
    const char *name;
    int points;
    double length, end;
    double (*start)(double x);
    CVRhsFn rates;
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

static double uptake_start(double x) {
    return x == 0;
}

static double wave_start(double x) {
    return 1 / (1 + exp(x - 10));
}

static double driven_start(double x) {
    return 0 * x;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// Returns the seconds that it took, and ends the program if it fails.
static double solve(struct problem *problem, double tolerance, N_Vector u, SUNContext context) {
    double began = now();
    for (int i = 0; i < problem->points; i++)
        N_VGetArrayPointer(u)[i] = problem->start(i * spacing(problem));
    void *cvode = CVodeCreate(CV_BDF, context);
    SUNMatrix matrix = SUNBandMatrix(problem->points, 1, 1, context);
    SUNLinearSolver solver = SUNLinSol_Band(u, matrix, context);
    int failed = CVodeInit(cvode, problem->rates, 0, u) || CVodeSetUserData(cvode, problem) ||
                 CVodeSStolerances(cvode, tolerance, tolerance) ||
                 CVodeSetLinearSolver(cvode, solver, matrix) || CVodeSetMaxNumSteps(cvode, -1);
    for (int output = 1; !failed && output <= OUTPUTS; output++)
        failed = CVode(cvode, problem->end * output / OUTPUTS, u, &(double){0}, CV_NORMAL) < 0;
    CVodeFree(&cvode);
    SUNLinSolFree(solver);
    SUNMatDestroy(matrix);
    if (failed)
        exit(EXIT_FAILURE);
    return now() - began;
}

int main(int count, char **words) {
    struct problem problems[] = {{"uptake", 401, 1, 0.1, uptake_start, uptake_rates},
                                 {"wave", 2001, 100, 20, wave_start, wave_rates},
                                 {"driven", 401, 1, 2, driven_start, driven_rates}};
    struct problem *problem = NULL;
    for (int i = 0; count == 3 && i < 3; i++)
        problem = strcmp(words[1], problems[i].name) == 0 ? &problems[i] : problem;
    SUNContext context = NULL;
    if (!problem || SUNContext_Create(0, &context) != 0)
        return EXIT_FAILURE;

    N_Vector u = N_VNew_Serial(problem->points, context);
    double best = 1e9;
    for (int i = 0; i < REPEATS; i++)
        best = fmin(best, solve(problem, strtod(words[2], NULL), u, context));
    printf("%.6g\n", best);
    for (int i = 0; i < problem->points; i++)
        printf("%.17g\n", N_VGetArrayPointer(u)[i]);
    N_VDestroy(u);
    SUNContext_Free(&context);
    return EXIT_SUCCESS;
}

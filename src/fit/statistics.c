#include "fit/statistics.h"

// Added to the diagonal of the scaled matrix, so that one which is singular has a huge inverse.
static const double RIDGE = 1e-10;

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

// Gauss-Jordan elimination in place. A positive definite matrix needs no pivoting.
static void invert(double matrix[MAX_FITTED][MAX_FITTED], int count) {
    for (int p = 0; p < count; p++) {
        double pivot = fmax(matrix[p][p], RIDGE);
        matrix[p][p] = 1;
        for (int j = 0; j < count; j++)
            matrix[p][j] /= pivot;
        for (int i = 0; i < count; i++) {
            double factor = i == p ? 0 : matrix[i][p];
            matrix[i][p] -= factor;
            for (int j = 0; j < count; j++)
                matrix[i][j] -= factor * matrix[p][j];
        }
    }
}

void normal_solve(struct normal *normal, const struct jacobian *jacobian, const bool *is_free) {
    int64_t rows = jacobian->predictor->data->count;
    int count = jacobian->count;
    double scales[MAX_FITTED];
    for (int i = 0; i < count; i++) {
        double length = sqrt(dot(jacobian_column(jacobian, i), jacobian_column(jacobian, i), rows));
        scales[i] = length > 0 && (!is_free || is_free[i]) ? 1 / length : 0;
        for (int j = 0; j < i; j++)
            normal->inverse[i][j] = normal->inverse[j][i] =
                dot(jacobian_column(jacobian, i), jacobian_column(jacobian, j), rows) * scales[i] *
                scales[j];
        normal->inverse[i][i] = 1 + RIDGE;
    }
    invert(normal->inverse, count);
    for (int i = 0; i < count; i++) {
        normal->inflation[i] = scales[i] > 0 ? normal->inverse[i][i] : INFINITY;
        for (int j = 0; j < count; j++)
            normal->inverse[i][j] = normal->inverse[i][j] * scales[i] * scales[j];
    }
}

void normal_gradient(const struct jacobian *jacobian, const double *from, const double *to,
                     double *gradient) {
    const struct measurements *data = jacobian->predictor->data;
    for (int j = 0; j < jacobian->count; j++) {
        const double *column = jacobian_column(jacobian, j);
        gradient[j] = 0;
        for (int64_t i = 0; i < data->count; i++)
            gradient[j] += column[i] * data->weights[i] * (to[i] - from[i]);
    }
}

double normal_step(const struct normal *normal, int count, const double *gradient, double *step) {
    for (int i = 0; i < count; i++)
        step[i] = dot(normal->inverse[i], gradient, count);
    return dot(step, gradient, count);
}

// From 5 on, the series of Abramowitz and Stegun, 26.7.5, is within 2e-4.
double student_factor(int64_t degrees_of_freedom) {
    static const double FEW[] = {NAN, 12.7062, 4.30265, 3.18245, 2.77645};
    if (degrees_of_freedom < 5)
        return FEW[degrees_of_freedom];
    double part = 1 / (double)degrees_of_freedom;
    return 1.959964 + part * (2.372271 + part * (2.822499 + part * (2.555850 + part * 1.589535)));
}

#include "fit/statistics.h"

// Added to the diagonal of the scaled matrix, so that one which is singular has a huge inverse. A
// prior or a smoothing may rightly be far weaker or stronger than the data, and then it is less.
static const double RIDGE = 1e-10, SLIGHT_RIDGE = 1e-14;

bool normal_open(struct normal *normal, int count, struct arena *arena) {
    normal->count = count;
    normal->inverse = arena_array(arena, (size_t)count * (size_t)count, sizeof(double));
    return normal->inverse != NULL;
}

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

// Gauss-Jordan elimination in place. A positive definite matrix needs no pivoting.
static void invert(const struct normal *normal, double ridge) {
    for (int p = 0; p < normal->count; p++) {
        double *pivots = normal_row(normal, p);
        double pivot = fmax(pivots[p], ridge);
        pivots[p] = 1;
        for (int j = 0; j < normal->count; j++)
            pivots[j] /= pivot;
        for (int i = 0; i < normal->count; i++) {
            double *row = normal_row(normal, i);
            double factor = row[p];
            if (i == p)
                continue;
            row[p] = 0;
            for (int j = 0; j < normal->count; j++)
                row[j] -= factor * pivots[j];
        }
    }
}

void normal_solve(struct normal *normal, const struct jacobian *jacobian, const bool *is_free) {
    const struct measurements *data = jacobian->predictor->data;
    double ridge = data->count > data->observed ? SLIGHT_RIDGE : RIDGE;
    double *weighted = jacobian->room;
    double scales[MAX_FITTED];
    for (int i = 0; i < normal->count; i++) {
        const double *column = jacobian_column(jacobian, i);
        for (int64_t row = 0; row < data->count; row++)
            weighted[row] = data->weights[row] * (data->weights[row] * column[row]);
        double length = sqrt(dot(weighted, column, data->count));
        scales[i] = length > 0 && (!is_free || is_free[i]) ? 1 / length : 0;
        for (int j = 0; j < i; j++)
            normal_row(normal, i)[j] = normal_row(normal, j)[i] =
                dot(weighted, jacobian_column(jacobian, j), data->count) * scales[i] * scales[j];
        normal_row(normal, i)[i] = 1 + ridge;
    }
    invert(normal, ridge);
    for (int i = 0; i < normal->count; i++) {
        double *row = normal_row(normal, i);
        normal->inflation[i] = scales[i] > 0 ? row[i] : INFINITY;
        for (int j = 0; j < normal->count; j++)
            row[j] = row[j] * scales[i] * scales[j];
    }
}

double normal_form(const struct normal *normal, const struct jacobian *jacobian, int64_t row) {
    double entries[MAX_FITTED];
    double form = 0;
    for (int j = 0; j < normal->count; j++)
        entries[j] = jacobian_column(jacobian, j)[row];
    for (int j = 0; j < normal->count; j++)
        form +=
            entries[j] != 0 ? entries[j] * dot(normal_row(normal, j), entries, normal->count) : 0;
    return form;
}

void normal_gradient(const struct jacobian *jacobian, const double *from, const double *to,
                     double *gradient) {
    const struct measurements *data = jacobian->predictor->data;
    for (int j = 0; j < jacobian->count; j++) {
        const double *column = jacobian_column(jacobian, j);
        gradient[j] = 0;
        for (int64_t i = 0; i < data->count; i++)
            gradient[j] += data->weights[i] * column[i] * data->weights[i] * (to[i] - from[i]);
    }
}

double normal_step(const struct normal *normal, const double *gradient, double *step) {
    for (int i = 0; i < normal->count; i++)
        step[i] = dot(normal_row(normal, i), gradient, normal->count);
    return dot(step, gradient, normal->count);
}

// From 5 on, the series of Abramowitz and Stegun, 26.7.5, is within 2e-4.
double student_factor(int64_t degrees_of_freedom) {
    static const double FEW[] = {NAN, 12.7062, 4.30265, 3.18245, 2.77645};
    if (degrees_of_freedom < 5)
        return FEW[degrees_of_freedom];
    double part = 1 / (double)degrees_of_freedom;
    return 1.959964 + part * (2.372271 + part * (2.822499 + part * (2.555850 + part * 1.589535)));
}

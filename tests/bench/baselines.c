// Built with -O3 -march=native, as a user would build a loop of their own.
#include "bench/baselines.h"

#include <fcntl.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/machine.h"

static void step(const double *restrict u, double *restrict next, int64_t points, int threads) {
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 1; i < points - 1; i++)
        next[i] = u[i] + 0.2 * (u[i - 1] - 2 * u[i] + u[i + 1]);
}

double plain_openmp_rate(int64_t points, int steps, int threads) {
    double *u = calloc(2 * (size_t)points, sizeof *u);
    if (!u)
        return NAN;
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < points; i++)
        u[i] = u[points + i] = cos(0.01 * (double)i);
    double began = clock_seconds();
    for (int i = 0; i < steps; i++)
        step(u + i % 2 * points, u + (1 - i % 2) * points, points, threads);
    double seconds = clock_seconds() - began;
    double decay = pow(1 - 0.8 * pow(sin(0.005), 2), steps);
    bool right = fabs(u[steps % 2 * points + 9000] - decay * cos(90.0)) < 1e-9;
    free(u);
    return right ? (double)points * steps / seconds : NAN;
}

double plain_write_rate(const char *path, int64_t row_bytes, int rows) {
    double *row = malloc((size_t)row_bytes);
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    bool right = row && file >= 0 && posix_fallocate(file, 0, row_bytes * rows) == 0;
    for (int64_t i = 0; right && i < row_bytes / 8; i++)
        row[i] = 0.1 * (double)i;
    double began = clock_seconds();
    double synced = began;
    for (int i = 0; right && i < rows; i++) {
        right = write(file, row, (size_t)row_bytes) == row_bytes;
        if (i == rows - 1 || clock_seconds() > synced + 0.5) {
            right = right && fdatasync(file) == 0;
            synced = clock_seconds();
        }
    }
    double seconds = clock_seconds() - began;
    close(file);
    unlink(path);
    free(row);
    return right ? (double)row_bytes * rows / seconds : NAN;
}

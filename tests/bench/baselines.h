// What diff1d is compared with. Rates are point updates or bytes a second.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

double plain_openmp_rate(int64_t points, int steps, int threads);

// write() of so many rows into reserved space, with a sync every half second and at the end.
double plain_write_rate(const char *path, int64_t row_bytes, int rows);

double gpu_one_step_rate(int64_t points, int real_bytes);
double gpu_fma_rate(int real_bytes);
double gpu_textbook_seconds(int points, int steps, int launches);
double gpu_tridiagonal_rate(int systems, int unknowns); // The best of cuSPARSE's batched solvers.
double gpu_fourier_jump_seconds(int points);            // Of a uniform ring, by cuFFT.
double gpu_two_way_link_rate(void);                     // In each direction, with both busy.

#ifdef __cplusplus
}
#endif

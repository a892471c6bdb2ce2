// What the Jacobian says of a least-squares fit. See Bates and Watts, Nonlinear Regression Analysis
// and Its Applications (1988), chapter 2.
#pragma once

#include "fit/jacobian.h"

// The normal equations of some coordinates, solved.
struct normal {
    // The inverse of J'J. Where a coordinate is not free or has no effect, its row and column are
    // 0.
    double *inverse;
    int count;
    // How many times larger a coordinate's variance is than if the others were known; infinite for
    // one that has no effect.
    double inflation[MAX_FITTED];
};

bool normal_open(struct normal *normal, int count, struct arena *arena);

static inline double *normal_row(const struct normal *normal, int i) {
    return normal->inverse + (ptrdiff_t)i * normal->count;
}

// The inverse's quadratic form in one row of a Jacobian, which need not be the same one. Times the
// scatter squared, it is the variance of that row's prediction.
double normal_form(const struct normal *normal, const struct jacobian *jacobian, int64_t row);

// `is_free` may be NULL, for all.
void normal_solve(struct normal *normal, const struct jacobian *jacobian, const bool *is_free);

// J' times the weighted change from one vector of values to another. From the predicted to the
// measured ones, it points down the slope of chi-square.
void normal_gradient(const struct jacobian *jacobian, const double *from, const double *to,
                     double *gradient);

// The Gauss-Newton step for that gradient. Returns the fall in chi-square that it promises.
double normal_step(const struct normal *normal, const double *gradient, double *step);

// Half the width of a 95% interval, in standard errors: the 97.5% point of Student's t.
double student_factor(int64_t degrees_of_freedom);

// The median size of a normal variable, in its standard deviations.
#define DEVIATIONS_IN_MEDIAN 0.6745

// A diagonally implicit Runge-Kutta method with an explicit first stage (ESDIRK), for
// mass dY/dt = F(Y, t). With K(j) = h F(stage j) / mass, stage i solves
//
//     stage i = Y + a[i][0] K(0) + ... + a[i][i] K(i)
//
// All a[i][i] after the first are equal, so the stages share one Jacobian. The last stage is the
// result. methods/implicit.c has the tables.
#pragma once

#include "base/portable.h"

enum { MAX_STAGES = 6, DENSE_DEGREE = 4 };

// How far the filtered estimate of a stiff mode's error would fall short; see estimate_error().
#define STIFF_GAIN 16.0

// The embedded estimate is nearly blind to a source such as u^2, and to a mode that grows. That of
// the dense output is not, so a step's error counts as at least this part of it. A linear decay or
// a source of t has at most 10 times the embedded error there, and keeps its steps.
#define LEAST_DENSE_PART 0.1

// A step's error, from the filtered estimate and the dense output's. NaN stays NaN.
PORTABLE double with_dense_error(double filtered, double dense) {
    return greater(fabs(filtered + dense), LEAST_DENSE_PART * fabs(dense));
}

// Z(j) is stage j less Y.
struct tableau {
    int stages;
    double a[MAX_STAGES][MAX_STAGES];
    // The weights of a result of one order less. All 0 for none. A method that has one has
    // MAX_STAGES.
    double embedded[MAX_STAGES];
    double guess[MAX_STAGES][MAX_STAGES]; // Newton's first iterate is Y + sum guess[i][j] Z(j).
    // Dense output: at the part s of the step, the solution is Y + sum dense[k][j] s^(k + 1) Z(j).
    double dense[DENSE_DEGREE][MAX_STAGES];
    // The sum of dense_error[j] Z(j) is about half of its error. Half is held to the tolerance,
    // since this error does not add up from step to step.
    double dense_error[MAX_STAGES];
};

// The solver keeps the increments Z(j) instead of the K(j), which in a long step are huge and
// nearly cancel. In those terms stage i solves
//
//     mass (stage i - base) = h diagonal (F(stage i) + start[i] F(Y))
//     base = Y + sum base[i][j] Z(j)
struct scheme {
    struct tableau tableau;
    double diagonal;
    double times[MAX_STAGES]; // As parts of the step.
    double start[MAX_STAGES];
    double base[MAX_STAGES][MAX_STAGES];
    double error[MAX_STAGES]; // The result less the embedded one is sum error[j] Z(j).
};

// A weight for each Z(j).
struct stage_weights {
    double of[MAX_STAGES];
};

// Those of the dense output at a part of the step, or of its derivative by that part.
PORTABLE struct stage_weights dense_weights(const struct scheme *scheme, double part,
                                            bool of_derivative) {
    struct stage_weights weights;
    UNROLLED
    for (int j = 0; j < MAX_STAGES; j++) {
        double sum = 0;
        UNROLLED
        for (int k = DENSE_DEGREE - 1; k >= 0; k--)
            sum = sum * part + (of_derivative ? k + 1 : 1) * scheme->tableau.dense[k][j];
        weights.of[j] = of_derivative ? sum : sum * part;
    }
    return weights;
}

// The weighted sum of one number's increments. Those with no weight are not read.
PORTABLE double weigh_increments(const double weights[MAX_STAGES],
                                 const double increments[MAX_STAGES]) {
    double sum = 0;
    UNROLLED
    for (int j = 1; j < MAX_STAGES; j++)
        sum += weights[j] != 0 ? weights[j] * increments[j] : 0;
    return sum;
}

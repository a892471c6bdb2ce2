// A diagonally implicit Runge-Kutta method with an explicit first stage (ESDIRK), for
// mass dw/dt = F(w, t). With K(j) = h F(stage j) / mass, stage i solves
//
//     stage i = w + a[i][0] K(0) + ... + a[i][i] K(i)
//
// All a[i][i] after the first are equal, so the stages share one Jacobian. The last stage is the
// result. methods/implicit.c has the tables.
#pragma once

enum { MAX_STAGES = 6 };

// How far the filtered estimate of a stiff mode's error would fall short; see estimate_error().
#define STIFF_GAIN 16.0

// Z(j) is stage j less w.
struct tableau {
    int stages;
    double a[MAX_STAGES][MAX_STAGES];
    double embedded[MAX_STAGES]; // The weights of a result of one order less. All 0 for none.
    double guess[MAX_STAGES][MAX_STAGES]; // Newton's first iterate is w + sum guess[i][j] Z(j).
};

// The kernels keep the increments Z(j) instead of the K(j), which in a long step are huge and
// nearly cancel. In those terms stage i solves
//
//     mass (stage i - base) = h diagonal (F(stage i) + start[i] F(w))
//     base = w + sum base[i][j] Z(j)
struct scheme {
    struct tableau tableau;
    double diagonal;
    double times[MAX_STAGES]; // As parts of the step.
    double start[MAX_STAGES];
    double base[MAX_STAGES][MAX_STAGES];
    double share[MAX_STAGES]; // The part of what comes in during a stage that the result holds.
    double error[MAX_STAGES]; // The result less the embedded one is sum error[j] Z(j).
};

// One step of TR-BDF2: a trapezoidal stage, then a backward-difference stage. It is second order
// and L-stable, and the two stages give an estimate of the error.
#pragma once

#include "backend/implicit/terms.h"
#include "backend/implicit/tridiagonal.h"

struct stepper {
    struct terms terms;
    struct tridiagonal system;
    double *w;             // At the start of the step.
    double *middle, *next; // After each stage.
    double *start_flow, *start_source;
    double start_inflow[2];
    double *base, *correction;
};

enum { STEPPER_ARRAYS = TERMS_ARRAYS + 12 };

struct attempt {
    double from, to;
    double low, high; // The range of u so far; widened to include `next`.
    double tolerance;
    // Results:
    double error;     // Over what the tolerance allows.
    double inflow[2]; // What came in through each end.
    int64_t trouble;  // Where the error or Newton's last correction was largest.
    int64_t fault;    // An interval with an invalid conductivity, or NO_POINT.
};

bool stepper_create(struct stepper *stepper, const struct problem *problem);

// Computes `next`. False if Newton's method fails or a law leaves its range.
bool stepper_attempt(struct stepper *stepper, struct attempt *attempt);

// Makes `next` the state, at time t.
void stepper_accept(struct stepper *stepper, double t);

// Laws are evaluated this far inside a step, so one that ends on a switch sees only its own side.
double step_margin(double from, double to);

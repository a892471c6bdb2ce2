// What the implicit method is told, and what it remembers.
#pragma once

#include "numerics/chain.h"

// On the GPU, where a chain must fit the registers of one block.
enum { MOST_IMPLICIT_POINTS = 4096 };

// A step over the largest that is stable for the explicit method.
#define VERY_STIFF 1e8

struct implicit_rules {
    bool fixed;         // Takes the leg's steps; else it chooses its own.
    bool plain;         // It has those, no laws, and nothing VERY_STIFF.
    bool nonlinear;     // A stage needs Newton's method.
    bool switches;      // A law depends on t,
    bool switches_move; // and may switch at different times in different places.
    double tolerance;
    double whole_step; // The time that the chain's rates are for.
    double end;        // Of the run.
};

// Enough to go on choosing steps, after a snapshot, as if it had never stopped.
struct controller {
    double next_step;
    double low, high; // The range of u so far.
    double steps;
};

// How far a chain has come within a leg. All but the controller starts at zero.
struct course {
    struct controller controller;
    int64_t sweep;
    bool within; // That sweep has begun, and reached `t`.
    double t;
    int forced_steps;
    int attempts, failures; // In this round of attempts,
    double round_began;     // which began at this time.
};

// Where faces move, each layer's mesh is stretched evenly between its own two, while the material
// stays at rest. This is the arbitrary Lagrangian-Eulerian form (Donea et al., Encyclopedia of
// Computational Mechanics, 2004, chapter 14). On the mesh of the start, with X for its x,
//
//     d/dt (swell storage) = -X^-m d/dX (X^m area (J - speed storage)) + swell source
//
// That is an equation of the usual form whose coefficients depend on states, so the solver needs no
// other.
#pragma once

#include "discretize/operator/equations.h"

// Formulas of X and the states. In a layer that stays, `speed` is NO_FORMULA and the ratios are 1.
struct frame {
    formula x;
    formula stretch, area,
        swell;     // A width, an area and a volume, over what they were at the start.
    formula speed; // Of the mesh.
};

// Sets the equations' `frames`.
bool frames_find(struct equations *equations, struct arena *arena);

// With degree 1, the swell of a point's whole cell over that at the point. Only with this factor
// does a cell grow by just what its faces sweep, so that a uniform field stays uniform (the
// geometric conservation law). NO_FORMULA where it is 1. It uses the first CELL_MOMENTS profile
// variables, for cell_moment().
formula frame_cell_factor(const struct equations *equations, int layer);

// A formula of x and the gradients, as one of X and the gradients along that.
formula frame_adopt(const struct equations *equations, const struct frame *frame, formula root);

// The formula with the faces where they are at the start, and each with a speed of 1.
formula frames_freeze(const struct equations *equations, formula root);

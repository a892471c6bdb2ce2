// A start whose points take the means over their control volumes, where the capacity depends on u.
// It is then the enthalpy that must be averaged: ice beside hot water is not lukewarm water.
#pragma once

#include "discretize/system.h"

// `u` has the means of a field's start formula. Wherever the capacity varies over the values within
// a control volume, that point gets the u of their mean enthalpy instead.
bool average_enthalpy(struct system *system, int field, double *u);

// Fills in the datasets of output.derivatives, once a run is over.
//
// Each member is solved again beside its twins, in which one parameter each is moved a little; see
// backend/cpu/twin_stages.h. Jumps and explicit steps are smooth in a parameter, so their twins are
// plain members. Where twins do not serve, a derivative is the central difference of separate runs.
#pragma once

#include "driver/simulation.h"

// `sink` has the simulation's rows. Failures go to the simulation's error.
bool derivatives_store(const struct simulation *simulation, struct sink *sink);

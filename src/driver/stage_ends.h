// The times at which a config's stages ended. Any number may lie between two rows, so the members
// keep them (numerics/integrate/protocol.h), and they are written whenever the time loop returns.
#pragma once

#include "driver/simulation.h"

// Those up to the last row that was committed. All ranks call it.
void stage_ends_write(struct simulation *simulation, struct sink *sink);

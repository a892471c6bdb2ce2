// Solves a planned simulation in memory. The library, the comparison runs and the fit all do so.
#pragma once

#include "driver/simulation.h"
#include "output/memory.h"

// Opens a sink for all the simulation's rows, or for only the latest.
bool solve_open(struct simulation *simulation, struct memory_sink *memory, bool latest_only);

// As simulation_advance(). `sink` is that of `memory`, or one that passes everything on to it. If
// `memory` keeps all rows, it ends with just those that the run has had.
bool solve(struct simulation *simulation, struct memory_sink *memory, struct sink *sink,
           double until);

// Both of those, to the end.
static inline bool solve_all(struct simulation *simulation, struct memory_sink *memory) {
    return solve_open(simulation, memory, false) &&
           solve(simulation, memory, &memory->sink, INFINITY);
}

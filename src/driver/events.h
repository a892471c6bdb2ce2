// Finds events during explicit steps and jumps. Implicit steps find theirs by themselves.
//
// Both use the search of numerics/integrate/roots.h. Here its samples come from the method itself:
// a jump can go to any time, and an explicit step can be split. So each member goes through a
// snapshot interval by itself, on the run's device, and keeps a copy to go back to.
#pragma once

#include "driver/simulation.h"

// The memory that the search needs for one member at a time.
size_t events_work_bytes(const struct system *system);

// Whether a member of the batch has yet to meet one.
bool events_are_pending(const struct simulation *simulation, const struct batch *batch);

// In place of the method's `advance`. It sets the times of the events that it passes, in the
// simulation's state. A member stops at the event that ends its run.
enum outcome events_advance(struct simulation *simulation, const struct batch *batch,
                            struct bounds time);

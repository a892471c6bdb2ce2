// Finds the times of a run's events before the run itself, by a scout with the run's own method.
//
// The run then takes those times as given. So an event changes no bit of a result unless a formula
// uses it, its time does not depend on the snapshots, and no kernel knows of events.
#pragma once

#include "driver/simulation.h"

// Call it before plan_outline(). It gives the plan a config with the times, and keeps those that a
// resumed run's config has already. It does nothing if there are no events.
bool events_find(struct simulation *simulation);

// The parts of a figure that answer a question: a fit beside its data, and the events.
#pragma once

#include "driver/view.h"
#include "plot/figure.h"

bool reduce_fit(struct view *view, struct figure *figure);

// Marks a single run's events. For a sweep it adds a portrait of each, with the part of the members
// that have met it by each time.
bool reduce_events(struct view *view, int64_t member, struct figure *figure);

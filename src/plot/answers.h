// The parts of a figure that answer a question: a fit beside its data, the events and the results.
#pragma once

#include "driver/view.h"
#include "plot/figure.h"

bool reduce_fit(struct view *view, struct figure *figure);

// Marks a single run's events. For a sweep it adds a portrait of each, with the part of the members
// that have met it by each time.
bool reduce_events(struct view *view, int64_t member, struct figure *figure);

// For a sweep that is drawn as bands, it adds a graph of each result: its value in each member,
// against the first swept parameter.
bool reduce_results(struct view *view, struct figure *figure);

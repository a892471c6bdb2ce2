// The part of a run's summary that answers the config's questions: the time of each event, and of a
// steady state its fluxes and the series that the config defines.
#pragma once

#include "driver/plan.h"
#include "output/sink.h"

// Each line begins with a newline. The text lies in the plan's arena; NULL on failure.
const char *answers_text(const struct plan *plan, const struct sink *sink);

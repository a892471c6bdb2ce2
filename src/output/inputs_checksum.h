// A checksum of what a resumed run takes from its file in place of the user's input: the configs,
// the step, the tables and a sweep's parameters.
#pragma once

#include "base/text.h"
#include "output/result.h"

struct phrase inputs_checksum(const struct provenance *provenance, const struct forest *tables,
                              const struct sweep *sweep);

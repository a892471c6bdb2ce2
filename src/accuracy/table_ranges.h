// Whether a run has read its tables of fields and states within their rows. Tables of x and t are
// checked before the run, in discretize/checks.h.
#pragma once

#include "accuracy/record.h"
#include "base/text.h"

// Writes a warning of a table that was read only outside its rows, if `warning` is still empty.
// That is mostly a matter of units.
void check_table_ranges(struct problem *problem, const struct sink *sink,
                        struct text_buffer *warning);

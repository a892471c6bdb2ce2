// Puts an assessment into words: the quantity, the cause and the key to change.
#pragma once

#include "accuracy/assess.h"

// Returns whether the assessment calls for a warning. If so, that is put into `text`.
bool advise(const struct subject *subject, struct pace pace, struct assessment assessment,
            struct error *text);

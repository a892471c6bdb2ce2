// Puts an assessment into words: the quantity, the cause and the key to change.
#pragma once

#include "accuracy/assess.h"

// Returns whether the assessment calls for a warning. If so, that is put into `text`.
bool advise(const struct problem *problem, struct step_options step_options,
            struct assessment assessment, struct text_buffer *text);

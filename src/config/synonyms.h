// The keys that people mean by the words of their own field.
#pragma once

#include "config/keys.h"

// What to tell someone who wrote this unknown key in this section, as a sentence. NULL if nothing
// is known.
const char *synonym_advice(enum section_kind kind, const char *name);

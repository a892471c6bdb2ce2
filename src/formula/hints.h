// What to write in a formula, in place of the habits of other languages and of textbooks.
#pragma once

#include <stdbool.h>

// For a name that is not defined, or a function if it is `called`. NULL if there is no hint.
const char *hint_for_name(const char *name, bool called);

// For the text that stands where an operator or a value should. NULL if there is no hint.
const char *hint_for_syntax(const char *text);

extern const char EVENT_IS_NO_CONDITION[];

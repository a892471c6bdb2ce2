// The one table of config keys. It drives parsing, defaults, help and the resolved config.
#pragma once

#include <stdio.h>

#include "formula/parse.h"

enum section_kind {
    SECTION_PARAMETERS,
    SECTION_TABLE,
    SECTION_GRID,
    SECTION_MATERIAL,
    SECTION_LAYER,
    SECTION_INITIAL,
    SECTION_LEFT,
    SECTION_RIGHT,
    SECTION_STATE,
    SECTION_TIME,
    SECTION_OUTPUT,
    SECTION_PROBES,
    SECTION_SERIES,
    SECTION_EVENTS,
    SECTION_STAGES,
    SECTION_RESULTS,
    SECTION_SWEEP,
    SECTION_FIT,
    SECTION_CURVE, // [fit.NAME]
    SECTION_DATA,
    SECTION_CONDITIONS, // [data.NAME.parameters]
    SECTION_GOAL,
    SECTION_UNITS,
    SECTION_RUN,
    SECTION_COUNT
};

extern const char *const SECTION_NAMES[SECTION_COUNT];

struct key {
    int sections; // A bit for each section that has it.
    int variables;
    const char *name;     // NULL where the user names the keys.
    const char *fallback; // The default as it would be written; NULL if there is no plain one.
    const char *meaning;
};

// Sections such as [layer.NAME].
static inline bool section_is_labelled(enum section_kind kind) {
    return kind == SECTION_TABLE || kind == SECTION_LAYER || kind == SECTION_STATE ||
           kind == SECTION_DATA || kind == SECTION_CURVE || kind == SECTION_CONDITIONS;
}

// What follows the label in a section's title.
static inline const char *section_suffix(enum section_kind kind) {
    return kind == SECTION_CONDITIONS ? ".parameters" : "";
}

// Sections that speak of u, or with .FIELD added of that field.
static inline bool section_takes_field(enum section_kind kind) {
    return kind == SECTION_MATERIAL || kind == SECTION_LAYER || kind == SECTION_LEFT ||
           kind == SECTION_RIGHT;
}

// What a key may use: where u is allowed so is every field, and where t is so is every state
// and series.
static inline int key_variables(const struct key *key) {
    return key->variables | ((key->variables & OF_U) ? OF_FIELD : 0) |
           ((key->variables & OF_T) ? OF_STATE | OF_SERIES : 0);
}

// NULL if the section has no such key. Letter case is ignored.
const struct key *key_find(enum section_kind kind, const char *name);

// The likeliest meaning of a key that was not found, or NULL; and a section that does have it.
const char *key_guess(enum section_kind kind, const char *name);
const char *key_home(const char *name);

void keys_print_help(FILE *stream);

// The bit of a section in a set of sections, as in IN(GRID) | IN(LAYER).
#define IN(section) (1 << SECTION_##section)

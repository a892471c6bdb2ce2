// A config as text: sections of keys and values, each knowing where it came from.
#pragma once

#include "config/keys.h"

enum { LARGEST_CONFIG = 16 << 20, MAX_ENTRIES = 20000, LONGEST_LABEL = 100 };

enum entry_source { FROM_FILE, FROM_OVERRIDE, FROM_DEFAULT };

struct entry {
    const struct key *key;
    const char *name;
    const char *value;  // NULL once removed.
    const char *origin; // As in "wall.ini:12: time.dt".
    enum entry_source source;
    bool used;
    struct entry *next;
};

struct section {
    enum section_kind kind;
    const char *label; // The NAME of [layer.NAME]; else NULL.
    const char *field; // The FIELD of [left.FIELD] or [layer.NAME.FIELD]; NULL for u.
    const char *title; // As between the brackets.
    const char *place; // Where it was first opened, as in "wall.ini:12".
    struct entry *entries;
    struct entry **in_order; // The same, by their numbers in `names`.
    struct names names;
    struct section *next;
};

enum given_kind {
    GIVEN_TABLE,
    GIVEN_PROFILE,
    GIVEN_START,
    GIVEN_SWEPT,
    GIVEN_PARAMETER,
    GIVEN_KINDS
};

// Numbers that a program has given in place of a key or a file.
struct given_array {
    enum given_kind kind;
    const char *name;     // Of the table, the field or the parameter.
    const double *values; // A table or a profile has its arguments, and then as many values.
    int64_t count;        // Of those two, the rows.
    const struct given_array *earlier;
};

struct document {
    struct arena *arena;
    const char *path;
    const char *folder; // Input files are found from here. If it is NULL, from beside the path.
    struct section *sections;
    struct section *unlabelled[SECTION_COUNT]; // Those without labels always exist.
    struct section *last[SECTION_COUNT];       // Of each kind, so far.
    struct section **by_title;                 // By their numbers in `titles`.
    struct names titles;
    struct names
        declared; // Fields, states and series, which are also keys of [initial] and [units].
    int size;
    const struct given_array *given; // The latest.
};

// Takes decoded text, and cuts it up in place.
bool document_parse(struct document *document, const char *path, char *text, struct arena *arena);

bool document_override(struct document *document, const char *assignment);

// The section of a field, which may be u. NULL if there is none.
struct section *document_section(const struct document *document, enum section_kind kind,
                                 const char *label, const char *field);

// The latest of that kind and name, or NULL.
const struct given_array *document_given(const struct document *document, enum given_kind kind,
                                         const char *name);

// NULL if the key or the section is absent.
struct entry *section_find(const struct section *section, const char *name);

// The key that names the file which the section reads, or NULL.
const struct entry *section_input_file(const struct section *section);

// The first section that has this file as its input, under any name. NULL if there is none. Paths
// are taken as they stand, so the config must have been read, or be that of a result.
const struct section *document_reader_of(const struct document *document, const char *path);

// Adds or replaces a key that the user did not write.
struct entry *section_set(struct document *document, struct section *section, const char *name,
                          const char *value);

// Sets a key of the resolved config to a copy of `value`, or with NULL removes it.
bool document_resolve(struct document *document, struct section *section, const char *name,
                      const char *value);

// Every entry that has been used, as a config file.
char *document_text(const struct document *document);

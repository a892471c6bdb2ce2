// Typed values from a document's entries.
//
// Reading an entry marks it used, and reading an absent key writes its default into the document.
// So what was used is the resolved config, and what was not had no effect, and is refused.
// After an error every function returns something harmless; check reader_failed() before relying
// on the values.
#pragma once

#include "config/document.h"
#include "formula/parse.h"
#include "model/problem.h"

enum { NO_MEMBER = -1 };

struct reader {
    struct document *document;
    struct problem *problem;
    struct error *error;
    struct scope scope;
    int64_t member;    // Whose values the swept parameters have; NO_MEMBER before they have any.
    bool may_sweep;    // The keys now being read may depend on them.
    const char *swept; // One that the last key did depend on, or NULL.
    bool rereads;      // Other threads read the document too, and nothing in it may change.
    bool vets;         // Even so, slow checks are made.
};

static inline bool reader_failed(const struct reader *reader) {
    return failed(reader->error);
}

static inline struct section *plain(const struct reader *reader, enum section_kind kind) {
    return reader->document->plain[kind];
}

// The entry, or its default; NULL if there is neither.
struct entry *take_entry(struct reader *reader, struct section *section, const char *name);

// Refuses an entry: "ORIGIN = VALUE: " and the rest. Returns false.
bool refuse_entry(struct reader *reader, const struct entry *entry, const char *format, ...)
    PRINTF_LIKE(3);

// Refuses `entry` if `other` is there too. Either may be NULL.
bool exclude(struct reader *reader, const struct entry *entry, const struct entry *other);

// These take an entry that may be NULL, which gives NO_FORMULA, NaN or 0.
struct quantity entry_quantity(struct reader *reader, struct entry *entry);
double entry_number(struct reader *reader, struct entry *entry);
double entry_positive(struct reader *reader, struct entry *entry);
int64_t entry_count(struct reader *reader, struct entry *entry, int64_t smallest);
int entry_choice(struct reader *reader, struct entry *entry, const char *const *choices);
bool entry_flag(struct reader *reader, struct entry *entry);
int entry_precision(struct reader *reader, struct entry *entry); // In bytes.
double entry_bytes(struct reader *reader, struct entry *entry);

// A list of numbers, in the arena. `text` is the entry's value, or a part of it.
double *entry_list(struct reader *reader, struct entry *entry, const char *text, int64_t *count);

// An input file's path, which it makes absolute so that the resolved config runs from anywhere.
const char *entry_path(struct reader *reader, struct entry *entry);

// Three keys of which any two fix the third contradict each other. If one is an override, removes
// `first` or else `second`, whichever is the file's, and returns true.
bool displace(struct entry *first, struct entry *second, const struct entry *third);

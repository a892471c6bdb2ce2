// Typed values from a document's entries.
//
// Reading an entry marks it used, and reading an absent key writes its default into the document.
// So what was used is the resolved config, and what was not had no effect, and is refused.
// After an error every function returns something harmless; check reader_failed() before relying
// on the values.
#pragma once

#include "base/messenger.h"
#include "config/document.h"
#include "formula/parse.h"
#include "model/model.h"
#include "model/options.h"

struct reader {
    struct document *document;
    struct arena *arena;
    struct error *error;
    const struct messenger *messenger;
    struct model *model;
    struct options *options;
    struct forest scratch; // For the formulas of options, of which only the values are kept.
    const char *swept;     // A swept parameter that the last key depended on, or NULL.
    bool is_saved;         // The config is a result's resolved one.
    const struct forest *saved_tables; // Of that result.
};

static inline bool reader_failed(const struct reader *reader) {
    return failed(reader->error);
}

static inline struct section *unlabelled(const struct reader *reader, enum section_kind kind) {
    return reader->document->unlabelled[kind];
}

// Makes the problem a coupled one, unless `origin` is NULL.
static inline void note_coupling(const struct reader *reader, const char *origin) {
    reader->model->coupling = reader->model->coupling ? reader->model->coupling : origin;
}

// Does that if a quantity depends on any of these kinds of variable.
static inline void note_coupling_by(const struct reader *reader, const struct quantity *quantity,
                                    int kinds) {
    if (formula_variables(&reader->model->formulas, quantity->formula) & kinds)
        note_coupling(reader, quantity->origin);
}

// The entry, or its default; NULL if there is neither.
struct entry *take_entry(struct reader *reader, struct section *section, const char *name);

// refuse_quantity() for an entry.
#define refuse_entry(reader, entry, ...)                                                           \
    refuse_quantity((reader)->error,                                                               \
                    &(struct quantity){.origin = (entry)->origin, .text = (entry)->value},         \
                    __VA_ARGS__)

// Refuses `entry` if `other` is there too. Either may be NULL.
bool exclude(struct reader *reader, const struct entry *entry, const struct entry *other);

// A formula for the model, with slots for its parameters. A NULL entry gives an absent quantity.
struct quantity entry_quantity(struct reader *reader, struct entry *entry);
// The same, if all members of a sweep or a fit have one value of it.
struct quantity entry_common(struct reader *reader, struct entry *entry);
// Two such numbers, with a comma between them.
void entry_pair(struct reader *reader, struct entry *entry, struct quantity pair[2]);

// These give a value now, so it cannot depend on a swept parameter. A NULL entry gives NaN or 0.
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

// Call this when three keys, of which any two fix the third, contradict each other. If one is an
// override, it removes `first` or else `second`, whichever comes from the file, and returns true.
bool displace(struct entry *first, struct entry *second, const struct entry *third);

// A bound may be written as inf or -inf, which no formula can. This makes those finite in a list
// whose bounds begin with the item `first_bound`.
const char *with_finite_bounds(struct reader *reader, const char *text, int first_bound);

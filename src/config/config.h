// Reads a document, once, into a model and its run options.
#pragma once

#include "config/table_file.h"
#include "config/values.h"

struct config {
    struct model model;
    struct options options;
};

// `saved` is NULL for a new run. The config lives in the document's arena.
bool config_read(struct document *document, const struct saved_inputs *saved,
                 const struct messenger *messenger, struct config *config);

// The parts of config_read(), a file each.
bool read_tables(struct reader *reader, const struct forest *saved);
bool read_symbols(
    struct reader *reader); // The names of the fields, the states, the series and the events.
bool read_states(struct reader *reader);
bool read_parameters(struct reader *reader);
bool read_sweep(struct reader *reader, const struct sweep *saved); // It calls read_parameters().
bool read_time(struct reader *reader);
bool read_body(struct reader *reader);
bool read_boundaries(struct reader *reader);
bool read_events(struct reader *reader); // With the stages, time.until and time.cycles.
bool read_curves(struct reader *reader); // Adds their tables. read_fitted() adds their values.
bool read_fitted(struct reader *reader);
bool read_data(struct reader *reader);
bool read_results(struct reader *reader);
bool read_goals(struct reader *reader);       // After place_measures().
bool read_derivatives(struct reader *reader); // output.derivatives, after all the names.
bool tabulate_starts(struct reader *reader);
bool keeps_only_results(const struct reader *reader);
bool read_kept(struct reader *reader); // output.keep, after output.field.

// Parts of read_symbols() and of read_body().
bool add_symbol(struct reader *reader, const char *origin, struct symbol symbol);
bool name_stage_series(struct reader *reader);
bool read_materials(struct reader *reader, struct layer_definition *layer);
bool seal_interfaces(struct reader *reader);

// hidden_states.c, in the order of their use: with the names, with the layers, and after all the
// formulas of the fields.
bool declare_fronts(struct reader *reader);
bool find_movers(struct reader *reader);
bool add_hidden_states(struct reader *reader);
bool place_measures(struct reader *reader); // After all formulas.

// Whether a parameter may take several values in one solve, though it is neither swept nor fitted.
bool is_varied(const struct reader *reader, const char *name);

bool check_sweep_used(struct reader *reader);

// The keys of [table.NAME] or [data.NAME] that say how to read its file.
struct table_request read_table_request(struct reader *reader, struct section *section,
                                        enum table_kind kind);

// Two files that begin on different dates would each count from their own first row. The same
// origin may also lie in two zones. `is_given` says whether the config has a date_origin for this
// one.
void warn_of_other_origin(const char *name, const struct table_columns *data, bool is_given,
                          const struct forest *formulas, const struct messenger *messenger);

// A list of numbers, or a linspace or a logspace, in the arena.
double *entry_range(struct reader *reader, struct entry *entry, int64_t *count);

// The first key that has a value, or NULL.
const struct entry *first_entry(const struct section *section);

// Whether a name is that of a part of the group /fit.
bool fit_has_name(const struct reader *reader, const char *name, enum section_kind asker);

bool is_reserved(const char *name); // x, u, t and pi.

// What a parameter's name would clash with, or NULL.
const char *name_taken(const struct reader *reader, const char *name);

void warn_of_no_effect(const struct reader *reader);

// From a document to a problem.
#pragma once

#include "config/table_file.h"
#include "config/values.h"

// With a sweep, the problem is its first member. A run that is being resumed gives the tables and
// the ensemble that it kept, in place of their files and formulas; otherwise both are NULL.
bool config_read(struct document *document, const struct forest *tables,
                 const struct ensemble *ensemble, struct problem *problem);

// Another member, by the very code that would read it as a run of its own. The problem must have
// its arena and messenger. Any thread may call this. Only if it `vets` are the slow checks made.
bool config_read_member(const struct document *document, const struct problem *first,
                        int64_t member, bool vets, struct problem *problem);

// The parts of config_read().
bool read_tables(struct reader *reader, const struct forest *saved);
bool read_parameters(struct reader *reader);
bool read_sweep(struct reader *reader, const struct ensemble *saved); // Then the parameters too.
bool read_time(struct reader *reader);
bool read_body(struct reader *reader);
bool read_ends(struct reader *reader);
bool check_sweep_used(struct reader *reader);

// What a parameter's name would clash with, or NULL.
const char *name_taken(const struct reader *reader, const char *name);

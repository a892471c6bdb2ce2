// From a document to a problem.
#pragma once

#include "config/table_file.h"
#include "config/values.h"

// `saved` holds the tables of a run that is being resumed, in place of their files; else NULL.
bool config_read(struct document *document, const struct forest *saved, struct problem *problem);

// The parts of config_read().
bool read_body(struct reader *reader);
bool read_time(struct reader *reader);

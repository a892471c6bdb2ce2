// What the user is told about a run that writes a file.
#pragma once

#include "driver/simulation.h"

// `path` is the result's final name.
void report_check(struct simulation *simulation, const char *config, const char *path);
void report_start(struct simulation *simulation);
void report_summary(const struct simulation *simulation, const char *path, const char *estimate,
                    const char *answers);

// Adds to the error what is safe in a .part file, and what to do with it.
void report_unfinished(const struct simulation *simulation, const char *part, bool disk_failed);

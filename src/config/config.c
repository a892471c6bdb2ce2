#include "config/config.h"

#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/machine.h"
#include "model/coverage.h"

enum { MOST_THREADS = 1024 };

// Ranks that are not bound to cores of their own share the machine's.
static int64_t default_threads(const struct problem *problem) {
    int64_t share = sysconf(_SC_NPROCESSORS_ONLN) / ranks_transport(problem->ranks)->local_count;
    return least(least(machine_cores(), MOST_THREADS),
                 problem->ranks ? greatest(share, 1) : MOST_THREADS);
}

static bool read_run(struct reader *reader) {
    struct problem *problem = reader->problem;
    struct section *run = plain(reader, SECTION_RUN);
    struct entry *threads = section_find(run, "threads");
    struct entry *cap = section_find(run, "gpu_memory");
    problem->device = entry_choice(reader, take_entry(reader, run, "device"), DEVICE_NAMES);
    problem->real_bytes = entry_precision(reader, take_entry(reader, run, "precision"));
    problem->gpu_memory = cap ? entry_bytes(reader, cap) : INFINITY;
    int64_t count = threads ? entry_count(reader, threads, 1) : default_threads(problem);
    if (threads && count > MOST_THREADS)
        return refuse_entry(reader, threads, "give at most %d", MOST_THREADS);
    problem->threads = (int)count;
    return !reader_failed(reader);
}

static const char *read_unit(struct reader *reader, const char *name) {
    struct entry *entry = take_entry(reader, plain(reader, SECTION_UNITS), name);
    return entry ? entry->value : NULL;
}

static const char *default_output(const struct document *document) {
    const char *name = path_name(document->path);
    const char *dot = strrchr(name, '.');
    int length = dot && dot > name ? (int)(dot - name) : (int)strlen(name);
    return arena_print(document->arena, "output/%.*s.h5", length, name);
}

// Where the result goes is no part of the problem, so those keys leave the resolved config.
static bool read_output(struct reader *reader) {
    struct output_settings *settings = &reader->problem->output;
    struct section *output = plain(reader, SECTION_OUTPUT);
    struct entry *file = section_find(output, "file");
    struct entry *overwrite = section_find(output, "overwrite");
    settings->path = file ? file->value : default_output(reader->document);
    settings->overwrite = entry_flag(reader, overwrite);
    if (file)
        file->value = NULL;
    if (overwrite)
        overwrite->value = NULL;
    settings->stores_field = entry_flag(reader, take_entry(reader, output, "field"));
    struct entry *precision = section_find(output, "precision");
    settings->stride = entry_count(reader, take_entry(reader, output, "stride"), 1);
    settings->value_bytes =
        precision ? entry_precision(reader, precision) : reader->problem->real_bytes;
    settings->x_unit = read_unit(reader, "x");
    settings->time_unit = read_unit(reader, "time");
    settings->u_unit = read_unit(reader, "u");
    return !reader_failed(reader);
}

static bool check_inputs_spared(struct reader *reader) {
    const char *output = reader->problem->output.path;
    bool clashes = paths_same_file(output, reader->document->path);
    for (const struct section *section = reader->document->sections; section;
         section = section->next)
        if ((section->kind == SECTION_TABLE || section->kind == SECTION_SWEEP) &&
            section_find(section, "file"))
            clashes |= paths_same_file(output, section_find(section, "file")->value);
    return !clashes ||
           refuse(reader->error, "%s is an input of this run. Choose another file for the result",
                  output);
}

static const char *why_unused(const struct section *section) {
    switch (section->kind) {
    case SECTION_GRID:
        return "each layer sets its own";
    case SECTION_OUTPUT:
        return "it goes with output.snapshots";
    case SECTION_SWEEP:
        return "it goes with random draws";
    case SECTION_INITIAL:
        return "dataset goes with file, and u with layers that have no initial of their own";
    default:
        return "no layer takes it from here";
    }
}

// `early` holds the parameters as [sweep] and [time] used them.
static bool check_all_used(struct reader *reader, const struct parameter *early) {
    for (const struct section *section = reader->document->sections; section;
         section = section->next)
        for (const struct entry *entry = section->entries; entry; entry = entry->next)
            if (entry->value && !entry->used)
                return refuse_entry(reader, entry, "this would have no effect: %s. Remove it",
                                    why_unused(section));
    const struct problem *problem = reader->problem;
    if (!check_sweep_used(reader))
        return false;
    for (size_t i = 0; i < reader->scope.names.count; i++)
        if (!reader->scope.parameters[i].used && !early[i].used)
            warn(problem->messenger, "no formula uses the parameter '%s'",
                 reader->scope.parameters[i].name);
    return true;
}

// A user who writes `beyond` has thought about it, and needs no warning.
static bool check_tables(struct reader *reader) {
    struct table *table = reader->problem->forest.tables;
    for (const struct section *section = reader->document->sections; section;
         section = section->next) {
        if (section->kind != SECTION_TABLE)
            continue;
        if (!table->used)
            warn(reader->problem->messenger, "no formula uses the table '%s'", section->label);
        table++->watched = section_find(section, "beyond")->provenance == FROM_DEFAULT;
    }
    coverage_check(reader->problem, true);
    return !reader_failed(reader);
}

// The keys that may differ between members.
static bool read_member(struct reader *reader) {
    bool read = read_parameters(reader) && read_body(reader) && read_ends(reader);
    reader->may_sweep = false;
    return read;
}

static bool read_first_member(struct reader *reader) {
    const struct ensemble *ensemble = &reader->problem->ensemble;
    reader->member = 0;
    if (read_member(reader))
        return true;
    if (ensemble->members > 0)
        ensemble_blame(ensemble, 0, reader->error);
    return false;
}

bool config_read(struct document *document, const struct forest *tables,
                 const struct ensemble *ensemble, struct problem *problem) {
    struct reader reader = {.document = document,
                            .problem = problem,
                            .error = document->arena->error,
                            .member = NO_MEMBER};
    if (!forest_open(&problem->forest, document->arena) || !read_tables(&reader, tables) ||
        !read_sweep(&reader, ensemble) || !read_time(&reader))
        return false;
    const struct parameter *early = reader.scope.parameters;
    return read_first_member(&reader) && read_run(&reader) && read_output(&reader) &&
           (tables || check_inputs_spared(&reader)) && check_all_used(&reader, early) &&
           check_tables(&reader);
}

bool config_read_member(const struct document *document, const struct problem *first,
                        int64_t member, bool vets, struct problem *problem) {
    struct reader reader = {.document = (struct document *)document,
                            .problem = problem,
                            .error = problem->arena->error,
                            .member = member,
                            .rereads = true,
                            .vets = vets};
    *problem = (struct problem){.arena = problem->arena,
                                .messenger = problem->messenger,
                                .initial_values = first->initial_values,
                                .ensemble = first->ensemble,
                                .schedule = first->schedule,
                                .step_origin = first->step_origin,
                                .method = first->method,
                                .tolerance = first->tolerance,
                                .output = first->output,
                                .device = first->device,
                                .real_bytes = first->real_bytes,
                                .threads = 1};
    return forest_branch(&problem->forest, &first->forest, problem->arena) && read_member(&reader);
}

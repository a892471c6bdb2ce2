#include "config/config.h"

#include <string.h>

#include "base/files.h"
#include "base/machine.h"
#include "model/coverage.h"

enum { MOST_THREADS = 1024 };

static bool is_reserved(const char *name) {
    return strcmp(name, "x") == 0 || strcmp(name, "u") == 0 || strcmp(name, "t") == 0 ||
           strcmp(name, "pi") == 0;
}

static const struct table *find_table(const struct forest *forest, const char *name) {
    for (int i = 0; i < forest->table_count; i++)
        if (strcmp(forest->tables[i].name, name) == 0)
            return &forest->tables[i];
    return NULL;
}

static bool read_table(struct reader *reader, struct section *section, const struct forest *saved) {
    static const char *const INTERPOLATIONS[] = {"linear", "step", NULL};
    static const char *const BEYONDS[] = {"hold", "repeat", NULL};
    struct entry *file = section_find(section, "file");
    struct entry *columns = take_entry(reader, section, "columns");
    if (!file || is_reserved(section->label))
        return refuse(reader->error, "%s: [%s] %s", reader->document->path, section->title,
                      file ? "has the name of a variable. Rename it" : "needs a file. Add one");
    struct table table = {.name = section->label};
    table.lookup.steps =
        entry_choice(reader, take_entry(reader, section, "interpolation"), INTERPOLATIONS);
    table.lookup.repeats = entry_choice(reader, take_entry(reader, section, "beyond"), BEYONDS);
    const char *path = entry_path(reader, file);
    struct table_columns data = {0};
    const struct table *kept = saved ? find_table(saved, table.name) : NULL;
    if (kept) {
        double *arguments = saved->table_data + kept->lookup.offset;
        data = (struct table_columns){kept->lookup.rows, arguments, arguments + kept->lookup.rows};
    } else if (reader_failed(reader) ||
               !table_file_read(path, columns->value, reader->document->arena, &data)) {
        return false;
    }
    table.lookup.rows = data.rows;
    return forest_add_table(&reader->problem->forest, table, data.arguments, data.values);
}

static bool read_parameters(struct reader *reader) {
    struct scope *scope = &reader->scope;
    for (struct entry *entry = plain(reader, SECTION_PARAMETERS)->entries; entry;
         entry = entry->next) {
        if (!entry->value)
            continue;
        if (is_reserved(entry->name) || find_table(&reader->problem->forest, entry->name))
            return refuse_entry(reader, entry, "'%s' already names a %s. Rename the parameter",
                                entry->name, is_reserved(entry->name) ? "variable" : "table");
        struct parameter parameter = {entry->name, entry_number(reader, entry), false};
        scope->parameters = arena_grow(reader->document->arena, scope->parameters,
                                       (size_t)scope->parameter_count, sizeof parameter);
        if (reader_failed(reader))
            return false;
        scope->parameters[scope->parameter_count++] = parameter;
    }
    return true;
}

// A negative h drives u away from the ambient value. It is nearly always a slip of sign.
static bool check_exchange(struct reader *reader, const struct entry *entry, formula h) {
    enum { SAMPLES = 1000 };
    const struct schedule *schedule = &reader->problem->schedule;
    struct program program;
    if (!program_compile(&reader->problem->forest, h, &program))
        return false;
    for (int i = 0; i <= (program.variables ? SAMPLES : 0); i++) {
        double t = schedule->start + (schedule->end - schedule->start) * i / SAMPLES;
        if (program_value(&program, 0, 0, t) < 0)
            return refuse_entry(reader, entry,
                                "this is negative at t = %g. Give 0 or more, at either end", t);
    }
    return true;
}

static bool read_boundary(struct reader *reader, enum side side) {
    const struct body *body = &reader->problem->body;
    struct section *section = plain(reader, side == LEFT ? SECTION_LEFT : SECTION_RIGHT);
    struct entry *value = section_find(section, "value");
    struct entry *flux = section_find(section, "flux");
    struct entry *h = section_find(section, "h");
    struct entry *ambient = section_find(section, "ambient");
    struct entry *open = flux ? flux : h;
    struct entry *any = value ? value : open;
    if (!h != !ambient)
        return refuse_entry(reader, h ? h : ambient, "h and ambient go together. Add the other");
    if (any && body->periodic)
        return refuse_entry(reader, any,
                            "a periodic grid has no ends. Remove this, or grid.periodic");
    if (any && body_area(body, body_end(body, side)) == 0)
        return refuse_entry(reader, any,
                            "the centre has no surface, and is always closed. Remove this, or give "
                            "grid.origin an inner radius");
    struct boundary *boundary = &reader->problem->boundaries[side];
    *boundary = (struct boundary){entry_quantity(reader, value), entry_quantity(reader, flux),
                                  entry_quantity(reader, h), entry_quantity(reader, ambient)};
    return exclude(reader, open, value) && !reader_failed(reader) &&
           (!h || check_exchange(reader, h, boundary->h.formula));
}

static bool read_probes(struct reader *reader) {
    struct problem *problem = reader->problem;
    double left = body_end(&problem->body, LEFT);
    double right = body_end(&problem->body, RIGHT);
    double slack = 1e-12 * (fabs(left) + fabs(right));
    for (struct entry *entry = plain(reader, SECTION_PROBES)->entries; entry; entry = entry->next) {
        if (!entry->value)
            continue;
        double x = entry_number(reader, entry);
        if (!(x >= left - slack && x <= right + slack))
            return refuse_entry(reader, entry,
                                "this lies outside the body. Give an x from %.12g to %.12g", left,
                                right);
        problem->probes = arena_grow(problem->arena, problem->probes, (size_t)problem->probe_count,
                                     sizeof *problem->probes);
        if (!problem->probes)
            return false;
        problem->probes[problem->probe_count++] =
            (struct probe){.name = entry->name, .x = fmin(fmax(x, left), right)};
    }
    return true;
}

static bool read_run(struct reader *reader) {
    struct problem *problem = reader->problem;
    struct section *run = plain(reader, SECTION_RUN);
    struct entry *threads = section_find(run, "threads");
    struct entry *cap = section_find(run, "gpu_memory");
    problem->device = entry_choice(reader, take_entry(reader, run, "device"), DEVICE_NAMES);
    problem->real_bytes = entry_precision(reader, take_entry(reader, run, "precision"));
    problem->gpu_memory = cap ? entry_bytes(reader, cap) : INFINITY;
    int64_t count =
        threads ? entry_count(reader, threads, 1) : least(machine_cores(), MOST_THREADS);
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
        clashes |= section->kind == SECTION_TABLE &&
                   paths_same_file(output, section_find(section, "file")->value);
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
    case SECTION_INITIAL:
        return "dataset goes with file, and u with layers that have no initial of their own";
    default:
        return "no layer takes it from here";
    }
}

static bool check_all_used(struct reader *reader) {
    for (const struct section *section = reader->document->sections; section;
         section = section->next)
        for (const struct entry *entry = section->entries; entry; entry = entry->next)
            if (entry->value && !entry->used)
                return refuse_entry(reader, entry, "this would have no effect: %s. Remove it",
                                    why_unused(section));
    const struct problem *problem = reader->problem;
    for (int i = 0; i < reader->scope.parameter_count; i++)
        if (!reader->scope.parameters[i].used)
            warn(problem->messenger, "no formula uses the parameter '%s'",
                 reader->scope.parameters[i].name);
    return true;
}

// A user who writes `beyond` has thought about it, and needs no warning.
static bool check_tables(struct reader *reader) {
    int index = 0;
    for (const struct section *section = reader->document->sections; section;
         section = section->next) {
        if (section->kind != SECTION_TABLE)
            continue;
        if (!reader->problem->forest.tables[index].used)
            warn(reader->problem->messenger, "no formula uses the table '%s'", section->label);
        else if (section_find(section, "beyond")->provenance == FROM_DEFAULT)
            coverage_check(reader->problem, index);
        index++;
    }
    return !reader_failed(reader);
}

bool config_read(struct document *document, const struct forest *saved, struct problem *problem) {
    struct reader reader = {
        .document = document, .problem = problem, .error = document->arena->error};
    if (!forest_open(&problem->forest, document->arena))
        return false;
    for (struct section *section = document->sections; section; section = section->next)
        if (section->kind == SECTION_TABLE && !read_table(&reader, section, saved))
            return false;
    return read_parameters(&reader) && read_body(&reader) && read_time(&reader) &&
           read_boundary(&reader, LEFT) && read_boundary(&reader, RIGHT) && read_probes(&reader) &&
           read_run(&reader) && read_output(&reader) && (saved || check_inputs_spared(&reader)) &&
           check_all_used(&reader) && check_tables(&reader);
}

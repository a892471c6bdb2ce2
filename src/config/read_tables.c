// [table.NAME].
#include <string.h>

#include "config/config.h"
#include "config/dates.h"
#include "config/table_cells.h"
#include "config/table_rows.h"

static const char *read_text(struct reader *reader, struct section *section, const char *name) {
    const struct entry *entry = take_entry(reader, section, name);
    return entry ? entry->value : NULL;
}

struct table_request read_table_request(struct reader *reader, struct section *section,
                                        enum table_kind kind) {
    struct entry *file = section_find(section, "file");
    struct entry *scale = section_find(section, "scale");
    struct entry *range = section_find(section, "range");
    struct table_request request = {.kind = kind,
                                    .path = file ? entry_path(reader, file) : section->title,
                                    .columns = read_text(reader, section, "columns"),
                                    .date_format = read_text(reader, section, "date_format"),
                                    .date_origin = read_text(reader, section, "date_origin"),
                                    .missing = read_text(reader, section, "missing"),
                                    .sorts = entry_flag(reader, section_find(section, "sort")),
                                    .has_skip = section_find(section, "skip"),
                                    .skip = entry_count(reader, section_find(section, "skip"), 0)};
    request.has_no_dates = request.date_format && strcmp(request.date_format, "none") == 0;
    request.date_format = request.has_no_dates ? NULL : request.date_format;
    if (scale)
        request.scale = entry_list(reader, scale, scale->value, &request.scale_count);
    for (int64_t i = 0; i < request.scale_count; i++)
        if (request.scale[i] == 0 || request.scale_count < 2 ||
            request.scale_count > 2 + (kind == TABLE_MEASUREMENTS))
            refuse_entry(
                reader, scale,
                "give a factor other than 0 for the argument and for the value, as in '60, 1'");
    const char *bounds = range ? with_finite_bounds(reader, range->value, 0) : NULL;
    int64_t count = 0;
    request.range = bounds ? entry_list(reader, range, bounds, &count) : NULL;
    if (bounds && !reader_failed(reader) && !(count == 2 && request.range[0] <= request.range[1]))
        refuse_entry(reader, range,
                     "give the least and the greatest argument, with a comma between them");
    return request;
}

void warn_of_other_origin(const char *name, const struct table_columns *data, bool is_given,
                          const struct forest *formulas, const struct messenger *messenger) {
    for (int i = 0; i < formulas->table_count; i++) {
        const struct table *other = &formulas->tables[i];
        double zones[] = {data->origin_zone, other->origin_zone};
        bool is_apart = fabs(other->date_origin - data->date_origin) > 0;
        if (other->date_origin == data->date_origin && !isinf(zones[0]) && !isinf(zones[1]) &&
            (fabs(zones[0] - zones[1]) > 0 || isnan(zones[0]) != isnan(zones[1])))
            warn(messenger,
                 "the dates of '%s' and of '%s' count from %s, but %s. Give each date_origin its "
                 "zone, "
                 "where its dates have one",
                 name, other->name, date_text(data->date_origin).text,
                 isnan(zones[0] + zones[1]) ? "only one of them has a zone" : "in different zones");
        else if (is_apart && !is_given)
            warn(messenger,
                 "the dates of '%s' count from %s, and those of '%s' from %s. If they belong "
                 "together, give both one date_origin",
                 name, date_text(data->date_origin).text, other->name,
                 date_text(other->date_origin).text);
        else
            continue;
        return;
    }
}

// The resolved config names the origin of a table's dates, so that a result can be drawn with them.
static bool read_file(struct reader *reader, struct section *section, struct table_request request,
                      struct table *table, struct table_columns *data) {
    if (!table_file_read(request, reader->arena, data))
        return false;
    table_warn(data, request, reader->messenger);
    table->date_origin = data->date_origin;
    table->origin_zone = data->origin_zone;
    warn_of_other_origin(table->name, data, request.date_origin, &reader->model->formulas,
                         reader->messenger);
    return isnan(data->date_origin) ||
           document_resolve(reader->document, section, "date_origin",
                            arena_print(reader->arena, "%s%s", date_text(data->date_origin).text,
                                        data->has_zones ? "Z" : ""));
}

// Its rows count as lines from 1.
static bool table_of_arrays(struct reader *reader, const struct given_array *given,
                            struct table_request request, struct table_columns *data) {
    struct arena *arena = reader->arena;
    int64_t rows = given->count;
    double *values = arena_array(arena, 2 * (size_t)rows, sizeof *values);
    struct cells missing;
    *data = (struct table_columns){.count = 2,
                                   .names = {"1", "2"},
                                   .columns = {values, values + rows},
                                   .lines = arena_array(arena, (size_t)rows, sizeof(int)),
                                   .date_origin = NAN};
    request.path = arena_print(arena, "the arrays of table.%s", given->name);
    cells_of_list(&missing, request.missing, arena);
    if (failed(arena->error))
        return false;
    for (int64_t i = 0; i < rows; i++) {
        const double row[] = {given->values[i], given->values[rows + i]};
        if (cells_have_number(&missing, row[0]) || cells_have_number(&missing, row[1])) {
            table_note_gap(data, (int)i + 1);
            continue;
        }
        data->columns[0][data->rows] = row[0];
        data->columns[1][data->rows] = row[1];
        data->lines[data->rows++] = (int)i + 1;
    }
    if (data->rows < 2)
        return refuse(arena->error, "%s have fewer than two rows that are not missing",
                      request.path);
    if (!table_cut(data, request, arena->error) || !table_order(data, request, arena))
        return false;
    table_warn(data, request, reader->messenger);
    return true;
}

static bool read_table(struct reader *reader, struct section *section, const struct forest *saved) {
    static const char *const INTERPOLATIONS[] = {"linear", "step", NULL};
    static const char *const BEYONDS[] = {"hold", "repeat", NULL};
    const struct given_array *given = document_given(reader->document, GIVEN_TABLE, section->label);
    if (!(given || section_find(section, "file")) || is_reserved(section->label))
        return refuse(reader->error, "%s: [%s] %s", reader->document->path, section->title,
                      is_reserved(section->label) ? "has the name of a variable. Rename it"
                                                  : "needs a file. Add one");
    struct table table = {section->label, .warns_beyond = !section_find(section, "beyond"),
                          .date_origin = NAN};
    table.lookup.steps =
        entry_choice(reader, take_entry(reader, section, "interpolation"), INTERPOLATIONS);
    // The resolved config gets no default for this, or a resumed run would not warn.
    table.lookup.repeats =
        !table.warns_beyond && entry_choice(reader, take_entry(reader, section, "beyond"), BEYONDS);
    struct entry *period = section_find(section, "period");
    double length = entry_number(reader, period);
    if (period && !table.lookup.repeats)
        return refuse_entry(reader, period,
                            "this is for a table that repeats. Add 'beyond = repeat'");
    struct table_request request = read_table_request(reader, section, TABLE_FUNCTION);
    if (reader_failed(reader))
        return false;

    struct table_columns data = {0};
    int kept = saved ? names_find(&saved->table_names, table.name) : NO_NAME;
    if (kept != NO_NAME) {
        struct lookup lookup = saved->tables[kept].lookup;
        double *arguments = saved->table_data + lookup.offset;
        data = (struct table_columns){.rows = lookup.rows,
                                      .columns = {arguments, arguments + lookup.rows}};
        if (request.date_origin)
            table.date_origin = date_read_iso(request.date_origin).seconds;
    } else if (given ? !table_of_arrays(reader, given, request, &data)
                     : !read_file(reader, section, request, &table, &data)) {
        return false;
    }
    if (kept == NO_NAME && table.lookup.repeats &&
        !table_close(&data, given ? section->title : request.path,
                     (struct repetition){length, table.lookup.steps}, reader->arena))
        return false;
    table.lookup.rows = data.rows;
    return forest_add_table(&reader->model->formulas, table, data.columns[0], data.columns[1]);
}

bool read_tables(struct reader *reader, const struct forest *saved) {
    for (struct section *section = reader->document->sections; section; section = section->next)
        if (section->kind == SECTION_TABLE && !read_table(reader, section, saved))
            return false;
    return true;
}

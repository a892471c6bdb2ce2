// [table.NAME].
#include <string.h>

#include "config/config.h"
#include "config/dates.h"

static const char *read_text(struct reader *reader, struct section *section, const char *name) {
    const struct entry *entry = take_entry(reader, section, name);
    return entry ? entry->value : NULL;
}

struct table_request read_table_request(struct reader *reader, struct section *section,
                                        enum table_kind kind) {
    struct entry *scale = section_find(section, "scale");
    struct entry *range = section_find(section, "range");
    struct table_request request = {.kind = kind,
                                    .path = entry_path(reader, section_find(section, "file")),
                                    .columns = read_text(reader, section, "columns"),
                                    .date_format = read_text(reader, section, "date_format"),
                                    .date_origin = read_text(reader, section, "date_origin"),
                                    .missing = read_text(reader, section, "missing"),
                                    .sorts = entry_flag(reader, section_find(section, "sort")),
                                    .skip = entry_count(reader, section_find(section, "skip"), 0)};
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

void warn_of_other_origin(const char *name, double date_origin, const struct forest *formulas,
                          const struct messenger *messenger) {
    for (const struct table *other = formulas->tables;
         other < formulas->tables + formulas->table_count; other++)
        if (fabs(other->date_origin - date_origin) > 0) {
            warn(messenger,
                 "the dates of '%s' count from %s, and those of '%s' from %s. If they belong "
                 "together, give both one date_origin",
                 name, date_text(date_origin).text, other->name,
                 date_text(other->date_origin).text);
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
    if (!request.date_origin)
        warn_of_other_origin(table->name, table->date_origin, &reader->model->formulas,
                             reader->messenger);
    return isnan(data->date_origin) || document_resolve(reader->document, section, "date_origin",
                                                        date_text(data->date_origin).text);
}

// Its rows count as lines from 1.
static bool table_of_arrays(const struct given_array *given, bool sorts, struct arena *arena,
                            struct table_columns *data) {
    size_t rows = (size_t)given->count;
    double *values = arena_array(arena, 2 * rows, sizeof *values);
    *data = (struct table_columns){given->count,
                                   2,
                                   {"1", "2"},
                                   {values, values + rows},
                                   arena_array(arena, rows, sizeof(int)),
                                   .date_origin = NAN};
    const char *place = arena_print(arena, "the arrays of table.%s", given->name);
    if (failed(arena->error))
        return false;
    memcpy(values, given->values, 2 * rows * sizeof *values);
    for (size_t i = 0; i < rows; i++)
        data->lines[i] = (int)i + 1;
    return table_order(data, (struct table_request){TABLE_FUNCTION, place, .sorts = sorts}, arena);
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
    table.lookup.repeats = entry_choice(reader, take_entry(reader, section, "beyond"), BEYONDS);
    struct table_request request = {.kind = TABLE_FUNCTION};
    if (section_find(section, "file"))
        request = read_table_request(reader, section, TABLE_FUNCTION);
    else
        request.sorts = entry_flag(reader, section_find(section, "sort"));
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
            date_read_iso(request.date_origin, &table.date_origin);
    } else if (given ? !table_of_arrays(given, request.sorts, reader->arena, &data)
                     : !read_file(reader, section, request, &table, &data)) {
        return false;
    }
    table.lookup.rows = data.rows;
    return forest_add_table(&reader->model->formulas, table, data.columns[0], data.columns[1]);
}

bool read_tables(struct reader *reader, const struct forest *saved) {
    for (struct section *section = reader->document->sections; section; section = section->next)
        if (section->kind == SECTION_TABLE && !read_table(reader, section, saved))
            return false;
    return true;
}

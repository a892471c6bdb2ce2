#include "config/table_selection.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config/decode.h"

static int numbered_place(const char *name) {
    char *end = NULL;
    long number = strtol(name, &end, 10);
    return *end || number < 1 || number > MAX_TABLE_COLUMNS ? NOT_FOUND : (int)number - 1;
}

// A header in the same letter case wins over one in another. The first may follow a sign that marks
// its line as no data.
static int find_header(const char *name, const struct cells *cells) {
    int place = NOT_FOUND;
    for (int pass = 0; pass < 2 && place == NOT_FOUND; pass++)
        for (int i = cells->count - 1; i >= 0; i--)
            if ((pass ? strcasecmp : strcmp)(cells->texts[i], name) == 0)
                place = i;
    const char *first = cell_at(cells, 0);
    return place == NOT_FOUND && *name &&
                   strcasecmp(first + strspn(first, "~%!*/;@$>' "), name) == 0
               ? 0
               : place;
}

static int find_place(const char *name, const struct cells *cells) {
    return numbered_place(name) != NOT_FOUND ? numbered_place(name) : find_header(name, cells);
}

// A whole header comes before the meanings of `+` and `row`.
static bool place(struct selected *column, const struct cells *cells) {
    column->places[0] = (column->is_quoted ? find_header : find_place)(column->name, cells);
    column->places[1] = NO_CELL;
    if (column->places[0] == NOT_FOUND && strcasecmp(column->name, "row") == 0)
        column->places[0] = ROW_NUMBER;
    for (int i = 0; column->parts[0] && (i > 0 || column->places[0] == NOT_FOUND) && i < 2; i++)
        column->places[i] = find_place(column->parts[i], cells);
    return column->places[0] != NOT_FOUND && column->places[1] != NOT_FOUND;
}

// A header may have a + of its own, as a zone has, so one with spaces around it comes first.
static bool find_parts(struct selected *column, struct arena *arena) {
    const char *spaced = strstr(column->name, " + ");
    const char *plus = spaced ? spaced + 1 : strchr(column->name, '+');
    char *copy = plus ? arena_copy(arena, column->name, strlen(column->name)) : NULL;
    if (!copy)
        return !plus;
    copy[plus - column->name] = '\0';
    column->parts[1] = trim(copy + (plus - column->name) + 1);
    column->parts[0] = trim(copy);
    return true;
}

bool selection_parse(struct selection_of_columns *selection, struct table_request request,
                     struct arena *arena) {
    struct cells cells;
    char *copy = arena_copy(arena, request.columns, strlen(request.columns));
    if (!copy)
        return false;
    cells_split(&cells, copy, ',');
    if (request.kind == TABLE_MEASUREMENTS && cells.count != 2 && cells.count != 3)
        return refuse(arena->error,
                      "%s: columns = %.60s must name the argument, the value and, if it is known, "
                      "its standard deviation, as in '1, 2' or 'depth, carbon, error'",
                      request.path, request.columns);
    if (request.kind == TABLE_FUNCTION && cells.count != 2)
        return refuse(arena->error,
                      "%s: columns = %.60s must name two columns, as in '1, 2' or 'hour, rain'",
                      request.path, request.columns);
    selection->count = cells.count;
    for (int i = 0; i < selection->count; i++) {
        struct selected *column = &selection->columns[i];
        *column = (struct selected){.name = cells.texts[i], .is_quoted = cells.is_quoted[i]};
        if (i == 0 && !find_parts(column, arena))
            return false;
        column->is_numbered = place(column, &(struct cells){.count = 0});
    }
    return true;
}

bool selection_is_complete(const struct selection_of_columns *selection) {
    for (int i = 0; i < selection->count; i++)
        if (selection->columns[i].places[0] == NOT_FOUND ||
            selection->columns[i].places[1] == NOT_FOUND)
            return false;
    return true;
}

bool selection_find(struct selection_of_columns *selection, const struct cells *cells) {
    struct selected found[MOST_SELECTED];
    bool uses_header = false;
    memcpy(found, selection->columns, sizeof found);
    for (struct selected *column = found; column < found + selection->count; column++) {
        if (!place(column, cells))
            return false;
        uses_header |= !column->is_numbered ||
                       (column->places[0] >= 0 && strcasecmp(column->name, "row") == 0);
    }
    if (uses_header)
        memcpy(selection->columns, found, sizeof found);
    return uses_header;
}

// A header has some of the names, or else as many cells as the rows have.
void selection_offer(struct selection_of_columns *selection, const struct cells *cells, int width) {
    enum { MOST_LISTED = 16 };
    int likelihood = (cells->count > 1) + 2 * (cells->count == width);
    for (int i = 0; i < selection->count; i++)
        likelihood += 4 * (find_header(selection->columns[i].name, cells) != NOT_FOUND);
    if (starts_number(cell_at(cells, !*cell_at(cells, 0))) || likelihood <= selection->likelihood)
        return;
    selection->likelihood = likelihood;
    selection->headers = (struct text_buffer){0};
    for (int i = 0; i < cells->count && i < MOST_LISTED; i++)
        text_add(&selection->headers, "%s'%.40s'", i > 0 ? ", " : "", cells->texts[i]);
    if (cells->count > MOST_LISTED)
        text_add(&selection->headers, " and %d more", cells->count - MOST_LISTED);
}

bool selection_refuse(const struct selection_of_columns *selection, const char *path,
                      struct error *error) {
    const struct selected *columns = selection->columns;
    if (selection->count == MOST_SELECTED)
        (void)refuse(error, "%s: no line has all the headers '%s', '%s' and '%s'", path,
                     columns[0].name, columns[1].name, columns[2].name);
    else
        (void)refuse(error, "%s: no line has both the headers '%s' and '%s'", path, columns[0].name,
                     columns[1].name);
    error_append(error, ". Check them, or number the columns from 1, with no quotes");
    if (selection->likelihood > 0)
        error_append(error, ". The file has %s", selection->headers.text);
    return false;
}

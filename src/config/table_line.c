// What the selected cells of one line hold.
#include <math.h>
#include <string.h>
#include <strings.h>

#include "config/table_parser.h"

bool cell_is_gap(const struct parser *parser, const char *cell) {
    double number = NAN;
    if (parser->missing.count > 0 && cell_number(cell, &number))
        return cells_have_number(&parser->missing, number);
    for (int i = 0; i < parser->missing.count; i++)
        if (strcmp(cell, parser->missing.texts[i]) == 0)
            return true;
    return !*cell || strcasecmp(cell, "NaN") == 0 || strcmp(cell, "NA") == 0;
}

const char *selected_clock(const struct parser *parser) {
    int place = selects(parser) ? parser->selection.columns[0].places[1] : NO_CELL;
    const char *cell = place >= 0 ? cell_at(&parser->cells, place) : "";
    return *cell && strlen(cell) <= 6 && !cell[strspn(cell, "0123456789")] ? cell : NULL;
}

// A date_format says how many digits a clock has.
static int missing_zeros(const struct parser *parser) {
    const char *format = parser->request.date_format;
    const char *code = format && selected_clock(parser) ? strstr(format, " %H%M") : NULL;
    return code ? (int)fmax(0, (double)strlen(code + 1) - (double)strlen(selected_clock(parser)))
                : 0;
}

const char *selected_text(const struct parser *parser, int column, char joined[128]) {
    if (!selects(parser))
        return cell_at(&parser->cells, parser->places[column]);
    const int *places = parser->selection.columns[column].places;
    const char *first = places[0] >= 0 ? cell_at(&parser->cells, places[0]) : "";
    const char *second = places[1] >= 0 ? cell_at(&parser->cells, places[1]) : "";
    if (places[0] == ROW_NUMBER)
        snprintf(joined, 128, "%lld", (long long)parser->row_number + 1);
    else if (column == 0 && selected_clock(parser) && !parser->request.date_format)
        return first;
    else if (*first && *second)
        snprintf(joined, 128, "%s %.*s%s", first, missing_zeros(parser), "00000", second);
    else
        return places[1] >= 0 ? "" : first;
    return joined;
}

// An argument is a number or a date, as the first one was.
static enum cell_kind classify(struct parser *parser, int column, const char *cell,
                               double *number) {
    bool may_be_date =
        selects(parser) && column == 0 && (parser->dates.first || parser->row_number == 0);
    bool must_be_date = column == 0 && (parser->dates.first || parser->request.date_format ||
                                        selected_clock(parser));
    if (selects(parser) && cell_is_gap(parser, cell))
        return IS_GAP;
    if (!must_be_date && cell_number(cell, number)) {
        marks_note(&parser->marks[column], cell, parser->line);
        return IS_NUMBER;
    }
    return may_be_date && date_is_possible(&parser->dates.forms, cell) ? IS_DATE : IS_TEXT;
}

enum cell_kind kind_of_first_cell(const struct cells *cells) {
    const char *cell = cell_at(cells, !*cell_at(cells, 0));
    if (cell_number(cell, &(double){0}))
        return IS_NUMBER;
    return starts_number(cell) ? IS_DATE : IS_TEXT;
}

bool refuse_selected(const struct parser *parser, int column, struct error *error) {
    char joined[128];
    const char *cell = selected_text(parser, column, joined);
    const char *name = parser->table->names[column];
    const char *path = parser->request.path;
    if (!*cell)
        return refuse(error, "%s:%d: column %s is empty. Fill the gap, or remove the row", path,
                      parser->line, name);
    if (column == 0 && parser->request.date_format && strstr(parser->request.date_format, "%Z"))
        return refuse(
            error,
            "%s:%d: '%.40s' in column %s is not a date in the date_format, with a zone that "
            "diff1d knows. If the zone never changes, write its name in place of %%Z",
            path, parser->line, cell, name);
    if (column == 0 && (parser->dates.first || parser->request.date_format))
        return refuse(error,
                      "%s:%d: '%.40s' in column %s is not a date %s. Correct it, or give the right "
                      "date_format",
                      path, parser->line, cell, name,
                      parser->request.date_format ? "in the date_format" : "like those before it");
    if (failed(error)) // The first such cell is the one that is reported.
        return false;
    (void)refuse(error, "%s:%d: '%.40s' in column %s is not a number. ", path, parser->line, cell,
                 name);
    if (parser->row_number > 0)
        error_append(error, "Correct it, or remove the row%s",
                     selects(parser) ? ". If it marks a gap, list it in `missing`" : "");
    else
        error_append(error, "Correct it. To pass over a title, give `skip`%s",
                     !selects(parser) ? ""
                     : column == 0    ? ", and a date of this form needs a date_format"
                                      : ". If it marks a gap, list it in `missing`");
    return false;
}

struct reading read_selected(struct parser *parser, double *numbers) {
    struct reading reading = {.has_empty_cells_only = true};
    for (int i = parser->table->count - 1; i >= 0; i--) {
        char joined[128];
        const char *cell = selected_text(parser, i, joined);
        if (selects(parser) && parser->selection.columns[i].places[0] == ROW_NUMBER) {
            numbers[i] = (double)parser->row_number + 1;
            reading.has_empty_cells_only &= kind_of_first_cell(&parser->cells) != parser->leading;
            continue;
        }
        numbers[i] = 0;
        enum cell_kind kind = classify(parser, i, cell, &numbers[i]);
        reading.counts[kind]++;
        reading.first_text = kind == IS_TEXT ? i : reading.first_text;
        reading.has_date |= kind == IS_DATE;
        reading.has_empty_cells_only &= !*cell;
    }
    return reading;
}

// The state of reading a table. table_line.c finds what the selected cells of the line in hand
// hold. From that, table_file.c decides whether the line is a title, a header or a row.
#pragma once

#include "config/table_dates.h"
#include "config/table_marks.h"
#include "config/table_selection.h"
#include "config/table_title.h"

enum cell_kind { IS_TEXT, IS_GAP, IS_NUMBER, IS_DATE };

enum { MOST_REMEMBERED = 64 };

struct parser {
    struct table_request request;
    struct arena *arena;
    struct table_columns *table;
    struct selection_of_columns selection; // Unless the table is whole.
    int places[MAX_TABLE_COLUMNS];         // If it is.
    struct cells missing;
    char separator;
    enum cell_kind leading; // Of the first cell of the last line that begins with a digit.
    int last_width;         // The number of that line's cells.
    int indent;             // See usual_indent().

    int line;
    struct cells cells;
    int64_t row_number; // The rows of data so far, with those that have a gap.
    int width;          // Cells in the header, or else in the first row.
    int named_width;    // Cells in the line that named the columns, or 0.
    bool has_plain_header;
    struct column_marks marks[MAX_TABLE_COLUMNS];

    // The error for a line that is not a row. It is reported when the next row comes, unless a
    // header has come between: a file may repeat its header, and a title may hold numbers.
    struct error stray_text;
    bool is_between_blocks;
    uint64_t heading[MOST_REMEMBERED]; // Hashes of the last lines before the rows.
    int heading_count;

    struct dated_column dates;
    struct title_test title;
};

static inline bool selects(const struct parser *parser) {
    return parser->request.kind != TABLE_WHOLE;
}

static inline bool numbers_rows(const struct parser *parser) {
    return selects(parser) && parser->selection.columns[0].places[0] == ROW_NUMBER;
}

bool cell_is_gap(const struct parser *parser, const char *cell);
enum cell_kind kind_of_first_cell(const struct cells *cells);

// The argument's second cell, if that is a clock; see table_dates.h. Otherwise NULL.
const char *selected_clock(const struct parser *parser);

// The text of a selected column in the line in hand.
const char *selected_text(const struct parser *parser, int column, char joined[128]);

// What the selected cells of a line hold. A row's number is no evidence that the line is a row.
struct reading {
    int counts[IS_DATE + 1];
    int first_text;
    bool has_date, has_empty_cells_only;
};

struct reading read_selected(struct parser *parser, double *numbers);

// Says why that text is no number or date. Returns false.
bool refuse_selected(const struct parser *parser, int column, struct error *error);

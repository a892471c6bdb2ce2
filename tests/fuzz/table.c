#include "fuzz/fuzz.h"

#include <math.h>
#include <string.h>

#include "config/table_rows.h"

// The first line selects the columns, of measurements if it begins with a space. If it is empty,
// all are read. A ! in it sorts, a ^ skips, scales, cuts and repeats, and from a % on it is a
// date_format.
static bool read_text(char *text, struct arena *arena) {
    const char *selection = next_line(&text);
    struct table_request request = {TABLE_WHOLE, "table", selection, .missing = "-9999, n/a"};
    request.sorts = selection && strchr(selection, '!');
    request.date_format = selection && strchr(selection, '%') ? strchr(selection, '%') : NULL;
    if (selection && *selection)
        request.kind = *selection == ' ' ? TABLE_MEASUREMENTS : TABLE_FUNCTION;
    bool is_reshaped = selection && strchr(selection, '^');
    if (is_reshaped) {
        static const double SCALE[] = {60, -0.01};
        static const double RANGE[] = {-1e3, 1e9};
        request.skip = request.has_skip = true;
        request.scale = SCALE;
        request.scale_count = 2;
        request.range = RANGE;
    }
    struct table_columns table;
    if (!table_text_read(text ? text : arena_copy(arena, "", 0), request, arena, &table) ||
        (is_reshaped && request.kind == TABLE_FUNCTION &&
         !table_close(&table, "table", (struct repetition){.period = NAN}, arena)))
        return false;
    for (int64_t row = 0; row < table.rows; row++)
        for (int i = 0; i < table.count; i++)
            if (!isfinite(table.columns[i][row]) ||
                (request.kind == TABLE_MEASUREMENTS && table.lines[row] < 1) ||
                (request.kind == TABLE_FUNCTION && row > 0 &&
                 table.columns[0][row] <= table.columns[0][row - 1]))
                abort();
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz(bytes, size, read_text);
}

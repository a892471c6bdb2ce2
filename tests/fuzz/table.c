#include "fuzz/fuzz.h"

#include <math.h>

#include "config/table_file.h"

// The first line selects the columns; if it is empty, all are read.
static bool read_text(char *text, struct arena *arena) {
    const char *selection = next_line(&text);
    bool selects = selection && *selection;
    struct table_columns table;
    if (!table_text_read(text ? text : arena_copy(arena, "", 0), "table",
                         selects ? selection : NULL, arena, &table))
        return false;
    for (int64_t row = 0; row < table.rows; row++)
        for (int i = 0; i < table.count; i++)
            if (!isfinite(table.columns[i][row]) ||
                (selects && row > 0 && table.columns[0][row] <= table.columns[0][row - 1]))
                abort();
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz(bytes, size, read_text);
}

#include "config/table_title.h"

#include <math.h>

enum { FEWEST_ROWS = 3, MOST_ROWS = 1000 };

// A cell is unlike the others of its column if it is so many times as large.
static const double UNLIKE = 10;

void title_note(struct title_test *test, const struct cells *row, int line) {
    if (test->rows == MOST_ROWS)
        return;
    for (int i = 0; i < TITLE_CELLS; i++) {
        double number = NAN;
        double size = cell_number(cell_at(row, i), &number, NULL, 0) ? fabs(number) : NAN;
        if (test->rows == 0)
            test->first[i] = size;
        else
            test->largest[i] = fmax(test->largest[i], size);
    }
    test->alike += test->rows > 0 && row->width == test->width;
    if (test->rows++ == 0) {
        test->line = line;
        test->width = row->width;
    }
}

bool title_check(const struct title_test *test, const char *path, struct error *error) {
    int unlike = 0;
    for (int i = 0; i < TITLE_CELLS; i++)
        unlike += test->first[i] > UNLIKE * fmax(1, test->largest[i]);
    return test->rows < FEWEST_ROWS || (test->alike > 0 && unlike < (test->width > 2 ? 1 : 2)) ||
           refuse(error,
                  "%s:%d: this line is unlike the rows after it. If it is a title, give skip = %d. "
                  "If it "
                  "is row 1, give skip = 0",
                  path, test->line, test->line);
}

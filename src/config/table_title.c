#include "config/table_title.h"

#include <math.h>
#include <string.h>

enum { FEWEST_ROWS = 3, MOST_ROWS = 1000 };

// A cell is unlike the others of its column if it is so many times as large.
static const double UNLIKE = 10;

// pandas names columns 0, 1 and so on by default, and writes a point in each float. A curve may
// begin with 0,1 too, so two columns count only if the next row has the argument 0.0.
static void note_pandas_forms(struct title_test *test, const struct cells *row) {
    if (test->rows == 0)
        test->is_of_pandas = row->count > 1;
    if (test->rows == 1 && row->count == 2)
        test->is_of_pandas &= strcmp(row->texts[0], "0.0") == 0;
    for (int i = 0; i < row->count && i < TITLE_CELLS; i++) {
        bool is_float = strpbrk(row->texts[i], ".e");
        double number = NAN;
        bool is_number = cell_number(row->texts[i], &number);
        test->is_of_pandas &= test->rows == 0 ? number == i && !is_float : is_float || !is_number;
    }
}

void title_note(struct title_test *test, const struct cells *row, int line) {
    if (test->rows == MOST_ROWS)
        return;
    note_pandas_forms(test, row);
    for (int i = 0; i < TITLE_CELLS; i++) {
        double number = NAN;
        double size = cell_number(cell_at(row, i), &number) ? fabs(number) : NAN;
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

static bool is_unlike_rows(const struct title_test *test) {
    int unlike = 0;
    for (int i = 0; i < TITLE_CELLS; i++)
        unlike += test->first[i] > UNLIKE * fmax(1, test->largest[i]);
    return test->rows >= FEWEST_ROWS && (test->alike == 0 || unlike >= (test->width > 2 ? 1 : 2));
}

bool title_check(const struct title_test *test, bool counts_rows, const char *path,
                 struct error *error) {
    bool is_of_pandas = test->rows >= FEWEST_ROWS && test->is_of_pandas;
    return !(is_of_pandas || (counts_rows && is_unlike_rows(test))) ||
           refuse(
               error,
               "%s:%d: this line is unlike the rows after it. If it is a title or a header, give "
               "skip = %d. If it is the first row, give skip = 0",
               path, test->line, test->line);
}

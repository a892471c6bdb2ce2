#include "config/table_rows.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/sorting.h"

static void set_row(struct table_columns *table, int64_t index, struct numbered_pair row) {
    table->columns[0][index] = row.argument;
    table->columns[1][index] = row.value;
    table->lines[index] = (int)row.number;
}

static struct numbered_pair row_of(const struct table_columns *table, int64_t index) {
    return (struct numbered_pair){table->columns[0][index], table->columns[1][index],
                                  table->lines[index]};
}

static bool sort_rows(struct table_columns *table, struct arena *arena) {
    struct numbered_pair *rows = arena_array(arena, (size_t)table->rows, sizeof *rows);
    if (!rows)
        return false;
    for (int64_t i = 0; i < table->rows; i++)
        rows[i] = row_of(table, i);
    sort_pairs(rows, table->rows);
    for (int64_t i = 0; i < table->rows; i++)
        set_row(table, i, rows[i]);
    arena_release(arena, rows);
    return true;
}

void table_note_gap(struct table_columns *table, int line) {
    table->first_gap_line = table->gaps++ ? table->first_gap_line : line;
    table->last_gap_line = line;
}

// A scaled argument may miss a bound by rounding.
static bool is_in_range(const struct table_request *request, double argument) {
    double slack = 4 * DBL_EPSILON * fabs(argument);
    return !request->range ||
           (argument >= request->range[0] - slack && argument <= request->range[1] + slack);
}

// Rows with a gap count too.
static double period_in_range(const struct table_request *request, int64_t rows) {
    double factor = request->scale ? request->scale[0] : 1;
    int64_t count = 0;
    for (int64_t row = 1; row <= rows; row++)
        count += is_in_range(request, (double)row * factor);
    return (double)count * fabs(factor);
}

bool table_cut(struct table_columns *table, struct table_request request, struct error *error) {
    if (request.scale_count > table->count)
        return refuse(error, "%s: scale has more factors than there are columns. Give two",
                      request.path);
    int64_t kept = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        for (int i = 0; i < table->count; i++) {
            double factor = request.scale ? request.scale[i < request.scale_count ? i : 1] : 1;
            table->columns[i][kept] = table->columns[i][row] * (i < 2 ? factor : fabs(factor));
            if (!isfinite(table->columns[i][kept]))
                return refuse(error,
                              "%s:%d: with its scale, column %s is too large. Check the factor",
                              request.path, table->lines[row], table->names[i]);
        }
        table->lines[kept] = table->lines[row];
        kept += is_in_range(&request, table->columns[0][kept]);
    }
    table->rows = kept;
    table->row_period = period_in_range(&request, (int64_t)table->row_period);
    return !request.range || kept > (request.kind == TABLE_FUNCTION) ||
           refuse(error,
                  "%s: %s of its rows lies in the range from %g to %g. That range applies after "
                  "scale; check both",
                  request.path, kept > 0 ? "only one" : "none", request.range[0], request.range[1]);
}

// Sorting would hide dates that were misread, so it is advised for dates only if they all fall.
static bool refuse_order(const struct table_columns *table, struct table_request request,
                         struct numbered_pair before, struct numbered_pair row, bool all_fall,
                         struct error *error) {
    if (!table->has_dates)
        return refuse(error,
                      "%s:%d: %g follows %g in column %s, which must increase. Set sort = true, or "
                      "correct the row%s",
                      request.path, (int)row.number, row.argument, before.argument, table->names[0],
                      !all_fall && before.number == table->lines[0]
                          ? ". If the line before is a title, give `skip`"
                          : "");
    (void)refuse(error,
                 "%s:%d: this date comes before that of line %d, but column %s must increase. ",
                 request.path, (int)row.number, (int)before.number, table->names[0]);
    if (all_fall)
        error_append(error, "If the newest row comes first, set sort = true");
    else if (isnan(table->date_origin))
        error_append(error, "If the times pass midnight, join them to their dates, as in 'columns "
                            "= Date + Time, 3'");
    else
        error_append(
            error,
            "Check the date_format: its order of day and month, and AM and PM. If the "
            "clock is put back in autumn, or the months are from different years, as in a typical "
            "year of weather, use `row` as the argument");
    return false;
}

// Rows may share an argument because it is too coarse, as a date without its time is, or because
// they are of several sensors. Then most rows lie inside a group with one argument, or every
// argument has a jump although the table is no staircase.
static bool check_shared_arguments(const struct table_columns *table, const char *path,
                                   struct error *error) {
    const double *arguments = table->columns[0];
    const double *values = table->columns[1];
    int64_t groups = 0;
    int64_t jumps = 0;
    int64_t slopes = 0;
    int64_t inner = 0;
    int64_t shared = 0; // A row that has the argument of the one before.
    for (int64_t first = 0, end = 0; first < table->rows; first = end, groups++) {
        for (end = first + 1; end < table->rows && arguments[end] == arguments[first]; end++) {
            inner += end - first > 1 && values[end - 1] != values[end - 2];
            shared = shared ? shared : end;
        }
        jumps += values[end - 1] != values[first];
        slopes += first > 0 && values[first] != values[first - 1];
    }
    return (2 * inner <= table->rows && !(groups > 2 && jumps == groups && slopes > 0)) ||
           refuse(error,
                  "%s:%d: this row and most others share their argument in column %s with another "
                  "row. Join a date to its time, as in 'columns = Date + Time, 3'; or use `row` "
                  "with a scale. If the rows are of several sensors, give each its own file",
                  path, table->lines[shared], table->names[0]);
}

// A row that only repeats the one before is dropped. Of several with one argument, the first and
// the last mark a jump, at which the later value holds.
bool table_order(struct table_columns *table, struct table_request request, struct arena *arena) {
    if ((request.sorts && !sort_rows(table, arena)) ||
        !check_shared_arguments(table, request.path, arena->error))
        return false;
    double *arguments = table->columns[0];
    double span = arguments[table->rows - 1] - arguments[0];
    int64_t kept = 1;
    bool all_fall = table->rows > 2 || !table->has_dates;
    for (int64_t i = 1; i < table->rows; i++)
        all_fall &= arguments[i] <= arguments[i - 1];
    for (int64_t i = 1; i < table->rows; i++) {
        struct numbered_pair before = row_of(table, kept - 1);
        struct numbered_pair row = row_of(table, i);
        if (row.argument < before.argument)
            return refuse_order(table, request, before, row, all_fall, arena->error);
        if (row.argument == before.argument &&
            (row.value == before.value ||
             (i + 1 < table->rows && arguments[i + 1] == row.argument)))
            continue;
        if (row.argument == before.argument)
            arguments[kept - 1] -= DBL_EPSILON * fmax(fabs(row.argument), 1e-3 * span) + DBL_MIN;
        if (kept > 1 && !(arguments[kept - 1] > arguments[kept - 2]))
            return refuse(arena->error,
                          "%s:%d: the jump at %g in column %s is too close to the row before it. "
                          "Remove that row",
                          request.path, (int)row.number, row.argument, table->names[0]);
        set_row(table, kept++, row);
    }
    table->rows = kept;
    return (kept > 1 && span > 0) ||
           refuse(arena->error, "%s: column %s has only one argument. Check the file", request.path,
                  table->names[0]);
}

double table_usual_interval(const struct table_columns *table) {
    const double *arguments = table->columns[0];
    int64_t middle = table->rows / 2;
    if (table->rows < 3)
        return 0;
    double usual =
        fmin(arguments[middle] - arguments[middle - 1], arguments[middle + 1] - arguments[middle]);
    int64_t alike = 0;
    for (int64_t i = 1; i < table->rows; i++)
        alike += fabs(arguments[i] - arguments[i - 1] - usual) <= 0.2 * usual;
    return 10 * alike >= 8 * (table->rows - 1) ? usual : 0;
}

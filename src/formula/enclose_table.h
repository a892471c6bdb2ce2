// The enclosure of a table; see enclosure.h. Its rows are breakpoints, but a linear table counts as
// a smooth curve through them. So a finely sampled curve is not rough, and a narrow peak is.
#pragma once

#include "formula/enclosure.h"

// What some rows of a table are like. forest_add_table() stores that of all rows after the values.
struct table_shape {
    double lowest, highest;
    double slope;     // The steepest.
    double curvature; // The largest change of slope at a row, over the distance to the nearest.
    double jump;      // From the last row to the first, where the table repeats.
};

// The slope after a row, and the distance to the next. Row -1 stands for all before the table.
PORTABLE double table_slope(const double *tables, struct lookup table, int64_t row,
                            double *distance) {
    const double *arguments = tables + table.offset;
    const double *values = arguments + table.rows;
    if (table.repeats)
        row = (row + table.rows - 1) % (table.rows - 1);
    bool within = row >= 0 && row < table.rows - 1;
    *distance = within ? arguments[row + 1] - arguments[row] : INFINITY;
    return within ? (values[row + 1] - values[row]) / *distance : 0;
}

PORTABLE void table_shape_add(struct table_shape *shape, const double *tables, struct lookup table,
                              int64_t row) {
    const double *values = tables + table.offset + table.rows;
    double behind = 0;
    double ahead = 0;
    double before = table_slope(tables, table, row - 1, &behind);
    double after = table_slope(tables, table, row, &ahead);
    shape->lowest = lesser(shape->lowest, values[row]);
    shape->highest = greater(shape->highest, values[row]);
    shape->slope = greater(shape->slope, greater(fabs(before), fabs(after)));
    shape->curvature = greater(shape->curvature, fabs(after - before) / lesser(behind, ahead));
    if (table.repeats && row == 0)
        shape->jump = fabs(values[0] - values[table.rows - 1]);
}

// The number of the last row at or before an argument, or -1. It counts on if the table repeats.
PORTABLE double table_place(const double *tables, struct lookup table, double at) {
    const double *arguments = tables + table.offset;
    double period = arguments[table.rows - 1] - arguments[0];
    double within =
        table.repeats ? arguments[0] + floored_remainder(at - arguments[0], period) : at;
    double turn = table.repeats ? round((at - within) / period) : 0;
    return within < arguments[0]
               ? -1
               : turn * (double)table.rows + (double)lookup_row(arguments, table.rows, within);
}

PORTABLE double table_argument(const double *tables, struct lookup table, double place) {
    const double *arguments = tables + table.offset;
    double turn = floor(place / (double)table.rows);
    return arguments[(int64_t)(place - turn * (double)table.rows)] +
           turn * (arguments[table.rows - 1] - arguments[0]);
}

OUT_OF_LINE struct enclosure enclose_table(const double *tables, struct lookup table,
                                           const struct enclosure *a, struct singularities *found) {
    enum { MAX_SCANNED = 64 };
    double first = table_place(tables, table, a->low);
    double last = table_place(tables, table, a->high);
    struct table_shape shape =
        *(const struct table_shape *)(tables + table.offset + 2 * table.rows);
    bool is_countable = fabs(first) + fabs(last) < 1e15;
    if (is_countable && last - first <= MAX_SCANNED) {
        struct bounds ends = bounds_between(look_up(OP_TABLE, tables, table, a->low),
                                            look_up(OP_TABLE, tables, table, a->high));
        struct table_shape part = {ends.low, ends.high,
                                   fabs(look_up(OP_TABLE_DERIVATIVE, tables, table, a->low)), 0, 0};
        for (int64_t place = (int64_t)first + 1; place <= (int64_t)last; place++)
            table_shape_add(&part, tables, table, (place % table.rows + table.rows) % table.rows);
        shape = part;
    }
    if (is_countable && first < last)
        note_breakpoint(found, a, table_argument(tables, table, a->slope > 0 ? first + 1 : last));

    struct enclosure value = enclose_range(shape.lowest, shape.highest, table.steps && varies(a));
    if (table.steps || !varies(a))
        return value;
    for (int k = 0; k < TAYLOR_TERMS; k++)
        value.taylor[k] = shape.slope * a->taylor[k];
    value.taylor[1] += 0.5 * shape.curvature * a->taylor[0] * a->taylor[0];
    value.rough = shape.jump + bound_product(shape.slope, a->rough);
    return judged(value);
}

// A conductivity or a capacity as polynomials on panels of u, so that its integral over any range
// takes a few operations. That integral is Kirchhoff's potential, or the enthalpy. A member has
// such a table for each layer in which the function depends on nothing but u + shift * x, unless
// Hermite's rule is enough (windows.h). discretize/operator/integral_tables.c makes them.
#pragma once

#include "numerics/operator/member.h"

enum { PANEL_DEGREE = 8 };
enum { TABLE_OF_CONDUCTIVITY, TABLE_OF_CAPACITY, TABLES_PER_FIELD };

struct integral_panel {
    double low, high;
    double whole;  // The integral over it.
    double before; // That over the panels before it, counted from the middle of the table.
    // The integral from its middle is the sum of of_power[k] y^(k + 1), times half of its width.
    double of_power[PANEL_DEGREE + 1];
};

// A member has one for each kind, field and layer, with the layer's index running fastest.
struct integral_table {
    double right;    // The layer's last x.
    double x, shift; // The function at another place is that at this x with u + shift * distance.
    int64_t panels;  // Their offset from this struct, in bytes.
    int64_t count;   // 0 for no table.
};

// One of them, for one place.
struct tabulated {
    const struct integral_panel *panels;
    int count;
    double offset; // To add to u.
};

PORTABLE struct tabulated tabulated_at(const struct member *member, int f, int kind, double x) {
    const struct integral_table *table =
        (const struct integral_table *)member_part(member, member->tables) +
        (int64_t)(f * TABLES_PER_FIELD + kind) * member->layer_count;
    for (int layer = 1; layer < member->layer_count && x > table->right; layer++)
        table++;
    struct tabulated found = {(const struct integral_panel *)((const char *)table + table->panels),
                              (int)table->count, table->shift * (x - table->x)};
    return found;
}

PORTABLE bool table_covers(const struct tabulated *table, double u) {
    return table->count > 0 && u + table->offset >= table->panels->low &&
           u + table->offset <= table->panels[table->count - 1].high;
}

PORTABLE const struct integral_panel *panel_with(const struct tabulated *table, double u) {
    const struct integral_panel *panel = table->panels;
    for (int count = table->count; count > 1; count -= count / 2)
        panel += panel[count / 2].low <= u ? count / 2 : 0;
    return panel;
}

// The mean between two places in a panel, as a divided difference, which does not cancel.
PORTABLE double panel_mean_between(const struct integral_panel *panel, double from, double to) {
    double scale = 2 / (panel->high - panel->low);
    double first = (from - panel->low) * scale - 1;
    double second = (to - panel->low) * scale - 1;
    double sum = 0;
    double mean = 0;
    IN_REGISTERS
    for (int k = PANEL_DEGREE; k >= 0; k--) {
        sum = fma(sum, first, panel->of_power[k]);
        mean = fma(mean, second, sum);
    }
    return mean;
}

// The function's mean between two values that the table covers, and its value at the second.
OUT_OF_LINE struct term table_mean(const struct tabulated *table, double from, double to) {
    enum { FEW_PANELS = 8 }; // So many are added, since a difference of sums may lose all digits.
    from += table->offset;
    to += table->offset;
    const struct integral_panel *last = panel_with(table, to);
    struct term found = {0, panel_mean_between(last, to, to)};
    if (from >= last->low && from <= last->high) {
        found.value = panel_mean_between(last, from, to);
        return found;
    }
    const struct integral_panel *first = panel_with(table, from);
    const struct integral_panel *lower = from < to ? first : last;
    const struct integral_panel *upper = from < to ? last : first;
    struct bounds range = bounds_between(from, to);
    double sum = (lower->high - range.low) * panel_mean_between(lower, range.low, lower->high) +
                 (range.high - upper->low) * panel_mean_between(upper, upper->low, range.high);
    if (upper - lower > FEW_PANELS)
        sum += upper->before - lower[1].before;
    else
        for (const struct integral_panel *panel = lower + 1; panel < upper; panel++)
            sum += panel->whole;
    found.value = sum / (range.high - range.low);
    return found;
}

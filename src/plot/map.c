#include "plot/map.h"

void map_add(struct map *map, double time_place, const double *x_places, const double *values,
             int64_t count) {
    struct map_cell *row = map->cells[bin_of(time_place, MAP_ROWS)];
    for (int64_t i = 0; i < count; i++) {
        // The two sides of a jump share a place. Each gets a cell, so that the edge is sharp.
        bool after_jump = i > 0 && x_places[i] - x_places[i - 1] < 1e-14;
        struct map_cell *cell =
            &row[bin_of(x_places[i] + (double)after_jump / MAP_COLUMNS, MAP_COLUMNS)];
        double value = values[i];
        if (!isfinite(value))
            continue;
        if (cell->count++ == 0)
            cell->lowest = cell->highest = value;
        cell->lowest = value < cell->lowest ? value : cell->lowest;
        cell->highest = value > cell->highest ? value : cell->highest;
        cell->sum += 0x1p-64 * value; // Scaled so that it cannot overflow.
    }
}

static void interpolate(double *values, int count, size_t pitch) {
    int known = -1;
    for (int i = 0; i < count; i++) {
        if (isnan(values[(size_t)i * pitch]))
            continue;
        for (int gap = known + 1; known >= 0 && gap < i; gap++) {
            double part = (double)(gap - known) / (i - known);
            values[(size_t)gap * pitch] =
                (1 - part) * values[(size_t)known * pitch] + part * values[(size_t)i * pitch];
        }
        known = i;
    }
}

static double mean_around(const struct map *map, int row, int column) {
    double sum = 0;
    int64_t count = 0;
    for (int i = row - (row > 0); i <= row + 1 && i < MAP_ROWS; i++) {
        for (int j = column - (column > 0); j <= column + 1 && j < MAP_COLUMNS; j++) {
            sum += map->cells[i][j].sum;
            count += map->cells[i][j].count;
        }
    }
    return 0x1p64 * (sum / (double)count);
}

void map_finish(const struct map *map, struct portrait *portrait) {
    struct scale *range = &portrait->map_values;
    *range = scale_empty();
    for (int row = 0; row < MAP_ROWS; row++) {
        for (int column = 0; column < MAP_COLUMNS; column++) {
            const struct map_cell *cell = &map->cells[row][column];
            portrait->map[row][column] = NAN;
            if (cell->count == 0)
                continue;
            double mean = mean_around(map, row, column);
            portrait->map[row][column] =
                cell->highest - mean >= 0.99 * (mean - cell->lowest) ? cell->highest : cell->lowest;
            range->low = fmin(range->low, cell->lowest);
            range->high = fmax(range->high, cell->highest);
        }
        interpolate(portrait->map[row], MAP_COLUMNS, 1);
    }
    for (int column = 0; column < MAP_COLUMNS; column++)
        interpolate((double *)portrait->map + column, MAP_ROWS, MAP_COLUMNS);
}

#include "fit/measurements.h"

#include "config/config.h"

static bool check_row(const struct data_definition *definition, const struct table_columns *table,
                      int64_t row, struct bounds allowed, struct error *error) {
    double argument = table->columns[0][row];
    double slack = 1e-12 * (fabs(allowed.low) + fabs(allowed.high));
    bool is_profile = definition->series == NO_NAME;
    if (argument < allowed.low - slack || argument > allowed.high + slack)
        return refuse(error, "%s:%d: %s = %.12g lies outside the %s, from %.12g to %.12g. %s",
                      definition->table.path, table->lines[row], is_profile ? "x" : "t", argument,
                      is_profile ? "body" : "run", allowed.low, allowed.high,
                      is_profile ? "Check its unit, grid.origin and the length, or remove the row"
                                 : "Check its unit, time.start and time.end, or remove the row");
    return table->count < 3 ||
           (table->columns[2][row] > 0 && isfinite(1 / table->columns[2][row])) ||
           refuse(error,
                  "%s:%d: a standard deviation of %g is not above 0. Correct it, or remove the row",
                  definition->table.path, table->lines[row], table->columns[2][row]);
}

static bool read_set(struct data_set *set, const struct data_definition *definition,
                     struct bounds allowed, const struct forest *formulas,
                     const struct messenger *messenger, struct arena *arena) {
    struct table_columns table;
    if (!table_file_read(definition->table, arena, &table))
        return false;
    table_warn(&table, definition->table, messenger);
    if (!definition->table.date_origin)
        warn_of_other_origin(definition->name, table.date_origin, formulas, messenger);
    for (int64_t row = 0; row < table.rows; row++)
        if (!check_row(definition, &table, row, allowed, arena->error))
            return false;
    *set = (struct data_set){definition->name,
                             table.rows,
                             {[DATA_ARGUMENT] = table.columns[0],
                              [DATA_MEASURED] = table.columns[1],
                              [DATA_DEVIATION] = table.columns[2]}};
    return true;
}

bool measurements_read(struct measurements *data, struct data_set *sets,
                       const struct system *system, const struct messenger *messenger,
                       struct arena *arena) {
    const struct fit_definition *fit = &system->model->fit;
    struct bounds times = {system->time.low,
                           system->is_steady ? system->time.low : system->time.high};
    *data = (struct measurements){fit, .sets = sets};
    for (int s = 0; s < fit->set_count; s++) {
        if (!read_set(&sets[s], &fit->sets[s],
                      fit->sets[s].series == NO_NAME ? system_body(system) : times,
                      &system->formulas, messenger, arena))
            return false;
        data->rows[s] = (struct span){data->count, data->count + sets[s].count};
        data->count = data->rows[s].end;
        if (data->count > MAX_MEASUREMENTS)
            return refuse(arena->error,
                          "%s: a fit takes at most %d measurements. Average or thin them",
                          fit->sets[s].table.path, MAX_MEASUREMENTS);
    }
    if (data->count <= fit->count)
        return refuse(
            arena->error,
            "%lld measurement%s cannot determine %d parameter%s with an error. Give more data, "
            "or fit fewer parameters",
            (long long)data->count, data->count > 1 ? "s" : "", fit->count,
            fit->count > 1 ? "s" : "");

    data->measured = arena_array(arena, (size_t)data->count, sizeof(double));
    data->weights = arena_array(arena, (size_t)data->count, sizeof(double));
    if (failed(arena->error))
        return false;
    for (int s = 0; s < fit->set_count; s++) {
        const double *deviations = sets[s].columns[DATA_DEVIATION];
        for (int64_t i = 0; i < sets[s].count; i++) {
            data->measured[data->rows[s].first + i] = sets[s].columns[DATA_MEASURED][i];
            data->weights[data->rows[s].first + i] = deviations ? 1 / deviations[i] : 1;
        }
    }
    data->spread = measurements_spread(data, data->measured);
    return true;
}

double measurements_spread(const struct measurements *data, const double *values) {
    double about_means = 0;
    double about_zero = 0;
    for (int s = 0; s < data->definition->set_count; s++) {
        struct span rows = data->rows[s];
        double mean = 0;
        for (int64_t i = rows.first; i < rows.end; i++)
            mean += values[i] / (double)span_size(rows);
        for (int64_t i = rows.first; i < rows.end; i++) {
            double weight = data->weights[i];
            about_means += weight * (values[i] - mean) * weight * (values[i] - mean);
            about_zero += weight * values[i] * weight * values[i];
        }
    }
    return sqrt(about_means > 1e-20 * about_zero ? about_means : about_zero);
}

double measurements_chi_square(const struct measurements *data, const double *values) {
    double sum = 0;
    for (int64_t i = 0; i < data->count; i++) {
        double residual = data->weights[i] * (values[i] - data->measured[i]);
        sum += residual * residual;
    }
    return sum;
}

#include "config/table_dates.h"

#include <math.h>

// NaN if it is no time of day.
static double clock_seconds_of(double clock, bool has_seconds) {
    long long digits = (long long)clock * (has_seconds ? 1 : 100);
    long long seconds = digits / 10000 * 3600 + digits / 100 % 100 * 60 + digits % 100;
    return digits % 100 < 60 && digits / 100 % 100 < 60 && seconds <= 86400 ? (double)seconds : NAN;
}

static bool convert_clocks(struct dated_column *column, struct table_request request,
                           struct table_columns *table, struct error *error) {
    double largest = 0;
    for (int64_t i = 0; i < table->rows; i++)
        largest = fmax(largest, table->columns[0][i]);
    if (largest > 0 && largest < 100)
        return refuse(
            error,
            "%s: the times in column %s could be hours, or clock times such as 0030. Give "
            "a date_format, such as \"%%Y-%%m-%%d %%H\" or \"%%Y-%%m-%%d %%H%%M\"",
            request.path, table->names[0]);
    for (int64_t i = 0; i < table->rows; i++) {
        double clock = table->columns[0][i];
        table->columns[0][i] = clock_seconds_of(clock, largest >= 1e4);
        if (isnan(table->columns[0][i]))
            return refuse(
                error,
                "%s:%d: %.0f in column %s is no time of day. Correct it, or give a date_format",
                request.path, table->lines[i], clock, table->names[0]);
    }
    column->first_clock = clock_seconds_of(column->first_clock, largest >= 1e4);
    return true;
}

static bool read_dates(const struct dated_column *column, struct table_request request, double zone,
                       struct table_columns *table, struct error *error) {
    enum { MOST_ZONES_IN_A_ROW = 3 };
    int64_t changes = 0; // Of the zone, from each row to the next without a break.
    for (int64_t i = 0; i < table->rows; i++) {
        double other = NAN;
        struct date date = date_read(&column->forms, column->texts[i], &other);
        if (!isnan(other))
            return refuse(
                error,
                "%s:%d: '%.40s' could be %.10s or %.10s, and no other row settles that. Give its "
                "date_format, such as \"%%d/%%m/%%Y %%H:%%M\" or \"%%m.%%d.%%y %%I:%%M:%%S %%p\"",
                request.path, table->lines[i], column->texts[i], date_text(date.seconds).text,
                date_text(other).text);
        if (isnan(date.zone) != isnan(zone))
            return refuse(error,
                          "%s:%d: '%.40s' has %s zone, unlike the first date. Give every date its "
                          "zone, or none",
                          request.path, table->lines[i], column->texts[i],
                          isnan(zone) ? "a" : "no");
        changes = fabs(date.zone - zone) > 0 ? changes + 1 : 0;
        zone = date.zone;
        if (changes > MOST_ZONES_IN_A_ROW)
            return refuse(error,
                          "%s:%d: '%.40s' has yet another zone. If that is the end of an interval, "
                          "remove it, or use `row` as the argument",
                          request.path, table->lines[i], column->texts[i]);
        table->columns[0][i] += date.seconds;
    }
    return true;
}

// It gives the origin on the clock of the arguments. That is UTC if the cells have zones.
static bool read_origin(const struct dated_column *column, struct table_request request,
                        double zone, struct table_columns *table, double *seconds,
                        struct error *error) {
    struct date origin = date_read_iso(request.date_origin);
    if (isnan(origin.seconds))
        origin = date_read(&column->forms, request.date_origin, &(double){0});
    if (isnan(origin.seconds))
        return refuse(error, "%s: date_origin = %.60s is not a date. Write it as in %s",
                      request.path, request.date_origin, date_text(table->columns[0][0]).text);
    if (isnan(origin.zone) && fabs(zone) > 0)
        return refuse(error,
                      "%s: its dates have a zone, and date_origin = %.60s has none. Add one, as in "
                      "%s%+03d:%02d, or Z for UTC",
                      request.path, request.date_origin, date_text(origin.seconds).text,
                      (int)zone / 3600, (int)fabs(zone) % 3600 / 60);
    if (!isnan(origin.zone) && isnan(table->origin_zone))
        return refuse(error,
                      "%s: its dates have no zone, so date_origin = %.60s cannot be placed among "
                      "them. Give it by their clock, with no zone",
                      request.path, request.date_origin);
    *seconds = origin.seconds + (isnan(origin.zone) ? 0 : table->origin_zone);
    table->origin_zone = isnan(origin.zone) ? table->origin_zone : INFINITY;
    return true;
}

// Times of day count from the first row, but elapsed times count from 0. They look elapsed if they
// begin in the first hour, or go on beyond a day.
static bool check_not_elapsed(const struct table_columns *table, const char *path, double first,
                              struct error *error) {
    bool looks_elapsed = first < 3600;
    for (int64_t i = 0; i < table->rows; i++)
        looks_elapsed |= table->columns[0][i] > 86400;
    return first == 0 || !looks_elapsed ||
           refuse(
               error,
               "%s: the times in column %s may count from 0, or from the first row. Give the one "
               "that is t = 0, as in date_origin = 00:00:00",
               path, table->names[0]);
}

bool dates_convert(struct dated_column *column, struct table_request request,
                   struct table_columns *table, struct error *error) {
    date_prefer_usual(&column->forms, column->texts, table->rows);
    struct date first = date_read(&column->forms, column->first, &(double){0});
    if ((column->has_clocks && !convert_clocks(column, request, table, error)) ||
        !read_dates(column, request, first.zone, table, error))
        return false;
    double origin = first.seconds + (isnan(column->first_clock) ? 0 : column->first_clock);
    for (int64_t i = 0; (request.sorts || request.kind == TABLE_MEASUREMENTS) && i < table->rows;
         i++)
        origin = fmin(origin, table->columns[0][i]);
    table->has_dates = true;
    table->has_zones = !isnan(first.zone);
    table->origin_zone = table->has_zones ? 0 : column->header_zone;
    if (request.date_origin && !read_origin(column, request, first.zone, table, &origin, error))
        return false;
    if (!request.date_origin && !request.date_format && dates_are_times(&column->forms) &&
        !check_not_elapsed(table, request.path, origin, error))
        return false;
    for (int64_t i = 0; i < table->rows; i++)
        table->columns[0][i] -= origin;
    table->date_origin = dates_are_times(&column->forms) ? NAN : origin;
    return true;
}

bool check_not_compact(const struct table_columns *table, struct table_request request,
                       struct error *error) {
    bool are_numbers = request.has_no_dates || (request.scale && request.scale[0] != 1);
    const char *format = are_numbers ? NULL : date_compact_format(table->columns[0][0]);
    for (int64_t i = 1; format && i < table->rows; i++)
        format = date_compact_format(table->columns[0][i]) ? format : NULL;
    return !format ||
           refuse(error,
                  "%s:%d: %.0f and the rest of column %s look like dates. If they are, give "
                  "date_format = %s. If they are plain numbers, give date_format = none",
                  request.path, table->lines[0], table->columns[0][0], table->names[0], format);
}

// Dates and times in a table's cells. A date is a number of seconds since 1970 began. One with no
// zone is taken as it stands, with no summer time.
#pragma once

#include <stdint.h>

#include "base/text.h"

struct date {
    double seconds; // In UTC if it has a zone. NaN for a text that is no date.
    double zone;    // Its clock's lead over UTC, in seconds; or NaN.
};

// A column's dates all have one form. This keeps the forms that every date so far could have.
struct date_forms {
    const char *format; // The user's, for strptime(); or NULL for the known forms.
    uint32_t ruled_out; // A bit for each known form.
};

// Whether the text is a date in a form that is still possible.
bool date_is_possible(const struct date_forms *forms, const char *text);

// Rules out the forms that the text does not have.
void date_narrow(struct date_forms *forms, const char *text);

// Dates with dots nearly always have the day first. So this rules out their other orders, unless
// one of those puts the dates closer together.
void date_prefer_usual(struct date_forms *forms, const char *const *texts, int64_t count);

// The date in the first form that is possible. `other` gets its seconds in another form that
// differs, or NaN.
struct date date_read(const struct date_forms *forms, const char *text, double *other);

// Whether the dates are only times of day, or elapsed times.
bool dates_are_times(const struct date_forms *forms);

// The format in which a number, such as 20300131, is a date. NULL if there is none.
const char *date_compact_format(double number);

// The zone that a header names, as in "Date Time, GMT+01:00"; or NaN.
double date_zone_in(const char *header);

// As in 2030-03-01 12:00:00. Any other form is no date.
struct date date_read_iso(const char *text);
struct phrase date_text(double date);

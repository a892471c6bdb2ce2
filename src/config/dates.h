// Dates and times of day in a table. A date is a number of seconds since 1970 began. One with no
// zone is taken as it stands, with no summer time.
#pragma once

#include <stdint.h>

#include "base/text.h"

// A column's dates all have one form. This keeps the forms that every date so far could have.
struct date_forms {
    const char *format; // The user's, for strptime(); or NULL for the known forms.
    uint32_t ruled_out; // A bit for each known form.
};

// Whether the text is a date in a form that is still possible.
bool date_is_possible(const struct date_forms *forms, const char *text);

// Rules out the forms that the text does not have.
void date_narrow(struct date_forms *forms, const char *text);

// The date in the first form that is possible. `other` gets it in another form that differs, or
// NaN.
double date_read(const struct date_forms *forms, const char *text, double *other);

// Whether the dates are only times of day.
bool dates_are_times(const struct date_forms *forms);

// As in 2030-03-01 12:00:00. Reading is false for any other form.
bool date_read_iso(const char *text, double *date);
struct phrase date_text(double date);

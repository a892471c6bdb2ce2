#include "model/model.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "model/schedule.h"

const char *const GEOMETRY_NAMES[] = {"slab", "cylinder", "sphere", NULL};

const char *const SERIES_NAMES[SERIES_PROBES] = {
    [SERIES_MIN] = "min",
    [SERIES_MAX] = "max",
    [SERIES_MEAN] = "mean",
    [SERIES_TOTAL] = "total",
    [SERIES_INFLOW + LEFT] = "inflow_left",
    [SERIES_INFLOW + RIGHT] = "inflow_right",
    [SERIES_UPTAKE + LEFT] = "uptake_left",
    [SERIES_UPTAKE + RIGHT] = "uptake_right",
    [SERIES_NEXT_STEP] = "restart/next_step",
    [SERIES_LOW] = "restart/low",
    [SERIES_HIGH] = "restart/high",
    [SERIES_STEPS] = "restart/steps",
};

bool refuse_quantity(struct error *error, const struct quantity *quantity, const char *format,
                     ...) {
    char reason[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return refuse(error, "%s = %.60s%s: %s", quantity->origin, quantity->text,
                  strlen(quantity->text) > 60 ? "..." : "", reason);
}

bool quantity_is_finite(const struct quantity *quantity, struct error *error) {
    return !quantity->formula || isfinite(quantity->value) ||
           refuse_quantity(error, quantity, "this is not finite. Give a finite number");
}

bool quantity_is_positive(const struct quantity *quantity, struct error *error) {
    return !quantity->formula || quantity->value > 0 ||
           refuse_quantity(error, quantity, "give a number above 0");
}

bool quantity_is_not_negative(const struct quantity *quantity, struct error *error) {
    return !quantity->formula || quantity->value >= 0 ||
           refuse_quantity(error, quantity, "this cannot be negative. Give 0 or more");
}

int64_t quantity_count(const struct quantity *quantity, int64_t smallest, struct error *error) {
    if (!quantity->formula)
        return 0;
    double whole = round(quantity->value);
    if (whole > LARGEST_COUNT)
        refuse_quantity(error, quantity, "this is too large. A count may be at most 2^53");
    else if (!(whole >= (double)smallest) ||
             fabs(quantity->value - whole) > fmin(1e-3, 1e-13 * whole))
        refuse_quantity(error, quantity, "give a whole number, %lld or more", (long long)smallest);
    return failed(error) ? smallest : (int64_t)whole;
}

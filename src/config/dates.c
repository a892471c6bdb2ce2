#include "config/dates.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

enum { LONGEST_DATE = 96, DAY = 86400 };

// The first is ISO 8601's. The last is a time of day alone.
static const char *const DAYS[] = {
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d",   "%d.%m.%Y", "%d.%m.%y",  "%m/%d/%Y", "%d/%m/%Y",
    "%m/%d/%y", "%d/%m/%y", "%y/%m/%d", "%m-%d-%Y", "%d-%m-%Y", "%m-%d-%y",  "%d-%m-%y", "%y-%m-%d",
    "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d/%b/%Y", "%b %d %Y", "%b %d, %Y", ""};
enum { FORMS = sizeof DAYS / sizeof *DAYS, TIME_ALONE = FORMS - 1 };

static const char *const TIMES[] = {"%H:%M:%S", "%I:%M:%S %p", "%H:%M:%S %z", "%H:%M",
                                    "%I:%M %p", "%H:%M %z",    "%H%M",        "%H%M%S"};
enum { TIMES_WITH_SECONDS = 3 };

// strptime() knows neither parts of a second nor the hour 24, so this takes those out of the text,
// and returns the seconds that they stand for.
static double simplify(char *text) {
    double seconds = 0;
    char *colon = strchr(text, ':');
    if (colon && colon - text >= 2 && strncmp(colon - 2, "24:00", 5) == 0 &&
        (colon - text == 2 || !isdigit((unsigned char)colon[-3]))) {
        colon[-2] = colon[-1] = '0';
        seconds = DAY;
    }
    char *mark =
        colon && colon[1] && colon[2] && colon[3] == ':' && colon[4] && colon[5] ? colon + 6 : NULL;
    size_t digits = mark && (*mark == '.' || *mark == ',') ? strspn(mark + 1, "0123456789") : 0;
    for (size_t i = 1; i <= digits; i++)
        seconds += (mark[i] - '0') * pow(10, -(double)i);
    if (digits > 0)
        memmove(mark, mark + 1 + digits, strlen(mark + digits));
    return seconds;
}

// NaN for a day that does not exist. %Y also takes a year of two digits, which is a year of another
// form.
static double seconds_of(struct tm parts) {
    struct tm normal = parts;
    normal.tm_sec = 0;
    double seconds = (double)timegm(&normal) + parts.tm_sec - (double)parts.tm_gmtoff;
    return normal.tm_mday == parts.tm_mday && parts.tm_year + 1900 >= 1000 ? seconds : NAN;
}

static const struct tm EPOCH = {.tm_year = 70, .tm_mday = 1};

static bool takes_all(const char *text, const char *format, struct tm *parts) {
    const char *rest = strptime(text, format, parts);
    return rest && !*rest;
}

// Without a day, 12:30 could be minutes and seconds, so a time needs all three of its parts.
static double in_form(const char *text, int form) {
    struct tm day = EPOCH;
    const char *rest = strptime(text, DAYS[form], &day);
    size_t gap = rest ? strspn(rest, " T:,_") : 0;
    if (!rest || (*rest && gap == 0 && form != TIME_ALONE))
        return NAN;
    if (!*rest)
        return form == TIME_ALONE ? NAN : seconds_of(day);
    for (size_t i = 0; i < (form == TIME_ALONE ? TIMES_WITH_SECONDS : sizeof TIMES / sizeof *TIMES);
         i++) {
        struct tm parts = day;
        if (takes_all(rest + gap, TIMES[i], &parts))
            return seconds_of(parts);
    }
    return NAN;
}

// Python's %f follows the seconds, whose parts are read anyway.
static double in_format(const char *text, const char *format) {
    char plain[LONGEST_DATE];
    const char *part = strstr(format, "%f");
    int kept = part && part > format ? (int)(part - 1 - format) : (int)strlen(format);
    struct tm parts = EPOCH;
    snprintf(plain, sizeof plain, "%.*s%s", kept, format, part && part > format ? part + 2 : "");
    return takes_all(text, plain, &parts) ? seconds_of(parts) : NAN;
}

// The date in each form that is still possible, and NaN in the others. The user's format is form 0.
static void read_forms(const struct date_forms *forms, const char *text, double dates[FORMS]) {
    char plain[LONGEST_DATE];
    bool fits = snprintf(plain, sizeof plain, "%s", text) < LONGEST_DATE;
    double more = simplify(plain);
    for (int form = 0; form < FORMS; form++) {
        dates[form] = NAN;
        if (fits && !(forms->ruled_out >> form & 1) && (!forms->format || form == 0))
            dates[form] =
                more + (forms->format ? in_format(plain, forms->format) : in_form(plain, form));
    }
}

double date_read(const struct date_forms *forms, const char *text, double *other) {
    double dates[FORMS];
    double date = *other = NAN;
    read_forms(forms, text, dates);
    for (int form = 0; form < FORMS; form++) {
        date = isnan(date) ? dates[form] : date;
        *other = !isnan(dates[form]) && dates[form] != date ? dates[form] : *other;
    }
    return date;
}

bool date_is_possible(const struct date_forms *forms, const char *text) {
    return !isnan(date_read(forms, text, &(double){0}));
}

void date_narrow(struct date_forms *forms, const char *text) {
    double dates[FORMS];
    read_forms(forms, text, dates);
    for (int form = 0; form < FORMS; form++)
        forms->ruled_out |= (uint32_t)(isnan(dates[form]) != 0) << form;
}

bool dates_are_times(const struct date_forms *forms) {
    return forms->format ? !strpbrk(forms->format, "dejsxcDF")
                         : !(forms->ruled_out >> TIME_ALONE & 1);
}

bool date_read_iso(const char *text, double *date) {
    *date = date_read(&(struct date_forms){.ruled_out = ~1U}, text, &(double){0});
    return !isnan(*date);
}

struct phrase date_text(double date) {
    struct phrase phrase = {""};
    time_t whole = (time_t)floor(date);
    struct tm parts;
    size_t length =
        gmtime_r(&whole, &parts) ? strftime(phrase.text, sizeof phrase.text, "%F %T", &parts) : 0;
    int microseconds = (int)fmin(999999, round(1e6 * (date - floor(date))));
    if (microseconds > 0)
        snprintf(phrase.text + length, sizeof phrase.text - length, ".%06d", microseconds);
    return phrase;
}

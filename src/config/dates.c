#include "config/dates.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LONGEST_DATE = 96, DAY = 86400 };

// The first is ISO 8601's. The last is a time alone. Those before it are unusual.
static const char *const DAYS[] = {
    "%Y-%m-%d",  "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d",   "%d.%m.%Y", "%d.%m.%y", "%m/%d/%Y",
    "%d/%m/%Y",  "%m/%d/%y", "%d/%m/%y", "%y/%m/%d", "%m-%d-%Y", "%d-%m-%Y", "%m-%d-%y",
    "%d-%m-%y",  "%y-%m-%d", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d/%b/%Y", "%b %d %Y",
    "%b %d, %Y", "%m.%d.%Y", "%m.%d.%y", "%y.%m.%d", ""};
enum { FORMS = sizeof DAYS / sizeof *DAYS, TIME_ALONE = FORMS - 1, FIRST_UNUSUAL = TIME_ALONE - 3 };

static const char *const TIMES[] = {"%H:%M:%S", "%I:%M:%S %p", "%H:%M",
                                    "%I:%M %p", "%H%M",        "%H%M%S"};
enum { TIMES_WITH_SECONDS = 2, TIMES_WITH_COLONS = 4 };

// Names that mean one zone. CST and IST do not.
static const struct {
    const char *name;
    int hours;
} ZONES[] = {{"Z", 0},    {"UTC", 0},  {"GMT", 0},  {"WET", 0},  {"WEST", 1}, {"BST", 1},
             {"CET", 1},  {"CEST", 2}, {"EET", 2},  {"EEST", 3}, {"EST", -5}, {"EDT", -4},
             {"CDT", -5}, {"MST", -7}, {"MDT", -6}, {"PST", -8}, {"PDT", -7}};

static const struct date NO_DATE = {NAN, NAN};

// Takes +1, +01, +0530, +5:30 or +5.5. Returns the rest of the text, or NULL. A space may follow
// the sign only as in "(UTC + 1)": in "00:00 - 01:00" and "UTC - 10 min mean" it is a dash.
static const char *read_offset(const char *text, bool follows_name, double *seconds) {
    text += strspn(text, " ");
    size_t sign = *text == '+' || *text == '-';
    const char *digits = text + sign + strspn(text + sign, " ");
    size_t count = strspn(digits, "0123456789");
    if (sign == 0 || count == 0 || count > 4)
        return NULL;
    char *end = NULL;
    double number = strtod(digits, &end);
    double hours = count > 2 ? floor(number / 100) : number;
    double minutes = count > 2 ? number - 100 * hours : 0;
    if (*end == ':' && isdigit((unsigned char)end[1]))
        minutes = (double)strtol(end + 1, &end, 10);
    *seconds = (*text == '+' ? 60 : -60) * (60 * hours + minutes);
    bool is_dash = digits > text + sign && !(follows_name && strchr(")]", *end));
    return hours <= 24 && minutes < 60 && !is_dash ? end : NULL;
}

// Takes Z, +01:00, CET or GMT+1. Returns the rest of the text, or NULL.
static const char *read_zone(const char *text, double *zone) {
    const char *rest = text += strspn(text, " ");
    *zone = 0;
    for (size_t i = 0; i < sizeof ZONES / sizeof *ZONES; i++) {
        size_t length = strlen(ZONES[i].name);
        if (strncmp(text, ZONES[i].name, length) == 0 && !isalpha((unsigned char)text[length])) {
            *zone = 3600.0 * ZONES[i].hours;
            rest = text + length;
        }
    }
    double offset = 0;
    const char *after = read_offset(rest, rest > text, &offset);
    *zone += after ? offset : 0;
    return after ? after : (rest > text ? rest : NULL);
}

double date_zone_in(const char *header) {
    const char *name = strstr(header, "GMT") ? strstr(header, "GMT") : strstr(header, "UTC");
    double zone = NAN;
    return name && read_zone(name, &zone) ? zone : NAN;
}

static bool has_code(const char *format, const char *letters) {
    for (const char *at = strchr(format, '%'); at && at[1]; at = strchr(at + 2, '%'))
        if (strchr(letters, at[1]))
            return true;
    return false;
}

// The hour in 24:00, or in a 24 or a 2400 that ends the text as %H or %H%M ends its format.
static char *find_hour_24(char *text, const char *format) {
    char *colon = strchr(text, ':');
    char *space = strrchr(text, ' ');
    const char *code = format ? strrchr(format, ' ') : NULL;
    if (!colon)
        return space && code &&
                       ((strcmp(code, " %H") == 0 && strcmp(space, " 24") == 0) ||
                        (strcmp(code, " %H%M") == 0 && strcmp(space, " 2400") == 0))
                   ? space + 1
                   : NULL;
    return (!format || has_code(format, "HTRkX")) && colon - text >= 2 &&
                   strncmp(colon - 2, "24:00", 5) == 0 &&
                   (colon - text == 2 || !isdigit((unsigned char)colon[-3]))
               ? colon - 2
               : NULL;
}

// What follows the seconds. They come after the second colon, unless the format has no hours.
static char *after_seconds(char *text, const char *format) {
    char *colon = strchr(text, ':');
    if (!format || has_code(format, "HITRrklX"))
        colon = colon && colon[1] && colon[2] && colon[3] == ':' ? colon + 3 : NULL;
    return colon && colon[1] && colon[2] ? colon + 3 : NULL;
}

// strptime() knows neither parts of a second nor the hour 24, so this takes those out of the text,
// and returns the seconds that they stand for.
static double simplify(char *text, const char *format) {
    char *hour = find_hour_24(text, format);
    double seconds = hour ? DAY : 0;
    if (hour)
        hour[0] = hour[1] = '0';
    char *mark = after_seconds(text, format);
    size_t digits = mark && (*mark == '.' || *mark == ',') ? strspn(mark + 1, "0123456789") : 0;
    for (size_t i = 1; i <= digits; i++)
        seconds += (mark[i] - '0') * pow(10, -(double)i);
    if (digits > 0)
        memmove(mark, mark + 1 + digits, strlen(mark + digits));
    return seconds;
}

// There is none for a day that does not exist. %Y also takes a year of two digits, which is a year
// of another form.
static struct date date_of(struct tm parts, double zone) {
    struct tm normal = parts;
    normal.tm_sec = 0;
    double seconds = (double)timegm(&normal) + parts.tm_sec - (isnan(zone) ? 0 : zone);
    return normal.tm_mday == parts.tm_mday && parts.tm_year + 1900 >= 1000
               ? (struct date){seconds, zone}
               : NO_DATE;
}

static const struct tm EPOCH = {.tm_year = 70, .tm_mday = 1};

// As in 101:00:00, 4d 05:00:00, 4 days 05:00:00 or 4.05:00:00.
static struct date elapsed_time(const char *text) {
    const char *colon = strchr(text, ':');
    const char *hours = colon;
    while (hours && hours > text && isdigit((unsigned char)hours[-1]))
        hours--;
    size_t digits = strspn(text, "0123456789");
    struct tm parts = EPOCH;
    const char *rest =
        colon && digits > 0 && hours < colon ? strptime(colon, ":%M:%S", &parts) : NULL;
    bool has_days = rest && hours > text;
    if (!rest || *rest || (has_days && text + digits + strspn(text + digits, " days,.") != hours))
        return NO_DATE;
    double days = has_days ? (double)strtol(text, NULL, 10) : 0;
    return (struct date){DAY * days + 3600 * (double)strtol(hours, NULL, 10) + 60 * parts.tm_min +
                             parts.tm_sec,
                         NAN};
}

// Without a day, 12:30 could be minutes and seconds, so a time needs all three of its parts.
// Without colons it needs all its digits, or 100 would be ten o'clock.
static struct date in_form(const char *text, int form) {
    struct tm day = EPOCH;
    const char *rest = strptime(text, DAYS[form], &day);
    size_t gap = rest ? strspn(rest, " T:,_") : 0;
    if (!rest || (*rest && gap == 0 && form != TIME_ALONE))
        return NO_DATE;
    if (!*rest)
        return form == TIME_ALONE ? NO_DATE : date_of(day, NAN);
    size_t digits = strspn(rest + gap, "0123456789");
    size_t count = digits == 4 || digits == 6 ? sizeof TIMES / sizeof *TIMES : TIMES_WITH_COLONS;
    for (size_t i = 0; i < (form == TIME_ALONE ? TIMES_WITH_SECONDS : count); i++) {
        struct tm parts = day;
        double zone = NAN;
        const char *end = strptime(rest + gap, TIMES[i], &parts);
        end = end && *end ? read_zone(end, &zone) : end;
        if (end && !*end)
            return date_of(parts, zone);
    }
    return form == TIME_ALONE ? elapsed_time(text) : NO_DATE;
}

// Python's %f follows the seconds, whose parts are read anyway. strptime() would ignore %Z, and %j
// with no year. It would read %s in this machine's zone.
static struct date in_format(const char *text, const char *format) {
    char plain[LONGEST_DATE];
    const char *part = strstr(format, "%f");
    int kept = part && part > format ? (int)(part - 1 - format) : (int)strlen(format);
    snprintf(plain, sizeof plain, "%.*s%s", kept, format, part && part > format ? part + 2 : "");
    if (strcmp(plain, "%s") == 0) {
        char *end = NULL;
        double seconds = strtod(text, &end);
        return end > text && !*end && fabs(seconds) < 1e11 ? (struct date){seconds, 0} : NO_DATE;
    }
    char *zone_code = strstr(plain, "%Z") ? strstr(plain, "%Z") : strstr(plain, "%z");
    struct tm parts = EPOCH;
    double zone = NAN;
    if (zone_code)
        *zone_code = '\0';
    const char *rest = strptime(text, plain, &parts);
    if (rest && zone_code) {
        rest = read_zone(rest, &zone);
        rest = rest ? strptime(rest, zone_code + 2 + (strncmp(zone_code + 2, "%z", 2) == 0 ? 2 : 0),
                               &parts)
                    : NULL;
    }
    struct date date = rest && !*rest ? date_of(parts, zone) : NO_DATE;
    if (has_code(format, "j") && parts.tm_mon == 0 && parts.tm_mday == 1)
        date.seconds += (double)DAY * parts.tm_yday;
    return date;
}

// The date in each form that is still possible. The user's format is form 0.
static void read_forms(const struct date_forms *forms, const char *text, struct date dates[FORMS]) {
    char plain[LONGEST_DATE];
    bool fits = snprintf(plain, sizeof plain, "%s", text) < LONGEST_DATE;
    double more = simplify(plain, forms->format);
    for (int form = 0; form < FORMS; form++) {
        dates[form] = NO_DATE;
        if (fits && !(forms->ruled_out >> form & 1) && (!forms->format || form == 0))
            dates[form] = forms->format ? in_format(plain, forms->format) : in_form(plain, form);
        dates[form].seconds += more;
    }
}

struct date date_read(const struct date_forms *forms, const char *text, double *other) {
    struct date dates[FORMS];
    struct date date = NO_DATE;
    *other = NAN;
    read_forms(forms, text, dates);
    for (int form = 0; form < FORMS; form++) {
        date = isnan(date.seconds) ? dates[form] : date;
        *other = fabs(dates[form].seconds - date.seconds) > 0 ? dates[form].seconds : *other;
    }
    return date;
}

bool date_is_possible(const struct date_forms *forms, const char *text) {
    return !isnan(date_read(forms, text, &(double){0}).seconds);
}

void date_narrow(struct date_forms *forms, const char *text) {
    struct date dates[FORMS];
    read_forms(forms, text, dates);
    for (int form = 0; form < FORMS; form++)
        forms->ruled_out |= (uint32_t)(isnan(dates[form].seconds) != 0) << form;
}

void date_prefer_usual(struct date_forms *forms, const char *const *texts, int64_t count) {
    const uint32_t unusual = (1U << TIME_ALONE) - (1U << FIRST_UNUSUAL);
    double paths[FORMS] = {0}; // From each date to the next, summed.
    struct date before[FORMS];
    struct date dates[FORMS];
    for (int64_t i = 0; (~forms->ruled_out & unusual) && i < count; i++) {
        read_forms(forms, texts[i], dates);
        for (int form = 0; i > 0 && form < FORMS; form++)
            paths[form] += fabs(dates[form].seconds - before[form].seconds);
        memcpy(before, dates, sizeof before);
    }
    for (int usual = 0; usual < FIRST_UNUSUAL; usual++)
        for (int form = FIRST_UNUSUAL; !(forms->ruled_out >> usual & 1) && form < TIME_ALONE;
             form++)
            forms->ruled_out |=
                (uint32_t)(paths[form] >= paths[usual] && (paths[usual] > 0 || paths[form] == 0))
                << form;
}

bool dates_are_times(const struct date_forms *forms) {
    return forms->format ? !has_code(forms->format, "dejsxcDFmbBYy")
                         : !(forms->ruled_out >> TIME_ALONE & 1);
}

const char *date_compact_format(double number) {
    static const char *const FORMATS[] = {"%Y%m%d",       "%Y%m%d%H", "%Y%m%d%H%M",
                                          "%Y%m%d%H%M%S", "%Y%j",     "%y%m%d",
                                          "%Y%m",         "%y%m%d%H", "%y%m%d%H%M"};
    char text[LONGEST_DATE];
    if (!(number >= 1e5 && number < 1e14) || number != floor(number))
        return NULL;
    snprintf(text, sizeof text, "%.0f", number);
    for (size_t i = 0; i < sizeof FORMATS / sizeof *FORMATS; i++) {
        char again[LONGEST_DATE];
        struct tm parts = EPOCH;
        const char *rest = strptime(text, FORMATS[i], &parts);
        if (rest && !*rest && parts.tm_year >= 0 && parts.tm_year < 200 &&
            !isnan(date_of(parts, NAN).seconds) &&
            strftime(again, sizeof again, FORMATS[i], &parts) && strcmp(text, again) == 0)
            return FORMATS[i];
    }
    return NULL;
}

struct date date_read_iso(const char *text) {
    return date_read(&(struct date_forms){.ruled_out = ~1U}, text, &(double){0});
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

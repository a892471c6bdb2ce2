#include "plot/cairo/ticks.h"

#include <time.h>

static void add_tick(struct ticks *ticks, const struct scale *scale, double value,
                     const char *format, int digits, double shown) {
    double place = scale_place(scale, value);
    if (ticks->count == MAX_TICKS || !(place > -1e-9 && place < 1 + 1e-9))
        return;
    ticks->places[ticks->count] = place;
    snprintf(ticks->texts[ticks->count++], sizeof *ticks->texts, format, digits, shown);
}

static struct ticks logarithmic_ticks(const struct scale *scale) {
    struct ticks ticks = {0};
    int first = (int)floor(log10(scale->low - scale->origin));
    int last = (int)ceil(log10(scale->high - scale->origin));
    for (int decade = first; decade <= last; decade += 1 + (last - first) / 7)
        for (int digit = 1; digit <= (last - first < 3 ? 5 : 1); digit += 1 + 2 * (digit > 1))
            add_tick(&ticks, scale, scale->origin + digit * pow(10, decade), "%.*g", 5,
                     digit * pow(10, decade));
    return ticks;
}

// At multiples of 1, 2 or 5 times a power of ten. Long numbers share an offset or a factor.
static struct ticks linear_ticks(const struct scale *scale) {
    double size = fmax(fabs(scale->low), fabs(scale->high));
    double rough = scale->high / 8 - scale->low / 8;
    double power = pow(10, floor(log10(rough)));
    double step =
        power * (rough > 5 * power ? 10 : (rough > 2 * power ? 5 : (rough > power ? 2 : 1)));
    struct ticks ticks = {
        .offset = step < 1e-4 * size ? round(scale->low / (100 * power)) * 100 * power : 0};
    size = fmax(fabs(scale->low - ticks.offset), fabs(scale->high - ticks.offset));
    ticks.exponent = size >= 1e5 || size < 1e-2 ? 3 * (int)floor(log10(size) / 3) : 0;
    int decimals = (int)fmax(0, ticks.exponent - floor(log10(step) + 1e-9));
    for (int i = 0; i < MAX_TICKS; i++) {
        double shown =
            (ceil((scale->low - ticks.offset) / step - 1e-9) + i) * step + 0.0; // Not -0.
        add_tick(&ticks, scale, ticks.offset + shown, "%.*f", decimals,
                 shown / pow(10, ticks.exponent));
    }
    return ticks;
}

static struct ticks cell_ticks(const struct swept_axis *cells) {
    struct ticks ticks = {0};
    struct scale scale = {.low = -0.5, .high = cells->count - 0.5};
    for (int i = 0; i < cells->count; i += (cells->count + 6) / 7)
        add_tick(&ticks, &scale, i, "%.*g", 3, cells->values[i]);
    return ticks;
}

static void print_date(char text[32], const char *format, double date) {
    struct tm parts;
    if (!gmtime_r(&(time_t){(time_t)floor(date)}, &parts) || !strftime(text, 32, format, &parts))
        *text = '\0';
}

// The first day of the month that lies so many months after the start of 1970.
static double month_start(double months) {
    return (double)timegm(&(struct tm){.tm_year = 70, .tm_mon = (int)months, .tm_mday = 1});
}

// At most six, at whole minutes, hours, days, months or years. The note gives the first date.
static struct ticks date_ticks(const struct scale *scale) {
    enum { MINUTE = 60, HOUR = 3600, DAY = 86400, MONTH = 2629746, YEAR = 12 * MONTH };
    static const double STEPS[] = {5,           15,          30,        MINUTE,    5 * MINUTE,
                                   15 * MINUTE, 30 * MINUTE, HOUR,      3 * HOUR,  6 * HOUR,
                                   12 * HOUR,   DAY,         2 * DAY,   4 * DAY,   7 * DAY,
                                   14 * DAY,    MONTH,       2 * MONTH, 3 * MONTH, 6 * MONTH,
                                   YEAR,        2 * YEAR,    5 * YEAR,  20 * YEAR, 200.0 * YEAR};
    size_t choice = 0;
    while (choice + 1 < sizeof STEPS / sizeof *STEPS &&
           6 * STEPS[choice] < scale->high - scale->low)
        choice++;
    double step = STEPS[choice];
    struct ticks ticks = {0};
    print_date(ticks.note, ", from %Y-%m-%d", scale->low);
    for (int i = 0; i < MAX_TICKS; i++) {
        double date = (floor(scale->low / step) + i) * step;
        date = step < MONTH ? date : month_start(round(date / MONTH));
        const char *of_time = step < MINUTE ? "%H:%M:%S" : "%H:%M";
        const char *of_day = step < MONTH ? "%d %b" : (step < YEAR ? "%b %Y" : "%Y");
        int before = ticks.count;
        add_tick(&ticks, scale, date, "%.*g", 1, 0);
        if (ticks.count > before)
            print_date(ticks.texts[before], fmod(date, DAY) != 0 ? of_time : of_day, date);
    }
    return ticks;
}

struct ticks choose_ticks(const struct axis *axis) {
    if (axis->cells)
        return cell_ticks(axis->cells);
    if (axis->is_dated)
        return date_ticks(&axis->scale);
    const struct scale *scale = &axis->scale;
    bool spans_decade = scale->logarithmic && (scale->origin != 0 || scale->high > 5 * scale->low);
    return spans_decade ? logarithmic_ticks(scale) : linear_ticks(scale);
}

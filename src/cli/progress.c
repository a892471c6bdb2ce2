#include "cli/progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/machine.h"
#include "base/text.h"

enum { WIDEST_BAR = 30, SECONDS_BETWEEN_LINES = 10, LONGEST_HOURS = 100 };

void progress_begin(struct progress *progress) {
    const char *terminal = getenv("TERM");
    *progress =
        (struct progress){isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0),
                          false, clock_seconds()};
}

static void draw_bar(double fraction, const char *figures) {
    struct winsize size = {0};
    int columns =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
    int width = (int)fmin(WIDEST_BAR, fmax(0, columns - 4 - (int)strlen(figures)));
    char bar[WIDEST_BAR + 1] = "";
    for (int i = 0; i < width; i++)
        bar[i] = i < fraction * width ? '#' : '-';
    fprintf(stderr, "\r[%s] %.*s\033[K", bar, (int)fmax(0, columns - 4), figures);
}

void progress_show(void *context, double fraction, double updates_per_second, double seconds_left) {
    struct progress *progress = context;
    char figures[160];
    struct text_buffer left = {0};
    if (isnan(seconds_left))
        text_add(&left, "%s", fraction > 0 ? "checking the result" : "choosing the grid");
    else if (seconds_left > LONGEST_HOURS * 3600.0 && isfinite(seconds_left))
        text_add(&left, "over %d h left", LONGEST_HOURS);
    else
        text_add(&left, "%s left", isfinite(seconds_left) ? seconds_text(seconds_left).text : "?");
    snprintf(figures, sizeof figures, "%3.0f%%  %s  %.60s", floor(100 * fraction),
             rate_text(updates_per_second).text, left.text);
    if (progress->on_terminal) {
        draw_bar(fraction, figures);
        progress->showing = true;
    } else if (clock_seconds() >= progress->last_line + SECONDS_BETWEEN_LINES) {
        fprintf(stderr, "%s\n", figures);
        progress->last_line = clock_seconds();
    }
}

void progress_clear(struct progress *progress) {
    if (progress->showing)
        fputs("\r\033[K", stderr);
    progress->showing = false;
}

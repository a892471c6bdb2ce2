// A result as CSV, a line for each time, member and point, with digits that read back exactly.
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "solver/view.h"

enum { AT_ONCE = 4096 };

struct exporter {
    struct view view;
    bool profiles;
    int *readings; // The columns after those that say which line it is.
    int count;
    double (*values)[AT_ONCE];
};

static int find_reading(const struct problem *problem, const char *wanted, struct guess *guess,
                        struct arena *arena) {
    char buffer[READING_NAME_BYTES];
    for (int i = 0; i < readings_count(problem); i++) {
        const char *name = reading_is_public(i) ? reading_name(problem, i, buffer) : NULL;
        if (name && strcmp(name, wanted) == 0)
            return i;
        name = name ? arena_print(arena, "%s", name) : NULL;
        if (name)
            guess_offer(guess, name);
    }
    return -1;
}

// Every line has these anyway.
static bool is_coordinate(const struct problem *problem, const char *name) {
    for (int i = 0; i < problem->ensemble.count; i++)
        if (strcmp(name, problem->ensemble.parameters[i].name) == 0)
            return true;
    return strcmp(name, "time") == 0 ||
           (problem->ensemble.members > 0 &&
            (strcmp(name, "member") == 0 || strcmp(name, "status") == 0));
}

static bool has_probe(const struct problem *problem, const char *name) {
    for (int i = 0; i < problem->probe_count; i++)
        if (strcmp(name, problem->probes[i].name) == 0)
            return true;
    return false;
}

static bool add_column(struct exporter *exporter, const char *name) {
    struct view *view = &exporter->view;
    struct guess guess = {.word = name};
    if (strcmp(name, "u") == 0 || strcmp(name, "x") == 0) {
        exporter->profiles = true;
        return view->result.u > 0 ||
               refuse(&view->error,
                      "%s holds no profiles, since output.field was false. Export its time series",
                      view->saved.path);
    }
    int reading = find_reading(&view->problem, name, &guess, &view->arena);
    if (reading >= 0)
        exporter->readings[exporter->count++] = reading;
    if (reading >= 0 || is_coordinate(&view->problem, name))
        return true;
    if (has_probe(&view->problem, name))
        guess.best = arena_print(&view->arena, "u_%s", name);
    if (guess.best)
        return refuse(&view->error, "%s has no series '%.60s'. Did you mean '%s'?",
                      view->saved.path, name, guess.best);
    return refuse(&view->error, "%s has no series '%.60s'. Give no names to export them all",
                  view->saved.path, name);
}

static bool choose_columns(struct exporter *exporter, char **names, int count) {
    struct view *view = &exporter->view;
    size_t most = (size_t)count + (size_t)readings_count(&view->problem);
    exporter->readings = arena_array(&view->arena, most, sizeof *exporter->readings);
    exporter->values = arena_array(&view->arena, most + 1, sizeof *exporter->values);
    for (int i = 0; i < count && !failed(&view->error); i++)
        add_column(exporter, names[i]);
    for (int i = 0; count == 0 && !failed(&view->error) && i < readings_count(&view->problem); i++)
        if (reading_is_public(i))
            exporter->readings[exporter->count++] = i;
    return !failed(&view->error) &&
           (!exporter->profiles || exporter->count == 0 ||
            refuse(&view->error,
                   "profiles and time series make different tables. Export u by itself"));
}

// Names are letters, digits and underscores, so none needs quotes or can pass for a formula.
static void print_header(const struct exporter *exporter) {
    const struct problem *problem = &exporter->view.problem;
    char buffer[READING_NAME_BYTES];
    fputs(problem->ensemble.members > 0 ? "time,member" : "time", stdout);
    for (int i = 0; i < problem->ensemble.count; i++)
        printf(",%s", problem->ensemble.parameters[i].name);
    for (int i = 0; i < exporter->count; i++)
        printf(",%s", reading_name(problem, exporter->readings[i], buffer));
    puts(exporter->profiles ? ",x,u" : (problem->ensemble.members > 0 ? ",status" : ""));
}

static void print_cell(double value) {
    putchar(',');
    fputs(isnan(value) ? "nan" : number_text(value).text, stdout);
}

static void print_line(const struct exporter *exporter, int64_t row, int64_t member, int columns,
                       int64_t index) {
    const struct ensemble *ensemble = &exporter->view.problem.ensemble;
    fputs(number_text(exporter->view.saved.times[row]).text, stdout);
    if (ensemble->members > 0)
        printf(",%lld", (long long)member);
    for (int i = 0; i < ensemble->count; i++)
        print_cell(ensemble_value(ensemble, i, member));
    for (int i = 0; i < columns; i++)
        print_cell(exporter->values[i][index]);
    putchar('\n');
}

static bool export_profile(struct exporter *exporter, int64_t row, int64_t member) {
    struct view *view = &exporter->view;
    struct span all = {0, view->problem.sampling.columns};
    for (int64_t index = 0; index * AT_ONCE < all.end; index++) {
        struct span part = span_piece(all, AT_ONCE, index);
        bool moves = view->result.position > 0;
        struct slab x = moves ? (struct slab){member, 1, part.first, span_size(part), 0, 0}
                              : rows_slab(part.first, span_size(part));
        struct slab u = {
            row, 1, part.first, span_size(part), member, view->problem.ensemble.members > 0};
        if (ferror(stdout) ||
            !view_read(view, moves ? view->result.position : view->x, x, 1, exporter->values[0]) ||
            !view_read(view, view->result.u, u, 1, exporter->values[1]))
            return false;
        for (int64_t i = 0; i < span_size(part); i++)
            print_line(exporter, row, member, 2, i);
    }
    return true;
}

// Either some rows of a single run, or some members of one row.
static bool export_series(struct exporter *exporter, struct span rows, struct span members) {
    struct view *view = &exporter->view;
    bool is_sweep = span_size(members) > 0;
    struct slab slab = {rows.first, span_size(rows), 0, 1, members.first, span_size(members)};
    for (int i = 0; i < exporter->count; i++)
        if (!view_read(view, view->result.readings[exporter->readings[i]], slab, 1,
                       exporter->values[i]))
            return false;
    if (is_sweep &&
        !saved_status(&view->saved, &view->result, members, exporter->values[exporter->count]))
        return false;
    for (int64_t i = 0; i < span_size(is_sweep ? members : rows); i++)
        print_line(exporter, rows.first + (is_sweep ? 0 : i), members.first + i,
                   exporter->count + is_sweep, i);
    return !ferror(stdout);
}

static bool export_all(struct exporter *exporter) {
    struct span rows = {0, exporter->view.saved.rows};
    struct span members = {0, exporter->view.problem.ensemble.members};
    int64_t rows_at_once = exporter->profiles || members.end > 0 ? 1 : AT_ONCE;
    int64_t members_at_once = exporter->profiles ? 1 : AT_ONCE;
    bool going = true;
    print_header(exporter);
    for (int64_t row = 0; going && row * rows_at_once < rows.end; row++)
        for (int64_t member = 0; going && member * members_at_once < greatest(members.end, 1);
             member++)
            going = exporter->profiles
                        ? export_profile(exporter, row, member)
                        : export_series(exporter, span_piece(rows, rows_at_once, row),
                                        span_piece(members, members_at_once, member));
    return going;
}

int command_export(const struct arguments *arguments) {
    struct exporter exporter = {.count = 0};
    if (view_open(&exporter.view, arguments->subject) &&
        choose_columns(&exporter, arguments->overrides, arguments->override_count))
        export_all(&exporter);
    view_close(&exporter.view);
    return exit_status(&exporter.view.error);
}

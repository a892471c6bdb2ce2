// A result as CSV, a line for each time, member and point, with digits that read back exactly.
#include <string.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/whole_file.h"
#include "driver/view.h"

enum { AT_ONCE = 4096 };

struct exporter {
    struct view *view;
    FILE *stream;
    bool is_of_fit, wanted_sets[MAX_DATA_SETS];
    bool profiles;
    bool by_cycle; // It has the ends of the stages, with a line for each cycle.
    int *ids;      // The columns after those that say which line it is.
    int count, series_count;
    double (*values)[AT_ONCE];
    double times[AT_ONCE]; // Of the lines in hand, if each member has its own.
};

// A time series, a result or an event, as against a dataset that every line has anyway, or the
// profiles.
static bool is_series(const struct datasets *datasets, int id) {
    return id >= DATASET_SERIES && id < datasets->first_parameter &&
           !dataset_is_by_cycle(datasets, id) && dataset_is_public(&datasets->list[id]);
}

static bool has_probe(const struct model *model, const char *name) {
    for (int i = 0; i < model->named_probe_count; i++)
        if (strcmp(name, model->probes[i].name) == 0)
            return true;
    return false;
}

static int field_named(const struct model *model, const char *name) {
    for (int f = 0; f < model->field_count; f++)
        if (strcmp(name, model->fields[f].name) == 0)
            return f;
    return -1;
}

static void add_once(struct exporter *exporter, int id) {
    for (int i = 0; i < exporter->count; i++)
        if (exporter->ids[i] == id)
            return;
    exporter->ids[exporter->count++] = id;
}

static bool add_column(struct exporter *exporter, const char *name) {
    struct view *view = exporter->view;
    const struct datasets *datasets = &view->result.datasets;
    int id = dataset_find(datasets, name);
    int field = field_named(&view->config.model, name);
    if (field >= 0 || id == DATASET_X || id == DATASET_POSITION) {
        exporter->profiles = true;
        if (field >= 0)
            add_once(exporter, DATASET_U + field);
        const struct output_options *output = &view->config.options.output;
        return (field >= 0 ? datasets->list[DATASET_U + field].name != NULL
                           : output->stores_field) ||
               refuse(&view->error, "%s holds no such profiles, since %s. Export its time series",
                      view->saved.path,
                      output->kept ? "output.keep left them out" : "output.field was false");
    }
    if (is_series(datasets, id))
        exporter->ids[exporter->count++] = id;
    exporter->series_count += is_series(datasets, id);
    if (id >= 0 && dataset_is_by_cycle(datasets, id))
        exporter->by_cycle = true;
    if (id >= datasets->first_stage_end && id < datasets->first_derivative)
        add_once(exporter, id);
    if (id >= 0)
        return true;

    struct guess guess = {.word = name};
    for (id = 0; id < datasets->count; id++)
        if (id >= DATASET_U && id < datasets->first_parameter &&
            dataset_is_public(&datasets->list[id]))
            guess_offer(&guess, datasets->list[id].name);
    if (has_probe(&view->config.model, name))
        guess.best = arena_print(&view->arena, "%s_%s", view->config.model.fields->name, name);
    if (guess.best)
        return refuse(&view->error, "%s has no series '%.60s'. Did you mean '%s'?",
                      view->saved.path, name, guess.best);
    return refuse(&view->error, "%s has no series '%.60s'. Give no names to export them all",
                  view->saved.path, name);
}

static bool choose_columns(struct exporter *exporter, char **names, int count) {
    struct view *view = exporter->view;
    size_t most = (size_t)count + (size_t)view->result.datasets.count;
    exporter->ids = arena_array(&view->arena, most, sizeof *exporter->ids);
    exporter->values = arena_array(&view->arena, most + 1, sizeof *exporter->values);
    for (int i = 0; i < count && !failed(&view->error); i++)
        add_column(exporter, names[i]);
    for (int i = 0; count == 0 && !failed(&view->error) && i < view->result.datasets.count; i++)
        if (is_series(&view->result.datasets, i))
            exporter->ids[exporter->count++] = i;
    bool names_no_field = exporter->profiles && exporter->count == 0; // Only x.
    for (int f = 0; names_no_field && f < view->config.model.field_count; f++)
        if (view->result.datasets.list[DATASET_U + f].name)
            exporter->ids[exporter->count++] = DATASET_U + f;
    bool names_no_stage = exporter->by_cycle && exporter->count == 0; // Only cycles.
    for (int k = 0; names_no_stage && k < view->config.model.stage_count; k++)
        exporter->ids[exporter->count++] = view->result.datasets.first_stage_end + k;
    if (exporter->by_cycle && (exporter->profiles || exporter->series_count > 0))
        return refuse(&view->error,
                      "the ends of the stages have a line for each cycle, and not for "
                      "each time. Export them by themselves");
    return !failed(&view->error) &&
           (!exporter->profiles || exporter->series_count == 0 ||
            refuse(&view->error,
                   "profiles and time series make different tables. Export %s by itself",
                   view->config.model.field_count > 1 ? "each kind"
                                                      : view->config.model.fields->name));
}

// Names are letters, digits and underscores, so none needs quotes or can pass for a formula.
static void print_header(const struct exporter *exporter) {
    const struct model *model = &exporter->view->config.model;
    fputs(exporter->by_cycle ? "cycles" : "time", exporter->stream);
    fputs(model->sweep.members > 0 ? ",member" : "", exporter->stream);
    for (int i = 0; i < model->sweep.count; i++)
        fprintf(exporter->stream, ",%s", model->sweep.parameters[i].name);
    fputs(exporter->profiles ? ",x" : "", exporter->stream);
    for (int i = 0; i < exporter->count; i++)
        fprintf(exporter->stream, ",%s",
                exporter->view->result.datasets.list[exporter->ids[i]].name);
    fprintf(exporter->stream, "%s\n",
            !exporter->profiles && !exporter->by_cycle && model->sweep.members > 0 ? ",status"
                                                                                   : "");
}

static void print_cell(FILE *stream, double value) {
    fputc(',', stream);
    fputs(isnan(value) ? "nan" : number_text(value).text, stream);
}

static void print_line(const struct exporter *exporter, int64_t row, int64_t member, int columns,
                       int64_t index) {
    const struct sweep *sweep = &exporter->view->config.model.sweep;
    double time = exporter->view->config.model.times_vary
                      ? exporter->times[exporter->profiles ? 0 : index]
                      : exporter->view->saved.times[exporter->by_cycle ? 0 : row];
    fputs(number_text(exporter->by_cycle ? (double)row : time).text, exporter->stream);
    if (sweep->members > 0)
        fprintf(exporter->stream, ",%lld", (long long)member);
    for (int i = 0; i < sweep->count; i++)
        print_cell(exporter->stream, sweep_value(sweep, i, member));
    for (int i = 0; i < columns; i++)
        print_cell(exporter->stream, exporter->values[i][index]);
    fputc('\n', exporter->stream);
}

static bool read_times(struct exporter *exporter, struct span rows, struct span members) {
    const struct model *model = &exporter->view->config.model;
    return !model->times_vary ||
           view_read(exporter->view, DATASET_SERIES + member_time_series(model),
                     (struct block){rows, members, {0, 1}}, 1, exporter->times);
}

static bool export_profile(struct exporter *exporter, int64_t row, int64_t member) {
    struct view *view = exporter->view;
    struct span all = {0, view->first.sampling.positions};
    if (!read_times(exporter, (struct span){row, row + 1}, (struct span){member, member + 1}))
        return false;
    for (int64_t index = 0; index * AT_ONCE < all.end; index++) {
        struct span part = span_piece(all, AT_ONCE, index);
        int x = view->saved.contents.moves_grid ? DATASET_POSITION : DATASET_X;
        struct block block = {{row, row + 1}, {member, member + 1}, part};
        if (ferror(exporter->stream) || !view_read(view, x, block, 1, exporter->values[0]))
            return false;
        for (int i = 0; i < exporter->count; i++)
            if (!view_read(view, exporter->ids[i], block, 1, exporter->values[1 + i]))
                return false;
        for (int64_t i = 0; i < span_size(part); i++)
            print_line(exporter, row, member, 1 + exporter->count, i);
    }
    return true;
}

// Either some rows of a single run, or some members of one row.
static bool export_series(struct exporter *exporter, struct span rows, struct span members) {
    struct view *view = exporter->view;
    bool is_sweep = span_size(members) > 0;
    struct block block = {rows, members, {0, 1}};
    if (!read_times(exporter, rows, members))
        return false;
    for (int i = 0; i < exporter->count; i++) {
        double *values = exporter->values[i];
        if (!view_read(view, exporter->ids[i], block, 1, values))
            return false;
        bool repeats = !is_sweep && !view->result.datasets.list[exporter->ids[i]].per_row;
        for (int64_t row = 1; repeats && row < span_size(rows); row++)
            values[row] = values[0];
    }
    if (is_sweep && !saved_status(&view->saved, &view->result, members,
                                  exporter->values[exporter->count], &view->error))
        return false;
    for (int64_t i = 0; i < span_size(is_sweep ? members : rows); i++)
        print_line(exporter, rows.first + (is_sweep ? 0 : i), members.first + i,
                   exporter->count + is_sweep, i);
    return !ferror(exporter->stream);
}

// A cycle in which no stage has ended has no line.
static bool export_cycles(struct exporter *exporter, int64_t member) {
    struct span all = {0, recorded_cycles(&exporter->view->config.model)};
    for (int64_t index = 0; index * AT_ONCE < all.end; index++) {
        struct block block = {{0, 1}, {member, member + 1}, span_piece(all, AT_ONCE, index)};
        for (int i = 0; i < exporter->count; i++)
            if (!view_read(exporter->view, exporter->ids[i], block, 1, exporter->values[i]))
                return false;
        for (int64_t n = 0; n < span_size(block.entries); n++) {
            bool has_any = false;
            for (int i = 0; i < exporter->count; i++)
                has_any |= !isnan(exporter->values[i][n]);
            if (has_any)
                print_line(exporter, block.entries.first + n, member, exporter->count, n);
        }
    }
    return !ferror(exporter->stream);
}

static bool export_all(struct exporter *exporter) {
    struct span rows = {0, exporter->view->saved.rows};
    struct span members = {0, exporter->view->config.model.sweep.members};
    int64_t rows_at_once = exporter->profiles || members.end > 0 ? 1 : AT_ONCE;
    int64_t members_at_once = exporter->profiles ? 1 : AT_ONCE;
    bool going = true;
    print_header(exporter);
    for (int64_t member = 0; exporter->by_cycle && going && member < max64(members.end, 1);
         member++)
        going = export_cycles(exporter, member);
    for (int64_t row = 0; !exporter->by_cycle && going && row * rows_at_once < rows.end; row++)
        for (int64_t member = 0; going && member * members_at_once < max64(members.end, 1);
             member++)
            going = exporter->profiles
                        ? export_profile(exporter, row, member)
                        : export_series(exporter, span_piece(rows, rows_at_once, row),
                                        span_piece(members, members_at_once, member));
    return going;
}

// A fit's file gives its data sets if no names are asked for, or `fit`, or those of sets.
static bool asks_for_fit(const struct view *view, char **names, int count, bool *wanted) {
    const struct fit_outcome *fit = view->saved.provenance.fit;
    int known = 0;
    for (int s = 0; fit && s < fit->set_count; s++)
        wanted[s] = count == 0;
    for (int i = 0; fit && i < count; i++) {
        const char *name = names[i];
        bool is_known = false;
        for (int s = 0; s < fit->set_count && dataset_find(&view->result.datasets, name) < 0; s++) {
            bool names_set = strcmp(name, "fit") == 0 || strcmp(name, fit->sets[s].name) == 0;
            wanted[s] |= names_set;
            is_known |= names_set;
        }
        known += is_known;
    }
    return fit && fit->set_count > 0 && known == count;
}

static void export_fit(FILE *stream, const struct fit_outcome *fit, const bool *wanted) {
    fputs("data", stream);
    for (int column = 0; column <= DATA_RESIDUAL; column++)
        fprintf(stream, ",%s", DATA_COLUMN_NAMES[column]);
    fputc('\n', stream);
    for (int s = 0; s < fit->set_count; s++) {
        for (int64_t i = 0; wanted[s] && i < fit->sets[s].count && !ferror(stream); i++) {
            fputs(fit->sets[s].name, stream);
            for (int column = 0; column <= DATA_RESIDUAL; column++)
                print_cell(stream, fit->sets[s].columns[column][i]);
            fputc('\n', stream);
        }
    }
}

static bool choose_table(struct exporter *exporter, char **names, int count) {
    exporter->is_of_fit = asks_for_fit(exporter->view, names, count, exporter->wanted_sets);
    return exporter->is_of_fit || choose_columns(exporter, names, count);
}

static void export_table(struct exporter *exporter, FILE *stream) {
    exporter->stream = stream;
    if (exporter->is_of_fit)
        export_fit(stream, exporter->view->saved.provenance.fit, exporter->wanted_sets);
    else
        export_all(exporter);
}

// A header names its own columns, except that of a fit's data, for which no names are needed.
static void export_like(void *view, const char *line, FILE *stream) {
    struct exporter exporter = {.view = view};
    char *header = arena_copy(&exporter.view->arena, line, strcspn(line, "\n"));
    char **names = arena_array(&exporter.view->arena, strlen(line) + 1, sizeof *names);
    int count = 0;
    if (header && is_one_of(strsep(&header, ","), "time cycles"))
        while (names && header)
            names[count++] = strsep(&header, ",");
    if (names && choose_table(&exporter, names, count))
        export_table(&exporter, stream);
}

static bool export_to_file(struct exporter *exporter, const struct arguments *arguments) {
    struct view *view = exporter->view;
    const char *path = arguments->output;
    struct whole_file file = {path, "export", arguments->force, export_like, .context = view};
    if (paths_same_file(path, view->saved.path) || path_ends_with(path, ".h5") ||
        path_ends_with(path, ".h5.part"))
        return refuse(&view->error, "'%s' is a name for a result. Name a .csv file with -o", path);
    if (!whole_file_open(&file, view))
        return false;
    export_table(exporter, file.stream);
    return whole_file_close(&file, &view->error);
}

int command_export(const struct arguments *arguments) {
    struct view view;
    struct exporter exporter = {.view = &view};
    if (view_open(&view, arguments->subject) &&
        choose_table(&exporter, arguments->overrides, arguments->override_count)) {
        if (!arguments->output)
            export_table(&exporter, stdout);
        else if (export_to_file(&exporter, arguments) && !arguments->quiet)
            fprintf(stderr, "wrote %s\n", arguments->output);
    }
    view_close(&view);
    return exit_status(&view.error);
}

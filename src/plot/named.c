#include "plot/named.h"

#include <string.h>

#include "base/text.h"
#include "plot/frame.h"
#include "plot/graph.h"

// Only things of one kind share a panel.
enum kind { OF_NOTHING, OF_TIME, OF_POSITION, OF_MEMBER, OF_SET, OF_CURVE };

static const char *const KIND_NOUNS[] = {
    "", "a time series", "a field", "one number for each member", "a data set", "a fitted curve"};

struct subject {
    enum kind kind;
    const char *name, *unit;
    int number; // A dataset's id, or that of a set or a curve.
};

struct namer {
    struct view *view;
    struct scanner *scanner;
    const struct plot_request *request;
    struct graph *graph;
    int against;         // The id of a dataset.
    struct span members; // Each has a line. ALL_MEMBERS stands for their median and its band.

    // Of the line in hand:
    struct pen pen;
    double *across; // By row, or by entry of a strip.
    int64_t row;    // Of a profile; or the first of a series.
};

static enum kind kind_of_dataset(const struct view *view, int id) {
    const struct datasets *datasets = &view->result.datasets;
    const struct dataset *dataset = &datasets->list[id];
    if (!dataset_is_public(dataset) || dataset_is_by_cycle(datasets, id))
        return OF_NOTHING;
    if (dataset->entries > 0)
        return OF_POSITION;
    if (dataset->per_row && !(view->config.options.is_steady && dataset->per_member))
        return OF_TIME;
    return dataset->per_member ? OF_MEMBER : OF_NOTHING;
}

static struct subject find_subject(struct view *view, const char *name) {
    const struct datasets *datasets = &view->result.datasets;
    const struct fit_outcome *fit = view->saved.provenance.fit;
    struct guess guess = {.word = name};
    int id = strcmp(name, "t") == 0 ? DATASET_TIME : dataset_find(datasets, name);
    if (id >= 0 && kind_of_dataset(view, id) != OF_NOTHING)
        return (struct subject){kind_of_dataset(view, id), datasets->list[id].name,
                                datasets->list[id].unit, id};
    for (int i = 0; fit && i < fit->set_count + fit->curve_count; i++) {
        bool is_set = i < fit->set_count;
        const char *own = is_set ? fit->sets[i].name : fit->curves[i - fit->set_count].name;
        if (strcmp(name, own) == 0)
            return (struct subject){is_set ? OF_SET : OF_CURVE, own, NULL,
                                    is_set ? i : i - fit->set_count};
        guess_offer(&guess, own);
    }
    for (int other = 0; other < datasets->count; other++)
        if (kind_of_dataset(view, other) != OF_NOTHING)
            guess_offer(&guess, datasets->list[other].name);
    if (id >= 0)
        (void)refuse(&view->error,
                     "'%s' has nothing to be drawn against. Print it with 'diff1d export'", name);
    else if (guess.best)
        (void)refuse(&view->error, "%s has no '%.60s'. Did you mean '%s'?", view->saved.path, name,
                     guess.best);
    else
        (void)refuse(&view->error,
                     "%s has no '%.60s'. Name a field, a series, a result or a data set",
                     view->saved.path, name);
    return (struct subject){OF_NOTHING, .name = name};
}

static struct line_point point_of(const struct strip *strip, int64_t entry, double across) {
    bool has_band = strip->values[QUANTILE_5] != NULL;
    return (struct line_point){across, strip->values[MEDIAN][entry],
                               .low = has_band ? strip->values[QUANTILE_5][entry] : NAN,
                               .high = has_band ? strip->values[QUANTILE_95][entry] : NAN};
}

static bool begin_line(struct namer *self, const struct subject *subject, int64_t member,
                       int64_t count) {
    const struct sweep *sweep = &self->view->config.model.sweep;
    if (!pen_open(&self->pen, self->graph, "", count, &self->view->arena))
        return false;
    struct line *line = self->pen.line;
    FILE *name = fmemopen(line->name, sizeof line->name - 1, "w");
    self->scanner->member = member;
    line->has_range = sweep->members > 0 && member == ALL_MEMBERS;
    if (!name)
        return out_of_memory(&self->view->error);
    bool is_one_of_many = span_size(self->members) > 1;
    if (self->request->name_count > 1 || (!is_one_of_many && line->has_range))
        fprintf(name, "%s%s", subject->name,
                is_one_of_many ? ", " : (line->has_range ? ": median, 5 to 95%" : ""));
    if (is_one_of_many)
        print_member(name, sweep, member);
    fclose(name);
    return true;
}

static void take_across(void *context, const struct strip *strip) {
    struct namer *self = context;
    self->across[strip->row] = strip->values[MEDIAN][0];
}

static void take_series(void *context, const struct strip *strip) {
    struct namer *self = context;
    if (strip->row >= self->row)
        pen_add(&self->pen, point_of(strip, 0, self->across[strip->row]));
}

// Whether it is the inflow at a held end. Its first value is that of a jump, and depends mostly on
// dx.
static bool starts_with_jump(const struct view *view, int id) {
    const struct model *model = &view->config.model;
    int series = id - DATASET_SERIES;
    int side = series >= 0 && series < model->series_count
                   ? quantity_kind(model, series) - SERIES_INFLOW
                   : -1;
    return (side == LEFT || side == RIGHT) &&
           view->first.conditions[2 * (series / series_per_field(model->probe_count)) + side]
               .value.formula;
}

// The start is always stored. If the other snapshots all come late, no line is drawn from it.
static bool starts_apart(const struct saved *saved) {
    const double *times = saved->times;
    return saved->rows > MAX_CURVES && times[1] - times[0] > times[saved->rows - 1] - times[1];
}

static int64_t rows_in_window(const struct saved *saved, const struct graph *graph) {
    int64_t count = 0;
    for (int64_t row = 0; row < saved->rows; row++)
        count += saved->times[row] >= graph->from && saved->times[row] <= graph->to;
    return count;
}

static bool add_series(struct namer *self, const struct subject *subject, int64_t member) {
    struct view *view = self->view;
    const struct span only = {0, 1};
    bool is_time = self->against == DATASET_TIME;
    if (!begin_line(self, subject, member,
                    is_time ? rows_in_window(&view->saved, self->graph) : view->saved.rows))
        return false;
    self->across = is_time ? view->saved.times
                           : arena_array(&view->arena, (size_t)view->saved.rows, sizeof(double));
    self->row = starts_apart(&view->saved) || starts_with_jump(view, subject->number) ||
                starts_with_jump(view, self->against);
    bool read = self->across &&
                (is_time || scan_rows(self->scanner, self->against, 1, only, take_across, self)) &&
                scan_rows(self->scanner, subject->number, 1, only, take_series, self);
    pen_close(&self->pen);
    if (!is_time)
        arena_release(&view->arena, self->across);
    return read;
}

static void take_profile(void *context, const struct strip *strip) {
    struct namer *self = context;
    for (int64_t i = 0; i < span_size(strip->entries); i++)
        pen_add(&self->pen, point_of(strip, i, self->across[i]));
}

static void note_last_row(void *context, const struct strip *strip) {
    struct namer *self = context;
    self->row = isfinite(strip->values[MEDIAN][0]) ? strip->row : self->row;
}

// With a row of -1 it takes the last that the member has.
static bool add_profile(struct namer *self, const struct subject *subject, int64_t member,
                        int64_t row) {
    struct view *view = self->view;
    struct span all = {0, view->first.sampling.positions};
    self->row = max64(row, 0);
    if (!begin_line(self, subject, member, all.end) ||
        (row < 0 && !scan_rows(self->scanner, subject->number, all.end, (struct span){0, 1},
                               note_last_row, self)))
        return false;
    int64_t width = scan_width(self->scanner, all.end);
    self->pen.line->time = view->saved.times[self->row];
    self->across = arena_array(&view->arena, (size_t)width, sizeof(double));
    bool read = self->across != NULL;
    for (int64_t index = 0; read && index * width < all.end; index++) {
        struct span entries = span_piece(all, width, index);
        read = scan_positions(self->scanner, self->row, entries, self->across) &&
               scan_some_rows(self->scanner, subject->number, all.end,
                              (struct span){self->row, self->row + 1}, entries, take_profile, self);
    }
    pen_close(&self->pen);
    arena_release(&view->arena, self->across);
    return read;
}

// One field of one run shows how it changes in time.
static bool add_subject(struct namer *self, const struct subject *subject) {
    struct view *view = self->view;
    const struct fit_outcome *fit = view->saved.provenance.fit;
    if (subject->kind == OF_SET)
        return graph_set(self->graph, view, subject->number, self->request->name_count == 1);
    if (subject->kind == OF_CURVE)
        return graph_curve(self->graph, &fit->curves[subject->number], &view->arena);
    if (subject->kind == OF_MEMBER)
        return graph_members(self->graph, view, subject->number, self->against);
    int64_t rows = view->saved.rows;
    int64_t count = min64(rows, MAX_CURVES);
    self->graph->is_of_profiles =
        subject->kind == OF_POSITION && self->request->name_count == 1 && rows > 1 &&
        (self->request->member != ALL_MEMBERS || view->config.model.sweep.members == 0);
    bool going = true;
    for (int64_t i = 0; going && self->graph->is_of_profiles && i < count; i++)
        going = add_profile(self, subject, self->members.first, i * (rows - 1) / (count - 1));
    for (int64_t member = self->members.first;
         going && !self->graph->is_of_profiles && member < self->members.end; member++)
        going = subject->kind == OF_TIME ? add_series(self, subject, member)
                                         : add_profile(self, subject, member, -1);
    return going;
}

static struct graph_axis choose_across(struct namer *self, const struct subject *first) {
    struct view *view = self->view;
    const struct model *model = &view->config.model;
    const struct output_options *output = &view->config.options.output;
    const char *name = self->request->against;
    struct subject against =
        name ? find_subject(view, name) : (struct subject){first->kind, .number = DATASET_TIME};
    if (!failed(&view->error) && name && (against.kind != first->kind || first->kind >= OF_SET))
        (void)refuse(&view->error,
                     "'%s' is %s, and cannot be drawn against '%s', which is %s. Leave out "
                     "--against, or name one like it",
                     first->name, KIND_NOUNS[first->kind], name, KIND_NOUNS[against.kind]);
    if (!failed(&view->error) && name && first->kind == OF_POSITION && against.number != DATASET_X)
        (void)refuse(
            &view->error,
            "a field is drawn against x. Leave out --against, or put a probe where it matters");
    if (first->kind == OF_SET || first->kind == OF_CURVE)
        return first->kind == OF_SET ? axis_of_set(view, first->number)
                                     : axis_of_curve(view, first->name);
    if (first->kind == OF_POSITION)
        return (struct graph_axis){"x", .unit = output->x_unit};
    self->against = against.number;
    if (first->kind == OF_MEMBER && !name) {
        self->against = view->result.datasets.first_parameter;
        return (struct graph_axis){.name = model->sweep.parameters->name};
    }
    if (against.number != DATASET_TIME)
        return (struct graph_axis){against.name, .unit = against.unit};
    self->against = model->times_vary ? DATASET_SERIES + member_time_series(model) : DATASET_TIME;
    return (struct graph_axis){"t", output->time_unit, .is_time = true};
}

static bool find_subjects(struct view *view, const struct plot_request *request,
                          struct subject *subjects) {
    for (int i = 0; i < request->name_count && !failed(&view->error); i++) {
        const struct subject *subject = &subjects[i];
        subjects[i] = find_subject(view, request->names[i]);
        if (!failed(&view->error) && subject->kind != subjects->kind)
            return refuse(&view->error,
                          "'%s' is %s, and '%s' is %s. Draw each in a picture of its own",
                          subjects->name, KIND_NOUNS[subjects->kind], subject->name,
                          KIND_NOUNS[subject->kind]);
    }
    return !failed(&view->error);
}

// What has another unit than the first subject, or none where that has one, is read on the right.
static bool goes_right(const struct subject *subject, const struct subject *first) {
    return strcmp(subject->unit ? subject->unit : "", first->unit ? first->unit : "") != 0;
}

// It has the unit of its subjects if they share one.
static struct graph_axis upright_axis(const struct subject *subjects, int count, bool is_right,
                                      struct arena *arena) {
    struct graph_axis axis = {.scale = scale_empty()};
    const struct subject *first = NULL;
    for (const struct subject *subject = subjects; subject < subjects + count; subject++) {
        if (goes_right(subject, subjects) != is_right)
            continue;
        axis.name = first ? arena_print(arena, "%s, %s", axis.name, subject->name) : subject->name;
        axis.unit = first ? (goes_right(subject, first) ? NULL : axis.unit) : subject->unit;
        first = first ? first : subject;
    }
    return axis;
}

static bool check_drawn(struct view *view, const struct plot_request *request,
                        const struct graph_axis *axis) {
    return !axis->name || axis->scale.low <= axis->scale.high ||
           refuse(&view->error, "%s has no %s values to draw%s%s", axis->name,
                  request->is_log_up || request->is_log_across ? "positive" : "finite",
                  isfinite(request->from) || isfinite(request->to) ? " within --from and --to" : "",
                  request->is_log_up ? ". For a logarithmic axis, store its negative in [series]"
                                     : "");
}

bool reduce_named(struct scanner *scanner, const struct plot_request *request,
                  struct figure *figure) {
    enum { MOST_MEMBERS = 7 };
    struct view *view = scanner->view;
    int64_t members = view->config.model.sweep.members;
    struct namer self = {view, scanner, request, .members = {request->member, request->member + 1}};
    struct subject *subjects =
        arena_array(&view->arena, (size_t)request->name_count, sizeof *subjects);
    figure->is_named = true;
    figure->graphs = arena_array(&view->arena, 1, sizeof *figure->graphs);
    if (failed(&view->error) || !find_subjects(view, request, subjects))
        return false;
    if (request->member == ALL_MEMBERS && members > 0 && members <= MOST_MEMBERS)
        self.members = (struct span){0, members};
    struct graph_axis up = subjects->kind == OF_SET
                               ? axis_of_measured(view, subjects->number)
                               : upright_axis(subjects, request->name_count, false, &view->arena);
    self.graph = graph_add(figure, choose_across(&self, subjects), up, "%s", "");
    self.graph->across.scale.logarithmic = request->is_log_across;
    self.graph->right = upright_axis(subjects, request->name_count, true, &view->arena);
    self.graph->up.scale.logarithmic = self.graph->right.scale.logarithmic = request->is_log_up;
    self.graph->from = request->from;
    self.graph->to = request->to;
    for (int i = 0; i < request->name_count && !failed(&view->error); i++) {
        self.graph->fills_right = goes_right(&subjects[i], subjects);
        add_subject(&self, &subjects[i]);
    }
    if (self.graph->count == 1 && !self.graph->lines->has_range)
        *self.graph->lines->name = '\0'; // The axis names it.
    return !failed(&view->error) && check_drawn(view, request, &self.graph->up) &&
           check_drawn(view, request, &self.graph->right);
}

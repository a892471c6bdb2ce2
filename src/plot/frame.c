#include "plot/frame.h"

#include "base/files.h"

static bool position_of(struct scanner *scanner, int64_t row, int64_t entry, double *x) {
    return scan_positions(scanner, row, (struct span){entry, entry + 1}, x);
}

// Where faces move, the axis spans all that the body has covered.
static bool find_ends(struct scanner *scanner, struct scale *x) {
    const struct view *view = scanner->view;
    x->low = INFINITY;
    x->high = -INFINITY;
    for (int64_t row = 0; row < (view->config.model.moves ? view->saved.rows : 1); row++) {
        double ends[2];
        if (!position_of(scanner, row, 0, &ends[LEFT]) ||
            !position_of(scanner, row, view->first.sampling.positions - 1, &ends[RIGHT]))
            return false;
        x->low = fmin(x->low, ends[LEFT]);
        x->high = fmax(x->high, ends[RIGHT]);
    }
    return true;
}

// As they are in the last row.
static bool mark_layers(struct scanner *scanner, struct figure *figure) {
    const struct system *system = &scanner->view->first;
    figure->layer_count = system->mesh.layers->name && system->mesh.layer_count <= MAX_MARKED_LAYERS
                              ? system->mesh.layer_count
                              : 0;
    for (int i = figure->layer_count - 1; i >= 0; i--) {
        const struct layer *layer = &system->mesh.layers[i];
        struct layer_mark *mark = &figure->layers[i];
        *mark = (struct layer_mark){layer->name, layer->left,
                                    i + 1 < figure->layer_count ? mark[1].from : figure->x.high};
        if (scanner->view->saved.contents.moves_grid &&
            !position_of(scanner, scanner->view->saved.rows - 1,
                         divide_up(layer->first_stored, system->sampling.stride), &mark->from))
            return false;
        mark->from = isnan(mark->from) ? layer->left : mark->from; // Of a member that has ended.
    }
    return true;
}

// If some layer would be under 1.5% of the width, each gets about 6% or more.
static void widen_thin_layers(struct figure *figure) {
    struct stretch *stretch = &figure->stretch;
    int count = figure->layer_count;
    bool has_thin = false;
    *stretch = (struct stretch){count + 1, {figure->x.low}, {0}};
    for (int i = 0; i < count; i++) {
        stretch->values[i + 1] = figure->layers[i].to;
        double share =
            (stretch->values[i + 1] - stretch->values[i]) / (figure->x.high - figure->x.low);
        if (!(share > 0))
            return;
        has_thin |= share < 0.015;
        stretch->places[i + 1] = stretch->places[i] + fmax(share, fmin(0.08, 0.5 / count));
    }
    for (int i = 1; i <= count; i++)
        stretch->places[i] /= stretch->places[count];
    figure->x.stretch = has_thin ? stretch : NULL;
}

bool frame_space(struct scanner *scanner, struct figure *figure) {
    if (!find_ends(scanner, &figure->x) || !mark_layers(scanner, figure))
        return false;
    widen_thin_layers(figure);
    return true;
}

// If formulas call dated tables with t itself, and those share an origin, then t stands for dates.
static double find_date_origin(const struct forest *formulas) {
    double origin = NAN;
    for (const struct node *node = formulas->nodes + 1;
         node < formulas->nodes + formulas->node_count; node++) {
        const struct node *argument = &formulas->nodes[node->operands[0]];
        if (node->operation != OP_TABLE || argument->operation != OP_VARIABLE ||
            argument->index != VARIABLE_T)
            continue;
        double own = formulas->tables[node->index].date_origin;
        if (fabs(own - origin) > 0)
            return NAN;
        origin = isnan(own) ? origin : own;
    }
    return origin;
}

void frame_time(const struct view *view, struct figure *figure) {
    const struct saved *saved = &view->saved;
    double last =
        saved->rows > 1 ? saved->times[saved->rows - 1] : view->config.options.schedule.end;
    bool logarithmic = view->config.options.schedule.cadence == CADENCE_LOG && saved->rows > 2;
    figure->time =
        (struct scale){saved->times[logarithmic], last, logarithmic, saved->times[0], NULL};
    figure->time_unit = view->config.options.output.time_unit;
    figure->date_origin = find_date_origin(&view->config.model.formulas);
}

void print_member(FILE *stream, const struct sweep *sweep, int64_t member) {
    for (int i = 0; i < sweep->count; i++)
        fprintf(stream, "%s%.40s = %.4g", i ? ", " : "", sweep->parameters[i].name,
                sweep_value(sweep, i, member));
}

static int64_t count_failed(struct view *view, int64_t member) {
    struct span members = {max64(member, 0),
                           member == ALL_MEMBERS ? view->config.model.sweep.members : member + 1};
    int64_t count = 0;
    for (int64_t index = 0; index * MEMBERS_AT_ONCE < span_size(members); index++) {
        double statuses[MEMBERS_AT_ONCE];
        struct span some = span_piece(members, MEMBERS_AT_ONCE, index);
        bool read = saved_status(&view->saved, &view->result, some, statuses, &view->error);
        for (int64_t i = 0; read && i < span_size(some); i++)
            count += statuses[i] != FAULT_NONE;
    }
    return count;
}

void frame_title(const struct scanner *scanner, struct figure *figure) {
    struct view *view = scanner->view;
    const struct system *system = &view->first;
    FILE *title = fmemopen(figure->title, sizeof figure->title - 1, "w");
    if (!title)
        return;
    fprintf(title, "%.60s: %s, %lld points", path_name(view->saved.path),
            system->mesh.periodic ? "periodic slab" : GEOMETRY_NAMES[system->mesh.geometry],
            mesh_size(&system->mesh));
    if (scanner->member != ALL_MEMBERS) {
        fprintf(title, "; member %lld: ", (long long)scanner->member);
        print_member(title, &view->config.model.sweep, scanner->member);
    }
    if (figure->overview_count > 0)
        fprintf(title, "; %lld members", (long long)view->config.model.sweep.members);
    if (figure->has_bands)
        fprintf(title, "; median and 5 to 95%% of %lld members",
                (long long)view->config.model.sweep.members);
    if (figure->has_bands && view->config.model.until != NO_NAME)
        fprintf(title, ", each until its event");
    if (figure->has_bands && scanner->fewest_members < view->config.model.sweep.members)
        fprintf(title, " (%lld sampled)", (long long)scanner->fewest_members);
    int64_t failures = count_failed(view, scanner->member);
    if (failures > 0)
        fprintf(title, "; %lld failed", (long long)failures);
    const struct fit_outcome *fit = view->saved.provenance.fit;
    for (int i = 0; fit && i < min64(fit->count, 4); i++)
        fprintf(title, "%s %.40s = %.4g ± %.2g", i ? "," : ";", fit->parameters[i].name,
                fit->parameters[i].value, fit->parameters[i].error);
    if (fit && !fit->converged)
        fprintf(title, "; not converged");
    if (view->config.model.times_vary && scanner->member == ALL_MEMBERS)
        fprintf(title, "; the times are those of member 0");
    if (view->config.options.is_steady)
        fprintf(title, "; steady state");
    if (view->saved.rows < view->saved.capacity)
        fprintf(title, "; unfinished");
    fclose(title);
}

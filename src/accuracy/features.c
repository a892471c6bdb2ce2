#include "accuracy/features.h"

#include <stdlib.h>

#include "formula/calculus.h"
#include "formula/removable.h"
#include "numerics/quadrature.h"

// Closer to a 0 / 0 than this part of the range, samples show only rounding errors.
static const double CLOSEST_TO_POLE = 1e-5;

// A change of less than this part of a formula's range is no feature.
static const double SMALLEST_CHANGE = 1e-3;

// The search must end even for a formula that swings a million times, or has as many terms.
enum { MOST_ENCLOSURES = 4000, USUAL_INSTRUCTIONS = 500, MOST_PARTS = 100 };

// Where in a range a variable is held while another varies. It avoids the round numbers at which
// users' formulas are 0.
static const double ARBITRARY_PART = 0.381966;

// The search of one formula of one variable.
struct feature_search {
    struct system *system;
    const struct model *model;
    struct features *features;
    struct feature found; // What all its features share.
    int variable;
    struct bounds range;

    struct program programs[FUNCTION_SOURCE + 1];
    struct integrand integrand;
    double threshold;
    bool notes_discontinuities;
    bool is_quotient; // Its bounds are far too wide near a 0 / 0.
    int enclosures, parts;
    size_t first;        // Its first feature in the list.
    double last_halving; // Where the last cut halved a panel; NaN if that cut was at a breakpoint.
    bool last_closed_in; // The last stretch came from closing in on a breakpoint.
};

static double value_at(const struct feature_search *search, double place) {
    return program_value(&search->programs[FUNCTION_SOURCE], place, 0, place);
}

void features_add(struct features *features, struct feature feature, struct arena *arena) {
    struct feature *list = arena_grow(arena, features->list, features->count, sizeof *list);
    if (!list)
        return;
    features->list = list;
    list[features->count++] = feature;
}

static void add(struct feature_search *search, struct bounds extent) {
    search->found.extent = extent;
    search->found.width = extent.high - extent.low;
    features_add(search->features, search->found, &search->system->arena);
}

// The last feature of the formula that is being searched, or NULL.
static struct feature *last_feature(const struct feature_search *search) {
    size_t count = search->features->count;
    return count > search->first ? &search->features->list[count - 1] : NULL;
}

// Closing in on a breakpoint makes narrow panels even where the formula changes slowly. Those would
// pass for a narrow feature, so each is joined to its neighbour, unless a breakpoint parts them.
static void note_stretch(struct feature_search *search, struct bounds panel, bool closes_in,
                         bool is_slight) {
    struct feature *last = last_feature(search);
    if (last && !is_discontinuity(last) && last->extent.high == panel.low &&
        panel.low == search->last_halving && (closes_in || search->last_closed_in)) {
        panel.low = last->extent.low;
        is_slight &= last->is_slight;
        search->features->count--;
    }
    search->last_closed_in = closes_in;
    search->found.is_slight = is_slight;
    add(search, panel);
    search->found.is_slight = false;
}

static double search_margin(const struct feature_search *search) {
    return 4 * rounding_margin(search->range.low, search->range.high);
}

static void note_kink(struct feature_search *search, double place) {
    struct features *features = search->features;
    double margin = 16 * search_margin(search);
    if (!search->notes_discontinuities ||
        bound_on_panel(&search->integrand, place - margin, place + margin).breakpoint > 1)
        return;
    features->breakpoints_in_time += search->variable == VARIABLE_T;
    double *kinks = search->variable == VARIABLE_X
                        ? arena_grow(&search->system->arena, features->kinks, features->kink_count,
                                     sizeof *kinks)
                        : NULL;
    if (kinks) {
        features->kinks = kinks;
        kinks[features->kink_count++] = place;
    }
}

// One discontinuity may show at several places that differ only by rounding.
static void note_discontinuity(struct feature_search *search, double place, double offset) {
    const struct feature *last = last_feature(search);
    if (last && is_discontinuity(last) && place - last->extent.low < 16 * search_margin(search))
        return;
    if (search->notes_discontinuities && fabs(value_at(search, place + offset) -
                                              value_at(search, place - offset)) > search->threshold)
        add(search, (struct bounds){place, place});
}

// Whether samples of a quotient show a smooth panel to be straight, so that only the width of its
// bounds made it so short.
static bool is_straight(const struct feature_search *search, struct bounds panel) {
    double behind = value_at(search, panel.low);
    double ahead = value_at(search, panel.high);
    bool straight = search->is_quotient;
    for (int quarter = 1; straight && quarter < 4; quarter++)
        straight = fabs(value_at(search, panel.low + 0.25 * quarter * (panel.high - panel.low)) -
                        behind - 0.25 * quarter * (ahead - behind)) <= search->threshold;
    return straight;
}

// Cuts a panel at its breakpoints, and halves it, until the formula is smooth on each piece. If a
// breakpoint's place cannot be computed, the search *closes in* on it by halving. `closes_in` says
// that this panel is such a half.
static void search_panel(struct feature_search *search, struct bounds panel, bool closes_in) {
    struct function_bounds shown = bound_on_panel(&search->integrand, panel.low, panel.high);
    struct bounds inside = search->integrand.box.ranges[search->variable];
    double margin = search_margin(search);
    double middle = 0.5 * (panel.low + panel.high);
    if (shown.value.high - shown.value.low <= search->threshold)
        return;
    if (search->is_quotient &&
        panel.high - panel.low < CLOSEST_TO_POLE * (search->range.high - search->range.low) &&
        is_straight(
            search,
            (struct bounds){panel.low - CLOSEST_TO_POLE * (panel.low - search->range.low),
                            panel.high + CLOSEST_TO_POLE * (search->range.high - panel.high)}) &&
        roughness_beside_poles(search->integrand.functions->programs + FUNCTION_SOURCE,
                               &search->integrand.box) <= search->threshold)
        return;
    if (panel.high - panel.low < 8 * margin) {
        if (panel.low > search->range.low && panel.high < search->range.high)
            note_discontinuity(search, middle, 0.5 * (panel.high - panel.low));
        return;
    }
    if ((shown.breakpoint > 1 && shown.value.rough == 0) || search->enclosures > MOST_ENCLOSURES) {
        // A row of a finely sampled table: a straight piece over which little changes.
        bool is_slight =
            shown.value.rough == 0 && shown.value.taylor[1] == 0 &&
            shown.value.high - shown.value.low < 0.02 * search->threshold / SMALLEST_CHANGE;
        // If the search ran out while closing in on a discontinuity, the panel is narrow only for
        // that reason.
        is_slight |= closes_in && shown.breakpoint <= 1;
        if (shown.value.rough != 0 || !is_straight(search, panel))
            note_stretch(search, panel, closes_in, is_slight);
        return;
    }
    search->enclosures += 1 + search->programs[FUNCTION_SOURCE].count / USUAL_INSTRUCTIONS;
    double cut = inside.low + shown.breakpoint * (inside.high - inside.low);
    if (shown.breakpoint == 0.5 || !(cut > panel.low + 2 * margin && cut < panel.high - 2 * margin))
        cut = middle;
    bool parts_close_in = cut == middle && shown.breakpoint <= 1;
    search_panel(search, (struct bounds){panel.low, cut}, parts_close_in);
    note_discontinuity(search, cut, margin);
    if (shown.breakpoint <= 1)
        note_kink(search, cut);
    search->last_halving = cut == middle ? cut : NAN;
    search_panel(search, (struct bounds){cut, panel.high}, parts_close_in);
}

static void measure_discontinuities(const struct feature_search *search) {
    struct feature *before = NULL;
    for (size_t i = search->first; i < search->features->count; i++) {
        struct feature *discontinuity = &search->features->list[i];
        if (!is_discontinuity(discontinuity))
            continue;
        double gap = discontinuity->extent.low - (before ? before->extent.low : search->range.low);
        double rest = search->range.high - discontinuity->extent.low;
        discontinuity->width = rest > 0 ? fmin(gap, rest) : gap;
        if (before)
            before->width = fmin(before->width, gap);
        before = discontinuity;
    }
}

// The samples are uneven, so that no period hides between them.
static double sample(const struct feature_search *search, int number, int count) {
    double shift = ARBITRARY_PART * number * number;
    double part = (number + shift - floor(shift)) / count;
    return value_at(search, search->range.low + part * (search->range.high - search->range.low));
}

static struct bounds sampled_range(struct feature_search *search) {
    enum { SAMPLES = 64 };
    struct bounds peak = find_peak(&search->integrand, search->range);
    struct bounds range = {INFINITY, -INFINITY};
    for (int i = 0; i <= SAMPLES; i++) {
        double value = i < SAMPLES ? sample(search, i, SAMPLES)
                                   : value_at(search, 0.5 * (peak.low + peak.high));
        if (isfinite(value))
            range = bounds_with(range, (struct bounds){value, value});
    }
    return range;
}

static bool may_repeat(const struct forest *forest, formula root) {
    bool *reached = formula_reach(forest, root);
    bool repeats = false;
    for (formula at = 1; reached && at <= root; at++) {
        enum operation operation = forest->nodes[at].operation;
        repeats |= reached[at] && (operation == OP_SIN || operation == OP_COS ||
                                   operation == OP_MOD || operation == OP_FLOOR);
    }
    free(reached);
    return repeats;
}

// A period has two swings, each over a good part of the range. The search has needed an enclosure
// or more for each.
static void count_periods(struct feature_search *search, struct bounds range) {
    enum { MOST_SAMPLES = 4096, PER_ENCLOSURE = 16 };
    int samples = (int)min64(MOST_SAMPLES, (int64_t)PER_ENCLOSURE * (search->enclosures + 4));
    double swing = 0.2 * (range.high - range.low);
    double extreme = sample(search, 0, samples);
    int direction = 1;
    int swings = 0;
    for (int i = 1; i < samples; i++) {
        double value = sample(search, i, samples);
        bool turns = direction * (extreme - value) > swing;
        if (turns || direction * (value - extreme) > 0)
            extreme = value;
        direction = turns ? -direction : direction;
        swings += turns;
    }
    if (0.5 * swings > search->features->periods) {
        search->features->periods = 0.5 * swings;
        search->features->periodic = search->found.quantity;
    }
}

static void note_unfinished(const struct feature_search *search) {
    struct features *features = search->features;
    features->misses_some_in_x |= search->variable == VARIABLE_X;
    struct unfinished_search *list = search->variable == VARIABLE_T && search->notes_discontinuities
                                         ? arena_grow(&search->system->arena, features->unfinished,
                                                      features->unfinished_count, sizeof *list)
                                         : NULL;
    if (!list)
        return;
    features->unfinished = list;
    list[features->unfinished_count++] = (struct unfinished_search){
        search->found, search->programs[FUNCTION_SOURCE], search->threshold, search_margin(search)};
}

void features_look_at(struct features *features, double t, struct arena *arena) {
    for (size_t i = 0; i < features->unfinished_count; i++) {
        const struct unfinished_search *search = &features->unfinished[i];
        struct feature feature = search->found;
        feature.extent = (struct bounds){t, t};
        feature.width = INFINITY;
        if (fabs(program_value(&search->program, 0, 0, t + search->margin) -
                 program_value(&search->program, 0, 0, t - search->margin)) > search->threshold)
            features_add(features, feature, arena);
    }
}

static formula search_part(void *context, formula part);

// A term that swings thousands of times uses up the search, and would hide a pulse in another term.
static void search_terms(struct feature_search *search, formula part) {
    const struct forest *forest = &search->system->formulas;
    struct node node = forest->nodes[part];
    if (node.operation != OP_ADD && node.operation != OP_SUBTRACT &&
        node.operation != OP_MULTIPLY && node.operation != OP_DIVIDE && node.operation != OP_NEGATE)
        return;
    bool varies[2];
    for (int i = 0; i < 2; i++)
        varies[i] = formula_variables(forest, node.operands[i]) != 0;
    if (varies[0] && varies[1]) {
        search_part(search, node.operands[0]);
        search_part(search, node.operands[1]);
    } else {
        search_terms(search, node.operands[varies[1]]);
    }
}

static formula search_part(void *context, formula part) {
    struct feature_search *search = context;
    const struct forest *forest = &search->system->formulas;
    // Only the run shows what depends on the stages.
    if (formula_uses_event(forest, part)) {
        search_terms(search, part);
        return NO_FORMULA;
    }
    if (++search->parts > MOST_PARTS ||
        !program_compile(forest, part, NO_FORMULA, &search->programs[FUNCTION_SOURCE]))
        return NO_FORMULA;
    struct functions functions = {.programs = search->programs};
    search->integrand = (struct integrand){&functions, FUNCTION_SOURCE, box_at(0, 0, 0),
                                           .variable = search->variable};
    search->is_quotient = quotient_in_x(&search->system->formulas, part) != NO_FORMULA;
    struct bounds range = sampled_range(search);
    search->threshold = fmax(SMALLEST_CHANGE * (range.high - range.low),
                             1e-12 * fmax(fabs(range.low), fabs(range.high)));
    search->enclosures = 0;
    search->first = search->features->count;
    search_panel(search, search->range, false);
    // The last snapshot may fall on a discontinuity, as any other may.
    if (search->variable == VARIABLE_T)
        note_discontinuity(search, search->range.high, search_margin(search));
    search->integrand.functions = NULL;
    measure_discontinuities(search);
    if (search->variable == VARIABLE_T && may_repeat(forest, part))
        count_periods(search, range);
    if (search->enclosures > MOST_ENCLOSURES) {
        note_unfinished(search);
        search_terms(search, part);
    }
    return NO_FORMULA;
}

// The formula with x, t and every other variable held, but for the one that is searched.
static formula hold_others(const struct feature_search *search, formula root) {
    struct system *system = search->system;
    const struct model *model = search->model;
    int count = series_variable(model->field_count, model->state_count, model->series_count);
    formula *held = arena_array(&system->arena, (size_t)count, sizeof *held);
    if (!held)
        return NO_FORMULA;
    struct bounds other = search->variable == VARIABLE_X ? system->time : system_body(system);
    formula arbitrary = formula_constant(&system->formulas, ARBITRARY_PART);
    for (int i = 0; i < count; i++)
        held[i] = arbitrary;
    held[VARIABLE_X] = held[VARIABLE_T] =
        formula_constant(&system->formulas, other.low + ARBITRARY_PART * (other.high - other.low));
    held[search->variable] = NO_FORMULA;
    formula result = formula_replace(&system->formulas, root, held, count);
    arena_release(&system->arena, held);
    return result;
}

// The parts that depend on the variable alone have features that stay in place. Those of the whole
// formula may move with the other variables, so its discontinuities do not count.
static void search_along(struct feature_search search, int variable, struct bounds range) {
    struct forest *forest = &search.system->formulas;
    formula root = search.found.quantity->formula;
    int variables = formula_variables(forest, root);
    if (!(variables & 1 << variable))
        return;
    search.variable = variable;
    search.range = range;
    search.notes_discontinuities = true;
    formula_abstract(forest, root, 1 << variable, search_part, &search);
    search.notes_discontinuities = false;
    search.parts = 0;
    formula whole = variables != 1 << variable ? hold_others(&search, root) : NO_FORMULA;
    if (whole && formula_variables(forest, whole))
        search_part(&search, whole);
}

static void search_time(struct feature_search search, const struct quantity *quantity,
                        const struct boundary_condition *end) {
    search.found = (struct feature){.quantity = quantity, .end = end};
    search_along(search, VARIABLE_T, search.system->time);
}

static void search_material(struct feature_search search, const struct layer *layer,
                            const struct material *material) {
    const struct system *system = search.system;
    const struct key_list list = material_formulas(material);
    const struct quantity *const *keys = list.keys;
    for (size_t i = 0; keys[i]; i++) {
        bool is_in_start = keys[i] == &material->initial;
        search.found =
            (struct feature){keys[i], layer, .is_in_start = is_in_start,
                             .is_integrated = is_in_start ? system->averages_start
                                                          : keys[i] == &material->source &&
                                                                !system->model->coupling};
        search_along(search, VARIABLE_X,
                     (struct bounds){layer->left, layer->left + layer->thickness});
        search_time(search, keys[i], NULL);
    }
}

bool features_find(struct system *system, const struct model *model, struct features *features) {
    *features = (struct features){.count = 0};
    struct feature_search search = {system, model, .features = features};
    for (int f = 0; f < model->field_count; f++) {
        for (int i = 0; i < system->mesh.layer_count; i++)
            search_material(search, &system->mesh.layers[i], &system->mesh.layers[i].materials[f]);
        for (int side = LEFT; side <= RIGHT; side++) {
            const struct boundary_condition *end = &system->conditions[2 * f + side];
            const struct quantity *keys[] = {&end->value,   &end->flux, &end->h,
                                             &end->ambient, &end->held, NULL};
            for (size_t i = 0; keys[i]; i++)
                search_time(search, keys[i], end);
        }
    }
    for (int k = 0; k < model->state_count; k++)
        search_time(search, &system->states[k].rate, NULL);
    return !failed(system->arena.error);
}

// [fit] and [fit.NAME]: what is to be found.
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/config.h"

const struct entry *first_entry(const struct section *section) {
    const struct entry *entry = section->entries;
    while (entry && !entry->value)
        entry = entry->next;
    return entry;
}

// Parameters and results have NAME and NAME_error there, and curves and data sets a group. The
// `asker` is the kind of section that the name comes from.
bool fit_has_name(const struct reader *reader, const char *name, enum section_kind asker) {
    static const enum section_kind SCALARS[] = {SECTION_FIT, SECTION_RESULTS};
    static const enum section_kind GROUPS[] = {SECTION_CURVE, SECTION_DATA};
    size_t length = strlen(name);
    size_t stem = length > strlen("_error") ? length - strlen("_error") : 0;
    const char *of_error =
        strcmp(name + stem, "_error") == 0 ? arena_copy(reader->arena, name, stem) : NULL;
    bool has = strcmp(name, "covariance") == 0 || strcmp(name, "parameter") == 0;
    for (int i = 0; i < 2; i++)
        has |= (of_error && section_find(unlabelled(reader, SCALARS[i]), of_error)) ||
               (SCALARS[i] != asker && section_find(unlabelled(reader, SCALARS[i]), name)) ||
               (GROUPS[i] != asker && document_section(reader->document, GROUPS[i], name, NULL));
    return has;
}

static bool check_name(struct reader *reader, const struct entry *entry) {
    const char *name = entry->name;
    const char *taken = name_taken(reader, name);
    const struct entry *fixed = section_find(unlabelled(reader, SECTION_PARAMETERS), name);
    if (!taken && section_find(unlabelled(reader, SECTION_SERIES), name))
        taken = "series";
    if (fit_has_name(reader, name, SECTION_FIT))
        taken = "part of the group /fit";
    if (taken)
        return refuse_entry(reader, entry, "'%s' already names a %s. Rename the parameter", name,
                            taken);
    return !fixed || fixed->source != FROM_OVERRIDE || entry->source == FROM_OVERRIDE ||
           refuse_entry(reader, fixed,
                        "[fit] replaces this value. Override fit.%s, or fix the parameter by "
                        "adding 'fit.%s='",
                        name, name);
}

static const double *read_numbers(struct reader *reader, struct entry *entry, const char *text,
                                  int64_t *count) {
    const double *numbers = text ? entry_list(reader, entry, text, count) : NULL;
    if (reader_failed(reader) && strstr(reader->error->message, "unknown name"))
        error_append(reader->error,
                     "\nA guess, its bounds and a prior are numbers, and cannot use parameters");
    return reader_failed(reader) ? NULL : numbers;
}

// Returns the text after normal(mean, deviation), or all of it if it has no prior.
static const char *read_prior(struct reader *reader, struct entry *entry, struct fitted *fitted) {
    const char *text = entry->value;
    const char *bracket = text + strlen("normal");
    if (strncasecmp(text, "normal", strlen("normal")) != 0 ||
        bracket[strspn(bracket, " \t")] != '(')
        return text;
    const char *first = strchr(text, '(') + 1;
    const char *end = first;
    for (int depth = 1; *end && (depth += (*end == '(') - (*end == ')')) > 0;)
        end++;
    int64_t count = 0;
    const double *numbers = read_numbers(
        reader, entry, arena_copy(reader->arena, first, (size_t)(end - first)), &count);
    const char *rest = *end ? end + 1 + strspn(end + 1, " \t") : end;
    if (!numbers || count != 2 || !isnormal(numbers[1]) || numbers[1] < 0 || !*end ||
        (*rest && *rest != ',')) {
        refuse_entry(reader, entry,
                     "write normal(mean, deviation), with a deviation above 0. A guess, two bounds "
                     "or all three may follow");
        return NULL;
    }
    fitted->guess = fitted->prior_mean = numbers[0];
    fitted->prior_deviation = numbers[1];
    return rest + (*rest == ',');
}

// With a prior, the guess is its mean unless one is given.
static bool read_guess(struct reader *reader, struct entry *entry, struct fitted *fitted) {
    *fitted = (struct fitted){entry->name, .low = -INFINITY, .high = INFINITY};
    const char *text = check_name(reader, entry) ? read_prior(reader, entry, fitted) : NULL;
    bool has_prior = fitted->prior_deviation > 0;
    int64_t count = 0;
    if (!text || (has_prior && !*text))
        return text != NULL;
    const double *given =
        read_numbers(reader, entry, with_finite_bounds(reader, text, !has_prior), &count);
    if (reader_failed(reader))
        return false;
    if (count < 1 || count > 3 || (count == 2 && !has_prior))
        return refuse_entry(reader, entry, "give a guess, or three numbers: guess, low, high");
    fitted->guess = count == 2 ? fitted->guess : given[0];
    if (count > 1) {
        fitted->low = given[count - 2] > -1e308 ? given[count - 2] : -INFINITY;
        fitted->high = given[count - 1] < 1e308 ? given[count - 1] : INFINITY;
    }
    return (fitted->low < fitted->high && fitted->low <= fitted->guess &&
            fitted->guess <= fitted->high) ||
           refuse_entry(reader, entry,
                        "the guess must lie between the bounds. Write guess, low, high");
}

static bool read_knots(struct reader *reader, struct entry *knots, struct fitted_curve *curve) {
    const struct fit_definition *fit = &reader->model->fit;
    int64_t count = 0;
    int64_t earlier = 0;
    curve->knots = entry_range(reader, knots, &count);
    for (int c = 0; c < fit->curve_count; c++)
        earlier += fit->curves[c].count;
    if (reader_failed(reader))
        return false;
    if (count < 2 || earlier + count > MAX_KNOTS)
        return refuse_entry(reader, knots, "a curve needs two knots, and all together may have %d",
                            MAX_KNOTS);
    for (int64_t k = 1; k < count; k++)
        if (!(curve->knots[k] > curve->knots[k - 1]))
            return refuse_entry(reader, knots, "%g follows %g. List the knots in increasing order",
                                curve->knots[k], curve->knots[k - 1]);
    curve->count = (int)count;
    return true;
}

// Its table has the guesses.
static bool read_curve(struct reader *reader, struct section *section, struct fitted_curve *curve) {
    struct forest *formulas = &reader->model->formulas;
    struct entry *knots = section_find(section, "knots");
    struct entry *smoothing = section_find(section, "smoothing");
    struct entry *guess = take_entry(reader, section, "guess");
    if (!knots)
        return refuse(reader->error,
                      "%s: [%s] needs knots, as in 'knots = linspace(0, 10, 41)'. Add them",
                      section->place, section->title);
    if (name_taken(reader, section->label) || fit_has_name(reader, section->label, SECTION_CURVE))
        return refuse(reader->error, "%s: the name of [%s] is taken. Rename it", section->place,
                      section->title);
    *curve = (struct fitted_curve){section->label, .table = formulas->table_count,
                                   .smoothing = entry_number(reader, smoothing)};
    if (curve->smoothing < 0)
        return refuse_entry(reader, smoothing, "this cannot be negative. Give 0 or more");
    int64_t count = 0;
    const double *given = guess && read_knots(reader, knots, curve)
                              ? read_numbers(reader, guess, guess->value, &count)
                              : NULL;
    double *values =
        given ? arena_array(reader->arena, (size_t)curve->count, sizeof *values) : NULL;
    if (!values)
        return false;
    if (count != 1 && count != curve->count)
        return refuse_entry(reader, guess, "give one value, or one for each of the %d knots",
                            curve->count);
    for (int k = 0; k < curve->count; k++)
        values[k] = given[k % count];
    const struct table table = {curve->name, .lookup.rows = curve->count, .date_origin = NAN,
                                .is_fitted = true};
    return forest_add_table(formulas, table, curve->knots, values);
}

bool read_curves(struct reader *reader) {
    struct fit_definition *fit = &reader->model->fit;
    for (struct section *section = reader->document->sections; section; section = section->next) {
        if (section->kind != SECTION_CURVE || !first_entry(section))
            continue;
        if (fit->curve_count == MAX_FITTED_CURVES)
            return refuse(reader->error, "%s: there may be at most %d curves", section->place,
                          MAX_FITTED_CURVES);
        if (!read_curve(reader, section, &fit->curves[fit->curve_count]))
            return false;
        fit->curve_count++;
    }
    return true;
}

static struct fitted *add_fitted(struct reader *reader) {
    struct fit_definition *fit = &reader->model->fit;
    const struct entry *swept = first_entry(unlabelled(reader, SECTION_SWEEP));
    if (swept) {
        refuse_entry(reader, swept, "a config cannot have both [sweep] and [fit]. Remove one");
        return NULL;
    }
    fit->parameters =
        arena_grow(reader->arena, fit->parameters, (size_t)fit->count, sizeof *fit->parameters);
    return fit->parameters ? &fit->parameters[fit->count++] : NULL;
}

static bool add_knots(struct reader *reader, struct fitted_curve *curve) {
    struct forest *formulas = &reader->model->formulas;
    struct table *table = &formulas->tables[curve->table];
    table->first_slot = curve->first = reader->model->fit.count;
    for (int k = 0; k < curve->count; k++) {
        struct fitted *fitted = add_fitted(reader);
        if (!fitted)
            return false;
        *fitted = (struct fitted){
            arena_print(reader->arena, "%s(%s)", curve->name, number_text(curve->knots[k]).text),
            formulas->table_data[table->lookup.offset + curve->count + k], .low = -INFINITY,
            .high = INFINITY};
    }
    return !reader_failed(reader);
}

bool read_fitted(struct reader *reader) {
    struct fit_definition *fit = &reader->model->fit;
    for (struct entry *entry = unlabelled(reader, SECTION_FIT)->entries; entry;
         entry = entry->next) {
        if (!entry->value)
            continue;
        if (fit->count == MAX_NAMED)
            return refuse_entry(reader, entry, "at most %d parameters can be fitted", MAX_NAMED);
        struct fitted *fitted = add_fitted(reader);
        if (!fitted || !read_guess(reader, entry, fitted))
            return false;
    }
    fit->named_count = fit->count;
    for (int c = 0; c < fit->curve_count; c++)
        if (!add_knots(reader, &fit->curves[c]))
            return false;
    for (const struct entry *entry = unlabelled(reader, SECTION_RESULTS)->entries; entry;
         entry = entry->next)
        if (fit->count > 0 && entry->value && fit_has_name(reader, entry->name, SECTION_RESULTS))
            return refuse_entry(reader, entry,
                                "'%s' already names a part of the group /fit. Rename the result",
                                entry->name);
    return true;
}

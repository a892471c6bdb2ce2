#include "config/values.h"

#include <ctype.h>

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/text.h"
#include "formula/hints.h"

static struct scope open_scope(struct reader *reader, int variables, bool for_options) {
    reader->swept = NULL;
    return (struct scope){reader->model->parameters,
                          reader->model->parameter_names,
                          variables,
                          for_options,
                          &reader->swept,
                          &reader->model->symbols};
}

static bool is_condition_key(const struct key *key) {
    return key == key_find(SECTION_EVENTS, "") || key == key_find(SECTION_STAGES, "") ||
           key == key_find(SECTION_LEFT, "held");
}

static void refuse_varying(struct reader *reader, const struct entry *entry) {
    if (names_find(&reader->model->parameter_names, reader->swept) >=
        reader->model->fit.count + reader->model->sweep.count)
        refuse_entry(reader, entry,
                     "this depends on '%s', which output.derivatives or a data set varies. Of the "
                     "keys that say "
                     "how to run, only time.end and time.period may. Write its value here",
                     reader->swept);
    else if (reader->model->fit.count > 0)
        refuse_entry(reader, entry,
                     "this depends on the fitted parameter '%s'. Of the keys that say how to run, "
                     "only time.end and time.period may. Use a parameter that is not fitted",
                     reader->swept);
    else
        refuse_entry(
            reader, entry,
            "this depends on the swept parameter '%s', but must be the same for all "
            "members. Of the keys that say how to run, only time.end and time.period may be swept",
            reader->swept);
}

static struct quantity checked_quantity(struct reader *reader, const struct entry *entry,
                                        const struct forest *forest, formula root,
                                        const struct error *syntax) {
    struct quantity quantity = {root, reader->swept != NULL, formula_value(forest, root),
                                entry->origin, entry->value};
    if (failed(syntax))
        refuse_entry(reader, entry, "%s", syntax->message);
    else if (is_condition_key(entry->key) && formula_is_event(forest, root))
        refuse_entry(reader, entry, "%s", EVENT_IS_NO_CONDITION);
    else if (reader->swept && forest == &reader->scratch)
        refuse_varying(reader, entry);
    else if (!reader->swept && !formula_variables(forest, root))
        quantity_is_finite(&quantity, reader->error);
    return quantity;
}

struct entry *take_entry(struct reader *reader, struct section *section, const char *name) {
    struct entry *entry = section_find(section, name);
    const char *fallback = key_find(section->kind, name)->fallback;
    if (!entry && fallback)
        entry = section_set(reader->document, section, name, fallback);
    if (entry)
        entry->used = true;
    return entry;
}

bool exclude(struct reader *reader, const struct entry *entry, const struct entry *other) {
    return !entry || !other ||
           refuse_entry(reader, entry, "this contradicts %s. Remove one of them", other->origin);
}

static struct quantity parse_entry(struct reader *reader, struct entry *entry,
                                   struct forest *forest) {
    if (!entry || reader_failed(reader))
        return (struct quantity){NO_FORMULA, .value = NAN};
    entry->used = true;
    struct error syntax = {0};
    int measures = reader->model->symbols.measure_count;
    formula root = formula_parse(
        forest, open_scope(reader, key_variables(entry->key), forest == &reader->scratch),
        entry->value, &syntax);
    if (reader->model->symbols.measure_count > measures)
        note_coupling(reader, entry->origin);
    return checked_quantity(reader, entry, forest, root, &syntax);
}

struct quantity entry_quantity(struct reader *reader, struct entry *entry) {
    return parse_entry(reader, entry, &reader->model->formulas);
}

struct quantity entry_common(struct reader *reader, struct entry *entry) {
    struct quantity quantity = entry_quantity(reader, entry);
    if (quantity.swept)
        refuse_varying(reader, entry);
    return quantity;
}

void entry_pair(struct reader *reader, struct entry *entry, struct quantity pair[2]) {
    struct forest *forest = &reader->model->formulas;
    struct error syntax = {0};
    const char *text = entry->value;
    int count = 0;
    entry->used = true;
    for (; count < 2 && *text && !reader_failed(reader); count++) {
        formula item = formula_parse_item(
            forest, open_scope(reader, key_variables(entry->key), false), &text, &syntax);
        pair[count] = checked_quantity(reader, entry, forest, item, &syntax);
    }
    if (count < 2 || *text)
        refuse_entry(reader, entry, "give two values, with a comma between them");
}

double entry_number(struct reader *reader, struct entry *entry) {
    return parse_entry(reader, entry, &reader->scratch).value;
}

double entry_positive(struct reader *reader, struct entry *entry) {
    struct quantity quantity = parse_entry(reader, entry, &reader->scratch);
    quantity_is_positive(&quantity, reader->error);
    return quantity.value;
}

int64_t entry_count(struct reader *reader, struct entry *entry, int64_t smallest) {
    struct quantity quantity = parse_entry(reader, entry, &reader->scratch);
    return entry && !quantity.formula ? smallest
                                      : quantity_count(&quantity, smallest, reader->error);
}

int entry_choice(struct reader *reader, struct entry *entry, const char *const *choices) {
    if (!entry)
        return 0;
    entry->used = true;
    char list[128] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(entry->value, choices[i]) == 0)
            return i;
        const char *separator = choices[i + 1] ? ", " : " or ";
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? separator : "",
                 choices[i]);
    }
    refuse_entry(reader, entry, "choose %s", list);
    return 0;
}

bool entry_flag(struct reader *reader, struct entry *entry) {
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    return entry_choice(reader, entry, WORDS) % 2;
}

int entry_precision(struct reader *reader, struct entry *entry) {
    static const char *const WORDS[] = {"double", "single", NULL};
    return entry_choice(reader, entry, WORDS) ? sizeof(float) : sizeof(double);
}

double entry_bytes(struct reader *reader, struct entry *entry) {
    static const char PREFIXES[] = "KMGT";
    entry->used = true;
    size_t length = strlen(entry->value);
    double unit = 1;
    for (int power = 0; PREFIXES[power] && unit == 1; power++) {
        const char spellings[][4] = {
            {PREFIXES[power], 'i', 'B'}, {PREFIXES[power], 'B'}, {PREFIXES[power]}};
        for (int i = 0; i < 3 && unit == 1; i++) {
            size_t size = strlen(spellings[i]);
            if (length > size && strcasecmp(entry->value + length - size, spellings[i]) == 0) {
                unit = pow(1024, power + 1);
                length -= size;
            }
        }
    }
    struct entry amount = *entry;
    amount.value = arena_copy(reader->arena, entry->value, length);
    return amount.value ? unit * entry_positive(reader, &amount) : 0;
}

// "1,2,5" is three values, but "0,5, 1,5" was hardly meant as four, and "0,5" may be meant as one.
static void check_commas(struct reader *reader, const struct entry *entry, const char *list) {
    bool between_digits = false;
    for (const char *comma = strchr(list, ','); comma; comma = strchr(comma + 1, ','))
        between_digits |=
            comma > list && isdigit((unsigned char)comma[-1]) && isdigit((unsigned char)comma[1]);
    if (!between_digits || strpbrk(entry->value, "(."))
        return;
    if (strstr(list, ", "))
        refuse_entry(reader, entry,
                     "a comma inside a number is ambiguous. Write decimals with a point, and a "
                     "space after each comma");
    else if (strchr(list, ',') == strrchr(list, ','))
        warn(reader->messenger,
             "%s = %.60s is read as two values. If it is one, write it with a decimal point",
             entry->origin, list);
}

double *entry_list(struct reader *reader, struct entry *entry, const char *text, int64_t *count) {
    struct forest *forest = &reader->scratch;
    struct error syntax = {0};
    double *values = NULL;
    entry->used = true;
    check_commas(reader, entry, text);
    *count = 0;
    while (*text && !reader_failed(reader)) {
        formula item = formula_parse_item(forest, open_scope(reader, 0, true), &text, &syntax);
        values = arena_grow(reader->arena, values, (size_t)*count, sizeof *values);
        double value = checked_quantity(reader, entry, forest, item, &syntax).value;
        if (!reader_failed(reader) && values)
            values[(*count)++] = value;
    }
    return values;
}

const char *with_finite_bounds(struct reader *reader, const char *text, int first_bound) {
    char *rest = arena_copy(reader->arena, text, strlen(text));
    const char *joined = NULL;
    for (int i = 0; rest && !reader_failed(reader); i++) {
        char *item = strsep(&rest, ",");
        const char *word = item + strspn(item, " \t+-");
        bool is_infinite = i >= first_bound && strncasecmp(word, "inf", 3) == 0 &&
                           !word[3 + strspn(word + 3, " \t")];
        joined = arena_print(reader->arena, "%s%s%.*s%s", joined ? joined : "", joined ? "," : "",
                             (int)(word - item), item, is_infinite ? "1e308" : word);
    }
    return joined;
}

const char *entry_path(struct reader *reader, struct entry *entry) {
    entry->used = true;
    if (entry->value[0] == '/')
        return entry->value;
    struct path folder = path_absolute_folder(reader->document->path);
    const char *path = arena_print(
        reader->arena, "%s/%s", reader->document->folder ? reader->document->folder : folder.text,
        entry->value);
    entry->value = path ? path : entry->value;
    return entry->value;
}

bool displace(struct entry *first, struct entry *second, const struct entry *third) {
    if (first->source != FROM_OVERRIDE && second->source != FROM_OVERRIDE &&
        third->source != FROM_OVERRIDE)
        return false;
    struct entry *loser = first->source == FROM_OVERRIDE ? second : first;
    if (loser->source == FROM_OVERRIDE)
        return false;
    loser->value = NULL;
    return true;
}

#include "config/values.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/text.h"

// Members read the document on many threads, after the first reading has marked all that they use.
static void mark_used(struct entry *entry) {
    if (!entry->used)
        entry->used = true;
}

static struct scope open_scope(struct reader *reader, int variables) {
    reader->swept = NULL;
    return (struct scope){reader->scope.parameters, reader->scope.names, variables, &reader->swept};
}

static bool check_parsed(struct reader *reader, const struct entry *entry, formula root,
                         const struct error *syntax) {
    const struct forest *forest = &reader->problem->forest;
    if (failed(syntax))
        return refuse_entry(reader, entry, "%s", syntax->message);
    if (reader->swept && !reader->may_sweep)
        return refuse_entry(
            reader, entry,
            "this depends on the swept parameter '%s', but must be the same for all members, as "
            "the output times are. Use a parameter that is not swept",
            reader->swept);
    return formula_variables(forest, root) || isfinite(formula_value(forest, root)) ||
           (reader->swept && reader->member == NO_MEMBER) ||
           refuse_entry(reader, entry, "this is not finite. Give a finite number");
}

struct entry *take_entry(struct reader *reader, struct section *section, const char *name) {
    struct entry *entry = section_find(section, name);
    const char *fallback = key_find(section->kind, name)->fallback;
    if (!entry && fallback)
        entry = section_set(reader->document, section, name, fallback);
    if (entry)
        mark_used(entry);
    return entry;
}

bool refuse_entry(struct reader *reader, const struct entry *entry, const char *format, ...) {
    char reason[sizeof reader->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return refuse(reader->error, "%s = %.60s%s: %s", entry->origin, entry->value,
                  strlen(entry->value) > 60 ? "..." : "", reason);
}

bool exclude(struct reader *reader, const struct entry *entry, const struct entry *other) {
    return !entry || !other ||
           refuse_entry(reader, entry, "this contradicts %s. Remove one of them", other->origin);
}

struct quantity entry_quantity(struct reader *reader, struct entry *entry) {
    if (!entry || reader_failed(reader))
        return (struct quantity){NO_FORMULA, NULL};
    mark_used(entry);
    struct error syntax = {0};
    formula root = formula_parse(&reader->problem->forest,
                                 open_scope(reader, entry->key->variables), entry->value, &syntax);
    check_parsed(reader, entry, root, &syntax);
    return (struct quantity){root, entry->origin};
}

double entry_number(struct reader *reader, struct entry *entry) {
    return formula_value(&reader->problem->forest, entry_quantity(reader, entry).formula);
}

double entry_positive(struct reader *reader, struct entry *entry) {
    double value = entry_number(reader, entry);
    if (entry && !(value > 0))
        refuse_entry(reader, entry, "give a number above 0");
    return value;
}

int64_t entry_count(struct reader *reader, struct entry *entry, int64_t smallest) {
    double value = entry_number(reader, entry);
    if (!entry)
        return 0;
    double whole = round(value);
    if (whole > LARGEST_COUNT)
        refuse_entry(reader, entry, "this is too large. A count may be at most 2^53");
    else if (!(whole >= (double)smallest) || fabs(value - whole) > fmin(1e-3, 1e-13 * whole))
        refuse_entry(reader, entry, "give a whole number, %lld or more", (long long)smallest);
    return reader_failed(reader) ? smallest : (int64_t)whole;
}

int entry_choice(struct reader *reader, struct entry *entry, const char *const *choices) {
    if (!entry)
        return 0;
    mark_used(entry);
    char list[128] = "";
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(entry->value, choices[i]) == 0)
            return i;
        const char *joint = choices[i + 1] ? ", " : " or ";
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s", i ? joint : "",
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
    mark_used(entry);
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
    amount.value = arena_copy(reader->document->arena, entry->value, length);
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
        warn(reader->problem->messenger,
             "%s = %.60s is read as two values. If it is one, write it with a decimal point",
             entry->origin, list);
}

double *entry_list(struct reader *reader, struct entry *entry, const char *text, int64_t *count) {
    struct forest *forest = &reader->problem->forest;
    struct error syntax = {0};
    double *values = NULL;
    mark_used(entry);
    check_commas(reader, entry, text);
    *count = 0;
    while (*text && !reader_failed(reader)) {
        formula item = formula_parse_item(forest, open_scope(reader, 0), &text, &syntax);
        values = arena_grow(reader->document->arena, values, (size_t)*count, sizeof *values);
        if (check_parsed(reader, entry, item, &syntax) && values)
            values[(*count)++] = formula_value(forest, item);
    }
    return values;
}

const char *entry_path(struct reader *reader, struct entry *entry) {
    mark_used(entry);
    if (entry->value[0] == '/')
        return entry->value;
    struct path folder = path_folder(reader->document->path);
    struct path absolute;
    const char *path = arena_print(
        reader->document->arena, "%s/%s",
        realpath(folder.text, absolute.text) ? absolute.text : folder.text, entry->value);
    entry->value = path ? path : entry->value;
    return entry->value;
}

bool displace(struct entry *first, struct entry *second, const struct entry *third) {
    if (first->provenance != FROM_OVERRIDE && second->provenance != FROM_OVERRIDE &&
        third->provenance != FROM_OVERRIDE)
        return false;
    struct entry *loser = first->provenance == FROM_OVERRIDE ? second : first;
    if (loser->provenance == FROM_OVERRIDE)
        return false;
    loser->value = NULL;
    return true;
}

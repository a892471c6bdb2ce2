#include "config/document.h"

#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/text.h"
#include "config/decode.h"
#include "config/synonyms.h"

static bool make_room(struct document *document, const char *place) {
    return ++document->size <= MAX_ENTRIES ||
           refuse(document->arena->error, "%s: a config may have at most %d keys. Use tables",
                  place, MAX_ENTRIES);
}

struct title {
    char text[2 * LONGEST_LABEL + 32];
};

static struct title title_of(enum section_kind kind, const char *label, const char *field) {
    struct title title;
    snprintf(title.text, sizeof title.text, "%s%s%s%s%s%s", SECTION_NAMES[kind], label ? "." : "",
             label ? label : "", section_suffix(kind), field ? "." : "", field ? field : "");
    return title;
}

struct section *document_section(const struct document *document, enum section_kind kind,
                                 const char *label, const char *field) {
    field = field && strcmp(field, "u") != 0 ? field : NULL;
    int number = names_find(&document->titles, title_of(kind, label, field).text);
    return number == NO_NAME ? NULL : document->by_title[number];
}

const struct given_array *document_given(const struct document *document, enum given_kind kind,
                                         const char *name) {
    const struct given_array *given = document->given;
    while (given && (given->kind != kind || strcmp(given->name, name) != 0))
        given = given->earlier;
    return given;
}

// Sections are kept in the order of their kinds.
static struct section *add_section(struct document *document, const char *place,
                                   enum section_kind kind, const char *label, const char *field) {
    struct section *section = arena_array(document->arena, 1, sizeof *section);
    const char *title = arena_print(document->arena, "%s", title_of(kind, label, field).text);
    document->by_title = arena_grow(document->arena, document->by_title, document->titles.count,
                                    sizeof(struct section *));
    if (!section || !title || !document->by_title)
        return NULL;
    struct section **link = &document->sections;
    for (enum section_kind earlier = 0; earlier <= kind; earlier++)
        link = document->last[earlier] ? &document->last[earlier]->next : link;
    *section = (struct section){kind, label, field, title, place, .next = *link};
    *link = document->last[kind] = document->by_title[document->titles.count] = section;
    return names_add(&document->titles, title, document->arena) ? section : NULL;
}

static bool check_name(struct document *document, const char *place, const char *name) {
    return (is_name(name) && strlen(name) <= LONGEST_LABEL) ||
           refuse(document->arena->error,
                  "%s: '%.40s' cannot be a name. Use up to %d letters, digits and underscores, not "
                  "starting with a digit",
                  place, name, LONGEST_LABEL);
}

static bool refuse_section(struct document *document, const char *place, const char *name) {
    struct guess guess = {.word = name};
    for (enum section_kind kind = 0; kind < SECTION_COUNT; kind++)
        guess_offer(&guess, SECTION_NAMES[kind]);
    if (guess.best)
        return refuse(document->arena->error, "%s: unknown section [%.40s]. Did you mean [%s]?",
                      place, name, guess.best);
    return refuse(document->arena->error,
                  "%s: unknown section [%.40s]. 'diff1d run --help' lists the sections", place,
                  name);
}

static bool declare(struct document *document, const char *name) {
    return !name || names_find(&document->declared, name) != NO_NAME ||
           names_add(&document->declared, name, document->arena);
}

static struct section *named_section(struct document *document, const char *place,
                                     enum section_kind kind, const char *label, const char *field,
                                     bool declares) {
    if ((label && !check_name(document, place, label)) ||
        (field && !check_name(document, place, field)))
        return NULL;
    struct section *section = document_section(document, kind, label, field);
    if (section && declares && label && !field) {
        (void)refuse(document->arena->error, "%s: [%s] is repeated. Give each its own name", place,
                     section->title);
        return NULL;
    }
    if (section)
        return section;
    field = field && strcmp(field, "u") != 0 ? field : NULL;
    return make_room(document, place) && declare(document, kind == SECTION_STATE ? label : field)
               ? add_section(document, place, kind, label, field)
               : NULL;
}

static struct section *open_section(struct document *document, const char *place, char *title,
                                    bool declares) {
    char *rest = title;
    const char *name = trim(strsep(&rest, "."));
    enum section_kind kind = 0;
    while (kind < SECTION_COUNT && strcasecmp(name, SECTION_NAMES[kind]) != 0)
        kind++;
    if (kind == SECTION_COUNT) {
        refuse_section(document, place, name);
        return NULL;
    }
    char *suffix = rest && kind == SECTION_DATA ? strchr(rest, '.') : NULL;
    if (suffix && strcasecmp(trim(suffix + 1), section_suffix(SECTION_CONDITIONS) + 1) == 0) {
        kind = SECTION_CONDITIONS;
        *suffix = '\0';
    }
    kind = kind == SECTION_FIT && rest ? SECTION_CURVE : kind;
    bool is_labelled = section_is_labelled(kind);
    if (is_labelled ? !rest : rest && !section_takes_field(kind)) {
        (void)refuse(document->arena->error, "%s: write this section as [%s%s]", place,
                     SECTION_NAMES[kind], is_labelled ? ".NAME" : "");
        return NULL;
    }
    const char *label =
        is_labelled ? trim(strsep(&rest, section_takes_field(kind) ? "." : "")) : NULL;
    return named_section(document, place, kind, label, rest ? trim(rest) : NULL, declares);
}

// The name of one of diff1d's own keys must be spelt as in their table.
static struct entry *find_entry(const struct section *section, const char *name) {
    int number = names_find(&section->names, name);
    return number == NO_NAME ? NULL : section->in_order[number];
}

static struct entry *add_entry(struct document *document, struct section *section,
                               const char *name) {
    size_t count = section->names.count;
    struct entry *entry = arena_array(document->arena, 1, sizeof *entry);
    struct entry **in_order =
        arena_grow(document->arena, section->in_order, count, sizeof(struct entry *));
    if (!entry || !in_order || !names_add(&section->names, name, document->arena))
        return NULL;
    section->in_order = in_order;
    *(count ? &in_order[count - 1]->next : &section->entries) = in_order[count] = entry;
    return entry;
}

struct entry *section_find(const struct section *section, const char *name) {
    struct entry *entry = section ? find_entry(section, name) : NULL;
    return entry && entry->value ? entry : NULL;
}

static bool has_field_keys(const struct section *section) {
    return section && (section->kind == SECTION_INITIAL || section->kind == SECTION_UNITS);
}

static bool refuse_key(struct document *document, const struct section *section, const char *place,
                       const char *name) {
    struct error *error = document->arena->error;
    const char *guess = key_guess(section->kind, name);
    (void)refuse(error, "%s: unknown key '%.40s' in [%s]. ", place, name, section->title);
    const char *advice = synonym_advice(section->kind, name);
    if (advice)
        error_append(error, "%s", advice);
    else if (key_home(name))
        error_append(error, "It belongs in [%s]", key_home(name));
    else if (guess)
        error_append(error, "Did you mean '%s'?", guess);
    else
        error_append(error, "'diff1d run --help' lists the keys");
    if (has_field_keys(section))
        error_append(error, "%s If it is a field, declare it with [material.%.40s]",
                     advice || (guess && !key_home(name)) ? "" : ".", name);
    if (section->kind == SECTION_UNITS)
        error_append(error, ". To label a flux or a total, give it a name in [series]");
    return false;
}

static struct entry *put(struct document *document, struct section *section, const char *place,
                         const char *name, const char *value, enum entry_source source) {
    bool is_field = has_field_keys(section) && names_find(&document->declared, name) != NO_NAME;
    const struct key *key = key_find(section->kind, is_field ? "u" : name);
    if (!key)
        (void)refuse_key(document, section, place, name);
    if (!key || !(key->name || check_name(document, place, name)))
        return NULL;
    name = key->name && !is_field ? key->name : name;
    if ((section->kind == SECTION_SERIES || section->kind == SECTION_RESULTS) &&
        !declare(document, name))
        return NULL;
    struct entry *entry = find_entry(section, name);
    if (entry && source == FROM_FILE) {
        (void)refuse(document->arena->error, "%s: '%s' is repeated, after %s. Remove one", place,
                     name, entry->origin);
        return NULL;
    }
    const char *origin = arena_print(document->arena, "%s: %s.%s", place, section->title, name);
    if (!entry && origin && (source == FROM_DEFAULT || make_room(document, place)))
        entry = add_entry(document, section, name);
    if (!entry || !origin)
        return NULL;
    *entry = (struct entry){key, name, value, origin, source, false, entry->next};
    return entry;
}

const struct entry *section_input_file(const struct section *section) {
    const struct entry *file = section_find(section, "file");
    return file && file->key->name && section->kind != SECTION_OUTPUT ? file : NULL;
}

const struct section *document_reader_of(const struct document *document, const char *path) {
    for (const struct section *section = document->sections; section; section = section->next) {
        const struct entry *file = section_input_file(section);
        if (file && paths_same_file(path, file->value))
            return section;
    }
    return NULL;
}

struct entry *section_set(struct document *document, struct section *section, const char *name,
                          const char *value) {
    return put(document, section, document->path, name, value, FROM_DEFAULT);
}

bool document_resolve(struct document *document, struct section *section, const char *name,
                      const char *value) {
    struct entry *entry = section_set(document, section, name,
                                      value ? arena_print(document->arena, "%s", value) : NULL);
    if (entry)
        entry->used = true;
    return !failed(document->arena->error);
}

// Quotes around the whole value protect # and ; within it. So do those around an item of some
// lists.
static char *clean_value(char *text, bool has_comments, bool has_quoted_items) {
    text = trim(text);
    char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    const char *after = closing ? closing + 1 + strspn(closing + 1, " \t") : "x";
    if (!*after || (has_comments && (*after == '#' || *after == ';'))) {
        *closing = '\0';
        return text + 1;
    }
    char *end = text + strcspn(text, has_quoted_items ? "#;\"" : "#;");
    while (*end == '"') {
        char *last = strchr(end + 1, '"');
        end = last ? last + 1 : end + 1;
        end += strcspn(end, "#;\"");
    }
    if (has_comments)
        *end = '\0';
    return trim(text);
}

static bool parse_header(struct document *document, struct section **section, const char *place,
                         char *line) {
    line[strcspn(line, "#;")] = '\0';
    char *closing = strchr(trim(line), ']');
    if (!closing || closing[1])
        return refuse(document->arena->error, "%s: write a section as [name], alone on its line",
                      place);
    *closing = '\0';
    *section = open_section(document, place, line + 1, true);
    return *section != NULL;
}

// In "1; 2; 5" all but the first value would be taken for a comment.
static bool is_cut_list(const struct section *section, const char *name, const char *value) {
    const struct key *key = section ? key_find(section->kind, name) : NULL;
    const char *rest = value + strcspn(value, "#;");
    bool is_list =
        key && (key->name ? is_one_of(key->name, "times knots guess scale range")
                          : section->kind == SECTION_SWEEP || section->kind == SECTION_FIT);
    return is_list && *rest == ';' && strcspn(rest, "0123456789") < strcspn(rest, "#") &&
           strspn(rest, "0123456789+-eE.,; \t") == strcspn(rest, "#");
}

static bool parse_line(struct document *document, struct section **section, int number,
                       char *line) {
    struct error *error = document->arena->error;
    if (!*line || *line == '#' || *line == ';')
        return true;
    const char *place = arena_print(document->arena, "%s:%d", document->path, number);
    if (!place)
        return false;
    if (*line == '[')
        return parse_header(document, section, place, line);
    char *equals = line + strcspn(line, "=#;");
    if (*equals != '=')
        return refuse(error, "%s: cannot read '%.40s'. Write 'key = value', on one line", place,
                      line);
    *equals = '\0';
    const char *name = trim(line);
    if (is_cut_list(*section, name, equals + 1))
        return refuse(error,
                      "%s: ';' starts a comment here. Part a list with commas and write decimals "
                      "with a point, or start the comment with #",
                      place);
    const char *value = clean_value(
        equals + 1, true, strcasecmp(name, "columns") == 0 || strcasecmp(name, "missing") == 0);
    if (!*section)
        return refuse(error,
                      "%s: '%.40s' comes before any section. Put a line such as [%s] above it",
                      place, name, key_home(name) ? key_home(name) : "grid");
    if (!put(document, *section, place, name, value, FROM_FILE))
        return false;
    return *value ||
           refuse(error, "%s: '%s' has no value. Give one, or remove the line", place, name);
}

// The keys of [initial] and [units] are read last, when all the fields have been declared.
bool document_parse(struct document *document, const char *path, char *text, struct arena *arena) {
    *document = (struct document){.arena = arena, .path = path};
    for (enum section_kind kind = 0; kind < SECTION_COUNT; kind++)
        if (!section_is_labelled(kind))
            document->unlabelled[kind] = add_section(document, path, kind, NULL, NULL);
    struct line {
        struct section *section;
        int number;
        char *text;
    } line = {NULL, 0, NULL}, *postponed = NULL;
    size_t count = 0;
    while (!failed(arena->error) && (line.text = next_line(&text))) {
        line.number++;
        line.text = trim(line.text);
        if (!has_field_keys(line.section) || strchr("[#;", *line.text)) {
            parse_line(document, &line.section, line.number, line.text);
        } else if (count <= MAX_ENTRIES) {
            postponed = arena_grow(arena, postponed, count, sizeof line);
            if (!postponed)
                return false;
            postponed[count++] = line;
        }
    }
    for (size_t i = 0; i < count && !failed(arena->error); i++)
        parse_line(document, &postponed[i].section, postponed[i].number, postponed[i].text);
    return !failed(arena->error);
}

bool document_override(struct document *document, const char *assignment) {
    char *value = arena_copy(document->arena, assignment, strlen(assignment));
    if (!value)
        return false;
    char *title = strsep(&value, "=");
    char *dot = strrchr(title, '.');
    if (!value || !dot || strpbrk(value, "\r\n"))
        return refuse(document->arena->error,
                      "cannot read the override '%.60s'. Write section.key=value, as in "
                      "time.dt=0.1, or parameters.D=2 for a parameter",
                      assignment);
    *dot = '\0';
    struct section *section = open_section(document, "override", title, false);
    if (strcasecmp(trim(dot + 1), "file") != 0) // A path's bytes are not text.
        value = decode_bytes(value, strlen(value), "an override", document->arena);
    if (!value)
        return false;
    value = clean_value(value, false, false);
    return section &&
           put(document, section, "override", trim(dot + 1), *value ? value : NULL, FROM_OVERRIDE);
}

static void print_entry(const struct entry *entry, FILE *stream) {
    const char *quote = "";
    if (strpbrk(entry->value, "#;"))
        quote = strchr(entry->value, '"') ? "'" : "\"";
    fprintf(stream, "%s = %s%s%s\n", entry->name, quote, entry->value, quote);
}

char *document_text(const struct document *document) {
    struct text text;
    if (!text_open(&text, document->arena->error))
        return NULL;
    for (const struct section *section = document->sections; section; section = section->next) {
        bool is_shown = section->kind == SECTION_MATERIAL && section->field; // It declares one.
        for (const struct entry *entry = section->entries; entry; entry = entry->next)
            is_shown |= entry->value && entry->used;
        if (is_shown)
            fprintf(text.stream, "%s[%s]\n", ftell(text.stream) ? "\n" : "", section->title);
        for (const struct entry *entry = section->entries; entry; entry = entry->next)
            if (entry->value && entry->used)
                print_entry(entry, text.stream);
    }
    return text_close(&text, document->arena);
}

#include "config/document.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/decode.h"

static bool make_room(struct document *document, const char *place) {
    return ++document->size <= MAX_ENTRIES ||
           refuse(document->arena->error, "%s: a config may have at most %d keys. Use tables",
                  place, MAX_ENTRIES);
}

static const char *title_of(struct document *document, enum section_kind kind, const char *label) {
    return label ? arena_print(document->arena, "%s.%s", SECTION_NAMES[kind], label)
                 : SECTION_NAMES[kind];
}

// Sections are kept in the order of their kinds.
static struct section *add_section(struct document *document, enum section_kind kind,
                                   const char *label) {
    struct section *section = arena_array(document->arena, 1, sizeof *section);
    const char *title = title_of(document, kind, label);
    document->by_title = arena_grow(document->arena, document->by_title, document->titles.count,
                                    sizeof(struct section *));
    if (!section || !title || !document->by_title)
        return NULL;
    struct section **link = &document->sections;
    for (enum section_kind earlier = 0; earlier <= kind; earlier++)
        link = document->last[earlier] ? &document->last[earlier]->next : link;
    *section = (struct section){.kind = kind, .label = label, .title = title, .next = *link};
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

static struct section *labelled_section(struct document *document, const char *place,
                                        enum section_kind kind, const char *label, bool declares) {
    const char *title = title_of(document, kind, label);
    int number = title ? names_find(&document->titles, title) : NO_NAME;
    if (number == NO_NAME)
        return check_name(document, place, label) && make_room(document, place)
                   ? add_section(document, kind, label)
                   : NULL;
    if (!declares)
        return document->by_title[number];
    (void)refuse(document->arena->error, "%s: [%s] is repeated. Give each its own name", place,
                 title);
    return NULL;
}

static struct section *open_section(struct document *document, const char *place, char *title,
                                    bool declares) {
    char *label = title;
    const char *name = trim(strsep(&label, "."));
    enum section_kind kind = 0;
    while (kind < SECTION_COUNT && strcasecmp(name, SECTION_NAMES[kind]) != 0)
        kind++;
    if (kind == SECTION_COUNT)
        refuse_section(document, place, name);
    else if (section_is_labelled(kind) != (label != NULL))
        (void)refuse(document->arena->error, "%s: write this section as [%s%s]", place,
                     SECTION_NAMES[kind], label ? "" : ".NAME");
    else
        return label ? labelled_section(document, place, kind, trim(label), declares)
                     : document->unlabelled[kind];
    return NULL;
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
    struct entry *entry = find_entry(section, name);
    return entry && entry->value ? entry : NULL;
}

static bool refuse_key(struct document *document, const struct section *section, const char *place,
                       const char *name) {
    struct error *error = document->arena->error;
    const char *guess = key_guess(section->kind, name);
    if (key_home(name))
        return refuse(error, "%s: unknown key '%s' in [%s]. It belongs in [%s]", place, name,
                      section->title, key_home(name));
    if (guess)
        return refuse(error, "%s: unknown key '%.40s' in [%s]. Did you mean '%s'?", place, name,
                      section->title, guess);
    return refuse(error, "%s: unknown key '%.40s' in [%s]. 'diff1d run --help' lists the keys",
                  place, name, section->title);
}

static struct entry *put(struct document *document, struct section *section, const char *place,
                         const char *name, const char *value, enum entry_source source) {
    const struct key *key = key_find(section->kind, name);
    if (!(key || refuse_key(document, section, place, name)) ||
        !(key->name || check_name(document, place, name)))
        return NULL;
    name = key->name ? key->name : name;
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

struct entry *section_set(struct document *document, struct section *section, const char *name,
                          const char *value) {
    return put(document, section, document->path, name, value, FROM_DEFAULT);
}

// Quotes around the whole value protect # and ; within it.
static char *clean_value(char *text, bool has_comments) {
    text = trim(text);
    char *closing = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    const char *after = closing ? closing + 1 + strspn(closing + 1, " \t") : "x";
    if (!*after || (has_comments && (*after == '#' || *after == ';'))) {
        *closing = '\0';
        return text + 1;
    }
    if (has_comments)
        text[strcspn(text, "#;")] = '\0';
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
        key && (key->name ? strcmp(key->name, "times") == 0 : section->kind == SECTION_SWEEP);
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
    const char *value = clean_value(equals + 1, true);
    if (!*section)
        return refuse(error,
                      "%s: '%.40s' comes before any section. Put a line such as [%s] above it",
                      place, name, key_home(name) ? key_home(name) : "grid");
    if (!put(document, *section, place, name, value, FROM_FILE))
        return false;
    return *value ||
           refuse(error, "%s: '%s' has no value. Give one, or remove the line", place, name);
}

bool document_parse(struct document *document, const char *path, char *text, struct arena *arena) {
    *document = (struct document){.arena = arena, .path = path};
    for (enum section_kind kind = 0; kind < SECTION_COUNT; kind++)
        if (!section_is_labelled(kind))
            document->unlabelled[kind] = add_section(document, kind, NULL);
    struct section *section = NULL;
    int number = 1;
    for (char *line = next_line(&text); line && !failed(arena->error); line = next_line(&text))
        parse_line(document, &section, number++, trim(line));
    return !failed(arena->error);
}

bool document_override(struct document *document, const char *assignment) {
    char *value = arena_copy(document->arena, assignment, strlen(assignment));
    if (!value)
        return false;
    char *title = strsep(&value, "=");
    char *dot = strrchr(title, '.');
    if (!value || !dot || strpbrk(value, "\r\n"))
        return refuse(
            document->arena->error,
            "cannot read the override '%.60s'. Write section.key=value, as in time.dt=0.1",
            assignment);
    *dot = '\0';
    struct section *section = open_section(document, "override", title, false);
    if (strcasecmp(trim(dot + 1), "file") != 0) // A path's bytes are not text.
        value = decode_bytes(value, strlen(value), "an override", document->arena);
    if (!value)
        return false;
    value = clean_value(value, false);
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
        bool titled = false;
        for (const struct entry *entry = section->entries; entry; entry = entry->next) {
            if (!entry->value || !entry->used)
                continue;
            if (!titled)
                fprintf(text.stream, "%s[%s]\n", ftell(text.stream) ? "\n" : "", section->title);
            titled = true;
            print_entry(entry, text.stream);
        }
    }
    return text_close(&text, document->arena);
}

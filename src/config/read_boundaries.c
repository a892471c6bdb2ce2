// [left], [right] and [probes].
#include "config/config.h"

static bool read_condition(struct reader *reader, enum side side) {
    struct section *section = unlabelled(reader, side == LEFT ? SECTION_LEFT : SECTION_RIGHT);
    struct entry *value = section_find(section, "value");
    struct entry *flux = section_find(section, "flux");
    struct entry *h = section_find(section, "h");
    struct entry *ambient = section_find(section, "ambient");
    struct entry *robin = flux ? flux : h;
    struct entry *any = value ? value : robin;
    if (!h != !ambient)
        return refuse_entry(reader, h ? h : ambient, "h and ambient go together. Add the other");
    if (any && reader->model->periodic)
        return refuse_entry(reader, any,
                            "a periodic grid has no ends. Remove this, or grid.periodic");

    struct boundary_condition *condition = &reader->model->conditions[side];
    condition->value = entry_quantity(reader, value);
    condition->flux = entry_quantity(reader, flux);
    condition->h = entry_quantity(reader, h);
    condition->ambient = entry_quantity(reader, ambient);
    return exclude(reader, robin, value) && !reader_failed(reader);
}

static bool read_probes(struct reader *reader) {
    struct model *model = reader->model;
    const struct section *section = unlabelled(reader, SECTION_PROBES);
    model->probes = arena_array(reader->arena, section->names.count, sizeof *model->probes);
    for (struct entry *entry = section->entries; entry && model->probes; entry = entry->next)
        if (entry->value)
            model->probes[model->probe_count++] =
                (struct probe_definition){entry->name, entry_quantity(reader, entry)};
    return !reader_failed(reader);
}

bool read_boundaries(struct reader *reader) {
    return read_condition(reader, LEFT) && read_condition(reader, RIGHT) && read_probes(reader);
}

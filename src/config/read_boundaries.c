// [left], [right] and [probes].
#include "config/config.h"

// The keys of one end that are present.
struct end_keys {
    struct entry *value, *flux, *h, *ambient, *held, *outflow;
};

static bool check_keys(struct reader *reader, const struct field_definition *field,
                       struct end_keys keys, bool is_carried, bool moves) {
    struct entry *robin = keys.flux ? keys.flux : keys.h;
    struct entry *unheld = robin ? robin : keys.outflow;
    struct entry *any = keys.value ? keys.value : unheld;
    if (!keys.h != !keys.ambient)
        return refuse_entry(reader, keys.h ? keys.h : keys.ambient,
                            "h and ambient go together. Add the other");
    if (keys.held && !keys.value)
        return refuse_entry(reader, keys.held, "held says when the end has its value. Add a value");
    if (any && reader->model->periodic)
        return refuse_entry(reader, any,
                            "a periodic grid has no ends. Remove this, or grid.periodic");
    if (any && !field->is_mobile && !(moves && any == keys.outflow))
        return refuse_entry(reader, any,
                            "the field '%s' is immobile, so it has no ends. Remove this, or give "
                            "the field a diffusivity",
                            field->name);
    if (keys.outflow && !is_carried)
        return refuse_entry(reader, keys.outflow,
                            "the field '%s' has no velocity to carry it out. Give it one, or "
                            "remove this",
                            field->name);
    return (moves || exclude(reader, keys.outflow, robin)) &&
           (keys.held || exclude(reader, unheld, keys.value));
}

// Whether anything but diffusion may take a field across an end.
static bool is_carried_at(const struct model *model, int field, enum side side) {
    bool is_carried = end_moves(model, side);
    for (int i = 0; i < model->layer_count; i++)
        is_carried |= model->layers[i].materials[field].velocity.formula ||
                      model->layers[i].materials[field].flux.formula;
    return is_carried;
}

static bool read_partition(struct reader *reader, struct boundary_condition *condition,
                           struct entry *partition) {
    condition->partition = entry_quantity(reader, partition);
    if (partition && !condition->value.formula && !condition->ambient.formula)
        return refuse_entry(reader, partition,
                            "this says what a value or an ambient refers to. Add one, or remove "
                            "this");
    return !reader_failed(reader);
}

static bool read_condition(struct reader *reader, int field, enum side side) {
    struct model *model = reader->model;
    struct section *section =
        document_section(reader->document, side == LEFT ? SECTION_LEFT : SECTION_RIGHT, NULL,
                         model->fields[field].name);
    struct entry *outflow = section_find(section, "outflow");
    struct end_keys keys = {
        section_find(section, "value"), section_find(section, "flux"),
        section_find(section, "h"),     section_find(section, "ambient"),
        section_find(section, "held"),  entry_flag(reader, outflow) ? outflow : NULL};
    struct boundary_condition *condition = &model->conditions[2 * field + (int)side];
    condition->value = entry_quantity(reader, keys.value);
    condition->flux = entry_quantity(reader, keys.flux);
    condition->h = entry_quantity(reader, keys.h);
    condition->ambient = entry_quantity(reader, keys.ambient);
    condition->held = entry_quantity(reader, keys.held);
    if (keys.outflow)
        condition->outflow = (struct quantity){formula_constant(&model->formulas, 1),
                                               .origin = outflow->origin, .text = outflow->value};
    note_coupling(reader, condition->held.origin);
    return !reader_failed(reader) &&
           check_keys(reader, &model->fields[field], keys, is_carried_at(model, field, side),
                      end_moves(model, side)) &&
           read_partition(reader, condition, section_find(section, "partition"));
}

bool read_boundaries(struct reader *reader) {
    struct model *model = reader->model;
    model->conditions =
        arena_array(reader->arena, 2 * (size_t)model->field_count, sizeof *model->conditions);
    for (int field = 0; field < model->field_count; field++)
        if (reader_failed(reader) || !read_condition(reader, field, LEFT) ||
            !read_condition(reader, field, RIGHT))
            return false;
    for (struct probe_definition *probe = model->probes;
         probe < model->probes + model->named_probe_count; probe++)
        probe->x =
            entry_quantity(reader, section_find(unlabelled(reader, SECTION_PROBES), probe->name));
    return !reader_failed(reader);
}

// The states that diff1d adds to a config's: the position and the velocity of each face that moves,
// and a stand-in for each series that the fields' equations use. The solver then treats them as it
// treats any state, so moving faces and series need no Newton iteration of their own.
#include <string.h>

#include "config/config.h"

static bool add_state(struct reader *reader, const char *origin, struct state_definition state) {
    struct model *model = reader->model;
    if (model->state_count == MAX_STATES)
        return refuse(reader->error,
                      "%s: there may be at most %d states. Each face that moves counts as two, and "
                      "each series that a material or an end uses as one. Leave some out",
                      origin, MAX_STATES);
    state.rate.origin = origin;
    state.rate.text = "";
    model->states[model->state_count++] = state;
    note_coupling(reader, origin);
    return true;
}

static bool declare_front(struct reader *reader, const struct section *layer, int number,
                          const struct entry *front) {
    struct model *model = reader->model;
    const char *name = arena_print(reader->arena, "%s_front", layer->label);
    if (number == 0)
        return refuse_entry(reader, front,
                            "a front lies between two layers, and this is the first. For an end "
                            "that moves, give the origin or a thickness a formula of a state");
    if (!name ||
        !add_symbol(reader, front->origin, (struct symbol){name, OF_STATE, model->state_count}) ||
        !add_state(reader, front->origin,
                   (struct state_definition){name, .kind = STATE_POSITION, .of = number}))
        return false;
    model->probes[model->probe_count++] = (struct probe_definition){.front = number};
    return true;
}

bool declare_fronts(struct reader *reader) {
    const struct model *model = reader->model;
    int number = 0;
    for (const struct section *layer = reader->document->sections; layer; layer = layer->next) {
        const struct entry *front = NULL;
        if (layer->kind != SECTION_LAYER || layer->field)
            continue;
        for (int f = 0; f < model->field_count; f++) {
            struct entry *own = section_find(document_section(reader->document, SECTION_LAYER,
                                                              layer->label, model->fields[f].name),
                                             "front");
            if (own && front)
                return refuse_entry(reader, own,
                                    "%s already moves this face, and only one field can. Give the "
                                    "other a partition or a potential",
                                    front->origin);
            front = own ? own : front;
        }
        if (front && !declare_front(reader, layer, number, front))
            return false;
        number++;
    }
    return true;
}

// That of a front, or NO_NAME.
static int position_of(const struct model *model, int face) {
    for (int k = 0; k < model->state_count; k++)
        if (model->states[k].kind == STATE_POSITION && model->states[k].of == face)
            return k;
    return NO_NAME;
}

// A face that is no front lies where the origin and the thicknesses before it say. It shares the
// position of an earlier such face if none of the thicknesses between them changes.
bool find_movers(struct reader *reader) {
    struct model *model = reader->model;
    const struct quantity *changing = NULL;
    int shared = NO_NAME;
    for (int face = 0; face <= model->layer_count; face++) {
        const struct quantity *last =
            face > 0 ? &model->layers[face - 1].thickness : &model->origin;
        int front = position_of(model, face);
        changing = formula_variables(&model->formulas, last->formula) ? last : changing;
        if (front == NO_NAME && changing) {
            shared = model->state_count;
            if (!add_state(reader, changing->origin,
                           (struct state_definition){.kind = STATE_POSITION, .of = face}))
                return false;
            changing = NULL;
        }
        int mover = model->layers[face].mover = front == NO_NAME ? shared : front;
        if (mover != NO_NAME && model->periodic)
            return refuse(reader->error,
                          "%s: the faces of a periodic grid cannot move. Remove grid.periodic, or "
                          "give the field a velocity in their place",
                          model->states[mover].rate.origin);
        model->moves |= mover != NO_NAME;
    }
    return true;
}

static bool has_stand_in(const struct model *model, int place) {
    for (int k = 0; k < model->state_count; k++)
        if (model->states[k].kind == STATE_SERIES && model->states[k].of == place)
            return true;
    return false;
}

// The series' variables are still numbered as if there were only the named states.
static bool uses_watched(const struct model *model, const struct quantity *key, int place) {
    return formula_uses(&model->formulas, key->formula,
                        series_variable(model->field_count, model->symbols.state_count, place));
}

// The Jacobian has no derivatives of measures.
static void refuse_measures(struct reader *reader, const struct quantity *key) {
    const struct symbols *symbols = &reader->model->symbols;
    for (int place = 0; place < symbols->watched_count; place++)
        if (symbols->watched[place] < 0 && uses_watched(reader->model, key, place))
            refuse_quantity(reader->error, key,
                            "the equations cannot depend on %.40s. For an integral, give a field "
                            "'storage = 0' and 'source = F - NAME', and use NAME_mean. To switch "
                            "at a level, use an event",
                            symbols->measures[-1 - symbols->watched[place]].call);
}

static void add_stand_ins(struct reader *reader, const struct quantity *const *keys) {
    const struct model *model = reader->model;
    for (; *keys; keys++) {
        refuse_measures(reader, *keys);
        for (int place = 0; place < model->symbols.watched_count; place++)
            if (!has_stand_in(model, place) && uses_watched(model, *keys, place))
                add_state(reader, (*keys)->origin,
                          (struct state_definition){.kind = STATE_SERIES, .of = place});
    }
}

static void add_all_stand_ins(struct reader *reader) {
    const struct model *model = reader->model;
    for (int f = 0; f < model->field_count; f++) {
        for (int i = 0; i < model->layer_count; i++) {
            const struct key_list list = material_formulas(&model->layers[i].materials[f]);
            add_stand_ins(reader, list.keys);
        }
        for (int side = LEFT; side <= RIGHT; side++) {
            const struct key_list list = condition_formulas(&model->conditions[2 * f + side]);
            add_stand_ins(reader, list.keys);
        }
    }
}

// Makes room for so many series with no name, before the defined ones.
static void insert_series(struct model *model, int added) {
    struct series_definition *defined = model->series + model->first_defined;
    memmove(defined + added, defined,
            (size_t)(model->series_count - model->first_defined) * sizeof *defined);
    memset(defined, 0, (size_t)added * sizeof *defined);
    int *numbers[] = {&model->first_defined, &model->first_stage, &model->first_result,
                      &model->first_event, &model->series_count};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        *numbers[i] += added;
    for (int s = 0; s < model->fit.set_count; s++) {
        struct data_definition *set = &model->fit.sets[s];
        set->series += set->series == NO_NAME ? 0 : added;
        set->argument += set->argument == NO_NAME ? 0 : added;
    }
}

// The states' variables come before those of the series.
static void renumber(struct model *model) {
    int added = model->state_count - model->symbols.state_count;
    for (formula at = 1; at < model->formulas.node_count; at++) {
        struct node *node = &model->formulas.nodes[at];
        node->index += node->operation == OP_VARIABLE && node->variables == OF_SERIES ? added : 0;
    }
    model->symbols.state_count += added;
    insert_series(model, added);
}

// A front's velocity is whatever keeps u at its value there, which the front's probe measures.
static bool add_velocity(struct reader *reader, int position) {
    struct model *model = reader->model;
    int face = model->states[position].of;
    struct state_definition velocity = {.kind = STATE_VELOCITY, .of = position};
    for (int i = 0; model->states[position].name && i < model->field_count * model->probe_count;
         i++) {
        int f = i / model->probe_count;
        int probe = i % model->probe_count;
        const struct quantity *value = &model->layers[face].materials[f].front[LEFT];
        if (model->probes[probe].front != face || !value->formula)
            continue;
        formula u = watch_series(&model->formulas, &model->symbols,
                                 field_series(model, f, SERIES_PROBES + 2 * probe));
        if (!u)
            return refuse_quantity(reader->error, value,
                                   "formulas may use at most %d different series, and each front "
                                   "counts as one",
                                   MAX_WATCHED);
        velocity.rate.formula = formula_binary(&model->formulas, OP_SUBTRACT, u, value->formula);
    }
    return add_state(reader, model->states[position].rate.origin, velocity);
}

bool add_hidden_states(struct reader *reader) {
    struct model *model = reader->model;
    for (int k = 0; k < model->state_count; k++)
        refuse_measures(reader, &model->states[k].rate);
    for (int i = 0; i <= model->layer_count; i++)
        refuse_measures(reader, i > 0 ? &model->layers[i - 1].thickness : &model->origin);
    for (int k = model->state_count - 1; k >= 0; k--)
        if (model->states[k].kind == STATE_POSITION && !add_velocity(reader, k))
            return false;
    add_all_stand_ins(reader);
    renumber(model);
    return !reader_failed(reader);
}

bool place_measures(struct reader *reader) {
    insert_series(reader->model, reader->model->symbols.measure_count);
    return true;
}

#include "output/datasets.h"

#include <string.h>

static const char *const NAMES[DATASET_U] = {"time",
                                             "x",
                                             "member",
                                             "status",
                                             "cycles",
                                             "position",
                                             "restart/next_step",
                                             "restart/low",
                                             "restart/high",
                                             "restart/state"};

static void describe_series(struct dataset *list, const struct model *model,
                            const struct output_options *output, bool counts_steps) {
    for (int i = 0; i < model->series_count; i++) {
        list[i] = (struct dataset){
            (counts_steps || i != SERIES_STEPS) && output_keeps(output, i) ? model->series[i].name
                                                                           : NULL,
            .per_row = i < model->first_result, .per_member = model_is_sweep(model),
            .value_bytes = sizeof(double), .unit = model->series[i].unit};
        if (output->stores_measures && quantity_is_measure(model, i))
            list[i].name = "measure";
    }
}

static void describe_derivatives(struct datasets *datasets, const struct model *model, int which,
                                 const char *parameter, struct arena *arena) {
    for (int i = 0; i < model->series_count; i++) {
        struct dataset dataset = datasets->list[DATASET_SERIES + i];
        if (!dataset_is_public(&dataset) || !series_has_derivatives(model, i))
            continue;
        dataset.name = arena_print(arena, "%s_by_%s", dataset.name, parameter);
        dataset.unit = NULL;
        dataset.comes_last = true;
        datasets->list[derivative_dataset(datasets, which, i)] = dataset;
    }
}

bool datasets_describe(struct datasets *datasets, const struct model *model,
                       const struct options *options, const struct system *system,
                       struct contents contents, struct arena *arena) {
    const struct output_options *output = &options->output;
    int first_stage_end = DATASET_SERIES + model->series_count;
    int first_derivative = first_stage_end + model->stage_count;
    int first_parameter = first_derivative + output->derivative_count * model->series_count;
    int count = first_parameter + model->sweep.count;
    struct dataset *list = arena_array(arena, (size_t)count, sizeof *list);
    *datasets =
        (struct datasets){list,
                          count,
                          model->times_vary ? first_stage_end : DATASET_SERIES + model->first_event,
                          first_stage_end,
                          first_derivative,
                          first_parameter,
                          options->schedule.rows,
                          model_members(model),
                          .members_end = model->until != NO_NAME};
    if (!list)
        return false;

    bool sweep = model_is_sweep(model);
    int64_t positions = system->sampling.positions;
    struct dataset field = {
        .per_row = true, .per_member = sweep, .value_bytes = output->value_bytes};
    struct dataset per_member = {.per_member = true, .value_bytes = sizeof(double)};
    list[DATASET_TIME] =
        (struct dataset){.per_row = true, .value_bytes = sizeof(double), .unit = output->time_unit};
    list[DATASET_X] = (struct dataset){
        .entries = positions, .value_bytes = sizeof(double), .unit = output->x_unit};
    list[DATASET_MEMBER] =
        (struct dataset){.per_member = true, .value_bytes = sizeof(int64_t), .is_integer = true};
    list[DATASET_STATUS] =
        (struct dataset){.per_member = true, .value_bytes = sizeof(int), .is_integer = true};
    list[DATASET_POSITION] = list[DATASET_X];
    list[DATASET_POSITION].per_member = sweep;
    list[DATASET_POSITION].per_row = model->moves;
    list[DATASET_CYCLES] = (struct dataset){
        .entries = recorded_cycles(model), .value_bytes = sizeof(int64_t), .is_integer = true};
    for (int k = 0; k < model->stage_count; k++)
        list[first_stage_end + k] = (struct dataset){
            arena_print(arena, "%s_end", model->series[model->first_stage + k].name),
            .per_member = sweep, .entries = recorded_cycles(model), .value_bytes = sizeof(double),
            .unit = output->time_unit};
    list[DATASET_W] = field;
    list[DATASET_W].entries = contents.w_entries;
    bool stores_any = false;
    for (int i = 0; output->stores_field && i < model->field_count; i++) {
        if (!output_keeps(output, model->series_count + i))
            continue;
        stores_any = true;
        list[DATASET_U + i] = field;
        list[DATASET_U + i].name = model->fields[i].name;
        list[DATASET_U + i].entries = positions;
        list[DATASET_U + i].unit = model->fields[i].unit;
    }

    const bool present[DATASET_U] = {[DATASET_TIME] = true,
                                     [DATASET_X] = true,
                                     [DATASET_MEMBER] = sweep,
                                     [DATASET_STATUS] = sweep,
                                     [DATASET_CYCLES] = model->stage_count > 0,
                                     [DATASET_POSITION] =
                                         model->moves ? stores_any : contents.moves_grid,
                                     [DATASET_W] = contents.w_entries > 0};
    for (int id = 0; id < DATASET_U; id++)
        list[id].name = present[id] ? NAMES[id] : NULL;
    for (int id = DATASET_OLD_CONTROL; contents.has_old_control && id < DATASET_W; id++)
        list[id] = (struct dataset){NAMES[id], .per_row = true, .per_member = sweep,
                                    .value_bytes = sizeof(double)};
    describe_series(list + DATASET_SERIES, model, output, contents.counts_steps);
    for (int j = 0; j < output->derivative_count; j++)
        describe_derivatives(datasets, model, j, model->parameters[output->derivatives[j]].name,
                             arena);
    for (int i = 0; i < model->sweep.count; i++) {
        list[first_parameter + i] = per_member;
        list[first_parameter + i].name = model->sweep.parameters[i].name;
    }
    return !failed(arena->error);
}

bool dataset_is_built_in(const char *name) {
    for (int id = 0; id < DATASET_U + SERIES_PROBES; id++)
        if (id != DATASET_X && id != DATASET_CYCLES &&
            strcmp(name, id < DATASET_U ? NAMES[id] : SERIES_NAMES[id - DATASET_U]) == 0)
            return true;
    return strcmp(name, "restart") == 0;
}

bool dataset_is_public(const struct dataset *dataset) {
    return dataset->name && !strchr(dataset->name, '/');
}

int dataset_find(const struct datasets *datasets, const char *name) {
    for (int id = 0; id < datasets->count; id++)
        if (dataset_is_public(&datasets->list[id]) && strcmp(datasets->list[id].name, name) == 0)
            return id;
    return -1;
}

struct block dataset_block(const struct datasets *datasets, int id) {
    const struct dataset *dataset = &datasets->list[id];
    return (struct block){{0, dataset->per_row ? datasets->rows : 1},
                          {0, dataset->per_member ? datasets->members : 1},
                          {0, max64(dataset->entries, 1)}};
}

int dataset_axes(const struct dataset *dataset, struct block block, struct span axes[3]) {
    int rank = 0;
    if (dataset->per_row)
        axes[rank++] = block.rows;
    if (dataset->per_member)
        axes[rank++] = block.members;
    if (dataset->entries > 0)
        axes[rank++] = block.entries;
    return rank;
}

double datasets_bytes(const struct datasets *datasets, int value_bytes) {
    double bytes = 0;
    for (int id = 0; id < datasets->count; id++) {
        struct block all = dataset_block(datasets, id);
        if (datasets->list[id].name)
            bytes += (double)all.rows.end * (double)all.members.end * (double)all.entries.end *
                     (value_bytes ? value_bytes : datasets->list[id].value_bytes);
    }
    return bytes;
}

#include "output/saved.h"

#include <limits.h>
#include <string.h>

static double *read_vector(hid_t place, const char *name, int64_t *count, struct arena *arena) {
    hid_t dataset = H5Dopen2(place, name, H5P_DEFAULT);
    int64_t shape[3];
    double *values = NULL;
    if (h5_shape(dataset, shape) == 1) {
        *count = shape[0];
        values = arena_array(arena, (size_t)*count, sizeof *values);
    }
    bool read = values && h5_read(dataset, h5_range(0, *count), sizeof *values, values);
    h5_close(dataset);
    return read ? values : NULL;
}

static bool read_tables(struct saved *saved, hid_t restart, struct arena *arena) {
    static const char PREFIX[] = "table_";
    H5G_info_t group;
    if (H5Gget_info(restart, &group) < 0 || !forest_open(&saved->inputs.tables, arena))
        return false;
    for (hsize_t i = 0; i < group.nlinks; i++) {
        char name[NAME_MAX];
        if (H5Lget_name_by_idx(restart, ".", H5_INDEX_NAME, H5_ITER_INC, i, name, sizeof name,
                               H5P_DEFAULT) < 0)
            return false;
        if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
            continue;
        int64_t count = 0;
        double *data = read_vector(restart, name, &count, arena);
        struct table table = {.name = arena_print(arena, "%s", name + strlen(PREFIX)),
                              .lookup.rows = count / 2};
        if (!data || !table.name || count < 4 ||
            !forest_add_table(&saved->inputs.tables, table, data, data + count / 2))
            return false;
    }
    return true;
}

static bool read_sweep(struct sweep *sweep, hid_t file, char *names, struct arena *arena) {
    if (!names)
        return H5Lexists(file, "member", H5P_DEFAULT) == 0;

    sweep->parameters = arena_array(arena, MAX_SWEPT, sizeof *sweep->parameters);
    while (sweep->parameters && names && sweep->count < MAX_SWEPT) {
        struct swept *swept = &sweep->parameters[sweep->count++];
        *swept = (struct swept){strsep(&names, " "), SPREAD_LIST, .repeats = 1};
        swept->values = read_vector(file, swept->name, &swept->count, arena);
        sweep->members = sweep->parameters->count;
        if (!swept->values || swept->count != sweep->members)
            return false;
    }
    return !names && sweep->members > 0;
}

// A copy has no /restart, but xarray keeps the swept parameters' names with the datasets.
static char *coordinates_in(hid_t file, struct arena *arena) {
    char name[NAME_MAX];
    char *names = NULL;
    for (hsize_t i = 0; !names && H5Lget_name_by_idx(file, ".", H5_INDEX_NAME, H5_ITER_INC, i, name,
                                                     sizeof name, H5P_DEFAULT) > 0;
         i++) {
        hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
        names = h5_get_string(dataset, "coordinates", arena);
        h5_close(dataset);
    }
    return names;
}

// 0 if there is no such dataset.
static int64_t last_axis(hid_t place, const char *name) {
    hid_t dataset = H5Dopen2(place, name, H5P_DEFAULT);
    int64_t shape[3];
    int rank = h5_shape(dataset, shape);
    h5_close(dataset);
    return rank > 0 ? shape[rank - 1] : 0;
}

static bool read_contents(struct saved *saved, hid_t file, hid_t restart, struct arena *arena) {
    const char *path = saved->path;
    if (file < 0)
        return refuse(arena->error, "cannot read %s: %s. Name a result of diff1d", path,
                      h5_reason());
    double version = h5_get_number(file, "format_version");
    if (version > FORMAT_VERSION)
        return refuse(arena->error,
                      "%s has format_version %g, and this diff1d reads only %d. Use a newer diff1d",
                      path, version, FORMAT_VERSION);
    if (version != FORMAT_VERSION)
        return refuse(arena->error,
                      "%s was not written by diff1d. To start from its data, use initial.file",
                      path);
    saved->is_copy = restart < 0;
    struct provenance *provenance = &saved->provenance;
    *provenance = (struct provenance){.config = h5_get_string(file, "config", arena),
                                      .first_config = h5_get_string(restart, "first_config", arena),
                                      .method = h5_get_string(file, "method", arena),
                                      .device = h5_get_string(file, "device", arena),
                                      .unit_step = h5_get_number(restart, "whole_step"),
                                      .estimated_error = NAN,
                                      .streamed = h5_get_number(file, "streamed") == 1,
                                      .replaces = h5_get_number(restart, "replaces") == 1};
    saved->contents =
        (struct contents){.moves_grid = H5Lexists(file, "position", H5P_DEFAULT) > 0,
                          .w_entries = last_axis(restart, "state"),
                          .counts_steps = H5Lexists(restart, "steps", H5P_DEFAULT) > 0,
                          .has_old_control = H5Lexists(restart, "low", H5P_DEFAULT) > 0};
    saved->checkpoints = checkpoints_locate(file);
    saved->checksum = h5_get_string(restart, "checksum", arena);
    saved->solve_seconds = fmax(0, h5_get_number(file, "solve_seconds"));
    saved->rows = result_whole_rows(file);
    saved->times = saved->rows > 0 ? read_vector(file, "time", &saved->capacity, arena) : NULL;
    bool described = provenance->config && provenance->method && provenance->device && saved->times;
    if (saved->is_copy)
        return (described && forest_open(&saved->inputs.tables, arena) &&
                read_sweep(&saved->inputs.sweep, file, coordinates_in(file, arena), arena)) ||
               saved_refuse_copy(saved, arena->error);
    described &= provenance->first_config && provenance->unit_step > 0;
    if (H5Lexists(file, "fit", H5P_DEFAULT) > 0 &&
        H5Aexists_by_name(file, "fit", "data_sets", H5P_DEFAULT) > 0) {
        provenance->fit = fit_group_read(file, arena);
        described &= provenance->fit != NULL;
    }
    return (described && read_tables(saved, restart, arena) &&
            read_sweep(&saved->inputs.sweep, file, h5_get_string(restart, "swept", arena),
                       arena)) ||
           refuse(arena->error, "%s is damaged: parts of it cannot be read. Run its config again",
                  path);
}

bool saved_read(struct saved *saved, const char *path, struct arena *arena) {
    *saved = (struct saved){.path = path};
    h5_enter();
    hid_t file = h5_open_to_read(path);
    hid_t restart = H5Gopen2(file, "restart", H5P_DEFAULT);
    bool read = read_contents(saved, file, restart, arena);
    h5_close(restart);
    h5_close(file);
    h5_leave();
    return read;
}

bool saved_refuse_copy(const struct saved *saved, struct error *error) {
    return refuse(
        error,
        "%s has been saved again by another program, such as xarray, and lacks what diff1d needs "
        "for this. Use the file that diff1d wrote. The copy can still start a run, as initial.file",
        saved->path);
}

const double *saved_event_times(const struct saved *saved, const struct model *model, double end,
                                struct arena *arena) {
    int64_t members = model_members(model);
    int count = event_count(model);
    double *times = arena_array(arena, (size_t)(members * count), sizeof *times);
    double *stored = arena_array(arena, (size_t)members, sizeof *stored);
    struct hyperslab all = model_is_sweep(model) ? h5_range(0, members) : (struct hyperslab){0};
    h5_enter();
    hid_t file = h5_open_to_read(saved->path);
    for (int k = 0; k < count && !failed(arena->error); k++) {
        const char *name = model->series[model->first_event + k].name;
        for (int64_t i = 0; !name && i < members; i++)
            times[i * count + k] = INFINITY;
        if (!name)
            continue;
        hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
        if (!h5_read(dataset, all, sizeof *stored, stored))
            (void)refuse(arena->error,
                         "%s is damaged: its events cannot be read. Run its config again",
                         saved->path);
        for (int64_t i = 0; i < members; i++)
            times[i * count + k] = has_happened(stored[i], end) ? stored[i] : INFINITY;
        h5_close(dataset);
    }
    h5_close(file);
    h5_leave();
    arena_release(arena, stored);
    return failed(arena->error) ? NULL : times;
}

bool saved_last_row(const struct saved *saved, const struct result *result, int id,
                    struct span members, struct span entries, int value_bytes, void *values,
                    struct error *error) {
    struct block block = {{saved->rows - 1, saved->rows}, members, entries};
    if (!result->datasets.list[id].name) {
        memset(values, 0, (size_t)(block_size(block) * value_bytes));
        return true;
    }
    return result_read(result, id, block, 1, value_bytes, values) ||
           refuse(error, "cannot read the last snapshot of %s: %s", saved->path, h5_reason());
}

// /status is written before a row is committed, so it may tell of a failure in a row that was lost.
bool saved_status(const struct saved *saved, const struct result *result, struct span members,
                  double *statuses, struct error *error) {
    double minima[MEMBERS_AT_ONCE];
    struct span one = {0, 1};
    double least = result->datasets.members_end ? FAULT_NONE : FAULT_NOT_FINITE;
    int witness = DATASET_SERIES + SERIES_MIN; // Any dataset that is NaN after a failure.
    for (int id = DATASET_U;
         !result->datasets.list[witness].name && id < result->datasets.first_derivative; id++)
        witness =
            result->datasets.list[id].per_row && id != DATASET_SERIES + SERIES_STEPS ? id : witness;
    // A result that keeps only events has none, and then /status stands as it is.
    bool has_witness = result->datasets.list[witness].name != NULL;
    bool read = (!has_witness || saved_last_row(saved, result, witness, members, one,
                                                sizeof *minima, minima, error)) &&
                saved_last_row(saved, result, DATASET_STATUS, members, one, sizeof *statuses,
                               statuses, error);
    for (int64_t i = 0; read && i < span_size(members); i++)
        statuses[i] = (has_witness ? isnan(minima[i]) : statuses[i] != FAULT_NONE)
                          ? fmin(fmax(statuses[i], least), LAST_FAULT)
                          : FAULT_NONE;
    return read;
}

bool saved_refuse_last_row(const struct saved *saved, struct error *error) {
    return refuse(error,
                  "%s is damaged: its last snapshot does not match the figures stored with it. Run "
                  "its config again",
                  saved->path);
}

bool saved_check_last_row(const struct saved *saved, const struct datasets *datasets,
                          struct arena *arena) {
    struct result result;
    int64_t row = saved->rows - 1;
    bool matches =
        result_open(&result, datasets, saved->path, false, arena) &&
        row_checksums_match(&result.checksums, &result.sink, row, saved->times[row], arena->error);
    result_close(&result);
    return matches || saved_refuse_last_row(saved, arena->error);
}

bool saved_retire_checksum(const struct saved *saved, const struct result *result,
                           struct arena *arena) {
    int64_t row = saved->rows - 1;
    return row_checksums_retire(&result->checksums, &result->sink, row, saved->times[row],
                                arena->error) ||
           fail(arena->error, "cannot write %s: %s", saved->path, h5_reason());
}

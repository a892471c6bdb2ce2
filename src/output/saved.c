#include "output/saved.h"

#include <string.h>

int64_t saved_whole_rows(hid_t file) {
    enum { AT_ONCE = 4096 };
    hid_t time = H5Dopen2(file, "time", H5P_DEFAULT);
    int64_t shape[3];
    int64_t whole = 0;
    for (bool going = h5_shape(time, shape) == 1; going && whole < shape[0];) {
        double times[AT_ONCE];
        struct slab slab = rows_slab(whole, least(AT_ONCE, shape[0] - whole));
        going = h5_read(time, slab, sizeof(double), times);
        for (int64_t i = 0; going && i < slab.rows; i++) {
            going = isfinite(times[i]);
            whole += going;
        }
    }
    h5_close(time);
    return whole;
}

static double *read_vector(hid_t place, const char *name, int64_t *count, struct arena *arena) {
    hid_t dataset = H5Dopen2(place, name, H5P_DEFAULT);
    int64_t shape[3];
    double *values = NULL;
    if (h5_shape(dataset, shape) == 1) {
        *count = shape[0];
        values = arena_array(arena, (size_t)*count, sizeof *values);
    }
    bool read = values && h5_read(dataset, rows_slab(0, *count), sizeof *values, values);
    h5_close(dataset);
    return read ? values : NULL;
}

static bool read_tables(struct saved *saved, hid_t restart, struct arena *arena) {
    static const char PREFIX[] = "table_";
    H5G_info_t group;
    if (H5Gget_info(restart, &group) < 0 || !forest_open(&saved->tables, arena))
        return false;
    for (hsize_t i = 0; i < group.nlinks; i++) {
        char name[READING_NAME_BYTES];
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
            !forest_add_table(&saved->tables, table, data, data + count / 2))
            return false;
    }
    return true;
}

static bool read_ensemble(struct ensemble *ensemble, hid_t file, hid_t restart,
                          struct arena *arena) {
    char *names = h5_get_string(restart, "swept", arena);
    if (!names)
        return H5Lexists(file, "member", H5P_DEFAULT) == 0;
    ensemble->moves_grid = H5Lexists(file, "position", H5P_DEFAULT) > 0;
    ensemble->keeps_state = H5Lexists(restart, "state", H5P_DEFAULT) > 0;
    ensemble->parameters = arena_array(arena, MOST_SWEPT, sizeof *ensemble->parameters);
    while (ensemble->parameters && names && ensemble->count < MOST_SWEPT) {
        struct swept *swept = &ensemble->parameters[ensemble->count++];
        *swept = (struct swept){strsep(&names, " "), SPREAD_LIST, .repeats = 1};
        swept->values = read_vector(file, swept->name, &swept->count, arena);
        ensemble->members = ensemble->parameters->count;
        if (!swept->values || swept->count != ensemble->members)
            return false;
    }
    return !names && ensemble->members > 0;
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
    saved->credits = (struct credits){
        h5_get_string(file, "config", arena), h5_get_string(restart, "first_config", arena),
        h5_get_string(file, "device", arena), h5_get_number(file, "streamed") == 1,
        h5_get_number(restart, "replaces") == 1};
    saved->whole_step = h5_get_number(restart, "whole_step");
    saved->solve_seconds = fmax(0, h5_get_number(file, "solve_seconds"));
    saved->rows = saved_whole_rows(file);
    saved->times = saved->rows > 0 ? read_vector(file, "time", &saved->capacity, arena) : NULL;
    return (saved->credits.config && saved->credits.first_config && saved->credits.device &&
            saved->whole_step > 0 && saved->times && read_tables(saved, restart, arena) &&
            read_ensemble(&saved->ensemble, file, restart, arena)) ||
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

static bool refuse_unreadable(const struct saved *saved, struct error *error) {
    return refuse(error, "cannot read the last snapshot of %s: %s", saved->path, h5_reason());
}

bool saved_field(const struct saved *saved, const struct result *result, struct span members,
                 struct span points, void *values) {
    const struct problem *problem = result->problem;
    struct slab slab = {saved->rows - 1,   1, points.first, span_size(points), members.first,
                        span_size(members)};
    h5_enter();
    bool read =
        h5_read(result->state > 0 ? result->state : result->u, slab, problem->real_bytes, values) ||
        refuse_unreadable(saved, problem->arena->error);
    h5_leave();
    return read;
}

bool saved_reading(const struct saved *saved, const struct result *result, struct span members,
                   int reading, double *values) {
    struct slab slab = {saved->rows - 1, 1, 0, 1, members.first, span_size(members)};
    memset(values, 0, (size_t)greatest(slab.members, 1) * sizeof *values);
    h5_enter();
    bool read = result->readings[reading] <= 0 ||
                h5_read(result->readings[reading], slab, sizeof *values, values) ||
                refuse_unreadable(saved, result->problem->arena->error);
    h5_leave();
    return read;
}

// /status is written with each row, before its commit, so it may tell of rows that were lost.
bool saved_status(const struct saved *saved, const struct result *result, struct span members,
                  double *statuses) {
    double minima[MEMBERS_AT_ONCE];
    h5_enter();
    bool read = saved_reading(saved, result, members, READING_MIN, minima) &&
                (h5_read(result->status, rows_slab(members.first, span_size(members)),
                         sizeof *statuses, statuses) ||
                 refuse_unreadable(saved, result->problem->arena->error));
    h5_leave();
    for (int64_t i = 0; read && i < span_size(members); i++)
        statuses[i] =
            isnan(minima[i]) ? fmin(fmax(statuses[i], FAULT_NOT_FINITE), FAULT_OTHER) : FAULT_NONE;
    return read;
}

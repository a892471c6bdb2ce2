#include "output/fit_group.h"

#include <hdf5_hl.h>
#include <string.h>

#include "base/text.h"

const char *const DATA_COLUMN_NAMES[DATA_COLUMNS] = {"argument", "measured", "fitted", "residual",
                                                     "deviation"};

const char *const CURVE_COLUMN_NAMES[CURVE_COLUMNS] = {"argument", "value", "error"};

// Each axis has `size` entries, and one of the dimension scales. With none it is a scale itself.
static hid_t put_array(hid_t group, const char *name, int rank, int64_t size, const double *values,
                       const hid_t *scales) {
    hid_t space = H5Screate_simple(rank, (hsize_t[]){(hsize_t)size, (hsize_t)size}, NULL);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    hid_t dataset =
        H5Dcreate2(group, name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool written = H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
    for (int axis = 0; written && axis < rank; axis++)
        written = (scales ? H5DSattach_scale(dataset, scales[axis], (unsigned)axis)
                          : H5DSset_scale(dataset, name)) >= 0;
    h5_close(creation);
    h5_close(space);
    if (!written)
        h5_close(dataset);
    return written ? dataset : H5I_INVALID_HID;
}

static bool closed(hid_t object) {
    h5_close(object);
    return object >= 0;
}

// The first column is the others' argument. One that is NULL is left out.
static bool write_columns(hid_t group, const char *const *names, double *const *columns, int count,
                          int64_t rows) {
    hid_t argument = put_array(group, names[0], 1, rows, columns[0], NULL);
    bool written = true;
    for (int i = 1; i < count; i++)
        if (columns[i])
            written &= closed(put_array(group, names[i], 1, rows, columns[i], &argument));
    return closed(argument) && written;
}

static const char *with_name(const char *list, const char *name, struct arena *arena) {
    return list ? arena_print(arena, "%s%s%s", list, *list ? " " : "", name) : NULL;
}

// `attribute` lists their names.
static bool write_numbers(hid_t group, const char *attribute, const struct found_number *numbers,
                          int count, struct arena *arena) {
    const char *names = "";
    bool written = true;
    for (const struct found_number *number = numbers; number < numbers + count; number++) {
        const char *of_error = arena_print(arena, "%s_error", number->name);
        names = with_name(names, number->name, arena);
        written &= of_error && closed(put_array(group, number->name, 0, 0, &number->value, NULL)) &&
                   closed(put_array(group, of_error, 0, 0, &number->error, NULL));
    }
    return written && names && h5_put_string(group, attribute, names, 0);
}

// xarray needs a dimension of its own for each axis. With its hyphen, the second cannot be the name
// of a parameter.
static bool write_covariance(hid_t group, const struct fit_outcome *fit) {
    double numbers[MAX_NAMED];
    for (int i = 0; i < fit->count; i++)
        numbers[i] = i;
    const hid_t scales[] = {put_array(group, "parameter", 1, fit->count, numbers, NULL),
                            put_array(group, "other-parameter", 1, fit->count, numbers, NULL)};
    bool written = closed(put_array(group, "covariance", 2, fit->count, fit->covariance, scales));
    written &= closed(scales[0]);
    return closed(scales[1]) && written;
}

bool fit_group_write(hid_t file, const struct fit_outcome *fit, struct arena *arena) {
    hid_t group = h5_create_group(file, "fit");
    const char *sets = "";
    const char *curves = "";
    bool written = write_numbers(group, "parameters", fit->parameters, fit->count, arena) &&
                   write_numbers(group, "results", fit->results, fit->result_count, arena) &&
                   (fit->count == 0 || write_covariance(group, fit));
    for (const struct data_set *set = fit->sets; set < fit->sets + fit->set_count; set++) {
        hid_t own = h5_create_group(group, set->name);
        sets = with_name(sets, set->name, arena);
        written &= write_columns(own, DATA_COLUMN_NAMES, set->columns, DATA_COLUMNS, set->count);
        written &= closed(own);
    }
    for (const struct found_curve *curve = fit->curves; curve < fit->curves + fit->curve_count;
         curve++) {
        hid_t own = h5_create_group(group, curve->name);
        curves = with_name(curves, curve->name, arena);
        written &=
            write_columns(own, CURVE_COLUMN_NAMES, curve->columns, CURVE_COLUMNS, curve->count) &&
            h5_put_number(own, "smoothing", H5T_NATIVE_DOUBLE, curve->smoothing);
        written &= closed(own);
    }
    written =
        written && sets && curves && h5_put_string(group, "data_sets", sets, 0) &&
        h5_put_string(group, "curves", curves, 0) &&
        h5_put_string(group, "reason", fit->reason, 0) &&
        h5_put_number(group, "converged", H5T_NATIVE_INT, fit->converged) &&
        h5_put_number(group, "reduced_chi_square", H5T_NATIVE_DOUBLE, fit->reduced_chi_square);
    return closed(group) && written;
}

static bool get_array(hid_t group, const char *name, int rank, int64_t size, double *values) {
    hid_t dataset = name ? H5Dopen2(group, name, H5P_DEFAULT) : H5I_INVALID_HID;
    bool read = values && h5_read(dataset, (struct hyperslab){rank, {{0, size}, {0, size}}, {1, 1}},
                                  sizeof *values, values);
    h5_close(dataset);
    return read;
}

// Only the last of the columns may be absent. Returns their length, or 0 on failure.
static int64_t read_columns(hid_t group, const char *const *names, double **columns, int count,
                            struct arena *arena) {
    hid_t argument = H5Dopen2(group, names[0], H5P_DEFAULT);
    int64_t shape[3] = {0};
    bool read = h5_shape(argument, shape) == 1 && shape[0] > 0;
    for (int i = 0; read && i < count; i++) {
        if (i == count - 1 && H5Lexists(group, names[i], H5P_DEFAULT) <= 0)
            continue;
        columns[i] = arena_array(arena, (size_t)shape[0], sizeof(double));
        read = get_array(group, names[i], 1, shape[0], columns[i]);
    }
    h5_close(argument);
    return read ? shape[0] : 0;
}

// The next of the names that an attribute lists, or NULL. A file of release 2 lists no results and
// no curves.
static const char *next_name(char **names) {
    return *names && **names ? strsep(names, " ") : NULL;
}

static bool read_number(hid_t group, const char *name, struct found_number *number,
                        struct arena *arena) {
    number->name = name;
    return get_array(group, name, 0, 0, &number->value) &&
           get_array(group, arena_print(arena, "%s_error", name), 0, 0, &number->error);
}

static bool read_numbers(hid_t group, struct fit_outcome *fit, struct arena *arena) {
    char *names = h5_get_string(group, "parameters", arena);
    char *results = h5_get_string(group, "results", arena);
    bool read = names != NULL;
    for (const char *name = NULL; read && fit->count < MAX_NAMED && (name = next_name(&names));)
        read = read_number(group, name, &fit->parameters[fit->count++], arena);
    for (const char *name = NULL; read && (name = next_name(&results));) {
        fit->results =
            arena_grow(arena, fit->results, (size_t)fit->result_count, sizeof *fit->results);
        read = fit->results && read_number(group, name, &fit->results[fit->result_count++], arena);
    }
    return read &&
           (fit->count == 0 || get_array(group, "covariance", 2, fit->count, fit->covariance));
}

static bool read_groups(hid_t group, struct fit_outcome *fit, struct arena *arena) {
    char *sets = h5_get_string(group, "data_sets", arena);
    char *curves = h5_get_string(group, "curves", arena);
    bool read = sets != NULL;
    for (const char *name = NULL;
         read && fit->set_count < MAX_DATA_SETS && (name = next_name(&sets));) {
        struct data_set *set = &fit->sets[fit->set_count++];
        hid_t own = H5Gopen2(group, set->name = name, H5P_DEFAULT);
        set->count = read_columns(own, DATA_COLUMN_NAMES, set->columns, DATA_COLUMNS, arena);
        read = closed(own) && is_name(name) && set->count > 0;
    }
    for (const char *name = NULL;
         read && fit->curve_count < MAX_FITTED_CURVES && (name = next_name(&curves));) {
        struct found_curve *curve = &fit->curves[fit->curve_count++];
        hid_t own = H5Gopen2(group, curve->name = name, H5P_DEFAULT);
        curve->count = read_columns(own, CURVE_COLUMN_NAMES, curve->columns, CURVE_COLUMNS, arena);
        curve->smoothing = h5_get_number(own, "smoothing");
        read = closed(own) && is_name(name) && curve->count > 0 && curve->columns[CURVE_ERROR];
    }
    return read;
}

const struct fit_outcome *fit_group_read(hid_t file, struct arena *arena) {
    struct fit_outcome *fit = arena_array(arena, 1, sizeof *fit);
    hid_t group = H5Gopen2(file, "fit", H5P_DEFAULT);
    bool read = fit && read_numbers(group, fit, arena) && read_groups(group, fit, arena);
    if (read) {
        fit->reason = h5_get_string(group, "reason", arena);
        fit->converged = h5_get_number(group, "converged") == 1;
        fit->reduced_chi_square = h5_get_number(group, "reduced_chi_square");
    }
    h5_close(group);
    return read && fit->reason ? fit : NULL;
}

#include "output/fit_group.h"

#include <hdf5_hl.h>
#include <string.h>

#include "base/text.h"

const char *const DATA_COLUMN_NAMES[DATA_COLUMNS] = {"argument", "measured", "fitted", "residual",
                                                     "deviation"};

// Each axis has `size` entries, and the dimension scale `scale` unless that is 0.
static hid_t put_array(hid_t group, const char *name, int rank, int64_t size, const double *values,
                       hid_t scale) {
    hid_t space = H5Screate_simple(rank, (hsize_t[]){(hsize_t)size, (hsize_t)size}, NULL);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_obj_track_times(creation, false);
    hid_t dataset =
        H5Dcreate2(group, name, H5T_NATIVE_DOUBLE, space, H5P_DEFAULT, creation, H5P_DEFAULT);
    bool written = H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0;
    for (int axis = 0; written && axis < rank; axis++)
        written = (scale ? H5DSattach_scale(dataset, scale, (unsigned)axis)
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

static bool write_set(hid_t fit, const struct data_set *set) {
    hid_t group = h5_create_group(fit, set->name);
    hid_t argument = put_array(group, DATA_COLUMN_NAMES[DATA_ARGUMENT], 1, set->count,
                               set->columns[DATA_ARGUMENT], 0);
    bool written = true;
    for (int i = DATA_ARGUMENT + 1; i < DATA_COLUMNS; i++)
        if (set->columns[i])
            written &= closed(
                put_array(group, DATA_COLUMN_NAMES[i], 1, set->count, set->columns[i], argument));
    written &= closed(argument);
    return closed(group) && written;
}

bool fit_group_write(hid_t file, const struct fit_outcome *fit, struct arena *arena) {
    hid_t group = h5_create_group(file, "fit");
    const char *names = "";
    const char *sets = "";
    double numbers[MAX_FITTED];
    bool written = true;
    for (int i = 0; names && i < fit->count; i++) {
        const char *of_error = arena_print(arena, "%s_error", fit->names[i]);
        names = arena_print(arena, "%s%s%s", names, i ? " " : "", fit->names[i]);
        numbers[i] = i;
        written &= of_error && closed(put_array(group, fit->names[i], 0, 0, &fit->values[i], 0)) &&
                   closed(put_array(group, of_error, 0, 0, &fit->errors[i], 0));
    }
    for (int i = 0; sets && i < fit->set_count; i++) {
        sets = arena_print(arena, "%s%s%s", sets, i ? " " : "", fit->sets[i].name);
        written &= write_set(group, &fit->sets[i]);
    }
    hid_t parameter =
        names ? put_array(group, "parameter", 1, fit->count, numbers, 0) : H5I_INVALID_HID;
    written =
        written && names && sets &&
        closed(put_array(group, "covariance", 2, fit->count, fit->covariance, parameter)) &&
        h5_put_string(group, "parameters", names, 0) &&
        h5_put_string(group, "data_sets", sets, 0) &&
        h5_put_string(group, "reason", fit->reason, 0) &&
        h5_put_number(group, "converged", H5T_NATIVE_INT, fit->converged) &&
        h5_put_number(group, "reduced_chi_square", H5T_NATIVE_DOUBLE, fit->reduced_chi_square);
    written &= closed(parameter);
    return closed(group) && written;
}

static bool get_array(hid_t group, const char *name, int rank, int64_t size, double *values) {
    hid_t dataset = name ? H5Dopen2(group, name, H5P_DEFAULT) : H5I_INVALID_HID;
    bool read = values && h5_read(dataset, (struct hyperslab){rank, {{0, size}, {0, size}}, {1, 1}},
                                  sizeof *values, values);
    h5_close(dataset);
    return read;
}

static bool read_set(hid_t fit, struct data_set *set, struct arena *arena) {
    hid_t group = H5Gopen2(fit, set->name, H5P_DEFAULT);
    hid_t argument = H5Dopen2(group, DATA_COLUMN_NAMES[DATA_ARGUMENT], H5P_DEFAULT);
    int64_t shape[3];
    bool read = h5_shape(argument, shape) == 1 && shape[0] > 0;
    set->count = shape[0];
    for (int i = 0; read && i < DATA_COLUMNS; i++) {
        if (i == DATA_DEVIATION && H5Lexists(group, DATA_COLUMN_NAMES[i], H5P_DEFAULT) <= 0)
            continue;
        set->columns[i] = arena_array(arena, (size_t)set->count, sizeof(double));
        read = get_array(group, DATA_COLUMN_NAMES[i], 1, set->count, set->columns[i]);
    }
    h5_close(argument);
    h5_close(group);
    return read;
}

const struct fit_outcome *fit_group_read(hid_t file, struct arena *arena) {
    struct fit_outcome *fit = arena_array(arena, 1, sizeof *fit);
    hid_t group = H5Gopen2(file, "fit", H5P_DEFAULT);
    char *names = h5_get_string(group, "parameters", arena);
    char *sets = h5_get_string(group, "data_sets", arena);
    bool read = fit && names && sets;
    for (; read && names && fit->count < MAX_FITTED; fit->count++) {
        const char *name = fit->names[fit->count] = strsep(&names, " ");
        read =
            get_array(group, name, 0, 0, &fit->values[fit->count]) &&
            get_array(group, arena_print(arena, "%s_error", name), 0, 0, &fit->errors[fit->count]);
    }
    for (; read && sets && fit->set_count < MAX_DATA_SETS; fit->set_count++) {
        fit->sets[fit->set_count].name = strsep(&sets, " ");
        read = is_name(fit->sets[fit->set_count].name) &&
               read_set(group, &fit->sets[fit->set_count], arena);
    }
    if (read) {
        fit->reason = h5_get_string(group, "reason", arena);
        fit->converged = h5_get_number(group, "converged") == 1;
        fit->reduced_chi_square = h5_get_number(group, "reduced_chi_square");
        read = fit->reason && get_array(group, "covariance", 2, fit->count, fit->covariance);
    }
    h5_close(group);
    return read ? fit : NULL;
}

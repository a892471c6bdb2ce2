#include "output/h5.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static struct {
    pthread_mutex_t mutex;
    int depth;
    H5E_auto2_t printer;
    void *printer_context;
    int system_error; // Of the last call that failed.
} lock = {.mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};

// HDF5 calls this in place of printing. errno has changed by now, but a message quotes it.
static herr_t find_system_error(unsigned depth, const H5E_error2_t *entry, void *context) {
    (void)depth;
    (void)context;
    const char *quoted = entry->desc ? strstr(entry->desc, "errno = ") : NULL;
    if (quoted && !lock.system_error)
        lock.system_error = (int)strtol(quoted + strlen("errno = "), NULL, 10);
    return 0;
}

static herr_t note_failure(hid_t stack, void *context) {
    return H5Ewalk2(stack, H5E_WALK_UPWARD, find_system_error, context);
}

void h5_enter(void) {
    pthread_mutex_lock(&lock.mutex);
    if (lock.depth++ > 0)
        return;
    lock.system_error = 0;
    H5Eget_auto2(H5E_DEFAULT, &lock.printer, &lock.printer_context);
    H5Eset_auto2(H5E_DEFAULT, note_failure, NULL);
}

void h5_leave(void) {
    if (--lock.depth == 0)
        H5Eset_auto2(H5E_DEFAULT, lock.printer, lock.printer_context);
    pthread_mutex_unlock(&lock.mutex);
}

const char *h5_reason(void) {
    return lock.system_error ? strerror(lock.system_error) : "it is not HDF5, or is damaged";
}

void h5_close(hid_t object) {
    if (object > 0)
        H5Idec_ref(object);
}

static void set_locking(hid_t access, bool locks, bool ignores_lack_of_locks) {
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 12, 0))
    H5Pset_file_locking(access, locks, ignores_lack_of_locks);
#else
    (void)access, (void)locks, (void)ignores_lack_of_locks;
#endif
}

hid_t h5_access(void) {
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_fapl_sec2(access);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_sieve_buf_size(access, 0);
    // Space that is taken in blocks is given back on closing, by cutting the file short and then
    // rewriting its header. A kill or a full disk between the two would leave it unreadable.
    H5Pset_meta_block_size(access, 0);
    H5Pset_small_data_block_size(access, 0);
    H5Pset_alignment(access, 8, 8); // No time straddles two disk sectors.
    set_locking(access, false, true);
    return access;
}

// If the host program has the file open, HDF5 shares it only with a request that has the same
// settings for locking and closing.
hid_t h5_open_to_read(const char *path) {
    static const H5F_close_degree_t CLOSINGS[] = {H5F_CLOSE_DEFAULT, H5F_CLOSE_SEMI,
                                                  H5F_CLOSE_STRONG};
    hid_t access = h5_access();
    H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST);
    hid_t file = H5I_INVALID_HID;
    for (int i = 0; i < 12 && file < 0; i++) {
        set_locking(access, i % 4 >= 2, i % 2 == 0);
        H5Pset_fclose_degree(access, CLOSINGS[i / 4]);
        file = H5Fopen(path, H5F_ACC_RDONLY, access);
    }

    h5_close(access);
    return file;
}

hid_t h5_creation(hid_t kind) {
    hid_t creation = H5Pcreate(kind);
    H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    H5Pset_obj_track_times(creation, false);
    return creation;
}

hid_t h5_create_group(hid_t parent, const char *name) {
    hid_t creation = h5_creation(H5P_GROUP_CREATE);
    hid_t group = H5Gcreate2(parent, name, H5P_DEFAULT, creation, H5P_DEFAULT);
    h5_close(creation);
    return group;
}

hid_t h5_number_type(int bytes) {
    return bytes == sizeof(float) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
}

static bool put(hid_t object, const char *name, hid_t stored_type, hid_t given_type,
                const void *value) {
    hid_t space = H5Screate(H5S_SCALAR);
    hid_t attribute = H5Aexists(object, name) > 0
                          ? H5Aopen(object, name, H5P_DEFAULT)
                          : H5Acreate2(object, name, stored_type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = attribute >= 0 && H5Awrite(attribute, given_type, value) >= 0;
    h5_close(attribute);
    h5_close(space);
    return written;
}

static hid_t string_type(size_t size) {
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, size);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

bool h5_put_string(hid_t object, const char *name, const char *text, size_t room) {
    hid_t given = string_type(strlen(text) + 1);
    hid_t stored = string_type(room ? room : strlen(text) + 1);
    bool written = put(object, name, stored, given, text);
    h5_close(stored);
    h5_close(given);
    return written;
}

bool h5_put_number(hid_t object, const char *name, hid_t stored_type, double value) {
    return put(object, name, stored_type, H5T_NATIVE_DOUBLE, &value);
}

static hid_t open_scalar(hid_t object, const char *name) {
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    hid_t space = H5Aget_space(attribute);
    bool scalar = H5Sget_simple_extent_npoints(space) == 1;
    h5_close(space);
    if (!scalar)
        h5_close(attribute);
    return scalar ? attribute : H5I_INVALID_HID;
}

char *h5_get_string(hid_t object, const char *name, struct arena *arena) {
    hid_t attribute = open_scalar(object, name);
    hid_t type = H5Aget_type(attribute);
    bool is_string = type >= 0 && H5Tget_class(type) == H5T_STRING;
    char *text = NULL;
    char *variable = NULL; // As a tool that rewrote the attribute may have left it.
    if (is_string && H5Tis_variable_str(type) > 0) {
        if (H5Aread(attribute, type, &variable) >= 0 && variable)
            text = arena_copy(arena, variable, strlen(variable));
        H5free_memory(variable);
    } else if (is_string) {
        text = arena_array(arena, H5Tget_size(type) + 1, 1);
        text = text && H5Aread(attribute, type, text) >= 0 ? text : NULL;
    }
    h5_close(type);
    h5_close(attribute);
    return text;
}

double h5_get_number(hid_t object, const char *name) {
    hid_t attribute = open_scalar(object, name);
    double value = NAN;
    bool read = H5Aread(attribute, H5T_NATIVE_DOUBLE, &value) >= 0;
    h5_close(attribute);
    return read ? value : NAN;
}

static bool transfer(hid_t dataset, struct hyperslab slab, int value_bytes, const void *from,
                     void *to) {
    hsize_t start[3];
    hsize_t count[3];
    hsize_t stride[3];
    for (int axis = 0; axis < slab.rank; axis++) {
        start[axis] = (hsize_t)slab.axes[axis].first;
        count[axis] = (hsize_t)span_size(slab.axes[axis]);
        stride[axis] = (hsize_t)slab.strides[axis];
    }
    hid_t in_file = H5Dget_space(dataset);
    hid_t in_memory = H5Sget_simple_extent_ndims(in_file) == slab.rank
                          ? H5Screate_simple(slab.rank, count, NULL)
                          : H5I_INVALID_HID;
    hid_t type = h5_number_type(value_bytes);
    bool done = in_memory >= 0 &&
                (slab.rank == 0 ||
                 H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, stride, count, NULL) >= 0) &&
                (from ? H5Dwrite(dataset, type, in_memory, in_file, H5P_DEFAULT, from)
                      : H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, to)) >= 0;
    h5_close(in_memory);
    h5_close(in_file);
    return done;
}

bool h5_write(hid_t dataset, struct hyperslab slab, int value_bytes, const void *values) {
    return transfer(dataset, slab, value_bytes, values, NULL);
}

bool h5_read(hid_t dataset, struct hyperslab slab, int value_bytes, void *values) {
    return transfer(dataset, slab, value_bytes, NULL, values);
}

int h5_shape(hid_t dataset, int64_t shape[3]) {
    hsize_t sizes[H5S_MAX_RANK] = {1, 1, 1};
    hid_t space = H5Dget_space(dataset);
    int rank = space >= 0 ? H5Sget_simple_extent_dims(space, sizes, NULL) : -1;
    h5_close(space);
    for (int axis = 0; axis < 3; axis++)
        shape[axis] = (int64_t)sizes[axis];
    return rank;
}

#include "output/result.h"

#include <errno.h>
#include <fcntl.h>

#include <string.h>
#include <unistd.h>

#include "model/readings.h"

enum { TIMES_AT_ONCE = 4096, EAGER_BYTES = 8 << 20 };

static bool fail_to_write(struct result *result, const char *reason, struct error *error) {
    result->troubled = true;
    return fail(error, "cannot write %s: %s", result->name, reason);
}

bool result_fail(struct result *result, struct error *error) {
    return fail_to_write(result, h5_reason(), error);
}

// Sizes of 0 stand for axes that it does not have.
static hid_t open_shaped(const struct result *result, const char *name, int64_t rows,
                         int64_t members, int64_t columns) {
    hid_t dataset = H5Dopen2(result->file, name, H5P_DEFAULT);
    const int64_t wanted[3] = {rows, members, columns};
    int64_t shape[3];
    int rank = h5_shape(dataset, shape);
    int axis = 0;
    bool fits = true;
    for (int i = 0; i < 3; i++)
        fits = fits && (wanted[i] == 0 || shape[axis++] == wanted[i]);
    if (fits && axis == rank)
        return dataset;
    h5_close(dataset);
    (void)refuse(result->problem->arena->error,
                 "%s is damaged: /%s is missing or has the wrong shape. Run its config again",
                 result->name, name);
    return H5I_INVALID_HID;
}

static hid_t open_rows(const struct result *result, const char *name, int64_t columns) {
    return open_shaped(result, name, result->rows, result->problem->ensemble.members, columns);
}

bool result_attach(struct result *result, const char *path) {
    const struct problem *problem = result->problem;
    const struct sampling *sampling = &problem->sampling;
    struct error *error = problem->arena->error;
    int64_t shape[3] = {0, 0, 0};
    int *descriptor = NULL;
    result->readings = arena_array(problem->arena, (size_t)readings_count(problem), sizeof(hid_t));
    result->time = H5Dopen2(result->file, "time", H5P_DEFAULT);
    if (!result->readings || h5_shape(result->time, shape) != 1 ||
        H5Fget_vfd_handle(result->file, H5P_DEFAULT, (void **)&descriptor) < 0)
        return refuse(error, "cannot open %s: %s", path, h5_reason());
    result->descriptor = *descriptor;
    result->rows = shape[0];
    if (sampling->columns > 0)
        result->u = open_rows(result, "u", sampling->columns);
    result->u_offset = result->u > 0 ? (int64_t)H5Dget_offset(result->u) : 0;
    if (sampling->row_size > sampling->columns)
        result->state = open_rows(result, "restart/state", sampling->row_size - sampling->columns);
    if (problem->ensemble.members > 0)
        result->status = open_shaped(result, "status", 0, problem->ensemble.members, 0);
    if (problem->ensemble.moves_grid)
        result->position =
            open_shaped(result, "position", 0, problem->ensemble.members, sampling->positions);
    char name[READING_NAME_BYTES];
    for (int i = 0; i < readings_count(problem); i++)
        if (reading_name(problem, i, name))
            result->readings[i] = open_rows(result, reading_name(problem, i, name), 0);
    return !failed(error);
}

bool result_open(struct result *result, const struct problem *problem, const char *path,
                 bool writable) {
    h5_enter();
    hid_t access = h5_access();
    *result = (struct result){.problem = problem,
                              .name = path,
                              .file = writable ? H5Fopen(path, H5F_ACC_RDWR, access)
                                               : h5_open_to_read(path)};
    bool opened = result_attach(result, path);
    h5_close(access);
    h5_leave();
    return opened;
}

bool result_write(struct result *result, hid_t dataset, struct slab slab, int value_bytes,
                  const void *values, struct error *error) {
    h5_enter();
    bool written = h5_write(dataset, slab, value_bytes, values) || result_fail(result, error);
    h5_leave();
    return written;
}

// Sets the disk going now, so that little is left for the commit to wait for. Also frees the cached
// pages of the first `values` of /u that have reached it: reusing those is far cheaper than filling
// all free memory with pages that this run will never read.
void result_urge_disk(struct result *result, int64_t written_bytes, int64_t values) {
    result->idle_bytes += written_bytes;
    if (result->idle_bytes < EAGER_BYTES)
        return;
    result->idle_bytes = 0;
    sync_file_range(result->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    if (values > 0)
        posix_fadvise(result->descriptor, result->u_offset,
                      values * result->problem->sampling.value_bytes, POSIX_FADV_DONTNEED);
}

bool result_write_piece(struct result *result, int64_t first_row, const struct piece *piece,
                        struct error *error) {
    const struct sampling *sampling = &result->problem->sampling;
    int bytes = sampling->value_bytes;
    // A row that also holds the restart state is split between two datasets.
    int64_t rows_at_once = result->state > 0 ? 1 : piece->rows;
    int64_t in_u = least(piece->count, greatest(0, sampling->columns - piece->first));
    for (int64_t row = 0; row < piece->rows; row += rows_at_once) {
        const char *values = (const char *)piece->values + row * piece->count * bytes;
        struct slab u = {first_row + piece->row + row, rows_at_once, piece->first, in_u, 0, 0};
        struct slab state = {u.row, 1, piece->first + in_u - sampling->columns, piece->count - in_u,
                             0,     0};
        if ((u.count > 0 && !result_write(result, result->u, u, bytes, values, error)) ||
            (state.count > 0 &&
             !result_write(result, result->state, state, bytes, values + in_u * bytes, error)))
            return false;
    }
    result_urge_disk(result, piece->rows * piece->count * bytes,
                     (first_row + piece->row) * sampling->columns +
                         least(piece->first, sampling->columns));
    return true;
}

bool result_write_reading(struct result *result, int reading, int64_t first_row, int64_t rows,
                          const double *values, struct error *error) {
    return result->readings[reading] <= 0 ||
           result_write(result, result->readings[reading], rows_slab(first_row, rows),
                        sizeof(double), values, error);
}

bool result_sync(struct result *result, struct error *error) {
    return fdatasync(result->descriptor) == 0 || errno == EINVAL ||
           fail_to_write(result, strerror(errno), error);
}

bool result_commit(struct result *result, int64_t first_row, int64_t end_row, const double *given,
                   struct error *error) {
    if (!result_sync(result, error))
        return false;
    for (int64_t row = first_row; row < end_row; row += TIMES_AT_ONCE) {
        double times[TIMES_AT_ONCE];
        struct slab slab = rows_slab(row, least(TIMES_AT_ONCE, end_row - row));
        for (int64_t i = 0; i < slab.rows; i++)
            times[i] =
                given ? given[row + i] : schedule_moment(&result->problem->schedule, row + i).time;
        if (!result_write(result, result->time, slab, sizeof(double), times, error))
            return false;
    }
    return result_sync(result, error);
}

bool result_sign(struct result *result, const struct credits *credits, double solve_seconds,
                 struct error *error) {
    enum { DEVICE_ROOM = 16 };
    h5_enter();
    bool done = (h5_put_string(result->file, "device", credits->device, DEVICE_ROOM) &&
                 h5_put_number(result->file, "streamed", H5T_NATIVE_INT, credits->streamed) &&
                 h5_put_number(result->file, "solve_seconds", H5T_NATIVE_DOUBLE, solve_seconds) &&
                 H5Fflush(result->file, H5F_SCOPE_LOCAL) >= 0) ||
                result_fail(result, error);
    h5_leave();
    return done;
}

void result_close(struct result *result) {
    h5_enter();
    for (int i = 0; result->readings && i < readings_count(result->problem); i++)
        h5_close(result->readings[i]);
    h5_close(result->position);
    h5_close(result->status);
    h5_close(result->state);
    h5_close(result->u);
    h5_close(result->time);
    h5_close(result->file);
    h5_leave();
    *result = (struct result){0};
}

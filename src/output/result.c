#include "output/result.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/threads.h"

enum { WRITEBACK_BYTES = 8 << 20, LARGE_BLOCK_BYTES = 1 << 20 };

static bool fail_to_write(struct result *result, const char *reason, struct error *error) {
    result->troubled = true;
    return fail(error, "cannot write %s: %s", result->name, reason);
}

bool result_fail(struct result *result, struct error *error) {
    return fail_to_write(result, h5_reason(), error);
}

static struct hyperslab hyperslab_of(const struct result *result, int id, struct block block,
                                     int64_t spacing) {
    const struct dataset *dataset = &result->datasets.list[id];
    struct hyperslab slab = {.strides = {1, 1, 1}};
    slab.rank = dataset_axes(dataset, block, slab.axes);
    if (dataset->per_member)
        slab.strides[dataset->per_row] = spacing;
    return slab;
}

// Starts the disk now, so that little is left for the commit to wait for. Also drops the cached
// pages of /u that have reached the disk: reusing them is far cheaper than filling all free memory
// with pages that this run will never read.
static void start_writeback(struct result *result, int id, struct block block, int value_bytes) {
    result->unflushed_bytes += block_size(block) * value_bytes;
    if (result->unflushed_bytes < WRITEBACK_BYTES)
        return;
    result->unflushed_bytes = 0;
    sync_file_range(result->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    int64_t earlier = block_offset(dataset_block(&result->datasets, id), block);
    if (id == DATASET_U && earlier > 0)
        posix_fadvise(result->descriptor, result->u_offset, earlier * value_bytes,
                      POSIX_FADV_DONTNEED);
}

struct written_block {
    struct result *result;
    int id;
    struct block block;
    int value_bytes;
    const void *values;
};

static void add_to_checksums(void *context) {
    const struct written_block *written = context;
    row_checksums_add(&written->result->checksums, &written->result->datasets, written->id,
                      written->block, written->value_bytes, written->values);
}

// Summing takes a sixth as long as writing, so another thread sums a large block meanwhile.
static bool write_block(struct sink *sink, int id, struct block block, int value_bytes,
                        const void *values, struct error *error) {
    struct result *result = (struct result *)sink;
    struct written_block context = {result, id, block, value_bytes, values};
    struct thread summing = {.running = false};
    if (!row_checksums_reserve(&result->checksums, block.rows.end, error))
        return false;
    if (block_size(block) * value_bytes < LARGE_BLOCK_BYTES ||
        !thread_start(&summing, add_to_checksums, &context, &(struct error){0}))
        add_to_checksums(&context);
    h5_enter();
    bool written =
        h5_write(result->handles[id], hyperslab_of(result, id, block, 1), value_bytes, values) ||
        result_fail(result, error);
    h5_leave();
    start_writeback(result, id, block, value_bytes);
    thread_join(&summing);
    return written;
}

bool result_read(const struct result *result, int id, struct block block, int64_t spacing,
                 int value_bytes, void *values) {
    h5_enter();
    bool read =
        h5_read(result->handles[id], hyperslab_of(result, id, block, spacing), value_bytes, values);
    h5_leave();
    return read;
}

static bool read_block(const struct sink *sink, int id, struct block block, double *values,
                       struct error *error) {
    const struct result *result = (const struct result *)sink;
    return result_read(result, id, block, 1, sizeof *values, values) ||
           fail(error, "cannot read %s: %s", result->name, h5_reason());
}

bool result_sync(struct result *result, struct error *error) {
    return fdatasync(result->descriptor) == 0 || errno == EINVAL ||
           fail_to_write(result, strerror(errno), error);
}

static bool sync_rows(struct sink *sink, struct timed_rows rows, bool after_times,
                      struct error *error) {
    struct result *result = (struct result *)sink;
    if (!after_times && !row_checksums_store(&result->checksums, sink, rows, error))
        return result_fail(result, error);
    return result_sync(result, error) &&
           (!after_times || !result->lock || lock_rename_to_part(result->lock, error));
}

int64_t result_whole_rows(hid_t file) {
    enum { AT_ONCE = 4096 };
    hid_t time = H5Dopen2(file, "time", H5P_DEFAULT);
    int64_t shape[3];
    int64_t whole = 0;
    for (bool going = h5_shape(time, shape) == 1; going && whole < shape[0];) {
        double times[AT_ONCE];
        int64_t count = min64(AT_ONCE, shape[0] - whole);
        going = h5_read(time, h5_range(whole, count), sizeof(double), times);
        for (int64_t i = 0; going && i < count; i++) {
            going = isfinite(times[i]);
            whole += going;
        }
    }
    h5_close(time);
    return whole;
}

static bool open_dataset(struct result *result, int id, struct error *error) {
    const struct dataset *dataset = &result->datasets.list[id];
    struct span axes[3];
    int64_t shape[3];
    int rank = dataset_axes(dataset, dataset_block(&result->datasets, id), axes);
    result->handles[id] = H5Dopen2(result->file, dataset->name, H5P_DEFAULT);
    bool fits = h5_shape(result->handles[id], shape) == rank;
    for (int axis = 0; fits && axis < rank; axis++)
        fits = shape[axis] == axes[axis].end;
    return fits ||
           refuse(error,
                  "%s is damaged: /%s is missing or has the wrong shape. Run its config again",
                  result->name, dataset->name);
}

bool result_attach(struct result *result, struct arena *arena) {
    int64_t shape[3];
    int *descriptor = NULL;
    hid_t time = H5Dopen2(result->file, "time", H5P_DEFAULT);
    int rank = h5_shape(time, shape);
    h5_close(time);
    result->handles = arena_array(arena, (size_t)result->datasets.count, sizeof(hid_t));
    if (!result->handles || rank != 1 ||
        H5Fget_vfd_handle(result->file, H5P_DEFAULT, (void **)&descriptor) < 0)
        return refuse(arena->error, "cannot open %s: %s", result->name, h5_reason());
    result->descriptor = *descriptor;
    result->checksums.dataset = H5Dopen2(result->file, ROW_CHECKSUMS_DATASET, H5P_DEFAULT);
    unsigned intent = 0;
    if (H5Fget_intent(result->file, &intent) >= 0 && (intent & H5F_ACC_RDWR)) {
        flock(*descriptor, LOCK_UN); // HDF5_USE_FILE_LOCKING would otherwise lock readers out.
        result->checksums.rows.first = result->checksums.rows.end = result_whole_rows(result->file);
    }
    result->datasets.rows = shape[0];
    result->sink = (struct sink){&result->datasets, .write = write_block, .read = read_block,
                                 .sync = sync_rows};

    for (int id = 0; id < result->datasets.count; id++)
        if (result->datasets.list[id].name && !open_dataset(result, id, arena->error))
            return false;
    if (result->handles[DATASET_U] > 0)
        result->u_offset = (int64_t)H5Dget_offset(result->handles[DATASET_U]);
    return true;
}

bool result_open(struct result *result, const struct datasets *datasets, const char *path,
                 bool writable, struct arena *arena) {
    h5_enter();
    hid_t access = h5_access();
    *result = (struct result){.datasets = *datasets,
                              .name = path,
                              .file = writable ? H5Fopen(path, H5F_ACC_RDWR, access)
                                               : h5_open_to_read(path)};
    bool opened = result_attach(result, arena);
    h5_close(access);
    h5_leave();
    return opened;
}

bool result_write_outcome(struct result *result, const struct provenance *provenance,
                          double solve_seconds, struct error *error) {
    enum { DEVICE_ROOM = 16 };
    h5_enter();
    bool done = (h5_put_string(result->file, "device", provenance->device, DEVICE_ROOM) &&
                 h5_put_number(result->file, "streamed", H5T_NATIVE_INT, provenance->streamed) &&
                 h5_put_number(result->file, "solve_seconds", H5T_NATIVE_DOUBLE, solve_seconds) &&
                 h5_put_number(result->file, "estimated_error", H5T_NATIVE_DOUBLE,
                               provenance->estimated_error) &&
                 H5Fflush(result->file, H5F_SCOPE_LOCAL) >= 0) ||
                result_fail(result, error);
    h5_leave();
    return done;
}

void result_close(struct result *result) {
    h5_enter();
    for (int id = 0; result->handles && id < result->datasets.count; id++)
        h5_close(result->handles[id]);
    row_checksums_close(&result->checksums);
    h5_close(result->file);
    h5_leave();
    result->handles = NULL;
    result->file = 0;
}

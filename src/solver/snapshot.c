// What a program sees of a snapshot: the row that has just gone into the file.
#include <hdf5_hl.h>
#include <string.h>

#include "solver/job.h"

struct diff1d_snapshot {
    const struct result *result;
    int64_t row;
};

void job_show_snapshot(diff1d_job *job, int64_t row) {
    if (job->on_snapshot(job->snapshot_context, &(diff1d_snapshot){&job->result, row}) != 0 &&
        job_may_go_on(job))
        diff1d_stop(job);
}

static int64_t read_dataset(const diff1d_snapshot *snapshot, hid_t dataset, double *values,
                            int64_t room) {
    int64_t shape[3];
    if (h5_shape(dataset, shape) < 1)
        return -1;
    bool per_time = H5DSis_attached(dataset, snapshot->result->time, 0) > 0;
    struct slab slab = {
        per_time ? snapshot->row : 0, per_time ? 1 : shape[0], 0, shape[2], 0, shape[1]};
    int64_t count = slab.rows * shape[1] * shape[2];
    return room < count || h5_read(dataset, slab, sizeof *values, values) ? count : -1;
}

int64_t diff1d_read(const diff1d_snapshot *snapshot, const char *name, double *values,
                    int64_t room) {
    if (strchr(name, '/'))
        return -1;
    if (strcmp(name, "time") == 0) { // The file gets it only with the commit.
        if (room >= 1)
            *values = schedule_moment(&snapshot->result->problem->schedule, snapshot->row).time;
        return 1;
    }
    h5_enter();
    hid_t dataset = H5Dopen2(snapshot->result->file, name, H5P_DEFAULT);
    int64_t count = read_dataset(snapshot, dataset, values, room);
    h5_close(dataset);
    h5_leave();
    return count;
}

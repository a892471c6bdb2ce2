// Creates a result file: every dataset at its full size, every attribute, and the disk space.
#include <errno.h>
#include <fcntl.h>
#include <hdf5_hl.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "model/readings.h"
#include "output/result.h"

// Filling a larger field with NaN would mean writing it twice.
enum { LARGEST_FILLED = 16 << 20, POSITIONS_AT_ONCE = 1 << 20, METADATA_BYTES = 16 << 10 };

double result_bytes(const struct problem *problem, int64_t rows) {
    const struct sampling *sampling = &problem->sampling;
    const struct ensemble *ensemble = &problem->ensemble;
    char name[READING_NAME_BYTES];
    double series = 0;
    for (int i = 0; i < readings_count(problem); i++)
        series += reading_name(problem, i, name) != NULL;
    double row = (double)member_count(problem) * (row_bytes(sampling) + series * sizeof(double)) +
                 sizeof(double);
    double fixed = (double)(sampling->positions + problem->forest.table_data_count +
                            sampling->row_size - sampling->columns) +
                   (double)ensemble->members *
                       (double)(2 + ensemble->count + ensemble->moves_grid * sampling->positions);
    return (double)rows * row + fixed * sizeof(double) + METADATA_BYTES;
}

struct axis {
    hid_t scale;  // 0 for a dataset that is to become the scale.
    int64_t size; // 0 for no such axis.
};

struct builder {
    const struct problem *problem;
    hid_t file;
    bool right; // No call has failed so far.
    struct axis time, member;
    const char *coordinates; // A sweep's parameters, which readers then attach to each member.
};

struct dataset {
    const char *name;
    struct axis axes[3];
    hid_t type;
    const char *unit;
    bool fills; // With NaN.
};

// netCDF readers need a dimension scale on every axis.
static bool attach_scales(hid_t dataset, const struct dataset *plan) {
    unsigned rank = 0;
    for (const struct axis *axis = plan->axes; axis < plan->axes + 3; axis++) {
        if (axis->size == 0)
            continue;
        if ((axis->scale ? H5DSattach_scale(dataset, axis->scale, rank++)
                         : H5DSset_scale(dataset, path_name(plan->name))) < 0)
            return false;
    }
    return true;
}

static hid_t make_dataset(struct builder *builder, struct dataset plan) {
    hsize_t shape[3];
    int rank = 0;
    for (int i = 0; i < 3; i++)
        if (plan.axes[i].size > 0)
            shape[rank++] = (hsize_t)plan.axes[i].size;
    double not_a_number = NAN;
    hid_t space = H5Screate_simple(rank, shape, NULL);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_layout(creation, H5D_CONTIGUOUS);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, plan.fills ? H5D_FILL_TIME_ALLOC : H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(creation, false);
    if (plan.fills)
        H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &not_a_number);
    hid_t dataset = builder->right ? H5Dcreate2(builder->file, plan.name, plan.type, space,
                                                H5P_DEFAULT, creation, H5P_DEFAULT)
                                   : H5I_INVALID_HID;
    builder->right = dataset >= 0 &&
                     (!plan.unit || h5_put_string(dataset, "units", plan.unit, 0)) &&
                     attach_scales(dataset, &plan);
    h5_close(creation);
    h5_close(space);
    return dataset;
}

static struct axis make_axis(struct builder *builder, const char *name, int64_t size,
                             const char *unit, bool fills) {
    return (struct axis){
        make_dataset(builder, (struct dataset){name, {{0, size}}, H5T_NATIVE_DOUBLE, unit, fills}),
        size};
}

// With a row per time: a field, or without `points` a time series.
static void make_rows(struct builder *builder, const char *name, struct axis points,
                      const char *unit) {
    const struct problem *problem = builder->problem;
    int value_bytes = points.size ? problem->sampling.value_bytes : (int)sizeof(double);
    double bytes = (double)builder->time.size * (double)member_count(problem) *
                   (double)greatest(points.size, 1) * value_bytes;
    bool fills = bytes <= LARGEST_FILLED || points.size + builder->member.size == 0;
    hid_t dataset = make_dataset(builder, (struct dataset){name,
                                                           {builder->time, builder->member, points},
                                                           h5_number_type(value_bytes),
                                                           unit,
                                                           fills});
    if (builder->coordinates && !strstr(name, "restart/"))
        builder->right =
            builder->right && h5_put_string(dataset, "coordinates", builder->coordinates, 0);
    h5_close(dataset);
}

// A swept parameter's values, or with `parameter` -1 the members' numbers.
static hid_t make_per_member(struct builder *builder, const char *name, hid_t type, int parameter) {
    enum { AT_ONCE = 8192 };
    const struct ensemble *ensemble = &builder->problem->ensemble;
    hid_t dataset =
        make_dataset(builder, (struct dataset){name, {builder->member}, type, NULL, false});
    for (int64_t first = 0; builder->right && first < ensemble->members; first += AT_ONCE) {
        double values[AT_ONCE];
        int64_t count = least(AT_ONCE, ensemble->members - first);
        for (int64_t i = 0; i < count; i++)
            values[i] = parameter < 0 ? (double)(first + i)
                                      : ensemble_value(ensemble, parameter, first + i);
        builder->right = h5_write(dataset, rows_slab(first, count), sizeof *values, values);
    }
    return dataset;
}

static void make_members(struct builder *builder, struct axis x) {
    const struct problem *problem = builder->problem;
    const struct ensemble *ensemble = &problem->ensemble;
    builder->member.size = ensemble->members;
    builder->member.scale = make_per_member(builder, "member", H5T_NATIVE_INT64, -1);
    builder->coordinates = ensemble->parameters->name;
    for (int i = 0; i < ensemble->count; i++) {
        const char *name = ensemble->parameters[i].name;
        h5_close(make_per_member(builder, name, H5T_NATIVE_DOUBLE, i));
        if (i > 0 && builder->coordinates)
            builder->coordinates = arena_print(problem->arena, "%s %s", builder->coordinates, name);
    }
    builder->right = builder->right && builder->coordinates;
    h5_close(make_dataset(
        builder, (struct dataset){"status", {builder->member}, H5T_NATIVE_INT, NULL, false}));
    if (ensemble->moves_grid)
        h5_close(make_dataset(builder, (struct dataset){"position",
                                                        {builder->member, x},
                                                        H5T_NATIVE_DOUBLE,
                                                        problem->output.x_unit,
                                                        false}));
}

static void make_restart(struct builder *builder, const struct credits *credits) {
    const struct problem *problem = builder->problem;
    hid_t group = H5Gcreate2(builder->file, "restart", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    builder->right =
        builder->right && h5_put_string(group, "first_config", credits->first_config, 0) &&
        h5_put_number(group, "whole_step", H5T_NATIVE_DOUBLE, problem->whole_step) &&
        h5_put_number(group, "replaces", H5T_NATIVE_INT, credits->replaces) &&
        (!builder->coordinates || h5_put_string(group, "swept", builder->coordinates, 0));
    h5_close(group);
    for (int i = 0; i < problem->forest.table_count; i++) {
        const struct table *table = &problem->forest.tables[i];
        char name[READING_NAME_BYTES];
        snprintf(name, sizeof name, "restart/table_%s", table->name);
        struct axis data = make_axis(builder, name, 2 * table->lookup.rows, NULL, false);
        builder->right =
            builder->right && h5_write(data.scale, rows_slab(0, data.size), sizeof(double),
                                       problem->forest.table_data + table->lookup.offset);
        h5_close(data.scale);
    }
    if (problem->sampling.row_size > problem->sampling.columns) {
        struct axis points = make_axis(builder, "restart/point", problem->body.points, NULL, false);
        make_rows(builder, "restart/state", points, NULL);
        h5_close(points.scale);
    }
}

static bool make_all(struct builder *builder, const struct credits *credits, int64_t rows) {
    const struct problem *problem = builder->problem;
    const struct output_settings *output = &problem->output;
    builder->time = make_axis(builder, "time", rows, output->time_unit, true);
    struct axis x = make_axis(builder, "x", problem->sampling.positions, output->x_unit, false);
    if (problem->ensemble.members > 0)
        make_members(builder, x);
    if (problem->sampling.columns > 0)
        make_rows(builder, "u", x, output->u_unit);
    make_restart(builder, credits);
    char buffer[READING_NAME_BYTES];
    for (int i = 0; i < readings_count(problem); i++) {
        const char *name = reading_name(problem, i, buffer);
        if (name)
            make_rows(builder, name, (struct axis){0}, reading_is_u(i) ? output->u_unit : NULL);
    }
    h5_close(x.scale);
    h5_close(builder->member.scale);
    h5_close(builder->time.scale);
    return builder->right &&
           h5_put_number(builder->file, "format_version", H5T_NATIVE_INT, FORMAT_VERSION) &&
           h5_put_string(builder->file, "diff1d_version", DIFF1D_VERSION, 0) &&
           h5_put_string(builder->file, "config", credits->config, 0) &&
           h5_put_string(builder->file, "method", METHOD_NAMES[problem->method], 0);
}

static bool write_positions(const struct result *result) {
    const struct problem *problem = result->problem;
    struct span all = {0, problem->sampling.positions};
    double *x = malloc((size_t)least(all.end, POSITIONS_AT_ONCE) * sizeof *x);
    hid_t dataset = H5Dopen2(result->file, "x", H5P_DEFAULT);
    bool written = x || out_of_memory(problem->arena->error);
    for (int64_t index = 0; written && index * POSITIONS_AT_ONCE < all.end; index++) {
        struct span part = span_piece(all, POSITIONS_AT_ONCE, index);
#pragma omp parallel for num_threads(loop_threads(problem, span_size(part)))
        for (int64_t entry = part.first; entry < part.end; entry++)
            x[entry - part.first] = stored_position(
                &problem->body, sampling_stored(&problem->sampling, &problem->body, entry));
        written = h5_write(dataset, rows_slab(part.first, span_size(part)), sizeof *x, x);
        if (all.end > POSITIONS_AT_ONCE)
            sync_file_range(result->descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    if (all.end > POSITIONS_AT_ONCE) // Or the first snapshot would queue behind them.
        sync_file_range(result->descriptor, 0, 0,
                        SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    h5_close(dataset);
    free(x);
    return written;
}

// So that a full disk fails now, not a day into the run. Some file systems cannot promise this.
static bool reserve_space(struct result *result, struct error *error) {
    hsize_t size = 0;
    if (H5Fget_filesize(result->file, &size) < 0)
        return result_fail(result, error);
    return fallocate(result->descriptor, 0, 0, (off_t)size) == 0 || errno == EOPNOTSUPP ||
           errno == ENOSYS || errno == EINVAL ||
           fail(error, "cannot write %s: %s", result->name, strerror(errno));
}

bool result_create(struct result *result, const struct problem *problem,
                   const struct credits *credits, int64_t rows, const char *path,
                   const char *name) {
    struct error *error = problem->arena->error;
    h5_enter();
    hid_t access = h5_access();
    *result = (struct result){.problem = problem,
                              .name = name,
                              .file = H5Fcreate(path, H5F_ACC_EXCL, H5P_DEFAULT, access)};
    struct builder builder = {problem, result->file, .right = result->file >= 0};
    bool created =
        (make_all(&builder, credits, rows) && result_sign(result, credits, NAN, error) &&
         result_attach(result, path) && reserve_space(result, error) && write_positions(result)) ||
        result_fail(result, error);
    h5_close(access);
    h5_leave();
    return created;
}

// Creates a result file: every dataset at its full size, every attribute, and the disk space.
#include <errno.h>
#include <fcntl.h>
#include <hdf5_hl.h>
#include <string.h>

#include "base/files.h"
#include "output/checkpoints.h"
#include "output/inputs_checksum.h"
#include "output/result.h"
#include "output/scales.h"

// Filling a larger dataset with NaN would mean writing it twice.
enum { LARGEST_FILLED = 16 << 20, METADATA_BYTES = 16 << 10 };

double result_bytes(const struct datasets *datasets, const struct model *model) {
    const struct dataset *w = &datasets->list[DATASET_W];
    double restart = (double)(model->formulas.table_data_count + (w->name ? w->entries : 0) +
                              datasets->rows + datasets->checkpoint_words);
    return datasets_bytes(datasets, 0) + restart * sizeof(double) + METADATA_BYTES;
}

struct builder {
    const struct datasets *datasets;
    struct arena *arena;
    hid_t file;
    bool right;              // No call has failed so far.
    const char *coordinates; // A sweep's parameters, which readers then attach to each member.
};

static hid_t stored_type(const struct dataset *dataset) {
    if (dataset->is_integer)
        return dataset->value_bytes == sizeof(int) ? H5T_NATIVE_INT : H5T_NATIVE_INT64;
    return h5_number_type(dataset->value_bytes);
}

// `scales` has those for time, member and entry, and is NULL for a dataset that is itself a scale.
static bool attach_scales(const struct builder *builder, hid_t handle,
                          const struct dataset *dataset, struct dimension_scale *const *scales) {
    if (!scales)
        return H5DSset_scale(handle, path_name(dataset->name)) >= 0;
    const bool has_axis[3] = {dataset->per_row, dataset->per_member, dataset->entries > 0};
    struct dimension_scale *used[3];
    int rank = 0;
    for (int i = 0; i < 3; i++)
        if (has_axis[i])
            used[rank++] = scales[i];
    return scales_attach(handle, used, rank, builder->arena);
}

static hid_t make_dataset(struct builder *builder, const struct dataset *dataset,
                          struct dimension_scale *const *scales) {
    if (!dataset->name || !builder->right)
        return H5I_INVALID_HID;
    struct span axes[3];
    struct block all = {
        {0, builder->datasets->rows}, {0, builder->datasets->members}, {0, dataset->entries}};
    int rank = dataset_axes(dataset, all, axes);
    hsize_t shape[3];
    double bytes = dataset->value_bytes;
    for (int axis = 0; axis < rank; axis++)
        bytes *= (double)(shape[axis] = (hsize_t)axes[axis].end);
    bool fills =
        dataset->comes_last || (dataset->per_row && (bytes <= LARGEST_FILLED || rank == 1));

    double not_a_number = NAN;
    hid_t space = H5Screate_simple(rank, shape, NULL);
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_layout(creation, H5D_CONTIGUOUS);
    H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(creation, fills ? H5D_FILL_TIME_ALLOC : H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(creation, false);
    if (fills)
        H5Pset_fill_value(creation, H5T_NATIVE_DOUBLE, &not_a_number);
    hid_t handle = H5Dcreate2(builder->file, dataset->name, stored_type(dataset), space,
                              H5P_DEFAULT, creation, H5P_DEFAULT);
    h5_close(creation);
    h5_close(space);

    builder->right = handle >= 0 && attach_scales(builder, handle, dataset, scales);
    if (dataset->unit)
        builder->right &= h5_put_string(handle, "units", dataset->unit, 0);
    if (dataset->per_row && dataset->per_member && dataset_is_public(dataset))
        builder->right &= h5_put_string(handle, "coordinates", builder->coordinates, 0);
    return handle;
}

static hid_t make_vector(struct builder *builder, const char *name, int64_t size) {
    return make_dataset(
        builder, &(struct dataset){name, .entries = size, .value_bytes = sizeof(double)}, NULL);
}

// What `resume` needs beside the config and the last row.
static void make_restart(struct builder *builder, const struct model *model,
                         const struct provenance *provenance) {
    const struct forest *formulas = &model->formulas;
    hid_t group = h5_create_group(builder->file, "restart");
    builder->right &= h5_put_string(group, "first_config", provenance->first_config, 0);
    builder->right &= h5_put_number(group, "whole_step", H5T_NATIVE_DOUBLE, provenance->unit_step);
    builder->right &= h5_put_number(group, "replaces", H5T_NATIVE_INT, provenance->replaces);
    builder->right &= h5_put_string(group, "checksum",
                                    inputs_checksum(provenance, formulas, &model->sweep).text, 0);
    if (builder->coordinates)
        builder->right &= h5_put_string(group, "swept", builder->coordinates, 0);
    h5_close(group);

    h5_close(make_dataset(
        builder,
        &(struct dataset){builder->datasets->checkpoint_words ? CHECKPOINTS_DATASET : NULL,
                          .entries = builder->datasets->checkpoint_words,
                          .value_bytes = sizeof(int64_t), .is_integer = true},
        NULL));
    for (int i = 0; i < formulas->table_count; i++) {
        const struct table *table = &formulas->tables[i];
        char name[NAME_MAX];
        snprintf(name, sizeof name, "restart/table_%s", table->name);
        hid_t data = make_vector(builder, name, 2 * table->lookup.rows);
        builder->right &= h5_write(data, h5_range(0, 2 * table->lookup.rows), sizeof(double),
                                   formulas->table_data + table->lookup.offset);
        h5_close(data);
    }
}

static bool make_all(struct builder *builder, const struct model *model,
                     const struct provenance *provenance) {
    const struct dataset *list = builder->datasets->list;
    struct dimension_scale time = {.dataset = make_dataset(builder, &list[DATASET_TIME], NULL)};
    struct dimension_scale x = {.dataset = make_dataset(builder, &list[DATASET_X], NULL)};
    struct dimension_scale member = {.dataset = make_dataset(builder, &list[DATASET_MEMBER], NULL)};
    // Without this mark of the CF conventions, ParaView takes a time that has no unit for a length.
    builder->right &= h5_put_string(time.dataset, "axis", "T", 0);
    make_restart(builder, model, provenance);
    struct dimension_scale point = {
        .dataset = make_vector(builder, list[DATASET_W].name ? "restart/point" : NULL,
                               list[DATASET_W].entries)};
    struct dimension_scale cycles = {.dataset = make_dataset(builder, &list[DATASET_CYCLES], NULL)};
    for (int id = DATASET_MEMBER + 1; id < builder->datasets->count; id++) {
        struct dimension_scale *entry = dataset_is_by_cycle(builder->datasets, id) ? &cycles : &x;
        if (id != DATASET_CYCLES)
            h5_close(make_dataset(
                builder, &list[id],
                (struct dimension_scale *[]){&time, &member, id == DATASET_W ? &point : entry}));
    }
    h5_close(make_dataset(
        builder,
        &(struct dataset){ROW_CHECKSUMS_DATASET, .per_row = true, .value_bytes = sizeof(double)},
        (struct dimension_scale *[]){&time, NULL, NULL}));
    builder->right &= scale_finish(&cycles);
    builder->right &= scale_finish(&point);
    builder->right &= scale_finish(&member);
    builder->right &= scale_finish(&x);
    builder->right &= scale_finish(&time);

    builder->right &=
        h5_put_number(builder->file, "format_version", H5T_NATIVE_INT, FORMAT_VERSION);
    builder->right &= h5_put_string(builder->file, "diff1d_version", DIFF1D_VERSION, 0);
    builder->right &= h5_put_string(builder->file, "config", provenance->config, 0);
    builder->right &= h5_put_string(builder->file, "method", provenance->method, 0);
    return builder->right;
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

static bool lay_out(struct result *result, const struct model *model,
                    const struct provenance *provenance, struct arena *arena) {
    struct builder builder = {&result->datasets, arena, result->file, .right = result->file >= 0};
    for (int i = 0; i < model->sweep.count; i++)
        builder.coordinates = arena_print(arena, "%s%s%s", i ? builder.coordinates : "",
                                          i ? " " : "", model->sweep.parameters[i].name);
    if (failed(arena->error) || !make_all(&builder, model, provenance) ||
        (provenance->fit && !fit_group_write(result->file, provenance->fit, arena)))
        return result_fail(result, arena->error);
    return result_write_outcome(result, provenance, NAN, arena->error) &&
           result_attach(result, arena) && reserve_space(result, arena->error);
}

bool result_create(struct result *result, const struct datasets *datasets,
                   const struct model *model, const struct system *first,
                   const struct provenance *provenance, const struct lock *lock,
                   struct arena *arena) {
    h5_enter();
    hid_t access = h5_access();
    hid_t creation = h5_creation(H5P_FILE_CREATE);
    *result = (struct result){.datasets = *datasets,
                              .name = lock->final,
                              .file = H5Fcreate(lock->temporary, H5F_ACC_EXCL, creation, access)};
    bool created = lay_out(result, model, provenance, arena) &&
                   sink_begin(&result->sink, model, first, arena->error);
    h5_close(creation);
    h5_close(access);
    h5_leave();

    if (created && first->sampling.positions > 1 << 20) // Or row 0 would queue behind /x.
        sync_file_range(result->descriptor, 0, 0,
                        SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
    return created;
}

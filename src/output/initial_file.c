#include "output/initial_file.h"

#include <string.h>

#include "output/saved.h"

static bool read_values(const void *context, int64_t first, int64_t count, double *values) {
    const struct initial_file *initial = context;
    if (initial->values) {
        memcpy(values, initial->values + first, (size_t)count * sizeof *values);
        return true;
    }
    struct hyperslab in_row = {
        2, {{initial->row, initial->row + 1}, {first, first + count}}, {1, 1}};
    h5_enter();
    bool read = h5_read(initial->dataset, initial->row < 0 ? h5_range(first, count) : in_row,
                        sizeof *values, values);
    h5_leave();
    return read ||
           refuse(initial->error, "cannot read '%s' in %s as numbers. Check initial.dataset",
                  initial->name, initial->model->initial_file);
}

static bool find_row(struct initial_file *initial, int64_t values) {
    const char *path = initial->model->initial_file;
    const char *name = initial->name;
    if (initial->file < 0)
        return refuse(initial->error, "cannot read initial.file %s: %s. Check the path", path,
                      h5_reason());

    int64_t shape[3];
    int rank = h5_shape(initial->dataset, shape);
    if (rank == 3 && H5Lexists(initial->file, "member", H5P_DEFAULT) > 0)
        return refuse(initial->error,
                      "%s holds a sweep, and initial.file takes one profile. Save one member's as "
                      "a dataset of its own",
                      path);
    if (rank != 1 && rank != 2)
        return refuse(initial->error, "%s has no dataset '%s' of one or two dimensions. %s", path,
                      name,
                      initial->model->field_count > 1 ? "Give that field a formula in [initial]"
                                                      : "Check initial.dataset");

    bool is_ours = !isnan(h5_get_number(initial->file, "format_version")) &&
                   H5Lexists(initial->file, "restart", H5P_DEFAULT) > 0;
    int64_t rows = is_ours && rank == 2 ? saved_whole_rows(initial->file) : shape[0];
    int64_t found = rows > 0 ? shape[rank - 1] : 0;
    initial->row = rank == 2 ? rows - 1 : -1;
    return found == values ||
           refuse(initial->error,
                  "'%s' in %s has %lld values a row, and the grid has %lld points. Make them agree",
                  name, path, (long long)found, (long long)values);
}

bool initial_file_open(struct initial_file *initial, const struct model *model, int field,
                       int64_t values, struct arena *arena) {
    const struct field_definition *own = &model->fields[field];
    if (own->start) {
        *initial = (struct initial_file){{read_values, initial, "the start that was given"},
                                         .values = own->start};
        return own->start_count == values ||
               refuse(
                   arena->error,
                   "the start of %s has %lld values, and the grid has %lld points. Make them agree",
                   own->name, (long long)own->start_count, (long long)values);
    }
    h5_enter();
    *initial = (struct initial_file){{read_values, initial, model->initial_file},
                                     model,
                                     model->fields[field].dataset,
                                     arena->error,
                                     .file = h5_open_to_read(model->initial_file)};
    initial->dataset = H5Dopen2(initial->file, initial->name, H5P_DEFAULT);
    bool found = find_row(initial, values);
    h5_leave();
    if (!found || !model_is_sweep(model))
        return found;

    double *all = arena_array(arena, (size_t)values, sizeof *all);
    bool read = all && read_values(initial, 0, values, all);
    initial->values = all;
    return read;
}

void initial_file_close(struct initial_file *initial) {
    h5_enter();
    h5_close(initial->dataset);
    h5_close(initial->file);
    h5_leave();
}

#include "output/initial_file.h"

#include "model/initial.h"
#include "output/saved.h"

struct source {
    const struct problem *problem;
    hid_t dataset;
    int rank;
    int64_t row;
};

static bool read_values(void *context, int64_t first, int64_t count, double *values) {
    const struct source *source = context;
    struct slab slab = source->rank == 1 ? rows_slab(first, count)
                                         : (struct slab){source->row, 1, first, count, 0, 0};
    return h5_read(source->dataset, slab, sizeof(double), values) ||
           refuse(source->problem->arena->error,
                  "cannot read '%s' in %s as numbers. Check initial.dataset",
                  source->problem->initial_dataset, source->problem->initial_file);
}

static bool load(struct problem *problem, hid_t file, hid_t dataset) {
    struct error *error = problem->arena->error;
    if (file < 0)
        return refuse(error, "cannot read initial.file %s: %s. Check the path",
                      problem->initial_file, h5_reason());
    int64_t shape[3];
    struct source source = {problem, dataset, h5_shape(dataset, shape), 0};
    if (source.rank == 3 && H5Lexists(file, "member", H5P_DEFAULT) > 0)
        return refuse(error,
                      "%s holds a sweep, and initial.file takes one profile. Save one member's as "
                      "a dataset of its own",
                      problem->initial_file);
    if (source.rank != 1 && source.rank != 2)
        return refuse(error,
                      "%s has no dataset '%s' of one or two dimensions. Check initial.dataset",
                      problem->initial_file, problem->initial_dataset);
    bool is_ours = !isnan(h5_get_number(file, "format_version")) &&
                   H5Lexists(file, "restart", H5P_DEFAULT) > 0;
    source.row = (is_ours && source.rank == 2 ? saved_whole_rows(file) : shape[0]) - 1;
    if (source.row < 0 || shape[source.rank - 1] != problem->body.stored_points)
        return refuse(
            error,
            "'%s' in %s has %lld values a row, and the grid has %lld points. Make them agree",
            problem->initial_dataset, problem->initial_file,
            (long long)(source.row < 0 ? 0 : shape[source.rank - 1]),
            (long long)problem->body.stored_points);
    if (problem->ensemble.members == 0)
        return initial_fill(problem, read_values, &source);
    double *values =
        arena_array(problem->arena, (size_t)problem->body.stored_points, sizeof *values);
    problem->initial_values = values;
    return values && read_values(&source, 0, problem->body.stored_points, values);
}

bool initial_file_load(struct problem *problem) {
    h5_enter();
    hid_t file = h5_open_to_read(problem->initial_file);
    hid_t dataset = H5Dopen2(file, problem->initial_dataset, H5P_DEFAULT);
    bool loaded = load(problem, file, dataset);
    h5_close(dataset);
    h5_close(file);
    h5_leave();
    return loaded;
}

#include "output/initial_file.h"

#include <string.h>

#include "output/saved.h"

static bool read_values(const void *context, int64_t first, int64_t count, double *values) {
    const struct initial_file *initial = context;
    if (initial->values) {
        memcpy(values, initial->values + first, (size_t)count * sizeof *values);
        return true;
    }
    h5_enter();
    bool read = packed_read(&initial->u, first, count, values);
    h5_leave();
    return read ||
           refuse(initial->arena->error, "cannot read '%s' in %s as numbers. Check initial.dataset",
                  initial->name, initial->model->initial_file);
}

static bool read_all(struct initial_file *initial) {
    double *all = arena_array(initial->arena, (size_t)initial->count, sizeof *all);
    bool read = all && read_values(initial, 0, initial->count, all);
    initial->values = all;
    return read;
}

static bool find_row(struct initial_file *initial) {
    const char *path = initial->model->initial_file;
    const char *name = initial->name;
    if (initial->file < 0)
        return refuse(initial->arena->error, "cannot read initial.file %s: %s. Check the path",
                      path, h5_reason());

    int64_t shape[3];
    int rank = h5_shape(initial->u.dataset, shape);
    if (rank == 3 && H5Lexists(initial->file, "member", H5P_DEFAULT) > 0)
        return refuse(initial->arena->error,
                      "%s holds a sweep, and initial.file takes one profile. Save one member's as "
                      "a dataset of its own",
                      path);
    if (rank != 1 && rank != 2)
        return refuse(initial->arena->error, "%s has no dataset '%s' of one or two dimensions. %s",
                      path, name,
                      initial->model->field_count > 1 ? "Give that field a formula in [initial]"
                                                      : "Check initial.dataset");

    bool is_ours = !isnan(h5_get_number(initial->file, "format_version")) &&
                   H5Lexists(initial->file, "restart", H5P_DEFAULT) > 0;
    int64_t rows = is_ours && rank == 2 ? result_whole_rows(initial->file) : shape[0];
    initial->count = rows > 0 ? shape[rank - 1] : 0;
    initial->u.row = rank == 2 ? rows - 1 : -1;
    if (is_ours && rank == 2 &&
        H5Lexists(initial->file, "position", H5P_DEFAULT) > 0) { // It has moved.
        h5_close(initial->x.dataset);
        initial->x = packed_open(initial->file, "position");
        initial->x.row = initial->u.row;
    }
    return true;
}

// netCDF stores a dimension that has no coordinate as a dataset with no values.
static bool has_positions(const struct initial_file *initial) {
    int64_t shape[3];
    const char *role = h5_get_string(initial->x.dataset, "NAME", initial->arena);
    int rank = initial->x.row < 0 ? 1 : 2;
    return h5_shape(initial->x.dataset, shape) == rank && shape[rank - 1] == initial->count &&
           initial->count > 1 && !(role && strstr(role, "not a netCDF variable"));
}

// NaN if it cannot be read.
static double position(const struct initial_file *initial, int64_t index) {
    double x = NAN;
    return packed_read(&initial->x, index, 1, &x) ? x : NAN;
}

// Positions may have been stored in single precision.
static bool is_near(double one, double other, double slack) {
    return fabs(one - other) <= slack + 2e-7 * fabs(other);
}

// A long grid is compared at a few thousand points, which any change of grading or layers moves.
static bool is_same_grid(const struct initial_file *initial, const struct mesh *mesh) {
    enum { MOST_COMPARED = 4096 };
    int64_t last = mesh->stored_points - 1;
    int64_t steps = min64(last, MOST_COMPARED);
    double slack = 1e-6 * (stored_position(mesh, last) - stored_position(mesh, 0)) / (double)last;
    bool same = initial->count == mesh->stored_points;
    for (int64_t i = 0; same && i <= steps; i++)
        same = is_near(position(initial, i * last / steps), stored_position(mesh, i * last / steps),
                       slack);
    return same;
}

// A periodic grid does not store its right end, which is its left end again.
static bool check_same_body(const struct initial_file *initial, const struct mesh *mesh) {
    double left = mesh_boundary(mesh, LEFT);
    double right = mesh_boundary(mesh, RIGHT);
    double first = position(initial, 0);
    double last = position(initial, initial->count - 1);
    double slack = 1e-6 * (right - left);
    bool reaches_right = is_near(last, right, slack) ||
                         (mesh->periodic && last < right &&
                          right - last < 1.5 * (last - position(initial, initial->count - 2)));
    return (is_near(first, left, slack) && reaches_right) ||
           refuse(initial->arena->error,
                  "the x of %s goes from %g to %g, and this body from %g to %g. Make them agree, "
                  "or give the start as a [table] of x",
                  initial->model->initial_file, first, last, left, right);
}

// Each array has room for one more.
static bool read_profile(struct initial_file *initial, double **x, double **u) {
    int64_t count = initial->count;
    *x = arena_array(initial->arena, (size_t)count + 1, sizeof **x);
    *u = arena_array(initial->arena, (size_t)count + 1, sizeof **u);
    if (!*x || !*u || !read_values(initial, 0, count, *u))
        return false;
    bool rises = packed_read(&initial->x, 0, count, *x);
    for (int64_t i = 1; rises && i < count; i++)
        rises = (*x)[i] >= (*x)[i - 1];
    return rises || refuse(initial->arena->error, "the x of %s does not increase. Sort it",
                           initial->model->initial_file);
}

static bool carry_over(struct initial_file *initial, const struct mesh *mesh) {
    int64_t count = initial->count;
    double *x = NULL;
    double *u = NULL;
    if (!check_same_body(initial, mesh) || !read_profile(initial, &x, &u))
        return false;
    x[count] = mesh_boundary(mesh, RIGHT);
    u[count] = u[0];
    initial->remap =
        (struct remap){{x, u, count + (mesh->periodic && x[count - 1] < x[count])}, mesh};
    initial->source = remap_source(&initial->remap);
    initial->source.name = initial->model->initial_file;
    return true;
}

static bool open_field(struct initial_file *initial, const struct mesh *mesh) {
    if (!find_row(initial))
        return false;
    initial->has_positions = has_positions(initial);
    if (initial->has_positions && !is_same_grid(initial, mesh))
        return carry_over(initial, mesh);
    if (initial->count != mesh->stored_points)
        return refuse(initial->arena->error,
                      "'%s' in %s has %lld values a row, and the grid has %lld points. Make them "
                      "agree, or store their positions as /x",
                      initial->name, initial->model->initial_file, (long long)initial->count,
                      (long long)mesh->stored_points);
    return !model_is_sweep(initial->model) || read_all(initial);
}

static void open_datasets(struct initial_file *initial) {
    initial->file = h5_open_to_read(initial->model->initial_file);
    initial->u = packed_open(initial->file, initial->name);
    initial->x = packed_open(initial->file, "x");
}

bool initial_file_profile(const struct model *model, int field, struct arena *arena,
                          struct profile *profile) {
    enum { MOST_POINTS = 1 << 22 };
    struct initial_file initial = {
        .model = model, .name = model->fields[field].dataset, .arena = arena};
    double *x = NULL;
    double *u = NULL;
    h5_enter();
    open_datasets(&initial);
    bool is_read = find_row(&initial) &&
                   ((has_positions(&initial) && initial.count <= MOST_POINTS) ||
                    refuse(arena->error,
                           "diff1d can choose a grid for initial.file only if that has an /x, with "
                           "a position for each of at most "
                           "%d values. Give the points of the grid of %s",
                           MOST_POINTS, model->initial_file)) &&
                   read_profile(&initial, &x, &u);
    h5_leave();
    initial_file_close(&initial);
    *profile = (struct profile){x, u, initial.count};
    return is_read;
}

bool initial_file_open(struct initial_file *initial, const struct model *model, int field,
                       const struct mesh *mesh, struct arena *arena) {
    const struct field_definition *own = &model->fields[field];
    *initial = (struct initial_file){
        {read_values, initial, own->start ? "the start that was given" : model->initial_file},
        model,
        own->dataset,
        arena,
        .values = own->start};
    if (own->start)
        return own->start_count == mesh->stored_points ||
               refuse(
                   arena->error,
                   "the start of %s has %lld values, and the grid has %lld points. Make them agree",
                   own->name, (long long)own->start_count, (long long)mesh->stored_points);
    h5_enter();
    open_datasets(initial);
    bool opened = open_field(initial, mesh);
    h5_leave();
    return opened;
}

void initial_file_close(struct initial_file *initial) {
    h5_enter();
    h5_close(initial->u.dataset);
    h5_close(initial->x.dataset);
    h5_close(initial->file);
    h5_leave();
}

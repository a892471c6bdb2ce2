#include "discretize/remap.h"

// The number of the profile's values that lie at x or before it.
static int64_t count_up_to(struct profile profile, double x) {
    int64_t low = 0;
    for (int64_t high = profile.count; low < high;) {
        int64_t middle = (low + high) / 2;
        if (profile.x[middle] <= x)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// x lies before value `next`, and not before the one before that.
static double value_at(struct profile profile, int64_t next, double x) {
    if (next == 0 || next == profile.count)
        return profile.u[next - (next > 0)];
    double part = (x - profile.x[next - 1]) / (profile.x[next] - profile.x[next - 1]);
    return profile.u[next - 1] + part * (profile.u[next] - profile.u[next - 1]);
}

// Simpson's rule is exact for a line times the area. The sum counts from the first value, so that a
// constant keeps its bits.
static double mean_over(struct profile profile, const struct mesh *mesh, struct bounds cell) {
    int64_t next = count_up_to(profile, cell.low);
    double first = value_at(profile, next, cell.low);
    double sum = 0;
    for (double to = cell.low; to < cell.high; next++) {
        double from = to;
        to = next < profile.count ? fmin(profile.x[next], cell.high) : cell.high;
        for (int i = 0; i <= 2; i++) {
            double x = from + 0.5 * i * (to - from);
            sum += (i == 1 ? 4 : 1) * (to - from) / 6 * mesh_area(mesh, x) *
                   (value_at(profile, next, x) - first);
        }
    }
    return first + sum / shell_volume(mesh->geometry, cell.low, cell.high - cell.low);
}

static double edge_before(const struct mesh *mesh, int64_t stored) {
    if (stored == 0 || stored == mesh->stored_points)
        return mesh_boundary(mesh, stored == 0 ? LEFT : RIGHT);
    return 0.5 * (stored_position(mesh, stored - 1) + stored_position(mesh, stored));
}

static bool read_means(const void *context, int64_t first, int64_t count, double *values) {
    const struct remap *remap = context;
    for (int64_t i = 0; i < count; i++)
        values[i] = mean_over(remap->from, remap->to,
                              (struct bounds){edge_before(remap->to, first + i),
                                              edge_before(remap->to, first + i + 1)});
    return true;
}

struct initial_source remap_source(const struct remap *remap) {
    return (struct initial_source){read_means, remap, "the run's start"};
}

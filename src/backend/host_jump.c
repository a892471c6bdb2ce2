#include "backend/host_jump.h"

#include "base/parallel.h"
#include "discretize/linear.h"
#include "numerics/integrate/features.h"

// A line through a function's values a quarter of the way from each end of a piece. At the ends
// themselves it may jump.
struct ramp {
    double start, rise;
};

static double quarter(struct bounds time, int which) {
    return time.low + 0.25 * which * (time.high - time.low);
}

// The two times are rounded, so the slope is taken from them as they are.
static struct ramp ramp_through(struct bounds time, double early, double late) {
    double apart = quarter(time, 3) - quarter(time, 1);
    double slope = apart > 0 ? (late - early) / apart : 0;
    return (struct ramp){early - slope * (quarter(time, 1) - time.low),
                         slope * (time.high - time.low)};
}

static bool source_on_time(const struct system *system) {
    return system->programs[FUNCTION_SOURCE].variables & OF_T;
}

size_t host_jump_bytes(const struct workload *workload) {
    bool may_ramp = workload->needs.on_time && (workload->needs.arrays >> ARRAY_SINK & 1);
    return may_ramp ? 2 * (size_t)workload->system->stencil.points * sizeof(double) : 0;
}

struct source_ramps {
    const struct system *system;
    struct bounds time;
    double *starts, *rises;
};

static void ramp_sources(void *context, struct span points) {
    const struct source_ramps *ramps = context;
    const struct system *system = ramps->system;
    sources_at_zero(system, points, quarter(ramps->time, 1), ramps->starts, NULL);
    sources_at_zero(system, points, quarter(ramps->time, 3), ramps->rises, NULL);
    for (int64_t i = points.first; i < points.end; i++) {
        struct ramp ramp = ramp_through(ramps->time, ramps->starts[i], ramps->rises[i]);
        ramps->starts[i] = ramp.start;
        ramps->rises[i] = ramp.rise;
    }
}

static void ramp_boundary(const struct functions *functions, int side, struct bounds time,
                          struct boundary *boundary) {
    int which = FUNCTION_LEFT + side;
    if (!(function_variables(functions, which) & OF_T))
        return;
    struct ramp ramp = ramp_through(time, function_value(functions, which, 0, 0, quarter(time, 1)),
                                    function_value(functions, which, 0, 0, quarter(time, 3)));
    *(boundary->kind == DIRICHLET ? &boundary->ambient : &boundary->flux) = ramp.start;
    boundary->rise = ramp.rise;
}

bool host_jump(struct host_task *task, void *memory, jump_solver *solve, void *context) {
    const struct system *system = task->system;
    const struct functions functions = system_functions(system, NULL);
    struct stencil stencil = system->stencil;
    struct jump jump = *task->steps->jump;
    struct jump_arrays arrays = jump_arrays_of(task->vectors[VECTOR_W], system->kernel_arrays,
                                               system->real_bytes, jump.origin);
    struct source_ramps ramps = {system, .starts = memory};
    if (source_on_time(system)) {
        arrays.source_at_zero = ramps.starts;
        arrays.rise = ramps.rises = ramps.starts + stencil.points;
    }

    double end = jump.time.high;
    struct bounds time = {jump.time.low, jump.time.low};
    while (time.high < end) {
        time = (struct bounds){time.high, next_breakpoint(&functions, time.high, end)};
        jump.scale = (time.high - time.low) / system->unit_step;
        ramps.time = time;
        for (int side = LEFT; side <= RIGHT; side++)
            ramp_boundary(&functions, side, time, &stencil.boundaries[side]);
        if (arrays.rise)
            parallel_points(task->threads, (struct span){0, stencil.points}, ramp_sources, &ramps);

        double inflows[2];
        if (!solve(context, &jump, &stencil, &arrays, inflows) ||
            !task_report(task, time.high, POLES))
            return false;
        for (int side = LEFT; side <= RIGHT; side++) {
            flux_integral_add(&task->state->inflows[side], inflows[side]);
            if (stencil.boundaries[side].kind == DIRICHLET && stencil.boundaries[side].has_function)
                store_value(arrays.w, arrays.real_bytes, boundary_point(&stencil, side),
                            dirichlet_w(&functions, side, time.high));
        }
    }
    return true;
}

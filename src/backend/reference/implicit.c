// The implicit method written plainly, a point at a time, as a check on the tuned kernels. It works
// from the Butcher table itself (numerics/implicit/scheme.h), in long double, with a fresh Jacobian
// in every iteration, and looks at every point where they search. It shares only the physics and
// the controller.
#include "backend/cost.h"
#include "backend/host.h"
#include "numerics/implicit/features.h"
#include "numerics/reductions.h"

typedef long double wide;

enum { MAX_ITERATIONS = 100 };

struct point {
    wide w, next, net;         // `net` is F at `next`.
    wide known, k[MAX_STAGES]; // h F at each stage, and the earlier stages' part of this one.
    wide row_sum, behind, ahead, to_last, d; // As in numerics/implicit/tridiagonal.h.
    wide last_d;
    struct bounds passed; // By w in the stages so far.
    double mass, scale;   // The mass is 0 at a Dirichlet boundary.
    double derivative;    // Of its source and its inflow.
};

struct reference {
    const struct system *system;
    const struct step_control *control;
    struct functions functions;
    struct point *points, *end;
    int64_t count;
    wide inflows[2]; // At `next`.
};

static struct point *after(const struct reference *reference, int64_t i) {
    return &reference->points[(i + 1) % reference->count];
}

// The conductance of interval i, and the derivatives of its flow by its two points.
static void find_conductance(const struct reference *reference, int64_t i, double t,
                             double found[3]) {
    double *const *arrays = reference->system->coefficients;
    double w[] = {(double)reference->points[i].next, (double)after(reference, i)->next};
    found[0] = found[1] = found[2] = arrays[ARRAY_CONDUCTANCE] ? arrays[ARRAY_CONDUCTANCE][i] : 1;
    if (!arrays[ARRAY_GEOMETRY])
        return;
    double x = arrays[ARRAY_MIDPOINT][i];
    found[0] = arrays[ARRAY_GEOMETRY][i] *
               greater(0, mean_conductivity(&reference->functions, x, w[0], w[1], t));
    for (int k = 0; k < 2; k++) {
        double derivative =
            arrays[ARRAY_GEOMETRY][i] *
            function_value(&reference->functions, FUNCTION_CONDUCTIVITY, x, w[k], t);
        found[k + 1] = derivative >= 0 && isfinite(derivative) ? derivative : found[0];
    }
}

// Sets F at `next`, and the Jacobian of mass * w - weight * F.
static void evaluate(struct reference *reference, double t, wide weight) {
    const struct stencil *stencil = &reference->system->stencil;
    double *const *arrays = reference->system->coefficients;
    struct point *points = reference->points;
    for (int64_t i = 0; i < reference->count; i++) {
        struct term source = {arrays[ARRAY_SOURCE] ? arrays[ARRAY_SOURCE][i] : 0, 0};
        if (arrays[ARRAY_VOLUME] && arrays[ARRAY_VOLUME][i] != 0)
            source = source_at(&reference->functions, arrays[ARRAY_VOLUME][i],
                               arrays[ARRAY_POSITION][i], (double)points[i].next, t);
        points[i].net = source.value;
        points[i].derivative = finite_or_zero(source.derivative);
        points[i].row_sum = points[i].mass - weight * points[i].derivative;
        points[i].behind = points[i].ahead = 0;
    }
    for (int64_t i = 0; i < reference->count - !stencil->periodic; i++) {
        struct point *left = &points[i];
        struct point *right = after(reference, i);
        double k[3];
        find_conductance(reference, i, t, k);
        left->net += k[0] * (right->next - left->next);
        right->net -= k[0] * (right->next - left->next);
        left->ahead = weight * k[2];
        right->behind = weight * k[1];
        left->row_sum -= weight * ((wide)k[2] - k[1]);
        right->row_sum += weight * ((wide)k[2] - k[1]);
    }
    for (int side = LEFT; side <= RIGHT; side++) {
        struct point *point = &points[boundary_point(stencil, side)];
        struct term inflow = {0, 0};
        if (stencil->boundaries[side].kind == ROBIN)
            inflow = robin_inflow(stencil->variant, &reference->functions,
                                  &stencil->boundaries[side], side, (double)point->next, t);
        reference->inflows[side] = point->mass > 0 ? inflow.value : -point->net;
        point->net += reference->inflows[side];
        point->derivative += finite_or_zero(inflow.derivative);
        point->row_sum =
            point->mass > 0 ? point->row_sum - weight * finite_or_zero(inflow.derivative) : 1;
        if (point->mass == 0)
            point->behind = point->ahead = 0;
    }
}

// Gaussian elimination from the left, on the right-hand side `d`. On a periodic domain each point
// gains a coupling to the last one. Returns the largest |d| as u, or NaN.
static double solve(struct reference *reference) {
    struct point *points = reference->points;
    struct point *last = &points[reference->count - 1];
    wide from_last = last->ahead;
    points->to_last = points->behind;
    for (struct point *point = points; point < last; point++) {
        wide pivot = point->row_sum + point->ahead + point->to_last;
        wide for_next = point[1].behind / pivot;
        point[1].row_sum += for_next * point->row_sum;
        point[1].d += for_next * point->d;
        point[1].to_last = for_next * point->to_last;
        last->row_sum += from_last / pivot * point->row_sum;
        last->d += from_last / pivot * point->d;
        from_last *= point->ahead / pivot;
    }
    last->d /= last->row_sum;
    double largest = (double)fabsl(last->d * last->scale);
    for (struct point *point = last; point-- > points;) {
        point->d = (point->d + point->ahead * point[1].d + point->to_last * last->d) /
                   (point->row_sum + point->ahead + point->to_last);
        largest = isfinite(point->d) ? fmax(largest, (double)fabsl(point->d * point->scale)) : NAN;
    }
    return isfinite(points->d) ? largest : NAN;
}

static void set_dirichlet(const struct reference *reference, double t) {
    const struct stencil *stencil = &reference->system->stencil;
    for (int side = LEFT; side <= RIGHT; side++)
        if (stencil->boundaries[side].kind == DIRICHLET && stencil->boundaries[side].has_function)
            reference->points[boundary_point(stencil, side)].next =
                dirichlet_w(&reference->functions, side, t);
}

static struct bounds range_of(const struct reference *reference, struct bounds range) {
    for (const struct point *point = reference->points; point < reference->end; point++)
        range = bounds_with(range, (struct bounds){(double)point->next * point->scale,
                                                   (double)point->next * point->scale});
    return range;
}

// Newton's method for mass * (next - w) = known + weight * F(next, t). If a correction grows, half
// of the one before is taken back.
static bool solve_stage(struct reference *reference, const struct trial_step *trial, double t,
                        wide weight) {
    double before = INFINITY;
    set_dirichlet(reference, t);
    for (struct point *point = reference->points; point < reference->end; point++)
        point->last_d = 0;
    for (int i = 0; i < MAX_ITERATIONS; i++) {
        evaluate(reference, t, weight);
        if (i > 1 &&
            before <= allowed_error(reference->control, range_of(reference, trial->range), 1e-4))
            return true;
        for (struct point *point = reference->points; point < reference->end; point++)
            point->d = point->mass > 0 ? point->mass * (point->w - point->next) + point->known +
                                             weight * point->net
                                       : 0;
        double size = solve(reference);
        bool retreats = !(size < 1.5 * before || (size < INFINITY && i < 2));
        for (struct point *point = reference->points; point < reference->end; point++) {
            point->last_d = retreats ? point->last_d / 2 : point->d;
            point->next += retreats ? -point->last_d : point->d;
        }
        before = retreats ? INFINITY : size;
    }
    return false;
}

// The rough flow into each point from one function goes into `d`.
static void find_rough_flows(const struct reference *reference, struct inspection *inspection) {
    const struct stencil *stencil = &reference->system->stencil;
    double *const *arrays = reference->system->coefficients;
    int side = inspection->which - FUNCTION_LEFT;
    for (int64_t i = 0; i < reference->count; i++) {
        struct point *point = &reference->points[i];
        struct point *ahead = after(reference, i);
        double from = (double)point->w;
        double to = (double)point->next;
        if (inspection->which == FUNCTION_SOURCE) {
            point->d =
                arrays[ARRAY_VOLUME][i] * path_roughness(inspection, arrays[ARRAY_POSITION][i],
                                                         point->passed.low, point->passed.high);
        } else if (side >= LEFT && i == boundary_point(stencil, side)) {
            point->d = (point->mass > 0 ? stencil->boundaries[side].area : 1) *
                       path_roughness(inspection, 0, from, to);
        } else if (side < LEFT && arrays[ARRAY_GEOMETRY][i] > 0) {
            double gap = (double)(ahead->next - point->next);
            from = interval_w(from, (double)ahead->w);
            to = interval_path_end(from, interval_w(to, (double)ahead->next), gap);
            double flow =
                bound_product(arrays[ARRAY_GEOMETRY][i] * fabs(gap),
                              path_roughness(inspection, arrays[ARRAY_MIDPOINT][i], from, to));
            point->d += flow;
            ahead->d += flow;
        }
    }
}

// As in numerics/implicit/unseen.h.
static void find_unseen_error(const struct reference *reference, struct trial_step *trial,
                              double allowed) {
    double length = trial->duration / reference->control->unit_step;
    for (int which = 0; which < FUNCTION_COUNT && trial->unseen <= 1; which++) {
        struct inspection inspection = {reference->functions, which, trial->from, trial->to,
                                        TINY_PART * allowed,  false};
        for (struct point *point = reference->points; point < reference->end; point++)
            point->d = 0;
        if (function_variables(&reference->functions, which))
            find_rough_flows(reference, &inspection);
        if (reference->control->fixed && !inspection.meets_pole)
            continue;
        for (struct point *point = reference->points; point < reference->end; point++) {
            double rough = (double)point->d;
            double change =
                point->mass == 0 && which >= FUNCTION_LEFT
                    ? bound_product(rough, lesser(1, length))
                    : unseen_change(rough, length, point->mass,
                                    which == FUNCTION_CONDUCTIVITY ? 0 : point->derivative);
            point->d = lesser(UNBOUNDED, change);
            trial->unseen = greater(trial->unseen,
                                    change < UNBOUNDED
                                        ? lesser(0.5 * UNBOUNDED, change * point->scale / allowed)
                                        : UNBOUNDED);
        }
        trial->rough_function = which;
        trial->meets_pole = inspection.meets_pole;
    }
}

static bool take_stages(struct reference *reference, struct trial_step *trial) {
    const struct scheme *scheme = &reference->control->scheme;
    const struct tableau *tableau = &scheme->tableau;
    const double *weights = tableau->a[tableau->stages - 1];
    wide h = (wide)trial->duration / reference->control->unit_step;
    for (struct point *point = reference->points; point < reference->end; point++)
        point->next = point->w;
    set_dirichlet(reference, stage_time(scheme, trial, 0));
    evaluate(reference, stage_time(scheme, trial, 0), h * scheme->diagonal);
    for (int stage = 0; stage < tableau->stages; stage++) {
        if (stage > 0 &&
            !solve_stage(reference, trial, stage_time(scheme, trial, stage), h * scheme->diagonal))
            return false;
        for (int side = LEFT; side <= RIGHT; side++)
            trial->inflows[side] += (double)(weights[stage] * h * reference->inflows[side]);
        for (struct point *point = reference->points; point < reference->end; point++) {
            struct bounds now = {(double)point->next, (double)point->next};
            point->passed = stage == 0 ? now : bounds_with(point->passed, now);
            point->w = stage == 0 ? point->next : point->w;
            point->k[stage] = stage == 0 ? h * point->net
                                         : (point->mass * (point->next - point->w) - point->known) /
                                               scheme->diagonal;
            point->known = 0;
            for (int j = 0; j <= stage && stage + 1 < tableau->stages; j++)
                point->known += tableau->a[stage + 1][j] * point->k[j];
        }
    }
    return true;
}

static bool try_step(struct reference *reference, struct trial_step *trial) {
    const struct step_control *control = reference->control;
    const struct tableau *tableau = &control->scheme.tableau;
    double *const *arrays = reference->system->coefficients;
    int last = tableau->stages - 1;
    if (!take_stages(reference, trial))
        return false;
    trial->range = range_of(reference, trial->range);
    for (const struct point *point = reference->points; point < reference->end; point++)
        trial->change = fmax(trial->change, point->scale * (double)fabsl(point->next - point->w));
    double allowed = allowed_error(control, trial->range, 1);
    if (!control->fixed || reference->system->outline.nonlinear)
        find_unseen_error(reference, trial, allowed);
    if (!control->fixed && trial->unseen <= 1) {
        for (int pass = 0; pass < 2; pass++) { // As estimate_error() in numerics/implicit/step.h.
            if (pass > 0)                      // A solve uses up the matrix.
                evaluate(reference, stage_time(&control->scheme, trial, last),
                         (wide)trial->duration / control->unit_step * control->scheme.diagonal);
            for (struct point *point = reference->points; point < reference->end; point++) {
                point->d = pass == 0 ? 0 : point->mass * point->d;
                for (int j = 0; j <= last && point->mass > 0; j++)
                    point->d += (pass == 0 ? 1 - STIFF_GAIN : STIFF_GAIN) *
                                (tableau->a[last][j] - tableau->embedded[j]) * point->k[j];
            }
            trial->error = lesser(INFINITY, solve(reference) / allowed);
        }
    }
    for (int64_t i = reference->count - 1; arrays[ARRAY_GEOMETRY] && i >= 0; i--) {
        double w = interval_w((double)reference->points[i].next, (double)after(reference, i)->next);
        if (arrays[ARRAY_GEOMETRY][i] > 0 &&
            !conductivity_is_valid(&reference->functions, arrays[ARRAY_MIDPOINT][i], w,
                                   stage_time(&control->scheme, trial, last), 10 * allowed))
            trial->invalid = i;
    }
    return trial->invalid == NO_INDEX;
}

static int64_t find_worst_point(const struct reference *reference) {
    const struct point *points = reference->points;
    int64_t worst = 0;
    for (int64_t i = 1; i < reference->count; i++)
        if (isfinite(points->d) ? fabsl(points[i].d) > fabsl(points[worst].d)
                                : fabsl(points[i].w) > fabsl(points[worst].w))
            worst = i;
    return worst;
}

static bool advance(struct host_task *task) {
    const struct system *system = task->system;
    const struct step_control *control = &task->workload->control;
    struct kernel_state *state = task->state;
    struct point *points = task->workspace;
    int64_t count = system->stencil.points;
    struct reference reference = {system, control,        system_functions(system, NULL),
                                  points, points + count, .count = count};
    for (int64_t i = 0; i < count; i++) {
        double dt_over_mass =
            stencil_dt_over_mass(&system->stencil, system->coefficients[ARRAY_DT_OVER_MASS], i);
        points[i] = (struct point){
            .w = load_value(task->field, system->real_bytes, i),
            .mass = dt_over_mass > 0 ? 1 / dt_over_mass : 0,
            .scale = zone_scale(system->sampling.zones, system->sampling.zone_count, i)};
    }

    for (struct cursor cursor = {0}; cursor.step < task->steps->count && !state->fault.kind;) {
        struct trial_step trial =
            control_propose(control, task->steps, &cursor, &state->controller);
        if (!control->fixed)
            control_shorten(&trial, next_breakpoint(&reference.functions, trial.from, trial.to));
        bool solved = try_step(&reference, &trial);
        bool rough_in_u = function_variables(&reference.functions, trial.rough_function) & OF_U;
        enum verdict verdict =
            control_judge(control, task->steps, count, &trial, solved, rough_in_u, &cursor, state);
        if (verdict == GIVE_UP && trial.invalid == NO_INDEX)
            state->fault.point = find_worst_point(&reference);
        if (verdict == ACCEPT) {
            set_dirichlet(&reference, trial.to);
            for (int64_t i = 0; i < count; i++)
                points[i].w = points[i].next;
            for (int side = LEFT; side <= RIGHT; side++)
                flux_integral_add(&state->inflows[side], trial.inflows[side]);
        }
        if (!task_report(task, cursor.t, verdict == ACCEPT))
            return false;
    }
    for (int64_t i = 0; i < count; i++)
        store_value(task->field, system->real_bytes, i, (double)points[i].w);
    return true;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    (void)threads;
    return (size_t)workload->system->stencil.points * sizeof(struct point);
}

const struct host_kernel REFERENCE_IMPLICIT_KERNEL = {workspace_bytes, advance,
                                                      .cost = 20 * IMPLICIT_COST};

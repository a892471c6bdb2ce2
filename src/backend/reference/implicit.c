// TR-BDF2 written plainly, a point at a time, as a check on the tuned kernels. It shares only the
// physics and the step-size controller with them; numerics/implicit/step.h has the equations. It
// works in long double, and iterates every stage to convergence, so it needs none of their care
// against rounding.
#include "backend/cost.h"
#include "backend/host.h"
#include "numerics/implicit/control.h"
#include "numerics/physics.h"

typedef long double wide;

enum { MAX_ITERATIONS = 50 };
static const wide DIAGONAL = 1 - M_SQRT2l / 2, EXTRAPOLATION = (1 + M_SQRT2l) / 2;

struct point {
    wide w, base, next, net, start_net;      // `net` is F at `next`, and `start_net` is F at `w`.
    wide row_sum, behind, ahead, to_last, d; // As in numerics/implicit/tridiagonal.h.
    double mass, scale;                      // The mass is 0 at a Dirichlet boundary.
};

struct reference {
    const struct system *system;
    const struct step_control *control;
    struct functions functions;
    struct point *points;
    int64_t count;
    wide inflows[2]; // At `next`.
};

static struct term conductance(const struct reference *reference, int64_t i, double shift,
                               double t) {
    double *const *arrays = reference->system->coefficients;
    if (!arrays[ARRAY_GEOMETRY])
        return (struct term){arrays[ARRAY_CONDUCTANCE] ? arrays[ARRAY_CONDUCTANCE][i] : 1, 0};
    double w = interval_w((double)reference->points[i].next,
                          (double)reference->points[(i + 1) % reference->count].next) +
               shift;
    return (struct term){coefficient_at(&reference->functions, FUNCTION_CONDUCTIVITY,
                                        arrays[ARRAY_GEOMETRY][i], arrays[ARRAY_MIDPOINT][i], w, t),
                         coefficient_at(&reference->functions, DERIVATIVE_CONDUCTIVITY,
                                        arrays[ARRAY_GEOMETRY][i], arrays[ARRAY_MIDPOINT][i], w,
                                        t)};
}

static wide finite_or_zero(double derivative) {
    return isfinite(derivative) ? derivative : 0;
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
        points[i].row_sum = points[i].mass - weight * finite_or_zero(source.derivative);
        points[i].behind = points[i].ahead = 0;
    }
    for (int64_t i = 0; i < reference->count - !stencil->periodic; i++) {
        struct point *left = &points[i];
        struct point *right = &points[(i + 1) % reference->count];
        struct term k = conductance(reference, i, 0, t);
        k = k.value >= 0 ? k : (struct term){0, 0};
        wide dk_term = 0.5 * finite_or_zero(k.derivative) * (right->next - left->next);
        left->net += k.value * (right->next - left->next);
        right->net -= k.value * (right->next - left->next);
        left->ahead = weight * (k.value + dk_term);
        right->behind = weight * (k.value - dk_term);
        left->row_sum -= 2 * weight * dk_term;
        right->row_sum += 2 * weight * dk_term;
    }
    for (int side = LEFT; side <= RIGHT; side++) {
        struct point *point = &points[boundary_point(stencil, side)];
        struct term inflow = {0, 0};
        if (stencil->boundaries[side].kind == ROBIN)
            inflow = robin_inflow(stencil->variant, &reference->functions,
                                  &stencil->boundaries[side], side, (double)point->next, t);
        reference->inflows[side] = point->mass > 0 ? inflow.value : -point->net;
        point->net += reference->inflows[side];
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

static struct bounds range_of(const struct reference *reference, const struct trial_step *trial) {
    struct bounds range = {trial->low, trial->high};
    for (const struct point *point = reference->points;
         point < reference->points + reference->count; point++)
        range = (struct bounds){fmin(range.low, (double)point->next * point->scale),
                                fmax(range.high, (double)point->next * point->scale)};
    return range;
}

// Newton's method for mass * (next - base) = weight * (F(next, t) + start * F(w)).
static bool solve_stage(struct reference *reference, const struct trial_step *trial, double t,
                        wide weight, int start) {
    struct point *end = reference->points + reference->count;
    double correction = INFINITY;
    set_dirichlet(reference, t);
    for (int i = 0; i < MAX_ITERATIONS && !isnan(correction); i++) {
        evaluate(reference, t, weight);
        if (i > 1 &&
            correction <= allowed_error(reference->control, range_of(reference, trial), 1e-4))
            return true;
        for (struct point *point = reference->points; point < end; point++)
            point->d = point->mass * (point->base - point->next) +
                       weight * (point->net + start * point->start_net);
        correction = solve(reference);
        for (struct point *point = reference->points; point < end; point++)
            point->next += point->d;
    }
    return false;
}

static bool try_step(struct reference *reference, struct trial_step *trial) {
    struct point *points = reference->points;
    double margin = step_margin(trial->from, trial->to);
    wide weight = DIAGONAL * trial->duration / reference->control->unit_step;
    for (int64_t i = 0; i < reference->count; i++)
        points[i].base = points[i].next = points[i].w;
    set_dirichlet(reference, trial->from + margin);
    evaluate(reference, trial->from + margin, weight);
    wide inflows[2] = {reference->inflows[LEFT], reference->inflows[RIGHT]};
    for (int64_t i = 0; i < reference->count; i++)
        points[i].start_net = points[i].net;

    if (!solve_stage(reference, trial, (double)(trial->from + 2 * DIAGONAL * trial->duration),
                     weight, 1))
        return false;
    for (int side = LEFT; side <= RIGHT; side++)
        inflows[side] = EXTRAPOLATION * (inflows[side] + reference->inflows[side]);
    for (int64_t i = 0; i < reference->count; i++)
        points[i].base += EXTRAPOLATION * (points[i].next - points[i].base);
    if (!solve_stage(reference, trial, trial->to - margin, weight, 0))
        return false;
    for (int side = LEFT; side <= RIGHT; side++)
        trial->inflows[side] = (double)(weight * (inflows[side] + reference->inflows[side]));

    for (struct point *point = points; point < points + reference->count; point++)
        point->d = M_SQRT2l * weight * point->start_net +
                   point->mass * (2 * DIAGONAL * (point->next - point->base) +
                                  (point->w - point->base) / EXTRAPOLATION);
    struct bounds range = range_of(reference, trial);
    double error =
        solve(reference) / (double)(3 * DIAGONAL) / allowed_error(reference->control, range, 1);
    trial->error = reference->control->fixed ? 0 : (isnan(error) ? INFINITY : error);
    trial->low = range.low;
    trial->high = range.high;

    // A conductivity is invalid only if moving u by ten times the tolerance does not mend it.
    double slack = allowed_error(reference->control, range, 10);
    for (int64_t i = reference->count - 1 - !reference->system->stencil.periodic; i >= 0; i--) {
        bool valid = false;
        for (int shift = -1; shift <= 1; shift++)
            valid =
                valid || conductance(reference, i, shift * slack, trial->to - margin).value >= 0;
        trial->invalid = valid ? trial->invalid : i;
    }
    return trial->invalid == NO_INDEX;
}

static void give_up(const struct reference *reference, const struct trial_step *trial,
                    struct fault *fault) {
    const struct point *points = reference->points;
    int64_t worst = 0;
    for (int64_t i = 1; i < reference->count; i++)
        if (isfinite(points->d) ? fabsl(points[i].d) > fabsl(points[worst].d)
                                : fabsl(points[i].w) > fabsl(points[worst].w))
            worst = i;
    *fault = trial->invalid != NO_INDEX
                 ? (struct fault){trial->to, trial->invalid, FAULT_CONDUCTIVITY}
                 : (struct fault){trial->from, worst, FAULT_DIVERGED};
}

static bool advance(struct host_task *task) {
    const struct system *system = task->system;
    struct kernel_state *state = task->state;
    struct point *points = task->workspace;
    struct reference reference = {system, &task->workload->control, system_functions(system, NULL),
                                  points, .count = system->stencil.points};
    const double *x =
        system
            ->coefficients[system->coefficients[ARRAY_POSITION] ? ARRAY_POSITION : ARRAY_MIDPOINT];
    for (int64_t i = 0; i < reference.count; i++) {
        double dt_over_mass =
            stencil_dt_over_mass(&system->stencil, system->coefficients[ARRAY_DT_OVER_MASS], i);
        points[i] = (struct point){
            .w = load_value(task->field, system->real_bytes, i),
            .mass = dt_over_mass > 0 ? 1 / dt_over_mass : 0,
            .scale = zone_scale(system->sampling.zones, system->sampling.zone_count, i)};
    }

    for (struct cursor cursor = {0}; cursor.step < task->steps->count && !state->fault.kind;) {
        struct trial_step trial =
            control_propose(reference.control, task->steps, &cursor, &state->controller);
        if (!reference.control->fixed && system->dependence.on_time)
            control_shorten(&trial, task->steps, &cursor,
                            control_breakpoint(&reference.functions, &system->stencil,
                                               system->dependence.moving_breakpoints, x, 0, 1,
                                               &trial));
        bool solved = try_step(&reference, &trial);
        enum verdict verdict = control_judge(reference.control, task->steps, &trial, solved,
                                             &cursor, &state->controller);
        if (verdict == GIVE_UP)
            give_up(&reference, &trial, &state->fault);
        if (verdict == ACCEPT) {
            set_dirichlet(&reference, trial.to);
            for (int64_t i = 0; i < reference.count; i++)
                points[i].w = points[i].next;
            for (int side = LEFT; side <= RIGHT; side++)
                flux_integral_add(&state->inflows[side], trial.inflows[side]);
        }
        if (!task_report(task, cursor.t, verdict == ACCEPT))
            return false;
    }
    for (int64_t i = 0; i < reference.count; i++)
        store_value(task->field, system->real_bytes, i, (double)points[i].w);
    return true;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    (void)threads;
    return (size_t)workload->system->stencil.points * sizeof(struct point);
}

const struct host_kernel REFERENCE_IMPLICIT_KERNEL = {workspace_bytes, advance,
                                                      .cost = 20 * IMPLICIT_COST};

// The plainest stencil kernel: the whole domain is one segment, updated once per step, on one
// thread. The fast kernels must match it bit for bit. Read it first.
#include "backend/reference/stencil.h"

#include <string.h>

#include "numerics/update.h"

enum { UPDATES_PER_REPORT = 1 << 20 };

struct reference {
    const struct system *system;
    const struct steps *steps;
    struct kernel_state *state;
    struct functions functions;
    struct segment segment;
    real edge_dt_over_mass[2], edge_diagonal[2];
};

static void load_coefficients(struct reference *reference) {
    const struct stencil *stencil = &reference->system->stencil;
    const real *const *arrays = (const real *const *)reference->system->kernel_arrays;
    struct segment *segment = &reference->segment;
    real scale = (real)reference->steps->scale;

    segment->uniform_dt_over_mass = (real)stencil->dt_over_mass * scale;
    for (int64_t i = 0; arrays[ARRAY_DT_OVER_MASS] && i < stencil->points; i++)
        segment->dt_over_mass[i] = arrays[ARRAY_DT_OVER_MASS][i] * scale;
    for (int64_t i = 0; (stencil->variant & HAS_ARRAYS) && i <= stencil->points; i++)
        segment->conductance[i] =
            arrays[ARRAY_CONDUCTANCE]
                ? arrays[ARRAY_CONDUCTANCE][wrap_point(i - 1, stencil->points)]
                : 0;
    if (arrays[ARRAY_SOURCE])
        memcpy(segment->source, arrays[ARRAY_SOURCE], field_bytes(reference->system));

    for (int side = LEFT; side <= RIGHT; side++) {
        int64_t point = boundary_point(stencil, side);
        reference->edge_dt_over_mass[side] =
            (real)stencil_dt_over_mass(stencil, NULL, point) * scale;
        reference->edge_diagonal[side] = 1;
        if (stencil->variant & HAS_ARRAYS) {
            reference->edge_dt_over_mass[side] = segment->dt_over_mass[point];
            reference->edge_diagonal[side] = segment->conductance[side == LEFT ? 1 : point];
        }
    }
}

static void update_coefficients(struct reference *reference, double t) {
    const struct system *system = reference->system;
    double *const *arrays = system->coefficients;
    const struct segment *segment = &reference->segment;
    int64_t points = system->stencil.points;

    for (int64_t i = 0; arrays[ARRAY_GEOMETRY] && i < points - !system->stencil.periodic; i++) {
        segment->conductance[i + 1] = (real)midpoint_conductance(
            &reference->functions, arrays[ARRAY_GEOMETRY][i], arrays[ARRAY_MIDPOINT][i],
            segment->w[i], segment->w[wrap_point(i + 1, points)], t);
        if (conductance_invalid(segment->conductance[i + 1]) && span_holds(system->owned, i))
            note_fault(&reference->state->fault, t, i, FAULT_CONDUCTIVITY);
    }
    segment->conductance[0] = segment->conductance[points];

    for (int64_t i = 0; i < points; i++) {
        real diagonal = segment->conductance[i] + segment->conductance[i + 1];
        if (arrays[ARRAY_VOLUME]) {
            struct term source = source_at(&reference->functions, arrays[ARRAY_VOLUME][i],
                                           arrays[ARRAY_POSITION][i], segment->w[i], t);
            segment->source[i] = (real)source.value;
            diagonal += (real)sink_diagonal(source.derivative);
        }
        if (i == 0 || i == points - 1)
            reference->edge_diagonal[i > 0] = diagonal;
        if (variant_checks_stability(system->stencil.variant) &&
            is_unstable(segment->dt_over_mass[i], diagonal) && span_holds(system->owned, i))
            note_fault(&reference->state->fault, t, i, FAULT_UNSTABLE);
    }
}

static void update_edge(struct reference *reference, int side, int64_t step, real net,
                        real weight) {
    const struct stencil *stencil = &reference->system->stencil;
    int i = (int)boundary_point(stencil, side);
    real *w = reference->segment.w;
    struct boundary_step point = {
        .w = w[i], .net = net, .diagonal = reference->edge_diagonal[side]};
    if (stencil->boundaries[side].kind != ZERO_FLUX)
        point = apply_boundary(stencil->variant, &reference->functions, &stencil->boundaries[side],
                               side, reference->steps, step, weight, point,
                               &reference->state->inflows[side]);
    if (point.unstable)
        note_fault(&reference->state->fault, step_time(reference->steps, step), i, FAULT_UNSTABLE);
    update_point(stencil->variant, &reference->segment, i, w[i], reference->edge_dt_over_mass[side],
                 point.net, weight);
    if (point.sets_w)
        w[i] = point.w;
}

static void take_step(struct reference *reference, int64_t step) {
    const struct stencil *stencil = &reference->system->stencil;
    real weight = reference->steps->weights ? (real)reference->steps->weights[step] : 1;
    real first = reference->segment.w[0];
    real last = reference->segment.w[stencil->points - 1];

    if (stencil->variant & INTERIOR_FUNCTIONS)
        update_coefficients(reference, step_time(reference->steps, step));
    struct edges nets =
        update_interior(stencil->variant, &reference->segment, (int)stencil->points,
                        stencil->periodic ? last : first, stencil->periodic ? first : last, weight);
    update_edge(reference, LEFT, step, nets.first, weight);
    update_edge(reference, RIGHT, step, nets.last, weight);
}

bool PRECISE(reference_advance)(struct host_task *task) {
    const struct steps *steps = task->steps;
    size_t bytes = field_bytes(task->system);
    int64_t points = task->system->stencil.points;
    real(*arrays)[points + 1] = task->workspace;
    struct reference reference = {task->system, steps, task->state,
                                  system_functions(task->system, NULL),
                                  .segment = {.w = task->field,
                                              .change = arrays[0],
                                              .sum = arrays[1],
                                              .conductance = arrays[2],
                                              .dt_over_mass = arrays[3],
                                              .source = arrays[4]}};
    task->vectors[VECTOR_CHANGE] = reference.segment.change;
    task->vectors[VECTOR_SUM] = reference.segment.sum;

    load_coefficients(&reference);
    if (steps->begins) {
        memset(reference.segment.change, 0, bytes);
        memcpy(reference.segment.sum, task->field, bytes);
        task->state->inflows[LEFT].change = task->state->inflows[RIGHT].change = 0;
    }
    for (int64_t done = 0; done < steps->count && !task->state->fault.kind;) {
        int64_t first = done;
        int64_t end = min64(steps->count, first + divide_up(UPDATES_PER_REPORT, points));
        while (done < end && !task->state->fault.kind)
            take_step(&reference, done++);
        if (!task_report(task, step_time(steps, done), done - first))
            return false;
    }
    if (steps->finishes)
        memcpy(task->field, reference.segment.sum, bytes);
    return true;
}

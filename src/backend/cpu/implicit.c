// The implicit method on one core. It computes in double precision; a single-precision field is
// rounded after each leg.
#include <string.h>

#include "backend/host.h"
#include "base/simd.h"
#include "formula/switches.h"
#include "model/laws.h"

// The same for every instruction set, so that all give the same bits.
enum { LANES = 8 };

struct team {
    const struct problem *problem;
    int64_t rows;
    double *scratch;
};

#define ROWS (stepper->team.rows)
#define STEPPER_ARRAY(name) lanes *name

#include "numerics/implicit/march.h"

enum { POINT_STEPS_PER_BEAT = 1 << 18 };

struct implicit {
    struct host_backend host;
    struct stepper stepper;
    struct course course;
};

TEAMWORK int team_strands(const struct stepper *stepper) {
    (void)stepper;
    return LANES;
}

TEAMWORK int team_first_strand(const struct stepper *stepper) {
    (void)stepper;
    return 0;
}

TEAMWORK void team_trade(const struct stepper *stepper, int distance, const lanes first,
                         const lanes last, lanes before, lanes after) {
    (void)stepper;
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++)
        before[lane] = last[(lane - distance) & (LANES - 1)];
#pragma GCC unroll 8
    for (int lane = 0; lane < LANES; lane++)
        after[lane] = first[(lane + distance) & (LANES - 1)];
}

TEAMWORK double team_max(const struct stepper *stepper, double value) {
    (void)stepper;
    return value;
}

TEAMWORK bool team_any(const struct stepper *stepper, bool holds) {
    (void)stepper;
    return holds;
}

TEAMWORK void team_law(const struct stepper *stepper, int law, row_number first, lanes *x, lanes *w,
                       double t, lanes *results) {
    for (row_number row = first; row <= ROWS; row += BLOCK / LANES) {
        int count = (int)least(BLOCK, (ROWS + 1 - row) * LANES);
        memcpy(results[row],
               program_block(&stepper->team.problem->laws[law], stepper->team.scratch, count,
                             x[row], w[row], t),
               (size_t)count * sizeof(double));
    }
}

TEAMWORK double team_end_law(const struct stepper *stepper, int law, double w, double t) {
    return program_value(&stepper->team.problem->laws[law], 0, w, t);
}

TEAMWORK bool team_may_switch(const void *team, double x, struct bounds time) {
    for (int law = LAW_CONDUCTIVITY; law < LAW_COUNT; law++)
        if (program_may_switch(&((const struct team *)team)->problem->laws[law], x, time))
            return true;
    return false;
}

TEAMWORK struct fault march_as(int form, struct implicit *implicit, const struct leg *leg) {
    struct stepper own = implicit->stepper; // Which no store to an array can then alias.
    struct stepper *stepper = &own;
    stepper->form = form;
    struct fault fault = stepper_march(stepper, leg, divide_up(POINT_STEPS_PER_BEAT, ROWS * LANES),
                                       &implicit->course, implicit->host.tallies);
    implicit->stepper = own;
    return fault;
}

// The loops are much tighter where it is known that there are no inner laws.
TEAMWORK struct fault march(struct implicit *implicit, const struct leg *leg) {
    int form = implicit->host.backend.problem->chain.form;
    if (form & FORM_INNER_LAWS)
        return march_as(form | FORM_SOURCE, implicit, leg);
    return march_as((form & FORM_END_LAW) | FORM_SOURCE, implicit, leg);
}

FOR_EACH_SIMD(struct fault, march, (struct implicit * implicit, const struct leg *leg),
              (implicit, leg));

static bool advance(struct backend *backend, const struct leg *leg, bool last) {
    (void)last;
    struct implicit *implicit = (struct implicit *)backend;
    struct stepper *stepper = &implicit->stepper;
    struct course *course = &implicit->course;
    const struct problem *problem = backend->problem;
    double began = clock_seconds();
    for (int lane = 0; lane < LANES; lane++)
        for (row_number row = 1; row <= ROWS; row++)
            stepper->w[row][lane] =
                field_value(problem, problem->field,
                            least(point_at(stepper, row, lane), problem->chain.points - 1));
    *course = (struct course){.controller = backend->controller};
    bool going = true;
    while (going && course->sweep < leg->sweeps) {
        backend->fault = march_for[problem->forest.simd](implicit, leg);
        backend->controller = course->controller;
        double within = course->within ? (course->t - leg_time(leg, course->sweep)) / leg->dt : 0;
        going = backend->fault.kind == FAULT_NONE &&
                backend->pulse.beat(backend->pulse.context,
                                    ((double)course->sweep + within) / (double)leg->sweeps);
    }
    for (int lane = 0; lane < LANES; lane++)
        for (row_number row = 1;
             row <= ROWS && point_at(stepper, row, lane) < problem->chain.points; row++)
            field_store(problem, problem->field, point_at(stepper, row, lane),
                        stepper->w[row][lane]);
    implicit->host.busy_seconds += clock_seconds() - began;
    return going;
}

// The odd length keeps like rows of different arrays out of the same cache set. Those that the
// form does not use are never touched.
static bool equip(struct stepper *stepper, const struct problem *problem) {
    lanes **arrays[IMPLICIT_ARRAYS] = {
        &stepper->capacity, &stepper->scale,  &stepper->conductance,  &stepper->w,
        &stepper->base,     &stepper->next,   &stepper->start_flow,   &stepper->correction,
        &stepper->gain,     &stepper->lower,  &stepper->upper,        &stepper->left,
        &stepper->source,   &stepper->middle, &stepper->geometry,     &stepper->conductance_slope,
        &stepper->position, &stepper->volume, &stepper->source_slope, &stepper->start_source};
    size_t length = (size_t)(ROWS + 2) | 1;
    lanes *all = arena_aligned(problem->arena, IMPLICIT_ARRAYS * length * sizeof(lanes));
    for (size_t i = 0; all && i < IMPLICIT_ARRAYS; i++)
        *arrays[i] = all + i * length;
    if (problem->chain.form & FORM_INNER_LAWS)
        stepper->team.scratch =
            arena_aligned(problem->arena, program_scratch_bytes(problem->law_registers));
    return all && !failed(problem->arena->error);
}

struct backend *implicit_create(struct problem *problem) {
    static const struct backend_operations VERBS = HOST_OPERATIONS(advance);
    struct implicit *implicit = (struct implicit *)host_create(problem, sizeof *implicit, &VERBS);
    if (!implicit)
        return NULL;
    struct stepper *stepper = &implicit->stepper;
    *stepper = (struct stepper){
        .team = {problem, greatest(2, divide_up(problem->chain.points, LANES)), NULL},
        .chain = &problem->chain,
        .form = problem->chain.form,
        .rules = laws_implicit_rules(problem)};
    if (!equip(stepper, problem))
        return NULL;
    double *scales = (double *)stepper->correction; // Free until the first step.
    sampling_scales(&problem->sampling, scales);
    stepper_load(stepper, (const double *const *)problem->columns, scales);
    implicit->host.backend.controller =
        (struct controller){.low = problem->lowest, .high = problem->highest};
    return &implicit->host.backend;
}

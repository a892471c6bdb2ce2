// The plain back end: the whole chain is one strand, swept once per step, on one thread. The fast
// back ends must match it bit for bit. Read it first.
#include <string.h>

#include "backend/end_step.h"
#include "backend/host.h"
#include "base/machine.h"
#include "numerics/sweep.h"

// The strand's rows are counted in an int.
enum { MOST_POINTS = 1 << 30, UPDATES_PER_BEAT = 1 << 20 };

struct reference {
    struct host_backend host;
    struct strand strand;
    real edge_rate[2], edge_drain[2];
};

static void load_columns(struct reference *reference, const struct leg *leg) {
    const struct problem *problem = reference->host.backend.problem;
    const real *const *columns = (const real *const *)problem->packed_columns;
    struct strand *strand = &reference->strand;
    int64_t points = problem->chain.points;
    strand->inner_rate = (real)problem->chain.rate * (real)leg->scale;
    for (int64_t i = 0; columns[COLUMN_RATE] && i < points; i++)
        strand->rate[i] = columns[COLUMN_RATE][i] * (real)leg->scale;
    for (int64_t i = 0; columns[COLUMN_CONDUCTANCE] && i <= points; i++)
        strand->conductance[i] = columns[COLUMN_CONDUCTANCE][wrap_point(i - 1, points)];
    if (columns[COLUMN_SOURCE])
        memcpy(strand->source, columns[COLUMN_SOURCE], (size_t)points * sizeof(real));
    for (int side = LEFT; side <= RIGHT; side++) {
        bool inner = problem->chain.periodic && !columns[COLUMN_RATE];
        reference->edge_rate[side] =
            inner ? strand->inner_rate : (real)problem->chain.ends[side].rate * (real)leg->scale;
        reference->edge_drain[side] =
            strand->conductance ? strand->conductance[side == LEFT ? 1 : points - 1] : 1;
    }
}

static void apply_laws(struct reference *reference, double t) {
    struct backend *backend = &reference->host.backend;
    const struct problem *problem = backend->problem;
    double *const *columns = problem->columns;
    const struct strand *strand = &reference->strand;
    int64_t points = problem->chain.points;
    for (int64_t i = 0; columns[COLUMN_GEOMETRY] && i < points - !problem->chain.periodic; i++) {
        double mean = interval_mean(strand->w[i], strand->w[wrap_point(i + 1, points)]);
        double law =
            program_value(&problem->laws[LAW_CONDUCTIVITY], columns[COLUMN_MIDDLE][i], mean, t);
        strand->conductance[i + 1] = (real)(columns[COLUMN_GEOMETRY][i] * law);
        if (conductance_invalid(strand->conductance[i + 1]) && span_holds(problem->own, i))
            note_fault(&backend->fault, t, i, FAULT_CONDUCTIVITY);
    }
    strand->conductance[0] = strand->conductance[points];
    for (int64_t i = 0; i < points; i++) {
        real drain = strand->conductance[i] + strand->conductance[i + 1];
        if (columns[COLUMN_VOLUME]) {
            double x = columns[COLUMN_POSITION][i];
            double volume = columns[COLUMN_VOLUME][i];
            strand->source[i] =
                (real)(volume * program_value(&problem->laws[LAW_SOURCE], x, strand->w[i], t));
            drain +=
                loss(volume, program_value(&problem->laws[LAW_SOURCE_SLOPE], x, strand->w[i], t));
        }
        if (i == 0 || i == points - 1)
            reference->edge_drain[i > 0] = drain;
        if (form_is_watched(problem->chain.form) && outgrows_step(strand->rate[i], drain) &&
            span_holds(problem->own, i))
            note_fault(&backend->fault, t, i, FAULT_UNSTABLE);
    }
}

static void move_edge(struct reference *reference, enum side side, const struct leg *leg,
                      int64_t sweep, real net, real weight) {
    struct backend *backend = &reference->host.backend;
    const struct chain *chain = &backend->problem->chain;
    const struct end *end = &chain->ends[side];
    int row = (int)end_point(backend->problem, side);
    real *w = reference->strand.w;
    struct end_law law = {0, 0};
    if (end->kind != END_CLOSED) {
        law = host_end_law(backend->problem, side, leg, sweep, w[row], reference->edge_drain[side],
                           &backend->fault);
        net = end_admit(chain->form, end, law, net, leg->scale, weight,
                        &reference->host.tallies[side]);
    }
    integrate(chain->form, &reference->strand, row, w[row], reference->edge_rate[side], net,
              weight);
    if (end->kind == END_HELD && end->varies)
        w[row] = (real)law.value;
}

static void sweep_once(struct reference *reference, const struct leg *leg, int64_t sweep) {
    const struct chain *chain = &reference->host.backend.problem->chain;
    const struct strand *strand = &reference->strand;
    real weight = leg->weights ? (real)leg->weights[sweep] : 1;
    real first = strand->w[0];
    real last = strand->w[chain->points - 1];
    if (chain->form & FORM_INNER_LAWS)
        apply_laws(reference, leg_time(leg, sweep));
    struct edges nets =
        sweep_inside(chain->form, strand, (int)chain->points, chain->periodic ? last : first,
                     chain->periodic ? first : last, weight);
    move_edge(reference, LEFT, leg, sweep, nets.first, weight);
    move_edge(reference, RIGHT, leg, sweep, nets.last, weight);
}

static bool advance(struct backend *backend, const struct leg *leg, bool last) {
    (void)last;
    struct reference *reference = (struct reference *)backend;
    const struct strand *strand = &reference->strand;
    size_t bytes = (size_t)field_bytes(backend->problem);
    int64_t per_beat = divide_up(UPDATES_PER_BEAT, backend->problem->chain.points);
    double began = clock_seconds();
    load_columns(reference, leg);
    if (leg->begins) {
        memset(strand->change, 0, bytes);
        memcpy(strand->sum, strand->w, bytes);
        reference->host.tallies[LEFT].change = reference->host.tallies[RIGHT].change = 0;
    }
    bool going = true;
    for (int64_t sweep = 0; going && sweep < leg->sweeps; sweep++) {
        sweep_once(reference, leg, sweep);
        going = backend->fault.kind == FAULT_NONE &&
                ((sweep + 1) % per_beat != 0 ||
                 backend->pulse.beat(backend->pulse.context,
                                     (double)(sweep + 1) / (double)leg->sweeps));
    }
    if (leg->finishes)
        memcpy(strand->w, strand->sum, bytes);
    reference->host.busy_seconds += clock_seconds() - began;
    return going;
}

static real *rows_if(const struct problem *problem, int form) {
    if (!(problem->chain.form & form))
        return NULL;
    return arena_array(problem->arena, (size_t)problem->chain.points + 1, sizeof(real));
}

struct backend *PRECISE(reference_create)(struct problem *problem) {
    static const struct backend_operations VERBS = HOST_OPERATIONS(advance);
    if (problem->chain.points > MOST_POINTS) {
        (void)refuse(problem->arena->error,
                     "the reference takes at most 2^30 points. Use run.device = cpu");
        return NULL;
    }
    struct reference *reference =
        (struct reference *)host_create(problem, sizeof *reference, &VERBS);
    if (!reference)
        return NULL;
    reference->strand = (struct strand){.w = problem->field,
                                        .change = rows_if(problem, FORM_SERIES),
                                        .sum = rows_if(problem, FORM_SERIES),
                                        .conductance = rows_if(problem, FORM_TABLES),
                                        .rate = rows_if(problem, FORM_TABLES),
                                        .source = rows_if(problem, FORM_SOURCE)};
    reference->host.fields[FIELD_CHANGE] = reference->strand.change;
    reference->host.fields[FIELD_SUM] = reference->strand.sum;
    return failed(problem->arena->error) ? NULL : &reference->host.backend;
}

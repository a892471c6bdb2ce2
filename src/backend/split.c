#include "backend/split.h"

#include <string.h>

#include "model/stability.h"

enum { MESSAGE_BYTES = 4 << 20 };

struct split {
    struct backend backend;
    struct backend *inner;
    const struct stretch *stretch;
    char *halos[2];    // Going out, and coming in.
    double done, part; // Of the leg: before this pass, and in it.

    // The writer thread's:
    char *message;
    struct measurement *measurement;
    const struct sink *sink;
    int64_t row;
    bool wanted; // The sink still takes pieces.
};

// Comes before each piece. A count of 0 ends the row, and a measurement and an error follow it.
struct heading {
    int64_t first, count;
};

static int neighbour(const struct problem *whole, int side) {
    const struct transport *transport = ranks_transport(whole->ranks);
    int rank = transport->rank + (side == LEFT ? -1 : 1);
    if (whole->chain.periodic)
        return (rank + transport->count) % transport->count;
    return rank >= 0 && rank < transport->count ? rank : NO_RANK;
}

// Sends the edge on one side, and fills the halo on the other. It trades even after a failure,
// since the neighbours are waiting.
static void shift_halo(struct split *split, enum field field, int side, int64_t depth) {
    const struct problem *whole = split->backend.problem;
    struct backend *inner = split->inner;
    struct span own = inner->problem->own;
    int64_t edge = side == LEFT ? own.first : own.end - depth;
    int64_t halo = side == LEFT ? own.end : own.first - depth;
    size_t bytes = (size_t)(depth * whole->real_bytes);
    struct transfer out = {neighbour(whole, side), split->halos[0], bytes};
    struct transfer in = {neighbour(whole, !side), split->halos[1], bytes};
    if (out.rank != NO_RANK)
        inner->operations->copy(inner, field, (struct span){edge, edge + depth}, out.bytes, false);
    ranks_transport(whole->ranks)->swap(CHANNEL_SOLVER, out, in);
    if (in.rank != NO_RANK)
        inner->operations->copy(inner, field, (struct span){halo, halo + depth}, in.bytes, true);
}

static bool beat(void *context, double done) {
    const struct split *split = context;
    return split->backend.pulse.beat(split->backend.pulse.context,
                                     split->done + done * split->part);
}

static bool agree_to_go_on(struct split *split, bool going) {
    struct fault fault = split->inner->fault;
    const struct problem *whole = split->backend.problem;
    fault.point += split->stretch->window.first;
    if (fault.kind != FAULT_NONE)
        stability_explain(whole, &fault, split->backend.error);
    if (!going)
        error_set(split->backend.error, DIFF1D_STOPPED, "stopped");
    return ranks_agree(whole->ranks, split->backend.error);
}

static bool advance(struct backend *backend, const struct leg *leg, bool last) {
    struct split *split = (struct split *)backend;
    int64_t passes = divide_up(leg->sweeps, split->stretch->halo);
    bool going = true;
    for (int64_t done = 0; done < leg->sweeps;) {
        struct leg part = leg_part(leg, done, divide_up(leg->sweeps, passes));
        split->done = (double)done / (double)leg->sweeps;
        split->part = (double)part.sweeps / (double)leg->sweeps;
        done += part.sweeps;
        if (!agree_to_go_on(split, going && beat(split, 0)))
            return false;
        for (int field = 0; field < (part.begins ? 1 : field_count(backend->problem->chain.form));
             field++) {
            shift_halo(split, field, LEFT, part.sweeps);
            shift_halo(split, field, RIGHT, part.sweeps);
        }
        going = !failed(backend->error) &&
                split->inner->operations->advance(split->inner, &part, last && done == leg->sweeps);
    }
    return going || agree_to_go_on(split, false);
}

// Either all ranks publish a row, or none does.
static bool capture(struct backend *backend, int slot) {
    struct split *split = (struct split *)backend;
    return agree_to_go_on(split, split->inner->operations->capture(split->inner, slot));
}

static void pass_on(struct split *split, struct heading heading, const void *values) {
    const struct problem *whole = split->backend.problem;
    if (ranks_lead(whole->ranks)) {
        struct piece piece = {split->row, 1, heading.first, heading.count, values};
        split->wanted = split->wanted && split->sink->take(split->sink->context, &piece);
        return;
    }
    ranks_send(whole->ranks, 0, &heading, sizeof heading);
    ranks_send(whole->ranks, 0, values, (size_t)(heading.count * whole->sampling.value_bytes));
}

// From the part's row to the whole one.
static bool take_piece(void *context, const struct piece *piece) {
    struct split *split = context;
    const struct sampling *sampling = &split->inner->problem->sampling;
    int64_t room = MESSAGE_BYTES / sampling->value_bytes;
    for (int i = 0; i < sampling->segment_count; i++) {
        const struct segment *segment = &sampling->segments[i];
        struct span both =
            span_overlap((struct span){piece->first, piece->first + piece->count},
                         (struct span){segment->offset, segment->offset + segment->count});
        for (int64_t first = both.first; first < both.end; first += room)
            pass_on(split,
                    (struct heading){split->stretch->row_offsets[i] + first - segment->offset,
                                     least(room, both.end - first)},
                    (const char *)piece->values + (first - piece->first) * sampling->value_bytes);
    }
    return true;
}

// Into the whole chain's terms, with zeros for what other ranks own.
static void translate(const struct split *split, struct measurement *measurement) {
    const struct problem *whole = split->backend.problem;
    measurement->fault.point += split->stretch->window.first;
    if (measurement->summary.broken != NO_POINT)
        measurement->summary.broken += split->stretch->window.first;
    for (int i = 0; i < whole->sampling.watched_count; i++)
        if (!span_holds(whole->own, whole->sampling.watched[i]))
            measurement_watched(measurement)[i] = 0;
}

static void receive_row(struct split *split, int rank, struct measurement *whole,
                        struct error *error) {
    const struct problem *problem = split->backend.problem;
    struct heading heading;
    for (;;) {
        ranks_receive(problem->ranks, rank, &heading, sizeof heading);
        if (heading.count == 0)
            break;
        ranks_receive(problem->ranks, rank, split->message,
                      (size_t)(heading.count * problem->sampling.value_bytes));
        pass_on(split, heading, split->message);
    }
    struct error theirs;
    ranks_receive(problem->ranks, rank, split->measurement, measurement_bytes(&problem->sampling));
    ranks_receive(problem->ranks, rank, &theirs, sizeof theirs);
    measurement_merge(&problem->sampling, whole, split->measurement);
    if (!failed(error))
        *error = theirs;
}

static bool deliver(struct backend *backend, int slot, int rows, const struct sink *sink,
                    struct error *error) {
    struct split *split = (struct split *)backend;
    const struct problem *whole = backend->problem;
    split->sink = sink;
    split->wanted = true;
    for (int row = 0; row < rows; row++) {
        struct measurement *measurement = measurement_at(&whole->sampling, sink->measurements, row);
        split->row = row;
        split->inner->operations->deliver(split->inner, slot + row, 1,
                                          &(struct sink){take_piece, split, measurement}, error);
        translate(split, measurement);
        for (int rank = 1; ranks_lead(whole->ranks) && rank < ranks_count(whole->ranks); rank++)
            receive_row(split, rank, measurement, error);
        if (ranks_lead(whole->ranks))
            continue;
        pass_on(split, (struct heading){0, 0}, NULL);
        ranks_send(whole->ranks, 0, measurement, measurement_bytes(&whole->sampling));
        ranks_send(whole->ranks, 0, error, sizeof *error);
    }
    return !failed(error);
}

static double settle(struct backend *backend) {
    struct backend *inner = ((struct split *)backend)->inner;
    return inner->operations->settle(inner);
}

static void destroy(struct backend *backend) {
    struct backend *inner = ((struct split *)backend)->inner;
    inner->operations->destroy(inner);
}

struct backend *split_create(struct problem *whole, const struct stretch *stretch,
                             struct backend *inner) {
    static const struct backend_operations VERBS = {advance, capture, deliver,
                                                    NULL,    settle,  destroy};
    struct split *split = arena_array(whole->arena, 1, sizeof *split);
    if (split) {
        *split = (struct split){
            {&VERBS, whole, inner->error, .slots = inner->slots, .streamed = inner->streamed},
            inner,
            stretch,
            .message = arena_array(whole->arena, MESSAGE_BYTES, 1),
            .measurement = arena_array(whole->arena, 1, measurement_bytes(&whole->sampling))};
        for (int i = 0; i < 2; i++)
            split->halos[i] =
                arena_array(whole->arena, (size_t)stretch->halo, (size_t)whole->real_bytes);
        inner->pulse = (struct pulse){beat, split};
    }
    if (split && !failed(inner->error))
        return &split->backend;
    inner->operations->destroy(inner);
    return NULL;
}

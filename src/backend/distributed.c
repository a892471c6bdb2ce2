#include "backend/distributed.h"

#include <string.h>

#include "backend/jump_ranks.h"

struct distributed {
    struct backend backend;
    struct backend *inner;
    struct system *whole;
    struct subdomain *subdomain;
    struct ranks *ranks;
    struct batch batch; // The inner back end's view of the one member.
    struct state state;
    char *halos[2]; // Going out, and coming in.
    bool faulted;
    struct jump_ranks jumps;

    // The writer thread's:
    struct reductions *merged, *received;
    const struct receiver *receiver;
};

static bool load(struct backend *backend, const struct batch *batch, const struct state *state,
                 bool revisits) {
    struct distributed *own = (struct distributed *)backend;
    own->batch = (struct batch){batch->members, &own->subdomain->part};
    own->state = *state;
    own->state.fields =
        subdomain_view(own->subdomain, own->whole, state->fields, own->whole->real_bytes);
    own->inner->monitor = backend->monitor;
    backend->keeps_fields = own->inner->keeps_fields || own->subdomain->window.first < 0 ||
                            own->subdomain->window.end > own->whole->mesh.points;
    return own->state.fields &&
           own->inner->operations->load(own->inner, &own->batch, &own->state, revisits);
}

static int neighbour(const struct distributed *own, int side) {
    const struct transport *transport = ranks_transport(own->ranks);
    int rank = transport->rank + (side == LEFT ? -1 : 1);
    if (own->whole->stencil.periodic)
        return (rank + transport->count) % transport->count;
    return rank >= 0 && rank < transport->count ? rank : NO_RANK;
}

// Sends the edge on one side, and fills the halo on the other. It exchanges even after a failure,
// since the neighbours are waiting.
static void shift_halo(struct distributed *own, enum vector vector, int side, int64_t depth) {
    struct backend *inner = own->inner;
    int64_t real_bytes = own->whole->real_bytes;
    struct span owned = own->subdomain->part.owned;
    struct span window = {0, own->subdomain->part.stencil.points};
    int64_t from = side == LEFT ? owned.first : owned.end - depth;
    int64_t to = side == LEFT ? owned.end : owned.first - depth;
    struct span edge = span_overlap((struct span){from, from + depth}, window);
    struct span halo = span_overlap((struct span){to, to + depth}, window);
    struct transfer out = {neighbour(own, side), own->halos[0],
                           (size_t)(span_size(edge) * real_bytes)};
    struct transfer in = {neighbour(own, !side), own->halos[1],
                          (size_t)(span_size(halo) * real_bytes)};

    if (out.rank != NO_RANK)
        inner->operations->copy(inner, vector, edge, out.bytes, false);
    ranks_transport(own->ranks)->swap(CHANNEL_SOLVER, out, in);
    if (in.rank != NO_RANK)
        inner->operations->copy(inner, vector, halo, in.bytes, true);
}

// A halo that is deeper than a subdomain passes through the neighbours, in several rounds.
static void fill_halos(struct distributed *own, enum vector vector, int64_t depth) {
    int64_t points = own->whole->mesh.points;
    depth = min64(depth, points);
    for (int64_t filled = 0; filled < depth; filled += points / ranks_count(own->ranks)) {
        shift_halo(own, vector, LEFT, depth);
        shift_halo(own, vector, RIGHT, depth);
    }
}

// All ranks must return the same outcome, or some would wait for halos that never come. So what a
// rank meets during a pass takes effect at the next collective call.
static enum outcome advance(struct backend *backend, const struct steps *steps, bool last) {
    struct distributed *own = (struct distributed *)backend;
    int64_t depth = divide_up(steps->count, divide_up(steps->count, own->subdomain->halo));
    for (int64_t done = 0; done < steps->count; done += depth) {
        double any_faulted = own->faulted;
        if (!ranks_reduce(own->ranks, RANKS_MAX, &any_faulted, 1, backend->error))
            return FAILED;
        if (any_faulted != 0)
            return FAULTED;

        struct steps part = steps_part(steps, done, depth);
        struct jump jump;
        if (part.jump) {
            jump = jump_ranks_share(&own->jumps, *part.jump);
            part.jump = &jump;
        }
        int vectors = part.begins || part.jump ? 1 : vector_count(backend->workload->variant);
        for (int vector = 0; vector < vectors; vector++)
            fill_halos(own, vector, part.jump ? own->subdomain->jump_block : part.count);
        enum outcome outcome = failed(backend->error)
                                   ? FAILED
                                   : own->inner->operations->advance(
                                         own->inner, &part, last && done + depth >= steps->count);
        own->faulted = outcome == FAULTED;
        if (outcome == STOPPED)
            error_set(backend->error, DIFF1D_STOPPED, "stopped");
    }
    return failed(backend->error) ? FAILED : REACHED;
}

static bool capture(struct backend *backend, int slot) {
    struct backend *inner = ((struct distributed *)backend)->inner;
    return inner->operations->capture(inner, slot);
}

// Under ranks the writer takes one row at a time.
static const void *reductions(struct backend *backend, int slot, int rows, struct error *error) {
    const struct distributed *own = (struct distributed *)backend;
    const struct sampling *sampling = &own->whole->sampling;
    const void *part = own->inner->operations->reductions(own->inner, slot, rows, error);
    if (part)
        memcpy(own->merged, part, reductions_bytes(sampling));
    own->merged->fault.point += own->subdomain->window.first;
    if (own->merged->summary.not_finite != NO_INDEX)
        own->merged->summary.not_finite += own->subdomain->window.first;

    if (!ranks_lead(own->ranks)) {
        ranks_send(own->ranks, 0, own->merged, reductions_bytes(sampling));
        return NULL;
    }
    for (int rank = 1; rank < ranks_count(own->ranks); rank++) {
        ranks_receive(own->ranks, rank, own->received, reductions_bytes(sampling));
        reductions_merge(sampling, own->merged, own->received);
    }
    return part ? own->merged : NULL;
}

// Moves a piece of the subdomain's row to its place in the whole row.
static bool take_piece(void *context, const struct piece *piece) {
    const struct distributed *own = context;
    const struct sampling *sampling = &own->subdomain->part.sampling;
    for (int i = 0; i < sampling->slice_count; i++) {
        const struct slice *slice = &sampling->slices[i];
        struct span both = span_overlap(piece->block.entries,
                                        (struct span){slice->offset, slice->offset + slice->count});
        if (slice->stored != piece->stored || span_size(both) == 0)
            continue;
        struct piece moved = {piece->stored, piece->block,
                              (char *)piece->values + (both.first - piece->block.entries.first) *
                                                          sampling->value_bytes};
        moved.block.entries = span_shift(both, own->subdomain->offsets[i] - slice->offset);
        if (!own->receiver->take(own->receiver->context, &moved))
            return false;
    }
    return true;
}

static void fields(struct backend *backend, int slot, int rows, int members,
                   const struct receiver *receiver, struct error *error) {
    struct distributed *own = (struct distributed *)backend;
    own->receiver = receiver;
    own->inner->operations->fields(own->inner, slot, rows, members,
                                   &(struct receiver){take_piece, own}, error);
}

static double synchronise(struct backend *backend) {
    struct backend *inner = ((struct distributed *)backend)->inner;
    return inner->operations->synchronise(inner);
}

struct backend *distributed_create(struct system *whole, struct subdomain *subdomain,
                                   struct backend *inner, struct ranks *ranks,
                                   struct arena *arena) {
    static const struct backend_operations OPERATIONS = {load,
                                                         .advance = advance,
                                                         .capture = capture,
                                                         .reductions = reductions,
                                                         .fields = fields,
                                                         .synchronise = synchronise};
    struct distributed *own = arena_array(arena, 1, sizeof *own);
    if (!own)
        return NULL;
    *own = (struct distributed){*inner, inner, whole, subdomain, .ranks = ranks};
    own->backend.operations = &OPERATIONS;
    own->merged = arena_array(arena, 1, reductions_bytes(&whole->sampling));
    own->received = arena_array(arena, 1, reductions_bytes(&whole->sampling));
    for (int i = 0; i < 2; i++)
        own->halos[i] = arena_array(arena, (size_t)max64(subdomain->halo, subdomain->jump_block),
                                    (size_t)whole->real_bytes);
    if (inner->workload->jumps && jump_ranks_create(&own->jumps, whole, subdomain, ranks, arena))
        inner->exchange = &own->jumps.exchange;
    return failed(arena->error) ? NULL : &own->backend;
}

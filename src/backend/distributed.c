#include "backend/distributed.h"

#include <string.h>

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
    struct span owned = own->subdomain->part.owned;
    int64_t edge = side == LEFT ? owned.first : owned.end - depth;
    int64_t halo = side == LEFT ? owned.end : owned.first - depth;
    size_t bytes = (size_t)(depth * own->whole->real_bytes);
    struct transfer out = {neighbour(own, side), own->halos[0], bytes};
    struct transfer in = {neighbour(own, !side), own->halos[1], bytes};

    if (out.rank != NO_RANK)
        inner->operations->copy(inner, vector, (struct span){edge, edge + depth}, out.bytes, false);
    ranks_transport(own->ranks)->swap(CHANNEL_SOLVER, out, in);
    if (in.rank != NO_RANK)
        inner->operations->copy(inner, vector, (struct span){halo, halo + depth}, in.bytes, true);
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
        for (int vector = 0; vector < (part.begins ? 1 : vector_count(backend->workload->variant));
             vector++) {
            shift_halo(own, vector, LEFT, part.count);
            shift_halo(own, vector, RIGHT, part.count);
        }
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
    static const struct backend_operations OPERATIONS = {load,   advance, capture,    reductions,
                                                         fields, NULL,    synchronise};
    struct distributed *own = arena_array(arena, 1, sizeof *own);
    if (!own)
        return NULL;
    *own = (struct distributed){*inner, inner, whole, subdomain, .ranks = ranks};
    own->backend.operations = &OPERATIONS;
    own->merged = arena_array(arena, 1, reductions_bytes(&whole->sampling));
    own->received = arena_array(arena, 1, reductions_bytes(&whole->sampling));
    for (int i = 0; i < 2; i++)
        own->halos[i] = arena_array(arena, (size_t)subdomain->halo, (size_t)whole->real_bytes);
    return failed(arena->error) ? NULL : &own->backend;
}

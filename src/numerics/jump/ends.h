// The root of a jump's tree: the whole domain as one two-port, between its boundary conditions.
#pragma once

#include "numerics/jump/tile.h"
#include "numerics/two_port.h"

// A member's nodes lie tile by tile, with a node for each pole.
PORTABLE struct chain jump_chain(struct chain_node *nodes, int64_t count, int pole) {
    struct chain chain = {nodes + pole, POLES, count};
    return chain;
}

PORTABLE scalar pole_at(const struct jump *jump, int pole) {
    scalar value = {jump->poles.re[pole], jump->poles.im[pole]};
    return value;
}

PORTABLE scalar weight_at(const struct jump *jump, int pole) {
    scalar value = {jump->poles.weight_re[pole], jump->poles.weight_im[pole]};
    return value;
}

PORTABLE struct chain_node node_of(struct growing_port port, double level) {
    struct chain_node node;
    struct two_port whole = {{port.ground[LEFT], port.ground[RIGHT]},
                             {port.link, port.link},
                             {port.load[LEFT], port.load[RIGHT]}};
    node.level[LEFT] = node.level[RIGHT] = level;
    node.port = whole;
    return node;
}

// A boundary condition as a known y, either at the boundary point or behind a link to it.
struct outside {
    struct chain_node known; // A solved junction.
    struct chain_node link;  // Unless the condition is Dirichlet.
    scalar given;            // The inflow that does not pass through the link.
};

// With an h above 0 the flux is taken as part of the ambient value, so that a huge h cancels
// nothing. `level` is that of the tile at this end.
PORTABLE struct outside outside_of(const struct jump *jump, const struct boundary *boundary,
                                   int side, scalar pole, double level) {
    scalar none = scalar_of(0);
    double area = boundary->kind == ROBIN ? jump->scale * boundary->area : 0;
    double link = lesser(area * boundary->h, 1e140); // Within the range of inverse().
    bool is_linked = boundary->kind == DIRICHLET || link > 1e-140;
    double known = is_linked ? boundary->ambient : level;
    double flux = boundary->flux;
    scalar rise = scaled(inverse(pole), boundary->rise);
    if (boundary->kind == ROBIN && is_linked) {
        known += flux / boundary->h;
        rise = scaled(rise, 1 / boundary->h);
    }

    struct outside outside;
    outside.given = is_linked ? none : scaled(plus(scalar_of(flux), rise), area);
    struct growing_port between = {
        scalar_of(link),
        {none, none},
        {side == RIGHT ? outside.given : none, side == LEFT ? outside.given : none}};
    outside.link = node_of(between, level);
    outside.link.level[side] = known;
    outside.known = node_of(between, known);
    outside.known.junction.value = is_linked ? rise : none;
    return outside;
}

// Solves the first and last junction of a fully reduced chain. `inflows` get this pole's part of
// the flux integrals. They follow from the two-port between the known values, since the difference
// of two neighbours' y would have too few digits on a fine grid.
PORTABLE void jump_solve_ends(const struct jump *jump, const struct boundary boundaries[2],
                              struct chain chain, int number, double inflows[2]) {
    inflows[LEFT] = inflows[RIGHT] = 0;
    if (jump->periodic) {
        chain_solve_ring(chain);
        return;
    }
    scalar pole = pole_at(jump, number);
    struct chain_node body = *chain_node(chain, 0);
    struct outside left = outside_of(jump, &boundaries[LEFT], LEFT, pole, body.level[LEFT]);
    struct outside right = outside_of(jump, &boundaries[RIGHT], RIGHT, pole, body.level[RIGHT]);
    if (boundaries[RIGHT].kind != DIRICHLET)
        two_port_join(&body, &right.link);
    struct chain_node all = body;
    struct chain_node first = left.known;
    struct chain_node last = right.known;
    if (boundaries[LEFT].kind != DIRICHLET) {
        all = left.link;
        two_port_join(&all, &body);
        junction_solve(&body, &left.known, &right.known);
        first = body;
    }
    if (boundaries[RIGHT].kind != DIRICHLET) {
        junction_solve(&right.link, &first, &right.known);
        last = right.link;
    }
    chain_node(chain, 0)->junction.value = junction_value(&first, body.level[LEFT]);
    *chain_node(chain, chain.count) = last;

    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct outside *own = side == LEFT ? &left : &right;
        const struct outside *other = side == LEFT ? &right : &left;
        scalar drop = scaled_plus(junction_value(&other->known, own->known.level[LEFT]), -1,
                                  own->known.junction.value);
        scalar flow =
            times_plus(all.port.link[side], drop, scaled_plus(all.port.load[side], -1, own->given));
        flow =
            times_plus(all.port.ground[side], junction_value(&own->known, all.level[side]), flow);
        inflows[side] = weighted(weight_at(jump, number), times(flow, inverse(pole)));
    }
}

// Solves the junctions around two-ports that each cover `narrow` stretches of the whole domain.
PORTABLE void jump_solve_top(const struct jump *jump, const struct boundary boundaries[2],
                             struct chain chain, int64_t narrow, int pole, double inflows[2]) {
    struct branch top = chain_top(chain, narrow);
    chain_reduce(chain, top);
    jump_solve_ends(jump, boundaries, chain, pole, inflows);
    chain_substitute(chain, top);
}

// A tile's two junctions, counted from its level.
struct tile_junctions {
    double level;
    scalar y[2];
};

PORTABLE struct tile_junctions tile_junctions(struct chain chain, int64_t stretch) {
    const struct chain_node *left = chain_node(chain, stretch);
    struct tile_junctions junctions = {
        left->level[LEFT],
        {left->junction.value, junction_value(chain_node(chain, stretch + 1), left->level[LEFT])}};
    for (int side = LEFT; side <= RIGHT; side++) {
        junctions.y[side].re = unless_subnormal(junctions.y[side].re);
        junctions.y[side].im = unless_subnormal(junctions.y[side].im);
    }
    return junctions;
}

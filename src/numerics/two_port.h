// A parallel tridiagonal solver for a chain of any length. Include a header that defines `scalar`
// and its arithmetic first: jumps use complex numbers, and implicit steps real ones.
//
// The chain is cut into stretches, which meet at *junctions*. Eliminating a stretch's inner points
// leaves a *two-port*, as in circuit theory. It adds this to the equation of the junction on each
// side:
//
//     ground * y + link * (y - the other junction's y) = load
//
// Eliminating the junction between two neighbours gives a two-port again. So a binary tree reduces
// the chain to one two-port, and then substitutes back (cyclic reduction). The tree's shape depends
// only on the number of stretches, so the bits do not depend on who computes which part.
//
// Grounds are kept apart from links, so no pivot is found by a subtraction. In a long step the
// grounds would otherwise vanish by rounding, and with them the conservation of the total.
#pragma once

#include "numerics/stencil.h"

// Each array is indexed by enum side.
struct two_port {
    scalar ground[2], link[2], load[2];
};

// Its y is `value`, plus the weights times the y of the two junctions around it. Once it is solved,
// `value` is y itself.
struct junction {
    scalar value, weight[2];
};

// Node i starts as the two-port of stretch i, and ends as the junction at its left. One more node
// follows the last, for the last junction.
//
// On each side y counts from that side's level, which may be any number. One that is near the
// solution keeps rounding errors as small as the solution's variations.
struct chain_node {
    double level[2];
    union {
        struct two_port port;
        struct junction junction;
    };
};

// Eliminates the junction between two neighbours. `left` then covers both, and `right` is that
// junction.
PORTABLE void two_port_join(struct chain_node *left, struct chain_node *right) {
    const struct chain_node a = *left;
    const struct chain_node b = *right;
    double level = b.level[LEFT];
    scalar ground = plus(a.port.ground[RIGHT], b.port.ground[LEFT]);
    scalar load = scaled_plus(a.port.ground[RIGHT], a.level[RIGHT] - level,
                              plus(a.port.load[RIGHT], b.port.load[LEFT]));
    scalar over = inverse(plus(plus(a.port.link[RIGHT], b.port.link[LEFT]), ground));
    scalar to_left = times(a.port.link[LEFT], over);
    scalar to_right = times(b.port.link[RIGHT], over);

    struct two_port both = {
        {times_plus(to_left, ground, a.port.ground[LEFT]),
         times_plus(to_right, ground, b.port.ground[RIGHT])},
        {times(to_left, b.port.link[LEFT]), times(to_right, a.port.link[RIGHT])},
        {times_plus(to_left, scaled_plus(ground, level - a.level[LEFT], load), a.port.load[LEFT]),
         times_plus(to_right, scaled_plus(ground, level - b.level[RIGHT], load),
                    b.port.load[RIGHT])}};
    struct junction junction = {times(load, over),
                                {times(a.port.link[RIGHT], over), times(b.port.link[LEFT], over)}};
    left->port = both;
    left->level[RIGHT] = b.level[RIGHT];
    right->junction = junction;
}

// A solved junction's y, counted from another level.
PORTABLE scalar junction_value(const struct chain_node *node, double level) {
    return plus(node->junction.value, scalar_of(node->level[LEFT] - level));
}

PORTABLE void junction_solve(struct chain_node *node, const struct chain_node *left,
                             const struct chain_node *right) {
    const struct junction junction = node->junction;
    scalar behind = junction_value(left, node->level[LEFT]);
    scalar ahead = junction_value(right, node->level[LEFT]);
    node->junction.value = times_plus(junction.weight[LEFT], behind,
                                      times_plus(junction.weight[RIGHT], ahead, junction.value));
}

// Node i of a chain is nodes[i * pitch].
struct chain {
    struct chain_node *nodes;
    int64_t pitch;
    int64_t count; // Of stretches.
};

PORTABLE struct chain_node *chain_node(struct chain chain, int64_t i) {
    return chain.nodes + min64(i, chain.count) * chain.pitch;
}

// A part of the tree. It joins two-ports of `narrow` stretches each into one of `wide` stretches,
// which begins at `first`. Both widths are powers of two, and `first` is a multiple of `wide`.
struct branch {
    int64_t first, narrow, wide;
};

// One level of a branch joins two-ports of `width` stretches. Several workers may share it.
PORTABLE void chain_reduce_level(struct chain chain, struct branch branch, int64_t width,
                                 int worker, int workers) {
    int64_t end = min64(branch.first + branch.wide, chain.count);
    for (int64_t i = branch.first + width + 2 * width * worker; i < end; i += 2 * width * workers)
        two_port_join(chain_node(chain, i - width), chain_node(chain, i));
}

// Solves the junctions that this level eliminated, from those of the levels above.
PORTABLE void chain_substitute_level(struct chain chain, struct branch branch, int64_t width,
                                     int worker, int workers) {
    int64_t end = min64(branch.first + branch.wide, chain.count);
    for (int64_t i = branch.first + width + 2 * width * worker; i < end; i += 2 * width * workers)
        junction_solve(chain_node(chain, i), chain_node(chain, i - width),
                       chain_node(chain, i + width));
}

PORTABLE void chain_reduce(struct chain chain, struct branch branch) {
    for (int64_t width = branch.narrow; width < branch.wide; width *= 2)
        chain_reduce_level(chain, branch, width, 0, 1);
}

// The two junctions around the branch must be solved.
PORTABLE void chain_substitute(struct chain chain, struct branch branch) {
    for (int64_t width = branch.wide / 2; width >= branch.narrow; width /= 2)
        chain_substitute_level(chain, branch, width, 0, 1);
}

// The top of the tree, above two-ports of `narrow` stretches.
PORTABLE struct branch chain_top(struct chain chain, int64_t narrow) {
    struct branch top = {0, narrow, narrow};
    while (top.wide < chain.count)
        top.wide *= 2;
    return top;
}

// Solves a fully reduced chain whose last junction is its first.
PORTABLE void chain_solve_ring(struct chain chain) {
    struct chain_node *first = chain_node(chain, 0);
    struct chain_node *last = chain_node(chain, chain.count);
    const struct two_port all = first->port;
    scalar load = scaled_plus(all.ground[RIGHT], first->level[RIGHT] - first->level[LEFT],
                              plus(all.load[LEFT], all.load[RIGHT]));
    first->junction.value = last->junction.value =
        times(load, inverse(plus(all.ground[LEFT], all.ground[RIGHT])));
    last->level[LEFT] = first->level[LEFT];
}

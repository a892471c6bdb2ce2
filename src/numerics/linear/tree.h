// Solves for the junctions of a long group's tiles by cyclic reduction (Heller, SIAM J. Numer.
// Anal. 13, 1976). A binary tree joins neighbouring stretches until one is left, and then
// substitutes back. Its shape depends only on the number of tiles, so the bits do not depend on who
// computes which part.
#pragma once

#include "numerics/linear/elimination.h"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): blocks are small.

// Node i starts as the stretch of tile i, and ends as the junction at its left. Node `count` is
// node 0 again. All threads share the nodes.
struct tree {
    double *nodes;
    int64_t count;
};

// The matrices of a node. It has those of a stretch until its junction is eliminated, and then that
// junction's factors. Two columns follow: the stretch's loads, of which the left becomes the
// junction's solution.
enum { NODE_OWN, NODE_BEHIND = 2, NODE_AHEAD };
enum { NODE_FROM_BEFORE, NODE_FROM_AFTER, NODE_TO_BEFORE, NODE_TO_AFTER, NODE_INVERSE, NODE_LOADS };

enum tree_pass { TREE_FACTOR, TREE_REDUCE, TREE_SUBSTITUTE };

PORTABLE double *node_matrix(int n, struct tree tree, int64_t node, int which) {
    return tree.nodes + (node < tree.count ? node : 0) * tree_node_size(n) + which * n * n;
}

PORTABLE double *node_load(int n, struct tree tree, int64_t node, int side) {
    return node_matrix(n, tree, node, NODE_LOADS) + side * n;
}

// A node's numbers are plain doubles, which the arithmetic of block.h takes in every lane.
PORTABLE void node_read(int count, packed *entries, const double *from) {
    EACH_OF(k, count)
        entries[k] = broadcast(from[k]);
}

PORTABLE void node_write(int count, const packed *entries, double *to) {
    EACH_OF(k, count)
        to[k] = first_lane(entries[k]);
}

// Adds a node's matrix times `column` to the column at `sum`.
PORTABLE void node_add_product(int n, const double *matrix, const double *column, double *sum) {
    EACH_OF(row, n)
        EACH_OF(k, n)
            sum[row] = fma(matrix[row * n + k], column[k], sum[row]);
}

PORTABLE void node_apply(int n, const double *matrix, double *column) {
    double given[LINK_ROOM];
    EACH_OF(k, n) {
        given[k] = column[k];
        column[k] = 0;
    }
    node_add_product(n, matrix, given, column);
}

// Eliminates the junction between two neighbours. `left` then covers both.
PORTABLE bool factor_junction(int n, struct tree tree, int64_t left, int64_t right) {
    struct stretch both;
    struct stretch next;
    struct pivot pivot;
    struct matrix to_before;
    struct matrix to_after;
    struct matrix earlier_ahead;
    EACH_OF(side, 2) {
        node_read(n * n, both.own[side].entries, node_matrix(n, tree, left, NODE_OWN + side));
        node_read(n * n, next.own[side].entries, node_matrix(n, tree, right, NODE_OWN + side));
    }
    node_read(n * n, both.behind.entries, node_matrix(n, tree, left, NODE_BEHIND));
    node_read(n * n, both.ahead.entries, node_matrix(n, tree, left, NODE_AHEAD));
    node_read(n * n, next.behind.entries, node_matrix(n, tree, right, NODE_BEHIND));
    node_read(n * n, next.ahead.entries, node_matrix(n, tree, right, NODE_AHEAD));
    entries_load(n * n, earlier_ahead.entries, both.ahead.entries, 1);

    entries_add(n * n, both.own[RIGHT].entries, next.own[LEFT].entries);
    lane_set is_negative = eliminate_point(n, &both, &next.behind, &next.ahead, &pivot);
    entries_add(n * n, both.own[RIGHT].entries, next.own[RIGHT].entries);
    matrix_product(n, &earlier_ahead, &pivot.inverse, &to_before);
    matrix_product(n, &next.behind, &pivot.inverse, &to_after);

    EACH_OF(side, 2)
        node_write(n * n, both.own[side].entries, node_matrix(n, tree, left, NODE_OWN + side));
    node_write(n * n, both.behind.entries, node_matrix(n, tree, left, NODE_BEHIND));
    node_write(n * n, both.ahead.entries, node_matrix(n, tree, left, NODE_AHEAD));
    node_write(n * n, pivot.from_before.entries, node_matrix(n, tree, right, NODE_FROM_BEFORE));
    node_write(n * n, pivot.from_after.entries, node_matrix(n, tree, right, NODE_FROM_AFTER));
    node_write(n * n, to_before.entries, node_matrix(n, tree, right, NODE_TO_BEFORE));
    node_write(n * n, to_after.entries, node_matrix(n, tree, right, NODE_TO_AFTER));
    node_write(n * n, pivot.inverse.entries, node_matrix(n, tree, right, NODE_INVERSE));
    return any_lane(is_negative);
}

PORTABLE void reduce_junction(int n, struct tree tree, int64_t left, int64_t right) {
    double *load = node_load(n, tree, right, LEFT);
    double *far_load = node_load(n, tree, left, RIGHT);
    EACH_OF(k, n) {
        load[k] += far_load[k];
        far_load[k] = node_load(n, tree, right, RIGHT)[k];
    }
    node_add_product(n, node_matrix(n, tree, right, NODE_TO_BEFORE), load,
                     node_load(n, tree, left, LEFT));
    node_add_product(n, node_matrix(n, tree, right, NODE_TO_AFTER), load, far_load);
    node_apply(n, node_matrix(n, tree, right, NODE_INVERSE), load);
}

PORTABLE void substitute_junction(int n, struct tree tree, int64_t node, int64_t width) {
    double *solution = node_load(n, tree, node, LEFT);
    node_add_product(n, node_matrix(n, tree, node, NODE_FROM_BEFORE),
                     node_load(n, tree, node - width, LEFT), solution);
    node_add_product(n, node_matrix(n, tree, node, NODE_FROM_AFTER),
                     node_load(n, tree, node + width, LEFT), solution);
}

// The last stretch goes round from junction 0 to itself, so its flows cancel.
PORTABLE bool close_ring(int n, struct tree tree, enum tree_pass pass) {
    if (pass == TREE_REDUCE) {
        EACH_OF(k, n)
            node_load(n, tree, 0, LEFT)[k] += node_load(n, tree, 0, RIGHT)[k];
        node_apply(n, node_matrix(n, tree, 0, NODE_INVERSE), node_load(n, tree, 0, LEFT));
        return false;
    }
    struct matrix own;
    EACH_OF(k, n * n)
        own.entries[k] = broadcast(node_matrix(n, tree, 0, NODE_OWN + LEFT)[k] +
                                   node_matrix(n, tree, 0, NODE_OWN + RIGHT)[k]);
    lane_set is_negative = matrix_invert(n, &own);
    node_write(n * n, own.entries, node_matrix(n, tree, 0, NODE_INVERSE));
    return any_lane(is_negative);
}

// Takes one branch through a pass. It joins stretches of `narrow` tiles into one of `wide` tiles,
// which begins at `first`. The threads of one part share each level.
PORTABLE bool pass_branch(int n, struct tree tree, enum tree_pass pass, int64_t first,
                          int64_t narrow, int64_t wide) {
    bool is_negative = false;
    int64_t end = min64(first + wide, tree.count);
    ROLLED
    for (int64_t level = 1; level * narrow < wide; level *= 2) {
        int64_t width = pass == TREE_SUBSTITUTE ? wide / 2 / level : narrow * level;
        for (int64_t i = first + width + 2 * width * part_rank(); i < end;
             i += 2 * width * part_size()) {
            if (pass == TREE_FACTOR)
                is_negative |= factor_junction(n, tree, i - width, i);
            else if (pass == TREE_REDUCE)
                reduce_junction(n, tree, i - width, i);
            else
                substitute_junction(n, tree, i, width);
        }
        part_wait();
    }
    return is_negative;
}

// The parts take the lower branches in turn, and the first of them takes the top. TREE_REDUCE goes
// on to substitute back. Returns whether this thread has met a negative pivot.
PORTABLE bool pass_tree(int n, struct group group, struct tree tree, enum tree_pass pass) {
    int64_t wide = 2 * (int64_t)part_size();
    while (wide * wide < tree.count)
        wide *= 2;
    int64_t top = wide;
    while (top < tree.count)
        top *= 2;
    int64_t apart = wide * group_parts(group);
    bool is_negative = false;

    group_wait(group);
    for (int64_t first = wide * group_part(group); first < tree.count; first += apart)
        is_negative |= pass_branch(n, tree, pass, first, 1, wide);
    group_wait(group);
    if (group_part(group) == 0) {
        is_negative |= pass_branch(n, tree, pass, 0, wide, top);
        if (part_rank() == 0)
            is_negative |= close_ring(n, tree, pass);
        part_wait();
        if (pass == TREE_REDUCE)
            pass_branch(n, tree, TREE_SUBSTITUTE, 0, wide, top);
    }
    if (pass == TREE_FACTOR)
        return is_negative;
    group_wait(group);
    for (int64_t first = wide * group_part(group); first < tree.count; first += apart)
        pass_branch(n, tree, TREE_SUBSTITUTE, first, 1, wide);
    group_wait(group);
    return false;
}

// The number of the tile that begins at an entry. Those from tree.count on are all padding.
GROUP_CODE int64_t tile_at(struct group group, entry_index first, int segment) {
    return point_at(group, first, segment) / group_tile(group);
}

// Copies one segment's lane of some entries into a node.
PORTABLE void node_take(int count, packed *entries, int segment, double *to) {
    EACH_OF(k, count)
        to[k] = *entry_at(&entries[k], 0, segment % (THREAD_SEGMENTS / PACKS));
}

PORTABLE bool tree_factor(int n, const struct block_system *system, struct tree tree) {
    bool is_negative = false;
    EACH_TILE(system->group, first) {
        struct stretch stretches[PACKS];
        is_negative |= any_lane(factor_tile(n, system, first, stretches));
        IN_REGISTERS
        EACH_SEGMENT(segment) {
            struct stretch *own = &stretches[segment * PACKS / THREAD_SEGMENTS];
            int64_t tile = tile_at(system->group, first, segment);
            if (tile >= tree.count)
                continue;
            EACH_OF(side, 2)
                node_take(n * n, own->own[side].entries, segment,
                          node_matrix(n, tree, tile, NODE_OWN + side));
            node_take(n * n, own->behind.entries, segment, node_matrix(n, tree, tile, NODE_BEHIND));
            node_take(n * n, own->ahead.entries, segment, node_matrix(n, tree, tile, NODE_AHEAD));
        }
    }
    return pass_tree(n, system->group, tree, TREE_FACTOR) || is_negative;
}

// It ends by waiting, so that no thread can overwrite a junction that another has yet to read.
PORTABLE void tree_solve(int n, const struct block_system *system, struct tree tree) {
    struct group group = system->group;
    EACH_TILE(group, first) {
        struct column loads[2][PACKS];
        reduce_tile(n, system, first, loads);
        IN_REGISTERS
        EACH_SEGMENT(segment)
            EACH_OF(side, 2)
                if (tile_at(group, first, segment) < tree.count)
                    node_take(n, loads[side][segment * PACKS / THREAD_SEGMENTS].entries, segment,
                              node_load(n, tree, tile_at(group, first, segment), side));
    }
    pass_tree(n, group, tree, TREE_REDUCE);
    EACH_TILE(group, first) {
        EACH_SEGMENT(segment) {
            int64_t tile = tile_at(group, first, segment);
            EACH_OF(k, n) {
                packed *side = system->sides + k * system->pitch;
                *entry_at(side, first - 1, segment) =
                    tile <= tree.count ? node_load(n, tree, tile, LEFT)[k] : 0;
                *entry_at(side, first + group_tile(group) - 1, segment) =
                    tile < tree.count ? node_load(n, tree, tile + 1, LEFT)[k] : 0;
            }
        }
        substitute_tile(n, system, first);
    }
    group_wait(group);
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

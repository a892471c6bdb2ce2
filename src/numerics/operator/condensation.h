// Static condensation: each element eliminates its inner nodes from the Jacobian's linked fields.
// That leaves its two edges with one interval between them, which is again a system of the form in
// linear/elimination.h. With degree 1 there is nothing to eliminate, and the *condensed* system is
// the whole one.
//
// An element's matrix has a column for each node. Its rows are the flow along its first interval,
// the balances of its inner nodes, and the flow along its last interval. Gauss-Jordan exchanges
// then make it give the inner corrections and those two flows, from the inner right-hand sides and
// the edges' corrections. As in elimination.h, nothing is subtracted from `own`.
#pragma once

#include "numerics/operator/gradients.h"

// The entries of a segment in the condensed system.
GROUP_CODE entry_index condensed_length(const struct solver *solver) {
    entry_index length = group_length(solver->group);
    return has_elements(solver) ? 2 * length / (degree_of(solver) + 1) : length;
}

// Where an element's first node is in it.
GROUP_CODE entry_index condensed_entry(const struct solver *solver, entry_index first) {
    return 2 * (first - 1) / (degree_of(solver) + 1) + 1;
}

GROUP_CODE struct site condensed_end(const struct solver *solver, int side) {
    struct site site = end_site(solver, side);
    if (has_elements(solver) && side == RIGHT)
        site.entry = 2 * site.entry / (degree_of(solver) + 1);
    return site;
}

// One element of one pack. `n` is the number of linked fields.
struct element_matrix {
    packed *entries;
    int64_t pitch;
    int n, degree;
};

GROUP_CODE struct element_matrix element_matrix_at(struct solver *solver, int n, int degree,
                                                   entry_index i) {
    struct element_matrix matrix = {array_at(solver, operator_of(solver)->element_matrix) + i,
                                    pitch_of(solver), n, degree};
    return matrix;
}

// Rows and columns count the links of each node in turn.
PORTABLE packed *matrix_entry(struct element_matrix matrix, int row, int column) {
    int n = matrix.n;
    return matrix.entries + place_of(row / n) +
           (int64_t)(row % n * n * (matrix.degree + 1) + column) * matrix.pitch;
}

// Fills in what the balances of link f take from link g. `behind` and `ahead` are the derivatives
// of the samples at Gauss's points, by u half a rise before each point and half a rise after it.
PORTABLE void fill_element_block(struct solver *solver, struct element_matrix matrix, int f, int g,
                                 entry_index first, int p) {
    const struct discrete_operator *op = operator_of(solver);
    const struct element_rule *rule = rule_at(solver->work, first);
    int n = matrix.n;
    int degree = matrix.degree;
    entry_index i = place_of(first) + p;
    const packed *own = array_at(solver, nth_place(op->own, f * n + g)) + i;
    const packed *behind = array_at(solver, nth_place(op->behind, f * n + g)) + i;
    const packed *ahead = array_at(solver, nth_place(op->ahead, f * n + g)) + i;
    packed by_middle[DEGREE_ROOM];
    packed by_rise[DEGREE_ROOM];
    EACH_OF(q, degree) {
        by_middle[q] = behind[place_of(q)] - ahead[place_of(q)];
        by_rise[q] = -0.5 * (behind[place_of(q)] + ahead[place_of(q)]);
    }
    EACH_OF(j, degree + 1) {
        packed samples[DEGREE_ROOM] = {broadcast(0)};
        EACH_OF(q, degree)
            samples[q] = packed_fma(by_middle[q], rule_pack(rule->value[q][j], p),
                                    by_rise[q] * rule_pack(rule->rise[q][j], p));
        EACH_OF(node, degree + 1) {
            packed sum = broadcast(0);
            EACH_OF(q, degree) // A balance has the flow after its node, less the one before.
                sum = packed_fma(rule_pack(rule->rise[q][node], p), samples[q], sum);
            *matrix_entry(matrix, node * n + f, j * n + g) = node == degree ? sum : -sum;
        }
        if (j > 0 && j < degree)
            *matrix_entry(matrix, j * n + f, j * n + g) += own[place_of(j)];
    }
}

// Completes fill_gradient_blocks(), for the elements that begin at an entry.
STEP_CODE void add_gradient_entries(struct solver *solver, struct element_matrix matrix,
                                    entry_index first, int p) {
    const struct discrete_operator *op = operator_of(solver);
    const struct element_rule *rule = rule_at(solver->work, first);
    int n = matrix.n;
    EACH_OF(block, n * n) {
        int place = op->fields[op->links[block / n]].by_gradient[op->links[block % n]];
        const packed *by = array_at(solver, place) + place_of(first) + p;
        EACH_OF(j, place ? matrix.degree + 1 : 0)
            EACH_OF(node, matrix.degree + 1) {
                packed entry = gradient_entry(rule, by, node, j, p);
                if (node == j)
                    entry -= gradient_column(rule, by, matrix.degree, j, p);
                *matrix_entry(matrix, node * n + block / n, j * n + block % n) +=
                    node == matrix.degree ? -entry : entry;
            }
    }
}

// Exchanges a pivot's unknown with its right-hand side. Returns where the pivot is negative.
PORTABLE lane_set exchange_pivot(struct element_matrix matrix, int pivot) {
    int order = matrix.n * (matrix.degree + 1);
    packed value = *matrix_entry(matrix, pivot, pivot);
    packed inverse = reciprocal(value);
    packed pivot_row[LINK_ROOM * (DEGREE_ROOM + 1)];
    *matrix_entry(matrix, pivot, pivot) = broadcast(-1);
    EACH_OF(column, order)
        pivot_row[column] = *matrix_entry(matrix, pivot, column) *= -inverse;
    EACH_OF(row, order) {
        if (row == pivot)
            continue;
        packed factor = *matrix_entry(matrix, row, pivot);
        *matrix_entry(matrix, row, pivot) = broadcast(0);
        EACH_OF(column, order) {
            packed *entry = matrix_entry(matrix, row, column);
            *entry = packed_fma(factor, pivot_row[column], *entry);
        }
    }
    return value < broadcast(0);
}

// Writes one block of an element's two edges and of the interval between them, and copies that of
// the joint after it.
PORTABLE void write_condensed_block(struct solver *solver, struct element_matrix matrix, int f,
                                    int g, entry_index first, int p) {
    const struct discrete_operator *op = operator_of(solver);
    int n = matrix.n;
    int degree = matrix.degree;
    int block = f * n + g;
    entry_index i = place_of(first) + p;
    entry_index to = place_of(condensed_entry(solver, first)) + p;
    packed gains[2] = {broadcast(0), broadcast(0)}; // What the inner nodes store with each edge.
    EACH_OF(k, n) {
        const packed *own = array_at(solver, nth_place(op->own, f * n + k)) + i;
        EACH_OF(inner, degree - 1)
            EACH_OF(side, 2)
                gains[side] = packed_fma(
                    own[place_of(inner + 1)],
                    *matrix_entry(matrix, (inner + 1) * n + k, side * degree * n + g), gains[side]);
    }
    const packed *own = array_at(solver, nth_place(op->own, block)) + i;
    EACH_OF(side, 2)
        array_at(solver, nth_place(op->condensed_own, block))[to + place_of(side)] =
            own[place_of((entry_index)side * degree)] + gains[side];
    packed *behind = array_at(solver, nth_place(op->condensed_behind, block)) + to;
    packed *ahead = array_at(solver, nth_place(op->condensed_ahead, block)) + to;
    *behind = *matrix_entry(matrix, f, g) - gains[LEFT];
    *ahead = -*matrix_entry(matrix, f, degree * n + g);
    EACH_OF(side, 2) {
        entry_index from = i + (side == LEFT ? -NEXT : place_of(degree));
        entry_index offset = side == LEFT ? -NEXT : NEXT;
        behind[offset] = array_at(solver, nth_place(op->behind, block))[from];
        ahead[offset] = array_at(solver, nth_place(op->ahead, block))[from];
    }
}

// Returns whether this thread has met an inner node whose pivots have a negative product.
PORTABLE bool condense_in_order(int n, int degree, struct solver *solver) {
    lane_set is_negative = no_lanes();
    EACH_ELEMENT(solver, first)
        EACH_OF(p, PACKS) {
            const struct element_matrix matrix =
                element_matrix_at(solver, n, degree, place_of(first) + p);
            EACH_OF(block, n * n)
                fill_element_block(solver, matrix, block / n, block % n, first, p);
            if (operator_of(solver)->has_point_gradients)
                add_gradient_entries(solver, matrix, first, p);
            EACH_OF(inner, degree - 1) {
                lane_set is_odd = no_lanes();
                EACH_OF(f, n)
                    is_odd ^= exchange_pivot(matrix, (inner + 1) * n + f);
                is_negative |= is_odd;
            }
            EACH_OF(block, n * n)
                write_condensed_block(solver, matrix, block / n, block % n, first, p);
        }
    return any_lane(is_negative);
}

STEP_CODE bool condense_elements(struct solver *solver) {
    return FOR_ORDER_AND_DEGREE(solver, condense_in_order, solver);
}

// A link's right-hand side or correction at a node, which `row` counts as the matrix does.
PORTABLE packed *element_side(struct solver *solver, int n, entry_index i, int row) {
    const struct discrete_operator *op = operator_of(solver);
    return array_at(solver, op->fields[op->links[0]].correction) + i + place_of(row / n) +
           (int64_t)(row % n) * pitch_of(solver);
}

PORTABLE packed *condensed_side(struct solver *solver, int link, entry_index first, int side) {
    return array_at(solver, nth_place(operator_of(solver)->condensed_sides, link)) +
           place_of(condensed_entry(solver, first) + side);
}

// Gives the condensed system its right-hand sides. The inner nodes get the corrections that they
// would have if the edges had none.
PORTABLE void reduce_in_order(int n, int degree, struct solver *solver) {
    EACH_ELEMENT(solver, first)
        EACH_PACK(p) {
            entry_index i = place_of(first) + p;
            const struct element_matrix matrix = element_matrix_at(solver, n, degree, i);
            packed inner[LINK_ROOM * DEGREE_ROOM];
            EACH_OF(k, n * (degree - 1))
                inner[k] = *element_side(solver, n, i, n + k);
            EACH_OF(row, n * (degree + 1)) {
                packed sum = broadcast(0);
                packed *side = element_side(solver, n, i, row);
                EACH_OF(k, n * (degree - 1))
                    sum = packed_fma(*matrix_entry(matrix, row, n + k), inner[k], sum);
                if (row < n)
                    condensed_side(solver, row, first, LEFT)[p] = *side - sum;
                else if (row >= n * degree)
                    condensed_side(solver, row - n * degree, first, RIGHT)[p] = *side + sum;
                else
                    *side = sum;
            }
        }
}

STEP_CODE void reduce_inner_nodes(struct solver *solver) {
    FOR_ORDER_AND_DEGREE(solver, reduce_in_order, solver);
}

// Completes the corrections, from those of the condensed system.
PORTABLE void substitute_in_order(int n, int degree, struct solver *solver) {
    EACH_ELEMENT(solver, first)
        EACH_PACK(p) {
            entry_index i = place_of(first) + p;
            const struct element_matrix matrix = element_matrix_at(solver, n, degree, i);
            EACH_OF(g, n)
                EACH_OF(side, 2) {
                    int column = side * degree * n + g;
                    packed edge = condensed_side(solver, g, first, side)[p];
                    *element_side(solver, n, i, column) = edge;
                    EACH_OF(k, n * (degree - 1)) {
                        packed *inner = element_side(solver, n, i, n + k);
                        *inner = packed_fma(*matrix_entry(matrix, n + k, column), edge, *inner);
                    }
                }
        }
}

STEP_CODE void substitute_inner_nodes(struct solver *solver) {
    FOR_ORDER_AND_DEGREE(solver, substitute_in_order, solver);
}

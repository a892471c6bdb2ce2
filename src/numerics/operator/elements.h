// The work on whole elements (element_rule.h) that their flows and series need.
//
// Each element has all its nodes to itself, and a joint follows it as one follows a layer. So a
// coefficient or an immobile field may jump at its edges. A segment holds whole elements.
#pragma once

#include "numerics/operator/polynomial.h"
#include "numerics/operator/solver.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the loops declare their arguments.
// `first` is the entry of the element's first node.
#define EACH_ELEMENT(holder, first)                                                                \
    UNROLLED                                                                                       \
    for (entry_index first = 1; first <= group_length((holder)->group);                            \
         first += degree_of(holder) + 1)
// NOLINTEND(bugprone-macro-parentheses)

// As FOR_DEGREE, with the number of linked fields too.
#ifdef __CUDACC__
#define FOR_ORDER_AND_DEGREE(solver, function, ...)                                                \
    function(LINK_ROOM, degree_of(solver), __VA_ARGS__)
#else
#define FOR_ORDER_AND_DEGREE(solver, function, ...)                                                \
    (degree_of(solver) != USUAL_DEGREE || (solver)->op->link_count > 2                             \
         ? function((solver)->op->link_count, degree_of(solver), __VA_ARGS__)                      \
         : ((solver)->op->link_count == 1 ? function(1, USUAL_DEGREE, __VA_ARGS__)                 \
                                          : function(2, USUAL_DEGREE, __VA_ARGS__)))
#endif

// For the elements that begin at an entry, in all of a thread's segments.
GROUP_CODE const struct element_rule *rule_at(const struct workspace *work, entry_index first) {
    bool is_first = operator_of(work)->has_centre && first == 1 && group_first(work->group) == 0;
    return rules_of(&work->run) + (is_first ? RULE_FIRST : RULE_PLAIN);
}

PORTABLE packed rule_pack(const rule_number number, int p) {
    return ((const packed *)number)[p];
}

// What an interval's flow is computed from: u in its middle, and how far u rises along it. In an
// element they are those of the interval's Gauss point.
PORTABLE packed interval_middle(struct solver *solver, const struct field_terms *field,
                                entry_index i) {
    const packed *u = array_at(solver, field->next);
    return has_elements(solver) ? array_at(solver, field->middle)[i] : 0.5 * (u[i] + u[i + NEXT]);
}

PORTABLE packed interval_rise(struct solver *solver, const struct field_terms *field,
                              entry_index i) {
    const packed *u = array_at(solver, field->next);
    return has_elements(solver) ? array_at(solver, field->rise)[i] : u[i + NEXT] - u[i];
}

// Finds those from the values at the nodes. The sums count from the first node, so a constant has
// no rise at all.
PORTABLE void sample_in_degree(int degree, struct solver *solver, const packed *u, packed *middle,
                               packed *rise) {
    EACH_PACK(p) {
        middle[p] = u[NEXT + p];
        rise[p] = broadcast(0);
    }
    EACH_ELEMENT(solver, first) {
        const struct element_rule *rule = rule_at(solver->work, first);
        EACH_PACK(p) {
            entry_index i = place_of(first) + p;
            packed changes[DEGREE_ROOM];
            EACH_OF(j, degree)
                changes[j] = u[i + place_of(j + 1)] - u[i];
            EACH_OF(q, degree) {
                packed sums[2] = {broadcast(0), broadcast(0)};
                EACH_OF(j, degree) {
                    sums[0] = packed_fma(rule_pack(rule->value[q][j + 1], p), changes[j], sums[0]);
                    sums[1] = packed_fma(rule_pack(rule->rise[q][j + 1], p), changes[j], sums[1]);
                }
                middle[i + place_of(q)] = u[i] + sums[0];
                rise[i + place_of(q)] = sums[1];
            }
            middle[i + place_of(degree)] = u[i + place_of(degree)];
            rise[i + place_of(degree)] = broadcast(0);
        }
    }
}

STEP_CODE void sample_elements(struct solver *solver, const packed *u, packed *middle,
                               packed *rise) {
    FOR_DEGREE(degree_of(solver), sample_in_degree, solver, u, middle, rise);
}

// Turns samples of area times flux, at Gauss's points, into the flows along the intervals. It
// leaves the joints as they are.
PORTABLE void spread_in_degree(int degree, struct solver *solver, packed *flows) {
    EACH_ELEMENT(solver, first) {
        const struct element_rule *rule = rule_at(solver->work, first);
        EACH_PACK(p) {
            entry_index i = place_of(first) + p;
            packed samples[DEGREE_ROOM];
            EACH_OF(q, degree)
                samples[q] = flows[i + place_of(q)];
            EACH_OF(n, degree) {
                packed sum = broadcast(0);
                EACH_OF(q, degree)
                    sum = packed_fma(rule_pack(rule->flow[n][q], p), samples[q], sum);
                flows[i + place_of(n)] = sum;
            }
        }
    }
}

STEP_CODE void spread_samples(struct solver *solver, packed *flows) {
    if (has_elements(solver))
        FOR_DEGREE(degree_of(solver), spread_in_degree, solver, flows);
}

// Of the elements' last Chebyshev coefficients, in each lane.
GROUP_CODE packed largest_tail(struct solver *solver, const packed *u) {
    int degree = degree_of(solver);
    packed largest = broadcast(0);
    EACH_ELEMENT(solver, first) {
        const struct element_rule *rule = rule_at(solver->work, first);
        EACH_PACK(p) {
            entry_index i = place_of(first) + p;
            packed sum = broadcast(0);
            EACH_OF(j, degree)
                sum = packed_fma(rule_pack(rule->powers[degree][j + 1], p),
                                 u[i + place_of(j + 1)] - u[i], sum);
            largest = larger(largest, magnitude(sum));
        }
    }
    return largest * last_chebyshev_part(degree);
}

// Gives the two nodes on an edge between elements one `start` again, and keeps what they hold. The
// ties between layers, and those of a field with an enthalpy, are left to join_ties().
GROUP_CODE void join_elements(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    const packed *mass = array_at(solver, field->mass);
    const packed *rows = array_at(solver, field->rows);
    const packed *tie = array_at(solver, field->tie);
    packed *u = array_at(solver, field->start);
    share(solver, field->start);
    UNROLLED
    for (entry_index joint = 0; joint <= group_length(solver->group);
         joint += degree_of(solver) + 1)
        EACH_PACK(p) {
            entry_index i = place_of(joint) + p;
            lane_set is_tied = (rows[i] == broadcast(ROW_TIED)) & (tie[i] == broadcast(1)) &
                               (mass[i + NEXT] > broadcast(0));
            packed mean =
                u[i] + (u[i + NEXT] - u[i]) * (mass[i + NEXT] / (mass[i] + mass[i + NEXT]));
            u[i] = blend(is_tied, mean, u[i]);
            u[i + NEXT] = blend(is_tied, mean, u[i + NEXT]);
        }
}

// Reads the nodal values of one segment's element, from an array in memory. False for padding.
GROUP_CODE bool load_polynomial(const struct workspace *work, packed *u, entry_index first,
                                int segment, struct polynomial *polynomial) {
    int64_t point = point_at(work->group, first, segment);
    polynomial->rule = rule_of(&work->run, point);
    polynomial->degree = degree_of(work);
    EACH_OF(j, degree_of(work) + 1)
        polynomial->nodal[j] = *entry_at(u, first + j, segment);
    return point < work->run.member->points;
}

// The largest of sign * u in this thread's elements, or `known` if that is larger.
OUT_OF_LINE double peak_between_nodes(const struct workspace *work, packed *u, double sign,
                                      double known) {
    struct polynomial polynomial;
    EACH_ELEMENT(work, first) {
        packed reach[PACKS];
        EACH_PACK(p) {
            packed highest = sign * u[place_of(first) + p];
            packed depth = -highest;
            EACH_OF(j, degree_of(work)) {
                highest = larger(highest, sign * u[place_of(first + j + 1) + p]);
                depth = larger(depth, -sign * u[place_of(first + j + 1) + p]);
            }
            reach[p] = highest + MOST_OVERSHOOT * (highest + depth);
        }
        EACH_SEGMENT(segment)
            if (*entry_at(reach, 0, segment) > known &&
                load_polynomial(work, u, first, segment, &polynomial))
                known = polynomial_peak(&polynomial, sign, known);
    }
    return known;
}

OUT_OF_LINE void store_elements(const struct workspace *work, packed *u, void *values,
                                int value_bytes) {
    struct polynomial polynomial;
    EACH_SEGMENT(segment)
        EACH_ELEMENT(work, first)
            if (load_polynomial(work, u, first, segment, &polynomial))
                polynomial_store(&polynomial, work->run.member,
                                 point_at(work->group, first, segment), values, value_bytes);
}

// An array as the last two need it. On a GPU that is a copy in the field's `sample`.
GROUP_CODE packed *in_memory(struct solver *solver, int f, const packed *values) {
#ifdef KNOWN_LENGTH
    packed *sample = array_at(solver, field_of(solver, f)->sample);
    copy_points(solver->group, sample, values);
    return sample;
#else
    (void)solver;
    (void)f;
    return (packed *)values;
#endif
}

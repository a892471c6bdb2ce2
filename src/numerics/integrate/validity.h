// What a step's result must satisfy, however small its estimated error is.
//
// A nonlinear stage may have a second solution, such as a population just below 0 in the place of
// one that has grown, or a trap that is fuller than full. That solution is violently unstable, but
// a long L-stable step damps the growth and would stay on it. So the Jacobian at the result must
// show no growth that is faster than the step.
#pragma once

#include "numerics/integrate/features.h"
#include "numerics/operator/states.h"

// As conductivity_is_valid(), with the other fields moved by their slack too. It takes the samples.
OUT_OF_LINE void check_conductivities(struct workspace *work, int f, double t) {
    const struct integration *run = &work->run;
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(run, f, others);
    bool uses_others = function_variables(&functions, FUNCTION_CONDUCTIVITY) & OF_FIELD;
    double first = INFINITY;
    EACH_SEGMENT(segment) {
        ROLLED
        for (entry_index entry = 1; entry <= group_length(work->group); entry++) {
            int64_t point = point_at(work->group, entry, segment);
            bool is_valid = width_after(run->member, point) == 0;
            ROLLED
            for (int sign = -uses_others; sign <= uses_others && !is_valid; sign++) {
                sample_others(work, entry, segment, true, others);
                double u = other_at(others, field_variable(f))->range.low;
                EACH_FIELD(work, g)
                    other_at(others, field_variable(g))->range.low +=
                        sign * 10 * run->scales[g].allowed;
                is_valid = conductivity_is_valid(&functions, cell_at(run->member, point).midpoint,
                                                 u, t, 10 * run->scales[f].allowed);
            }
            first = is_valid ? first : lesser(first, (double)point);
        }
    }
    note_invalid(work, FAULT_CONDUCTIVITY, f, first);
}

// A slope of the storage counts as negative below this part of the Jacobian's diagonal, which
// rounding does not reach.
#define FALLING_STORAGE 1e-9

// Notes a storage that falls as its field rises, or a capacity below 0.
GROUP_CODE void check_storage(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    const struct factored_mass mass = factored_mass_of(solver, f);
    packed *is_falling = array_at(solver, operator_of(solver)->partial_sums);
    lane_set is_any = no_lanes();
    EACH_POINT(solver->group, i) {
        lane_set falls =
            mass_at_place(&mass, i) < -FALLING_STORAGE * array_at(solver, field->diagonal)[i];
        is_falling[i] = or_zero(falls, broadcast(1));
        is_any |= falls;
    }
    if (!group_any(solver->group, any_lane(is_any)))
        return;
    double first = INFINITY;
    EACH_SEGMENT(segment) {
        ROLLED
        for (entry_index entry = 1; entry <= group_length(solver->group); entry++)
            if (*entry_at(is_falling, entry, segment) != 0)
                first = lesser(first, (double)point_at(solver->group, entry, segment));
    }
    note_invalid(solver->work, FAULT_CAPACITY, f, first);
}

// Looks at the terms last evaluated for a conductivity below 0, and for an outflow that flows in.
GROUP_CODE bool terms_are_valid(struct solver *solver, double t) {
    const struct discrete_operator *op = operator_of(solver);
    bool may_clamp = false;
    EACH_FIELD(solver, f)
        may_clamp |= op->fields[f].conductivity_form != CONDUCTIVITY_GIVEN;
    if (may_clamp && group_any(solver->group, solver->has_clamped)) {
        EACH_OF(link, op->link_count)
            share(solver, op->fields[op->links[link]].next);
        take_sample(solver);
        EACH_FIELD(solver, f)
            if (op->fields[f].conductivity_form != CONDUCTIVITY_GIVEN)
                check_conductivities(solver->work, f, t);
    }
    EACH_END(solver, f, side) {
        const struct end_terms *terms = &op->fields[f].ends[side];
        bool flows_back =
            end_site(solver, side).here && !is_held(solver, f, side) &&
            solver->numbers[terms->inward_velocity] > solver->member->slight_velocity[side];
        if (terms->is_outflow)
            note_invalid(solver->work, FAULT_BACKFLOW, f,
                         flows_back ? (double)end_point(solver->member, side) : INFINITY);
    }
    return solver->work->invalid.kind == FAULT_NONE;
}

// What the assembled Jacobian shows at single points.
struct point_growth {
    bool outruns;   // Something grows faster than both the step and diffusion across a cell.
    bool of_locals; // A local field would by itself, though the others may hold it back.
};

// Tests the determinant of each point's own block. A field that is exactly 0 has nothing to grow
// from, so this takes its growth out of the Jacobian.
GROUP_CODE struct point_growth find_point_growth(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    const packed *volume = array_at(solver, op->volume);
    int links = op->link_count;
    lane_set outruns = no_lanes();
    lane_set of_locals = no_lanes();
    EACH_POINT(solver->group, i) {
        struct matrix block;
        EACH_OF(link, links) {
            int f = op->links[link];
            packed *own = &block_of(solver, f, f)[i];
            *own = blend(array_at(solver, op->fields[f].next)[i] == broadcast(0), magnitude(*own),
                         *own);
        }
        EACH_OF(k, links * links)
            block.entries[k] = array_at(solver, nth_place(op->own, k))[i] +
                               array_at(solver, nth_place(op->behind, k))[i] +
                               array_at(solver, nth_place(op->ahead, k))[i - NEXT];
        lane_set is_negative =
            links == 1 ? block.entries[0] < broadcast(0)
                       : (links == 2 ? matrix_invert(2, &block) : matrix_invert(links, &block));
        EACH_FIELD(solver, f) {
            if (op->fields[f].link >= 0)
                continue;
            lane_set grows = block_of(solver, f, f)[i] < broadcast(0);
            is_negative ^= grows & (array_at(solver, op->fields[f].next)[i] != broadcast(0));
            of_locals |= grows;
        }
        outruns |= is_negative & (volume[i] > broadcast(0));
    }
    struct point_growth growth = {group_any(solver->group, any_lane(outruns)),
                                  op->link_count < op->field_count &&
                                      group_any(solver->group, any_lane(of_locals))};
    return growth;
}

// Growth that diffusion spreads over many cells shows only as a negative pivot of the whole system.
// With several fields a part of a stable pattern may have one too, so chosen steps leave that to
// their error estimate.
GROUP_CODE bool heeds_pivots(const struct solver *solver, struct point_growth growth) {
    return !growth.of_locals && (solver->control->fixed || operator_of(solver)->link_count == 1);
}

// A fixed step overshoots a fast decay. A reaction such as -u^2 would go on from below 0, and never
// come back, so such a step is divided. This is dives() for all the unknowns.
GROUP_CODE bool keeps_signs(struct solver *solver) {
    const struct integration *run = integration_of(solver);
    const packed *volume = array_at(solver, operator_of(solver)->volume);
    lane_set is_lost = no_lanes();
    EACH_FIELD(solver, f) {
        const packed *start = array_at(solver, field_of(solver, f)->start);
        const packed *next = array_at(solver, field_of(solver, f)->next);
        double allowed = run->scales[f].allowed;
        if (has_kept_sign(&run->histories[f]))
            EACH_POINT(solver->group, i)
                is_lost |= (volume[i] > broadcast(0)) &
                           (next[i] < -2 * larger(broadcast(0), -start[i]) - allowed);
    }
    bool is_state_lost = false;
    EACH_STATE(solver, k)
        is_state_lost |= dives(run, operator_of(solver)->field_count + k, run->states[k],
                               state_value(solver->work, k));
    return !group_any(solver->group, any_lane(is_lost) || is_state_lost);
}

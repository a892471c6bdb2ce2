// Copies a member's coefficients and checkpoint into the layout of group.h, and the checkpoint
// back.
#pragma once

#include "numerics/operator/solver.h"

// The padding repeats the last point, and the entry before the first point repeats that one, so
// that formulas have values there. On a ring that entry is the last point.
GROUP_CODE int64_t nearest_point(const struct solver *solver, int64_t point) {
    int64_t last = solver->member->points - 1;
    return point < 0 ? (operator_of(solver)->is_ring ? last : 0) : min64(point, last);
}

GROUP_CODE void put_entry(struct solver *solver, int place, entry_index entry, int segment,
                          double value) {
    if (place < 0)
        *entry_at(array_at(solver, place), entry, segment) = value;
    else if (place)
        set_at(array_at(solver, place), entry, segment, value);
}

GROUP_CODE void load_joint(struct solver *solver, int f, entry_index entry, int segment,
                           int64_t point, bool is_real) {
    const struct member *member = solver->member;
    const struct field_terms *field = field_of(solver, f);
    double partitions[] = {partition_at(member, f, point),
                           partition_at(member, f, point_after(member, point))};
    double conductance = is_real ? given_at(member, field_coefficient(f, GIVEN_JOINT), point) : 0;
    put_entry(solver, field->joint, entry, segment, conductance);
    EACH_OF(end, 2)
        put_entry(solver, field->joint_given_by[end], entry, segment,
                  field->joint ? 0 : conductance / partitions[end]);
    put_entry(solver, field->tie, entry, segment, partitions[BEHIND] / partitions[AHEAD]);
}

// `is_real` says that the interval's flow counts, and `is_point` that the point does.
PORTABLE void load_field_entry(struct solver *solver, int f, entry_index entry, int segment,
                               int64_t point, struct cell cell, bool is_point, bool is_real) {
    const struct member *member = solver->member;
    const struct field_terms *field = field_of(solver, f);
    int given = field_coefficient(f, 0);
    put_entry(solver, field->rows, entry, segment,
              is_point ? given_at(member, given + GIVEN_ROW, point) : ROW_PADDING);
    if (field->mass != operator_of(solver)->volume)
        put_entry(solver, field->mass, entry, segment,
                  cell.volume * given_at(member, given + GIVEN_CAPACITY, point));
    if (field->is_mobile && field->conductivity_form == CONDUCTIVITY_GIVEN)
        put_entry(solver, field->conductance, entry, segment,
                  cell.geometry * given_at(member, given + GIVEN_CONDUCTIVITY, point));
    if (field->has_given_velocity)
        put_entry(solver, field->velocity_at[BEHIND], entry, segment,
                  given_at(member, given + GIVEN_VELOCITY, point));
    if (field->has_given_source)
        put_entry(solver, field->source, entry, segment,
                  given_at(member, given + GIVEN_SOURCE, point));
    if (field->tie)
        load_joint(solver, f, entry, segment, point, is_real);
}

GROUP_CODE double inverse_span_at(struct solver *solver, int64_t point) {
    if (!has_elements(solver))
        return 1 / (width_after(solver->member, point - 1) + width_after(solver->member, point));
    int64_t first = point - point % (degree_of(solver) + 1);
    return *rule_of(integration_of(solver), first)->gauss_weights[0] /
           width_after(solver->member, first);
}

PORTABLE void load_entry(struct solver *solver, entry_index entry, int segment) {
    const struct discrete_operator *op = operator_of(solver);
    const struct member *member = solver->member;
    int64_t number = point_at(solver->group, entry, segment);
    int64_t point = nearest_point(solver, number);
    bool is_point = number == point;
    bool is_real = is_point || (number < 0 && op->is_ring);
    struct cell cell = cell_at(member, point);
    cell.volume = is_point ? cell.volume : 0;
    cell.geometry = is_real ? cell.geometry : 0;

    put_entry(solver, op->volume, entry, segment, cell.volume);
    put_entry(solver, op->geometry, entry, segment, cell.geometry);
    put_entry(solver, op->area, entry, segment, is_real ? cell.area : 0);
    put_entry(solver, op->inverse_width, entry, segment, cell.geometry > 0 ? 1 / cell.width : 0);
    put_entry(solver, op->position, entry, segment, cell.x);
    put_entry(solver, op->midpoint, entry, segment, cell.midpoint);
    if (op->inverse_span)
        put_entry(solver, op->inverse_span, entry, segment, inverse_span_at(solver, point));
    for (int n = 0; n < op->profile_count; n++)
        *entry_at(memory_array(solver->work, nth_place(op->profiles, n)), entry, segment) =
            given_at(member, profile_coefficient(op, n), point);
    EACH_FIELD(solver, f)
        load_field_entry(solver, f, entry, segment, point, cell, is_point, is_real);
}

OUT_OF_LINE void load_checkpoint(struct workspace *work, const double *vector) {
    int64_t points = work->run.member->points;
    integration_load(&work->run, vector);
    EACH_FIELD(work, f) {
        const struct field_terms *field = field_of(work, f);
        packed *start = memory_array(work, field->start);
        const double *kept = vector + checkpoint_kept(operator_of(work), points, f);
        EACH_SEGMENT(segment) {
            ROLLED
            for (entry_index entry = 1; entry <= group_length(work->group); entry++) {
                int64_t point = min64(point_at(work->group, entry, segment), points - 1);
                *entry_at(start, entry, segment) = vector[f * points + point];
                if (field->kept)
                    *entry_at(memory_array(work, field->kept), entry, segment) = kept[point];
            }
        }
    }
}

OUT_OF_LINE void store_checkpoint(const struct workspace *work) {
    int64_t points = work->run.member->points;
    double *vector = work->run.vector;
    bool has_end[] = {work->sites[LEFT].here, work->sites[RIGHT].here};
    group_wait(work->group); // All threads have read what is overwritten now.
    integration_store(&work->run, has_end);
    EACH_FIELD(work, f) {
        const struct field_terms *field = field_of(work, f);
        packed *start = memory_array(work, field->start);
        double *kept = vector + checkpoint_kept(operator_of(work), points, f);
        EACH_SEGMENT(segment) {
            int64_t first = point_at(work->group, 1, segment);
            ROLLED
            for (entry_index i = 0; i < min64(group_length(work->group), points - first); i++) {
                vector[f * points + first + i] = *entry_at(start, i + 1, segment);
                if (field->kept)
                    kept[first + i] = *entry_at(memory_array(work, field->kept), i + 1, segment);
            }
        }
    }
}

// The kernel must have set the workspace's `run`, group, arrays and junctions, and the solver's
// workspace and numbers.
STEP_CODE void solver_load(struct solver *solver, struct group group, const struct member *member,
                           const struct step_control *control, struct functions functions) {
    struct workspace *work = solver->work;
    solver->op = work->op = work->run.op;
    solver->group = work->group = group;
    solver->member = work->run.member = member;
    solver->control = work->run.control = control;
    solver->functions = work->run.functions = functions;
    solver->functions.inputs.events = work->run.events;
#ifndef KNOWN_LENGTH
    solver->arrays = work->arrays;
    solver->pitch = work->pitch;
#endif
    solver->right = site_of(group, (point_index)(member->points - 1));
    EACH_OF(side, 2)
        work->sites[side] = end_site(solver, side);
    solver->factored_weight = NAN;
    solver->stiffness = solver->rounding_gain = 0;
    solver->is_very_stiff = false;

    EACH_SEGMENT(segment) {
        ROLLED
        for (entry_index entry = 0; entry <= group_length(group) + 1; entry++)
            load_entry(solver, entry, segment);
    }
    load_checkpoint(work, work->run.vector);
    EACH_FIELD(solver, f) {
        const struct bounds none = {NAN, NAN};
        work->conductivity_windows[f].seen = work->conductivity_windows[f].covered = none;
        work->capacity_windows[f].seen = work->capacity_windows[f].covered = none;
        EACH_OF(side, 2)
            solver->ends[f][side].row = ROW_BALANCE;
    }
    EACH_OF(n, operator_of(solver)->number_count)
        solver->numbers[n] = 0;
    if (!operator_of(solver)->on_time)
        run_on_numbers(solver, FUSED_ENDS, 0);
}

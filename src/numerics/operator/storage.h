// Keeps u in step with what the points store, Y, which is what Newton's method corrects.
//
// Where the capacity depends on u, Y is its integral from the step's start, and u follows by
// inverting that. So the enthalpy is conserved to rounding however far a step goes, and an iterate
// cannot leap over a melting range. All the arrays of such a field are in memory.
#pragma once

#include "numerics/operator/elements.h"
#include "numerics/operator/windows.h"

GROUP_CODE void evaluate_capacity(const struct workspace *work, int f) {
    const struct field_terms *field = field_of(work, f);
    const struct functions functions = table_of(&work->run, f, 0);
    function_on_points(work->group, &functions, FUNCTION_CAPACITY,
                       memory_array(work, operator_of(work)->position),
                       memory_array(work, field->next), memory_array(work, field->capacity),
                       memory_array(work, field->capacity_slope));
}

// Puts a field with an enthalpy at the start of the step.
OUT_OF_LINE void begin_enthalpy(struct workspace *work, int f) {
    const struct field_terms *field = field_of(work, f);
    copy_points(work->group, memory_array(work, field->next), memory_array(work, field->start));
    evaluate_capacity(work, f);
    copy_points(work->group, memory_array(work, field->start_capacity),
                memory_array(work, field->capacity));
    copy_points(work->group, memory_array(work, field->start_slope),
                memory_array(work, field->capacity_slope));
    packed *stored = memory_array(work, field->stored);
    packed *reached = memory_array(work, field->reached);
    EACH_POINT(work->group, i)
        stored[i] = reached[i] = broadcast(0);
    if (!windows_hold(work, f, FUNCTION_CAPACITY, &work->capacity_windows[f]))
        find_windows(work, f, FUNCTION_CAPACITY, &work->capacity_windows[f]);
}

// Gives a point this u, and the Y that goes with it.
OUT_OF_LINE void set_enthalpy_point(const struct workspace *work, int f, struct site site,
                                    double u) {
    const struct field_terms *field = field_of(work, f);
    const struct functions functions = table_of(&work->run, f, 0);
    if (!site.here)
        return;
    double x = function_x(work, FUNCTION_CAPACITY, site.entry, site.segment);
    const struct tabulated table = table_for(work, f, FUNCTION_CAPACITY, x);
    struct term gain =
        gain_by_table(&functions, &table, x, at_site(memory_array(work, field->start), site, 0), u);
    set_at_site(memory_array(work, field->next), site, 0, u);
    set_at_site(memory_array(work, field->stored), site, 0, gain.value);
    set_at_site(memory_array(work, field->reached), site, 0, gain.value);
    set_at_site(memory_array(work, field->capacity), site, 0, gain.derivative);
}

// Adds a point to a store. It lies `offset` entries after a site.
GROUP_CODE void add_to_store(const struct workspace *work, int f, int64_t point, struct site site,
                             int offset, struct store *store) {
    const struct member *member = work->run.member;
    const struct field_terms *field = field_of(work, f);
    int n = store->count++;
    store->points[n].x = cell_at(member, point).x;
    store->points[n].table = table_for(work, f, FUNCTION_CAPACITY, store->points[n].x);
    store->points[n].mass = field->start_rate
                                ? at_site(memory_array(work, field->mass), site, offset)
                                : mass_of(member, f, point);
    store->points[n].partition = partition_at(member, f, point);
    store->points[n].start = at_site(memory_array(work, field->start), site, offset);
    store->points[n].gain =
        field->enthalpy ? at_site(memory_array(work, field->stored), site, offset) : 0;
}

// Whether Newton's iterate has one u, to rounding, at a point and the next. The first lies `offset`
// entries after a site.
GROUP_CODE bool sides_agree(const struct workspace *work, int f, struct site site, int offset) {
    const packed *u = memory_array(work, field_of(work, f)->next);
    double behind = at_site(u, site, offset);
    double ahead = at_site(u, site, offset + 1);
    return fabs(ahead - behind) <= 4 * rounding_margin(behind, ahead);
}

// Gives the two points of each tie one value, and keeps what they hold together. A field with an
// enthalpy needs that for each iterate. Any other keeps its ties to rounding, so it is only its
// `start` that is mended here.
OUT_OF_LINE void join_ties(const struct workspace *work, int f) {
    const struct member *member = work->run.member;
    const struct field_terms *field = field_of(work, f);
    const struct functions functions = table_of(&work->run, f, 0);
    share_in_memory(work, field->start);
    if (field->enthalpy) {
        share_in_memory(work, field->stored);
        share_in_memory(work, field->next);
    }
    ROLLED
    for (int joint = 0; joint < (field->enthalpy ? member->joint_count : member->interface_count);
         joint++) {
        int64_t points[] = {joint_point(member, joint), 0};
        points[AHEAD] = point_after(member, points[BEHIND]);
        struct site sites[] = {site_of(work->group, (point_index)points[BEHIND]),
                               site_of(work->group, (point_index)points[AHEAD])};
        int own = sites[BEHIND].here ? BEHIND : AHEAD;
        if (!sites[own].here || !is_tied(member, f, points[BEHIND]))
            continue;
        struct store store = {ZEROS};
        for (int end = BEHIND; end <= AHEAD; end++)
            add_to_store(work, f, points[end], sites[own], end - own, &store);

        double w = store.points[BEHIND].start / store.points[BEHIND].partition;
        double weight = store.points[AHEAD].mass * store.points[AHEAD].partition;
        if (joint >= member->interface_count && sides_agree(work, f, sites[own], -own))
            continue;
        if (field->enthalpy)
            w = invert_enthalpy(&functions, &store,
                                at_site(memory_array(work, field->next), sites[own], -own) /
                                    store.points[BEHIND].partition,
                                0);
        else if (weight > 0)
            w += (store.points[AHEAD].start / store.points[AHEAD].partition - w) * weight /
                 (store.points[BEHIND].mass * store.points[BEHIND].partition + weight);
        for (int end = BEHIND; end <= AHEAD; end++) {
            if (field->enthalpy)
                set_enthalpy_point(work, f, sites[end], store.points[end].partition * w);
            else
                set_at_site(memory_array(work, field->start), sites[end], 0,
                            store.points[end].partition * w);
        }
    }
}

// Mends the ties in the `start` of a field that has no enthalpy.
GROUP_CODE void join_starts(struct solver *solver, int f) {
    if (field_of(solver, f)->tie && has_elements(solver))
        join_elements(solver, f);
    if (field_of(solver, f)->tie && operator_of(solver)->has_interfaces)
        join_ties(solver->work, f);
}

// Inverts the enthalpy exactly at one point. False if it has no such u.
GROUP_CODE bool invert_at(const struct workspace *work, int f, struct site site, double slack) {
    const struct field_terms *field = field_of(work, f);
    const struct functions functions = table_of(&work->run, f, 0);
    double *u = entry_at(memory_array(work, field->next), site.entry, site.segment);
    double x = function_x(work, FUNCTION_CAPACITY, site.entry, site.segment);
    struct store store;
    store.count = 1;
    store.points->x = x;
    store.points->mass = store.points->partition = 1;
    store.points->start = *entry_at(memory_array(work, field->start), site.entry, site.segment);
    store.points->gain = *entry_at(memory_array(work, field->stored), site.entry, site.segment);
    store.points->table = table_for(work, f, FUNCTION_CAPACITY, x);
    *u = invert_enthalpy(&functions, &store, *u, slack);
    *entry_at(memory_array(work, field->reached), site.entry, site.segment) = store.points->gain;
    *entry_at(memory_array(work, field->capacity), site.entry, site.segment) =
        table_covers(&store.points->table, *u)
            ? table_mean(&store.points->table, *u, *u).value
            : function_value(&functions, FUNCTION_CAPACITY, x, *u, 0);
    return *u == *u;
}

// A change of this part of the largest enthalpy is far below its rounding errors.
#define UNNOTICED_PART 1e-20

// One step of Newton's method for u.
GROUP_CODE void step_toward_stored(const struct workspace *work, int f) {
    const struct field_terms *field = field_of(work, f);
    const packed *stored = memory_array(work, field->stored);
    const packed *capacity = memory_array(work, field->capacity);
    packed *u = memory_array(work, field->next);
    packed *reached = memory_array(work, field->reached);
    EACH_POINT(work->group, i) {
        u[i] += (stored[i] - reached[i]) / capacity[i];
        reached[i] = stored[i];
    }
}

// Sets u from Y: by two steps of Newton's method at all points, and to within `slack` at those
// where Hermite's rule does not hold. The first step alone would only repeat the stage's own
// linearisation, whose error its next residual then could not show. With `has_guess`, u as it is
// takes the place of that step. False if a capacity is not positive.
OUT_OF_LINE bool follow_enthalpy(struct workspace *work, int f, double slack, bool has_guess) {
    const struct field_terms *field = field_of(work, f);
    const packed *start = memory_array(work, field->start);
    const packed *capacity = memory_array(work, field->capacity);
    const packed *rows = memory_array(work, field->rows);
    const packed *u = memory_array(work, field->next);
    packed *reached = memory_array(work, field->reached);
    if (!has_guess)
        step_toward_stored(work, f);
    evaluate_capacity(work, f);

    const packed *start_capacity = memory_array(work, field->start_capacity);
    const packed *start_slope = memory_array(work, field->start_slope);
    const packed *slope = memory_array(work, field->capacity_slope);
    const packed *stored = memory_array(work, field->stored);
    packed unnoticed = broadcast(UNNOTICED_PART * work->run.scales[f].enthalpy);
    packed *from = path_array(work, PATH_FROM);
    packed *to = path_array(work, PATH_TO);
    EACH_POINT(work->group, i) {
        packed gap = u[i] - start[i];
        reached[i] = gap * (0.5 * (start_capacity[i] + capacity[i]) +
                            gap * (1.0 / 12) * where_finite(start_slope[i] - slope[i]));
        // Ahead of a front, many points lie on a breakpoint and all but stand still.
        lane_set rests = (magnitude(stored[i]) < unnoticed) & (capacity[i] > broadcast(0)) &
                         is_finite(reached[i]);
        from[i] = blend((rows[i] == broadcast(ROW_PADDING)) | rests, broadcast(NAN), start[i]);
        to[i] = blend(is_finite(u[i]), u[i], broadcast(INFINITY));
    }

    struct rule_check check;
    open_rule_check(&check, work, f, FUNCTION_CAPACITY);
    double invalid = INFINITY;
    EACH_TILE(work->group, first) {
        if (!drop_paths_in_windows(work, &work->capacity_windows[f], first))
            continue;
        EACH_SEGMENT(segment) {
            entry_index size = group_tile(work->group);
            struct tabulated table;
            for (struct site site = {true, first, segment};
                 field->has_tables && site.entry < first + size; site.entry++)
                if (takes_table(work, f, FUNCTION_CAPACITY, site, &table) &&
                    !invert_at(work, f, site, slack))
                    invalid = lesser(invalid, (double)point_at(work->group, site.entry, segment));
            for (struct run_of_entries rest = {segment, first, first + size - 1, size};
                 next_doubtful(work, &check, &rest); rest.first++) {
                struct site site = {true, rest.first, segment};
                if (!invert_at(work, f, site, slack))
                    invalid = lesser(invalid, (double)point_at(work->group, rest.first, segment));
            }
        }
    }
    step_toward_stored(work, f);
    if (field->tie)
        join_ties(work, f);
    return !note_invalid(work, FAULT_CAPACITY, f, invalid);
}

// Sets each u from its Y, to rounding if that is `final`, and shows the states to the formulas.
// False if a capacity is not positive, or a layer has vanished.
PORTABLE bool follow_storage(struct solver *solver, bool final) {
    const struct discrete_operator *op = operator_of(solver);
    struct workspace *work = solver->work;
    bool is_valid = true;
    EACH_FIELD(solver, f)
        if (op->fields[f].enthalpy)
            is_valid &= follow_enthalpy(work, f, final ? 0 : work->run.scales[f].allowed, false);
    EACH_STATE(solver, k)
        solver->numbers[op->inputs + k] = shown_state(op, k, state_value(work, k));
    if (!op->moves)
        return is_valid;
    const struct state_values states = state_values_of(work);
    int64_t gone = find_thin_layer(solver->member, states.of, VANISHED_PART);
    return is_valid && (gone < 0 || !note_invalid(work, FAULT_VANISHED, 0, (double)gone));
}

// dY/du at an end's point.
GROUP_CODE double capacity_at_end(const struct workspace *work, int f, int side) {
    int place = field_of(work, f)->capacity;
    return place ? at_site(memory_array(work, place), work->sites[side], 0) : 1;
}

// The error that a step may have made without its stages showing it. Where a function is rough
// along a point's path (features.h), that roughness may have acted for the whole step.
//
// One enclosure over the whole body shows most steps to be smooth. Only if it does not is the
// function enclosed over ever shorter runs of entries, as long as it is rough there.
#pragma once

#include "numerics/integrate/features.h"
#include "numerics/operator/storage.h"

// A function of one unknown, and the step that it is inspected for.
struct suspect {
    int unknown, which;
    double duration;
    double switching_time;
    double widening; // Each path counts as longer by so many times itself, on each side.
};

// Only a constrained problem inspects a joint or a storage. Testing for that lets the compiler
// leave their code out of the GPU kernels of other problems.
GROUP_CODE bool is_of_joint(const struct workspace *work, const struct suspect *suspect) {
    return operator_of(work)->is_constrained && is_at_joint(suspect->which);
}

GROUP_CODE bool is_of_storage(const struct workspace *work, const struct suspect *suspect) {
    return operator_of(work)->is_constrained && suspect->which == FUNCTION_STORAGE;
}

// A variable that hardly moves cannot have passed a feature.
GROUP_CODE struct variation variation_of(const struct workspace *work, int unknown,
                                         struct bounds range, double change) {
    struct variation variation = {
        range, change > TINY_PART * work->run.scales[unknown].allowed ? change : 0};
    return variation;
}

// The range that a state, or else a watched series, has passed during the step.
GROUP_CODE struct bounds input_path(const struct workspace *work, int input) {
    const struct scheme *scheme = &work->run.control->scheme;
    int states = operator_of(work)->state_count;
    if (input < states)
        return path_through(scheme, work->run.states[input], work->states[input].increments);
    const double *values = work->watched[input - states].in_stage;
    double changes[MAX_STAGES];
    for (int stage = 0; stage < MAX_STAGES; stage++)
        changes[stage] = values[stage] - values[0];
    return path_through(scheme, values[0], changes);
}

GROUP_CODE void vary_inputs(const struct workspace *work, double widening,
                            struct variation *others) {
    const struct discrete_operator *op = operator_of(work);
    for (int input = 0; op->state_count > 0 && input < operator_inputs(op); input++) {
        struct bounds path = widened(input_path(work, input), widening);
        struct variation variation = {path, path.high - path.low};
        // Two faces that move together would seem to cross, if each had a range of its own.
        if (input < op->state_count && is_of_mesh(op, input))
            variation = fixed_at(state_value(work, input));
        inputs_among(op, others)[input] = variation;
    }
}

// Of a field with an enthalpy, only the first and the last u are known.
GROUP_CODE struct bounds point_path(const struct workspace *work, int f, entry_index entry,
                                    int segment) {
    const struct field_terms *field = field_of(work, f);
    const struct scheme *scheme = &work->run.control->scheme;
    double start = *entry_at(memory_array(work, field->start), entry, segment);
    if (field->enthalpy)
        return bounds_between(start, *entry_at(memory_array(work, field->sample), entry, segment));
    double changes[MAX_STAGES] = {0};
    for (int stage = 1; stage < scheme->tableau.stages; stage++)
        changes[stage] = *entry_at(increment_of(work, f, stage), entry, segment);
    return path_through(scheme, start, changes);
}

// Sets how the fields and their gradients vary over some points, or in the middles of some
// intervals.
OUT_OF_LINE void vary_fields(const struct workspace *work, const struct suspect *suspect,
                             int segment, struct span entries, struct variation *others) {
    const struct discrete_operator *op = operator_of(work);
    bool on_intervals = is_on_intervals(suspect->which);
    ROLLED
    for (int f = 0; f < op->field_count; f++) {
        packed *start = memory_array(work, op->fields[f].start);
        packed *next = memory_array(work, op->fields[f].sample);
        struct variation value = {{INFINITY, -INFINITY}, 0};
        struct variation gradient = value;
        ROLLED
        for (entry_index i = (entry_index)entries.first; i < entries.end; i++) {
            double starts[] = {*entry_at(start, i, segment), *entry_at(start, i + 1, segment)};
            double ends[] = {*entry_at(next, i, segment), *entry_at(next, i + 1, segment)};
            int end = is_of_joint(work, suspect) && suspect->which == FUNCTION_POTENTIAL + AHEAD;
            struct bounds path =
                on_intervals
                    ? bounds_between(interval_w(starts[0], starts[1]), interval_w(ends[0], ends[1]))
                : is_of_joint(work, suspect) ? bounds_between(starts[end], ends[end])
                                             : point_path(work, f, i, segment);
            path = f == suspect->unknown && is_solved_for(op, f, suspect->which)
                       ? bounds_between(ends[end], ends[end])
                       : widened(path, suspect->widening);
            value.range = bounds_with(value.range, path);
            value.change = greater(value.change, path.high - path.low);

            double width = on_intervals || op->has_point_gradients
                               ? width_after(work->run.member, point_at(work->group, i, segment))
                               : 0;
            double scale = width > 0 ? 1 / width : 0;
            path = bounds_between(scale * (starts[1] - starts[0]), scale * (ends[1] - ends[0]));
            gradient.range = bounds_with(gradient.range, path);
            gradient.change = greater(gradient.change, path.high - path.low);
        }
        *other_at(others, field_variable(f)) = variation_of(work, f, value.range, value.change);
        *other_at(others, gradient_variable(op->field_count, f)) = gradient;
    }
}

// The flow that an entry gains per unit of the function, and the mass on which that acts. For a
// potential the weight says only whether there is a joint.
struct exposure {
    double x, u, weight, mass;
};

// In a constrained problem a point may store nothing. Then only the flows hold it. Its
// neighbours may all be moved alike, so they hold it as weakly as they do the longest wave.
GROUP_CODE double constrained_mass(const struct workspace *work, const struct suspect *suspect,
                                   entry_index entry, int segment, double mass) {
    const struct field_terms *field = field_of(work, suspect->unknown);
    double diagonal = *entry_at(memory_array(work, field->diagonal), entry, segment);
    double points = (double)work->run.member->points;
    if (field->start_rate)
        mass = *entry_at(memory_array(work, field->mass), entry, segment);
    else if (field->amounts)
        mass *= finite_or_zero(*entry_at(memory_array(work, field->capacity), entry, segment));
    return mass > 0 ? mass : diagonal / (points * points);
}

GROUP_CODE struct exposure exposure_at(const struct workspace *work, const struct suspect *suspect,
                                       entry_index entry, int segment) {
    const struct member *member = work->run.member;
    const struct field_terms *field = field_of(work, suspect->unknown);
    packed *sample = memory_array(work, field->sample);
    int64_t point = point_at(work->group, entry, segment);
    struct cell cell = cell_at(member, point);
    double u[] = {*entry_at(sample, entry, segment), *entry_at(sample, entry + 1, segment)};
    struct exposure exposure = {given_at(member, GIVEN_PEAK, point), u[BEHIND], cell.volume,
                                mass_of(member, suspect->unknown, point)};
    if (is_on_intervals(suspect->which)) {
        exposure.x = cell.midpoint;
        exposure.weight =
            suspect->which == FUNCTION_CONDUCTIVITY
                ? cell.geometry * fabs(u[1] - u[0])
                : (cell.width > 0) * cell.area *
                      (suspect->which == FUNCTION_FLUX ? 1 : greater(fabs(u[0]), fabs(u[1])));
        exposure.mass = lesser(exposure.mass, mass_of(member, suspect->unknown, point + 1));
    } else if (is_at_end(suspect->which)) {
        exposure.weight = member->areas[side_of(suspect->which)];
    } else if (is_of_joint(work, suspect)) {
        exposure.x = cell.x;
        exposure.u = suspect->which == FUNCTION_POTENTIAL + AHEAD ? u[AHEAD] : u[BEHIND];
        exposure.weight =
            given_at(member, field_coefficient(suspect->unknown, GIVEN_JOINT), point) > 0;
    } else if (is_of_storage(work, suspect)) {
        double start = *entry_at(memory_array(work, field->start), entry, segment);
        exposure.weight *= storing_weight(field->storage_form == STORAGE_BY_RATE,
                                          exposure.u - start, suspect->duration);
    }
    if (field->diagonal && (field->storage_form >= STORAGE_BY_RATE || exposure.mass == 0))
        exposure.mass = constrained_mass(work, suspect, entry, segment, exposure.mass);
    else if (field->enthalpy)
        exposure.mass *= *entry_at(memory_array(work, field->capacity), entry, segment);
    return exposure;
}

// What so much roughness of a flow or a source can do to u at one entry.
OUT_OF_LINE double change_by(const struct workspace *work, const struct suspect *suspect,
                             const struct inspection *inspection, entry_index entry, int segment,
                             double rough) {
    struct exposure exposure = exposure_at(work, suspect, entry, segment);
    if (exposure.weight == 0)
        return 0;
    double derivative = is_on_intervals(suspect->which) || is_of_storage(work, suspect)
                            ? 0
                            : function_at(&inspection->functions, suspect->which, exposure.x,
                                          exposure.u, inspection->to)
                                  .derivative;
    if (is_of_joint(work, suspect))
        return rough_change_at_once(rough, derivative);
    return rough_change(bound_product(rough, exposure.weight), suspect->duration, exposure.mass,
                        exposure.weight * finite_or_zero(derivative));
}

// The change of u that the function's roughness may have made at one entry. A held value reaches
// the field by this part.
GROUP_CODE double inspect_entry(const struct workspace *work, const struct suspect *suspect,
                                entry_index entry, int segment, double held_part,
                                struct inspection *inspection, struct variation *others) {
    packed *u = memory_array(work, field_of(work, suspect->unknown)->sample);
    bool on_intervals = is_on_intervals(suspect->which);
    struct span entries = {entry, entry + 1};
    struct exposure exposure = exposure_at(work, suspect, entry, segment);
    if (is_of_joint(work, suspect) && exposure.weight == 0)
        return 0;
    vary_fields(work, suspect, segment, entries, others);
    struct bounds path = other_at(others, field_variable(suspect->unknown))->range;
    if (on_intervals)
        path.high = interval_path_end(
            path.low, path.high, *entry_at(u, entry + 1, segment) - *entry_at(u, entry, segment));
    double rough = path_roughness(inspection, exposure.x, path.low, path.high);
    if (!(rough > 0))
        return 0;
    if (suspect->which >= FUNCTION_HELD)
        return work->run.scales[suspect->unknown].allowed *
               (suspect->duration / suspect->switching_time);
    if (suspect->which >= FUNCTION_VALUE)
        return lesser(UNBOUNDED, bound_product(rough, held_part));
    return change_by(work, suspect, inspection, entry, segment, rough);
}

// To fixed steps only what has no bound is rough, and an end that is taken or released.
GROUP_CODE double rough_part(const struct workspace *work, const struct inspection *inspection,
                             struct bounds x, struct variation own) {
    struct box box = {{x, own.range, {0, 0}}, {0, own.change, 0}};
    box_move(&box, VARIABLE_T, inspection->from, inspection->to);
    double rough = bound_function(&inspection->functions, inspection->which, &box).value.rough;
    return work->run.control->fixed && rough < INFINITY && inspection->which < FUNCTION_HELD
               ? 0
               : rough;
}

GROUP_CODE bool run_is_smooth(const struct workspace *work, const struct suspect *suspect,
                              int segment, struct span entries, const struct inspection *inspection,
                              struct variation *others) {
    vary_fields(work, suspect, segment, entries, others);
    struct bounds x = {exposure_at(work, suspect, (entry_index)entries.first, segment).x,
                       exposure_at(work, suspect, (entry_index)entries.end - 1, segment).x};
    double rough =
        rough_part(work, inspection, x, *other_at(others, field_variable(suspect->unknown)));
    ROLLED
    for (entry_index i = (entry_index)entries.first; i < entries.end && rough != 0; i++)
        if (!(change_by(work, suspect, inspection, i, segment, rough) <= inspection->tiny))
            return false;
    return true;
}

// The largest change in one tile of a segment.
GROUP_CODE double inspect_tile(const struct workspace *work, const struct suspect *suspect,
                               entry_index first, int segment, struct inspection *inspection,
                               struct variation *others) {
    int64_t left = work->run.member->points - is_on_intervals(suspect->which) -
                   point_at(work->group, first, segment);
    struct span rest = {first, first + min64(group_tile(work->group), left)};
    double change = 0;
    ROLLED
    for (int64_t size = span_size(rest); span_size(rest) > 0;) {
        struct span run = span_piece(rest, size, 0);
        bool is_single = span_size(run) == 1;
        bool passes = is_single || run_is_smooth(work, suspect, segment, run, inspection, others);
        double found = is_single ? inspect_entry(work, suspect, (entry_index)run.first, segment, 0,
                                                 inspection, others)
                                 : 0;
        change = greater(change, found);
        size = passes ? (found > inspection->tiny ? 1 : 2 * size) : span_size(run) / 2;
        rest.first = passes ? run.end : rest.first;
    }
    return change;
}

// The largest change that any thread finds. `held_parts` is by side.
OUT_OF_LINE double inspect(const struct workspace *work, const struct suspect *suspect,
                           const double held_parts[2], bool *meets_pole) {
    const struct discrete_operator *op = operator_of(work);
    struct variation others[OTHER_ROOM];
    struct bounds time = widened(work->step, suspect->widening);
    struct inspection inspection = {
        table_of(&work->run, suspect->unknown, others),         suspect->which, time.low, time.high,
        TINY_PART * work->run.scales[suspect->unknown].allowed, false};
    double change = 0;
    vary_inputs(work, suspect->widening, others);
    if (suspect->unknown >= op->field_count) {
        int k = suspect->unknown - op->field_count;
        struct bounds path = inputs_among(op, others)[k].range;
        double derivative = function_at(&inspection.functions, FUNCTION_SOURCE, 0,
                                        shown_state(op, k, state_value(work, k)), inspection.to)
                                .derivative;
        change = rough_state_change(op->state_kinds[k],
                                    path_roughness(&inspection, 0, path.low, path.high),
                                    suspect->duration, finite_or_zero(derivative));
    } else if (is_at_end(suspect->which)) {
        struct site site = work->sites[side_of(suspect->which)];
        if (site.here)
            change = inspect_entry(work, suspect, site.entry, site.segment,
                                   held_parts[side_of(suspect->which)], &inspection, others);
    } else {
        EACH_SEGMENT(segment)
            EACH_TILE(work->group, first)
                change = greater(change,
                                 inspect_tile(work, suspect, first, segment, &inspection, others));
    }
    *meets_pole = group_any(work->group, inspection.meets_pole);
    return group_max(work->group, change);
}

// Whether a function may be rough, from the unknowns' ranges alone. A path may lie a little
// outside the range that the results have covered.
OUT_OF_LINE bool may_be_rough(const struct workspace *work, int unknown, int which) {
    const struct discrete_operator *op = operator_of(work);
    struct variation others[OTHER_ROOM];
    struct inspection inspection = {
        table_of(&work->run, unknown, others), which, work->step.low, work->step.high, 0, false};
    if (function_variables(&inspection.functions, which) & OF_GRADIENT)
        return true;
    vary_inputs(work, 0, others);
    EACH_FIELD(work, f) {
        const struct error_scale *scale = &work->run.scales[f];
        double margin = 100 * scale->allowed + scale->overshoot;
        struct bounds near = {scale->range.low - margin, scale->range.high + margin};
        bool is_held_still = f == unknown && is_solved_for(op, f, which);
        *other_at(others, field_variable(f)) =
            variation_of(work, f, near, is_held_still ? 0 : scale->change + scale->overshoot);
    }
    return rough_part(work, &inspection, work->run.member->body,
                      *other_at(others, unknown_variable(op, unknown))) != 0;
}

// Whether the step's first window already shows a conductivity to be smooth.
GROUP_CODE bool window_covers(const struct workspace *work, int f) {
    const struct windows *windows = &work->conductivity_windows[f];
    const struct error_scale *scale = &work->run.scales[f];
    return field_of(work, f)->conducts_by_itself &&
           !(variables_of(&work->run, f, FUNCTION_CONDUCTIVITY) & (OF_T | OF_OTHERS)) &&
           scale->change <= windows->list->smooth_gap &&
           scale->range.low >= windows->list->range.low &&
           scale->range.high <= windows->list->range.high;
}

OUT_OF_LINE double time_roughness(const struct workspace *work) {
    struct box box = box_at(0, 0, 0);
    box_move(&box, VARIABLE_T, work->step.low, work->step.high);
    return bound_function(&work->run.functions, time_function(operator_of(work)), &box).value.rough;
}

// `of_time` is the time function's roughness, or -1 until that is needed.
GROUP_CODE bool needs_inspection(const struct workspace *work, int unknown, int which,
                                 double *of_time) {
    if ((work->run.control->fixed &&
         !(variables_of(&work->run, unknown, which) & (OF_U | OF_OTHERS))) ||
        (which == FUNCTION_CONDUCTIVITY && window_covers(work, unknown)))
        return false;
    bool is_by_time = operator_of(work)->tables[unknown].is_rough_by_time >> which & 1;
    if (is_by_time && *of_time < 0)
        *of_time = time_roughness(work);
    return !(is_by_time && *of_time == 0) && may_be_rough(work, unknown, which);
}

// Inspects one function, and notes the outcome in the trial.
OUT_OF_LINE void add_sampling_error(const struct workspace *work, struct trial_step *trial,
                                    int unknown, int which, double held_left, double held_right) {
    const struct step_control *control = work->run.control;
    const double held_parts[] = {held_left, held_right};
    struct suspect suspect = {unknown, which, trial->duration, switching_time(control, trial), 0};
    bool meets_pole = false;
    bool wider_meets_pole = false;
    EACH_FIELD(work, f)
        share_in_memory(work, field_of(work, f)->start);
    double change = inspect(work, &suspect, held_parts, &meets_pole);
    suspect.widening = WIDENING;
    if (trial->is_shortest && !control->fixed && change > 0 && change < UNBOUNDED)
        meets_pole |=
            !(inspect(work, &suspect, held_parts, &wider_meets_pole) < POLE_GROWTH * change);
    note_sampling_error(control, trial, unknown * TABLE_SIZE + which, which >= FUNCTION_HELD,
                        change, allowed_roughness(&work->run, unknown), meets_pole);
}

GROUP_CODE void find_sampling_error(struct solver *solver, struct trial_step *trial) {
    const struct discrete_operator *op = operator_of(solver);
    bool has_sample = false;
    double of_time = -1;
    EACH_UNKNOWN(solver, unknown)
        EACH_OF(which, FUNCTION_BALANCE) {
            if (!(op->tables[unknown].may_be_rough >> which & 1) || trial->sampling_error > 1 ||
                !needs_inspection(solver->work, unknown, which, &of_time))
                continue;
            if (!has_sample) {
                EACH_FIELD(solver, f)
                    share(solver, op->fields[f].next);
                take_sample(solver);
            }
            has_sample = true;
            // A held value reaches the field as far as the step is stiff.
            double held_parts[2] = {0, 0};
            EACH_OF(side, 2)
                if (unknown < op->field_count && is_held(solver, unknown, side))
                    held_parts[side] = op->is_constrained ? 1 : lesser(1, solver->stiffness);
            struct trial_step copy = *trial; // So that on a GPU the trial stays in registers.
            add_sampling_error(solver->work, &copy, unknown, which, held_parts[LEFT],
                               held_parts[RIGHT]);
            *trial = copy;
        }
}

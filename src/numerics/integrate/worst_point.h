// Finds where a step has failed.
#pragma once

#include "numerics/integrate/sampling_error.h"

// Takes the samples. The place is that of the largest error or correction. Where those are not
// finite, it is that of the largest value.
OUT_OF_LINE void find_worst_point(const struct workspace *work, struct fault *fault) {
    const struct discrete_operator *op = operator_of(work);
    const struct integration *run = &work->run;
    double points = (double)run->member->points;
    double worst = -1;
    double place = 0; // As unknown * points + point.
    ROLLED
    for (int f = 0; f < op->field_count; f++)
        EACH_SEGMENT(segment) {
            ROLLED
            for (entry_index entry = 1; entry <= group_length(work->group); entry++) {
                double point = (double)point_at(work->group, entry, segment);
                double size =
                    fabs(*entry_at(memory_array(work, op->fields[f].sample), entry, segment));
                double value =
                    fabs(*entry_at(memory_array(work, op->fields[f].start), entry, segment));
                size = size < INFINITY
                           ? lesser(0.25 * UNBOUNDED, size * run->scales[f].weight)
                           : UNBOUNDED * (1 + value / (DBL_MIN + run->scales[f].range.high -
                                                       run->scales[f].range.low + value));
                place = point < points && size > worst ? f * points + point : place;
                worst = point < points ? greater(worst, size) : worst;
            }
        }
    for (int k = 0; k < op->state_count; k++) {
        double size = lesser(
            UNBOUNDED, relative_size(run, op->field_count + k, fabs(work->states[k].correction)));
        place = size > worst ? (op->field_count + k) * points : place;
        worst = greater(worst, size);
    }
    place = -group_max(work->group, worst == group_max(work->group, worst) ? -place : -INFINITY);
    fault->unknown = (short)(place / points);
    fault->point = (int64_t)(place - fault->unknown * points);
}

// Says where a step has failed.
GROUP_CODE void locate_fault(struct solver *solver, struct fault *fault) {
    struct fault copy = *fault;
    EACH_FIELD(solver, f)
        copy_points(solver->group, array_at(solver, field_of(solver, f)->sample),
                    array_at(solver, field_of(solver, f)->correction));
    find_worst_point(solver->work, &copy);
    *fault = copy;
}

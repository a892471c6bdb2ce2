// The measures over x of the tuned solver's iterate; see cells.h.
#pragma once

#include "numerics/measures/cells.h"
#include "numerics/operator/elements.h"

// Goes through this thread's cells, in the fields' samples. An integral leaves each cell's part in
// the array `measured`, over the volume of the cell's first point.
OUT_OF_LINE struct signs_met measure_cells(const struct workspace *work, int measure, double t,
                                           const double *inputs) {
    const struct discrete_operator *op = operator_of(work);
    const struct integration *run = &work->run;
    struct signs_met met = {{INFINITY, INFINITY}};
    struct path path;
    path_open(&path, run, measure, inputs);
    path.t = bounds_between(t, t);
    EACH_SEGMENT(segment) {
        ROLLED
        for (entry_index entry = 1; entry <= group_length(work->group); entry++) {
            int64_t point = point_at(work->group, entry, segment);
            double *part = entry_at(memory_array(work, op->measured), entry, segment);
            *part = 0;
            if (!begins_cell(run, point))
                continue;
            for (int f = 0; f < op->field_count; f++)
                for (int j = 0; j <= degree_of(work); j++)
                    path.curves[f].nodal[j] =
                        *entry_at(memory_array(work, op->fields[f].sample), entry + j, segment);
            path_across_cell(&path, run, point, inputs);
            if (op->measure_kinds[measure] == MEASURE_INTEGRAL)
                *part = cell_integral(&path, run, point) / cell_at(run->member, point).volume;
            else
                note_signs(&path, op->measure_kinds[measure], &met);
        }
    }
    return met;
}

// All threads get it. `inputs` has those that come before it.
GROUP_CODE double measure_over_body(struct solver *solver, int measure, double t,
                                    const double *inputs) {
    const struct discrete_operator *op = operator_of(solver);
    EACH_FIELD(solver, f)
        share(solver, op->fields[f].next);
    take_sample(solver);
    struct signs_met met = measure_cells(solver->work, measure, t, inputs);
    if (op->measure_kinds[measure] == MEASURE_INTEGRAL)
        return weighted_sum(solver->group, array_at(solver, op->volume),
                            array_at(solver, op->measured), array_at(solver, op->partial_sums));
    EACH_OF(n, 2)
        met.at[n] = -group_max(solver->group, -met.at[n]);
    return crossing_of(op->measure_kinds[measure], met);
}

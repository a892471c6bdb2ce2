// Turns the laws into one sweep's conductances and sources, a block of the tile at a time.
#pragma once

#include "backend/cpu/workspace.h"
#include "backend/end_step.h"

static void apply_conductivity(const struct tile *tile, packed before, packed after, double t) {
    struct workspace *space = tile->space;
    const real *w = (const real *)space->w;
    real *conductance = (real *)space->conductance;
    int inner_end = tile->strands.rows * LANES;
    for (int first = 0; first < inner_end + LANES; first += BLOCK) {
        int count = (int)least(BLOCK, inner_end + LANES - first);
        double means[BLOCK];
        for (int i = first ? 0 : LANES; i < count; i++)
            means[i] = interval_mean(w[first + i - LANES], w[first + i]);
        for (int lane = 0; lane < LANES; lane++) {
            if (first == 0)
                means[lane] = interval_mean(before[lane], w[lane]);
            if (first + count > inner_end)
                means[count - LANES + lane] =
                    interval_mean(w[inner_end - LANES + lane], after[lane]);
        }
        const double *law =
            program_block(&tile->job->problem->laws[LAW_CONDUCTIVITY], tile->job->scratch, count,
                          space->middle + first, means, t);
        for (int i = 0; i < count; i++)
            conductance[first + i] = (real)(space->geometry[first + i] * law[i]);
    }
}

static void apply_source(const struct tile *tile, double t) {
    struct workspace *space = tile->space;
    const struct program *laws = tile->job->problem->laws;
    real *source = (real *)space->source;
    real *drain = (real *)space->drain;
    for (int first = 0; first < tile->strands.rows * LANES; first += BLOCK) {
        int count = (int)least(BLOCK, tile->strands.rows * LANES - first);
        double w[BLOCK];
        for (int i = 0; i < count; i++)
            w[i] = ((const real *)space->w)[first + i];
        const double *x = space->position + first;
        const double *law = program_block(&laws[LAW_SOURCE], tile->job->scratch, count, x, w, t);
        for (int i = 0; i < count; i++)
            source[first + i] = (real)(space->volume[first + i] * law[i]);
        law = program_block(&laws[LAW_SOURCE_SLOPE], tile->job->scratch, count, x, w, t);
        for (int i = 0; i < count; i++)
            drain[first + i] += loss(space->volume[first + i], law[i]);
    }
}

// Halos hold spoilt values, so only a point that the tile keeps can be at fault.
static void locate_faults(const struct tile *tile, double t) {
    const struct workspace *space = tile->space;
    for (int lane = 0; lane < LANES; lane++) {
        struct span kept = span_overlap(lane_kept(tile, lane), tile->job->problem->own);
        for (int64_t point = kept.first; point < kept.end; point++) {
            int64_t row = point - lane_point(tile, lane);
            if (conductance_invalid(space->conductance[row + 1][lane]))
                note_fault(tile->job->fault, t, point, FAULT_CONDUCTIVITY);
            if (outgrows_step(space->rate[row][lane], space->drain[row][lane]))
                note_fault(tile->job->fault, t, point, FAULT_UNSTABLE);
        }
    }
}

static void apply_laws(const struct tile *tile, packed before, packed after, double t) {
    struct workspace *space = tile->space;
    int form = tile->job->problem->chain.form;
    int rows = tile->strands.rows;
    if (form & FORM_CONDUCTIVITY_LAW)
        apply_conductivity(tile, before, after, t);
    if (!tile->job->ring) {
        space->conductance[0][edge_lane(tile, LEFT)] = 0;
        space->conductance[rows][edge_lane(tile, RIGHT)] = 0;
    }
    for (int row = 0; row < rows; row++)
        space->drain[row] = space->conductance[row] + space->conductance[row + 1];
    if (form & FORM_SOURCE_LAW)
        apply_source(tile, t);
    int suspect = 0;
    for (int i = 0; i < rows * LANES; i++)
        suspect |= conductance_invalid(((real *)space->conductance)[i + LANES]) |
                   outgrows_step(((real *)space->rate)[i], ((real *)space->drain)[i]);
    if (suspect && form_is_watched(form))
        locate_faults(tile, t);
}

// Evaluates the coefficient functions for one step of a tile, a block at a time.
#pragma once

#include "backend/cpu/workspace.h"

static void update_conductances(const struct tile *tile, packed before, packed after, double t) {
    struct workspace *space = tile->space;
    const real *w = (const real *)space->w;
    int points = tile->segments.length * LANES;
    for (int first = 0; first < points + LANES; first += BLOCK) {
        int count = (int)min64(BLOCK, points + LANES - first);
        double values[BLOCK];
        for (int i = first ? 0 : LANES; i < count; i++)
            values[i] = interval_w(w[first + i - LANES], w[first + i]);
        for (int lane = 0; lane < LANES; lane++) {
            if (first == 0)
                values[lane] = interval_w(before[lane], w[lane]);
            if (first + count > points)
                values[count - LANES + lane] = interval_w(w[points - LANES + lane], after[lane]);
        }
        double conductivities[BLOCK];
        function_at_points(&tile->job->functions, FUNCTION_CONDUCTIVITY, count,
                           space->midpoint + first, values, t, conductivities, NULL);
        for (int i = 0; i < count; i++)
            ((real *)space->conductance)[first + i] =
                (real)(space->geometry[first + i] * conductivities[i]);
    }
}

static void update_sources(const struct tile *tile, double t) {
    struct workspace *space = tile->space;
    for (int first = 0; first < tile->segments.length * LANES; first += BLOCK) {
        int count = (int)min64(BLOCK, tile->segments.length * LANES - first);
        const double *volume = space->volume + first;
        const double *x = space->position + first;
        double w[BLOCK];
        double sources[BLOCK];
        for (int i = 0; i < count; i++)
            w[i] = ((const real *)space->w)[first + i];
        double derivatives[BLOCK];
        sources_at(&tile->job->functions, count, volume, x, w, t, sources, derivatives);
        for (int i = 0; i < count; i++) {
            ((real *)space->source)[first + i] = (real)sources[i];
            ((real *)space->diagonal)[first + i] += (real)sink_diagonal(derivatives[i]);
        }
    }
}

// Halos hold invalid values, so only a point that the tile keeps can be at fault.
static void locate_faults(const struct tile *tile, double t) {
    const struct workspace *space = tile->space;
    for (int lane = 0; lane < LANES; lane++) {
        struct span kept = span_overlap(lane_kept(tile, lane), tile->job->system->owned);
        for (int64_t point = kept.first; point < kept.end; point++) {
            int64_t i = point - lane_point(tile, lane);
            if (conductance_invalid(space->conductance[i + 1][lane]))
                note_fault(tile->job->fault, t, point, FAULT_CONDUCTIVITY);
            if (is_unstable(space->dt_over_mass[i][lane], space->diagonal[i][lane]))
                note_fault(tile->job->fault, t, point, FAULT_UNSTABLE);
        }
    }
}

static void update_coefficients(const struct tile *tile, packed before, packed after, double t) {
    struct workspace *space = tile->space;
    int variant = tile->job->system->stencil.variant;
    int length = tile->segments.length;
    if (variant & HAS_CONDUCTIVITY_FUNCTION)
        update_conductances(tile, before, after, t);
    if (!tile->job->wraps) {
        space->conductance[0][edge_lane(tile, LEFT)] = 0;
        space->conductance[length][edge_lane(tile, RIGHT)] = 0;
    }
    for (int i = 0; i < length; i++)
        space->diagonal[i] = space->conductance[i] + space->conductance[i + 1];
    if (variant & HAS_SOURCE_FUNCTION)
        update_sources(tile, t);

    int suspect = 0;
    for (int i = 0; i < length * LANES; i++)
        suspect |= conductance_invalid(((real *)space->conductance)[i + LANES]) |
                   is_unstable(((real *)space->dt_over_mass)[i], ((real *)space->diagonal)[i]);
    if (suspect && variant_checks_stability(variant))
        locate_faults(tile, t);
}

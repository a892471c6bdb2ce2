// A tile in the cache, transposed so that each SIMD lane has a segment of its own.
#pragma once

#include "backend/cpu/tile.h"
#include "numerics/update.h"

// The odd length keeps like entries of different arrays out of the same cache set.
enum { ARRAY_LENGTH = MAX_LENGTH + 17, ARRAY_SIZE = ARRAY_LENGTH * LANES };

struct workspace {
    packed w[ARRAY_LENGTH], change[ARRAY_LENGTH], sum[ARRAY_LENGTH];
    packed conductance[ARRAY_LENGTH], dt_over_mass[ARRAY_LENGTH], source[ARRAY_LENGTH];
    // For the coefficient functions, in the same order as the vectors above.
    double midpoint[ARRAY_SIZE], geometry[ARRAY_SIZE], position[ARRAY_SIZE], volume[ARRAY_SIZE];
    packed diagonal[ARRAY_LENGTH];
};

struct tile {
    const struct tile_job *job;
    struct workspace *space;
    struct segments segments;
    bool has_boundary[2];
    bool is_open[2]; // It has that boundary, with a Dirichlet or Robin condition.
    struct flux_integral inflows[2];
};

static inline int edge_lane(const struct tile *tile, int side) {
    return side == LEFT ? 0 : tile->segments.count - 1;
}

// The first point of a lane. Lanes beyond the last segment repeat it.
static inline int64_t lane_point(const struct tile *tile, int lane) {
    return tile->job->load.first +
           segment_start(tile->segments, (int)min64(lane, tile->segments.count - 1));
}

// The points of a lane that the tile keeps.
static inline struct span lane_kept(const struct tile *tile, int lane) {
    int length =
        lane < tile->segments.count ? tile->segments.length - (lane < tile->segments.shorts) : 0;
    struct span own = {lane_point(tile, lane), lane_point(tile, lane) + length};
    return span_overlap(own, tile->job->keep);
}

// A tile, turned so that each lane has a stretch of its own.
#pragma once

#include "backend/cpu/lanes.h"
#include "backend/cpu/tile.h"
#include "numerics/sweep.h"

// The odd length keeps like rows of different arrays out of the same cache set.
enum { ARRAY_ROWS = MOST_ROWS + 17, ARRAY_SIZE = ARRAY_ROWS * LANES };

struct workspace {
    packed w[ARRAY_ROWS], change[ARRAY_ROWS], sum[ARRAY_ROWS];
    packed conductance[ARRAY_ROWS], rate[ARRAY_ROWS], source[ARRAY_ROWS];
    // For the laws, in the same order: row by row, lane by lane.
    double middle[ARRAY_SIZE], geometry[ARRAY_SIZE], position[ARRAY_SIZE], volume[ARRAY_SIZE];
    packed drain[ARRAY_ROWS];
};

struct tile {
    const struct tile_job *job;
    struct workspace *space;
    struct strands strands;
    bool has_end[2];
    bool open[2]; // It has that end, and the end is not closed.
    struct tally tallies[2];
};

static inline int edge_lane(const struct tile *tile, int side) {
    return side == LEFT ? 0 : tile->strands.count - 1;
}

// Lanes beyond the last strand shadow it.
static inline int64_t lane_point(const struct tile *tile, int lane) {
    return tile->job->load.first +
           strand_start(tile->strands, (int)least(lane, tile->strands.count - 1));
}

// The points of a lane that the tile keeps.
static inline struct span lane_kept(const struct tile *tile, int lane) {
    int rows = lane < tile->strands.count ? tile->strands.rows - (lane < tile->strands.shorts) : 0;
    struct span own = {lane_point(tile, lane), lane_point(tile, lane) + rows};
    return span_overlap(own, tile->job->keep);
}

// A *checkpoint* is the state of all members when some number of rows were complete. A run is
// deterministic, so `resume` can go on from any checkpoint, and pass over the rows that the file
// has.
//
// A run writes two in turn, so a crash spoils at most one. They lie in the result if they are small
// beside it, and otherwise in a file of their own, which goes when the run ends. They are only a
// help: one that is damaged, or is of another release's layout, counts as absent.
#pragma once

#include "base/ranks.h"
#include "discretize/state.h"
#include "output/h5.h"

#define CHECKPOINTS_DATASET "restart/checkpoints"

struct checkpoints {
    const char *path;
    int64_t offset;     // Of the first in that file.
    int64_t members;    // Of all ranks.
    const char *config; // The first of the run, by which its checkpoints are known.
};

// The room for both, in words of 8 bytes.
int64_t checkpoints_words(int64_t members, size_t field_bytes);

// The bytes of a result that hold them. Call it between h5_enter() and h5_leave().
struct span checkpoints_locate(hid_t file);

// Collective. Rank 0 writes checkpoint 0 or 1, and waits for the disk if it is to be `durable`.
// False with no error if the disk will not take it.
bool checkpoints_write(const struct checkpoints *checkpoints, int which, const struct state *state,
                       bool durable, struct ranks *ranks, struct arena *arena);

// The rows that were complete at one of them, as it says itself; or -1.
int64_t checkpoints_rows(const struct checkpoints *checkpoints, int which, size_t field_bytes);

// Reads this rank's members, and their vectors. False unless all are whole, and of so many rows.
bool checkpoints_read(const struct checkpoints *checkpoints, int which, int64_t rows,
                      struct state *state, struct arena *arena);

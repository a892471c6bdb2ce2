// The table of a result's datasets, for the HDF5 file, arrays in memory, resuming and exporting.
#pragma once

#include "diagnostics/diagnostics.h"

enum dataset_id {
    DATASET_TIME,
    DATASET_X,
    DATASET_MEMBER,
    DATASET_STATUS,
    DATASET_CYCLES,
    DATASET_POSITION,
    DATASET_OLD_CONTROL,                 // Three; see struct contents.
    DATASET_W = DATASET_OLD_CONTROL + 3, // From here on they are in the order of enum stored.
    DATASET_U,                           // The first field, whatever its name.
    DATASET_SERIES =
        DATASET_W +
        STORED_COUNT // Then the stages' ends, the derivatives, and the swept parameters.
};

// Its axes, of those that it has, are in the order time, member, entry.
struct dataset {
    const char *name; // NULL if this result does not have it.
    bool per_row, per_member;
    int64_t entries; // 0 for no such axis.
    int value_bytes;
    bool is_integer;
    const char *unit; // May be NULL.
    bool comes_last;  // It is NaN until the run is over, and so is no part of a row.
};

struct datasets {
    struct dataset *list;
    int count, first_event, first_stage_end, first_derivative, first_parameter;
    int64_t rows, members;    // A single run has one member, and no member axis.
    int64_t checkpoint_words; // The room in the file for checkpoints.h; 0 for none.
    bool members_end;         // A member may hold NaN from some row on, and not have failed.
};

// What a result holds depends on these too, which are known once all members and the method are.
struct contents {
    bool moves_grid;   // The members' points lie at different positions.
    int64_t w_entries; // 0 if w is not stored.
    bool counts_steps;
    // Up to release 2, implicit steps ended on each row, which then had their control too. Nothing
    // is written there now, but a row's checksum covers it.
    bool has_old_control;
};

// `system` is that of any member.
bool datasets_describe(struct datasets *datasets, const struct model *model,
                       const struct options *options, const struct system *system,
                       struct contents contents, struct arena *arena);

// Whether a result may have a dataset or a group of this name, apart from probes and parameters.
bool dataset_is_built_in(const char *name);

// False for those that are absent, or are stored only for resuming.
bool dataset_is_public(const struct dataset *dataset);

// Of an event whose time says which row first shows it. That is not so if the members' times vary.
static inline bool dataset_is_event(const struct datasets *datasets, int id) {
    return id >= datasets->first_event && id < datasets->first_stage_end && datasets->list[id].name;
}

// Its entries are cycles, and not points.
static inline bool dataset_is_by_cycle(const struct datasets *datasets, int id) {
    return id == DATASET_CYCLES ||
           (id >= datasets->first_stage_end && id < datasets->first_derivative);
}

// That of a series by one of the parameters in output.derivatives.
static inline int derivative_dataset(const struct datasets *datasets, int which, int series) {
    return datasets->first_derivative + which * (datasets->first_stage_end - DATASET_SERIES) +
           series;
}

// The id of a public dataset, or -1.
int dataset_find(const struct datasets *datasets, const char *name);

// All of a dataset. An axis that it does not have counts as one item.
struct block dataset_block(const struct datasets *datasets, int id);

// A block's spans along the axes that the dataset has. Returns their number.
int dataset_axes(const struct dataset *dataset, struct block block, struct span axes[3]);

// The size of all values, with `value_bytes` each, or if that is 0 as they are stored.
double datasets_bytes(const struct datasets *datasets, int value_bytes);

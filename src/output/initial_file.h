// An initial field from any HDF5 file.
#pragma once

#include "model/problem.h"

// Fills the problem's field, or a sweep's `initial_values`, from its `initial_file`. Of a dataset
// with rows it takes the last, and of an unfinished result the last that is whole.
bool initial_file_load(struct problem *problem);

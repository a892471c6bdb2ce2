// Each rank reads its own input. This checks that all have read the same problem.
#pragma once

#include "job/job.h"

// Collective. Refuses a run whose ranks differ in their config, its tables or the result's name.
bool check_same_input(diff1d_job *job);

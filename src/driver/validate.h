// Checks every member before the first step, and sets its initial field. It also finds the member
// that decides the method and the step for all: the stiffest, or else the first nonlinear one.
#pragma once

#include "driver/plan.h"

// The first member that reads beyond a table, and where.
struct overrun {
    double member, at;
};

// Over all members, on all ranks; only the sizes in `needs` are this rank's.
struct findings {
    struct stability stability; // `grows` also says whether any member is nonlinear.
    int64_t stiffest;
    int64_t first_nonlinear; // Or that grows. NO_INDEX for none.
    struct contents contents;
    struct member_needs needs;
    const struct overrun *overruns; // For each table.
};

// See plan_complete(). A single run's coefficients are left in plan->first.
bool validate_members(struct plan *plan, struct state *state, bool will_run,
                      struct findings *findings);

bool warn_of_overruns(const struct plan *plan, const struct findings *findings);

// Makes a single run's initial field, if validate_members() has had no need of it.
bool validate_deferred_field(struct plan *plan, struct state *state);

// Sees every member before the first step. It refuses the first that is invalid, starts each in the
// state, and finds what they must share: one method and one step, which the stiffest member
// decides, or else the first that is nonlinear.
#pragma once

#include "driver/plan.h"

// Over all members, on all ranks; only `needs` are this rank's.
struct findings {
    struct stability stability; // `grows` also says whether any member is nonlinear.
    int64_t stiffest;
    int64_t first_nonlinear; // Or that grows, or depends on t. NO_INDEX for none.
    struct contents contents;
    struct member_needs needs;
};

// See plan_complete(). A single run's coefficients are left in plan->first.
bool validate_members(struct plan *plan, struct state *state, bool will_run,
                      struct findings *findings);

// Makes a single run's initial field, if validate_members() has had no need of it.
bool validate_deferred_field(struct plan *plan, struct state *state);

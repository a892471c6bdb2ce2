// How many of a sweep's members are under way at once. Plain C.
#pragma once

#include "backend/carrier.h"
#include "backend/gpu_plan.h"

// More than a member's struct ledger takes.
enum { LEDGER_BYTES = 512 };

struct fleet_plan {
    // What the members ask for:
    int64_t members;    // Of this rank.
    unsigned columns;   // A bit for each that any member has.
    int constant_count; // The most in any member's laws.

    int carriers, capacity;
    int member_threads; // For each member on the CPU.
    size_t room_bytes;  // About what one member under way takes on the host.
    double host_bytes;  // For the members under way.
    double gpu_bytes;
    bool streamed; // The GPU could not hold all the members at once.
};

void fleet_plan_host(const struct problem *first, struct fleet_plan *plan);

// Refuses a budget that not even one member fits in.
bool fleet_plan_gpu(const struct problem *first, double budget, struct fleet_plan *plan,
                    struct error *error);

// On the GPU: the size of a field's or a column's values, and of a carrier's room for weights.
int fleet_value_bytes(const struct problem *first, enum column column);
size_t fleet_weight_bytes(const struct problem *first);

// Puts a member's bound formulas into the plainest keys that can hold them. A flux of -k grad(u) is
// a conductivity, and a storage of c u is a capacity. So both ways to write a problem give one
// answer at one cost, and what chooses the grid sees the same physics.
#pragma once

#include "discretize/system.h"

// Afterwards a material that still has a storage has its slope as the capacity, and a partition
// that changes has become a potential.
bool restate_material(struct system *system, int field, struct material *material);

// Refers an end's value or ambient to the layer at that end.
bool restate_end(struct system *system, int field, enum side side);

// Whether it depends on nothing but that and x, so that its integral is conserved.
bool capacity_is_of_own_field(const struct system *system, int field,
                              const struct material *material);

// A material's storage, whichever keys say it. NO_FORMULA, with a refusal, if its capacity has none
// that can be written down.
formula material_storage(struct system *system, int field, const struct material *material);

// What is continuous across its faces. It rises with the field below 0 too, where it may overshoot.
formula material_potential(struct system *system, int field, const struct material *material);

// The first capacity that is 0 somewhere, or NULL. Such a field needs implicit steps.
const struct quantity *find_empty_capacity(struct system *system, int field);

// Whether a velocity or a flux carries a field along.
bool field_is_advected(const struct system *system, int field);

// Writes down one field's terms, each as one formula for the whole body.
#pragma once

#include "discretize/operator/equations.h"

// The field's `sources` must have room for each layer.
bool state_field(struct equations *equations, int f);

// Whether the interface after a layer compares two potentials. Otherwise constant partitions do.
bool joint_has_potentials(const struct mesh *mesh, int layer, int f);

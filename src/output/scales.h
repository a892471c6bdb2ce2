// Dimension scales, which netCDF readers need on every axis.
//
// H5DSattach_scale() rewrites the scale's whole list of datasets at each call, which takes a time
// quadratic in their number. These functions write the same two attributes, and each list once.
#pragma once

#include "output/h5.h"

struct scale_user {
    hobj_ref_t dataset;
    int axis;
};

struct dimension_scale {
    hid_t dataset;
    struct scale_user *users;
    size_t user_count;
};

bool scales_attach(hid_t dataset, struct dimension_scale *const *scales, int rank,
                   struct arena *arena);

// Writes its list of users, and closes it. A scale with no dataset is passed over.
bool scale_finish(struct dimension_scale *scale);

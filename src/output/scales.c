#include "output/scales.h"

// Closes the type.
static bool put_list(hid_t object, const char *name, hid_t type, hsize_t count, const void *items) {
    hid_t space = H5Screate_simple(1, &count, NULL);
    hid_t attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    bool written = H5Awrite(attribute, type, items) >= 0;
    h5_close(attribute);
    h5_close(space);
    h5_close(type);
    return written;
}

bool scales_attach(hid_t dataset, struct dimension_scale *const *scales, int rank,
                   struct arena *arena) {
    hobj_ref_t own = 0;
    hobj_ref_t references[3];
    hvl_t lists[3];
    if (H5Rcreate(&own, dataset, ".", H5R_OBJECT, -1) < 0)
        return false;
    for (int axis = 0; axis < rank; axis++) {
        struct dimension_scale *scale = scales[axis];
        scale->users = arena_grow(arena, scale->users, scale->user_count, sizeof *scale->users);
        if (!scale->users || H5Rcreate(&references[axis], scale->dataset, ".", H5R_OBJECT, -1) < 0)
            return false;
        scale->users[scale->user_count++] = (struct scale_user){own, axis};
        lists[axis] = (hvl_t){1, &references[axis]};
    }
    return rank == 0 || put_list(dataset, "DIMENSION_LIST", H5Tvlen_create(H5T_STD_REF_OBJ),
                                 (hsize_t)rank, lists);
}

bool scale_finish(struct dimension_scale *scale) {
    bool written = true;
    if (scale->users && scale->user_count > 0) {
        hid_t type = H5Tcreate(H5T_COMPOUND, sizeof *scale->users);
        H5Tinsert(type, "dataset", offsetof(struct scale_user, dataset), H5T_STD_REF_OBJ);
        H5Tinsert(type, "dimension", offsetof(struct scale_user, axis), H5T_NATIVE_INT);
        written = put_list(scale->dataset, "REFERENCE_LIST", type, scale->user_count, scale->users);
    }
    h5_close(scale->dataset);
    return written;
}

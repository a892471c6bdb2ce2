#include "output/packed_dataset.h"

#include <math.h>

// What netCDF leaves in a variable of floats or doubles that was never written.
static const double DEFAULT_FILL = 9.969209968386869e36;

struct packed_dataset packed_open(hid_t file, const char *name) {
    hid_t dataset = H5Dopen2(file, name, H5P_DEFAULT);
    return (struct packed_dataset){
        .dataset = dataset,
        .row = -1,
        .scale_factor = h5_get_number(dataset, "scale_factor"),
        .add_offset = h5_get_number(dataset, "add_offset"),
        .fills = {h5_get_number(dataset, "_FillValue"), h5_get_number(dataset, "missing_value")}};
}

bool packed_read(const struct packed_dataset *packed, int64_t first, int64_t count,
                 double *values) {
    struct hyperslab in_row = {2, {{packed->row, packed->row + 1}, {first, first + count}}, {1, 1}};
    if (!h5_read(packed->dataset, packed->row < 0 ? h5_range(first, count) : in_row, sizeof *values,
                 values))
        return false;
    for (double *value = values; value < values + count; value++) {
        if (*value == packed->fills[0] || *value == packed->fills[1] || *value == DEFAULT_FILL)
            *value = NAN;
        if (!isnan(packed->scale_factor))
            *value *= packed->scale_factor;
        if (!isnan(packed->add_offset))
            *value += packed->add_offset;
    }
    return true;
}

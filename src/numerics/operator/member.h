// The numbers of one member's operator (operator.h): its mesh, and the coefficients that never
// change. They are one block of memory with no pointers in it, which can be copied to a GPU.
#pragma once

#include "numerics/geometry.h"
#include "numerics/operator/operator.h"

// A number for each point. That of an interval is at the point behind it. It takes no memory if it
// lies on a line, as on an even grid.
struct coefficient_values {
    int64_t offset; // Of its array within the block, in bytes; or 0 for a line.
    double first, slope;
};

// The coefficients of the mesh come first, then those of each field, and then the profiles.
enum {
    GIVEN_POSITION, // A layer's first point lies just beyond its face, so x tells the layer.
    GIVEN_WIDTH,    // 0 at a joint.
    GIVEN_PEAK,     // The position, but in a narrow cell that of its feature.
    GIVEN_STORED,   // Its number among the stored points, or -1. An inner node has none.
    GIVEN_MIDPOINT, // These two only for elements, where an interval's midpoint is its Gauss point,
    GIVEN_VOLUME,   // and its width is that point's part of the element.
    MESH_COEFFICIENTS
};
enum {
    GIVEN_ROW, // ROW_BALANCE or ROW_TIED.
    GIVEN_CAPACITY,
    GIVEN_CONDUCTIVITY,
    GIVEN_VELOCITY,
    GIVEN_SOURCE,
    GIVEN_PARTITION,
    GIVEN_JOINT, // The conductance of a joint that is no tie. Between potentials it may be
                 // infinite.
    FIELD_COEFFICIENTS
};

struct member {
    int64_t bytes; // Of the whole block.
    int64_t points, stored_points, stride;
    enum geometry geometry;
    int joint_count, interface_count; // The first joints are those between layers.
    int layer_count;
    bool has_elements;
    struct bounds body; // Its range of x.
    double volume;
    double areas[2];
    double slight_velocity[2];       // At an outflow, so much may flow in by the steps' error.
    int64_t cycles, recorded_cycles; // As in struct model.
    int64_t probes, joints, multiples, tables; // Offsets of arrays.
    int64_t faces;                             // Likewise; see motion.h.
    // The table of coefficients follows.
};

#ifdef KNOWN_DEGREE
#define member_has_elements(member) (KNOWN_DEGREE > 1)
#else
#define member_has_elements(member) ((member)->has_elements)
#endif

PORTABLE const char *member_part(const struct member *member, int64_t offset) {
    return (const char *)member + offset;
}

PORTABLE const struct probe_weights *probe_of(const struct member *member, int probe) {
    return (const struct probe_weights *)member_part(member, member->probes) + probe;
}

// The point behind a joint.
PORTABLE int64_t joint_point(const struct member *member, int joint) {
    return ((const int64_t *)member_part(member, member->joints))[joint];
}

PORTABLE int64_t point_after(const struct member *member, int64_t point) {
    return point + 1 < member->points ? point + 1 : 0;
}

PORTABLE int64_t end_point(const struct member *member, int side) {
    return side == LEFT ? 0 : member->points - 1;
}

// How much of field g's equation is in that of f.
PORTABLE double multiple_of(const struct discrete_operator *op, const struct member *member, int f,
                            int g) {
    return f == g
               ? 1
               : ((const double *)member_part(member, member->multiples))[f * op->field_count + g];
}

PORTABLE int field_coefficient(int field, int which) {
    return MESH_COEFFICIENTS + field * FIELD_COEFFICIENTS + which;
}

PORTABLE int profile_coefficient(const struct discrete_operator *op, int profile) {
    return field_coefficient(op->field_count, profile);
}

PORTABLE double given_at(const struct member *member, int coefficient, int64_t point) {
    const struct coefficient_values *values =
        (const struct coefficient_values *)(member + 1) + coefficient;
    return values->offset ? ((const double *)member_part(member, values->offset))[point]
                          : values->first + (double)point * values->slope;
}

// A point, and the interval after it.
struct cell {
    double x, volume;
    double width;          // 0 at a joint, and after the last point.
    double midpoint;       // Then it is x.
    double area, geometry; // The second is area / width, or 0.
};

PORTABLE double width_after(const struct member *member, int64_t point) {
    return point >= 0 && point < member->points - 1 ? given_at(member, GIVEN_WIDTH, point) : 0;
}

PORTABLE struct cell cell_at(const struct member *member, int64_t point) {
    struct cell cell;
    cell.x =
        point == member->points - 1 ? member->body.high : given_at(member, GIVEN_POSITION, point);
    cell.width = width_after(member, point);
    if (member_has_elements(member)) {
        cell.volume = given_at(member, GIVEN_VOLUME, min64(point, member->points - 1));
        cell.midpoint = given_at(member, GIVEN_MIDPOINT, min64(point, member->points - 1));
    } else {
        cell.volume =
            control_volume(member->geometry, cell.x, width_after(member, point - 1), cell.width);
        cell.midpoint = cell.x + 0.5 * cell.width;
    }
    cell.area = area_at(member->geometry, cell.midpoint);
    cell.geometry = cell.width > 0 ? cell.area / cell.width : 0;
    return cell;
}

PORTABLE double mass_of(const struct member *member, int f, int64_t point) {
    return cell_at(member, point).volume *
           given_at(member, field_coefficient(f, GIVEN_CAPACITY), point);
}

PORTABLE bool is_tied(const struct member *member, int f, int64_t point) {
    return given_at(member, field_coefficient(f, GIVEN_ROW), point) == ROW_TIED;
}

PORTABLE double partition_at(const struct member *member, int f, int64_t point) {
    return given_at(member, field_coefficient(f, GIVEN_PARTITION), point);
}

// Where a stored point goes in a row, or -1. The last is kept with any stride.
PORTABLE int64_t row_entry(const struct member *member, int64_t stored) {
    if (stored < 0 || stored == member->stored_points) // A ring's last point is its first.
        return -1;
    if (member->stride == 1)
        return stored;
    if (stored == member->stored_points - 1)
        return divide_up(stored, member->stride);
    return stored % member->stride == 0 ? stored / member->stride : -1;
}

// The same for a point, with degree 1.
PORTABLE int64_t stored_entry(const struct member *member, int64_t point) {
    return row_entry(member, (int64_t)given_at(member, GIVEN_STORED, point));
}

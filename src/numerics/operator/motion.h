// Where things are on a mesh that moves. The equations know of it only through their formulas
// (discretize/operator/frames.h). This is for what is measured: areas, probes and positions.
//
// Everywhere else in numerics/, x is that of the start. `states` has the value of each state.
#pragma once

#include "numerics/operator/member.h"

// The left face of a layer, or the right end.
struct face {
    double start;
    double offset;       // Its x, less its mover's.
    int64_t first_point; // After it.
    int mover;           // The state that has its position, or -1.
    int is_front;
};

PORTABLE const struct face *faces_of(const struct member *member) {
    return (const struct face *)member_part(member, member->faces);
}

// The x at which each probe stays. It is NaN for one that moves with the mesh.
PORTABLE const double *probe_places(const struct member *member) {
    return (const double *)(faces_of(member) + member->layer_count + 1);
}

PORTABLE double face_at(const struct face *face, const double *states) {
    return face->mover < 0 ? face->offset : states[face->mover] + face->offset;
}

// The thickness of the layer after a face, over that at the start.
PORTABLE double stretch_after(const struct face *face, const double *states) {
    return (face_at(face + 1, states) - face_at(face, states)) / (face[1].start - face->start);
}

// Where a point of the mesh has moved to.
PORTABLE double moved_position(const struct member *member, const double *states, double start) {
    const struct face *face = faces_of(member);
    while (face < faces_of(member) + member->layer_count - 1 && start > face[1].start)
        face++;
    return start == face[1].start
               ? face_at(face + 1, states)
               : face_at(face, states) + (start - face->start) * stretch_after(face, states);
}

PORTABLE double moved_area(const struct member *member, const double *states, int side) {
    return area_at(member->geometry,
                   face_at(faces_of(member) + (side == LEFT ? 0 : member->layer_count), states));
}

// The mean of (x - the point's x)^order over the cell of a point of degree 1, for an order of 1
// or 2.
PORTABLE double cell_moment(const struct member *member, int64_t point, int order) {
    double behind = 0.5 * width_after(member, point - 1);
    double ahead = 0.5 * width_after(member, point);
    return order == 1 ? 0.5 * (ahead - behind) : (ahead * (ahead - behind) + behind * behind) / 3;
}

// A layer is gone once it is this part of what it was at the start, or its faces differ only in
// their last few digits. So is a hole at the centre.
#define VANISHED_PART 1e-7
#define VANISHED_DIGITS 1e3

// The first point of a layer that is thinner than this part of its start, or -1. It is 0 for the
// hole too.
OUT_OF_LINE int64_t find_thin_layer(const struct member *member, const double *states,
                                    double part) {
    const struct face *face = faces_of(member);
    if (member->geometry != SLAB && face_at(face, states) < part * face->start)
        return 0;
    for (; face < faces_of(member) + member->layer_count; face++) {
        double left = face_at(face, states);
        double right = face_at(face + 1, states);
        if (right - left < greater(part * (face[1].start - face->start),
                                   VANISHED_DIGITS * rounding_margin(left, right)))
            return face->first_point;
    }
    return -1;
}

// What a step does to the mesh.
struct deformation {
    struct bounds stretches; // The least and the most by which a layer's thickness is multiplied.
    double shift;            // The farthest that any face but a front goes, as a part of the body.
};

PORTABLE struct deformation deformation_between(const struct member *member, const double *before,
                                                const double *after) {
    const struct face *last = faces_of(member) + member->layer_count;
    double length = face_at(last, before) - face_at(faces_of(member), before);
    struct deformation found = {{1, 1}, 0};
    ROLLED
    for (const struct face *face = faces_of(member); face <= last; face++) {
        double ratio = face < last ? stretch_after(face, after) / stretch_after(face, before) : 1;
        found.stretches.low = lesser(found.stretches.low, ratio);
        found.stretches.high = greater(found.stretches.high, ratio);
        if (!face->is_front)
            found.shift =
                greater(found.shift, fabs(face_at(face, after) - face_at(face, before)) / length);
    }
    return found;
}

// A probe in the layer after a face.
struct probe_place {
    const struct face *face;
    double x, start; // The second is the x at which that place of the mesh started.
    double stretch;
};

PORTABLE double per_area(const struct member *member, struct probe_place place, double start) {
    double area = area_at(member->geometry, place.x + (start - place.start) * place.stretch);
    return area > 0 ? 1 / area : 0;
}

// The flux is the line through the layer's two nearest midpoints.
PORTABLE void weigh_interval(const struct member *member, struct probe_place place,
                             struct probe_weights *probe) {
    struct cell own = cell_at(member, probe->point);
    int other = place.start < own.midpoint ? -1 : 1;
    other = width_after(member, probe->point + other) > 0 ? other : -other;
    other = width_after(member, probe->point + other) > 0 ? other : 0;
    double midpoint = cell_at(member, probe->point + other).midpoint;
    double part = other ? (place.start - own.midpoint) / (midpoint - own.midpoint) : 0;
    probe->part = lesser(1, greater(0, (place.start - own.x) / own.width));
    probe->intervals[0] = 0;
    probe->intervals[1] = other;
    probe->weights[0] = (1 - part) * per_area(member, place, own.midpoint);
    probe->weights[1] = part * per_area(member, place, midpoint);
}

// As place_in_element() in discretize/sampling.c.
PORTABLE void weigh_element(const struct member *member, const struct element_rule *rule,
                            int degree, struct probe_place place, bool of_flux,
                            struct probe_weights *probe) {
    struct cell first = cell_at(member, probe->point);
    double width = first.width / *rule->gauss_weights[0];
    double left = first.midpoint - *rule->gauss[0] * width;
    probe->part = lesser(1, greater(0, (place.start - left) / width));
    for (int j = 0; j <= degree; j++)
        probe->of_nodes[j] = lagrange_weight(rule->nodes, degree + 1, j, probe->part);
    for (int n = 0; n < degree + 2; n++)
        probe->of_flows[n] = 0;
    ROLLED
    for (int q = 0; of_flux && q < degree; q++) {
        double part = lagrange_weight(rule->gauss, degree, q, probe->part) *
                      per_area(member, place, left + *rule->gauss[q] * width);
        ROLLED
        for (int i = 0; i < degree; i++)
            probe->of_flows[i + 1] += part * sample_weight(rule, degree, q, i);
    }
}

// Finds a probe's weights. Outside the body they make its series NaN. `rules` is NULL with
// degree 1.
OUT_OF_LINE void locate_probe(const struct member *member, const struct element_rule *rules,
                              int degree, const double *states, int number, bool of_flux,
                              struct probe_weights *probe) {
    struct probe_place place = {faces_of(member), probe_places(member)[number], 0, 0};
    const struct face *last = place.face + member->layer_count;
    double ends[] = {face_at(place.face, states), face_at(last, states)};
    double slack = 1e-12 * (fabs(ends[LEFT]) + fabs(ends[RIGHT]));
    *probe = *probe_of(member, number);
    // On an end that stays, it has that end's flux.
    if (place.x != place.x || (place.face->mover < 0 && fabs(place.x - ends[LEFT]) <= slack) ||
        (last->mover < 0 && fabs(place.x - ends[RIGHT]) <= slack))
        return;
    if (!(place.x >= ends[LEFT] - slack && place.x <= ends[RIGHT] + slack)) {
        probe->part = probe->weights[0] = probe->of_nodes[0] = probe->of_flows[1] = NAN;
        return;
    }
    while (place.face + 1 < last && place.x > face_at(place.face + 1, states) + slack)
        place.face++;
    place.stretch = stretch_after(place.face, states);
    place.start = place.face->start + (place.x - face_at(place.face, states)) / place.stretch;
    int64_t pitch = degree > 1 ? degree + 1 : 1;
    int64_t first = place.face->first_point;
    int64_t low = 0;
    for (int64_t high = (place.face[1].first_point - first) / pitch - (degree == 1);
         high - low > 1;) {
        int64_t middle = (low + high) / 2;
        *(cell_at(member, first + middle * pitch).x <= place.start ? &low : &high) = middle;
    }
    probe->point = first + low * pitch;
    if (degree > 1)
        weigh_element(member, rules + (probe->point == 0 ? RULE_FIRST : RULE_PLAIN), degree, place,
                      of_flux, probe);
    else
        weigh_interval(member, place, probe);
}

// A formula along a *path*: across one cell of the mesh, or through one step. Its variables follow
// the solver's polynomials there. This finds the formula's integral, its peak and its sign.
//
// Enclosures cut the path into pieces on which the formula is smooth, so that samples miss no jump
// or pulse. A place on the path is a part of its length, from 0 to 1.
#pragma once

#include "numerics/operator/polynomial.h"
#include "numerics/physics.h"

enum { PATH_ROOM = (DEGREE_ROOM > 4 ? DEGREE_ROOM : 4) + 1 };

// One variable along the path. Where no polynomial fits (see polynomial.h), it is straight between
// the nodes.
struct path_curve {
    double nodal[PATH_ROOM];
    double of_power[PATH_ROOM]; // Of y, which runs from -1 to 1.
    bool is_resolved;
};

struct path {
    struct functions functions; // Its `others` are those below.
    int which;                  // The formula's number among the functions.
    double sign;                // Multiplies the formula.
    bool is_reversed;           // Places count from the far end.
    struct bounds x, t;
    int degree;
    double nodes[PATH_ROOM];
    int first, count; // The other variables that have curves. The rest stay as they are set.
    int patience;     // After so many more enclosures, no piece is halved.
    struct path_curve curves[2 * FIELD_ROOM > INPUT_ROOM ? 2 * FIELD_ROOM : INPUT_ROOM];
    struct variation others[OTHER_ROOM];
};

// Sets the rest of a curve from its nodal values, by Newton's divided differences.
OUT_OF_LINE void curve_fit(const struct path *path, struct path_curve *curve) {
    double *c = curve->of_power;
    struct bounds range = {curve->nodal[0], curve->nodal[0]};
    for (int j = 0; j <= path->degree; j++) {
        c[j] = curve->nodal[j];
        range = bounds_with(range, bounds_between(c[j], c[j]));
    }
    for (int order = 1; order <= path->degree; order++)
        for (int j = path->degree; j >= order; j--)
            c[j] = (c[j] - c[j - 1]) / (2 * (path->nodes[j] - path->nodes[j - order]));
    for (int j = path->degree - 1; j >= 0; j--)
        for (int k = j; k < path->degree; k++)
            c[k] -= (2 * path->nodes[j] - 1) * c[k + 1];
    curve->is_resolved = last_chebyshev_part(path->degree) * fabs(c[path->degree]) <=
                         UNRESOLVED_PART * (range.high - range.low);
}

// At a node it is exact.
PORTABLE double curve_at(const struct path *path, const struct path_curve *curve, double place) {
    int before = 0;
    while (before < path->degree && path->nodes[before + 1] <= place)
        before++;
    const double *nodes = path->nodes + before;
    if (place == nodes[0] || before == path->degree)
        return curve->nodal[before];
    if (!curve->is_resolved)
        return curve->nodal[before] + (curve->nodal[before + 1] - curve->nodal[before]) *
                                          ((place - nodes[0]) / (nodes[1] - nodes[0]));
    double value = 0;
    for (int k = path->degree; k >= 0; k--)
        value = value * (2 * place - 1) + curve->of_power[k];
    return value;
}

// A polynomial's range comes from its Taylor series about the middle, unless it is monotonic.
OUT_OF_LINE struct bounds curve_range(const struct path *path, const struct path_curve *curve,
                                      struct bounds places) {
    struct bounds range =
        bounds_between(curve_at(path, curve, places.low), curve_at(path, curve, places.high));
    double c[PATH_ROOM] = {0};
    for (int j = 0; j <= path->degree; j++) {
        c[j] = curve->of_power[j];
        if (path->nodes[j] > places.low && path->nodes[j] < places.high)
            range = bounds_with(range, bounds_between(curve->nodal[j], curve->nodal[j]));
    }
    if (!curve->is_resolved)
        return range;
    for (int j = 0; j < path->degree; j++)
        for (int k = path->degree - 1; k >= j; k--)
            c[k] += (places.low + places.high - 1) * c[k + 1];
    double radius = places.high - places.low;
    double bending = 0;
    double rest = 0;
    for (int k = path->degree; k >= 2; k--) {
        bending = bending * radius + k * fabs(c[k]);
        rest = rest * radius + fabs(c[k]);
    }
    double reach = radius * (fabs(c[1]) + radius * rest);
    return fabs(c[1]) >= radius * bending ? range : bounds_between(c[0] - reach, c[0] + reach);
}

PORTABLE double part_way(struct bounds range, double place) {
    return place == 1 ? range.high : range.low + place * (range.high - range.low);
}

PORTABLE double forward_place(const struct path *path, double place) {
    return path->is_reversed ? 1 - place : place;
}

OUT_OF_LINE double path_value(struct path *path, double place) {
    place = forward_place(path, place);
    for (int i = 0; i < path->count; i++)
        path->others[path->first + i] = fixed_at(curve_at(path, &path->curves[i], place));
    return path->sign * function_value(&path->functions, path->which, part_way(path->x, place), 0,
                                       part_way(path->t, place));
}

struct path_piece {
    double from, width;
    double highest;    // A bound of the formula on it.
    double negligible; // So much of roughness times width counts as none.
};

// Beside the formula's size on the whole path.
#define NEGLIGIBLE_ROUGHNESS 1e-10

// Whether the formula is smooth on the piece.
OUT_OF_LINE bool path_enclose(struct path *path, struct path_piece *piece) {
    struct bounds places = bounds_between(forward_place(path, piece->from),
                                          forward_place(path, piece->from + piece->width));
    struct box box = {{{part_way(path->x, places.low), part_way(path->x, places.high)},
                       {0, 0},
                       {part_way(path->t, places.low), part_way(path->t, places.high)}},
                      {0, 0, 0}};
    for (int i = 0; i < VARIABLE_COUNT; i++)
        box.changes[i] = box.ranges[i].high - box.ranges[i].low;
    for (int i = 0; i < path->count; i++) {
        struct variation *variation = &path->others[path->first + i];
        variation->range = curve_range(path, &path->curves[i], places);
        variation->change = variation->range.high - variation->range.low;
    }
    struct enclosure value = bound_function(&path->functions, path->which, &box).value;
    piece->highest = path->sign > 0 ? value.high : -value.low;
    if (piece->negligible == 0)
        piece->negligible = NEGLIGIBLE_ROUGHNESS * finite_or_zero(largest_size(&value));
    path->patience--;
    return !(value.rough * piece->width > piece->negligible);
}

PORTABLE struct path_piece before_first_piece(void) {
    struct path_piece piece = {-1, 1, 0, 0};
    return piece;
}

// The piece after it is as wide as halving allows.
PORTABLE void pass_piece(struct path_piece *piece) {
    piece->from += piece->width;
    while (piece->width < 1 && fmod(piece->from, 2 * piece->width) == 0)
        piece->width *= 2;
}

// Goes on to the next piece on which the formula is smooth, or stays at or below `floor`. False at
// the end of the path.
OUT_OF_LINE bool path_next(struct path *path, struct path_piece *piece, double floor) {
    const double FINEST = 0x1p-40;
    pass_piece(piece);
    while (piece->from < 1 && !path_enclose(path, piece) && !(piece->highest <= floor) &&
           piece->width > FINEST && path->patience > 0)
        piece->width /= 2;
    return piece->from < 1;
}

// A piece is sampled by two panels of Lobatto's rule with five points.
enum { LOBATTO_POINTS = 5, PIECE_SAMPLES = 2 * LOBATTO_POINTS - 1 };

PORTABLE double lobatto_place(int n) {
    const double INNER = 0.17267316464601143; // (1 - sqrt(3 / 7)) / 2
    return n % 2 == 0 ? 0.25 * n : (n == 1 ? INNER : 1 - INNER);
}

PORTABLE double sample_place(const struct path_piece *piece, int n) {
    int panel = n / (LOBATTO_POINTS - 1);
    return piece->from + 0.5 * piece->width * (panel + lobatto_place(n % (LOBATTO_POINTS - 1)));
}

// The integral over the places, of the formula times the area at x.
OUT_OF_LINE double path_integral(struct path *path, enum geometry geometry) {
    double sum = 0;
    ROLLED
    for (struct path_piece piece = before_first_piece(); path_next(path, &piece, -INFINITY);) {
        ROLLED
        for (int n = 0; n < PIECE_SAMPLES; n++) {
            double place = sample_place(&piece, n);
            double weight = n % 2 ? 49 : (n % 4 ? 64 : (n == LOBATTO_POINTS - 1 ? 18 : 9));
            sum += weight / 360 * piece.width * path_value(path, place) *
                   area_at(geometry, part_way(path->x, place));
        }
    }
    return sum;
}

struct path_point {
    double place, value;
};

// A later point must be higher, and NaN never is.
PORTABLE bool climb_to(struct path *path, double place, struct path_point *best) {
    struct path_point point = {place, path_value(path, place)};
    bool is_higher = point.value > best->value;
    *best = is_higher ? point : *best;
    return is_higher;
}

// Rounding leaves a smooth peak's place uncertain by the root of the last digit. A parabola through
// points further apart finds it far better. At a kink that would be lower, and is not taken.
PORTABLE struct path_point sharpen_peak(struct path *path, const struct path_piece *piece,
                                        struct path_point peak) {
    double gap = 1e-3 * piece->width;
    if (peak.place - gap < piece->from || peak.place + gap > piece->from + piece->width)
        return peak;
    double before = path_value(path, peak.place - gap);
    double after = path_value(path, peak.place + gap);
    double place = peak.place + 0.5 * gap * (after - before) / (2 * peak.value - before - after);
    double fall = peak.value - path_value(path, place);
    peak.place =
        fabs(place - peak.place) < gap &&
                fall <= 1e-4 * (2 * peak.value - before - after) + rounding_margin(before, after)
            ? place
            : peak.place;
    return peak;
}

// The best sample, and then a search by golden sections between its neighbours.
OUT_OF_LINE struct path_point piece_peak(struct path *path, const struct path_piece *piece) {
    const double GOLDEN_PART = 0.381966;
    const double RESOLUTION = 1e-8; // Near a smooth peak, closer values differ only by rounding.
    struct path_point best = {piece->from, -INFINITY};
    int chosen = 0;
    ROLLED
    for (int n = 0; n < PIECE_SAMPLES; n++)
        chosen = climb_to(path, sample_place(piece, n), &best) ? n : chosen;
    struct bounds near = {sample_place(piece, chosen - (chosen > 0)),
                          sample_place(piece, chosen + (chosen < PIECE_SAMPLES - 1))};
    double inward = (chosen == 0) - (chosen == PIECE_SAMPLES - 1);
    if (inward != 0 && !climb_to(path, best.place + inward * 1e-5 * piece->width, &best))
        return best;
    ROLLED
    while (near.high - near.low > RESOLUTION * piece->width + DBL_EPSILON * 8) {
        double before = best.place;
        bool goes_up = near.high - before > before - near.low;
        double place = before + GOLDEN_PART * ((goes_up ? near.high : near.low) - before);
        if (climb_to(path, place, &best))
            *(goes_up ? &near.low : &near.high) = before;
        else
            *(goes_up ? &near.high : &near.low) = place;
    }
    return sharpen_peak(path, piece, best);
}

// The first of the highest points, if that is above `known`. Otherwise its value is `known`.
OUT_OF_LINE struct path_point path_peak(struct path *path, double known) {
    struct path_point best = {0, known};
    ROLLED
    for (int j = 0; j <= path->degree; j++) // They count even if the formula is NaN between them.
        climb_to(path, path->nodes[j], &best);
    ROLLED
    for (struct path_piece piece = before_first_piece(); path_next(path, &piece, best.value);) {
        struct path_point peak = piece.highest <= best.value ? best : piece_peak(path, &piece);
        best = peak.value > best.value ? peak : best;
    }
    return best;
}

// The first place at which the formula is above 0, or infinity.
OUT_OF_LINE double path_first_positive(struct path *path) {
    enum { BISECTIONS = 54 };
    ROLLED
    for (struct path_piece piece = before_first_piece(); path_next(path, &piece, 0);) {
        struct path_point found = {INFINITY, 0};
        ROLLED
        for (int n = 0; !(piece.highest <= 0) && n < PIECE_SAMPLES && found.value == 0; n++)
            climb_to(path, sample_place(&piece, n), &found);
        if (found.value == 0 && !(piece.highest <= 0))
            found = piece_peak(path, &piece);
        if (!(found.value > 0))
            continue;
        struct bounds near = {piece.from, found.place};
        ROLLED
        for (int n = 0; n < BISECTIONS && near.high > near.low; n++) {
            double middle = 0.5 * (near.low + near.high);
            *(path_value(path, middle) > 0 ? &near.high : &near.low) = middle;
        }
        return near.high;
    }
    return INFINITY;
}

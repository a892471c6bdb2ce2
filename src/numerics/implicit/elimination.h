// Gaussian elimination within a tile, for the partitioned solver of H. H. Wang (ACM TOMS 7, 1981).
// Point i has the equation
//
//     row_sum * d[i] + lower * (d[i] - d[i - 1]) + upper * (d[i] - d[i + 1]) = right-hand side
//
// A tile eliminates all but its last point. That leaves a system of the same form with one point a
// tile, which tridiagonal.h solves.
//
// No diagonal is ever reduced by a subtraction. With long steps the row sum would vanish in it by
// rounding, and with it the conservation of the total.
#pragma once

#include "numerics/implicit/group.h"

enum { MAX_LEVELS = 9 }; // Of parallel cyclic reduction, so a short group has at most 512 segments.

// row_sum * d + behind * (d - the last d of the tile before) + ahead * (d - a later d)
struct reduced {
    lanes row_sum, behind, ahead;
};

// Set `lower`, `upper` and `row_sum`; tridiagonal_factor() overwrites the first two.
struct tridiagonal {
    GROUP_ARRAY(lower);
    GROUP_ARRAY(upper);
    GROUP_ARRAY(row_sum);
    GROUP_ARRAY(fill_in); // The coupling to the last point of the tile before.
    GROUP_ARRAY(inverse_pivot);
    bool very_stiff; // See align_with_first().

    // For a short group:
    struct reduced reduced; // Of the segments' last points, before the first level.
    lanes from_before[MAX_LEVELS], from_after[MAX_LEVELS], inverse_row_sum;

    // For a long one, in which all threads share these:
    int64_t tiles; // As from long_chain_tiles(). Any later ones are all padding.
    void *tree;    // Of long_chain_tree_bytes().
};

// Couplings fade along a tile, and subnormal numbers are slow on the CPU.
GROUP_CODE double unless_tiny(double value) {
    return fabs(value) < 1e-200 ? 0 : value;
}

// Afterwards d[i] = y[i] + upper * d[i + 1] + fill_in * (the last d of the tile before), where
// y[i] = inverse_pivot * right-hand side + lower * y[i - 1].
//
// `last` gets the equation of the tile's last point, with the next point as its later d. `first`
// gets that of its first point, with the last point as its later d.
GROUP_LOOP void eliminate(struct group group, struct tridiagonal *matrix, lanes *mass,
                          entry_index begin, struct reduced *first, struct reduced *last) {
    entry_index end = begin + group_tile(group) - 1;
    lanes kept;
    lanes fill_in;
    struct reduced own;
    EACH_LANE(lane) {
        kept[lane] = own.row_sum[lane] = own.behind[lane] = 0;
        fill_in[lane] = own.ahead[lane] = 1;
    }
    EACH_ENTRY(i, begin, end)
        EACH_LANE(lane) {
            double behind = matrix->lower[i][lane];
            double row_sum = fma(behind, kept[lane], matrix->row_sum[i][lane]);
            double over = reciprocal(fma(behind, fill_in[lane], row_sum) + matrix->upper[i][lane]);
            kept[lane] = row_sum * over;
            matrix->inverse_pivot[i][lane] = mass[i][lane] > 0 ? over : 0;
            matrix->lower[i][lane] = behind * over;
            matrix->upper[i][lane] *= over;
            matrix->fill_in[i][lane] = fill_in[lane] = unless_tiny(behind * over * fill_in[lane]);
            if (i < end) {
                own.row_sum[lane] = fma(own.ahead[lane], kept[lane], own.row_sum[lane]);
                own.behind[lane] = fma(own.ahead[lane], fill_in[lane], own.behind[lane]);
                own.ahead[lane] = unless_tiny(own.ahead[lane] * matrix->upper[i][lane]);
            }
        }
    EACH_LANE(lane) {
        first->row_sum[lane] = own.row_sum[lane];
        first->behind[lane] = own.behind[lane];
        first->ahead[lane] = own.ahead[lane];
        last->row_sum[lane] = kept[lane];
        last->behind[lane] = fill_in[lane];
        last->ahead[lane] = matrix->upper[end][lane];
    }
}

// Replaces a tile's right-hand sides by y. That is the right-hand side of its last point's
// equation, and `first` gets that of its first point's.
GROUP_LOOP void eliminate_right_side(struct group group, const struct tridiagonal *matrix, lanes *d,
                                     entry_index begin, lanes first) {
    entry_index end = begin + group_tile(group) - 1;
    lanes carried = {0};
    lanes own = {0};
    EACH_ENTRY(i, begin, end)
        EACH_LANE(lane)
            d[i][lane] = carried[lane] = fma(matrix->lower[i][lane], carried[lane],
                                             matrix->inverse_pivot[i][lane] * d[i][lane]);
    EACH_ENTRY(back, 1, group_tile(group) - 1)
        EACH_LANE(lane)
            own[lane] = fma(matrix->upper[end - back][lane], own[lane], d[end - back][lane]);
    EACH_LANE(lane)
        first[lane] = own[lane];
}

// Solves a tile's other points, once `d` has the solution at its last point and just before it.
GROUP_LOOP void substitute_back(struct group group, const struct tridiagonal *matrix, lanes *d,
                                entry_index begin) {
    entry_index end = begin + group_tile(group) - 1;
    lanes carried;
    lanes before;
    EACH_LANE(lane) {
        carried[lane] = d[end][lane];
        before[lane] = d[begin - 1][lane];
    }
    EACH_ENTRY(back, 1, group_tile(group) - 1) {
        entry_index i = end - back;
        EACH_LANE(lane)
            d[i][lane] = carried[lane] =
                fma(matrix->upper[i][lane], carried[lane],
                    fma(matrix->fill_in[i][lane], before[lane], d[i][lane]));
    }
}

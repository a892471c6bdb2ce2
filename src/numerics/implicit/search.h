// Finds the few entries of a tile at which a function needs more than a sample. It encloses the
// function over a run of entries at once, and halves a run only if that is not smooth enough.
#pragma once

#include "numerics/implicit/features.h"
#include "numerics/implicit/group.h"

// For each entry, w goes `from` one value `to` another. Entries whose `from` is NaN are left out.
struct paths {
    GROUP_ARRAY(from);
    GROUP_ARRAY(to);
    GROUP_ARRAY(found);
};

PORTABLE struct box box_of_run(const struct inspection *inspection, lanes *x,
                               const struct paths *paths, int lane, entry_index first,
                               entry_index last) {
    struct box box = {{{INFINITY, -INFINITY}, {INFINITY, -INFINITY}, {0, 0}}, {0, 0, 0}};
    box_move(&box, VARIABLE_T, inspection->from, inspection->to);
    ROLLED
    for (entry_index i = first; i <= last; i++) {
        if (paths->from[i][lane] != paths->from[i][lane])
            continue;
        struct bounds path = bounds_between(paths->from[i][lane], paths->to[i][lane]);
        box.ranges[VARIABLE_X] =
            bounds_with(box.ranges[VARIABLE_X], bounds_between(x[i][lane], x[i][lane]));
        box.ranges[VARIABLE_U] = bounds_with(box.ranges[VARIABLE_U], path);
        box.changes[VARIABLE_U] = greater(box.changes[VARIABLE_U], path.high - path.low);
    }
    return box;
}

// The first of the entries from `first` to `last` that must be looked at alone, or one beyond them.
// For a mean conductivity, `negligible` is NaN. Otherwise a run passes if it is no rougher than
// that.
OUT_OF_LINE entry_index next_suspect(const struct inspection *inspection, lanes *x,
                                     const struct paths *paths, int lane, entry_index first,
                                     entry_index last, double negligible, entry_index *size) {
    while (first <= last) {
        entry_index end = (entry_index)min64(first + *size - 1, last);
        struct box box = box_of_run(inspection, x, paths, lane, first, end);
        bool passes = box.ranges[VARIABLE_X].low == INFINITY;
        if (!passes && end == first)
            break;
        if (!passes) {
            box.ranges[VARIABLE_U] = negligible == negligible ? box.ranges[VARIABLE_U]
                                                              : with_ends(box.ranges[VARIABLE_U]);
            struct appraisal run = appraise(&inspection->functions, inspection->which, &box);
            passes = negligible == negligible
                         ? run.value.rough <= negligible
                         : hermite_error(&run) <= HERMITE_TOLERANCE * smallest_size(&run.value);
        }
        *size = passes ? 2 * *size : (end - first + 1) / 2;
        first = passes ? end + 1 : first;
    }
    return first;
}

// What holds for any interval whose w stays within `radius` of `centre`. Up to `hermite_gap`,
// Hermite's rule gives its mean conductivity; up to `smooth_gap`, one panel of Gauss's does.
struct mean_limits {
    double centre, radius, hermite_gap, smooth_gap;
    double contrast; // The least conductivity there over the greatest, or 0 if it is rough.
};

// For a step that is expected to stay in this box, which it changes.
OUT_OF_LINE void find_mean_limits(const struct functions *functions, struct box *box,
                                  struct mean_limits *limits) {
    enum { TRIES = 4 };
    struct bounds *w = &box->ranges[VARIABLE_U];
    limits->centre = 0.5 * (w->low + w->high);
    limits->radius = 0.6 * (w->high - w->low);
    limits->hermite_gap = limits->smooth_gap = limits->contrast = 0;
    *w = bounds_between(limits->centre - limits->radius, limits->centre + limits->radius);
    ROLLED
    for (int i = 0; i < TRIES && limits->smooth_gap == 0; i++) {
        double gap = box->changes[VARIABLE_U] = (w->high - w->low) / (1 << 2 * i);
        struct appraisal all = appraise(functions, FUNCTION_CONDUCTIVITY, box);
        if (all.breakpoint <= 1)
            return;
        if (all.value.rough == 0) {
            // Hermite's error goes as the fourth power of the gap.
            double room = HERMITE_TOLERANCE * smallest_size(&all.value) / hermite_error(&all);
            limits->hermite_gap = hermite_error(&all) == 0 ? gap : gap * sqrt(sqrt(room));
            limits->smooth_gap = gap;
            limits->contrast = greater(0, all.value.low / all.value.high);
        }
    }
}

PORTABLE bool exceeds(const struct mean_limits *limits, double gap, double behind, double ahead) {
    return (fabs(ahead - behind) > gap) | (fabs(behind - limits->centre) > limits->radius) |
           (fabs(ahead - limits->centre) > limits->radius);
}

// Turns Hermite's means in `found` into those of mean_conductivity(), at the inspection's one time.
// One that is negative or not finite becomes 0. Returns whether it met any such.
OUT_OF_LINE bool refine_means(const struct inspection *inspection, const struct mean_limits *limits,
                              lanes *x, struct paths *paths, int lane, entry_index first,
                              entry_index last) {
    const struct functions *functions = &inspection->functions;
    double t = inspection->from;
    bool clamped = false;
    bool needs_search = false;
    ROLLED
    for (entry_index i = first; i <= last; i++) {
        double from = paths->from[i][lane];
        double to = paths->to[i][lane];
        double mean = from == from ? paths->found[i][lane] : 0;
        if (!(fabs(mean) < INFINITY))
            mean = careful_hermite(functions, x[i][lane], from, to, t);
        clamped |= mean != mean;
        mean = finite_or_zero(mean);
        bool is_doubtful =
            from == from && from != to && exceeds(limits, limits->hermite_gap, from, to);
        if (is_doubtful && exceeds(limits, limits->smooth_gap, from, to)) {
            needs_search = true;
        } else {
            paths->from[i][lane] = NAN;
            if (is_doubtful)
                mean = refine_mean(functions, mean, x[i][lane], bounds_between(from, to), t, true);
        }
        paths->found[i][lane] = mean;
    }
    entry_index size = last - first + 1;
    for (entry_index i = first; needs_search && (i = next_suspect(inspection, x, paths, lane, i,
                                                                  last, NAN, &size)) <= last;
         i++) {
        paths->found[i][lane] =
            refine_mean(functions, paths->found[i][lane], x[i][lane],
                        bounds_between(paths->from[i][lane], paths->to[i][lane]), t, false);
        size = 2;
    }
    ROLLED
    for (entry_index i = first; i <= last; i++) {
        clamped |= paths->found[i][lane] < 0;
        paths->found[i][lane] = greater(0, paths->found[i][lane]);
    }
    return clamped;
}

// Puts path_roughness() into `found`, wherever it may be more than negligible.
OUT_OF_LINE void find_roughness(struct inspection *inspection, lanes *x, struct paths *paths,
                                int lane, entry_index first, entry_index last, double negligible) {
    entry_index size = last - first + 1;
    for (entry_index i = first;
         (i = next_suspect(inspection, x, paths, lane, i, last, negligible, &size)) <= last; i++) {
        paths->found[i][lane] =
            path_roughness(inspection, x[i][lane], paths->from[i][lane], paths->to[i][lane]);
        size = paths->found[i][lane] > negligible ? 1 : 2;
    }
}

#include "accuracy/spacing.h"

#include <stdlib.h>

// The ends of all constraints cut the layer into stretches. A knot begins one.
struct knot {
    double place;
    double spacing; // At the knot.
    double cap;     // On the stretch after it.
    enum pin pin;
};

struct mesher {
    const struct spacing_constraints *constraints;
    struct knot *knots;
    size_t count;
    double *parts;
    int64_t placed;
    struct arena *arena;
};

bool constraints_add(struct spacing_constraints *constraints, struct spacing_constraint constraint,
                     struct arena *arena) {
    struct spacing_constraint *list =
        arena_grow(arena, constraints->list, constraints->count, sizeof *list);
    if (!list)
        return false;
    constraint.extent = (struct bounds){fmin(1, fmax(0, constraint.extent.low)),
                                        fmin(1, fmax(0, constraint.extent.high))};
    constraints->list = list;
    list[constraints->count++] = constraint;
    return true;
}

static int by_place(const void *a, const void *b) {
    double first = ((const struct knot *)a)->place;
    double second = ((const struct knot *)b)->place;
    return (first > second) - (first < second);
}

static void find_knots(struct mesher *mesher) {
    const struct spacing_constraints *constraints = mesher->constraints;
    struct knot *knots = mesher->knots;
    size_t all = 2 * constraints->count + 2;
    for (size_t i = 0; i < all; i++) {
        const struct bounds *extent =
            i < 2 ? &(struct bounds){0, 1} : &constraints->list[i / 2 - 1].extent;
        knots[i] = (struct knot){i % 2 ? extent->high : extent->low, constraints->coarsest,
                                 constraints->coarsest, NO_PIN};
    }
    qsort(knots, all, sizeof *knots, by_place);
    for (size_t i = 0; i < all; i++)
        if (i == 0 || knots[i].place > knots[mesher->count - 1].place)
            knots[mesher->count++] = knots[i];
    knots[0].pin = knots[mesher->count - 1].pin = FIRM_PIN;

    for (const struct spacing_constraint *constraint = constraints->list;
         constraint < constraints->list + constraints->count; constraint++) {
        struct knot *knot = bsearch(&(struct knot){.place = constraint->extent.low}, knots,
                                    mesher->count, sizeof *knots, by_place);
        double spacing = fmax(constraint->spacing, constraints->finest);
        knot->pin = constraint->pin > knot->pin ? constraint->pin : knot->pin;
        for (; knot->place < constraint->extent.high; knot++) {
            knot->cap = fmin(knot->cap, spacing);
            knot->spacing = fmin(knot->spacing, spacing);
        }
        knot->spacing = fmin(knot->spacing, spacing);
    }
}

// Two firm pins that lie close together set the spacing beside them. If they are too close, one
// goes.
static void space_pins(struct mesher *mesher) {
    struct knot *last = mesher->knots + mesher->count - 1;
    struct knot *before = mesher->knots;
    for (struct knot *knot = before + 1; knot <= last; knot++) {
        double gap = knot->place - before->place;
        if (knot < last && fmin(gap, 1 - knot->place) < mesher->constraints->finest)
            knot->pin = NO_PIN;
        if (knot->pin != FIRM_PIN)
            continue;
        before->spacing = fmin(before->spacing, gap);
        knot->spacing = fmin(knot->spacing, gap);
        before = knot;
    }
}

static void limit_growth(struct mesher *mesher) {
    struct knot *knots = mesher->knots;
    for (size_t i = 1; i < mesher->count; i++)
        knots[i].spacing = fmin(knots[i].spacing,
                                knots[i - 1].spacing + mesher->constraints->growth *
                                                           (knots[i].place - knots[i - 1].place));
    for (size_t i = mesher->count - 1; i > 0; i--)
        knots[i - 1].spacing = fmin(knots[i - 1].spacing,
                                    knots[i].spacing + mesher->constraints->growth *
                                                           (knots[i].place - knots[i - 1].place));
}

static void thin_loose_pins(struct mesher *mesher) {
    for (struct knot *before = mesher->knots, *knot = before + 1;
         knot < mesher->knots + mesher->count; knot++) {
        const struct knot *firm = knot;
        while (knot->pin == LOOSE_PIN && firm->pin != FIRM_PIN)
            firm++;
        if (knot->pin == LOOSE_PIN &&
            fmin(knot->place - before->place, firm->place - knot->place) < 0.4 * knot->spacing)
            knot->pin = NO_PIN;
        before = knot->pin == NO_PIN ? before : knot;
    }
}

static void place(struct mesher *mesher, double part) {
    double *parts = arena_grow(mesher->arena, mesher->parts, (size_t)mesher->placed, sizeof *parts);
    if (parts) {
        mesher->parts = parts;
        parts[mesher->placed++] = part;
    }
}

// Keeps only the digits that matter, since the resolved config lists the positions.
static double rounded(double part, double spacing) {
    double scale = pow(10, ceil(log10(300 / spacing)));
    return round(part * scale) / scale;
}

// Goes from one pin to the next, and returns how many intervals that takes. If `intervals` is not
// 0, it also places a point after each `pitch` of them.
static double walk(struct mesher *mesher, const struct knot *from, const struct knot *to,
                   double pitch, int64_t intervals) {
    double sum = 0;
    int64_t next = 1;
    for (const struct knot *knot = from; knot < to; knot++) {
        for (double at = knot->place; at < knot[1].place;) {
            double spacing =
                fmin(knot->cap,
                     fmin(knot->spacing + mesher->constraints->growth * (at - knot->place),
                          knot[1].spacing + mesher->constraints->growth * (knot[1].place - at)));
            double end = fmin(knot[1].place, at + 0.125 * spacing);
            double after = sum + (end - at) / spacing;
            for (; next < intervals && (double)next * pitch <= after; next++)
                place(mesher, rounded(at + ((double)next * pitch - sum) * spacing, spacing));
            sum = after;
            at = end;
        }
    }
    return sum;
}

bool spacing_lay_out(const struct spacing_constraints *constraints, double factor,
                     struct positions *positions, struct arena *arena) {
    struct mesher mesher = {constraints,
                            arena_array(arena, 2 * constraints->count + 2, sizeof(struct knot)),
                            .arena = arena};
    if (!mesher.knots)
        return false;
    find_knots(&mesher);
    space_pins(&mesher);
    limit_growth(&mesher);
    thin_loose_pins(&mesher);
    place(&mesher, 0);
    for (struct knot *from = mesher.knots, *to = from + 1; to < mesher.knots + mesher.count; to++) {
        if (to->pin == NO_PIN)
            continue;
        double needed = walk(&mesher, from, to, 0, 0);
        double intervals = fmax(1, ceil(needed / factor - 0.05));
        walk(&mesher, from, to, needed / intervals, (int64_t)intervals);
        place(&mesher, to->place);
        from = to;
    }
    arena_release(arena, mesher.knots);
    *positions = (struct positions){mesher.parts, mesher.placed};
    return !failed(arena->error);
}

// Each constraint is held against the cell in its middle.
double spacing_excess(const struct spacing_constraints *constraints, struct positions positions) {
    double excess = 0;
    for (const struct spacing_constraint *constraint = constraints->list;
         constraint < constraints->list + constraints->count; constraint++) {
        struct bounds extent = constraint->extent;
        double spacing = fmax(constraint->spacing, constraints->finest);
        int64_t cell = 0;
        for (int64_t end = positions.count - 1; end - cell > 1;) {
            int64_t middle = (cell + end) / 2;
            *(positions.parts[middle] <= 0.5 * (extent.low + extent.high) ? &cell : &end) = middle;
        }
        // Beside a place, the spacing has already grown over half a cell.
        if (extent.low == extent.high)
            spacing *= 1 + constraints->growth;
        excess = fmax(excess, (positions.parts[cell + 1] - positions.parts[cell]) / spacing);
    }
    return excess;
}

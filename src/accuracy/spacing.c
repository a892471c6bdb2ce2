#include "accuracy/spacing.h"

#include <stdlib.h>

// The spacing grows by at most this part of the distance, so each interval by about a fifth.
static const double GROWTH = 0.2;

// The ends of all demands cut the layer into stretches. A knot begins one.
struct knot {
    double place;
    double spacing; // At the knot.
    double cap;     // On the stretch after it.
    enum pin pin;
};

struct layout {
    const struct demands *demands;
    struct knot *knots;
    size_t count;
    double *parts;
    int64_t placed;
    struct arena *arena;
};

bool demands_add(struct demands *demands, struct demand demand, struct arena *arena) {
    struct demand *list = arena_grow(arena, demands->list, demands->count, sizeof *list);
    if (!list)
        return false;
    demand.extent =
        (struct bounds){fmin(1, fmax(0, demand.extent.low)), fmin(1, fmax(0, demand.extent.high))};
    demands->list = list;
    list[demands->count++] = demand;
    return true;
}

static int by_place(const void *a, const void *b) {
    double first = ((const struct knot *)a)->place;
    double second = ((const struct knot *)b)->place;
    return (first > second) - (first < second);
}

static void find_knots(struct layout *layout) {
    const struct demands *demands = layout->demands;
    struct knot *knots = layout->knots;
    size_t all = 2 * demands->count + 2;
    for (size_t i = 0; i < all; i++) {
        const struct bounds *extent =
            i < 2 ? &(struct bounds){0, 1} : &demands->list[i / 2 - 1].extent;
        knots[i] = (struct knot){i % 2 ? extent->high : extent->low, demands->coarsest,
                                 demands->coarsest, NO_PIN};
    }
    qsort(knots, all, sizeof *knots, by_place);
    for (size_t i = 0; i < all; i++)
        if (i == 0 || knots[i].place > knots[layout->count - 1].place)
            knots[layout->count++] = knots[i];
    knots[0].pin = knots[layout->count - 1].pin = FIRM_PIN;

    for (const struct demand *demand = demands->list; demand < demands->list + demands->count;
         demand++) {
        struct knot *knot = bsearch(&(struct knot){.place = demand->extent.low}, knots,
                                    layout->count, sizeof *knots, by_place);
        double spacing = fmax(demand->spacing, demands->finest);
        knot->pin = demand->pin > knot->pin ? demand->pin : knot->pin;
        for (; knot->place < demand->extent.high; knot++) {
            knot->cap = fmin(knot->cap, spacing);
            knot->spacing = fmin(knot->spacing, spacing);
        }
        knot->spacing = fmin(knot->spacing, spacing);
    }
}

// Two firm pins that lie close together set the spacing beside them. If they are too close, one
// goes.
static void space_pins(struct layout *layout) {
    struct knot *last = layout->knots + layout->count - 1;
    struct knot *before = layout->knots;
    for (struct knot *knot = before + 1; knot <= last; knot++) {
        double gap = knot->place - before->place;
        if (knot < last && fmin(gap, 1 - knot->place) < layout->demands->finest)
            knot->pin = NO_PIN;
        if (knot->pin != FIRM_PIN)
            continue;
        before->spacing = fmin(before->spacing, gap);
        knot->spacing = fmin(knot->spacing, gap);
        before = knot;
    }
}

static void limit_growth(struct layout *layout) {
    struct knot *knots = layout->knots;
    for (size_t i = 1; i < layout->count; i++)
        knots[i].spacing =
            fmin(knots[i].spacing,
                 knots[i - 1].spacing + GROWTH * (knots[i].place - knots[i - 1].place));
    for (size_t i = layout->count - 1; i > 0; i--)
        knots[i - 1].spacing =
            fmin(knots[i - 1].spacing,
                 knots[i].spacing + GROWTH * (knots[i].place - knots[i - 1].place));
}

static void thin_loose_pins(struct layout *layout) {
    for (struct knot *before = layout->knots, *knot = before + 1;
         knot < layout->knots + layout->count; knot++) {
        const struct knot *firm = knot;
        while (knot->pin == LOOSE_PIN && firm->pin != FIRM_PIN)
            firm++;
        if (knot->pin == LOOSE_PIN &&
            fmin(knot->place - before->place, firm->place - knot->place) < 0.4 * knot->spacing)
            knot->pin = NO_PIN;
        before = knot->pin == NO_PIN ? before : knot;
    }
}

static void place(struct layout *layout, double part) {
    double *parts = arena_grow(layout->arena, layout->parts, (size_t)layout->placed, sizeof *parts);
    if (parts) {
        layout->parts = parts;
        parts[layout->placed++] = part;
    }
}

// Keeps only the digits that matter, since the resolved config lists the positions.
static double rounded(double part, double spacing) {
    double scale = pow(10, ceil(log10(300 / spacing)));
    return round(part * scale) / scale;
}

// Goes from one pin to the next, and returns how many intervals that takes. If `intervals` is not
// 0, it also places a point after each `pitch` of them.
static double walk(struct layout *layout, const struct knot *from, const struct knot *to,
                   double pitch, int64_t intervals) {
    double sum = 0;
    int64_t next = 1;
    for (const struct knot *knot = from; knot < to; knot++) {
        for (double at = knot->place; at < knot[1].place;) {
            double spacing = fmin(knot->cap, fmin(knot->spacing + GROWTH * (at - knot->place),
                                                  knot[1].spacing + GROWTH * (knot[1].place - at)));
            double end = fmin(knot[1].place, at + 0.125 * spacing);
            double after = sum + (end - at) / spacing;
            for (; next < intervals && (double)next * pitch <= after; next++)
                place(layout, rounded(at + ((double)next * pitch - sum) * spacing, spacing));
            sum = after;
            at = end;
        }
    }
    return sum;
}

bool spacing_lay_out(const struct demands *demands, struct positions *positions,
                     struct arena *arena) {
    struct layout layout = {
        demands, arena_array(arena, 2 * demands->count + 2, sizeof(struct knot)), .arena = arena};
    if (!layout.knots)
        return false;
    find_knots(&layout);
    space_pins(&layout);
    limit_growth(&layout);
    thin_loose_pins(&layout);
    place(&layout, 0);
    for (struct knot *from = layout.knots, *to = from + 1; to < layout.knots + layout.count; to++) {
        if (to->pin == NO_PIN)
            continue;
        double needed = walk(&layout, from, to, 0, 0);
        double intervals = fmax(1, ceil(needed - 0.05));
        walk(&layout, from, to, needed / intervals, (int64_t)intervals);
        place(&layout, to->place);
        from = to;
    }
    arena_release(arena, layout.knots);
    *positions = (struct positions){layout.parts, layout.placed};
    return !failed(arena->error);
}

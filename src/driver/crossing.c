#include "driver/crossing.h"

#include <string.h>

// The margin is this multiple of the interpolation's last term.
static const double MARGIN = 4;

static const double ROUNDING = 1e-14;

// The search halves the interval so often, and gives up after so many enclosures.
enum { LEVELS = 24, MOST_ENCLOSURES = 6 * LEVELS };

// Newton's form of the polynomial through an input's values.
struct interpolant {
    double differences[TRACKED_LOOKS];
    double uncertain; // The coefficient of the term that stands for its error.
};

struct search {
    const struct track *track;
    const struct model *model;
    const struct program *condition;
    struct interpolant inputs[MAX_INPUTS];
    int enclosures;
};

void track_add(struct track *track, const struct model *model, double time, const double *series) {
    track->count = (int)min64(track->count + 1, TRACKED_LOOKS);
    for (int i = track->count - 1; i > 0; i--) {
        track->times[i] = track->times[i - 1];
        memcpy(track->values[i], track->values[i - 1], (size_t)input_count(model) * sizeof(double));
    }
    track->times[0] = time;
    for (int i = 0; i < input_count(model); i++)
        track->values[0][i] = series[input_series(model, i)];
}

static const struct program *condition_of(const struct system *system, int event) {
    return &system->definitions[system->model->first_event - system->model->first_defined + event];
}

static bool holds_at(const struct track *track, const struct system *system, int event, double t) {
    struct variation others[MAX_OTHERS];
    for (int i = 0; i < input_count(system->model); i++)
        model_inputs(system->model, others)[i].range.low = track->values[0][i];
    return program_term(condition_of(system, event), (double[]){0, 0, t}, others, false).value > 0;
}

bool track_holds(const struct track *track, const struct system *system, int event) {
    return holds_at(track, system, event, track->times[0]);
}

double track_onset(const struct track *track, const struct system *system, int event) {
    double after = track->times[0];
    double before = track->count > 1 ? track->times[1] : after;
    if (holds_at(track, system, event, before))
        return after;
    while (nextafter(before, after) < after) {
        double middle = before + 0.5 * (after - before);
        *(holds_at(track, system, event, middle) ? &after : &before) = middle;
    }
    return after;
}

// Times count in lengths of the latest interval, from its end.
static double node_of(const struct track *track, int look) {
    return (track->times[look] - track->times[0]) / (track->times[0] - track->times[1]);
}

// Two looks show no bend, so there it may be as large as their difference. What rounding alone can
// cause does not count.
static struct interpolant interpolate(const struct track *track, int input) {
    struct interpolant curve = {.uncertain = 0};
    double *differences = curve.differences;
    for (int i = 0; i < track->count; i++)
        differences[i] = track->values[i][input];
    for (int order = 1; order < track->count; order++)
        for (int i = track->count - 1; i >= order; i--)
            differences[i] = (differences[i] - differences[i - 1]) /
                             (node_of(track, i) - node_of(track, i - order));
    curve.uncertain =
        MARGIN * greater(0, fabs(differences[track->count - 1]) - ROUNDING * fabs(differences[0]));
    return curve;
}

static struct bounds value_at(const struct track *track, const struct interpolant *curve,
                              double s) {
    double value = 0;
    for (int i = track->count - 1; i >= 0; i--)
        value = value * (s - node_of(track, i)) + curve->differences[i];
    double margin = curve->uncertain * fabs(s * (s + 1));
    if (track->count == TRACKED_LOOKS)
        margin *= s - node_of(track, 2);
    return (struct bounds){value - margin, value + margin};
}

// From its values at both ends and in the middle, and how far those are from a line.
static struct bounds range_over(const struct track *track, const struct interpolant *curve,
                                struct bounds s) {
    struct bounds first = value_at(track, curve, s.low);
    struct bounds middle = value_at(track, curve, 0.5 * (s.low + s.high));
    struct bounds last = value_at(track, curve, s.high);
    struct bounds range = bounds_with(bounds_with(first, last), middle);
    double sag = 0.5 * (first.low + last.low) - middle.low;
    double bulge = middle.high - 0.5 * (first.high + last.high);
    range.low -= 4 * sag > fabs(last.low - first.low) ? 0.5 * sag : 0;
    range.high += 4 * bulge > fabs(last.high - first.high) ? 0.5 * bulge : 0;
    return range;
}

static double time_at(const struct track *track, double s) {
    return track->times[0] + s * (track->times[0] - track->times[1]);
}

static bool may_hold(struct search *search, struct bounds s) {
    struct variation others[MAX_OTHERS];
    for (int i = 0; i < input_count(search->model); i++) {
        struct bounds range = range_over(search->track, &search->inputs[i], s);
        model_inputs(search->model, others)[i] = (struct variation){range, range.high - range.low};
    }
    struct box box = box_at(0, 0, 0);
    box_move(&box, VARIABLE_T, time_at(search->track, s.low), time_at(search->track, s.high));
    struct singularities ignored[2] = {{INFINITY, false}, {INFINITY, false}};
    search->enclosures++;
    return !(program_enclose(search->condition, &box, others, ignored).high <= 0);
}

// Enclosures are far too wide where series cancel, as in a balance. Single times have no such
// excess.
static double first_sampled_doubt(struct search *search, double from) {
    enum { SAMPLES = 32 };
    for (int i = SAMPLES - 1; i >= 0; i--) {
        double s = from * i / SAMPLES;
        if (may_hold(search, (struct bounds){s, s}))
            return time_at(search->track, from * (i + 1) / SAMPLES);
    }
    return INFINITY;
}

double track_first_doubt(const struct track *track, const struct system *system, int event,
                         bool has_margin) {
    struct search search = {track, system->model, .condition = condition_of(system, event)};
    for (int i = 0; i < input_count(system->model); i++) {
        search.inputs[i] = interpolate(track, i);
        search.inputs[i].uncertain *= has_margin;
    }
    double width = 1;
    for (double from = -1; from < 0;) {
        if (!may_hold(&search, (struct bounds){from, from + width})) {
            from += width;
            width *= fmod(from, 2 * width) == 0 ? 2 : 1; // Both halves of a longer piece are done.
        } else if (search.enclosures > MOST_ENCLOSURES) {
            return first_sampled_doubt(&search, from);
        } else if (width > ldexp(1, -LEVELS)) {
            width /= 2;
        } else {
            return time_at(track, from);
        }
    }
    return INFINITY;
}

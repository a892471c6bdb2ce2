#include "driver/harmonic.h"

#include <complex.h>
#include <string.h>

#include "backend/cpu/sinusoid.h"
#include "driver/alone.h"

// The series is summed to this part of the tolerance, since a wave that has crossed the body may be
// far smaller than it began.
static const double SERIES_PART = 1e-3;

enum { MOST_TERMS = 100 };

// What rounding may leave of a forcing's mean, or of one of its two phases, beside its amplitude.
static const double LEFT_BY_ROUNDING = 1e-11;

struct harmonic {
    struct cycle_search *search;
    const struct system *system;
    const struct linearisation *linear;
    double *mean, *waves[2]; // The state is mean + waves[COSINE] cos + waves[SINE] sin.
    double *spare[HARMONIC_VECTORS - 3];
    double scales[MAX_UNKNOWNS]; // Each unknown's amplitude.
};

static double *cleared(const struct harmonic *self, double *vector) {
    size_t size = (size_t)checkpoint_layout(self->system->op, self->system->mesh.points).size;
    return memset(vector, 0, size * sizeof *vector);
}

static double *multiple(const struct harmonic *self, double *vector, double factor,
                        const double *of) {
    add_change(self->system, cleared(self, vector), factor, of);
    return vector;
}

static double time_at(const struct harmonic *self, double quarters) {
    return self->search->control.start + 0.25 * quarters * search_period(self->search);
}

static double *forced(const struct harmonic *self, double *vector, double quarters) {
    self->linear->step(self->linear->solver, vector, time_at(self, quarters));
    return vector;
}

static void widen_scales(struct harmonic *self, const double *vector) {
    for (int n = 0; n < unknown_count(self->system->op); n++) {
        struct bounds range = range_in(self->system, vector, n);
        self->scales[n] = fmax(self->scales[n], fmax(-range.low, range.high));
    }
}

// Takes Chebyshev's recurrence in 2 S - 1 one term on. The new term replaces the older of the two.
static void next_term(const struct harmonic *self, double *older, const double *newer, double *room,
                      double factor) {
    const struct checkpoint_layout layout =
        checkpoint_layout(self->system->op, self->system->mesh.points);
    memcpy(room, newer, (size_t)layout.events * sizeof *room);
    self->linear->resolve(self->linear->solver, room);
    for (int64_t i = 0; i < layout.events; i++)
        older[i] = factor * (2 * room[i] - newer[i]) - older[i];
}

// Adds the amplitude for the forcing `phase` times a real g, which it overwrites.
static bool add_series(struct harmonic *self, double *g, double complex phase) {
    const double complex RATIO = I * (1 - M_SQRT2);
    double *terms[] = {g, cleared(self, self->spare[2])};
    double complex factor = M_SQRT2 * (1 - I) * phase;
    double allowed = fmax(SERIES_PART * self->search->control.tolerance, DBL_EPSILON);
    for (int k = 0; k < MOST_TERMS; k++, factor *= RATIO) {
        double *term = terms[k % 2];
        if (k > 0)
            next_term(self, term, terms[!(k % 2)], self->spare[3], k > 1 ? 2 : 1);
        add_change(self->system, self->waves[COSINE], creal(factor) / (1 + (k == 0)), term);
        add_change(self->system, self->waves[SINE], -cimag(factor) / (1 + (k == 0)), term);
        if (k == 3)
            widen_scales(self, term);
        if (k > 3 && cabs(factor) <= allowed &&
            cabs(factor) * change_size(self->system, term, self->scales) <= allowed)
            return true;
    }
    return false;
}

// It leaves the mean part of the step from 0 in `mean`.
static bool find_waves(struct harmonic *self) {
    double *of_cosine = forced(self, cleared(self, self->spare[0]), 0);
    double *of_sine = forced(self, cleared(self, self->spare[1]), 1);
    double *opposite = forced(self, cleared(self, self->spare[2]), 2);
    add_change(self->system, multiple(self, self->mean, 0.5, of_cosine), 0.5, opposite);
    add_change(self->system, of_cosine, -1, opposite);
    add_change(self->system, of_sine, -1, opposite);
    add_change(self->system, of_sine, -0.5, of_cosine);
    widen_scales(self, of_cosine);
    widen_scales(self, of_sine);
    bool has_cosine = change_size(self->system, of_cosine, self->scales) > LEFT_BY_ROUNDING;
    bool has_sine = change_size(self->system, of_sine, self->scales) > LEFT_BY_ROUNDING;
    cleared(self, self->waves[COSINE]);
    cleared(self, self->waves[SINE]);
    return (!has_cosine || add_series(self, of_cosine, 0.5)) &&
           (!has_sine || add_series(self, of_sine, -I));
}

// Pivots show all growth of one field. Several unknowns may also grow as they oscillate. 2 S - 1 is
// a step of the trapezoidal rule, which damps nothing by itself, so an uneven change shows that.
static bool may_oscillate(struct harmonic *self) {
    enum { STEPS = 96, EARLY_STEPS = STEPS / 3, LARGEST_GROWTH = 3 };
    const struct system *system = self->system;
    double *changes[] = {cleared(self, self->spare[0]), self->spare[1]};
    double scales[MAX_UNKNOWNS] = {0};
    for (int n = 0; n < unknown_count(system->op); n++)
        for (int64_t i = entries_of(system, n).first; i < entries_of(system, n).end; i++)
            changes[0][i] = (self->scales[n] > 0 ? self->scales[n] : 1) * (2 + sin((double)i));
    self->linear->resolve(self->linear->solver, changes[0]);
    for (int k = 1; k <= STEPS; k++) {
        next_term(self, cleared(self, changes[k % 2]), changes[!(k % 2)], self->spare[3], 1);
        for (int n = 0; k <= EARLY_STEPS && n < unknown_count(system->op); n++) {
            struct bounds range = range_in(system, changes[k % 2], n);
            scales[n] = fmax(scales[n], fmax(-range.low, range.high));
        }
    }
    return !(change_size(system, changes[STEPS % 2], scales) <= LARGEST_GROWTH);
}

// What is left of a change for ever, by the resolvent for the lasting weight. With states that has
// only a few digits, so then it is refined.
static double *lasting_part(struct harmonic *self, const double *change, double *part) {
    enum { REFINEMENTS = 4 };
    cleared(self, part);
    for (int n = 0; n < (self->system->op->state_count > 0 ? REFINEMENTS : 1); n++) {
        double *rest = multiple(self, self->spare[3], 1, change);
        add_change(self->system, rest, -1, part);
        self->linear->resolve(self->linear->solver, rest);
        self->linear->resolve(self->linear->solver, rest);
        add_change(self->system, part, 1, rest);
    }
    return part;
}

// `mean` has the step g from 0 with the mean forcing, for the weight h. That step with the lasting
// weight H is g + (H / h - 1) S g, and adding S times it leaves only second order of what has yet
// to decay. What lasts of g is a drift, or else rounding. The totals come from the start.
static bool find_mean(struct harmonic *self) {
    struct cycle_search *search = self->search;
    const struct system *system = self->system;
    const struct linearisation *linear = self->linear;
    double scales[MAX_UNKNOWNS];
    if (!linear->factor(linear->solver, search->member.vector, search->lasting))
        return false;
    const double *drift = lasting_part(self, self->mean, self->spare[0]);
    add_change(system, self->mean, -1, drift);
    for (int n = 0; n < 2; n++) {
        double *later = multiple(self, self->spare[1], 1, self->mean);
        linear->resolve(linear->solver, later);
        add_change(system, self->mean, n == 0 ? search->lasting * system_frequency(system) - 1 : 1,
                   later);
    }
    double *rest = multiple(self, self->spare[1], 1, search->member.vector);
    add_change(system, rest, -1, self->waves[COSINE]);
    add_change(system, rest, -1, self->mean);
    add_change(system, self->mean, 1, lasting_part(self, rest, self->spare[2]));
    for (int n = 0; n < unknown_count(system->op); n++) {
        struct bounds range = range_in(system, self->mean, n);
        scales[n] = self->scales[n] + fmin(range.high - range.low, fmax(-range.low, range.high));
    }
    return change_size(system, drift, scales) <= LEFT_BY_ROUNDING;
}

// A backward Euler step that ends on the state has its inflows.
static void find_inflows(struct harmonic *self) {
    const struct system *system = self->system;
    const struct end_totals *ends[3];
    for (int quarters = 0; quarters < 3; quarters++) {
        double *before = multiple(self, self->spare[quarters], 1, self->mean);
        add_change(system, before, quarters < 2 ? 1 : -1, self->waves[COSINE]);
        add_change(system, before, quarters > 0 ? 1 : -1, self->waves[SINE]);
        ends[quarters] = ends_in(system, forced(self, before, quarters));
    }
    for (int end = 0; end < 2 * system->op->field_count; end++) {
        double mean = 0.5 * (ends[0][end].uptake + ends[2][end].uptake);
        ends_in(system, self->waves[COSINE])[end] =
            (struct end_totals){ends[0][end].uptake - mean, .storing = mean};
        ends_in(system, self->waves[SINE])[end].uptake = ends[1][end].uptake - mean;
    }
}

// A polynomial through five points of a step of 2 h in phase errs by about h^5 / 1600.
static double count_steps(double tolerance) {
    enum { FEWEST_STEPS = 8 };
    return fmax(FEWEST_STEPS, ceil(M_PI / pow(1600 * tolerance, 0.2)));
}

static void adopt(struct harmonic *self) {
    struct cycle_search *search = self->search;
    const struct system *system = self->system;
    const struct checkpoint_layout layout = checkpoint_layout(system->op, system->mesh.points);
    double *vector = search->member.vector;
    add_change(system, self->mean, 1, self->waves[COSINE]);
    memcpy(vector, self->mean, (size_t)layout.controller * sizeof *vector);
    copy_doubles(vector + layout.states, self->mean + layout.states, system->op->state_count);
    rewind_to_start(search, vector, self->scales);
    for (int n = 0; n < unknown_count(system->op); n++) {
        histories_in(system, vector)[n].low -= self->scales[n];
        histories_in(system, vector)[n].high += self->scales[n];
    }
    for (enum wave wave = COSINE; wave <= SINE; wave++)
        memcpy(sinusoid_part(system, vector, wave), self->waves[wave],
               (size_t)layout.size * sizeof *vector);
    *sinusoid_steps(system, vector) = count_steps(search->control.tolerance);
}

bool harmonic_find(struct cycle_search *search) {
    const struct linearisation *linear = search->linear;
    struct harmonic self = {search, search->system, linear, .mean = search->room};
    for (int i = 1; i < HARMONIC_VECTORS; i++)
        *(i < 3 ? &self.waves[i - 1] : &self.spare[i - 3]) = search->room + i * search->size;
    double weight = 1 / system_frequency(search->system);
    linear->factor(linear->solver, search->member.vector, weight);
    if (!find_waves(&self) || (unknown_count(search->system->op) > 1 && may_oscillate(&self)) ||
        !find_mean(&self))
        return false;
    linear->factor(linear->solver, search->member.vector, weight);
    find_inflows(&self);
    adopt(&self);
    return true;
}

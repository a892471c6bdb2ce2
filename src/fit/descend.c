#include "fit/descend.h"

#include <cminpack.h>
#include <string.h>

#include "base/machine.h"
#include "base/text.h"
#include "fit/statistics.h"

// It is at the minimum if a Gauss-Newton step is shorter than this part of the standard errors.
static const double EXACT_STEP = 1e-3, NOISY_STEP = 1e-2, ROUGH_STEP = 0.3;

// Within this part of the standard errors, a step that does not lower chi-square has met its noise.
static const double NEAR_STEP = 0.1;

// Goals have no errors, so this part of their size stands in for one.
static const double GOAL_ERROR = 1e-5;

// A step below this part of the finite-difference step is lost in the noise of the Jacobian.
static const double SHORTEST_STEP = 1e-4;

static const double REPORT_SECONDS = 0.25;

// What the function that MINPACK calls returns to it.
enum { GO_ON = 0, LEAVE = -1 };

struct descender {
    struct jacobian *jacobian;
    struct position *best;
    struct descent_log *log;
    int last_iteration;
    double *candidate; // The predictions at the point that is being tried.

    // MINPACK's unknowns are the steps of the free coordinates from the origin.
    struct point origin;
    bool is_free[MAX_FITTED];
    double best_steps[MAX_FITTED];
    bool has_hit_bound;
    int failures; // Points at which the solver has failed since the last Jacobian.
    struct normal normal;
    double distance; // See distance_left().
    bool is_done;
};

bool descend_is_available(void) {
    return true;
}

static bool is_on_bound(const struct fitted *parameter, double value) {
    return value <= parameter->low || value >= parameter->high;
}

static void weigh(const struct measurements *data, const double *values, double *residuals) {
    for (int64_t i = 0; i < data->count; i++)
        residuals[i] = data->weights[i] * (values[i] - data->measured[i]);
}

// A point at which the solver fails looks far worse than the best, so the next step is shorter.
static int try_point(struct descender *self, const double *steps, double *residuals) {
    const struct jacobian *jacobian = self->jacobian;
    const struct measurements *data = jacobian->predictor->data;
    struct point point = self->origin;
    double length = 0;
    int free_count = 0;
    for (int j = 0; j < jacobian->count; j++) {
        if (!self->is_free[j])
            continue;
        double step = steps[free_count];
        length = fmax(length,
                      fabs(step - self->best_steps[free_count++]) / jacobian->coordinates[j].step);
        point.values[j] = coordinate_move(&jacobian->coordinates[j], point.values[j], step);
    }
    if (length == 0) {
        weigh(data, self->best->values, residuals);
        return GO_ON;
    }
    if (!(length > SHORTEST_STEP) || !predict(jacobian->predictor, &point, 1, self->candidate))
        return LEAVE;
    double chi_square = measurements_chi_square(data, self->candidate);
    weigh(data, self->candidate, residuals);
    for (int64_t i = 0; !isfinite(chi_square) && i < data->count; i++)
        residuals[i] = 100 * sqrt(self->best->chi_square);
    self->failures += !isfinite(chi_square);
    if (!(chi_square < self->best->chi_square))
        return self->distance < NEAR_STEP && isfinite(chi_square) ? LEAVE : GO_ON;

    memcpy(self->best->values, self->candidate, (size_t)data->count * sizeof(double));
    memcpy(self->best_steps, steps, (size_t)free_count * sizeof *steps);
    self->best->chi_square = chi_square;
    self->best->point = point;
    for (int j = 0; j < jacobian->count; j++)
        if (self->is_free[j] && is_on_bound(jacobian->coordinates[j].parameter, point.values[j])) {
            self->is_free[j] = false;
            self->has_hit_bound = true;
        }
    return self->has_hit_bound ? LEAVE : GO_ON;
}

static void report_iteration(const struct descender *self) {
    struct descent_log *log = self->log;
    const struct predictor *predictor = self->jacobian->predictor;
    if (log->iterations++ > 0 && clock_seconds() < log->last_report + REPORT_SECONDS)
        return;
    log->last_report = clock_seconds();
    struct text_buffer line = {0};
    text_add(&line, "iteration %d: chi-square %.6g", log->iterations, self->best->chi_square);
    for (int j = 0; j < predictor->data->definition->named_count; j++)
        text_add(&line, "%s %s = %.6g", j ? "," : " at",
                 self->jacobian->coordinates[j].parameter->name, self->best->point.values[j]);
    tell(&predictor->environment->messenger, DIFF1D_NEWS, "%s", line.text);
}

// The length of the Gauss-Newton step of the free coordinates, in standard errors.
static double distance_left(struct descender *self, double *gradient) {
    const struct measurements *data = self->jacobian->predictor->data;
    double step[MAX_FITTED];
    normal_solve(&self->normal, self->jacobian, self->is_free);
    normal_gradient(self->jacobian, self->best->values, data->measured, gradient);
    double fall = normal_step(&self->normal, gradient, step);
    double variance = fit_has_goals(data->definition)
                          ? GOAL_ERROR * GOAL_ERROR
                          : (self->best->chi_square + DBL_MIN) /
                                (double)max64(1, data->count - self->jacobian->count);
    return self->distance = sqrt(fmax(0, fall) / variance);
}

static double least_distance(const struct predictor *predictor) {
    if (predictor->is_rough)
        return ROUGH_STEP;
    return predictor_is_exact(predictor) ? EXACT_STEP : NOISY_STEP;
}

static int linearise(struct descender *self, double *matrix, int pitch) {
    struct jacobian *jacobian = self->jacobian;
    double gradient[MAX_FITTED];
    if (self->log->iterations >= self->last_iteration)
        return LEAVE;
    report_iteration(self);
    if (!jacobian_find(jacobian, self->best))
        return LEAVE;
    self->failures = 0;
    self->is_done = distance_left(self, gradient) < least_distance(jacobian->predictor);
    for (int j = 0; j < jacobian->count; j++) {
        if (!self->is_free[j])
            continue;
        for (int64_t i = 0; i < jacobian->predictor->data->count; i++)
            matrix[i] = jacobian->predictor->data->weights[i] * jacobian_column(jacobian, j)[i];
        matrix += pitch;
    }
    return self->is_done ? LEAVE : GO_ON;
}

// NOLINTNEXTLINE(bugprone-easily-swappable-parameters): MINPACK fixes them.
static int serve(void *context, int rows, int count, const double *steps, double *residuals,
                 double *matrix, int pitch, int request) {
    (void)rows, (void)count;
    return request == 2 ? linearise(context, matrix, pitch) : try_point(context, steps, residuals);
}

// The trust region is a ball of the coordinates, at first of radius 1. A curve counts as one.
// `room` is for a Jacobian and two vectors.
static void run_minpack(struct descender *self, double *room) {
    enum { GIVEN_SCALES = 2, MOST_EVALUATIONS = 10000 };
    int rows = (int)self->jacobian->predictor->data->count;
    int named = self->jacobian->predictor->data->definition->named_count;
    int count = 0;
    double steps[MAX_FITTED] = {0};
    double scales[MAX_FITTED];
    double work[4][MAX_FITTED];
    int pivots[MAX_FITTED];
    int calls[2];
    for (int j = 0; j < self->jacobian->count; j++)
        if (self->is_free[j])
            scales[count++] = j < named ? 1 : 1 / sqrt(self->jacobian->count - named);
    self->origin = self->best->point;
    self->has_hit_bound = false;
    self->is_done = count == 0;
    memset(self->best_steps, 0, sizeof self->best_steps);
    if (count > 0)
        lmder(serve, self, rows, count, steps, room, room + 2 * (size_t)rows, rows, 1e-13, 0, 0,
              MOST_EVALUATIONS, scales, GIVEN_SCALES, 1, 0, &calls[0], &calls[1], pivots, work[0],
              work[1], work[2], work[3], room + rows);
}

// Frees each parameter whose gradient leads away from its bound. Returns whether there was one.
static bool release(struct descender *self, const double *gradient) {
    bool has_released = false;
    for (int j = 0; j < self->jacobian->count; j++) {
        const struct coordinate *coordinate = &self->jacobian->coordinates[j];
        double value = self->best->point.values[j];
        bool leaves =
            gradient[j] != 0 &&
            coordinate_move(coordinate, value, copysign(coordinate->step, gradient[j])) != value;
        has_released |= leaves && !self->is_free[j];
        self->is_free[j] |= leaves;
    }
    return has_released;
}

static enum ending judge(const struct descender *self, double distance) {
    const struct jacobian *jacobian = self->jacobian;
    bool has_effect = self->best->chi_square == 0;
    bool meets_failure = self->failures > 0;
    for (int j = 0; j < jacobian->count; j++) {
        for (int64_t i = 0; !has_effect && i < jacobian->predictor->data->count; i++)
            has_effect = jacobian_column(jacobian, j)[i] != 0;
        meets_failure |= jacobian->is_one_sided[j];
    }
    if (!has_effect)
        return FLAT;
    if (self->is_done)
        return AT_MINIMUM;
    if (self->log->iterations >= self->last_iteration)
        return OUT_OF_ITERATIONS;
    return meets_failure && distance > 1 ? BLOCKED : AT_NOISE;
}

bool descend(struct jacobian *jacobian, struct position *position, int most_iterations,
             struct descent_log *log) {
    struct arena *arena = jacobian->predictor->arena;
    size_t rows = (size_t)jacobian->predictor->data->count;
    double *room = arena_array(arena, rows * (size_t)(jacobian->count + 3), sizeof *room);
    struct descender self = {jacobian, position, log, log->iterations + most_iterations,
                             .candidate = room};
    for (int j = 0; j < jacobian->count; j++)
        self.is_free[j] =
            !is_on_bound(jacobian->coordinates[j].parameter, position->point.values[j]);
    normal_open(&self.normal, jacobian->count, arena);
    log->ending = INTERRUPTED;
    double released_at = INFINITY; // A release that has gained nothing is not tried again.
    while (!failed(arena->error)) {
        run_minpack(&self, room + rows);
        if (self.has_hit_bound)
            continue;
        if (failed(arena->error) || !jacobian_find(jacobian, position))
            break;
        double gradient[MAX_FITTED];
        double distance = distance_left(&self, gradient);
        log->ending = judge(&self, distance);
        if (log->ending == OUT_OF_ITERATIONS || !(position->chi_square < released_at) ||
            !release(&self, gradient))
            break;
        released_at = position->chi_square;
    }
    arena_release(arena, self.normal.inverse);
    arena_release(arena, room);
    log->ending = failed(arena->error) ? INTERRUPTED : log->ending;
    return !failed(arena->error);
}

#include "accuracy/adapt.h"

#include <stdio.h>
#include <stdlib.h>

#include "accuracy/measure.h"
#include "accuracy/scales.h"
#include "accuracy/tracking.h"
#include "methods/implicit.h"

// A level must be within this part of the tolerance, since its estimate may be a little low.
static const double MARGIN = 0.8;

// The next level aims at this part of the tolerance.
static const double AIM = 0.5;

// A reference may be wrong by this part of the run's error.
static const double REFERENCE_PART = 0.3;

// The steps' first tolerance, as a part of the error that the grid is expected to have. Their
// errors add up to a few times their tolerance.
static const double STEP_PART = 0.05;
// A thrifty request lets each step of elements err by this part, which takes half as many.
static const double THRIFTY_STEP_PART = 0.4;
static const double GRADED_ERROR = 2e-3; // What a graded grid of degree 1 is expected to have.
// A step's error at a front is one of the front's place, and so is the grid's. The first is far
// below the second even at this tolerance.
static const double FRONT_STEPS = 1e-3;
static const double TIGHTEST_STEPS = 1e-13;

// Elements may use this part of the last limit before degree 1 is tried.
static const double ELEMENTS_SHARE = 0.4;

// With more discontinuities or kinks in t than this, jumps are faster than implicit steps, which
// start afresh at each.
enum { FEW_BREAKPOINTS = 100 };

struct level {
    int64_t parts; // Into which each graded cell is cut.
    double step_tolerance;
    double steps, cost;
    bool is_exact;
    struct record solutions[MOST_PICKED];
    double *errors; // For each quantity of each problem in turn.
};

struct refiner {
    struct adaptation *adaptation;
    struct grid_request *request;
    const struct model *model;
    struct layer_grid *graded;
    struct level coarse, fine;
    double *differences, *earlier; // Between those two, and between the two before.
    double earlier_ratio;          // Of the parts of the two before; 0 if there were none.
    double cost_power;             // With which the cost has grown with the parts.
    double order;
    bool may_give_up; // Degree 1 can be tried instead.
};

static size_t all_quantities(const struct refiner *refiner) {
    return (size_t)refiner->request->count * (size_t)quantity_total(refiner->model);
}

static void free_level(const struct refiner *refiner, struct level *level) {
    for (int i = 0; i < refiner->request->count; i++)
        record_free(&level->solutions[i]);
    level->parts = 0;
}

// Returns whether the grid is within the limits on its size.
static bool cut_cells(const struct refiner *refiner, int64_t parts) {
    int degree = refiner->request->degree;
    int64_t intervals = 0;
    for (int i = 0; i < refiner->model->layer_count; i++) {
        refiner->adaptation->grids[i] = refiner->graded[i];
        if (request_covers(refiner->request, i))
            intervals += refiner->adaptation->grids[i].intervals *= parts;
    }
    if (degree > 1)
        return intervals <= refiner->graded->per_element * MAX_ELEMENTS;
    return intervals <= MOST_CHOSEN_POINTS - MAX_LAYERS || refiner->adaptation->own_ratio > 0;
}

// With one digit, since the resolved config shows it.
static double round_tolerance(double tolerance) {
    char text[32];
    snprintf(text, sizeof text, "%.0e", fmax(tolerance, TIGHTEST_STEPS));
    return strtod(text, NULL);
}

static bool solve_level(const struct refiner *refiner, struct level *level) {
    struct grid_request *request = refiner->request;
    cut_cells(refiner, level->parts);
    request->comparison = (struct comparison_run){
        refiner->adaptation->grids, chosen_steps(level->step_tolerance),
        .averages_start = request->replaces_given, .limit = request->last_limit};
    bool solved = request_solve(request, level->solutions);
    level->steps = request->comparison.steps;
    level->cost = request->comparison.cost;
    level->is_exact = request->comparison.is_exact;
    return solved;
}

static bool compare_levels(const struct refiner *refiner, const struct level *level,
                           const struct level *reference, double *differences) {
    const struct grid_request *request = refiner->request;
    for (int i = 0; i < request->count; i++) {
        double *own = differences + (ptrdiff_t)i * quantity_total(refiner->model);
        if (!measure_errors(&request->problems[i], &level->solutions[i], &reference->solutions[i],
                            NULL, own))
            return false;
        // An extreme is one value of its field, which counts already. A run is judged by it too.
        for (int n = 0; !refiner->adaptation->run && n < 2 * refiner->model->field_count; n++) {
            int series = field_series(refiner->model, n / 2, SERIES_MIN + n % 2);
            own[series] *= quantity_is_named(&request->problems[i], series);
        }
    }
    return true;
}

static size_t largest_of(const struct refiner *refiner, const double *errors) {
    size_t worst = (size_t)refiner->model->series_count;
    for (size_t i = 0; i < all_quantities(refiner); i++)
        worst = errors[i] > (1 + 1e-6) * errors[worst] ? i : worst;
    return worst;
}

static double level_error(const struct refiner *refiner, const struct level *level) {
    return level->errors[largest_of(refiner, level->errors)];
}

// The order with which the largest difference has fallen, within the bounds that are safe to
// extrapolate with. Before it is known, degree 1 counts as first order, as at a front, and elements
// as second order, as at a corner.
static double observed_order(const struct refiner *refiner) {
    static const double LEAST_ORDER = 0.5;
    bool has_elements = refiner->request->degree > 1;
    double most = has_elements ? 3 : 2;
    if (refiner->earlier_ratio == 0)
        return most - 1;
    double ratio = (double)refiner->fine.parts / (double)refiner->coarse.parts;
    double fall = refiner->earlier[largest_of(refiner, refiner->earlier)] /
                  refiner->differences[largest_of(refiner, refiner->differences)];
    double order = most;
    while (order > LEAST_ORDER &&
           fall < 0.9 * (pow(refiner->earlier_ratio, order) - 1) / (1 - pow(ratio, -order)))
        order -= 0.25;
    return order;
}

// Richardson's extrapolation: the error falls by the ratio of the parts, to the power of the order.
static bool estimate_errors(struct refiner *refiner) {
    if (!compare_levels(refiner, &refiner->coarse, &refiner->fine, refiner->differences))
        return false;
    refiner->order = observed_order(refiner);
    double fall = pow((double)refiner->fine.parts / (double)refiner->coarse.parts, refiner->order);
    for (size_t i = 0; i < all_quantities(refiner); i++) {
        refiner->fine.errors[i] = refiner->differences[i] / (fall - 1);
        refiner->coarse.errors[i] = refiner->fine.errors[i] * fall;
    }
    return true;
}

// What a level's error must be below.
static double wanted_error(const struct refiner *refiner, const struct level *level) {
    const struct adaptation *adaptation = refiner->adaptation;
    if (!adaptation->run)
        return MARGIN * refiner->request->tolerance;
    measure_errors(refiner->request->problems, adaptation->run, level->solutions, NULL,
                   adaptation->errors);
    double error = measure_worst(refiner->model, adaptation->errors).error;
    return fmax(adaptation->finest_tolerance, REFERENCE_PART * fmin(error, WARNED_ERROR));
}

// A second comparison, which changes only the steps, tells their part of the coarse level's error.
// That level then gets the fine one's steps. Returns the part, or NaN if it cannot be solved.
static double separate_steps(struct refiner *refiner) {
    struct level twin = {refiner->coarse.parts, refiner->fine.step_tolerance,
                         .errors = refiner->coarse.errors};
    if (!solve_level(refiner, &twin) ||
        !compare_levels(refiner, &refiner->coarse, &twin, refiner->earlier)) {
        free_level(refiner, &twin);
        return NAN;
    }
    double error = refiner->earlier[largest_of(refiner, refiner->earlier)];
    free_level(refiner, &refiner->coarse);
    refiner->coarse = twin;
    return error;
}

// The fine level is good enough, but may not need both its elements and its steps. This tries the
// coarse grid with the fine steps, and then the reverse. Errors fall by `fall` between the two.
static struct level *refine_only_one(struct refiner *refiner, double fall, double wanted) {
    double coarse_tolerance = refiner->coarse.step_tolerance;
    double of_steps = separate_steps(refiner) / (fall - 1); // In the fine level.
    double *of_grid = refiner->earlier;
    if (isnan(of_steps) || !compare_levels(refiner, &refiner->coarse, &refiner->fine, of_grid))
        return &refiner->fine;
    double largest = of_grid[largest_of(refiner, of_grid)] / (fall - 1);
    bool keeps_grid = largest * fall + of_steps <= wanted;
    if (!keeps_grid && !(largest + of_steps * fall <= wanted))
        return &refiner->fine;
    struct level *level = keeps_grid ? &refiner->coarse : &refiner->fine;
    double scale = (keeps_grid ? largest * fall + of_steps : largest + of_steps * fall) /
                   level_error(refiner, level);
    for (size_t i = 0; i < all_quantities(refiner); i++)
        level->errors[i] *= scale;
    level->step_tolerance = keeps_grid ? level->step_tolerance : coarse_tolerance;
    return level;
}

// The ratio of the next level's parts to the fine one's. Elements are halved, so that their edges
// stay. With degree 1 it goes as far toward the wanted error as the limit allows.
static double next_ratio(const struct refiner *refiner, double wanted) {
    static const double LEAST = 1.5;
    static const double MOST = 4;
    const struct grid_request *request = refiner->request;
    double limit = level_error(refiner, &refiner->fine) > WARNED_ERROR / 2 ||
                           wanted >= REFERENCE_PART * WARNED_ERROR / 2
                       ? request->last_limit
                       : request->limit;
    double affordable = pow(fmax(0, limit - request->problems->spent) / (1.3 * refiner->fine.cost),
                            1 / refiner->cost_power);
    double needed = pow(level_error(refiner, &refiner->fine) / (AIM / MARGIN * wanted),
                        1 / (refiner->earlier_ratio == 0 ? 2 : refiner->order));
    if (request->degree > 1)
        return affordable >= 2 ? 2 : 0;
    double ratio =
        fmin(affordable, fmax(LEAST, fmin(refiner->earlier_ratio == 0 ? 2 : MOST, needed)));
    return ratio >= LEAST ? ratio : 0;
}

static enum shortfall why_stopped(const struct grid_request *request) {
    return request->comparison.was_too_costly ? SHORT_OF_TIME : SOLVE_FAILED;
}

// Makes the fine level the coarse one, and solves a finer one. If that fails, nothing changes.
static enum shortfall add_level(struct refiner *refiner, struct level next) {
    if (!cut_cells(refiner, next.parts))
        return SHORT_OF_POINTS;
    next.errors = refiner->coarse.errors;
    next.step_tolerance = round_tolerance(next.step_tolerance);
    if (!solve_level(refiner, &next)) {
        free_level(refiner, &next);
        return why_stopped(refiner->request);
    }
    double *oldest = refiner->earlier;
    refiner->earlier = refiner->differences;
    refiner->differences = oldest;
    refiner->earlier_ratio =
        refiner->coarse.parts > 0 ? (double)refiner->fine.parts / (double)refiner->coarse.parts : 0;
    refiner->cost_power = fmax(1, log(next.cost / refiner->fine.cost) /
                                      log((double)next.parts / (double)refiner->fine.parts));
    free_level(refiner, &refiner->coarse);
    refiner->coarse = refiner->fine;
    refiner->fine = next;
    return estimate_errors(refiner) ? NO_SHORTFALL : SOLVE_FAILED;
}

// Returns the level to use. Its steps shrink at least as fast as the grid's error does, so that the
// difference between two levels has the errors of both.
static struct level *refine(struct refiner *refiner) {
    struct adaptation *adaptation = refiner->adaptation;
    struct grid_request *request = refiner->request;
    bool has_elements = request->degree > 1;
    double ratio = 2;
    bool is_thrifty = has_elements && request->is_thrifty;
    // Beyond that. A loose tolerance counts only by its 2/3 power.
    double tightening = is_thrifty ? 2 : 1;
    // Two solutions that have nothing in common but the problem confirm each other.
    const struct mesh *own = &request->problems->system.mesh;
    if (adaptation->run && adaptation->own_ratio == 0 &&
        (own->degree != request->degree || own->layers->positions.count == 0) &&
        request->problems->spent + 3 * refiner->fine.cost > request->limit &&
        wanted_error(refiner, &refiner->fine) < REFERENCE_PART * WARNED_ERROR / 4)
        return &refiner->fine;
    for (int levels = 2;; levels++) {
        int64_t parts = (int64_t)ceil((double)refiner->fine.parts * ratio - 0.1);
        double fall = pow((double)parts / (double)refiner->fine.parts, refiner->order);
        adaptation->shortfall = add_level(
            refiner, (struct level){parts, .step_tolerance =
                                               refiner->fine.step_tolerance / (fall * tightening)});
        if (adaptation->shortfall != NO_SHORTFALL)
            return &refiner->fine;
        double wanted = wanted_error(refiner, &refiner->fine);
        if (!adaptation->run && level_error(refiner, &refiner->coarse) <= wanted)
            return &refiner->coarse;
        if (level_error(refiner, &refiner->fine) <= wanted)
            return is_thrifty && !adaptation->run && !refiner->fine.is_exact
                       ? refine_only_one(refiner, fall, wanted)
                       : &refiner->fine;

        // Elements that do not converge have met a front, or rounding that degree 1 is free of.
        if (has_elements && refiner->may_give_up && levels > 2 && refiner->order < 1 &&
            level_error(refiner, &refiner->fine) > WARNED_ERROR) {
            adaptation->shortfall = SHORT_OF_POINTS;
            return &refiner->fine;
        }
        tightening = 1;
        if (levels == 2 && !refiner->fine.is_exact && next_ratio(refiner, wanted) > 0) {
            // The next level is to leave the steps a part of the error that it aims at.
            double fine_steps = separate_steps(refiner) / (fall - 1);
            double goal = fmax(wanted, level_error(refiner, &refiner->fine) / fall / fall) / 3;
            tightening = fmin(1e4, fmax(1, fine_steps / fall / goal));
        }
        ratio = next_ratio(refiner, wanted);
        adaptation->shortfall = ratio > 0 ? NO_SHORTFALL : SHORT_OF_TIME;
        if (ratio == 0)
            return &refiner->fine;
    }
}

// The largest second difference within any element. An immobile field may jump at an element's last
// point, which the next one has stored.
static double bend_in_elements(const struct record *record, const double *u, struct span points,
                               bool may_jump) {
    double largest = 0;
    for (int64_t first = points.first; first + record->degree < points.end; first += record->degree)
        for (int64_t at = first + 1; at < first + record->degree - may_jump; at++)
            largest = greater(largest, fabs(u[at - 1] - 2 * u[at] + u[at + 1]));
    return largest;
}

static double largest_bend(const struct problem *problem, const struct record *record) {
    double largest = 0;
    for (int f = 0; f < record->model->field_count; f++) {
        if (!record->has[record->model->series_count + f])
            continue;
        struct bounds range = record_range(record, f);
        double scale = fmax(range.high - range.low, 1e-9 * fmax(-range.low, range.high)) + DBL_MIN;
        for (int64_t row = problem->starts_discontinuous; row < record->rows; row++)
            for (int i = 0;
                 (row == 0 || problem->rows[row].counts_flux) && i < record->model->layer_count;
                 i++)
                largest = fmax(largest, bend_in_elements(record, record_field(record, row, f),
                                                         record->layers[i],
                                                         !record->model->fields[f].is_mobile) /
                                            scale);
    }
    return largest;
}

// Takes a level as the result.
static void adopt(struct refiner *refiner, struct level *level) {
    struct adaptation *adaptation = refiner->adaptation;
    int quantities = quantity_total(refiner->model);
    size_t worst = largest_of(refiner, level->errors);
    cut_cells(refiner, level->parts);
    adaptation->step_tolerance = level->step_tolerance;
    adaptation->steps = level->is_exact ? 0 : level->steps;
    adaptation->estimate = (struct estimate){refiner->coarse.parts > 0 ? level->errors[worst] : NAN,
                                             (int)worst % quantities, CAUSE_GRID};
    adaptation->worst_problem = (int)worst / quantities;
    adaptation->order = refiner->order;
    adaptation->errors = level->errors;
    adaptation->bend = 0;
    for (int i = 0; refiner->request->degree > 1 && !adaptation->run && i < refiner->request->count;
         i++)
        adaptation->bend = fmax(adaptation->bend,
                                largest_bend(&refiner->request->problems[i], &level->solutions[i]));
    adaptation->solution = level->solutions[0];
    level->solutions[0] = (struct record){.rows = 0};
}

static enum grading_outcome take_own_grid(struct refiner *refiner) {
    const struct layer_grid *grids =
        rescaled_grids(refiner->request->problems, refiner->adaptation->own_ratio);
    for (int i = 0; grids && i < refiner->model->layer_count; i++)
        refiner->graded[i] = grids[i];
    return grids && solve_level(refiner, &refiner->fine) ? GRADED : NOT_SOLVED;
}

static double first_step_tolerance(const struct adaptation *adaptation) {
    const struct grid_request *request = &adaptation->request;
    if (request->degree > 1 && request->is_thrifty)
        return implicit_tolerance_for(THRIFTY_STEP_PART * request->tolerance);
    if (request->degree == 1 && request->problems->has_front)
        return FRONT_STEPS;
    return STEP_PART * (request->degree > 1 || adaptation->own_ratio > 0
                            ? request->tolerance
                            : fmax(GRADED_ERROR, request->tolerance));
}

// With the request's degree. Returns false if degree 1 should be tried instead.
static bool adapt_in_degree(struct adaptation *adaptation, bool may_give_up) {
    // With no level to go by, so many parts are a guess that usually comes near 1e-4.
    enum { GUESSED_PARTS = 8 };
    struct grid_request *request = &adaptation->request;
    const struct model *model = &request->problems->config.model;
    struct arena *arena = request->arena;
    size_t layers = (size_t)model->layer_count;
    struct refiner refiner = {adaptation, request,
                              model,      arena_array(arena, layers, sizeof(struct layer_grid)),
                              .order = 2, .may_give_up = may_give_up};
    double **arrays[] = {&refiner.coarse.errors, &refiner.fine.errors, &refiner.differences,
                         &refiner.earlier, &adaptation->errors};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        *arrays[i] = arena_array(arena, all_quantities(&refiner), sizeof(double));
    adaptation->grids = arena_array(arena, layers, sizeof *adaptation->grids);
    adaptation->estimate.error = NAN;
    if (failed(arena->error))
        return true;

    refiner.fine.parts = 1;
    tracking_find_fronts(request->problems, NULL);
    refiner.fine.step_tolerance = adaptation->step_tolerance =
        round_tolerance(first_step_tolerance(adaptation));
    enum grading_outcome outcome =
        adaptation->own_ratio > 0
            ? take_own_grid(&refiner)
            : grading_find(request, chosen_steps(refiner.fine.step_tolerance), may_give_up,
                           refiner.graded, refiner.fine.solutions);
    refiner.fine.steps = request->comparison.steps;
    refiner.fine.cost = request->comparison.cost;
    refiner.fine.is_exact = request->comparison.is_exact;
    if (outcome == GRADED) {
        adopt(&refiner, refine(&refiner));
    } else {
        adaptation->shortfall = why_stopped(request);
        int64_t parts = adaptation->shortfall == SOLVE_FAILED ? GUESSED_PARTS : 1;
        adaptation->step_tolerance = round_tolerance(STEP_PART * request->tolerance);
        while (!cut_cells(&refiner, parts) && parts > 1)
            parts /= 2;
    }
    free_level(&refiner, &refiner.coarse);
    free_level(&refiner, &refiner.fine);
    // Elements that are only short of time will not be overtaken.
    double good_enough =
        request->problems->spent > request->limit ? WARNED_ERROR / 2 : GRADED_ERROR;
    return outcome == GRADED &&
           (adaptation->shortfall == NO_SHORTFALL ||
            (adaptation->shortfall == SHORT_OF_TIME && adaptation->estimate.error < good_enough));
}

static bool suits_elements(struct problem *problem) {
    tracking_find_fronts(problem, NULL);
    return !problem->has_front &&
           !(problem->may_jump && problem->features.breakpoints_in_time > FEW_BREAKPOINTS);
}

bool adapt(struct adaptation *adaptation) {
    struct grid_request *request = &adaptation->request;
    if (adaptation->own_ratio > 0)
        request->degree = request->problems->system.mesh.degree;
    bool is_open = request->degree == 0;
    bool tries_elements = is_open;
    for (int i = 0; tries_elements && i < request->count; i++)
        tries_elements = suits_elements(&request->problems[i]);
    struct adaptation by_elements = *adaptation;
    by_elements.request.degree = USUAL_DEGREE;
    by_elements.request.last_limit -=
        (1 - ELEMENTS_SHARE) * (request->last_limit - request->problems->spent);
    by_elements.estimate.error = NAN;
    bool is_met = tries_elements && adapt_in_degree(&by_elements, true);
    if (!is_met && !failed(request->arena->error)) {
        request->degree = is_open ? 1 : request->degree;
        adapt_in_degree(adaptation, false);
    }
    if (is_met || by_elements.estimate.error < adaptation->estimate.error ||
        (by_elements.solution.rows > 0 && isnan(adaptation->estimate.error) &&
         (adaptation->solution.rows == 0 || !(by_elements.estimate.error > WARNED_ERROR)))) {
        record_free(&adaptation->solution);
        *adaptation = by_elements;
    } else {
        record_free(&by_elements.solution);
    }
    return !failed(request->arena->error);
}

#include "accuracy/refinement.h"

#include "accuracy/measure.h"

// The parts of the tolerance that are aimed at for the grid, and allowed for the steps.
static const double GRID_SHARE = 0.5, STEP_SHARE = 0.2;

// A grid may be so many times finer than the last level's, if the errors fall as they should.
static const double LARGEST_EXTRAPOLATION = 8;

// One problem's results over the refinement levels. The arrays are for each quantity.
struct level_history {
    struct record last;
    double *scales;
    double *differences[2]; // Between the last two levels, and between the two before.
    double *errors, *orders;
};

struct refiner {
    struct refinement *refinement;
    struct grid_request *request;
    const struct model *model;
    struct layer_grid *graded;
    struct level_history histories[MOST_PICKED];
    int64_t parts; // Of the last level that all problems have had; 0 before the first.
    int levels;
};

// Returns the number of points.
static int64_t cut_intervals(const struct refiner *refiner, int64_t parts) {
    int64_t points = 0;
    for (int i = 0; i < refiner->model->layer_count; i++) {
        refiner->refinement->grids[i] = refiner->graded[i];
        if (request_covers(refiner->request, i))
            points += (refiner->refinement->grids[i].intervals *= parts) + 1;
    }
    return points;
}

static bool solve_level(const struct refiner *refiner, struct problem *problem,
                        struct step_options step_options, int stops, struct record *record) {
    struct grid_request *request = refiner->request;
    request->comparison =
        (struct comparison_run){refiner->refinement->grids, step_options, stops,
                                .averages_start = request->replaces_given, .limit = request->limit};
    return comparison_solve(&request->comparison, problem, record);
}

// Richardson extrapolation: the last level's error is the sum of all further differences, taken as
// a geometric series. A single difference gives no ratio, so first order is assumed.
static void extrapolate(const struct refiner *refiner, struct level_history *history) {
    const struct record *last = &history->last;
    for (int i = 0; i < quantity_total(refiner->model); i++) {
        double latest = history->differences[0][i];
        double fall = refiner->levels > 1 && latest > 0 ? history->differences[1][i] / latest : 2;
        // An error that is too small to matter may be noise, and then it has no order.
        bool is_small = latest < 0.1 * refiner->request->tolerance;
        history->orders[i] = is_small ? 2 : log2(fmin(4, fall));
        // Second order gives a ratio of 4. Above 8, assume that the error is changing its sign.
        latest = fall > 8 ? latest * fall / 8 : latest;
        history->errors[i] = latest / (fmin(4, fmax(fall, is_small ? 2 : 1.25)) - 1);
    }
    for (int64_t row = 1; row < last->rows; row++) {
        for (int i = 0; i < 2 * refiner->model->field_count; i++) {
            int series = field_series(refiner->model, i / 2, i % 2);
            if (history->scales[series] > 0)
                history->errors[series] =
                    fmax(history->errors[series],
                         record_miss(last, row, i / 2, i % 2)->most / history->scales[series]);
        }
    }
}

// The steps' error hardly depends on the grid, so the first level shows it. Its tolerance is
// lowered until that error cannot be mistaken for the grid's.
static bool settle_steps(struct refiner *refiner, struct problem *problem,
                         struct level_history *history) {
    struct grid_request *request = refiner->request;
    struct step_options *step_options = &request->step_options;
    for (double allowed = STEP_SHARE * request->tolerance; !request->comparison.is_exact;) {
        struct record finer;
        bool solved =
            solve_level(refiner, problem, halved_steps(problem, *step_options), 2, &finer);
        if (solved)
            measure_scales(problem, &finer, &history->last, history->scales);
        solved = solved &&
                 measure_between(problem, &history->last, &finer, history->scales, history->errors);
        record_free(&finer);
        if (!solved)
            return false;
        double error = history->errors[measure_worst(refiner->model, history->errors)];
        if (error <= allowed || step_options->tolerance <= 1e-13) {
            refiner->refinement->step_error = fmax(refiner->refinement->step_error, error);
            break;
        }
        step_options->tolerance = fmax(
            1e-13, pow(10, floor(log10(step_options->tolerance * fmax(1e-3, allowed / error)))));
        record_free(&history->last);
        if (!solve_level(refiner, problem, *step_options, 1, &history->last))
            return false;
    }
    return true;
}

static bool solve_next_level(struct refiner *refiner, struct problem *problem,
                             struct level_history *history) {
    struct grid_request *request = refiner->request;
    struct step_options step_options = request->step_options;
    bool keeps_solution = refiner->refinement->keeps_solution;
    step_options.dt = keeps_solution || refiner->levels > 0 ? problem->longest_step : 0;
    if (refiner->levels == 0)
        return solve_level(refiner, problem, step_options, 1, &history->last) &&
               (keeps_solution || settle_steps(refiner, problem, history));

    struct record next;
    double *oldest = history->differences[1];
    bool solved = solve_level(refiner, problem, step_options, 1, &next);
    if (solved)
        measure_scales(problem, &next, &next, history->scales);
    if (!solved || !measure_between(problem, &history->last, &next, history->scales, oldest)) {
        record_free(&next);
        return false;
    }
    history->differences[1] = history->differences[0];
    history->differences[0] = oldest;
    record_free(&refiner->refinement->solutions[1]);
    if (keeps_solution)
        refiner->refinement->solutions[1] = history->last;
    else
        record_free(&history->last);
    history->last = next;
    extrapolate(refiner, history);
    return true;
}

// Sets the estimate to what is expected with so many parts. Returns whether every error
// that is not yet small enough falls at second order.
static bool predict(const struct refiner *refiner, int64_t parts) {
    struct refinement *refinement = refiner->refinement;
    bool is_regular = true;
    refinement->estimate = (struct estimate){0, refiner->model->series_count, CAUSE_GRID};
    for (int s = 0; s < refiner->request->count; s++) {
        const struct level_history *history = &refiner->histories[s];
        for (int i = quantity_total(refiner->model) - 1; i >= 0; i--) {
            double order = history->orders[i];
            double error =
                history->errors[i] * pow((double)refiner->parts / (double)parts, fmax(0, order));
            is_regular &=
                order > 1.6 || history->errors[i] <= GRID_SHARE * refiner->request->tolerance;
            if (error > (1 + 1e-6) * refinement->estimate.error) {
                refinement->estimate = (struct estimate){error, i, CAUSE_GRID};
                refinement->order = order;
                refinement->worst_problem = s;
            }
        }
    }
    return is_regular;
}

// Returns the fewest parts that are known to be enough, or 0.
static int64_t find_enough(const struct refiner *refiner) {
    const struct refinement *refinement = refiner->refinement;
    double tolerance = refiner->request->tolerance;
    bool is_regular = predict(refiner, refiner->parts);
    if (refinement->keeps_solution || refiner->levels < 3 || !is_regular)
        return refinement->estimate.error <=
                       (refinement->keeps_solution ? 1 : 1 - STEP_SHARE) * tolerance
                   ? refiner->parts
                   : 0;
    for (int64_t parts = refiner->parts;
         (double)parts <= LARGEST_EXTRAPOLATION * (double)refiner->parts; parts += 1 + parts / 32) {
        predict(refiner, parts);
        if (refinement->estimate.error <= GRID_SHARE * tolerance)
            return cut_intervals(refiner, parts) <= MOST_CHOSEN_POINTS ? parts : 0;
    }
    return 0;
}

static enum shortfall why_stopped(const struct grid_request *request) {
    return request->comparison.was_too_costly ? SHORT_OF_TIME : SOLVE_FAILED;
}

// Returns the parts to use.
static int64_t refine_until_enough(struct refiner *refiner) {
    struct refinement *refinement = refiner->refinement;
    struct grid_request *request = refiner->request;
    for (int64_t parts = 1; refinement->shortfall == NO_SHORTFALL; parts *= 2) {
        if (parts > 1 && cut_intervals(refiner, parts) > MOST_CHOSEN_POINTS)
            refinement->shortfall = SHORT_OF_POINTS;
        else if (parts > 1 &&
                 request->problems->spent + 1.5 * request->comparison.cost > request->limit)
            refinement->shortfall = SHORT_OF_TIME;
        for (int s = 0; s < request->count && refinement->shortfall == NO_SHORTFALL; s++)
            if (!solve_next_level(refiner, &request->problems[s], &refiner->histories[s]))
                refinement->shortfall = why_stopped(request);
        if (refinement->shortfall != NO_SHORTFALL)
            break;
        refiner->parts = parts;
        int64_t enough = ++refiner->levels > 1 ? find_enough(refiner) : 0;
        if (enough > 0)
            return enough;
    }
    return refiner->parts;
}

bool refine_grid(struct refinement *refinement) {
    // With no level to go by, so many parts are a guess that usually comes near 1e-4.
    enum { GUESSED_PARTS = 8 };
    struct grid_request *request = &refinement->request;
    const struct model *model = &request->problems->config.model;
    struct arena *arena = request->arena;
    size_t layers = (size_t)model->layer_count;
    struct refiner refiner = {refinement, request, model,
                              .graded = arena_array(arena, layers, sizeof(struct layer_grid))};
    refinement->grids = arena_array(arena, layers, sizeof *refinement->grids);
    refinement->estimate.error = NAN;
    for (int s = 0; s < request->count; s++)
        refiner.histories[s] = (struct level_history){
            .scales = measure_array(model, arena),
            .differences = {measure_array(model, arena), measure_array(model, arena)},
            .errors = measure_array(model, arena),
            .orders = measure_array(model, arena)};
    if (!failed(arena->error) && !grading_find(request, refiner.graded))
        refinement->shortfall = why_stopped(request);
    if (failed(arena->error))
        return false;

    cut_intervals(&refiner, 1);
    int64_t parts = refine_until_enough(&refiner);
    if (refiner.levels > 1)
        predict(&refiner, parts);
    else if (refinement->shortfall == SOLVE_FAILED)
        parts = min64(GUESSED_PARTS, MOST_CHOSEN_POINTS / max64(1, cut_intervals(&refiner, 1)));
    cut_intervals(&refiner, max64(1, parts));
    if (refinement->keeps_solution)
        refinement->solutions[0] = refiner.histories->last;
    refinement->errors = refiner.histories->errors;
    for (int s = refinement->keeps_solution; s < request->count; s++)
        record_free(&refiner.histories[s].last);
    return !failed(arena->error);
}

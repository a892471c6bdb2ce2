#include "accuracy/ladder.h"

#include "accuracy/measure.h"

// The parts of the tolerance that are aimed at for the grid, and allowed for the steps.
static const double GRID_SHARE = 0.5, STEP_SHARE = 0.2;

// A grid may be so many times finer than the last trial's, if the errors fall as they should.
static const double LONGEST_LEAP = 8;

// One subject's way up the ladder. The arrays are for each quantity.
struct climber {
    struct record last;
    double *scales;
    double *differences[2]; // Between the last two trials, and between the two before.
    double *errors, *orders;
};

struct climb {
    struct ladder *ladder;
    struct quest *quest;
    const struct model *model;
    struct layer_grid *graded;
    struct climber climbers[MOST_PICKED];
    int64_t parts; // Of the last trial that all subjects have had; 0 before the first.
    int trials;
};

// Returns the number of points.
static int64_t cut_intervals(const struct climb *climb, int64_t parts) {
    int64_t points = 0;
    for (int i = 0; i < climb->model->layer_count; i++) {
        climb->ladder->grids[i] = climb->graded[i];
        if (quest_covers(climb->quest, i))
            points += (climb->ladder->grids[i].intervals *= parts) + 1;
    }
    return points;
}

static bool run_trial(const struct climb *climb, struct subject *subject, struct pace pace,
                      int stops, struct record *record) {
    struct quest *quest = climb->quest;
    quest->trial = (struct trial){climb->ladder->grids, pace, stops,
                                  .averages_start = quest->replaces_given, .limit = quest->limit};
    return trial_run(&quest->trial, subject, record);
}

// The error of the last trial is the sum of the differences still to come. One difference alone
// gives no order, and counts as if of the first.
static void extrapolate(const struct climb *climb, struct climber *climber) {
    const struct record *last = &climber->last;
    for (int i = 0; i < quantity_total(climb->model); i++) {
        double latest = climber->differences[0][i];
        double fall = climb->trials > 1 && latest > 0 ? climber->differences[1][i] / latest : 2;
        // An error that is too small to matter may be noise, and then it has no order.
        bool is_small = latest < 0.1 * climb->quest->tolerance;
        climber->orders[i] = is_small ? 2 : log2(fmin(4, fall));
        // An error that falls faster than it can is passing through 0.
        latest = fall > 8 ? latest * fall / 8 : latest;
        climber->errors[i] = latest / (fmin(4, fmax(fall, is_small ? 2 : 1.25)) - 1);
    }
    for (int64_t row = 1; row < last->rows; row++) {
        for (int i = 0; i < 2 * climb->model->field_count; i++) {
            int series = field_series(climb->model, i / 2, i % 2);
            if (climber->scales[series] > 0)
                climber->errors[series] =
                    fmax(climber->errors[series],
                         record_miss(last, row, i / 2, i % 2)->most / climber->scales[series]);
        }
    }
}

// The steps' error hardly depends on the grid, so the first trial shows it. Its tolerance is
// lowered until that error cannot be mistaken for the grid's.
static bool settle_steps(struct climb *climb, struct subject *subject, struct climber *climber) {
    struct quest *quest = climb->quest;
    struct pace *pace = &quest->pace;
    for (double allowed = STEP_SHARE * quest->tolerance; !quest->trial.is_exact;) {
        struct record finer;
        bool solved = run_trial(climb, subject, pace_halved(subject, *pace), 2, &finer);
        if (solved)
            measure_scales(subject, &finer, &climber->last, climber->scales);
        solved = solved &&
                 measure_between(subject, &climber->last, &finer, climber->scales, climber->errors);
        record_free(&finer);
        if (!solved)
            return false;
        double error = climber->errors[measure_worst(climb->model, climber->errors)];
        if (error <= allowed || pace->tolerance <= 1e-13) {
            climb->ladder->step_error = fmax(climb->ladder->step_error, error);
            break;
        }
        pace->tolerance =
            fmax(1e-13, pow(10, floor(log10(pace->tolerance * fmax(1e-3, allowed / error)))));
        record_free(&climber->last);
        if (!run_trial(climb, subject, *pace, 1, &climber->last))
            return false;
    }
    return true;
}

static bool step_up(struct climb *climb, struct subject *subject, struct climber *climber) {
    struct quest *quest = climb->quest;
    struct pace pace = quest->pace;
    bool wants_answer = climb->ladder->wants_answer;
    pace.dt = wants_answer || climb->trials > 0 ? subject->longest_step : 0;
    if (climb->trials == 0)
        return run_trial(climb, subject, pace, 1, &climber->last) &&
               (wants_answer || settle_steps(climb, subject, climber));

    struct record next;
    double *oldest = climber->differences[1];
    bool solved = run_trial(climb, subject, pace, 1, &next);
    if (solved)
        measure_scales(subject, &next, &next, climber->scales);
    if (!solved || !measure_between(subject, &climber->last, &next, climber->scales, oldest)) {
        record_free(&next);
        return false;
    }
    climber->differences[1] = climber->differences[0];
    climber->differences[0] = oldest;
    record_free(&climb->ladder->answers[1]);
    if (wants_answer)
        climb->ladder->answers[1] = climber->last;
    else
        record_free(&climber->last);
    climber->last = next;
    extrapolate(climb, climber);
    return true;
}

// Sets the ladder's estimate to what is expected with so many parts. Returns whether every error
// that is not yet small enough falls at second order.
static bool predict(const struct climb *climb, int64_t parts) {
    struct ladder *ladder = climb->ladder;
    bool is_regular = true;
    ladder->estimate = (struct estimate){0, climb->model->series_count, CAUSE_GRID};
    for (int s = 0; s < climb->quest->count; s++) {
        const struct climber *climber = &climb->climbers[s];
        for (int i = quantity_total(climb->model) - 1; i >= 0; i--) {
            double order = climber->orders[i];
            double error =
                climber->errors[i] * pow((double)climb->parts / (double)parts, fmax(0, order));
            is_regular &= order > 1.6 || climber->errors[i] <= GRID_SHARE * climb->quest->tolerance;
            if (error > (1 + 1e-6) * ladder->estimate.error) {
                ladder->estimate = (struct estimate){error, i, CAUSE_GRID};
                ladder->order = order;
                ladder->subject = s;
            }
        }
    }
    return is_regular;
}

// Returns the fewest parts that are known to be enough, or 0.
static int64_t find_enough(const struct climb *climb) {
    const struct ladder *ladder = climb->ladder;
    double tolerance = climb->quest->tolerance;
    bool is_regular = predict(climb, climb->parts);
    if (ladder->wants_answer || climb->trials < 3 || !is_regular)
        return ladder->estimate.error <= (ladder->wants_answer ? 1 : 1 - STEP_SHARE) * tolerance
                   ? climb->parts
                   : 0;
    for (int64_t parts = climb->parts; (double)parts <= LONGEST_LEAP * (double)climb->parts;
         parts += 1 + parts / 32) {
        predict(climb, parts);
        if (ladder->estimate.error <= GRID_SHARE * tolerance)
            return cut_intervals(climb, parts) <= MOST_CHOSEN_POINTS ? parts : 0;
    }
    return 0;
}

static enum shortfall why_stopped(const struct quest *quest) {
    return quest->trial.was_too_costly ? SHORT_OF_TIME : SHORT_OF_TRIALS;
}

// Returns the parts to use.
static int64_t go_up(struct climb *climb) {
    struct ladder *ladder = climb->ladder;
    struct quest *quest = climb->quest;
    for (int64_t parts = 1; ladder->shortfall == NO_SHORTFALL; parts *= 2) {
        if (parts > 1 && cut_intervals(climb, parts) > MOST_CHOSEN_POINTS)
            ladder->shortfall = SHORT_OF_POINTS;
        else if (parts > 1 && quest->subjects->spent + 1.5 * quest->trial.cost > quest->limit)
            ladder->shortfall = SHORT_OF_TIME;
        for (int s = 0; s < quest->count && ladder->shortfall == NO_SHORTFALL; s++)
            if (!step_up(climb, &quest->subjects[s], &climb->climbers[s]))
                ladder->shortfall = why_stopped(quest);
        if (ladder->shortfall != NO_SHORTFALL)
            break;
        climb->parts = parts;
        int64_t enough = ++climb->trials > 1 ? find_enough(climb) : 0;
        if (enough > 0)
            return enough;
    }
    return climb->parts;
}

bool ladder_climb(struct ladder *ladder) {
    // With no trial to go by, so many parts are a guess that usually comes near 1e-4.
    enum { GUESSED_PARTS = 8 };
    struct quest *quest = &ladder->quest;
    const struct model *model = &quest->subjects->config.model;
    struct arena *arena = quest->arena;
    size_t layers = (size_t)model->layer_count;
    struct climb climb = {ladder, quest, model,
                          .graded = arena_array(arena, layers, sizeof(struct layer_grid))};
    ladder->grids = arena_array(arena, layers, sizeof *ladder->grids);
    ladder->estimate.error = NAN;
    for (int s = 0; s < quest->count; s++)
        climb.climbers[s] = (struct climber){
            .scales = measure_array(model, arena),
            .differences = {measure_array(model, arena), measure_array(model, arena)},
            .errors = measure_array(model, arena),
            .orders = measure_array(model, arena)};
    if (!failed(arena->error) && !grading_find(quest, climb.graded))
        ladder->shortfall = why_stopped(quest);
    if (failed(arena->error))
        return false;

    cut_intervals(&climb, 1);
    int64_t parts = go_up(&climb);
    if (climb.trials > 1)
        predict(&climb, parts);
    else if (ladder->shortfall == SHORT_OF_TRIALS)
        parts = min64(GUESSED_PARTS, MOST_CHOSEN_POINTS / max64(1, cut_intervals(&climb, 1)));
    cut_intervals(&climb, max64(1, parts));
    if (ladder->wants_answer)
        ladder->answers[0] = climb.climbers->last;
    ladder->errors = climb.climbers->errors;
    for (int s = ladder->wants_answer; s < quest->count; s++)
        record_free(&climb.climbers[s].last);
    return !failed(arena->error);
}

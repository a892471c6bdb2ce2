#include "model/passage.h"

#include "model/series.h"

static double time_to(const struct problem *problem, int64_t row) {
    return schedule_moment(&problem->schedule, row).time -
           schedule_moment(&problem->schedule, row - 1).time;
}

size_t passage_weights(const struct problem *problem, int64_t row) {
    if (problem->method != METHOD_EXPONENTIAL || row == 0)
        return 0;
    double duration = time_to(problem, row);
    return 2 * (size_t)series_terms(problem, duration / (double)series_jumps(problem, duration));
}

struct passage passage_to(const struct problem *problem, int64_t row, double *weights) {
    const struct schedule *schedule = &problem->schedule;
    struct passage passage = {.count = 0};
    if (row > 0 && problem->method == METHOD_EXPONENTIAL) {
        passage.count = series_jumps(problem, time_to(problem, row));
        passage.durations[0] = time_to(problem, row) / (double)passage.count;
        passage.legs[0] = series_leg(problem, passage.durations[0], weights);
    } else if (row > 0) {
        passage.count =
            schedule_legs(schedule, schedule_moment(schedule, row - 1),
                          schedule_moment(schedule, row), problem->whole_step, passage.legs);
        for (int i = 0; i < passage.count; i++)
            passage.durations[i] = (double)passage.legs[i].sweeps * passage.legs[i].dt;
    }
    return passage;
}

int64_t passage_depth(const struct problem *problem) {
    double gap = schedule_longest_gap(&problem->schedule);
    if (problem->chain.form & FORM_SERIES)
        return series_jumps(problem, gap) > 1 ? MOST_TERMS : series_terms(problem, gap) + 1;
    return (int64_t)fmin(MOST_TERMS, fmax(1, round(gap / problem->schedule.dt)));
}

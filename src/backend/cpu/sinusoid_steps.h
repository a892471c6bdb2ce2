// Takes a member through the sinusoid of sinusoid.h, for implicit.simd.c. Its steps solve nothing.
// Their stages are samples, and the dense output is the polynomial through those. So snapshots,
// events and measures are found as in any other run.
#pragma once

#include "backend/cpu/linearised.h"
#include "backend/cpu/sinusoid.h"

// Its stages lie at Lobatto's points.
static void sampling_scheme(struct scheme *scheme) {
    *scheme = (struct scheme){.tableau.stages = LOBATTO_POINTS};
    for (int j = 1; j < LOBATTO_POINTS; j++) {
        double powers[DENSE_DEGREE] = {1 / lobatto_place(j)}; // Of Lagrange's polynomial, over s.
        scheme->times[j] = lobatto_place(j);
        for (int other = 1; other < LOBATTO_POINTS; other++)
            for (int k = DENSE_DEGREE - 1; other != j && k >= 0; k--)
                powers[k] = ((k > 0 ? powers[k - 1] : 0) - lobatto_place(other) * powers[k]) /
                            (lobatto_place(j) - lobatto_place(other));
        for (int k = 0; k < DENSE_DEGREE; k++)
            scheme->tableau.dense[k][j] = powers[k];
    }
}

// Two arrays that such steps have no other use for.
static packed *wave_array(struct solver *solver, int f, enum wave wave) {
    return wave == COSINE ? array_at(solver, field_of(solver, f)->base)
                          : increment_of(solver->work, f, LOBATTO_POINTS);
}

// `first` and `now` are the cosine and the sine at the start of the step, and at the stage.
static void sample_stage(struct solver *solver, const struct system *system, int stage,
                         double elapsed, const double first[2], const double now[2]) {
    struct workspace *work = solver->work;
    double *cosines = sinusoid_part(system, work->run.vector, COSINE);
    double *sines = sinusoid_part(system, work->run.vector, SINE);
    int64_t states = checkpoint_layout(solver->op, solver->member->points).states;
    double gains[] = {now[COSINE] - first[COSINE], now[SINE] - first[SINE]};
    EACH_OF(f, stage > 0 ? solver->op->field_count : 0) {
        const packed *of_cosine = wave_array(solver, f, COSINE);
        const packed *of_sine = wave_array(solver, f, SINE);
        packed *increment = increment_of(work, f, stage);
        EACH_POINT(solver->group, i)
            increment[i] = gains[COSINE] * of_cosine[i] + gains[SINE] * of_sine[i];
    }
    EACH_STATE(solver, k)
        work->states[k].increments[stage] =
            gains[COSINE] * cosines[states + k] + gains[SINE] * sines[states + k];
    EACH_END(solver, f, side) {
        const struct end_totals *end = &ends_in(system, cosines)[2 * f + side];
        double of_sine = ends_in(system, sines)[2 * f + side].uptake;
        work->ends[f][side].flows[stage] =
            end->storing + end->uptake * now[COSINE] + of_sine * now[SINE];
        work->ends[f][side].uptakes[stage] =
            end->storing * elapsed +
            (end->uptake * gains[SINE] - of_sine * gains[COSINE]) / system_frequency(system);
    }
    EACH_OF(j, solver->op->watched_count) // They are not measured, so no event is ruled out.
        work->watched[j].in_stage[stage] = stage % 2 ? 1e100 : -1e100;
}

static struct trial_step sample_sinusoid(struct solver *solver, const struct system *system) {
    struct integration *run = integration_of(solver);
    struct bounds time = system->time;
    double steps = *sinusoid_steps(system, run->vector);
    struct trial_step trial = step_at(REGULAR_STEP, run->controller.t);
    double done = round((trial.from - time.low) / (time.high - time.low) * steps);
    trial.to = part_way(time, (done + 1) / steps);
    trial.duration = trial.to - trial.from;
    return_to_start(solver, &trial);
    double waves[LOBATTO_POINTS][2];
    for (int stage = 0; stage < LOBATTO_POINTS; stage++) {
        double phase = 2 * M_PI * (done + lobatto_place(stage)) / steps;
        waves[stage][COSINE] = cos(phase);
        waves[stage][SINE] = sin(phase);
        sample_stage(solver, system, stage, lobatto_place(stage) * trial.duration, waves[0],
                     waves[stage]);
    }
    return trial;
}

// As integrate_rows(), to the end of the request. Every row comes from a step that it lies in or
// begins, the last one too.
static void follow_sinusoid(struct solver *solver, const struct row_writer *writer,
                            const struct system *system) {
    struct integration *run = integration_of(solver);
    struct step_control control = *solver->control;
    sampling_scheme(&control.scheme);
    solver->control = run->control = &control;
    EACH_FIELD(solver, f)
        for (enum wave wave = COSINE; wave <= SINE; wave++)
            pack_points(solver,
                        sinusoid_part(system, run->vector, wave) + f * solver->member->points,
                        wave_array(solver, f, wave));
    while (request_is_open(writer->request, writer->state)) {
        const struct trial_step trial = sample_sinusoid(solver, system);
        finish_step(solver, writer, &trial);
    }
    solver->control = run->control = NULL;
}

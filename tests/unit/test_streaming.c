// The chunk planner and the memory plan, with no GPU.
#include "unit/unit.h"

#include <stdlib.h>
#include <string.h>

#include "backend/chunks.h"
#include "backend/cpu/tile.h"
#include "backend/field_loan.h"
#include "solver/trial.h"
#include "support/random.h"

enum { MOST_POINTS = 400, MOST_WINDOW = 3 * MOST_POINTS };

// A device made of host memory. Every step happens as it is called, which puts each download as
// early as the planner allows.
struct rehearsal {
    const struct problem *problem; // NULL to move values without computing.
    int64_t points;
    struct leg leg;
    double field[MOST_POINTS], seam[MOST_POINTS], windows[2][MOST_WINDOW];
    int downloads[MOST_POINTS];
    void *workspace;
};

static bool upload(void *context, const struct chunk *chunk) {
    struct rehearsal *rehearsal = context;
    memcpy(rehearsal->seam, rehearsal->field, (size_t)chunk->seam * sizeof(double));
    double *window = rehearsal->windows[chunk->index % 2];
    int64_t filled = 0;
    for (const struct chunk_copy *copy = chunk->copies; copy < chunk->copies + chunk->copy_count;
         copy++) {
        assert_int_equal(copy->to, filled);
        memcpy(window + copy->to,
               (copy->from_seam ? rehearsal->seam : rehearsal->field) + copy->from,
               (size_t)copy->count * sizeof(double));
        filled += copy->count;
    }
    assert_int_equal(filled, span_size(chunk->window));
    return true;
}

// Each point holds its own number until it is overwritten.
static bool check_window(void *context, const struct chunk *chunk) {
    struct rehearsal *rehearsal = context;
    for (int64_t i = 0; i < span_size(chunk->window); i++) {
        double *value = &rehearsal->windows[chunk->index % 2][i];
        assert_close(*value, (double)wrap_point(chunk->window.first + i, rehearsal->points), 0);
        *value = -1;
    }
    return true;
}

// As a chain of its own, with the real ends only where the window has them.
static bool sweep_window(void *context, const struct chunk *chunk) {
    struct rehearsal *rehearsal = context;
    struct problem part = *rehearsal->problem;
    struct span all = {0, span_size(chunk->window)};
    part.body.points = part.chain.points = all.end;
    for (int side = LEFT; side <= RIGHT; side++)
        if (part.chain.periodic || !span_holds(chunk->window, end_point(rehearsal->problem, side)))
            part.chain.ends[side] = (struct end){.rate = part.chain.rate};
    part.chain.periodic = false;
    double *window = rehearsal->windows[chunk->index % 2];
    struct tally tallies[2] = {0};
    TILE_ENGINE_baseline_double.run(&(struct tile_job){&part,
                                                       rehearsal->leg,
                                                       all,
                                                       all,
                                                       false,
                                                       {window},
                                                       {window},
                                                       tallies,
                                                       .workspace = rehearsal->workspace});
    return true;
}

static bool download(void *context, const struct chunk *chunk) {
    struct rehearsal *rehearsal = context;
    for (int64_t point = chunk->keep.first; point < chunk->keep.end; point++) {
        rehearsal->field[point] = rehearsal->windows[chunk->index % 2][point - chunk->window.first];
        rehearsal->downloads[point]++;
    }
    return true;
}

TEST(every_point_is_owned_once_and_every_halo_is_read_in_time) {
    for (uint64_t seed = 0; seed < 5000; seed++) {
        uint64_t random = seed;
        struct chain chain = {.points = random_whole(&random, 2, MOST_POINTS),
                              .periodic = seed % 2};
        int64_t kept = random_whole(&random, 1, chain.points);
        struct rehearsal rehearsal = {.points = chain.points};
        for (int i = 0; i < chain.points; i++)
            rehearsal.field[i] = i;
        assert_true(chunks_pass(&chain, kept, random_whole(&random, 0, kept),
                                &(struct chunk_steps){upload, check_window, download}, &rehearsal));
        for (int i = 0; i < chain.points; i++)
            assert_int_equal(rehearsal.downloads[i], 1);
    }
}

static diff1d_job *prepare(int64_t points, int64_t steps, const char *more) {
    diff1d_job *job = diff1d_create();
    diff1d_load_text(
        job,
        arena_print(
            &job->arena,
            "[material]\ndiffusivity = 1\n[initial]\nu = sin(x^2)\n[time]\ndt = 0.3\nsteps = %lld\n"
            "[output]\nsnapshots = 1\n[run]\ndevice = reference\n[grid]\ndx = 1\npoints = %lld\n%s",
            (long long)steps, (long long)points, more));
    assert_true(trial_prepare(job));
    return job;
}

TEST(chunks_on_the_cpu_give_the_bits_of_the_reference) {
    static const char *const ENDS[] = {"", "periodic = true",
                                       "[left]\nvalue = 2\n[right]\nh = 0.1\nambient = 1"};
    void *workspace = aligned_alloc(16, TILE_ENGINE_baseline_double.workspace_bytes);
    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t random = seed;
        int64_t points = random_whole(&random, 2, MOST_POINTS);
        int64_t kept = random_whole(&random, 1, points);
        int64_t depth = random_whole(&random, 1, kept);
        struct leg leg = {.sweeps = random_whole(&random, 1, 3 * depth), .scale = 1};
        diff1d_job *job = prepare(points, leg.sweeps, ENDS[seed % 3]);
        assert_true(job_fill_field(job));
        struct rehearsal rehearsal = {
            .problem = &job->problem, .points = points, .workspace = workspace};
        memcpy(rehearsal.field, job->problem.field, (size_t)points * sizeof(double));
        for (int64_t done = 0; done < leg.sweeps; done += depth) {
            rehearsal.leg = leg_part(&leg, done, depth);
            chunks_pass(&job->problem.chain, kept, rehearsal.leg.sweeps,
                        &(struct chunk_steps){upload, sweep_window, download}, &rehearsal);
        }
        struct trial trial;
        assert_true(trial_run(job, &trial));
        assert_memory_equal(rehearsal.field, trial.u, (size_t)points * sizeof(double));
        diff1d_destroy(job);
    }
    free(workspace);
}

TEST(plans_keep_within_their_budget) {
    int streamed = 0;
    int refused = 0;
    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t random = seed;
        diff1d_job *job = prepare((int64_t)exp2(random_between(&random, 8, 17)),
                                  (int64_t)exp2(random_between(&random, 0, 20)),
                                  seed % 2 ? "periodic = true" : "grading = 1.01");
        if (seed % 3 == 0)
            job->problem.chain.form |= FORM_SERIES;
        struct gpu gpu = {.multiprocessors = 40,
                          .single_rate = 1e13,
                          .double_rate = exp2(random_between(&random, 35, 44))};
        double budget = exp2(random_between(&random, 15, 23));
        struct gpu_plan plan;
        if (gpu_plan(&job->problem, &gpu, budget, &plan, &job->error)) {
            assert_true(plan.bytes <= budget && plan.slots > 0);
            assert_true(!plan.streamed || (plan.depth >= 1 && plan.depth <= plan.kept &&
                                           plan.depth <= job->problem.chain.points &&
                                           plan.kept + 2 * plan.depth <= plan.capacity));
            streamed += plan.streamed;
        } else {
            assert_non_null(strstr(diff1d_error(job), "Raise run.gpu_memory"));
            refused++;
        }
        diff1d_destroy(job);
    }
    assert_true(streamed > 20 && refused > 20 && streamed + refused < 280);
}

// While the writer has a piece, that piece is still lent, and the one before is back.
static bool check_piece(void *context, const struct piece *piece) {
    struct field_loan *loan = context;
    assert_true(loan_wait(loan, piece->first));
    assert_false(loan_wait(loan, piece->first + 1));
    assert_ptr_equal(piece->values, (const double *)loan->problem->field + piece->first);
    return true;
}

TEST(a_lent_field_comes_back_piece_by_piece) {
    diff1d_job *job = prepare(1500000, 1, "");
    struct field_loan loan;
    assert_true(job_fill_field(job));
    assert_true(loan_create(&loan, &job->problem));
    loan_begin(&loan);
    loan_deliver(&loan, &(struct sink){check_piece, &loan, NULL});
    assert_true(loan_wait(&loan, 1500000));
    loan_destroy(&loan);
    diff1d_destroy(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_point_is_owned_once_and_every_halo_is_read_in_time),
        cmocka_unit_test(chunks_on_the_cpu_give_the_bits_of_the_reference),
        cmocka_unit_test(plans_keep_within_their_budget),
        cmocka_unit_test(a_lent_field_comes_back_piece_by_piece)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

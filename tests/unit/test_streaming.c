// The chunk planner and the memory plan, with no GPU.
#include "unit/unit.h"

#include <stdlib.h>
#include <string.h>

#include "backend/chunks.h"
#include "backend/cpu/tile.h"
#include "backend/gpu_layout.h"
#include "backend/zero_copy.h"
#include "job/job.h"
#include "support/random.h"

enum { MAX_POINTS = 400, MAX_WINDOW = 3 * MAX_POINTS };

// A device made of host memory. Every step happens as it is called, which puts each download as
// early as the planner allows.
struct rehearsal {
    const struct system *system; // // NULL to move values without computing.
    int64_t points;
    struct steps steps;
    double field[MAX_POINTS], seam[MAX_POINTS], windows[2][MAX_WINDOW];
    int downloads[MAX_POINTS];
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

// As a domain of its own, with the real boundaries only where the window has them.
static bool step_window(void *context, const struct chunk *chunk) {
    struct rehearsal *rehearsal = context;
    struct system part = *rehearsal->system;
    struct span all = {0, span_size(chunk->window)};
    part.stencil.points = all.end;
    for (int side = LEFT; side <= RIGHT; side++)
        if (part.stencil.periodic ||
            !span_holds(chunk->window, boundary_point(&rehearsal->system->stencil, side)))
            part.stencil.boundaries[side] =
                (struct boundary){.dt_over_mass = part.stencil.dt_over_mass};
    part.stencil.periodic = false;

    double *window = rehearsal->windows[chunk->index % 2];
    struct flux_integral inflows[2] = {0};
    tile_engine(&part)->run(&(struct tile_job){.system = &part,
                                               .steps = rehearsal->steps,
                                               .load = all,
                                               .keep = all,
                                               .in = {window},
                                               .out = {window},
                                               .inflows = inflows,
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
        struct stencil stencil = {.points = random_whole(&random, 2, MAX_POINTS),
                                  .periodic = seed % 2};
        int64_t kept = random_whole(&random, 1, stencil.points);
        struct rehearsal rehearsal = {.points = stencil.points};
        for (int i = 0; i < stencil.points; i++)
            rehearsal.field[i] = i;
        assert_true(chunks_pass(&stencil, kept, random_whole(&random, 0, kept),
                                &(struct chunk_steps){upload, check_window, download}, &rehearsal));
        for (int i = 0; i < stencil.points; i++)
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
    assert_true(job_plan(job));
    return job;
}

TEST(chunks_on_the_cpu_give_the_bits_of_the_reference) {
    static const char *const ENDS[] = {"", "periodic = true",
                                       "[left]\nvalue = 2\n[right]\nh = 0.1\nambient = 1"};

    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t random = seed;
        int64_t points = random_whole(&random, 2, MAX_POINTS);
        int64_t kept = random_whole(&random, 1, points);
        int64_t depth = random_whole(&random, 1, kept);
        struct steps steps = {.count = random_whole(&random, 1, 3 * depth), .scale = 1};
        diff1d_job *job = prepare(points, steps.count, ENDS[seed % 3]);
        assert_true(simulation_start(job->simulation));
        const struct system *system = &job->simulation->plan.first;
        struct rehearsal rehearsal = {
            .system = system,
            .points = points,
            .workspace = arena_aligned(&job->arena, tile_engine(system)->workspace_bytes)};
        memcpy(rehearsal.field, job->simulation->state.fields, (size_t)points * sizeof(double));
        for (int64_t done = 0; done < steps.count; done += depth) {
            rehearsal.steps = steps_part(&steps, done, depth);
            chunks_pass(&system->stencil, kept, rehearsal.steps.count,
                        &(struct chunk_steps){upload, step_window, download}, &rehearsal);
        }

        diff1d_array u;
        assert_int_equal(diff1d_advance_to(job, 0.3 * (double)steps.count), DIFF1D_OK);
        assert_int_equal(diff1d_get(job, "u", &u), DIFF1D_OK);
        assert_memory_equal(rehearsal.field, u.values, (size_t)points * sizeof(double));
        diff1d_destroy(job);
    }
}

TEST(plans_keep_within_their_budget) {
    int streamed = 0;
    int refused = 0;
    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t random = seed;
        diff1d_job *job = prepare((int64_t)exp2(random_between(&random, 8, 17)),
                                  (int64_t)exp2(random_between(&random, 0, 20)),
                                  seed % 2 ? "periodic = true" : "grading = 1.01");
        if (seed % 3 == 0) {
            diff1d_override(job, "time.method=exponential");
            assert_true(job_plan(job));
        }
        const struct workload *workload = &job->simulation->plan.workload;
        struct gpu gpu = {.multiprocessors = 40,
                          .single_rate = 1e13,
                          .double_rate = exp2(random_between(&random, 35, 44))};
        double budget = exp2(random_between(&random, 15, 23));
        struct gpu_plan plan;
        if (gpu_plan(workload, &gpu, budget, &plan, &job->environment.error)) {
            assert_true(gpu_plan_bytes(&plan, workload) <= budget && plan.slots > 0);
            assert_true(!plan.streamed || (plan.depth >= 1 && plan.depth <= plan.kept &&
                                           plan.depth <= workload->system->stencil.points &&
                                           plan.kept + 2 * plan.depth <= plan.points));
            streamed += plan.streamed;
        } else {
            assert_non_null(strstr(diff1d_error(job), "Raise run.gpu_memory"));
            refused++;
        }
        diff1d_destroy(job);
    }
    assert_true(streamed > 20 && refused > 20 && streamed + refused < 280);
}

TEST(tiles_suit_each_card_and_no_launch_takes_long) {
    static const struct {
        int multiprocessors, shared_kilobytes;
        double double_rate;
        enum shape shape;
    } CARDS[] = {{132, 228, 1.7e13, SHAPE_WIDE},    // H100, sm_90
                 {108, 164, 4.9e12, SHAPE_WIDE},    // A100, sm_80
                 {28, 100, 1e11, SHAPE_NARROW},     // RTX 3060, sm_86
                 {128, 100, 6.5e11, SHAPE_NARROW},  // RTX 4090, sm_89
                 {170, 100, 8.2e11, SHAPE_NARROW}}; // RTX 5090, sm_120
    const int64_t points = 700000000;
    diff1d_job *job = prepare(10000, 1000, "periodic = true");
    const struct workload *workload = &job->simulation->plan.workload;
    for (size_t i = 0; i < COUNT(CARDS); i++) {
        struct gpu gpu = {.multiprocessors = CARDS[i].multiprocessors,
                          .shared_bytes = (CARDS[i].shared_kilobytes - 1) << 10,
                          .multiprocessor_shared_bytes = CARDS[i].shared_kilobytes << 10,
                          .double_rate = CARDS[i].double_rate};
        struct layout layout = choose_layout(workload, &gpu, workload->system, points, 1);
        assert_int_equal(layout.shape, CARDS[i].shape);
        assert_true(layout.depth >= (layout.shape == SHAPE_WIDE ? 128 : 1));
        assert_true(3.0 * (double)(points * layout.depth) / gpu.double_rate < 0.3);
    }
    diff1d_destroy(job);
}

TEST(a_sweep_keeps_its_fields_on_the_gpu_if_they_fit) {
    diff1d_job *job = prepare(200, 1, "grading = a\n[sweep]\na = linspace(1, 1.1, 40000)");
    const struct workload *workload = &job->simulation->plan.workload;
    struct gpu gpu = {.multiprocessors = 132};
    struct gpu_plan plan;
    for (int cuts = 0; cuts < 10; cuts++) {
        double budget = 1e9 / pow(3, cuts);
        assert_true(gpu_plan(workload, &gpu, budget, &plan, &job->environment.error));
        assert_true(gpu_plan_bytes(&plan, workload) <= budget && plan.members < 40000 &&
                    !plan.streamed);
        assert_int_equal(plan.parks, budget > 1e8); // The fields take 6.4e7 bytes.
    }
    assert_false(gpu_plan(workload, &gpu, 1e4, &plan, &job->environment.error));
    assert_non_null(strstr(diff1d_error(job), "one member"));
    diff1d_destroy(job);
}

// While the writer has a piece, that piece is still in use, and the one before is released.
static bool check_piece(void *context, const struct piece *piece) {
    struct zero_copy *snapshot = context;
    assert_true(zero_copy_wait(snapshot, piece->block.entries.first));
    assert_false(zero_copy_wait(snapshot, piece->block.entries.first + 1));
    assert_ptr_equal(piece->values, (double *)snapshot->field + piece->block.entries.first);
    return true;
}

TEST(a_field_is_released_piece_by_piece) {
    diff1d_job *job = prepare(1500000, 1, "");
    struct zero_copy snapshot;
    assert_true(simulation_start(job->simulation));
    zero_copy_create(&snapshot, &job->simulation->plan.first, &job->arena);
    assert_non_null(snapshot.buffer);
    snapshot.field = job->simulation->state.fields;
    zero_copy_begin(&snapshot);
    zero_copy_deliver(&snapshot, &(struct receiver){check_piece, &snapshot});
    assert_true(zero_copy_wait(&snapshot, 1500000));
    diff1d_destroy(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_point_is_owned_once_and_every_halo_is_read_in_time),
        cmocka_unit_test(chunks_on_the_cpu_give_the_bits_of_the_reference),
        cmocka_unit_test(plans_keep_within_their_budget),
        cmocka_unit_test(tiles_suit_each_card_and_no_launch_takes_long),
        cmocka_unit_test(a_sweep_keeps_its_fields_on_the_gpu_if_they_fit),
        cmocka_unit_test(a_field_is_released_piece_by_piece)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

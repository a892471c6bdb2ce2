// Each term's Jacobian against differences of its residual R. With the Jacobian J held fixed,
// Newton's correction is c = J^-1 R. If J is right, a small move of the iterate changes c by minus
// that move.
#define SIMD test
#pragma GCC optimize("O0") // Optimising would take far longer than the tests.

#include "unit/unit.h"

#include "backend/cpu/implicit.simd.c" // NOLINT(bugprone-suspicious-include): for its load().
#include "job/job.h"
#include "support/random.h"

// The stage is stiff, so that the terms outweigh the storage.
static const struct stage STAGE = {.number = 1, .t = 0.3, .weight = 0.05};
static const double MOVE = 1e-6;

struct vectors {
    packed *fields[MAX_FIELDS];
    double states[MAX_STATES];
};

static struct vectors take_correction(struct solver *solver, struct arena *arena) {
    struct vectors vectors = {{NULL}, {0}};
    EACH_FIELD(solver, f) {
        vectors.fields[f] = arena_aligned(arena, (size_t)solver->pitch * sizeof(packed));
        copy_points(solver->group, vectors.fields[f],
                    array_at(solver, field_of(solver, f)->correction));
    }
    EACH_STATE(solver, k)
        vectors.states[k] = solver->work->states[k].correction;
    return vectors;
}

// A solve with random right-hand sides gives a direction that respects the ties and the held ends.
static struct vectors random_direction(struct solver *solver, uint64_t seed, struct arena *arena) {
    const packed *volume = array_at(solver, solver->op->volume);
    EACH_FIELD(solver, f)
        EACH_POINT(solver->group, i)
            array_at(solver, field_of(solver, f)->correction)[i] =
                volume[i] * random_between(&seed, -1, 3);
    reduce_local(solver);
    solve_linked(solver);
    substitute_local(solver);
    EACH_STATE(solver, k)
        solver->work->states[k].correction = random_between(&seed, 0.5, 1);
    return take_correction(solver, arena);
}

static void move(struct solver *solver, const struct vectors *direction, double by) {
    EACH_FIELD(solver, f) {
        const struct field_terms *field = field_of(solver, f);
        EACH_POINT(solver->group, i)
            array_at(solver, iterate_of(field))[i] +=
                by * direction->fields[f][i] *
                (field->enthalpy ? array_at(solver, field->factored_capacity)[i] : broadcast(1));
    }
    EACH_STATE(solver, k)
        solver->work->states[k].increment += by * direction->states[k];
    for (int i = 0; i < 3; i++)
        assert_true(follow_storage(solver, true));
}

// The worst mismatch as a part of the move, for a Jacobian that is made for so many times the
// weight.
static double mismatch(struct solver *solver, double factor, struct arena *arena) {
    struct trial_step trial = step_at(NO_STEP, STAGE.t);
    struct stage of_jacobian = STAGE;
    of_jacobian.weight *= factor;
    hold_ends(solver, STAGE.t);
    return_to_start(solver, &trial);
    remember_start(solver, false);
    begin_stage(solver, STAGE.number);
    solver->factored_weight = NAN;
    find_correction(solver, of_jacobian, false);
    solver->factored_weight = STAGE.weight;

    const struct vectors direction = random_direction(solver, 1, arena);
    struct vectors corrections[2];
    for (int n = 0; n < 2; n++) {
        move(solver, &direction, n == 0 ? -MOVE : 2 * MOVE);
        find_correction(solver, STAGE, false);
        corrections[n] = take_correction(solver, arena);
    }
    double worst = 0;
    EACH_FIELD(solver, f) {
        packed size = broadcast(0);
        packed error = broadcast(0);
        EACH_POINT(solver->group, i) {
            packed change =
                (corrections[1].fields[f][i] - corrections[0].fields[f][i]) / (2 * MOVE);
            assert_false(any_lane(change != change));
            size = larger(size, magnitude(direction.fields[f][i]));
            error = larger(error, magnitude(change + direction.fields[f][i]));
        }
        worst = fmax(worst, largest_lane(error) / largest_lane(size));
    }
    EACH_STATE(solver, k)
        worst =
            fmax(worst, fabs((corrections[1].states[k] - corrections[0].states[k]) / (2 * MOVE) +
                             direction.states[k]));
    return worst;
}

static void check(const char *config, double tolerance) {
    diff1d_job *job = diff1d_create();
    struct arena *arena = &job->arena;
    diff1d_load_text(job, arena_print(arena, "%s[time]\nend = 1\nmethod = implicit\n", config));
    if (!job_plan(job))
        fail_test("%s\n", diff1d_error(job));
    const struct plan *plan = &job->simulation->plan;
    const struct system *system = &plan->first;
    const struct member_needs needs = member_needs_of(system);
    struct solver_job part = {
        system, &plan->workload.control, (double *)job->simulation->state.fields, .parts = 1,
        .length = short_segment_length(system->mesh.points + 1, CPU_SEGMENTS, system->op->degree)};
    part.arrays = arena_aligned(
        arena,
        (size_t)(needs.arrays_each * array_entries(part.length) * CPU_SEGMENTS) * sizeof(double));
    part.junctions = arena_aligned(arena, 1 << 16);
    part.numbers = arena_array(arena, (size_t)needs.numbers, sizeof(double));
    part.scratch = arena_aligned(arena, program_scratch_bytes(needs.registers));
    part.places = arena_array(arena, 2 * (size_t)needs.arrays_each, sizeof(void *));
    struct workspace work;
    struct solver solver = {.work = &work};
    load(&solver, &part);

    double found = mismatch(&solver, 1, arena);
    if (!(found < tolerance))
        fail_test("%.3g for\n%s", found, config);
    assert_true(mismatch(&solver, 2, arena) > 0.01);
    diff1d_destroy(job);
}

#define GRID "[grid]\nlength = 1\npoints = 101\n"
#define START "[initial]\nu = 1 + x / 2 + sin(2 * pi * x) / 9\n"
#define SECOND_START "w = 2 + cos(2 * pi * x) / 3\n"
#define LAYER(name) "[layer." name "]\nthickness = 0.5\npoints = 41\n"

TEST(of_one_field) {
    check(GRID "[material]\ndiffusivity = 1 + x\n" START, 1e-7);
    check(GRID "geometry = sphere\n[material]\ndiffusivity = exp(u * x + t)\n" START, 1e-6);
    check(GRID "[material]\ndiffusivity = 1\nsource = -u^3 * exp(-x / 0.002) - sin(u)\n" START,
          1e-6);
    check(GRID "[material]\ndiffusivity = 1\nsource = -exp(-u * x / 0.002)\n" START, 1e-6);
    check(GRID "[material]\ndiffusivity = 1\n" START "[left]\nvalue = 1\n[right]\nflux = -u^4\n",
          1e-6);
    check(GRID "[material]\nconductivity = 1 + u\ncapacity = 1 + u^2\n" START, 1e-6);
    check(GRID "[material]\ndiffusivity = 1 + grad(u)^2\n" START, 1e-6);
}

TEST(of_joints) {
    check(LAYER("a") "diffusivity = u\n" LAYER("b") "diffusivity = 2\npartition = 3\n" START, 1e-6);
    check(LAYER("a") "diffusivity = u\n" LAYER("b") "diffusivity = 2\nresistance = 3\n" START,
          1e-6);
    check(GRID "periodic = true\n[material]\ndiffusivity = 1 + u\n" START, 1e-6);
}

// Up to a cell Peclet number of 2, where the limiter has no part.
TEST(of_advection) {
    check(GRID "[material]\ndiffusivity = 1\nvelocity = 3 + x\n" START "[right]\noutflow = true\n",
          1e-6);
    check(GRID "[material]\ndiffusivity = 1\nvelocity = 3 * u\n" START, 1e-6);
}

TEST(of_several_fields) {
    check(GRID "[material]\ndiffusivity = 1\nsource = -u * w^2\n[material.w]\ndiffusivity = 0.1\n"
               "source = u * w^2 - w\n" START SECOND_START "[right]\nflux = -u * w\n",
          1e-6);
    check(GRID "[material]\ndiffusivity = 1\nsource = 9 * w - 9 * u * (3 - w)\n[material.w]\n"
               "source = 9 * u * (3 - w) - 9 * w\n" START SECOND_START "[left]\nvalue = 1\n",
          1e-6);
    check(GRID "[material]\ndiffusivity = 1 + w^2\nvelocity = grad(w)\n[material.w]\n"
               "diffusivity = 1\nsource = u\n" START SECOND_START,
          1e-6);
    // The derivative by w is taken in the middle of the range of u, and not over all of it.
    check(
        GRID
        "[material]\ndiffusivity = exp(u * w / 3)\n[material.w]\nsource = -u\n" START SECOND_START,
        1e-4);
}

TEST(of_states) {
    check(GRID "[material]\ndiffusivity = 1 + s\nsource = -s * u\n" START
               "[left]\nvalue = s^2\n[right]\nflux = s - u\n[state.s]\ninitial = 1\n"
               "rate = -inflow_left - inflow_right + mean - s + uptake_left\n",
          1e-5);
    check(GRID "[material]\ndiffusivity = s\nvelocity = r\n" START "[probes]\np = 0.303\n"
               "[state.s]\ninitial = 1\nrate = flux_p + u_p - r\n[state.r]\ninitial = 2\nrate = "
               "total - s - r\n",
          1e-5);
}

TEST(of_elements) {
    check(GRID "degree = 5\ngeometry = sphere\n[material]\ndiffusivity = exp(u * x + t)\n"
               "source = -u^3\n" START "[right]\nflux = -u^4\n",
          1e-5);
    check(GRID
          "degree = 4\n[material]\ndiffusivity = 1 + w^2\nvelocity = grad(w) + u\n[material.w]\n"
          "diffusivity = 1\nsource = u\n" START SECOND_START,
          1e-5);
    check(GRID
          "degree = 10\n[material]\ndiffusivity = 1 + s\nsource = 9 * w - u * s\n[material.w]\n"
          "source = u - 9 * w\n" START SECOND_START
          "[left]\nvalue = s^2\n[state.s]\ninitial = 1\nrate = mean - s - inflow_left\n",
          1e-4);
}

// Each with degree 1, and with elements.
static void check_both(const char *config, double tolerance) {
    char with_elements[1000];
    snprintf(with_elements, sizeof with_elements, "%s[grid]\ndegree = 5\n", config);
    check(config, tolerance);
    check(with_elements, 10 * tolerance);
}

TEST(of_storage_and_flux) {
    check_both(GRID "[material]\nconductivity = 1\nstorage = exp(u) * (1 + t + x)\n" START, 1e-6);
    check_both(GRID "[material]\ndiffusivity = 1\nflux = sin(u) - w * grad(w)\n[material.w]\n"
                    "conductivity = 1\nstorage = w + u^2 / 9\n" START SECOND_START,
               1e-5);
    check_both(GRID "[material]\nflux = -grad(w)\n[material.w]\nstorage = 0\n"
                    "flux = grad(u) / 99\nsource = u^3 - w\n" START SECOND_START,
               1e-4);
    check_both(GRID "[material]\ndiffusivity = 1\nsource = grad(u^2)^2 / 9\n" START, 1e-5);
}

TEST(of_constraints) {
    check_both(GRID "[material]\ndiffusivity = 1\nsource = -mean * u\n" START
                    "[left]\nflux = s\n[state.s]\nequation = total + s - 2\n",
               1e-5);
    check_both(LAYER("a") "diffusivity = u\npotential = u^2\n" LAYER(
                   "b") "diffusivity = 2\nresistance = 3\n" START,
               1e-6);
}

TEST(of_moving_faces) {
    check_both("[grid]\nlength = 1 + s\norigin = 1\npoints = 101\ngeometry = sphere\n[material]\n"
               "diffusivity = 1\nsource = -x * u\n" START "[state.s]\nrate = 1 - total\n",
               1e-4);
    check_both(
        "[grid]\ngeometry = cylinder\n" LAYER("a") "conductivity = 1\nstorage = u + 9\n" LAYER(
            "b") "diffusivity = 2\nfront = 1.25, 1.25\n" START,
        1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_one_field),        cmocka_unit_test(of_joints),
        cmocka_unit_test(of_advection),        cmocka_unit_test(of_several_fields),
        cmocka_unit_test(of_states),           cmocka_unit_test(of_elements),
        cmocka_unit_test(of_storage_and_flux), cmocka_unit_test(of_constraints),
        cmocka_unit_test(of_moving_faces)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

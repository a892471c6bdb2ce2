// The source that is printed for formulas must compile, which needs no GPU.
#include "unit/unit.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utime.h>

#include "backend/gpu.h"
#include "backend/gpu_layout.h"
#include "base/cache.h"
#include "job/job.h"

#ifdef WITH_CUDA
#include "backend/cuda/compile.h"
#include "backend/cuda/launch.h"

static const char EVERY_OPERATION[] =
    "[table.f]\nfile = configs/summer_day.csv\nbeyond = repeat\n[grid]\ndx = "
    "0.1\n[layer.a]\nthickness = 1\n"
    "diffusivity = 2 + sin(u) * cos(t) + tanh(x)^2.5 + f(u) / 99\n[layer.b]\nthickness = "
    "1\npartition = 2\nresistance = 1\n"
    "diffusivity = 1\nsource = if(u < 1 && t >= 0 || x == 2, erf(u) - erfc(t), floor(u)) + mod(t, "
    "2) + min(u, abs(x))\n"
    "[left]\nvalue = tan(t) + sinh(t) - cosh(t) + asin(t) + acos(t) + atan(t) + asinh(t) + acosh(2 "
    "+ t) + atanh(t)\n[right]\nflux = -exp(u) * log(2 + u) / log10(9 + "
    "t) + sqrt(max(t, u))\n"
    "[time]\ndt = 1e-4\nsteps = 1\n";

// The code must be for that GPU, and hold the kernel under the name that it is loaded by.
static void compile(diff1d_job *job, const char *config, const char *override, int major,
                    int shape) {
    diff1d_load_text(job, config);
    diff1d_override(job, override);
    assert_true(job_plan(job));
    const struct workload *workload = &job->simulation->plan.workload;
    const char *code = compile_kernel(
        workload->system,
        &(struct gpu){.major = major, .multiprocessors = 100, .shared_bytes = 227 << 10}, shape,
        workload->numbers_vary, &job->arena);
    assert_string_equal(diff1d_error(job), "");
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)code;
    assert_memory_equal(header->e_ident, ELFMAG, SELFMAG);
    assert_int_equal(header->e_machine, EM_CUDA);

    const Elf64_Shdr *sections = (const Elf64_Shdr *)(code + header->e_shoff);
    size_t kernel_bytes = 0;
    for (int i = 0; i < header->e_shnum; i++)
        if (strcmp(code + sections[header->e_shstrndx].sh_offset + sections[i].sh_name,
                   ".text.advance") == 0)
            kernel_bytes = sections[i].sh_size;
    assert_true(kernel_bytes > 2000);
}

static char cache[] = "/tmp/diff1d-cache-XXXXXX";

// Returns how many entries there were.
static size_t for_each_entry(int (*act)(const char *path)) {
    char pattern[64];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/diff1d/*", cache);
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count; i++)
        assert_int_equal(act(found.gl_pathv[i]), 0);
    globfree(&found);
    return count;
}

static int damage(const char *path) {
    return truncate(path, 500);
}

TEST(every_operation_compiles) {
    static const int SHAPES[] = {SHAPE_WARP_2, SHAPE_WIDE};
    for (int i = 0; i < 2; i++) {
        diff1d_job *job = diff1d_create();
        compile(job, EVERY_OPERATION, i ? "run.precision=double" : "run.precision=single", 8 + i,
                SHAPES[i]);
        diff1d_destroy(job);
    }
    assert_int_equal(for_each_entry(unlink), 2);
}

TEST(a_sweep_compiles_once_for_each_kernel) {
    static const char *const OVERRIDES[] = {"sweep.a=1, 2", "sweep.a=0.25, 2"};
    static const int SHAPES[] = {SHAPE_WARP_8, SHAPE_SHORT};
    for (int i = 0; i < 4; i++) {
        diff1d_job *job = diff1d_create();
        const char *config = arena_print(
            &job->arena,
            "%smethod = %s\n[layer.c]\nthickness = a\npoints = 3\ndiffusivity = a * (1 + u)^a\n",
            EVERY_OPERATION, i < 2 ? "explicit" : "implicit");
        compile(job, config, OVERRIDES[i % 2], 9, SHAPES[i / 2]);
        diff1d_destroy(job);
    }
    assert_int_equal(for_each_entry(unlink), 2);
}

TEST(a_long_member_compiles) {
    diff1d_job *job = diff1d_create();
    compile(
        job,
        "[grid]\nlength = 1\npoints = 5000\n[material]\ndiffusivity = 1 + u * w\n"
        "[material.w]\ndiffusivity = 1\nsource = u - w\n[events]\ne = w_max > 1\n[time]\nend = 1\n",
        "time.method=implicit", 9, SHAPE_LONG);
    diff1d_destroy(job);
    assert_int_equal(for_each_entry(unlink), 1);
}

TEST(a_coupled_problem_compiles) {
    static const char CONFIG[] =
        "[grid]\nlength = 1\n[material]\nconductivity = 1 + u * w\nvelocity = grad(w)\n"
        "capacity = 1 + u^2\n[material.w]\nsource = u - w\n[left]\nvalue = s\nheld = t < 1\n"
        "[state.s]\nrate = w_total - inflow_left\n[time]\nend = 1\n";
    for (int i = 0; i < 2; i++) { // In shared memory, and too large for it.
        diff1d_job *job = diff1d_create();
        compile(job, CONFIG, i ? "grid.points=2000" : "grid.points=20", 8 + i, SHAPE_SHORT);
        diff1d_destroy(job);
    }
    assert_int_equal(for_each_entry(unlink), 2);
}

TEST(the_general_equation_compiles) {
    diff1d_job *job = diff1d_create();
    compile(job,
            "[grid]\ngeometry = sphere\ndx = 0.1\n[layer.a]\nthickness = 1\nstorage = u^3 + 9\n"
            "flux = -grad(u) + on * u^2\n[layer.b]\nthickness = 1\ndiffusivity = 1\nfront = s, s\n"
            "[state.s]\nequation = s - mean\n[stages]\non = s > 1\noff = s < 0\n[time]\nend = 1\n",
            "time.method=implicit", 9, SHAPE_SHORT);
    diff1d_destroy(job);
    assert_int_equal(for_each_entry(unlink), 1);
}

TEST(measures_compile) {
    diff1d_job *job = diff1d_create();
    compile(job,
            "[grid]\nlength = 1\npoints = 13\ndegree = 6\n[material]\ndiffusivity = 1\n[series]\n"
            "s = integral(u * x) + crossing(u - 1)\n[results]\nr = highest(s) + average(mean)\n"
            "[time]\nend = 1\n",
            "time.method=implicit", 9, SHAPE_SHORT);
    diff1d_destroy(job);
    assert_int_equal(for_each_entry(unlink), 1);
}

// That holds as long as a member fits the card's shared memory.
TEST(elements_compile_once_for_any_number_of_points) {
    static const char *const GRIDS[] = {"grid.points=49", "grid.points=13", "grid.points=601"};
    for (int i = 0; i < 3; i++) {
        diff1d_job *job = diff1d_create();
        compile(
            job,
            "[grid]\nlength = 1\ndegree = 6\n[material]\ndiffusivity = 1 + u * w\nvelocity = u\n"
            "[material.w]\nsource = u - w\n[events]\ne = max > 1\n[time]\nend = 1\n",
            GRIDS[i], 9, SHAPE_SHORT);
        diff1d_destroy(job);
    }
    assert_int_equal(for_each_entry(unlink), 1);
}

TEST(a_gpu_that_nvrtc_does_not_know_gets_ptx) {
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, "[grid]\npoints = 9\ndx = 1\n[material]\ndiffusivity = 1 + "
                          "atan(u)\n[time]\ndt = 0.1\nsteps = 1\n");
    assert_true(job_plan(job));
    const char *code = compile_kernel(job->simulation->plan.workload.system,
                                      &(struct gpu){.major = 99}, SHAPE_NARROW, false, &job->arena);
    assert_string_equal(diff1d_error(job), "");
    assert_non_null(strstr(code, ".entry advance"));
    diff1d_destroy(job);
    assert_int_equal(for_each_entry(unlink), 1);
}

TEST(the_cache_serves_other_grids_and_survives_damage) {
    static const char CONFIG[] =
        "[grid]\npoints = 9\ndx = 1\n[material]\ndiffusivity = 1\nsource = -u\n"
        "[time]\nend = 1\nmethod = exponential\n";
    for (int i = 0; i < 3; i++) {
        diff1d_job *job = diff1d_create();
        compile(job, CONFIG, i ? "grid.dx=2" : "grid.dx=1", 9, SHAPE_NARROW);
        diff1d_destroy(job);
        if (i == 1)
            assert_int_equal(for_each_entry(damage), 1);
    }
    assert_int_equal(for_each_entry(unlink), 1);
}

// A sparse file of half the limit, last used on that day of 1970.
static const char *leave_file(const char *name, time_t day, struct arena *arena) {
    const char *path = arena_print(arena, "%s/diff1d/%s", cache, name);
    assert_int_equal(close(creat(path, 0600)), 0);
    assert_int_equal(truncate(path, CACHE_BYTES / 2), 0);
    assert_int_equal(utime(path, &(struct utimbuf){day * 86400, day * 86400}), 0);
    return path;
}

TEST(the_cache_drops_its_oldest_entries_and_nothing_else) {
    struct arena arena = {.error = &(struct error){0}};
    struct cache_key key = {1, "key"};
    assert_true(cache_is_writable());
    const char *foreign = leave_file("notes.txt", 1, &arena);
    const char *oldest = leave_file("00000000000000020000000000000002", 2, &arena);
    const char *older = leave_file("00000000000000030000000000000003", 3, &arena);
    cache_store(key, (struct blob){(char[]){"code"}, 4});
    assert_int_equal(cache_load(key, &arena).size, 4);
    assert_int_not_equal(access(oldest, F_OK), 0);
    assert_int_equal(access(older, F_OK), 0);
    assert_int_equal(access(foreign, F_OK), 0);
    arena_free(&arena);
    assert_int_equal(for_each_entry(unlink), 3);
}

TEST(the_cache_tells_placement_what_it_has) {
    const struct gpu gpu = {.major = 9, .multiprocessors = 100, .shared_bytes = 48 << 10};
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, "[grid]\npoints = 9\ndx = 1\n[material]\ndiffusivity = 1 + u\n"
                          "[time]\ndt = 0.1\nsteps = 1\n");
    assert_true(job_plan(job));
    const struct workload *workload = &job->simulation->plan.workload;
    assert_false(gpu_has_compiled(workload));
    assert_non_null(compile_kernel(workload->system, &gpu,
                                   choose_layout(workload, &gpu, workload->system, 9, 1).shape,
                                   workload->numbers_vary, &job->arena));
    assert_true(gpu_has_compiled(workload));
    diff1d_destroy(job);
    assert_int_equal(for_each_entry(unlink), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cache_drops_its_oldest_entries_and_nothing_else),
        cmocka_unit_test(the_cache_tells_placement_what_it_has),
        cmocka_unit_test(every_operation_compiles),
        cmocka_unit_test(a_gpu_that_nvrtc_does_not_know_gets_ptx),
        cmocka_unit_test(a_sweep_compiles_once_for_each_kernel),
        cmocka_unit_test(a_long_member_compiles),
        cmocka_unit_test(elements_compile_once_for_any_number_of_points),
        cmocka_unit_test(a_coupled_problem_compiles),
        cmocka_unit_test(the_general_equation_compiles),
        cmocka_unit_test(measures_compile),
        cmocka_unit_test(the_cache_serves_other_grids_and_survives_damage)};
    if (!getenv("DIFF1D_SLOW_TESTS")) // The others take two minutes.
        cmocka_set_test_filter("the_cache_*");
    if (!mkdtemp(cache) || setenv("XDG_CACHE_HOME", cache, 1) != 0)
        return EXIT_FAILURE;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    char folder[64];
    snprintf(folder, sizeof folder, "%s/diff1d", cache);
    rmdir(folder);
    rmdir(cache);
    return failures;
}
#else
TEST(generated_source_compiles) {
    skip();
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(generated_source_compiles)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif

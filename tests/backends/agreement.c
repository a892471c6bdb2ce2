// One suite for every back end: each must give the reference's bits on random fields, at sizes and
// step counts on both sides of every boundary that it has.
//
//     agreement DEVICE GROUP
//
// It needs no test library, so it runs on any machine with a GPU. The end-to-end tests call it.
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/launch.h"
#include "backends/compare.h"
#include "support/random.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const char *const PRECISIONS[] = {"double", "single"};

// Each continues the [grid] section.
static const char *const BOUNDARIES[] = {
    "",
    "periodic = true\n",
    "[left]\nvalue = 0.3\n[right]\nvalue = -2\n",
    "[left]\nflux = 0.1\n[right]\nh = 0.2\nambient = 3\n",
};

// The rest of a config, with %d for the steps.
#define EXPLICIT "[time]\ndt = 0.2\nsteps = %d\n"
#define EXPONENTIAL "[time]\nmethod = exponential\nend = %d\n"
#define SERIES "[time]\nmethod = exponential\nend = min(%d, 15) / 2\n"
static const struct kind {
    const char *text;
    int variant;
} KINDS[] = {
    {"diffusivity = 1\n" EXPLICIT, 0},
    {"conductivity = 1 + sin(x) / 2\ncapacity = 2 + cos(x)\n" EXPLICIT, HAS_ARRAYS},
    {"diffusivity = 1\nsource = cos(x)\n" EXPLICIT, HAS_ARRAYS | HAS_SOURCE},
    {"diffusivity = 1\n" SERIES, IS_CHEBYSHEV},
    {"diffusivity = 1 + sin(x) / 2\n" SERIES, IS_CHEBYSHEV | HAS_ARRAYS},
    {"diffusivity = 1\nsource = cos(x)\n" SERIES, IS_CHEBYSHEV | HAS_ARRAYS | HAS_SOURCE},
};

static const char *const FUNCTIONS[] = {
    "[left]\nvalue = t / (1 + t)\n[right]\nflux = -u^3 / 9 + t / 1e4\n[material]\ndiffusivity = "
    "1\n" EXPLICIT,
    "periodic = true\n[material]\ndiffusivity = 1 + u^2 / 2 + mod(x + t, 3) / 9\n" EXPLICIT,
    "[right]\nh = 0.1\nambient = 1\n[material]\ndiffusivity = 1\nsource = mod(x, 2) / 9 - u * "
    "abs(u) / 5\n" EXPLICIT,
    "[left]\nvalue = 1\n[material]\ndiffusivity = 1\nsource = -u / 50\n" SERIES,
};

static void compare_slab(struct path_under_test path, int64_t points, int steps, int precision,
                         const char *boundaries, const char *rest) {
    char tail[512];
    snprintf(tail, sizeof tail, rest, steps);
    compare(path,
            "[run]\nprecision = %s\n[output]\nsnapshots = %d\n[probes]\np = 0.7\n[grid]\ndx = "
            "1\npoints = %lld\n%s%s%s",
            PRECISIONS[precision], steps == 7 || steps == 1500 ? 3 : 1, (long long)points,
            boundaries, *rest == '[' || *rest == 'p' ? "" : "[material]\n", tail);
}

// Around every segment, warp, block and CPU tile.
static void test_sizes(struct path_under_test path) {
    static const int CENTRES[] = {3,   6,   9,   16,   32,   64,   100,  128,  256,
                                  288, 576, 680, 1024, 1152, 2048, 4096, 4608, 14336};
    int turn = 0;
    for (int i = 0; i < COUNT(CENTRES); i++)
        for (int points = CENTRES[i] - 1; points <= CENTRES[i] + 1; points++)
            for (int boundaries = 0; boundaries < COUNT(BOUNDARIES); boundaries++, turn++) {
                compare_slab(path, points, 7, 0, BOUNDARIES[boundaries], KINDS[0].text);
                compare_slab(path, points, 131, 1, BOUNDARIES[boundaries], KINDS[0].text);
                compare_slab(path, points, 140, turn / 5 % 2, BOUNDARIES[boundaries],
                             KINDS[1 + turn % 5].text);
            }
}

// Around every depth of fusion.
static void test_steps(struct path_under_test path) {
    static const int CENTRES[] = {2, 8, 32, 64, 128, 256};
    for (int i = 0; i < COUNT(CENTRES); i++)
        for (int steps = CENTRES[i] - 1; steps <= CENTRES[i] + 1; steps++)
            for (int boundaries = 0; boundaries < COUNT(BOUNDARIES); boundaries++) {
                compare_slab(path, 100, steps, boundaries % 2, BOUNDARIES[boundaries],
                             KINDS[0].text);
                compare_slab(path, 20011, steps, (steps + boundaries) % 2, BOUNDARIES[boundaries],
                             KINDS[0].text);
            }
    compare_slab(path, 100, 1000000, 0, BOUNDARIES[2], KINDS[0].text);
}

// Long enough for the GPU's wide tiles, with a last tile of one point, a full one, and one less.
static void test_wide(struct path_under_test path) {
    for (int turn = 0; turn < 2 * COUNT(KINDS) + 4; turn++) {
        const struct kind *kind = &KINDS[turn < 2 * COUNT(KINDS) ? turn / 2 : 0];
        int depth = shape_depth(kind->variant, turn % 2 ? 4 : 8);
        int tile =
            shape_threads(SHAPE_WIDE) * shape_length(SHAPE_WIDE, kind->variant, turn % 2 ? 4 : 8);
        int steps = depth + turn % 3 - 1;
        compare_slab(path, 410LL * (tile - 2 * depth) + turn % 3 - 1, steps, turn % 2,
                     BOUNDARIES[(turn + turn / 4) % COUNT(BOUNDARIES)], kind->text);
    }
    compare_slab(path, 1500007, 30, 0, "", FUNCTIONS[1]);
    compare_slab(path, 400009, 129, 0, BOUNDARIES[2], KINDS[0].text);
    compare_slab(path, 700001, 129, 0, BOUNDARIES[1], KINDS[0].text);
}

static void test_functions(struct path_under_test path) {
    static const int SIZES[] = {2, 101, 1001, 20011};
    for (int function = 0; function < COUNT(FUNCTIONS); function++)
        for (int size = 0; size < COUNT(SIZES); size++)
            compare_slab(path, SIZES[size], 150, (function + size / 2) % 2, "",
                         FUNCTIONS[function]);
    const char *start = "[grid]\ndx = 1\npoints = 20011\n[time]\ndt = 0.2\nsteps = "
                        "900\n[output]\nsnapshots = 2\n[material]\n";
    compare_failure(path, "%sdiffusivity = 1 - if(x > 9000, t / 50, 0)\n", start);
    compare_failure(path, "%sdiffusivity = 1 + if(x > 12345, t / 50, 0)\n", start);
    compare_failure(path, "%sdiffusivity = 1\n[right]\nh = t / 50\nambient = 0\n", start);
    // Thousands of threads find a fault at once, and all must agree on the first.
    for (int i = 0; i < 20; i++)
        compare_failure(path, "%sdiffusivity = 1 + (t + mod(x, 2)) / 5\n[initial]\nu = %d\n", start,
                        i);
    compare_failure(path, "%sdiffusivity = 1\nsource = if(x > 777, 1e307, 0)\n", start);
}

static void print_layer(FILE *stream, uint64_t *seed, int index, bool joined, bool functions) {
    fprintf(stream,
            "[layer.l%d]\nthickness = %g\npoints = %lld\ngrading = %g\ncapacity = %g\nconductivity "
            "= %g%s\n",
            index, random_between(seed, 0.5, 2),
            (long long)random_whole(seed, 3, random_chance(seed, 0.5) ? 40 : 3000),
            random_chance(seed, 0.5) ? 1 : random_between(seed, 0.3, 3),
            random_between(seed, 0.5, 2), random_between(seed, 0.5, 2),
            functions && index % 2 == 0 ? " * (1 + u^2 / 99)" : " * (2 + sin(x))");
    if (random_chance(seed, 0.4))
        fprintf(stream, "partition = %g\n", random_between(seed, 0.5, 2));
    if (joined && random_chance(seed, 0.4))
        fprintf(stream, "resistance = %g\n", random_between(seed, 0.01, 1));
    if (random_chance(seed, 0.4) || functions)
        fprintf(stream, "source = %s\n", functions && index == 1 ? "x - u" : "cos(x)");
}

// Steps are a part of the stable one, which a first job finds.
static void compare_random_problem(struct path_under_test path, uint64_t seed, bool functions) {
    char config[4096] = "";
    FILE *stream = fmemopen(config, sizeof config, "w");
    int boundaries = (int)random_whole(&seed, 0, COUNT(BOUNDARIES) - 1);
    fprintf(stream,
            "[run]\nprecision = %s\n[probes]\np = 1.4\n[grid]\norigin = 1\ngeometry = %s\n%s",
            PRECISIONS[random_whole(&seed, 0, 1)],
            GEOMETRY_NAMES[boundaries == 1 ? SLAB : random_whole(&seed, SLAB, SPHERE)],
            BOUNDARIES[boundaries]);
    for (int i = 0, layers = (int)random_whole(&seed, 1, 4); i < layers; i++)
        print_layer(stream, &seed, i, i > 0 || boundaries == 1, functions);
    fclose(stream);
    diff1d_job *job = diff1d_create();
    diff1d_load_text(job, config);
    diff1d_override(job, "time.end=1e-9");
    double dt = job_plan(job) ? 0.7 * job->simulation->plan.stepping.stability.step : NAN;
    diff1d_destroy(job);
    compare(
        path, "%s[time]\ndt = %g\nend = %g\nmethod = %s\n[output]\ninterval = %g\nstride = %d\n",
        config, dt, 300.5 * dt,
        !functions && path.chunks == 0 && random_chance(&seed, 0.3) ? "exponential" : "explicit",
        140.3 * dt, random_chance(&seed, 0.7) ? 1 : 7);
}

static void test_random(struct path_under_test path) {
    for (uint64_t seed = 0; seed < 120; seed++)
        compare_random_problem(path, seed, seed % 24 == 0);
}

static void test_streamed(struct path_under_test path) {
    static const int CHUNKS[] = {1, 2, 3, 5, 37};
    for (int i = 0; i < COUNT(CHUNKS); i++) {
        path.chunks = CHUNKS[i];
        for (int boundaries = 0; boundaries < COUNT(BOUNDARIES); boundaries++) {
            path.depth = 300;
            compare_slab(path, 50021, 7, 0, BOUNDARIES[boundaries],
                         KINDS[0].text); // Fewer steps than the halo.
            compare_slab(path, 50021, 701, boundaries % 2, BOUNDARIES[boundaries],
                         KINDS[0].text); // Several passes.
            compare_slab(path, 1297, 90, 0, BOUNDARIES[boundaries],
                         KINDS[1].text); // With 37, the last chunk is 1 point.
            compare_slab(path, 20011, 400, boundaries / 2, BOUNDARIES[boundaries],
                         KINDS[2 + (i + boundaries) % 4].text);
        }
        compare_slab(path, 50021, 400, 1 - i % 2, "", FUNCTIONS[i % COUNT(FUNCTIONS)]);
        for (uint64_t seed = 0; seed < 6; seed++)
            compare_random_problem(path, 1000 + 6 * (uint64_t)i + seed, false);
    }
    compare_failure(
        path,
        "[grid]\ndx = 1\npoints = 20011\n[time]\ndt = 0.2\nsteps = 900\n[output]\nsnapshots = 2\n"
        "[material]\ndiffusivity = 1 - if(x > 9000, t / 50, 0)\n");
    path = (struct path_under_test){.device = path.device, .cap = "2MB"};
    for (int kind = 0; kind < COUNT(KINDS); kind++)
        compare_slab(path, 200003, 200, 0, BOUNDARIES[kind % COUNT(BOUNDARIES)], KINDS[kind].text);
    path.cap = "100MB"; // Chunks large enough for wide tiles.
    compare_slab(path, 7000003, 150, 0, BOUNDARIES[1], KINDS[0].text);
}

// These are run for so long that the exponential method takes rational jumps.
static const char *const JUMP_KINDS[] = {
    "diffusivity = 1\n" EXPONENTIAL,
    "conductivity = 1 + sin(x) / 2\ncapacity = 2 + cos(x)\n" EXPONENTIAL,
    "diffusivity = 1\nsource = cos(x) / 1e4\n" EXPONENTIAL,
    "diffusivity = 1\nsource = (cos(x / 99) - u) / 1e4\n" EXPONENTIAL,
};

// Around each length of tile, and each width of branch.
static void test_jumps(struct path_under_test path) {
    static const int CENTRES[] = {3, 17, 33, 49, 129, 257, 513, 769, 4097, 4353, 8193, 65537};
    int turn = 0;
    for (int i = 0; i < COUNT(CENTRES); i++)
        for (int points = CENTRES[i] - 1; points <= CENTRES[i] + 1; points++)
            for (int boundaries = 0; boundaries < COUNT(BOUNDARIES); boundaries++, turn++) {
                compare_slab(path, points, turn % 3 ? 1500 : 1000000, turn / 7 % 2,
                             BOUNDARIES[boundaries], JUMP_KINDS[0]);
                compare_slab(path, points, turn % 2 ? 1500 : 1000000, turn / 5 % 2,
                             BOUNDARIES[boundaries], JUMP_KINDS[1 + turn % 3]);
            }
}

// Its snapshots are reached by a series, two jumps, and a series again.
static const char MIXED[] =
    "[grid]\ndx = 1\npoints = 9001\n[left]\nvalue = 1\n[right]\nflux = 1 - u\n"
    "[material]\ndiffusivity = 1\nsource = -u / 1e4\n[output]\ntimes = 2, "
    "500, 9000\n[time]\nmethod = exponential\nend = 9003\n";

static void test_mixed(struct path_under_test path) {
    compare(path, "%s", MIXED);
    path.cap = strcmp(path.device, "gpu") == 0 ? "700KB" : NULL;
    compare(path, "%s", MIXED);
}

static void test_streamed_jumps(struct path_under_test path) {
    static const int CHUNKS[] = {1, 2, 5, 37};
    path.depth = 1;
    for (int i = 0; i < COUNT(CHUNKS) * COUNT(BOUNDARIES); i++) {
        path.chunks = CHUNKS[i / COUNT(BOUNDARIES)];
        for (int kind = 0; kind < 2; kind++)
            compare_slab(path, 16384 + i % 3, 5000, i / 3 % 2, BOUNDARIES[i % COUNT(BOUNDARIES)],
                         JUMP_KINDS[kind ? 1 + i % 3 : 0]);
    }
    path = (struct path_under_test){.device = path.device, .cap = "1MB"};
    for (int kind = 0; kind < COUNT(JUMP_KINDS); kind++)
        compare_slab(path, 100003, 5000, 0, BOUNDARIES[kind], JUMP_KINDS[kind]);
}

// A little of each path, for tools that slow the kernels a hundredfold.
static void test_few(struct path_under_test path) {
    static const int SIZES[] = {3, 101, 256, 1001, 9001};
    for (int i = 0; i < 2 * COUNT(SIZES); i++)
        compare_slab(path, SIZES[i / 2], 7, i % 2, BOUNDARIES[i % COUNT(BOUNDARIES)],
                     KINDS[i % COUNT(KINDS)].text);
    for (int i = 0; i < 2 * COUNT(SIZES); i++)
        compare_slab(path, SIZES[i / 2], 1500, i / 3 % 2, BOUNDARIES[(i + 1) % COUNT(BOUNDARIES)],
                     JUMP_KINDS[i % COUNT(JUMP_KINDS)]);
    compare_slab(path, 20011, 7, 1, "", FUNCTIONS[2]);
    compare_slab(path, 5500003, 2, 0, BOUNDARIES[2], KINDS[0].text);
    path.chunks = strcmp(path.device, "gpu") == 0 ? 5 : 0;
    path.depth = 4;
    compare_slab(path, 30011, 9, 0, BOUNDARIES[1], KINDS[1].text);
    compare_slab(path, 30011, 1500, 0, BOUNDARIES[2], JUMP_KINDS[0]);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(struct path_under_test path);
    } GROUPS[] = {{"sizes", test_sizes},
                  {"steps", test_steps},
                  {"wide", test_wide},
                  {"functions", test_functions},
                  {"random", test_random},
                  {"streamed", test_streamed},
                  {"jumps", test_jumps},
                  {"mixed", test_mixed},
                  {"streamed-jumps", test_streamed_jumps},
                  {"few", test_few}};
    for (int i = 0; count == 3 && i < COUNT(GROUPS); i++)
        if (strcmp(words[2], GROUPS[i].name) == 0)
            GROUPS[i].run((struct path_under_test){.device = words[1]});
    printf("%d comparisons, %d disagreements\n", comparisons, disagreements);
    return comparisons > 0 && disagreements == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

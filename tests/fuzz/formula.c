#include "fuzz/fuzz.h"

#include "formula/calculus.h"
#include "formula/parse.h"
#include "formula/pieces.h"
#include "numerics/integrate/features.h"

// The fuzzers are built with clang, where the block evaluator calls the same C library as the
// scalar one. So the two must agree exactly.
static bool evaluate(struct forest *forest, formula root) {
    static const double X[] = {-1, 0, 0.5, 1e300};
    static const double U[] = {2, -0.5, 0, 1e-300};
    struct program program;
    if (!program_compile(forest, root, NO_FORMULA, &program) ||
        !program_split(forest, root, (struct bounds){-5, 5}, &program))
        return false;
    double block[4];
    program_points(&program,
                   arena_array(forest->arena, program_scratch_bytes(program.registers), 1),
                   &(struct points){4, X, U, 3, .values = block});
    for (int i = 0; i < 4; i++) {
        double one = program_value(&program, X[i], U[i], 3);
        if (block[i] != one && !(isnan(block[i]) && isnan(one)))
            abort();
    }
    struct functions functions = {.programs = &program};
    first_breakpoint(&functions, 0, -5, 5);
    bound_function(&functions, 0, &(struct box){{{-1, 1}, {0, 2}, {-5, 5}}, {0, 2, 10}});
    return true;
}

static bool read_text(char *text, struct arena *arena) {
    static const double COLUMN[] = {0, 1, 3};
    struct forest model;
    forest_open(&model, arena);
    forest_add_table(&model, (struct table){.name = "f", .lookup = {.rows = 3, .repeats = true}},
                     COLUMN, COLUMN);
    struct parameter parameters[] = {
        {"a", .slot.formula = formula_parameter(&model, 0, formula_constant(&model, 2), false)},
        {"b", .slot.formula = formula_parameter(&model, 1, NO_FORMULA, true), .swept = "b"}};
    const char *swept = NULL;
    struct scope scope = {
        .parameters = parameters, .variables = OF_X | OF_U | OF_T, .swept = &swept};
    names_add(&scope.names, "a", arena);
    names_add(&scope.names, "b", arena);
    formula root = formula_parse(&model, scope, text, arena->error);

    struct forest bound;
    if (failed(arena->error) || !forest_branch(&bound, &model, arena))
        return false;
    root = formula_bind(&bound, &model, (double[]){NAN, 0.5}, NAN)[root];
    return evaluate(&bound, root) && evaluate(&bound, formula_derivative(&bound, root, VARIABLE_U));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    return fuzz(bytes, size, read_text);
}

#include "fuzz/fuzz.h"

#include "formula/calculus.h"
#include "formula/parse.h"
#include "formula/switches.h"

static bool evaluate(struct forest *forest, formula root) {
    static const double VALUES[] = {-1, 0, 0.5, 1e300};
    struct program program;
    if (!program_compile(forest, root, &program))
        return false;
    program_value(&program, 1, 2, 3);
    program_block(&program, arena_array(forest->arena, program_scratch_bytes(program.registers), 1),
                  4, VALUES, VALUES, 3);
    first_switch(program_may_switch, &program, 1, -5, 5, 1e-3);
    return true;
}

static bool read_text(char *text, struct arena *arena) {
    static const double COLUMN[] = {0, 1, 3};
    struct parameter parameters[] = {{.name = "a", .value = 2},
                                     {.name = "b", .value = 0.5, .swept = "b"}};
    const char *swept = NULL;
    struct scope scope = {
        .parameters = parameters, .variables = OF_X | OF_U | OF_T, .swept = &swept};
    names_add(&scope.names, "a", arena);
    names_add(&scope.names, "b", arena);
    struct forest forest;
    forest_open(&forest, arena);
    forest_add_table(&forest, (struct table){.name = "f", .lookup = {.rows = 3, .repeats = true}},
                     COLUMN, COLUMN);
    formula root = formula_parse(&forest, scope, text, arena->error);
    return !failed(arena->error) && evaluate(&forest, root) &&
           evaluate(&forest, formula_derivative(&forest, root, VARIABLE_U));
}

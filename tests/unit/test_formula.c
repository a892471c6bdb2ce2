#include "unit/unit.h"

#include <stdlib.h>
#include <string.h>

#include "formula/calculus.h"
#include "formula/linearity.h"
#include "formula/parse.h"
#include "formula/pieces.h"
#include "formula/print.h"
#include "numerics/integrate/features.h"
#include "support/random.h"

static struct error error;
static struct arena arena = {.error = &error};
static struct forest forest;

static int open_forest(void **state) {
    (void)state;
    error = (struct error){0};
    forest_open(&forest, &arena);
    const double arguments[] = {0, 1, 3};
    const double values[] = {10, 20, 0};
    forest_add_table(&forest, (struct table){"line", .lookup = {.rows = 3}}, arguments, values);
    forest_add_table(
        &forest, (struct table){"stairs", .lookup = {.rows = 3, .steps = true, .repeats = true}},
        arguments, values);
    return 0;
}

static int close_forest(void **state) {
    (void)state;
    arena_free(&arena);
    return 0;
}

static formula parse(const char *text) {
    struct parameter parameters[] = {{"T", .slot.formula = formula_constant(&forest, 300)}};
    struct scope scope = {parameters, .variables = OF_X | OF_U | OF_T};
    names_add(&scope.names, "T", forest.arena);
    return formula_parse(&forest, scope, text, &error);
}

static struct program compile(formula root) {
    struct program program;
    assert_string_equal(error.message, "");
    assert_true(program_compile(&forest, root, NO_FORMULA, &program));
    return program;
}

static double value(const char *text, double x, double u, double t) {
    struct program program = compile(parse(text));
    return program_value(&program, x, u, t);
}

TEST(values_follow_the_usual_rules) {
    static const struct {
        const char *text;
        double value;
    } CASES[] = {{"-2^2", -4},
                 {"2^3^2", 512},
                 {"2**-1", 0.5},
                 {"1 - 2 - 3", -4},
                 {"8 / 4 / 2", 1},
                 {"-x^2", -4},
                 {"x^-3", 0.125},
                 {"x^0", 1},
                 {"x^0.5", M_SQRT2},
                 {"1 + 2 * u", 7},
                 {"t / T", 0.02},
                 {"COS(Pi)", -1},
                 {"x < u && u <= 3", 1},
                 {"x > u || x != 2", 0},
                 {"!(x >= 2)", 0},
                 {"if(x == 2, 7, 8)", 7},
                 {"x < 0 && log(-x) < 1", 0},
                 {"mod(-1, u)", 2},
                 {"min(t, x, u)", 2},
                 {"max(x, u)", 3},
                 {"floor(-x / u)", -1},
                 {"erf(x) + erfc(x)", 1},
                 {"log10(1e3) + abs(-.5)", 3.5},
                 {"line(x)", 10},
                 {"line(-x)", 10},
                 {"line(t)", 0},
                 {"stairs(x)", 20},
                 {"stairs(t + 0.5)", 10},
                 {"stairs(-x / 4)", 20}};
    for (size_t i = 0; i < COUNT(CASES); i++)
        assert_close(value(CASES[i].text, 2, 3, 6), CASES[i].value, 1e-15);
}

TEST(nothing_hides_a_nan) {
    static const char *const CASES[] = {"min(u, 1)", "min(1, u)",       "max(u, 1)",
                                        "max(1, u)", "if(u < 1, 2, 3)", "line(u)"};
    for (size_t i = 0; i < COUNT(CASES); i++)
        assert_true(isnan(value(CASES[i], 0, NAN, 0)));
}

TEST(mistakes_are_named) {
    static const char *const CASES[][2] = {
        {"2 x", "write '*'"},       {"100 mm", "no units"},
        {"0,2", "comma"},           {"sqr(x)", "Did you mean 'sqrt'"},
        {"(1", "')' is missing"},   {"1 +", "value is missing"},
        {"0 < x < 1", "chained"},   {"if(x, 1)", "takes 3"},
        {"x = 1", "'=='"},          {"sin", "is a function"},
        {"T(2)", "not a function"}, {"0x10", "decimal"},
        {"nan", "unknown name"}};
    for (size_t i = 0; i < COUNT(CASES); i++) {
        error = (struct error){0};
        assert_int_equal(parse(CASES[i][0]), NO_FORMULA);
        if (!strstr(error.message, CASES[i][1]))
            fail_test("'%s' gave: %s\n", CASES[i][0], error.message);
    }
}

TEST(length_needs_no_stack_and_depth_is_bounded) {
    enum { TERMS = 100000 };
    static char text[2 * TERMS];
    for (int i = 0; i < 2 * TERMS - 1; i++)
        text[i] = "x+"[i % 2];
    assert_close(value(text, 2, 0, 0), 2 * TERMS, 0);
    static const char *const OPENINGS[] = {"((", "--", "!!", "2^"};
    for (size_t kind = 0; kind < COUNT(OPENINGS); kind++) {
        for (int i = 0; i < 2 * TERMS - 2; i++)
            text[i] = OPENINGS[kind][i % 2];
        error = (struct error){0};
        parse(text);
        assert_non_null(strstr(error.message, "nested"));
    }
}

static const char *const SMOOTH[] = {
    "sin(u) * cos(2 * u) - tan(u)",
    "sinh(u) / cosh(x * u) + tanh(u)",
    "asin(u / 9) * acos(u / 8) + atan(x * u) + atan2(u, -x)",
    "asinh(u) * acosh(2 + u^2) + atanh(u / 9) + hypot(u, x) * log2(2 + u^2)",
    "exp(-u^2) + log(u) + log10(u)",
    "sqrt(u) * abs(-u)",
    "erf(u) + 2 * erfc(u)",
    "log(1 + exp(3 * u)) + log(cosh(u)) * sqrt(u^2 + 2) + exp(u) / (2 + exp(u))",
    "u^2.5 + x^u + u^u",
    "min(u, x) + max(u^2, 0) + if(u < 1, u, 0)",
    "mod(5 * u, 1) + mod(x, u) + line(u)"};

TEST(derivatives_match_differences) {
    for (size_t i = 0; i < COUNT(SMOOTH); i++) {
        struct program slope = compile(formula_derivative(&forest, parse(SMOOTH[i]), VARIABLE_U));
        double difference =
            (value(SMOOTH[i], 2, 0.7 + 1e-6, 0) - value(SMOOTH[i], 2, 0.7 - 1e-6, 0)) / 2e-6;
        assert_close(program_value(&slope, 2, 0.7, 0), difference, 1e-8);
    }
}

TEST(a_point_has_one_value_wherever_its_block_begins) {
    double u[BLOCK];
    for (int i = 0; i < BLOCK; i++)
        u[i] = 0.1 + i / 300.0;
    for (size_t i = 0; i < COUNT(SMOOTH); i++) {
        struct program program = compile(parse(SMOOTH[i]));
        double *scratch = arena_array(&arena, program_scratch_bytes(program.registers), 1);
        double whole[BLOCK];
        program_points(&program, scratch, &(struct points){BLOCK, u, u, .values = whole});
        for (int first = 0; first + 3 <= BLOCK; first++) {
            double part[3];
            program_points(&program, scratch,
                           &(struct points){3, u + first, u + first, .values = part});
            assert_memory_equal(part, whole + first, sizeof part);
            assert_close(whole[first], program_value(&program, u[first], u[first], 0), 1e-13);
        }
    }
}

TEST(linearity_is_read_from_the_structure) {
    assert_true(formula_is_linear(&forest, parse("if(x < 1, -u / 3, sin(x) * (1 - u))"), OF_U));
    static const char *const NONLINEAR[] = {"u * u", "1 / u", "abs(u)", "if(u < 1, 1, 2)",
                                            "line(u)"};
    for (size_t i = 0; i < COUNT(NONLINEAR); i++)
        assert_false(formula_is_linear(&forest, parse(NONLINEAR[i]), OF_U));
}

static double breakpoint_of(const char *text, double from, double to) {
    struct program program = compile(parse(text));
    return first_breakpoint(&(struct functions){.programs = &program}, 0, from, to);
}

TEST(the_first_breakpoint_is_found_however_brief) {
    static const struct {
        const char *text;
        double time;
    } CASES[] = {{"if(t < 100, 1, 0)", 100},
                 {"(t - 50)^2 < 1e-8", 50 - 1e-4},
                 {"x * (sin(t / 1e6) > 0.5)", 1e6 * M_PI / 6},
                 {"abs(t - 7)", 7},
                 {"line(t / 60)", 60},
                 {"mod(t, 9)", 9},
                 {"u + min(exp(t / 1e6), 2)", 1e6 * M_LN2},
                 {"sin(x) + if(x < 1, t, 0) + (exp(-t) < 2) + (u < t)", 1e6}};
    for (size_t i = 0; i < COUNT(CASES); i++)
        assert_close(breakpoint_of(CASES[i].text, 0.01, 1e6), CASES[i].time, 1e-12 * CASES[i].time);
}

static struct enclosure enclosure_of(const struct program *program, double from, double to) {
    struct box box = box_at(2, 0, 0);
    box_move(&box, VARIABLE_U, from, to);
    return bound_function(&(struct functions){.programs = program}, 0, &box).value;
}

// Where nothing is rough, the Taylor terms also bound the differences of five samples.
static void check_enclosure(const struct program *program, double from, double to) {
    struct enclosure bound = enclosure_of(program, from, to);
    double samples[TAYLOR_TERMS + 1];
    double slack = 0;
    for (int i = 0; i <= TAYLOR_TERMS; i++) {
        samples[i] = program_value(program, 2, from + (to - from) * (0.1 + 0.2 * i), 0);
        slack = fmax(slack, 1e-13 * (1 + fabs(samples[i])));
        assert_true(samples[i] >= bound.low - slack && samples[i] <= bound.high + slack);
    }
    for (int order = 1; order <= TAYLOR_TERMS && bound.rough == 0; order++) {
        for (int i = 0; i + order <= TAYLOR_TERMS; i++)
            samples[i] = (samples[i + 1] - samples[i]) / (0.2 * order);
        slack *= 10;
        assert_true(fabs(samples[0]) <= bound.taylor[order - 1] + slack);
    }
}

TEST(an_enclosure_holds_every_value_and_derivative) {
    static const char *const CASES[] = {"sin(7 * u) * cos(2 * u)",
                                        "tan(u)",
                                        "sinh(u) / cosh(x * u)",
                                        "tanh(9 * (u - 1))",
                                        "atan(9 * (u - 1)) + asinh(7 * u)",
                                        "asin(0.99 * sin(u)) + 2 * acos(0.9 * cos(u))",
                                        "acosh(1.01 + u^2) + atanh(0.99 * sin(u))",
                                        "exp(-u^2)",
                                        "log(u) + log10(u)",
                                        "sqrt(u) * abs(1 - u)",
                                        "erf(5 * u - 4) + 2 * erfc(u)",
                                        "u^2.5 + x^u + u^u",
                                        "u^-3 - (u - 1)^3",
                                        "1 / (u - 1)",
                                        "min(u, x) + max(u^2, 1)",
                                        "if(u < 1, u, 0)",
                                        "floor(3 * u)",
                                        "mod(5 * u, 1) + mod(x, u)",
                                        "stairs(3 * u)",
                                        "log(1 + exp(9 * (u - 1)))",
                                        "log(cosh(9 * (u - 1)))",
                                        "sqrt((u - 1)^2 + 0.01)",
                                        "1 / (1 + exp(9 * (u - 1)))",
                                        "log(1 + exp(9 * sin(3 * u))) - u",
                                        "log(1 + exp(9 * (1 - u))) / 9 + u",
                                        "log(cosh(9 * (u - 1))) - log(cosh(9 * (u - 2)))",
                                        "exp(u - 2 + sqrt((u - 2)^2 + 0.01))",
                                        "sqrt((u + sin(u))^2 + 1) - 2 * u",
                                        "mod(u, 1) - u",
                                        "max(u, 2 * u - 1) - abs(u - 2)",
                                        "log(1 + u + exp(200 * u))"};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT(CASES); i++) {
        struct program program = compile(parse(CASES[i]));
        for (int trial = 0; trial < 2000; trial++) {
            double from = 0.01 + 3 * random_between(&seed, 0, 1);
            check_enclosure(&program, from, from + pow(10, 0.5 - 3 * random_between(&seed, 0, 1)));
        }
    }
}

TEST(a_narrow_feature_of_any_shape_is_rough) {
    static const char *const NARROW[] = {"exp(-((u - 0.37) / 1e-4)^2)",
                                         "100 * u + 1e-3 / (1 + (1e4 * (u - 0.37))^2)",
                                         "1 / cosh(1e3 * (u - 0.37))",
                                         "tanh(1e4 * (u - 0.37)) - tanh(1e4 * (u - 0.38))",
                                         "sin(pi * u)^1000",
                                         "max(0, 1e-4 - abs(u - 0.37))",
                                         "line(1e4 * (u - 0.37))"};
    for (size_t i = 0; i < COUNT(NARROW); i++) {
        struct program program = compile(parse(NARROW[i]));
        assert_true(enclosure_of(&program, 0.1, 0.9).rough > 0);
    }
    struct program smooth = compile(parse("exp(2 * u) * (1 - u) + sin(u) / (2 + u)"));
    assert_true(enclosure_of(&smooth, 0.1, 0.9).rough == 0);
}

TEST(a_fused_formula_keeps_its_value) {
    double u = 0.7;
    double e = exp(u);
    const struct {
        const char *text;
        double value;
    } CASES[] = {{"log(3 * exp(u) + 2)", log(3 * e + 2)},
                 {"log(exp(u) + 2 * exp(-u))", log(e + 2 / e)},
                 {"log10(1 + 10^u)", log10(1 + pow(10, u))},
                 {"log(2 * cosh(u))", log(e + 1 / e)},
                 {"log(exp(u) + -1)", log(e - 1)},
                 {"u / (2 + 3 * exp(u))", u / (2 + 3 * e)},
                 {"(5 - u * exp(u) / 7) / (2 + 3 * exp(u))", (5 - u * e / 7) / (2 + 3 * e)},
                 {"-exp(u) * exp(u) / (1 + exp(u))^2", -e * e / (1 + e) / (1 + e)},
                 {"(exp(u) - exp(-u)) / (exp(u) + exp(-u))", tanh(u)},
                 {"(exp(u) + 1) / (exp(u) + exp(-u))", (e + 1) / (e + 1 / e)},
                 {"exp(2 * u) / (1 + exp(3 * u))", e * e / (1 + e * e * e)},
                 {"(2 + 3 * u * u)^0.5 + sqrt(2 + 3 * u^2)", 2 * sqrt(2 + 3 * u * u)},
                 {"sqrt((u + 1) * (u + 2) + 3)", sqrt((u + 1) * (u + 2) + 3)},
                 {"log(1 + exp(1e4 * u))", 1e4 * u},
                 {"log(cosh(-1e4 * u))", 1e4 * u - M_LN2},
                 {"exp(1e4 * u) / (1 + exp(1e4 * u))", 1}};
    for (size_t i = 0; i < COUNT(CASES); i++)
        assert_close(value(CASES[i].text, 0, u, 0), CASES[i].value, 1e-14 * fabs(CASES[i].value));
}

TEST(a_smoothed_ramp_is_flat_beyond_its_corners) {
    static const char *const RAMPS[] = {
        "log(cosh(u - 1)) - log(cosh(u - 2))", "log(1 + exp(5 * u)) / 5 - log(1 + exp(u - 1))",
        "sqrt((u - 1)^2 + 1e-4) - sqrt((u - 2)^2 + 1e-4)", "exp(u) / (1 + exp(u))"};
    for (size_t i = 0; i < COUNT(RAMPS); i++) {
        struct program program = compile(parse(RAMPS[i]));
        struct enclosure ramp = enclosure_of(&program, 1000, 3000);
        assert_true(ramp.rough == 0 && ramp.taylor[0] < 1e-6);
        assert_close(ramp.low, 1, 1e-6);
        assert_close(ramp.high, 1, 1e-6);
        assert_true(enclosure_of(&program, -1000, 3000).rough > 0.5);
    }
}

TEST(a_huge_argument_is_not_rough) {
    struct program program = compile(parse("log(1 + u + exp(u))"));
    assert_true(enclosure_of(&program, 500, 500.1).rough == 0);
}

TEST(only_trends_in_one_variable_cancel) {
    struct program program = compile(parse("u - t"));
    struct box box = {{{0, 1}, {0, 1}, {0, 1}}, {1, 1, 1}};
    struct enclosure gap = bound_function(&(struct functions){.programs = &program}, 0, &box).value;
    assert_true(gap.low == -1 && gap.high == 1 && gap.taylor[0] == 2);
}

TEST(a_sum_of_pulses_is_short_at_any_time) {
    enum { PULSES = 500 };
    const char *text = "0";
    for (int i = 0; i < PULSES; i++)
        text = arena_print(&arena, "%s + exp(-((t - %d) / 0.01)^2)", text, i);
    formula root = parse(text);
    struct program whole = compile(root);
    struct program split = compile(root);
    assert_true(program_split(&forest, root, (struct bounds){0, PULSES}, &split));
    for (int i = 0; i < 10 * PULSES; i++) {
        double t = 0.1001 * i;
        assert_true(t > PULSES || program_during(&split, t, t)->count < whole.count / 20);
        assert_true(t > PULSES || program_value(&split, 0, 0, t) == program_value(&whole, 0, 0, t));
    }
}

// The same tree gives the same bits, and the same kernel.
TEST(a_bound_parameter_gives_the_tree_of_its_value_written_out) {
    static const char *const CASES[] = {"u^a", "a * u / (2 * a + 2)", "if(a > 1, u^2, 3) + line(a)",
                                        "b * x + min(a, b, u)", "(a - 1) * sin(u)"};
    for (size_t i = 0; i < COUNT(CASES); i++) {
        for (int a = 0; a <= 3; a++) {
            formula slot = formula_parameter(&forest, 0, formula_constant(&forest, 7), false);
            struct parameter slots[] = {
                {"a", .slot.formula = slot},
                {"b", .slot.formula =
                          formula_parameter(&forest, 1, formula_scale(&forest, 3, slot), false)}};
            struct parameter numbers[] = {{"a", .slot.formula = formula_constant(&forest, a)},
                                          {"b", .slot.formula = formula_constant(&forest, 3 * a)}};
            struct scope scope = {slots, .variables = OF_X | OF_U};
            names_add(&scope.names, "a", &arena);
            names_add(&scope.names, "b", &arena);
            formula with_slots = formula_parse(&forest, scope, CASES[i], &error);
            scope.parameters = numbers;
            struct program expected = compile(formula_parse(&forest, scope, CASES[i], &error));

            struct forest bound;
            struct program got;
            forest_branch(&bound, &forest, &arena);
            assert_true(program_compile(
                &bound, formula_bind(&bound, &forest, (double[]){a, NAN}, NAN)[with_slots],
                NO_FORMULA, &got));
            assert_true(program_hash(&got, 0) == program_hash(&expected, 0));
            assert_close(program_value(&got, 0.3, 0.7, 0), program_value(&expected, 0.3, 0.7, 0),
                         0);
        }
    }
}

// The quotients lie at and beside whole numbers, where a division rounds the wrong way.
TEST(a_remainder_is_exact) {
    uint64_t seed = 1;
    for (int i = 0; i < 100000; i++) {
        double b = random_between(&seed, -3, 3);
        double a = b * round(ldexp(random_between(&seed, -1, 1), (int)random_whole(&seed, 0, 60)));
        a = i % 3 == 0 ? a : nextafter(a, i % 3 == 1 ? INFINITY : -INFINITY);
        double exact = fmod(a, b);
        exact += exact != 0 && (exact < 0) != (b < 0) ? b : 0;
        assert_true(floored_remainder(a, b) == exact);
    }
}

#define WITH_FOREST(test) cmocka_unit_test_setup_teardown(test, open_forest, close_forest)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_FOREST(values_follow_the_usual_rules),
        WITH_FOREST(nothing_hides_a_nan),
        WITH_FOREST(mistakes_are_named),
        WITH_FOREST(a_bound_parameter_gives_the_tree_of_its_value_written_out),
        WITH_FOREST(length_needs_no_stack_and_depth_is_bounded),
        WITH_FOREST(derivatives_match_differences),
        WITH_FOREST(a_point_has_one_value_wherever_its_block_begins),
        WITH_FOREST(linearity_is_read_from_the_structure),
        WITH_FOREST(an_enclosure_holds_every_value_and_derivative),
        WITH_FOREST(a_narrow_feature_of_any_shape_is_rough),
        WITH_FOREST(a_fused_formula_keeps_its_value),
        WITH_FOREST(a_smoothed_ramp_is_flat_beyond_its_corners),
        cmocka_unit_test(a_remainder_is_exact),
        WITH_FOREST(a_huge_argument_is_not_rough),
        WITH_FOREST(only_trends_in_one_variable_cancel),
        WITH_FOREST(a_sum_of_pulses_is_short_at_any_time),
        WITH_FOREST(the_first_breakpoint_is_found_however_brief)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

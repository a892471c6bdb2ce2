#include "formula/hints.h"

#include <string.h>

#include "base/text.h"

const char EVENT_IS_NO_CONDITION[] = "an event's name stands for its time, and is not a condition. "
                                     "For 'it has happened', write 't >= NAME'";

struct hint {
    const char *words, *advice;
};

static const struct hint FUNCTIONS[] = {
    {"ln", "Did you mean 'log'? It is the natural logarithm"},
    {"lg", "Did you mean 'log10'?"},
    {"pow power", "Write a power with '^', as in a^b"},
    {"sqr square", "Did you mean 'sqrt'? A square is written a^2"},
    {"cbrt", "Write a cube root as a^(1/3)"},
    {"expm1", "Write exp(a) - 1"},
    {"log1p", "Write log(1 + a)"},
    {"arcsin", "Did you mean 'asin'?"},
    {"arccos", "Did you mean 'acos'?"},
    {"arctan", "Did you mean 'atan'?"},
    {"arctan2", "Did you mean 'atan2'?"},
    {"arcsinh", "Did you mean 'asinh'?"},
    {"arccosh", "Did you mean 'acosh'?"},
    {"arctanh", "Did you mean 'atanh'?"},
    {"sgn signum", "Did you mean 'sign'?"},
    {"fabs", "Did you mean 'abs'?"},
    {"ceiling", "Did you mean 'ceil'?"},
    {"minimum fmin", "Did you mean 'min'?"},
    {"maximum fmax", "Did you mean 'max'?"},
    {"where ifelse iif", "Write if(condition, a, b)"},
    {"heaviside step", "Write a step as a comparison, such as (t > 5), which is 1 or 0"},
    {"clip clamp", "Write min(max(a, low), high)"},
    {"cot coth sec sech csc csch", "Write it as a reciprocal, as in 1 / tan(a) or 1 / cosh(a)"},
    {"sinc", "Write if(a == 0, 1, sin(a) / a)"},
    {"sind cosd tand", "Angles are in radians, as in sin(a * pi / 180)"},
    {"erfcx erfi erfinv erfcinv ierfc", "Of the error functions there are only erf and erfc"},
    {"and", "Write 'a && b'"},
    {"or", "Write 'a || b'"},
    {"not", "Write '!(a)'"},
    {NULL, NULL}};

static const struct hint NAMES[] = {
    {"T temp temperature theta c conc concentration",
     "Did you mean 'u', the field that is solved for? If it is a number, define it in "
     "[parameters]; if it is another field, declare it with [material.NAME]"},
    {"flux_left flux_right", "The flux into the body at an end is 'inflow_left' or 'inflow_right'"},
    {"time", "Did you mean 't'?"},
    {"r z y depth", "Did you mean 'x', the position? If it is a number, define it in [parameters]"},
    {"e", "Write e^a as exp(a). If it is a number of your own, define it in [parameters]"},
    {"np numpy math", "Functions and pi take no prefix"},
    {"not", "Write '!(a)'"},
    {NULL, NULL}};

// Words are compared in any letter case. `t` is a variable, so it never comes here.
const char *hint_for_name(const char *name, bool called) {
    const struct hint *hint = called ? FUNCTIONS : NAMES;
    while (hint->words && !is_one_of(name, hint->words))
        hint++;
    return hint->advice;
}

const char *hint_for_syntax(const char *text) {
    char word[8] = "";
    for (size_t i = 0; i < sizeof word - 1 && is_name_character(text[i]); i++)
        word[i] = text[i];
    if (is_one_of(word, "and") || *text == '&')
        return "write 'and' as '&&'";
    if (is_one_of(word, "or") || *text == '|')
        return "write 'or' as '||', and an absolute value as abs(a)";
    if (is_one_of(word, "if else") || *text == '?')
        return "write a choice as if(condition, a, b)";
    if (*text == '[' || *text == '{')
        return "drop the brackets: a list is written as 10, 20, and a formula groups with ( and )";
    return NULL;
}

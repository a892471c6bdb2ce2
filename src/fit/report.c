// The report of a fit, laid out as lmfit's is.
#include <string.h>

#include "base/text.h"
#include "fit/fit.h"

static const double LEAST_CORRELATION = 0.1;

// Enough to show two digits of the error, and at least four.
static int digits_for(double value, double error) {
    double digits = floor(log10(fabs(value))) - floor(log10(error)) + 2;
    return isnan(digits) ? 8 : (int)fmin(12, fmax(4, digits));
}

static void print_number(const struct fit *fit, const struct found_number *number, int width,
                         FILE *stream) {
    double value = number->value;
    double error = number->error;
    double half_width = student_factor((int64_t)fmax(1, round(fit->freedom))) * error;
    int digits = digits_for(value, error);
    fprintf(stream, "\n    %s:%*s %.*g", number->name, width - (int)strlen(number->name), "",
            digits, value);
    if (isfinite(error))
        fprintf(stream, " +/- %.3g (%.3g%%), 95%% from %.*g to %.*g", error,
                error > 0 ? 100 * fabs(error / value) : 0, digits, value - half_width, digits,
                value + half_width);
    else if (!fit_has_goals(fit->data.definition))
        fputs(isnan(error) ? ", with no error known" : ", not determined", stream);
}

static int widest_name(const struct found_number *numbers, int count) {
    int width = 0;
    for (int i = 0; i < count; i++)
        width = (int)max64(width, (int64_t)strlen(numbers[i].name));
    return width;
}

static void print_parameters(const struct fit *fit, FILE *stream) {
    const struct fit_outcome *outcome = &fit->outcome;
    fputs("\n[[Variables]]", stream);
    for (int i = 0; i < outcome->count; i++) {
        const struct fitted *given = &fit->data.definition->parameters[i];
        print_number(fit, &outcome->parameters[i], widest_name(outcome->parameters, outcome->count),
                     stream);
        if (given->prior_deviation > 0)
            fprintf(stream, " (prior %g +/- %g)", given->prior_mean, given->prior_deviation);
        else
            fprintf(stream, " (guess %g)", given->guess);
    }
    for (const struct found_curve *curve = outcome->curves;
         curve < outcome->curves + outcome->curve_count; curve++) {
        struct bounds range = {INFINITY, -INFINITY};
        for (int64_t k = 0; k < curve->count; k++)
            range = bounds_with(range, bounds_between(curve->columns[CURVE_VALUE][k],
                                                      curve->columns[CURVE_VALUE][k]));
        fprintf(
            stream,
            "\n    %s: a curve of %lld knots, from %.4g to %.4g, with smoothing %.3g; see /fit/%s",
            curve->name, (long long)curve->count, range.low, range.high, curve->smoothing,
            curve->name);
    }
}

static void print_goals(const struct fit *fit, FILE *stream) {
    const struct fit_definition *definition = fit->data.definition;
    fprintf(stream, "[[Goals]] (%lld solves, in %s)", (long long)fit->predictor.solves,
            seconds_text(fit->seconds).text);
    for (int s = 0; s < definition->set_count; s++)
        fprintf(stream, "\n    %s = %.8g (goal %.8g)", definition->sets[s].name,
                fit->best.values[fit->data.rows[s].first], definition->sets[s].goal.value);
}

static void print_statistics(const struct fit *fit, FILE *stream) {
    const struct fit_outcome *outcome = &fit->outcome;
    fprintf(stream,
            "[[Fit Statistics]]\n    data points        = %lld\n    variables          = %d\n"
            "    solves             = %lld, in %s\n    chi-square         = %.6g\n"
            "    reduced chi-square = %.6g\n    %s, since %s",
            (long long)fit->data.observed, fit->jacobian.count, (long long)fit->predictor.solves,
            seconds_text(fit->seconds).text, fit->best.chi_square, outcome->reduced_chi_square,
            outcome->converged ? "converged" : "stopped without converging", outcome->reason);
}

// The strongest first.
static void print_correlations(const struct fit *fit, FILE *stream) {
    int count = fit->outcome.count;
    bool is_printed[MAX_NAMED][MAX_NAMED] = {{false}};
    fprintf(stream, "\n[[Correlations]] (those below %g are left out)", LEAST_CORRELATION);
    for (;;) {
        int best = -1;
        double largest = LEAST_CORRELATION;
        for (int pair = 0; pair < count * count; pair++) {
            int i = pair / count;
            int j = pair % count;
            if (i < j && !is_printed[i][j] && fabs(fit_correlation(fit, i, j)) > largest) {
                largest = fabs(fit_correlation(fit, i, j));
                best = pair;
            }
        }
        if (best < 0)
            return;
        is_printed[best / count][best % count] = true;
        fprintf(stream, "\n    C(%s, %s) = %+.4f", fit->outcome.parameters[best / count].name,
                fit->outcome.parameters[best % count].name,
                fit_correlation(fit, best / count, best % count));
    }
}

void fit_report(const struct fit *fit) {
    const struct fit_outcome *outcome = &fit->outcome;
    struct text text;
    if (!text_open(&text, fit->predictor.arena->error))
        return;
    bool has_goals = fit_has_goals(fit->data.definition);
    (has_goals ? print_goals : print_statistics)(fit, text.stream);
    print_parameters(fit, text.stream);
    if (outcome->result_count > 0 && fit->log.ending != INTERRUPTED)
        fputs("\n[[Results]]", text.stream);
    for (int i = 0; fit->log.ending != INTERRUPTED && i < outcome->result_count; i++)
        print_number(fit, &outcome->results[i],
                     widest_name(outcome->results, outcome->result_count), text.stream);
    if (outcome->count > 1 && fit->log.ending != INTERRUPTED && !has_goals)
        print_correlations(fit, text.stream);
    const char *report = text_close(&text, fit->predictor.arena);
    if (report)
        tell(&fit->predictor.environment->messenger, DIFF1D_REPORT, "%s", report);
}

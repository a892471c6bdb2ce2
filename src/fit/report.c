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

static void print_parameter(const struct fit *fit, int i, int width, FILE *stream) {
    const struct fit_outcome *outcome = &fit->outcome;
    double value = outcome->values[i];
    double error = outcome->errors[i];
    double half_width = student_factor(fit_degrees_of_freedom(fit)) * error;
    int digits = digits_for(value, error);
    fprintf(stream, "\n    %s:%*s %.*g", outcome->names[i], width - (int)strlen(outcome->names[i]),
            "", digits, value);
    if (isfinite(error))
        fprintf(stream, " +/- %.3g (%.3g%%), 95%% from %.*g to %.*g", error,
                100 * fabs(error / value), digits, value - half_width, digits, value + half_width);
    else
        fputs(isnan(error) ? ", with no error known" : ", not determined", stream);
    fprintf(stream, " (guess %g)", fit->data.definition->parameters[i].guess);
}

// The strongest first.
static void print_correlations(const struct fit *fit, FILE *stream) {
    int count = fit->outcome.count;
    bool is_printed[MAX_FITTED][MAX_FITTED] = {{false}};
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
        fprintf(stream, "\n    C(%s, %s) = %+.4f", fit->outcome.names[best / count],
                fit->outcome.names[best % count], fit_correlation(fit, best / count, best % count));
    }
}

void fit_report(const struct fit *fit) {
    const struct fit_outcome *outcome = &fit->outcome;
    struct text text;
    if (!text_open(&text, fit->predictor.arena->error))
        return;
    fprintf(text.stream,
            "[[Fit Statistics]]\n    data points        = %lld\n    variables          = %d\n"
            "    solves             = %lld, in %s\n    chi-square         = %.6g\n"
            "    reduced chi-square = %.6g\n    %s, since %s\n[[Variables]]",
            (long long)fit->data.count, outcome->count, (long long)fit->predictor.solves,
            seconds_text(fit->seconds).text, fit->best.chi_square, outcome->reduced_chi_square,
            outcome->converged ? "converged" : "stopped without converging", outcome->reason);
    int width = 0;
    for (int i = 0; i < outcome->count; i++)
        width = (int)max64(width, (int64_t)strlen(outcome->names[i]));
    for (int i = 0; i < outcome->count; i++)
        print_parameter(fit, i, width, text.stream);
    if (outcome->count > 1 && fit->log.ending != INTERRUPTED)
        print_correlations(fit, text.stream);
    const char *report = text_close(&text, fit->predictor.arena);
    if (report)
        tell(&fit->predictor.environment->messenger, DIFF1D_REPORT, "%s", report);
}

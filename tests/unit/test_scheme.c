// The tables of the methods. For the implicit one, see Hairer and Wanner, Solving Ordinary
// Differential Equations II, sections IV.3 and IV.6.
#include "unit/unit.h"

#include <complex.h>

#include "methods/exponential.h"
#include "methods/implicit.h"

// The sum of the defects in the conditions for this order alone.
static double defect(const struct tableau *tableau, const double *weights, int order) {
    static const int ORDERS[] = {1, 2, 3, 3, 4, 4, 4, 4};
    static const double DENSITIES[] = {1, 2, 3, 6, 4, 8, 12, 24};
    double c[MAX_STAGES] = {0};
    double ac[MAX_STAGES] = {0};
    double sums[COUNT(ORDERS)] = {0};
    for (int i = 0; i < tableau->stages; i++) {
        const double *a = tableau->a[i];
        double acc = 0;
        double aac = 0;
        for (int j = 0; j <= i; j++)
            c[i] += a[j];
        for (int j = 0; j <= i; j++)
            ac[i] += a[j] * c[j];
        for (int j = 0; j <= i; j++) {
            acc += a[j] * c[j] * c[j];
            aac += a[j] * ac[j];
        }
        double trees[] = {1, c[i], c[i] * c[i], ac[i], c[i] * c[i] * c[i], c[i] * ac[i], acc, aac};
        for (size_t k = 0; k < COUNT(trees); k++)
            sums[k] += weights[i] * trees[k];
    }
    double total = 0;
    for (size_t k = 0; k < COUNT(ORDERS); k++)
        total += ORDERS[k] == order ? fabs(sums[k] - 1 / DENSITIES[k]) : 0;
    return total;
}

TEST(each_table_has_its_order) {
    for (int order = 1; order <= 4; order++) {
        assert_close(defect(&ESDIRK4, ESDIRK4.a[ESDIRK4.stages - 1], order), 0, 1e-14);
        assert_true((defect(&ESDIRK4, ESDIRK4.embedded, order) < 1e-14) == (order <= 3));
        assert_true((defect(&TR_BDF2, TR_BDF2.a[TR_BDF2.stages - 1], order) < 1e-14) ==
                    (order <= 2));
    }
}

// One step of du/dt = z u from u = 1, in the form that the kernels use.
static double complex take_step(const struct scheme *scheme, double complex z,
                                double complex increments[MAX_STAGES]) {
    double complex stage = 1;
    for (int i = 1; i < scheme->tableau.stages; i++) {
        double complex base = 1;
        for (int j = 1; j < i; j++)
            base += scheme->base[i][j] * increments[j];
        stage = (base + scheme->diagonal * scheme->start[i] * z) / (1 - scheme->diagonal * z);
        increments[i] = stage - 1;
    }
    return stage;
}

static double complex amplification(const struct scheme *scheme, double complex z) {
    return take_step(scheme, z, (double complex[MAX_STAGES]){0});
}

// That of the dense output at a part of the step, or of its derivative.
static double dense_error(const struct scheme *scheme, double z, double part, bool of_derivative) {
    double complex increments[MAX_STAGES] = {0};
    take_step(scheme, z, increments);
    const struct stage_weights weights = dense_weights(scheme, part, of_derivative);
    double value = !of_derivative;
    for (int j = 1; j < scheme->tableau.stages; j++)
        value += weights.of[j] * creal(increments[j]);
    return fabs(value - (of_derivative ? z : 1) * exp(z * part));
}

TEST(dense_output_has_its_order) {
    const struct scheme schemes[] = {scheme_of(&TR_BDF2), scheme_of(&ESDIRK4)};
    for (size_t i = 0; i < COUNT(schemes); i++) {
        for (int j = 1; j < schemes[i].tableau.stages; j++)
            assert_close(dense_weights(&schemes[i], 1, false).of[j],
                         j == schemes[i].tableau.stages - 1, 1e-13);
        for (int n = 0; n < 2 * 4; n++) {
            double part = 0.15 + 0.23 * (n % 4);
            double order = log2(dense_error(&schemes[i], -0.04, part, n >= 4) /
                                dense_error(&schemes[i], -0.02, part, n >= 4));
            assert_true(order > (i == 0 ? 2.8 : 3.8));
        }
    }
}

TEST(each_scheme_is_l_stable) {
    const struct scheme schemes[] = {scheme_of(&TR_BDF2), scheme_of(&ESDIRK4)};
    for (size_t i = 0; i < COUNT(schemes); i++) {
        for (int power = -30; power < 120; power++)
            assert_true(cabs(amplification(&schemes[i], I * pow(10, power / 10.0))) < 1 + 1e-13);
        assert_close(cabs(amplification(&schemes[i], -1e15)), 0, 1e-13);
        double longer = cabs(amplification(&schemes[i], -0.04) - exp(-0.04));
        double shorter = cabs(amplification(&schemes[i], -0.02) - exp(-0.02));
        assert_close(log2(longer / shorter), i == 0 ? 3 : 5, 0.05);
    }
}

// The sum over the poles of Re(weight * pole / (pole - z)), or a coefficient of its Taylor series.
static double rational(double z, int power) {
    const struct poles *poles = &EXPONENTIAL_POLES;
    long double sum = 0;
    for (int i = 0; i < POLES; i++) {
        long double complex pole = poles->re[i] + I * poles->im[i];
        sum += creall((poles->weight_re[i] + I * poles->weight_im[i]) * pole /
                      cpowl(pole - z, power + 1));
    }
    return (double)sum;
}

// The first three coefficients keep a constant, and the uptake of a constant and of a rising flux.
TEST(the_poles_give_the_exponential) {
    for (int power = -400; power < 1000; power++)
        assert_close(rational(-pow(10, power / 50.0), 0), exp(-pow(10, power / 50.0)), 1e-14);
    assert_close(rational(0, 0), 1, 1e-15);
    assert_close(rational(0, 1), 1, 1e-15);
    assert_close(rational(0, 2), 0.5, 1e-12);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_table_has_its_order),
                                       cmocka_unit_test(each_scheme_is_l_stable),
                                       cmocka_unit_test(dense_output_has_its_order),
                                       cmocka_unit_test(the_poles_give_the_exponential)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

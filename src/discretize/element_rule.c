#include "discretize/element_rule.h"

#include <pthread.h>
#include <stdatomic.h>

// Sums of powers cancel, so they are taken with more digits than the rules keep.
typedef long double wide;

// In y, which runs from -1 to 1.
struct wide_polynomial {
    wide of_power[MAX_DEGREE + 1];
    int degree;
};

struct wide_term {
    wide value, slope;
};

static struct wide_term wide_polynomial_at(const struct wide_polynomial *polynomial, wide y) {
    struct wide_term term = {0, 0};
    for (int k = polynomial->degree; k >= 0; k--)
        term = (struct wide_term){term.value * y + polynomial->of_power[k],
                                  term.slope * y + term.value};
    return term;
}

// The monic Jacobi polynomial for the weight (1 - y)^a (1 + y)^b, by its three-term recurrence.
static struct wide_term jacobi_at(int degree, int a, int b, wide y) {
    struct wide_term before = {0, 0};
    struct wide_term term = {1, 0};
    for (int k = 0; k < degree; k++) {
        wide n = 2 * k + a + b;
        wide shift = k == 0 ? (b - a) / (n + 2) : (b * b - a * a) / (n * (n + 2));
        wide factor = k == 0 ? 0 : 4 * k * (k + a) * (k + b) * (k + a + b) / (n * n * (n * n - 1));
        struct wide_term next = {(y - shift) * term.value - factor * before.value,
                                 (y - shift) * term.slope + term.value - factor * before.slope};
        before = term;
        term = next;
    }
    return term;
}

// In rising order. Once the larger zeros are divided out, Newton's method falls steadily from 1 to
// the next (Maehly's method).
static void find_jacobi_zeros(int degree, int a, int b, wide *zeros) {
    for (int n = degree - 1; n >= 0; n--) {
        zeros[n] = 2;
        for (wide y = 1; y < zeros[n];) {
            struct wide_term term = jacobi_at(degree, a, b, zeros[n] = y);
            for (int found = n + 1; found < degree; found++)
                term.slope -= term.value / (y - zeros[found]);
            y -= term.value / term.slope;
        }
    }
}

// The one that is 1 at place `n`, and 0 at the others.
static struct wide_polynomial lagrange_polynomial(const wide *places, int count, int n) {
    struct wide_polynomial product = {{1}, 0};
    for (int other = 0; other < count; other++) {
        if (other == n)
            continue;
        for (int k = ++product.degree; k >= 0; k--)
            product.of_power[k] =
                ((k > 0 ? product.of_power[k - 1] : 0) - places[other] * product.of_power[k]) /
                (places[n] - places[other]);
    }
    return product;
}

// The mean of the polynomial times ((1 + y) / 2)^power, for a power of up to 2.
static wide weighted_mean(const struct wide_polynomial *polynomial, int power) {
    static const wide WEIGHTS[3][3] = {{1}, {0.5, 0.5}, {0.25, 0.5, 0.25}};
    wide sum = 0;
    for (int k = 0; k <= polynomial->degree; k++)
        for (int n = k % 2; n <= power; n += 2)
            sum += polynomial->of_power[k] * WEIGHTS[power][n] / (k + n + 1);
    return sum;
}

static void put(rule_number number, int copies, wide value) {
    for (int copy = 0; copy < copies; copy++)
        number[copy] = (double)value;
}

// Fills the first copies with the rule for the weight x^power.
static void fill_rule(struct element_rule *rule, int copies, int degree, int power) {
    wide nodes[MAX_DEGREE + 1] = {-1};
    wide gauss[MAX_DEGREE];
    struct wide_polynomial basis[MAX_DEGREE + 1];
    nodes[degree] = 1;
    find_jacobi_zeros(degree - 1, 1, 1 + power, nodes + 1);
    find_jacobi_zeros(degree, 0, 0, gauss);
    for (int j = 0; j <= degree; j++) {
        basis[j] = lagrange_polynomial(nodes, degree + 1, j);
        put(rule->nodes[j], copies, (1 + nodes[j]) / 2);
        put(rule->node_weights[j], copies, weighted_mean(&basis[j], power));
        for (int k = 0; k <= degree; k++) {
            put(rule->powers[k][j], copies, basis[j].of_power[k]);
            put(rule->slope[k][j], copies, 2 * wide_polynomial_at(&basis[j], nodes[k]).slope);
        }
    }
    for (int q = 0; q < degree; q++) {
        const struct wide_polynomial own = lagrange_polynomial(gauss, degree, q);
        wide weight = weighted_mean(&own, 0);
        wide beyond = 0; // The rise of a field that is 1 from node j on, and 0 before it.
        put(rule->gauss[q], copies, (1 + gauss[q]) / 2);
        put(rule->gauss_weights[q], copies, weight);
        for (int j = degree; j >= 0; j--) {
            struct wide_term term = wide_polynomial_at(&basis[j], gauss[q]);
            put(rule->value[q][j], copies, term.value);
            put(rule->rise[q][j], copies, 2 * weight * term.slope);
            if (j > 0)
                put(rule->flow[j - 1][q], copies, beyond += 2 * weight * term.slope);
        }
    }
}

const struct element_rule *element_rules(int degree, enum geometry centre) {
    enum { DEGREES = MAX_DEGREE + 1 - LEAST_DEGREE };
    static _Alignas(64) struct element_rule all[DEGREES][SPHERE + 1][RULE_COUNT];
    static atomic_bool is_known[DEGREES][SPHERE + 1];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct element_rule *rules = all[degree - LEAST_DEGREE][centre];
    atomic_bool *known = &is_known[degree - LEAST_DEGREE][centre];
    if (*known)
        return rules;
    pthread_mutex_lock(&lock);
    if (!*known) {
        fill_rule(&rules[RULE_PLAIN], RULE_COPIES, degree, 0);
        rules[RULE_FIRST] = rules[RULE_PLAIN];
        fill_rule(&rules[RULE_FIRST], 1, degree, (int)centre);
        *known = true;
    }
    pthread_mutex_unlock(&lock);
    return rules;
}

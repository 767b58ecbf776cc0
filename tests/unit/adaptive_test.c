/* The parts of the adaptive method that need no pool: its rule, arithmetic and extrapolation. */
#include "daemon/integrate/adaptive/extrapolate.h"
#include "daemon/quadrature/panel.cuh"
#include "tests/unit/expr_fixture.h"

#define assert_near(got, wanted, rtol) assert_true(fabsl((got) - (wanted)) <= (rtol)*fabsl(wanted))

/* A table applied to the Chebyshev polynomial of that degree on [0, 1]. */
static double apply(const double *table, int degree)
{
    long double sum = 0;
    for (int i = 0; i < RULE_SLOTS; i++)
        sum += table[i] * cosl(degree * acosl(2.0L * rule_nodes[i] - 1));
    return (double)sum;
}

static double weights_miss(int degree)
{
    return fabs(apply(rule_weights, degree) - (degree % 2 ? 0 : 1.0 / (1 - degree * degree)));
}

static void the_tables_have_their_degrees(void **state)
{
    (void)state;
    for (int degree = 0; degree <= 31; degree++)
        assert_true(weights_miss(degree) < 1e-14);
    assert_true(weights_miss(32) > 1e-6);
    for (int degree = 0; degree <= 20; degree++) {
        assert_int_equal(fabs(apply(rule_even_null, degree)) > 1e-14, degree == 20);
        assert_int_equal(fabs(apply(rule_odd_null, degree)) > 1e-14, degree == 19);
        assert_near(apply(rule_to_lower, degree), degree % 2 ? -1.0 : 1.0, 1e-12);
        assert_near(apply(rule_to_upper, degree), 1.0, 1e-12);
    }
}

static long double beside(const char *text, double point, long double offset)
{
    struct formula *formula = good_formula(text, false);
    long double value =
        evaluate_wide(&formula->evaluator, formula->root, &point, offset, true).value;
    formula_destroy(formula);
    return value;
}

static void offsets_keep_their_digits_beside_zeros_and_poles(void **state)
{
    (void)state;
    const long double t = 1e-200L;
    assert_near(beside("cos(x)", M_PI / 2, -t), t, 1e-15);
    assert_near(beside("sin(x)", 1000 * M_PI, t), t, 1e-15);
    assert_near(beside("tan(x)", M_PI / 2, -t), 1 / t, 1e-15);
    assert_near(beside("log(x)", 1, t), t, 1e-15);
    assert_near(beside("log10(x)", 1, t), t / M_LN10l, 1e-15);
    assert_near(beside("log1p(x)", -1, t), logl(t), 1e-15);
    assert_near(beside("acos(x)", 1, -t), sqrtl(2 * t), 1e-15);
    assert_near(beside("acosh(x)", 1, t), sqrtl(2 * t), 1e-15);
    assert_near(beside("atanh(x)", -1, t), logl(t / 2) / 2, 1e-15);
    assert_near(beside("gamma(x)", -3, t), -1 / (6 * t), 1e-15);
    assert_near(beside("lgamma(x)", -2, -t), -logl(2 * t), 1e-15);
    assert_near(beside("j0(x)", 2.404825557695773, t), -0.5191474972894669L * t, 1e-11);
    assert_near(beside("floor(x)", 3, -t), 2.0, 0);

    assert_near(beside("2 - x^2", sqrt(2), -t), 2 * sqrtl(2) * t, 1e-15);
    assert_near(beside("sum(i=1:m, i*(1 - x^2))", 1, -t), 300 * 301 * t, 1e-15);
    assert_near(beside("prod(i=1:m, x) - 1", 1, t), 300 * t, 1e-15);
    assert_near(beside("interp(x, XS, YS)", 3, -t), 10 * t, 1e-15);
    assert_near(beside("interp(x, XS, YS)", 3, t), 5 * t, 1e-15);
}

static struct limit limit_of(long double (*member)(int), int count)
{
    long double sequence[EXTRAPOLATE_MAX_TERMS];
    for (int n = 0; n < count; n++)
        sequence[n] = member(n);
    return extrapolate_limit(sequence, count, 1e-18);
}

static long double two_falling(int n)
{
    return 3 + powl(0.9L, n) + 5 * powl(0.5L, n);
}

static long double growing(int n)
{
    return 3 + powl(1.5L, n);
}

static long double growing_behind_falling(int n)
{
    return 3 + powl(0.5L, n) + 1e-10L * powl(2, n);
}

static void extrapolation_removes_falling_sequences(void **state)
{
    (void)state;
    struct limit limit = limit_of(two_falling, 12);
    assert_true(fabsl(limit.value - 3) < 1e-13 && limit.error < 1e-12);
}

static void extrapolation_never_removes_a_growing_one(void **state)
{
    (void)state;
    assert_true(isinf(limit_of(growing, 10).error));
    assert_true(limit_of(growing_behind_falling, 10).error > 1e-4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tables_have_their_degrees),
        cmocka_unit_test(offsets_keep_their_digits_beside_zeros_and_poles),
        cmocka_unit_test(extrapolation_removes_falling_sequences),
        cmocka_unit_test(extrapolation_never_removes_a_growing_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "daemon/formula/passes/features.h"
#include "tests/unit/expr_fixture.h"

#include <stdio.h>

/* Each feature as its place, its effect and the value of g at x = 2, y = 3, z = 4. */
static void assert_features(const char *text, const char *expected)
{
    static const char *const places[] = {"zero", "integers", "knots", "steep", "phase"};
    static const char *const effects[] = {"smooth", "kink", "jump", "singular"};
    struct formula *formula = good_formula(text, false);
    struct expr_features found;
    assert_int_equal(expr_find_features(&formula->graph, &formula->root, 1, &found, NULL), GPUQ_OK);
    char listed[512] = "";
    for (size_t i = 0; i < found.count; i++) {
        const struct expr_feature *feature = &found.items[i];
        size_t used = strlen(listed);
        (void)snprintf(listed + used, sizeof listed - used, "%s%s %s %g", i ? ", " : "",
                       places[feature->place], effects[feature->effect],
                       value_at_counting_point(formula, feature->g));
    }
    formula_destroy(formula);
    assert_string_equal(listed, expected);
    assert_false(found.misses_breaks || found.misses_steep_arguments || found.misses_phases);
}

static void smooth_formulas_have_steep_arguments_at_most(void **state)
{
    (void)state;
    assert_features("sinh(p)*x^2 * y/3 + abs(p) + asinh(x)^16", "");
    assert_features("exp(-x^2) + 1/cosh(x) + (x/2)^17",
                    "steep smooth 2, steep smooth -4, steep smooth 0");
}

static void each_kind_is_listed(void **state)
{
    (void)state;
    assert_features("abs(x - 0.5)", "zero kink 1.5");
    assert_features("max(x, y)", "zero kink -1");
    assert_features("where(0 < x < 5, 1, y)", "zero jump 2, zero jump -3");
    assert_features("where(x, 1, 2)", "zero jump 2");
    assert_features("x^p / (y - 1)", "zero singular 2, zero singular 2, steep smooth 0.346574");
    assert_features("asin(x)", "zero singular 3, zero singular 1");
    assert_features("floor(3*x) + round(y)", "integers jump 6, integers jump 2.5");
    assert_features("x % 8", "integers jump 0.25");
    assert_features("tan(pi*x)", "integers singular 1.5");
    assert_features("gamma(-x)", "integers singular -2, steep smooth -2");
    assert_features("interp(y, XS, YS)", "knots kink 3");
    assert_features("yn(2, 5*x)", "zero singular 2, phase smooth 10");
}

static void zeros_are_factored_and_merged(void **state)
{
    (void)state;
    assert_features("log(abs((x - 7) * (y + 5)^2))", "zero singular -5, zero singular 8");
    assert_features("abs(x - 1) + (x < 1) + (1 < x)", "zero jump 1");
}

static struct expr_features summary_of(const char *text)
{
    struct formula *formula = good_formula(text, false);
    struct expr_features found;
    assert_int_equal(expr_find_features(&formula->graph, &formula->root, 1, &found, NULL), GPUQ_OK);
    formula_destroy(formula);
    return found;
}

static void what_is_left_out_is_reported(void **state)
{
    (void)state;
    struct expr_features found = summary_of("sum(i=1:m, abs(x - i) * abs(y))");
    assert_true(found.count == 1 && found.misses_breaks && !found.misses_phases);
    found = summary_of("sum(i=1:m, sin(i*x)/i)");
    assert_true(found.count == 0 && !found.misses_breaks && found.misses_phases);
    found = summary_of("sum(i=1:200, abs(x - i) + abs(y - i))");
    assert_true(found.count == EXPR_MAX_FEATURES && found.misses_breaks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(smooth_formulas_have_steep_arguments_at_most),
        cmocka_unit_test(each_kind_is_listed),
        cmocka_unit_test(zeros_are_factored_and_merged),
        cmocka_unit_test(what_is_left_out_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

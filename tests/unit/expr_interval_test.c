#include "daemon/formula/functions/functions.h"
#include "tests/unit/expr_fixture.h"

#include <stdio.h>

static double random_number(void)
{
    static const double landmarks[] = {0, 1, 2, 3, 0.5, M_PI, M_PI_2, 710, 1e300, INFINITY};
    double kind = uniform(), sign = uniform() < 0.4 ? -1 : 1;
    if (kind < 0.3)
        return sign * landmarks[(size_t)(uniform() * 10)] + 0.0;
    return sign * (kind < 0.8 ? 8 * uniform() : exp(60 * uniform() - 30));
}

static struct interval random_interval(void)
{
    double kind = uniform(), a = random_number();
    double b = kind < 0.15 ? a : kind < 0.5 ? a + uniform() * uniform() : random_number();
    return (struct interval){fmin(a, b), fmax(a, b), uniform() < 0.1};
}

static double random_member(struct interval a)
{
    double kind = uniform();
    if (a.may_be_nan && kind < 0.1)
        return NAN;
    double inside = kind < 0.7 ? a.lower + uniform() * (a.upper - a.lower) : random_number();
    if (inside >= a.lower && inside <= a.upper)
        return inside;
    return uniform() < 0.5 ? a.lower : a.upper;
}

static bool encloses(struct interval range, double value)
{
    if (isnan(value))
        return range.may_be_nan;
    double slack = 1e-320; /* underflow is as doubles have it */
    return range.lower - slack <= value && value <= range.upper + slack;
}

static void assert_always_encloses(const char *text)
{
    struct formula *formula = good_formula(text, false);
    for (int trial = 0; trial < 2000; trial++) {
        struct interval box[3] = {random_interval(), random_interval(), random_interval()};
        struct interval range = evaluate_interval(&formula->evaluator, formula->root, box);
        for (int sample = 0; sample < 12; sample++) {
            double x[3] = {random_member(box[0]), random_member(box[1]), random_member(box[2])};
            double value = evaluate_real(&formula->evaluator, formula->root, x);
            /* At a pole that is a zero of some term, the sign of the zero decides. */
            bool is_pole = isinf(value) && (x[0] == rint(x[0]) || x[1] == 0);
            if (!encloses(range, value) && !(is_pole && encloses(range, -value)))
                fail_msg("%s is %.17g at %.17g, %.17g, outside [%.17g, %.17g] over [%g, %g] x "
                         "[%g, %g]",
                         text, value, x[0], x[1], range.lower, range.upper, box[0].lower,
                         box[0].upper, box[1].lower, box[1].upper);
        }
    }
    formula_destroy(formula);
}

static void every_function_encloses_its_values(void **state)
{
    (void)state;
    for (size_t i = 0; function_at(i); i++) {
        if (function_at(i)->is_internal) /* reached through the others */
            continue;
        char text[48];
        (void)snprintf(
            text, sizeof text, "real(%s(%s))", function_at(i)->name,
            (const char *[]){"x", "x, y", "x, y, z"}[function_arity(function_at(i)) - 1]);
        assert_always_encloses(text);
    }
}

static void every_operation_encloses_its_values(void **state)
{
    (void)state;
    static const char formulas[] =
        "-x;!x;x+y;x-y;x*y;x*x;x/y;x%y;x%1.5;x^y;x^2;x^3;x^-1;x^-2;x^0;x^0.5;x^-1.5;2^x;x<y;x<=y;"
        "x==y;x!=y;x&&y;x||y;where(x,y,z);where(x<y,sqrt(z),log(x));interp(x,XS,YS);jn(5,x);"
        "yn(4,x);yn(-3,x);exp(-x^2)*sin(y)+log(1+z);prod(i=1:3,x[i]-p);"
        "sum(i=1:m,x[1+i%3]/i)";
    char *copy = strdup(formulas), *rest = copy;
    for (const char *text; (text = strsep(&rest, ";"));)
        assert_always_encloses(text);
    free(copy);
}

/* By no more than outward rounding, which leaves zeros and infinities as they are. */
static bool is_just_above(double a, double b)
{
    return a == b || (a > b && a - b < 1e-14 * fmin(fabs(a), fabs(b)));
}

static void enclosures_are_tight(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double from, to;
        struct interval expected;
    } cases[] = {
        {"x^2", -1, 2, {0, 4, false}},
        {"x*x", -1, 2, {0, 4, false}},
        {"x^3", -1, 2, {-1, 8, false}},
        {"abs(x)", -3, 2, {0, 3, false}},
        {"1/x", 0, 2, {0.5, INFINITY, false}},
        {"x^-1", -2, 0, {-INFINITY, -0.5, false}},
        {"exp(-1/x)", 0, INFINITY, {0, 1, false}},
        {"exp(-x^2)", 30, INFINITY, {0, 0, false}},
        {"exp(x)", 800, 900, {INFINITY, INFINITY, false}},
        {"sqrt(x)", -1, 4, {0, 2, true}},
        {"log(x)", -2, -1, {INFINITY, -INFINITY, true}},
        {"sin(x)", 0, 2, {0, 1, false}},
        {"x%4", 5, 7, {1, 3, false}},
        {"floor(x)", 1.5, 3.5, {1, 3, false}},
        {"x<1", 0, 2, {0, 1, false}},
        {"0<x<1", 2, 3, {0, 0, false}},
        {"where(x<0,sqrt(-1),x)", 1, 2, {1, 2, false}},
        {"interp(x,XS,YS)", 0.5, 2, {10, 20, false}},
        {"sqrt(1-x^2)+sqrt(1-x^3)+sqrt(1-exp(-x))", 0, 1, {0, 2.79506009762065, false}},
        {"sum(i=1:m,x)", 1, 2, {300, 600, false}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct formula *formula = good_formula(cases[i].text, false);
        struct interval x = {cases[i].from, cases[i].to, false}, expected = cases[i].expected;
        struct interval range = evaluate_interval(&formula->evaluator, formula->root, &x);
        if (!is_just_above(expected.lower, range.lower) ||
            !is_just_above(range.upper, expected.upper) || range.may_be_nan != expected.may_be_nan)
            fail_msg("%s: [%g, %g], NaN %d", cases[i].text, range.lower, range.upper,
                     range.may_be_nan);
        formula_destroy(formula);
    }
}

static void ends_are_rounded_outward(void **state)
{
    (void)state;
    /* Each of these is positive at x = 1, but is rounded to zero there. */
    static const char *const formulas[] = {"(x + 1e-20) - 1", "1 - (x - 1e-20)",
                                           "1/3.0*x*3 - 1 < 0", "x/3 - 1/3.0", "exp(1e-20*x) - 1"};
    for (size_t i = 0; i < COUNT_OF(formulas); i++) {
        struct formula *formula = good_formula(formulas[i], false);
        assert_true(evaluate_real(&formula->evaluator, formula->root, &(double){1}) == 0);
        assert_true(
            evaluate_interval(&formula->evaluator, formula->root, &(struct interval){1, 1, false})
                .upper > 0);
        formula_destroy(formula);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_function_encloses_its_values),
        cmocka_unit_test(every_operation_encloses_its_values),
        cmocka_unit_test(enclosures_are_tight),
        cmocka_unit_test(ends_are_rounded_outward),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

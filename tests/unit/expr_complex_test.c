/* Complex expansions, against the C library's functions in long doubles. */
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/passes/features.h"
#include "proto/common/text.h"
#include "tests/unit/expr_fixture.h"

#include <complex.h>
#include <float.h>
#include <stdio.h>

/* glibc defines these for GCC alone. */
#ifndef CMPLX
#define CMPLX(re, im) __builtin_complex((double)(re), (double)(im))
#define CMPLXL(re, im) __builtin_complex((long double)(re), (long double)(im))
#endif

typedef long double complex exact;

/* The formula's two parts, each in a graph of its own. */
struct parts {
    struct formula *re, *im;
};

static struct parts parts_of(const char *definitions, const char *text)
{
    char re[2048], im[2048];
    (void)snprintf(re, sizeof re, "%s real(%s)", definitions, text);
    (void)snprintf(im, sizeof im, "%s imag(%s)", definitions, text);
    return (struct parts){good_formula(re, false), good_formula(im, false)};
}

static double complex value_at(struct parts parts, double x, double y)
{
    const double point[VARIABLE_COUNT] = {x, y};
    return CMPLX(evaluate_real(&parts.re->evaluator, parts.re->root, point),
                 evaluate_real(&parts.im->evaluator, parts.im->root, point));
}

static void parts_destroy(struct parts parts)
{
    formula_destroy(parts.re);
    formula_destroy(parts.im);
}

static exact exact_expm1(exact z)
{
    return fabsl(creall(z)) > 1
               ? cexpl(z) - 1
               : CMPLXL(expm1l(creall(z)) * cosl(cimagl(z)) - 2 * powl(sinl(cimagl(z) / 2), 2),
                        cimagl(cexpl(z)));
}

static exact exact_log1p(exact z)
{
    return cabsl(z) < 0.5 ? 2 * catanhl(z / (2 + z)) : clogl(CMPLXL(1 + creall(z), cimagl(z)));
}

static exact exact_log2(exact z)
{
    return clogl(z) / M_LN2l;
}

static exact exact_log10(exact z)
{
    return clogl(z) / M_LN10l;
}

static exact exact_abs(exact z)
{
    return cabsl(z);
}

static exact exact_arg(exact z)
{
    return cargl(z);
}

static exact exact_reciprocal(exact z)
{
    return 1 / z;
}

static exact exact_square(exact z)
{
    return CMPLXL((creall(z) - cimagl(z)) * (creall(z) + cimagl(z)), 2 * creall(z) * cimagl(z));
}

static exact exact_inverse_root(exact z)
{
    return 1 / csqrtl(z);
}

static exact exact_sinc(exact z)
{
    return z == 0 ? 1 : csinl(z) / z;
}

static exact exact_quotient(exact z)
{
    return CMPLXL(3, -2) / z;
}

static exact exact_seventh_power(exact z)
{
    return cpowl(z, -7);
}

static exact exact_half_power(exact z)
{
    return cpowl(z, 2.5L);
}

static exact exact_real_power(exact z)
{
    return cpowl(z, 0.3125L);
}

static exact exact_complex_power(exact z)
{
    return cpowl(z, CMPLXL(0.25, -0.125));
}

static const struct {
    const char *text;
    exact (*truth)(exact);
    bool in_modulus; /* a part that is far the smaller may cancel */
    double ulps;
} cases[] = {
    {"exp(z)", cexpl, false, 4},
    {"expm1(z)", exact_expm1, true, 4},
    {"log(z)", clogl, false, 16},
    {"ln(z)", clogl, false, 16},
    {"log1p(z)", exact_log1p, true, 4},
    {"log2(z)", exact_log2, false, 16},
    {"log10(z)", exact_log10, false, 16},
    {"sqrt(z)", csqrtl, false, 4},
    {"sin(z)", csinl, false, 4},
    {"cos(z)", ccosl, false, 4},
    {"tan(z)", ctanl, false, 8},
    {"sinh(z)", csinhl, false, 4},
    {"cosh(z)", ccoshl, false, 4},
    {"tanh(z)", ctanhl, false, 8},
    {"asin(z)", casinl, false, 8},
    {"acos(z)", cacosl, false, 8},
    {"atan(z)", catanl, false, 8},
    {"asinh(z)", casinhl, false, 8},
    {"acosh(z)", cacoshl, false, 8},
    {"atanh(z)", catanhl, false, 8},
    {"sinc(z)", exact_sinc, true, 8},
    {"abs(z)", exact_abs, false, 2},
    {"arg(z)", exact_arg, false, 2},
    {"1/z", exact_reciprocal, false, 4},
    {"(3 - 2j)/z", exact_quotient, true, 4},
    {"z^2", exact_square, false, 2},
    {"z^-0.5", exact_inverse_root, false, 8},
    {"z^-7", exact_seventh_power, true, 24},
    {"z^2.5", exact_half_power, true, 8},
    {"z^0.3125", exact_real_power, false, 8},
    {"z^(0.25 - 0.125j)", exact_complex_power, true, 200}, /* log(z) reaches 700 */
};

static const double sizes[] = {1e-300,   1e-170, 1e-20, 1e-9, 0.01, 0.3, 0.7, 1 - 1e-9, 1,
                               1 + 1e-9, M_PI_2, 2.5,   40,   400,  700, 1e9, 1e170,    1e300};

/* Whatever is below the smallest normal double, by a few steps, may have underflowed. */
static void check_value(size_t which, const char *form, exact z, double complex value)
{
    exact truth = cases[which].truth(z);
    if (!(cabsl(truth) < DBL_MAX / 4))
        return;
    const long double wanted[] = {creall(truth), cimagl(truth)},
                      got[] = {creal(value), cimag(value)};
    for (int i = 0; i < 2; i++) {
        long double scale = cases[which].in_modulus ? cabsl(truth) : fabsl(wanted[i]);
        if (!(fabsl(got[i] - wanted[i]) <=
              cases[which].ulps * DBL_EPSILON * scale +
                  1e-290L * fminl(fmaxl(cabsl(truth), 1e-17L), 1e290L)))
            fail_msg("%s %s at (%Lg, %Lg): part %d is %.17Lg, not %.17Lg", form, cases[which].text,
                     creall(z), cimagl(z), i, got[i], wanted[i]);
    }
}

static void each_part_is_accurate_all_over_the_plane(void **state)
{
    (void)state;
    for (size_t which = 0; which < COUNT_OF(cases); which++) {
        struct parts parts = parts_of("z = complex(x, y);", cases[which].text);
        for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
            for (size_t k = 0; k < 2 * COUNT_OF(sizes); k++) {
                double x = i % 2 ? -sizes[i / 2] : sizes[i / 2];
                double y = k % 2 ? -sizes[k / 2] : sizes[k / 2];
                check_value(which, "", CMPLXL(x, y), value_at(parts, x, y));
            }
        }
        parts_destroy(parts);
    }
}

/* p is swept, so only the kernel can tell that p - 0.5 is zero. */
static void the_sign_of_a_zero_picks_the_side_of_a_cut(void **state)
{
    (void)state;
    static const struct {
        const char *form;
        bool is_imaginary;
        double zero;
    } forms[] = {
        {"z = x + 0j;", false, 0.0},
        {"z = conj(x + 0j);", false, -0.0},
        {"z = complex(x, sinh(p - 0.5));", false, 0.0},
        {"z = -complex(-x, sinh(p - 0.5));", false, -0.0},
        {"z = complex(0, x);", true, 0.0},
        {"z = complex(-0.0, x);", true, -0.0},
        {"z = -complex(sinh(p - 0.5), -x);", true, -0.0},
    };
    for (size_t which = 0; which < COUNT_OF(cases); which++) {
        for (size_t f = 0; f < COUNT_OF(forms); f++) {
            struct parts parts = parts_of(forms[f].form, cases[which].text);
            for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
                double x = i % 2 ? -sizes[i / 2] : sizes[i / 2];
                exact z =
                    forms[f].is_imaginary ? CMPLXL(forms[f].zero, x) : CMPLXL(x, forms[f].zero);
                check_value(which, forms[f].form, z, value_at(parts, x, 0));
            }
            parts_destroy(parts);
        }
    }
}

/* ---- Random arithmetic, beside what NumPy makes of it ---- */

static unsigned draw(uint64_t *seed, unsigned count)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*seed >> 33) % count;
}

struct drawn {
    double re, im;
    bool is_complex;
};

static struct drawn numpy_apply(char op, struct drawn a, struct drawn b)
{
    struct drawn result = {.is_complex = a.is_complex || b.is_complex};
    if (op == '+' || op == '-') {
        result.re = op == '+' ? a.re + b.re : a.re - b.re;
        result.im = op == '+' ? a.im + b.im : a.im - b.im;
    } else if (op == '*') {
        result.re = a.re * b.re - a.im * b.im;
        result.im = a.re * b.im + a.im * b.re;
    } else { /* Smith's, for a divisor on the real axis */
        double ratio = b.im / b.re;
        result.re = (a.re + a.im * ratio) / b.re;
        result.im = (a.im - a.re * ratio) / b.re;
    }
    result.im = result.is_complex ? result.im : 0;
    return result;
}

/* A formula of x and y whose value lies on the real axis. */
static struct drawn draw_formula(struct text *text, uint64_t *seed, int depth, double x, double y)
{
    static const char *const leaves[] = {"x",        "y",          "1.7",
                                         "(x + 0j)", "(0.6 + 0j)", "complex(y, p - 0.5)"};
    if (depth == 0) {
        unsigned leaf = draw(seed, COUNT_OF(leaves));
        text_add(text, leaves[leaf]);
        return (struct drawn){(const double[]){x, y, 1.7, x, 0.6, y}[leaf], 0, leaf >= 3};
    }
    char op = "+-*/nc"[draw(seed, 6)];
    text_add(text, op == 'n' ? "(-" : op == 'c' ? "conj(" : "(");
    struct drawn value = draw_formula(text, seed, depth - 1, x, y);
    if (op == 'n' || op == 'c') {
        value.re = op == 'n' ? -value.re : value.re;
        value.im = value.is_complex ? -value.im : 0;
    } else {
        text_add(text, (const char[]){op, '\0'});
        value = numpy_apply(op, value,
                            draw_formula(text, seed, (int)draw(seed, (unsigned)depth), x, y));
    }
    text_add(text, ")");
    return value;
}

static void zeros_get_the_signs_that_numpy_gives_them(void **state)
{
    (void)state;
    unsigned on_cut[2] = {0};
    for (uint64_t trial = 0; trial < 4000; trial++) {
        uint64_t seed = trial * 977;
        double x = trial & 1 ? 0.83 : -0.83, y = trial & 2 ? 2.9 : -2.9;
        struct text text = {0};
        text_add(&text, "arg(");
        struct drawn z = draw_formula(&text, &seed, 4, x, y);
        text_add(&text, ")");
        assert_false(text.failed);
        if (z.re < -1e-6 && z.im == 0 && isfinite(z.re)) {
            struct parts parts = parts_of("", text.data);
            double angle = creal(value_at(parts, x, y));
            if (angle != copysign(M_PI, z.im))
                fail_msg("%s is %g at (%g, %g)", text.data, angle, x, y);
            on_cut[signbit(z.im) != 0]++;
            parts_destroy(parts);
        }
        text_free(&text);
    }
    assert_true(on_cut[0] > 300 && on_cut[1] > 300);
}

/* ---- What the expansions cost and show ---- */

static void assert_same_graph(const char *text, const char *by_hand)
{
    char difference[512];
    (void)snprintf(difference, sizeof difference, "(%s) - (%s)", text, by_hand);
    struct formula *formula = good_formula(difference, false);
    const struct expr_node *root = expr_node(&formula->graph, formula->root);
    if (root->a != root->b)
        fail_msg("%s is not %s", text, by_hand);
    formula_destroy(formula);
}

static void zero_parts_leave_no_steps(void **state)
{
    (void)state;
    assert_same_graph("real(exp(1j*p*x))", "cos(p*x)");
    assert_same_graph("imag(y*exp(1j*p*x))", "y*sin(p*x)");
    assert_same_graph("imag(e^(-x + 1j*y)/z)", "exp(-x)*sin(y)/z");
    assert_same_graph("abs(x + 1j*y)^2", "x*x + y*y");
    assert_same_graph("w = x + 1j*y; real(w*conj(w))", "x*x + y*y");
    assert_same_graph("real(1/(x - n + 0.1j))", "(x - n)*(1/((x - n)*(x - n) + 0.1*0.1))");
    assert_same_graph("real(log(x + 0j))", "log(abs(x))");
    assert_same_graph("real(1/(1j*x)) + imag(x) + y", "0.0 + 0.0 + y");
}

static void an_infinite_part_spoils_no_other(void **state)
{
    (void)state;
    static const char *const vanishing[] = {"1/(exp(x) + 1j)", "1/(exp(x + 1j) + 1)",
                                            "exp(-exp(x)*(1 + 0j))", "tanh(x + 1j) - 1"};
    for (size_t i = 0; i < COUNT_OF(vanishing); i++) {
        struct parts parts = parts_of("", vanishing[i]);
        assert_true(value_at(parts, 1000, 0) == 0);
        parts_destroy(parts);
    }
}

static size_t break_count(const char *text)
{
    struct formula *formula = good_formula(text, false);
    struct expr_features features;
    assert_int_equal(
        expr_find_features(&formula->graph, &formula->root, 1, &features, &formula->err), GPUQ_OK);
    formula_destroy(formula);
    return features.break_count;
}

/* A quotient or a modulus is smooth wherever only one part is zero. */
static void a_pole_is_one_feature(void **state)
{
    (void)state;
    assert_int_equal(break_count("real(1/(2 + exp(1j*x)))"), 1);
    assert_int_equal(break_count("abs(2 + exp(1j*x))"), 1);
    assert_int_equal(break_count("imag(tan(x + 1j*y))"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_part_is_accurate_all_over_the_plane),
        cmocka_unit_test(the_sign_of_a_zero_picks_the_side_of_a_cut),
        cmocka_unit_test(zeros_get_the_signs_that_numpy_gives_them),
        cmocka_unit_test(zero_parts_leave_no_steps),
        cmocka_unit_test(an_infinite_part_spoils_no_other),
        cmocka_unit_test(a_pole_is_one_feature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "daemon/formula/graph/schedule.h"
#include "proto/common/text.h"
#include "tests/unit/expr_fixture.h"

#include <stdio.h>

static const struct expr_node *root_of(const struct formula *formula)
{
    return expr_node(&formula->graph, formula->root);
}

static void assert_value(const char *text, double expected)
{
    struct formula *formula = good_formula(text, false);
    double value = value_at_counting_point(formula, formula->root);
    /* The other kinds of number walk the same steps. */
    struct interval box[VARIABLE_COUNT];
    const double *x = counting_point();
    for (int i = 0; i < VARIABLE_COUNT; i++)
        box[i] = interval_of(x[i]);
    struct interval range = evaluate_interval(&formula->evaluator, formula->root, box);
    double wide = (double)evaluate_wide(&formula->evaluator, formula->root, x, 0, false).value;
    formula_destroy(formula);
    if (isnan(expected) ? !isnan(wide) || !range.may_be_nan
                        : wide != expected || !contains(range, expected))
        fail_msg("%.80s is %.17g in wide numbers, and in [%g, %g]", text, wide, range.lower,
                 range.upper);
    if (isnan(expected) ? !isnan(value) : value != expected || signbit(value) != signbit(expected))
        fail_msg("%.80s is %.17g, not %.17g", text, value, expected);
}

static void assert_refused(const char *text, bool wants_reducers, gpuq_status status,
                           const char *words)
{
    struct formula *formula = try_formula(text, wants_reducers);
    if (formula->status != status || !strstr(formula->err.message, words))
        fail_msg("%.80s gave status %d: %s", text, formula->status, formula->err.message);
    formula_destroy(formula);
}

static void assert_mistake(const char *text, const char *words)
{
    assert_refused(text, false, GPUQ_ERR_FORMULA, words);
}

/* `before` and `after`, each `count` times, around `middle`. */
static struct text repeated(const char *before, const char *middle, const char *after, int count)
{
    struct text text = {0};
    for (int i = 0; i < count; i++)
        text_add(&text, before);
    text_add(&text, middle);
    for (int i = 0; i < count; i++)
        text_add(&text, after);
    assert_false(text.failed);
    return text;
}

static void operators_bind_as_in_mathematics(void **state)
{
    (void)state;
    assert_value("1 + x*y - z/x", 5);
    assert_value("z - y - x", -1);
    assert_value("z/x/x", 1);
    assert_value("-x^2", -4);
    assert_value("x^-3", 0.125);
    assert_value("x^y^x", 512);
    assert_value("x**y*x", 16);
    assert_value("- -x + +y", 5);
    assert_value("1 < x < y <= 3", 1);
    assert_value("0 < x < 1", 0);
    assert_value("(0 < x) < 2", 1);
    assert_value("z > y >= x == 2", 1);
    assert_value("x < 1 && y < 1 || z > 1", 1);
    assert_value("x < y && y < 1 < z", 0);
    assert_value("!x + !0", 1);
    assert_value(".5 + 1. + 1e1 + 25E-2 # comment", 11.75);
}

static void special_values_follow_numpy(void **state)
{
    (void)state;
    assert_value("-7 % y", 2);
    assert_value("mod(7, -y)", -2);
    assert_value("-7 % 3", 2);
    assert_value("z % -x", -0.0);
    assert_value("x % 0", NAN);
    assert_value("min(x, nan, y)", NAN);
    assert_value("max(nan, x)", NAN);
    assert_value("max(x, z, y)", 4);
    assert_value("hypot(y, z, 12)", 13);
    assert_value("(x < nan) + (x >= nan) + (x*nan == nan)", 0);
    assert_value("x != nan", 1);
    assert_value("where(x > 0, y, sqrt(-x))", 3);
    assert_value("round(x + 0.5) + round(y + 0.5)", 6);
    assert_value("sign(x - 2) + sign(-x)", -1);
    assert_value("sinc(x - 2) + sinc(inf)", 1);
    assert_value("jn(p, x)", NAN);
    assert_value("1/-0", -INFINITY);
    assert_value("x*inf*0", NAN);
}

static void names_resolve_in_order(void **state)
{
    (void)state;
    assert_value("r = hypot(y, z); s = r*r; s + r", 30);
    assert_value("x = x + 1; x = x*x; x;", 9);
    assert_value("r = y\n# comment\ns = z\nr*s\n", 12);
    assert_value("(x = 10; x) + x", 12);
    assert_value("e = 5; gamma = 2; e + gamma + gamma(4)", 13);
    assert_value("pi + 0*e", M_PI);
    assert_value("`Price (USD)` * ann.w", 6);
    assert_value("x[n + 1] + x[1]", 8);
}

static void interp_is_level_outside_its_table(void **state)
{
    (void)state;
    assert_value("interp(x, XS, YS)", 10);
    assert_value("interp(y, XS, YS)", 0);
    assert_value("interp(0.25, XS, YS)", 12.5);
    assert_value("interp(-inf, XS, YS) + interp(9, XS, YS)", 15);
    assert_value("interp(nan, XS, YS)", NAN);
}

static void short_and_long_loops_give_closed_forms(void **state)
{
    (void)state;
    assert_value("sum(i=1:n, x[i])", 14);
    assert_value("prod(i=1:n, x[i])", 120);
    assert_value("sum(i=1:0, x[i]) + prod(i=n:1, x[i])", 1);
    assert_value("sum(i=-2:2, t = i*x; t*t)", 40);
    assert_value("sum(i=1:m, i*x)", 300 * 301);
    assert_value("prod(i=1:m, x)", 0x1p300);
    assert_value("sum(i=1:m, sum(j=1:i, x))", 300 * 301);
    assert_value("sum(i=1:m, sum(j=i+1:m, x))", 300 * 299);
    assert_value("sum(i=0:m-1, x[1 + i%100])", 3 * (5050 + 100));
    assert_value("sum(i=1:99, sum(j=1:100-i, x[i+j] - i - j))", 4950);
    assert_value("sum(i=1:m, sum(j=1:100-i, x[i] - i))", 4950);
    assert_value("s = sum(i=1:m, x); sum(i=1:m, t = sum(j=1:m, i); sum(k=1:m, s + t))",
                 300.0 * 300 * 600 + 300.0 * 300 * 150 * 301);
    assert_value("sum(i=1:200, sum(j=1:200, sum(k=1:20, 1000*i + j + k/32)))",
                 4000 * 1001 * 20100.0 + 40000 * 210 / 32.0);
    assert_value("a0 = x; a1 = x*y; sum(i=1:m, a[i%2])", 150 * 8);
    assert_value("a0 = x; a2 = y; sum(i=1:m, sum(j=1:m, a[2*(i%2)]))", 300 * 150 * 5);
}

static void long_loops_stay_loops(void **state)
{
    (void)state;
    struct formula *kept = good_formula("sum(i=1:100, exp(x[i])*cos(x[i]))", false);
    assert_int_equal(root_of(kept)->op, EXPR_BINDER);
    assert_true(root_of(kept)->variables == UINT64_MAX && !root_of(kept)->free_indices);
    formula_destroy(kept);

    struct formula *hoisted = good_formula("sum(i=1:1000, i*gamma(x))", false);
    assert_in_range((int)expr_cost(&hoisted->graph, &hoisted->root, 1), 2000, 4000);
    formula_destroy(hoisted);
}

static void integers_fold_exactly(void **state)
{
    (void)state;
    assert_value("9007199254740993 - 9007199254740992", 1);
    assert_value("2^100 + 1 > 2^100", 1);
    assert_value("2.0^100 + 1 > 2.0^100", 0);
    assert_value("(2^100 + 5) % 2^70", 5);
    assert_value("-(10^30 + 1) % 7", 5);
    assert_value("2^126 * 4", 0x1p128);
    assert_value("18446744073709553665", 0x1.0000000000001p64);
}

static void integers_are_typed_and_bounded(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        unsigned bits; /* 0 for a real */
    } cases[] = {
        {"small", 8},      {"small*small", 16}, {"small^3", 24},
        {"big + big", 65}, {"big % 10", 4},     {"max(small, abs(big))", 64},
        {"x < y", 1},      {"small*2.0", 0},    {"small/1", 0},
        {"float(big)", 0}, {"big^3", 0},        {"where(x, small, 1)", 8},
        {"x*2", 0},        {"1e3", 0},          {"sum(i=1:100, x[i] > 0)", 7},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct formula *formula = good_formula(cases[i].text, false);
        const struct expr_node *root = root_of(formula);
        if (expr_is_integer(root) != (cases[i].bits > 0) || root->bits != cases[i].bits)
            fail_msg("%s has %u bits", cases[i].text, root->bits);
        formula_destroy(formula);
    }
}

static void reducers_enclose_every_row(void **state)
{
    (void)state;
    struct formula *formula = good_formula("d = x - y; min(nanmax(d), sum(t = d*d; t))", true);
    const struct expr_node *root = root_of(formula), *left = expr_node(&formula->graph, root->a);
    assert_int_equal(root->op, EXPR_MIN);
    assert_int_equal(root->uses, EXPR_USES_REDUCER);
    assert_true(left->op == EXPR_REDUCE && left->reducer == REDUCER_MAX && left->skips_nan);
    formula_destroy(formula);

    formula_destroy(good_formula("sum(i=1:m, mean(x^i)) / count()", true));
    formula_destroy(good_formula("hist(x, min(x), max(x), 40)", true));
    assert_refused("sum(x) + y", true, GPUQ_ERR_FORMULA, "'y' has a value for each row");
    assert_refused("d = x; d", true, GPUQ_ERR_FORMULA, "'d' has a value for each row");
    assert_refused("sum(x - mean(x))", true, GPUQ_ERR_FORMULA, "cannot be used inside sum");
    assert_refused("quantile(x, y)", true, GPUQ_ERR_FORMULA, "the same for all rows");
    assert_refused("hist(x, 10)", true, GPUQ_ERR_FORMULA, "4 arguments (x, lo, hi, bins), not 2");
    assert_mistake("mean(x)", "mean is a reducer");
}

static void a_mistake_is_shown_with_a_caret(void **state)
{
    (void)state;
    assert_mistake("1 + sinn(x)", "unknown function 'sinn'; did you mean 'sin'?\n"
                                  "  1 + sinn(x)\n"
                                  "      ^");
    assert_mistake("r = x;\n\tr + $", "'$' (line 2)\n   r + $\n       ^");
    assert_mistake("`\xc3\xa9\x1b\xff` $", "\n  `\xc3\xa9??` $\n        ^");

    struct text line = repeated("x + ", "oops", " + x", 100);
    assert_mistake(line.data, "\n  ...x + x + x + x + x + x + x + x + x + x + x + x + oops + x + x "
                              "+ x + x + x...\n"
                              "                                                     ^");
    text_free(&line);
}

static void common_slips_get_advice(void **state)
{
    (void)state;
    assert_mistake(" # nothing", "empty");
    assert_mistake("2x", "write 2*x");
    assert_mistake("x(y + 1)", "write x*(...)");
    assert_mistake("x=1", "write '=='");
    assert_mistake("where(x=1, 2, 3)", "write '=='");
    assert_mistake("x + y = 1", "write '=='");
    assert_mistake("sin x", "needs parentheses");
    assert_mistake("x > 0 and y > 0", "written &&");
    assert_mistake("|x|", "abs(x)");
    assert_mistake("n!", "gamma(n+1)");
    assert_mistake("x \xe2\x88\x92 1", "ASCII");
    assert_mistake("smal", "did you mean 'small'?");
    assert_mistake("X", "did you mean 'x'?");
    assert_mistake("`price (usd)`", "did you mean `Price (USD)`?");
    assert_mistake("(x + 1", "'(' is never closed");
    assert_mistake("x + 1)", "closes nothing");
    assert_mistake("x *", "ends where a value should follow");
    assert_mistake("1.2.3", "stray '.'");
    assert_mistake("1e999", "too large");
    assert_mistake("atan2(x)", "atan2 takes 2 arguments, not 1");
    assert_mistake("min(x)", "2 or more arguments, not 1");
    assert_mistake("jn(0.5, x)", "whole number");
    assert_mistake("interp(x, 1, 2)", "needs an array");
    assert_mistake("YS = 2*y; interp(x, XS, YS)", "needs an array");
    assert_mistake("interp(x, [0, 1], [1, 2])", "this is a list");
    assert_mistake("max([x, y])", "max(i=0:len(c)-1, c[i])");
    assert_mistake("c = [x, y]; c(1)", "c[...]");
    assert_mistake("XS[1:3]", "no slices");
    assert_mistake("XS[0, :]", "no slices");
    assert_mistake("XS[0][1]", "Q[i,j]");
    assert_mistake("sum(XS, axis=0)", "by position");
    assert_mistake("f(t) := t; f(x)", "'=' alone");
    assert_mistake("f(x); f(t) = t", "definitions come first");
    assert_mistake("f(t) = a*t; a = 2; f(x)", "define 'a' first");
    assert_mistake("integral(exp(-t), t=0:x)", "integral(t=LO:HI, BODY)");
    assert_mistake("vector(k=0:2:8, x^k)", "write vector(k=LO:HI, BODY)");
    assert_mistake("sum(i=1, x)", "expected ':'");
    assert_mistake("sum(i=1:2.5, x)", "whole number");
    assert_mistake("sum(i=1:x, i)", "may use only numbers");
    assert_mistake("sum(i=1:2*p, i)", "swept");
    assert_mistake("sum(i=1:m, x[i])", "unknown name 'x101'");
    assert_mistake("sum(i=1:m, x[i/2])", "whole number");
    assert_mistake("sum(i=1:0, oops)", "unknown name 'oops'");
    assert_mistake("sum(i=1:2, i) + i", "unknown name 'i'");
}

static void extremes_and_running_sums_give_closed_forms(void **state)
{
    (void)state;
    assert_value("max(i=1:5, x*i - i^2)", 1);
    assert_value("min(i=1:m, (i - 50*y)^2 + x)", 2);
    assert_value("max(i=1:m, -i*x)", -2);
    assert_value("max(i=1:0, x)", -INFINITY);
    assert_value("min(i=1:0, x)", INFINITY);
    assert_value("max(i=1:m, sqrt(x*(i - 7)))", NAN);
    assert_value("max(i=1:m, min(j=i:m, x*j))", 600);
    assert_value("sum(i=1:m, sum(j=1:i, x*j))", 300.0 * 301 * 302 / 3);
    assert_value("sum(i=1:m, sum(j=1:i, x*i))", 300.0 * 301 * 601 / 3);
    assert_value("sum(i=1:m, sum(j=5:i, x))", 296.0 * 297);
    assert_value("sum(i=1:m, max(j=1:i, x*min(j, 10)))", 110 + 290 * 20);
    assert_value("sum(k=1:m, sum(i=1:m, sum(j=1:i, x*k)))", 2 * 45150.0 * 45150);

    struct formula *formula = good_formula("sum(i=1:20000, sum(j=1:i, x*j))", false);
    assert_true(expr_cost(&formula->graph, &formula->root, 1) < 20 * 20000);
    formula_destroy(formula);
}

static void functions_see_the_names_of_their_definition(void **state)
{
    (void)state;
    assert_value("f(t) = t*y; f(x) + f(f(1))", 15);
    assert_value("f(x, y) = x - y; f(y, x)", 1);
    assert_value("f() = 7; f()*x", 14);
    assert_value("f(a, b, c, d, g, h) = a + 2*b + 3*c + 4*d + 5*g + 6*h; f(1, 1, 1, 1, 1, x)", 27);
    assert_value("a = 1; f(t) = a + t; a = 10; f(a)", 11);
    assert_value("f(t) = t + y; g(y) = f(y); g(10)", 13);
    assert_value("f(t) = t + y; sum(y=1:2, f(y))", 9);
    assert_value("f(a) = (g(t) = a*t; h(a) = g(a); h(x)); f(5) + f(7)", 24);
    assert_value("f = 5; f(t) = f*t; f(f)", 25);
    assert_value("g(t) = cos(t); cos(t) = 5; g(0) + cos(0)", 6);
    assert_value("(sum(t) = 2*t; sum(x)) + sum(i=1:2, i)", 7);
    assert_value("f(t) = t\ng(t) = 2*f(t)\ng(x)", 4);
    assert_value("s(k) = sum(i=1:k, x[i]); s(2) + s(n)", 19);
    assert_value("s(t) = sum(i=1:m, t*i); sum(i=1:m, s(i*x))", 2 * 45150.0 * 45150);
    assert_value("f(k) = x[k % 2 + 1]; sum(i=0:m, f(i)) - sum(i=-m:0, f(i + m))", 0);
    assert_value("f(t) = t*t; imag(f(x + 1j)) + f(y)", 13);
    formula_destroy(good_formula("spread(v) = max(v) - min(v); spread(x*y)", true));
    assert_refused("f(t) = 2*t; sum(f(x)) + f(x)", true, GPUQ_ERR_FORMULA, "inside a reducer");
}

static void mistakes_in_functions_are_found(void **state)
{
    (void)state;
    assert_mistake("f(t) = where(t < 1, 1, t*f(t - 1)); f(x)", "recursion");
    assert_mistake("f(t) = f(t); x", "recursion");
    assert_mistake("f(t) = (g(u) = f(u); g(t)); f(x)", "recursion");
    assert_mistake("f(t) = g(t); g(t) = f(t); g(x)", "recursion");
    assert_mistake("sin(t) = 2*sin(t); sin(x)", "another name");
    assert_mistake("f(a, b) = a; f(x)", "f takes 2 arguments, not 1");
    assert_mistake("f(a, a) = a; f(x, y)", "two parameters are named 'a'");
    assert_mistake("f(t) = t; f + 1", "needs parentheses");
    assert_mistake("f(t) = t; f(x) + t", "unknown name 't'");
    assert_mistake("f(t) = t + a; a = 1; f(x)", "unknown name 'a'");
    assert_mistake("(f(t) = t; 1) + f(x)", "unknown function 'f'");
    assert_mistake("abs(x) = 1", "write '=='");
    assert_mistake("modulus(x, y)", "unknown function");
    /* Never called. */
    assert_mistake("f(t) = t + oops; x", "unknown name 'oops'");
    assert_mistake("f(t) = sum(i=1:t, sinn(i)); x", "did you mean 'sin'");
    assert_mistake("f(t) = (a = t; atan2(a)); x", "takes 2 arguments");
    assert_mistake("f(t) = t; g(t) = f(t, t); x", "f takes 1 argument,");
    assert_mistake("f(t) = (g(u) = u*v; t); x", "unknown name 'v'");
    assert_value("f(k, t) = sum(i=1:k, (a = x[i]; g(u) = u*a; g(t)*pi*x50)); x", 2);
}

/* f0 and f1 are t, and each later one is `rule` of the one or two before. */
static struct text recurrence(const char *rule, int last)
{
    struct text text = {0};
    text_add(&text, "f0(t) = t; f1(t) = t;");
    for (int k = 2; k <= last; k++) {
        text_printf(&text, "f%d(t) = ", k);
        for (const char *at = rule; *at; at++) {
            if (*at == 'A' || *at == 'B')
                text_printf(&text, "f%d", k - 1 - (*at - 'A'));
            else
                text_printf(&text, "%c", *at);
        }
        text_add(&text, ";");
    }
    text_printf(&text, "f%d(x)", last);
    assert_false(text.failed);
    return text;
}

static void assert_over_limit(struct text text, const char *words)
{
    assert_refused(text.data, false, GPUQ_ERR_LIMIT, words);
    text_free(&text);
}

static void nested_calls_take_bounded_time_and_stack(void **state)
{
    (void)state;
    struct text fibonacci = recurrence("A(t) + B(t)", 70);
    assert_value(fibonacci.data, 2 * 308061521170129.0);
    text_free(&fibonacci);
    assert_over_limit(recurrence("A(2*t) + A(2*t + 1)", 60), "the limit is");
    assert_over_limit(recurrence("A(A(t + 1))", 60), "the limit is");
    assert_over_limit(recurrence("A(t)", 20000), "too deeply");
    struct text deep = repeated("-", "A(t)", "", 900);
    assert_over_limit(recurrence(deep.data, 100), "too deeply");
    text_free(&deep);
}

static void lists_work_component_by_component(void **state)
{
    (void)state;
    assert_value("c = 2*[1, x, y] + [z, 0, 1]; c[0] + 10*c[1] + 100*c[2] + 1000*len(c)", 3746);
    assert_value("c = vector(k=-1:n, k*x); sum(i=0:len(c) - 1, c[i])", 18);
    assert_value("c = vector(k=0:m, k); sum(i=0:m, x*c[i])", 300.0 * 301);
    assert_value("f(t) = where(t > 2, -t, max(t, 0, 1)); c = f([x, y]); c[0] - c[1]", 5);
    assert_value("c = abs([3 + 2j*x, -y]); c[0]*c[1]", 15);
    assert_value("a = y\n# a subscript, as it has no comma\nb = x\n[3]\na*b", 12);
    assert_value("c = (a = y\n[a, x]); c[0]", 3);
    assert_mistake("[x, y]", "only an integrand may have several outputs");
    assert_mistake("sum(i=1:[1, 2], x)", "this is a list");
    assert_mistake("[x, y] + [1, 2, 3]", "differ in length: 2 and 3");
    assert_mistake("[x, [1, 2]]", "cannot hold a list");
    assert_mistake("vector(k=1:2, [x, k])", "cannot hold a list");
    assert_mistake("vector(k=1:0, x)", "at least one component");
    assert_mistake("c = [x, y]; c[2]", "out of range");
    assert_mistake("c = [x, y]; c[-1]", "out of range");
    assert_mistake("c = [x, y]; c[x]", "a subscript may use only");
    assert_mistake("[x, y", "'[' is never closed");
    assert_refused("vector(k=0:1024, x)", false, GPUQ_ERR_LIMIT, "1025 components");
    /* Each component counts as work, though it adds no node. */
    struct formula *formula =
        try_formula_within((struct expr_limits){1 << 20, 200, 5000, 1e7, 1e9},
                           "c = vector(k=1:1000, x); v = vector(k=1:1000, t = c*c; x); x", false);
    assert_non_null(strstr(formula->err.message, "unroll too far"));
    formula_destroy(formula);
    assert_refused("vector(k=1:1e14, x)", false, GPUQ_ERR_LIMIT, "the limit is 1024");
}

static struct formula *good_outputs(const char *text)
{
    const struct expr_scope scope = {.find = fixture_find, .list = fixture_list};
    struct formula *formula = good_formula("0", false);
    if (expr_parse_outputs(&formula->evaluator, text, &scope, &formula->root, &formula->err))
        fail_msg("%s", formula->err.message);
    return formula;
}

static void outputs_are_a_chain_of_real_and_complex_nodes(void **state)
{
    (void)state;
    struct formula *formula = good_outputs("g = y; g*[x, 1j*x]");
    const struct expr_node last = *root_of(formula), first = *expr_node(&formula->graph, last.b);
    const struct expr_node pair = *expr_node(&formula->graph, last.a);
    assert_true(last.op == EXPR_LIST && first.op == EXPR_LIST && first.b == EXPR_NONE);
    assert_true(value_at_counting_point(formula, first.a) == 6);
    assert_true(pair.op == EXPR_COMPLEX && pair.b == first.a);
    assert_true(expr_is_number_in(expr_node(&formula->graph, pair.a), 0, 0));
    formula_destroy(formula);

    formula = good_outputs("vector(k=1:1024, sum(i=1:60, cos((k + i/61)*x + i)/(k + i)))");
    assert_true(formula->graph.size > 300000);
    formula_destroy(formula);
}

static void complex_values_stand_only_where_they_may(void **state)
{
    (void)state;
    assert_value("imag(2.5e-1j*x) + real(1J*1j)", -0.5);
    assert_value("(x + 0j == 2) + 2*(x + 1j != x) + 4*(1j == 1j*x)", 3);
    assert_value("imag(where(x > 1, y, 1j)) + imag(where(x < 1, y, 1j))", 1);
    assert_value("real(sum(k=0:7, 1j^k*k))", -4);
    assert_value("imag(sum(k=1:m, k*(x + 1j)))", 45150);
    assert_value("real(prod(k=1:m + 1, -x/2 + 0j))", -1);
    assert_value("imag(1j*sqrt(-x))", NAN);
    assert_mistake("exp(1j*x)", "take real(...), imag(...) or abs(...)");
    assert_mistake("x < 1j", "have no order; compare real(...), imag(...) or abs(...)\n"
                             "  x < 1j\n"
                             "    ^");
    assert_mistake("max(x, 1j)", "have no order");
    assert_mistake("min(i=1:m, 1j*x)", "have no order");
    assert_mistake("floor(x + 1j)", "'floor' needs a real number");
    assert_mistake("x % 1j", "'%' needs a real number");
    assert_mistake("complex(1j, x)", "'complex' needs a real number");
    assert_mistake("where(1j*x, 1, 2)", "a condition cannot be complex");
    assert_mistake("x[1j]", "this is complex");
}

static void other_languages_are_translated(void **state)
{
    (void)state;
    assert_mistake("exp(i*x)", "1j");
    assert_mistake("exp(-j*x)", "1j");
    assert_mistake("exp(I*x)", "1j");
    assert_mistake("1 + 2i", "2j");
    assert_mistake("np.exp(x)", "without the module: exp(...)");
    assert_mistake("np.arcsin(x)", "asin");
    assert_mistake("2*np.pi", "without the module");
    assert_mistake("z.real", "real(z)");
    assert_mistake("quad(x, 0, 1)", "integral(t=LO:HI, BODY)");
    assert_mistake("integral(x, 0, 1)", "integral(t=LO:HI, BODY)");
    assert_mistake("quad(lambda t: t, 0, 1)", "f(t) = BODY");
    assert_mistake("d/dx(x^2)", "diff(");
    assert_mistake("d/dx x^2", "diff(");
    assert_mistake("dy/dx", "diff(");
    assert_mistake("x if x > 0 else y", "where(");
    assert_mistake("x, y", "[a, b]");
    assert_mistake("(x, y)", "[a, b]");
    assert_mistake("BesselJ(1, x)", "jv(v, x)");
    assert_mistake("fresnels(x)", "fresnel_s");
    assert_mistake("k2(x)", "kv(2, x)");
}

static void only_slips_bring_another_function(void **state)
{
    (void)state;
    static const char *const slips[][2] = {
        {"Sin", "sin"},   {"sqtr", "sqrt"},   {"sqt", "sqrt"},     {"gama", "gamma"},
        {"epx", "exp"},   {"sim", "sin"},     {"J0", "j0"},        {"coss", "cos"},
        {"Real", "real"}, {"flour", "floor"}, {"wheere", "where"}, {"intergal", "integral"},
    };
    static const char *const others[] = {"k2",  "j2",     "h1",      "log3",    "cot",    "sinhc",
                                         "sec", "rgamma", "erfcinv", "normpdf", "ellipj", "jve",
                                         "shi", "f",      "expm",    "acoth",   "sinpi",  "cis"};
    char call[32], words[48];
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        (void)snprintf(call, sizeof call, "%s(x)", slips[i][0]);
        (void)snprintf(words, sizeof words, "did you mean '%s'?", slips[i][1]);
        assert_mistake(call, words);
    }
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        (void)snprintf(call, sizeof call, "%s(x)", others[i]);
        struct formula *formula = try_formula(call, false);
        if (formula->status != GPUQ_ERR_FORMULA || strstr(formula->err.message, "did you mean"))
            fail_msg("%s: %s", call, formula->err.message);
        formula_destroy(formula);
    }
}

static void limits_are_enforced(void **state)
{
    (void)state;
    assert_over_limit(repeated(" ", "x", "", 1 << 20), "too long");
    assert_over_limit(repeated("(", "x", ")", 100000), "nested too deeply");
    assert_over_limit(repeated("-", "x", "", 100000), "nested too deeply");
    assert_over_limit(repeated("x^", "x", "", 100000), "nested too deeply");
    assert_over_limit(repeated("sum(i=1:1,", "x", ")", 2000), "nested too deeply");
    assert_over_limit(repeated("x[", "1", "]", 2000), "nested too deeply");
    assert_over_limit(repeated("x+", "x", "", 200000), "too large");
    assert_over_limit(repeated("sum(i=1:2,", "x", ")", 60), "unroll too far");
    assert_over_limit(repeated("sum(i=1:m,", "x", ")", 20), "nested too deeply");
    assert_refused("sum(i=1:1e12, x/i)", false, GPUQ_ERR_LIMIT, "too costly");
    assert_refused("sum(i=1:inf, x/i)", false, GPUQ_ERR_LIMIT, "finite");
}

/* The limit is met in the middle of every kind of expansion in turn. */
static void running_out_of_nodes_is_a_clean_failure(void **state)
{
    (void)state;
    const char *text =
        "f(t) = acosh(conj(t)/(t + 1j*p))^2.5; c = [x, 1j]*vector(k=1:2, -y*k); w = complex(x, p);"
        "abs(f(w) + c[1]^w + w*conj(w))^2 + arg(prod(i=1:m, w - i)/(x - 1j)^-3) + (w == 1j)";
    for (size_t most = 1;; most++) {
        struct formula *formula =
            try_formula_within((struct expr_limits){1 << 20, 200, most, 1e7, 1e9}, text, false);
        gpuq_status status = formula->status;
        formula_destroy(formula);
        if (status == GPUQ_OK)
            break;
        assert_int_equal(status, GPUQ_ERR_LIMIT);
        assert_true(most < 2000);
    }
}

static void long_flat_formulas_need_no_stack(void **state)
{
    (void)state;
    struct text sum = repeated("x+", "x", "", 90000);
    assert_value(sum.data, 180002);
    text_free(&sum);
    struct text chain = repeated("x=x+1;", "x", "", 90000);
    assert_value(chain.data, 90002);
    text_free(&chain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_mathematics),
        cmocka_unit_test(special_values_follow_numpy),
        cmocka_unit_test(names_resolve_in_order),
        cmocka_unit_test(interp_is_level_outside_its_table),
        cmocka_unit_test(short_and_long_loops_give_closed_forms),
        cmocka_unit_test(long_loops_stay_loops),
        cmocka_unit_test(integers_fold_exactly),
        cmocka_unit_test(integers_are_typed_and_bounded),
        cmocka_unit_test(reducers_enclose_every_row),
        cmocka_unit_test(a_mistake_is_shown_with_a_caret),
        cmocka_unit_test(common_slips_get_advice),
        cmocka_unit_test(extremes_and_running_sums_give_closed_forms),
        cmocka_unit_test(functions_see_the_names_of_their_definition),
        cmocka_unit_test(mistakes_in_functions_are_found),
        cmocka_unit_test(nested_calls_take_bounded_time_and_stack),
        cmocka_unit_test(lists_work_component_by_component),
        cmocka_unit_test(outputs_are_a_chain_of_real_and_complex_nodes),
        cmocka_unit_test(complex_values_stand_only_where_they_may),
        cmocka_unit_test(other_languages_are_translated),
        cmocka_unit_test(only_slips_bring_another_function),
        cmocka_unit_test(limits_are_enforced),
        cmocka_unit_test(running_out_of_nodes_is_a_clean_failure),
        cmocka_unit_test(long_flat_formulas_need_no_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

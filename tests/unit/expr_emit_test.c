/* What generated code looks like, and the integers it computes with. The end-to-end tests run it.
 */
#include "daemon/formula/emit/emit.h"
#include "daemon/formula/passes/precompute.h"
#include "tests/unit/expr_fixture.h"

static struct text code_of(const char *text)
{
    struct formula formula = good_formula(text, false);
    struct text code = {0};
    expr_emit_prologue(formula.graph, &formula.root, 1, 3, &code);
    expr_emit_function(formula.graph, "f", &formula.root, 1, &code);
    expr_graph_destroy(formula.graph);
    assert_false(code.failed);
    return code;
}

static bool code_has(const char *text, const char *part)
{
    struct text code = code_of(text);
    bool has = strstr(code.data, part) != NULL;
    text_free(&code);
    return has;
}

static void equal_structure_gives_equal_code(void **state)
{
    (void)state;
    struct text one = code_of("exp(x) * (y + p) > 2*3");
    struct text other = code_of("unused = z; b = ann.w + p; 6 < exp(`Price (USD)`) * b # note");
    assert_string_equal(one.data, other.data);
    text_free(&one);
    text_free(&other);
}

static void numbers_are_written_exactly(void **state)
{
    (void)state;
    assert_true(code_has("x*0.1", "splat(0xccccccccccccdp-55)"));
    assert_true(code_has("x*5e-324", "splat(0x1p-1074)"));
    assert_true(code_has("x*-0.0", "splat(-0.0)"));
    assert_true(code_has("x*-inf", "splat(-REAL_INFINITY)"));
    assert_true(code_has("x/3", " / "));
}

static void only_many_calls_are_outlined(void **state)
{
    (void)state;
    assert_false(code_has("sum(i=1:8, exp(x[i]))", "FORMULA_HAS_MANY_CALLS"));
    assert_true(code_has("sum(i=1:50, exp(x[i]))", "FORMULA_HAS_MANY_CALLS"));
    assert_false(code_has("sum(i=1:m, exp(i*x))", "FORMULA_HAS_MANY_CALLS"));
}

static gpuq_status add_parameter(void *context, double value, uint32_t *slot, gpuq_error *err)
{
    (void)err;
    double *parameters = context;
    for (*slot = 0; parameters[*slot] != 0;)
        ++*slot;
    parameters[*slot] = value;
    return GPUQ_OK;
}

static void fixed_parts_become_parameters(void **state)
{
    (void)state;
    /* Here n is the one that is swept. */
    struct formula formula =
        good_formula("sum(i=1:m, x*i*(sqrt(m+100) + p)) + gamma(n)*x + (m+1)*y", false);
    double parameters[8] = {4, 300, 0.5};
    const struct expr_env env = {.parameters = parameters};
    const struct expr_arguments arguments = {&env, 1, add_parameter, parameters};
    assert_int_equal(expr_precompute(formula.graph, &formula.root, &arguments, NULL), GPUQ_OK);
    assert_true(parameters[3] == 20.5 && parameters[4] == 0);

    struct expr_program *program = program_of(formula.graph, formula.root);
    parameters[0] = 5;
    parameters[3] = 1; /* to show that this is what is read */
    assert_true(expr_evaluate(program, (const double[]){2, 3}, &env) == 300 * 301 + 48 + 903);
    expr_program_destroy(program);
    expr_graph_destroy(formula.graph);
}

static __int128 joined(struct int128 a)
{
    return (__int128)((unsigned __int128)a.high << 64 | a.low);
}

/* Near a power of two, where carries, ties and overflows are. */
static struct int128 edge_integer(unsigned number)
{
    static const unsigned powers[] = {0, 1, 31, 53, 54, 62, 63, 64, 65, 100, 126, 127};
    unsigned __int128 value = (unsigned __int128)1 << powers[number / 12];
    value += (number / 6 % 2 ? value >> 53 : 0) + number % 3 - 1;
    value = number / 3 % 2 ? -value : value;
    return int128_make((i64)(value >> 64), (u64)value);
}

static void assert_checked(struct int128 (*operation)(struct int128, struct int128, int *),
                           struct int128 a, struct int128 b, bool overflows,
                           const __int128 *expected)
{
    int overflow = 0;
    struct int128 result = operation(a, b, &overflow);
    assert_int_equal(overflow, overflows);
    assert_true(overflows || joined(result) == *expected);
}

static void wide_integers_agree_with_the_compiler(void **state)
{
    (void)state;
    for (unsigned i = 0; i < 144 * 144; i++) {
        struct int128 a = edge_integer(i / 144), b = edge_integer(i % 144);
        __int128 x = joined(a), y = joined(b), exact;
        assert_checked(int128_add, a, b, __builtin_add_overflow(x, y, &exact), &exact);
        assert_checked(int128_subtract, a, b, __builtin_sub_overflow(x, y, &exact), &exact);
        assert_checked(int128_multiply, a, b, __builtin_mul_overflow(x, y, &exact), &exact);
        exact = y == 0 || y == -1 ? 0 : x % y;
        exact += exact != 0 && (exact < 0) != (y < 0) ? y : 0;
        assert_checked(int128_modulo, a, b, y == 0, &exact);
        assert_int_equal(int128_less(a, b), x < y);

        double rounded = int128_to_double(a);
        assert_true(rounded == (double)x);
        int overflow = 0;
        struct int128 back = int128_from_double(rounded, &overflow);
        assert_true(fabs(rounded) == 0x1p127 ? overflow : joined(back) == (__int128)rounded);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_structure_gives_equal_code),
        cmocka_unit_test(numbers_are_written_exactly),
        cmocka_unit_test(only_many_calls_are_outlined),
        cmocka_unit_test(fixed_parts_become_parameters),
        cmocka_unit_test(wide_integers_agree_with_the_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

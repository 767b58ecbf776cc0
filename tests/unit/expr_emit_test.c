/* What generated code looks like, and the integers it computes with. The end-to-end tests run it.
 */
#include "daemon/formula/emit/emit.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/interpret/assembler.h"
#include "daemon/formula/interpret/program.h"
#include "daemon/formula/passes/precompute.h"
#include "tests/unit/expr_fixture.h"

static struct text code_beside(const char *text, unsigned parameter_count)
{
    struct formula *formula = good_formula(text, false);
    struct text code = {0};
    struct kernel_code kernel = {
        .graph = &formula->graph, .parameter_count = parameter_count, .fuses = true};
    code_function(&kernel, "f", &(struct code_roots){&formula->root, .count = 1});
    assert_int_equal(code_plan(&kernel, NULL), GPUQ_OK);
    emit_code(&kernel, &code);
    code_release(&kernel);
    formula_destroy(formula);
    assert_false(code.failed);
    return code;
}

/* With no room for literals among the arguments. */
static bool code_has(const char *text, const char *part)
{
    struct text code = code_beside(text, FRAME_INLINE_PARAMETERS);
    bool has = strstr(code.data, part) != NULL;
    text_free(&code);
    return has;
}

static void assert_same_code(const char *text, const char *other_text)
{
    struct text one = code_beside(text, 3), other = code_beside(other_text, 3);
    assert_string_equal(one.data, other.data);
    text_free(&one);
    text_free(&other);
}

static void equal_structure_gives_equal_code(void **state)
{
    (void)state;
    assert_same_code("exp(x) * (y + p) > 2*3",
                     "unused = z; b = ann.w + p; 6 < exp(`Price (USD)`) * b # note");
}

static void literals_are_arguments(void **state)
{
    (void)state;
    assert_same_code("x > 50.5", "x > 50.6");
    assert_same_code("3*exp(-0.1*x)/7 + x^2.3", "5*exp(-1e9*x)/9 + x^0.7");
}

static void only_a_product_with_one_reader_is_fused(void **state)
{
    (void)state;
    assert_true(code_has("x*y - z", "multiply_add("));
    assert_true(code_has("sum(i=1:m, (x - i)^2)", "multiply_add("));
    assert_false(code_has("c = x*y; sqrt(max(c, z) - c)", "multiply_add("));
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

static void the_interpreter_has_every_function(void **state)
{
    (void)state;
    const struct function *function;
    for (size_t i = 0; (function = function_at(i)); i++)
        if (!function->op && !function->definition && program_opcode_of(function) == DO_RETURN)
            fail_msg("calls.cuh lacks %s", function->name);
}

static void a_value_keeps_its_register_throughout_a_loop(void **state)
{
    (void)state;
    struct assembler assembler = {.pacer = &(struct pacer){0}};
    operand values[4];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = assembler_value(&assembler, VALUE_REAL);
    assemble(&assembler, DO_VARIABLE, values[0], 0, 0, 0);
    const u32 first = assembler_open_loop(&assembler);
    assemble(&assembler, DO_NEGATE, values[1], values[0], 0, 0);
    assemble(&assembler, DO_NEGATE, values[2], values[1], 0, 0);
    assemble(&assembler, DO_NEGATE, values[3], values[2], 0, 0);
    assemble(&assembler, DO_JUMP, 0, 0, 0, first);
    assembler_close_loop(&assembler);

    struct text code = {0};
    assert_int_equal(assembler_finish(&assembler, &code).of[VALUE_REAL], 3);
    const struct instruction *instructions = (const struct instruction *)code.data;
    for (int i = 1; i <= 3; i++)
        assert_int_not_equal(instructions[i].opcode_and_target >> OPCODE_BITS, instructions[1].a);
    text_free(&code);
}

static void fixed_parts_become_parameters(void **state)
{
    (void)state;
    struct formula *formula =
        good_formula("sum(i=1:m, x*i*(sqrt(m+100) + n)) + gamma(p)*x + (m+1)*y", false);
    double *parameters = formula->parameters;
    assert_int_equal(expr_precompute(&formula->evaluator, &formula->root, 1, formula_add_parameter,
                                     formula, NULL),
                     GPUQ_OK);
    assert_true(formula->parameter_count == 4 && parameters[3] == 24);
    parameters[2] = 5;
    parameters[3] = 1; /* to show that this is what is read */
    assert_true(value_at_counting_point(formula, formula->root) == 300 * 301 + 48 + 903);
    formula_destroy(formula);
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
        cmocka_unit_test(literals_are_arguments),
        cmocka_unit_test(only_a_product_with_one_reader_is_fused),
        cmocka_unit_test(numbers_are_written_exactly),
        cmocka_unit_test(only_many_calls_are_outlined),
        cmocka_unit_test(the_interpreter_has_every_function),
        cmocka_unit_test(a_value_keeps_its_register_throughout_a_loop),
        cmocka_unit_test(fixed_parts_become_parameters),
        cmocka_unit_test(wide_integers_agree_with_the_compiler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

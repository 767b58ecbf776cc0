/* Pauses in host work on formulas. They are counted here, so no test depends on the clock. */
#include "daemon/formula/emit/emit.h"
#include "daemon/formula/passes/rounding.h"
#include "daemon/formula/tables/knots.h"
#include "tests/unit/expr_fixture.h"

#include <fenv.h>

struct pauses {
    unsigned count, failing_from; /* 0: none fails */
};

static gpuq_status count_pause(void *context, gpuq_error *err)
{
    struct pauses *pauses = context;
    (void)feraiseexcept(FE_OVERFLOW); /* as another job might */
    if (++pauses->count < pauses->failing_from || !pauses->failing_from)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_CANCELLED, "cancelled");
}

static struct formula *paced_formula(struct pauses *pauses)
{
    struct formula *formula = good_formula("x", false);
    formula->graph.pacer = (struct pacer){.pause = count_pause, .context = pauses};
    return formula;
}

static gpuq_status parse(struct formula *formula, const char *text)
{
    const struct expr_scope scope = {
        .find = fixture_find, .list = fixture_list, .data = &fixture_data};
    return expr_parse(&formula->evaluator, text, &scope, &formula->root, &formula->err);
}

static struct text repeated(const char *opening, unsigned count, const char *middle,
                            const char *closing)
{
    struct text text = {0};
    for (unsigned i = 0; i < count; i++)
        text_add(&text, opening);
    text_add(&text, middle);
    for (unsigned i = 0; i < count; i++)
        text_add(&text, closing);
    return text;
}

/* Free it. */
static struct text long_chain(void)
{
    struct text steps = repeated("a = sin(a) + y;", 10000, "a", ""), text = {0};
    text_printf(&text, "a = x; %s", steps.data);
    text_free(&steps);
    return text;
}

static bool has_paused(struct pauses *pauses)
{
    bool often = pauses->count >= 10;
    pauses->count = 0;
    return often;
}

static void each_stage_pauses(void **state)
{
    (void)state;
    struct pauses pauses = {0};
    struct formula *formula = paced_formula(&pauses);
    struct text text = long_chain(), code = {0};
    assert_int_equal(parse(formula, text.data), GPUQ_OK);
    assert_true(has_paused(&pauses));

    struct builder builder = {.graph = &formula->graph};
    struct rounding_bound bound;
    formula->graph.limits.max_nodes = SIZE_MAX;
    expr_bound_rounding(&builder, formula->root, MATHS_OF_CPU, &bound);
    assert_true(has_paused(&pauses));

    struct kernel_code kernel = {.graph = &formula->graph};
    code_function(&kernel, "f", &(struct code_roots){&formula->root, .count = 1});
    assert_int_equal(code_plan(&kernel, NULL), GPUQ_OK);
    assert_true(has_paused(&pauses));
    emit_code(&kernel, &code);
    code_release(&kernel);
    assert_true(has_paused(&pauses));

    /* The second evaluation finds its program made, and has no loop. */
    evaluate_wide(&formula->evaluator, formula->root, counting_point(), 0, false);
    pauses.count = 0;
    evaluate_wide(&formula->evaluator, formula->root, counting_point(), 0, false);
    assert_true(has_paused(&pauses));
    text_free(&code);
    text_free(&text);
    formula_destroy(formula);
}

static void a_failed_pause_ends_parsing_at_any_point(void **state)
{
    (void)state;
    struct text text = long_chain();
    gpuq_status status = GPUQ_ERR_CANCELLED;
    unsigned failures = 0;
    for (unsigned first = 1; status != GPUQ_OK; first *= 2) {
        struct pauses pauses = {.failing_from = first};
        struct formula *formula = paced_formula(&pauses);
        status = parse(formula, text.data);
        assert_int_equal(status, pauses.count < first ? GPUQ_OK : GPUQ_ERR_CANCELLED);
        failures += status != GPUQ_OK;
        formula_destroy(formula);
    }
    assert_true(failures > 5);
    text_free(&text);
}

static void pauses_change_no_value_or_flag(void **state)
{
    (void)state;
    const char *text = "sum(i=1:100000, sin(i*x)/i)";
    struct pauses pauses = {0};
    struct formula *paced = paced_formula(&pauses), *plain = good_formula(text, false);
    assert_int_equal(parse(paced, text), GPUQ_OK);
    double value;
    assert_false(evaluate_leaves_range(&paced->evaluator, paced->root, counting_point(), &value));
    assert_true(has_paused(&pauses));
    assert_true(value == value_at_counting_point(plain, plain->root));
    assert_float_equal(value, (M_PI - 2) / 2, 1e-4);
    formula_destroy(paced);
    formula_destroy(plain);
}

static void a_nest_of_loops_is_refused_before_it_is_unrolled(void **state)
{
    (void)state;
    struct pauses pauses = {0};
    struct formula *formula = paced_formula(&pauses);
    struct text deep = repeated("sum(i=1:n/2,", 40, "x*i", ")");
    assert_int_equal(parse(formula, deep.data), GPUQ_ERR_LIMIT);
    assert_non_null(strstr(formula->err.message, "unroll too far"));
    assert_in_range(pauses.count, 0, 2);

    /* Here each loop has two terms only in the first term of the one around it. */
    struct text thin = repeated("sum(i=i:2,", 40, "x", ")"), text = {0};
    text_printf(&text, "i = 1; %s", thin.data);
    assert_int_equal(parse(formula, text.data), GPUQ_OK);
    assert_true(value_at_counting_point(formula, formula->root) == 41 * 2);
    text_free(&deep);
    text_free(&thin);
    text_free(&text);
    formula_destroy(formula);
}

static void a_long_table_is_enclosed_as_by_a_scan(void **state)
{
    (void)state;
    enum {
        KNOTS = 70001
    };
    static double ys[KNOTS];
    for (size_t i = 0; i < KNOTS; i++)
        ys[i] = i == 60000 ? NAN : (double)(i * 7919 % KNOTS);
    struct formula *formula = good_formula("x", false);
    formula->evaluator.tables = &(struct expr_table){.count = KNOTS, .ys = ys};
    for (size_t first = 0; first < KNOTS; first += 1 + first / 2) {
        struct interval scanned = INTERVAL_NOTHING;
        for (size_t end = first + 1; end <= KNOTS; end++) {
            scanned = hull(scanned, interval_of(ys[end - 1]));
            if (end % 7 && end != KNOTS)
                continue;
            struct interval found =
                knots_enclose(&formula->evaluator, 0, first, end, INTERVAL_NOTHING);
            assert_true(found.lower == scanned.lower && found.upper == scanned.upper);
            assert_int_equal(found.may_be_nan, scanned.may_be_nan);
        }
    }
    formula_destroy(formula);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stage_pauses),
        cmocka_unit_test(a_failed_pause_ends_parsing_at_any_point),
        cmocka_unit_test(pauses_change_no_value_or_flag),
        cmocka_unit_test(a_nest_of_loops_is_refused_before_it_is_unrolled),
        cmocka_unit_test(a_long_table_is_enclosed_as_by_a_scan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

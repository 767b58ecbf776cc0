/* A formula, through the parser and all that reads its graph. */
#include "daemon/formula/emit/emit.h"
#include "daemon/formula/passes/features.h"
#include "daemon/formula/passes/precompute.h"
#include "tests/unit/expr_fixture.h"
#include "tests/unit/fuzz/fuzz.h"

/* In every kind of number that takes variables. */
static double evaluate(struct formula *formula)
{
    const double *point = counting_point();
    struct interval box[VARIABLE_COUNT];
    for (int i = 0; i < VARIABLE_COUNT; i++)
        box[i] = between(point[i] - 0.5, point[i] + 0.5);
    (void)evaluate_interval(&formula->evaluator, formula->root, box);
    (void)evaluate_wide(&formula->evaluator, formula->root, point, 1e-30L, true);
    return evaluate_real(&formula->evaluator, formula->root, point);
}

static void check_precomputing(struct formula *formula)
{
    double before = evaluate(formula);
    if (accepted(expr_precompute(&formula->evaluator, &formula->root, 1, formula_add_parameter,
                                 formula, &formula->err),
                 &formula->err)) {
        double after = evaluate(formula);
        REQUIRE(after == before || (isnan(after) && isnan(before)));
    }
}

static void check_emitting(const struct expr_graph *graph, expr_id root)
{
    struct text code = {0};
    expr_emit_prologue(graph, &root, 1, FIXTURE_PARAMETERS, &code);
    expr_emit_function(graph, "plain", &root, 1, &code);
    expr_emit_exact_function(graph, "exact", &root, 1, &code);
    REQUIRE(!code.failed && !strstr(code.data, "Price") && !strstr(code.data, "small"));
    text_free(&code);
}

static void check_formula(const char *text, bool wants_reducers)
{
    /* Far below the daemon's, so that each input is quick. */
    static const struct expr_limits limits = {
        .max_text_bytes = 1 << 20, .max_depth = 200, .max_nodes = 3000, .max_cost = 1e5};
    struct formula *formula = try_formula_within(limits, text, wants_reducers);
    gpuq_error *err = &formula->err;
    if (accepted(formula->status, err) && !wants_reducers) {
        struct expr_features features;
        check_emitting(&formula->graph, formula->root);
        (void)accepted(expr_find_features(&formula->graph, &formula->root, 1, &features, err), err);
        check_precomputing(formula);
    }
    formula_destroy(formula);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    check_formula(text, false);
    check_formula(text, true);
    free(text);
    return 0;
}

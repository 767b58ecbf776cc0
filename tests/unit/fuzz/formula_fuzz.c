/* A formula, through the parser and all that reads its graph. */
#include "daemon/formula/emit/emit.h"
#include "daemon/formula/interpret/program.h"
#include "daemon/formula/passes/features.h"
#include "daemon/formula/passes/precompute.h"
#include "daemon/formula/passes/stabilize.h"
#include "tests/unit/fuzz/formula_data.h"

/* The fixture's names, the arrays, and the complex parameter w = n + m*1j. */
static gpuq_status find(void *context, const char *name, bool shadows_only,
                        struct expr_symbol *symbol, gpuq_error *err)
{
    *symbol = (struct expr_symbol){.op = EXPR_ELEMENT};
    if (fuzzed_find_array(context, name, shadows_only, &symbol->slot, err) == GPUQ_OK)
        return GPUQ_OK;
    *symbol = (struct expr_symbol){.op = EXPR_PARAMETER, .is_complex = true};
    return strcmp(name, "w") == 0 ? GPUQ_OK
                                  : fixture_find(context, name, shadows_only, symbol, err);
}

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
    struct kernel_code kernel = {
        .graph = graph, .parameter_count = MOST_FIXTURE_PARAMETERS, .fuses = true};
    for (enum code_kind kind = CODE_PLAIN; kind <= CODE_EXACT; kind++)
        code_function(&kernel, "f", &(struct code_roots){&root, 1, .kind = kind});
    REQUIRE(code_plan(&kernel, NULL) == GPUQ_OK);
    emit_code(&kernel, &code);
    struct text program = {0};
    program_write(&kernel, &program);
    REQUIRE(!program.failed);
    text_free(&program);
    code_release(&kernel);
    REQUIRE(!code.failed && !strstr(code.data, "Price") && !strstr(code.data, "small"));
    text_free(&code);
}

static void check_stabilizing(struct formula *formula)
{
    expr_id limits[2 * VARIABLE_COUNT];
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        limits[i] = formula->root;
    struct stabilizer stabilizer = {
        {{.graph = &formula->graph, .err = &formula->err}, &formula->evaluator},
        formula_add_parameter,
        formula,
        limits};
    (void)expr_stabilize(&stabilizer, formula->root);
    (void)accepted(stabilizer.algebra.builder.status, &formula->err);
}

/* Both parts of a complex value, and the last two components of a list. */
static void check_value(struct formula *formula, expr_id value, int components)
{
    const struct expr_node node = *expr_node(&formula->graph, value);
    if (node.op == EXPR_COMPLEX || node.op == EXPR_LIST) {
        check_value(formula, node.a, 1);
        if (node.b != EXPR_NONE && (node.op == EXPR_COMPLEX || components > 1))
            check_value(formula, node.b, components - 1);
        return;
    }
    REQUIRE(node.free_indices == 0);
    struct expr_features features;
    gpuq_error *err = &formula->err;
    formula->root = value;
    check_emitting(&formula->graph, value);
    (void)accepted(expr_find_features(&formula->graph, &value, 1, &features, err), err);
    check_stabilizing(formula);
    check_precomputing(formula);
}

static void check_formula(const char *text, bool wants_reducers)
{
    /* Far below the daemon's, so that each input is quick. */
    static const struct expr_limits limits = {.max_text_bytes = 1 << 20,
                                              .max_depth = 200,
                                              .max_nodes = 3000,
                                              .max_cost = 1e5,
                                              .max_data_cost = 1e5};
    struct formula *formula = empty_formula(limits);
    struct formula_data data;
    formula_data_attach(&data, formula);
    const struct data_scope data_scope = formula_data_scope(&data);
    const struct expr_scope scope = {.find = wants_reducers ? fixture_find : find,
                                     .list = fixture_list,
                                     .data = &data_scope,
                                     .wants_reducers = wants_reducers};
    expr_id value;
    gpuq_status status = (wants_reducers ? expr_parse : expr_parse_outputs)(
        &formula->evaluator, text, &scope, &value, &formula->err);
    if (accepted(status, &formula->err) && !wants_reducers)
        check_value(formula, value, 2);
    formula_destroy(formula);
    formula_data_release(&data);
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

/* A formula, through the parser and all that reads its graph. */
#include "daemon/formula/emit/emit.h"
#include "daemon/formula/passes/features.h"
#include "daemon/formula/passes/precompute.h"
#include "tests/unit/expr_fixture.h"
#include "tests/unit/fuzz/fuzz.h"

struct parameters {
    double values[64];
    uint32_t count;
};

static gpuq_status add_parameter(void *context, double value, uint32_t *slot, gpuq_error *err)
{
    struct parameters *parameters = context;
    if (parameters->count == COUNT_OF(parameters->values))
        return error_set(err, GPUQ_ERR_LIMIT, "no slot is left");
    *slot = parameters->count++;
    parameters->values[*slot] = value;
    return GPUQ_OK;
}

static double evaluate(const struct expr_graph *graph, expr_id root, const struct expr_env *env)
{
    double point[VARIABLE_COUNT];
    struct interval box[VARIABLE_COUNT];
    for (int i = 0; i < VARIABLE_COUNT; i++) {
        point[i] = i + 2;
        box[i] = (struct interval){point[i] - 0.5, point[i] + 0.5, false};
    }
    struct expr_program *program = program_of(graph, root);
    (void)expr_enclose(program, box, env);
    double value = expr_evaluate(program, point, env);
    expr_program_destroy(program);
    return value;
}

static void check_precomputing(struct expr_graph *graph, expr_id root)
{
    struct parameters parameters = {.count = COUNT_OF(fixture_parameters)};
    memcpy(parameters.values, fixture_parameters, sizeof fixture_parameters);
    const struct expr_env env = {parameters.values, &fixture_table, NULL};
    const struct expr_arguments arguments = {&env, 1, add_parameter, &parameters};
    double before = evaluate(graph, root, &env);
    gpuq_error err;
    if (accepted(expr_precompute(graph, &root, &arguments, &err), &err)) {
        double after = evaluate(graph, root, &env);
        REQUIRE(after == before || (isnan(after) && isnan(before)));
    }
}

static void check_emitting(const struct expr_graph *graph, expr_id root)
{
    struct text code = {0};
    expr_emit_prologue(graph, &root, 1, COUNT_OF(fixture_parameters), &code);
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
    const struct expr_scope scope = {NULL, fixture_find, fixture_list, fixture_find_table,
                                     wants_reducers};
    struct expr_graph *graph;
    expr_id root;
    gpuq_error err;
    REQUIRE(expr_graph_create(&limits, &graph, NULL) == GPUQ_OK);
    if (accepted(expr_parse(graph, text, &scope, &root, &err), &err) && !wants_reducers) {
        struct expr_features features;
        check_emitting(graph, root);
        (void)accepted(expr_find_features(graph, root, &features, &err), &err);
        check_precomputing(graph, root);
    }
    expr_graph_destroy(graph);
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

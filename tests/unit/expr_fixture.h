/* Formulas over a fixed set of names, for the tests of daemon/formula:
 *
 *   x, y, z, x1 to x100   real variables; x, y and z are x1, x2 and x3
 *   big, small            integer variables of 64 and 8 bits
 *   `Price (USD)`, ann.w  x and y again
 *   n = 4, m = 300        fixed parameters, and p, a swept one that is 0.5 now
 *   XS, YS                arrays of four elements, and the one table for interp */
#ifndef GPUQ_TESTS_EXPR_FIXTURE_H
#define GPUQ_TESTS_EXPR_FIXTURE_H

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/tables/recipe.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    VARIABLE_COUNT = 100
};

static const struct {
    const char *name;
    struct expr_symbol symbol;
} fixture_names[] = {
    {"x", {.op = EXPR_VARIABLE, .slot = 0}},
    {"y", {.op = EXPR_VARIABLE, .slot = 1}},
    {"z", {.op = EXPR_VARIABLE, .slot = 2}},
    {"Price (USD)", {.op = EXPR_VARIABLE, .slot = 0}},
    {"ann.w", {.op = EXPR_VARIABLE, .slot = 1}},
    {"big", {.op = EXPR_VARIABLE, .slot = 3, .integer_bits = 64}},
    {"small", {.op = EXPR_VARIABLE, .slot = 4, .integer_bits = 8}},
    {"n", {.op = EXPR_PARAMETER, .slot = 0}},
    {"m", {.op = EXPR_PARAMETER, .slot = 1}},
    {"p", {.op = EXPR_PARAMETER, .slot = 2, .is_swept = true}},
};

enum {
    FIXTURE_PARAMETERS = 3,
    MOST_FIXTURE_PARAMETERS = 64, /* the slot after them holds the arrays' last position */
};

static const double fixture_xs[] = {0, 1, 3, 4}, fixture_ys[] = {10, 20, 0, 5};
static const struct expr_table fixture_tables[] = {
    {.count = 4, .xs = fixture_xs, .ys = fixture_ys, .least_step = 1},
    {.count = 4, .ys = fixture_xs},
    {.count = 4, .ys = fixture_ys},
};

static inline gpuq_status fixture_find(void *context, const char *name, bool shadows_only,
                                       struct expr_symbol *symbol, gpuq_error *err)
{
    (void)context, (void)shadows_only, (void)err;
    for (size_t i = 0; i < COUNT_OF(fixture_names); i++) {
        if (strcmp(name, fixture_names[i].name) == 0) {
            *symbol = fixture_names[i].symbol;
            return GPUQ_OK;
        }
    }
    char *end;
    long number = strtol(name + 1, &end, 10);
    if (name[0] != 'x' || *end || number < 1 || number > VARIABLE_COUNT)
        return GPUQ_ERR_NOT_FOUND;
    *symbol = (struct expr_symbol){.op = EXPR_VARIABLE, .slot = (uint32_t)number - 1};
    return GPUQ_OK;
}

static inline void fixture_list(void *context, void (*offer)(void *, const char *), void *to)
{
    (void)context;
    for (size_t i = 0; i < COUNT_OF(fixture_names); i++)
        offer(to, fixture_names[i].name);
}

static inline gpuq_status fixture_find_array(void *context, const char *name, bool shadows_only,
                                             uint32_t *slot, gpuq_error *err)
{
    (void)context, (void)shadows_only, (void)err;
    *slot = name[0] == 'X' ? 1 : 2;
    return strcmp(name, "XS") == 0 || strcmp(name, "YS") == 0 ? GPUQ_OK : GPUQ_ERR_NOT_FOUND;
}

static inline const struct expr_array *fixture_array(void *context, uint32_t slot)
{
    (void)context;
    static const uint64_t length = 4;
    static const struct expr_array arrays[] = {{"XS", 1, &length, 4, false},
                                               {"YS", 1, &length, 4, false}};
    return &arrays[slot - 1];
}

static inline gpuq_status fixture_find_table(void *context, const struct table_recipe *recipe,
                                             uint32_t *slot, gpuq_error *err)
{
    (void)context;
    *slot = 0;
    return recipe->kind == table_kind_at(0) ? GPUQ_OK
                                            : error_set(err, GPUQ_ERR_LIMIT, "no such table");
}

static inline gpuq_status fixture_load(void *context, uint32_t slot, gpuq_error *err)
{
    (void)context, (void)slot, (void)err;
    return GPUQ_OK;
}

static inline gpuq_status fixture_read_element(void *context, uint32_t slot, uint64_t position,
                                               struct expr_node *leaf, gpuq_error *err)
{
    (void)context, (void)slot, (void)position, (void)err;
    *leaf = (struct expr_node){.op = EXPR_ELEMENT};
    return GPUQ_OK;
}

static inline gpuq_status fixture_add_size(void *context, uint64_t size, uint32_t *parameter,
                                           gpuq_error *err)
{
    (void)context, (void)err;
    *parameter = size == 4 ? 0 : MOST_FIXTURE_PARAMETERS;
    return GPUQ_OK;
}

static inline gpuq_status fixture_defer_check(void *context, const struct subscript_check *check,
                                              gpuq_error *err)
{
    (void)context, (void)check, (void)err;
    return GPUQ_OK;
}

static const struct data_scope fixture_data = {NULL,
                                               fixture_find_array,
                                               fixture_array,
                                               fixture_load,
                                               fixture_read_element,
                                               fixture_add_size,
                                               fixture_find_table,
                                               fixture_defer_check};

struct formula {
    struct expr_graph graph;
    struct evaluator evaluator;
    double parameters[MOST_FIXTURE_PARAMETERS + 1];
    uint32_t parameter_count;
    expr_id root;
    gpuq_status status;
    gpuq_error err;
};

/* The same series in every run. */
static inline double uniform(void)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (double)(state >> 11) * 0x1p-53;
}

static inline struct formula *empty_formula(struct expr_limits limits)
{
    struct formula *formula = malloc(sizeof *formula);
    if (!formula)
        abort();
    *formula = (struct formula){
        .graph.limits = limits,
        .evaluator = {&formula->graph, formula->parameters, .tables = fixture_tables},
        .parameters = {4, 300, 0.5, [MOST_FIXTURE_PARAMETERS] = 3},
        .parameter_count = FIXTURE_PARAMETERS};
    return formula;
}

static inline struct formula *try_formula_within(struct expr_limits limits, const char *text,
                                                 bool wants_reducers)
{
    const struct expr_scope scope = {.find = fixture_find,
                                     .list = fixture_list,
                                     .data = &fixture_data,
                                     .wants_reducers = wants_reducers};
    struct formula *formula = empty_formula(limits);
    formula->status = expr_parse(&formula->evaluator, text, &scope, &formula->root, &formula->err);
    return formula;
}

static inline struct formula *try_formula(const char *text, bool wants_reducers)
{
    return try_formula_within((struct expr_limits){1 << 20, 1000, 100000, 1e7, 1e9}, text,
                              wants_reducers);
}

static inline struct formula *good_formula(const char *text, bool wants_reducers)
{
    struct formula *formula = try_formula(text, wants_reducers);
    if (formula->status != GPUQ_OK)
        fail_msg("%s", formula->err.message);
    return formula;
}

static inline void formula_destroy(struct formula *formula)
{
    evaluator_release(&formula->evaluator);
    expr_graph_release(&formula->graph);
    free(formula);
}

/* An add_parameter_fn for a formula. */
static inline gpuq_status formula_add_parameter(void *context, double value, uint32_t *slot,
                                                gpuq_error *err)
{
    struct formula *formula = context;
    if (formula->parameter_count == MOST_FIXTURE_PARAMETERS)
        return error_set(err, GPUQ_ERR_LIMIT, "no slot is left");
    *slot = formula->parameter_count++;
    formula->parameters[*slot] = value;
    return GPUQ_OK;
}

/* With variable number k, counting from 1, at k + 1: x = 2, y = 3, z = 4. */
static inline const double *counting_point(void)
{
    static double x[VARIABLE_COUNT];
    for (int i = 0; i < VARIABLE_COUNT; i++)
        x[i] = i + 2;
    return x;
}

static inline double value_at_counting_point(struct formula *formula, expr_id root)
{
    return evaluate_real(&formula->evaluator, root, counting_point());
}

#endif

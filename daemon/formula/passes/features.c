#include "daemon/formula/passes/features.h"

#include "daemon/formula/graph/graph.h"

#include <math.h>
#include <stdlib.h>

struct feature_finder {
    struct builder builder;
    struct expr_features *found;
};

static const struct expr_node *node_of(const struct feature_finder *finder, expr_id id)
{
    return expr_node(finder->builder.graph, id);
}

static bool varies(const struct feature_finder *finder, expr_id id)
{
    return id != EXPR_NONE && (node_of(finder, id)->uses & EXPR_USES_VARIABLE);
}

static void add_feature(struct feature_finder *finder, struct expr_feature feature)
{
    struct expr_features *found = finder->found;
    if (!varies(finder, feature.g))
        return;
    if (node_of(finder, feature.g)->free_indices) {
        found->has_hidden_oscillation |= feature.place == FEATURE_PHASE;
        found->has_hidden_breaks |= feature.place != FEATURE_PHASE;
        return;
    }
    for (struct expr_feature *old = found->items; old < found->items + found->count; old++) {
        if (old->g == feature.g && old->place == feature.place && old->table == feature.table) {
            old->effect = old->effect > feature.effect ? old->effect : feature.effect;
            return;
        }
    }
    if (found->count == EXPR_MAX_FEATURES)
        found->is_cut_short = true;
    else
        found->items[found->count++] = feature;
}

static void add_zero(struct feature_finder *finder, expr_id g, enum feature_effect effect)
{
    add_feature(finder, (struct expr_feature){g, FEATURE_AT_ZERO, effect, 0});
}

static void add_integers(struct feature_finder *finder, expr_id g, enum feature_effect effect)
{
    add_feature(finder, (struct expr_feature){g, FEATURE_AT_INTEGERS, effect, 0});
}

static void add_phase(struct feature_finder *finder, expr_id g)
{
    add_feature(finder, (struct expr_feature){g, FEATURE_PHASE, FEATURE_OSCILLATION, 0});
}

/* Where a and b meet. The side that varies comes first, so x < 1 and 1 < x give one feature. */
static void add_crossing(struct feature_finder *finder, expr_id a, expr_id b,
                         enum feature_effect effect)
{
    if (finder->builder.status != GPUQ_OK)
        return;
    bool swaps = !varies(finder, a) || (varies(finder, b) && b < a);
    expr_id first = swaps ? b : a, second = swaps ? a : b;
    const struct expr_node *level = node_of(finder, second);
    bool is_zero = level->op == EXPR_NUMBER && level->number == 0;
    add_zero(finder,
             is_zero ? first : build_operation(&finder->builder, EXPR_SUBTRACT, first, second),
             effect);
}

static expr_id number(struct feature_finder *finder, double value)
{
    return build_real(&finder->builder, value);
}

static void add_edge(struct feature_finder *finder, expr_id a, double edge)
{
    add_crossing(finder, a, number(finder, edge), FEATURE_SINGULAR);
}

static void add_condition(struct feature_finder *finder, expr_id condition)
{
    if (condition != EXPR_NONE && !is_truth(node_of(finder, condition)))
        add_zero(finder, condition, FEATURE_JUMP);
}

static expr_id less_a_half(struct feature_finder *finder, expr_id a)
{
    return build_operation(&finder->builder, EXPR_SUBTRACT, a, number(finder, 0.5));
}

static void read_edges(struct feature_finder *finder, enum expr_function function, expr_id a)
{
    switch (function) {
    case FUNCTION_ASIN:
    case FUNCTION_ACOS:
    case FUNCTION_ATANH:
    case FUNCTION_NORMINV:
        add_edge(finder, a, function == FUNCTION_NORMINV ? 0 : -1);
        add_edge(finder, a, 1);
        break;
    case FUNCTION_ACOSH:
    case FUNCTION_LOG1P:
        add_edge(finder, a, function == FUNCTION_ACOSH ? 1 : -1);
        break;
    case FUNCTION_LOG:
    case FUNCTION_LOG2:
    case FUNCTION_LOG10:
    case FUNCTION_SQRT:
    case FUNCTION_CBRT:
    case FUNCTION_Y0:
    case FUNCTION_Y1:
    case FUNCTION_YN:
        add_zero(finder, a, FEATURE_SINGULAR);
        break;
    case FUNCTION_TAN: {
        expr_id turns = build_operation(&finder->builder, EXPR_DIVIDE, a, number(finder, M_PI));
        add_integers(finder, less_a_half(finder, turns), FEATURE_SINGULAR);
        break;
    }
    case FUNCTION_GAMMA:
    case FUNCTION_LGAMMA: /* positive integers are no poles */
        add_integers(finder, build_call(&finder->builder, FUNCTION_MIN, a, number(finder, 0.5)),
                     FEATURE_SINGULAR);
        break;
    default:
        break;
    }
}

static void read_call(struct feature_finder *finder, const struct expr_node *call, expr_id id)
{
    expr_id last = call->b == EXPR_NONE ? call->a : call->b;
    read_edges(finder, call->function, last);
    switch (call->function) {
    case FUNCTION_SIN:
    case FUNCTION_COS:
    case FUNCTION_SINC:
    case FUNCTION_J0:
    case FUNCTION_J1:
    case FUNCTION_JN:
    case FUNCTION_Y0:
    case FUNCTION_Y1:
    case FUNCTION_YN:
        add_phase(finder, last);
        break;
    case FUNCTION_ABS:
    case FUNCTION_HYPOT:
        add_zero(finder, id, FEATURE_KINK);
        break;
    case FUNCTION_SIGN:
        add_zero(finder, call->a, FEATURE_JUMP);
        break;
    case FUNCTION_ATAN2: /* the cut, and the origin */
        add_zero(finder, call->a, FEATURE_JUMP);
        add_zero(finder, call->b, FEATURE_KINK);
        break;
    case FUNCTION_MIN:
    case FUNCTION_MAX:
        add_crossing(finder, call->a, call->b, FEATURE_KINK);
        break;
    case FUNCTION_FLOOR:
    case FUNCTION_CEIL:
        add_integers(finder, call->a, FEATURE_JUMP);
        break;
    case FUNCTION_ROUND:
        add_integers(finder, less_a_half(finder, call->a), FEATURE_JUMP);
        break;
    default:
        break;
    }
}

static bool is_natural(const struct expr_node *node)
{
    return node->op == EXPR_NUMBER && node->number >= 0 && node->number == floor(node->number);
}

static void read_node(struct feature_finder *finder, expr_id id)
{
    const struct expr_node node = *node_of(finder, id); /* the graph may grow */
    if (node.op >= EXPR_LESS && node.op <= EXPR_NOT_EQUAL)
        add_crossing(finder, node.a, node.b, FEATURE_JUMP);
    switch (node.op) {
    case EXPR_MODULO:
        add_integers(finder, build_operation(&finder->builder, EXPR_DIVIDE, node.a, node.b),
                     FEATURE_JUMP);
        add_zero(finder, node.b, FEATURE_SINGULAR);
        break;
    case EXPR_DIVIDE:
        add_zero(finder, node.b, FEATURE_SINGULAR);
        break;
    case EXPR_POWER:
        if (!is_natural(node_of(finder, node.b)))
            add_zero(finder, node.a, FEATURE_SINGULAR);
        break;
    case EXPR_AND:
    case EXPR_OR:
        add_condition(finder, node.a);
        add_condition(finder, node.b);
        break;
    case EXPR_NOT:
    case EXPR_WHERE:
        add_condition(finder, node.a);
        break;
    case EXPR_CALL:
        read_call(finder, &node, id);
        break;
    case EXPR_INTERP:
        add_feature(finder,
                    (struct expr_feature){node.a, FEATURE_AT_KNOTS, FEATURE_KINK, node.slot});
        break;
    default:
        break;
    }
}

/* How many of a node's first operands hold all its zeros; -1 if they do not. */
static int factor_count(const struct expr_node *node)
{
    if (node->op == EXPR_MULTIPLY || is_call(node, FUNCTION_HYPOT))
        return 2;
    if (node->op == EXPR_NEGATE || node->op == EXPR_DIVIDE || node->op == EXPR_POWER)
        return 1;
    if (is_truth(node)) /* which has its own features */
        return 0;
    switch (node->op == EXPR_CALL ? node->function : FUNCTION_SIN) {
    case FUNCTION_EXP:
    case FUNCTION_COSH:
        return 0;
    case FUNCTION_ABS:
    case FUNCTION_SIGN:
    case FUNCTION_FLOAT:
    case FUNCTION_SQRT:
    case FUNCTION_CBRT:
    case FUNCTION_EXPM1:
    case FUNCTION_LOG1P:
    case FUNCTION_SINH:
    case FUNCTION_TANH:
    case FUNCTION_ERF:
        return 1;
    default:
        return -1;
    }
}

static void raise_effect(uint8_t *effect, unsigned at_least)
{
    *effect = *effect > at_least ? *effect : (uint8_t)at_least;
}

/* Replaces each zero with those of its factors, which are easier to find: they change sign. */
static gpuq_status factor_zeros(struct feature_finder *finder, gpuq_error *err)
{
    struct expr_features *found = finder->found;
    expr_id size = (expr_id)finder->builder.graph->size;
    uint8_t *effects = calloc((size_t)size, 1); /* 0 for none: no zero is an oscillation */
    if (!effects)
        return error_no_memory(err, "a formula's features");
    size_t others = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (found->items[i].place == FEATURE_AT_ZERO)
            raise_effect(&effects[found->items[i].g], found->items[i].effect);
        else
            found->items[others++] = found->items[i];
    }
    found->count = others;
    for (expr_id id = size - 1; id >= 0; id--) {
        if (!effects[id])
            continue;
        const struct expr_node *node = node_of(finder, id);
        int factors = factor_count(node);
        if (factors < 0)
            add_zero(finder, id, effects[id]);
        for (int i = 0; i < factors; i++)
            raise_effect(&effects[i ? node->b : node->a], effects[id]);
    }
    free(effects);
    return GPUQ_OK;
}

static int compare_features(const void *left, const void *right)
{
    const struct expr_feature *a = left, *b = right;
    if (a->g != b->g)
        return a->g - b->g;
    return a->place != b->place ? (int)a->place - (int)b->place : (int)a->table - (int)b->table;
}

gpuq_status expr_find_features(struct expr_graph *graph, expr_id root, struct expr_features *out,
                               gpuq_error *err)
{
    bool *reached;
    TRY(graph_reach(graph, root, &reached, err));
    out->count = 0;
    out->is_cut_short = out->has_hidden_breaks = out->has_hidden_oscillation = false;
    struct feature_finder finder = {{.graph = graph}, out};
    for (expr_id id = 0; id <= root && !out->is_cut_short; id++)
        if (reached[id] && varies(&finder, id))
            read_node(&finder, id);
    free(reached);
    if (finder.builder.status == GPUQ_ERR_NOMEM)
        return error_no_memory(err, "a formula's features");
    out->is_cut_short |= finder.builder.status != GPUQ_OK;

    TRY(factor_zeros(&finder, err));
    qsort(out->items, out->count, sizeof *out->items, compare_features);
    return GPUQ_OK;
}

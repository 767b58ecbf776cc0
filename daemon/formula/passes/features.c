#include "daemon/formula/passes/features.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/inner_features.h"
#include "daemon/quadrature/inner_task.cuh"

#include <stdlib.h>

enum {
    GENTLE_POWER = 16 /* up to this, a power makes no peak under a quarter as wide as its base's */
};

struct feature_finder {
    struct builder builder;
    struct expr_features *found;
    /* It looks for what moves with the variables, if it `follows_variables`, or with the indices
     * that it `follows`. Those that it `allows` belong to binders around the roots. */
    bool follows_variables;
    unsigned follows, allows;
    bool is_full;
};

static const struct expr_node *node_of(const struct feature_finder *finder, expr_id id)
{
    return expr_node(finder->builder.graph, id);
}

static bool moves(const struct feature_finder *finder, expr_id id)
{
    const struct expr_node *node = id == EXPR_NONE ? NULL : node_of(finder, id);
    return node && ((finder->follows_variables && node->variables) ||
                    (node->free_indices & finder->follows));
}

static void note_missed(struct expr_features *found, enum feature_place place)
{
    found->misses_breaks |= place < FEATURE_STEEP;
    found->misses_steep_arguments |= place == FEATURE_STEEP;
    found->misses_phases |= place == FEATURE_PHASE;
}

static void note_in_loop(struct expr_features *found, struct expr_feature feature)
{
    bool is_pole = feature.place == FEATURE_AT_ZERO && feature.effect == FEATURE_SINGULAR;
    if ((is_pole || feature.place == FEATURE_STEEP) && found->loop_count < EXPR_MAX_LOOP_FEATURES)
        found->in_loops[found->loop_count++] = feature;
}

static void add_feature(struct feature_finder *finder, struct expr_feature feature)
{
    struct expr_features *found = finder->found;
    if (feature.g != EXPR_NONE && !moves(finder, feature.g))
        return;
    for (struct expr_feature *old = found->items; old < found->items + found->count; old++) {
        if (old->g == feature.g && old->place == feature.place && old->table == feature.table) {
            old->effect = old->effect > feature.effect ? old->effect : feature.effect;
            return;
        }
    }
    if (feature.g != EXPR_NONE && node_of(finder, feature.g)->free_indices == 1)
        note_in_loop(found, feature);
    finder->is_full |= found->count == EXPR_MAX_FEATURES || feature.g == EXPR_NONE;
    if (found->count == EXPR_MAX_FEATURES || feature.g == EXPR_NONE ||
        (node_of(finder, feature.g)->free_indices & ~finder->allows))
        note_missed(found, feature.place);
    else
        found->items[found->count++] = feature;
}

static void add(struct feature_finder *finder, expr_id g, enum feature_place place,
                enum feature_effect effect)
{
    add_feature(finder, (struct expr_feature){g, place, effect, 0, g});
}

/* Where a and b meet. The side that varies comes first, so x < 1 and 1 < x give one feature. */
static void add_crossing(struct feature_finder *finder, expr_id a, expr_id b,
                         enum feature_effect effect)
{
    bool swaps = !moves(finder, a) || (moves(finder, b) && b < a);
    expr_id first = swaps ? b : a, second = swaps ? a : b;
    bool is_zero = second != EXPR_NONE && expr_is_number_in(node_of(finder, second), 0, 0);
    add(finder, is_zero ? first : build_binary(&finder->builder, EXPR_SUBTRACT, first, second),
        FEATURE_AT_ZERO, effect);
}

static void add_condition(struct feature_finder *finder, expr_id condition)
{
    if (node_of(finder, condition)->type != TYPE_BOOL)
        add(finder, condition, FEATURE_AT_ZERO, FEATURE_JUMP);
}

static void read_call(struct feature_finder *finder, const struct expr_node *call)
{
    const struct function *function = call->function;
    expr_id last = call->operands[function_arity(function) - 1];
    const double edges[] = {function->domain.lower, function->domain.upper};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        if (isfinite(edges[i]))
            add_crossing(finder, last, build_real(&finder->builder, edges[i]), FEATURE_SINGULAR);
    for (size_t i = 0; i < COUNT_OF(function->breaks); i++) {
        const struct function_break *its = &function->breaks[i];
        if (its->g && its->g[0])
            add(finder,
                build_formula(&finder->builder, its->g, function->parameters, call->operands),
                its->place, its->effect);
    }
    if (function->variation == VARIES_AS_WAVE || function->variation == VARIES_AS_DAMPED_WAVE)
        add(finder,
            build_formula(&finder->builder, function_phase(function), function->parameters,
                          call->operands),
            FEATURE_PHASE, FEATURE_SMOOTH);
}

static void find_features(struct feature_finder *finder, const expr_id *roots, size_t count);

static void add_from_body(void *finder, struct expr_feature feature)
{
    add_feature(finder, feature);
}

static void read_integral(struct feature_finder *finder, const struct expr_node *integral)
{
    struct expr_features own, *found = finder->found;
    struct feature_finder inside = *finder;
    inside.found = &own;
    inside.follows |= 1U << integral->slot;
    inside.allows |= 1U << integral->slot;
    find_features(&inside, &integral->a, 1);
    finder->builder.status = inside.builder.status;
    finder->is_full |= inside.is_full;
    found->misses_breaks |= own.misses_breaks;
    found->misses_steep_arguments |= own.misses_steep_arguments;
    found->misses_phases |= own.misses_phases;
    integral_pass_on_features(&finder->builder, integral, &own, add_from_body, finder);
}

static void read_breaks_and_phases(struct feature_finder *finder, const struct expr_node *node)
{
    if (expr_is_integral(node))
        read_integral(finder, node);
    /* An extreme has a kink wherever another term takes the lead. */
    if (node->op == EXPR_BINDER && (node->combine == EXPR_MIN || node->combine == EXPR_MAX))
        note_missed(finder->found, FEATURE_AT_ZERO);
    switch (node->op) {
    case EXPR_ABS:
        add(finder, node->a, FEATURE_AT_ZERO, FEATURE_KINK);
        break;
    case EXPR_LESS:
    case EXPR_LESS_EQUAL:
    case EXPR_EQUAL:
    case EXPR_NOT_EQUAL:
        add_crossing(finder, node->a, node->b, FEATURE_JUMP);
        break;
    case EXPR_MIN:
    case EXPR_MAX:
        add_crossing(finder, node->a, node->b, FEATURE_KINK);
        break;
    case EXPR_MODULO:
        add(finder, build_binary(&finder->builder, EXPR_DIVIDE, node->a, node->b),
            FEATURE_AT_INTEGERS, FEATURE_JUMP);
        /* fall through */
    case EXPR_DIVIDE:
        add(finder, node->b, FEATURE_AT_ZERO, FEATURE_SINGULAR);
        break;
    case EXPR_POWER: {
        const struct expr_node *exponent = node_of(finder, node->b);
        if (!expr_is_number_in(exponent, 0, INFINITY) ||
            exponent->number != floor(exponent->number))
            add(finder, node->a, FEATURE_AT_ZERO, FEATURE_SINGULAR);
        break;
    }
    case EXPR_AND:
    case EXPR_OR:
        add_condition(finder, node->b);
        /* fall through */
    case EXPR_NOT:
    case EXPR_WHERE:
        add_condition(finder, node->a);
        break;
    case EXPR_CALL:
        read_call(finder, node);
        break;
    case EXPR_INTERP:
        for (unsigned k = 0; k < node->axes; k++)
            add_feature(finder, (struct expr_feature){node->operands[k], FEATURE_AT_KNOTS,
                                                      node->slopes[k] ? FEATURE_JUMP : FEATURE_KINK,
                                                      node->slot + k, node->operands[k]});
        break;
    case EXPR_ELEMENT:
        add(finder, node->a, FEATURE_AT_INTEGERS, FEATURE_JUMP);
        break;
    case EXPR_NEGATE:
    case EXPR_FLOAT:
    case EXPR_IS_NAN: /* whose operand has the edges of its domain listed */
    case EXPR_ADD:
    case EXPR_SUBTRACT:
    case EXPR_MULTIPLY:
    case NOT_OPERATIONS:
        break;
    }
}

/* How many of a node's first operands hold all its zeros; -1 if they do not. */
static int factor_count(const struct expr_node *node)
{
    if (node->op == EXPR_CALL && node->function->zeros != ZEROS_ELSEWHERE)
        return node->function->zeros == ZEROS_NONE ? 0 : (int)function_arity(node->function);
    if (node->op == EXPR_NEGATE || node->op == EXPR_ABS || node->op == EXPR_FLOAT ||
        node->op == EXPR_DIVIDE || node->op == EXPR_POWER)
        return 1;
    return node->op == EXPR_MULTIPLY ? 2 : node->type == TYPE_BOOL ? 0 : -1;
}

/* Whether it is zero only where a variable is, as k*x^2 is. */
static bool is_centred(const struct feature_finder *finder, expr_id id)
{
    for (;;) {
        const struct expr_node *node = node_of(finder, id);
        const int factors = factor_count(node);
        if (factors < 1 || (factors > 1 && moves(finder, node->a) == moves(finder, node->b)))
            return factors == 0 || node->op == EXPR_VARIABLE;
        id = factors == 1 || moves(finder, node->a) ? node->a : node->b;
        if (!moves(finder, id))
            return true;
    }
}

/* A damped wave has its peak where its argument passes zero, and from afar that is a faint ripple.
 * The argument is clipped, since nothing overflows as it grows. Ranges are cut at zero anyway. */
static void read_wave_centre(struct feature_finder *finder, const struct expr_node *call)
{
    const expr_id last = call->operands[function_arity(call->function) - 1];
    if (!call->free_indices && __builtin_popcountll(node_of(finder, last)->variables) == 1 &&
        !is_centred(finder, last))
        add(finder, BUILD(&finder->builder, "max(-8, min(a, 8))", last), FEATURE_STEEP,
            FEATURE_SMOOTH);
}

static void read_steep_arguments(struct feature_finder *finder, const struct expr_node *node)
{
    if (node->op == EXPR_CALL && node->function->variation == VARIES_NEAR_ZERO)
        add(finder, node->operands[function_arity(node->function) - 1], FEATURE_STEEP,
            FEATURE_SMOOTH);
    if (node->op == EXPR_CALL && node->function->variation == VARIES_AS_DAMPED_WAVE)
        read_wave_centre(finder, node);
    if (node->op == EXPR_POWER &&
        !expr_is_number_in(node_of(finder, node->b), -GENTLE_POWER, GENTLE_POWER))
        add_feature(finder,
                    (struct expr_feature){
                        BUILD(&finder->builder, "log(abs(a))*b", node->a, node->b), FEATURE_STEEP,
                        FEATURE_SMOOTH, 0, build_node(&finder->builder, *node)});
}

/* Says whether it came to the end before the list was full. */
static bool read_nodes(struct feature_finder *finder, const bool *reached, expr_id last,
                       void (*read)(struct feature_finder *, const struct expr_node *))
{
    for (expr_id id = 0; id <= last && !finder->is_full; id++) {
        const struct expr_node node = *node_of(finder, id); /* the graph may grow */
        if (reached[id] && moves(finder, id) && !node.is_seamless)
            read(finder, &node);
    }
    return !finder->is_full;
}

static void raise_effect(uint8_t *effect, unsigned at_least)
{
    *effect = *effect > at_least ? *effect : (uint8_t)at_least;
}

/* Replaces each zero with those of its factors, which are easier to find: they change sign. */
static void factor_zeros(struct feature_finder *finder)
{
    struct expr_features *found = finder->found;
    expr_id size = (expr_id)finder->builder.graph->size;
    uint8_t *effects = calloc((size_t)size, 1); /* FEATURE_SMOOTH for none */
    if (!effects) {
        finder->builder.status = GPUQ_ERR_NOMEM;
        return;
    }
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
        if (node->is_seamless) {
            raise_effect(&effects[node->c], effects[id]);
            continue;
        }
        int factors = factor_count(node);
        if (factors < 0)
            add(finder, id, FEATURE_AT_ZERO, effects[id]);
        for (int i = 0; i < factors; i++)
            raise_effect(&effects[node->operands[i]], effects[id]);
    }
    free(effects);
}

static int compare_features(const void *left, const void *right)
{
    const struct expr_feature *a = left, *b = right;
    if (a->place != b->place)
        return (int)a->place - (int)b->place;
    return a->g != b->g ? a->g - b->g : (int)a->table - (int)b->table;
}

static void find_features(struct feature_finder *finder, const expr_id *roots, size_t count)
{
    struct expr_features *out = finder->found;
    struct expr_graph *graph = finder->builder.graph;
    expr_id last = (expr_id)graph->size - 1;
    out->count = out->break_count = out->loop_count = 0;
    out->misses_breaks = out->misses_steep_arguments = out->misses_phases = false;
    bool *reached;
    if (graph_reach(graph, roots, count, REACH_OUTSIDE_INTEGRALS, &reached, NULL) != GPUQ_OK) {
        finder->builder.status = GPUQ_ERR_NOMEM;
        return;
    }
    if (!read_nodes(finder, reached, last, read_breaks_and_phases))
        out->misses_breaks = out->misses_phases = true;
    factor_zeros(finder);
    out->misses_steep_arguments |= !read_nodes(finder, reached, last, read_steep_arguments);
    free(reached);
    out->is_full = finder->is_full;
    qsort(out->items, out->count, sizeof *out->items, compare_features);
    while (out->break_count < out->count && out->items[out->break_count].place < FEATURE_STEEP)
        out->break_count++;
}

gpuq_status expr_find_features(struct expr_graph *graph, const expr_id *roots, size_t count,
                               struct expr_features *out, gpuq_error *err)
{
    struct feature_finder finder = {{.graph = graph}, out, .follows_variables = true};
    find_features(&finder, roots, count);
    return finder.builder.status == GPUQ_ERR_NOMEM ? error_no_memory(err, "a formula's features")
                                                   : GPUQ_OK;
}

void expr_find_own_features(struct builder *builder, expr_id id, struct expr_features *out)
{
    struct feature_finder finder = {*builder, out, .follows_variables = true, .allows = ~0U};
    const struct expr_node node = *node_of(&finder, id);
    out->count = out->break_count = out->loop_count = 0;
    out->misses_breaks = out->misses_steep_arguments = out->misses_phases = false;
    if (node.variables && !node.is_seamless) {
        read_breaks_and_phases(&finder, &node);
        read_steep_arguments(&finder, &node);
    }
    builder->status = finder.builder.status;
}

void expr_watch_integral(struct builder *builder, struct expr_node *integral)
{
    struct expr_features found;
    struct feature_finder finder = {*builder, &found, .follows = 1U << integral->slot,
                                    .allows = (2U << integral->slot) - 1};
    find_features(&finder, &integral->a, 1);
    builder->status = finder.builder.status == GPUQ_ERR_NOMEM
                          ? error_no_memory(builder->err, "a formula's features")
                          : finder.builder.status;
    integral->watched = EXPR_NONE;
    integral->is_unwatched =
        found.misses_breaks || found.misses_steep_arguments || found.count > INNER_MOST_WATCHED;
    for (size_t i = 0; i < found.count && !integral->is_unwatched; i++) {
        const struct expr_feature *feature = &found.items[i];
        integral->watched = build_node(
            builder, (struct expr_node){
                         .op = EXPR_WATCH,
                         .operands = {feature->g, integral->watched},
                         .degree = (uint8_t)feature->place,
                         .slot = feature->table,
                         .slopes = {feature->place == FEATURE_STEEP &&
                                    integral_is_damped_by(builder->graph, integral, feature->g)},
                         .number = (double)i});
    }
}

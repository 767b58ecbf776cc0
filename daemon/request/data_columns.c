/* Working out once, for each element, what a loop over data would work out at every point: in
 * sum(k*log(x) - lgamma(k+1)), lgamma(k+1). Such a part becomes an array of its own, a *column*. */
#include "daemon/request/data_state.h"

#include "daemon/formula/graph/build.h"

enum {
    FEWEST_ELEMENTS = 128,
    MOST_COLUMNS = 16,
};

struct column_finder {
    struct builder builder;
    struct request_data *data;
    expr_id index; /* that of the part in hand, if it runs over the whole of an array there */
    size_t count;
};

static expr_id seek_index(void *context, expr_id id)
{
    struct column_finder *finder = context;
    const struct expr_graph *graph = finder->builder.graph;
    const struct expr_node *node = expr_node(graph, id);
    if (node->op != EXPR_ELEMENT || expr_node(graph, node->a)->op != EXPR_INDEX)
        return node->free_indices && finder->index == EXPR_NONE ? EXPR_NONE : id;
    size_t count = finder->data->slots->tables[node->slot].count;
    if (expr_node(graph, node->a)->number == (double)count - 1) {
        finder->index = node->a;
        finder->count = count;
    }
    return id;
}

/* False if there is no room for another. */
static bool find_column(struct column_finder *finder, expr_id formula, uint32_t *slot)
{
    struct data_slots *slots = finder->data->slots;
    unsigned columns = 0;
    for (*slot = 0; *slot < slots->count; ++*slot) {
        if (slots->items[*slot].is_column && slots->items[*slot].formula == formula)
            return true;
        columns += slots->items[*slot].is_column;
    }
    if (columns == MOST_COLUMNS || slots->count == FRAME_MAX_TABLES)
        return false;
    slots->items[slots->count++] = (struct data_slot){.is_column = true, .formula = formula};
    finder->builder.status =
        data_copy_column(finder->data, *slot, finder->count, finder->builder.err);
    slots->count -= finder->builder.status != GPUQ_OK;
    return finder->builder.status == GPUQ_OK;
}

/* Users come before their operands, so this meets the largest such parts. */
static expr_id as_column(void *context, expr_id id)
{
    struct column_finder *finder = context;
    struct builder *builder = &finder->builder;
    const struct expr_node node = *expr_node(builder->graph, id);
    if (!(node.uses & EXPR_USES_COSTLY) || !(node.uses & EXPR_USES_PARAMETER) ||
        builder->status != GPUQ_OK)
        return id;
    if ((node.uses &
         (EXPR_USES_VARIABLE | EXPR_USES_SWEPT | EXPR_USES_INTEGRAL | EXPR_USES_BINDER)) ||
        __builtin_popcount(node.free_indices) != 1 || expr_is_integer(&node))
        return EXPR_NONE;
    finder->index = EXPR_NONE;
    build_replacing(builder, id, seek_index, finder);
    uint32_t slot;
    if (finder->index == EXPR_NONE || finder->count < FEWEST_ELEMENTS ||
        !find_column(finder, id, &slot))
        return id;
    struct data_slot *column = &finder->data->slots->items[slot];
    /* Other kinds of number can follow a formula out of range, but not a double. */
    if (column->copy.contents->has_left_range && builder->graph->keeps_extreme_constants)
        return id;
    column->is_read = true;
    return build_node(builder,
                      (struct expr_node){.op = EXPR_ELEMENT, .a = finder->index, .slot = slot});
}

gpuq_status data_precompute_columns(struct request_data *data, expr_id *roots, size_t count,
                                    gpuq_error *err)
{
    struct column_finder finder = {{.graph = data->evaluator->graph, .err = err}, .data = data};
    for (expr_id *root = roots; data->slots && root < roots + count; root++) {
        if (!(expr_node(finder.builder.graph, *root)->uses & EXPR_USES_BINDER))
            continue;
        expr_id replaced = build_replacing(&finder.builder, *root, as_column, &finder);
        TRY(finder.builder.status);
        *root = replaced;
    }
    return GPUQ_OK;
}

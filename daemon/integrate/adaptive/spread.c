#include "daemon/integrate/adaptive/spread.h"

#include "daemon/formula/graph/build.h"
#include "daemon/formula/graph/schedule.h"

enum {
    LEAST_TURNS = 256,
    LARGEST_TURN = 1 << 29, /* a loop over data counts in ints */
};

#define MOST_COST_RATIO 1.5

/* An element at the index itself would be read unchecked. */
static expr_id checked_element(void *context, expr_id id)
{
    struct builder *builder = context;
    struct expr_node node = *expr_node(builder->graph, id);
    if (!node.free_indices)
        return id;
    if (node.op != EXPR_ELEMENT || expr_node(builder->graph, node.a)->op != EXPR_INDEX)
        return EXPR_NONE;
    node.a = build_unary(builder, EXPR_FLOAT, node.a);
    return build_node(builder, node);
}

/* A product is left alone, as another order could overflow. */
static expr_id spread_loop(void *context, expr_id id)
{
    struct builder *builder = context;
    struct expr_node node = *expr_node(builder->graph, id);
    if (!(node.uses & EXPR_USES_BINDER))
        return id;
    if (node.op != EXPR_BINDER)
        return EXPR_NONE;
    if (node.free_indices || node.binds != BINDS_TURNS || node.combine == EXPR_MULTIPLY ||
        node.number < LEAST_TURNS ||
        !expr_is_number_in(expr_node(builder->graph, node.b), -LARGEST_TURN, LARGEST_TURN) ||
        !expr_is_number_in(expr_node(builder->graph, node.c), -LARGEST_TURN, LARGEST_TURN))
        return id;
    node.binds = BINDS_DATA;
    node.a = build_replacing(builder, node.a, checked_element, builder);
    return build_node(builder, node);
}

void spread_long_loops(struct expr_graph *graph, expr_id *roots, size_t count)
{
    for (expr_id *root = roots; root < roots + count && graph->has_binders; root++) {
        gpuq_error ignored;
        struct builder builder = {graph, &ignored, GPUQ_OK};
        expr_id spread = build_replacing(&builder, *root, spread_loop, &builder);
        if (spread != EXPR_NONE && spread != *root &&
            expr_cost(graph, &spread, 1) < MOST_COST_RATIO * expr_cost(graph, root, 1))
            *root = spread;
    }
}

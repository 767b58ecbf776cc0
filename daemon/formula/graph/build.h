/* Adding nodes to a graph. */
#ifndef GPUQ_FORMULA_GRAPH_BUILD_H
#define GPUQ_FORMULA_GRAPH_BUILD_H

#include "daemon/formula/eval/compensated.h"
#include "daemon/formula/graph/graph.h"

/* The first failure sticks, and every later call gives EXPR_NONE, so calls can be nested. */
struct builder {
    struct expr_graph *graph;
    gpuq_error *err;
    gpuq_status status;
};

/* Works out the node's type and folds it if it can. Unused operands need not be set, but for a
 * reducer's and an inner integral's. Of a variable it also reads `bits`, and of a parameter `uses`.
 */
expr_id build_node(struct builder *builder, struct expr_node node);

expr_id build_unary(struct builder *builder, enum expr_op op, expr_id a);
expr_id build_binary(struct builder *builder, enum expr_op op, expr_id a, expr_id b);
expr_id build_where(struct builder *builder, expr_id condition, expr_id then, expr_id otherwise);
expr_id build_call(struct builder *builder, const char *function, expr_id a);
expr_id build_real(struct builder *builder, double value);
expr_id build_compensated(struct builder *builder, struct compensated value);
expr_id build_integer(struct builder *builder, struct int128 value);

/* The sum of `body` over the turns of a binder, or its integral between the same limits. */
expr_id build_sum_over(struct builder *builder, struct expr_node loop, expr_id body);

/* The index of the inner integral with this slot. */
expr_id build_inner_variable(struct builder *builder, uint32_t slot);

/* `root`, with `value` for the index of the binder around it that has this slot. */
expr_id build_at_index(struct builder *builder, expr_id root, uint32_t slot, expr_id value);

/* `root`, with each node for which `replace` gives another exchanged for that. `replace` sees users
 * before their operands, and not what lies only under a replaced node. It may add nodes. */
expr_id build_replacing(struct builder *builder, expr_id root,
                        expr_id (*replace)(void *context, expr_id id), void *context);

#endif

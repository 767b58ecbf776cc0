#include "daemon/formula/passes/precompute.h"

#include "daemon/formula/graph/graph.h"

#include <stdlib.h>

enum {
    WORTHWHILE_COST = 10,
    MOST_PRECOMPUTED = 64,
};

struct fate {
    bool varies, is_costly, is_needed, is_precomputed;
    expr_id replacement;
};

static bool is_swept(const struct expr_graph *graph, const struct expr_node *node,
                     unsigned swept_count)
{
    if (node->op != EXPR_PICK)
        return node->op == EXPR_PARAMETER && node->slot < swept_count;
    const struct pick *pick = &graph->picks[node->slot];
    for (uint32_t k = 0; k < pick->count; k++)
        if (pick->slots[k] < swept_count)
            return true;
    return false;
}

static void classify(const struct expr_graph *graph, expr_id root, unsigned swept_count,
                     struct fate *fates)
{
    for (expr_id id = 0; id <= root; id++) {
        const struct expr_node *node = expr_node(graph, id);
        struct fate *fate = &fates[id];
        fate->varies = (node->uses & (EXPR_USES_VARIABLE | EXPR_USES_REDUCER)) ||
                       is_swept(graph, node, swept_count);
        fate->is_costly = is_loop(node) || operation_cost(graph, node) >= WORTHWHILE_COST;
        for (int i = 0; i < MAX_OPERANDS && operand_of(node, i) != EXPR_NONE; i++) {
            fate->varies |= fates[operand_of(node, i)].varies;
            fate->is_costly |= fates[operand_of(node, i)].is_costly;
        }
    }
}

/* Marks the largest such subexpressions, and returns their number. */
static unsigned choose(const struct expr_graph *graph, expr_id root, struct fate *fates)
{
    unsigned count = 0;
    fates[root].is_needed = true;
    for (expr_id id = root; id >= 0; id--) {
        const struct expr_node *node = expr_node(graph, id);
        struct fate *fate = &fates[id];
        fate->is_precomputed = fate->is_needed && fate->is_costly && !fate->varies &&
                               !node->free_indices && !node->is_integer && count < MOST_PRECOMPUTED;
        count += fate->is_precomputed;
        if (!fate->is_needed || fate->is_precomputed)
            continue;
        for (int i = 0; i < MAX_OPERANDS && operand_of(node, i) != EXPR_NONE; i++)
            fates[operand_of(node, i)].is_needed = true;
    }
    return count;
}

static expr_id rebuilt(struct builder *builder, expr_id id, const struct fate *fates,
                       const struct expr_arguments *arguments)
{
    struct expr_node node = *expr_node(builder->graph, id);
    if (fates[id].is_precomputed) {
        double value;
        node = (struct expr_node){.op = EXPR_PARAMETER};
        builder->status = expr_constant(builder->graph, id, arguments->env, &value, builder->err);
        if (builder->status == GPUQ_OK)
            builder->status = arguments->add(arguments->context, value, &node.slot, builder->err);
    } else {
        for (int i = 0; i < MAX_OPERANDS && operand_of(&node, i) != EXPR_NONE; i++)
            *operand_place(&node, i) = fates[operand_of(&node, i)].replacement;
    }
    return build_node(builder, node);
}

gpuq_status expr_precompute(struct expr_graph *graph, expr_id *root,
                            const struct expr_arguments *arguments, gpuq_error *err)
{
    if (!(expr_node(graph, *root)->uses & EXPR_USES_PARAMETER))
        return GPUQ_OK;
    struct fate *fates = calloc((size_t)*root + 1, sizeof *fates);
    if (!fates)
        return error_no_memory(err, "a formula");
    classify(graph, *root, arguments->swept_count, fates);
    struct builder builder = {.graph = graph, .err = err};
    if (choose(graph, *root, fates) > 0) {
        for (expr_id id = 0; id <= *root && builder.status == GPUQ_OK; id++)
            if (fates[id].is_needed)
                fates[id].replacement = rebuilt(&builder, id, fates, arguments);
        if (builder.status == GPUQ_OK)
            *root = fates[*root].replacement;
    }
    free(fates);
    return builder.status == GPUQ_ERR_LIMIT ? GPUQ_OK : builder.status;
}

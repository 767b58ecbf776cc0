#include "daemon/reduce/arithmetic.h"

#include <stdlib.h>

struct mark {
    bool is_reached;
    unsigned round;
};

static bool is_histogram(const struct expr_node *node)
{
    return node->op == EXPR_REDUCE && node->reducer == REDUCER_HIST;
}

/* What a reducer runs over is no operand here. */
static expr_id operand_of(const struct expr_node *node, int i)
{
    return i == 0 && node->op == EXPR_REDUCE ? EXPR_NONE : node->operands[i];
}

static gpuq_status mark_nodes(const struct expr_graph *graph, struct mark *marks, gpuq_error *err)
{
    expr_id size = (expr_id)graph->size;
    for (expr_id id = size - 1; id >= 0; id--) {
        const struct expr_node *node = expr_node(graph, id);
        for (int i = 0; i < MAX_OPERANDS && marks[id].is_reached; i++) {
            expr_id operand = operand_of(node, i);
            if (operand == EXPR_NONE)
                continue;
            if (is_histogram(expr_node(graph, operand)))
                return error_set(err, GPUQ_ERR_FORMULA, "hist must be a whole formula");
            marks[operand].is_reached = true;
        }
    }
    for (expr_id id = 0; id < size; id++) {
        const struct expr_node *node = expr_node(graph, id);
        for (int i = 0; i < MAX_OPERANDS; i++) {
            expr_id operand = operand_of(node, i);
            if (operand != EXPR_NONE && marks[operand].round > marks[id].round)
                marks[id].round = marks[operand].round;
        }
        marks[id].round += node->op == EXPR_REDUCE;
    }
    return GPUQ_OK;
}

static int by_round(const void *left, const void *right)
{
    const struct reducer *a = left, *b = right;
    return a->round != b->round ? (a->round > b->round) - (a->round < b->round) : a->id - b->id;
}

static gpuq_status list_reducers(struct arithmetic *arithmetic, const struct mark *marks,
                                 gpuq_error *err)
{
    const struct expr_graph *graph = arithmetic->elements->graph;
    size_t count = 0;
    for (expr_id id = 0; id < (expr_id)graph->size; id++)
        count += marks[id].is_reached && expr_node(graph, id)->op == EXPR_REDUCE;
    arithmetic->reducers = calloc(count + 1, sizeof *arithmetic->reducers);
    arithmetic->reduced = calloc(graph->size + 1, sizeof *arithmetic->reduced);
    if (!arithmetic->reducers || !arithmetic->reduced)
        return error_no_memory(err, "a formula");

    for (expr_id id = 0; id < (expr_id)graph->size; id++) {
        const struct expr_node *node = expr_node(graph, id);
        if (marks[id].is_reached && node->op == EXPR_REDUCE)
            arithmetic->reducers[arithmetic->reducer_count++] =
                (struct reducer){.id = id, .node = *node, .round = marks[id].round};
    }
    qsort(arithmetic->reducers, count, sizeof *arithmetic->reducers, by_round);
    for (size_t i = 0; i < count; i++)
        arithmetic->reduced[arithmetic->reducers[i].id] = &arithmetic->reducers[i].value;
    return GPUQ_OK;
}

gpuq_status arithmetic_open(struct arithmetic *arithmetic, const struct elements *elements,
                            const expr_id *roots, size_t count, gpuq_error *err)
{
    *arithmetic = (struct arithmetic){.elements = elements};
    struct mark *marks = calloc(elements->graph->size, sizeof *marks);
    if (!marks)
        return error_no_memory(err, "a formula");
    for (size_t i = 0; i < count; i++)
        marks[roots[i]].is_reached = true;
    gpuq_status status = mark_nodes(elements->graph, marks, err);
    if (status == GPUQ_OK)
        status = list_reducers(arithmetic, marks, err);
    free(marks);
    return status;
}

void arithmetic_close(struct arithmetic *arithmetic)
{
    free(arithmetic->reducers);
    free(arithmetic->reduced);
}

gpuq_status arithmetic_value(const struct arithmetic *arithmetic, expr_id id,
                             const struct number **out, gpuq_error *err)
{
    return evaluate_exact(names_evaluator(arithmetic->elements->names), id, arithmetic->reduced,
                          out, err);
}

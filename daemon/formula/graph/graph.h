/* The graph's storage, and building nodes in it. Other folders need only the builder. */
#ifndef GPUQ_FORMULA_GRAPH_GRAPH_H
#define GPUQ_FORMULA_GRAPH_GRAPH_H

#include "daemon/formula/eval/evaluate.h"
#include "daemon/formula/functions/functions.h"

enum {
    MAX_OPERANDS = 4,
    MAX_KEPT_LOOPS = 16, /* one inside another */
    /* Whole and half powers up to this size become multiplications, which lose at most about half
     * an ulp for each unit of the exponent. */
    MAX_MULTIPLIED_POWER = 32,
    MAX_SAFE_INTEGER_BITS = 126,
};

/* The leaves among which an EXPR_PICK chooses: the subscript `first + k` means slots[k]. */
struct pick {
    enum expr_op kind;
    int64_t first;
    uint32_t count;
    uint32_t *slots;
};

struct expr_graph {
    struct expr_limits limits;
    struct expr_node *nodes;
    size_t size, capacity;
    expr_id *buckets; /* 2 * capacity of them, probed linearly */
    struct pick *picks;
    size_t pick_count;
    double total_cost; /* of every node, once */
    bool has_loops;
};

/* Stores a node whose every field is set, or finds its equal. */
gpuq_status graph_intern(struct expr_graph *graph, const struct expr_node *node, expr_id *out,
                         gpuq_error *err);

/* Takes pick->slots, also on failure. */
gpuq_status graph_add_pick(struct expr_graph *graph, const struct pick *pick, uint32_t *number,
                           gpuq_error *err);

/* Says for each node up to `root` whether that needs it. Free the array. */
gpuq_status graph_reach(const struct expr_graph *graph, expr_id root, bool **out, gpuq_error *err);

/* Operands that a node lacks are EXPR_NONE, and come last. */
static inline expr_id operand_of(const struct expr_node *node, int number)
{
    return (const expr_id[]){node->a, node->b, node->c, node->d}[number];
}

static inline expr_id *operand_place(struct expr_node *node, int number)
{
    return (expr_id *[]){&node->a, &node->b, &node->c, &node->d}[number];
}

static inline bool is_loop(const struct expr_node *node)
{
    return node->op == EXPR_SUM_LOOP || node->op == EXPR_PRODUCT_LOOP;
}

static inline bool is_call(const struct expr_node *node, enum expr_function function)
{
    return node->op == EXPR_CALL && node->function == function;
}

static inline bool is_truth(const struct expr_node *node)
{
    return node->op == EXPR_NOT || (node->op >= EXPR_LESS && node->op <= EXPR_OR) ||
           is_call(node, FUNCTION_ISNAN);
}

/* ---- operations.c ---- */

/* Of the node alone, once. */
double operation_cost(const struct expr_graph *graph, const struct expr_node *node);

bool is_multiplied_power(double exponent);

/* ---- build.c ---- */

/* The first failure sticks, and every later call gives EXPR_NONE, so calls can be nested. */
struct builder {
    struct expr_graph *graph;
    gpuq_error *err;
    gpuq_status status;
};

/* Works out the node's type and folds it if it can. Unused operands need not be set, but for a
 * reducer's. Of a variable it also reads `bits`. */
expr_id build_node(struct builder *builder, struct expr_node node);

expr_id build_operation(struct builder *builder, enum expr_op op, expr_id a, expr_id b);
expr_id build_call(struct builder *builder, enum expr_function function, expr_id a, expr_id b);
expr_id build_real(struct builder *builder, double value);
expr_id build_integer(struct builder *builder, struct int128 value);

#endif

#include "daemon/formula/graph/graph.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 32
};

gpuq_status expr_graph_create(const struct expr_limits *limits, struct expr_graph **out,
                              gpuq_error *err)
{
    struct expr_graph *graph = malloc(sizeof *graph);
    if (!graph)
        return error_no_memory(err, "a formula");
    *graph = (struct expr_graph){.limits = *limits};
    if (graph->limits.max_nodes > INT32_MAX / 64)
        graph->limits.max_nodes = INT32_MAX / 64;
    *out = graph;
    return GPUQ_OK;
}

void expr_graph_destroy(struct expr_graph *graph)
{
    if (!graph)
        return;
    for (size_t i = 0; i < graph->pick_count; i++)
        free(graph->picks[i].slots);
    free(graph->picks);
    free(graph->buckets);
    free(graph->nodes);
    free(graph);
}

size_t expr_graph_size(const struct expr_graph *graph)
{
    return graph->size;
}

const struct expr_node *expr_node(const struct expr_graph *graph, expr_id id)
{
    return &graph->nodes[id];
}

/* What makes a node itself. Numbers go by their bits, so that -0 is not 0 and NaN is NaN. */
struct key {
    uint64_t words[7];
};

static uint64_t pair(int64_t high, int64_t low)
{
    return (uint64_t)high << 32 | (uint32_t)low;
}

static struct key key_of(const struct expr_node *node)
{
    int64_t kind = node->op | node->reducer << 8 | (unsigned)node->skips_nan << 16 |
                   (unsigned)node->is_integer << 17;
    struct key key = {{0, pair(kind, node->bits), pair(node->a, node->b), pair(node->c, node->d),
                       pair(node->slot, node->function), node->exact.low,
                       (uint64_t)node->exact.high}};
    memcpy(&key.words[0], &node->number, sizeof node->number);
    return key;
}

/* The bucket that holds the node's equal, or else the empty one where it belongs. */
static expr_id *find_bucket(const struct expr_graph *graph, const struct expr_node *node)
{
    struct key key = key_of(node);
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(key.words); i++) {
        hash = (hash ^ key.words[i]) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    for (;; hash++) {
        expr_id *bucket = &graph->buckets[hash & (2 * graph->capacity - 1)];
        if (*bucket == EXPR_NONE)
            return bucket;
        struct key other = key_of(&graph->nodes[*bucket]);
        if (memcmp(&key, &other, sizeof key) == 0)
            return bucket;
    }
}

static gpuq_status grow(struct expr_graph *graph, gpuq_error *err)
{
    size_t capacity = graph->capacity ? 2 * graph->capacity : FIRST_CAPACITY;
    struct expr_node *nodes = realloc(graph->nodes, capacity * sizeof *nodes);
    if (!nodes)
        return error_no_memory(err, "a formula");
    graph->nodes = nodes;
    expr_id *buckets = realloc(graph->buckets, 2 * capacity * sizeof *buckets);
    if (!buckets)
        return error_no_memory(err, "a formula");
    graph->buckets = buckets;
    graph->capacity = capacity;
    memset(buckets, 0xff, 2 * capacity * sizeof *buckets); /* EXPR_NONE */
    for (size_t id = 0; id < graph->size; id++)
        *find_bucket(graph, &nodes[id]) = (expr_id)id;
    return GPUQ_OK;
}

gpuq_status graph_intern(struct expr_graph *graph, const struct expr_node *node, expr_id *out,
                         gpuq_error *err)
{
    if (graph->size == graph->capacity)
        TRY(grow(graph, err));
    expr_id *bucket = find_bucket(graph, node);
    if (*bucket == EXPR_NONE) {
        if (graph->size >= graph->limits.max_nodes)
            return error_set(err, GPUQ_ERR_LIMIT,
                             "the formula is too large: the limit is %zu operations",
                             graph->limits.max_nodes);
        *bucket = (expr_id)graph->size;
        graph->nodes[graph->size++] = *node;
        graph->total_cost += operation_cost(graph, node);
        graph->has_loops |= is_loop(node);
    }
    *out = *bucket;
    return GPUQ_OK;
}

static bool is_same_pick(const struct pick *a, const struct pick *b)
{
    return a->kind == b->kind && a->first == b->first && a->count == b->count &&
           memcmp(a->slots, b->slots, a->count * sizeof *a->slots) == 0;
}

gpuq_status graph_add_pick(struct expr_graph *graph, const struct pick *pick, uint32_t *number,
                           gpuq_error *err)
{
    for (*number = 0; *number < graph->pick_count; ++*number) {
        if (is_same_pick(pick, &graph->picks[*number])) {
            free(pick->slots);
            return GPUQ_OK;
        }
    }
    struct pick *picks = realloc(graph->picks, (graph->pick_count + 1) * sizeof *picks);
    if (!picks) {
        free(pick->slots);
        return error_no_memory(err, "a formula");
    }
    graph->picks = picks;
    picks[graph->pick_count++] = *pick;
    return GPUQ_OK;
}

static void mark_leaf(const struct expr_graph *graph, const struct expr_node *node,
                      enum expr_op kind, bool *used, size_t slots)
{
    if (node->op == kind && node->slot < slots)
        used[node->slot] = true;
    if (node->op != EXPR_PICK || graph->picks[node->slot].kind != kind)
        return;
    const struct pick *pick = &graph->picks[node->slot];
    for (uint32_t k = 0; k < pick->count; k++)
        if (pick->slots[k] < slots)
            used[pick->slots[k]] = true;
}

gpuq_status graph_reach(const struct expr_graph *graph, expr_id root, bool **out, gpuq_error *err)
{
    bool *reached = calloc((size_t)root + 1, sizeof *reached);
    if (!reached)
        return error_no_memory(err, "a formula");
    reached[root] = true;
    for (expr_id id = root; id >= 0; id--) {
        const struct expr_node *node = &graph->nodes[id];
        for (int i = 0; reached[id] && i < MAX_OPERANDS && operand_of(node, i) != EXPR_NONE; i++)
            reached[operand_of(node, i)] = true;
    }
    *out = reached;
    return GPUQ_OK;
}

gpuq_status expr_mark_leaves(const struct expr_graph *graph, expr_id root, enum expr_op kind,
                             bool *used, size_t slots, gpuq_error *err)
{
    bool *reached;
    TRY(graph_reach(graph, root, &reached, err));
    for (expr_id id = 0; id <= root; id++)
        if (reached[id])
            mark_leaf(graph, &graph->nodes[id], kind, used, slots);
    free(reached);
    return GPUQ_OK;
}

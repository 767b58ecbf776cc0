#include "daemon/formula/graph/graph.h"

#include "daemon/formula/graph/notes.h"
#include "daemon/formula/graph/schedule.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 64,
    MOST_DOUBLED_NODES = 1 << 10, /* then it grows fourfold: room is free until it is used */
    MOST_NODES = INT32_MAX / 64,  /* whatever the limits say */
};

void expr_graph_release(struct expr_graph *graph)
{
    for (size_t i = 0; i < graph->pick_count; i++)
        free(graph->picks[i].slots);
    free(graph->picks);
    free(graph->buckets);
    free(graph->hashes);
    graph_drop_notes(graph, EXPR_NONE);
    free(graph->marks.of);
    pacer_free(&graph->pacer, graph->nodes, graph->size * sizeof *graph->nodes);
}

/* What makes a node itself. Numbers go by their bits, so that -0 is not 0 and NaN is NaN. */
struct node_key {
    uint64_t words[10];
};

static uint64_t pair(int64_t high, int64_t low)
{
    return (uint64_t)high << 32 | (uint32_t)low;
}

static struct node_key key_of(const struct expr_node *node)
{
    int64_t kind = node->op | node->combine << 8 | node->reducer << 16 | node->type << 24 |
                   (unsigned)node->gives_error << 27 | (unsigned)node->skips_nan << 28 |
                   (unsigned)node->is_seamless << 29 | node->binds << 30;
    int64_t form = node->axes | node->degree << 8 | node->slopes[0] << 16 | node->slopes[1] << 24;
    struct node_key key = {{0, pair(kind, node->bits), pair(node->a, node->b),
                            pair(node->c, node->d), pair(form, node->slot),
                            (uintptr_t)node->function, node->exact.low,
                            (uint64_t)node->exact.high}};
    memcpy(&key.words[0], &node->number, sizeof node->number);
    memcpy(&key.words[8], &node->residue, sizeof node->residue);
    memcpy(&key.words[9], &node->doubt, sizeof node->doubt);
    return key;
}

static uint64_t hash_of(const struct node_key *key)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(key->words); i++) {
        hash = (hash ^ key->words[i]) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    return hash;
}

static bool has_key(const struct expr_node *node, const struct node_key *key)
{
    struct node_key own = key_of(node);
    return memcmp(&own, key, sizeof own) == 0;
}

uint64_t graph_hash_node(const struct expr_node *node)
{
    struct node_key key = key_of(node);
    return hash_of(&key);
}

bool graph_nodes_are_equal(const struct expr_node *a, const struct expr_node *b)
{
    struct node_key key = key_of(a);
    return has_key(b, &key);
}

static expr_id *bucket_at(const struct expr_graph *graph, uint32_t place)
{
    return &graph->buckets[place & (2 * graph->capacity - 1)];
}

/* The bucket that holds the node's equal, or else the empty one where it belongs. */
static expr_id *find_bucket(const struct expr_graph *graph, const struct expr_node *node,
                            uint32_t *hash)
{
    struct node_key key = key_of(node);
    for (uint32_t place = *hash = (uint32_t)hash_of(&key);; place++) {
        expr_id *bucket = bucket_at(graph, place);
        if (*bucket == EXPR_NONE ||
            (graph->hashes[*bucket] == *hash && has_key(expr_node(graph, *bucket), &key)))
            return bucket;
    }
}

/* The first on the way of a stored node's probe that holds `content`. */
static expr_id *probe_for(const struct expr_graph *graph, size_t id, expr_id content)
{
    graph_pace(graph, NODE_WORK);
    uint32_t place = graph->hashes[id];
    while (*bucket_at(graph, place) != content)
        place++;
    return bucket_at(graph, place);
}

expr_id graph_find(const struct expr_graph *graph, const struct expr_node *node)
{
    return graph->buckets ? *find_bucket(graph, node, &(uint32_t){0}) : EXPR_NONE;
}

void expr_graph_rewind(struct expr_graph *graph, const struct expr_graph *mark)
{
    /* From the last on, so that no other node's probe has passed over the bucket. */
    for (; graph->size > mark->size; graph->size--)
        *probe_for(graph, graph->size - 1, (expr_id)graph->size - 1) = EXPR_NONE;
    graph_drop_notes(graph, (expr_id)mark->size);
    while (graph->pick_count > mark->pick_count)
        free(graph->picks[--graph->pick_count].slots);
    graph->limits = mark->limits;
    graph->total_cost = mark->total_cost;
    graph->formulas_cost = mark->formulas_cost;
    graph->has_binders = mark->has_binders;
    graph->has_integrals = mark->has_integrals;
}

static gpuq_status grow(struct expr_graph *graph, gpuq_error *err)
{
    size_t capacity = !graph->capacity
                          ? FIRST_CAPACITY
                          : graph->capacity * (graph->capacity < MOST_DOUBLED_NODES ? 2 : 4);
    struct expr_node *nodes = pacer_grow(&graph->pacer, graph->nodes, graph->size * sizeof *nodes,
                                         capacity * sizeof *nodes);
    if (!nodes)
        return error_no_memory(err, "a formula");
    graph->nodes = nodes;
    uint32_t *hashes = pacer_grow(&graph->pacer, graph->hashes, graph->size * sizeof *hashes,
                                  capacity * sizeof *hashes);
    graph->hashes = hashes ? hashes : graph->hashes;
    expr_id *buckets = hashes ? malloc(2 * capacity * sizeof *buckets) : NULL;
    if (!buckets)
        return error_no_memory(err, "a formula");
    free(graph->buckets);
    graph->buckets = buckets;
    graph->capacity = capacity;
    pacer_fill(&graph->pacer, buckets, 0xff, 2 * capacity * sizeof *buckets); /* EXPR_NONE */
    for (size_t id = 0; id < graph->size; id++)
        *probe_for(graph, id, EXPR_NONE) = (expr_id)id;
    return GPUQ_OK;
}

gpuq_status graph_intern(struct expr_graph *graph, const struct expr_node *node, expr_id *out,
                         gpuq_error *err)
{
    graph_pace(graph, 8 * NODE_WORK);
    TRY(pacer_check(&graph->pacer, err));
    if (graph->size == graph->capacity)
        TRY(grow(graph, err));
    uint32_t hash;
    expr_id *bucket = find_bucket(graph, node, &hash);
    if (*bucket == EXPR_NONE) {
        if (graph->size >= graph->limits.max_nodes || graph->size == MOST_NODES)
            return error_set(err, GPUQ_ERR_LIMIT,
                             "the formula is too large: the limit is %zu operations", graph->size);
        *bucket = (expr_id)graph->size;
        graph->hashes[graph->size] = hash;
        graph->nodes[graph->size++] = *node;
        graph->total_cost += expr_node_cost(graph, node);
        graph->has_binders |= node->op == EXPR_BINDER;
        graph->has_integrals |= expr_is_integral(node);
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
        graph_pace(graph, NODE_WORK + pick->count / 8);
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

gpuq_status graph_reach(const struct expr_graph *graph, const expr_id *roots, size_t count,
                        enum reach reach, bool **out, gpuq_error *err)
{
    bool *reached = calloc(graph->size, sizeof *reached);
    if (!reached)
        return error_no_memory(err, "a formula");
    for (size_t i = 0; i < count; i++)
        reached[roots[i]] = true;
    for (expr_id id = (expr_id)graph->size - 1; id >= 0; id--) {
        const struct expr_node *node = expr_node(graph, id);
        bool skips_body = reach == REACH_OUTSIDE_INTEGRALS && expr_is_integral(node);
        int first = node->is_seamless && reach != REACH_ALL ? 2 : skips_body;
        for (int i = first;
             reached[id] && i < MAX_OPERANDS - skips_body && node->operands[i] != EXPR_NONE; i++)
            reached[node->operands[i]] = true;
    }
    *out = reached;
    return GPUQ_OK;
}

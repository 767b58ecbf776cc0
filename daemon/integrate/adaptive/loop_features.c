#include "daemon/integrate/adaptive/loop_features.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/integrate/adaptive/loop_watch_args.cuh"

#include <string.h>

enum {
    /* Times the loop's own cost. A running sum inside a term costs far more once each turn stands
     * alone. */
    MOST_COST_RATIO = 8,
    MARGIN_COST = 8, /* in additions */
};

struct term_reader {
    struct builder *builder;
    struct term_features *found;
    uint32_t slot;
    bool is_full;
};

static expr_id variable(struct builder *builder, size_t slot)
{
    return build_node(builder, (struct expr_node){.op = EXPR_VARIABLE, .slot = (uint32_t)slot});
}

static expr_id input_for(struct term_reader *reader, expr_id id)
{
    struct term_features *found = reader->found;
    reader->is_full |= found->input_count == MOST_TERM_INPUTS;
    if (reader->is_full)
        return id;
    found->inputs[found->input_count] = id;
    return variable(reader->builder, TERM_INPUTS + found->input_count++);
}

static expr_id as_term(void *context, expr_id id)
{
    struct term_reader *reader = context;
    const struct expr_node *node = expr_node(reader->builder->graph, id);
    if (node->free_indices >> reader->slot & 1)
        return node->op == EXPR_INDEX ? variable(reader->builder, TERM_TURN) : EXPR_NONE;
    bool is_input = !node->free_indices && node->variables && (node->uses & EXPR_USES_COSTLY);
    return is_input ? input_for(reader, id) : id;
}

/* The kernel works these out with a turn in each lane, which a loop or a pick does not allow. */
static expr_id without_constants(void *context, expr_id id)
{
    struct term_reader *reader = context;
    struct term_features *found = reader->found;
    const struct expr_graph *graph = reader->builder->graph;
    const struct expr_node *node = expr_node(graph, id);
    if (!(node->variables >> TERM_TURN & 1) || node->op == EXPR_VARIABLE || graph->pick_count > 0 ||
        (node->uses & EXPR_USES_BINDER))
        return id;
    if (node->variables != 1 << TERM_TURN)
        return EXPR_NONE;
    size_t at = 0;
    while (at < found->constant_count && found->constants[at] != id)
        at++;
    if (at == MOST_TERM_CONSTANTS)
        return id;
    found->constants[at] = id;
    found->constant_count += at == found->constant_count;
    return variable(reader->builder, TERM_INPUTS + found->input_count + at);
}

static expr_id with_inputs(void *context, expr_id id)
{
    const struct term_reader *reader = context;
    const struct expr_node *node = expr_node(reader->builder->graph, id);
    if (!(node->variables >> (TERM_INPUTS + reader->found->has_leader)))
        return id;
    return node->op == EXPR_VARIABLE ? reader->found->inputs[node->slot - TERM_INPUTS] : EXPR_NONE;
}

static expr_id find_index(void *context, expr_id id)
{
    struct term_reader *reader = context;
    const struct expr_node *node = expr_node(reader->builder->graph, id);
    if (node->op == EXPR_INDEX && node->slot == reader->slot)
        reader->found->inputs[0] = id;
    return node->op != EXPR_INDEX && (node->free_indices >> reader->slot & 1) ? EXPR_NONE : id;
}

/* The last turn whose term is the extreme itself. */
static expr_id leader_of(struct term_reader *reader, expr_id id)
{
    struct expr_node loop = *expr_node(reader->builder->graph, id);
    build_replacing(reader->builder, loop.a, find_index, reader);
    loop.a = BUILD(reader->builder, "where(a == b, c, -inf)", loop.a, id, reader->found->inputs[0]);
    loop.combine = EXPR_MAX;
    return build_node(reader->builder, loop);
}

/* The others are the same in every turn, and watched with the integrand, or do not move. */
static bool is_of_term(const struct expr_graph *graph, const struct expr_feature *feature)
{
    uint64_t variables = expr_node(graph, feature->g)->variables, turn = 1 << TERM_TURN;
    return feature->place != FEATURE_PHASE && (variables & turn) && (variables & ~turn);
}

static bool list_features(struct term_reader *reader, expr_id term)
{
    struct builder *builder = reader->builder;
    struct term_features *found = reader->found;
    struct expr_features all;
    if (found->has_leader) {
        /* Terms that touch differ by rounding alone for a while, as they do beside a cut. */
        expr_id margin = BUILD(builder, "where(abs(a - b) <= 2e-15*abs(b), 0.0, a - b)", term,
                               variable(builder, TERM_INPUTS + 1));
        found->items[found->count++] =
            (struct expr_feature){margin, FEATURE_AT_ZERO, FEATURE_KINK, 0, margin};
    }
    if (builder->status == GPUQ_OK)
        builder->status = expr_find_features(builder->graph, &term, 1, &all, builder->err);
    if (builder->status != GPUQ_OK || all.misses_breaks || all.misses_steep_arguments)
        return false;
    for (const struct expr_feature *item = all.items; item < all.items + all.count; item++) {
        if (!is_of_term(builder->graph, item))
            continue;
        if (found->count == MOST_TERM_FEATURES)
            return false;
        found->items[found->count++] = *item;
    }
    return true;
}

static void list_for_host(struct term_reader *reader, const struct expr_node *loop)
{
    struct builder *builder = reader->builder;
    struct term_features *found = reader->found;
    for (size_t i = 0; i < found->count; i++) {
        found->for_host[i] = found->items[i];
        found->for_host[i].g = build_replacing(builder, found->items[i].g, with_inputs, reader);
    }
    if (!found->has_leader)
        return;
    expr_id own = build_at_index(builder, loop->a, loop->slot, variable(builder, TERM_TURN));
    expr_id lead = build_at_index(builder, loop->a, loop->slot, variable(builder, TERM_INPUTS));
    found->for_host[0].g = build_binary(builder, EXPR_SUBTRACT, own, lead);
}

static void drop_unused_inputs(const struct expr_graph *graph, struct term_features *found)
{
    uint64_t variables = 0;
    for (size_t i = 0; i < found->count; i++)
        variables |= expr_node(graph, found->items[i].g)->variables;
    while (found->input_count > 0 && !(variables >> (TERM_INPUTS + found->input_count - 1)))
        found->input_count--;
}

bool term_features_find(struct builder *builder, expr_id loop, struct term_features *out)
{
    const struct expr_node node = *expr_node(builder->graph, loop);
    *out = (struct term_features){.first_turn = node.b, .last_turn = node.c};
    struct term_reader reader = {builder, out, node.slot, false};
    if ((node.combine == EXPR_MIN || node.combine == EXPR_MAX) &&
        (expr_node(builder->graph, node.a)->free_indices >> node.slot & 1)) {
        out->has_leader = true;
        input_for(&reader, leader_of(&reader, loop));
        input_for(&reader, loop);
    }
    expr_id term = build_replacing(builder, node.a, as_term, &reader);
    if (reader.is_full || !list_features(&reader, term))
        return false;
    drop_unused_inputs(builder->graph, out);
    list_for_host(&reader, &node);
    expr_id roots[MOST_TERM_FEATURES];
    for (size_t i = 0; i < out->count; i++)
        roots[i] = out->items[i].g =
            build_replacing(builder, out->items[i].g, without_constants, &reader);
    out->cost = expr_cost(builder->graph, roots, out->count);
    return builder->status == GPUQ_OK && node.number * (out->cost - MARGIN_COST) <=
                                             MOST_COST_RATIO * expr_cost(builder->graph, &loop, 1);
}

bool term_features_are_equal(const struct term_features *a, const struct term_features *b)
{
    bool are_equal =
        a->first_turn == b->first_turn && a->last_turn == b->last_turn && a->count == b->count &&
        a->input_count == b->input_count && a->constant_count == b->constant_count &&
        memcmp(a->constants, b->constants, a->constant_count * sizeof *a->constants) == 0 &&
        memcmp(a->inputs, b->inputs, a->input_count * sizeof *a->inputs) == 0;
    for (size_t i = 0; i < a->count && are_equal; i++) {
        const struct expr_feature *one = &a->items[i], *other = &b->items[i];
        are_equal = one->g == other->g && one->place == other->place &&
                    one->effect == other->effect && one->table == other->table;
    }
    return are_equal;
}

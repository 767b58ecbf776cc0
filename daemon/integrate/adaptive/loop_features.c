#include "daemon/integrate/adaptive/loop_features.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/integrate/adaptive/loop_watch_args.cuh"

#include <string.h>

enum {
    /* Times the loop's own cost. A running sum inside a term costs far more once each turn stands
     * alone. */
    MOST_COST_RATIO = 8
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

static expr_id at_leader(void *context, expr_id id)
{
    struct term_reader *reader = context;
    const struct expr_node *node = expr_node(reader->builder->graph, id);
    if (!(node->variables >> TERM_TURN & 1))
        return id;
    return node->op == EXPR_VARIABLE ? variable(reader->builder, TERM_INPUTS) : EXPR_NONE;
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
        expr_id lead = build_replacing(builder, term, at_leader, reader);
        expr_id margin = build_binary(builder, EXPR_SUBTRACT, term, lead);
        /* Terms that touch differ by rounding alone for a while, as they do beside a cut. */
        expr_id clear = BUILD(builder, "where(abs(a) <= 2e-15*abs(b), 0.0, a)", margin, lead);
        found->items[found->count++] =
            (struct expr_feature){clear, FEATURE_AT_ZERO, FEATURE_KINK, 0, margin};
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

bool term_features_find(struct builder *builder, expr_id loop, struct term_features *out)
{
    const struct expr_node node = *expr_node(builder->graph, loop);
    *out = (struct term_features){.first_turn = node.b, .last_turn = node.c};
    struct term_reader reader = {builder, out, node.slot, false};
    if ((node.combine == EXPR_MIN || node.combine == EXPR_MAX) &&
        (expr_node(builder->graph, node.a)->free_indices >> node.slot & 1)) {
        out->has_leader = true;
        input_for(&reader, leader_of(&reader, loop));
    }
    expr_id term = build_replacing(builder, node.a, as_term, &reader);
    if (reader.is_full || !list_features(&reader, term))
        return false;
    expr_id roots[MOST_TERM_FEATURES];
    uint64_t variables = 0;
    for (size_t i = 0; i < out->count; i++) {
        out->for_host[i] = out->items[i];
        roots[i] = out->items[i].g;
        expr_id exact = out->has_leader && i == 0 ? out->items[i].source : roots[i];
        out->for_host[i].g = build_replacing(builder, exact, with_inputs, &reader);
        variables |= expr_node(builder->graph, roots[i])->variables;
    }
    while (out->input_count > 0 && !(variables >> (TERM_INPUTS + out->input_count - 1)))
        out->input_count--;
    out->cost = expr_cost(builder->graph, roots, out->count);
    return builder->status == GPUQ_OK &&
           node.number * (out->cost - 1) <= MOST_COST_RATIO * expr_cost(builder->graph, &loop, 1);
}

bool term_features_are_equal(const struct term_features *a, const struct term_features *b)
{
    bool are_equal = a->first_turn == b->first_turn && a->last_turn == b->last_turn &&
                     a->count == b->count && a->input_count == b->input_count &&
                     memcmp(a->inputs, b->inputs, a->input_count * sizeof *a->inputs) == 0;
    for (size_t i = 0; i < a->count && are_equal; i++) {
        const struct expr_feature *one = &a->items[i], *other = &b->items[i];
        are_equal = one->g == other->g && one->place == other->place &&
                    one->effect == other->effect && one->table == other->table;
    }
    return are_equal;
}

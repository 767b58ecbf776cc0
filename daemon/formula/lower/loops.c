/* sum(i=LO:HI, BODY), and prod, min and max likewise. A short loop is unrolled, which folds what
 * depends on the index alone and shows its features to the integrators. A long one is kept, to
 * bound compile time. Both combine the terms in the same order. */
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/integral.h"

enum {
    MOST_UNROLLED_TURNS = 256,
    MOST_UNROLLED_EFFORT = 3000,
};

struct written_loop {
    const struct token *name;
    const struct syntax *range; /* which the body follows */
    enum expr_op combine;
    struct open_loop bounds;
    double first, last;  /* the extremes, if the bounds depend on outer indices */
    double sure_repeats; /* of its body, the next time that that is lowered */
};

expr_id lower_demand_unrolling(struct lowering *lowering, unsigned free_indices,
                               const struct token *token)
{
    if (!has_failed(lowering))
        lowering->must_unroll = free_indices & -free_indices;
    return mistake_note(&lowering->mistake, GPUQ_ERR_INTERNAL, token,
                        "this needs its loop unrolled");
}

static expr_id whole_number(struct lowering *lowering, double value)
{
    return build_integer(lowering->builder, int128_from_i64((i64)value));
}

static expr_id lower_body(struct lowering *lowering, struct written_loop *loop, expr_id index)
{
    uint32_t outer_bindings = lowering->binding_count;
    lower_bind(lowering, loop->range->token, index);
    double outer_repeats = lowering->sure_repeats;
    lowering->sure_repeats = loop->sure_repeats;
    loop->sure_repeats = 0; /* the first term has paid for the others */
    expr_id term = lower_value(lowering, loop->range->next);
    lowering->sure_repeats = outer_repeats;
    lower_unbind(lowering, outer_bindings);
    return term;
}

/* Grows with the graph's cost, and with visits, since terms that fold away add no cost. */
static double effort_so_far(const struct lowering *lowering)
{
    return lowering->builder->graph->total_cost - lowering->visits_left / 4;
}

/* Gives EXPR_NONE without failing once the terms promise to cost more than `most_effort`. */
static expr_id unroll(struct lowering *lowering, struct written_loop *loop, double most_effort)
{
    expr_id total = lower_body(lowering, loop, whole_number(lowering, loop->first));
    double at_start = effort_so_far(lowering); /* the first term also pays for what all share */
    for (i64 i = (i64)loop->first + 1; i <= (i64)loop->last && !has_failed(lowering); i++) {
        double before = effort_so_far(lowering);
        expr_id term = lower_body(lowering, loop, whole_number(lowering, (double)i));
        total = lower_binary(lowering, loop->name, loop->combine, total, term);
        double to_come = (loop->last - (double)i) * (effort_so_far(lowering) - before);
        if (to_come > 0 && effort_so_far(lowering) - at_start + to_come > most_effort)
            return EXPR_NONE;
    }
    return total;
}

static expr_id fold_if_constant(struct lowering *lowering, expr_id id)
{
    if (has_failed(lowering))
        return id;
    const struct expr_node *node = node_at(lowering, id);
    if ((node->uses & (EXPR_USES_VARIABLE | EXPR_USES_PARAMETER | EXPR_USES_REDUCER)) ||
        node->free_indices || (expr_needs_int128(node) && node->bits <= MAX_SAFE_INTEGER_BITS))
        return id; /* kernels compute such integers exactly */
    const struct expr_graph *graph = lowering->builder->graph;
    double cost = expr_cost(graph, &id, 1);
    lowering->work_left -= (double)id; /* what scheduling it takes */
    if (2 * cost > lowering->work_left || cost > graph->limits.max_cost)
        return id;
    lowering->work_left -= cost;
    /* Only an integrand needs to know what was lost, which takes longer. */
    struct compensated total = {0};
    if (wants_reducers(lowering))
        total.value = evaluate_real(lowering->evaluator, id, NULL);
    else
        total = evaluate_compensated(lowering->evaluator, id);
    return expr_is_integer(node) && fabs(total.value) <= node->bound && !expr_needs_int128(node)
               ? whole_number(lowering, total.value)
               : build_compensated(lowering->builder, total);
}

struct kept_loop {
    struct lowering *lowering;
    struct expr_node binder;
};

static expr_id fold_over_turns(void *context, enum expr_op combine, expr_id term)
{
    struct kept_loop loop = *(const struct kept_loop *)context;
    loop.binder.a = term;
    loop.binder.combine = combine;
    return fold_if_constant(loop.lowering, build_node(loop.lowering->builder, loop.binder));
}

/* Gives EXPR_NONE without failing if the body needs the loop unrolled. */
static expr_id keep(struct lowering *lowering, struct written_loop *loop)
{
    unsigned slot = lowering->loop_count;
    if (slot == MAX_KEPT_LOOPS)
        return refuse_at_limit(lowering, loop->name,
                               "long loops are nested too deeply: the limit is %d", MAX_KEPT_LOOPS);
    bool never_runs = loop->first > loop->last;
    struct expr_node index = {.op = EXPR_INDEX, .slot = slot};
    index.number = never_runs ? 0 : fmax(fabs(loop->first), fabs(loop->last));
    lowering->loops[lowering->loop_count++] = loop->bounds;
    expr_id body = lower_body(lowering, loop, build_node(lowering->builder, index));
    lowering->loop_count--;
    if (lowering->must_unroll == 1U << slot) {
        lowering->must_unroll = 0;
        lowering->builder->status = GPUQ_OK;
        lowering->mistake.token = NULL;
    }
    if (never_runs && isinf(expr_identity_of(loop->combine)))
        return build_real(lowering->builder, expr_identity_of(loop->combine));
    if (never_runs)
        return whole_number(lowering, loop->combine == EXPR_MULTIPLY);
    struct expr_node binder = {.op = EXPR_BINDER,
                               .operands = {EXPR_NONE, loop->bounds.lower, loop->bounds.upper},
                               .slot = slot,
                               .number = loop->last - loop->first + 1};
    return body == EXPR_NONE ? body
                             : lower_fold(lowering, loop->name, loop->combine, body,
                                          fold_over_turns, &(struct kept_loop){lowering, binder});
}

/* A bound that no index moves becomes a number. */
static expr_id lower_bound(struct lowering *lowering, const struct syntax *node,
                           struct interval *range)
{
    expr_id bound = lower_node(lowering, node);
    if (!has_failed(lowering) && (node_at(lowering, bound)->uses & EXPR_USES_INTEGRAL))
        refuse(lowering, node->token,
               "a loop's bound cannot depend on an integral or its variable");
    *range = lower_bound_range(lowering, bound, node->token);
    if (has_failed(lowering) || node_at(lowering, bound)->free_indices)
        return bound;
    return whole_number(lowering, range->lower);
}

expr_id lower_loop(struct lowering *lowering, const struct syntax *binder)
{
    if (token_is(binder->token, "integral"))
        return lower_integral(lowering, binder);
    struct written_loop loop = {.name = binder->token, .range = binder->children};
    loop.combine = token_is(loop.name, "sum")    ? EXPR_ADD
                   : token_is(loop.name, "prod") ? EXPR_MULTIPLY
                   : token_is(loop.name, "min")  ? EXPR_MIN
                                                 : EXPR_MAX;
    struct interval lower, upper;
    size_t bindings_read = lowering->bindings_read;
    loop.bounds.lower = lower_bound(lowering, loop.range->children, &lower);
    loop.bounds.upper = lower_bound(lowering, loop.range->children->next, &upper);
    if (has_failed(lowering))
        return EXPR_NONE;
    loop.first = lower.lower;
    loop.last = upper.upper;
    if (!lowering->scope)
        return unroll(lowering, &loop, INFINITY);
    unsigned outer_indices = node_at(lowering, loop.bounds.lower)->free_indices |
                             node_at(lowering, loop.bounds.upper)->free_indices;

    /* An empty loop is lowered as a kept one, so that mistakes in its body are still found. */
    expr_id total = EXPR_NONE;
    loop.sure_repeats = lowering->sure_repeats;
    if (!outer_indices && loop.first <= loop.last && loop.last - loop.first < MOST_UNROLLED_TURNS) {
        /* Two terms are always tried, unless an outer index may give the loop other bounds. */
        if (loop.first < loop.last && lowering->bindings_read == bindings_read)
            loop.sure_repeats *= 2;
        total = unroll(lowering, &loop, MOST_UNROLLED_EFFORT);
    }
    if (total == EXPR_NONE && !has_failed(lowering))
        total = keep(lowering, &loop);
    if (total != EXPR_NONE || has_failed(lowering))
        return total;
    return outer_indices ? lower_demand_unrolling(lowering, outer_indices, loop.name)
                         : unroll(lowering, &loop, INFINITY);
}

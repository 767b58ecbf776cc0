#include "daemon/integrate/sweep/term_rates.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/derivative.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/adaptive/loop_features.h"
#include "daemon/integrate/sweep/lines.h"

#include <stdlib.h>

/* The index of a loop, among the nodes that its body needs; EXPR_NONE if there is none. */
static expr_id index_of(struct builder *b, const struct expr_node *loop)
{
    bool *reached = NULL;
    expr_id index = EXPR_NONE;
    b->status = graph_reach(b->graph, &loop->a, 1, REACH_ALL, &reached, b->err);
    for (expr_id id = 0; reached && id <= loop->a; id++) {
        const struct expr_node *node = expr_node(b->graph, id);
        index = reached[id] && node->op == EXPR_INDEX && node->slot == loop->slot ? id : index;
    }
    free(reached);
    return index;
}

/* A steep argument counts as of size 2 at least, and may move by a quarter of itself. */
static expr_id approach_of(struct builder *b, const struct integral *integral,
                           const struct expr_feature *feature, expr_id index)
{
    const expr_id values[] = {[TERM_X] = EXPR_NONE, [TERM_TURN] = index};
    expr_id g = expr_substitute(b, feature->g, values, COUNT_OF(values));
    expr_id rate = rate_or_nan(b, integral, g);
    if (b->status != GPUQ_OK || isnan(expr_node(b->graph, rate)->number) ||
        (feature->place != FEATURE_AT_ZERO && feature->place != FEATURE_STEEP))
        return EXPR_NONE;
    return BUILD(b,
                 feature->place == FEATURE_STEEP ? "where(a < 0, b, -b)/max(2, abs(a)/2)" : "-b/a",
                 g, rate);
}

static bool add_loop(struct builder *b, const struct integral *integral, expr_id id,
                     struct term_features *term, expr_id *rates)
{
    struct expr_node loop = *expr_node(b->graph, id);
    if (expr_is_integral(&loop) || !term_features_find(b, id, term) || term->has_leader)
        return false;
    if (term->count == 0)
        return true;
    expr_id index = index_of(b, &loop), most[] = {build_real(b, 0), build_real(b, 0)};
    for (size_t i = 0; i < term->count; i++) {
        expr_id approach = approach_of(b, integral, &term->for_host[i], index);
        if (approach == EXPR_NONE)
            return false;
        most[0] = BUILD(b, "where(b > a, b, a)", most[0], approach);
        most[1] = BUILD(b, "where(-b > a, -b, a)", most[1], approach);
    }
    loop.combine = EXPR_MAX;
    for (int side = 0; side < 2; side++) {
        loop.a = most[side];
        rates[side] = build_binary(b, EXPR_MAX, rates[side], build_node(b, loop));
    }
    return true;
}

bool term_rates_find(struct builder *builder, const struct analysis *analysis, expr_id rates[2])
{
    const struct integral *integral = analysis->integral;
    struct term_features *term = malloc(sizeof *term);
    bool *reached = NULL, suffice = !analysis->features.is_full;
    rates[0] = rates[1] = build_real(builder, 0);
    if (builder->status == GPUQ_OK)
        builder->status = term ? graph_reach(builder->graph, &integral->integrand, 1,
                                             REACH_PLAIN_FORMS, &reached, builder->err)
                               : error_no_memory(builder->err, "a loop's features");
    for (expr_id id = 0;
         reached && id <= integral->integrand && suffice && builder->status == GPUQ_OK; id++) {
        const struct expr_node *node = expr_node(builder->graph, id);
        if (reached[id] && node->op == EXPR_BINDER && node->variables && !node->free_indices)
            suffice = add_loop(builder, integral, id, term, rates);
    }
    free(reached);
    free(term);
    return suffice && builder->status == GPUQ_OK;
}

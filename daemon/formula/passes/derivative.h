/* Exact derivatives of formulas, as formulas. At a jump or a kink, that of the branch which is
 * taken: what a moving jump adds to an integral is for derivative_fronts.h and its users. */
#ifndef GPUQ_FORMULA_PASSES_DERIVATIVE_H
#define GPUQ_FORMULA_PASSES_DERIVATIVE_H

#include "daemon/formula/graph/build.h"
#include "daemon/formula/tables/tables.h"

struct node_slope;

/* The derivatives of any number of nodes along one direction. Set the first two fields, leave the
 * rest zero, and give the direction before asking for what depends on it.
 *
 * EXPR_NONE stands for a derivative of zero. A failure, such as a function that has no derivative
 * in an argument that moves, is left in the builder. */
struct derivation {
    struct builder *builder;
    const struct expr_table *tables;

    struct node_slope *slopes; /* by node number */
    size_t room;
    expr_id *seeds; /* the nodes that have been given a slope */
    size_t seed_count;
    struct derivation *base; /* see derivation_extend */
};

void derivation_release(struct derivation *derivation);

/* The node has this slope, whatever lies below it. */
void derivation_seed(struct derivation *derivation, expr_id node, expr_id slope);

/* Starts one that goes along `base`, and in which a variable or an index has a slope as well. */
void derivation_extend(struct derivation *base, expr_id leaf, expr_id slope,
                       struct derivation *out);

expr_id derivation_of(struct derivation *derivation, expr_id root);

/* The derivative in one node, with a number for zero. */
expr_id expr_derivative(struct builder *builder, const struct expr_table *tables, expr_id root,
                        expr_id node);

/* Whether the root changes with that leaf only by jumps, as floor(x) - 2 does. */
bool expr_is_stepwise(struct builder *builder, const struct expr_table *tables, expr_id root,
                      expr_id leaf);

static inline expr_id derivative_or_zero(struct builder *builder, expr_id derivative)
{
    return derivative == EXPR_NONE ? build_real(builder, 0) : derivative;
}

/* See `is_seamless` in graph.h. */
static inline expr_id build_seamless(struct builder *builder, expr_id condition, expr_id better,
                                     expr_id plain)
{
    return build_node(builder, (struct expr_node){.op = EXPR_WHERE,
                                                  .operands = {condition, better, plain},
                                                  .is_seamless = true});
}

/* Arithmetic in which EXPR_NONE is zero. `op` adds or subtracts. */
expr_id derivative_sum(struct builder *builder, enum expr_op op, expr_id a, expr_id b);
expr_id derivative_times(struct builder *builder, expr_id derivative, expr_id factor);

#endif

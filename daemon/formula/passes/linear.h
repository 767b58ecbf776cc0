/* A sum read as a constant and multiples of other nodes. A constant here is anything that is the
 * same at every point and for every item of a sweep. */
#ifndef GPUQ_FORMULA_PASSES_LINEAR_H
#define GPUQ_FORMULA_PASSES_LINEAR_H

#include "daemon/formula/eval/compensated.h"
#include "daemon/formula/eval/premises.h"
#include "daemon/formula/graph/build.h"

enum {
    MOST_SUMMANDS = 16
};

/* A sum this small beside its parts has lost digits to cancellation. Tuned. */
#define CANCELLED_SHARE (1.0 / 64)

struct algebra {
    struct builder builder;
    struct evaluator *evaluator;
};

struct summand {
    expr_id factor, node;
};

struct linear {
    expr_id constant;
    unsigned count;
    struct summand items[MOST_SUMMANDS]; /* no node comes twice, and no factor is zero */
    bool has_cancelled;                  /* like terms, or constants, nearly or wholly did */
};

static inline bool expr_is_constant(const struct expr_node *node)
{
    return !(node->uses & (EXPR_USES_VARIABLE | EXPR_USES_SWEPT)) && !node->free_indices;
}

/* A copy, as the graph may grow. After a failure, which gives EXPR_NONE, it is the number 0. */
struct expr_node algebra_node(const struct algebra *algebra, expr_id id);

/* A constant, to the nearest double. That is too coarse to tell whether two are equal: once a
 * sum has cancelled, what it hides may be all that is left. */
double algebra_value(struct algebra *algebra, expr_id constant);

/* These tell no more of constants than a pass needs, so that its outcome holds for other values of
 * their parameters: see premises.h. Each goes by the nearest doubles. */
int algebra_classify(struct algebra *algebra, expr_id constant); /* as fpclassify */
bool algebra_rounds_to(struct algebra *algebra, expr_id constant, double value);
bool algebra_round_alike(struct algebra *algebra, expr_id a, expr_id b);
bool algebra_is_below(struct algebra *algebra, expr_id a, double share, expr_id b); /* in size */

/* Whether constant `a` is `sign` times `b`, to all the digits that are known of them. */
bool algebra_are_equal(struct algebra *algebra, expr_id a, expr_id b, double sign);
bool algebra_is(struct algebra *algebra, expr_id constant, double value);

/* Of constants. Opposite ones give a zero with no doubt. */
expr_id algebra_add(struct algebra *algebra, expr_id a, expr_id b);

/* Leaves out a factor of 1. */
expr_id algebra_times(struct algebra *algebra, expr_id factor, expr_id node);

/* See `is_seamless` in graph.h. */
expr_id algebra_choose(struct algebra *algebra, expr_id condition, expr_id better, expr_id plain);

/* False if it has too many summands. Any node but a sum or a multiple is one summand.
 * So is a constant that is slight beside the others, whose digits it would lose among theirs. */
bool linear_read(struct algebra *algebra, expr_id root, struct linear *out);

/* Whether `root` is a square root, and its square less that of `other` cancels in part. */
bool linear_read_gap_of_squares(struct algebra *algebra, expr_id root, expr_id other,
                                struct linear *out);

/* The constant is added last, unless it is zero. */
expr_id linear_build(struct algebra *algebra, const struct linear *sum);

#endif

/* A function's schedule, with all decided that both forms of a kernel must do alike.
 *
 * A number becomes a parameter, so that changing it makes no new kernel. A square is a product. A
 * power that is taken by multiplying, and a division by a power of two, have that constant in
 * `number`, and no operand `b`. */
#ifndef GPUQ_FORMULA_EMIT_PLAN_H
#define GPUQ_FORMULA_EMIT_PLAN_H

#include "daemon/formula/emit/code.h"
#include "daemon/formula/graph/schedule.h"

struct step_plan {
    unsigned uses;
    bool is_dropped;  /* nothing reads it, or it is a product that its sum takes */
    bool is_argument; /* of a library's function */
    expr_id product;  /* of a sum or a difference: the operand that it takes unrounded, if any */
};

struct planned_function {
    struct code_roots given;
    struct schedule schedule;
    struct step_plan *plans; /* by step */
};

/* Adds to the code's literals. False if memory ran out. */
bool plan_function(struct planned_function *function, struct kernel_code *code);

static inline expr_id plan_root_step(const struct planned_function *function, size_t root)
{
    return function->schedule.step_of[function->given.roots[root]];
}

/* A sum that takes a product is (+-a) * b + (+-c). */
struct fused_sum {
    expr_id a, b, c;
    bool negates_a, negates_c;
};

struct fused_sum plan_fused_sum(const struct planned_function *function, expr_id at);

/* Says for each step before an inner integral's opening whether the integral reads it. NULL if
 * memory ran out; free it. */
bool *plan_captured_steps(const struct expr_graph *graph, const struct schedule *schedule,
                          expr_id opening);

/* Whether the integral reads variables that are no steps of their own. */
bool plan_picks_variables(const struct schedule *schedule, expr_id opening);

static inline bool step_differs_by_lane(const struct expr_node *step)
{
    return step->variables || step->free_indices || step->op == EXPR_INDEX;
}

/* How exact code computes a step. */
enum exact_way {
    EXACT_BY_REALS,
    EXACT_BY_WHOLES,
    EXACT_BY_COMPARING_WHOLES,
};

enum exact_way plan_exact_way(const struct schedule *schedule, expr_id at);

static inline bool whole_step_may_fail(const struct expr_node *step)
{
    return step->op == EXPR_MODULO || (step->bits > MAX_SAFE_INTEGER_BITS &&
                                       step->op >= EXPR_NEGATE && step->op <= EXPR_MULTIPLY);
}

#endif

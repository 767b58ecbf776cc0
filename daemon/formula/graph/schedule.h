/* The nodes that some roots need, in an order to compute them in, and what that costs. The order
 * depends on the formulas' structure alone, not on how the graph is numbered.
 *
 * A step is a copy of its node in which operands are step numbers. A binder opens with an
 * EXPR_INDEX step, which has the bounds in b and c. It closes with a step that combines its own
 * value, in a, with the body's, in b. Each of the two has the other in d. Whatever does not depend
 * on the index comes before them. An index whose binder lies outside the roots is read as the
 * variable with its slot.
 *
 * The steps of an inner integral include what it watches. Its closing step has the body's error in
 * c, and its opening has the cost of one sample in `number`.
 *
 * A *running* loop, such as sum(j=1:i, ...) inside a loop over i, only gains terms from one turn of
 * that loop to the next, and so goes on where it stopped. Its opening has that loop's in a. */
#ifndef GPUQ_FORMULA_GRAPH_SCHEDULE_H
#define GPUQ_FORMULA_GRAPH_SCHEDULE_H

#include "daemon/formula/graph/graph.h"

#include <math.h>

struct watch_layout;

struct schedule {
    struct expr_node *steps; /* a reducer is a leaf here, with its node's number in `slot` */
    expr_id count;
    expr_id *step_of; /* by node number; good for the roots */
    double cost;
    double data_cost;     /* the part of it that lies in loops over data */
    double integral_cost; /* and the part in inner integrals, if they take their usual samples */
    double costliest_step;
};

/* False if memory ran out. Release the schedule in either case. */
bool schedule_make(struct schedule *schedule, const struct expr_graph *graph, const expr_id *roots,
                   size_t count);
void schedule_release(struct schedule *schedule);

/* Gives back the room for more steps, which is most of a short schedule. */
void schedule_trim(struct schedule *schedule);

static inline bool step_closes_binder(const struct expr_node *step)
{
    return step->d != EXPR_NONE && step->op != EXPR_INDEX;
}

static inline bool step_opens_integral(const struct expr_node *step)
{
    return step->op == EXPR_INDEX && step->binds == BINDS_INTEGRAL;
}

/* Of the inner integral that opens at this step. */
struct watch_layout schedule_watch_layout(const struct schedule *schedule, expr_id opening);

/* Bit k: its watched value k is a damper. */
uint64_t schedule_dampers(const struct schedule *schedule, expr_id opening);

/* Infinite where the rule could miss something unseen, so that it takes no sample at all. */
static inline double schedule_sample_cost(const struct schedule *schedule, expr_id opening)
{
    const struct expr_node *step = &schedule->steps[opening];
    return schedule->steps[step->d].is_unwatched ? INFINITY : step->number;
}

/* In additions, as in the functions' descriptors. */
enum {
    DIVISION_COST = 10,
    MODULO_COST = 20,
    POW_COST = 100,
    RECURRENCE_COST = 750, /* of an order above 1, besides */
    COST_PER_ORDER = 20,
};

/* Roughly the additions that one evaluation of all the roots is worth, loops included. */
double expr_cost(const struct expr_graph *graph, const expr_id *roots, size_t count);

/* The same, and the part of it that lies in loops over data. */
double expr_cost_with_data(const struct expr_graph *graph, const expr_id *roots, size_t count,
                           double *data_cost);

/* The same for the node alone, once. */
double expr_node_cost(const struct expr_graph *graph, const struct expr_node *node);

/* Kernels take these powers by multiplying, which loses about half an ulp for each unit of the
 * exponent. */
static inline bool expr_is_multiplied_power(const struct expr_node *exponent)
{
    return expr_is_number_in(exponent, -32, 32) &&
           2 * exponent->number == floor(2 * exponent->number);
}

#endif
